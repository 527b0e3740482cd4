"""Columns that repeat another: as they are, or reversed."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Ints
from eirm_widgets.data.coding.coded import Coded

#: Short or nearly constant columns can agree by chance. This many answers off the mode do not.
_FEWEST_UNUSUAL = 10


class Copy(NamedTuple):
    original: int
    copy: int
    mirrored: bool


def copied_items(coded: Coded) -> list[Copy]:
    """Each item whose answers and blanks are those of an earlier one, with the earliest."""
    first: dict[bytes, int] = {}
    copies = []
    for item, (column, counts) in enumerate(zip(coded.scores.T, coded.tally.counts, strict=True)):
        if counts.sum() - counts.max() < _FEWEST_UNUSUAL:
            continue
        used = np.flatnonzero(counts)
        same = _digest(np.where(column < 0, column, column - used[0]))
        mirror = _digest(np.where(column < 0, column, used[-1] - column))
        if same in first or mirror in first:
            copies.append(Copy(first[same if same in first else mirror], item, same not in first))
        else:
            first[same] = item
    return copies


def _digest(scores: Ints) -> bytes:
    return blake2b(scores.astype(np.int8).tobytes()).digest()
