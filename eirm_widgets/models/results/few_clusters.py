"""What a sandwich from few or unequal clusters is worth: its bias, and its degrees of freedom.

Both are exact for a linear model of the same design (Bell and McCaffrey, 2002).
"""

from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.models.design.regression import has_answers
from eirm_widgets.models.results.persons import PersonEstimates

#: About what one step of an item tells of θ. It only sets how much a large cluster counts.
_STEP_INFORMATION = 0.2


class Worth(NamedTuple):
    #: The expected sandwich variance, with no factor for the number of clusters, over the true one.
    share: Floats
    #: Satterthwaite's.
    df: Floats


def of_mean(fit: PersonEstimates) -> Worth:
    """For what all persons tell of, whatever their variables."""
    return _with_variables(fit, np.empty((fit.data.n_persons, 0)))


def of_person_effects(fit: PersonEstimates) -> Worth:
    """For θ where all variables are 0, and then for each column of the regression."""
    if (regression := fit.regression) is None:
        return of_mean(fit)
    # The traits have the same columns. The first source is the intercept.
    _, firsts, places = np.unique(
        np.r_[0, regression.sources], return_index=True, return_inverse=True
    )
    worth = _with_variables(fit, regression.weights(fit.data)[:, firsts[1:] - 1])
    return Worth(worth.share[places], worth.df[places])


def _with_variables(fit: PersonEstimates, variables: Floats) -> Worth:
    data, sampling, answered = fit.data, fit.sampling, has_answers(fit.data)
    clusters = sampling.units(answered)
    standard = variables[answered] / variables[answered].std(axis=0)
    centres = standard.mean(axis=0)
    design, effects = np.c_[np.ones(len(clusters)), standard - centres], np.eye(1 + len(centres))
    effects[0, 1:] = -centres
    if sampling.weights is not None:
        return in_regression(design, clusters, sampling.weights[answered], effects)
    # Taking off this much of each cluster's mean makes its persons independent.
    sizes, n_steps = np.bincount(clusters), data.coded.tally.counts.sum(axis=1) @ data.max_scores
    within = fit.variance + len(clusters) / (_STEP_INFORMATION * n_steps)
    shares = 1 - np.sqrt(within / (within + sizes * fit.cluster_variance))
    means = np.array([np.bincount(clusters, column) / sizes for column in design.T])
    design -= (means * shares).T[clusters]
    return in_regression(design, clusters, np.ones(len(clusters)), effects)


def in_regression(design: Floats, clusters: Ints, weights: Floats, effects: Floats) -> Worth:
    """For the effects [effect, coefficient] of a weighted regression with independent errors."""
    from scipy import sparse

    weighted = design * weights[:, None]
    influences = weighted @ np.linalg.pinv(design.T @ weighted, 1e-10, hermitian=True)
    covariance, identity = influences.T @ influences, np.eye(design.shape[1])
    # The clusters' sums of influence × residual have the covariance diag(own) + sums mixing sumsᵀ.
    mixing = np.block([[covariance, -identity], [-identity, 0 * identity]])
    both, (traces, squares) = np.hstack([design, influences]), np.empty((2, len(effects)))
    for column, influence in enumerate(effects @ influences.T):
        by_cluster = sparse.csc_array((influence, clusters, np.arange(len(clusters) + 1)))
        own, sums = by_cluster @ influence, by_cluster @ both
        mixed = sums @ mixing
        diagonal, small = (mixed * sums).sum(axis=1), sums.T @ mixed
        traces[column] = (own + diagonal).sum()
        squares[column] = own @ own + 2 * own @ diagonal + (small * small.T).sum()
    shares = traces / (effects @ covariance * effects).sum(axis=1)
    # If the design gives each cluster its own mean, the sandwich is 0 and tells nothing.
    is_told = shares > 1e-6
    df = traces**2 / np.where(is_told, squares, np.inf)
    return Worth(np.where(is_told, shares, 1), df.clip(1))
