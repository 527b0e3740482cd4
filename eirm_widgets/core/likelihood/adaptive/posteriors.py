"""What the adapted nodes say of each group of persons."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from eirm_widgets.core.answers import AnswerList
from eirm_widgets.core.compiled import Floats, Ints, kernel
from eirm_widgets.core.lanes import WIDTH, exp, larger, load, spread, store, total
from eirm_widgets.core.likelihood.adaptive.answers import (
    LOGS,
    SPARE,
    WEIGHTS,
    Logits,
    add_answers,
    room_for,
)
from eirm_widgets.core.likelihood.adaptive.marginal import NO_OUTPUTS, AdaptiveLikelihood
from eirm_widgets.core.likelihood.adaptive.rows import dot, fill, score_rows
from eirm_widgets.core.likelihood.adaptive.units import FIXED_SDS, NONE, as_logits
from eirm_widgets.core.runs import starts
from eirm_widgets.core.threads import in_parallel

#: Each sweep of the sampler leaves at most about a fifth of the last one's bias.
N_SWEEPS = 6
#: Its proposals have heavier tails than any posterior: those of t on so many degrees of freedom.
TAIL_DF = 8


@dataclass(frozen=True, eq=False)
class AdaptedPosteriors:
    """Those of a run of groups. The traits are θ and the testlets' effects, if there are those."""

    likelihood: AdaptiveLikelihood
    point: Floats
    logits: Logits
    origin: Floats
    parts: slice
    first_node: Ints
    #: [node, (weight, what the parts share, each trait less `origin`)]
    nodes: Floats

    @cached_property
    def groups(self) -> slice:
        of_part = self.likelihood.integrand.groups.group_of_part[self.parts]
        return slice(int(of_part[0]), int(of_part[-1]) + 1)

    def moments(self) -> tuple[Floats, Floats]:
        """The means and variances [group, trait]. With several traits, the covariances."""
        integrand, values = self.likelihood.integrand, self.nodes[:, 2:]
        if integrand.structure.testlet_of_variant is None:
            means = self._average(values)
            squares = [self._average(values * each[:, None]) for each in values.T]
            return means + self.origin, np.stack(squares, 1) - means[:, :, None] * means[:, None]
        prior_means = _prior_means(self.likelihood, self.point)[self.parts, 0] - self.origin
        n_nodes, testlets = np.diff(self.first_node), integrand.groups.testlet_of_part[self.parts]
        theta = prior_means.repeat(n_nodes) + self.nodes[:, 1]
        is_theta = (testlets == NONE).repeat(n_nodes)
        values = np.where(is_theta, theta, values[:, 0] - theta)[:, None]
        sds = self.point[len(self.point) - integrand.structure.n_further_variances :]
        means = np.zeros((self.groups.stop - self.groups.start, 1 + len(sds)))
        variances = means + np.append(0, sds**2)
        cells = integrand.groups.group_of_part[self.parts] - self.groups.start, testlets - NONE
        means[cells] = self._average(values)[:, 0]
        variances[cells] = self._average(values**2)[:, 0] - means[cells] ** 2
        means[:, 0] += self.origin
        return means, variances

    def shared_moments(self) -> Floats:
        """Of the random effect that each part shares with its unit [part, (mean, variance)]."""
        mean, square = self._average(self.nodes[:, 1:2] ** (1, 2)).T
        return np.column_stack([mean, (square - mean**2).clip(0)])

    def left_out(self, groups: Ints, variants: Ints, scores: Ints) -> tuple[Floats, Floats]:
        """For answers of these groups: the chances and the mean of η, given the other answers."""
        integrand, n_categories = self.likelihood.integrand, self.logits.possible.shape[1]
        parts, testlets = groups, integrand.structure.testlet_of_variant
        if testlets is not None:
            sorted_, width = integrand.groups, testlets.max() + 2
            keys = (sorted_.group_of_part[self.parts] - self.groups.start) * width
            keys += sorted_.testlet_of_part[self.parts]
            parts = np.searchsorted(keys, groups * width + testlets[variants])
        used, places = np.unique(variants, return_inverse=True)
        item_of = integrand.variants.item
        can_occur = (integrand.items.categories[item_of[used]] >= 0) & integrand.variants.possible[
            used
        ]
        owners, categories = np.nonzero(can_occur)
        first = starts(can_occur.ravel())
        every = AnswerList(first, used[owners], categories, len(item_of), n_categories)
        means = np.zeros((len(groups), n_categories + 1))
        _leave_out(
            self.logits, self.point, self.first_node, self.nodes, np.argsort(parts, kind="stable"),
            parts.astype(np.int64), variants.astype(np.int64), places * n_categories,
            scores.astype(np.int64), can_occur.ravel(), *as_logits(every, integrand.items, item_of),
            means,
        )  # fmt: skip
        return means[:, :-1], means[:, -1] + self.logits.loadings[variants] @ self.origin

    def _average(self, values: Floats) -> Floats:
        return np.add.reduceat(values * self.nodes[:, :1], self.first_node[:-1])


