"""Scores by row and item, held as a table or, where they are long or sparse, by answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eirm_widgets.core.compiled import Flags, Floats, Ints, in_place
from eirm_widgets.core.runs import runs, starts
from eirm_widgets.core.stopping import stop_if_asked

#: The score of an item that was not answered.
UNANSWERED = -1
#: About so many answers are listed at one time.
BATCH = 1 << 19
#: A listed answer takes so many bytes, and a table's cell takes one.
_BYTES_LISTED = 5


@dataclass(frozen=True)
class Tally:
    counts: Ints  # [item, category]
    totals: Ints  # [row]
    n_answered: Ints  # [row]

    @cached_property
    def n_persons(self) -> int:
        """Rows with at least one answer."""
        return int(np.count_nonzero(self.n_answered))

    @cached_property
    def answered(self) -> Flags:
        """Whether anybody answered each item."""
        return self.counts.sum(axis=1) > 0

    @cached_property
    def most_answered(self) -> int:
        return int(self.n_answered.max())

    @cached_property
    def n_answers(self) -> int:
        return int(self.counts.sum())


def is_sparse(n_answers: int, n_rows: int, n_items: int) -> bool:
    return _BYTES_LISTED * n_answers < n_rows * n_items


class Answers(ABC):
    """Whatever goes through these methods costs what the storage does, and no more."""

    n_rows: int
    n_items: int
    n_categories: int

    @property
    @abstractmethod
    def tally(self) -> Tally: ...

    @property
    @abstractmethod
    def table(self) -> Ints:
        """int8 [row, item], with `UNANSWERED` in the blanks."""

    @abstractmethod
    def take(self, rows: Ints) -> "AnswerList":
        """These rows, by answer."""

    @abstractmethod
    def select(self, rows: Ints, items: Ints, n_categories: int) -> "Answers":
        """These rows and items, in this order."""

    @abstractmethod
    def rescored(self, lookup: Ints, n_categories: int) -> "Answers":
        """Give each answer its new score in `lookup` [item, category]."""

    @abstractmethod
    def column(self, item: int) -> tuple[Ints, Ints]:
        """The rows that answer an item, and their scores."""

    @abstractmethod
    def sum_by_row(self, values: Floats | Ints) -> Floats | Ints:
        """Sum `values` [item, category] over each row's answers."""

    @abstractmethod
    def sum_by_category(self, values: Floats) -> Floats:
        """Sum the rows' `values` over those who gave each answer [item, category]."""

    @property
    def is_complete(self) -> bool:
        return self.tally.n_answers == self.n_rows * self.n_items

    def by_answer(self) -> "AnswerList":
        return self.take(np.arange(self.n_rows))

    def packed(self, n_answers: int | None = None) -> "Answers":
        """The same answers in the smaller storage. Their number, if it is known, spares a count."""
        n_answers = self.tally.n_answers if n_answers is None else n_answers
        if is_sparse(n_answers, self.n_rows, self.n_items):
            return self.by_answer()
        return self if isinstance(self, AnswerTable) else AnswerTable(self.table, self.n_categories)

    def same_as(self, other: "Answers") -> bool:
        if (self.n_rows, self.n_items) != (other.n_rows, other.n_items):
            return False
        if isinstance(self, AnswerTable) and isinstance(other, AnswerTable):
            return np.array_equal(self.table, other.table)
        one, two = self.by_answer(), other.by_answer()
        parts = (one.first, two.first), (one.items, two.items), (one.scores, two.scores)
        return all(np.array_equal(*pair) for pair in parts)

    def batches(self, rows: Ints | None = None) -> Iterator[tuple[Ints, "AnswerList"]]:
        """These rows or all, a few at a time, each time with their answers."""
        rows = np.arange(self.n_rows) if rows is None else rows
        length = 1 + BATCH * self.n_rows // max(self.tally.n_answers, self.n_rows)
        for first in range(0, len(rows), length):
            stop_if_asked()
            yield rows[first : first + length], self.take(rows[first : first + length])


