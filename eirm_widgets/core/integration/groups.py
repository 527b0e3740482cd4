"""Persons who share one posterior, and the rows of the tables that each such group lists."""

from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints, in_place, inner, inner_in_place
from eirm_widgets.core.lanes import WIDTH, load, store, zeros
from eirm_widgets.core.runs import runs, starts

#: The `usual` of groups that list what they answered.
NO_USUAL = np.empty(0, np.int64)


class Groups(NamedTuple):
    """Group g lists the rows `listed[first_listed[g]:first_listed[g + 1]]`, in order.

    If `usual` is empty, a group lists what it answered. Otherwise it lists only how it differs from
    the usual answers: row r in place of row `usual[r]` or, where that is r itself, no answer.
    """

    n_rows: int
    sizes: Floats
    #: The total scores where they are sufficient statistics, and otherwise 0.
    totals: Floats
    #: What the mean of the trait is regressed on [group, coefficient].
    covariates: Floats
    first_listed: Ints
    listed: Ints
    usual: Ints

    def listers(self) -> tuple[Ints, Ints]:
        """The lists turned round: where each row's run starts, and the groups that list it."""
        first = starts(np.bincount(self.listed, minlength=self.n_rows))
        groups = np.empty_like(self.listed)
        _invert_lists(self.first_listed, self.listed, first.copy(), groups)
        return first, groups

    def sample(self, stride: int) -> "Groups":
        """One group in so many, weighted to stand for all."""
        kept = np.arange(stride // 2, len(self.sizes), stride)
        lengths = np.diff(self.first_listed)[kept]
        return self._replace(
            sizes=self.sizes[kept] * (self.sizes.sum() / self.sizes[kept].sum()),
            totals=self.totals[kept],
            covariates=self.covariates[kept],
            first_listed=starts(lengths),
            listed=self.listed[runs(self.first_listed[kept], lengths)],
        )


@inner_in_place
def subtract_usual(table: Floats, first: Ints, usual: Ints, targets: Ints, sums: Floats) -> None:
    """Add the usual rows to their `targets` in `sums`, and leave what listing each row adds.

    Row r of the groups owns the run of the table from `first[r]`.
    """
    for is_usual in range(2):
        for row in range(len(usual)):
            if (usual[row] == row) != is_usual:
                continue
            for line in range(first[row], first[row + 1]):
                usual_line, target = line + first[usual[row]] - first[row], targets[line]
                for node in range(0, table.shape[1], WIDTH):
                    values = load(table, (usual_line, node))
                    if is_usual:
                        store(sums, (target, node), load(sums, (target, node)) + values)
                        store(table, (line, node), values * -1.0)
                    else:
                        store(table, (line, node), load(table, (line, node)) - values)


@inner
def mass_by_answer(usual: Ints, listers_mass: Floats) -> Floats:
    """From the mass of those who list each row, and last of all, to that of those who gave it."""
    mass, everybody = zeros(*listers_mass.shape), len(listers_mass) - 1
    for row in range(len(mass)):
        for node in range(0, mass.shape[1], WIDTH):
            store(mass, (row, node), load(listers_mass, (row, node)))
    for is_usual in range(1, -1, -1):
        for row in range(len(usual)):
            if (usual[row] == row) == is_usual:
                before = everybody if is_usual else usual[row]
                for node in range(0, mass.shape[1], WIDTH):
                    left = load(mass, (before, node)) - load(mass, (row, node))
                    store(mass, (usual[row], node), left)
    return mass


@in_place
def _invert_lists(first_listed: Ints, listed: Ints, next_free: Ints, groups: Ints) -> None:
    for group in range(len(first_listed) - 1):
        for position in range(first_listed[group], first_listed[group + 1]):
            row = listed[position]
            groups[next_free[row]] = group
            next_free[row] += 1
