"""The tables of an analysis."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from eirm_widgets.analysis.diagnostics.fit_statistics import item_fit
from eirm_widgets.analysis.diagnostics.item_curves import conditions
from eirm_widgets.analysis.export.analysis import Analysis
from eirm_widgets.analysis.export.boundaries import MARK, cautions, is_on_boundary, items_at_bounds
from eirm_widgets.analysis.export.printing import (
    Table,
    effect_digits,
    make_table,
    number,
    plain_table,
)
from eirm_widgets.analysis.study.other_items import (
    SUFFIX,
    effects_with_other_items,
    has_other_items,
)
from eirm_widgets.data.responses import Responses
from eirm_widgets.data.tables.item_table import with_level_orders
from eirm_widgets.display import format_p
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.results.summary import MEANINGS

#: Columns of estimates that fit across a page with their standard errors.
_MOST_WITH_ERRORS = 6


def main_effects(fit: Fit, *, other_items: bool = False) -> pd.DataFrame:
    """The effects with a `label`, less those of one step of one item, which the steps show."""
    effects = effects_with_other_items(fit) if other_items else fit.effects
    effects = effects[effects["step"].isna() | effects["item"].isna()]
    return effects.assign(label=[_label(fit.data, row) for _, row in effects.iterrows()])


def shows_effects(fit: Fit) -> bool:
    """Whether the effects say more than the items' own parameters do."""
    return any(column.item is None or column.kind == "dif" for column in fit.columns)


def effect_meanings(fit: Fit) -> str:
    meanings = {"item": "A larger item effect means harder.", **MEANINGS}
    shown = set(main_effects(fit)["kind"])
    return " ".join(meaning for kind, meaning in meanings.items() if kind in shown)


def _label(data: Responses, effect: pd.Series) -> str:
    term, level = effect["term"], effect["level"]
    if effect["kind"] == "deviation":
        return f"Step {effect['step']} deviation"
    parts = [str(part) for part in (level, effect["item"]) if pd.notna(part)]
    label = ", ".join(parts) if term == "item" else f"{term}: {', '.join(parts)}" if parts else term
    if not parts:
        variables = data.persons if effect["kind"] == "person" else data.properties
        if term in variables and not variables[term].isin([0, 1]).all():
            label += " (per unit)"
    return {"dif": "DIF, ", "person": "Persons, "}.get(effect["kind"], "") + label


def reference_levels(fit: Fit) -> dict[str, str]:
    """For each categorical variable with effects, the level that they are measured from."""
    effects, references = fit.effects, {}
    for kind, variables in (("item", fit.data.properties), ("person", fit.data.persons)):
        of_kind = effects[effects["kind"] == kind]
        for name in variables.columns.intersection(of_kind["term"].unique()):
            shown = set(of_kind.loc[of_kind["term"] == name, "level"].dropna())
            unshown = {str(level) for level in variables[name].dropna().unique()} - shown
            if shown and len(unshown) == 1:
                references[str(name)] = unshown.pop()
    return references


def _q_matrix(analysis: Analysis) -> Table:
    values = with_level_orders(analysis.data.items).reset_index()
    shown = analysis.data.items.reset_index().drop(columns="text", errors="ignore")
    table = make_table("The items and their properties", values, shown, heading=str)
    for name in shown.select_dtypes(np.floating):
        # A property is shown as it was given, whatever its scale.
        table.printed[name] = ["" if pd.isna(value) else f"{value:g}" for value in shown[name]]
    return table


