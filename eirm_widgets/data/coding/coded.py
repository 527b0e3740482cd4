"""Turns answers as they were written into scores from 0."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from eirm_widgets.core.answers import UNANSWERED, Answers, AnswerTable, Tally
from eirm_widgets.core.compiled import Ints
from eirm_widgets.core.runs import starts
from eirm_widgets.data.coding.cells import (
    BLANKS,
    Codes,
    Meaning,
    as_list,
    matched,
    meaning,
    plain,
    trimmed,
)
from eirm_widgets.data.coding.limits import MOST_CATEGORIES, check_steps, check_table
from eirm_widgets.data.coding.scale import LIST_CODES, Frequencies, check_scale, parts_of_a_point
from eirm_widgets.data.coding.written import Written
from eirm_widgets.errors import Cure, InputError, listing

Categories = Sequence[Any] | Mapping[Any, Sequence[Any]]
#: For each item, the name of each score.
Labels = tuple[tuple[str, ...], ...]
_FROM_ZERO = tuple(range(MOST_CATEGORIES))


@dataclass(frozen=True, eq=False)
class Coded:
    """Scores and their statistics, shared by all data that differ only in their item table."""

    #: With as many categories as the longest item has.
    answers: Answers
    #: Each item's original codes, from score 0 to its top score.
    codes: tuple[Codes, ...]
    #: Whether the user stated the top scores, which otherwise are the highest seen.
    declared: bool
    notes: tuple[str, ...] = ()
    #: None where the codes are their own labels.
    labels: Labels | None = None

    def __post_init__(self) -> None:
        check_steps(self.codes)

    @classmethod
    def of_table(cls, scores: Ints, codes: tuple[Codes, ...], *others: Any) -> "Coded":
        """From int8 scores [row, item], with `UNANSWERED` in the blanks."""
        return cls(AnswerTable(scores, longest(codes)), codes, *others)

    @property
    def scores(self) -> Ints:
        """The whole table [row, item], which sparse answers must first be spread over."""
        cure = "Take a part with .select(persons=..., items=...)."
        check_table(self.answers.n_rows, self.answers.n_items, cure)
        return self.answers.table

    @property
    def share_missing(self) -> float:
        return 1 - self.tally.n_answers / (self.answers.n_rows * self.answers.n_items)

    @cached_property
    def max_scores(self) -> Ints:
        max_scores = np.fromiter(map(len, self.codes), np.int64) - 1
        max_scores.setflags(write=False)
        return max_scores

    @cached_property
    def step_layout(self) -> tuple[Ints, Ints]:
        items = np.arange(len(self.codes)).repeat(self.max_scores)
        return items, np.arange(len(items)) - starts(self.max_scores)[items] + 1

    @property
    def tally(self) -> Tally:
        return self.answers.tally

    def old_scores(self) -> Ints:
        """A lookup [item, category] that changes nothing."""
        return np.tile(np.arange(self.answers.n_categories), (len(self.codes), 1))

    def labels_of(self, item: int) -> tuple[str, ...]:
        return self.labels[item] if self.labels else tuple(map(str, self.codes[item]))

    def take(self, rows: Ints, items: Ints) -> "Coded":
        """Some rows and items, by position. Each item keeps all its categories."""
        codes = tuple(self.codes[at] for at in items)
        return replace(
            self,
            answers=self.answers.select(rows, items, longest(codes)).packed(),
            codes=codes,
            labels=self.labels and tuple(self.labels[at] for at in items),
        )


def longest(codes: Sequence[Codes]) -> int:
    return max(map(len, codes))


class _Scale(NamedTuple):
    """How the items with no declared categories are scored."""

    score_of: dict[Meaning, int]
    codes: tuple[Codes, ...]
    notes: tuple[str, ...]


def by_item(option: Any, items: Sequence[str], name: str) -> dict[str, Codes]:
    """An option that lists codes for all items, or maps items to their codes."""
    if not isinstance(option, Mapping):
        return {} if option is None else dict.fromkeys(items, tuple(as_list(option)))
    names = matched(option, items)
    if unknown := sorted(set(names) - set(items)):
        raise InputError(
            f"The codes of '{name}' are given for {listing(unknown)}, but the items are "
            f"{listing(items)}."
        )
    return {item: tuple(as_list(codes)) for item, codes in zip(names, option.values(), strict=True)}


def absent_codes(
    items: Sequence[str], categories: Categories | None, missing: Any
) -> list[frozenset[Meaning]]:
    """For each item, what means no answer. A word such as NA does, unless it is a category."""
    stated = categories.values() if isinstance(categories, Mapping) else [categories]
    words = (code for codes in stated for code in as_list(codes) if isinstance(code, str))
    blanks: frozenset[Meaning] = BLANKS.difference(map(meaning, set(words)))
    more = by_item(missing, items, "missing")
    return [blanks.union(map(meaning, more[item])) if item in more else blanks for item in items]


def stated_categories(
    categories: Categories | None, items: Sequence[str], absent: Sequence[frozenset[Meaning]]
) -> dict[str, Codes]:
    """The option `categories` by item. A code that is also in `missing` is no category."""
    if categories is None:
        return {}
    ways = categories.values() if isinstance(categories, Mapping) else [categories]
    if any(isinstance(codes, set | frozenset) for codes in ways):
        raise InputError("A set has no order.", LIST_CODES)
    stated = by_item(categories, items, "categories")
    return {
        item: tuple(code for code in stated[item] if meaning(code) not in gone)
        for item, gone in zip(items, absent, strict=True)
        if item in stated
    }


def as_they_are(written: Written) -> Coded | None:
    """The usual case, which needs no checks: every item has 0, and each code up to its highest."""
    if written.small_numbers is None:
        return None
    seen = written.counts > 0
    n_codes = seen.sum(axis=1).tolist()
    if min(n_codes) < 2 or (seen[:, 1:] > seen[:, :-1]).any():
        return None
    answers = AnswerTable(written.small_numbers.T, max(n_codes))
    codes = tuple(_FROM_ZERO[:length] for length in n_codes)
    return Coded(answers.packed(int(written.counts.sum())), codes, False)


def code_answers(written: Written, stated: Mapping[str, Codes], max_scores: Ints | None) -> Coded:
    """Score each item by its stated categories, or else on the scale that the numbers form."""
    items, declared = written.items, {**written.orders, **stated}
    lookup = np.empty(written.counts.shape, np.int8)
    rest, notes = [at for at, item in enumerate(items) if item not in declared], tuple[str, ...]()
    for at, item in enumerate(items):
        if item in declared:
            lookup[at] = _declared_scores(written, at, declared[item])
    if rest:
        table = written.frequencies(rest)
        scale = _found_scale(table, None if max_scores is None else max_scores[rest])
        if declared and scale.codes[0][:2] != (0, 1):
            raise InputError(
                f"Only some items have their categories stated, and the codes of "
                f"{listing(table.items)} are not scores from 0.",
                Cure("categories", when="To state theirs too"),
            )
        lookup[rest], notes = _lookup(written, scale.score_of), scale.notes
        declared.update(zip(table.items, scale.codes, strict=True))
    codes = tuple(map(declared.__getitem__, items))
    if max_scores is not None and (odd := max_scores + 1 != list(map(len, codes))).any():
        raise InputError(
            f"max_score and the stated categories disagree for {listing(compress(items, odd))}. "
            "Give only one of them."
        )
    check_steps(codes)
    answers = written.scores(lookup, longest(codes))
    return Coded(answers, codes, not rest or max_scores is not None, notes)


def with_max_scores(coded: Coded, max_scores: Ints, items: Sequence[str]) -> Coded:
    """The same scores, with each item's codes carried on or cut back to a stated top."""
    counts = coded.tally.counts
    unchanged = coded.old_scores()
    _refuse_above(np.where(counts, unchanged, 0).max(axis=1), max_scores, items)
    codes = tuple(map(_resized, coded.codes, max_scores.tolist()))
    labels = coded.labels and tuple(
        (*old, *map(str, new[len(old) :]))[: len(new)]
        for old, new in zip(coded.labels, codes, strict=True)
    )
    answers = coded.answers.rescored(unchanged, longest(codes))
    return replace(coded, answers=answers, codes=codes, declared=True, labels=labels)


