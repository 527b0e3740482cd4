"""What a fit and some answers say of each person. It is the posterior that the fit itself uses."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import softmax

from eirm_widgets.core.answers import AnswerList, Answers
from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.families.curves import log_probabilities
from eirm_widgets.core.families.items import NO_SHIFTS
from eirm_widgets.core.integration.grid import PRECISION, Grid, nodes_of
from eirm_widgets.core.integration.normal import SMALLEST_RESIDUAL_SD, SMALLEST_SD
from eirm_widgets.core.likelihood.blocks import Block, Grouping, Population
from eirm_widgets.core.likelihood.integral import Integral
from eirm_widgets.core.likelihood.marginal import Likelihood
from eirm_widgets.core.runs import distinct
from eirm_widgets.core.threads import slices
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.design.variants import Met
from eirm_widgets.models.results.estimates import Estimates
from eirm_widgets.models.results.persons import FAR

#: Log densities this far below the top are skipped, with room for one answer to be taken out.
NEGLIGIBLE = 36.0
#: With more, nearly every person has a posterior of their own, and keeping them saves nothing.
MOST_KEPT_CELLS = 20_000

#: By item. A new Q-matrix leaves these counts alone, so an edit need not visit the persons.
_cells: "WeakKeyDictionary[Grouping, dict[int, Ints]]" = WeakKeyDictionary()


class LeftOut(NamedTuple):
    """Answers, and what their persons' other answers say of them. Some answers share a cell."""

    rows: Ints
    cell_of_answer: Ints
    items: Ints  # [cell]
    scores: Ints
    chances: Floats  # [cell, category]
    #: The mean of θ less the answer's shift.
    eta: Floats


