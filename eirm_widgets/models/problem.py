"""Compiles a specification and its data to arrays, with a named layout of the coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eirm_widgets.core.answers import Answers
from eirm_widgets.core.compiled import Floats
from eirm_widgets.core.families.items import NO_SHIFTS, Variants
from eirm_widgets.core.integration.normal import LARGEST_SD
from eirm_widgets.core.likelihood.blocks import Grouping, Population
from eirm_widgets.core.likelihood.marginal import Layout, Likelihood
from eirm_widgets.core.optimize.limits import Limit
from eirm_widgets.core.optimize.linear import LinearObjective, Matrix, as_matrix, block_diagonal
from eirm_widgets.core.optimize.newton import Bounds
from eirm_widgets.core.runs import distinct
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.design import infinite
from eirm_widgets.models.design.anchors import read_anchors
from eirm_widgets.models.design.formula import Formula, Term, parse_formula
from eirm_widgets.models.design.item_designs import Design, custom_design
from eirm_widgets.models.design.item_side import ItemSide, Origin
from eirm_widgets.models.design.linear_items import LinearItems
from eirm_widgets.models.design.regression import Regression, regression
from eirm_widgets.models.design.residuals import Residuals
from eirm_widgets.models.design.shifts import Classes, Shifts, dif_terms
from eirm_widgets.models.design.slope_items import SlopeItems
from eirm_widgets.models.design.strata import Strata
from eirm_widgets.models.design.traits import Traits
from eirm_widgets.models.design.variants import Met
from eirm_widgets.models.spec import Spec

#: The information has a row and a column for each parameter, and two copies of it take 3.6 GB.
MOST_PARAMETERS = 15_000


@dataclass(frozen=True, eq=False)
class PersonSide:
    """All but the items' own parameters."""

    shifts: Shifts
    regression: Regression | None
    traits: Traits
    classes: Classes | None
    met: Met
    #: Variants that every shift treats alike share one. The basis is [shift, coordinate].
    shift_of_variant: np.ndarray
    shift_basis: Matrix
    strata: Strata | None

    @classmethod
    def of(cls, data: Responses, spec: Spec) -> "PersonSide":
        dif = {} if spec.dif is None else dif_terms(data, spec.dif)
        random = _residual_terms(data, spec, dif)
        shifts = Shifts.of(data, dif, spec.facets_of(data), random)
        _check_size(len(shifts.columns))
        terms = () if spec.persons is None else parse_formula(spec.persons).terms
        groups = dict.fromkeys([*dif, *(who for who in random if who[0] not in data.facet_names)])
        terms += tuple(who for who in groups if set(who) not in map(set, terms))
        regressed = regression(data, terms, has_intercept=spec.anchors is not None)
        traits = Traits.of(data, spec.random_weights)
        if spec.variances is None:
            strata = Strata.for_dif(data, (name for who in dif for name in who))
        else:
            strata = Strata.stated(data, spec.variances)
        classes = Classes(shifts, data) if shifts else None
        met = Met.of(data.coded.answers, classes, data.person_of_row if data.facet_names else None)
        if classes is None:
            return cls(shifts, regressed, traits, None, met, NO_SHIFTS, np.empty((0, 0)), strata)
        kinds = [met.items] if random else [each.item_kinds[met.items] for each in shifts.terms]
        first, shared = distinct(met.classes, *kinds)
        _check_size(len(first))
        basis = classes.weights(met.classes[first], met.items[first]) @ shifts.constraint
        return cls(shifts, regressed, traits, classes, met, shared, as_matrix(basis), strata)

    @property
    def n_strata(self) -> int:
        return 1 if self.strata is None else len(self.strata.labels)

    def variants(self, possible: np.ndarray) -> Variants:
        """With the categories that are `possible` for each item."""
        items = self.met.items
        return Variants(
            items, self.shift_of_variant, self.traits.core_loadings[items], possible[items]
        )


