"""Person variables and predictors: their spelling, codes for no value, and doubtful cells."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from eirm_widgets.data.coding.cells import (
    BLANKS,
    Meaning,
    as_list,
    case_question,
    distinct_cells,
    map_distinct,
    matched,
    meaning,
    plain,
    trimmed,
)
from eirm_widgets.data.coding.numbers import IDENTIFIER, Notation, read_number
from eirm_widgets.data.tables.variable import Variable
from eirm_widgets.errors import Cure, InputError, listing

#: More different numbers than this are a measure, not the names of groups.
_MOST_GROUPS = 12
_NINES = re.compile(r"-?9*[789]|-?(77+|88+)|-[1-9]")


@dataclass(frozen=True, eq=False)
class Variables:
    #: A private copy, with a row per person or, for predictors, per answer.
    given: pd.DataFrame
    #: The variables whose values the user has vouched for, with the codes that were marked.
    settled: Mapping[str, list[Any]] | None = None
    #: What means no answer to an item. It is only doubted here, as 9 or 99 may be a true age.
    no_answer: frozenset[Meaning] = frozenset()
    match_case: bool | None = None
    #: None, unless the table is a file's.
    notation: Notation | None = None
    kind: str = "person variable"
    _variables: dict[Any, Variable] = field(default_factory=dict, init=False)
    _undoubted: set[Any] = field(default_factory=set, init=False)

    def marked(self, missing: Any, others: Collection[str] = ()) -> "Variables":
        """Empty the cells that `person_missing` lists. Numbers that they kept as text are read.

        It may also name `others`, which are the variables of another table.
        """
        if missing is None:
            return self
        names, table = list(map(str, self.given.columns)), self.given.copy(deep=False)
        codes, settled, known = dict.fromkeys(names, as_list(missing)), {}, [*{*names, *others}]
        if isinstance(missing, Mapping):
            lists = map(as_list, missing.values())
            codes = settled = dict(zip(matched(missing, known), lists, strict=True))
        if unknown := sorted(set(codes).difference(known)):
            raise InputError(
                f"There is no {self.kind} {listing(unknown)} to mark codes in. The variables "
                f"are {listing(sorted(known)) or 'none'}."
            )
        for label, name in zip(self.given.columns, names, strict=True):
            if codes.get(name):
                table[label] = self._emptied(table[label], set(map(meaning, codes[name])))
        return replace(self, given=table, settled={**(self.settled or {}), **settled})

    def with_table(self, given: pd.DataFrame, missing: Any, match_case: bool | None) -> "Variables":
        """Other variables. What was settled about one holds while it has the same values."""
        old = self.table
        settled = {
            name: codes
            for name, codes in (self.settled or {}).items()
            if name in given and name in old and given[name].array.equals(old[name].array)
        }
        case = self.match_case if match_case is None else match_case
        others = [name for name in self.settled or () if name not in old]
        return replace(self, given=given, settled=settled, match_case=case).marked(missing, others)

    def variable(self, name: Any) -> Variable:
        if name not in self._variables:
            self._variables[name] = Variable(self.given[name], self.match_case)
        return self._variables[name]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Stray spaces and letter case make no new level, and empty text is an empty cell."""
        table = self.given.copy(deep=False)
        for name in self._text_columns:
            if (variable := self.variable(name)).column is not variable.given:
                table[name] = variable.column.array
        return table

    @cached_property
    def doubts(self) -> dict[str, InputError]:
        """By variable, what must be settled before a model can use it."""
        numbers = self.given.select_dtypes("number", exclude="timedelta")
        ends = np.stack([numbers.min(), numbers.max()]).astype(float)
        # This spares a look at each of thousands of columns.
        suspects = numbers.columns[(ends[0] < 0) | (ends[1] >= 7)]
        doubts = {str(name): self._doubt(name) for name in [*suspects, *self._text_columns]}
        return {name: doubt for name, doubt in doubts.items() if doubt}

    def undoubted(self, name: Any) -> Variable:
        """For a model, which is refused while a cell is in doubt."""
        if name not in self._undoubted and (doubt := self._doubt(name)) is not None:
            raise doubt
        self._undoubted.add(name)
        return self.variable(name)

    def notes(self) -> Iterator[str]:
        for name in self._text_columns:
            spellings = self.variable(name).spellings
            if respelt := [old for old, new in spellings.items() if (new or "") != trimmed(old)]:
                yield f"In '{name}', {listing(respelt)} took the usual spelling."
            if blanks := {new for new in spellings.values() if new and new.casefold() in BLANKS}:
                yield f"In '{name}', {listing(sorted(blanks))} is a level, not an empty cell."
        causes = [doubt.cause for doubt in self.doubts.values()]
        yield from causes[:5]
        if causes[5:]:
            yield f"There are doubtful cells in {listing(list(self.doubts)[5:])} too."

    def _emptied(self, column: pd.Series, codes: set[Meaning]) -> pd.Series:
        places, distinct = distinct_cells(column)
        is_code = np.array([*(meaning(each) in codes for each in distinct), False])
        if not is_code.any():
            return column
        column = column.mask(is_code[places])
        if isinstance(column.dtype, pd.CategoricalDtype):
            return column.cat.remove_unused_categories()
        notation, texts = self.notation or Notation(), list(map(str, column.dropna().unique()))
        if column.dtype.kind != "O" or _words(texts, BLANKS) or notation.unclear(texts):
            return column
        if any(map(IDENTIFIER.fullmatch, texts)):
            return column
        return map_distinct(column, lambda cell: read_number(str(cell), notation.decimal))

    def _doubt(self, name: Any) -> InputError | None:
        variable = self.variable(name)
        if not (variable.is_text or variable.given.dtype.kind in "iuf"):
            return None
        return self._odd_cells(str(name), variable) or self._case_twins(name)

    def _odd_cells(self, name: str, variable: Variable) -> InputError | None:
        """Words among numbers, numbers that read two ways, and codes that seem to mean no value."""
        column, settled = variable.column, self.settled or {}
        odd: list[Any] = []
        if column.dtype.kind == "O":
            texts = list(dict.fromkeys(map(str, variable.distinct[1])))
            odd = _words(texts, frozenset())
            if len(texts) - len(odd) < 2 or settled.get(name) == []:
                return None
            if (column := column.dropna().astype(str)).isin(odd).mean() > 0.5:
                return None
            if unclear := (self.notation or Notation()).unclear(texts):
                return self._two_ways(name, column, unclear)
            if any(map(IDENTIFIER.fullmatch, texts)):
                return None
            if not odd and len(texts) > _MOST_GROUPS:
                return InputError(
                    f"The {self.kind} '{name}' holds numbers as text, such as '{texts[0]}'. "
                    "Convert it to numbers, or make it categorical."
                )
            values: Any = [number for text in texts if (number := read_number(text)) is not None]
        else:
            values = variable.coded[0][~np.isnan(variable.coded[0])]
        if name not in settled:
            odd += _stray_numbers(np.unique(np.array(values, float)), self.no_answer)
        if not odd:
            return None
        first = self._whose(map_distinct(column, meaning) == meaning(odd[0]))
        codes = [*settled.get(name, ()), *odd]
        is_typo = any(isinstance(cell, str) and re.search(r"\d", cell) for cell in odd)
        return InputError(
            f"The {self.kind} '{name}' has {listing(odd)} among its numbers"
            + (f", first{first}." if first else ".")
            + " Write each value as a plain number." * is_typo,
            Cure("person_missing", {**settled, name: codes}, "If that means no value"),
            Cure("person_missing", {**settled, name: []}, "If every value is meant as it is"),
        )

    def _two_ways(self, name: str, column: pd.Series, text: str) -> InputError:
        cause = (
            f"The {self.kind} '{name}' has '{text}'{self._whose(column == text)}, "
            "which may have thousands or decimals."
        )
        if self.notation is None:
            return InputError(f"{cause} Write it as a plain number.")
        return InputError(cause, *decimal_cures(text))

    def _whose(self, is_odd: pd.Series) -> str:
        """An answer has no label here."""
        is_person = self.kind == Variables.kind
        return f" for the person '{plain(is_odd.index[is_odd][0])}'" if is_person else ""

    def _case_twins(self, name: Any) -> InputError | None:
        levels = sorted(set(filter(None, self.variable(name).spellings.values())))
        if self.match_case is not None or len(set(map(str.casefold, levels))) == len(levels):
            return None
        return case_question(f"The levels of the {self.kind} '{name}'", levels)

    @cached_property
    def _text_columns(self) -> list[Any]:
        kinds = zip(self.given.columns, self.given.dtypes.tolist(), strict=True)
        return [name for name, dtype in kinds if dtype.kind == "O" and self.variable(name).is_text]


