"""The items' scores over a posterior: their mean, and their covariance.

That covariance is the information which is missing because θ is not observed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Flags, Floats, Ints, in_place, inlined, inner_in_place
from eirm_widgets.core.integration.groups import Groups
from eirm_widgets.core.integration.posterior import Posteriors
from eirm_widgets.core.lanes import WIDTH, aligned, load, spread, store, total, zeros
from eirm_widgets.core.stopping import stop_if_asked
from eirm_widgets.core.threads import in_parallel, slices

#: Numbers in the table of posterior means that is multiplied out at one time.
BATCH = 1 << 16
#: Rows of a product that a thread works out at one time.
ROWS = 256
#: The table's rows are padded to whole multiples of this.
STRIP = 4 * WIDTH
#: With this many times more parameters than a group bears on, its zeros are not worth multiplying.
SPARSE = 6
#: About how many pairs of listed rows are visited between two chances to stop.
PAIRING = 1 << 23


class Scores(NamedTuple):
    """A group's score at each node: `usual` [parameter, node] + the `derivatives` that it lists.

    Row r of the groups owns the derivatives from `first[r]`, and each adds to one of its `targets`.
    """

    first: Ints
    targets: Ints
    derivatives: Floats
    #: It has no rows if the groups list all their answers.
    usual: Floats
    size: int


def subtract_missing(
    groups: Groups, posteriors: Posteriors, scores: Scores, mass: Floats, information: Floats
) -> None:
    n_nodes = mass.shape[1]
    if len(scores.usual) and not len(groups.listed) and n_nodes <= max(ROWS, scores.size):
        # All have the same scores at a node, so the covariances can be summed among the nodes.
        among_nodes = np.zeros((n_nodes, n_nodes))
        _subtract_covariances(groups.sizes, *posteriors[:3], among_nodes)
        _add_product(scores.usual.dot(among_nodes), scores.usual, information)
        return
    add_products_of_means(groups, posteriors, scores, information)
    half = np.zeros((scores.size, scores.size))
    # Every part is added to `half`, which with its transpose makes the mean products.
    if len(scores.usual):
        summed = scores.usual * (mass[-1] / 2)
        if len(groups.listed):
            _add_by_node(scores.first, scores.targets, mass, scores.derivatives, summed)
        _add_product(summed, scores.usual, half)
    if len(groups.listed):
        arrays = (*groups.listers(), *_arrays(groups, posteriors, scores))
        by_row = zeros(*mass.shape), np.zeros(groups.n_rows, bool)
        by_target = zeros(scores.size, n_nodes), np.zeros(scores.size, bool)
        n_pairs = len(groups.listed) ** 2 // len(groups.sizes) + 8 * scores.size**2
        for rows in slices(groups.n_rows, 1 + PAIRING * groups.n_rows // n_pairs):
            stop_if_asked()
            _add_pairs(rows.start, rows.stop, *arrays, *by_row, *by_target, half)
    _add_with_transpose(half, -1.0, information)


def add_products_of_means(
    groups: Groups, posteriors: Posteriors, scores: Scores, sums: Floats
) -> None:
    """Sum over persons the outer product of their posterior mean score."""
    n_listed, size = len(groups.listed) * len(scores.derivatives), scores.size
    if len(scores.usual) or size * len(groups.sizes) * groups.n_rows <= SPARSE * n_listed:
        for means in mean_scores(groups, posteriors, scores):
            _add_to_corner(means.T.dot(means)[:size], size, sums)
        return
    most = np.diff(groups.first_listed).max() * np.diff(scores.first).max(initial=0)
    scratch, half = (np.empty(most, np.int64), np.empty(most)), np.zeros((size, size))
    _add_sparse_products(groups.sizes, *_arrays(groups, posteriors, scores), *scratch, half)
    _add_with_transpose(half, 1.0, sums)


def mean_scores(groups: Groups, posteriors: Posteriors, scores: Scores) -> Iterator[Floats]:
    """A few groups at a time, their posterior mean scores times the root of their size.

    The rows are padded with 0, and the next groups overwrite them.
    """
    width = scores.size - scores.size % -STRIP
    n_groups, n_nodes = len(groups.sizes), scores.usual.shape[1]
    padded = np.zeros((width, n_nodes if len(scores.usual) else 0))
    padded[: len(scores.usual)] = scores.usual[:, : padded.shape[1]]
    # By strip, node and parameter, so that what a run of groups reads stays in the cache.
    by_strip = padded.reshape(width // STRIP, STRIP, padded.shape[1]).mT
    usual = aligned(padded.size).reshape(by_strip.shape)
    usual[:] = by_strip
    table = zeros(min(n_groups, max(256, BATCH // max(width, 1))), width)
    for part in slices(n_groups, len(table)):
        stop_if_asked()
        means = table[: part.stop - part.start]
        _fill_means(part.start, groups.sizes, *_arrays(groups, posteriors, scores), usual, means)
        yield means


def _add_product(left: Floats, right: Floats, sums: Floats) -> None:
    """Add left × rightᵀ to the first rows and columns of `sums`."""
    if len(left) <= ROWS:
        _add_to_corner(left.dot(right.T), len(right), sums)
        return

    def add(rows: slice) -> None:
        _add_to_corner(left[rows].dot(right.T), len(right), sums[rows])

    list(in_parallel(add, slices(len(left), ROWS)))


def _arrays(
    groups: Groups, posteriors: Posteriors, scores: Scores
) -> tuple[Ints, Ints, Ints, Ints, Floats, Ints, Ints, Floats]:
    return groups.first_listed, groups.listed, *posteriors[:3], *scores[:3]


@inlined
def _dot(left: Floats, left_row: int, right: Floats, right_row: int) -> float:
    sums = spread(0.0)
    for node in range(0, left.shape[1], WIDTH):
        sums += load(left, (left_row, node)) * load(right, (right_row, node))
    return total(sums)


@inner_in_place
def add_total(scores: Scores, mass: Floats, sums: Floats) -> None:
    """Add each parameter's score, weighted by the `mass` of those who list each row."""
    first, targets, derivatives, usual, _ = scores
    for parameter in range(len(usual)):
        sums[parameter] += _dot(mass, len(mass) - 1, usual, parameter)
    for row in range(len(first) - 1):
        for line in range(first[row], first[row + 1]):
            sums[targets[line]] += _dot(mass, row, derivatives, line)


