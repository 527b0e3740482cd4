"""The posterior pass in `core/lanes.py`'s vectors, beside the same steps in plain numba loops."""

from functools import partial
from unittest.mock import patch

import numba
import numpy as np

import eirm_widgets as ew
from benchmarks.measuring import duration, heading, row, seconds
from eirm_widgets.core.integration import posterior
from eirm_widgets.core.lanes import WIDTH

#: The model, persons, items and the share of answers that is missing.
CASES = (
    ("pcm", 5000, 40, 0.3), ("gpcm", 1000, 10, 0), ("gpcm", 5000, 40, 0), ("grm", 5000, 40, 0),
)  # fmt: skip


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


def last_pass(model, n_persons, n_items, missing):
    """The kernel's arguments for the largest block, at the estimates."""
    random = np.random.default_rng(0)
    answers = ew.simulate(
        steps=random.normal(size=(n_items, 3)), n_persons=n_persons, seed=0
    ).answers
    data = ew.Responses(answers.mask(random.random(answers.shape) < missing))
    fit = ew.fit(data, model)
    with patch.object(posterior, "_fill_posteriors", wraps=posterior._fill_posteriors) as kernel:
        list(fit.solution.objective.likelihood.integrals(fit.solution.parameters))
    inputs = max((call.args for call in kernel.call_args_list), key=lambda each: len(each[2]))
    return (*inputs[:-1], np.empty(len(inputs[2]) * len(inputs[7])))


def agreeing_passes(*case):
    """Both passes, ready to run, once they have given the same weights."""
    arguments, results = last_pass(*case), []
    passes = [partial(each, *arguments) for each in (posterior._fill_posteriors, plain_posteriors)]
    for run in passes:
        results.append(np.append(run(), arguments[-1][: arguments[-2][-1]]))
    np.testing.assert_allclose(*results, rtol=1e-9, atol=1e-100)
    return passes


def main():
    heading("One block's posterior pass", "Model", "Data", "Lanes", "Plain loops", "Ratio")
    for model, n_persons, n_items, missing in CASES:
        lanes, loops = map(seconds, agreeing_passes(model, n_persons, n_items, missing))
        data = f"{n_persons:,} × {n_items}" + f", {missing:.0%} missing" * bool(missing)
        row(model, data, duration(lanes), duration(loops), f"{loops / lanes:.1f}×")
