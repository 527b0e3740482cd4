"""Solves a compiled problem, without item residuals or with them."""

from dataclasses import replace

import numpy as np

from eirm_widgets.core.compiled import Floats
from eirm_widgets.core.optimize.laplace import LaplaceSolution, solve_with_residuals
from eirm_widgets.core.optimize.linear import as_matrix, dense
from eirm_widgets.core.optimize.solution import Solution, solve
from eirm_widgets.core.runs import distinct
from eirm_widgets.models.design.linear_items import LinearItems
from eirm_widgets.models.design.slope_items import SlopeItems
from eirm_widgets.models.problem import Problem

#: A step or shift with a larger standard error than this is on its way to infinity.
LARGEST_ERROR = 1e3
#: The SD of the persons' means, in SDs of what the regression leaves.
LARGEST_MEAN_SPREAD = 10.0
#: With item residuals, an anchor is a look at its step. This is its error, as if from rounding.
ANCHOR_ERROR = 3e-3


def estimate(problem: Problem, start: Floats | None = None) -> Solution:
    """The peak without item residuals."""
    start = problem.start() if start is None else start
    objective, bounds, layout = problem.objective(), problem.bounds(start), problem.layout
    if problem.spec.has_residuals and problem.spec.anchors is not None:
        objective = replace(objective, observed=_anchors_observed(problem, layout.size))
    solution = solve(objective, start.clip(*bounds), bounds, problem.limit)
    if isinstance(problem.items, SlopeItems):
        if (mirrored := _mirrored(problem, problem.items, solution)) is not None:
            solution = solve(objective, mirrored, problem.bounds(mirrored), problem.limit)
        runs_away = explains_everything(problem, solution)
    else:
        runs_away = solution.root.diagonal()[: layout.cholesky.start].max(initial=0) > LARGEST_ERROR
    if runs_away or solution.held[layout.cholesky].any():
        return replace(solution, converged=False)
    return solution


def explains_everything(problem: Problem, solution: Solution) -> bool:
    """With no variance left round the regression, slopes sink to 0 as coefficients soar."""
    if not (problem.items.fixes_variance and problem.covariates.size):
        return False
    means = problem.covariates @ solution.coordinates[problem.layout.coefficients]
    return bool(means.std() > LARGEST_MEAN_SPREAD)


def residual_df(problem: Problem) -> Floats:
    items = problem.items
    assert isinstance(items, LinearItems)
    if len(items.anchored):
        items = LinearItems(problem.data, items.design)
    return problem.residuals.degrees_of_freedom(items.answered_span, items.answered_steps)


def why_no_residuals(problem: Problem) -> str | None:
    if not problem.spec.entry.takes("item_residuals"):
        return f"'{problem.spec.model}' has no formula to leave anything unexplained."
    if not (df := residual_df(problem)).all():
        where = "" if len(df) == 1 else f" at step {df.argmin() + 1}"
        return (
            f"The formula has as many effects as there are items{where}, so nothing shows how far "
            "items stray from it. Use fewer properties or more items."
        )
    return None


def estimate_residuals(problem: Problem, plain: Solution) -> LaplaceSolution:
    """Add item residuals to the `plain` solution."""
    from scipy import sparse

    items, residuals, layout = problem.items, problem.residuals, problem.layout
    assert isinstance(items, LinearItems)
    objective = problem.objective()
    loadings = sparse.csr_array(
        residuals.loadings
        * (1 - np.isin(np.arange(len(items.answered_steps)), items.anchored))[:, None]
    )
    if residuals.shifts:
        persons, first = problem.persons, distinct(problem.persons.shift_of_variant)[0]
        assert persons.classes is not None
        features = persons.classes.random_features[persons.met.classes[first]]
        loadings = sparse.vstack(
            [loadings, residuals.shift_loadings(features, persons.met.items[first])], "csr"
        )
    loadings.resize(objective.likelihood.layout.size, loadings.shape[1])
    objective = replace(
        objective, basis=as_matrix(sparse.hstack([sparse.csr_array(objective.basis), loadings]))
    )
    if len(items.anchored):
        objective = replace(objective, observed=_anchors_observed(problem, objective.size))
    bounds = problem.bounds(plain.coordinates)
    laplace = solve_with_residuals(
        plain, objective, bounds, layout.cholesky.start, residuals.pattern
    )
    solution = laplace.solution
    if solution.held[layout.cholesky].any():
        solution = replace(solution, converged=False)
    if len(items.anchored):
        of_anchors = _anchors_deviance(problem, items, laplace)
        solution = replace(solution, deviance=solution.deviance - of_anchors)
    return replace(laplace, solution=solution)


def _anchors_observed(problem: Problem, n_coordinates: int) -> tuple[Floats, Floats]:
    """What the effects, and any residuals among the coordinates, make of the anchored steps."""
    items, first = problem.items, problem.layout.size
    assert isinstance(items, LinearItems) and items.span is not None and items.offset is not None
    weights = np.zeros((len(items.anchored), n_coordinates))
    weights[:, : items.size] = items.span[items.anchored]
    if n_coordinates > first:
        weights[:, first:] = dense(problem.residuals.loadings[items.anchored])
    return weights / ANCHOR_ERROR, items.offset[items.anchored] / ANCHOR_ERROR


def _anchors_deviance(problem: Problem, items: LinearItems, laplace: LaplaceSolution) -> float:
    """The anchors' share of the joint deviance. What is left is that of the answers, given them."""
    weights, values = _anchors_observed(problem, problem.layout.size)
    misses = values - weights @ laplace.solution.coordinates[: problem.layout.size]
    covariance = problem.residuals.step_covariance(laplace.ml_covariance)[
        np.ix_(items.anchored, items.anchored)
    ]
    covariance = covariance / ANCHOR_ERROR**2 + np.eye(len(misses))
    return float(misses @ np.linalg.solve(covariance, misses) + np.linalg.slogdet(covariance)[1])


def _mirrored(problem: Problem, items: SlopeItems, solution: Solution) -> Floats | None:
    """Where θ came out pointing against the total score, the same peak the right way round."""
    if items.anchors is not None:
        return None
    layout, turned = problem.layout, np.zeros(len(solution.coordinates), bool)
    turned[layout.items] = items.roles == "a"
    slopes, rough = solution.coordinates[turned], items.start.coordinates[turned[layout.items]]
    if slopes @ rough > 0.8 * np.linalg.norm(slopes) * np.linalg.norm(rough):
        return None
    integrals = solution.objective.likelihood.integrals(solution.parameters)
    theta = np.concatenate(
        [integral.posteriors.traits(block.groups.sizes)[0][:, 0] for block, integral in integrals]
    )
    if items.rough_theta @ theta[problem.grouping.of_person][problem.data.person_of_row] >= 0:
        return None
    turned[layout.items.stop : layout.cholesky.start] = True
    return np.where(turned, -solution.coordinates, solution.coordinates)
