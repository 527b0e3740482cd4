"""Observed shares of an item's categories, beside the shares that a fit expects."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from eirm_widgets.analysis.shifted_groups import shifted_group
from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.posterior import Density
from eirm_widgets.core.rest import rest_means
from eirm_widgets.data.coding.coded import Coded
from eirm_widgets.errors import InputError
from eirm_widgets.models.results import Fit

#: By item. A new Q-matrix leaves these counts alone, so an edit need not visit the persons.
_tallies: "WeakKeyDictionary[Coded, dict[int, Ints]]" = WeakKeyDictionary()
#: With more, nearly every person has a posterior of their own, and keeping them saves nothing.
MOST_KEPT_CELLS = 20_000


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
    data, position = fit.data, fit.data.position(item)
    density = _density(fit, position)
    class_of_row, table = fit.shifts(data) or (np.zeros(1, int), np.zeros((1, position + 1)))
    # The core may put θ's origin elsewhere.
    offsets = fit.core_origin - table[:, position]
    chances = np.array([fit.item_probabilities(item, density.nodes + each) for each in offsets])

    def tally(rows: Flags | slice = slice(None)) -> Ints:
        of_row = density.groups.of_person
        of_row = of_row[data.person_of_row] if data.facet_names else of_row
        posteriors = of_row * len(table) + class_of_row
        return _tally(posteriors[rows], data.coded.scores[rows, position], chances.shape[2])

    if among is not None:
        group = shifted_group(fit, among)
        counts, offsets = tally(group.rows), offsets + group.shifts[position]
    elif density.groups is data.coded.tally.groups:
        kept = _tallies.setdefault(data.coded, {})
        counts = kept[position] if position in kept else tally()
        if counts.shape[1] <= MOST_KEPT_CELLS:
            kept[position] = counts
    else:
        counts = tally()
    posteriors, scores, sizes = counts
    groups, shifts = np.divmod(posteriors, len(table))
    means = rest_means(density, groups, shifts, scores, chances)
    return scores, sizes, means[:, 0] + offsets[shifts], means[:, 1:]


def _tally(posteriors: Ints, scores: Ints, n_categories: int) -> Ints:
    """Each pair of a posterior and a score that occurs, and how often [3, pair]."""
    keys, sizes = np.unique((posteriors * n_categories + scores)[scores >= 0], return_counts=True)
    return np.array([*np.divmod(keys, n_categories), sizes])


def _density(fit: Fit, position: int) -> Density:
    """The posteriors, on nodes that hold the θ with which a person meets this item."""
    evaluation = fit.solution.evaluation
    if fit.random_part is None:
        return evaluation.marginal.posteriors.density
    sd, first, second = evaluation.estimates[-3:]
    value = evaluation.likelihood.values[evaluation.likelihood.kind[position]]
    theta = sd * evaluation.z1 - value * (first * evaluation.z1 + second * evaluation.z2)
    # Here the totals are among the listed terms, so the nodes do not enter the density.
    return replace(evaluation.posteriors.density, nodes=theta)
