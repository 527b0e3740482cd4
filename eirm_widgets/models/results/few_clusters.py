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


def of_person_effects(fit: PersonEstimates) -> Worth:
    """For the mean of θ, and then for each column of the regression."""
    data, sampling, answered = fit.data, fit.sampling, has_answers(fit.data)
    assert sampling.cluster_of_person is not None
    clusters = np.unique(sampling.cluster_of_person[answered], return_inverse=True)[1]
    design = np.ones((len(clusters), 1))
    if fit.regression is not None:
        columns = fit.regression.weights(data)[answered]
        sds = columns.std(axis=0)
        standard = (columns - columns.mean(axis=0)) / np.where(sds > 0, sds, 1)
        design = np.hstack([design, standard + (sds == 0)])
    if sampling.weights is not None:
        return in_regression(design, clusters, sampling.weights[answered])
    # Taking off this much of each cluster's mean makes its persons independent.
    sizes, n_steps = np.bincount(clusters), data.coded.tally.counts.sum(axis=1) @ data.max_scores
    within = fit.variance + len(clusters) / (_STEP_INFORMATION * n_steps)
    shares = 1 - np.sqrt(within / (within + sizes * fit.cluster_variance))
    means = np.array([np.bincount(clusters, column) / sizes for column in design.T])
    return in_regression(design - (means * shares).T[clusters], clusters, np.ones(len(clusters)))


def in_regression(design: Floats, clusters: Ints, weights: Floats) -> Worth:
    """For each coefficient of a weighted regression with independent errors."""
    from scipy import sparse

    weighted = design * weights[:, None]
    influences = weighted @ np.linalg.pinv(design.T @ weighted, 1e-10, hermitian=True)
    covariance, identity = influences.T @ influences, np.eye(design.shape[1])
    # The clusters' sums of influence × residual have the covariance diag(own) + sums mixing sumsᵀ.
    mixing = np.block([[covariance, -identity], [-identity, 0 * identity]])
    both, (traces, squares) = np.hstack([design, influences]), np.empty((2, len(identity)))
    for column, influence in enumerate(influences.T):
        by_cluster = sparse.csc_array((influence, clusters, np.arange(len(clusters) + 1)))
        own, sums = by_cluster @ influence, by_cluster @ both
        mixed = sums @ mixing
        diagonal, small = (mixed * sums).sum(axis=1), sums.T @ mixed
        traces[column] = (own + diagonal).sum()
        squares[column] = own @ own + 2 * own @ diagonal + (small * small.T).sum()
    shares = traces / covariance.diagonal()
    # If the design gives each cluster its own mean, the sandwich is 0 and tells nothing.
    is_told = shares > 1e-6
    df = traces**2 / np.where(is_told, squares, np.inf)
    return Worth(np.where(is_told, shares, 1), df.clip(1))
