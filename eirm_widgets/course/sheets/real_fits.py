"""Fits of the bundled data that several lessons use, and the tables that they read from a fit."""

from functools import cache
from typing import Any

import pandas as pd

from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

#: Kim and Wilson's (2020) formula for the verbal aggression data.
FORMULA = "mode + situation + behavior"


@cache
def real_fit(dataset: str, model: str, formula: str | None = None) -> Fit:
    return fit(load_dataset(dataset), model, formula)


@cache
def aggression(model: str, more: str = "", **keywords: Any) -> Fit:
    """A model of the verbal aggression data, on the paper's formula and any `more` terms."""
    data = load_dataset("verbal_aggression")
    if model in ("rasch", "lltm"):
        data = data.dichotomize()
    formula = f"{FORMULA} + {more}" if more else FORMULA
    return fit(data, model, formula if MODELS[model].needs_formula else None, **keywords)


def beliefs(model: str, formula: str | None = None) -> Fit:
    return real_fit("conspiracist_beliefs", model, formula)


def step_table(fitted: Fit) -> pd.DataFrame:
    """The step difficulties, with a row for each item and a column for each step."""
    return fitted.steps.pivot(index="item", columns="step", values="difficulty")


def estimates(fitted: Fit, parameter: str) -> pd.Series:
    """One parameter of each item."""
    table = fitted.parameters
    return table[table["parameter"] == parameter].set_index("item")["estimate"]
