"""Derivatives in the regression's coefficients and then, if it is free, in the variance's root.

A coefficient's score is its covariate times ε / σ, and the root's is a multiple of ε² − 1.
"""

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints, inner_in_place, kernel
from eirm_widgets.core.integration.groups import Groups
from eirm_widgets.core.integration.normal import Normal
from eirm_widgets.core.integration.posterior import Posteriors
from eirm_widgets.core.lanes import WIDTH, load, spread, store, total, zeros
from eirm_widgets.core.likelihood.scores import Scores, add_total
from eirm_widgets.core.stopping import stop_if_asked


@inner_in_place
def fill_gradient(groups: Groups, posteriors: Posteriors, gradient: Floats, first: int) -> None:
    """The population's parameters start at `first`."""
    prior, moments, n_columns = posteriors.prior, posteriors.moments, groups.covariates.shape[1]
    for group in range(len(groups.sizes)):
        by_mean = groups.sizes[group] * moments[0, group] / prior.sd
        for column in range(n_columns):
            gradient[first + column] += by_mean * groups.covariates[group, column]
        if len(gradient) > first + n_columns:
            gradient[first + n_columns] += groups.sizes[group] * moments[1, group] * prior.score


def mean_scores(groups: Groups, posteriors: Posteriors, size: int) -> Floats:
    """Of one member of each group [group, parameter]."""
    prior, (linear, square) = posteriors.prior, posteriors.moments
    by_coefficient = groups.covariates * (linear / prior.sd)[:, None]
    return np.column_stack([by_coefficient, prior.score * square])[:, :size]


def fill_expected(groups: Groups, prior: Normal, information: Floats) -> None:
    """What the persons' θ would tell of the population on average, if it were known."""
    covariates, n_columns = groups.covariates, groups.covariates.shape[1]
    information[:n_columns, :n_columns] = covariates.T * groups.sizes @ covariates / prior.sd**2
    if len(information) > n_columns:
        information[-1, -1] = 2 * groups.sizes.sum() * prior.score**2


def fill_coefficients_rows(
    groups: Groups, posteriors: Posteriors, scores: Scores, information: Floats
) -> None:
    for parameter in range(groups.covariates.shape[1]):
        stop_if_asked()
        fill_row(parameter, groups, posteriors, scores, information)


@kernel
def fill_row(
    parameter: int, groups: Groups, posteriors: Posteriors, scores: Scores, information: Floats
) -> None:
    """Add one of the population's rows of the information, up to the diagonal, and its column."""
    prior, row = posteriors.prior, scores.size + parameter
    mass = zeros(groups.n_rows + 1, len(posteriors.z))
    _fill_row(
        parameter, groups.sizes, groups.covariates, groups.first_listed, groups.listed,
        posteriors.first_node, posteriors.first_weight, posteriors.weights, posteriors.z,
        posteriors.moments, prior.means, prior.sd, prior.score, mass,
        information[row][scores.size :],
    )  # fmt: skip
    add_total(scores, mass, information[row])
    for column in range(row):
        information[column, row] = information[row, column]


@inner_in_place
def _fill_row(
    parameter: int, sizes: Floats, covariates: Floats, first_listed: Ints, listed: Ints,
    first_node: Ints, first_weight: Ints, weights: Floats, z: Floats, moments: Floats,
    means: Floats, sd: float, score: float, mass: Floats, row: Floats,
) -> None:  # fmt: skip
    """Fill a parameter's `row` of the population's information, up to the diagonal.

    In `mass`, the weights are multiplied by how far its score is below the posterior mean. So sums
    with that are minus the covariances with the score.
    """
    is_root, everybody = parameter == covariates.shape[1], len(mass) - 1
    for group in range(len(sizes)):
        factor = score if is_root else covariates[group, parameter] / sd
        if not (factor or is_root):
            continue
        positions = range(np.uint64(first_listed[group]), np.uint64(first_listed[group + 1]))
        centre, node = spread(moments[np.int64(is_root), group] + is_root), first_node[group]
        linear = square = spread(0.0)
        for place in range(first_weight[group], first_weight[group + 1], WIDTH):
            deviation = load(z, node) - means[group]
            term = deviation * deviation if is_root else deviation
            block = load(weights, place) * (centre - term) * factor
            linear += block * deviation
            square += block * deviation * deviation
            store(mass, (everybody, node), load(mass, (everybody, node)) + block)
            for position in positions:
                cell = listed[position], node
                store(mass, cell, load(mass, cell) + block)
            node += WIDTH
        if_known = sizes[group] * factor * (2 * moments[0, group] if is_root else 1.0)
        with_mean = (if_known + total(linear)) / sd
        for column in range(parameter + 1 - is_root):
            row[column] += with_mean * covariates[group, column]
        if is_root:
            curvature = 2 * score * score + (4 * score * score - 1 / (sd * sd)) * moments[1, group]
            row[parameter] += sizes[group] * curvature + score * total(square)
