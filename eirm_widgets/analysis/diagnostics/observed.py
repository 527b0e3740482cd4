"""Observed shares of an item's categories, beside the shares that a fit expects."""

import numpy as np
import pandas as pd

from eirm_widgets.analysis.diagnostics.shifted_groups import shifted_group
from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.errors import InputError
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.results.persons import FAR


def observed_proportions(
    fit: Fit, item: str, groups: int = 6, *, among: str | None = None
) -> pd.DataFrame:
    """Sort persons into about equal groups by their θ on the other items, and count answers.

    `expected` is the model's probability given those other answers, so under a true model it
    matches `observed` however short the test. The curve at the group's mean `theta` does not.
    With DIF, facets or random weights, `theta` is net of each answer's shift, so that one curve
    serves all. `among` takes only the answers of one DIF group or facet level, such as
    "gender M", and leaves their shift in.
    """
    if not isinstance(groups, int | np.integer) or groups < 1:
        raise InputError(f"groups must be a whole number above 0, not {groups!r}.")
    scores, sizes, theta, expected = _cells(fit, item, among)
    # Persons with the same evidence share a group: splitting them would sort them by this answer.
    _, tied = np.unique(theta.round(5), return_inverse=True)
    tied_sizes = np.bincount(tied, sizes)
    ranks = (tied_sizes.cumsum() - tied_sizes / 2) / max(sizes.sum(), 1)
    used, group = np.unique((ranks * groups).astype(int)[tied], return_inverse=True)

    n_groups, n_categories = len(used), expected.shape[1]
    members = (group == np.arange(n_groups)[:, None]) * sizes
    n = members.sum(axis=1)
    shares = members / n[:, None]
    return pd.DataFrame(
        {
            "group": np.repeat(np.arange(1, n_groups + 1), n_categories),
            "theta": np.repeat(shares @ theta, n_categories),
            "n": np.repeat(n.astype(int), n_categories),
            "category": np.tile(np.arange(n_categories), n_groups),
            "observed": (shares @ (scores[:, None] == np.arange(n_categories))).ravel(),
            "expected": (shares @ expected).ravel(),
        }
    )


def _cells(fit: Fit, item: str, among: str | None) -> tuple[Ints, Ints, Floats, Floats]:
    """Answers that share a posterior, a shift and a score: score, number, θ and chances."""
    position, group = fit.data.position(item), None if among is None else shifted_group(fit, among)
    scores, sizes, chances, eta = fit.posterior.left_out_of(
        position, None if group is None else group.rows
    )
    # An infinite shift leaves no place on the curve.
    kept = np.abs(eta - fit.population[0]) < FAR / 2 + 8 * fit.population[1]
    eta += 0 if group is None else group.shifts[position]
    return scores[kept], sizes[kept], eta[kept], chances[kept, : fit.data.max_scores[position] + 1]
