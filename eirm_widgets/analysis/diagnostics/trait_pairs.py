"""The correlation of each pair of a fit's traits, with its interval."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from eirm_widgets.core.compiled import Floats
from eirm_widgets.core.integration.normal import lower_triangle
from eirm_widgets.errors import InputError
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.results.integrated import square_root
from eirm_widgets.models.sandwich import unit_scores

#: The share that is added to each variance, to bring a correlation of ±1 inside.
_INSIDE = 0.01


def trait_pairs(fit: Fit) -> pd.DataFrame:
    """`first`, `second`, `estimate`, and the `lower` and `upper` ends of its 95% interval.

    They hold after any regression and, if groups have their own variances, in the first group.
    """
    if fit.traits.keyword == "testlets":
        raise InputError("Testlets are independent of θ and of one another, so none correlate.")
    if fit.traits.n_core < 2:
        raise InputError("This model has one trait. For several, give dimensions=.")
    first, second = np.triu_indices(len(fit.traits.names), 1)
    names, estimates = np.array(fit.traits.names), fit.correlations[first, second].clip(-1, 1)
    errors = fit.correlation_errors[first, second]
    if fit.converged and (at_end := np.isnan(errors) & np.isfinite(estimates)).any():
        errors = np.where(at_end, _errors_nearby(fit)[first, second], errors)
    lower, upper = _interval(estimates, errors, fit.n_persons)
    return pd.DataFrame(
        {
            "first": names[first],
            "second": names[second],
            "estimate": estimates,
            "lower": lower,
            "upper": upper,
        }
    )


def _interval(estimates: Floats, errors: Floats, n: int) -> Floats:
    """By Fisher's z of the correlation as measurement error attenuates it.

    Near 1 the error of a latent correlation does not vanish, as Fisher's z of itself would assume.
    The attenuation is that at which n observed pairs would give this error.
    """
    spread = errors * np.sqrt(n)
    attenuation = np.minimum(2 / (spread + np.hypot(spread, 2 * estimates)), 1)
    observed = attenuation * estimates
    margins = ndtri([[0.025], [0.975]]) * attenuation * errors / (1 - observed**2)
    return (np.tanh(np.arctanh(observed) + margins) / attenuation).clip(-1, 1)


def _errors_nearby(fit: Fit) -> Floats:
    """At ±1 the delta method fails, so these are from the persons' scores a little inside it."""
    problem, solution, n_traits = fit.problem, fit.solution, fit.traits.n_core
    cells = problem.layout.cholesky.start + np.arange(n_traits * (n_traits + 1) // 2)
    coordinates = solution.coordinates.copy()
    factor = lower_triangle(coordinates[cells])
    covariance = factor @ factor.T
    covariance += np.diag(_INSIDE * covariance.diagonal() + 1e-4)
    coordinates[cells] = np.linalg.cholesky(covariance)[np.tril_indices(n_traits)]
    inside = replace(solution, coordinates=coordinates)

    moves = np.eye(len(coordinates), len(cells), -cells[0])
    directions = moves if solution.objective.basis is None else solution.objective.basis @ moves
    likelihood, weights = problem.objective().likelihood, fit.sampling.weights
    information = np.zeros((len(cells),) * 2)
    for persons, scores in likelihood.person_scores(inside.parameters, problem.answers, directions):
        information += scores.T @ (scores if weights is None else scores * weights[persons, None])
    meat = sum(scores.T @ scores for scores in unit_scores(problem, inside, directions))
    root = moves @ np.linalg.pinv(information, hermitian=True) @ square_root(np.array(meat))
    return replace(fit, solution=replace(inside, root=root.T)).correlation_errors
