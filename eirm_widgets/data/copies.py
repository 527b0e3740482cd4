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
    for item, counts in enumerate(coded.tally.counts):
        if counts.sum() - counts.max() < _FEWEST_UNUSUAL:
            continue
        (rows, scores), used = coded.answers.column(item), np.flatnonzero(counts).tolist()
        who = b"" if len(rows) == coded.answers.n_rows else _digest(rows)
        same, mirror = who + _digest(scores - used[0]), who + _digest(used[-1] - scores)
        if same in first or mirror in first:
            copies.append(Copy(first[same if same in first else mirror], item, same not in first))
        else:
            first[same] = item
    return copies


def _digest(numbers: Ints) -> bytes:
    return blake2b(numbers.tobytes()).digest()
