"""S-X²: an item's answers among persons with the same total, against what the model expects.

The statistic is Orlando and Thissen's (2000), for any number of categories (Kang and Chen, 2007).
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from eirm_widgets.analysis.diagnostics.sparse_cells import pool_sparse_cells
from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.core.stopping import stop_if_asked
from eirm_widgets.models.catalog import RASCH_FAMILY
from eirm_widgets.models.results.fitted import Fit

COLUMNS = ("s_x2", "df", "p", "rmsea")
FEWEST_PERSONS = 20


def score_group_tests(fit: Fit, count_variance: bool) -> tuple[dict[str, Floats], list[str]]:
    """The columns of the test for each item, and notes."""
    found = np.full((len(COLUMNS), len(fit.data.item_names)), np.nan)
    columns = dict(zip(COLUMNS, found, strict=True))
    if fit.data.n_rows > fit.data.n_persons:
        return columns, ["There is no S-X², as a person with several ratings has no one total."]
    items = np.flatnonzero(fit.curves.possible.sum(axis=1) > 1)
    answers, is_tested = fit.posterior.answers, np.zeros(fit.curves.possible.shape)
    is_tested[items] = 1
    complete = np.flatnonzero(answers.sum_by_row(is_tested) == len(items))
    if len(complete) < FEWEST_PERSONS:
        return columns, [f"There is no S-X², as only {len(complete)} answered every item."]

    values = fit.curves.values[items].astype(np.int8)
    tops = fit.data.max_scores[items] if fit.data.keys is None else np.ones(len(items), int)
    table = answers.take(complete).table
    scores = [values[at][table[:, item]] for at, item in enumerate(items)]
    totals = np.sum(scores, axis=0, dtype=np.int64)
    joint = _joint_chances(fit, complete, items, values, tops)
    fitted = fit.parameters_by_item + (count_variance and fit.spec.model in RASCH_FAMILY)
    for item, own, top, chances in zip(items, scores, tops, joint, strict=True):
        cells = np.bincount(totals * (top + 1) + own, minlength=chances.size)
        observed = cells.reshape(chances.shape).astype(float)
        shares = chances / np.maximum(chances.sum(axis=1, keepdims=True), 1e-280)
        observed, expected = pool_sparse_cells(observed, shares * observed.sum(axis=1)[:, None])
        filled = expected > 0
        df = filled.sum() - len(expected) - fitted[item]
        if df >= 1:
            chi2 = ((observed - expected)[filled] ** 2 / expected[filled]).sum()
            rmsea = np.sqrt(max(chi2 / df - 1, 0) / (len(complete) - 1))
            found[:, item] = chi2, df, chdtrc(df, chi2), rmsea

    notes = []
    if len(complete) < fit.data.n_persons:
        notes.append(
            f"S-X² uses the {len(complete):,} of {fit.data.n_persons:,} persons who answered "
            "every item."
        )
    if untested := int(np.isnan(found[0]).sum()):
        notes.append(f"Items with too few cells for S-X²: {untested}.")
    return columns, notes


def _joint_chances(fit: Fit, persons: Ints, items: Ints, values: Ints, tops: Ints) -> list[Floats]:
    """For each item, the expected number of these persons in each [total, score]."""
    joint = [np.zeros((tops.sum() + 1, top + 1)) for top in tops]
    for density, chances in fit.posterior.priors(persons):
        curves = [
            (values[at] == np.arange(top + 1)[:, None]) @ chances[items[at]]
            for at, top in enumerate(tops)
        ]
        for table, own, rest in zip(
            joint, curves, _rest_totals(density[None], curves), strict=True
        ):
            for score, column in enumerate(own @ rest.T):
                table[score : score + len(rest), score] += column
    return joint


def _rest_totals(outside: Floats, curves: list[Floats]) -> Iterator[Floats]:
    """For each item, [total, node] of all the others. Halving shares most of the work."""
    stop_if_asked()
    if len(curves) == 1:
        yield outside
        return
    first, second = curves[: len(curves) // 2], curves[len(curves) // 2 :]
    yield from _rest_totals(_add_items(outside, second), first)
    yield from _rest_totals(_add_items(outside, first), second)


def _add_items(totals: Floats, curves: list[Floats]) -> Floats:
    """Lord and Wingersky's recursion."""
    for own in curves:
        longer = np.zeros((len(totals) + len(own) - 1, totals.shape[1]))
        for score, chance in enumerate(own):
            longer[score : score + len(totals)] += totals * chance
        totals = longer
    return totals
