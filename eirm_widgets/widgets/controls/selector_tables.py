"""Fits and their comparison, as the plain values that the selector's script draws."""

from collections.abc import Collection, Sequence
from typing import Any

from eirm_widgets.analysis.comparison import compare
from eirm_widgets.analysis.comparison.changes import why_incomparable
from eirm_widgets.analysis.comparison.labels import baseline_label, labels, shared_tags, tags
from eirm_widgets.analysis.study.lineup import is_slow, why_unsuitable
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.widgets.state.study import Study
from eirm_widgets.widgets.view import finite

_BASELINE = "Baseline"
WORDS = {
    "item_residuals": "ε",
    "dif": "DIF",
    "random_weights": "weight",
    "dimensions": "traits",
    "person_by_item": "predictors",
    "method": "CML",
    "weights": "sampling weights",
}


def figures(fit: Fit, label: str) -> dict[str, Any]:
    return {
        "label": label,
        "n_params": int(fit.n_params),
        "converged": bool(fit.converged),
        "fixedVariance": fit.variance_is_fixed,
        "groupVariances": group_variances(fit),
        "traitVariances": _trait_variances(fit),
        "variance": None if fit.spec.is_conditional else finite(_mean_variance(fit)),
        **{name: finite(getattr(fit, name)) for name in ("deviance", "aic", "bic")},
    }


def _mean_variance(fit: Fit) -> float:
    return float(fit.pooled_covariance.diagonal()[: len(fit.traits.regressed)].mean())


def _trait_variances(fit: Fit) -> str | None:
    if fit.traits.keyword != "dimensions":
        return None
    return ", ".join(map("{:.2f} ({})".format, fit.pooled_covariance.diagonal(), fit.traits.names))


def group_variances(fit: Fit) -> str | None:
    if fit.strata is None:
        return None
    first = f" for {fit.traits.names[0]}" * (fit.traits.keyword == "dimensions")
    return ", ".join(map("{:.2f} ({})".format, fit.covariances[:, 0, 0], fit.strata.labels)) + first


def label(fit: Fit, unsaid: Collection[str] = ()) -> str:
    return labels([fit], WORDS, unsaid)[0]


def additions(fit: Fit) -> list[str]:
    """A word for each effect that a fit has beyond its items'."""
    return tags([fit], WORDS)[0][fit.item_residuals :]


def comparison(study: Study, models: Sequence[str], with_tests: bool) -> dict[str, Any]:
    """The tables for these models and the baseline. What all fits share is said once."""
    shown = study.fits.get(study.model, study.fit)
    reasons = {
        name: why_incomparable(fit, shown.data, shown.spec) for name, fit in study.fits.items()
    }
    fits = {name: study.fits[name] for name in models if name in study.fits and not reasons[name]}
    reason = study.baseline and why_incomparable(study.baseline, shown.data, shown.spec)
    baseline = None if reason else study.baseline
    every = [*fits.values(), *([baseline] if baseline else [])] or [study.fit]
    shared = shared_tags(every, WORDS)
    names = dict(zip(fits, labels(list(fits.values()), WORDS, shared), strict=True))
    rows, unasked = [], []
    for name in models:
        model = MODELS[name].label
        if name in fits:
            rows.append({"name": name, **figures(fits[name], names[name])})
        elif name in reasons:
            rows.append({"name": name, "label": model, "failure": reasons[name]})
        elif why_unsuitable(name, study.data):
            continue
        elif is_slow(name) and name not in (study.model, *study.asked, *study.failures):
            unasked.append(model)
        else:
            rows.append({"name": name, "label": model, "failure": study.failures.get(name)})
    named = {names[name]: fit for name, fit in fits.items()}
    if reason:
        rows.append({"name": None, "label": _BASELINE, "failure": reason})
    if baseline is not None:
        differences = baseline_label(baseline, fits.values(), WORDS, shared)
        rows.append({**figures(baseline, f"{_BASELINE} ({differences})"), "name": None})
        if not any(fit is baseline for fit in fits.values()):
            named[_BASELINE] = baseline
    return {
        "rows": rows,
        "unasked": unasked,
        "shared": shared,
        "tests": _tests(named) if with_tests and len(named) > 1 else [],
        "weighted": bool(shown.spec.weights),
        "n": study.fit.n_persons,
    }


def _tests(fits: dict[str, Fit]) -> list[dict[str, Any]]:
    return [
        {
            "restricted": test["restricted"],
            "general": test["general"],
            "chi2": finite(test["chi2"]),
            "df": int(test["df"]),
            "p": finite(test["p"]),
            "boundary": bool(test["boundary"]),
        }
        for test in compare(*fits.values(), names=list(fits)).tests.to_dict("records")
    ]