@dataclass(frozen=True, eq=False)
class Problem:
    data: Responses
    spec: Spec
    items: ItemSide
    persons: PersonSide
    #: What the core regresses θ on [person, coefficient].
    covariates: Floats
    grouping: Grouping
    limit: Limit | None
    variants: Variants
    #: Those that take part [person, variant].
    answers: Answers

    @cached_property
    def layout(self) -> Layout:
        """Of the coordinates. Any item residuals follow them."""
        n_traits = len(self.persons.traits.names)
        n_cholesky = (
            n_traits * (n_traits + 1) // 2 * (self.persons.n_strata - self.items.fixes_variance)
        )
        n_shifts = self.persons.shift_basis.shape[1]
        return Layout.of(self.items.size, n_shifts, self.covariates.shape[1], n_cholesky)

    @cached_property
    def origin(self) -> Origin:
        regressed, coefficients = self.persons.regression, self.layout.coefficients
        if regressed is None:
            return Origin(np.empty(0), coefficients)
        return Origin(regressed.covariates[0] - self.covariates[0], coefficients)

    @cached_property
    def residuals(self) -> Residuals:
        return _residuals(self.data, self.spec, self.persons)

    def objective(self) -> LinearObjective:
        """A new one each time, as evaluating it adjusts its grids."""
        items, layout = self.items, self.layout
        likelihood = Likelihood(
            self.grouping,
            self.answers.tally.counts,
            items.items,
            self.variants,
            unit_variance=items.fixes_variance,
        )
        if items.basis is None and self.persons.classes is None:
            return LinearObjective(likelihood)
        item_basis = items.size if items.basis is None else items.basis
        basis = block_diagonal(
            [item_basis, self.persons.shift_basis, layout.size - layout.shifts.stop]
        )
        if items.offset is None:
            return LinearObjective(likelihood, basis)
        return LinearObjective(
            likelihood, basis, np.append(items.offset, np.zeros(basis.shape[0] - len(items.offset)))
        )

    def start(self) -> Floats:
        layout, (coordinates, mean, sd) = self.layout, self.items.start
        start = np.zeros(layout.size)
        start[layout.items] = coordinates
        if mean:
            start[layout.coefficients] = mean * self.covariates.mean(axis=0)
        start[layout.cholesky] = np.resize(
            (sd, 0, 0.7) if self.persons.traits.names[1:] else sd,
            layout.size - layout.cholesky.start,
        )
        return start

    def bounds(self, start: Floats) -> Bounds:
        """What the data leave open is held where it starts."""
        layout, upper = self.layout, np.full(self.layout.size, np.inf)
        upper[layout.cholesky] = LARGEST_SD
        lower = -upper
        lower[layout.items], upper[layout.items] = self.items.bounds
        if self.limit is not None:
            lower[self.limit.held] = upper[self.limit.held] = start[self.limit.held]
        return Bounds(lower, upper)

    def with_design(self, design: Design) -> "Problem":
        """The same persons, shifts and traits, with other weights for the steps."""
        anchors = (
            None if self.spec.anchors is None else read_anchors(self.data, self.spec.anchors.table)
        )
        items = LinearItems(
            self.data,
            design,
            anchors,
            residuals=self.residuals if self.spec.has_residuals else None,
        )
        limit, variants = _linear_limit(items, self.persons)
        return replace(self, items=items, limit=limit, variants=variants)