@in_place
def _add_by_node(
    first: Ints, targets: Ints, mass: Floats, derivatives: Floats, sums: Floats
) -> None:
    for row in range(len(first) - 1):
        for line in range(first[row], first[row + 1]):
            for node in range(0, derivatives.shape[1], WIDTH):
                part = load(mass, (row, node)) * load(derivatives, (line, node))
                store(sums, (targets[line], node), load(sums, (targets[line], node)) + part)


@in_place
def _add_pairs(
    first_row: int, end_row: int, first_lister: Ints, listers: Ints, first_listed: Ints,
    listed: Ints, first_node: Ints, first_weight: Ints, weights: Floats, first: Ints,
    targets: Ints, derivatives: Floats, together: Floats, met: Flags, summed: Floats,
    touched: Flags, half: Floats,
) -> None:  # fmt: skip
    """Add the mean products over the groups that list both one of the rows and a row up to it.

    `together` is their mass by that other row, and `summed` their score by parameter.
    """
    for row in range(first_row, end_row):
        low, high = derivatives.shape[1], 0
        for lister in range(first_lister[row], first_lister[row + 1]):
            group = listers[lister]
            start, end = first_weight[group], first_weight[group + 1]
            offset = first_node[group] - start
            low, high = min(low, start + offset), max(high, end + offset)
            positions = range(np.uint64(first_listed[group]), np.uint64(first_listed[group + 1]))
            for position in positions:
                if listed[position] > row:
                    break
                met[np.uint32(listed[position])] = True
                for place in range(start, end, WIDTH):
                    cell = listed[position], place + offset
                    store(together, cell, load(together, cell) + load(weights, place))
        for other in range(row + 1):
            if not met[other]:
                continue
            met[other], share = False, 0.5 if other == row else 1.0
            for line in range(first[other], first[other + 1]):
                target = targets[line]
                touched[target] = True
                for node in range(low, high, WIDTH):
                    part = load(together, (other, node)) * load(derivatives, (line, node))
                    store(summed, (target, node), load(summed, (target, node)) + part * share)
            for node in range(low, high, WIDTH):
                store(together, (other, node), spread(0.0))
        for target in range(len(touched)):
            if not touched[target]:
                continue
            touched[target] = False
            for line in range(first[row], first[row + 1]):
                sums = spread(0.0)
                for node in range(low, high, WIDTH):
                    sums += load(derivatives, (line, node)) * load(summed, (target, node))
                half[targets[line], target] += total(sums)
            for node in range(low, high, WIDTH):
                store(summed, (target, node), spread(0.0))


