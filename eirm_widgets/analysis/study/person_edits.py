"""Edits to person variables. Each takes data and a variable's name, and returns new data."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from eirm_widgets.data.coding.cells import as_list, folded, map_distinct, plain, trimmed
from eirm_widgets.data.coding.numbers import Notation, read_number
from eirm_widgets.data.responses import Responses
from eirm_widgets.data.tables.persons import same_values
from eirm_widgets.errors import Cure, InputError, listing


def make_categorical(data: Responses, name: str) -> Responses:
    """Give each value an effect of its own. The first in order is the reference."""
    column = _variable(data, name)
    return data if _has_levels(column) else _with(data, name, as_levels(column))


def make_numeric(data: Responses, name: str) -> Responses:
    """Give the variable one slope."""
    column = _variable(data, name)
    if is_numeric(column):
        return data
    if words := non_numbers(column):
        raise InputError(
            f"'{name}' cannot be a number, as it has {listing(words)}. "
            "If those mean no value, mark them as missing first."
        )
    if unclear := _unclear_number(column):
        raise InputError(
            f"'{name}' has '{unclear}', which may have thousands or decimals.",
            Cure("decimal", when="To say which as the file is read"),
        )
    return _with(data, name, _as_numbers(column))


def set_reference(data: Responses, name: str, level: str) -> Responses:
    """Make a variable categorical, with the other levels compared with this one."""
    column = as_levels(_variable(data, name))
    levels = sorted(column.cat.categories, key=lambda each: as_text(each) != as_text(level))
    if not levels or as_text(levels[0]) != as_text(level):
        raise InputError(f"'{name}' has no level '{level}'. Choose from {listing(levels)}.")
    return _with(data, name, column.cat.reorder_categories(levels))


def centre(data: Responses, name: str, at: float | str | None = None) -> Responses:
    """Subtract a number, by default the mean."""
    column = _variable(data, name)
    if not is_numeric(column):
        raise InputError(f"'{name}' is categorical, so it has no centre. Choose its reference.")
    middle = column.mean() if at is None else read_number(str(at))
    if middle is None or not np.isfinite(middle):
        raise InputError(f"'{name}' cannot be centred at '{at}'. Give a number.")
    return _with(data, name, column.astype(float) - middle)


def mark_missing(data: Responses, name: str, codes: Iterable[Any]) -> Responses:
    """Empty the cells that hold these codes."""
    column, wanted = _variable(data, name), set(map(as_text, as_list(codes)))
    values = {as_text(value): value for value in column.dropna().unique()}
    if unknown := sorted(wanted - values.keys()):
        raise InputError(f"'{name}' has no value {listing(unknown)}.")
    had_words = bool(non_numbers(column))
    column = column.mask(column.isin([values[code] for code in wanted]))
    if _has_levels(column):
        column = column.cat.remove_unused_categories()
    elif had_words and not non_numbers(column) and not _unclear_number(column):
        column = _as_numbers(column)
    return _with(data, name, column)


def keep_values(data: Responses, name: str) -> Responses:
    """Say that the cells in doubt, such as an age of 99, are meant as they are."""
    if not is_numeric(_variable(data, name)):
        return make_categorical(data, name)
    return data.with_persons(data.persons, person_missing={name: []})


def give_level(data: Responses, name: str, level: str = "unknown") -> Responses:
    """Put the persons who have no value in a level, which may be a new one."""
    column = _variable(data, name)
    if is_numeric(column):
        raise InputError(f"'{name}' is a number, so it has no levels. Make it categorical first.")
    if not (level := trimmed(level)):
        raise InputError("Type a name for the level, such as unknown.")
    column = as_levels(column)
    known = {folded(as_text(each)): each for each in column.cat.categories}
    if folded(level) not in known:
        column = column.cat.add_categories([level])
    return _with(data, name, column.fillna(known.get(folded(level), level)))


def leave_out(data: Responses, name: str) -> Responses:
    """Keep only the persons who have a value."""
    present = _variable(data, name).notna()
    if not present.any():
        raise InputError(f"Nobody has a value of '{name}', so nobody would be left.")
    # `select` would drop a property's levels that no item has yet.
    return data if present.all() else data.select(persons=present).with_items(data.items)


def is_numeric(column: pd.Series) -> bool:
    return column.infer_objects().dtype.kind in "biuf"


def non_numbers(column: pd.Series) -> list[str]:
    texts = map(str, column.dropna().unique())
    return [] if is_numeric(column) else [text for text in texts if read_number(text) is None]


def as_text(value: Any) -> str:
    """A value as a menu shows it."""
    return f"{value:.12g}" if isinstance(value, float) else str(plain(value))


def as_levels(column: pd.Series) -> pd.Series:
    """The levels in use, in the order in which a fit takes them."""
    if _has_levels(column):
        return column.cat.remove_unused_categories()
    order = pd.Categorical(column.infer_objects()).categories
    levels = pd.CategoricalDtype(list(dict.fromkeys(map(as_text, order))))
    return map_distinct(column, as_text).astype(levels)


def kept_despite_doubt(data: Responses) -> list[str]:
    """The variables that would be in doubt if the user had not vouched for them."""
    persons = data.persons
    afresh = data.with_persons(persons[[]]).with_persons(persons)
    return [name for name in afresh.person_doubts if name not in data.person_doubts]


def _unclear_number(column: pd.Series) -> str | None:
    return Notation().unclear(list(map(str, column.dropna().unique())))


def _as_numbers(column: pd.Series) -> pd.Series:
    return map_distinct(column, lambda value: read_number(str(value)))


def _has_levels(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def _variable(data: Responses, name: str) -> pd.Series:
    persons = data.persons
    if name not in persons.columns:
        raise InputError(
            f"There is no person variable '{name}'. Choose from {listing(persons.columns, 20)}."
        )
    return persons[name]


def _with(data: Responses, name: str, column: pd.Series) -> Responses:
    persons = data.persons
    if same_values(persons[name], column):
        return data
    persons[name] = column
    return data.with_persons(persons)
