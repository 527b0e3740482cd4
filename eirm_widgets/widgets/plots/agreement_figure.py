"""The marks of the agreement plot."""

from collections.abc import Callable, Sequence

import numpy as np

from eirm_widgets.analysis.comparison.step_agreement import StepAgreement
from eirm_widgets.widgets.plots.label_layout import LINE_HEIGHT, LabelLayout, shorten, text_width
from eirm_widgets.widgets.plots.plot_canvas import (
    FAINT,
    INK,
    ClickableCanvas,
    Text,
    move,
    stacked,
    strokes,
)

CROWD = 150  # points, beyond which they are drawn smaller
LONGEST_MARGIN = 1.5  # logits: a longer interval runs off the plot, and does not squash it
NO_GAP = 0.005  # logits: too small to call an item one of the worst
ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
DIRECTIONS = np.tile(np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), (3, 1))
DISTANCES = np.repeat([8.0, 18.0, 30.0], len(ANGLES))
RING = 7 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])[[*range(len(ANGLES)), 0]]


class AgreementFigure(ClickableCanvas):
    def __init__(self, on_click: Callable[[str], None]) -> None:
        super().__init__(on_click, top_margin=8)
        self.identity = self.lines(colors=[FAINT], stroke_width=1, line_style="dashed")
        #: The intervals, and then rings and leaders: as one mark, they take one message.
        self.guides = self.lines(colors=[FAINT, INK], stroke_width=1, opacities=[0.4, 1])
        self.names = self.labels()

    def draw(
        self,
        agreement: StepAgreement,
        titles: tuple[str, str],
        selected: str,
        intervals: bool,
        worst: int,
        point_names: Sequence[str],
        scores: bool,
    ) -> None:
        """`point_names` tell an item's points apart. `scores` says that they are no steps."""
        low, high = _score_limits(agreement) if scores else _limits(agreement)
        self.set_axis("x", low, high, titles[0])
        self.set_axis("y", low, high, titles[1])
        move(self.identity, [low, high], [low, high])
        self._draw_points(agreement, point_names)
        chosen = self.to_pixels(agreement.x, agreement.y)[agreement.items == selected]
        ink = [self.outline(chosen[:, None] + RING), self._name_items(agreement, selected, worst)]
        if scores:
            ink.append(self.outline(chosen[None]))
        move(self.guides, *stacked([_crosses(agreement) if intervals else (), np.hstack(ink)]))
        self.figure.marks = [self.identity, self.guides, *self.by_step, self.names]

    def _draw_points(self, agreement: StepAgreement, point_names: Sequence[str]) -> None:
        for step, mark in enumerate(self.series_marks(len(point_names)), 1):
            own = agreement.steps == step
            suffix = f", {point_names[step - 1]}" if len(point_names) > 1 else ""
            self.place(
                mark,
                agreement.x[own],
                agreement.y[own],
                agreement.items[own],
                names=np.char.add(agreement.items[own], suffix),
                default_size=40 if len(agreement.x) <= CROWD else 18,
            )

    def _name_items(self, agreement: StepAgreement, selected: str, worst: int) -> np.ndarray:
        """Label the selected item and the worst ones at their widest gaps, and give the leaders."""
        ranked = agreement.worst_steps()
        widest = ranked[:worst][np.abs(agreement.gaps[ranked[:worst]]) > NO_GAP]
        pixels = self.to_pixels(agreement.x, agreement.y)
        layout = LabelLayout(self.width, self.height, pixels)
        texts, leaders = [], []
        for point in dict.fromkeys([*widest, *ranked[agreement.items[ranked] == selected]]):
            name = shorten(str(agreement.items[point]))
            # The label's nearest edge, and not its centre, lies at each distance from the point.
            edges = pixels[point] + DIRECTIONS * DISTANCES[:, None]
            half = np.array([text_width(name), LINE_HEIGHT]) / 2
            centres = edges + np.clip(DIRECTIONS * 2, -1, 1) * half
            outwards = np.sign(agreement.gaps[point]) * (DIRECTIONS @ (-1, 1))
            best = layout.place(name, centres, DISTANCES / 25 - outwards / 8)
            if best is not None:
                texts.append(Text(name, centres[best]))
                leaders.append((pixels[point], edges[best]))
        self.write(self.names, texts)
        return self.outline(np.reshape(leaders, (-1, 2, 2)))


def _limits(agreement: StepAgreement) -> tuple[float, float]:
    """One range for both axes, in half logits so that most edits leave it alone."""
    if not len(agreement.x):
        return -1, 1
    both = np.concatenate([agreement.x, agreement.y])
    margins = np.nan_to_num(np.concatenate([agreement.x_margin, agreement.y_margin]))
    room = np.clip(margins, 0.2, LONGEST_MARGIN)
    return np.floor(2 * (both - room).min()) / 2, np.ceil(2 * (both + room).max()) / 2


def _score_limits(agreement: StepAgreement) -> tuple[float, float]:
    return 0, np.ceil(np.concatenate([agreement.x, agreement.y]).max(initial=1) - 1e-9)


def _crosses(agreement: StepAgreement) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.tile(agreement.x, 2), np.tile(agreement.y, 2)
    none = np.zeros(len(agreement.x))
    across = np.nan_to_num(np.concatenate([agreement.x_margin, none]))
    up = np.nan_to_num(np.concatenate([none, agreement.y_margin]))
    return strokes([x - across, x + across], [y - up, y + up])
