"""The agreement plot's cross-validation mode: what it asks for, and how it words the outcome."""

from functools import partial

from eirm_widgets.analysis.qmatrix.cross_validation import CrossValidation, cross_validate
from eirm_widgets.analysis.qmatrix.shuffling import ShuffleBaseline, shuffle_baseline
from eirm_widgets.errors import listing
from eirm_widgets.widgets.state.follow_up import Analyses, FollowUp


def analyses(intervals: bool) -> Analyses:
    """The quickest first, so that the points appear before the rest."""
    wanted: Analyses = {"points": cross_validate, "shuffles": shuffle_baseline}
    return {**wanted, "intervals": partial(cross_validate, level=0.95)} if intervals else wanted


def validation(follow_up: FollowUp) -> CrossValidation | None:
    return follow_up.results.get("intervals") or follow_up.results.get("points")


def caption(validated: CrossValidation, follow_up: FollowUp) -> str:
    if not len(validated.agreement.x):
        return "No item can be predicted from the others."
    left_out = f"Left out: r = {_r(validated.correlation)}, RMS gap {validated.rmse:.2f} logits."
    shuffles: ShuffleBaseline | None = follow_up.results.get("shuffles")
    if shuffles is None:
        waiting = "" if "shuffles" in follow_up.problems else " Shuffling the Q-matrix…"
        return f"{left_out} All items in: r = {_r(validated.fitted_correlation)}.{waiting}"
    median, high = shuffles.table["correlation"].quantile([0.5, 0.95])
    return (
        f"{left_out} All items in: r = {_r(shuffles.correlation)}; "
        f"with the Q-matrix shuffled {_r(median)} (95% under {_r(high)})."
    )


def warnings(validated: CrossValidation, follow_up: FollowUp) -> list[str]:
    notes = list(validated.notes)
    if len(notes) > 1:
        notes.insert(0, f"Unpredictable: {listing(validated.unpredictable)}.")
    return [*notes[:4], *follow_up.problems.values()]


def _r(value: float) -> str:
    return f"{value:z.2f}".replace("-", "−").replace("nan", "undefined")