def _lookup(written: Written, score_of: Mapping[Meaning, int]) -> list[int]:
    return [score_of.get(meant, UNANSWERED) for meant in written.meanings]


def place_among(codes: Codes) -> Callable[[Any], int | None]:
    """Finds an answer among codes: as it is spelt or, where only one fits, in any letter case."""
    meant = list(map(meaning, codes))
    loose = {each: at for at, each in enumerate(meant) if meant.count(each) == 1}
    exact = {trimmed(str(code)): at for at, code in enumerate(codes) if isinstance(meant[at], str)}
    return lambda answer: exact.get(trimmed(str(answer)), loose.get(meaning(answer)))


def _declared_scores(written: Written, item: int, codes: Codes) -> Ints:
    name, place = written.items[item], place_among(codes)
    if not 2 <= len(codes) <= MOST_CATEGORIES or [*map(place, codes)] != [*range(len(codes))]:
        raise InputError(
            f"Item '{name}' needs 2 to {MOST_CATEGORIES} different categories, "
            f"not {listing(codes)}."
        )
    scores = {at: place(written.spellings[at]) for at in written.used(item)}
    if strays := [written.spellings[at] for at, score in scores.items() if score is None]:
        raise InputError(
            f"Item '{name}' has the answers {listing(strays)}, which are not among "
            f"its categories {listing(codes)}.",
            Cure("categories", when="To add them in their places"),
            Cure("missing", strays, "If they mean no answer"),
        )
    lookup = np.full(len(written.meanings), UNANSWERED)
    lookup[list(scores)] = list(scores.values())
    return lookup


