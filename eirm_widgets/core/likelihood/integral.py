"""One block's share of the log-likelihood and of its derivatives, in one compiled call.

A block's parameters are its items' and shifts, the regression's, and its Cholesky factor's.
"""

from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints, inner, kernel
from eirm_widgets.core.families.curves import BY_PARAMETERS, BY_SHIFT, Rows, visit
from eirm_widgets.core.families.items import Items, Variants
from eirm_widgets.core.integration import posterior
from eirm_widgets.core.integration.grid import Grid, nodes_of, was_fine_enough, was_wide_enough
from eirm_widgets.core.integration.groups import Groups, mass_by_answer, subtract_usual
from eirm_widgets.core.integration.normal import Normal, normal_of
from eirm_widgets.core.integration.posterior import Posteriors
from eirm_widgets.core.likelihood.objective import Wanted
from eirm_widgets.core.likelihood.scores import Scores, add_total

_GRADIENT, _ROUGH, _INFORMATION = map(
    int, (Wanted.GRADIENT, Wanted.ROUGH_INFORMATION, Wanted.INFORMATION)
)


class Integrand(NamedTuple):
    """What does not change while a block is fitted."""

    groups: Groups
    items: Items
    variants: Variants
    rows: Rows
    #: Which of the block's `n_parameters` items' parameters and shifts each derivative is in.
    targets: Ints
    n_parameters: int
    most_answered: int
    #: Whether a person may have answered one variant more than once.
    repeats: bool
    #: Where the regression's coefficients start among all parameters, and where its Cholesky
    #: factor starts and ends. With none, the variance is 1.
    first_coefficient: int
    first_cholesky: int
    end_cholesky: int
    smallest_sd: float
    one_peak: bool


class Integral(NamedTuple):
    """The information lacks the part that `scores` give: what is missing, or their products."""

    value: float
    gradient: Floats
    information: Floats
    posteriors: Posteriors
    scores: Scores
    #: The mass of those who list each row, and last of all [row, node].
    mass: Floats
    #: From the terms εεᵀ − 1 to the scores of the Cholesky factor.
    cholesky_scores: Floats


@kernel
def integrate(block: Integrand, parameters: Floats, grid: Grid, wanted: int) -> Integral:
    """Integrate the traits out, on as fine and wide a grid as that turns out to need."""
    groups, variants, rows = block.groups, block.variants, block.rows
    n_traits, n_items = variants.loadings.shape[1], block.n_parameters
    normal = normal_of(
        parameters[block.first_cholesky : block.end_cholesky], n_traits, block.smallest_sd
    )
    means, origin, farthest = _prior_means(
        groups.covariates, parameters[block.first_coefficient :], normal.root[0, 0]
    )
    shifts, loadings = _shifts_and_loadings(block, parameters, normal.root)
    by = (BY_PARAMETERS + BY_SHIFT * (len(variants.shift) > 0)) * (wanted >= _GRADIENT)
    no_table, no_factors = np.empty((0, 0)), np.empty(0)
    while True:
        nodes = nodes_of(grid, loadings, farthest)
        theta, n_nodes = _traits(normal.root, nodes.z, origin), len(nodes.log_weights)
        logs = np.empty((groups.n_rows, n_nodes))
        derivatives = np.empty((len(block.targets) * (by > 0), n_nodes))
        together, single, steepness = visit(
            block.items, parameters, variants, shifts, theta, rows, by, logs, derivatives, no_table,
            block.targets, no_table,
        )  # fmt: skip
        most = block.most_answered * single
        if not was_fine_enough(grid, most if block.repeats else min(most, together), steepness):
            continue
        start = nodes.log_weights.reshape((1, n_nodes))
        subtract_usual(
            logs, np.arange(len(logs) + 1), groups.usual, np.zeros(len(logs), np.int64), start
        )
        value, posteriors = posterior.posteriors(
            groups, nodes, theta, normal.root, origin, means, logs, block.one_peak
        )
        mass = posterior.mass(groups, posteriors, posteriors.weights, no_factors, by > 0)
        if was_wide_enough(grid, nodes, mass):
            break

    size = (n_items + groups.covariates.shape[1] + len(normal.scores)) * (by > 0)
    gradient, order = np.zeros(size), size * (wanted >= _ROUGH)
    information, usual = (
        np.zeros((order, order)),
        np.zeros((n_items * (by * len(groups.usual) > 0), n_nodes)),
    )
    scores = Scores(rows.first_derivative, block.targets, derivatives, usual, n_items)
    if by:
        subtract_usual(derivatives, scores.first, groups.usual, scores.targets, usual)
        add_total(scores, mass, gradient)
    if size > n_items:
        moments = posterior.moments(posteriors, posteriors.weights)
        _fill_population_gradient(groups.covariates, normal, moments, gradient[n_items:])
        if wanted >= _ROUGH:
            _add_expected_information(groups, normal, information, n_items)
        if wanted == _INFORMATION:
            _add_population_rows(groups, normal, posteriors, scores, moments, information)
    if wanted == _INFORMATION:
        visit(
            block.items, parameters, variants, shifts, theta, rows, by, no_table, no_table,
            mass_by_answer(groups.usual, mass), block.targets, information,
        )  # fmt: skip
    return Integral(value, gradient, information, posteriors, scores, mass, normal.scores)


