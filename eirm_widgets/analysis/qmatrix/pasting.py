"""Cells copied from a spreadsheet, pasted into a Q-matrix."""

from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile

from eirm_widgets.analysis import edits
from eirm_widgets.analysis.edits import QMatrix, is_binary, levels_of
from eirm_widgets.analysis.qmatrix.pasted_text import Rows, folded_levels, read_rows
from eirm_widgets.data.coding.cells import folded, matched
from eirm_widgets.data.coding.numbers import read_number
from eirm_widgets.data.tables.item_table import NOT_PROPERTIES, as_reserved
from eirm_widgets.errors import InputError, listing


def paste(
    q: QMatrix, text: str, item: str | None = None, names: Sequence[str] | None = None
) -> QMatrix:
    """Paste cells from `item` downwards, across the properties in `names`.

    Rows that name their items are matched by name. So are columns under a header row, in which a
    new name adds a property. If any cell is refused, nothing changes.
    """
    names = list(q.properties if names is None else names)
    all_items = q.items.index.tolist()
    rows = read_rows(q, text, names)
    header, rows = _split_header(q, rows, names)
    names = header or names
    if (at := _item_column(q, header, rows)) is not None:
        rows = [row for row in rows if any(row)]
        items = matched([row.pop(at) for row in rows], all_items)
        _refuse_repeats("item", items)
        if header:
            del names[at]
    elif header and len(_trimmed(rows, len(all_items))) == len(all_items):
        items = all_items
    else:
        items = all_items[all_items.index(item) if item in all_items else 0 :]
    rows = _trimmed(rows, len(items))
    columns = _trimmed([list(cells) for cells in zip(*rows, strict=True)], len(names))
    if not any(map(any, columns)):
        raise InputError("There are only names to paste. Copy the cells under or beside them too.")
    if len(rows) > len(items) or len(columns) > len(names):
        raise InputError(
            f"The pasted block is {len(rows)} × {len(columns)}, but there is room for "
            f"{len(items)} × {len(names)}. Start higher or further left, or copy the item names "
            "and the header row too."
        )
    _refuse_repeats("property", [name for name in names if name])
    for name, cells in zip(names, columns, strict=False):
        if as_reserved(name) not in NOT_PROPERTIES and (name or any(cells)):
            q = _paste_column(q, name, dict(zip(items, cells, strict=False)))
    return q


def describe_paste(before: QMatrix, after: QMatrix) -> str:
    """What a paste changed, so that one which went astray is seen."""
    sentences = []
    old, new = (q.items[before.properties].astype(object) for q in (before, after))
    changed = (old != new) & new.notna()
    if count := int(changed.sum().sum()):
        sentences.append(
            f"Changed {count:,} cell{'s' * (count > 1)}: {listing(old.columns[changed.any()])} "
            f"of {listing(old.index[changed.any(axis=1)])}."
        )
    for name in before.properties:
        was, now = before.column(name), after.column(name)
        if levels := [level for level in levels_of(now) if level not in levels_of(was)]:
            sentences.append(
                f"Added the level{'s' * (len(levels) > 1)} {listing(levels)} to '{name}'."
            )
        if is_binary(was) and not is_binary(now):
            sentences.append(f"'{name}' now holds other numbers than 0 and 1.")
    if added := [name for name in after.properties if name not in before.properties]:
        sentences.append(f"Added the propert{'ies' if added[1:] else 'y'} {listing(added)}.")
    return " ".join(sentences) or "The pasted cells were there already. Nothing changed."


