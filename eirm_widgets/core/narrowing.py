"""Copies a table of small whole numbers into bytes, and counts them on the way."""

import numpy as np

from eirm_widgets.core.answers import UNANSWERED
from eirm_widgets.core.compiled import Flags, Floats, Ints, kernel

#: The codes below this are counted. Each one that occurs costs a sweep over the bytes.
N_SMALL_CODES = 16
#: So many rows are counted while they are in the cache, and their count fits in 16 bits.
_TILE = 2048


@kernel
def narrow(
    values: Floats, items: Ints, first_row: int, cells: Ints, counts: Ints, fits: Flags
) -> None:
    """Copy the columns of `values` to the int8 `cells` [item, row] of `items`, NaN as unanswered.

    Adds to `counts` [item, code], and clears `fits` for an item that has any other number.
    """
    for start in range(0, len(values), _TILE):
        for column in range(values.shape[1]):
            item = items[column]
            if fits[item]:
                tile = np.ascontiguousarray(values[start : start + _TILE, column])
                fits[item] = _narrow_tile(tile, cells[item, first_row + start :], counts[item])


@kernel
def look_up(cells: Ints, counts: Ints, lookup: Ints, scores: Ints) -> None:
    """Turn `cells` [item, row] into `scores`, which start as a copy, by `lookup` [item, code].

    An item whose codes are its scores already is not read.
    """
    table = np.full(lookup.shape[1] + 1, UNANSWERED, np.int8)
    for item in range(len(cells)):
        changes = False
        for code in range(lookup.shape[1]):
            table[code + 1] = lookup[item, code]
            changes |= counts[item, code] > 0 and lookup[item, code] != code
        if changes:
            source, target = cells[item], scores[item]
            for row in range(len(source)):
                target[row] = table[np.uint16(source[row] + 1)]


@kernel
def _narrow_tile(values: Floats, cells: Ints, counts: Ints) -> bool:
    odd = False
    for row in range(len(values)):
        value = values[row]
        code = np.int8(value if 0 <= value < N_SMALL_CODES else UNANSWERED)
        odd |= (value == value) & ((code != value) | (value < 0))
        cells[row] = code
    if odd:
        return False
    top = np.int8(UNANSWERED)
    for row in range(len(values)):
        top = max(top, cells[row])
    for number in range(top + 1):
        wanted, found = np.int8(number), np.uint16(0)
        for row in range(len(values)):
            found = np.uint16(found + np.uint16(cells[row] == wanted))
        counts[number] += found
    return True
