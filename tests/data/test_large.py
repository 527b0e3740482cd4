"""Answers are read once, in chunks, whatever their types and layout."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import eirm_widgets as ew
from eirm_widgets.data.coding import written

TYPES = {
    "int64": lambda table: table.astype(int),
    "int8": lambda table: table.astype("int8"),
    "blanks": lambda table: table.where(table < 4),
    "nullable": lambda table: table.astype("Int64").where(table < 4),
}


def peak_of(make):
    tracemalloc.start()
    data = make()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return data, peak


@pytest.mark.parametrize("kind", TYPES)
def test_a_table_takes_little_more_than_a_byte_an_answer(kind, monkeypatch):
    monkeypatch.setattr(written, "_CHUNK", 50_000)
    table = TYPES[kind](pd.DataFrame(np.random.default_rng(0).integers(1, 5, (150_000, 20))))
    ew.Responses(table.head(6000))
    data, peak = peak_of(lambda: ew.Responses(table))
    assert_array_equal(data.coded.scores, table.fillna(0).to_numpy(int) - 1)
    assert peak < 1.5 * table.size


@pytest.mark.parametrize("seed", range(12))
def test_any_codes_types_and_layout_give_the_scores_back(seed, monkeypatch):
    monkeypatch.setattr(written, "_CHUNK", 15_000)
    random = np.random.default_rng(seed)
    scores = pd.DataFrame(random.integers(-1, 5, (4500, 6)), columns=[*"abcdef"])
    start, stride, blank = [(0, 1, 9), (1, 1, -99), (-2, 1, 99), (13, 1, 0), (0, 0.5, 9)][seed % 5]
    table = (start + stride * scores).mask(scores < 0, blank)
    types = [float, "float32", "Float64", object, str, "category"]
    wide = table.astype(dict(zip(table, random.choice(np.array(types, object), 6), strict=True)))
    long = table.assign(id=table.index).melt("id")
    for data in (
        ew.Responses(wide, missing=blank),
        ew.Responses(np.ascontiguousarray(table, float), missing=blank),
        ew.Responses.from_long(long, person="id", item="variable", response="value", missing=blank),
    ):
        assert_array_equal(data.coded.scores, scores)
        assert data.coded.codes[0] == tuple(start + stride * np.arange(5))


def test_more_different_labels_than_a_byte_holds(scores):
    table = pd.concat([scores] * 10, axis=1, ignore_index=True)
    words = table.apply(lambda column: f"{column.name}-" + column.astype(str))
    labels = {item: [f"{item}-{score}" for score in range(3)] for item in table}
    assert_array_equal(ew.Responses(words, categories=labels).answers, table)