def compile_problem(data: Responses, spec: Spec) -> Problem:
    spec.check(data)
    _check_informative(data)
    persons, family = PersonSide.of(data, spec), spec.entry.family
    anchors = None if spec.anchors is None else read_anchors(data, spec.anchors.table)
    met, regressed = persons.met, persons.regression
    covariates = np.empty((data.n_persons, 0)) if regressed is None else regressed.covariates
    items: ItemSide
    if family is None:
        residuals = _residuals(data, spec, persons) if spec.has_residuals else None
        items = linear = LinearItems(data, item_design(data, spec), anchors, residuals=residuals)
        _check_in_design(linear, persons)
        (limit, variants), rough_theta = _linear_limit(linear, persons), None
    else:
        located = infinite.Locations.of(
            data, met, persons.variants(np.ones((len(data.item_names), 2), bool)), anchors
        )
        infinite.check_shifts(
            persons.shifts, located.variants, located.first_step, located.basis, persons.shift_basis
        )
        limit = located.limit(persons.shift_basis)
        met = met if limit is None else met.only(limit.possible.sum(axis=1) > 1)
        counts = np.zeros_like(data.coded.tally.counts)
        np.add.at(counts, met.items, met.answers.tally.counts)
        items = sloped = SlopeItems(data, family, counts, anchors, key_last=spec.entry.needs_key)
        limit = None if limit is None else located.in_coordinates(limit, sloped)
        variants = persons.variants(np.ones(counts.shape, bool))
        rough_theta = np.bincount(data.person_of_row, sloped.rough_theta)
        if regressed is not None and anchors is None:
            # Slopes and intercepts are all but aliased where θ's origin is far from the persons.
            covariates = covariates - covariates.mean(axis=0)
    _check_size(items.items.n_parameters + persons.shift_basis.shape[0])
    stratum = None if persons.strata is None else persons.strata.of_person(data)
    grouping = met.grouped(items.items, variants, Population(covariates, stratum), rough_theta)
    return Problem(data, spec, items, persons, covariates, grouping, limit, variants, met.answers)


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


def _residual_terms(data: Responses, spec: Spec, dif: dict[Term, list[Term]]) -> list[Term]:
    """What the items have random effects of. DIF by item leaves none for its groups."""
    name = spec.residual_variable
    if name is not None and name not in (*data.persons.columns, *data.facet_names):
        known = listing([*data.persons.columns, *data.facet_names], 20) or "these data have none"
        raise InputError(
            f"item_residuals= is '{name}', which is no person variable or facet ({known}). "
            "For a residual of each item, give True."
        )
    wanted = list(dif) if spec.item_residuals is True else [] if name is None else [(name,)]
    return [who for who in wanted if ("item",) not in dif.get(who, ())]


def _residuals(data: Responses, spec: Spec, persons: PersonSide) -> Residuals:
    per_step, named = spec.entry.residual_per_step, spec.residual_variable is not None
    return Residuals.of(data, persons.shifts.random, per_step=per_step, correlated=named)


def _linear_limit(items: LinearItems, persons: PersonSide) -> tuple[Limit | None, Variants]:
    variants = persons.variants(items.possible)
    limit = infinite.linear_limit(items, persons.shifts, persons.shift_basis, persons.met, variants)
    return limit, variants if limit is None else variants._replace(possible=limit.possible)


def _check_size(n_parameters: int) -> None:
    if n_parameters > MOST_PARAMETERS:
        raise InputError(
            f"This model has {n_parameters:,} steps and shifts or more, and the limit is "
            f"{MOST_PARAMETERS:,}. Leave a facet or a DIF term out, or fit the data in parts."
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


def _check_in_design(items: LinearItems, persons: PersonSide) -> None:
    """What varies round an effect that the model holds at 0 would stand in for that effect."""
    if (span := items.unanchored_span) is None:
        return
    varying: list[tuple[str, Sequence[str], Floats]] = [
        ("dif", shift.properties, shift.item_weights)
        for shift in persons.shifts.terms
        if shift.properties
    ]
    if len(persons.traits.names) > 1:
        varying.append(("random_weights", persons.traits.names[1:], persons.traits.loadings[:, 1:]))
    for keyword, names, by_item in varying:
        weights = by_item[items.data.step_layout[0]]
        if np.abs(weights - span @ (span.T @ weights)).max() > 1e-7 * np.abs(weights).max():
            raise InputError(
                f"{keyword}= lets the effect of {listing(names)} vary, but the model lacks that "
                "effect itself, and would mistake the one for the other. Add it to the formula."
            )
