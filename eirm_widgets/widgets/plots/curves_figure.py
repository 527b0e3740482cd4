"""The marks of the curves plot."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import bqplot
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from eirm_widgets.analysis.diagnostics.item_curves import CurveKind, ObservedPoints
from eirm_widgets.widgets.plots.label_layout import (
    LINE_HEIGHT,
    LabelLayout,
    shorten,
    spread,
    text_width,
)
from eirm_widgets.widgets.plots.plot_canvas import (
    FAINT,
    INK,
    PAPER,
    Canvas,
    Text,
    colour,
    move,
    signed,
    stacked,
    symbol,
    text_colour,
)

LEAST_REACH = 4  # on each side of the centre
N_THETA = 81
ARM = 3.5  # pixels, of the cross at an expected value
SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
Y_LABELS = {
    "category": "Probability",
    "cumulative": "Cumulative probability",
    "expected": "Expected score",
}


def axis_reach(places: np.ndarray) -> int:
    """How far the axis must extend on each side to show the finite places."""
    return int(np.ceil(np.abs(places[np.isfinite(places)]).max(initial=LEAST_REACH)))


def theta_axis(steps: np.ndarray, centre: int = 0, points: ArrayLike = ()) -> np.ndarray:
    """The θ at which to draw curves, with room beyond the steps."""
    reach = axis_reach(np.r_[1.1 * (steps - centre), np.subtract(points, centre)])
    return centre + np.linspace(-reach, reach, N_THETA)


@dataclass(frozen=True)
class Curves:
    """All that the figure shows. `values`, `baseline` and `other_group` are [curve, theta]."""

    kind: CurveKind
    categories: tuple[str, ...]
    steps: np.ndarray
    theta: np.ndarray
    values: np.ndarray
    baseline: np.ndarray | None = None
    points: ObservedPoints | None = None
    #: The lower and the upper edges.
    bands: np.ndarray | None = None
    other_group: np.ndarray | None = None
    #: Which category is the key, if they are options.
    key: int | None = None
    has_slope: bool = False
    x_label: str = ""

    def step_name(self, number: int) -> str:
        """As in `.steps` or, with a slope, in `.parameters`."""
        if self.has_slope and len(self.steps) == 1:
            return "b"
        return f"{'b' if self.has_slope else 'δ'}{number}".translate(SUBSCRIPTS)

    @property
    def series(self) -> range:
        """Each curve's category, which keeps its colour and shape from one kind to another."""
        first = {"category": 0, "cumulative": 1, "expected": self.key or 0}[self.kind]
        return range(first, first + len(self.values))

    @property
    def top(self) -> int:
        return len(self.categories) - 1 if self.kind == "expected" and self.key is None else 1


