"""The core's posteriors for given curves and priors, on one grid or on adapted nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.special import ndtri, softmax

from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.core.families.curves import log_probabilities
from eirm_widgets.core.families.items import Variants
from eirm_widgets.core.integration.grid import PRECISION, Grid
from eirm_widgets.core.integration.posterior import Posteriors
from eirm_widgets.core.likelihood.adaptive import posteriors
from eirm_widgets.core.likelihood.adaptive.answers import ShiftDesign
from eirm_widgets.core.likelihood.adaptive.integrand import Integrand
from eirm_widgets.core.likelihood.adaptive.marginal import AdaptiveLikelihood
from eirm_widgets.core.likelihood.adaptive.units import Structure
from eirm_widgets.core.likelihood.blocks import Population
from eirm_widgets.core.likelihood.marginal import Likelihood
from eirm_widgets.core.threads import slices
from eirm_widgets.models.design.variants import MetVariants
from eirm_widgets.models.results.curves import ItemCurves

#: Log densities this far below the top are skipped, with room for one answer to be taken out.
NEGLIGIBLE = 36.0
#: Draws lie evenly within a node's cell, so they get a grid that is so many times as fine.
FINER_FOR_DRAWS = 8
N_PRIOR_NODES = 1 << 13


class Batch(Protocol):
    """The posteriors of a run of groups."""

    @property
    def groups(self) -> slice: ...

    def moments(self) -> tuple[Floats, Floats]:
        """Means [group, trait], and variances of that shape or covariances."""

    def left_out(self, groups: Ints, variants: Ints, scores: Ints) -> tuple[Floats, Floats]:
        """For some answers: the categories' chances and the mean of η, given the other answers."""


class OnGrid:
    def __init__(
        self,
        curves: ItemCurves,
        met: MetVariants,
        variants: Variants,
        population: Population,
        shifts: Floats,
        variances: Floats,
    ) -> None:
        self.curves, self.shifts = curves, shifts
        self.grouping = met.grouped(curves.items, variants, population)
        self.of_person = self.grouping.of_person
        self.likelihood = likelihood = Likelihood(
            self.grouping, met.answers.tally.counts, curves.items, variants
        )
        layout, self.point = likelihood.layout, np.ones(likelihood.layout.size)
        self.point[layout.items] = curves.parameters
        self.point[layout.shifts] = shifts[: layout.shifts.stop - layout.shifts.start]
        self.point[layout.cholesky] = np.sqrt((variances - likelihood.smallest_sd**2).clip(0))

    def batches(self, fineness: float = 1.0) -> Iterator["_GridBatch"]:
        precisions = [grid.learnt[PRECISION] for grid in self.likelihood.grids]
        grids = [Grid.tight(precision, 30.0 * fineness**2, NEGLIGIBLE) for precision in precisions]
        integrals = self.likelihood.with_grids(grids).integrals(self.point)
        for first, (block, integral) in zip(self.grouping.first_group, integrals, strict=False):
            groups = slice(first, first + len(block.members))
            yield _GridBatch(self, groups, block.groups.sizes, integral.posteriors)

    def runs(self) -> Iterator[tuple[Ints, Ints]]:
        """One person of each group, and the variants that they met, a few groups at a time."""
        return ((block.members, block.variants) for block in self.grouping.blocks)

    def draw(self, random: np.random.Generator) -> Floats:
        theta = np.empty(len(self.of_person))
        for batch in self.batches(FINER_FOR_DRAWS):
            first, end = batch.groups.start, batch.groups.stop
            persons = np.flatnonzero((self.of_person >= first) & (self.of_person < end))
            theta[persons] = batch.draw(self.of_person[persons] - first, random)
        return theta[:, None]


