"""The items' scores over a posterior: their mean, and their covariance.

That covariance is the information which is missing because θ is not observed.
"""

from collections.abc import Iterator
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints, inlined, inner, kernel
from eirm_widgets.core.integration.groups import Groups
from eirm_widgets.core.integration.posterior import Posteriors
from eirm_widgets.core.lanes import WIDTH, load, spread, store, total
from eirm_widgets.core.stopping import stop_if_asked
from eirm_widgets.core.threads import slices

#: Numbers in the table of posterior means that is multiplied out at one time.
BATCH = 1 << 16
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


def missing_information(
    groups: Groups, posteriors: Posteriors, scores: Scores, mass: Floats
) -> Floats:
    missing = products_of_means(groups, posteriors, scores)
    # Every part is added to `half`, which with its transpose makes the mean products.
    if len(scores.usual):
        summed = scores.usual * (mass[-1] / 2)
        if len(groups.listed):
            _add_by_node(scores.first, scores.targets, mass, scores.derivatives, summed)
        half = summed @ scores.usual.T
    else:
        half = np.zeros((scores.size, scores.size))
    if len(groups.listed):
        arrays = (*groups.listers(), *_arrays(groups, posteriors, scores))
        together, met = np.zeros_like(mass), np.zeros(groups.n_rows, bool)
        n_pairs = len(groups.listed) ** 2 // len(groups.sizes) + 8 * scores.size**2
        for rows in slices(groups.n_rows, 1 + PAIRING * groups.n_rows // n_pairs):
            stop_if_asked()
            _add_pairs(rows.start, rows.stop, *arrays, together, met, half)
    np.subtract(half, missing, out=missing)
    missing += half.T
    return missing


def products_of_means(groups: Groups, posteriors: Posteriors, scores: Scores) -> Floats:
    """Sum over persons the outer product of their posterior mean score."""
    n_listed = len(groups.listed) * len(scores.derivatives) / max(groups.n_rows, 1)
    if len(scores.usual) or scores.size * len(groups.sizes) <= SPARSE * n_listed:
        return reduce(
            iadd, (means.T @ means for _, means in mean_scores(groups, posteriors, scores))
        )
    most = np.diff(groups.first_listed).max() * np.diff(scores.first).max(initial=0)
    scratch, half = (np.empty(most, np.int64), np.empty(most)), np.zeros((scores.size, scores.size))
    _add_sparse_products(groups.sizes, *_arrays(groups, posteriors, scores), *scratch, half)
    return half + half.T


def mean_scores(
    groups: Groups, posteriors: Posteriors, scores: Scores
) -> Iterator[tuple[slice, Floats]]:
    """A few groups at a time, their posterior mean scores times the root of their size."""
    n_nodes = scores.derivatives.shape[1]
    for part in slices(len(groups.sizes), max(256, BATCH // max(scores.size, n_nodes))):
        stop_if_asked()
        if len(scores.usual):
            weights = np.zeros((part.stop - part.start, n_nodes))
            low, high = _lay_out(part.start, groups.sizes, *posteriors[:3], weights)
            means = weights[:, low:high] @ scores.usual[:, low:high].T
        else:
            means = np.zeros((part.stop - part.start, scores.size))
        if len(groups.listed):
            _add_listed_means(part.start, groups.sizes, *_arrays(groups, posteriors, scores), means)
        yield part, means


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


@inner
def add_total(scores: Scores, mass: Floats, sums: Floats) -> None:
    """Add each parameter's score, weighted by the `mass` of those who list each row."""
    first, targets, derivatives, usual, _ = scores
    for parameter in range(len(usual)):
        sums[parameter] += _dot(mass, len(mass) - 1, usual, parameter)
    for row in range(len(first) - 1):
        for line in range(first[row], first[row + 1]):
            sums[targets[line]] += _dot(mass, row, derivatives, line)


@kernel
def _add_by_node(
    first: Ints, targets: Ints, mass: Floats, derivatives: Floats, sums: Floats
) -> None:
    for row in range(len(first) - 1):
        for line in range(first[row], first[row + 1]):
            for node in range(0, derivatives.shape[1], WIDTH):
                part = load(mass, (row, node)) * load(derivatives, (line, node))
                store(sums, (targets[line], node), load(sums, (targets[line], node)) + part)


@kernel
def _add_pairs(
    first_row: int, end_row: int, first_lister: Ints, listers: Ints, first_listed: Ints,
    listed: Ints, first_node: Ints, first_weight: Ints, weights: Floats, first: Ints,
    targets: Ints, derivatives: Floats, together: Floats, met: Ints, half: Floats,
) -> None:  # fmt: skip
    """Add the mean products over the groups that list both one of the rows and a row up to it."""
    for row in range(first_row, end_row):
        low, high = derivatives.shape[1], 0
        for lister in range(first_lister[row], first_lister[row + 1]):
            group = listers[lister]
            start = end = np.uint64(first_listed[group])
            while end < np.uint64(first_listed[group + 1]) and listed[end] <= row:
                met[np.uint32(listed[end])] = True
                end += np.uint64(1)
            node = first_node[group]
            low = min(low, node)
            for place in range(first_weight[group], first_weight[group + 1], WIDTH):
                block = load(weights, place)
                for position in range(start, end):
                    cell = listed[position], node
                    store(together, cell, load(together, cell) + block)
                node += WIDTH
            high = max(high, node)
        for other in range(row + 1):
            if not met[other]:
                continue
            met[other], share = False, 0.5 if other == row else 1.0
            for mine in range(first[row], first[row + 1]):
                for theirs in range(first[other], first[other + 1]):
                    sums = spread(0.0)
                    for node in range(low, high, WIDTH):
                        both = load(derivatives, (mine, node)) * load(derivatives, (theirs, node))
                        sums += both * load(together, (other, node))
                    half[targets[mine], targets[theirs]] += share * total(sums)
            for node in range(low, high, WIDTH):
                store(together, (other, node), spread(0.0))


@kernel
def _lay_out(
    first: int, sizes: Floats, first_node: Ints, first_weight: Ints, weights: Floats, table: Floats
) -> tuple[int, int]:
    """Fill a row with each group's weights over the root of its size, and give the nodes used."""
    low, high = table.shape[1], 0
    for index in range(len(table)):
        group = first + index
        node, scale = first_node[group], 1 / np.sqrt(sizes[group])
        low = min(low, node)
        for place in range(first_weight[group], first_weight[group + 1], WIDTH):
            store(table, (index, node), load(weights, place) * scale)
            node += WIDTH
        high = max(high, node)
    return low, high


@inlined
def _weighted_sum(
    line: int, node: int, first: int, end: int, weights: Floats, derivatives: Floats
) -> float:
    sums = spread(0.0)
    for place in range(first, end, WIDTH):
        sums += load(weights, place) * load(derivatives, (line, node + place - first))
    return total(sums)


@kernel
def _add_listed_means(
    first_group: int, sizes: Floats, first_listed: Ints, listed: Ints, first_node: Ints,
    first_weight: Ints, weights: Floats, first: Ints, targets: Ints, derivatives: Floats,
    means: Floats,
) -> None:  # fmt: skip
    for index in range(len(means)):
        group = first_group + index
        scale = 1 / np.sqrt(sizes[group])
        node, start, end = first_node[group], first_weight[group], first_weight[group + 1]
        for position in range(first_listed[group], first_listed[group + 1]):
            row = np.uint32(listed[position])
            for line in range(np.uint64(first[row]), np.uint64(first[row + 1])):
                summed = _weighted_sum(line, node, start, end, weights, derivatives)
                means[index, np.uint64(targets[line])] += scale * summed


@kernel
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
