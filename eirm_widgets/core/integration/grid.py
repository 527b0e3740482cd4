"""The one rule for the nodes on which the trait is integrated out.

The trapezoid rule on equally spaced nodes misses a bell of SD s by about exp(−2π²s²/h²) at spacing
h. So the spacing follows the narrowest posterior that the test can give.
"""

import math
from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Floats, inner_in_place, plain_or_inner
from eirm_widgets.core.lanes import WIDTH, aligned

#: Beyond this, the rule's error is below that of rounding.
MOST_ACCURACY = 33.0
#: What a grid learns: the narrowest feature of the answers' likelihood, as 1 / SD² on the scale of
#: η; how much further the nodes go than a normal tail needs; and how many more times it may get
#: coarser, as without a limit it could swing for ever.
PRECISION, STRETCH, MAY_COARSEN = range(3)


class Nodes(NamedTuple):
    """Equally spaced values of a standard normal variable, in whole blocks."""

    z: Floats
    #: The log of the spacing over the normal density's constant.
    log_weight: float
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
    def for_fitting(cls, precision: float) -> "Grid":
        """Its error in the deviance is about 1e-11 a person."""
        return cls.tight(precision, 24.0, 23.0)

    @classmethod
    def thrifty(cls, precision: float, n_persons: float) -> "Grid":
        """For where each person costs a pass over the nodes: no finer than their number needs."""
        negligible = max(17.0, 8 + math.log(n_persons))
        return cls(np.array([precision, 1.0, 2.0]), 16.3, negligible, 0.25)

    def finer(self) -> "Grid":
        """With a third more nodes, and longer tails."""
        learnt = self.learnt.copy()
        learnt[MAY_COARSEN] = 0
        return Grid(learnt, self.accuracy / 0.75**2, self.negligible + 4, self.steepness_weight)


@plain_or_inner
def nodes_of(grid: Grid, sd: float, farthest_mean: float) -> Nodes:
    """For a trait with this `sd`, whose means lie up to `farthest_mean` SDs from 0."""
    sharpness = grid.learnt[PRECISION] * sd * sd
    # The derivatives in a variance near 0 are small differences, so they need more digits.
    digits = -math.log(min(1.0, sharpness + 1e-30))
    accuracy = max(min(grid.accuracy + digits, MOST_ACCURACY), grid.accuracy)
    negligible = max(min(grid.negligible + digits, MOST_ACCURACY), grid.negligible)
    reach = grid.learnt[STRETCH] * (math.sqrt(2 * negligible) + 0.9) + farthest_mean
    spacing = math.pi * math.sqrt(2 / accuracy / (1 + sharpness))
    size = int(2 * reach / spacing) + 2
    size -= size % -WIDTH
    z = aligned(size)
    for node in range(size):
        z[node] = (node + (1 - size) / 2) * spacing
    return Nodes(z, math.log(spacing / math.sqrt(2 * math.pi)), negligible)


@inner_in_place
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


@inner_in_place
def was_wide_enough(grid: Grid, nodes: Nodes, share_at_ends: float) -> bool:
    """Whether the last nodes held everybody's mass. If not, the next go further."""
    if share_at_ends > math.exp(-nodes.negligible):
        grid.learnt[STRETCH] *= 1.2
        return False
    return True
