"""Information and standard-error curves."""

from collections.abc import Collection
from typing import Any

import numpy as np
from scipy.special import ndtri

from eirm_widgets.analysis.comparison.scales import links, same_unit
from eirm_widgets.analysis.diagnostics.dimensions import (
    dimension_names,
    items_of,
    shares_items,
    trait_population,
)
from eirm_widgets.analysis.diagnostics.item_curves import conditions
from eirm_widgets.analysis.diagnostics.precision import item_information, reliabilities, theta_range
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.results.notes import RUNAWAY
from eirm_widgets.widgets.plots.diagnostic_plot import Choice
from eirm_widgets.widgets.plots.label_layout import shorten
from eirm_widgets.widgets.plots.plot_canvas import FAINT, Canvas, colour, move, signed, strokes
from eirm_widgets.widgets.plots.plot_frame import key_entry
from eirm_widgets.widgets.plots.trait_plot import TraitPlot
from eirm_widgets.widgets.state.study import Study

KINDS = {"test": "Test information", "se": "Standard error", "items": "Item information"}
MOST_PERSONS = 0.9
KNOWN_WEIGHT = "This takes a person's weight as known, so their score has a larger SE."
KNOWN_TRAITS = "Where an item measures other traits too, they are taken as known and at their mean."


class InformationFigure(Canvas):
    def __init__(self) -> None:
        super().__init__(top_margin=8)
        self.persons = self.lines(
            stroke_width=0, fill="inside", fill_colors=[FAINT], fill_opacities=[0.12]
        )
        self.items = self.lines(colors=[FAINT], stroke_width=1, opacities=[0.5])
        self.baseline = self.lines(colors=[colour(0)], stroke_width=1.3, line_style="dashed")
        self.test = self.lines(colors=[colour(0)], stroke_width=2.2)
        self.item = self.lines(colors=[colour(1)], stroke_width=2.2)
        self.figure.marks = [self.persons, self.items, self.baseline, self.item, self.test]


class InformationPlot(TraitPlot):
    """How much the test and the selected item tell at each θ, beside a pinned baseline's test.

    kind: "test" for the test's information, "se" for the standard error with and without the
        selected item, or "items" for every item's information.
    dimension: with several traits, the one to start on. The plot follows the selected item's.
    controls: which of "item", "kind" and "dimension" to show, by default all that apply.
    height: in pixels, controls included.
    """

    canvas: InformationFigure
    follows = TraitPlot.follows | {"baseline"}
    settings = ("kind", "dimension")
    kind = Choice("Kind of curve", KINDS)

    def __init__(
        self,
        study: Study | Fit,
        *,
        kind: str = "test",
        dimension: str = "",
        controls: Collection[str] | None = None,
        height: int = 400,
    ) -> None:
        super().__init__(
            study, InformationFigure(), controls, height, kind=kind, dimension=dimension
        )

    def show(self, fit: Fit) -> dict[str, Any]:
        trait = self.trait
        theta, items = self.result(_curves, fit, trait)
        of_item, test = items[fit.data.position(self.selected)], items.sum(axis=0)
        name, canvas = shorten(self.selected), self.canvas
        whole = "all items" if items_of(fit, trait).all() else f"the items of {trait}"
        curves = {} if self.kind == "items" else {canvas.test: (test, whole, colour(0))}
        is_se = self.kind == "se"
        curves[canvas.item] = (
            test - of_item if is_se else of_item,
            "without " * is_se + name,
            colour(1),
        )
        baseline = self.study.baseline
        if self.kind != "items" and baseline is not None and same_unit(fit, baseline):
            own = items_of(fit, trait)
            unit, origin = links(fit, baseline)[fit.data.item_names[own.argmax()]]
            pinned = unit**2 * _baseline_information(baseline, unit * theta + origin, trait, own)
            curves[canvas.baseline] = (pinned, f"baseline {baseline.label}", colour(0))

        heights = {mark: _se(y) if is_se else y for mark, (y, *_) in curves.items()}
        if is_se:
            top = min(_se(test).max(), 4 * _se(test).min())
        else:
            top = max(items.max(), *(y.max() for y in heights.values()), 0.01)
        top *= 1.08
        canvas.set_axis("x", theta[0], theta[-1], self.axis_label(fit))
        canvas.set_axis("y", 0, top, KINDS[self.kind], fine=True)
        for mark in (canvas.test, canvas.item, canvas.baseline):
            move(mark, *((theta, heights[mark]) if mark in heights else ()))
        all_items = strokes(np.tile(theta[::2], (len(items), 1)).T, items.T[::2])
        move(canvas.items, *(all_items if self.kind == "items" else ()))
        mean, sd = trait_population(fit, trait)
        reach = ndtri((1 + MOST_PERSONS) / 2) * sd
        move(canvas.persons, mean + reach * np.array([-1, -1, 1, 1]), [0, top, top, 0])

        key = [
            key_entry("dashed" if mark is canvas.baseline else "solid", text, ink)
            for mark, (_, text, ink) in curves.items()
        ]
        if self.kind == "items":
            key.append(key_entry("solid", "other items", FAINT))
        key.append(key_entry("▒", f"the middle {MOST_PERSONS:.0%} of persons", FAINT))
        reliability = self.result(reliabilities, fit)[trait or fit.traits.names[0]]
        caption = (
            f"Most precise at θ = {signed(theta[test.argmax()])}, with SE {_se(test).min():.2f}"
            f"{' for one rating of each item' * bool(fit.data.facet_names)}"
            f"{',' * bool(fit.data.facet_names and conditions(fit))}{conditions(fit)} · "
            f"EAP reliability {reliability:.2f} · "
            f"{name} tells most at θ = {signed(theta[of_item.argmax()])}"
        )
        # A slope that runs away makes a spike, which is no real precision.
        warnings = [note for note in fit.notes if note.startswith(RUNAWAY)]
        warnings += [KNOWN_WEIGHT] * bool(fit.spec.random_weights)
        warnings += [KNOWN_TRAITS] * bool(trait and shares_items(fit, trait))
        description = f"{KINDS[self.kind]}. {caption}."
        return {"caption": caption, "key": key, "warnings": warnings, "description": description}


def _curves(fit: Fit, trait: str | None) -> tuple[np.ndarray, np.ndarray]:
    theta = theta_range(fit, dimension=trait)
    return theta, item_information(fit, theta, trait)


def _baseline_information(
    baseline: Fit, theta: np.ndarray, trait: str | None, items: np.ndarray
) -> np.ndarray:
    """On the same trait or, if the baseline lacks it, that of the same items."""
    if trait in dimension_names(baseline) or not baseline.spec.dimensions:
        own = trait if baseline.spec.dimensions else None
        return item_information(baseline, theta, own, None if own else items).sum(axis=0)
    return baseline.curves.information(theta)[items].sum(axis=0)


def _se(information: np.ndarray) -> np.ndarray:
    return np.maximum(information, 1e-6) ** -0.5