def _effects(analysis: Analysis) -> Table:
    fit = analysis.fit
    effects = main_effects(fit, other_items=True)
    printed = pd.DataFrame({"Effect": effects["label"]})
    stepped = effects["step"].where(effects["kind"] != "deviation")
    if stepped.notna().any():
        printed["Step"] = stepped
    digits = [effect_digits(se) for se in effects["se"]]
    printed["Estimate"] = list(map(number, effects["estimate"], digits))
    printed["SE"] = list(map(number, effects["se"], digits))
    printed["95% CI"] = list(map(_interval, effects["lower"], effects["upper"], digits))
    printed["p"] = effects["p"]
    note = f"Estimates are in {fit.unit}. {effect_meanings(fit)}"
    if has_other_items(effects):
        ends = effects[f"lower{SUFFIX}"], effects[f"upper{SUFFIX}"]
        printed["CI, other items"] = list(map(_interval, *ends, digits))
        printed["p, other"] = [format_p(p) or "–" for p in effects[f"p{SUFFIX}"]]
        note += (
            " The first interval and p hold for these items only. The second, from the same model "
            "with item residuals, hold for other items like them."
        )
    if references := reference_levels(fit):
        levels = ", ".join(f"{level} for {name}" for name, level in references.items())
        note += f" Reference levels: {levels}."
    if len(effects) < len(fit.effects):
        note += " Parameters of single items' steps are not shown."
    values = effects_with_other_items(fit)
    return make_table(f"Effects in the {called(fit)}", values, printed, note, text_columns=1)


def _interval(lower: float, upper: float, digits: int = 2) -> str:
    return "–" if np.isnan(lower) else f"[{number(lower, digits)}, {number(upper, digits)}]"


def _variances(analysis: Analysis) -> Table:
    fit = analysis.fit
    values = fit.variance_components
    printed = pd.DataFrame(
        {
            "Source": values["source"].map({"person": "Persons", "item": "Item residuals"}),
            "Level": values["level"],
            "estimate": values["estimate"],
            "se": values["se"],
            "95% CI": list(map(_interval, values["lower"], values["upper"])),
        }
    )
    note = "A variance that is fixed, or 0, has no standard error."
    return make_table(f"Variances in the {called(fit)}", values, printed, note, text_columns=2)


def _steps(analysis: Analysis) -> Table:
    fit = analysis.fit
    steps = fit.steps
    wide = _by_item(steps, "step", "difficulty")
    wide.columns = pd.Index([f"Step {n}" for n in wide] if wide.shape[1] > 1 else ["Difficulty"])
    note = (
        f"In {fit.unit}, with standard errors in brackets. A step is where adjacent curves cross."
    )
    caption = f"Step difficulties in the {called(fit)}"
    if conditions(fit):
        note += f" The steps are those{conditions(fit)}."
    return make_table(caption, steps, wide.reset_index(), note, text_columns=1)


def _parameters(analysis: Analysis) -> Table:
    fit = analysis.fit
    parameters = fit.parameters
    errors = "Standard errors are in brackets."
    if parameters["parameter"].nunique() > _MOST_WITH_ERRORS:
        parameters["se"], errors = np.nan, "Standard errors are in the CSV and Excel tables."
    wide = _by_item(parameters, "parameter", "estimate")
    wide = wide[sorted(wide.columns, key=lambda name: (len(name) > 1, name[0], len(name), name))]
    note = f"{fit.spec.entry.sentence} {errors}"
    if conditions(fit):
        note += f" The parameters are those{conditions(fit)}."
    caption, values = f"Item parameters in the {called(fit)}", fit.parameters
    if at_bounds := items_at_bounds(fit):
        wide = wide.rename(index={item: f"{item} {MARK}" for item in at_bounds})
        values["at_bound"] = values["item"].map(at_bounds)
    return make_table(caption, values, wide.reset_index(), note, text_columns=1)


def _by_item(table: pd.DataFrame, across: str, value: str) -> pd.DataFrame:
    cells = [
        number(estimate) + (f" ({number(se)})" if se > 0 else "")
        for estimate, se in zip(table[value], table["se"], strict=True)
    ]
    wide = table.assign(cell=cells).pivot(index="item", columns=across, values="cell")
    return wide.loc[table["item"].unique()]


def _item_fit(analysis: Analysis) -> Table:
    return plain_table(item_fit(analysis.fit), f"Item fit in the {called(analysis.fit)}")


def _scores(analysis: Analysis) -> Table:
    return plain_table(analysis.fit.scores(), f"EAP scores from the {called(analysis.fit)}")


