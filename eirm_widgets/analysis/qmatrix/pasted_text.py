"""Pasted text, parted into rows of cells."""

import csv
import io
from collections.abc import Sequence

import pandas as pd

from eirm_widgets.analysis.edits import QMatrix, is_binary, is_categorical, levels_of
from eirm_widgets.data.coding.cells import folded
from eirm_widgets.data.coding.numbers import read_number
from eirm_widgets.errors import InputError

Rows = list[list[str]]


def read_rows(q: QMatrix, text: str, names: Sequence[str]) -> Rows:
    """Cells bound for `names`. Empty rows stay, or those under them would land on other items."""
    if not text.strip():
        raise InputError("There is nothing to paste. Copy some cells in a spreadsheet first.")
    try:
        return _split(text, "\t" if "\t" in text else _separator(q, text, names))
    except csv.Error as error:
        raise InputError(
            "A pasted cell has a stray quotation mark, or is far too long. Mend or remove it."
        ) from error


def folded_levels(q: QMatrix) -> set[str]:
    return {folded(level) for name in q.properties for level in levels_of(q.column(name))}


def _split(text: str, separator: str) -> Rows:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows = [[cell.strip() for cell in row] for row in reader]
    width = max(map(len, rows))
    return [row + [""] * (width - len(row)) for row in rows]


def _separator(q: QMatrix, text: str, names: Sequence[str]) -> str:
    """For text without tabs: what parts its cells, or a tab if each line is one cell."""
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    levels = folded_levels(q)
    known = levels | set(map(folded, [*q.properties, *q.items.index]))
    if any(folded(line) in known for line in lines):
        return "\t"
    for separator in ";, ":
        if not any(separator in line for line in lines):
            continue
        rows = [[cell.strip() for cell in line.split(separator)] for line in lines]
        if all(read_number(line) is not None for line in lines):
            return separator if _are_several_numbers(q, rows, names, lines) else "\t"
        cells = [cell for row in rows for cell in row if cell]
        if all(folded(cell) in known or read_number(cell) is not None for cell in cells):
            return separator
        # The first line may be a title.
        if separator != " " and len(rows) > 1 and min(map(len, rows[1:])) > 1:
            return separator
    return "\t"


def _are_several_numbers(q: QMatrix, rows: Rows, names: Sequence[str], lines: list[str]) -> bool:
    """Whether lines such as 0,1 are two cells or one number. The columns that they land in say."""
    columns = [q.column(name) for name in names]
    only_binary = all(cell in ("0", "1") for row in rows for cell in row)
    if columns and only_binary and is_binary(columns[0]):
        return True
    width = len(rows[0])
    if width <= len(columns) and all(
        len(row) == width and all(map(_could_hold, columns, row)) for row in rows
    ):
        raise InputError(
            f"'{lines[0]}' may be one number or {width} cells. For one number, copy the heading "
            f"'{names[0]}' too. For {width} cells, part them with tabs or semicolons."
        )
    return False


def _could_hold(column: pd.Series, cell: str) -> bool:
    if is_categorical(column):
        return cell in levels_of(column)
    return cell in ("0", "1") or not is_binary(column)
