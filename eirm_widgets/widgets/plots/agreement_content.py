"""What the agreement plot compares, and how it words the outcome."""

from dataclasses import dataclass

import numpy as np

from eirm_widgets.analysis.comparison.scales import same_unit
from eirm_widgets.analysis.comparison.step_agreement import (
    PERCENTILES,
    StepAgreement,
    score_agreement,
    step_agreement,
)
from eirm_widgets.errors import listing
from eirm_widgets.models.catalog import MODELS, free_model
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.widgets.plots.plot_canvas import FAINT, colour, signed, symbol
from eirm_widgets.widgets.plots.plot_frame import Part, key_entry

#: A fit, with its value in the menus.
Side = tuple[str, Fit]


@dataclass
class Content:
    agreement: StepAgreement
    titles: tuple[str, str]
    caption: str
    warnings: list[str]
    #: Whether the points are expected scores, and not steps.
    scores: bool = False

    @property
    def point_names(self) -> list[str]:
        if self.scores:
            return [f"{percentile}th percentile" for percentile in PERCENTILES]
        return [f"step {at + 1}" for at in range(self.agreement.steps.max(initial=0))]

    def key(self, intervals: bool) -> list[Part]:
        names = self.point_names
        if self.scores:
            names = [*(name.split()[0] for name in names[:-1]), f"{names[-1]} of θ"]
        elif len(names) > 3:
            names = [names[0], *(name.split()[1] for name in names[1:])]
        key = [key_entry(symbol(at), name, colour(at)) for at, name in enumerate(names)]
        return [
            *(key if len(key) > 1 else []),
            *[key_entry("+", "95% intervals", FAINT)] * intervals,
            key_entry("dashed", "equal", FAINT),
        ]

    def description(self, item: str) -> str:
        found, names = self.agreement, self.point_names
        points = [
            f"{names[found.steps[at] - 1]} is {signed(found.y[at])} against {signed(found.x[at])}"
            for at in np.flatnonzero(found.items == item)
        ]
        return (
            f"{item}: {', '.join(points) or 'not shown'}. "
            f"{self.titles[1]} against {self.titles[0]}. {self.caption.removesuffix('.')}. "
            "The arrow keys go through the items, from the worst to the best."
        )


def compared(x: Side, y: Side) -> Content:
    """Steps if both fits have them, and otherwise expected scores."""
    first, second = x[1], y[1]
    if first.has_steps and second.has_steps:
        found = step_agreement(first, second)
        unit = "SDs" if all(MODELS[fit.model].has_slopes for fit in (first, second)) else "logits"
        titles = _step_title(*x, second), _step_title(*y, first)
        content = of_steps(found, titles, _step_summary(found, unit))
    else:
        found = score_agreement(first, second)
        titles = f"{_label(*x)} expected score", f"{_label(*y)} expected score"
        lost = dict.fromkeys(item for item, _ in found.left_out)
        warnings = [f"Left out, as a fit has no curve: {listing(lost, most=2)}."] * bool(lost)
        content = Content(found, titles, _score_summary(found), warnings, scores=True)
    if first is second:
        content.caption = "The same fit is on both axes, so all points agree"
    matched = content.scores or not same_unit(first, second)
    if matched and not first.data.persons.index.equals(second.data.persons.index):
        content.warnings.append("The fits' persons differ, but their θ is taken to be alike.")
    return content


def of_steps(found: StepAgreement, titles: tuple[str, str], caption: str) -> Content:
    named = listing((f"{item} step {step}" for item, step in found.left_out), most=2)
    warnings = [f"Left out, as a fit has no finite estimate: {named}."] * bool(found.left_out)
    return Content(found, titles, caption, warnings)


def _label(choice: str, fit: Fit) -> str:
    return f"Baseline {fit.label}" if choice == "baseline" else fit.label


def _step_title(choice: str, fit: Fit, other: Fit) -> str:
    label = _label(choice, fit)
    if MODELS[fit.model].has_slopes:
        return f"{label} b" if same_unit(fit, other) else f"{label} b, on the {other.label} scale"
    if fit.item_residuals:
        return f"{label} δ, residuals not added"
    if choice == "baseline":
        return f"{label} δ"
    return f"{label} δ, {'estimated' if fit.model == free_model(fit.data) else 'constructed'}"


def _step_summary(found: StepAgreement, unit: str) -> str:
    if not len(found.x):
        return "No step is finite in both fits"
    r = found.correlation
    correlation = "r is undefined" if np.isnan(r) else f"r = {r:z.3f}".replace("-", "−")
    return f"{correlation} · RMS gap {found.rms_gap:.2f} {unit} · {len(found.x)} steps"


def _score_summary(found: StepAgreement) -> str:
    """Rising curves correlate highly whatever their shapes, so only the gaps are given."""
    if not len(found.x):
        return "No item has a curve in both fits"
    widest = np.abs(found.gaps).max()
    return f"Expected scores · RMS gap {found.rms_gap:.3f} points · widest {widest:.2f}"
