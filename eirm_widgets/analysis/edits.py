"""Edits to a Q-matrix and its formula. Each returns a new `QMatrix` and changes nothing."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import pandas as pd

from eirm_widgets.data.coding.cells import folded, plain
from eirm_widgets.data.coding.numbers import Notation, read_number
from eirm_widgets.data.tables.item_table import NOT_PROPERTIES, as_reserved
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.design.formula import RESERVED, Formula

#: A property's old name and its new one.
Rename = tuple[str, str]


@dataclass(frozen=True, eq=False)
class QMatrix:
    """An item table, and the formula that says which of its properties are in the model."""

    items: pd.DataFrame
    formula: Formula
    #: The renames so far, for whatever else names a property.
    renames: tuple[Rename, ...] = ()

    @property
    def properties(self) -> list[str]:
        return [name for name in self.items.columns if name not in NOT_PROPERTIES]

    def column(self, name: str) -> pd.Series:
        if name not in self.properties:
            raise InputError(
                f"There is no property '{name}'. Choose one of {listing(self.properties)}."
            )
        return self.items[name]


def is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def is_binary(column: pd.Series) -> bool:
    return not is_categorical(column) and bool(column.dropna().isin([0, 1]).all())


def levels_of(column: pd.Series) -> list[str]:
    return list(map(str, column.cat.categories)) if is_categorical(column) else []


def set_cell(q: QMatrix, item: str, name: str, value: object) -> QMatrix:
    """Give one item a number or a level. A level that is new, in any letter case, is added."""
    return set_cells(q, name, {item: value})


def flip_cell(q: QMatrix, item: str, name: str) -> QMatrix:
    column = q.column(name)
    value = column.iloc[_row(q, item)]
    if is_categorical(column) or not (pd.isna(value) or value in (0, 1)):
        raise InputError(f"'{name}' of '{item}' is not 0 or 1. Give it a value instead.")
    return set_cell(q, item, name, int(value != 1))


def set_cells(q: QMatrix, name: str, values: Mapping[str, object]) -> QMatrix:
    """Set several cells of a property. One that was constant joins the model once it varies."""
    column = q.column(name)
    old = column.tolist()
    cells = list(old)
    levels = (
        {str(level): level for level in column.cat.categories} if is_categorical(column) else {}
    )
    texts = {item: str(value).strip() for item, value in values.items()}
    if is_categorical(column):
        spelt = {text: _spelt_as(name, list(levels), text) for text in texts.values()}
        distinct_levels(name, [text for text in spelt.values() if text not in levels])
        texts = {item: spelt[text] for item, text in texts.items()}
    else:
        _refuse_unclear_marks(name, [cell for cell in values.values() if isinstance(cell, str)])
    for item, text in texts.items():
        if not text:
            raise InputError(f"'{name}' of '{item}' cannot be empty. Give it a value.")
        if is_categorical(column):
            cells[_row(q, item)] = levels.setdefault(text, text)
        elif (number := _number(text)) is not None:
            cells[_row(q, item)] = number
        else:
            raise InputError(
                f"'{name}' holds numbers, so '{item}' cannot have '{text}'. "
                "Give a number, or make the property categorical."
            )
    if cells == old:
        return q
    edited = _with_column(
        q, name, pd.Categorical(cells, list(levels.values())) if levels else cells
    )
    starts_to_vary = len(set(old)) == 1 and len(set(cells)) > 1
    return set_term(edited, [name], True) if starts_to_vary else edited


def add_property(q: QMatrix, name: str, levels: Sequence[str] | None = None) -> QMatrix:
    """Add a column of zeros or, given levels, one that holds the first of them throughout."""
    name = _free_name(q, name)
    if levels is None:
        return _with_column(q, name, 0)
    levels = list(dict.fromkeys(level.strip() for level in levels if level.strip()))
    if not levels:
        raise InputError(f"'{name}' has no levels. List them, with the reference level first.")
    return _with_column(q, name, pd.Categorical(levels[:1] * len(q.items), levels))


def rename_property(q: QMatrix, name: str, new_name: str) -> QMatrix:
    q.column(name)
    if new_name.strip() == name:
        return q
    new_name = _free_name(q, new_name)
    return QMatrix(
        q.items.rename(columns={name: new_name}),
        renamed_formula(q.formula, name, new_name),
        (*q.renames, (name, new_name)),
    )


def renamed_formula(formula: Formula, name: str, new_name: str) -> Formula:
    terms = [tuple(new_name if each == name else each for each in term) for term in formula.terms]
    return replace(formula, terms=tuple(terms))


def remove_property(q: QMatrix, name: str) -> QMatrix:
    q = use_property(q, name, False)
    return replace(q, items=q.items.drop(columns=name))


def use_property(q: QMatrix, name: str, used: bool) -> QMatrix:
    """Switch a property into the model, or out of it along with its interactions."""
    q.column(name)
    if used:
        return set_term(q, [name], True)
    return _with_terms(q, [term for term in q.formula.terms if name not in term])


def set_term(q: QMatrix, factors: Sequence[str], used: bool) -> QMatrix:
    """Put one term into the formula or take it out."""
    others = [term for term in q.formula.terms if set(term) != set(factors)]
    if not used:
        return _with_terms(q, others)
    for factor in set(factors) - set(RESERVED):
        q.column(factor)
    is_new = len(others) == len(q.formula.terms)
    return _with_terms(q, sorted([*others, tuple(factors)], key=len)) if is_new else q


def add_interaction(q: QMatrix, factors: Sequence[str]) -> QMatrix:
    """Cross properties with each other or with `step`. Their main effects come in too."""
    factors = list(dict.fromkeys(factors))
    if len(factors) < 2:
        raise InputError("An interaction needs two different factors. Choose another.")
    for factor in factors:
        if factor not in RESERVED:
            q = set_term(q, [factor], True)
    return set_term(q, factors, True)


def set_reference(q: QMatrix, name: str, level: str) -> QMatrix:
    column = q.column(name)
    if not is_categorical(column):
        raise InputError(f"'{name}' holds numbers, so it has no levels. Make it categorical first.")
    levels = {str(each): each for each in column.cat.categories}
    if level not in levels:
        raise InputError(f"'{name}' has no level '{level}'. Choose one of {listing(levels)}.")
    if level == next(iter(levels)):
        return q
    return _with_column(
        q, name, column.cat.reorder_categories([levels.pop(level), *levels.values()])
    )


def make_categorical(q: QMatrix, name: str) -> QMatrix:
    """Give each value an effect of its own, with the lowest as the reference."""
    column = q.column(name)
    if is_categorical(column):
        return q
    return _with_column(q, name, column.astype("category").cat.rename_categories("{:.15g}".format))


def make_numeric(q: QMatrix, name: str) -> QMatrix:
    """Read the levels as numbers, with one slope for them all."""
    cells = q.column(name).tolist()
    _refuse_unclear_marks(name, map(str, cells))
    numbers = [math.nan if pd.isna(cell) else _number(str(cell)) for cell in cells]
    if None in numbers:
        raise InputError(
            f"The level '{cells[numbers.index(None)]}' of '{name}' is not a number. "
            "Add a numeric property instead."
        )
    return _with_column(q, name, numbers)


def distinct_levels(name: str, texts: Iterable[str]) -> list[str]:
    """New levels, in order. Two that differ only in letter case may or may not be one."""
    levels: dict[str, str] = {}
    for text in texts:
        if (other := levels.setdefault(folded(text), text)) != text:
            raise InputError(
                f"'{other}' and '{text}' of '{name}' differ only in case or spaces. Spell them "
                "alike or, to keep both, add a property and list its levels."
            )
    return list(levels.values())


def _spelt_as(name: str, levels: Sequence[str], text: str) -> str:
    """The level that a text stands for, as 'want' does for 'Want' and '2.0' for '2', or itself."""
    if text in levels:
        return text
    whole = re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", text)
    alike = [level for level in levels if folded(level) == folded(whole)]
    if len(alike) > 1:
        raise InputError(f"'{text}' may be any of {listing(alike)} in '{name}'. Spell it as one.")
    return alike[0] if alike else text


def _refuse_unclear_marks(name: str, texts: Iterable[str]) -> None:
    if text := Notation().unclear([text.strip() for text in texts]):
        raise InputError(
            f"In '{name}', '{text}' may have decimals or thousands. Write {text}0 for decimals, "
            f"or {re.sub('[.,]', '', text)}."
        )


def _number(text: str) -> int | float | None:
    number = read_number(text)
    return plain(number) if number is not None and math.isfinite(number) else None


def _row(q: QMatrix, item: str) -> int:
    if item not in q.items.index:
        raise InputError(f"There is no item '{item}'. Choose one of {listing(q.items.index)}.")
    return cast(int, q.items.index.get_loc(item))


def _free_name(q: QMatrix, name: str) -> str:
    name = name.strip()
    if not name:
        raise InputError("A property needs a name. Type one.")
    if as_reserved(name) in (*RESERVED, *NOT_PROPERTIES):
        raise InputError(f"The name '{name}' is reserved. Choose another.")
    if name in q.items.columns:
        raise InputError(f"There is already a property '{name}'. Choose another name.")
    return name


def _with_column(q: QMatrix, name: str, values: Any) -> QMatrix:
    items = q.items.copy()
    items[name] = values
    return replace(q, items=items)


def _with_terms(q: QMatrix, terms: Iterable[Sequence[str]]) -> QMatrix:
    return replace(q, formula=Formula(tuple(map(tuple, terms)), q.formula.intercept))
