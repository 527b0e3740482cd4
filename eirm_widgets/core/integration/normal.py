"""The normal distribution of the traits, as a function of a Cholesky factor L.

The covariance is L Lᵀ + floor² × 1. So it is never singular, and the likelihood stays smooth in L
where a variance is 0 or a correlation ±1. The parameters are L's lower triangle, row by row.
"""

from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Floats, inner

#: An SD near the first counts as 0, and one that reaches the second as infinite.
SMALLEST_SD, LARGEST_SD = 1e-4, 60.0
#: One grid serves persons with different means, and its nodes cannot lie more than σ apart.
SMALLEST_RESIDUAL_SD = 3e-3


class Normal(NamedTuple):
    """θ = mean + root ε. The root is upper triangular, so the first trait's mean moves one axis."""

    root: Floats
    #: With the terms εεᵀ − 1 in a row, these give each parameter's score [parameter, term]...
    scores: Floats
    #: ...and these the curvature less its mean [parameter, parameter, term].
    curvature: Floats


def lower_triangle(values: Floats) -> Floats:
    """The square table with these values in its lower triangle."""
    size = int((2 * len(values)) ** 0.5)
    table = np.zeros((size, size))
    table[np.tri(size, dtype=bool)] = values
    return table


@inner
def normal_of(cholesky: Floats, size: int, floor: float) -> Normal:
    """With no parameters, it is the standard normal."""
    n_parameters, root = len(cholesky), np.zeros((size, size))
    scores = np.zeros((n_parameters, size * size))
    curvature = np.zeros((n_parameters, n_parameters, size * size))
    if not n_parameters:
        root[0, 0] = 1
        return Normal(root, scores, curvature)
    factor, inverse, whitened = np.zeros(root.shape), np.zeros(root.shape), np.zeros(root.shape)
    for row in range(size):
        for column in range(row + 1):
            factor[row, column] = cholesky[row * (row + 1) // 2 + column]
    for column in range(size - 1, -1, -1):
        for row in range(column, -1, -1):
            left = floor * floor * (row == column)
            for k in range(size):
                left += factor[row, k] * factor[column, k]
                left -= root[row, k] * root[column, k] * (k > column)
            root[row, column] = (
                np.sqrt(max(left, floor * floor)) if row == column else left / root[column, column]
            )
    for column in range(size):
        for row in range(size - 1, -1, -1):
            unit, scaled = 1.0 * (row == column), factor[row, column]
            for k in range(row + 1, size):
                unit -= root[row, k] * inverse[k, column]
                scaled -= root[row, k] * whitened[k, column]
            inverse[row, column], whitened[row, column] = (
                unit / root[row, row],
                scaled / root[row, row],
            )

    # A parameter moves the covariance of ε by A, and its score is tr(A (εεᵀ − 1)) / 2.
    for one in range(len(cholesky)):
        row = int((np.sqrt(8.0 * one + 1) - 1) / 2)
        column = one - row * (row + 1) // 2
        for term in range(size * size):
            d, e = term // size, term % size
            both = inverse[d, row] * whitened[e, column] + inverse[e, row] * whitened[d, column]
            scores[one, term] = both / 2
        for other in range(one + 1):
            other_row = int((np.sqrt(8.0 * other + 1) - 1) / 2)
            same_column = other - other_row * (other_row + 1) // 2 == column
            for term in range(size * size):
                d, e = term // size, term % size
                value = -inverse[d, row] * inverse[e, other_row] * same_column
                for k in range(size):
                    value += 4 * scores[one, d * size + k] * scores[other, k * size + e]
                curvature[one, other, term] = curvature[other, one, term] = value
    return Normal(root, scores, curvature)
