"""One person variable or predictor, tidied and coded when a model first needs it."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.data.coding.cells import (
    are_short_codes,
    distinct_cells,
    map_distinct,
    trimmed,
    usual_spellings,
)

#: Text with more different values holds names or IDs, which stay just as they are.
_MOST_LEVELS = 200


class Variable:
    def __init__(self, given: pd.Series, match_case: bool | None) -> None:
        self.given, self._match_case = given, match_case
        self._holds = pd.api.types.infer_dtype(given) if given.dtype.kind == "O" else ""

    @property
    def is_text(self) -> bool:
        return self._holds.startswith(("string", "mixed"))

    @cached_property
    def spellings(self) -> dict[str, str | None]:
        """If it has levels, how each is to be spelt."""
        if self._holds != "string":
            return {}
        places, texts = self._distinct_given
        n_empty, *counts = np.bincount(places + 1).tolist() or [0]
        if len(texts) + bool(n_empty) > min(_MOST_LEVELS, len(places) - 1):
            return {}
        tidy = Counter[str]()
        for text, count in zip(texts, counts, strict=True):
            tidy[trimmed(text)] += count
        apart = are_short_codes(tidy) if self._match_case is None else self._match_case
        usual = {} if apart else usual_spellings(tidy)
        return {text: usual.get(trimmed(text), trimmed(text)) or None for text in texts}

    @cached_property
    def column(self) -> pd.Series:
        if all(old == new for old, new in self.spellings.items()):
            return self.given
        return map_distinct(self.given, self.spellings.get)

    @cached_property
    def distinct(self) -> tuple[Ints, list[Any]]:
        """Each cell's place among the different values, or −1 if it is empty, and those values."""
        return self._distinct_given if self.column is self.given else _distinct(self.column)

    @cached_property
    def coded(self) -> tuple[Floats, None] | tuple[Ints, tuple[str, ...]]:
        """Numbers with NaN for an empty cell, or places with −1 and the levels that occur."""
        column = self.column.infer_objects() if self.column.dtype == object else self.column
        if column.dtype.kind in "biuf":
            numbers = column.array.to_numpy(float, copy=True, na_value=np.nan)
            numbers.setflags(write=False)
            return numbers, None
        places, values = self.distinct
        if isinstance(column.dtype, pd.CategoricalDtype):
            ranks = column.dtype.categories.get_indexer(pd.Index(values, tupleize_cols=False))
        elif self._holds == "string":
            ranks = np.array(values, object)
        else:
            ranks = pd.Categorical(values).codes
        order = np.argsort(ranks)
        codes = np.append(np.argsort(order), -1)[places]
        codes.setflags(write=False)
        return codes, tuple(str(values[place]) for place in order.tolist())

    @cached_property
    def _distinct_given(self) -> tuple[Ints, list[Any]]:
        return _distinct(self.given)


def _distinct(column: pd.Series) -> tuple[Ints, list[Any]]:
    places, values = distinct_cells(column)
    return places, values.tolist()
