"""Each group's posterior of the traits on a grid. Fitting, scoring and fit statistics all use it.

log density[group, node] = totals[group] · θ[node] + Σ table[listed row, node] + log prior
"""

from typing import Any, NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints, inlined, inner, kernel
from eirm_widgets.core.integration.grid import Nodes
from eirm_widgets.core.integration.groups import Groups
from eirm_widgets.core.lanes import WIDTH, exp, larger, largest, load, spread, store, total


class Posteriors(NamedTuple):
    """Group g has `weights[first_weight[g]:first_weight[g + 1]]` from node `first_node[g]` on.

    A group's weights sum to its size, and come in whole blocks.
    """

    first_node: Ints
    first_weight: Ints
    weights: Floats
    #: The nodes on standard normal axes, and as traits: θ = root z, plus `origin` on the first.
    z: Floats
    theta: Floats
    root: Floats
    origin: float
    #: Each group's prior mean on the first axis.
    means: Floats

    def traits(self, sizes: Floats) -> tuple[Floats, Floats]:
        """Each group's posterior mean [group, trait] and covariance [group, trait, trait]."""
        root, terms = self.root, (moments(self, self.weights) / sizes).T
        means, products = terms[:, : len(root)], terms[:, len(root) :].reshape(-1, *root.shape)
        covariances = products + np.eye(len(root)) - means[:, :, None] * means[:, None]
        means = means @ root.T
        means[:, 0] += self.origin + root[0, 0] * self.means
        return means, (covariances.reshape(len(means), -1) @ np.kron(root, root).T).reshape(
            products.shape
        )

    def left_out(self, groups: Ints, variants: Ints, scores: Ints, chances: Floats) -> Floats:
        """Take one answer out of each of these groups' posteriors, and average over what is left.

        `chances` is [variant, category, node]. The result has a row for each answer: the mean of
        each category's chance, and then of each trait.
        """
        means = np.empty((len(groups), chances.shape[1] + len(self.theta)))
        _fill_left_out(
            groups, variants, scores, self.first_node, self.first_weight, self.weights, chances,
            self.theta, np.empty(self.theta.shape[1]), means,
        )  # fmt: skip
        return means


@inlined
def _highest(logs: Floats, first: int, width: int) -> float:
    highest = logs[first]
    for node in range(first + 1, first + width):
        highest = max(highest, logs[node])
    return highest


@inner
def posteriors(
    groups: Groups, nodes: Nodes, theta: Floats, root: Floats, origin: float, means: Floats,
    table: Floats, one_peak: bool,
) -> tuple[float, Posteriors]:  # fmt: skip
    """The log of all groups' marginal likelihood, and their posteriors.

    The nodes' log weights hold all of the log density that the groups share. Where every density
    has `one_peak`, only the nodes round it are worked out.
    """
    _, sizes, totals, _, first_listed, listed, _ = groups
    z, start, width, negligible = nodes
    log_marginal, n_nodes, stride = 0.0, len(start), max(width, WIDTH)
    first_node, first_weight = np.empty(len(sizes), np.int64), np.zeros(len(sizes) + 1, np.int64)
    logs, weights = np.empty(n_nodes), np.empty(len(sizes) * min(48 * width, n_nodes) + n_nodes)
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
            kept, weights = weights, np.empty(2 * len(weights))
            for place in range(0, offset + low, WIDTH):
                store(weights, place, load(kept, place))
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
    return log_marginal, Posteriors(
        first_node, first_weight, weights[: first_weight[-1]], z, theta, root, origin, means
    )


@inner
def mass(groups: Groups, of: Posteriors, weights: Floats, factors: Floats, by_row: bool) -> Floats:
    """Sum `weights` at each node over those who list each row, if `by_row`, and last over all.

    If there are `factors`, each group's weights are multiplied by one.
    """
    first_listed, listed, first_node, first_weight = (
        groups.first_listed,
        groups.listed,
        of.first_node,
        of.first_weight,
    )
    everybody = groups.n_rows * by_row
    sums = np.zeros((everybody + 1, of.z.shape[1]))
    for group in range(len(first_node)):
        factor, node = factors[group] if len(factors) else 1.0, first_node[group]
        first, end = (
            np.uint64(first_listed[group]),
            np.uint64(first_listed[group + (everybody > 0)]),
        )
        for place in range(first_weight[group], first_weight[group + 1], WIDTH):
            block = load(weights, place) * factor
            store(sums, (everybody, node), load(sums, (everybody, node)) + block)
            for position in range(first, end):
                cell = listed[position], node
                store(sums, cell, load(sums, cell) + block)
            node += WIDTH
    return sums


@inlined
def _term(z: Floats, node: int, mean: float, one: int, other: int) -> Any:
    """ε of one axis or, if there is another, their product less its prior mean."""
    value = load(z, (one, node)) - mean * (one == 0)
    if other < 0:
        return value
    return value * (load(z, (other, node)) - mean * (other == 0)) - 1.0 * (one == other)


@kernel
def moments(of: Posteriors, weights: Floats) -> Floats:
    """Each group's weighted sums [term, group] of the terms ε and εεᵀ − 1, for ε = z − mean."""
    first_node, first_weight, z, means = of.first_node, of.first_weight, of.z, of.means
    table = np.empty((len(z) * (len(z) + 1), len(means)))
    for term in range(len(table)):
        one, other = term % len(z), term // len(z) - 1
        for group in range(len(means)):
            sums, node = spread(0.0), first_node[group]
            for place in range(first_weight[group], first_weight[group + 1], WIDTH):
                sums += load(weights, place) * _term(z, node, means[group], one, other)
                node += WIDTH
            table[term, group] = total(sums)
    return table


@inner
def tilted(groups: Groups, of: Posteriors, term: int, sums: Floats) -> Floats:
    """The weights times a term less its mean. Sums with these are covariances with the term."""
    first_node, first_weight, weights, z, means = (
        of.first_node,
        of.first_weight,
        of.weights,
        of.z,
        of.means,
    )
    one, other, sizes, products = (
        term % len(z),
        term // len(z) - 1,
        groups.sizes,
        np.empty(len(weights)),
    )
    for group in range(len(means)):
        centre, node = sums[term, group] / sizes[group], first_node[group]
        for place in range(first_weight[group], first_weight[group + 1], WIDTH):
            value = _term(z, node, means[group], one, other) - centre
            store(products, place, load(weights, place) * value)
            node += WIDTH
    return products


@inner
def row_sum(table: Floats, row: int) -> float:
    summed = 0.0
    for column in range(table.shape[1]):
        summed += table[row, column]
    return summed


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