class AnswerTable(Answers):
    def __init__(self, scores: Ints, n_categories: int) -> None:
        self._by_item = np.ascontiguousarray(scores.T).view()
        self._by_item.setflags(write=False)
        self.n_rows, self.n_items = scores.shape
        self.n_categories = n_categories

    @cached_property
    def tally(self) -> Tally:
        counts = np.zeros((self.n_items, self.n_categories), np.int64)
        totals, n_answered = np.zeros((2, self.n_rows), np.int32)
        _tally_table(self._by_item, counts, totals, n_answered)
        return Tally(counts, totals, n_answered)

    @property
    def table(self) -> Ints:
        return self._by_item.T

    def take(self, rows: Ints) -> "AnswerList":
        first = starts(self.tally.n_answered[rows])
        items, scores = np.empty(first[-1] + 1, np.int32), np.empty(first[-1] + 1, np.int8)
        _list_answers(self._by_item, rows, items, scores)
        return AnswerList(first, items[:-1], scores[:-1], self.n_items, self.n_categories)

    def select(self, rows: Ints, items: Ints, n_categories: int) -> "AnswerTable":
        return AnswerTable(self._by_item.take(items, axis=0).take(rows, axis=1).T, n_categories)

    def rescored(self, lookup: Ints, n_categories: int) -> "AnswerTable":
        by_item = self._by_item.copy()
        for scores, new in zip(by_item, lookup, strict=True):
            if (new != np.arange(len(new))).any():
                scores[:] = np.append(new, UNANSWERED).astype(np.int8)[scores]
        return AnswerTable(by_item.T, n_categories)

    def column(self, item: int) -> tuple[Ints, Ints]:
        rows = np.flatnonzero(self._by_item[item] >= 0)
        return rows, self._by_item[item, rows]

    def sum_by_row(self, values: Floats | Ints) -> Floats | Ints:
        with_blank = np.zeros((self.n_items, self.n_categories + 1), values.dtype)
        with_blank[:, 1:] = values
        sums = np.zeros(self.n_rows, values.dtype)
        _sum_table(self._by_item, with_blank, sums)
        return sums

    def sum_by_category(self, values: Floats) -> Floats:
        sums = np.zeros((self.n_items, self.n_categories + 1))
        _sum_categories(self._by_item, values, sums)
        return sums[:, 1:]


class AnswerList(Answers):
    """Row r has the answers `first[r]:first[r + 1]`, in the order of their items."""

    def __init__(
        self, first: Ints, items: Ints, scores: Ints, n_items: int, n_categories: int
    ) -> None:
        self.first, self.items, self.scores = first, items, scores
        self.n_rows, self.n_items, self.n_categories = len(first) - 1, n_items, n_categories

    @classmethod
    def of(
        cls, rows: Ints, items: Ints, scores: Ints, shape: tuple[int, int], n_categories: int
    ) -> "AnswerList":
        """From each answer's row, item and score, in any order."""
        cells = np.sort((rows * np.int64(shape[1]) + items) * 128 + scores)
        first = starts(np.bincount(rows, minlength=shape[0]))
        items, scores = (cells >> 7) % shape[1], cells & 127
        return cls(first, items.astype(np.int32), scores.astype(np.int8), shape[1], n_categories)

    @property
    def rows(self) -> Ints:
        """Each answer's row."""
        return np.arange(self.n_rows).repeat(self.lengths)

    @property
    def lengths(self) -> Ints:
        return self.first[1:] - self.first[:-1]

    @cached_property
    def tally(self) -> Tally:
        counts = np.zeros((self.n_items, self.n_categories), np.int64)
        totals = np.zeros(self.n_rows, np.int32)
        _tally_list(self.first, self.items, self.scores, counts, totals)
        return Tally(counts, totals, self.lengths)

    @property
    def table(self) -> Ints:
        table = np.full((self.n_rows, self.n_items), UNANSWERED, np.int8, order="F")
        table[self.rows, self.items] = self.scores
        return table

    def by_answer(self) -> "AnswerList":
        return self

    def take(self, rows: Ints) -> "AnswerList":
        lengths = self.first[rows + 1] - self.first[rows]
        kept = runs(self.first[rows], lengths)
        return AnswerList(
            starts(lengths), self.items[kept], self.scores[kept], self.n_items, self.n_categories
        )

    def select(self, rows: Ints, items: Ints, n_categories: int) -> "AnswerList":
        places = np.full(self.n_items, -1, np.int32)
        places[items] = np.arange(len(items))
        part = self.take(rows)
        part = part.where(places[part.items] >= 0)
        shape = len(rows), len(items)
        return AnswerList.of(part.rows, places[part.items], part.scores, shape, n_categories)

    def rescored(self, lookup: Ints, n_categories: int) -> "AnswerList":
        scores = lookup.astype(np.int8)[self.items, self.scores]
        return AnswerList(self.first, self.items, scores, self.n_items, n_categories)

    def with_columns(self, columns: Sequence[Ints]) -> "AnswerList":
        """New scores in the place of each item's `column`. `UNANSWERED` removes an answer."""
        scores = np.empty_like(self.scores)
        items = self.items.astype(np.min_scalar_type(self.n_items))  # short numbers sort fastest
        scores[np.argsort(items, kind="stable")] = np.concatenate(columns)
        answers = AnswerList(self.first, self.items, scores, self.n_items, self.n_categories)
        return answers.where(scores != UNANSWERED)

    def sums_of(self, values: Floats) -> Floats:
        """Sum `values` [item, category, column] over each row's answers."""
        sums = np.zeros((self.n_rows, values.shape[2]))
        _sum_vectors(self.first, self.items, self.scores, np.ascontiguousarray(values), sums)
        return sums

    def where(self, kept: Flags) -> "AnswerList":
        """The same rows, with only some of the answers."""
        first = starts(kept)[self.first]
        return AnswerList(
            first, self.items[kept], self.scores[kept], self.n_items, self.n_categories
        )

    def column(self, item: int) -> tuple[Ints, Ints]:
        first, rows, scores = self._by_item
        return rows[first[item] : first[item + 1]], scores[first[item] : first[item + 1]]

    def sum_by_row(self, values: Floats | Ints) -> Floats | Ints:
        sums = np.zeros(self.n_rows, values.dtype)
        _sum_list(self.first, self.items, self.scores, np.ascontiguousarray(values), sums)
        return sums

    def sum_by_category(self, values: Floats) -> Floats:
        cells = self.items * np.int64(self.n_categories) + self.scores
        sums = np.bincount(cells, values.repeat(self.lengths), self.n_items * self.n_categories)
        return sums.reshape(self.n_items, -1)

    @cached_property
    def _by_item(self) -> tuple[Ints, Ints, Ints]:
        first = starts(self.tally.counts.sum(axis=1))
        rows, scores = np.empty(len(self.items), np.int64), np.empty(len(self.items), np.int8)
        _list_by_item(self.first, self.items, self.scores, first.copy(), rows, scores)
        return first, rows, scores


