"""Each group's posterior of the traits on a grid. Fitting, scoring and fit statistics all use it.

log density[group, node] = totals[group] · θ[node] + Σ table[listed row, node] + log prior
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints, inlined, kernel
from eirm_widgets.core.integration.grid import Nodes
from eirm_widgets.core.integration.groups import Groups
from eirm_widgets.core.lanes import WIDTH, exp, larger, largest, load, spread, store, total

_EVERYBODY = np.empty(0)


@dataclass
class Posteriors:
    """Group g has `weights[first_weight[g]:first_weight[g + 1]]` from node `first_node[g]` on.

    A group's weights sum to its size, and come in whole blocks.
    """

    groups: Groups
    nodes: Nodes
    #: Each group's prior mean on the first axis.
    means: Floats
    log_marginal: float
    first_node: Ints
    first_weight: Ints
    weights: Floats

    def mass(
        self, weights: Floats, factors: Floats = _EVERYBODY, *, listers: bool = True
    ) -> Floats:
        """Sum `weights` at each node over the `listers` of each row, and last over all.

        Each group's may be multiplied by a factor.
        """
        groups = self.groups
        mass = np.zeros((groups.n_rows * listers + 1, self.nodes.z.shape[1]))
        _add_mass(
            groups.first_listed, groups.listed, self.first_node, self.first_weight, weights,
            factors, mass,
        )  # fmt: skip
        return mass

    def moments(self, weights: Floats) -> Floats:
        """Each group's weighted sums [term, group] of the terms ε and εεᵀ − 1, for ε = z − mean."""
        n_axes = len(self.nodes.z)
        moments = np.empty((n_axes * (n_axes + 1), len(self.means)))
        _fill_moments(
            self.first_node, self.first_weight, weights, self.nodes.z, self.means, moments
        )
        return moments

    def tilted(self, term: int, moments: Floats) -> Floats:
        """The weights times a term less its mean. Sums with these are covariances with the term."""
        tilted = np.empty_like(self.weights)
        _tilt(
            self.first_node, self.first_weight, self.weights, self.nodes.z, self.means, term,
            moments[term], self.groups.sizes, tilted,
        )  # fmt: skip
        return tilted

    def left_out(
        self, groups: Ints, variants: Ints, scores: Ints, chances: Floats, theta: Floats
    ) -> Floats:
        """Take one answer out of each of these posteriors, and average over what is left.

        `chances` is [variant, category, node]. The result has a row for each answer: the mean of
        each category's chance, and then of each row of `theta`.
        """
        means = np.empty((len(groups), chances.shape[1] + len(theta)))
        _fill_left_out(
            groups, variants, scores, self.first_node, self.first_weight, self.weights, chances,
            theta, np.empty(theta.shape[1]), means,
        )  # fmt: skip
        return means


def posteriors(
    groups: Groups, nodes: Nodes, theta: Floats, means: Floats, start: Floats, table: Floats,
    *, one_peak: bool,
) -> Posteriors:  # fmt: skip
    """Where every density has `one_peak`, only the nodes round it are worked out.

    `start` is the part of the log density that all groups share.
    """
    n_groups, n_nodes = len(means), len(start)
    first_node, first_weight = np.empty(n_groups, np.int64), np.zeros(n_groups + 1, np.int64)
    room = min(48 * nodes.width, n_nodes) if one_peak else n_nodes
    while True:
        weights = np.empty(n_groups * room + n_nodes)
        log_marginal = _fill_posteriors(
            groups.totals, means, groups.sizes, groups.first_listed, groups.listed, nodes.z, theta,
            start, table, nodes.width, nodes.negligible, one_peak, np.empty(n_nodes),
            first_node, first_weight, weights,
        )  # fmt: skip
        if first_weight[-1] >= 0:
            used = weights[: first_weight[-1]]
            return Posteriors(groups, nodes, means, log_marginal, first_node, first_weight, used)
        room = min(4 * room, n_nodes)


@inlined
def _highest(logs: Floats, first: int, width: int) -> float:
    highest = logs[first]
    for node in range(first + 1, first + width):
        highest = max(highest, logs[node])
    return highest


