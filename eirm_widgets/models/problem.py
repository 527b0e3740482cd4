"""A model of some data as arrays, with a named layout of the coordinates."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eirm_widgets.core.answers import Answers
from eirm_widgets.core.compiled import Floats
from eirm_widgets.core.families.items import Items, Variants
from eirm_widgets.core.integration.normal import LARGEST_SD
from eirm_widgets.core.likelihood.adaptive.conditional import ConditionalLikelihood
from eirm_widgets.core.likelihood.adaptive.integrand import Integrand
from eirm_widgets.core.likelihood.adaptive.marginal import AdaptiveLikelihood
from eirm_widgets.core.likelihood.blocks import Grouping, Population
from eirm_widgets.core.likelihood.explained_slopes import ExplainedSlopes, with_slopes
from eirm_widgets.core.likelihood.interface import AnyLikelihood
from eirm_widgets.core.likelihood.marginal import Likelihood
from eirm_widgets.core.optimize.limits import Limit
from eirm_widgets.core.optimize.linear import LinearObjective, block_diagonal
from eirm_widgets.core.optimize.newton import Bounds
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.design.item_side import ItemSide, Origin
from eirm_widgets.models.design.person_side import PersonSide
from eirm_widgets.models.design.residuals import Residuals
from eirm_widgets.models.design.slope_effects import LARGEST_LOG_SLOPE, SlopeEffects
from eirm_widgets.models.spec import Spec


class Coordinates(NamedTuple):
    """Where each kind lies. Any item residuals follow them."""

    items: slice
    shifts: slice
    slopes: slice
    coefficients: slice
    #: A Cholesky factor for each stratum with a free variance, then SDs of testlets or clusters.
    cholesky: slice

    @property
    def size(self) -> int:
        return self.cholesky.stop

    @property
    def population(self) -> slice:
        return slice(self.coefficients.start, self.size)


@dataclass(frozen=True, eq=False)
class Problem:
    data: Responses
    spec: Spec
    items: ItemSide
    slopes: SlopeEffects | None
    persons: PersonSide
    #: What the core regresses the traits on [person, coefficient].
    covariates: Floats
    #: For the fast path, if that serves.
    grouping: Grouping | None
    limit: Limit | None
    variants: Variants
    #: Those that take part [person, variant].
    answers: Answers

    @cached_property
    def layout(self) -> Coordinates:
        persons, n_traits = self.persons, self.persons.traits.n_core
        sizes = (
            self.items.size,
            persons.shift_parameters.basis.shape[1],
            0 if self.slopes is None else len(self.slopes.columns),
            self.covariates.shape[1],
            n_traits * (n_traits + 1) // 2 * self.n_free_strata + persons.n_further_variances,
        )
        first = 0
        return Coordinates(*[slice(first, first := first + size) for size in sizes])

    @property
    def n_free_strata(self) -> int:
        return self.persons.n_strata - self.items.fixes_variance

    @cached_property
    def origin(self) -> Origin:
        regressed, coefficients = self.persons.regression, self.layout.coefficients
        if regressed is None:
            return Origin(np.empty(0), coefficients)
        return Origin(regressed.covariates[0] - self.covariates[0], coefficients)

    @cached_property
    def residuals(self) -> Residuals:
        return residuals_of(self.data, self.spec, self.persons)

    @property
    def population(self) -> Population:
        return self.persons.population(self.data, self.covariates)

    @property
    def core_items(self) -> Items:
        return core_items(self.items, self.slopes)

    @cached_property
    def integrand(self) -> Integrand:
        persons, parameters = self.persons, self.persons.shift_parameters
        regression, design = persons.regression, parameters.design(len(self.variants.item))
        regressed = np.empty(0, np.int64) if regression is None else regression.traits
        structure = persons.structure(persons.met, regressed, persons.sampling.random_means)
        return Integrand(
            self.answers, self.core_items, self.variants, design, parameters.size, self.population,
            structure, self.items.fixes_variance,
        )  # fmt: skip

    @property
    def cost(self) -> int:
        """Of one evaluation, in steps × groups of persons on the fast path."""
        n_steps = len(self.data.step_layout[0])
        if self.grouping is not None:
            return n_steps * int(self.grouping.first_group[-1])
        depth = self.persons.traits.n_core + (self.persons.n_further_variances > 0)
        return n_steps * len(self.integrand.groups.members) * 4 ** min(depth, 4)

    def marginal_likelihood(self) -> AnyLikelihood:
        """A new one each time, as evaluating it adjusts its nodes."""
        likelihood: AnyLikelihood
        if self.grouping is None:
            likelihood = AdaptiveLikelihood(self.integrand)
        else:
            likelihood = Likelihood(
                self.grouping, self.answers.tally.counts, self.core_items, self.variants,
                unit_variance=self.items.fixes_variance,
            )  # fmt: skip
        return likelihood if self.slopes is None else ExplainedSlopes(likelihood, self.core_items)

    def objective(self) -> LinearObjective:
        items, layout, shifts = self.items, self.layout, self.persons.shift_parameters
        by_cml = self.spec.is_conditional
        likelihood = ConditionalLikelihood(self.integrand) if by_cml else self.marginal_likelihood()
        if items.basis is None and self.persons.classes is None and self.slopes is None:
            return LinearObjective(likelihood)
        of_items = items.size if items.basis is None else items.basis
        slopes = 0 if self.slopes is None else self.slopes.basis
        basis = block_diagonal([of_items, shifts.basis, slopes, layout.size - layout.slopes.stop])
        if items.offset is None:
            return LinearObjective(likelihood, basis)
        offset = np.append(items.offset, np.zeros(basis.shape[0] - len(items.offset)))
        return LinearObjective(likelihood, basis, offset)

    def start(self) -> Floats:
        layout, (coordinates, mean, sd) = self.layout, self.items.start
        start = np.zeros(layout.size)
        start[layout.items] = coordinates
        if mean:
            start[layout.coefficients] = mean * self.covariates.mean(axis=0)
        start[layout.cholesky] = self.persons.start_of_cholesky(sd, self.n_free_strata)
        return start

    def bounds(self, start: Floats) -> Bounds:
        """What the data leave open is held where it starts."""
        layout, upper = self.layout, np.full(self.layout.size, np.inf)
        upper[layout.cholesky], upper[layout.slopes] = LARGEST_SD, LARGEST_LOG_SLOPE
        lower = -upper
        lower[layout.items], upper[layout.items] = self.items.bounds
        if self.limit is not None:
            lower[self.limit.held] = upper[self.limit.held] = start[self.limit.held]
        if self.spec.is_conditional:
            lower[layout.population] = upper[layout.population] = start[layout.population]
        return Bounds(lower, upper)


def core_items(items: ItemSide, slopes: SlopeEffects | None) -> Items:
    return items.items if slopes is None else with_slopes(items.items)


def residuals_of(data: Responses, spec: Spec, persons: PersonSide) -> Residuals:
    per_step, named = spec.entry.residual_per_step, spec.residual_variable is not None
    return Residuals.of(data, persons.shifts.random, per_step=per_step, correlated=named)
