"""New scores from old ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from eirm_widgets.core.answers import AnswerTable
from eirm_widgets.core.compiled import Ints
from eirm_widgets.data.coding.coded import Coded, Labels, longest
from eirm_widgets.data.coding.limits import check_table
from eirm_widgets.errors import Cure, InputError, listing


def reverse(coded: Coded, names: Sequence[str], items: list[int]) -> Coded:
    tops = coded.max_scores
    # An item with one step is right or wrong, unless hardly any other item is.
    lowest = 1 if (tops == 1).sum() <= len(tops) / 5 else 2
    short = [names[at] for at in items if lowest <= tops[at] < np.median(tops)]
    if short and not coded.declared:
        raise InputError(
            f"Reversing depends on the top score, and nobody reached the usual one on "
            f"{listing(short)}. State it as max_score in the item table.",
            Cure("categories", when="To state it as you read the answers"),
        )
    note = f"Reversed: {listing(names[at] for at in items)}."
    return _rescored(coded, {at: range(tops[at], -1, -1) for at in items}, note)


def collapse(coded: Coded, names: Sequence[str], scores: Any, items: list[int]) -> Coded:
    tops = coded.max_scores
    most = int(tops[items].max())
    changes = {at: _merged_scores(names[at], tops[at], scores, most) for at in items}
    where = "all items" if len(items) == len(names) else listing(names[at] for at in items)
    return _rescored(coded, changes, f"Categories were merged in {where}, as {scores}.")


def dichotomize(coded: Coded, at: int) -> Coded:
    if at not in range(1, int(coded.max_scores.max()) + 1):
        raise InputError(f"at= must be a score from 1 to {coded.max_scores.max()}, not {at!r}.")
    passed = coded.answers.rescored(coded.old_scores() >= at, 2)
    notes = (*coded.notes, f"Scores of {at} or more became 1, and the others 0.")
    return Coded(passed, ((0, 1),) * len(coded.codes), True, notes)


def right_or_wrong(coded: Coded, keys: Ints, omitted: int | str | None = None) -> Coded:
    if omitted not in (None, "missing", 0, "wrong"):
        raise InputError(f"omitted= must be None or 'missing', or 0 or 'wrong', not {omitted!r}.")
    as_wrong = omitted in (0, "wrong")
    scores = coded.answers.rescored(coded.old_scores() == keys[:, None], 2)
    if as_wrong:
        check_table(scores.n_rows, scores.n_items, "Leave the blanks missing.")
        scores = AnswerTable(np.maximum(scores.table, 0), 2)
    note = f"Scored by the key, with blanks {'wrong' if as_wrong else 'missing'}."
    labels = (("wrong", "right"),) * len(keys)
    return Coded(scores, ((0, 1),) * len(keys), True, (*coded.notes, note), labels)


def _rescored(coded: Coded, changes: Mapping[int, Sequence[int]], note: str) -> Coded:
    """Give the items at some positions a new score for each old one."""
    labels: Labels = tuple(map(coded.labels_of, range(len(coded.codes))))
    lookup, codes, texts = coded.old_scores(), list(coded.codes), list(labels)
    for position, new in changes.items():
        lookup[position, : len(new)] = new
        sources = [np.flatnonzero(np.equal(new, score)) for score in range(max(new) + 1)]
        texts[position] = tuple(
            " / ".join(labels[position][old] for old in each) for each in sources
        )
        merged = len(sources) < len(new)
        codes[position] = tuple(
            score if merged else coded.codes[position][each[0]]
            for score, each in enumerate(sources)
        )
    scores = coded.answers.rescored(lookup, longest(codes))
    return Coded(scores, tuple(codes), coded.declared, (*coded.notes, note), tuple(texts))


def _merged_scores(item: str, top: int, scores: Any, most: int) -> list[int]:
    """Read the argument of `collapse` for an item, among items whose highest score is `most`."""
    if isinstance(scores, Mapping):
        fits = all(score in range(most + 1) for score in (*scores, *scores.values()))
        new = [scores.get(score, score) for score in range(top + 1)]
    else:
        new = list(scores) if np.ndim(np.array(scores, object)) == 1 else []
        fits = len(new) == most + 1 and all(score in range(most + 1) for score in new)
        new = new[: top + 1]
    if not fits:
        raise InputError(
            f"collapse needs a new score for each of the scores 0 to {most}, such as "
            f"{[0, *range(most)]}, or a mapping from old scores to new, such as {{1: 0}}."
        )
    if new != sorted(new):
        raise InputError(
            f"The new scores {new} change the order of the categories. Merge neighbours only; "
            "to turn an item round, use .reverse()."
        )
    if new[0] == new[-1]:
        raise InputError(f"That would leave '{item}' one category. Choose the others with items=.")
    return np.unique(new, return_inverse=True)[1].tolist()