def same_values(first: pd.Series, second: pd.Series) -> bool:
    """Whether two versions of a variable are coded alike, for the same persons."""
    # pandas takes no notice of the levels' order.
    orders = [
        list(each.cat.categories) if each.dtype == "category" else None for each in (first, second)
    ]
    return orders[0] == orders[1] and first.array.equals(second.array)


def decimal_cures(text: str) -> tuple[Cure, Cure]:
    mark, other = (",", ".") if "," in text else (".", ",")
    return (
        Cure("decimal", other, f"If it is {text.replace(mark, '')}"),
        Cure("decimal", mark, "If it has three decimals"),
    )


def _words(texts: list[str], ignored: frozenset[str]) -> list[str]:
    return [t for t in texts if read_number(t) is None and t.casefold() not in ignored]


def _stray_numbers(values: Any, no_answer: frozenset[Meaning]) -> list[Any]:
    """Codes such as −99 or 999 at either end of sorted values, and apart from the rest."""
    low, high = 0, len(values)

    def is_code(value: float) -> bool:
        return value in no_answer or bool(_NINES.fullmatch(str(plain(value))))

    while low < high and values[low] < 0 and is_code(values[low]):
        low += 1
    # A 7 or an 8 is such a code only below a 9.
    has_top_code = high > 0 and (values[-1] > 8 or values[-1] in no_answer)
    while has_top_code and low < high and values[high - 1] > 6 and is_code(values[high - 1]):
        high -= 1
    if high - low < 2:
        return []
    widest = np.diff(values[low:high]).max()
    # Among few values, a wide gap is common.
    far = 3 * widest if high - low > 5 or widest == 1 else 6 * widest
    below = [at for at in range(low) if values[at + 1] - values[at] > far]
    above = [at for at in range(high, len(values)) if values[at] - values[at - 1] > far]
    strays = [*values[: max(below, default=-1) + 1], *values[min(above, default=len(values)) :]]
    if values[low] >= 0:  # a count or an amount, however thinly spread
        strays += [each for each in values[:low] if each in no_answer or values[low - 1] < -6]
    return sorted(set(map(plain, strays)))