def _found_scale(table: Frequencies, max_scores: Ints | None) -> _Scale:
    parts, numbers = parts_of_a_point(table), table.codes.tolist()
    points = [round(number * parts) for number in numbers]
    # An item that nobody answered has its highest at −1, and so takes the top of the others.
    highest = table.highest.tolist()
    as_written = False
    if max_scores is not None and parts == 1 and points[0] >= 0:
        as_written = bool((np.take([*points, 0], highest) <= max_scores).all())
    if not as_written:
        check_scale(table, parts)
    # A test on which every answer is 1 was passed by all; it is no scale that starts at 1.
    start = 0 if as_written or numbers == [1] else points[0]
    scores = [point - start for point in points]
    levels = tuple(plain(round((start + n) / parts, 2)) for n in range(max(scores[-1], 1) + 1))
    up_to = [levels[: max(score, 1) + 1] for score in scores]
    codes = tuple(map(up_to.__getitem__, highest))
    notes = _notes(levels, scores)
    if max_scores is not None:
        _refuse_above(np.take([*scores, 0], highest), max_scores, table.items)
        codes = tuple(map(_resized, codes, max_scores.tolist()))
    if points[0] == 0 and not table.all_have_lowest:
        notes += _doubts_about_zero(table, as_written)
    return _Scale(dict(zip(numbers, scores, strict=True)), codes, notes)


def _doubts_about_zero(table: Frequencies, has_max_scores: bool) -> tuple[str, ...]:
    """Items that start at 1 may have another scale, or a 0 elsewhere may mean no answer."""
    late = table.above_lowest()
    if has_max_scores and late.any():
        return (
            f"Nobody has the score 0 on {table.named(late)}, though max_score counts from 0. If "
            "their codes start higher, list them in categories= instead.",
        )
    if late.mean() > 0.5 and len(table.codes) > 2:
        return (
            f"The code 0 occurs only in {table.items_with(table.codes == 0)}, and counts as the "
            "lowest category of every item. If it means no answer, give missing=0.",
        )
    return ()


def _refuse_above(highest: Ints, max_scores: Ints, items: Sequence[str]) -> None:
    if (odd := highest > max_scores).any():
        raise InputError(
            f"There are scores above max_score in {listing(compress(items, odd))}. Scores count "
            "from 0, so max_score may have to be raised.",
            Cure("missing", when="If a code means no answer"),
        )


def _resized(codes: Codes, top: int) -> Codes:
    added = range(len(codes), top + 1)
    if all(isinstance(code, int | float) for code in codes):
        stride = codes[-1] - codes[-2]
        return (*codes[: top + 1], *(codes[-1] + stride * (n + 1) for n in range(len(added))))
    return (*codes[: top + 1], *(f"score {score}" for score in added))


def _notes(levels: Codes, used: list[int]) -> tuple[str, ...]:
    notes = []
    if levels[1] - levels[0] != 1:
        notes.append(f"The codes {listing(levels)} are ordered categories, scored from 0.")
    elif levels[0]:
        notes.append(f"Codes were shifted so that {levels[0]} is score 0.")
    if unused := [code for score, code in enumerate(levels) if score not in used]:
        notes.append(
            f"Nobody chose {listing(unused)} on any item. If that is no category, list the real "
            "ones in categories=."
        )
    return tuple(notes)
