"""How precisely a test measures: information, reliability and the conversion of raw scores."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from eirm_widgets.core.answers import UNANSWERED, AnswerTable
from eirm_widgets.core.compiled import Flags, Floats
from eirm_widgets.core.runs import starts
from eirm_widgets.core.tasks import task
from eirm_widgets.errors import InputError
from eirm_widgets.models.results import scoring
from eirm_widgets.models.results.fitted import Fit, checked_fit
from eirm_widgets.models.results.posterior import Posterior


def test_information(
    fit: Fit, theta: Any = None, items: Iterable[str] | None = None
) -> pd.DataFrame:
    """The test's `information` and the standard error `se` = 1/√information at each `theta`.

    `items` picks a shorter test. With facets or DIF, it is one row of answers with no shift,
    and a random weight is taken as known.
    """
    checked_fit(fit, "information")
    try:
        thetas = theta_range(fit) if theta is None else np.asarray(theta, float).ravel()
    except (TypeError, ValueError):
        thetas = np.array([])
    if not len(thetas) or not np.isfinite(thetas).all():
        raise InputError("theta must be a finite number, or a list of them.")
    information = fit.curves.information(thetas)[_picked(fit, items)].sum(axis=0)
    with np.errstate(divide="ignore"):
        return pd.DataFrame({"theta": thetas, "information": information, "se": information**-0.5})


def theta_range(fit: Fit, points: int = 161) -> Floats:
    """Values of θ, between whole numbers, that cover nearly all of the fitted persons."""
    mean, sd = fit.population
    reach = max(3.0, 3 * sd)
    return np.linspace(min(np.floor(mean - reach), -4), max(np.ceil(mean + reach), 4), points)


@task("Scoring persons")
def reliability(fit: Fit, method: str = "eap", *, use_persons: bool = False) -> float:
    """The share of the scores' variance, among the fitted persons, that is not error.

    With v the scores' variance and e their mean squared standard error, it is v / (v + e) for
    "eap" and "map", and (v − e) / v, the person separation reliability, for "wle" and "ml".
    Persons with no answers or no finite score do not count. Person variables are not used unless
    `use_persons` is set, as what they explain is no merit of the test. With a random weight it is
    that of θ.
    """
    checked_fit(fit, "reliability")
    method = scoring.checked_method(method)
    posterior = Posterior(fit, fit.data.coded.answers, fit.data, use_persons=use_persons)
    theta, se = (each[:, 0] for each in scoring.estimate(posterior, method))
    counted = np.isfinite(theta) & np.isfinite(se) & (posterior.n_answers > 0)
    theta, se = theta[counted], se[counted]
    if len(theta) < 2 or not (spread := theta.var()):
        return 0.0
    error = np.mean(se**2)
    share = spread / (spread + error) if method in scoring.WITH_PRIOR else 1 - error / spread
    return float(max(share, 0))


def score_table(fit: Fit, method: str = "wle", items: Iterable[str] | None = None) -> pd.DataFrame:
    """The `theta` and `se` for each total `score` of somebody who answers all of `items`.

    Totals count each item's lowest category as 0. Only the Rasch family has such a table.
    """
    checked_fit(fit, "a score table")
    method = scoring.checked_method(method)
    fit.spec.require("score_table")
    possible = fit.curves.possible
    used = _picked(fit, items) & possible.any(axis=1)
    lowest = possible.argmax(axis=1)
    highest = possible.shape[1] - 1 - possible[:, ::-1].argmax(axis=1)
    # Any answers with the same total will do, so fill the items one after another.
    room = (highest - lowest) * used
    above = np.arange(room.sum() + 1)
    answers = np.where(
        used, lowest + (above[:, None] - starts(room)[:-1]).clip(0, room), UNANSWERED
    )
    posterior = Posterior(fit, AnswerTable(answers.astype(np.int8), possible.shape[1]))
    theta, se = (each[:, 0] for each in scoring.estimate(posterior, method))
    table = pd.DataFrame({"score": above + lowest[used].sum(), "theta": theta, "se": se})
    notes = [f"{method.upper()} scores for one answer to each of {used.sum()} items."]
    if fit.shifts.terms:
        notes.append("They hold for a rater of average severity, and for the reference group.")
    table.attrs["notes"] = tuple(notes)
    return table


def _picked(fit: Fit, items: Iterable[str] | None) -> Flags:
    picked = np.full(len(fit.data.item_names), items is None)
    for item in [items] if isinstance(items, str) else [] if items is None else items:
        picked[fit.data.position(item)] = True
    if not picked.any():
        raise InputError("items= is empty. Name at least one item, or leave it out for all.")
    return picked
