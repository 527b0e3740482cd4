"""Where each item works on the scale of θ or, with `dimensions=`, of its own trait."""

import numpy as np

from eirm_widgets.analysis.diagnostics.dimensions import axis_centre, item_populations
from eirm_widgets.core.compiled import Floats
from eirm_widgets.models.results.fitted import Fit

_NODES = 2 * np.sinh(np.linspace(-3, 3, 601))


def thurstonian_thresholds(fit: Fit) -> Floats:
    """[item, k − 1]: the θ at which a score of k or more is as likely as not.

    Where there is none within ±20 of the persons, it is NaN.
    """
    centres = np.array([axis_centre(mean) for mean in item_populations(fit)[0]])
    distinct, of_item = np.unique(centres, return_inverse=True)
    tables = np.array([_thresholds_near(fit, centre) for centre in distinct])
    return tables[of_item, np.arange(len(centres))]


def _thresholds_near(fit: Fit, centre: int) -> Floats:
    values = fit.curves.values
    at_least = values[:, None, :] >= np.arange(1, values.max() + 1)[:, None]
    excess = at_least @ fit.curves.probabilities(centre + _NODES) - 0.5
    crosses = np.diff(excess > 0, axis=-1)
    # A curve that crosses more than once is placed by the crossing nearest to the centre.
    before = np.where(crosses, np.abs(_NODES[:-1]), np.inf).argmin(axis=-1)
    left, right = (np.take_along_axis(excess, before[..., None] + at, -1)[..., 0] for at in (0, 1))
    share = left / np.where(crosses.any(axis=-1), left - right, np.nan)
    return centre + _NODES[before] + share * np.diff(_NODES)[before]


def step_table(fit: Fit) -> Floats:
    """[item, step − 1]: the step difficulties, and NaN where an item has no such step."""
    items, steps = fit.data.step_layout
    table = np.full((len(fit.data.item_names), steps.max()), np.nan)
    table[items, steps - 1] = fit.step_difficulties
    return table


def mean_scores(fit: Fit) -> Floats:
    """Each item's observed mean, as a share of its top score."""
    values, counts = fit.curves.values, fit.data.coded.tally.counts
    if (weights := fit.sampling.weights) is not None:
        counts = fit.data.coded.answers.sum_by_category(weights[fit.data.person_of_row])
    tops = fit.data.max_scores if fit.data.keys is None else 1
    return (values * counts).sum(axis=1) / np.maximum(counts.sum(axis=1), 1e-300) / tops
