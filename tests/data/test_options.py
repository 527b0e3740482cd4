"""Multiple-choice answers and their key."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import eirm_widgets as ew

ANSWERS = pd.DataFrame({"a": [*"CAB", None], "b": [*"DdBB"], "c": [*"AAAD"]})
KEYS = pd.DataFrame({"item": [*"cba"], "key": [*"CDb"]})


def test_the_key_is_as_the_answers_are_written(read):
    data = read(ANSWERS, KEYS)
    assert data.keys.tolist() == [1, 1, 1]
    assert data.category_labels("c") == ("A", "C", "D")
    assert_array_equal(data.scored().answers, [[0, 1, 0], [0, 1, 0], [1, 0, 0], [np.nan, 0, 0]])
    assert data.scored(omitted=0).answers.iloc[3].tolist() == [0, 0, 0]
    assert data.scored().keys is None
    assert read(ANSWERS, KEYS, categories=[*"ABCD"]).keys.tolist() == [1, 3, 2]


def test_numbered_options_are_not_shifted_from_their_key(read, scores):
    keys = pd.DataFrame({"item": scores.columns, "key": [1, 2, 3] * 2})
    assert_array_equal(read(scores + 1, keys).scored().answers, scores + 1 == [1, 2, 3] * 2)
    with pytest.raises(ew.InputError, match=r"missing=\[9\]"):
        read((scores + 1).assign(q1=[9, *scores.q1[1:] + 1]), keys)


@pytest.mark.parametrize(("key", "cause"), [(2, "key of 'c' is '2'"), (None, "no key for 'c'")])
def test_a_wrong_key_is_named(read, key, cause):
    with pytest.raises(ew.InputError, match=cause):
        read(ANSWERS, KEYS.assign(key=[key, "D", "B"]))


def test_options_are_not_ordered():
    data = ew.Responses(ANSWERS, KEYS)
    for misuse in (
        data.dichotomize,
        lambda: data.reverse("a"),
        lambda: data.collapse({1: 0}),
        lambda: data.with_items(KEYS[["item"]]),
    ):
        with pytest.raises(ew.InputError, match=r"\.scored\(\)"):
            misuse()


def test_the_audit_finds_the_known_miskey():
    data = ew.load_dataset("science_assessment")
    flags = data.audit()["flags"]
    assert flags[flags.str.contains("miskeyed")].to_dict() == {
        "item32": "likely miskeyed: the abler choose 3"
    }
    mended = data.with_items(data.items.assign(key=[*data.items["key"][:31], 3]))
    assert not mended.audit()["flags"].str.contains("miskeyed").any()


def test_a_key_in_another_letter_case_is_no_property(read):
    assert read(ANSWERS, KEYS.rename(columns=str.title)).keys.tolist() == [1, 1, 1]


def test_options_that_differ_only_in_case(read):
    answers = pd.DataFrame({"g1": ["AA", "Aa", "aa", "Aa"], "g2": ["aa", "AA", "Aa", "aa"]})
    keys = pd.DataFrame({"item": ["g1", "g2"], "key": ["Aa", "aa"]})
    with pytest.raises(ew.InputError, match=r"'AA', 'Aa', 'aa'.*match_case=True"):
        read(answers, keys)
    for declared in ({"match_case": True}, {"categories": ["AA", "Aa", "aa"]}):
        data = read(answers, keys, **declared)
        assert data.category_labels("g1") == ("AA", "Aa", "aa")
        assert_array_equal(data.scored().answers, [[0, 1], [1, 0], [0, 0], [1, 1]])
    assert_array_equal(read(answers, categories=["aa", "Aa", "AA"]).answers["g1"], [2, 1, 0, 1])


def test_the_options_keep_their_labels_when_one_is_never_chosen(read, scores):
    answers = (scores + 1).assign(q1=(scores.q1 + 1).replace(3, 4))
    data = read(answers, pd.DataFrame({"item": scores.columns, "key": [4, 1, 2, 3, 1, 2]}))
    assert data.category_labels("q1") == ("1", "2", "4")
    assert data.category_labels("q1")[data.keys[0]] == "4"
