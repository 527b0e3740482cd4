"""What a study's status line tells."""

from collections.abc import Iterator, Mapping, Sequence

from eirm_widgets.analysis.study import lineup
from eirm_widgets.analysis.study.extensions import in_words
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.widgets.state.control_names import naming_controls

SET_ASIDE = "The baseline was fitted to other persons, so it is set aside until they are the same."


def fault(
    model: str, outcomes: Mapping[str, lineup.Outcome], keywords: lineup.Keywords
) -> InputError | None:
    """Why the model has no fit or, if it ignores the Q-matrix, what is wrong with that."""
    names = [model]
    # Anchors that suit the chosen model seldom suit another, which is no fault of the Q-matrix.
    if model in outcomes and not MODELS[model].needs_formula and "anchors" not in keywords:
        names += [name for name in outcomes if MODELS[name].needs_formula]
    return next(
        (found for name in names if isinstance(found := outcomes.get(name), InputError)), None
    )


def notes(
    fit: Fit, formula: str | None, keywords: lineup.Keywords, left_out: Sequence[str]
) -> Iterator[str]:
    """What to know about a fit, and which parts of the study's state it does not use."""
    model = MODELS[fit.model]
    if fit.data.simulated:
        yield "These answers are simulated."
    yield from map(naming_controls, fit.notes)
    if left_out:
        yield f"Left out of the formula, as not identified: {listing(left_out)}."
    if model.needs_formula and lineup.formula_for(fit.model, formula) != (formula or "1"):
        yield f"Crossing a property with step changes the LRSM only, not the {model.label}."
    taken = lineup.keywords_for(fit.model, keywords)
    if unused := keywords.keys() - {*taken, "item_residuals"}:
        yield f"The {model.label} is fitted without {', '.join(map(in_words, sorted(unused)))}."
