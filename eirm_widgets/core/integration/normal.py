"""The normal distribution of the traits, as a function of a Cholesky factor L.

The covariance is L Lᵀ + floor² × 1. So it is never singular, and the likelihood stays smooth in L
where a variance is 0 or a correlation ±1. The parameters are L's lower triangle, row by row.
"""

import math
from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Floats, inner

#: An SD near the first counts as 0, and one that reaches the second as infinite.
SMALLEST_SD, LARGEST_SD = 1e-4, 60.0
#: One grid serves persons with different means, and its nodes cannot lie more than σ apart.
SMALLEST_RESIDUAL_SD = 3e-3


class Normal(NamedTuple):
    """One trait: θ = origin + sd × z, where a group's z is its mean plus a standard normal ε."""

    origin: float
    sd: float
    means: Floats  # [group]
    farthest_mean: float
    #: The score of L is this times ε² − 1.
    score: float


@inner
def normal_of(
    cholesky: float, floor: float, covariates: Floats, parameters: Floats, first_coefficient: int
) -> Normal:
    sd, means = math.hypot(cholesky, floor), np.zeros(len(covariates))
    lowest, highest = np.inf, -np.inf
    for group in range(len(means)):
        for column in range(covariates.shape[1]):
            means[group] += covariates[group, column] * parameters[first_coefficient + column]
        lowest, highest = min(lowest, means[group]), max(highest, means[group])
    origin = (lowest + highest) / 2
    for group in range(len(means)):
        means[group] = (means[group] - origin) / sd
    return Normal(origin, sd, means, (highest - origin) / sd, cholesky / (sd * sd))


def lower_triangle(values: Floats) -> Floats:
    """The square table with these values in its lower triangle."""
    size = int((2 * len(values)) ** 0.5)
    table = np.zeros((size, size))
    table[np.tri(size, dtype=bool)] = values
    return table
