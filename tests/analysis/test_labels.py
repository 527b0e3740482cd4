import pandas as pd
import pytest

import eirm_widgets as ew
from eirm_widgets.analysis.comparison.labels import baseline_label, labels
from eirm_widgets.analysis.study.person_edits import set_reference

DATA = ew.load_dataset("verbal_aggression").dichotomize()


def names(*fits):
    return list(ew.compare(*fits).names)


@pytest.mark.parametrize(
    ("first", "second", "wanted"),
    [
        ({}, {"persons": "anger"}, ["rasch", "rasch + persons"]),
        (
            {"persons": "gender"},
            {"persons": "anger"},
            ["rasch + persons (gender)", "rasch + persons (anger)"],
        ),
        (
            {"dif": "gender:mode", "variances": ()},
            {"dif": "gender:mode"},
            ["rasch + dif", "rasch + dif + variances"],
        ),
    ],
)
def test_keywords_are_named_with_the_values_that_differ(first, second, wanted):
    assert names(ew.fit(DATA, "rasch", **first), ew.fit(DATA, "rasch", **second)) == wanted


def test_formulas_and_residuals_are_named():
    plain = ew.fit(DATA, "lltm", "mode")
    assert names(plain, ew.fit(DATA, "lltm", "behavior")) == ["lltm: mode", "lltm: behavior"]
    fits = [plain, plain.with_residuals, plain.refit(item_residuals="gender")]
    assert labels(fits) == ["LLTM", "LLTM + residuals", "LLTM + residuals (by gender, correlated)"]
    assert names(plain, plain) == ["lltm (1)", "lltm (2)"]


def test_differences_in_the_data_are_named_where_a_fit_uses_them():
    items = DATA.items
    items["mode"] = pd.Categorical(items["mode"].to_numpy()[[-1, *range(1, 23), 0]])
    edited = DATA.with_items(items)
    before, after = (ew.fit(data, "lltm", "mode") for data in (DATA, edited))
    assert names(before, after) == ["lltm", "lltm + other Q-matrix (mode)"]
    assert baseline_label(before, [after]) == "LLTM + other Q-matrix (mode)"
    assert names(ew.fit(DATA, "rasch"), after) == ["rasch", "lltm"]
    recoded = set_reference(DATA, "gender", "M")
    fits = [ew.fit(data, "rasch", persons="gender") for data in (DATA, recoded)]
    assert names(*fits) == ["rasch + persons", "rasch + persons + recoded (gender)"]
    fits = [ew.fit(data, "rasch") for data in (DATA, DATA.with_assignment("random"))]
    assert names(*fits) == ["rasch", "rasch + assignment (random)"]
