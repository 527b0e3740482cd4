"""One block's share of the log-likelihood and of its derivatives.

A block's parameters are its items' and shifts, the regression's, and its variance's root.
"""

from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints, kernel
from eirm_widgets.core.families.curves import BY_PARAMETERS, BY_SHIFT, NO_TABLE, Rows, visit
from eirm_widgets.core.families.items import Items, Variants
from eirm_widgets.core.families.links import GUESSING
from eirm_widgets.core.integration.grid import Grid, nodes_of, was_fine_enough, was_wide_enough
from eirm_widgets.core.integration.groups import Groups, mass_by_answer, subtract_usual
from eirm_widgets.core.integration.normal import normal_of
from eirm_widgets.core.integration.posterior import Posteriors, posteriors_of
from eirm_widgets.core.lanes import zeros
from eirm_widgets.core.likelihood import population
from eirm_widgets.core.likelihood.objective import NOT_WANTED, Evaluation, Wanted
from eirm_widgets.core.likelihood.scores import (
    Scores,
    add_products_of_means,
    add_total,
    subtract_missing,
)

NO_CHOLESKY = -1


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
    #: The persons' weights, summed.
    size: float
    #: Places among all parameters. With a `cholesky` of `NO_CHOLESKY`, the variance is 1.
    first_shift: int
    first_coefficient: int
    cholesky: int
    smallest_sd: float


class Integral(NamedTuple):
    value: float
    gradient: Floats
    posteriors: Posteriors
    scores: Scores
    #: The mass of those who list each row, and last of all [row, node].
    mass: Floats


def evaluate(block: Integrand, parameters: Floats, grid: Grid, wanted: Wanted) -> Evaluation:
    if wanted <= Wanted.GRADIENT:
        integral = _integrate(block, parameters, grid, wanted is Wanted.GRADIENT, False, NO_TABLE)
        return Evaluation(integral.value, integral.gradient, NOT_WANTED)
    groups, n_items, is_exact = block.groups, block.n_parameters, wanted is Wanted.INFORMATION
    size = n_items + groups.covariates.shape[1] + (block.cholesky != NO_CHOLESKY)
    information = np.zeros((size, size))
    value, gradient, posteriors, scores, mass = _integrate(
        block, parameters, grid, True, True, information if is_exact else NO_TABLE
    )
    if is_exact:
        # Louis's identity: what a known θ would give, less the scores' posterior covariance.
        subtract_missing(groups, posteriors, scores, mass, information)
        population.fill_coefficients_rows(groups, posteriors, scores, information)
    else:
        # The persons' scores multiplied out, which is never indefinite.
        add_products_of_means(groups, posteriors, scores, information)
        if size > n_items:
            population.fill_expected(groups, posteriors.prior, information[n_items:, n_items:])
    return Evaluation(value, gradient, information)


def integrate(block: Integrand, parameters: Floats, grid: Grid, *, with_gradient: bool) -> Integral:
    """With the posteriors' weights."""
    return _integrate(block, parameters, grid, with_gradient, True, NO_TABLE)


@kernel
def _integrate(
    block: Integrand, parameters: Floats, grid: Grid, with_gradient: bool, with_weights: bool,
    information: Floats,
) -> Integral:  # fmt: skip
    """Integrate θ out, on as fine and wide a grid as that turns out to need.

    Unless `information` is empty, it gets what a known θ would tell of the items, and the row of
    the variance's root.
    """
    groups, items, variants, rows, targets, n_items = block[:6]
    has_root, n_columns = block.cholesky != NO_CHOLESKY, groups.covariates.shape[1]
    cholesky, floor = (parameters[block.cholesky], block.smallest_sd) if has_root else (1.0, 0.0)
    prior = normal_of(cholesky, floor, groups.covariates, parameters, block.first_coefficient)
    shifts, none, one = np.zeros(len(variants.item)), np.int64(0), np.int64(1)
    for variant in range(len(variants.shift)):
        shifts[variant] = parameters[block.first_shift + variants.shift[variant]]
    by = (BY_PARAMETERS + BY_SHIFT * (len(variants.shift) > 0)) * with_gradient
    each_row, to_first = np.zeros(groups.n_rows + 1, np.int64), np.zeros(groups.n_rows, np.int64)
    for row in range(len(each_row)):
        each_row[row] = row
    while True:
        nodes = nodes_of(grid, prior.sd, prior.farthest_mean)
        n_nodes = len(nodes.z)
        theta, shared, no_table = zeros(one, n_nodes), zeros(one, n_nodes), zeros(none, n_nodes)
        for node in range(n_nodes):
            theta[0, node] = nodes.z[node] * prior.sd + prior.origin
        logs = zeros(groups.n_rows, n_nodes)
        derivatives = zeros(len(targets) * with_gradient, n_nodes)
        together, single, steepness = visit(
            items, parameters, variants, shifts, theta, rows, by, logs, derivatives, no_table,
            targets, no_table,
        )  # fmt: skip
        most = block.most_answered * single
        if not was_fine_enough(grid, most if block.repeats else min(most, together), steepness):
            continue
        subtract_usual(logs, each_row, groups.usual, to_first, shared)
        value, posteriors, mass = posteriors_of(
            groups, nodes, theta, prior, shared, logs, items.link != GUESSING, with_gradient,
            with_weights,
        )  # fmt: skip
        if was_wide_enough(grid, nodes, (mass[-1, 0] + mass[-1, -1]) / block.size):
            break

    usual = zeros(n_items * (with_gradient and len(groups.usual) > 0), n_nodes)
    scores = Scores(rows.first_derivative, targets, derivatives, usual, n_items)
    gradient = np.zeros((n_items + n_columns + has_root) * with_gradient)
    if with_gradient:
        subtract_usual(derivatives, scores.first, groups.usual, targets, usual)
        add_total(scores, mass, gradient)
        population.fill_gradient(groups, posteriors, gradient, n_items)
    if len(information):
        visit(
            items, parameters, variants, shifts, theta, rows, by, no_table, no_table,
            mass_by_answer(groups.usual, mass), targets, information,
        )  # fmt: skip
        if has_root:
            population.fill_row(n_columns, groups, posteriors, scores, information)
    return Integral(value, gradient, posteriors, scores, mass)
