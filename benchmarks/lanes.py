"""The posterior pass in `core/lanes.py`'s vectors, beside the same steps in plain numba loops."""

from functools import partial

import numba
import numpy as np
from scipy.special import log_softmax

from benchmarks.measuring import duration, heading, row, seconds
from eirm_widgets.core.integration.grid import Nodes
from eirm_widgets.core.integration.groups import NO_USUAL, Groups
from eirm_widgets.core.integration.normal import Normal
from eirm_widgets.core.integration.posterior import posteriors_of
from eirm_widgets.core.lanes import WIDTH


@numba.njit(error_model="numpy", fastmath={"reassoc", "contract"})
def plain_posteriors(
    totals, means, sizes, first_listed, listed, z, theta, shared, table, negligible, logs,
    first_node, first_weight, weights, moments, mass,
):  # fmt: skip
    """With the same windows. Unsigned indices and inner loops over nodes let numba vectorise."""
    log_marginal, n_nodes = 0.0, len(z)
    low, high = 0, n_nodes
    for group in range(len(sizes)):
        top, first, end = -np.inf, low, high
        while True:
            nodes = range(np.uint64(first), np.uint64(end))
            for node in nodes:
                logs[node] = shared[node] - 0.5 * (z[node] - means[group]) ** 2
                logs[node] += theta[node] * totals[group]
            for position in range(first_listed[group], first_listed[group + 1]):
                line = np.uint64(listed[position])
                for node in nodes:
                    logs[node] += table[line, node]
            for node in nodes:
                top = max(top, logs[node])
            floor = top - negligible
            if low > 0 and logs[low] > floor:
                first, end, low = low - WIDTH, low, low - WIDTH
            elif high < n_nodes and logs[high - 1] > floor:
                first, end, high = high, high + WIDTH, high + WIDTH
            else:
                break
        while high - low > WIDTH and _highest(logs, low) < floor:
            low += WIDTH
        while high - low > WIDTH and _highest(logs, high - WIDTH) < floor:
            high -= WIDTH
        nodes, area, linear, square = range(np.uint64(low), np.uint64(high)), 0.0, 0.0, 0.0
        for node in nodes:
            logs[node], deviation = np.exp(logs[node] - top), z[node] - means[group]
            area += logs[node]
            linear += logs[node] * deviation
            square += logs[node] * (deviation * deviation - 1)
        log_marginal += sizes[group] * (top + np.log(area))
        moments[0, group], moments[1, group] = linear / area, square / area
        first_node[group], first_weight[group + 1] = low, first_weight[group] + high - low
        offset, scale = np.uint64(first_weight[group] - low), sizes[group] / area
        for node in nodes:
            weights[offset + node] = logs[node] * scale
            mass[node] += logs[node] * scale
    return log_marginal


@numba.njit(forceinline=True)
def _highest(logs, first):
    highest = logs[first]
    for node in range(first + 1, first + WIDTH):
        highest = max(highest, logs[node])
    return highest


@numba.njit
def lanes_posteriors(groups, nodes, theta, prior, shared, table):
    return posteriors_of(groups, nodes, theta, prior, shared, table, True, False, True)


def agreeing_passes(n_persons, n_items, n_nodes):
    """Both passes over partial credit answers, ready to run, once they have agreed."""
    random, z = np.random.default_rng(0), np.linspace(-7, 7, n_nodes)
    sums = np.pad(random.normal(size=(n_items, 3)), ((0, 0), (1, 0))).cumsum(axis=1)
    logits = np.arange(4)[:, None] * z - sums[..., None]
    table = log_softmax(logits, axis=1).reshape(-1, n_nodes)
    theta = np.sort(random.normal(size=n_persons))[:, None, None]
    scores = (theta * np.arange(4) - sums + random.gumbel(size=(n_persons, *sums.shape))).argmax(2)
    listed, first = (scores + 4 * np.arange(n_items)).ravel(), np.arange(n_persons + 1) * n_items
    listed, sizes, zeros = listed.astype(np.int32), np.ones(n_persons), np.zeros(n_persons)
    groups = Groups(len(table), sizes, zeros, np.empty((n_persons, 0)), first, listed, NO_USUAL)
    nodes, prior, shared = Nodes(z, 0.0, 17.0), Normal(0.0, 1.0, zeros, 0.0, 0.0), z * 0
    weights, ends = np.empty(n_persons * n_nodes), np.zeros(n_persons + 1, np.int64)
    moments, mass = np.empty((2, n_persons)), np.zeros(n_nodes)
    lanes = partial(lanes_posteriors, groups, nodes, z[None], prior, shared[None], table)
    loops = partial(
        plain_posteriors, zeros, zeros, sizes, first, listed, z, z, shared, table,
        nodes.negligible, np.empty(n_nodes), ends.copy(), ends, weights, moments, mass,
    )  # fmt: skip
    (value, posteriors, summed), plain_value = lanes(), loops()
    np.testing.assert_allclose(
        np.hstack([value, posteriors.weights[: ends[-1]], summed[0]]),
        np.hstack([plain_value, weights[: ends[-1]], mass]), rtol=1e-9, atol=1e-100,
    )  # fmt: skip
    np.testing.assert_allclose(posteriors.moments, moments, atol=1e-9)
    return lanes, loops


def main():
    heading("One pass over the posteriors", "Data", "Nodes", "Lanes", "Plain loops", "Ratio")
    for n_persons, n_items, n_nodes in ((1000, 10, 48), (5000, 40, 96), (5000, 150, 160)):
        lanes, loops = map(seconds, agreeing_passes(n_persons, n_items, n_nodes))
        data = f"{n_persons:,} × {n_items}"
        row(data, n_nodes, duration(lanes), duration(loops), f"{loops / lanes:.1f}×")
