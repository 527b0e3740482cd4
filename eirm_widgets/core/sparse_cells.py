"""Pools the thin cells of an item's table of totals by scores.

Pooling rules differ between programs, and S-X² with them. These give the cells that mirt 1.46 uses.
The kernels change a table [row, score, observed or expected] in place.
"""

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints, inlined, kernel

LEAST_EXPECTED = 1.0
OBSERVED, EXPECTED = 0, 1


def pool_sparse_cells(
    observed: Floats, expected: Floats, totals: Ints, highest: int
) -> tuple[Floats, Floats]:
    """Pool counts [total, score] until each cell expects at least one person, or is empty.

    The rows are those of the rising `totals` that somebody has, out of 0 to `highest`.
    """
    table = np.empty((*observed.shape, 2))
    table[..., OBSERVED], table[..., EXPECTED] = observed, expected
    table = table[: _pool_ends(table, totals, highest)]
    if len(table) < 2:
        return table[:0, :, OBSERVED], table[:0, :, EXPECTED]
    # Rows are marked by their place before lone persons are pooled, as in mirt. A thin row that
    # is missed here is pooled with its neighbour at the end.
    marked = np.ascontiguousarray(table[..., EXPECTED].T).min(axis=0) < LEAST_EXPECTED
    table = table[: _pool_lone_persons(table)]
    _pool_scores(table, np.flatnonzero(marked[: len(table)]))
    _pool_columns(table)
    table = table[: _pool_totals(table)]
    return table[..., OBSERVED], table[..., EXPECTED]


@kernel
def _pool_ends(table: Floats, totals: Ints, highest: int) -> int:
    """Drop the two totals that fix every answer, and pool those that rule some score out.

    Like the other kernels that pool rows, it moves them to the top and returns their number.
    """
    top, kept, previous = table.shape[1] - 1, 0, -1
    for row in range(len(table)):
        if 0 < totals[row] < highest:
            total = min(max(totals[row], top), highest - top)
            kept += total != previous
            _move_row(table, row, kept - 1, total == previous)
            previous = total
    return kept


@kernel
def _pool_lone_persons(table: Floats) -> int:
    kept = 0
    for row in range(len(table)):
        is_lone, is_last = _n_persons(table, row) == 1, row == len(table) - 1
        if is_lone and not is_last:
            _move_row(table, row, row + 1, True)
        elif is_lone and kept:
            _move_row(table, row, kept - 1, True)
        else:
            _move_row(table, row, kept, False)
            kept += 1
    return kept


@kernel
def _pool_scores(table: Floats, rows: Ints) -> None:
    """Pool these rows' thinnest cells with their smaller neighbours."""
    for row in rows:
        for last in range(table.shape[1] - 1, 1, -1):
            thinnest = 0
            for score in range(1, last + 1):
                if table[row, score, EXPECTED] <= table[row, thinnest, EXPECTED]:
                    thinnest = score
            if last < table.shape[1] - 1 and table[row, thinnest, EXPECTED] >= LEAST_EXPECTED:
                break
            goes_left = thinnest == last or (
                thinnest > 0
                and table[row, thinnest - 1, EXPECTED] <= table[row, thinnest + 1, EXPECTED]
            )
            _join_cells(table, row, thinnest - 1 if goes_left else thinnest)


@kernel
def _pool_columns(table: Floats) -> None:
    """Pool the top scores while few are expected, and then any score that few rows have."""
    enough, is_top = LEAST_EXPECTED * np.ceil(0.1 * len(table)), True
    for score in range(table.shape[1] - 1, 0, -1):
        expected, filled = 0.0, 0
        for row in range(len(table)):
            expected += table[row, score, EXPECTED]
            filled += table[row, score, EXPECTED] > 0
        is_top = is_top and score > 1 and expected < enough
        if is_top or filled / len(table) < 0.05:
            for row in range(len(table)):
                _join_cells(table, row, score - 1)


@kernel
def _pool_totals(table: Floats) -> int:
    """From the lowest, pool each row that has a thin cell with its smaller neighbour."""
    kept, row = 0, 0
    while row < len(table):
        is_thin, is_last = False, row == len(table) - 1
        for score in range(table.shape[1]):
            is_thin |= 0 < table[row, score, EXPECTED] < LEAST_EXPECTED
        if not is_thin or (is_last and not kept):
            _move_row(table, row, kept, False)
            kept, row = kept + 1, row + 1
        elif is_last or (kept and _n_persons(table, kept - 1) <= _n_persons(table, row + 1)):
            kept -= 1
            _move_row(table, kept, row, True)
        else:
            _move_row(table, row, row + 1, True)
            row += 1
    return kept


@inlined
def _n_persons(table: Floats, row: int) -> float:
    count = 0.0
    for score in range(table.shape[1]):
        count += table[row, score, OBSERVED]
    return count


@inlined
def _move_row(table: Floats, source: int, target: int, add: bool) -> None:
    for score in range(table.shape[1]):
        for kind in (OBSERVED, EXPECTED):
            before = table[target, score, kind] if add else 0.0
            table[target, score, kind] = before + table[source, score, kind]


@inlined
def _join_cells(table: Floats, row: int, left: int) -> None:
    """Add the next cell to this one, and close the gap from the right."""
    for kind in (OBSERVED, EXPECTED):
        table[row, left, kind] += table[row, left + 1, kind]
        for score in range(left + 1, table.shape[1] - 1):
            table[row, score, kind] = table[row, score + 1, kind]
        table[row, -1, kind] = 0.0
