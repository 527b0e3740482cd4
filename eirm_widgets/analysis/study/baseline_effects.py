"""A baseline's item effects, as the contrasts that another fit's effects stand for."""

import numpy as np
import pandas as pd

from eirm_widgets.analysis.study.spec_names import names_in
from eirm_widgets.data.responses import Responses
from eirm_widgets.data.tables.persons import same_values
from eirm_widgets.models.design.columns import Column
from eirm_widgets.models.design.formula import parse_formula
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.spec import STEP

#: An effect's term, its level or "", and its step.
Effect = tuple[str, str, int | None]


def baseline_effects(baseline: Fit, fit: Fit) -> dict[Effect, float]:
    """The baseline's estimates under the fit's reference levels. Both are of one model.

    An effect is left out if the baseline cannot say it, as when it lacks the new reference level.
    """
    if _persons_were_recoded(baseline, fit):
        return {}
    formula = parse_formula(baseline.formula or "1")
    references, unmatched = {}, set()
    for name in set(formula.factors) & set(fit.data.property_names):
        before, now = _levels(baseline.data, name), _levels(fit.data, name)
        if before[:1] == now[:1]:
            continue
        if now and now[0] in before:
            references[name] = now[0]
        else:
            unmatched.add(name)
    estimates = dict(zip(baseline.columns, baseline.effects["estimate"].tolist(), strict=True))
    if references:
        estimates = _recoded(baseline, estimates, references)
    # A property's coding also sets the meaning of what is left of its terms without it.
    terms = [set(term) - {STEP} for term in formula.terms if unmatched.intersection(term)]
    if terms and not formula.intercept:
        return {}
    return {
        (column.term, column.level or "", column.step): estimate
        for column, estimate in estimates.items()
        if column.kind == "item"
        and np.isfinite(estimate)
        and not any(set(column.factors) - {STEP} <= term for term in terms)
    }


def _levels(data: Responses, name: str) -> list[str]:
    """The levels in use, the reference first. Numbers have none."""
    values = data.property_values(name)
    if not isinstance(values, pd.Categorical):
        return []
    return list(map(str, values.remove_unused_categories().categories))


def _recoded(
    baseline: Fit, estimates: dict[Column, float], references: dict[str, str]
) -> dict[Column, float]:
    """The effects that give the same steps with other reference levels."""
    items = baseline.data.items
    for name, reference in references.items():
        levels = sorted(items[name].cat.categories, key=lambda level: str(level) != reference)
        items[name] = items[name].cat.reorder_categories(levels)
    formula = parse_formula(baseline.formula or "1")
    design = baseline.spec.entry.design
    assert design is not None
    old, new = design(baseline.data, formula), design(baseline.data.with_items(items), formula)
    to_new = np.linalg.lstsq(new.matrix, old.matrix, rcond=None)[0].round(9)
    values = np.array([estimates.get(column, np.nan) for column in old.columns])
    # An effect without an estimate spoils only the contrasts that it enters.
    recoded = np.where(to_new != 0, to_new * np.where(np.isfinite(values), values, np.nan), 0)
    return dict(zip(new.columns, recoded.sum(axis=1).tolist(), strict=True))


def _persons_were_recoded(baseline: Fit, fit: Fit) -> bool:
    """Item effects are those for persons at the reference levels, and at 0."""
    if not (used := names_in(baseline.spec)):
        return False
    before, now = baseline.data.persons, fit.data.persons
    names = used.intersection(before.columns, now.columns)
    return not all(same_values(before[name], now[name]) for name in names)
