"""Estimates with their intervals, one to a row. The vertical axis counts pixels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from eirm_widgets.widgets.plots.label_layout import text_width
from eirm_widgets.widgets.plots.plot_canvas import FAINT, INK, PAPER, Text, colour, move, strokes
from eirm_widgets.widgets.plots.row_canvas import RowCanvas

LONGEST_MARGIN = 3.0  # a longer interval runs off the plot, and does not squash it
TALLEST_ROW = 72


class Forest(NamedTuple):
    """Parallel arrays, with an entry for each estimate. Those of one name share a row."""

    names: np.ndarray
    series: np.ndarray
    estimates: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    #: Drawn filled, and the others hollow.
    significant: np.ndarray
    #: Whether it bears on the selected item, and the item that a click on it selects.
    selected: np.ndarray
    items: np.ndarray
    #: Written beside the estimate, and shown on pointing at it.
    notes: np.ndarray
    details: np.ndarray
    #: [end, estimate]: the interval for other items, or NaN.
    wider: np.ndarray


class ForestFigure(RowCanvas):
    def __init__(self, on_click: Callable[[str], None]) -> None:
        super().__init__(on_click, top_margin=14)
        self.zero = self.lines(colors=[INK], stroke_width=1)
        self.guides = self.lines(colors=[FAINT], stroke_width=1, line_style="dashed")
        self.wider = self.lines(colors=[FAINT], stroke_width=5, opacities=[0.4])
        self.intervals = self.lines(stroke_width=1.4)

    def draw(
        self,
        forest: Forest,
        label: str,
        guides: dict[str, float] | None = None,
        limits: tuple[float, float] | None = None,
    ) -> None:
        """`guides` are named distances from zero, marked on both sides."""
        guides = guides or {}
        row_of, distinct = pd.factorize(forest.names)
        names = distinct.astype(str)
        self.make_room_for(names.tolist())
        limits = limits or _limits(forest, max(guides.values(), default=0))
        self.set_axis("x", *limits, label, fine=True)
        pitch = min(self.height / len(names), TALLEST_ROW)
        rows = self.lay_rows(len(names), (self.height + pitch * len(names)) / 2, pitch)
        chosen = np.bincount(row_of, forest.selected) > 0
        self.write(self.row_names, self.name_rows(names, rows, pitch, chosen))

        move(self.zero, [0, 0], [0, self.height])
        lines = np.outer([-1, 1], list(guides.values())).ravel()
        move(self.guides, *strokes([lines, lines], [0 * lines, 0 * lines + self.height]))
        tops = self.to_pixels(lines, self.height + 8)
        texts = [Text(name, top, FAINT) for name, top in zip([*guides] * 2, tops, strict=True)]

        # Estimates that share a row are spread over it.
        counts, ranks = np.bincount(row_of), np.empty(len(row_of))
        ranks[np.argsort(row_of, kind="stable")] = np.concatenate([np.arange(n) for n in counts])
        lane = pitch / (counts.max() + 0.5 * (counts.max() > 1))
        heights = rows[row_of] - lane * (ranks - (counts[row_of] - 1) / 2)
        self._draw_estimates(forest, heights, int(np.clip(lane * 3.4, 12, 52)))
        self.write(self.names, texts + (self._notes(forest, heights) if lane >= 9 else []))
        under = [self.band, self.zero, self.guides, self.wider, self.intervals]
        self.figure.marks = [*under, *self.by_step, self.row_names, self.names]

    def _draw_estimates(self, forest: Forest, heights: np.ndarray, size: int) -> None:
        move(self.wider, *strokes(list(forest.wider), [heights, heights]))
        series = range(forest.series.max() + 1)
        x, y = strokes([forest.lower, forest.upper], [heights, heights])
        of_vertex = np.repeat(forest.series, 3)[:-1]
        y = np.where(of_vertex == np.array(series)[:, None], y, np.nan)
        move(self.intervals, x, y.squeeze(), colors=[colour(at) for at in series])
        for at, mark in enumerate(self.series_marks(len(series))):
            own = (forest.series == at) & np.isfinite(forest.estimates)
            fills = [colour(at) if filled else PAPER for filled in forest.significant[own]]
            self.place(
                mark, forest.estimates[own], heights[own], forest.items[own],
                names=forest.details[own], default_size=size, colors=fills or [INK],
                stroke=colour(at), stroke_width=1.3,
            )  # fmt: skip

    def _notes(self, forest: Forest, heights: np.ndarray) -> list[Text]:
        """Each goes beyond its interval's outer end or, if that has no room, its inner end."""
        texts, outer = [], _outer_ends(forest)
        for at in np.flatnonzero((forest.notes != "") & np.isfinite(forest.lower)):
            left, right = self.to_pixels(outer[:, at], 0)[:, 0] + (-5, 5)
            room = text_width(forest.notes[at])
            sides = [right + room / 2] * bool(right + room < self.width + 8)
            sides += [left - room / 2] * bool(left > room)
            if sides:
                x = sides[0 if forest.estimates[at] > 0 else -1]
                texts.append(Text(forest.notes[at], (x, heights[at])))
        return texts


def _outer_ends(forest: Forest) -> np.ndarray:
    return np.array(
        [np.fmin(forest.lower, forest.wider[0]), np.fmax(forest.upper, forest.wider[1])]
    )


def _limits(forest: Forest, least: float) -> tuple[float, float]:
    estimates, outer = forest.estimates, _outer_ends(forest)
    lower = np.fmax(outer[0], estimates - LONGEST_MARGIN)
    upper = np.fmin(outer[1], estimates + LONGEST_MARGIN)
    ends = np.concatenate([lower, upper, [-least, least]])
    low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    room = 0.1 * (high - low) or 1
    return low - room, high + room