def posteriors(likelihood: AdaptiveLikelihood, point: Floats) -> Iterator[AdaptedPosteriors]:
    integrand = likelihood.integrand
    origin, first_part = integrand.origin(point), integrand.units.first_part
    logits = integrand.logits(point, origin)

    def work(units: slice) -> AdaptedPosteriors:
        parts = slice(first_part[units.start], first_part[units.stop])
        out = NO_OUTPUTS._replace(first_node=np.zeros(parts.stop - parts.start + 1, np.int64))
        nodes = likelihood.integrate(logits, point, origin, units, out, likelihood.rule)[1]
        return AdaptedPosteriors(likelihood, point, logits, origin, parts, out.first_node, nodes)

    return in_parallel(work, likelihood.calls)


def draw(likelihood: AdaptiveLikelihood, point: Floats, random: np.random.Generator) -> Floats:
    """One draw [group, trait] from each posterior, by iterated importance resampling."""
    integrand, modes, units = likelihood.integrand, likelihood.modes, likelihood.integrand.units
    origin, parameters = integrand.origin(point), np.append(point, FIXED_SDS)
    logits = integrand.logits(point, origin)
    n_parts, n_traits = modes.centres.shape
    unit_of_part = np.arange(len(units.sizes)).repeat(np.diff(units.first_part))

    def run(trials: Floats) -> None:
        out = NO_OUTPUTS._replace(trials=trials)
        work = partial(likelihood.share, logits, point, origin, out=out, rough=False)
        list(in_parallel(work, likelihood.calls))

    def axes_at(own: Floats, shared: Floats) -> Floats:
        """z [part, row, trial], from numbers on the scale of the normal approximation."""
        offsets = (modes.shared[:, 1:] * shared)[unit_of_part]
        centres = modes.centres[..., None] + modes.leans[..., None] * offsets[:, None]
        z = np.zeros((n_parts, n_traits + 2, WIDTH))
        z[:, 1:-1] = centres + modes.axes @ own
        z[:, -1] = modes.shared[unit_of_part, :1] + offsets
        return z

    def log_densities(z: Floats) -> Floats:
        run(z)
        return z[:, 0] - (z[:, 1:-1] ** 2).sum(axis=1) / 2

    def proposals(current: Floats) -> tuple[Floats, Floats]:
        fresh = random.standard_t(TAIL_DF, (*current.shape[:-1], WIDTH - 1))
        trials = np.concatenate([current, fresh], -1)
        return trials, (TAIL_DF + 1) / 2 * np.log1p(trials**2 / TAIL_DF)

    def chosen(logs: Floats) -> Ints:
        return (logs + random.gumbel(size=logs.shape)).argmax(axis=1)[:, None]

    run(NO_OUTPUTS.trials)  # finds the modes
    own = random.normal(size=(n_parts, n_traits, 1))
    shared = random.normal(size=(len(units.sizes), 1))
    for _ in range(N_SWEEPS):
        trials, corrections = proposals(own)
        best = chosen(log_densities(axes_at(trials, shared)) + corrections.sum(axis=1))
        own = np.take_along_axis(trials, best[:, None], 2)
        if units.shared[0] != NONE:
            trials, corrections = proposals(shared)
            logs = np.add.reduceat(log_densities(axes_at(own, trials)), units.first_part[:-1])
            logs -= (modes.shared[:, :1] + modes.shared[:, 1:] * trials) ** 2 / 2
            shared = np.take_along_axis(trials, chosen(logs + corrections), 1)
    z = axes_at(own, shared)[:, 1:, 0]
    rows, columns = np.tril_indices(n_traits)
    factors = np.zeros((n_parts, n_traits, n_traits))
    factors[:, rows, columns] = parameters[units.first_cholesky[:, None] + np.arange(len(rows))]
    deviations, means = (factors @ z[:, :-1, None])[:, :, 0], _prior_means(likelihood, point)
    means[:, 0] += parameters[units.shared[unit_of_part]] * z[:, -1]
    if integrand.structure.testlet_of_variant is None:
        return means + deviations
    sds = point[len(point) - integrand.structure.n_further_variances :]
    traits = random.normal(size=(len(units.sizes), 1 + len(sds))) * np.append(0, sds)
    traits[unit_of_part, integrand.groups.testlet_of_part - NONE] = deviations[:, 0]
    traits[:, 0] = means[units.first_part[:-1], 0]
    return traits