class Posterior:
    """For `answers` [row, item of the fit]. Without `data`, each row is a person with no shifts.

    Unless it may `use_persons`, all persons have the prior of the fitted population.
    """

    def __init__(
        self,
        fit: Estimates,
        answers: Answers,
        data: Responses | None = None,
        *,
        use_persons: bool = True,
    ) -> None:
        self.fit, self.curves, self.answers = fit, fit.curves, answers
        has_facets = data is not None and bool(data.facet_names)
        self.person_of_row = np.arange(answers.n_rows) if data is None else data.person_of_row
        self.n_persons = answers.n_rows if data is None else data.n_persons
        self.classes, shift_at = None, None
        if data is not None and fit.shifts:
            self.classes, shift_at = fit.shifts_in(data)
        met = Met.of(answers, self.classes, self.person_of_row if has_facets else None)
        #: Of each variant. One whose answers were certain tells nothing.
        self.shifts = (
            np.zeros(len(met.items)) if shift_at is None else shift_at(met.classes, met.items)
        )
        self.tells = np.abs(self.shifts) < FAR / 2
        self.met = met.only(self.tells)

        #: The prior: each person's mean and stratum, and each stratum's covariance.
        self.means: Floats = np.zeros(self.n_persons)
        self.stratum, self.covariances = np.zeros(self.n_persons, np.int64), fit.covariances.copy()
        if use_persons and data is not None:
            self.stratum, means = fit.stratum_of(data), fit.person_means(data)
            self.means += 0 if means is None else means
            self.covariances[:, 0, 0] += fit.variance_between_sets(data)
        else:
            (mean, sd), self.covariances = fit.population, fit.pooled_covariance[None]
            self.means[:], self.covariances[0, 0, 0] = mean, sd**2

    @property
    def n_answers(self) -> Ints:
        return np.bincount(self.person_of_row, self.answers.tally.n_answered, self.n_persons)

    @cached_property
    def likelihood(self) -> Likelihood:
        met, curves = self.met, self.curves
        shifts = NO_SHIFTS if self.classes is None else np.arange(len(met.items))
        variants = curves.variants(met.items, shifts, self.fit.traits.core_loadings[met.items])
        centred = self.means - curves.origin
        covariates = centred[:, None] if centred.any() else np.empty((len(centred), 0))
        population = Population(covariates, self.stratum if self.stratum.any() else None)
        grouping = met.grouped(curves.items, variants, population)
        return Likelihood(grouping, met.answers.tally.counts, curves.items, variants)

    def integrals(self) -> Iterator[tuple[Block, Integral]]:
        """Each block of groups, in turn."""
        likelihood, layout = self.likelihood, self.likelihood.layout
        point = np.ones(layout.size)
        point[layout.items] = self.curves.parameters
        point[layout.shifts] = self.shifts[: layout.shifts.stop - layout.shifts.start]
        floor = SMALLEST_RESIDUAL_SD if layout.cholesky.start > layout.shifts.stop else SMALLEST_SD
        lower, several = np.tri(likelihood.n_traits, dtype=bool), likelihood.n_traits > 1
        point[layout.cholesky] = np.ravel(
            [self._cholesky(each, floor)[lower] for each in range(likelihood.n_strata)]
        )
        grids = [
            Grid.tight(
                grid.learnt[PRECISION], 20.0 if several else 30.0, 24.0 if several else NEGLIGIBLE
            )
            for grid in likelihood.grids
        ]
        return likelihood.with_grids(grids).integrals(point)

    def moments(self) -> tuple[Floats, Floats]:
        """Each person's mean and SD [person, trait]."""
        means, covariances = map(
            np.concatenate,
            zip(
                *(each.posteriors.traits(block.groups.sizes) for block, each in self.integrals()),
                strict=True,
            ),
        )
        to_traits, of_person = self.fit.traits.from_core, self.likelihood.grouping.of_person
        means[:, 0] += self.curves.origin
        variances = np.einsum("ij,gjk,ik->gi", to_traits, covariances, to_traits)
        return (means @ to_traits.T)[of_person], np.sqrt(variances.clip(0))[of_person]

    def groups(self) -> Iterator[tuple[Ints, Ints, AnswerList]]:
        """For each block: one person of each group, the variants, and those persons' answers."""
        for block in self.likelihood.grouping.blocks:
            given = self.met.answers.take(block.members)
            given = given.where(np.isin(given.items, block.variants))
            places = np.searchsorted(block.variants, given.items).astype(np.int32)
            yield (
                block.members,
                block.variants,
                AnswerList(
                    given.first, places, given.scores, len(block.variants), given.n_categories
                ),
            )

    def variants_of(self, rows: Ints, items: Ints) -> Ints:
        classes = rows * 0 if self.classes is None else self.classes.of_row[rows]
        if self.met.answers is self.answers:
            return items
        return self.met.find(classes, items, self.answers.n_items)

    def eta(self, traits: Floats, rows: Ints, item: int) -> Floats:
        """What persons with these `traits` meet in an item. It is NaN for a certain answer."""
        variants = self.variants_of(rows, np.full(len(rows), item))
        eta, persons = (
            np.where(self.tells, -self.shifts, np.nan)[variants],
            self.person_of_row[rows],
        )
        for trait, loading in zip(traits.T, self.fit.traits.loadings[item].round(12), strict=True):
            with np.errstate(invalid="ignore"):
                eta += trait[persons] * loading if loading else 0
        return eta

    def left_out(self) -> Iterator[LeftOut]:
        """All the answers, a batch at a time."""
        grouping = self.likelihood.grouping
        group_of_row = grouping.of_person[self.person_of_row]
        for first, (block, integral) in zip(grouping.first_group, self.integrals(), strict=False):
            groups = block.groups
            inside = (group_of_row >= first) & (group_of_row < first + len(groups.sizes))
            for taken, listed in self.answers.batches(np.flatnonzero(inside)):
                rows = taken.repeat(listed.lengths)
                cells = (
                    group_of_row[rows] - first,
                    self.variants_of(rows, listed.items),
                    listed.scores,
                )
                of_answer = np.arange(len(rows))
                if len(groups.sizes) * 4 < groups.sizes.sum():
                    cells, of_answer = self._shared(*cells)
                items = self.met.items[cells[1]]
                yield LeftOut(rows, of_answer, items, cells[2], *self._predict(integral, *cells))

    def left_out_of(
        self, item: int, among: Flags | None = None
    ) -> tuple[Ints, Ints, Floats, Floats]:
        """One item's answers, in cells: their score and number, and then as in `LeftOut`."""
        grouping = self.likelihood.grouping
        known = _cells.setdefault(grouping, {}) if among is None else {}
        if (counted := known.get(item)) is None:
            rows, scores = self.answers.column(item)
            rows, scores = (
                (rows, scores) if among is None else (rows[among[rows]], scores[among[rows]])
            )
            groups = grouping.of_person[self.person_of_row[rows]]
            cells, of_answer = self._shared(
                groups, self.variants_of(rows, np.full(len(rows), item)), scores
            )
            counted = np.array([*cells, np.bincount(of_answer)])
            if counted.shape[1] <= MOST_KEPT_CELLS:
                known[item] = counted
        parts = []
        for first, (block, integral) in zip(grouping.first_group, self.integrals(), strict=False):
            inside = (counted[0] >= first) & (counted[0] < first + len(block.members))
            groups, variants, scores, sizes = np.ascontiguousarray(counted[:, inside])
            parts.append(
                (scores, sizes, *self._predict(integral, groups - first, variants, scores))
            )
        scores, sizes, chances, eta = map(np.concatenate, zip(*parts, strict=True))
        return scores, sizes, chances, eta

    def priors(self, persons: Ints) -> Iterator[tuple[Floats, Floats]]:
        """For each kind of these persons: how many are at each node, and the chances there.

        They must have one row each. The chances are [item, category, node].
        """
        curves, items = self.curves, np.arange(self.answers.n_items)
        classes = (
            np.zeros(len(persons), int) if self.classes is None else self.classes.of_row[persons]
        )
        loadings, floor = self.fit.traits.core_loadings, SMALLEST_RESIDUAL_SD
        for member in distinct(classes, self.stratum[persons])[0]:
            class_, stratum = classes[member], self.stratum[persons[member]]
            reverse = self._cholesky(stratum, floor)[::-1]
            root = np.linalg.cholesky(reverse @ reverse.T + floor**2 * np.eye(len(reverse)))[
                ::-1, ::-1
            ]
            alike = persons[(classes == class_) & (self.stratum[persons] == stratum)]
            means, sizes = np.unique(self.means[alike], return_counts=True)
            middle = (means[0] + means[-1]) / 2
            means = (means - middle) / root[0, 0]
            grid = Grid.tight(curves.precision, *((16.0, 16.0) if len(root) > 1 else ()))
            nodes = nodes_of(grid, np.abs(loadings @ root).max(axis=0), float(means[-1]))
            density = sum(
                sizes[part]
                @ softmax(nodes.log_weights - (nodes.z[0] - means[part, None]) ** 2 / 2, axis=1)
                for part in slices(len(means), 1 + 2**21 // len(nodes.log_weights))
            )
            shifts = np.zeros(len(items))
            if self.classes is not None:
                shifts[self.met.items[self.met.classes == class_]] = self.shifts[
                    self.met.classes == class_
                ]
            variants = curves.variants(items, NO_SHIFTS, loadings)
            logs = log_probabilities(
                curves.items,
                curves.parameters,
                variants,
                shifts + curves.origin - middle,
                root @ nodes.z,
            )
            yield np.asarray(density), np.exp(logs[0])

    def _cholesky(self, stratum: int, floor: float) -> Floats:
        """A factor of the core's traits' covariance, less what the core adds to it."""
        to_core = np.linalg.inv(self.fit.traits.from_core)
        variances, axes = np.linalg.eigh(to_core @ self.covariances[stratum] @ to_core.T)
        return np.linalg.qr((axes * np.sqrt((variances - floor**2).clip(0))).T).R.T

    def _shared(
        self, groups: Ints, variants: Ints, scores: Ints
    ) -> tuple[tuple[Ints, Ints, Ints], Ints]:
        """The distinct cells, and each answer's."""
        first, of_answer = distinct((groups * len(self.shifts) + variants) * 128 + scores)
        return (groups[first], variants[first], scores[first]), of_answer

    def _predict(
        self, integral: Integral, groups: Ints, variants: Ints, scores: Ints
    ) -> tuple[Floats, Floats]:
        is_used = np.bincount(variants) > 0
        used, places = np.flatnonzero(is_used), (is_used.cumsum() - 1)[variants]
        curves, theta, met = (
            self.curves,
            integral.posteriors.theta,
            self.likelihood.variants.take(used),
        )
        chances = np.exp(
            log_probabilities(curves.items, curves.parameters, met, self.shifts[used], theta)[0]
        )
        means = integral.posteriors.left_out(groups, places, scores.astype(np.int8), chances)
        eta = np.einsum("ij,ij->i", means[:, -len(theta) :], met.loadings[places])
        return means[:, : -len(theta)], eta - self.shifts[variants] + curves.origin
