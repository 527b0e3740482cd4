"""Pools the thin cells of an item's table of totals by scores.

Pooling rules differ between programs, and S-X² with them. These give the cells that mirt 1.46 uses.
"""

import numpy as np

from eirm_widgets.core.compiled import Floats

LEAST_EXPECTED = 1.0
OBSERVED, EXPECTED = 0, 1


def pool_sparse_cells(observed: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Pool counts [total, score] until each cell expects at least one person, or is empty."""
    table = _without_ends(np.stack([observed, expected], axis=-1))
    table = table[table[..., OBSERVED].any(axis=1)]
    if len(table) < 2:
        return table[:0, :, OBSERVED], table[:0, :, EXPECTED]
    # Rows are marked by their place before lone persons are pooled, as in mirt. A thin row that
    # is missed here is pooled with its neighbour at the end.
    marked = table[..., EXPECTED].min(axis=1) < LEAST_EXPECTED
    table = _without_lone_persons(table)
    if table.shape[1] > 2:
        for row in np.flatnonzero(marked[: len(table)]):
            table[row] = _pool_scores(table[row])
    table = _pool_totals(_pool_columns(table))
    return table[..., OBSERVED], table[..., EXPECTED]


def _merge(table: Floats, source: int, target: int) -> Floats:
    table[target] += table[source]
    return np.delete(table, source, axis=0)


def _smaller_neighbour(sizes: Floats, at: int) -> int:
    return min((near for near in (at - 1, at + 1) if 0 <= near < len(sizes)), key=sizes.item)


def _without_ends(table: Floats) -> Floats:
    """Drop the two totals that fix every answer, and pool those that rule some score out."""
    top, highest = table.shape[1] - 1, len(table) - 1
    pooled = np.zeros_like(table)
    np.add.at(pooled, np.clip(np.arange(1, highest), top, highest - top), table[1:-1])
    return pooled


def _without_lone_persons(table: Floats) -> Floats:
    row = 0
    while row < len(table) > 1:
        if table[row, :, OBSERVED].sum() == 1:
            table = _merge(table, row, row + 1 if row + 1 < len(table) else row - 1)
        else:
            row += 1
    return table


def _pool_scores(row: Floats) -> Floats:
    """Pool a row's thinnest cells with their neighbours, and close the gaps from the right."""
    cells = row
    while len(cells) > 2:
        sizes = cells[:, EXPECTED]
        thinnest = len(sizes) - 1 - int(sizes[::-1].argmin())
        cells = _merge(cells, thinnest, _smaller_neighbour(sizes, thinnest))
        if cells[:, EXPECTED].min() >= LEAST_EXPECTED:
            break
    return np.pad(cells, ((0, len(row) - len(cells)), (0, 0)))


def _pool_columns(table: Floats) -> Floats:
    columns = table.swapaxes(0, 1)
    enough = LEAST_EXPECTED * np.ceil(0.1 * len(table))
    while len(columns) > 2 and columns[-1, :, EXPECTED].sum() < enough:
        columns = _merge(columns, len(columns) - 1, len(columns) - 2)
    for column in range(len(columns) - 1, 0, -1):
        if np.mean(columns[column, :, EXPECTED] > 0) < 0.05:
            columns = _merge(columns, column, column - 1)
    return columns.swapaxes(0, 1)


def _pool_totals(table: Floats) -> Floats:
    while len(table) > 1:
        expected = table[..., EXPECTED]
        thin = np.flatnonzero(((expected > 0) & (expected < LEAST_EXPECTED)).any(axis=1))
        if not len(thin):
            break
        sizes = table[..., OBSERVED].sum(axis=1)
        table = _merge(table, thin[0], _smaller_neighbour(sizes, thin[0]))
    return table
