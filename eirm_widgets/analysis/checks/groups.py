"""Hypotheses about a person variable: equal spreads of θ, and no DIF."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from eirm_widgets.analysis.checks import finding
from eirm_widgets.analysis.checks.finding import Finding, Remedy, Size, Untested
from eirm_widgets.analysis.checks.hypotheses import (
    LEAST_INFORMATION,
    Alternative,
    Estimates,
    Hypothesis,
    Scores,
    by_evidence,
)
from eirm_widgets.analysis.checks.item_sets import ItemSets, item_sets
from eirm_widgets.analysis.checks.person_variables import MOST_GROUPS, Variable
from eirm_widgets.analysis.score_tests.moments import SLOW, Moments, Sample
from eirm_widgets.core.compiled import Floats
from eirm_widgets.core.likelihood.adaptive.nodes import MOST_TRAITS
from eirm_widgets.errors import InputError
from eirm_widgets.models.design.formula import Formula, parse_formula
from eirm_widgets.models.results.fitted import Fit

#: Parameters that the tests of DIF may take, over all the variables: by item, and by property.
MOST_DIF_PARAMETERS = 800
#: A group's own persons give the error of its spread, so a small one would too often seem narrow.
FEWEST_FOR_SPREAD = 50


def with_means(fit: Fit, variables: list[Variable]) -> Fit:
    """With θ regressed on these too, so that a group's mean is not taken for its spread or DIF."""

    def extended(base: Fit, names: list[str]) -> Fit:
        terms = parse_formula(base.spec.persons or "1").terms
        added = tuple((name,) for name in names if (name,) not in terms)
        if not added:
            return base
        return base.refit(persons=str(Formula(terms + added)), clusters=None)

    with suppress(InputError):
        return extended(fit, [each.name for each in variables])
    for each in variables:
        with suppress(InputError):
            fit = extended(fit, [each.name])
    return fit


def with_random_weight(fit: Fit, flagged: list[Finding]) -> Fit | None:
    """With the clearest random weight that is flagged, if any is and the fit has room for it.

    Left out, it makes the property's items look steeper or flatter. So a group with another mean
    would seem to have DIF on them.
    """
    if len(fit.traits.names) > 1:
        return None
    for row in sorted(flagged, key=by_evidence):
        # Two traits by a property are a random weight on it.
        name = row.remedy.changes.get("random_weights") or row.remedy.changes.get("dimensions")
        if name in fit.data.property_names:
            changes = Remedy.of(fit.spec, fit.data, "random_weights", name).changes
            with suppress(InputError):
                if (weighted := fit.refit(**changes)).converged:
                    return weighted
    return None


def hypotheses(
    fit: Fit, sample: Sample, variables: list[Variable]
) -> Iterator[Hypothesis | Untested]:
    room, sets = dict.fromkeys(("item", "property"), MOST_DIF_PARAMETERS), list(item_sets(fit.data))
    for variable in variables:
        means = _crossed(variable, lambda moments: moments.trait_means)
        yield from _spreads(fit, variable, means)
        terms = parse_formula(fit.spec.dif or "1").terms
        modelled = {name for term in terms if variable.name in term for name in term}
        alternatives = [
            _by_facet(fit, sample, variable, facet)
            for facet in fit.spec.facets_of(fit.data)
            if facet not in modelled and len(fit.data.facet_values(facet).categories) <= MOST_TRAITS
        ]
        is_by_item = "item" in modelled or variable.name == fit.spec.residual_variable
        for each in [] if is_by_item else [each for each in sets if each.name not in modelled]:
            cells = _cells(fit, variable, each)
            kind = "item" if each.weights is None else "property"
            if len(cells[0]) > room[kind]:
                reason = f"There are too many effects to test '{variable.name}' by every {kind}."
                yield Untested(finding.DIF, reason)
            elif len(cells[0]):
                room[kind] -= len(cells[0])
                alternatives.append(_dif(fit, variable, each, cells))
        if alternatives:
            given = means, _crossed(variable, _distribution)
            yield Hypothesis(finding.DIF, f"DIF by {variable.name}", alternatives, given)


def _log_sd(moments: Moments) -> Floats:
    n_core = moments.sample.fit.traits.n_core
    return np.einsum("ptt->p", moments.trait_scales[:, :n_core, :n_core])[:, None]


def _distribution(moments: Moments) -> Floats:
    return np.hstack([_log_sd(moments), moments.waves(SLOW)])


def _crossed(variable: Variable, scores: Scores) -> Scores:
    def crossed(moments: Moments) -> Floats:
        products = variable.features[moments.persons, :, None] * scores(moments)[:, None]
        return products.reshape(len(products), -1)

    return crossed


