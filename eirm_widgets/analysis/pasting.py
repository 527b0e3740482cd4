"""Cells copied from a spreadsheet, pasted into a Q-matrix."""

import csv
import io
from collections import Counter
from collections.abc import Sequence

from eirm_widgets.analysis import edits
from eirm_widgets.analysis.edits import QMatrix
from eirm_widgets.data.tables.item_table import NOT_PROPERTIES, as_reserved
from eirm_widgets.errors import InputError, listing

Rows = list[list[str]]


def paste(
    q: QMatrix, text: str, item: str | None = None, names: Sequence[str] | None = None
) -> QMatrix:
    """Paste tab-separated cells from `item` downwards, across the properties in `names`.

    Rows that start with item names are matched by name. So are columns under a header row, in
    which a new name adds a property. If any cell is refused, nothing changes.
    """
    rows = _read(text)
    all_items = q.items.index.tolist()
    has_items = _starts_with_items(rows, all_items)
    if _has_header(q, rows, has_items):
        names = rows.pop(0)[has_items:]
        _refuse_repeats("property", names)
    elif names is None:
        names = q.properties
    if has_items:
        items = [row.pop(0) for row in rows]
        _refuse_repeats("item", items)
    else:
        items = all_items[all_items.index(item) if item in all_items else 0 :]
    if len(rows) > len(items) or len(rows[0]) > len(names):
        raise InputError(
            f"The pasted block is {len(rows)} × {len(rows[0])}, but there is room for "
            f"{len(items)} × {len(names)}. Start higher or further left, or copy the item names "
            "and the header row too."
        )
    for name, cells in zip(names, zip(*rows, strict=True), strict=False):
        if as_reserved(name) not in NOT_PROPERTIES:
            q = _paste_column(q, name, dict(zip(items, cells, strict=False)))
    return q


def _read(text: str) -> Rows:
    cells = csv.reader(io.StringIO(text, newline=""), dialect="excel-tab")
    rows = [[cell.strip() for cell in row] for row in cells]
    filled = [at for at, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError("There is nothing to paste. Copy some cells in a spreadsheet first.")
    # An empty row inside the block stays, or those under it would land on the wrong items.
    rows = rows[filled[0] : filled[-1] + 1]
    width = max(map(len, rows))
    return [row + [""] * (width - len(row)) for row in rows]


def _starts_with_items(rows: Rows, items: Sequence[str]) -> bool:
    if len(rows[0]) < 2:
        return False
    # Items may be named 1, 2, 3, and so may cells: then only a corner that says so counts.
    named = {item for item in items if edits.read_number(item) is None}
    return rows[0][0].lower() in ("", "item") or any(row[0] in named for row in rows)


def _has_header(q: QMatrix, rows: Rows, has_items: bool) -> bool:
    first, body = rows[0], rows[1:]
    if not body:
        return False
    if has_items:
        return first[0] not in q.items.index
    all_words = all(edits.read_number(cell) is None for cell in first)
    return any(cell in q.properties for cell in first) or (all_words and len(body) == len(q.items))


def _refuse_repeats(kind: str, names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The pasted cells repeat the {kind} {listing(repeated)}. Keep one.")


def _paste_column(q: QMatrix, name: str, cells: dict[str, str]) -> QMatrix:
    if name not in q.properties:
        if absent := [item for item in q.items.index if item not in cells]:
            raise InputError(
                f"The new property '{name}' has no value for {listing(absent)}. "
                "Paste a row for every item."
            )
        numeric = all(edits.read_number(cell) is not None for cell in cells.values() if cell)
        q = edits.add_property(q, name, None if numeric else list(cells.values()))
    return edits.set_cells(q, name, cells)