class CurvesFigure(Canvas):
    """Each mark costs a model in the browser and a message when it moves.

    So all thin lines are one mark, and marks that few plots need are made when first used.
    """

    def __init__(self, draggable: bool) -> None:
        super().__init__(top_margin=22)
        self._draggable = draggable
        #: The steps' lines, and then each curve's expected values.
        self.guides = self.lines(stroke_width=1, apply_clip=False)
        self.curves = self.lines(stroke_width=2, apply_clip=False)
        self.observed: list[bqplot.Scatter] = []
        self.names = self.labels()

    @cached_property
    def bands(self) -> bqplot.Lines:
        return self.lines(stroke_width=0, fill="inside")

    @cached_property
    def baseline(self) -> bqplot.Lines:
        return self.lines(stroke_width=1.3, line_style="dashed")

    @cached_property
    def other_group(self) -> bqplot.Lines:
        return self.lines(stroke_width=1.6, line_style="dotted")

    @cached_property
    def key(self) -> bqplot.Lines:
        return self.lines(stroke_width=3.6, apply_clip=False)

    @cached_property
    def handles(self) -> bqplot.Scatter:
        return self.points(
            marker="diamond", colors=[INK], stroke=PAPER, stroke_width=1, default_size=110,
            enable_move=True, update_on_move=True, restrict_x=True,
        )  # fmt: skip

    def draw(self, curves: Curves) -> None:
        self.shown = curves
        x_label = curves.x_label or ("θ (SDs)" if curves.has_slope else "θ (logits)")
        key_only = curves.key is not None and curves.kind == "expected"
        self.set_axis("x", curves.theta[0], curves.theta[-1], x_label)
        self.set_axis(
            "y", 0, curves.top, "Chance of the key" if key_only else Y_LABELS[curves.kind]
        )
        colours = [colour(series) for series in curves.series]
        move(self.curves, curves.theta, curves.values.squeeze(), colors=colours)
        under = self._draw_optional(curves, colours)
        self._draw_observed(curves)
        step_lines, texts = self._step_lines(curves)
        crosses = self._crosses(curves.points)
        x, y = stacked([step_lines, *crosses]).squeeze()
        move(self.guides, x, y, colors=[FAINT, *colours], opacities=[0.8] + [1] * len(colours))
        self.write(self.names, texts + self._name_curves(curves))
        over = [self._draw_handles(curves.steps)] if self._draggable else []
        self.figure.marks = [*under, self.guides, self.curves, *self.observed, self.names, *over]

    def _draw_optional(self, curves: Curves, colours: list[str]) -> list[bqplot.Lines]:
        theta, wanted = curves.theta, dict[str, tuple[np.ndarray, np.ndarray, dict[str, Any]]]()
        if curves.bands is not None:
            lower, upper = curves.bands
            style = {"fill_colors": colours, "fill_opacities": [0.2] * len(colours)}
            wanted["bands"] = np.r_[theta, theta[::-1]], np.hstack([lower, upper[:, ::-1]]), style
        for name in ("baseline", "other_group"):
            if (values := getattr(curves, name)) is not None:
                wanted[name] = theta, values, {"colors": colours}
        if curves.key is not None:
            row = curves.series.index(curves.key)
            wanted["key"] = theta, curves.values[row], {"colors": [colours[row]]}
        for name, (x, y, style) in wanted.items():
            move(getattr(self, name), x, y.squeeze(), **style)
        made = [name for name in ("bands", "baseline", "other_group", "key") if name in vars(self)]
        for name in set(made) - set(wanted):
            move(getattr(self, name))
        return [getattr(self, name) for name in made]

    def _draw_observed(self, curves: Curves) -> None:
        points = curves.points
        if points is not None:
            for series in range(len(self.observed), curves.series.stop):
                self.observed.append(self.series_points(series, default_size=30))
        for series, mark in enumerate(self.observed):
            if points is None or series not in curves.series:
                move(mark)
                continue
            # An edit leaves the shares alone, and seldom moves a group by as much as a pixel.
            shares = points.observed[curves.series.index(series)]
            if not self._is_at(mark, points.theta, shares, pixels=(1, 0.001)):
                move(mark, points.theta, shares)

    def _draw_handles(self, steps: np.ndarray) -> bqplot.Scatter:
        # A handle that is being dragged is already in place, and would jump back if it were sent.
        placed = self.handles.x
        if not (len(placed) == len(steps) and np.allclose(placed, steps, rtol=0, atol=0.006)):
            move(self.handles, steps, 0 * steps)
        return self.handles

    def _is_at(
        self, mark: bqplot.Mark, x: np.ndarray, y: np.ndarray, pixels: tuple[float, float]
    ) -> bool:
        if len(mark.x) != len(x):
            return False
        return bool((np.abs(self.to_pixels(mark.x, mark.y) - self.to_pixels(x, y)) < pixels).all())

    def _crosses(self, points: ObservedPoints | None) -> list[np.ndarray]:
        """For each curve, a cross at each expected value, joined to the observed one."""
        if points is None:
            return []
        arms = ARM * np.array([[(-1, 0), (1, 0)], [(0, -1), (0, 1)]])
        expected = self.to_pixels(points.theta, points.expected)
        joins = np.stack([expected, self.to_pixels(points.theta, points.observed)], axis=2)
        return [
            self.outline(
                np.concatenate([centres[:, None] + arms[0], centres[:, None] + arms[1], own])
            )
            for centres, own in zip(expected, joins, strict=True)
        ]

    def _step_lines(self, curves: Curves) -> tuple[np.ndarray, list[Text]]:
        """A line at each finite step, leading to its label above the plot."""
        numbers = np.flatnonzero(np.isfinite(curves.steps)) + 1
        steps = curves.steps[numbers - 1]
        names = [curves.step_name(number) for number in numbers.tolist()]
        valued = [f"{name} = {signed(step)}" for name, step in zip(names, steps, strict=True)]
        for texts in (valued, names):
            widths = np.array([text_width(text) + 5 for text in texts])
            if widths.sum() <= self.width:
                break
        feet = self.to_pixels(steps, 0)
        across = spread(feet[:, 0], widths, 0, self.width)
        ends = np.column_stack([across, feet[:, 1] + self.height + 7])
        lines = self.outline(np.stack([feet, feet + np.array([0, self.height]), ends], axis=1))
        labels = [Text(text, (x, self.height + 14)) for text, x in zip(texts, across, strict=True)]
        return lines, labels

    def _name_curves(self, curves: Curves) -> list[Text]:
        """Label each curve by its category's name, or by its score if the names do not fit."""
        if curves.kind == "expected":
            return []
        pixels = self.to_pixels(curves.theta, curves.values)
        ink = [pixels.reshape(-1, 2)]
        for values in (curves.baseline, curves.other_group):
            if values is not None:
                ink.append(self.to_pixels(curves.theta, values).reshape(-1, 2))
        if curves.points is not None:
            ink += [self.to_pixels(curves.points.theta, curves.points.observed).reshape(-1, 2)] * 3
        # Best half way up a cumulative curve, and at a category's peak: the more so in a crowd.
        if curves.kind == "category":
            peaks = curves.values.max(axis=1, keepdims=True) + 1e-9
            costs = 1.4 * len(peaks) * np.sqrt(1 - curves.values / peaks)
        else:
            costs = 10 * np.abs(curves.values - 0.5)
        costs = np.nan_to_num(costs) + np.abs(np.linspace(-1, 1, len(curves.theta)))
        for brief in (False, True):
            layout = LabelLayout(self.width, self.height, np.vstack(ink))
            texts = [
                _name_curve(
                    layout, _curve_name(curves, series, brief), series, pixels, row, costs[row]
                )
                for row, series in enumerate(curves.series)
            ]
            placed = [text for text in texts if text is not None]
            room = sum(text_width(text.text) for text in placed) < 1.3 * self.width
            if room and len(placed) == len(texts):
                break
        return placed


