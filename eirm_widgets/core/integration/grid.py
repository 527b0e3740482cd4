"""The one rule for the nodes on which the traits are integrated out.

The trapezoid rule on equally spaced nodes misses a bell of SD s by about exp(−2π²s²/h²) at spacing
h. So the spacing follows the narrowest posterior that the test can give.
"""

import math
from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Floats, inner, kernel
from eirm_widgets.core.lanes import WIDTH

#: Beyond this, the rule's error is below that of rounding.
MOST_ACCURACY = 33.0
#: With several traits the spacing gives way, so that a grid has at most about so many nodes.
MOST_NODES = 150_000
#: What a grid learns: the narrowest feature of the answers' likelihood, as 1 / SD² on the scale of
#: η; how much further the nodes go than a normal tail needs; and how many more times it may get
#: coarser, as without a limit it could swing for ever.
PRECISION, STRETCH, MAY_COARSEN = range(3)


class Nodes(NamedTuple):
    """Independent standard normal axes, of which the first changes slowest."""

    z: Floats  # [axis, node]
    #: The log of each node's volume, times the normal density on all axes but the first.
    log_weights: Floats
    #: How many nodes share a value on the first axis.
    width: int
    #: A posterior is not visited where its log is this far below its peak.
    negligible: float


class Grid(NamedTuple):
    """A rule for nodes, which tightens as the likelihood learns what it needs."""

    learnt: Floats
    #: Minus the log of the relative error that the spacing may cause, and that the tails may.
    accuracy: float
    negligible: float
    #: How much the steepest item counts. Its curves have complex poles as near as π / steepness.
    steepness_weight: float

    @classmethod
    def tight(cls, precision: float, accuracy: float = 30.0, negligible: float = 28.0) -> "Grid":
        return cls(np.array([precision, 1.0, 2.0]), accuracy, negligible, 1.0)

    @classmethod
    def thrifty(cls, precision: float, n_persons: float) -> "Grid":
        """For where each person costs a pass over the nodes: no finer than their number needs."""
        return cls(np.array([precision, 1.0, 2.0]), 16.3, max(17.0, 8 + math.log(n_persons)), 0.25)

    def finer(self) -> "Grid":
        """With a third more nodes on each axis, and longer tails."""
        learnt = self.learnt.copy()
        learnt[MAY_COARSEN] = 0
        return Grid(learnt, self.accuracy / 0.75**2, self.negligible + 4, self.steepness_weight)


@kernel
def nodes_of(grid: Grid, loadings: Floats, farthest_mean: float) -> Nodes:
    """`loadings` are the most that a step of 1 along each axis moves any η.

    The persons' means lie on the first axis, up to `farthest_mean` from 0.
    """
    n_axes, precision, smallest = len(loadings), grid.learnt[PRECISION], 1.0
    for loading in loadings:
        smallest = min(smallest, precision * loading**2 + 1e-30)
    # The derivatives in a variance near 0 are small differences, so they need more digits.
    accuracy = max(min(grid.accuracy - math.log(smallest), MOST_ACCURACY), grid.accuracy)
    negligible = max(min(grid.negligible - math.log(smallest), MOST_ACCURACY), grid.negligible)
    reach = grid.learnt[STRETCH] * (math.sqrt(2 * negligible) + 0.9)
    resolution, spacings, counts = (
        math.pi * math.sqrt(2 / accuracy),
        np.empty(n_axes),
        np.empty(n_axes),
    )
    excess = 1 / MOST_NODES
    for axis in range(n_axes):
        spacings[axis] = resolution / math.sqrt(1 + precision * loadings[axis] ** 2)
        counts[axis] = 2 * (reach + farthest_mean * (axis == 0)) / spacings[axis]
        excess *= counts[axis] * resolution
    coarser = excess ** (1 / n_axes) if excess > 1 and n_axes > 1 else 1.0
    n_nodes, log_volume = 1, 0.0
    for axis in range(n_axes):
        size = int(counts[axis] / coarser) + 2
        size -= size % -WIDTH if axis == n_axes - 1 else 0
        counts[axis], spacings[axis], n_nodes = size, spacings[axis] * coarser, n_nodes * size
        log_volume += math.log(spacings[axis] / math.sqrt(2 * math.pi))

    z, log_weights = np.empty((n_axes, n_nodes)), np.empty(n_nodes)
    for node in range(n_nodes):
        rest, log_weights[node] = node, log_volume
        for axis in range(n_axes - 1, 0, -1):
            rest, place = divmod(rest, int(counts[axis]))
            z[axis, node] = (place - (counts[axis] - 1) / 2) * spacings[axis]
            log_weights[node] -= z[axis, node] ** 2 / 2
        z[0, node] = (rest - (counts[0] - 1) / 2) * spacings[0]
    return Nodes(z, log_weights, n_nodes // int(counts[0]), negligible)


@inner
def was_fine_enough(grid: Grid, information: float, steepness: float) -> bool:
    """Whether the last nodes were. The next ones will be.

    `information` is the most that the test gives anybody, and `steepness` the fastest that any log
    odds change with η.
    """
    needed, learnt = information + grid.steepness_weight * steepness**2, grid.learnt
    if needed > 1.15 * learnt[PRECISION]:
        learnt[PRECISION] = needed
        return False
    if needed < 0.6 * learnt[PRECISION] and learnt[MAY_COARSEN]:
        learnt[PRECISION], learnt[MAY_COARSEN] = needed, learnt[MAY_COARSEN] - 1
    return True


@inner
def was_wide_enough(grid: Grid, nodes: Nodes, mass: Floats) -> bool:
    """Whether the last nodes held everybody's mass, its last row. If not, the next go further."""
    n_nodes, width, at_edge, whole = mass.shape[1], nodes.width, 0.0, 0.0
    for node in range(n_nodes):
        is_edge = node < width or node >= n_nodes - width or (width > 1 and (node + 1) % width < 2)
        at_edge, whole = at_edge + mass[-1, node] * is_edge, whole + mass[-1, node]
    if at_edge > whole * math.exp(-nodes.negligible):
        grid.learnt[STRETCH] *= 1.2
        return False
    return True
