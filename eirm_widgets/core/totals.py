"""The distribution of total scores at each node, by Lord and Wingersky's recursion.

On a long test few totals can occur at any one node, so each node keeps only its band of them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints, inlined, kernel
from eirm_widgets.core.stopping import stop_if_asked

#: Items that a kernel adds before it can be stopped.
_ITEMS_AT_ONCE = 64


class Bands(NamedTuple):
    """Node q has `mass[first[q] : first[q + 1]]` on the totals from `lowest[q]` up."""

    mass: Floats
    first: Ints
    lowest: Ints

    @classmethod
    def of_no_items(cls, density: Floats) -> "Bands":
        return cls(density, np.arange(len(density) + 1), np.zeros(len(density), np.int64))

    def with_items(self, curves: Floats, tops: Ints, floor: float) -> "Bands":
        """Add items with these `curves` [item, score, node]. Tails below `floor` are dropped."""
        bands = self
        for start in range(0, len(tops), _ITEMS_AT_ONCE):
            stop_if_asked()
            part = slice(start, start + _ITEMS_AT_ONCE)
            growth, lengths = int(tops[part].sum()), np.diff(bands.first)
            mass = np.empty(lengths.sum() + growth * np.count_nonzero(lengths))
            longer = Bands(mass, np.zeros_like(bands.first), bands.lowest.copy())
            scratch = np.empty((2, lengths.max() + growth))
            _add_items(bands.mass, bands.first, curves[part], tops[part], floor, scratch, *longer)
            bands = longer
        return bands

    def without_each(self, curves: Floats, tops: Ints, floor: float) -> Iterator["Bands"]:
        """For each item, `with_items` of all the others. Halving shares most of the work."""
        if len(tops) == 1:
            yield self
            return
        halves = slice(len(tops) // 2), slice(len(tops) // 2, None)
        for inside, outside in (halves, halves[::-1]):
            bands = self.with_items(curves[outside], tops[outside], floor)
            yield from bands.without_each(curves[inside], tops[inside], floor)

    def joint(self, chances: Floats, highest: int) -> Floats:
        """Summed over the nodes: [score, total] with one more item's `chances` [score, node]."""
        table = np.zeros((len(chances), highest + 1))
        _sum_nodes(*self, chances, table)
        return table


@kernel
def _add_items(
    mass: Floats, first: Ints, curves: Floats, tops: Ints, floor: float, scratch: Floats,
    new_mass: Floats, new_first: Ints, lowest: Ints,
) -> None:  # fmt: skip
    for node in range(len(lowest)):
        band = mass[first[node] : first[node + 1]]
        for item in range(len(tops)):
            if not len(band):
                break
            longer = scratch[item % 2][: len(band) + tops[item]]
            _convolve(band, curves[item, : tops[item] + 1, node], longer)
            start, stop = 0, len(longer)
            while start < stop and longer[start] < floor:
                start += 1
            while start < stop and longer[stop - 1] < floor:
                stop -= 1
            band = longer[start:stop]
            lowest[node] += start
        new_first[node + 1] = new_first[node] + len(band)
        kept = new_mass[new_first[node] :]
        for total in range(len(band)):
            kept[total] = band[total]


@kernel
def _sum_nodes(mass: Floats, first: Ints, lowest: Ints, chances: Floats, table: Floats) -> None:
    for node in range(len(lowest)):
        band = mass[first[node] : first[node + 1]]
        for score in range(len(chances)):
            _add_multiple(table[score][lowest[node] + score :], chances[score, node], band)


@inlined
def _convolve(band: Floats, chances: Floats, longer: Floats) -> None:
    """Two scores to a pass, as the passes' loads and stores are what costs."""
    size, below, above = len(band), band[:-1], band[1:]
    for place in range(len(longer)):
        longer[place] = 0.0
    for score in range(0, len(chances) - 1, 2):
        chance, next_chance, inner = chances[score], chances[score + 1], longer[score + 1 :]
        longer[score] += chance * band[0]
        for place in range(size - 1):
            inner[place] += chance * above[place] + next_chance * below[place]
        inner[size - 1] += next_chance * band[size - 1]
    if len(chances) % 2:
        _add_multiple(longer[len(chances) - 1 :], chances[-1], band)


@inlined
def _add_multiple(target: Floats, factor: float, values: Floats) -> None:
    for place in range(len(values)):
        target[place] += factor * values[place]
