"""Lists of unequal length, laid end to end in one array, and sorting rows into kinds."""

import numpy as np
import pandas as pd

from eirm_widgets.core.compiled import Flags, Floats, Ints


def starts(lengths: Ints) -> Ints:
    """Where each run starts when they are laid end to end, and last where they end."""
    first = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=first[1:], dtype=np.int64)
    return first


def runs(first: Ints, lengths: Ints) -> Ints:
    """The positions in all the runs, one run after another."""
    ends = starts(lengths)
    return (first - ends[:-1]).repeat(lengths) + np.arange(ends[-1])


def distinct(*columns: Ints | Floats) -> tuple[Ints, Ints]:
    """The first of each kind of row, and each row's kind. Kinds count in order of appearance."""
    kinds, values = pd.factorize(columns[0])
    for column in columns[1:]:
        codes, values = pd.factorize(column)
        kinds, values = pd.factorize(kinds * len(values) + codes)
    first = np.empty(len(values), np.int64)
    first[kinds[::-1]] = np.arange(len(kinds) - 1, -1, -1)
    return first, kinds


def tokens(size: int) -> Ints:
    """Scrambled 64-bit numbers. Unequal sets of them all but never have the same sum."""
    numbers = np.arange(1, size + 1, dtype=np.uint64)
    for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        numbers *= np.uint64(multiplier)
        numbers ^= numbers >> np.uint64(30)
    return numbers


def category_mask(max_scores: Ints) -> Flags:
    """Which cells of an [item, category] table exist."""
    return np.arange(max_scores.max() + 1) <= max_scores[:, None]
