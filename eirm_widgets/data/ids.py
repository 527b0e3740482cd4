"""The persons' IDs: finding them in a table, and matching another table to them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from eirm_widgets.data.cells import folded, plain, trimmed
from eirm_widgets.errors import InputError, listing

#: Joins the parts of an ID that several columns make, and the names of those columns.
JOINT = "/"


def as_text(ids: Iterable[Any]) -> pd.Index:
    """The form in which IDs are compared: 7, 7.0 and " 7" are the same."""
    return pd.Index([trimmed(str(plain(each))) for each in ids], dtype=object)


def joined(parts: pd.DataFrame) -> pd.Index:
    """One ID from several columns, such as DE/17."""
    texts = zip(*(as_text(column) for _, column in parts.items()), strict=True)
    return pd.Index(list(map(JOINT.join, texts)), name=JOINT.join(map(str, parts.columns)))


def are_row_numbers(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def in_order_of(table: pd.DataFrame, persons: pd.Index, id_column: str | None) -> pd.DataFrame:
    """Match a table's rows to persons by ID, or by order if one side has only row numbers."""
    ids = _ids_by_name(table, str(id_column or persons.name or "person"))
    if ids is not None and not persons.is_unique and as_text(ids).equals(as_text(persons)):
        return table.set_axis(persons)
    if ids is None:
        if table.index.equals(persons) and not are_row_numbers(persons):
            return table
        ids = _ids_by_values(table, persons, id_column)
    if ids is None:
        if len(table) != len(persons):
            raise InputError(
                f"The person variables have {len(table):,} rows and the answers have "
                f"{len(persons):,} persons. Give one row for each person, or give both an ID."
            )
        if not (are_row_numbers(persons) or are_row_numbers(table.index)):
            raise InputError(
                "The person variables and the answers label their rows differently. Give both "
                "the same index."
            )
        return table.set_axis(persons)
    name, ids, wanted = ids.name, as_text(ids), as_text(persons)
    if len(repeated := ids[ids.duplicated() & ids.isin(wanted)].unique()):
        raise InputError(f"The person variables have more than one row for {listing(repeated)}.")
    if len(absent := wanted.difference(ids, sort=False)):
        raise InputError(
            f"The person variables have no row for {listing(absent)}. They are matched to the "
            f"answers by {f'{name!r}' if name else 'their index'}, so give each person a row."
        )
    return table.iloc[ids.get_indexer_for(wanted)].set_axis(persons)


def _ids_by_name(table: pd.DataFrame, name: str) -> pd.Index | None:
    columns = {folded(column): column for column in table.columns}
    for parts in ([folded(name)], folded(name).split(JOINT)):
        if all(part in columns for part in parts):
            return joined(table[[columns[part] for part in parts]])
    return None


def _ids_by_values(
    table: pd.DataFrame, persons: pd.Index, id_column: str | None
) -> pd.Index | None:
    """The index or the column that holds most of the persons' IDs."""
    unnamed = id_column is None and persons.name in (None, "person")
    if unnamed and are_row_numbers(persons):
        # Row numbers are no IDs, though a table that was sorted still has them as its index.
        shuffled = not table.index.equals(persons) and len(table) == len(persons)
        return table.index if shuffled and persons.isin(table.index).all() else None
    if not persons.is_unique:
        return None
    columns = [pd.Index(column) for _, column in table.items() if column.is_unique]
    if table.index.name is not None or unnamed:
        candidates = [table.index, *columns]
    elif id_column is not None and table.index.dtype.kind in "iu" and are_row_numbers(table.index):
        candidates = columns
    else:
        candidates = [*columns, table.index]
    wanted = as_text(persons)
    shares = [wanted.isin(as_text(ids)).mean() for ids in candidates]
    if not candidates or max(shares) <= 0.5:
        return None
    best = candidates[int(np.argmax(shares))]
    return None if best is table.index and are_row_numbers(best) and max(shares) < 1 else best