@in_place
def _tally_table(by_item: Ints, counts: Ints, totals: Ints, n_answered: Ints) -> None:
    n_complete = 0
    for item in range(by_item.shape[0]):
        scores, n_answers = by_item[item], 0
        for row in range(len(scores)):
            totals[row] += max(scores[row], np.int8(0))
        # One vectorised sweep per category beats one scattered count.
        for category in range(counts.shape[1]):
            wanted, count = np.int8(category), np.int32(0)
            for row in range(len(scores)):
                count = np.int32(count + np.int32(scores[row] == wanted))
            counts[item, category], n_answers = count, n_answers + int(count)
        n_complete += n_answers == len(scores)
        if n_answers < len(scores):
            for row in range(len(scores)):
                n_answered[row] += scores[row] >= 0
    for row in range(len(n_answered)):
        n_answered[row] += n_complete


@in_place
def _tally_list(first: Ints, items: Ints, scores: Ints, counts: Ints, totals: Ints) -> None:
    for row in range(len(totals)):
        for answer in range(np.uint64(first[row]), np.uint64(first[row + 1])):
            counts[np.uint32(items[answer]), np.uint8(scores[answer])] += 1
            totals[row] += scores[answer]


@in_place
def _list_answers(by_item: Ints, rows: Ints, items: Ints, scores: Ints) -> None:
    answer = np.uint64(0)
    for row in rows:
        for item in range(len(by_item)):
            score = by_item[item, np.uint64(row)]
            items[answer], scores[answer] = item, score
            answer += np.uint64(score >= 0)


@in_place
def _list_by_item(
    first: Ints, items: Ints, scores: Ints, places: Ints, rows: Ints, sorted_scores: Ints
) -> None:
    for row in range(len(first) - 1):
        for answer in range(first[row], first[row + 1]):
            place = places[items[answer]]
            rows[place], sorted_scores[place] = row, scores[answer]
            places[items[answer]] += 1


@in_place
def _sum_table(by_item: Ints, values: Floats, sums: Floats) -> None:
    for item in range(len(by_item)):
        for row in range(len(sums)):
            sums[row] += values[item, np.uint8(by_item[item, row] + 1)]


@in_place
def _sum_categories(by_item: Ints, values: Floats, sums: Floats) -> None:
    for item in range(len(by_item)):
        for row in range(len(values)):
            sums[item, np.uint8(by_item[item, row] + 1)] += values[row]


@in_place
def _sum_vectors(first: Ints, items: Ints, scores: Ints, values: Floats, sums: Floats) -> None:
    for row in range(len(sums)):
        for answer in range(first[row], first[row + 1]):
            item, score = np.uint32(items[answer]), np.uint8(scores[answer])
            for column in range(sums.shape[1]):
                sums[row, column] += values[item, score, column]


@in_place
def _sum_list(first: Ints, items: Ints, scores: Ints, values: Floats, sums: Floats) -> None:
    for row in range(len(sums)):
        for answer in range(first[row], first[row + 1]):
            sums[row] += values[items[answer], scores[answer]]
