"""Each group's posterior of θ on a grid. Fitting, scoring and fit statistics all use it.

log density[group, node] = total[group] × θ[node] + Σ table[listed row, node] + log prior
"""

from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints, in_place, inner, inner_in_place
from eirm_widgets.core.integration.grid import Nodes
from eirm_widgets.core.integration.groups import Groups
from eirm_widgets.core.integration.normal import Normal
from eirm_widgets.core.lanes import (
    WIDTH,
    aligned,
    exp,
    larger,
    largest,
    load,
    spread,
    store,
    total,
    zeros,
)

#: Few posteriors cover more nodes.
USUAL_WINDOW = 64


class Posteriors(NamedTuple):
    """Group g has `weights[first_weight[g]:first_weight[g + 1]]` from node `first_node[g]` on.

    A group's weights sum to its size, and come in whole blocks. They are empty unless `kept`.
    """

    first_node: Ints
    first_weight: Ints
    weights: Floats
    #: The nodes on the `prior`'s standard scale, and as θ [1, node].
    z: Floats
    theta: Floats
    prior: Normal
    #: The posterior means of the prior's ε and of ε² − 1 [term, group].
    moments: Floats

    def traits(self, sizes: Floats) -> tuple[Floats, Floats]:
        """Each group's posterior mean [group, 1] and variance [group, 1, 1]."""
        prior, (linear, square) = self.prior, self.moments
        means = prior.origin + prior.sd * (prior.means + linear)
        return means[:, None], (prior.sd**2 * (square + 1 - linear**2))[:, None, None]

    def left_out(self, groups: Ints, variants: Ints, scores: Ints, chances: Floats) -> Floats:
        """Take one answer out of each of these groups' posteriors, and average over what is left.

        `chances` is [variant, category, node]. The result has a row for each answer: the mean of
        each category's chance, and then of θ.
        """
        means = np.empty((len(groups), chances.shape[1] + 1))
        _fill_left_out(
            groups, variants, scores, self.first_node, self.first_weight, self.weights, chances,
            self.theta, np.empty(len(self.z)), means,
        )  # fmt: skip
        return means


@inner
def posteriors_of(
    groups: Groups, nodes: Nodes, theta: Floats, prior: Normal, shared: Floats, table: Floats,
    one_peak: bool, by_row: bool, kept: bool,
) -> tuple[float, Posteriors, Floats]:  # fmt: skip
    """The log of all groups' marginal likelihood, their posteriors, and the mass [row, node].

    That is of those who list each row, if `by_row`, and last of all. `shared` [1, node] is in every
    group's log density. Where each has `one_peak`, only the nodes round it are worked out.
    """
    n_groups, n_nodes = len(groups.sizes), len(nodes.z)
    first_node, first_weight = np.zeros(n_groups, np.int64), np.zeros(n_groups + 1, np.int64)
    moments = zeros(np.int64(2), n_groups)
    room = n_groups * (min(n_nodes, USUAL_WINDOW) if one_peak else n_nodes) * kept
    while True:
        weights, mass = aligned(room), zeros(len(table) * by_row + 1, n_nodes)
        value = _fill_posteriors(
            groups.sizes, groups.totals, prior.means, groups.first_listed, groups.listed, nodes.z,
            theta, shared, table, nodes.log_weight, nodes.negligible, one_peak, aligned(n_nodes),
            first_node, first_weight, weights, moments, mass,
        )  # fmt: skip
        if not kept or first_weight[-1] <= room:
            weights = weights[: first_weight[-1]]
            found = Posteriors(first_node, first_weight, weights, nodes.z, theta, prior, moments)
            return value, found, mass
        room = first_weight[-1]


@inner_in_place
def _fill_posteriors(
    sizes: Floats, totals: Floats, means: Floats, first_listed: Ints, listed: Ints, z: Floats,
    theta: Floats, shared: Floats, table: Floats, log_weight: float, negligible: float,
    one_peak: bool, logs: Floats, first_node: Ints, first_weight: Ints, weights: Floats,
    moments: Floats, mass: Floats,
) -> float:  # fmt: skip
    log_marginal, n_nodes, everybody = 0.0, len(z), len(mass) - 1
    low, high = 0, n_nodes
    for group in range(len(sizes)):
        # Start where the last group's posterior lay, and widen that until both ends are low.
        if not one_peak:
            low, high = 0, n_nodes
        positions = range(np.uint64(first_listed[group]), np.uint64(first_listed[group + 1]))
        peak, first, end, mean = spread(-np.inf), low, high, means[group]
        while True:
            for node in range(first, end, WIDTH):
                deviation = load(z, node) - mean
                block = load(shared, (0, node)) - deviation * deviation * 0.5
                block += load(theta, (0, node)) * totals[group]
                for position in positions:
                    block += load(table, (listed[position], node))
                store(logs, node, block)
                peak = larger(peak, block)
            top = largest(peak)
            floor = top - negligible
            if low > 0 and logs[low] > floor:
                first, end, low = low - WIDTH, low, low - WIDTH
            elif high < n_nodes and logs[high - 1] > floor:
                first, end, high = high, high + WIDTH, high + WIDTH
            else:
                break
        while high - low > WIDTH and largest(load(logs, low)) < floor:
            low += WIDTH
        while high - low > WIDTH and largest(load(logs, high - WIDTH)) < floor:
            high -= WIDTH

        areas = linear = square = spread(0.0)
        for node in range(low, high, WIDTH):
            block, deviation = exp(load(logs, node) - top), load(z, node) - mean
            store(logs, node, block)
            areas += block
            linear += block * deviation
            square += block * (deviation * deviation - 1.0)
        area, offset = total(areas), first_weight[group] - low
        log_marginal += sizes[group] * (top + np.log(area) + log_weight)
        moments[0, group], moments[1, group] = total(linear) / area, total(square) / area
        first_node[group], first_weight[group + 1] = low, offset + high
        scale = sizes[group] / area
        for node in range(low, high, WIDTH):
            block = load(logs, node) * scale
            if offset + high <= len(weights):
                store(weights, offset + node, block)
            store(mass, (everybody, node), load(mass, (everybody, node)) + block)
            if everybody:
                for position in positions:
                    cell = listed[position], node
                    store(mass, cell, load(mass, cell) + block)
    return log_marginal


@in_place
def _fill_left_out(
    groups: Ints, variants: Ints, scores: Ints, first_node: Ints, first_weight: Ints,
    weights: Floats, chances: Floats, theta: Floats, rest: Floats, means: Floats,
) -> None:  # fmt: skip
    n_categories = chances.shape[1]
    for answer in range(len(groups)):
        group, variant = groups[answer], variants[answer]
        low, offset = first_node[group], first_weight[group] - first_node[group]
        high, areas = first_weight[group + 1] - offset, spread(0.0)
        for node in range(low, high, WIDTH):
            # Where the answer's chance has underflowed, so has the posterior.
            chance = load(chances, (variant, scores[answer], node)) + 1e-120
            store(rest, node, load(weights, offset + node) / chance)
            areas += load(rest, node)
        scale = 1 / total(areas)
        for column in range(means.shape[1]):
            sums = spread(0.0)
            for node in range(low, high, WIDTH):
                if column < n_categories:
                    sums += load(rest, node) * load(chances, (variant, column, node))
                else:
                    sums += load(rest, node) * load(theta, (0, node))
            means[answer, column] = total(sums) * scale
