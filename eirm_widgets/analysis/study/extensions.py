"""What some data offer to the keywords of `fit`."""

import numpy as np
import pandas as pd

from eirm_widgets.analysis.study.person_edits import is_numeric, non_numbers
from eirm_widgets.data.coding.numbers import read_number
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.models.design.formula import RESERVED
from eirm_widgets.models.design.shifts import MOST_DIF_GROUPS

_FEW_CODES = 12
_IN_WORDS = {
    "item_residuals": "item residuals",
    "persons": "person variables",
    "dif": "DIF",
    "facets": "facets",
    "random_weights": "a random weight",
    "anchors": "anchors",
    "variances": "groups' own variances",
}


def in_words(keyword: str) -> str:
    return _IN_WORDS.get(keyword, keyword.replace("_", " "))


def person_variables(data: Responses) -> dict[str, str | None]:
    """Each person variable, with the reason why it cannot explain θ if there is one."""
    doubts = data.person_doubts
    return {
        name: "has doubtful values" if name in doubts else _why_unusable(column)
        for name, column in data.persons.items()
        if isinstance(name, str) and name not in RESERVED
    }


def grouping_variables(data: Responses) -> list[str]:
    """The person variables that make few enough groups for DIF."""
    persons = data.persons
    return [
        name
        for name, reason in person_variables(data).items()
        if reason is None and persons[name].nunique() <= MOST_DIF_GROUPS
    ]


def may_be_group_codes(column: pd.Series) -> bool:
    """Whether a variable's values may as well name groups as measure something."""
    values = column.dropna().unique()
    if not 2 < len(values) <= MOST_DIF_GROUPS or non_numbers(column):
        return False
    numbers = np.array([read_number(str(value)) for value in values], float)
    counted = numbers.min() in (0, 1) and np.ptp(numbers) == len(numbers) - 1
    return bool((numbers % 1 == 0).all() and (counted or len(numbers) <= _FEW_CODES))


def weighable_properties(data: Responses) -> list[str]:
    """The properties that have a single effect, which may then vary over persons."""
    return [name for name in data.property_names if _has_one_effect(data.property_values(name))]


def why_excluded(keyword: str, model: str) -> str | None:
    if not MODELS[model].takes(keyword):
        return f"The {MODELS[model].label} cannot take {in_words(keyword)}."
    return None


def _why_unusable(column: pd.Series) -> str | None:
    if absent := int(column.isna().sum()):
        return f"no value for {absent:,} of the persons"
    if column.index.equals(pd.Index(column)):
        return "the persons' ID"
    values = column.nunique()
    if values < 2:
        return "the same for everyone"
    if values > MOST_DIF_GROUPS and not is_numeric(column):
        return f"{values:,} levels"
    return None


def _has_one_effect(values: np.ndarray | pd.Categorical) -> bool:
    if isinstance(values, pd.Categorical):
        return len(set(values.codes.tolist())) == 2
    return bool(values.min() < values.max())