def _comparison(analysis: Analysis) -> Table:
    comparison = analysis.comparison
    values = comparison.table.reset_index()
    printed = values[["model", "n_params"]].copy()
    printed["model"] += np.where(values["converged"], "", " (did not converge)")
    for name in ("deviance", "aic", "bic"):
        printed[name] = [number(value, 1) for value in values[name]]
    values["variance"] = [fit.pooled_covariance[0, 0] for fit in comparison.fits]
    printed["σ²"] = values["variance"]
    note = (
        "Deviance is −2 log L. Smaller AIC and BIC are better. "
        f"BIC uses n = {comparison.bic_n:,.0f} persons. σ² is the variance of θ."
    )
    if any(fit.strata is not None for fit in comparison.fits):
        note += " Where groups have their own, it is their average over the persons."
    if any(marked := [is_on_boundary(fit) for fit in comparison.fits]):
        values["on_boundary"] = marked
        printed["model"] += np.where(marked, f" {MARK}", "")
        note += f" {MARK} A slope, a guessing parameter or a correlation is at its bound."
    return make_table("Fit of each model", values, printed, note, text_columns=1)


def _tests(analysis: Analysis) -> Table:
    values = analysis.comparison.tests
    note = "A small p means that the restricted model fits worse than the general one."
    printed = values.drop(columns="boundary")
    if values["boundary"].any():
        printed["general"] += np.where(values["boundary"], " †", "")
        note += " † The test allows for a variance of zero lying on the boundary."
    return make_table(
        "Likelihood-ratio tests of nested models", values, printed, note, text_columns=2
    )


TABLES: dict[str, Callable[[Analysis], Table]] = {
    "comparison": _comparison,
    "tests": _tests,
    "effects": _effects,
    "variances": _variances,
    "steps": _steps,
    "parameters": _parameters,
    "item_fit": _item_fit,
    "scores": _scores,
    "q_matrix": _q_matrix,
}


def named_table(analysis: Analysis, name: str) -> Table:
    if name not in TABLES:
        raise InputError(f"There is no table '{name}'. Choose from {listing(TABLES)}.")
    table = TABLES[name](analysis)
    if name not in ("comparison", "tests", "q_matrix") and (notes := cautions(analysis.fit)):
        # A CSV file has no note, so a column says it, unless there is a row for each person.
        note = f"{table.note} {cautions(analysis.fit, marks_items=name == 'parameters')}".strip()
        values = table.values if name == "scores" else table.values.assign(caution=notes)
        table = replace(table, note=note, values=values)
    if not analysis.data.simulated or name == "q_matrix":
        return table
    # A CSV file has no caption, so a column says it.
    return replace(
        table,
        caption=f"{table.caption} (simulated answers)",
        values=table.values.assign(data="simulated"),
    )


def table_names(fit: Fit) -> list[str]:
    """The tables that have something of their own to say of this fit."""
    wanted = {
        "effects": shows_effects(fit),
        "variances": fit.item_residuals or fit.covariances.size > 1,
        "steps": False,
        "parameters": False,
        "q_matrix": len(fit.data.items.columns) > 0,
    }
    wanted[fit.spec.entry.item_table] = True
    return [name for name in TABLES if wanted.get(name, True)]


def main_tables(analysis: Analysis) -> dict[str, Table]:
    """Those that a paper would print. None of them holds anything about single persons."""
    names = [name for name in table_names(analysis.fit) if name not in ("item_fit", "scores")]
    tables = {name: named_table(analysis, name) for name in names}
    return {name: table for name, table in tables.items() if len(table.values)}


def model_words(model: str) -> str:
    """A model's title, as it is written within a sentence."""
    title = MODELS[model].title
    return title if title.startswith("Rasch") else title[0].lower() + title[1:]


def called(fit: Fit) -> str:
    """A fit's model, with the random parts that make it another model."""
    parts = ["item residuals"] * fit.item_residuals + ["a random weight"] * bool(
        fit.spec.random_weights
    )
    return model_words(fit.model) + (f" with {' and '.join(parts)}" if parts else "")
