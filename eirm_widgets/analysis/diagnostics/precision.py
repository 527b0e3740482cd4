"""How precisely a test measures: information, reliability and the conversion of raw scores."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from eirm_widgets.analysis.diagnostics.dimensions import (
    axis_centre,
    dimension_names,
    facet_level,
    item_populations,
    items_of,
    loadings_at,
    trait_position,
)
from eirm_widgets.core.answers import UNANSWERED, AnswerTable
from eirm_widgets.core.compiled import Flags, Floats
from eirm_widgets.core.runs import starts
from eirm_widgets.core.tasks import task
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.results import scoring
from eirm_widgets.models.results.fitted import Fit, checked_fit
from eirm_widgets.models.results.posterior import Posterior


def test_information(
    fit: Fit, theta: Any = None, items: Iterable[str] | None = None, *, dimension: str | None = None
) -> pd.DataFrame:
    """The test's `information` and the standard error `se` = 1/√information at each `theta`.

    `items` picks a shorter test. It is one row of answers with no shift. A random weight, and any
    other trait that an item measures, are taken as known and at their mean. What testlets add
    to the error is allowed for. With `dimensions=`, name a `dimension`, or get each in turn.
    """
    checked_fit(fit, "information")
    try:
        thetas = None if theta is None else np.asarray(theta, float).ravel()
    except (TypeError, ValueError):
        thetas = np.array([])
    if thetas is not None and not (len(thetas) and np.isfinite(thetas).all()):
        raise InputError("theta must be a finite number, or a list of them.")

    def table(dimension: str | None, picked: Flags) -> pd.DataFrame:
        at = theta_range(fit, dimension=dimension) if thetas is None else thetas
        information = item_information(fit, at, dimension, picked).sum(axis=0)
        with np.errstate(divide="ignore"):
            return pd.DataFrame({"theta": at, "information": information, "se": information**-0.5})

    return _by_dimension(fit, table, dimension, _picked(fit, items))


def item_information(
    fit: Fit, theta: Floats, dimension: str | None = None, picked: Flags | None = None
) -> Floats:
    """[item, θ]: each item's share of the test's information on one trait, by default the first."""
    trait, traits = trait_position(fit, dimension), fit.traits
    loadings = loadings_at(fit, dimension)[:, trait].round(12)
    others = item_populations(fit, dimension)[0] - loadings * fit.population_of_traits[0][trait]
    others = others.round(9) * bool(fit.spec.dimensions)
    information = np.zeros((len(loadings), len(theta)))
    counted = (loadings != 0) & (True if picked is None else picked)
    for offset in np.unique(others[counted]):
        alike = counted & (others == offset)
        information[alike] = fit.curves.information(theta + offset)[alike]
    if traits.testlet_of_item is not None:
        # A testlet measures θ plus its own effect, whose variance adds to that measure's error.
        inside, variances = traits.loadings[:, 1:], fit.covariance_of_traits.diagonal()[1:]
        information /= 1 + (inside * variances) @ (inside.T @ information)
    return information


def theta_range(fit: Fit, points: int = 161, dimension: str | None = None) -> Floats:
    """Values of θ, between whole numbers, that cover nearly all of the fitted persons.

    Without `dimension`, they do so for whatever any item measures.
    """
    means, covariance = fit.population_of_traits
    shown = (
        range(len(fit.traits.regressed)) if dimension is None else [trait_position(fit, dimension)]
    )
    means, sds = means[shown], np.sqrt(covariance.diagonal()[shown])
    if dimension is None:
        of_items = item_populations(fit)
        means, sds = np.append(means, of_items[0]), np.append(sds, of_items[1])
    reach = 3 * sds.clip(1)
    low, high = np.floor(means - reach).min(), np.ceil(means + reach).max()
    centre = axis_centre(means.mean())
    return np.linspace(min(low, centre - 4), max(high, centre + 4), points)


def reliability(
    fit: Fit, method: str = "eap", *, use_persons: bool = False, dimension: str | None = None
) -> Any:
    """The share of the scores' variance, among the fitted persons, that is not error.

    With v the scores' variance and e their mean squared standard error, it is v / (v + e) for
    "eap" and "map", and (v − e) / v, the person separation reliability, for "wle" and "ml".
    Persons with no answers or no finite score do not count, and sampling weights do. Person
    variables and clusters are not used unless `use_persons` is set, as what they explain is no
    merit of the test.

    It is one number: that of `dimension`, or else of θ. With `dimensions=` and no `dimension`,
    it is a Series with each trait's.
    """
    trait = trait_position(checked_fit(fit, "reliability"), dimension)
    by_trait = reliabilities(fit, method, use_persons=use_persons)
    return by_trait if dimension is None and fit.spec.dimensions else float(by_trait.iloc[trait])


@task("Scoring persons")
def reliabilities(fit: Fit, method: str = "eap", *, use_persons: bool = False) -> pd.Series:
    """Of every trait, whatever the fit."""
    method, weights = scoring.checked_method(method), fit.sampling.weights
    posterior = Posterior(fit, fit.data.coded.answers, fit.data, use_persons=use_persons)
    (thetas, errors), answers = scoring.estimate(posterior, method), posterior.met.answers
    shares = np.zeros(len(fit.traits.names))
    for trait, (theta, se) in enumerate(zip(thetas.T, errors.T, strict=True)):
        measures = np.abs(posterior.loadings[:, [trait]]) > 1e-9
        counted = answers.sum_by_row(measures * np.ones(answers.n_categories)) > 0
        counted &= np.isfinite(theta) & np.isfinite(se)
        counts = None if weights is None else weights[counted]
        if counted.sum() > 1 and np.ptp(theta[counted]):
            spread = np.cov(theta[counted], ddof=0, aweights=counts)
            error = np.average(se[counted] ** 2, weights=counts)
            with_prior = method in scoring.WITH_PRIOR
            shares[trait] = spread / (spread + error) if with_prior else 1 - error / spread
    return pd.Series(shares.clip(0), pd.Index(fit.traits.names, name="dimension"), name=method)


def score_table(
    fit: Fit,
    method: str = "wle",
    items: Iterable[str] | None = None,
    *,
    dimension: str | None = None,
) -> pd.DataFrame:
    """The `theta` and `se` for each total `score` of somebody who answers all of `items`.

    Totals count each item's lowest category as 0. Only the Rasch family has such a table. With
    `dimensions=`, a total is over one trait's items: name a `dimension`, or get each in turn.
    """
    checked_fit(fit, "a score table")
    method = scoring.checked_method(method)
    fit.spec.require("score_table")
    picked = _picked(fit, items)
    table = _by_dimension(fit, partial(_conversion, fit, method), dimension, picked)
    counted = f"{(picked & fit.curves.possible.any(axis=1)).sum()} items."
    if fit.spec.dimensions:
        counted = "a dimension's items. They do not draw on the other dimensions' answers."
    notes = [f"{method.upper()} scores for one answer to each of {counted}"]
    if any(not shift.per_answer for shift in fit.shifts.terms):
        notes.append("They hold for a rater of average severity, and for the reference group.")
    if fit.shifts.per_answer:
        notes.append("They hold where each predictor is at 0, or at its reference level.")
    table.attrs["notes"] = tuple(notes)
    return table


def _conversion(fit: Fit, method: str, dimension: str | None, picked: Flags) -> pd.DataFrame:
    if (mixed := picked & (np.count_nonzero(loadings_at(fit, dimension), axis=1) > 1)).any():
        raise InputError(
            f"{listing(np.array(fit.data.item_names)[mixed])} measure several traits, so a total "
            "does not fix a score. Use fit.scores(), or leave them out of items=."
        )
    possible = fit.curves.possible
    used = picked & possible.any(axis=1)
    lowest = possible.argmax(axis=1)
    highest = possible.shape[1] - 1 - possible[:, ::-1].argmax(axis=1)
    # Any answers with the same total will do, so fill the items one after another.
    room = (highest - lowest) * used
    above = np.arange(room.sum() + 1)
    answers = np.where(
        used, lowest + (above[:, None] - starts(room)[:-1]).clip(0, room), UNANSWERED
    )
    table = AnswerTable(answers.astype(np.int8), possible.shape[1])
    posterior = Posterior(fit, table, level=facet_level(fit, dimension))
    trait = trait_position(fit, dimension)
    theta, se = (each[:, trait] for each in scoring.estimate(posterior, method))
    return pd.DataFrame({"score": above + lowest[used].sum(), "theta": theta, "se": se})


def _by_dimension(
    fit: Fit,
    table: Callable[[str | None, Flags], pd.DataFrame],
    dimension: str | None,
    picked: Flags,
) -> pd.DataFrame:
    """One trait's table from its picked items or, with `dimensions=`, by default each trait's."""
    if dimension is None and fit.spec.dimensions:
        tables = {
            name: table(name, used)
            for name in dimension_names(fit)
            if (used := picked & items_of(fit, name)).any()
        }
        return pd.concat(tables, names=["dimension"]).reset_index(0).reset_index(drop=True)
    if trait_position(fit, dimension) and not fit.spec.dimensions:
        raise InputError(f"This table is of θ, and not of '{dimension}'. Leave dimension= out.")
    if not (used := picked & items_of(fit, dimension)).any():
        raise InputError(f"None of items= measures '{dimension}'. Name some that do.")
    return table(dimension, used)


def _picked(fit: Fit, items: Iterable[str] | None) -> Flags:
    picked = np.full(len(fit.data.item_names), items is None)
    for item in [items] if isinstance(items, str) else [] if items is None else items:
        picked[fit.data.position(item)] = True
    if not picked.any():
        raise InputError("items= is empty. Name at least one item, or leave it out for all.")
    return picked