def _spreads(fit: Fit, variable: Variable, means: Scores) -> Iterator[Hypothesis | Untested]:
    fitted = () if fit.strata is None else fit.strata.variables
    if fit.spec.is_conditional or variable.name in fitted:
        return
    if not variable.is_trend:
        sizes = variable.features.sum(axis=0)
        large = np.flatnonzero(np.minimum(sizes, len(variable.codes) - sizes) >= FEWEST_FOR_SPREAD)
        if not len(large):
            reason = f"'{variable.name}' does not make two groups of {FEWEST_FOR_SPREAD} persons."
            yield Untested(finding.SPREADS, reason)
            return
        labels = [variable.labels[group] for group in large]
        variable = variable._replace(features=variable.features[:, large], labels=labels)

    def size(estimates: Estimates) -> Size:
        ratio = float(np.exp(np.clip(estimates.of_clearest, -5, 5)))
        return Size(ratio, f"SD × {ratio:.2f} for {variable.labels[estimates.clearest]}")

    names = [*fitted, variable.name] if fitted else variable.name
    remedy = Remedy.of(fit.spec, fit.data, "variances", names)
    if variable.codes.max() >= (MOST_GROUPS // 2 if variable.is_trend else MOST_GROUPS):
        remedy = Remedy(advice=f"Cut {variable.name} into bands, and name those in variances=.")
    elif remedy.changes and variable.name not in parse_formula(fit.spec.persons or "1").factors:
        # A group's variance about the common mean would hold the difference in means as well.
        terms = (*parse_formula(fit.spec.persons or "1").terms, (variable.name,))
        remedy = Remedy(remedy.changes | {"persons": str(Formula(terms))})
    alternative = Alternative(f"by {variable.name}", _crossed(variable, _log_sd), size, remedy)
    yield Hypothesis(finding.SPREADS, f"spreads by {variable.name}", [alternative], (means,))


def _cells(fit: Fit, variable: Variable, sets: ItemSets) -> tuple[np.ndarray, ...]:
    """The features and the sets that they meet. In booklets, a group meets few of the items."""
    data = fit.data
    met = [
        data.coded.answers.sum_by_category(np.abs(feature[data.person_of_row])).sum(axis=1)
        for feature in variable.features.T
    ]
    weights = None if sets.weights is None else np.abs(sets.weights)
    return np.nonzero(sets._replace(weights=weights).sums(np.array(met)))


def _is_spanned(fit: Fit, sets: ItemSets) -> bool:
    by_step = sets.sums(np.eye(len(fit.data.item_names))[fit.data.step_layout[0]])
    return np.allclose(fit.design_matrix @ np.linalg.lstsq(fit.design_matrix, by_step)[0], by_step)


def _by_facet(fit: Fit, sample: Sample, variable: Variable, facet: str) -> Alternative:
    levels, names = sample.facet_levels(facet), fit.data.facet_values(facet).categories
    first = int(len(names) == 2)

    def by_level(moments: Moments) -> Floats:
        sums = moments.by_level(moments.mean_residuals, levels[moments.answers], len(names))
        return sums[:, first:]

    def size(estimates: Estimates) -> Size:
        feature, level = divmod(estimates.clearest, len(names) - first)
        what = f"{facet} = {names[first + level]}"
        return finding.shift(estimates.of_clearest, fit.unit, what, variable.labels[feature])

    formula = Formula((*parse_formula(fit.spec.dif or "1").terms, (variable.name, facet)))
    remedy = Remedy.of(fit.spec, fit.data, "dif", str(formula))
    scores = _crossed(variable, by_level)
    return Alternative(
        f"{variable.name}, by {facet}", scores, size, remedy, least_information=LEAST_INFORMATION
    )


def _dif(
    fit: Fit, variable: Variable, sets: ItemSets, cells: tuple[np.ndarray, ...]
) -> Alternative:
    features, members = cells

    def scores(moments: Moments) -> Floats:
        by_set = sets.sums(moments.easiness)
        return variable.features[moments.persons][:, features] * by_set[:, members]

    def size(estimates: Estimates) -> Size:
        what, whom = sets.labels[members[estimates.clearest]], features[estimates.clearest]
        return finding.shift(estimates.of_clearest, fit.unit, what, variable.labels[whom])

    terms = parse_formula(fit.spec.dif or "1").terms
    if sets.weights is None:
        # DIF by item holds the variable's DIF by any property.
        properties = set(fit.data.property_names)
        terms = tuple(
            term for term in terms if variable.name not in term or properties.isdisjoint(term)
        )
    formula = Formula((*terms, (variable.name, sets.name)))
    remedy = Remedy.of(fit.spec, fit.data, "dif", str(formula))
    if fit.spec.entry.needs_formula and sets.weights is not None:
        # DIF by a property needs the property's own effect in the design.
        design = parse_formula(fit.formula or "1")
        if (sets.name,) not in design.terms and not _is_spanned(fit, sets):
            longer = Formula((*design.terms, (sets.name,)), design.intercept)
            remedy = Remedy({"dif": str(formula), "formula": str(longer)})
    detail = f"{variable.name}, by {sets.name}"
    return Alternative(detail, scores, size, remedy, least_information=LEAST_INFORMATION)
