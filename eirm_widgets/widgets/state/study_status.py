"""What a study's status line tells."""

from collections.abc import Iterator, Mapping, Sequence

from eirm_widgets.analysis.study import lineup
from eirm_widgets.analysis.study.extensions import in_words
from eirm_widgets.analysis.study.roles import roles_of
from eirm_widgets.analysis.study.wording import model_name
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.catalog import EXPLANATORY
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.spec import Spec
from eirm_widgets.widgets.state.control_names import naming_controls

COMPILES = " After installing, the first fit of this kind compiles its code, for about 30 s."
SET_ASIDE = (
    "The baseline was fitted to other persons, so it is set aside until they are the same. "
    "A saved study fits it to these persons."
)
NO_BASELINE = "The saved baseline cannot be fitted to these persons."


def fitting(data: Responses, spec: Spec, last: Fit) -> str:
    """Nobody can tell in advance whether the code is compiled yet, so this warns once."""
    is_first = lineup.has_own_kernels(data, spec.taken()) and not lineup.has_own_kernels(
        last.data, last.spec
    )
    return f"Fitting the {model_name(spec)}…{COMPILES * is_first}"


def fault(spec: Spec, outcomes: Mapping[str, lineup.Outcome]) -> InputError | None:
    """Why the model has no fit or, if it ignores the Q-matrix, what is wrong with that."""
    names = [spec.model]
    # Anchors that suit the chosen model seldom suit another, which is no fault of the Q-matrix.
    if spec.model in outcomes and spec.model not in EXPLANATORY and spec.anchors is None:
        names += EXPLANATORY
    return next((each for each in map(outcomes.get, names) if isinstance(each, InputError)), None)


def notes(fit: Fit, spec: Spec, left_out: Sequence[str]) -> Iterator[str]:
    """What to know about a fit, and which parts of the study's `spec` it does not use."""
    if fit.data.simulated:
        yield "These answers are simulated."
    yield from map(naming_controls, fit.notes)
    idle = [name for name in left_out if not roles_of(spec, name)]
    incomplete = [name for name in idle if _has_empty_cells(fit.data, name)]
    if incomplete:
        yield f"Left out of the formula, for empty cells: {listing(incomplete)}."
    if others := [name for name in idle if name not in incomplete]:
        yield f"Left out of the formula, as not identified: {listing(others)}."
    if fit.formula not in (None, spec.formula or "1"):
        yield f"Crossing a property with step changes the LRSM only, not the {fit.label}."
    # That a model without a formula has no residuals, and so on, goes without saying.
    wanted = {name for name in spec.given if getattr(spec, name)}
    if unused := wanted - {*fit.spec.given, "formula", "design", "item_residuals"}:
        parts = ", ".join(map(in_words, sorted(unused)))
        yield f"The {model_name(fit.spec)} is fitted without {parts}."


def _has_empty_cells(data: Responses, name: str) -> bool:
    return name in data.property_names and bool(data.items[name].isna().any())
