"""The log-likelihood answer by answer, and its marginal form."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from eirm_widgets.core.answers import Answers
from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.core.likelihood.adaptive.answers import Logits
from eirm_widgets.core.likelihood.adaptive.integral import Outputs, integrate
from eirm_widgets.core.likelihood.adaptive.integrand import Integrand
from eirm_widgets.core.likelihood.adaptive.nodes import Modes
from eirm_widgets.core.likelihood.adaptive.rules import MOST_IN_PRODUCT, Rule
from eirm_widgets.core.likelihood.adaptive.units import (
    FIXED_SDS,
)
from eirm_widgets.core.likelihood.objective import Evaluation, Wanted
from eirm_widgets.core.runs import starts
from eirm_widgets.core.threads import in_parallel

#: By the number of integrals inside one another: the answers that one compiled call takes.
ANSWERS_A_CALL = {1: 30_000, 2: 3000, 3: 2000, 4: 1500, 5: 1000, 6: 500}
NO_OUTPUTS = Outputs(
    np.empty(0), np.empty((0, 0)), np.empty((0, 0)), np.empty((0, 0)), np.empty(0, np.int64),
    np.empty((0, 0, 0)),
)  # fmt: skip


class ByAnswer(ABC):
    """What the marginal and the conditional likelihood have in common."""

    smallest_sd, depth = 0.0, 1

    def __init__(self, integrand: Integrand) -> None:
        self.integrand, self.layout = integrand, integrand.layout

    @abstractmethod
    def share(
        self, logits: Logits, point: Floats, origin: Floats, units: slice, out: Outputs, rough: bool
    ) -> float:
        """Some units' log-likelihood. Their derivatives are added to `out`."""

    @abstractmethod
    def _for(self, integrand: Integrand) -> Self: ...

    def evaluate(self, point: Floats, wanted: Wanted) -> Evaluation:
        origin = self.integrand.origin(point)
        logits = self.integrand.logits(point, origin)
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
        if (passes := self.integrand.surplus_passes) is not None:
            value -= passes @ point
            gradient -= passes[:size]
        return Evaluation(value, gradient, half + half.T)

    def stride(self, point: Floats, direction: Floats) -> float:
        integrand, layout = self.integrand, self.layout
        moves, together = integrand.moves(direction), 0.0
        if (covariates := integrand.population.covariates).size:
            # Moving persons and steps together changes nothing, however far they go.
            origin = integrand.origin(direction)
            together = origin.mean() * integrand.items.totals_suffice
            means = covariates @ direction[layout.coefficients] - origin.sum()
            moves = np.append(moves, means / integrand.n_traits + together)
        factors = np.abs(direction[layout.cholesky]) / (0.3 + 0.6 * np.abs(point[layout.cholesky]))
        return max(np.abs(moves - together).max() / 4, factors.max(initial=0))

    def person_scores(
        self, point: Floats, answers: Answers, directions: Floats
    ) -> Iterator[tuple[Ints, Floats]]:
        population = self.integrand.population._replace(weights=None)
        apart = self._for(replace(self.integrand, population=population, merge=False))
        origin, groups = apart.integrand.origin(point), apart.integrand.groups
        logits, directions = apart.integrand.logits(point, origin), np.ascontiguousarray(directions)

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
        units = self.integrand.units
        work = starts(np.diff(units.first_answer) + 1)[units.first_part]
        n_calls = -(-work[-1] // max(ANSWERS_A_CALL[self.depth], self.layout.size**2 // 200))
        edges = np.unique(np.searchsorted(work, np.linspace(0, work[-1], n_calls + 1)))
        return [slice(*pair) for pair in pairwise(edges.tolist())]


class AdaptiveLikelihood(ByAnswer):
    costly, is_exact = True, False

    def __init__(self, integrand: Integrand, further_accuracy: float = 0.0) -> None:
        super().__init__(integrand)
        units = integrand.units
        self.depth = integrand.n_traits + (integrand.structure.n_further_variances > 0)
        n_persons, self._further = max(integrand.answers.n_rows, 50), further_accuracy
        # The noise is that of the rule for the search. The deviance comes from the finer one.
        if integrand.n_traits > MOST_IN_PRODUCT:
            accuracy, self.noise = max(np.log(5 * n_persons**0.5), np.log(256)), 0.75
        else:
            accuracy, self.noise = np.log(n_persons) + 5, 0.004
        self.rule = Rule.of(accuracy + further_accuracy, integrand.n_traits)
        self.modes = Modes.at_zero(len(units.sizes), len(units.first_cholesky), integrand.n_traits)

    @classmethod
    def for_persons(cls, integrand: Integrand) -> Self:
        """For single posteriors, whose errors do not average out, less any one answer too."""
        likelihood = cls(integrand)
        is_lattice = integrand.n_traits > MOST_IN_PRODUCT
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
        parameters, listed = np.append(point, FIXED_SDS), self.integrand.units
        return integrate(
            logits, parameters, origin, listed, units.start, units.stop, rule, self.modes, out
        )

    def finer(self) -> Self:
        # Skewed posteriors of a wide trait gain little from each node, so these grow by a share.
        is_lattice = self.integrand.n_traits > MOST_IN_PRODUCT
        other, gain = copy(self), np.log(8) if is_lattice else 0.4 * self.rule.accuracy
        other._further += gain
        other.rule = self.rule._replace(accuracy=self.rule.accuracy + gain)
        return other

    def _for(self, integrand: Integrand) -> Self:
        return type(self)(integrand, self._further)