def _split_header(q: QMatrix, rows: Rows, names: Sequence[str]) -> tuple[list[str], Rows]:
    """The headings, spelt as the properties are, and the rows under them. Or no headings."""
    properties = {as_reserved(name): name for name in q.properties}
    levels = [set(map(folded, levels_of(q.column(name)))) for name in names]
    values = set(map(folded, q.items.index)).union(*levels)

    def is_word(cell: str) -> bool:
        return bool(cell) and read_number(cell) is None and folded(cell) not in values

    def is_heading(cell: str) -> bool:
        return is_word(cell) and as_reserved(cell) in (*properties, "item")

    def is_title(row: list[str]) -> bool:
        filled = [cell for cell in row if cell]
        alone = len(filled) == 1 < len(row) and filled[0] == row[0]
        return not filled or (alone and is_word(filled[0]) and not is_heading(filled[0]))

    first, *body = list(dropwhile(is_title, rows)) or rows
    only_words = any(first) and all(is_word(cell) for cell in first if cell)
    if any(map(is_heading, first)):
        is_header = True
    elif _names_items(q, body, 0):
        is_header = only_words or not first[0]
    else:
        is_header = only_words and len(_trimmed(body, len(q.items))) == len(q.items)
    if is_header:
        respelt = {cell: properties.get(as_reserved(cell), cell) for cell in first}
        return [cell if cell in q.properties else respelt[cell] for cell in first], body
    below = {folded(row[0]) for row in body if row[0]}
    if only_words and below and levels and below <= levels[0]:
        # If it is a heading, it would push every level one item down.
        raise InputError(
            f"'{first[0]}' is neither a property nor a level of '{names[0]}'. If it is a heading, "
            "leave it out. If it is a new level, type it into its cell first."
        )
    return [], rows


def _names_items(q: QMatrix, rows: Rows, at: int) -> bool:
    """Items may be named 1, 2, 3 or as levels are, and then a name alone shows nothing."""
    levels = folded_levels(q)
    names = {folded(item) for item in q.items.index if read_number(item) is None} - levels
    return any(folded(row[at]) in names for row in rows)


def _item_column(q: QMatrix, header: list[str], rows: Rows) -> int | None:
    if not header:
        return 0 if _names_items(q, rows, 0) else None
    if "item" in (reserved := list(map(as_reserved, header))):
        return reserved.index("item")
    for at, heading in enumerate(header):
        if heading not in q.properties and _names_items(q, rows, at):
            return at
    cells = [row[0] for row in rows if any(row)]
    if header[0] in q.properties or len(header) == 1 or not set(cells) <= set(q.items.index):
        return None
    if header[0] and len(set(cells)) == len(cells):
        raise InputError(
            f"The column '{header[0]}' may name the items or be a new property. If it names "
            "them, head it 'item'. If not, paste it alone."
        )
    return None if header[0] else 0


def _trimmed(lines: Rows, room: int) -> Rows:
    """Without the empty rows or columns at the end that there is no room for."""
    return lines if any(map(any, lines[room:])) else lines[:room]


def _refuse_repeats(kind: str, names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The pasted cells repeat the {kind} {listing(repeated)}. Keep one.")


def _paste_column(q: QMatrix, name: str, cells: dict[str, str]) -> QMatrix:
    filled = {item: cell for item, cell in cells.items() if cell}
    numbers = {read_number(cell) for cell in filled.values()}
    if name in q.properties:
        column = q.column(name)
        # An empty cell may mean 0 or "as it is". Over a 0 these are the same.
        zeros = set(column.index[column == 0]) if is_binary(column) else set()
    else:
        if not name:
            raise InputError("A pasted column has no heading. Give it one, or leave it out.")
        if absent := [item for item in q.items.index if item not in cells]:
            raise InputError(
                f"The new property '{name}' has no value for {listing(absent)}. "
                "Paste a row for every item."
            )
        zeros = set(cells) if numbers == {1} else set()
        if None in numbers and len(numbers) > 1:
            _refuse_words_among_numbers(name, filled)
        levels = edits.distinct_levels(name, filled.values()) if None in numbers else None
        q = edits.add_property(q, name, levels)
    if empty := [item for item in cells if item not in filled and item not in zeros]:
        raise InputError(
            f"The pasted '{name}' is empty for {listing(empty)}. Fill those cells in, or copy "
            "only the ones to change."
        )
    return edits.set_cells(q, name, filled)


def _refuse_words_among_numbers(name: str, cells: dict[str, str]) -> None:
    item = next(item for item, cell in cells.items() if read_number(cell) is None)
    raise InputError(
        f"The new property '{name}' holds numbers, but '{item}' has '{cells[item]}'. Give a "
        "number there or, if they are all levels, first add the property with + Property."
    )
