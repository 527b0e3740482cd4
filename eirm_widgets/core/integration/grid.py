"""The one rule for the nodes on which the traits are integrated out.

The trapezoid rule on equally spaced nodes misses a bell of SD s by about exp(−2π²s²/h²) at spacing
h. So the spacing follows the narrowest posterior that the test can give.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Floats
from eirm_widgets.core.lanes import WIDTH

#: Beyond this, the rule's error is below that of rounding.
MOST_ACCURACY = 33.0
#: With several traits the spacing gives way, so that a grid has at most about so many nodes.
MOST_NODES = 150_000


class Nodes(NamedTuple):
    """Independent standard normal axes, of which the first changes slowest."""

    z: Floats  # [axis, node]
    #: The log of each node's volume, times the normal density on all axes but the first.
    log_weights: Floats
    #: How many nodes share a value on the first axis.
    width: int
    #: A posterior is not visited where its log is this far below its peak.
    negligible: float


@dataclass
class Grid:
    """A rule for nodes, which tightens as the likelihood learns what it needs."""

    #: The narrowest feature of the answers' likelihood, as 1 / SD² on the scale of η.
    precision: float
    #: Minus the log of the relative error that the spacing may cause, and that the tails may.
    accuracy: float = 30.0
    negligible: float = 28.0
    #: How much the steepest item counts. Its curves have complex poles as near as π / steepness.
    steepness_weight: float = 1.0
    #: How much further the nodes go than a normal tail needs.
    stretch: float = 1.0
    #: How many more times the grid may get coarser. Without a limit it could swing for ever.
    may_coarsen: int = 2

    @classmethod
    def thrifty(cls, precision: float, n_persons: float) -> "Grid":
        """For where each person costs a pass over the nodes: no finer than their number needs."""
        return cls(precision, 16.3, max(17.0, 8 + math.log(n_persons)), steepness_weight=0.25)

    def nodes(self, loadings: Sequence[float], farthest_mean: float = 0.0) -> Nodes:
        """`loadings` are the most that a step of 1 along each axis moves any η.

        The persons' means lie on the first axis, up to `farthest_mean` from 0.
        """
        precisions = [self.precision * loading**2 for loading in loadings]
        # The derivatives in a variance near 0 are small differences, so they need more digits.
        extra = -math.log(min(max(min(precisions), 1e-30), 1.0))
        accuracy = max(min(self.accuracy + extra, MOST_ACCURACY), self.accuracy)
        negligible = max(min(self.negligible + extra, MOST_ACCURACY), self.negligible)
        reach = self.stretch * (math.sqrt(2 * negligible) + 0.9)
        reaches = [reach + farthest_mean, *[reach] * (len(loadings) - 1)]
        resolution = math.pi * math.sqrt(2 / accuracy)
        spacings = [resolution / math.sqrt(1 + precision) for precision in precisions]
        counts = [2 * half / spacing for half, spacing in zip(reaches, spacings, strict=True)]
        excess = math.prod(counts) * resolution ** len(counts) / MOST_NODES
        coarser = excess ** (1 / len(counts)) if excess > 1 and len(counts) > 1 else 1.0
        sizes = [int(count / coarser) + 2 for count in counts]
        sizes[-1] -= sizes[-1] % -WIDTH
        axes = [
            np.arange((1 - size) / 2, size / 2) * (spacing * coarser)
            for size, spacing in zip(sizes, spacings, strict=True)
        ]
        log_volume = math.log(math.prod(spacings) * (coarser / math.sqrt(math.tau)) ** len(axes))
        if len(axes) == 1:
            return Nodes(axes[0][None], np.full(sizes[0], log_volume), 1, negligible)
        z = np.array(np.meshgrid(*axes, indexing="ij")).reshape(len(axes), -1)
        return Nodes(z, log_volume - (z[1:] ** 2).sum(axis=0) / 2, math.prod(sizes[1:]), negligible)

    def suits(self, information: float, steepness: float) -> bool:
        """Whether the last nodes were fine enough. The next ones will be.

        `information` is the most that the test gives anybody, and `steepness` the fastest that any
        log odds change with η.
        """
        needed = information + self.steepness_weight * steepness**2
        if needed > 1.15 * self.precision:
            self.precision = needed
            return False
        if needed < 0.6 * self.precision and self.may_coarsen:
            self.precision, self.may_coarsen = needed, self.may_coarsen - 1
        return True

    def holds(self, nodes: Nodes, mass: Floats, n_persons: float) -> bool:
        """Whether the last nodes went far enough for everybody's `mass`. The next go further."""
        if nodes.width == 1:
            at_edge = mass[0] + mass[-1]
        else:
            rows = mass.reshape(-1, nodes.width)
            at_edge = rows[[0, -1]].sum() + rows[:, [0, -1]].sum()
        if at_edge > n_persons * math.exp(-nodes.negligible):
            self.stretch *= 1.2
            return False
        return True

    def finer(self) -> "Grid":
        """With a third more nodes on each axis, and longer tails."""
        accuracy, negligible = self.accuracy / 0.75**2, self.negligible + 4
        return Grid(self.precision, accuracy, negligible, self.steepness_weight, self.stretch, 0)
