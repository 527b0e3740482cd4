"""The answers and the model, laid out for the likelihoods that visit each answer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eirm_widgets.core.answers import Answers
from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.core.families.items import Items, Variants
from eirm_widgets.core.likelihood.adaptive.answers import LARGEST_LOGIT, Logits, ShiftDesign
from eirm_widgets.core.likelihood.adaptive.units import (
    NONE,
    Sorted,
    Structure,
    Units,
    as_logits,
    loading_kinds,
    sort_answers,
)
from eirm_widgets.core.likelihood.blocks import Population
from eirm_widgets.core.likelihood.marginal import Layout


@dataclass(frozen=True, eq=False)
class Integrand:
    """All about some answers [person, variant] that does not change while they are fitted."""

    answers: Answers
    items: Items
    variants: Variants
    #: Its places count from the first shift.
    design: ShiftDesign
    n_shifts: int
    population: Population
    structure: Structure
    #: Whether the first stratum's one trait has variance 1, and no Cholesky factor.
    unit_variance: bool = False
    merge: bool = True

    @cached_property
    def groups(self) -> Sorted:
        return sort_answers(
            self.answers, self.items, self.variants, self.population, self.structure,
            merge=self.merge,
        )  # fmt: skip

    @property
    def n_traits(self) -> int:
        return self.variants.loadings.shape[1]

    @cached_property
    def layout(self) -> Layout:
        stratum, n_cells = self.population.stratum, self.n_traits * (self.n_traits + 1) // 2
        n_strata = 1 if stratum is None else int(stratum.max()) + 1
        return Layout.of(
            self.items.n_parameters, self.n_shifts, self.population.covariates.shape[1],
            n_cells * (n_strata - self.unit_variance) + self.structure.n_further_variances,
        )  # fmt: skip

    @cached_property
    def units(self) -> Units:
        groups, layout, structure = self.groups, self.layout, self.structure
        persons, n_units = groups.members[groups.group_of_part], len(groups.sizes)
        strata = self.population.stratum
        stratum = np.zeros_like(persons) if strata is None else strata[persons]
        n_cells, free = self.n_traits * (self.n_traits + 1) // 2, stratum - self.unit_variance
        first_cholesky = np.where(free < 0, layout.size, layout.cholesky.start + n_cells * free)
        further, shared = layout.size - structure.n_further_variances, np.full(n_units, NONE)
        if structure.testlet_of_variant is not None:
            shared, testlets = first_cholesky[groups.first_part[:-1]], groups.testlet_of_part
            first_cholesky = np.where(testlets == NONE, layout.size + 1, further + testlets)
        elif structure.cluster_of_person is not None:
            shared[:] = further
        return Units(
            groups.sizes, shared, groups.first_part, first_cholesky,
            np.ascontiguousarray(self.population.covariates[persons], float),
            layout.coefficients.start, structure.trait_of_coefficient.astype(np.int64),
            *as_logits(groups.given, self.items, self.variants.item),
        )  # fmt: skip

    @cached_property
    def mean_covariates(self) -> Floats:
        return self.population.covariates.mean(axis=0)

    def origin(self, point: Floats) -> Floats:
        """Each trait's mean over persons. Measured from there, no exponential overflows."""
        terms = self.mean_covariates * point[self.layout.coefficients]
        return np.bincount(self.structure.trait_of_coefficient, terms, self.n_traits).astype(float)

    def logits(self, point: Floats, origin: Floats) -> Logits:
        fixed, intercepts = self._fixed_logits, self._intercepts
        eta_at_origin = (fixed.loadings @ origin)[:, None]
        shifts = np.zeros(intercepts.shape) + self._shifts(point) - eta_at_origin
        slopes = point[fixed.first_intercept - 1] if fixed.has_slopes else fixed.slopes
        at_zero = -slopes[:, None] * fixed.gains * shifts - point[intercepts]
        odds = np.exp(at_zero.clip(-LARGEST_LOGIT, LARGEST_LOGIT))
        return fixed._replace(slopes=slopes, shifts=shifts, odds=odds)

    def moves(self, direction: Floats) -> Floats:
        """How far a step moves each intercept with its shifts, and each slope."""
        shifted = (direction[self._intercepts] + self._shifts(direction)).ravel()
        if self.items.totals_suffice:
            return shifted
        return np.append(shifted, direction[self.layout.items])

    def _shifts(self, point: Floats) -> Floats | float:
        design = self._fixed_logits.design
        if not len(design.places):
            return 0.0
        terms = point[design.places] * design.weights
        sums = np.bincount(self._row_of_entry, terms, len(design.first) - 1)
        return sums.reshape(-1, design.rows_each)

    @cached_property
    def surplus_passes(self) -> Floats | None:
        """What the persons' answers cost in each parameter, beyond their groups' members'."""
        if (surplus := self.groups.surplus) is None:
            return None
        design, size = self._fixed_logits.design, self.layout.size
        passed = surplus[:, :0:-1].cumsum(axis=1)[:, ::-1][:, : self._intercepts.shape[1]]
        by_row = passed.ravel() if design.rows_each > 1 else passed.sum(axis=1)
        on_shifts = np.bincount(design.places, by_row[self._row_of_entry] * design.weights, size)
        return np.bincount(self._intercepts.ravel(), passed.ravel(), size) + on_shifts

    @cached_property
    def _row_of_entry(self) -> Ints:
        return np.arange(len(self.design.first) - 1).repeat(np.diff(self.design.first))

    @cached_property
    def _intercepts(self) -> Ints:
        """[variant, logit]. Past an item's last logit, it is that one's."""
        fixed = self._fixed_logits
        places = fixed.first_intercept[:, None] + np.arange(fixed.gains.shape[1])
        last = self.items.first_parameter[self.variants.item + 1, None] - 1
        return np.minimum(places, last).clip(0)

    @cached_property
    def _fixed_logits(self) -> Logits:
        items, variants, item = self.items, self.variants, self.variants.item
        n_logits, no_table = np.diff(items.first_logit), np.empty((0, 0))
        logits = items.first_logit[:-1, None] + np.arange(n_logits.max())
        gains = items.gains.take(logits, mode="clip").astype(np.int64)
        return Logits(
            np.ones(len(item)), gains[item], no_table, no_table,
            np.ascontiguousarray(variants.possible, float),
            np.ascontiguousarray(variants.loadings, float),
            loading_kinds(variants).astype(np.int64), (items.first_parameter[1:] - n_logits)[item],
            not items.totals_suffice,
            self.design._replace(places=self.design.places + items.n_parameters),
        )  # fmt: skip
