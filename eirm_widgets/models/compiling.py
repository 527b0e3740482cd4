"""Compiles a specification and its data to a problem."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eirm_widgets.core.compiled import Floats
from eirm_widgets.core.families.items import Variants
from eirm_widgets.core.optimize.limits import Limit
from eirm_widgets.core.optimize.linear import block_diagonal
from eirm_widgets.core.runs import category_mask, starts
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.design import infinite
from eirm_widgets.models.design.anchors import SLOPE, Anchors, read_anchors
from eirm_widgets.models.design.dif import dif_shifts, dif_terms
from eirm_widgets.models.design.facets import facet_interaction, facet_shift
from eirm_widgets.models.design.formula import Formula, Term, parse_formula
from eirm_widgets.models.design.item_designs import Design, custom_design
from eirm_widgets.models.design.item_side import ItemSide
from eirm_widgets.models.design.linear_items import LinearItems
from eirm_widgets.models.design.person_side import PersonSide
from eirm_widgets.models.design.predictors import (
    check_fixed_in_advance,
    predictor_shifts,
    random_shift,
)
from eirm_widgets.models.design.regression import regression
from eirm_widgets.models.design.sampling import Sampling
from eirm_widgets.models.design.shift_parameters import ShiftParameters
from eirm_widgets.models.design.shifts import Classes, Shifts
from eirm_widgets.models.design.slope_effects import SlopeEffects
from eirm_widgets.models.design.slope_items import SlopeItems
from eirm_widgets.models.design.strata import Strata
from eirm_widgets.models.design.traits import Traits
from eirm_widgets.models.design.variants import MetVariants
from eirm_widgets.models.problem import Problem, core_items, residuals_of
from eirm_widgets.models.spec import Spec

#: The information has a row and a column for each parameter, and two copies of it take 3.6 GB.
MOST_PARAMETERS = 15_000
#: Answer by answer, each thread has a copy too.
MOST_BY_ANSWER = 6000


def compile_problem(data: Responses, spec: Spec) -> Problem:
    spec.check(data)
    _check_informative(data)
    anchors = None if spec.anchors is None else read_anchors(data, spec.anchors.table)
    persons, family = _person_side(data, spec, anchors), spec.entry.family
    met, regressed, rough_theta = persons.met, persons.regression, None
    covariates = np.empty((data.n_persons, 0)) if regressed is None else regressed.covariates
    slopes = None if spec.slopes is None else SlopeEffects.of(data, spec.slopes, persons.traits)
    items: ItemSide
    if family is None:
        linear, limit, variants = _linear_items(data, spec, persons, item_design(data, spec))
        _check_in_design(spec, linear, persons)
        items = linear
    else:
        sloped, met, limit, variants = _slope_items(data, spec, persons, anchors)
        items, rough_theta = sloped, np.bincount(data.person_of_row, sloped.rough_theta)
        if regressed is not None and anchors is None:
            # Slopes and intercepts are all but aliased where θ's origin is far from the persons.
            covariates = covariates - covariates.mean(axis=0)
    if spec.is_conditional and persons.shifts.per_answer:
        check_fixed_in_advance(data, persons.shifts)
    by_answer = spec.is_conditional or not persons.fits_in_tables
    _check_size(
        items.items.n_parameters + persons.shift_parameters.size,
        MOST_BY_ANSWER if by_answer else MOST_PARAMETERS,
    )
    grouping = None
    if persons.fits_in_tables:
        population = persons.population(data, covariates)
        grouping = met.grouped(core_items(items, slopes), variants, population, rough_theta)
    return Problem(
        data, spec, items, slopes, persons, covariates, grouping, limit, variants, met.answers
    )


def with_design(problem: Problem, design: Design) -> Problem:
    """The same persons, shifts and traits, with other weights for the steps."""
    items, limit, variants = _linear_items(problem.data, problem.spec, problem.persons, design)
    return replace(problem, items=items, limit=limit, variants=variants)


def item_design(data: Responses, spec: Spec) -> Design:
    """The weights of a model of the Rasch family."""
    model = spec.entry
    if model.design is None:
        if spec.design is None:
            raise InputError("'custom' needs design=, a table of weights indexed by item and step.")
        return custom_design(data, spec.design.table)
    if spec.formula is None and model.needs_formula:
        example = Formula(tuple((name,) for name in data.property_names[:3]))
        raise InputError(f"'{model.name}' needs a formula of item properties, such as '{example}'.")
    parsed = Formula(()) if spec.formula is None else parse_formula(spec.formula)
    if "step" in parsed.factors and not model.allows_step:
        raise InputError(
            f"'step' cannot be in the formula of '{model.name}'. Use 'lrsm' to let some properties "
            "act differently by step; 'lpcm' lets all of them."
        )
    return model.design(data, parsed)


def _person_side(data: Responses, spec: Spec, anchors: Anchors | None) -> PersonSide:
    traits, sampling = _traits(data, spec), Sampling.of(data, spec.weights, spec.clusters)
    dif = {} if spec.dif is None else dif_terms(data, spec.dif)
    random = _residual_terms(data, spec, dif)
    shifts = _shifts(data, spec, traits, dif, random)
    _check_size(len(shifts.columns), MOST_PARAMETERS)
    # A group that has DIF has a mean of its own too.
    others = (*data.facet_names, *data.predictor_names)
    groups = (tuple(name for name in who if name not in others) for who in (*dif, *random))
    terms = () if spec.persons is None else parse_formula(spec.persons).terms
    terms += tuple(who for who in dict.fromkeys(groups) if who and set(who) not in map(set, terms))
    if sampling.random_means is not None and any(spec.clusters in term for term in terms):
        raise InputError(
            f"'{spec.clusters}' has a fixed effect on θ, which leaves its clusters no variance. "
            "Keep it in clusters= or in persons= and dif=, not in both."
        )
    sampling.check_groups(data, dict.fromkeys(name for term in terms for name in term))
    regressed = regression(data, terms, _free_means(spec, traits, anchors), traits.regressed)
    if spec.variances is None and not spec.is_conditional:
        strata = Strata.for_dif(data, (name for who in dif for name in who if name not in others))
    else:
        strata = Strata.stated(data, spec.variances or ())
    classes = Classes(shifts, data) if shifts else None
    met = MetVariants.of(
        data.coded.answers, classes, data.person_of_row if data.facet_names else None
    )
    parameters = ShiftParameters.none()
    if classes is not None:
        n_items, share_steps = len(data.item_names), not spec.entry.has_slopes
        parameters = ShiftParameters.of(shifts, classes, met, n_items, share_steps=share_steps)
    if traits.keyword in ("dimensions", "testlets"):
        traits.check_identified(met.answers, traits.by_level[met.levels(classes), met.items])
    return PersonSide(shifts, regressed, traits, classes, met, parameters, strata, sampling)


def _traits(data: Responses, spec: Spec) -> Traits:
    if spec.dimensions:
        return Traits.dimensions(data, spec.dimensions)
    if spec.random_weights is not None:
        return Traits.with_weight(data, spec.random_weights)
    return Traits.one(data) if spec.testlets is None else Traits.with_testlets(data, spec.testlets)


def _shifts(
    data: Responses, spec: Spec, traits: Traits, dif: dict[Term, list[Term]], random: list[Term]
) -> Shifts:
    terms = [shift for who, what in dif.items() for shift in dif_shifts(data, who, what, traits)]
    terms += [facet_shift(data, name) for name in spec.facets_of(data)]
    terms += [facet_interaction(data, *pair) for pair in spec.facet_terms(data) if pair[1]]
    predicted = () if spec.person_by_item is None else parse_formula(spec.person_by_item).terms
    # Each item's own effect of a predictor varies round their mean effect.
    predicted += tuple(
        who for who in random if who[0] in data.predictor_names and who not in predicted
    )
    terms += predictor_shifts(data, predicted)
    randoms = tuple(random_shift(data, who) for who in random)
    return Shifts(tuple(terms), randoms, traits.level_of_row if traits.facet else None)


def _free_means(spec: Spec, traits: Traits, anchors: Anchors | None) -> list[bool]:
    """For each trait that has a mean, whether something else than that mean sets its origin."""
    if anchors is None or traits.facet:
        first = spec.centred or spec.is_conditional or anchors is not None
        return [first or bool(traits.facet and trait) for trait in range(len(traits.regressed))]
    loadings = traits.mean_loadings[anchors.items[anchors.steps != SLOPE]]
    ranks = [np.linalg.matrix_rank(loadings[:, : end + 1]) for end in range(loadings.shape[1])]
    return (np.diff(ranks, prepend=0) > 0).tolist()


def _residual_terms(data: Responses, spec: Spec, dif: dict[Term, list[Term]]) -> list[Term]:
    """What the items have random effects of. DIF by item leaves none for its groups."""
    wanted = list(dif) if spec.item_residuals is True else []
    if (name := spec.residual_variable) is not None:
        known = (*data.person_variable_names, *data.facet_names, *data.predictor_names)
        if name not in known:
            raise InputError(
                f"item_residuals= is '{name}', which is no person variable, facet or predictor "
                f"({listing(known, 20) or 'these data have none'}). "
                "For a residual of each item, give True."
            )
        wanted = [(name,)]
    return [who for who in wanted if ("item",) not in dif.get(who, ())]


def _linear_items(
    data: Responses, spec: Spec, persons: PersonSide, design: Design
) -> tuple[LinearItems, Limit | None, Variants]:
    anchors = None if spec.anchors is None else read_anchors(data, spec.anchors.table)
    residuals = residuals_of(data, spec, persons) if spec.has_residuals else None
    items = LinearItems(data, design, anchors, residuals=residuals)
    counts = persons.met.answers.tally.counts
    if spec.is_conditional and not (counts := persons.conditional_counts(data)).any():
        raise InputError(
            "Everybody has the lowest or the highest total, or one answer, so conditional ML has "
            "nothing to go on."
        )
    variants = persons.variants(items.possible)
    shifts, parameters = persons.shifts, persons.shift_parameters
    limit = infinite.linear_limit(items, shifts, parameters, counts, variants)
    if anchors is None and (spec.centred or spec.is_conditional):
        centre = _centre(spec, items, persons, limit)
        items = LinearItems(data, design, residuals=residuals, centre=centre)
        limit = infinite.linear_limit(items, shifts, parameters, counts, variants)
    return items, limit, variants if limit is None else variants._replace(possible=limit.possible)


def _centre(
    spec: Spec, items: LinearItems, persons: PersonSide, limit: Limit | None
) -> Floats | None:
    """Weights [step, trait] for the mean of the finite steps or, to be centred, of whole items."""
    item_of_step, tops = items.data.step_layout[0], items.data.max_scores
    loadings = persons.traits.mean_loadings[item_of_step]
    if not items.can_move(loadings):
        if spec.centred:
            raise InputError(
                "The formula cannot move each trait's items together, so their mean is no free "
                "origin. Give it an intercept, and the property that is in dimensions=."
            )
        return None
    loose = np.zeros((len(item_of_step), 0)) if limit is None else limit.open[: items.size]
    loose = loose if limit is None or items.span is None else items.span @ loose
    weights: Floats = np.ones(len(loose)) * (np.abs(loose) < 1e-7).all(axis=1)
    if spec.centred:
        weights = (np.bincount(item_of_step, weights) == tops)[item_of_step] / tops[item_of_step]
    if not (weights @ loadings).all():
        raise InputError("No item has finite steps, so their mean cannot be the origin.")
    return loadings * weights[:, None]


def _slope_items(
    data: Responses, spec: Spec, persons: PersonSide, anchors: Anchors | None
) -> tuple[SlopeItems, MetVariants, Limit | None, Variants]:
    met, parameters, n_items = persons.met, persons.shift_parameters, len(data.item_names)
    two_sided = persons.variants(np.ones((n_items, 2), bool))
    located = infinite.Locations.of(data, met, two_sided, anchors)
    if persons.shifts.n_steps > 1:
        _check_steps_shift(data, spec)
        free = np.flatnonzero(np.isin(data.step_layout[0], located.free))
        seen = (
            persons.variants(category_mask(data.max_scores)),
            starts(data.max_scores),
            block_diagonal([int(data.max_scores.sum())])[:, free],
        )
    else:
        seen = located.variants, located.first_step, located.basis
    infinite.check_shifts(persons.shifts, parameters, *seen)
    limit = located.limit(parameters)
    met = met if limit is None else met.only(limit.possible.sum(axis=1) > 1)
    counts = np.zeros_like(data.coded.tally.counts)
    np.add.at(counts, met.items, met.answers.tally.counts)
    assert spec.entry.family is not None
    items = SlopeItems(data, spec.entry.family, counts, anchors, key_last=spec.entry.needs_key)
    limit = None if limit is None else located.in_coordinates(limit, items)
    return items, met, limit, persons.variants(np.ones(counts.shape, bool))


def _check_steps_shift(data: Responses, spec: Spec) -> None:
    if spec.entry.is_cumulative:
        raise InputError(
            "The GRM's thresholds must stay in order, so nothing can shift one alone. Leave 'step' "
            "out, or use 'gpcm'."
        )
    unchosen = (data.coded.tally.counts > 0).sum(axis=1) <= data.max_scores
    if unchosen.any():
        raise InputError(
            f"Nobody chose a category of {listing(np.array(data.item_names)[unchosen])}, so the "
            "GPCM has no step there to shift. Merge that category with .collapse(), or use 'pcm'."
        )


def _check_size(n_parameters: int, most: int) -> None:
    if n_parameters > most:
        raise InputError(
            f"This model has {n_parameters:,} steps and shifts or more, and the limit is "
            f"{most:,}. Leave a facet or a DIF term out, or fit the data in parts."
        )


def _check_informative(data: Responses) -> None:
    tally = data.coded.tally
    if tally.counts.max(axis=1).sum() == tally.n_answers:
        raise InputError("Everybody gave the same answers, so there is nothing to estimate.")
    if tally.most_answered < 2 and data.n_rows == data.n_persons:
        raise InputError(
            "Nobody answered more than one item, so the variance of θ cannot be estimated. "
            "Give each person one row, with two items or more."
        )


def _check_in_design(spec: Spec, items: LinearItems, persons: PersonSide) -> None:
    """What varies round an effect that the model holds at 0 would stand in for that effect."""
    if items.unanchored_span is None:
        return
    item_of_step, steps = items.data.step_layout
    varying: list[tuple[str, Sequence[str], Floats]] = []
    for shift in persons.shifts.terms:
        if shift.properties and shift.columns and shift.columns[0].kind == "dif":
            kinds = shift.item_kinds[(item_of_step, steps - 1) if shift.by_step else item_of_step]
            varying.append(("dif", shift.properties, shift.kind_weights[kinds]))
    if (traits := persons.traits).keyword == "random_weights":
        varying.append(("random_weights", traits.names[1:], traits.loadings[item_of_step, 1:]))
    for keyword, names, weights in varying:
        if weights.size and not items.can_move(weights):
            cure = "Add it to the formula."
            if not (spec.entry.allows_step if "step" in names else spec.entry.needs_formula):
                cure = "Use a model that has it, such as 'pcm'."
            raise InputError(
                f"{keyword}= lets the effect of {listing(names)} vary, but the model lacks that "
                f"effect itself, and would mistake the one for the other. {cure}"
            )
