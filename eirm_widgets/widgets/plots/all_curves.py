"""Every item's curves, side by side."""

from collections.abc import Collection
from typing import Any

import numpy as np

from eirm_widgets.analysis.diagnostics.item_curves import as_curves, conditions
from eirm_widgets.analysis.diagnostics.precision import theta_range
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.widgets.bundle import bundle
from eirm_widgets.widgets.plots.diagnostic_plot import Choice, DiagnosticPlot, HtmlFigure
from eirm_widgets.widgets.plots.plot_canvas import colour, update
from eirm_widgets.widgets.plots.plot_frame import key_entry
from eirm_widgets.widgets.state.study import Study

KINDS = {
    "category": "Category curves",
    "cumulative": "Cumulative curves",
    "expected": "Expected score",
    "information": "Information",
}
N_POINTS = 61


class Multiples(HtmlFigure):
    _esm = bundle("plots/multiples.js")


class AllCurves(DiagnosticPlot):
    """A small plot for each item, all on the same axes. Clicking one selects its item.

    kind: "category", "cumulative", "expected" or "information". For multiple-choice options the
        key's curve is the thick one, and the score is right or wrong.
    controls: which of "item" and "kind" to show, by default both.
    height: in pixels, controls included. Items that do not fit are scrolled to.
    """

    canvas: Multiples
    settings = ("kind",)
    kind = Choice("Kind of curve", KINDS)

    def __init__(
        self,
        study: Study | Fit,
        *,
        kind: str = "category",
        controls: Collection[str] | None = None,
        height: int = 460,
    ) -> None:
        super().__init__(study, Multiples(self.select), controls, height, kind=kind)

    def show(self, fit: Fit) -> dict[str, Any]:
        content, axes = self.result(_panels, fit, self.kind)
        update(self.canvas, content=content, selected=fit.data.position(self.selected))
        labels = fit.data.category_labels(self.selected)
        key = []
        if self.kind == "category":
            key = [key_entry("solid", label, colour(at)) for at, label in enumerate(labels)]
        elif self.kind == "cumulative" and fit.data.keys is None:
            above = enumerate(labels[1:], 1)
            key = [key_entry("solid", f"≥ {label}", colour(at)) for at, label in above]
        wording = fit.data.wording(self.selected)
        return {
            "caption": f"{axes} · {self.selected}{f': {wording}' * bool(wording)}",
            "key": key,
            "description": f"{KINDS[self.kind]} of every item. {self.selected} is selected.",
        }


def _panels(fit: Fit, kind: Any) -> tuple[dict[str, Any], str]:
    """What the browser draws, in thousandths of a panel's height, and the axes in words."""
    theta, data = theta_range(fit, N_POINTS), fit.data
    if kind == "information":
        information = fit.curves.information(theta)
        top = max(information.max(), 0.01)
        curves, up = list(information[:, None] / top), f"information from 0 to {top:.2f}"
    else:
        curves = [_shares(fit, position, theta, kind) for position in range(len(data.item_names))]
        up = "score from 0 to the top" if kind == "expected" else "probability from 0 to 1"
    thick = data.keys if kind == "category" and data.keys is not None else [-1] * len(curves)
    first = int(kind == "cumulative")
    panels = [
        {"name": name, "curves": _in_thousandths(heights), "thick": int(key)}
        for name, heights, key in zip(data.item_names, curves, thick, strict=True)
    ]
    colours = [colour(series) for series in range(first, data.max_scores.max() + 1)]
    content = {"panels": panels, "colours": colours, "zero": theta[0] / (theta[0] - theta[-1])}
    across = f"θ from {theta[0]:g} to {theta[-1]:g}".replace("-", "−")
    if theta[0] < 0 < theta[-1]:
        across += " with a line at 0"
    return content, f"{across}, {up}{conditions(fit)}"


def _in_thousandths(heights: np.ndarray) -> list[list[int]]:
    return [] if np.isnan(heights).any() else np.rint(1000 * heights).astype(int).tolist()


def _shares(fit: Fit, position: int, theta: np.ndarray, kind: Any) -> np.ndarray:
    chances = fit.item_probabilities(fit.data.item_names[position], theta)
    if kind != "category" and fit.data.keys is not None:
        return chances[None, :, fit.data.keys[position]]
    return as_curves(chances, kind) / (chances.shape[1] - 1 if kind == "expected" else 1)
