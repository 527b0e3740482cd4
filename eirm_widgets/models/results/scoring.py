"""Estimates of each person's traits, with the item parameters taken as known."""

from math import prod
from typing import Any

import numpy as np
import pandas as pd

from eirm_widgets.core.answers import AnswerList
from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.core.integration.modes import modes
from eirm_widgets.core.stopping import stop_if_asked
from eirm_widgets.core.tasks import task
from eirm_widgets.core.threads import in_parallel
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.results.estimates import Estimates
from eirm_widgets.models.results.new_answers import as_responses, recoded
from eirm_widgets.models.results.posterior import Posterior

METHODS = ("eap", "map", "wle", "ml")
WITH_PRIOR = ("eap", "map")
#: A prior is never narrower than this, so that a variance of 0 needs no case of its own.
LEAST_SD = 1e-3
DIF_NOTE = (
    "With DIF, a person's group sets how hard the items are, so the same answers can get different "
    "scores in different groups."
)


@task("Scoring persons")
def scores(
    fit: Estimates, data: Any = None, method: str = "eap", *, use_persons: bool = True
) -> pd.DataFrame:
    """See `Fit.scores`."""
    method, data = checked_method(method), as_responses(fit, data)
    answers, notes = (data.coded.answers, []) if data is fit.data else recoded(fit, data)
    posterior = Posterior(fit, answers, data, use_persons=use_persons and method in WITH_PRIOR)
    theta, errors = estimate(posterior, method)
    index = data.persons.index
    if len(names := fit.traits.names) > 1:
        index = index.repeat(len(names))
        index = pd.MultiIndex.from_arrays(
            [index, np.tile(names, len(theta))], names=[index.name, "dimension"]
        )
    table = pd.DataFrame({"theta": theta.ravel(), "se": errors.ravel()}, index, copy=False)
    table.attrs["notes"] = (
        _basis(posterior, method, use_persons),
        *([] if fit.spec.dif is None else [DIF_NOTE]),
        *notes,
        *_exceptions(theta, posterior, method),
        *([] if fit.converged else ["The fit did not converge."]),
    )
    return table


def checked_method(method: object, offered: tuple[str, ...] = METHODS) -> str:
    if not isinstance(method, str) or method.lower() not in offered:
        raise InputError(f"method is {method!r}. Choose from {listing(offered)}.")
    return method.lower()


def estimate(posterior: Posterior, method: str) -> tuple[Floats, Floats]:
    """Scores and their standard errors [person, trait]."""
    if method in WITH_PRIOR and not posterior.covariances.any():
        theta = np.zeros((posterior.n_persons, len(posterior.fit.traits.names)))
        theta[:, 0] = posterior.means
        return theta, np.zeros(theta.shape)
    if method == "eap":
        return posterior.moments()
    find = _modes_of_one if len(posterior.fit.traits.names) == 1 else _modes_of_several
    by_block = in_parallel(lambda block: find(posterior, method, *block), list(posterior.groups()))
    theta, errors = np.concatenate(list(by_block), axis=1)[
        :, posterior.likelihood.grouping.of_person
    ]
    return theta, errors


def _modes_of_one(
    posterior: Posterior, method: str, members: Ints, variants: Ints, given: AnswerList
) -> Floats:
    curves, items, shifts = (
        posterior.curves,
        posterior.met.items[variants],
        posterior.shifts[variants],
    )
    nodes, warm = curves.mode_nodes(shifts), None
    logs, gradients = curves.logs(nodes, items, shifts, with_gradients=True)
    if method == "wle":
        below, above = (
            curves.logs(nodes + nudge, items, shifts, with_gradients=True)[1]
            for nudge in (-1e-4, 1e-4)
        )
        rises = np.exp(logs) * gradients
        bends = gradients**2 + (above - below) / 2e-4
        warm = np.stack([(rises * gradients).sum(axis=1), (rises * bends).sum(axis=1)], axis=1)
    precision = (
        1 / max(posterior.covariances[posterior.stratum[members[0]], 0, 0], LEAST_SD**2)
        if method == "map"
        else 0.0
    )
    return modes(given, posterior.means[members], precision, nodes, gradients, warm).T[:, :, None]