@inner
def _prior_means(
    covariates: Floats, coefficients: Floats, scale: float
) -> tuple[Floats, float, float]:
    """The groups' means on the first axis, the θ at its 0, and how far from that they reach."""
    means, lowest, highest = np.zeros(len(covariates)), np.inf, -np.inf
    if not covariates.shape[1]:
        return means, 0.0, 0.0
    for group in range(len(means)):
        for column in range(covariates.shape[1]):
            means[group] += covariates[group, column] * coefficients[column]
        lowest, highest = min(lowest, means[group]), max(highest, means[group])
    for group in range(len(means)):
        means[group] = (means[group] - (lowest + highest) / 2) / scale
    return means, (lowest + highest) / 2, (highest - lowest) / 2 / scale


@inner
def _shifts_and_loadings(
    block: Integrand, parameters: Floats, root: Floats
) -> tuple[Floats, Floats]:
    """Each variant's shift, and the most that a step along each axis moves any of them."""
    variants, first_shift = block.variants, block.items.first_parameter[-1]
    shifts, loadings = np.zeros(len(variants.item)), np.zeros(len(root))
    for variant in range(len(variants.shift)):
        shifts[variant] = parameters[first_shift + variants.shift[variant]]
    for axis in range(len(root)):
        for variant in range(len(shifts)):
            loading = 0.0
            for trait in range(axis + 1):
                loading += variants.loadings[variant, trait] * root[trait, axis]
            loadings[axis] = max(loadings[axis], abs(loading))
    return shifts, loadings


@inner
def _traits(root: Floats, z: Floats, origin: float) -> Floats:
    theta = np.empty(z.shape)
    for trait in range(len(root)):
        for node in range(z.shape[1]):
            theta[trait, node] = origin * (trait == 0)
            for axis in range(trait, len(root)):
                theta[trait, node] += root[trait, axis] * z[axis, node]
    return theta


@inner
def _fill_population_gradient(
    covariates: Floats, normal: Normal, moments: Floats, gradient: Floats
) -> None:
    n_axes, n_columns = len(normal.root), covariates.shape[1]
    for group in range(len(covariates) * (n_columns > 0)):
        for column in range(n_columns):
            gradient[column] += covariates[group, column] * moments[0, group] / normal.root[0, 0]
    for term in range(n_axes * n_axes):
        total = posterior.row_sum(moments, n_axes + term)
        for parameter in range(len(normal.scores)):
            gradient[n_columns + parameter] += normal.scores[parameter, term] * total


@inner
def _add_expected_information(
    groups: Groups, normal: Normal, information: Floats, first: int
) -> None:
    """What the persons' traits would tell of the population on average, if they were known."""
    covariates, scores, n_persons = groups.covariates, normal.scores, 0.0
    for group in range(len(covariates)):
        n_persons += groups.sizes[group]
        _add_products(
            covariates, group, groups.sizes[group] / normal.root[0, 0] ** 2, information, first
        )
    first += covariates.shape[1]
    for one in range(len(scores)):
        for other in range(len(scores)):
            for term in range(scores.shape[1]):
                information[first + one, first + other] += (
                    2 * n_persons * scores[one, term] * scores[other, term]
                )


@inner
def _add_products(
    covariates: Floats, group: int, weight: float, information: Floats, first: int
) -> None:
    for one in range(covariates.shape[1]):
        for other in range(covariates.shape[1]):
            information[first + one, first + other] += (
                weight * covariates[group, one] * covariates[group, other]
            )


@inner
def _add_population_rows(
    groups: Groups, normal: Normal, posteriors: Posteriors, scores: Scores, moments: Floats,
    information: Floats,
) -> None:  # fmt: skip
    """The rest of Louis's identity. The population's scores are sums of the terms ε and εεᵀ − 1."""
    covariates, n_axes, n_items = groups.covariates, len(normal.root), scores.size
    first, weights, scale = n_items + covariates.shape[1], normal.scores, 1 / normal.root[0, 0]
    for term in range(weights.shape[1] * (len(weights) > 0)):
        tilted, with_items = (
            posterior.tilted(groups, posteriors, n_axes + term, moments),
            np.zeros(n_items),
        )
        add_total(
            scores, posterior.mass(groups, posteriors, tilted, np.empty(0), n_items > 0), with_items
        )
        covariances, total = (
            posterior.moments(posteriors, tilted),
            posterior.row_sum(moments, n_axes + term),
        )
        for one in range(len(weights)):
            for parameter in range(n_items):
                information[first + one, parameter] -= weights[one, term] * with_items[parameter]
            for other in range(len(weights)):
                information[first + one, first + other] += (
                    normal.curvature[one, other, term] * total
                )
                for other_term in range(weights.shape[1]):
                    both = weights[one, term] * weights[other, other_term]
                    information[first + one, first + other] -= both * posterior.row_sum(
                        covariances, n_axes + other_term
                    )
    if covariates.shape[1]:
        tilted, factors = (
            posterior.tilted(groups, posteriors, n_axes * 0, moments),
            np.empty(len(covariates)),
        )
        covariances = posterior.moments(posteriors, tilted)
        for column in range(covariates.shape[1]):
            for group in range(len(covariates)):
                factors[group] = -scale * covariates[group, column]
            add_total(
                scores,
                posterior.mass(groups, posteriors, tilted, factors, n_items > 0),
                information[n_items + column],
            )
        for group in range(len(covariates)):
            _add_products(
                covariates, group, -covariances[0, group] * scale**2, information, n_items
            )
            for one in range(len(weights)):
                crossed = 0.0
                for term in range(weights.shape[1]):
                    by_mean = 2 * moments[term, group] if term < n_axes else 0.0
                    crossed += weights[one, term] * (by_mean - covariances[n_axes + term, group])
                for column in range(covariates.shape[1]):
                    information[first + one, n_items + column] += (
                        crossed * scale * covariates[group, column]
                    )
    for row in range(n_items, len(information)):
        for column in range(row):
            information[column, row] = information[row, column]