def _curve_name(curves: Curves, category: int, brief: bool) -> str:
    name = shorten(curves.categories[category])
    if brief and len(name) > 2:
        # An option has no score to stand for it.
        name = str(category) if curves.key is None else shorten(name, 6)
    if category == curves.key:
        name = f"{name}, the key"
    if curves.kind == "cumulative":
        name = f"≥ {name}"
    return name if brief or curves.points is None else f"{name} ({symbol(category)})"


def _name_curve(
    layout: LabelLayout, name: str, series: int, pixels: np.ndarray, row: int, costs: np.ndarray
) -> Text | None:
    """Put a name just above its curve, just below it, or else right on it."""
    across, own = pixels[row].T
    half = int(np.ceil(text_width(name) / 2 / (across[1] - across[0])))
    beneath = sliding_window_view(np.pad(own, half, mode="edge"), 2 * half + 1)
    lift = LINE_HEIGHT / 2 + 3
    up = np.array([beneath.max(axis=1) + lift, beneath.min(axis=1) - lift, own])
    # A name beside its curve must not lie nearer to another.
    others = np.delete(pixels[..., 1], row, axis=0)
    nearest = np.abs(others[:, None] - up).min(axis=0, initial=np.inf)
    costs = costs + np.array([[0], [1], [2]]) + 8 * (nearest < np.abs(own - up))
    centres = np.column_stack([np.tile(across, 3), up.ravel()])
    best = layout.place(name, centres, costs.ravel())
    return None if best is None else Text(name, centres[best], text_colour(series))