@dataclass(frozen=True)
class _GridBatch:
    whole: OnGrid
    groups: slice
    sizes: Floats
    posteriors: Posteriors

    def moments(self) -> tuple[Floats, Floats]:
        return self.posteriors.traits(self.sizes)

    def left_out(self, groups: Ints, variants: Ints, scores: Ints) -> tuple[Floats, Floats]:
        is_used, curves = np.bincount(variants) > 0, self.whole.curves
        used, places = np.flatnonzero(is_used), (is_used.cumsum() - 1)[variants]
        met, shifts = self.whole.likelihood.variants.take(used), self.whole.shifts[used]
        logs = log_probabilities(
            curves.items, curves.parameters, met, shifts, self.posteriors.theta
        )
        means = self.posteriors.left_out(groups, places, scores.astype(np.int8), np.exp(logs[0]))
        return means[:, :-1], means[:, -1]

    def draw(self, groups: Ints, random: np.random.Generator) -> Floats:
        of, nodes = self.posteriors, self.posteriors.theta.ravel()
        sums = np.append(0, of.weights.cumsum())
        first, end = of.first_weight[groups], of.first_weight[groups + 1]
        targets = random.uniform(sums[first], sums[end])
        places = (np.searchsorted(sums, targets, "right") - 1).clip(first, end - 1)
        within_cell = (nodes[1] - nodes[0]) * random.uniform(-0.5, 0.5, len(groups))
        return nodes[of.first_node[groups] + places - first] + within_cell


class Adapted:
    def __init__(
        self, curves: ItemCurves, met: MetVariants, variants: Variants, population: Population,
        structure: Structure, shifts: Floats, covariances: Floats, further_variances: Floats,
    ) -> None:  # fmt: skip
        # The shifts are known, so they are the weights of one parameter that is 1.
        first, places = np.arange(shifts.size + 1), np.zeros(shifts.size, np.int64)
        design = ShiftDesign(first, places, shifts.ravel() + 0.0, shifts.size // len(shifts))
        self.grouping = Integrand(
            met.answers, curves.items, variants, design, 1, population, structure
        )
        self.of_person, layout = self.grouping.groups.of_person, self.grouping.layout
        self.point, lower = np.ones(layout.size), np.tri(covariances.shape[1], dtype=bool)
        self.point[layout.items] = curves.parameters
        factors = [np.linalg.qr(square_root(each).T).R.T[lower] for each in covariances]
        self.point[layout.cholesky] = np.append(factors, np.sqrt(further_variances))

    def batches(self) -> Iterator[posteriors.AdaptedPosteriors]:
        return posteriors.posteriors(AdaptiveLikelihood.for_persons(self.grouping), self.point)

    def runs(self) -> Iterator[tuple[Ints, Ints]]:
        members, integrand = self.grouping.groups.members, self.grouping
        n_traits = integrand.n_traits + integrand.structure.n_further_variances
        length = 1 + min(
            2**19 * len(self.of_person) // max(integrand.answers.tally.n_answers, 1),
            2**21 // n_traits**2,
        )
        variants = np.arange(len(integrand.variants.item))
        return ((members[part], variants) for part in slices(len(members), length))

    def draw(self, random: np.random.Generator) -> Floats:
        apart = replace(self.grouping, merge=False)
        by_group = posteriors.draw(AdaptiveLikelihood(apart), self.point, random)
        return by_group[apart.groups.of_person]


def square_root(covariance: Floats) -> Floats:
    """One that exists where the covariance is singular too."""
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(variances.clip(0))


def prior_nodes(means: Floats, covariance: Floats, precision: float) -> tuple[Floats, Floats]:
    """How many of the persons with these `means` [person, trait] are at each node [trait, node]."""
    if len(covariance) > 1:
        from scipy.stats import qmc

        normal = ndtri(qmc.Sobol(len(covariance), rng=0).random(N_PRIOR_NODES))
        persons = np.argsort(means[:, 0])[np.arange(N_PRIOR_NODES) * len(means) // N_PRIOR_NODES]
        theta = means[persons] + normal @ square_root(covariance)[:, ::-1].T
        return np.full(N_PRIOR_NODES, len(means) / N_PRIOR_NODES), theta.T
    sd = max(np.sqrt(covariance[0, 0]), 3e-3)
    centres, sizes = np.unique(means, return_counts=True)
    spacing = 0.8 / np.sqrt(precision + 1 / sd**2)
    nodes = np.arange(centres[0] - 8.4 * sd, centres[-1] + 8.4 * sd + spacing, spacing)
    density = np.zeros(len(nodes))
    for part in slices(len(centres), 1 + 2**21 // len(nodes)):
        density += sizes[part] @ softmax(-(((nodes - centres[part, None]) / sd) ** 2) / 2, axis=1)
    return density, nodes[None]
