"""A fit in words and as a table, for a terminal and for a notebook."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from eirm_widgets.display import Caution, Part, format_p
from eirm_widgets.models.results.estimates import Estimates
from eirm_widgets.models.results.inference import wald_columns
from eirm_widgets.models.results.notes import has_dif, limit_text, notes

MOST_ROWS = 60
MEANINGS = {
    "person": "A larger person effect means more of the trait.",
    "dif": "A larger DIF effect means harder for that group, at the same θ.",
    "facet": "A larger severity means lower scores. Each facet's severities sum to 0.",
}


def weight_correlation(fit: Estimates) -> float:
    (var_theta, cov), (_, var_weight) = fit.covariance_of_traits
    return (
        float(cov / np.sqrt(var_theta * var_weight))
        if min(var_theta, var_weight) > 1e-6
        else np.nan
    )


def parts(fit: Estimates) -> Iterator[Part]:
    yield _title(fit)
    yield from _facts(fit)
    yield from map(Caution, notes(fit))
    yield from fit.data.notes
    for table, footer in _tables(fit):
        yield from ("", table, footer)


def _title(fit: Estimates) -> str:
    title = fit.spec.entry.title
    title += " with item residuals" if fit.item_residuals else ""
    return title if fit.formula is None else f"{title}: {fit.formula}"


def _facts(fit: Estimates) -> list[str]:
    facts = [
        f"{fit.n_persons:,} persons, {len(fit.data.item_names):,} items, "
        f"{fit.n_params:,} parameters. Variance of θ {_variances(fit)}.",
        f"Deviance {fit.deviance:.2f}, AIC {fit.aic:.2f}, "
        f"BIC {fit.bic:.2f} (n = {fit.n_persons:,}).",
    ]
    if fit.laplace is not None and fit.converged:
        numbers = map(_number, fit.laplace.ml_covariance.diagonal())
        variances = ", ".join(
            map("{} for {}".format, numbers, fit.residuals.labels) if fit.shifts.random else numbers
        )
        facts.append(
            f"Residual variance {variances}. {_explained(fit)}"
            f"Tests and intervals allow for it, by t on {fit.residual_df.min():.0f} df."
        )
    for name in fit.traits.names[1:]:
        variance = fit.covariance_of_traits[1, 1]
        correlation = _number(weight_correlation(fit)) or "undefined"
        errors = [f" (se {error:.3f})" if error > 0 else "" for error in fit.weight_errors]
        facts.append(
            f"The effect of {name} on difficulty varies over persons with variance {variance:.3f}"
            f"{errors[0]}, and its correlation with θ is {correlation}{errors[1]}."
        )
    if fit.spec.anchors is not None:
        facts.append(
            f"{len(fit.spec.anchors.table):,} parameters are anchored and taken as exact. "
            "The person Intercept is the mean of θ on their scale."
        )
    elif fit.regression is not None and fit.regression.coding.formula.terms:
        facts.append("θ averages 0 where person variables are 0 or at their reference level.")
    if has_dif(fit, by_item=True):
        facts.append(
            "DIF by item sums to 0 over the items. What they share is in the group's mean. "
            "ew.dif_table gives effect sizes, and p-values adjusted for the number of items."
        )
    if has_dif(fit, by_item=False):
        facts.append(
            "The steps are the reference group's, and a group's mean is that on the reference "
            "items."
        )
    return facts


def _variances(fit: Estimates) -> str:
    if fit.strata is None:
        return f"{fit.variance:.3f}"
    return ", ".join(map("{:.3f} ({})".format, fit.covariances[:, 0, 0], fit.strata.labels))


def _explained(fit: Estimates) -> str:
    share = fit.variance_explained
    return "" if np.isnan(share) else f"The properties explain {share:.0%} of the items' variance. "


def _with_residuals(fit: Estimates) -> Estimates | None:
    """The same model with item residuals, if this one lacks them and could have them."""
    if (
        fit.item_residuals
        or fit.spec.anchors is not None
        or not fit.converged
        or fit.why_no_residuals
    ):
        return None
    return fit.with_residuals if fit.with_residuals.converged else None


def _tables(fit: Estimates) -> list[tuple[pd.DataFrame, str]]:
    if not fit.restricts_steps:
        tables = [_item_table(fit)]
    else:
        tables = [
            _effect_table(fit, range(len(fit.item_columns)), "A larger estimate means harder.")
        ]
        if (full := _with_residuals(fit)) is not None:
            table, footer = tables.pop()
            wider = _effect_table(full, range(len(fit.item_columns)), "")[0]
            table[["interval, other items", "p, other items"]] = wider[["95% interval", "p"]]
            footer += (
                f" {_explained(fit)}The first interval and p hold for these items only. For claims "
                "about other items like them use the second, from item_residuals=True."
            )
            tables.append((table, footer))
    for kind, meaning in MEANINGS.items():
        if rows := [row for row, column in enumerate(fit.columns) if column.kind == kind]:
            tables.append(_effect_table(fit, rows, meaning))
    return tables


def _item_table(fit: Estimates) -> tuple[pd.DataFrame, str]:
    """A row per item. A test of these against 0 would only test where θ's origin was put."""
    cells: dict[str, dict[str, str]] = {}
    for position, name, estimate, error in zip(*fit.item_parameters, strict=True):
        item = fit.data.item_names[position]
        shown = _number(estimate) or limit_text(estimate)
        cells.setdefault(item, {})[name] = f"{shown} ({error:.3f})" if error > 0 else shown
    table = pd.DataFrame(list(cells.values())[:MOST_ROWS]).fillna("")
    table = table[sorted(table.columns, key=lambda name: (len(name) > 1, name[0], len(name), name))]
    table.insert(0, "item", list(cells)[:MOST_ROWS])
    footer = "Standard errors are in brackets."
    if fit.model != "nrm":
        footer = f"A larger b means harder. {footer}"
    if fit.spec.entry.has_slopes:
        footer += " No prior is used."
    return table, footer + _cut(len(cells), ".parameters")


def _effect_table(fit: Estimates, rows: Sequence[int], footer: str) -> tuple[pd.DataFrame, str]:
    per_unit = {
        name
        for table in (fit.data.persons, fit.data.properties)
        for name, column in table.items()
        if column.dtype.kind in "iuf" and not column.isin((0, 1)).all()
    }
    columns, shown = fit.columns, []
    effects = pd.DataFrame(wald_columns(*fit.effect_estimates, fit.effect_df))
    for row in rows[:MOST_ROWS]:
        column, effect = columns[row], effects.iloc[row]
        interval = f"{_number(effect.lower)} to {_number(effect.upper)}"
        shown.append(
            (
                column.name + (" per unit" if per_unit.intersection(column.factors) else ""),
                _number(effect.estimate) or limit_text(effect.estimate),
                _number(effect.se),
                interval if effect.se > 0 else "",
                format_p(effect.p),
            )
        )
    table = pd.DataFrame(shown, columns=["effect", "estimate", "se", "95% interval", "p"])
    return table, footer + _cut(len(rows), ".effects")


def _cut(n_rows: int, where: str) -> str:
    return f" {n_rows - MOST_ROWS:,} more rows are in {where}." if n_rows > MOST_ROWS else ""


def _number(value: float) -> str:
    if not np.isfinite(value):
        return ""
    return f"{value:.2e}" if 0 < abs(value) < 5e-4 else f"{value:.3f}"
