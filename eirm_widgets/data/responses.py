"""Answers with their item table."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd

from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.core.tally import UNANSWERED
from eirm_widgets.data import recoding
from eirm_widgets.data.audit import audit, audit_options
from eirm_widgets.data.cells import as_list
from eirm_widgets.data.coding import (
    Categories,
    Coded,
    absent_codes,
    code_answers,
    stated_categories,
    with_max_scores,
)
from eirm_widgets.data.display import absences, description
from eirm_widgets.data.item_table import (
    ItemTable,
    declared_max_scores,
    in_order,
    indexed_by_item,
)
from eirm_widgets.data.long import Layout, split_long
from eirm_widgets.data.options import key_positions, options_by_item
from eirm_widgets.data.persons import Persons
from eirm_widgets.data.recoding import Labels
from eirm_widgets.data.rows import Rows
from eirm_widgets.data.selection import positions, rows_of
from eirm_widgets.data.wide import Choices, Parts, split_answers
from eirm_widgets.errors import InputError, listing


class Responses:
    """Immutable answers of persons to items, with what is known about both.

    Args:
        answers: Persons × items, as a DataFrame or an array, with NaN where there is no answer.
            An index with several levels is the person and then facets, such as the rater.
        items: The Q-matrix, one row per item, matched by its index or its `item` column. Only an
            array of answers, which has no names, is matched by order.
        persons: Person variables, in the rows of `answers`.
        categories: The codes or labels from lowest to highest, or a mapping of them by item.
        missing: Codes that mean no answer, or a mapping of them by item.
        columns: The columns that are items; the others become person variables. By default all,
            but for those that plainly are not, such as an ID, an age or a total.
        simulated: Whether the answers are made up, which every summary then says.
    """

    _source: str | None = None
    _published_formula: str | None = None
    _labels: Labels | None = None
    _simulated = False
    _notes: tuple[str, ...] = ()

    def __init__(
        self,
        answers: Any,
        items: pd.DataFrame | None = None,
        persons: pd.DataFrame | None = None,
        *,
        categories: Categories | None = None,
        missing: Any = None,
        columns: Iterable[Any] | None = None,
        simulated: bool = False,
    ) -> None:
        choices = Choices.of(columns, categories, missing)
        self._score(split_answers(answers, items, persons, choices), choices)
        self._simulated = simulated

    def _score(self, parts: Parts, choices: Choices) -> None:
        names = parts.answers.items
        table = None if parts.items is None else in_order(parts.items, names)
        absent = absent_codes(names, choices.categories, choices.missing)
        written = parts.answers.without(absent)
        stated = stated_categories(choices.categories, names, absent)
        if table is not None and "key" in table.columns:
            stated = options_by_item(written, table, stated)
        coded = code_answers(written, stated, None if table is None else declared_max_scores(table))
        persons = None if parts.persons is None else Persons(parts.persons, absent)
        self._assemble(coded, parts.rows, names, table, persons)
        self._notes = parts.notes

    def _assemble(
        self,
        coded: Coded,
        rows: Rows,
        names: Iterable[str],
        items: pd.DataFrame | None,
        persons: Persons | None,
    ) -> None:
        self._coded, self._rows, self._names, self._persons = coded, rows, tuple(names), persons
        self._set_items(items)

    def _set_items(self, items: pd.DataFrame | None) -> None:
        self._items = None if items is None else ItemTable(items)
        self._keys = None
        if self._items is not None and "key" in self._items.columns:
            self._keys = key_positions(self._items.given, self._coded.codes)

    @classmethod
    def from_parts(cls, parts: Parts, choices: Choices) -> Self:
        """For the readers, which split a table themselves."""
        data = cls.__new__(cls)
        data._score(parts, choices)
        return data

    @classmethod
    def from_coded(
        cls, coded: Coded, index: pd.Index, items: pd.DataFrame, persons: pd.DataFrame
    ) -> Self:
        """Put data together again from `.coded`, `.answers.index`, `.items` and `.persons`."""
        data, table = cls.__new__(cls), indexed_by_item(items)
        names = table.index.tolist()
        if coded.scores.shape != (len(index), len(names)):
            raise InputError("The scores need a row for each of index, and a column for each item.")
        rows = Rows(index)
        data._assemble(coded, rows, names, table, Persons(rows.aligned(persons)))
        return data

    @classmethod
    def from_long(
        cls,
        table: pd.DataFrame,
        *,
        person: Any,
        item: Any = None,
        response: Any = None,
        facets: Any = (),
        items: pd.DataFrame | None = None,
        categories: Categories | None = None,
        missing: Any = None,
        columns: Iterable[Any] | None = None,
    ) -> Self:
        """Answers from a table in which a person has several rows.

        There is one per answer or, without `item` and `response`, one per rater with the items in
        columns. `facets` names columns such as the rater. Other columns become person variables if
        they never vary within a person, or else, without `items`, properties if they never vary
        within an item. `columns` picks some of the items.
        """
        choices = Choices.of(columns, categories, missing)
        layout = Layout(person, item, response, facets)
        return cls.from_parts(split_long(table, layout, items, choices), choices)

    @property
    def answers(self) -> pd.DataFrame:
        """Scores from 0, persons × items, with NaN where there is no answer."""
        scores = self._coded.scores
        blank = scores == UNANSWERED
        values = np.where(blank, np.nan, scores) if blank.any() else scores.astype(int)
        return pd.DataFrame(values, self._rows.labels, list(self._names), copy=False)

    @property
    def items(self) -> pd.DataFrame:
        """The item table, in the order of the answers."""
        if self._items is None:
            return pd.DataFrame(index=pd.Index(self._names, name="item"))
        return self._items.table.copy()

    @property
    def persons(self) -> pd.DataFrame:
        """The person variables, one row per person."""
        if self._persons is None:
            return pd.DataFrame(index=self._rows.persons)
        return self._persons.table.set_axis(self._rows.persons).copy()

    @property
    def properties(self) -> pd.DataFrame:
        """The columns of the item table that a formula can use."""
        return self.items[list(self.property_names)]

    @property
    def property_names(self) -> tuple[str, ...]:
        return () if self._items is None else self._items.property_names

    def property_values(self, name: str) -> Floats | pd.Categorical:
        """One property, as numbers or as levels."""
        assert self._items is not None
        return self._items.values(name)

    @property
    def item_names(self) -> tuple[str, ...]:
        return self._names

    @property
    def coded(self) -> Coded:
        """The scores as the core reads them."""
        return self._coded

    @property
    def max_scores(self) -> Ints:
        return self._coded.max_scores

    @property
    def keys(self) -> Ints | None:
        """For multiple-choice data, the position of each item's key among its options."""
        return None if self._keys is None else self._keys.copy()

    @property
    def n_persons(self) -> int:
        """Persons, those with no answers included."""
        return self._rows.n_persons

    @property
    def n_rows(self) -> int:
        """Rows of the answers. With facets, a person has several."""
        return len(self._rows.index)

    @property
    def person_of_row(self) -> Ints:
        """For each row of the answers, its position in `.persons`."""
        return self._rows.person_of_row

    @property
    def facet_names(self) -> tuple[str, ...]:
        return self._rows.facet_names

    def facet_values(self, name: str) -> pd.Categorical:
        """A facet's level in each row of the answers."""
        return self._rows.facet_values(name)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to the answers, and what is absent from them."""
        origin = ["These answers are simulated."] if self._simulated else []
        on_items = () if self._items is None else self._items.notes
        on_persons = () if self._persons is None else self._persons.notes()
        return (*origin, *self._notes, *on_items, *on_persons, *self._coded.notes, *absences(self))

    @property
    def simulated(self) -> bool:
        return self._simulated

    @property
    def source(self) -> str | None:
        """The name of the bundled set that these answers are."""
        return self._source

    @property
    def published_formula(self) -> str | None:
        return self._published_formula

    @property
    def step_layout(self) -> tuple[Ints, Ints]:
        """For each step of the test, its item's position and its number from 1."""
        return self._coded.step_layout

    def position(self, item: str) -> int:
        if str(item) not in self._names:
            raise InputError(f"There is no item '{item}'. The items are {listing(self._names)}.")
        return self._names.index(str(item))

    def wording(self, item: str) -> str:
        position = self.position(item)
        if self._items is None or "text" not in self._items.columns:
            return ""
        text = self._items.given["text"].iloc[position]
        return "" if pd.isna(text) else str(text)

    def category_labels(self, item: str) -> tuple[str, ...]:
        """The item's original codes or labels, from score 0 up."""
        position = self.position(item)
        return (
            self._labels[position] if self._labels else tuple(map(str, self._coded.codes[position]))
        )

    def with_items(self, items: pd.DataFrame) -> Self:
        """The same answers with another item table. Their statistics are shared, not redone."""
        edited = copy.copy(self)
        table = in_order(indexed_by_item(items), self._names)
        if self._keys is not None and "key" not in table.columns:
            raise InputError(
                "These answers are options, so keep the column 'key', or use .scored()."
            )
        edited._set_items(table)
        tops = declared_max_scores(table)
        if tops is not None and not (self._coded.declared and (tops == self.max_scores).all()):
            edited._coded = with_max_scores(self._coded, tops, self._names)
            edited._source = edited._labels = None
        return edited

    def with_persons(self, table: pd.DataFrame) -> Self:
        """The same answers with other person variables, matched by ID."""
        edited = copy.copy(self)
        edited._persons, edited._source = Persons(self._rows.aligned(table)), None
        return edited

    def select(self, persons: Any = None, items: Any = None) -> Self:
        """A part of the data. Each argument lists labels, or is a mask of true and false."""
        who = positions(persons, self._rows.persons, "persons")
        which = positions(items, pd.Index(self._names), "items")
        rows = self._rows.of_persons(who)
        data = copy.copy(self)
        data._assemble(
            self._coded.take(rows, which),
            Rows(self._rows.index[rows], self._rows.id_column),
            [self._names[at] for at in which],
            None if self._items is None else rows_of(self._items.table, which),
            Persons(rows_of(self.persons, who)),
        )
        data._source, data._labels = None, self._labels and tuple(self._labels[i] for i in which)
        return data

    def audit(self) -> pd.DataFrame:
        """By item: counts, the share missing, the item-rest correlation, and `flags`."""
        if self._keys is None:
            return audit(self._coded, self._names)
        labels = tuple(map(self.category_labels, self._names))
        return audit_options(self._coded, self._names, self._keys, labels)

    def scored(self, omitted: int | str | None = None) -> Self:
        """Options as 0 and 1. Blanks stay missing, unless `omitted` is 0 or "wrong"."""
        if self._keys is None:
            raise InputError(
                "Scoring needs each item's right option, in the item table's column 'key'."
            )
        data = self._with_scores(
            recoding.right_or_wrong(self._coded, self._keys, omitted),
            (("wrong", "right"),) * len(self._names),
        )
        data._set_items(self.items.drop(columns="key"))
        return data

    def reverse(self, items: str | Iterable[str]) -> Self:
        """New data, with the scores of these items running the other way."""
        return self._with_scores(*recoding.reverse(self, self._ordered_items(items)))

    def collapse(
        self, scores: Sequence[int] | Mapping[int, int], items: str | Iterable[str] | None = None
    ) -> Self:
        """New data, with neighbouring categories merged, in all items or in those named.

        `scores` lists the new score of each old one, as in `[0, 1, 1, 2]`, or maps those that
        change, as in `{2: 1}`. The categories that remain are numbered from 0.
        """
        positions = self._ordered_items(self._names if items is None else items)
        return self._with_scores(*recoding.collapse(self, scores, positions))

    def dichotomize(self, at: int = 1) -> Self:
        """New data, with scores of `at` or more as 1 and the others as 0."""
        self._refuse_options()
        return self._with_scores(recoding.dichotomize(self._coded, at), None)

    def _refuse_options(self) -> None:
        if self._keys is not None:
            raise InputError("With a key, the answers are unordered options. Use .scored() first.")

    def _ordered_items(self, items: str | Iterable[str]) -> list[int]:
        self._refuse_options()
        if not (names := as_list(items)):
            raise InputError(f"Name at least one of the items {listing(self._names)}.")
        return list(dict.fromkeys(map(self.position, names)))

    def _with_scores(self, coded: Coded, labels: Labels | None) -> Self:
        data = copy.copy(self)
        data._coded, data._labels, data._source = coded, labels, None
        if self._items is not None and "max_score" in self._items.columns:
            data._items = ItemTable(self._items.given.assign(max_score=coded.max_scores))
        return data

    def same_answers(self, other: "Responses") -> bool:
        return self._coded is other._coded or (
            self._names == other._names
            and np.array_equal(self.max_scores, other.max_scores)
            and np.array_equal(self._coded.scores, other._coded.scores)
            and self._rows.same_layout(other._rows)
        )

    def __repr__(self) -> str:
        return "\n".join(description(self))

    def _repr_html_(self) -> str:
        title, *rest = map(escape, description(self))
        return f'<p class="mathjax_ignore tex2jax_ignore"><b>{title}</b><br>{"<br>".join(rest)}</p>'
