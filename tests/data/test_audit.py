"""The audit, and the recoding that follows from it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import eirm_widgets as ew


def test_the_figures_against_pandas(scores):
    audit = ew.Responses(scores).audit()
    for item, column in scores.items():
        assert audit.loc[item, "item_rest"] == pytest.approx(
            column.corr(scores.sum(axis=1) - column)
        )
        assert audit.loc[item, ["n_0", "n_1", "n_2"]].tolist() == np.bincount(column).tolist()
    assert (audit["flags"] == "").all()
    holes = scores.mask(np.random.default_rng(0).random(scores.shape) < 0.3)
    audit = ew.Responses(holes).audit()
    np.testing.assert_allclose(audit["missing"], holes.isna().mean())
    np.testing.assert_allclose(audit["mean"], holes.mean())
    rest = (holes - holes.mean()).drop(columns="q1").mean(axis=1)
    assert audit.loc["q1", "item_rest"] == pytest.approx(holes["q1"].corr(rest))


def test_flags(scores):
    thin = scores.q2.clip(upper=1).mask(scores.index < 3, 2)
    odd = scores.assign(q1=2 - scores.q1, q2=thin, q3=scores.q3.replace(1, 2), q7=1, q8=np.nan)
    assert ew.Responses(odd).audit()["flags"].tolist() == [
        *("likely reversed or miskeyed", "thin category 2", "empty category 1"),
        *("", "", "", "constant", "no answers"),
    ]


def likert(seed, n_items, n_persons=300):
    random = np.random.default_rng(seed)
    latent = random.normal(size=(n_persons, 1)) + random.normal(size=(n_persons, n_items))
    return pd.DataFrame(np.digitize(latent, [-1.2, -0.4, 0.4, 1.2])).add_prefix("q")


def test_copied_columns(scores):
    scores = scores.mask(np.eye(200, 6) > 0)
    flags = ew.Responses(scores.assign(q7=scores.q2, q8=2 - scores.q3)).audit()["flags"]
    assert flags[flags != ""].to_dict() == {
        "q2": "same answers as 'q7'",
        "q3": "mirror image of 'q8'",
        "q7": "same answers as 'q2'",
        "q8": "mirror image of 'q3'; likely reversed or miskeyed",
    }


def test_copied_options():
    data = ew.load_dataset("science_assessment")
    answers, keys = data.answers.iloc[:, :5], pd.DataFrame({"key": 0}, data.item_names[:5])
    answers = answers.assign(**{data.item_names[4]: answers.iloc[:, 0]})
    flags = ew.Responses(answers, keys).audit()["flags"]
    assert flags.str.contains("same answers").tolist() == [True, False, False, False, True]


def test_items_that_nearly_everyone_passes_are_no_copies(scores):
    easy = (scores.index > 0).astype(int)
    flags = ew.Responses((scores > 0).astype(int).assign(q7=easy, q8=easy)).audit()["flags"]
    assert not flags.str.contains("same answers").any()


@pytest.mark.parametrize("seed", range(12))
def test_a_scale_with_many_items_unreversed(seed):
    random = np.random.default_rng(seed)
    n_items = int(random.integers(4, 15))
    answers = likert(seed, n_items)
    answers = answers.mask(random.random(answers.shape) < 0.2 * (seed % 2))
    turned = random.choice(answers.columns, n_items // 2, replace=False)
    answers[turned] = 4 - answers[turned]
    data = ew.Responses(answers)
    flags = data.audit()["flags"]
    sets = [set(flags.index[flags.str.contains(f"in set {name}")]) for name in "AB"]
    assert sorted(sets, key=lambda each: turned[0] in each) == [{*answers} - {*turned}, {*turned}]
    assert all(f"'{name}'" in flags[min(sets[0])] for name in sets[1])
    assert (data.reverse(sets[1]).audit()["flags"] == "").all()


def test_a_few_reversed_items_and_an_unrelated_one():
    answers = likert(0, 10).assign(q9=likert(1, 1)["q0"])
    answers[["q0", "q1"]] = 4 - answers[["q0", "q1"]]
    assert ew.Responses(answers).audit()["flags"].tolist() == [
        *["likely reversed or miskeyed"] * 2,
        *[""] * 7,
        "weak: check its key",
    ]


@pytest.mark.parametrize("seed", range(5))
def test_unrelated_items_or_traits_make_no_opposed_sets(seed):
    noise = pd.DataFrame(np.random.default_rng(seed).integers(0, 5, (300, 10))).add_prefix("q")
    two_traits = pd.concat([likert(seed, 5), likert(seed + 9, 5)], axis=1, ignore_index=True)
    for answers in (noise, two_traits.add_prefix("q")):
        assert not ew.Responses(answers).audit()["flags"].str.contains("opposed").any()


def test_disconnected_booklets(scores):
    booklets = scores.astype(float)
    booklets.iloc[:100, :2] = booklets.iloc[100:, 2:] = np.nan
    audit = ew.Responses(booklets).audit()
    assert audit["linked_set"].tolist() == [2, 2, 1, 1, 1, 1]
    assert audit["flags"].str.contains("disconnected").tolist() == [True] * 2 + [False] * 4
    booklets.iloc[0, 1] = 1
    assert (ew.Responses(booklets).audit()["linked_set"] == 1).all()


def test_reverse(scores):
    scores = scores.mask(np.eye(200, 6) > 0)
    data = ew.Responses(scores + 1)
    turned = data.reverse(["q1", "q2"])
    assert_array_equal(turned.answers, scores.assign(q1=2 - scores.q1, q2=2 - scores.q2))
    assert turned.coded.codes[0] == (3, 2, 1)
    assert turned.reverse("q1").reverse("q2").same_answers(data)
    assert_array_equal(data.answers, scores)


def test_reversing_needs_the_top_score(scores):
    short = (scores + scores.shift(1, axis=1, fill_value=1)).assign(q1=scores.q1)
    with pytest.raises(ew.InputError, match=r"'q1'.*categories="):
        ew.Responses(short).reverse("q1")
    turned = ew.Responses(short, categories=range(5)).reverse("q1")
    assert_array_equal(turned.answers["q1"], 4 - scores.q1)


def test_collapse():
    data = ew.load_dataset("verbal_aggression")
    data = data.with_items(data.items.assign(max_score=2))
    assert data.collapse([0, 1, 1]).same_answers(data.dichotomize())
    assert data.collapse({1: 0}).same_answers(data.dichotomize(at=2))
    one = data.collapse({2: 1}, "S3DoShout")
    assert one.items["max_score"].tolist() == one.max_scores.tolist()
    assert one.max_scores.sum() == 47
    assert one.source is None
    assert ew.load_dataset("verbal_aggression").collapse({2: 1}).category_labels("S1DoCurse") == (
        "no",
        "perhaps / yes",
    )
    for scores, cause in [([0, 1], "each of"), ([1, 0, 1], "order"), ([0, 0, 0], "one category")]:
        with pytest.raises(ew.InputError, match=cause):
            data.collapse(scores)


def test_simulated_answers_say_so_after_any_change(scores):
    data = ew.Responses(scores, simulated=True)
    items = pd.DataFrame({"max_score": 3}, scores.columns)
    for derived in (
        data.reverse("q1"),
        data.collapse({2: 1}),
        data.dichotomize(),
        data.with_items(items),
    ):
        assert derived.notes[0] == "These answers are simulated."
