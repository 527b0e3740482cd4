"""Some columns of a user's table. Choosing them copies nothing, however large the table is."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from eirm_widgets.core.compiled import Floats
from eirm_widgets.data.coding.cells import matched, plain
from eirm_widgets.errors import InputError, listing

#: The types that are read in place. Each more would have to be compiled.
_READ_IN_PLACE = [{np.dtype(name)} for name in ("int64", "float64", "int8")]


def as_numbers(table: pd.DataFrame, dtypes: Iterable[Any]) -> Floats:
    """Numeric columns as an array, with NaN in the empty cells, and no copy if that can be."""
    if set(dtypes) in _READ_IN_PLACE:
        return table.to_numpy()
    return table.to_numpy(float, na_value=np.nan)


def names_in(labels: pd.Index) -> list[Any]:
    """As `labels.tolist()`, which is many times slower for text."""
    return np.asarray(labels.array).tolist()


def as_names(labels: pd.Index, what: str) -> pd.Index:
    names = labels
    if labels.inferred_type != "string":
        names = pd.Index([str(plain(label)) for label in labels], name=labels.name)
    if names.has_duplicates:
        repeated = names[names.duplicated()].unique()
        raise InputError(f"{what} more than once: {listing(repeated)}. Keep or rename one of each.")
    return names


@dataclass(frozen=True, eq=False)
class Columns:
    frame: pd.DataFrame
    #: By name, the position in `frame` of each column that is chosen.
    places: dict[str, int]
    #: The type of each column of `frame`, which is slow to ask for.
    all_dtypes: list[Any]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """All the columns, with their names as text."""
        names = as_names(frame.columns, "The answers have these columns")
        if names is not frame.columns:
            frame = frame.copy(deep=False)
            frame.columns = names
        places = dict(zip(names_in(names), range(len(names)), strict=True))
        return cls(frame, places, frame.dtypes.tolist())

    @property
    def names(self) -> list[str]:
        return list(self.places)

    @cached_property
    def dtypes(self) -> list[Any]:
        return list(map(self.all_dtypes.__getitem__, self.places.values()))

    def only(self, names: Iterable[str]) -> "Columns":
        return Columns(self.frame, {name: self.places[name] for name in names}, self.all_dtypes)

    def without(self, names: Collection[str]) -> "Columns":
        unwanted = set(names)
        return self.only(name for name in self.places if name not in unwanted)

    def table(self, rows: slice = slice(None)) -> pd.DataFrame:
        """The chosen columns in some rows. This may be a copy, or the user's own table."""
        n_rows, n_columns = len(self.frame.index), len(self.all_dtypes)
        part = self.frame if len(range(n_rows)[rows]) == n_rows else self.frame.iloc[rows]
        places = list(self.places.values())
        if places == list(range(n_columns)):
            return part
        if places and places == list(range(places[0], places[-1] + 1)):
            return part.iloc[:, places[0] : places[-1] + 1]
        return part.take(places, axis=1)


def named_columns(wanted: Sequence[Any], present: Sequence[str], source: str) -> list[str]:
    """The names that `source` gave, as they are spelt among those present."""
    names = matched(wanted, present)
    if absent := sorted(set(names) - set(present), key=names.index):
        raise InputError(
            f"{source} names {listing(absent)}, which the answers do not have. "
            f"Their columns are {listing(present, 20)}."
        )
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"{source} names {listing(repeated)} more than once. Keep one of each.")
    return names


def chosen_items(columns: Sequence[Any], present: Sequence[str]) -> list[str]:
    """Read the option `columns`."""
    if not columns:
        raise InputError(f"No column is chosen. Choose the items from {listing(present)}.")
    return named_columns(columns, present, "The choice of items")
