"""The marginal log-likelihood of every model with one trait."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from eirm_widgets.core.answers import Answers
from eirm_widgets.core.compiled import Floats, Ints, in_place
from eirm_widgets.core.families.items import Items, Variants
from eirm_widgets.core.integration.grid import Grid
from eirm_widgets.core.integration.normal import SMALLEST_RESIDUAL_SD, SMALLEST_SD
from eirm_widgets.core.likelihood.blocks import WORTH_A_THREAD, Block, Grouping
from eirm_widgets.core.likelihood.by_person import answer_costs, group_scores
from eirm_widgets.core.likelihood.integral import (
    NO_CHOLESKY,
    Integral,
    Integrand,
    evaluate,
    integrate,
)
from eirm_widgets.core.likelihood.objective import NOT_WANTED, Evaluation, Wanted
from eirm_widgets.core.threads import in_parallel

#: So many groups on each item give the information to within some percent.
ENOUGH_ANSWERS = 400
#: With more listed rows than this, the passes over persons outweigh the rest of the work.
MANY_LISTED = 4000
#: With more parameters than this, the information costs several gradients.
MANY_PARAMETERS = 100


class Layout(NamedTuple):
    """Where each kind of parameter lies in a vector."""

    items: slice
    shifts: slice
    coefficients: slice
    #: One Cholesky factor of the traits' covariance for each stratum, unless that is 1.
    cholesky: slice

    @classmethod
    def of(cls, *sizes: int) -> Self:
        parts, first = [], 0
        for size in sizes:
            parts.append(slice(first, first := first + size))
        return cls(*parts)

    @property
    def size(self) -> int:
        return self.cholesky.stop


class Likelihood:
    """The log-likelihood of grouped answers, whose `counts` are [variant, category].

    With `unit_variance`, the first stratum's trait has variance 1, and no Cholesky factor.
    """

    noise = 0.0

    def __init__(
        self, grouping: Grouping, counts: Ints, items: Items, variants: Variants,
        *, unit_variance: bool = False,
    ) -> None:  # fmt: skip
        self.grouping, self.counts, self.items, self.variants = grouping, counts, items, variants
        blocks, self._n_fixed = grouping.blocks, int(unit_variance)
        self.n_strata = 1 + max(block.stratum for block in blocks)
        n_coefficients = blocks[0].groups.covariates.shape[1]
        n_shifts = int(variants.shift.max()) + 1 if len(variants.shift) else 0
        n_variances = self.n_strata - self._n_fixed
        self.layout = Layout.of(items.n_parameters, n_shifts, n_coefficients, n_variances)
        self.smallest_sd = SMALLEST_RESIDUAL_SD if n_coefficients else SMALLEST_SD
        self._integrands = [self._integrand(block) for block in blocks]
        self.places = [self._places_of(block) for block in blocks]
        self._passes = self._count_passes() if grouping.by_total else None

        many_passes = grouping.n_listed > MANY_LISTED or not grouping.by_total
        self.costly = many_passes or self.layout.size > MANY_PARAMETERS
        self.is_exact = not many_passes
        n_rows = sum(len(block.members) + len(block.targets) for block in blocks)
        self._worth_threads = grouping.n_listed + 4 * n_rows > WORTH_A_THREAD
        top, n_persons = counts.shape[1] - 1, len(grouping.of_person)
        guesses = [0.25 * top * block.most_answered + top**2 for block in blocks]
        self.grids = [
            Grid.thrifty(guess, n_persons) if many_passes else Grid.for_fitting(guess)
            for guess in guesses
        ]

    def evaluate(self, point: Floats, wanted: Wanted) -> Evaluation:
        size = len(point)
        if len(self.grids) == 1 and len(self.places[0]) == size:
            whole = self._share(0, point, wanted)
        else:
            each = in_parallel if self._worth_threads else map
            shares = each(lambda number: self._share(number, point, wanted), range(len(self.grids)))
            whole = Evaluation(
                0.0,
                np.zeros(size) if wanted >= Wanted.GRADIENT else NOT_WANTED,
                np.zeros((size, size)) if wanted > Wanted.GRADIENT else NOT_WANTED,
            )
            for places, share in zip(self.places, shares, strict=True):
                whole.value += share.value
                if wanted >= Wanted.GRADIENT:
                    whole.gradient[places] += share.gradient
                if wanted > Wanted.GRADIENT:
                    _scatter(share.information, places, whole.information)
        if self._passes is not None:
            whole.value -= self._passes.dot(point)
            if wanted >= Wanted.GRADIENT:
                whole.gradient -= self._passes
        return whole

    def stride(self, point: Floats, direction: Floats) -> float:
        layout = self.layout
        together = farthest = 0.0
        if layout.coefficients.stop > layout.shifts.stop:
            means = self._covariates @ direction[layout.coefficients]
            # Moving persons and steps together changes nothing, however far they go.
            together = means.sum() / len(means) if self.items.totals_suffice else 0.0
            farthest = np.abs(means - together).max()
        return _stride(
            point, direction, layout.items.stop, layout.shifts.stop, layout.cholesky.start,
            together, farthest, 4.0 if self.items.totals_suffice else 3.0,
        )  # fmt: skip

    def integrals(
        self, point: Floats, wanted: Wanted = Wanted.VALUE
    ) -> Iterator[tuple[Block, Integral]]:
        """Each block with its posteriors, in turn."""
        with_gradient = wanted >= Wanted.GRADIENT

        def integral_of(part: tuple[Integrand, Grid]) -> Integral:
            integrand, grid = part
            return integrate(integrand, point, grid, with_gradient=with_gradient)

        integrals = in_parallel(integral_of, list(zip(self._integrands, self.grids, strict=True)))
        return zip(self.grouping.blocks, integrals, strict=True)

    def person_scores(
        self, point: Floats, answers: Answers, directions: Floats
    ) -> Iterator[tuple[Ints, Floats]]:
        """A few persons at a time, with their scores along `directions` [parameter, direction].

        The scores are [person, direction], and not weighted.
        """
        grouping = self.grouping
        costs = answer_costs(self.items, self.variants, directions) if grouping.by_total else None
        integrals = self.integrals(point, Wanted.GRADIENT)
        for (block, integral), places, first in zip(
            integrals, self.places, grouping.first_group, strict=False
        ):
            by_group = group_scores(block, integral, directions[places])
            groups = grouping.of_person - first
            inside = np.flatnonzero((groups >= 0) & (groups < len(by_group)))
            for persons, listed in answers.batches(inside):
                scores = by_group[groups[persons]]
                yield persons, scores if costs is None else scores - listed.sums_of(costs)

    def finer(self) -> Self:
        return self.with_grids([grid.finer() for grid in self.grids])

    def with_grids(self, grids: list[Grid]) -> Self:
        """The same likelihood. Evaluating adjusts a grid, so each user needs grids of its own."""
        other = copy(self)
        other.grids = grids
        return other

    @cached_property
    def _covariates(self) -> Floats:
        return np.concatenate([block.groups.covariates for block in self.grouping.blocks])

    def _share(self, number: int, point: Floats, wanted: Wanted) -> Evaluation:
        integrand, grid = self._integrands[number], self.grids[number]
        if wanted is not Wanted.ROUGH_INFORMATION or not self.grouping.by_total:
            return evaluate(integrand, point, grid, wanted)
        # Totals do not give each person's score, so the stand-in is the information of a sample.
        groups_a_person = self.grouping.first_group[-1] / len(self.grouping.of_person)
        stride = int(self.counts.sum(axis=1).min() * groups_a_person / ENOUGH_ANSWERS)
        if stride < 3 or len(integrand.groups.sizes) < 20 * stride:
            return evaluate(integrand, point, grid, Wanted.INFORMATION)
        share = evaluate(integrand, point, grid, Wanted.GRADIENT)
        sample = integrand._replace(groups=integrand.groups.sample(stride))
        share.information = evaluate(sample, point, grid, Wanted.INFORMATION).information
        return share

    def _integrand(self, block: Block) -> Integrand:
        variants, layout = self.variants, self.layout
        if len(block.variants) < len(variants.item):
            variants = variants.take(block.variants)
        return Integrand(
            block.groups, self.items, variants, block.rows, block.targets, len(block.parameters),
            block.most_answered, block.repeats, float(block.groups.sizes.sum()),
            layout.shifts.start, layout.coefficients.start, self._cholesky_of(block),
            self.smallest_sd,
        )  # fmt: skip

    def _cholesky_of(self, block: Block) -> int:
        free = block.stratum - self._n_fixed
        return NO_CHOLESKY if free < 0 else self.layout.cholesky.start + free

    def _places_of(self, block: Block) -> Ints:
        """Where a block's parameters are among all."""
        coefficients, cholesky = self.layout.coefficients, self._cholesky_of(block)
        others = list(range(coefficients.start, coefficients.stop))
        others += [] if cholesky == NO_CHOLESKY else [cholesky]
        return np.concatenate([block.parameters, np.array(others, np.int64)])

    def _count_passes(self) -> Floats:
        """How many answers passed each step, and each shift's sum of scores."""
        passes, variants = np.zeros(self.layout.size), self.variants
        counts = self.grouping.counts
        _count_passes(counts, variants.item, self.items.first_parameter, passes)
        if len(variants.shift):
            scores = counts @ np.arange(counts.shape[1])
            passes[self.layout.shifts] = np.bincount(variants.shift, scores)
        return passes


@in_place
def _stride(
    point: Floats, direction: Floats, n_items: int, n_moves: int, first_cholesky: int,
    together: float, farthest: float, trusted: float,
) -> float:  # fmt: skip
    for place in range(n_moves):
        farthest = max(farthest, abs(direction[place] - together * (place < n_items)))
    longest = farthest / trusted
    for place in range(first_cholesky, len(point)):
        longest = max(longest, abs(direction[place]) / (0.3 + 0.6 * abs(point[place])))
    return longest


@in_place
def _count_passes(counts: Floats, item_of: Ints, first_step: Ints, passes: Floats) -> None:
    for variant, item in enumerate(item_of):
        passed = 0.0
        for step in range(first_step[item + 1] - first_step[item], 0, -1):
            passed += counts[variant, step]
            passes[first_step[item] + step - 1] += passed


@in_place
def _scatter(part: Floats, places: Ints, whole: Floats) -> None:
    for row in range(len(places)):
        for column in range(len(places)):
            if part[row, column]:
                whole[places[row], places[column]] += part[row, column]