@in_place
def _subtract_covariances(
    sizes: Floats, first_node: Ints, first_weight: Ints, weights: Floats, sums: Floats
) -> None:
    """Of being at each node [node, node]."""
    for group in range(len(sizes)):
        start, end = first_weight[group], first_weight[group + 1]
        offset = first_node[group] - start
        for place in range(start, end):
            node, share = np.uint64(place + offset), weights[place] / sizes[group]
            for other in range(start, end, WIDTH):
                cell = np.int64(node), other + offset
                store(sums, cell, load(sums, cell) + load(weights, other) * share)
            sums[node, node] -= weights[place]


@in_place
def _add_to_corner(part: Floats, n_columns: int, sums: Floats) -> None:
    for row in range(len(part)):
        for column in range(n_columns):
            sums[row, column] += part[row, column]


@in_place
def _add_with_transpose(half: Floats, sign: float, sums: Floats) -> None:
    # A few rows at a time, so that the columns which are read stay in the cache.
    for first in range(0, len(half), WIDTH):
        for column in range(len(half)):
            for row in range(first, min(first + WIDTH, len(half))):
                sums[row, column] += sign * (half[row, column] + half[column, row])


@inlined
def _weighted_sum(
    line: int, node: int, first: int, end: int, weights: Floats, derivatives: Floats
) -> float:
    sums = spread(0.0)
    for place in range(first, end, WIDTH):
        sums += load(weights, place) * load(derivatives, (line, node + place - first))
    return total(sums)


@in_place
def _fill_means(
    first_group: int, sizes: Floats, first_listed: Ints, listed: Ints, first_node: Ints,
    first_weight: Ints, weights: Floats, first: Ints, targets: Ints, derivatives: Floats,
    usual: Floats, means: Floats,
) -> None:  # fmt: skip
    for strip in range(len(usual)):
        for index in range(len(means)):
            group, column = first_group + index, strip * STRIP
            node, start = first_node[group], first_weight[group]
            # Four sums at once keep the processor's multipliers busy.
            one = two = three = four = spread(0.0)
            for offset in range(min(first_weight[group + 1] - start, usual.shape[1])):
                weight = weights[np.uint64(start + offset)]
                one += load(usual, (strip, node + offset, 0)) * weight
                two += load(usual, (strip, node + offset, WIDTH)) * weight
                three += load(usual, (strip, node + offset, 2 * WIDTH)) * weight
                four += load(usual, (strip, node + offset, 3 * WIDTH)) * weight
            scale = 1 / np.sqrt(sizes[group])
            store(means, (index, column), one * scale)
            store(means, (index, column + WIDTH), two * scale)
            store(means, (index, column + 2 * WIDTH), three * scale)
            store(means, (index, column + 3 * WIDTH), four * scale)
    for index in range(len(means)):
        group = first_group + index
        scale = 1 / np.sqrt(sizes[group])
        node, start, end = first_node[group], first_weight[group], first_weight[group + 1]
        for position in range(first_listed[group], first_listed[group + 1]):
            row = np.uint32(listed[position])
            for line in range(np.uint64(first[row]), np.uint64(first[row + 1])):
                summed = _weighted_sum(line, node, start, end, weights, derivatives)
                means[index, np.uint64(targets[line])] += scale * summed


@in_place
def _add_sparse_products(
    sizes: Floats, first_listed: Ints, listed: Ints, first_node: Ints, first_weight: Ints,
    weights: Floats, first: Ints, targets: Ints, derivatives: Floats, seen: Ints, sums: Floats,
    half: Floats,
) -> None:  # fmt: skip
    for group in range(len(sizes)):
        n_seen = 0
        node, start, end = first_node[group], first_weight[group], first_weight[group + 1]
        for position in range(first_listed[group], first_listed[group + 1]):
            for line in range(first[listed[position]], first[listed[position] + 1]):
                summed = _weighted_sum(line, node, start, end, weights, derivatives)
                mean, mine = summed / sizes[group], targets[line]
                for earlier in range(n_seen):
                    half[mine, seen[earlier]] += mean * sums[earlier]
                half[mine, mine] += 0.5 * mean * summed
                seen[n_seen], sums[n_seen] = mine, summed
                n_seen += 1
