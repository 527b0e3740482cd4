"""Fits and their comparison, as the plain values that the selector's script draws."""

from collections.abc import Collection, Sequence
from typing import Any

from eirm_widgets.analysis.comparison import compare
from eirm_widgets.analysis.study.lineup import is_slow, why_unsuitable
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.widgets.state.study import Study
from eirm_widgets.widgets.view import finite

_BASELINE = "Baseline"
_TAGS = {"dif": "DIF", "random_weights": "weight"}


def figures(fit: Fit, unsaid: Collection[str] = ()) -> dict[str, Any]:
    """A fit's label and numbers. The label leaves out the additions in `unsaid`."""
    return {
        "label": _label(fit, unsaid),
        "n_params": int(fit.n_params),
        "converged": bool(fit.converged),
        "fixedVariance": fit.variance_is_fixed,
        **{name: finite(getattr(fit, name)) for name in ("deviance", "aic", "bic", "variance")},
    }


def additions(fit: Fit) -> list[str]:
    """A word for each effect that a fit has beyond its items'."""
    parts = [name for name in fit.spec.parts(fit.data) if name not in ("item_residuals", "facets")]
    return [*(_TAGS.get(name, name) for name in parts), *fit.spec.facets_of(fit.data)]


def comparison(study: Study, models: Sequence[str], with_tests: bool) -> dict[str, Any]:
    """The tables for these models and the baseline. What all fits share is said once."""
    fits = {name: study.fits[name] for name in models if name in study.fits}
    every = [*fits.values(), *([study.baseline] if study.baseline else [])] or [study.fit]
    shared = [tag for tag in _tags(every[0]) if all(tag in _tags(fit) for fit in every)]
    rows, unasked = [], []
    for name in models:
        label = MODELS[name].label
        if name in fits:
            rows.append({"name": name, **figures(fits[name], shared)})
        elif why_unsuitable(name, study.data):
            continue
        elif is_slow(name) and name not in (study.model, *study.asked, *study.failures):
            unasked.append(label)
        else:
            rows.append({"name": name, "label": label, "failure": study.failures.get(name)})
    named = {_label(fit, shared): fit for fit in fits.values()}
    if (baseline := study.baseline) is not None:
        label = f"{_BASELINE} ({_label(baseline, shared)})"
        rows.append({**figures(baseline), "name": None, "label": label})
        if not any(fit is baseline for fit in fits.values()):
            named[_BASELINE] = baseline
    return {
        "rows": rows,
        "unasked": unasked,
        "shared": shared,
        "tests": _tests(named) if with_tests and len(named) > 1 else [],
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


def _label(fit: Fit, unsaid: Collection[str]) -> str:
    return " + ".join([fit.label, *(tag for tag in _tags(fit) if tag not in unsaid)])


def _tags(fit: Fit) -> list[str]:
    return ["ε", *additions(fit)] if fit.item_residuals else additions(fit)
