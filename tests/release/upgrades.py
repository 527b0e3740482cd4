"""Fits whose default has changed since the release, each with its step from the changelog."""

import numpy as np
import pandas as pd

import eirm_widgets as ew

FORMULA = "mode + situation + behavior"


def _aggression():
    return ew.load_dataset("verbal_aggression")


def _two_grades():
    """They differ by 1.5 logits, and share 5 of 25 items."""
    rng, grade = np.random.default_rng(0), np.arange(600) % 2
    logits = rng.normal(1.5 * grade)[:, None] - np.linspace(-1, 2.5, 25)
    answers = (logits > rng.logistic(size=logits.shape)) * 1.0
    answers[grade == 0, 15:] = answers[grade == 1, :10] = np.nan
    return ew.Responses(pd.DataFrame(answers).add_prefix("q"))


def _two_piles():
    """Two raters share 12 of 300 persons."""
    rng = np.random.default_rng(0)
    person = np.r_[0:156, 144:300]
    logits = rng.normal(0.6 * (np.arange(300) >= 150))[person, None] - np.linspace(-1, 1, 6)
    rows = pd.MultiIndex.from_arrays(
        [person, np.repeat(["A", "B"], 156)], names=["person", "rater"]
    )
    marks = (logits > rng.logistic(size=logits.shape)) * 1
    return ew.Responses(pd.DataFrame(marks, rows).add_prefix("k"))


#: The data, the arguments of `fit` in the release, and what to add now.
CASES = {
    "dif_by_item": (_aggression, {"model": "pcm", "dif": "gender:item"}, {"variances": ()}),
    "dif_by_property": (
        _aggression,
        {"model": "pcm", "dif": "gender:(mode + behavior)"},
        {"variances": ()},
    ),
    "dif_by_item_with_a_formula": (
        _aggression,
        {"model": "lrsm", "formula": FORMULA, "dif": "gender:item"},
        {"variances": (), "item_residuals": False},
    ),
    "dif_with_residuals": (
        _aggression,
        {"model": "lrsm", "formula": FORMULA, "dif": "gender:mode", "item_residuals": True},
        {"variances": (), "item_residuals": "item"},
    ),
    "forms": (_two_grades, {"model": "rasch"}, {"assignment": "random"}),
    "raters": (_two_piles, {"model": "rasch"}, {"assignment": "random"}),
}


def fitted(name, *, upgraded):
    load, arguments, step = CASES[name]
    data, arguments = load(), arguments | (step if upgraded else {})
    if assignment := arguments.pop("assignment", None):
        data = data.with_assignment(assignment)
    return ew.fit(data, **arguments)
