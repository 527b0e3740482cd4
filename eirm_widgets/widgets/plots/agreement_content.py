"""What the agreement plot compares, and how it words the outcome."""

from dataclasses import dataclass

import numpy as np

from eirm_widgets.analysis.comparison.scales import common_scale, is_rescaled, same_sample
from eirm_widgets.analysis.comparison.step_agreement import (
    PERCENTILES,
    StepAgreement,
    score_agreement,
    step_agreement,
)
from eirm_widgets.errors import listing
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
        agreement, names = self.agreement, self.point_names
        points = [
            f"{names[agreement.steps[at] - 1]} is {signed(agreement.y[at])} "
            f"against {signed(agreement.x[at])}"
            for at in np.flatnonzero(agreement.items == item)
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
        agreement = step_agreement(first, second)
        unit = common_scale(first, second).unit
        titles = _step_title(*x, second), _step_title(*y, first)
        content = of_steps(agreement, titles, _step_summary(agreement, unit))
    else:
        agreement = score_agreement(first, second)
        titles = f"{_label(*x)} expected score", f"{_label(*y)} expected score"
        curveless = dict.fromkeys(item for item, _ in agreement.left_out)
        left_out = f"Left out, as a fit has no curve: {listing(curveless, most=2)}."
        warnings = [left_out] * bool(curveless)
        content = Content(agreement, titles, _score_summary(agreement), warnings, scores=True)
    if first is second:
        content.caption = "The same fit is on both axes, so all points agree"
    matched = content.scores or is_rescaled(first, second)
    if matched and not same_sample(first, second):
        content.warnings.append("The fits' persons differ, but their θ is taken to be alike.")
    return content


def of_steps(agreement: StepAgreement, titles: tuple[str, str], caption: str) -> Content:
    named = listing((f"{item} step {step}" for item, step in agreement.left_out), most=2)
    warnings = [f"Left out, as a fit has no finite estimate: {named}."] * bool(agreement.left_out)
    return Content(agreement, titles, caption, warnings)


def _label(choice: str, fit: Fit) -> str:
    return f"Baseline {fit.label}" if choice == "baseline" else fit.label


def _step_title(choice: str, fit: Fit, other: Fit) -> str:
    title = f"{_label(choice, fit)} {fit.spec.entry.location_symbol}"
    if is_rescaled(fit, common_scale(fit, other)):
        return f"{title}, on the {other.label} scale"
    if fit.item_residuals:
        return f"{title}, residuals not added"
    if choice == "baseline" or not fit.item_columns:
        return title
    return f"{title}, {'constructed' if fit.restricts_steps else 'estimated'}"


def _step_summary(agreement: StepAgreement, unit: str) -> str:
    if not len(agreement.x):
        return "No step is finite in both fits"
    r = agreement.correlation
    correlation = "r is undefined" if np.isnan(r) else f"r = {r:z.3f}".replace("-", "−")
    return f"{correlation} · RMS gap {agreement.rms_gap:.2f} {unit} · {len(agreement.x)} steps"


def _score_summary(agreement: StepAgreement) -> str:
    """Rising curves correlate highly whatever their shapes, so only the gaps are given."""
    if not len(agreement.x):
        return "No item has a curve in both fits"
    widest = np.abs(agreement.gaps).max()
    return f"Expected scores · RMS gap {agreement.rms_gap:.3f} points · widest {widest:.2f}"