def _prior_means(likelihood: AdaptiveLikelihood, point: Floats) -> Floats:
    """[part, trait]"""
    units = likelihood.integrand.units
    by_trait = np.eye(likelihood.integrand.n_traits)[units.trait_of_coefficient]
    return units.covariates @ (by_trait * point[likelihood.layout.coefficients, None])


@kernel
def _leave_out(
    logits: Logits, parameters: Floats, first_node: Ints, nodes: Floats, order: Ints, parts: Ints,
    variants: Ints, first_category: Ints, scores: Ints, can_occur: Ints, first_answer: Ints,
    answers: Ints, means: Floats,
) -> None:  # fmt: skip
    """Fill each cell's `means`. `answers` has one for each category of each variant."""
    n_traits, n_categories, most = nodes.shape[1] - 2, means.shape[1] - 1, WIDTH
    for part in range(len(first_node) - 1):
        most = max(most, first_node[part + 1] - first_node[part])
    room, no_scores = room_for(n_traits, logits.odds.shape[1], most), score_rows(0, 0)
    work, logs, part, n_nodes = room.work, np.empty((n_categories, most)), -1, 0
    for cell in order:
        if parts[cell] != part:
            part = parts[cell]
            n_nodes = first_node[part + 1] - first_node[part]
            for node in range(n_nodes):
                work[WEIGHTS, node] = nodes[first_node[part] + node, 0]
                for trait in range(n_traits):
                    room.theta[trait, node] = nodes[first_node[part] + node, 2 + trait]
        for category in range(n_categories):
            place = first_category[cell] + category
            fill(work, LOGS, 0.0, n_nodes)
            add_answers(
                logits, parameters, answers, first_answer[place], first_answer[place + 1], room,
                n_nodes, no_scores, False,
            )  # fmt: skip
            for node in range(0, n_nodes, WIDTH):
                store(logs, (category, node), load(work, (LOGS, node)))
        areas = spread(0.0)
        for node in range(0, n_nodes, WIDTH):
            chance = larger(exp(load(logs, (scores[cell], node))), spread(1e-120))
            store(work, (SPARE, node), load(work, (WEIGHTS, node)) / chance)
            areas += load(work, (SPARE, node))
        for category in range(n_categories):
            if can_occur[first_category[cell] + category]:
                for node in range(0, n_nodes, WIDTH):
                    store(logs, (category, node), exp(load(logs, (category, node))))
                means[cell, category] = dot(work, SPARE, logs, category, 0, n_nodes) / total(areas)
        for trait in range(n_traits):
            mean = dot(work, SPARE, room.theta, trait, 0, n_nodes) / total(areas)
            means[cell, -1] += logits.loadings[variants[cell], trait] * mean
