"""Whose answers each row holds and, with facets, under which rater or occasion."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from eirm_widgets.core.compiled import Ints
from eirm_widgets.data.coding.cells import distinct_cells, plain
from eirm_widgets.data.tables.ids import (
    are_row_numbers,
    as_text,
    by_id,
    id_column,
    in_order_of,
    is_fixed,
    repeat_cures,
    second_part,
    shared_key,
)
from eirm_widgets.data.tables.occasions import order_in_time
from eirm_widgets.data.tables.persons import Variables
from eirm_widgets.errors import InputError, listing


class FoundIds(NamedTuple):
    """IDs that were found among the person variables."""

    column: str
    #: The index that the answers came with.
    replaced: pd.Index


class Rows:
    """An index of answers. With several levels, the first is the person and the rest are facets."""

    def __init__(self, index: pd.Index, found: FoundIds | None = None) -> None:
        self.index = index
        self.found = found
        self._person_name, *facets = index.names
        self.facet_names: tuple[str, ...] = tuple(map(str, facets))
        self._facet_values: dict[str, pd.Categorical] = {}
        if facets:
            self._check_facets()

    @property
    def labels(self) -> pd.Index:
        return self.index.set_names([self._person_name or "person", *self.facet_names])

    @property
    def persons(self) -> pd.Index:
        persons = self._levels.levels[0][self._persons[1]] if self.facet_names else self.index
        name = self._person_name or "person"
        return persons if persons.name == name else persons.rename(name)

    @property
    def n_persons(self) -> int:
        return len(self._persons[1] if self.facet_names else self.index)

    @property
    def person_of_row(self) -> Ints:
        return self._persons[0] if self.facet_names else np.arange(len(self.index))

    def facet_values(self, name: str) -> pd.Categorical:
        if name not in self.facet_names:
            known = listing(self.facet_names) or "none: name them with facets= as you read"
            raise InputError(f"There is no facet '{name}'. The facets are {known}.")
        if name not in self._facet_values:
            level = 1 + self.facet_names.index(name)
            places, used = pd.factorize(self._levels.codes[level])
            distinct = self._levels.levels[level].take(used)
            ranks, ordered = distinct.factorize(sort=True)
            categories = pd.Index(np.asarray(ordered))
            if distinct.dtype != "category" and (order := order_in_time(categories)):
                ranks, categories = np.argsort(order)[ranks], categories[order]
            self._facet_values[name] = pd.Categorical.from_codes(ranks[places], categories)
        return self._facet_values[name].copy()

    def with_order(self, name: str, levels: Sequence[object]) -> "Rows":
        present = self.facet_values(name).categories.tolist()
        if len(levels) != len(present) or set(levels) != set(present):
            raise InputError(f"List each level of '{name}' once: {listing(present)}.")
        arrays = [self.index.get_level_values(at) for at in range(self.index.nlevels)]
        at = 1 + self.facet_names.index(name)
        arrays[at] = pd.CategoricalIndex(arrays[at].astype(object), pd.Index(levels))
        return Rows(pd.MultiIndex.from_arrays(arrays, names=self.index.names), self.found)

    def same_layout(self, other: "Rows") -> bool:
        return not (self.facet_names or other.facet_names) or self.index.equals(other.index)

    def by_person(
        self, table: pd.DataFrame, match_case: bool | None = None
    ) -> tuple[pd.DataFrame, list[str]]:
        """Reduce a table in these rows to one per person, and name the columns that vary."""
        if not self.facet_names:
            return table, []
        kept = constant_within(table, self.person_of_row, match_case).set_axis(self.persons)
        return kept, table.columns.difference(kept.columns, sort=False).tolist()

    def aligned(self, persons: pd.DataFrame, known: pd.DataFrame | None) -> pd.DataFrame:
        """A private copy of the person variables, in the order of the persons, by any index.

        `known` are those that the persons have so far, which may hold their IDs.
        """
        if pd.api.types.is_scalar(persons):
            raise InputError("The person variables must be a table, with a row for each person.")
        table = (persons if isinstance(persons, pd.DataFrame) else pd.DataFrame(persons)).copy()
        if self.facet_names and table.index.equals(self.index):
            table, varying = self.by_person(table)
            if varying:
                raise InputError(
                    f"The person variables {listing(varying)} vary within a person. Leave them "
                    "out, or give them to .with_predictors()."
                )
        ids = None if self.found is None else id_column(table, self.index, self.found.column)
        may_share = ids is None and table.index.name is None
        if may_share and known is not None and (key := shared_key(table, known)):
            return by_id(table, *key)
        if self.found is None:
            return in_order_of(table, self.persons if self.facet_names else self.index)
        replaced = self.found.replaced
        is_numbered = are_row_numbers(table.index) or replaced.isin(table.index).all()
        if ids is None and not is_numbered and as_text(self.index).isin(as_text(table.index)).any():
            ids = table.index
        if ids is None:
            return in_order_of(table, replaced)
        return by_id(table, ids, self.index)

    def take(self, rows: Ints) -> "Rows":
        found = self.found and self.found._replace(replaced=self.found.replaced[rows])
        return Rows(self.index[rows], found)

    def of_persons(self, persons: Ints) -> Ints:
        """The rows of the persons at some positions, in that order."""
        rank = np.full(self.n_persons, -1)
        rank[persons] = np.arange(len(persons))
        rows = np.flatnonzero(rank[self.person_of_row] >= 0)
        return rows[np.argsort(rank[self.person_of_row[rows]], kind="stable")]

    @property
    def _levels(self) -> pd.MultiIndex:
        return cast(pd.MultiIndex, self.index)

    @cached_property
    def _persons(self) -> tuple[Ints, Ints]:
        """Each row's person, in order of appearance, and each person's place in the first level."""
        person_of_row, places = pd.factorize(self._levels.codes[0])
        person_of_row.setflags(write=False)
        return person_of_row, places

    def _check_facets(self) -> None:
        names, codes = list(self.index.names), self._levels.codes
        if not all(isinstance(name, str) for name in names[1:]) or len(set(names)) < len(names):
            raise InputError(
                "An index with several levels is read as the person and then facets, such as the "
                "rater. Give each level its own name, or keep one level with .reset_index()."
            )
        if (np.array(codes) < 0).any():
            raise InputError(
                f"Every row needs a value for each of {listing(names)}. Fill or remove it."
            )
        if len(self.index) > max(self.n_persons, 20) and np.bincount(codes[-1]).max() == 1:
            raise InputError(
                f"'{names[-1]}' differs in every row, so it is no facet of '{names[0]}'. Index the "
                "answers by the person first, and then by facets only."
            )
        if not self.index.is_unique:
            refuse_repeats(self.index)


def constant_within(
    table: pd.DataFrame, groups: Ints, match_case: bool | None = None
) -> pd.DataFrame:
    """The columns that never vary within a group, with a row for each group."""
    if not len(table.columns):
        return pd.DataFrame(index=pd.RangeIndex(groups.max() + 1))
    any_row = np.zeros(groups.max() + 1, int)
    any_row[groups] = np.arange(len(groups))
    constant = {}
    for name, column in Variables(table, match_case=match_case).table.items():
        if column.dtype == float:
            filled = np.flatnonzero(~np.isnan(values := column.to_numpy()))
        else:
            filled = np.flatnonzero((values := distinct_cells(column)[0]) >= 0)
        if is_fixed(groups[filled], values[filled]):
            rows = any_row.copy()
            rows[groups[filled]] = filled
            constant[name] = column.array.take(rows)
    return pd.DataFrame(constant, pd.RangeIndex(len(any_row)))


def refuse_repeats(
    keys: pd.Index,
    others: pd.DataFrame | None = None,
    person: Sequence[str] = (),
    facets: Sequence[str] = (),
) -> None:
    """Name the rows that have the same person, facets and item. `others` may show why they do."""
    if not (again := keys.duplicated()).any():
        return
    repeated = keys[again].unique().to_frame()
    shown = "; ".join(
        ", ".join(
            f"{name} '{plain(value)}'" for name, value in zip(repeated.columns, row, strict=True)
        )
        for row in repeated.head(4).itertuples(index=False)
    )
    more = f"; and {len(repeated) - 4:,} more" if len(repeated) > 4 else ""
    ids, cells = keys.get_level_values(0).factorize()[0], keys.factorize()[0]
    why = second_part(ids, cells, pd.DataFrame() if others is None else others)
    reason, cures = repeat_cures(list(person), list(facets), why)
    raise InputError(f"There is more than one row for {shown}{more}. {reason}", *cures)
