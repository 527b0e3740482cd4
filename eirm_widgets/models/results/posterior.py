"""What a fit and some answers say of each person. It is the posterior that the fit itself uses."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from eirm_widgets.core.answers import AnswerList, Answers
from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.families.curves import log_probabilities
from eirm_widgets.core.families.items import NO_SHIFTS
from eirm_widgets.core.likelihood.blocks import Population
from eirm_widgets.core.runs import distinct
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.design.sampling import cluster_codes
from eirm_widgets.models.design.variants import MetVariants
from eirm_widgets.models.results.estimates import Estimates
from eirm_widgets.models.results.integrated import Adapted, Batch, OnGrid, prior_nodes
from eirm_widgets.models.results.persons import FAR

#: With more, nearly every person has a posterior of their own, and keeping them saves nothing.
MOST_KEPT_CELLS = 20_000

#: By item. A new Q-matrix leaves these counts alone, so an edit need not visit the persons.
_cells: "WeakKeyDictionary[object, dict[int, tuple[Ints, Floats]]]" = WeakKeyDictionary()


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

    Where a facet's levels are traits, such rows are at its `level`.
    Unless it may `use_persons`, all persons have the prior of the fitted population.
    """

    def __init__(
        self,
        fit: Estimates,
        answers: Answers,
        data: Responses | None = None,
        *,
        use_persons: bool = True,
        level: int = 0,
    ) -> None:
        self.fit, self.curves, self.answers = fit, fit.curves, answers
        has_facets = data is not None and bool(data.facet_names)
        self.person_of_row = np.arange(answers.n_rows) if data is None else data.person_of_row
        self.n_persons = answers.n_rows if data is None else data.n_persons
        self.classes, shift_at = None, None
        if data is not None and fit.shifts:
            self.classes, shift_at = fit.shifts_in(data)
        met = MetVariants.of(answers, self.classes, self.person_of_row if has_facets else None)
        #: [variant] or [variant, step]. A variant whose answers were certain tells nothing.
        self.shifts = shift_at(met.classes, met.items) if shift_at else np.zeros(len(met.items))
        self.locations = self.shifts if self.shifts.ndim == 1 else np.median(self.shifts, axis=1)
        self.tells: Flags = np.abs(self.shifts).reshape(len(met.items), -1).min(axis=1) < FAR / 2
        self.met, levels = met.only(self.tells), met.levels(self.classes) + level
        #: [variant, trait]
        self.loadings = fit.traits.by_level[levels, met.items]
        self._core_loadings = fit.traits.core_loadings[levels, met.items]

        #: The prior: each person's means, stratum and cluster, and each stratum's covariance.
        self.stratum, self.clusters = np.zeros(self.n_persons, np.int64), None
        if use_persons and data is not None:
            self.stratum, self.means = fit.stratum_of(data), fit.trait_means(data)
            self.covariances = fit.covariances + fit.covariance_between_sets(data)
            if fit.sampling.random_means is not None:
                self.clusters = cluster_codes(data, str(fit.spec.clusters))
        else:
            means, covariance = fit.population_of_traits
            self.means, self.covariances = np.tile(means, (self.n_persons, 1)), covariance[None]
        self.uses_tables = (
            len(fit.traits.names) == 1
            and self.clusters is None
            and (self.classes is None or fit.problem.persons.shift_parameters.fits_in_tables)
        )

    @property
    def n_answers(self) -> Ints:
        return np.bincount(self.person_of_row, self.answers.tally.n_answered, self.n_persons)

    @cached_property
    def integrated(self) -> OnGrid | Adapted:
        met, curves, traits = self.met, self.curves, self.fit.traits
        centred = self.means[:, : len(traits.regressed)] - curves.origin
        covariates = centred if centred.any() else np.empty((len(centred), 0))
        population = Population(covariates, self.stratum if self.stratum.any() else None)
        covariances = self.covariances[: self.stratum.max() + 1]
        if self.uses_tables:
            shifts = NO_SHIFTS if self.classes is None else np.arange(len(met.items))
            variants = curves.variants(met.items, shifts)
            return OnGrid(curves, met, variants, population, self.shifts, covariances[:, 0, 0])
        to_core = np.linalg.inv(traits.from_core)
        covariances, n_core = to_core @ covariances @ to_core.T, traits.n_core
        of_clusters = [] if self.clusters is None else [self.fit.cluster_variance]
        further = np.append(covariances[0].diagonal()[n_core:], of_clusters)
        regressed = np.arange(covariates.shape[1])
        structure = self.fit.problem.persons.structure(met, regressed, self.clusters)
        variants = curves.variants(met.items, NO_SHIFTS, self._core_loadings)
        of_core = covariances[:, :n_core, :n_core]
        return Adapted(curves, met, variants, population, structure, self.shifts, of_core, further)

    def moments(self) -> tuple[Floats, Floats]:
        """Each person's mean and SD [person, trait]."""
        by_batch = (batch.moments() for batch in self.integrated.batches())
        means, covariances = map(np.concatenate, zip(*by_batch, strict=True))
        to_traits, of_person = self.fit.traits.from_core, self.integrated.of_person
        means[:, 0] += self.curves.origin
        if covariances.ndim > 2:
            covariances = np.einsum("ij,gjk,ik->gi", to_traits, covariances, to_traits)
        return (means @ to_traits.T)[of_person], np.sqrt(covariances.clip(0))[of_person]

    def draw(self, random: np.random.Generator) -> Floats:
        """From each person's posterior [person, trait]."""
        traits = self.integrated.draw(random)
        traits[:, 0] += self.curves.origin
        return traits @ self.fit.traits.from_core.T

    @cached_property
    def cluster_effects(self) -> Floats:
        """What all of a cluster's answers say of its effect [(mean, variance), person]."""
        integrated = self.integrated
        if self.clusters is None or not isinstance(integrated, Adapted):
            return np.zeros((2, self.n_persons))
        moments = np.concatenate([each.shared_moments() for each in integrated.batches()])
        return moments[integrated.of_person].T

    def groups(self) -> Iterator[tuple[Ints, Ints, AnswerList]]:
        """In runs: one person of each group, the variants, and those persons' answers."""
        for members, variants in self.integrated.runs():
            given = self.met.answers.take(members)
            given = given.where(np.isin(given.items, variants))
            places = np.searchsorted(variants, given.items).astype(np.int32)
            given = AnswerList(given.first, places, given.scores, len(variants), given.n_categories)
            yield members, variants, given

    def variants_of(self, rows: Ints, items: Ints) -> Ints:
        if self.met.answers is self.answers:
            return items
        classes = rows * 0 if self.classes is None else self.classes.of(rows, items)
        return self.met.find(classes, items, self.answers.n_items)

    def eta(self, traits: Floats, persons: Ints, variants: Ints) -> Floats:
        """η for persons with these `traits`: [answer] or [answer, step]. NaN for a certain one."""
        eta, loadings = np.where(self.tells, 0.0, np.nan)[variants], self.loadings.round(12)
        used = np.flatnonzero(loadings[variants].any(axis=0)) if loadings.shape[1] > 1 else [0]
        for trait in used:
            loading = loadings[variants, trait]
            with np.errstate(invalid="ignore"):
                eta += np.where(loading != 0, traits[persons, trait], 0) * loading
        return (eta - self.shifts[variants].T).T

    def left_out(self) -> Iterator[LeftOut]:
        """All the answers, a batch at a time."""
        group_of_row = self.integrated.of_person[self.person_of_row]
        for batch in self.integrated.batches():
            first, end = batch.groups.start, batch.groups.stop
            inside = np.flatnonzero((group_of_row >= first) & (group_of_row < end))
            for taken, listed in self.answers.batches(inside):
                rows = taken.repeat(listed.lengths)
                variants = self.variants_of(rows, listed.items)
                cells = group_of_row[rows] - first, variants, listed.scores
                of_answer = np.arange(len(rows))
                if (end - first) * 4 < len(inside):
                    cells, of_answer = self._shared(*cells)
                items = self.met.items[cells[1]]
                yield LeftOut(rows, of_answer, items, cells[2], *self._predict(batch, *cells))

    def left_out_of(
        self, item: int, among: Flags | None = None
    ) -> tuple[Ints, Ints, Floats, Floats, Floats]:
        """One item's fitted answers in cells: score, number, weight, and then as in `LeftOut`."""
        is_shared = among is None and self.fit.sampling.weights is None
        known = _cells.setdefault(self.integrated.grouping, {}) if is_shared else {}
        if (counted := known.get(item)) is None:
            rows, scores = self.answers.column(item)
            if among is not None:
                rows, scores = rows[among[rows]], scores[among[rows]]
            groups = self.integrated.of_person[self.person_of_row[rows]]
            variants = self.variants_of(rows, np.full(len(rows), item))
            cells, of_answer = self._shared(groups, variants, scores)
            weights = self.fit.sampling.weights
            weights = np.ones(len(rows)) if weights is None else weights[self.person_of_row[rows]]
            counted = np.array([*cells, np.bincount(of_answer)]), np.bincount(of_answer, weights)
            if len(cells[0]) <= MOST_KEPT_CELLS:
                known[item] = counted
        (table, totals), parts = counted, []
        for batch in self.integrated.batches():
            first = batch.groups.start
            inside = (table[0] >= first) & (table[0] < batch.groups.stop)
            groups, variants, scores, sizes = np.ascontiguousarray(table[:, inside])
            predicted = self._predict(batch, groups - first, variants, scores)
            parts.append((scores, sizes, totals[inside], *predicted))
        scores, sizes, totals, chances, eta = map(np.concatenate, zip(*parts, strict=True))
        return scores, sizes, totals, chances, eta

    def priors(self, persons: Ints) -> Iterator[tuple[Floats, Floats]]:
        """For each kind of these persons: how many are at each node, and the chances there.

        They must have one row each. The chances are [item, category, node].
        """
        curves, items = self.curves, np.arange(self.answers.n_items)
        classes = np.zeros_like(persons) if self.classes is None else self.classes.of_row[persons]
        between = 0.0 if self.clusters is None else self.fit.cluster_variance
        for member in distinct(classes, self.stratum[persons])[0]:
            class_, stratum = classes[member], self.stratum[persons[member]]
            alike = persons[(classes == class_) & (self.stratum[persons] == stratum)]
            covariance = self.covariances[stratum] + between
            density, theta = prior_nodes(self.means[alike], covariance, curves.precision)
            shifts, met = np.zeros((len(items), *self.shifts.shape[1:])), self.met.classes == class_
            shifts[self.met.items[met]] = self.shifts[met]
            level = 0 if self.classes is None else self.classes.trait_level[class_]
            variants = curves.variants(items, NO_SHIFTS, self.fit.traits.by_level[level])
            logs = log_probabilities(
                curves.items, curves.parameters, variants, shifts + curves.origin, theta
            )
            yield density, np.exp(logs[0])

    def _shared(
        self, groups: Ints, variants: Ints, scores: Ints
    ) -> tuple[tuple[Ints, Ints, Ints], Ints]:
        """The distinct cells, and each answer's."""
        first, of_answer = distinct((groups * len(self.shifts) + variants) * 128 + scores)
        return (groups[first], variants[first], scores[first]), of_answer

    def _predict(
        self, batch: Batch, groups: Ints, variants: Ints, scores: Ints
    ) -> tuple[Floats, Floats]:
        chances, eta = batch.left_out(groups, variants, scores)
        return chances, eta - self.locations[variants] + self.curves.origin
