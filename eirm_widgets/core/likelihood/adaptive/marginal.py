"""The log-likelihood answer by answer, and its marginal form."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from eirm_widgets.core.answers import Answers
from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.core.families.items import Items, Variants
from eirm_widgets.core.likelihood.adaptive.answers import LARGEST_LOGIT, Logits, ShiftDesign
from eirm_widgets.core.likelihood.adaptive.integral import Outputs, integrate
from eirm_widgets.core.likelihood.adaptive.nodes import Modes
from eirm_widgets.core.likelihood.adaptive.rules import MOST_IN_PRODUCT, Rule
from eirm_widgets.core.likelihood.adaptive.units import (
    FIXED_SDS,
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
from eirm_widgets.core.likelihood.objective import Evaluation, Wanted
from eirm_widgets.core.runs import starts
from eirm_widgets.core.threads import in_parallel

#: By the number of integrals inside one another: the answers that one compiled call takes.
ANSWERS_A_CALL = {1: 30_000, 2: 3000, 3: 2000, 4: 1500, 5: 1000, 6: 500}
NO_OUTPUTS = Outputs(
    np.empty(0), np.empty((0, 0)), np.empty((0, 0)), np.empty((0, 0)), np.empty(0, np.int64),
    np.empty((0, 0, 0)),
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Listing:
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


class ByAnswer(ABC):
    """What the marginal and the conditional likelihood have in common."""

    smallest_sd, depth = 0.0, 1

    def __init__(self, listing: Listing) -> None:
        self.listing, self.layout = listing, listing.layout

    @abstractmethod
    def share(
        self, logits: Logits, point: Floats, origin: Floats, units: slice, out: Outputs, rough: bool
    ) -> float:
        """Some units' log-likelihood. Their derivatives are added to `out`."""

    @abstractmethod
    def _for(self, listing: Listing) -> Self: ...

    def evaluate(self, point: Floats, wanted: Wanted) -> Evaluation:
        origin = self.listing.origin(point)
        logits = self.listing.logits(point, origin)
        size = len(point) if wanted >= Wanted.GRADIENT else 0
        order = len(point) if wanted > Wanted.GRADIENT else 0

        def work(units: slice) -> tuple[float, Outputs]:
            out = NO_OUTPUTS._replace(gradient=np.zeros(size), half=np.zeros((order, order)))
            rough = wanted is Wanted.ROUGH_INFORMATION
            return self.share(logits, point, origin, units, out, rough), out

        shares = in_parallel(work, self.calls)
        value, (gradient, half, *_) = next(shares)
        for more, out in shares:
            value += more
            gradient += out.gradient
            half += out.half
        if (passes := self.listing.surplus_passes) is not None:
            value -= passes @ point
            gradient -= passes[:size]
        return Evaluation(value, gradient, half + half.T)

    def stride(self, point: Floats, direction: Floats) -> float:
        listing, layout = self.listing, self.layout
        moves, together = listing.moves(direction), 0.0
        if (covariates := listing.population.covariates).size:
            # Moving persons and steps together changes nothing, however far they go.
            origin = listing.origin(direction)
            together = origin.mean() * listing.items.totals_suffice
            means = covariates @ direction[layout.coefficients] - origin.sum()
            moves = np.append(moves, means / listing.n_traits + together)
        factors = np.abs(direction[layout.cholesky]) / (0.3 + 0.6 * np.abs(point[layout.cholesky]))
        return max(np.abs(moves - together).max() / 4, factors.max(initial=0))

    def person_scores(
        self, point: Floats, answers: Answers, directions: Floats
    ) -> Iterator[tuple[Ints, Floats]]:
        population = self.listing.population._replace(weights=None)
        apart = self._for(replace(self.listing, population=population, merge=False))
        origin, groups = apart.listing.origin(point), apart.listing.groups
        logits, directions = apart.listing.logits(point, origin), np.ascontiguousarray(directions)

        def work(units: slice) -> tuple[Ints, Floats]:
            along = np.zeros((units.stop - units.start, directions.shape[1]))
            out = NO_OUTPUTS._replace(
                gradient=np.zeros(len(point)), directions=directions, along=along
            )
            apart.share(logits, point, origin, units, out, False)
            return groups.members[groups.group_of_part[groups.first_part[units]]], along

        return in_parallel(work, apart.calls)

    @cached_property
    def calls(self) -> list[slice]:
        """The units, in runs of about equal work. Each run pays for a whole information matrix."""
        units = self.listing.units
        work = starts(np.diff(units.first_answer) + 1)[units.first_part]
        n_calls = -(-work[-1] // max(ANSWERS_A_CALL[self.depth], self.layout.size**2 // 200))
        edges = np.unique(np.searchsorted(work, np.linspace(0, work[-1], n_calls + 1)))
        return [slice(*pair) for pair in pairwise(edges.tolist())]


class AdaptiveLikelihood(ByAnswer):
    costly, is_exact = True, False

    def __init__(self, listing: Listing, further_accuracy: float = 0.0) -> None:
        super().__init__(listing)
        units = listing.units
        self.depth = listing.n_traits + (listing.structure.n_further_variances > 0)
        n_persons, self._further = max(listing.answers.n_rows, 50), further_accuracy
        # The noise is that of the rule for the search. The deviance comes from the finer one.
        if listing.n_traits > MOST_IN_PRODUCT:
            accuracy, self.noise = max(np.log(5 * n_persons**0.5), np.log(256)), 0.75
        else:
            accuracy, self.noise = np.log(n_persons) + 5, 0.004
        self.rule = Rule.of(accuracy + further_accuracy, listing.n_traits)
        self.modes = Modes.at_zero(len(units.sizes), len(units.first_cholesky), listing.n_traits)

    @classmethod
    def for_persons(cls, listing: Listing) -> Self:
        """For single posteriors, whose errors do not average out, less any one answer too."""
        likelihood = cls(listing)
        is_lattice = listing.n_traits > MOST_IN_PRODUCT
        accuracy = np.log(2048) if is_lattice else 30 - 5.0 * likelihood.depth
        likelihood.rule = likelihood.rule._replace(accuracy=accuracy)
        return likelihood

    def share(
        self, logits: Logits, point: Floats, origin: Floats, units: slice, out: Outputs, rough: bool
    ) -> float:
        rule = self.rule._replace(accuracy=self.rule.accuracy * 0.6) if rough else self.rule
        return self.integrate(logits, point, origin, units, out, rule)[0]

    def integrate(
        self, logits: Logits, point: Floats, origin: Floats, units: slice, out: Outputs, rule: Rule
    ) -> tuple[float, Floats]:
        parameters, listed = np.append(point, FIXED_SDS), self.listing.units
        return integrate(
            logits, parameters, origin, listed, units.start, units.stop, rule, self.modes, out
        )

    def finer(self) -> Self:
        # Skewed posteriors of a wide trait gain little from each node, so these grow by a share.
        is_lattice = self.listing.n_traits > MOST_IN_PRODUCT
        other, gain = copy(self), np.log(8) if is_lattice else 0.4 * self.rule.accuracy
        other._further += gain
        other.rule = self.rule._replace(accuracy=self.rule.accuracy + gain)
        return other

    def _for(self, listing: Listing) -> Self:
        return type(self)(listing, self._further)
