"""The posterior pass in `core/lanes.py`'s vectors, beside the same steps in plain numba loops."""

from functools import partial

import numba
import numpy as np
from scipy.special import log_softmax

from benchmarks.measuring import duration, heading, row, seconds
from eirm_widgets.core.integration import posterior
from eirm_widgets.core.integration.grid import Nodes
from eirm_widgets.core.integration.groups import NO_USUAL, Groups
from eirm_widgets.core.lanes import WIDTH


@numba.njit(error_model="numpy", fastmath={"reassoc", "contract"})
def plain_posteriors(
    totals, means, sizes, first_listed, listed, z, theta, start, table, width, negligible,
    one_peak, logs, first_node, first_weight, weights,
):  # fmt: skip
    """With the same windows. Unsigned indices and inner loops over nodes let numba vectorise."""
    log_marginal, n_nodes, stride = 0.0, len(start), max(width, WIDTH)
    low, high = 0, n_nodes
    for group in range(len(sizes)):
        if not one_peak:
            low, high = 0, n_nodes
        top, first, end = -np.inf, low, high
        while True:
            nodes = range(np.uint64(first), np.uint64(end))
            for node in nodes:
                logs[node] = start[node] - 0.5 * (z[0, node] - means[group]) ** 2
            for trait in range(totals.shape[1]):
                for node in nodes:
                    logs[node] += theta[trait, node] * totals[group, trait]
            for position in range(first_listed[group], first_listed[group + 1]):
                line = np.uint64(listed[position])
                for node in nodes:
                    logs[node] += table[line, node]
            for node in nodes:
                top = max(top, logs[node])
            floor = top - negligible
            if low > 0 and _highest(logs, low, width) > floor:
                first, end, low = low - stride, low, low - stride
            elif high < n_nodes and _highest(logs, high - width, width) > floor:
                first, end, high = high, high + stride, high + stride
            else:
                break
        while high - low > WIDTH and _highest(logs, low, WIDTH) < floor:
            low += WIDTH
        while high - low > WIDTH and _highest(logs, high - WIDTH, WIDTH) < floor:
            high -= WIDTH
        place, area = np.uint64(first_weight[group]), 0.0
        first_node[group], first_weight[group + 1] = low, first_weight[group] + high - low
        for node in range(np.uint64(high - low)):
            weights[place + node] = np.exp(logs[np.uint64(low) + node] - top)
            area += weights[place + node]
        log_marginal += sizes[group] * (top + np.log(area))
        scale = sizes[group] / area
        for node in range(np.uint64(high - low)):
            weights[place + node] *= scale
        low, high = low - low % width, high - high % -width
    return log_marginal


@numba.njit(forceinline=True)
def _highest(logs, first, width):
    highest = logs[first]
    for node in range(first + 1, first + width):
        highest = max(highest, logs[node])
    return highest


@numba.njit
def _in_lanes(groups, nodes, means, table):
    value, found = posterior.posteriors(groups, nodes, nodes.z, np.eye(1), 0.0, means, table, True)
    return value, found.weights


def agreeing_passes(n_persons, n_items, n_nodes):
    """Both passes over partial credit answers, ready to run, once they have agreed."""
    random, z = np.random.default_rng(0), np.linspace(-7, 7, n_nodes)[None]
    sums = np.pad(random.normal(size=(n_items, 3)), ((0, 0), (1, 0))).cumsum(axis=1)
    logits = np.arange(4)[:, None] * z - sums[..., None]
    table = log_softmax(logits, axis=1).reshape(-1, n_nodes)
    theta = np.sort(random.normal(size=n_persons))[:, None, None]
    scores = (theta * np.arange(4) - sums + random.gumbel(size=(n_persons, *sums.shape))).argmax(2)
    listed, first = (scores + 4 * np.arange(n_items)).ravel(), np.arange(n_persons + 1) * n_items
    sizes, means, none = np.ones(n_persons), np.zeros(n_persons), np.empty((n_persons, 0))
    groups = Groups(len(table), sizes, none, none, first, listed, NO_USUAL)
    nodes = Nodes(z, np.zeros(n_nodes), 1, 17.0)
    weights, ends = np.empty(n_persons * n_nodes), np.zeros(n_persons + 1, np.int64)
    lanes = partial(_in_lanes, groups, nodes, means, table)
    loops = partial(
        plain_posteriors, none, means, sizes, first, listed, z, z, nodes.log_weights, table, 1,
        nodes.negligible, True, np.empty(n_nodes), ends.copy(), ends, weights,
    )  # fmt: skip
    np.testing.assert_allclose(
        np.append(*lanes()), np.append(loops(), weights[: ends[-1]]), rtol=1e-9, atol=1e-100
    )
    return lanes, loops


def main():
    heading("One pass over the posteriors", "Data", "Nodes", "Lanes", "Plain loops", "Ratio")
    for n_persons, n_items, n_nodes in ((1000, 10, 48), (5000, 40, 96), (5000, 150, 160)):
        lanes, loops = map(seconds, agreeing_passes(n_persons, n_items, n_nodes))
        data = f"{n_persons:,} × {n_items}"
        row(data, n_nodes, duration(lanes), duration(loops), f"{loops / lanes:.1f}×")