def _modes_of_several(
    posterior: Posterior, method: str, members: Ints, variants: Ints, given: AnswerList
) -> Floats:
    """Several traits come only in the Rasch family, where Newton's method finds the one peak."""
    rows, items = given.rows, posterior.met.items[variants][given.items]
    loadings, shifts = posterior.fit.traits.loadings[items], posterior.shifts[variants][given.items]
    identity, pairs = np.eye(loadings.shape[1]), loadings[:, :, None] * loadings[:, None]
    means = np.outer(posterior.means[members], identity[0])
    precision = (
        np.linalg.inv(posterior.covariances[posterior.stratum[members[0]]] + LEAST_SD**2 * identity)
        if method == "map"
        else 1e-10 * identity
    )

    def by_person(values: Floats) -> Floats:
        columns = values.reshape(len(rows), prod(values.shape[1:])).T
        sums = [np.bincount(rows, column, len(members)) for column in columns]
        return np.transpose(sums).astype(float).reshape(len(members), *values.shape[1:])

    theta = means.copy()
    for _ in range(100):
        stop_if_asked()
        logs, gaps = posterior.curves.at(
            items, (theta[rows] * loadings).sum(axis=1) - shifts, with_gradients=True
        )
        variance = (np.exp(logs) * gaps**2).sum(axis=0)
        information = by_person(variance[:, None, None] * pairs) + precision
        pull = gaps[given.scores, np.arange(len(rows))]
        curvature = information
        if method == "wle":
            reach = (np.linalg.inv(information)[rows] * pairs).sum(axis=(1, 2))
            pull = pull + reach * (np.exp(logs) * gaps**3).sum(axis=0) / 2
            curvature = (
                by_person((variance * (1 + reach * variance))[:, None, None] * pairs) + precision
            )
        gradient = by_person(pull[:, None] * loadings) - (theta - means) @ precision
        step = np.linalg.solve(curvature, gradient[:, :, None])[:, :, 0]
        theta += step / np.abs(step).max(axis=1, keepdims=True).clip(1)
        if np.abs(step).max() < 1e-7:
            break
    errors = np.sqrt(np.linalg.inv(information).diagonal(axis1=1, axis2=2))
    # The answers leave such a trait open, or drive it to infinity.
    is_open, far = errors > 1e3, np.abs(theta - means) > 10
    theta[is_open] = np.where(far & (method == "ml"), np.copysign(np.inf, theta), np.nan)[is_open]
    return np.array([theta, np.where(is_open, np.abs(theta), errors)])


def _basis(posterior: Posterior, method: str, use_persons: bool) -> str:
    fit = posterior.fit
    name = f"{method.upper()} scores from the {fit.label}"
    regressed = (means := fit.person_means(fit.data)) is not None and np.ptp(means) > 0
    if method not in WITH_PRIOR:
        return f"{name}. They use no prior{', and so not the regression' * bool(regressed)}."
    if use_persons and (regressed or fit.strata is not None):
        source = (
            "The regression on person variables"
            if fit.regression and fit.regression.coding.formula.terms
            else "Their set of persons"
        )
        sentences = [f"{source} sets each person's prior mean."] * bool(regressed)
        return " ".join(
            [
                f"{name}.",
                *sentences,
                *["Each group has its own prior variance."] * (fit.strata is not None),
            ]
        )
    mean, variance = round(posterior.means[0], 4), round(posterior.covariances[0, 0, 0], 5)
    prior = f"the prior N({mean:z.3g}, {variance:.3g}) for everyone"
    return f"{name}, with {prior}.{' They do not use the regression.' * bool(regressed)}"


def _exceptions(theta: Floats, posterior: Posterior, method: str) -> list[str]:
    notes = []
    if infinite := int(np.isinf(theta).any(axis=1).sum()):
        notes.append(
            f"Persons whose likelihood has no peak, so that the estimate is infinite: {infinite}."
            + ' method="wle" gives them finite ones.' * (method == "ml")
        )
    if method not in WITH_PRIOR:
        if unknown := int(np.isnan(theta).any(axis=1).sum()):
            notes.append(f"Persons with no answer that bears on θ, and so no score: {unknown}.")
    elif silent := int((posterior.n_answers == 0).sum()):
        notes.append(f"Persons with no answers, whose score is the prior's mean: {silent}.")
    return notes
