"""The scores of a saved study: as a table or, where most of that would be blank, by answer."""

from collections.abc import Mapping, Sequence

import numpy as np

from eirm_widgets.core.answers import UNANSWERED, AnswerList, Answers, AnswerTable
from eirm_widgets.core.runs import starts

SCORES, PLACES = "scores.int8", "places.int16"


def encode_scores(answers: Answers) -> dict[str, bytes]:
    if not isinstance(answers, AnswerList):
        return {SCORES: answers.table.astype(np.int8, copy=False).tobytes("F")}
    places = np.concatenate([answers.lengths, answers.items], dtype="<i2")
    return {SCORES: answers.scores.tobytes(), PLACES: places.tobytes()}


def decode_scores(members: Mapping[str, bytes], n_rows: int, sizes: Sequence[int]) -> Answers:
    """Everything is checked, as the kernels index by item and score without doing so."""
    scores = np.frombuffer(members[SCORES], np.int8)
    if PLACES not in members:
        table = scores.reshape((n_rows, len(sizes)), order="F")
        if table.min() < UNANSWERED or (table.max(axis=0) >= sizes).any():
            raise ValueError("a score has no code")
        return AnswerTable(table, max(sizes)).packed()
    places = np.frombuffer(members[PLACES], "<i2")
    lengths, items = places[:n_rows], places[n_rows:].astype(np.int32)
    if places.min() < 0 or len(lengths) != n_rows or not lengths.sum() == len(items) == len(scores):
        raise ValueError("the places are not those of the scores")
    if ((scores < 0) | (scores >= np.array(sizes, np.int8)[items])).any():
        raise ValueError("a score has no code")
    answers = AnswerList(starts(lengths), items, scores.copy(), len(sizes), max(sizes))
    if (np.diff(answers.rows * len(sizes) + items) <= 0).any():
        raise ValueError("a row's items are out of order")
    return answers
