"""The θ at which a likelihood in one trait peaks, with a prior, with Warm's weight, or plain.

The gradient is known at every node, so the highest of several peaks is found, and then placed by
interpolation. The nodes may be unequally spaced.
"""

import numpy as np

from eirm_widgets.core.answers import AnswerList
from eirm_widgets.core.compiled import Floats, Ints, kernel

#: How many nodes the interpolating polynomial passes through.
STENCIL = 8
#: A log likelihood that falls by less than this has levelled off.
LEVEL = 1e-8
#: Below this, information is rounding error.
NO_INFORMATION = 1e-20


def modes(
    answers: AnswerList, means: Floats, precision: float, nodes: Floats, gradients: Floats,
    warm: Floats | None,
) -> Floats:  # fmt: skip
    """[row, (mode, standard error)], from the `gradients` [item, score, node] of the answers.

    `warm` [item, (I, J), node] holds the parts of Warm's J / 2I.
    """
    estimates = np.empty((answers.n_rows, 2))
    parts = np.empty((answers.n_items, 0)) if warm is None else warm.reshape(len(warm), -1)
    _fill_modes(
        answers.first, answers.items, answers.scores, means * precision, precision, nodes,
        np.ascontiguousarray(gradients), np.ascontiguousarray(parts), estimates,
    )  # fmt: skip
    return estimates


@kernel
def _fill_modes(
    first: Ints, items: Ints, scores: Ints, tilts: Floats, precision: float, nodes: Floats,
    gradients: Floats, warm: Floats, estimates: Floats,
) -> None:  # fmt: skip
    gradient, correction = np.empty(len(nodes)), np.zeros(len(nodes))
    sums, polynomial = np.empty(warm.shape[1]), np.empty(STENCIL)
    for row in range(len(tilts)):
        if len(sums) and not _same_items(first, items, row):
            sums[:] = 0.0
            for answer in range(first[row], first[row + 1]):
                parts = warm[items[answer]]
                for cell in range(len(sums)):
                    sums[cell] += parts[cell]
            for node in range(len(nodes)):
                known = sums[node] > NO_INFORMATION
                correction[node] = sums[len(nodes) + node] / (2 * sums[node]) if known else 0.0
        for node in range(len(nodes)):
            gradient[node] = tilts[row] - precision * nodes[node] + correction[node]
        for answer in range(first[row], first[row + 1]):
            term = gradients[items[answer], scores[answer]]
            for node in range(len(nodes)):
                gradient[node] += term[node]
        estimates[row, 0], estimates[row, 1] = _highest_peak(nodes, gradient, polynomial)


@kernel
def _same_items(first: Ints, items: Ints, row: int) -> bool:
    """Whether a row answered just what the one before did."""
    size = first[row + 1] - first[row]
    if row == 0 or first[row] - first[row - 1] != size:
        return False
    differences = 0
    for answer in range(first[row], first[row + 1]):
        differences += items[answer] != items[answer - size]
    return differences == 0


@kernel
def _highest_peak(nodes: Floats, gradient: Floats, polynomial: Floats) -> tuple[float, float]:
    height, best, before = 0.0, -np.inf, -1
    for node in range(len(nodes) - 1):
        left, right, width = gradient[node], gradient[node + 1], nodes[node + 1] - nodes[node]
        if left > 0 >= right:
            peak = height + width * left**2 / (left - right) / 2
            if peak > best:
                best, before = peak, node
        height += width * (left + right) / 2
    if best > max(height, 0.0) + LEVEL:
        return _root(nodes, gradient, before, polynomial)
    if abs(height) <= LEVEL:
        return np.nan, np.nan
    return np.copysign(np.inf, height), np.inf


@kernel
def _root(nodes: Floats, gradient: Floats, before: int, polynomial: Floats) -> tuple[float, float]:
    """Where the gradient is 0 after node `before`, and 1/√curvature there."""
    start = min(max(before + 1 - STENCIL // 2, 0), len(nodes) - STENCIL)
    for at in range(STENCIL):
        polynomial[at] = gradient[start + at]
    for order in range(1, STENCIL):
        for at in range(STENCIL - 1, order - 1, -1):
            span = nodes[start + at] - nodes[start + at - order]
            polynomial[at] = (polynomial[at] - polynomial[at - 1]) / span
    low, high = nodes[before], nodes[before + 1]
    theta = low + (high - low) * gradient[before] / (gradient[before] - gradient[before + 1])
    slope = 0.0
    for _ in range(60):
        value, slope = polynomial[STENCIL - 1], 0.0
        for at in range(STENCIL - 2, -1, -1):
            slope = slope * (theta - nodes[start + at]) + value
            value = value * (theta - nodes[start + at]) + polynomial[at]
        if abs(value) <= 1e-11 * abs(slope):
            break
        low, high = (theta, high) if value > 0 else (low, theta)
        theta -= value / slope
        if not low <= theta <= high:
            theta = (low + high) / 2
    return theta, 1 / np.sqrt(max(-slope, 0.0))
