"""How each exported figure is drawn."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eirm_widgets.analysis.comparison.labels import labels, shared_tags
from eirm_widgets.analysis.comparison.step_agreement import StepAgreement, step_agreement
from eirm_widgets.analysis.diagnostics.item_curves import conditions, observed_points
from eirm_widgets.analysis.diagnostics.precision import theta_range
from eirm_widgets.analysis.export.analysis import Analysis
from eirm_widgets.analysis.export.boundaries import MARK, items_at_bounds
from eirm_widgets.analysis.export.printing import number, printable
from eirm_widgets.analysis.export.tables import main_effects
from eirm_widgets.analysis.study.other_items import SUFFIX, has_other_items
from eirm_widgets.core.stopping import stop_if_asked
from eirm_widgets.errors import InputError

_WIDTH = 6.5  # inches: a page's text
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^DvPX"
_DASHES = ("-", "--", "-.", ":")
_GREY = "#8a8a8a"


def _effects(analysis: Analysis, _items: list[str]) -> Figure:
    effects = main_effects(analysis.fit, other_items=True)
    rows = {label: row for row, label in enumerate(effects["label"].unique())}
    step = effects["step"].where(effects["kind"] != "deviation").fillna(0)
    shared = step.groupby(effects["label"])
    offsets = (shared.cumcount() - (shared.transform("size") - 1) / 2) * (0.6 / shared.size().max())
    figure, axes = _rows_figure(list(rows), 0.2 + 0.07 * shared.size().max())
    axes.axvline(0, color=_GREY, linewidth=0.7)
    heights = effects["label"].map(rows) + offsets.astype(float)
    if has_other_items(effects):
        axes.hlines(
            heights, effects[f"lower{SUFFIX}"], effects[f"upper{SUFFIX}"],
            color=(_GREY, 0.4), linewidth=3.5, label="For other items",
        )  # fmt: skip
    for at, group in effects.groupby(step):
        axes.errorbar(
            _finite(group["estimate"]),
            heights[group.index],
            xerr=_finite((group["upper"] - group["lower"]) / 2),
            elinewidth=1.1,
            label=f"Step {at}" if at else "All steps" if step.any() else "For these items",
            **_points(int(str(at)) - 1 if at else -1 if step.any() else 0),
        )
    on_items = effects["kind"].isin(["item", "deviation", "dif", "facet"]).all()
    axes.set_xlabel(f"Effect{' on difficulty' * bool(on_items)} ({analysis.fit.unit})")
    _legend(figure, axes)
    return figure


def _agreement(analysis: Analysis, _items: list[str]) -> Figure:
    if analysis.reference is None:
        raise InputError(
            "The steps cannot be estimated freely here, so there is nothing to compare."
        )
    agreement = step_agreement(analysis.reference, analysis.fit)
    figure = Figure((4.6, 4.8))
    axes = figure.add_subplot()
    both = np.concatenate([agreement.x, agreement.y, [0]])
    margin = 0.1 * np.ptp(both) + 0.2
    limits = (both.min() - margin, both.max() + margin)
    axes.axline((0, 0), slope=1, color=_GREY, linewidth=0.7)
    for step in np.unique(agreement.steps):
        at = agreement.steps == step
        style = _points(step - 1)
        axes.errorbar(
            agreement.x[at], agreement.y[at], xerr=agreement.x_margin[at], label=f"Step {step}",
            ecolor=(style["color"], 0.3), elinewidth=0.8, markeredgecolor="white",
            markeredgewidth=0.4, markersize=5.5, **style,
        )  # fmt: skip
    _name_worst(axes, agreement, limits)
    facts = f"r = {number(agreement.correlation)}\nRMS gap = {number(agreement.rms_gap)} logits"
    axes.text(0.97, 0.03, facts, transform=axes.transAxes, ha="right", va="bottom")
    what = "Step difficulty" if agreement.steps.max(initial=1) > 1 else "Difficulty"
    pair = [analysis.reference, analysis.fit]
    free, restricted = labels(pair, unsaid=shared_tags(pair))
    axes.set(
        xlim=limits,
        ylim=limits,
        xlabel=f"{what}, {free} (logits)",
        ylabel=f"{what}, {restricted} (logits)",
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    _legend(figure, axes)
    return figure


def _name_worst(axes: Axes, agreement: StepAgreement, limits: tuple[float, float]) -> None:
    """Name the three items furthest from the diagonal, in the empty space on their side of it."""
    span = limits[1] - limits[0]
    taken: list[tuple[bool, float]] = []
    for at in agreement.worst_steps()[:3]:
        x, y, above = agreement.x[at], agreement.y[at], agreement.gaps[at] > 0
        if abs(agreement.gaps[at]) < 0.02 * span:
            continue
        away = span * (1 if above else -1)
        height = y + 0.07 * away
        while any(side == above and abs(height - other) < 0.04 * span for side, other in taken):
            height += 0.02 * away
        taken.append((above, height))
        place = (x - limits[0]) / span
        leftwards = place > 0.3 if above else place > 0.7
        axes.annotate(
            _short(agreement.items[at], 20), (x, y), (x - 0.04 * away, height), fontsize=7.5,
            ha="right" if leftwards else "left", va="center",
            arrowprops={"arrowstyle": "-", "color": _GREY, "linewidth": 0.6, "shrinkB": 3,
                        "relpos": (float(leftwards), 0.5)},
        )  # fmt: skip


def _steps(analysis: Analysis, items: list[str]) -> Figure:
    rows = {item: row for row, item in enumerate(items)}
    figure, axes = _rows_figure(_marked(analysis, items), 0.19)
    for fit in (analysis.fit, analysis.reference):
        if fit is None:
            continue
        steps = fit.steps.query("item in @items")
        for step, group in steps.groupby("step"):
            style = _points(int(str(step)) - 1)
            if fit is analysis.fit:
                style["label"] = f"Step {step}"
            else:
                style |= {"markerfacecolor": "none", "markersize": 6, "markeredgewidth": 0.7}
            axes.plot(_finite(group["difficulty"]), group["item"].map(rows), **style)
    if analysis.reference is not None:
        free = f"Open: {analysis.reference.label}"
        axes.plot([], [], "o", color="black", markerfacecolor="none", markersize=6, label=free)
    axes.set_xlabel(f"Difficulty ({analysis.fit.unit})")
    _legend(figure, axes)
    return figure


def _curves(analysis: Analysis, items: list[str]) -> Figure:
    fit = analysis.fit
    columns = min(len(items), 4)
    rows = math.ceil(len(items) / columns)
    width = min(_WIDTH, 4.2 * columns)
    figure = Figure((width, 0.7 * width / columns * rows + 0.75))
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    theta = theta_range(fit, 101)
    scales = {fit.data.category_labels(item) for item in items}
    longest = max(scales, key=len)
    alike = all(each == longest[: len(each)] for each in scales)
    for axes, item, title in zip(grid, items, _marked(analysis, items), strict=False):
        stop_if_asked()
        seen = observed_points(fit, item, "category")
        for score, curve in enumerate(fit.item_probabilities(item, theta).T):
            style = _points(score)
            label = _short(longest[score], 18) if alike else f"Score {score}"
            dashes = _DASHES[score % len(_DASHES)]
            axes.plot(theta, curve, color=style["color"], linestyle=dashes, linewidth=1.1)
            if seen is not None:
                axes.plot(seen.theta, seen.observed[score], markersize=2.8, **style)
            # The space keeps a label that starts with an underscore in the legend.
            axes.plot([], [], label=f" {label}", **style | {"linestyle": dashes})
        axes.set(xlim=(theta[0], theta[-1]), ylim=(-0.03, 1.03), yticks=[0, 0.5, 1])
        axes.set_title(_short(title, 80 // columns), pad=3)
    for place in range(len(items), len(grid)):
        grid[place].remove()
        grid[place - columns].tick_params(labelbottom=True)
    figure.supxlabel(_theta_label(analysis), fontsize=9)
    figure.supylabel("Probability", fontsize=9)
    _legend(figure, max(figure.axes, key=lambda axes: len(axes.lines)))
    return figure


def _information(analysis: Analysis, _items: list[str]) -> Figure:
    fit = analysis.fit
    total = fit.information(theta_range(fit)).groupby("theta")["information"].sum()
    figure = Figure((4.6, 2.8))
    axes = figure.add_subplot(xlabel=_theta_label(analysis), ylabel="Test information", xmargin=0)
    axes.plot(total.index, total.to_numpy(), color=_COLOURS[0])
    axes.set_ylim(bottom=0)
    return figure


DRAWINGS: dict[str, Callable[[Analysis, list[str]], Figure]] = {
    "effects": _effects,
    "agreement": _agreement,
    "steps": _steps,
    "curves": _curves,
    "information": _information,
}


def _marked(analysis: Analysis, items: list[str]) -> list[str]:
    at_bounds = items_at_bounds(analysis.fit)
    return [f"{item} {MARK}" if item in at_bounds else item for item in items]


def _theta_label(analysis: Analysis) -> str:
    return _short(f"θ{conditions(analysis.fit)}", 70)


def _rows_figure(labels: list[str], inches: float) -> tuple[Figure, Axes]:
    figure = Figure((_WIDTH, 0.9 + min(inches, 0.8) * len(labels)))
    axes = figure.add_subplot()
    axes.set_yticks(range(len(labels)), [_short(label, 42) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="y")
    return figure, axes


def _points(place: int) -> dict[str, Any]:
    """Series differ in shape as well as colour, so that they survive printing in grey."""
    at = place % len(_COLOURS)
    return {"color": _COLOURS[at], "marker": _MARKERS[at], "linestyle": "none"}


def _legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    if len(labels) > 1:
        across = max(1, int(figure.get_figwidth() / (0.55 + 0.07 * max(map(len, labels)))))
        figure.legend(handles, labels, loc="outside upper center", ncols=across, columnspacing=1.2)


def _finite(values: Any) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)


def _short(text: object, most: int) -> str:
    """Cut from the middle: long names tend to differ at their ends."""
    line = " ".join(printable(text).split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[1 - most // 2 :]}"