@kernel
def _fill_posteriors(
    totals: Floats, means: Floats, sizes: Floats, first_listed: Ints, listed: Ints, z: Floats,
    theta: Floats, start: Floats, table: Floats, width: int, negligible: float, one_peak: bool,
    logs: Floats, first_node: Ints, first_weight: Ints, weights: Floats,
) -> float:  # fmt: skip
    log_marginal, n_nodes, stride = 0.0, len(start), max(width, WIDTH)
    low, high = 0, n_nodes
    for group in range(len(sizes)):
        # Start where the last group's posterior lay, and widen that until both ends are low.
        if not one_peak:
            low, high = 0, n_nodes
        peak, first, end = spread(-np.inf), low, high
        while True:
            for node in range(first, end, WIDTH):
                deviation = load(z, (0, node)) - means[group]
                block = load(start, node) - deviation * deviation * 0.5
                for trait in range(totals.shape[1]):
                    block += load(theta, (trait, node)) * totals[group, trait]
                for position in range(
                    np.uint64(first_listed[group]), np.uint64(first_listed[group + 1])
                ):
                    block += load(table, (listed[position], node))
                store(logs, node, block)
                peak = larger(peak, block)
            top = largest(peak)
            floor = top - negligible
            if low > 0 and _highest(logs, low, width) > floor:
                first, end, low = low - stride, low, low - stride
            elif high < n_nodes and _highest(logs, high - width, width) > floor:
                first, end, high = high, high + stride, high + stride
            else:
                break
        while high - low > WIDTH and largest(load(logs, low)) < floor:
            low += WIDTH
        while high - low > WIDTH and largest(load(logs, high - WIDTH)) < floor:
            high -= WIDTH

        offset = first_weight[group] - low
        first_node[group], first_weight[group + 1] = low, offset + high
        if offset + high > len(weights):
            first_weight[-1] = -1
            return np.nan
        areas = spread(0.0)
        for node in range(low, high, WIDTH):
            block = exp(load(logs, node) - top)
            store(weights, offset + node, block)
            areas += block
        area = total(areas)
        log_marginal += sizes[group] * (top + np.log(area))
        scale = sizes[group] / area
        for place in range(offset + low, offset + high, WIDTH):
            store(weights, place, load(weights, place) * scale)
        if width > 1:
            low, high = low - low % width, high - high % -width
    return log_marginal


@kernel
def _add_mass(
    first_listed: Ints, listed: Ints, first_node: Ints, first_weight: Ints, weights: Floats,
    factors: Floats, mass: Floats,
) -> None:  # fmt: skip
    everybody = len(mass) - 1
    for group in range(len(first_node)):
        factor, node = factors[group] if len(factors) else 1.0, first_node[group]
        first, end = (
            np.uint64(first_listed[group]),
            np.uint64(first_listed[group + (everybody > 0)]),
        )
        for place in range(first_weight[group], first_weight[group + 1], WIDTH):
            block = load(weights, place) * factor
            store(mass, (everybody, node), load(mass, (everybody, node)) + block)
            for position in range(first, end):
                cell = listed[position], node
                store(mass, cell, load(mass, cell) + block)
            node += WIDTH


@inlined
def _term(z: Floats, node: int, mean: float, one: int, other: int) -> Any:
    """ε of one axis or, if there is another, their product less its prior mean."""
    value = load(z, (one, node)) - mean * (one == 0)
    if other < 0:
        return value
    return value * (load(z, (other, node)) - mean * (other == 0)) - 1.0 * (one == other)


@kernel
def _fill_moments(
    first_node: Ints, first_weight: Ints, weights: Floats, z: Floats, means: Floats, moments: Floats
) -> None:
    for term in range(len(moments)):
        one, other = term % len(z), term // len(z) - 1
        for group in range(len(means)):
            sums, node = spread(0.0), first_node[group]
            for place in range(first_weight[group], first_weight[group + 1], WIDTH):
                sums += load(weights, place) * _term(z, node, means[group], one, other)
                node += WIDTH
            moments[term, group] = total(sums)


@kernel
def _tilt(
    first_node: Ints, first_weight: Ints, weights: Floats, z: Floats, means: Floats, term: int,
    sums: Floats, sizes: Floats, tilted: Floats,
) -> None:  # fmt: skip
    one, other = term % len(z), term // len(z) - 1
    for group in range(len(means)):
        centre, node = sums[group] / sizes[group], first_node[group]
        for place in range(first_weight[group], first_weight[group + 1], WIDTH):
            value = _term(z, node, means[group], one, other) - centre
            store(tilted, place, load(weights, place) * value)
            node += WIDTH


@kernel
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
                    sums += load(rest, node) * load(theta, (column - n_categories, node))
            means[answer, column] = total(sums) * scale
