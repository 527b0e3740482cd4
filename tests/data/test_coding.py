"""Each kind of awkward input, from a DataFrame, a CSV file and a workbook alike."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import eirm_widgets as ew

LABELS = ["never", "sometimes", "often"]


@pytest.mark.parametrize("lowest", [1, -1, 10, 1000])
def test_codes_are_shifted_alike_and_it_is_said(read, scores, lowest):
    scores["q2"] = scores["q2"].clip(1)
    data = read(scores + lowest)
    assert_array_equal(data.answers, scores)
    assert data.category_labels("q2") == tuple(str(lowest + score) for score in range(3))
    assert f"so that {lowest} is score 0" in repr(data)


def test_a_scale_from_minus_two_to_two(read, scores):
    wide = scores + scores.shift(1, axis=1, fill_value=1)
    assert_array_equal(read(wide - 2).answers, wide)


def test_binary_items_beside_a_rating_scale(read, scores):
    mixed = scores.clip(upper=1).assign(q5=scores.q1 + scores.q5 + 1, q6=scores.q2 + scores.q6 + 1)
    for rows in (200, 8):
        with pytest.raises(ew.InputError, match=r"'q5', 'q6'.*categories=\{'q5': \[1, 2"):
            read(mixed.head(rows))
    data = read(mixed, categories={"q5": range(1, 6), "q6": range(1, 6)})
    assert data.max_scores.tolist() == [1, 1, 1, 1, 4, 4]
    assert_array_equal(data.answers["q5"], mixed["q5"] - 1)


def test_scales_that_are_one_apart_are_not_mixed(read, scores):
    with pytest.raises(ew.InputError, match=r"different scales.*'q6'"):
        read(scores.assign(q6=scores.q6 + 1))
    with pytest.raises(ew.InputError, match=r"'q2'.*not scores from 0"):
        read(scores + 1, categories={"q1": [1, 2, 3]})


def test_labels_are_never_put_in_alphabetical_order(read, scores):
    words = scores.map(LABELS.__getitem__)
    with pytest.raises(ew.InputError, match=r"'sometimes'.*categories="):
        read(words)
    words["q3"] = " " + words["q3"].str.upper()
    data = read(words, categories=LABELS)
    assert_array_equal(data.answers, scores)
    assert data.category_labels("q3") == tuple(LABELS)
    with pytest.raises(ew.InputError, match="'often', which are not among"):
        read(words, categories=LABELS[:2])


def test_labels_that_look_like_blanks(read, scores):
    labels = ["None", "NA", "all"]
    assert_array_equal(read(scores.map(labels.__getitem__), categories=labels).answers, scores)


def test_only_an_ordered_categorical_has_an_order(scores):
    words = scores.map(LABELS.__getitem__)
    assert_array_equal(
        ew.Responses(words.astype(pd.CategoricalDtype(LABELS, True))).answers, scores
    )
    with pytest.raises(ew.InputError, match="categories="):
        ew.Responses(words.astype("category"))
    with pytest.raises(ew.InputError, match="no order"):
        ew.Responses(words, categories=set(LABELS))
    downwards = scores.astype(pd.CategoricalDtype([2, 1, 0], True))
    assert_array_equal(ew.Responses(downwards).answers, 2 - scores)
    top_is_missing = ew.Responses(words.astype(pd.CategoricalDtype(LABELS, True)), missing="often")
    assert top_is_missing.max_scores.tolist() == [1] * 6


@pytest.mark.parametrize("codes", [(0, 0.5, 1), (1, 1.5, 2), (0, 0.33, 0.67), (-0.5, 0, 0.5)])
def test_part_points_are_categories(read, scores, codes):
    data = read(scores.map(codes.__getitem__))
    assert_array_equal(data.answers, scores)
    assert data.coded.codes[0] == codes


def test_part_points_in_some_items_only_are_asked_about(read, scores):
    with pytest.raises(ew.InputError, match="only whole ones in 'q1'"):
        read((scores / 2).assign(q1=scores.q1.clip(upper=1)))
    for odd in (1.5, 1.37):
        with pytest.raises(ew.InputError, match=rf"{odd}.*'q4'"):
            read(scores.assign(q4=[odd, *scores.q4[1:]]))


@pytest.mark.parametrize("stray", [9, 99, -99, -9, -1, 7, 999, 99999])
def test_a_stray_code_is_named(read, scores, stray):
    scores.loc[[3, 50], "q4"] = stray
    with pytest.raises(ew.InputError, match=rf"'{stray}' in 'q4'.*missing=\[{stray}\]"):
        read(scores)
    assert_array_equal(read(scores, missing=stray).answers, scores.mask(scores == stray))


@pytest.mark.parametrize(
    ("scale", "strays"),
    [
        (range(1, 6), [9]),
        (range(1, 8), [9]),
        (range(1, 6), [7, 8, 9]),
        (range(1, 6), [-1]),
        (range(11), [77, 88, 99]),
        (range(2), [97, 98, 99]),
        (range(-2, 3), [-9, 9]),
        ([0, 0.5, 1], [9]),
    ],
)
def test_strays_beside_other_scales(scale, strays):
    answers = np.random.default_rng(1).choice([*scale, *strays], (300, 4))
    with pytest.raises(ew.InputError) as error:
        ew.Responses(pd.DataFrame(answers, columns=[*"abcd"]))
    assert f"missing={strays}" in str(error.value)


def test_a_stray_above_a_stated_top(read, scores):
    scores.loc[0, "q4"] = 3
    with pytest.raises(ew.InputError, match=r"'q4'.*missing="):
        read(scores, pd.DataFrame({"item": scores.columns, "max_score": 2}))
    assert read(scores, missing={"q4": 3}).max_scores.tolist() == [2] * 6


@pytest.mark.parametrize("names", [("id", "age", "total"), ("Pnr", "Lebensjahre", "Punkte")])
def test_an_id_an_age_or_a_total_is_never_an_item(read, scores, names):
    beside = [np.arange(1, 201), 18 + np.arange(200) % 40, scores.sum(axis=1)]
    table = scores.assign(**dict(zip(names, beside, strict=True)), gender=np.arange(200) % 2)
    for items in (None, pd.DataFrame({"item": scores.columns})):
        data = read(table, items)
        assert_array_equal(data.answers, scores)
        assert data.persons.columns.tolist() == [*names, "gender"]
        assert "Items: 'q1', 'q2', 'q3', 'q4', 'q5', 'q6'\n" in repr(data)


def test_the_total_of_a_subscale_is_no_item(read, scores):
    data = read(scores.assign(part1=scores.q1 + scores.q2, part2=scores.iloc[:, 2:].sum(axis=1)))
    assert data.item_names == tuple(scores.columns)


def test_columns_overrule_the_guess(read, scores):
    table = scores.rename(columns={"q1": "sex"})
    with pytest.raises(ew.InputError, match="unclear whether 'sex'"):
        read(table)
    assert read(table, columns=["SEX", "q3"]).item_names == ("sex", "q3")
    assert read(table, pd.DataFrame({"item": table.columns})).item_names[0] == "sex"
    with pytest.raises(ew.InputError, match="'q9', which the answers do not have"):
        read(table, columns=["q2", "q9"])


def test_a_long_scale_from_0_is_asked_about(read, scores):
    table = scores.assign(essay=np.arange(200) % 21)
    with pytest.raises(ew.InputError, match=r"whether 'essay'.*columns="):
        read(table)
    assert read(table, columns=table.columns).max_scores[-1] == 20


def test_unused_categories_keep_the_others_numbers(read, scores):
    scores = scores.assign(q1=scores.q1.replace(1, 2), q2=scores.q2.clip(1))
    data = read(scores)
    assert_array_equal(data.answers, scores)
    assert data.max_scores.tolist() == [2] * 6
    nowhere = read(scores.replace(1, 0))
    assert_array_equal(nowhere.answers, scores.replace(1, 0))
    assert "Nobody chose '1' on any item" in repr(nowhere)


def test_items_with_different_numbers_of_categories(read, scores):
    mixed = scores.clip(upper=1).assign(q5=scores.q5, q7=scores.iloc[:, :3].sum(axis=1))
    assert read(mixed).max_scores.tolist() == [1, 1, 1, 1, 2, 1, 6]


@pytest.mark.parametrize("model", ["rsm", "lrsm", "mfrm"])
def test_a_top_that_one_item_never_reached(read, scores, model):
    scores["q1"] = scores["q1"].clip(upper=1)
    items = pd.DataFrame({"item": scores.columns, "x": [0, 1] * 3})
    formula = None if model == "rsm" else "x"
    with pytest.raises(ew.InputError, match=r"'q1'.*categories=.*max_score"):
        ew.fit(read(scores + 1, items), model, formula)
    ways = [
        read(scores + 1, items, categories=[1, 2, 3]),
        read(scores + 1, items.assign(max_score=2)),
        read(scores + 1, items).with_items(items.assign(max_score=2)),
    ]
    assert all(data.coded.codes[0] == (1, 2, 3) for data in ways)
    assert len({ew.fit(data, model, formula).deviance for data in ways}) == 1


def test_empty_persons_empty_items_and_constant_items(read, scores):
    table = scores.assign(q7=np.nan, q8=2).astype(float)
    table.loc[4] = np.nan
    data = read(table.assign(id=np.arange(200)))
    assert_array_equal(data.answers, table)
    assert data.persons["id"].tolist() == list(range(200))
    assert data.notes[-3:] == (
        "Persons with no answers, who do not count in a fit: 1.",
        "Nobody answered 'q7'.",
        "Everybody gave the same answer to 'q8'.",
    )
    rest = ew.fit(ew.Responses(scores.drop(4)), "pcm")
    assert ew.fit(data, "pcm").deviance == pytest.approx(rest.deviance, abs=1e-4)


@pytest.mark.parametrize("dtype", [bool, "boolean", "Int64", "uint8", "float32", str, object])
def test_any_type_of_column(scores, dtype):
    binary = scores.clip(upper=1)
    assert_array_equal(ew.Responses(binary.astype(dtype)).answers, binary)


def test_the_users_table_is_not_shared(scores):
    table = scores.assign(age=30)
    data = ew.Responses(table)
    table.iloc[:] = 0
    assert_array_equal(data.answers, scores)
    assert (data.persons["age"] == 30).all()


@pytest.mark.parametrize(("n_persons", "most_refused"), [(8, 6), (20, 2), (100, 0)])
def test_legitimate_samples_are_read_as_they_are(n_persons, most_refused):
    """Only the smallest can look like a mistake, and then they are refused, never changed."""
    random, refused = np.random.default_rng(n_persons), 0
    for _ in range(200):
        n_items = random.integers(3, 12)
        tops = random.integers(1, 7, n_items if random.random() < 0.4 else 1)
        chances = 1 / (1 + np.exp(random.normal(size=n_items) - random.normal(size=(n_persons, 1))))
        answers = random.binomial(tops, chances).astype(float)
        answers[random.random(answers.shape) < 0.1] = np.nan
        answers[0, 0] = 0
        try:
            data = ew.Responses(pd.DataFrame(answers, columns=[*"abcdefghijk"[:n_items]]))
        except ew.InputError:
            refused += 1
        else:
            assert_array_equal(data.answers, answers)
    assert refused <= most_refused


def test_nothing_that_the_data_hand_out_changes_them():
    data, ratings = ew.load_dataset("verbal_aggression"), ew.load_dataset("writing_ratings")
    data.property_values("mode")[:] = "Do"
    ratings.facet_values("rater")[:] = ratings.facet_values("rater")[0]
    for table in (data.items, data.persons):
        table.iloc[1:] = table.iloc[0]
    assert set(data.property_values("mode")) == set(data.items["mode"]) == {"Want", "Do"}
    assert data.persons["anger"].nunique() > 1
    assert len(set(ratings.facet_values("rater"))) == 7


@pytest.mark.parametrize(("top", "strays"), [(4, [-2, -1]), (1, [-1])])
def test_negative_codes_next_to_a_scale_from_0(read, top, strays):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, top + 1, (60, 4))).add_prefix("q")
    table.iloc[: len(strays), 2] = strays
    with pytest.raises(ew.InputError, match=rf"'q2'.*missing=\{strays}"):
        read(table)


def test_a_zero_that_may_be_no_score_is_said(read, scores):
    table = (scores + 1).assign(q4=[0, *scores.q4[1:] + 1])
    assert "0 occurs only in 'q4'" in repr(read(table))
    items = pd.DataFrame({"item": scores.columns, "max_score": [1, 3, 3, 3, 3, 3]})
    mixed = (scores + 1).assign(q1=scores.q1.clip(upper=1))
    assert "Nobody has the score 0 on 'q2'" in repr(read(mixed, items))


def test_codes_far_apart_are_asked_about(read, scores):
    with pytest.raises(ew.InputError, match=r"categories=\[0, 50, 100\]"):
        read(scores * 50)


def test_a_code_for_no_answer_is_no_category(scores):
    table = scores.assign(q4=[9, *scores.q4[1:]])
    data = ew.Responses(table, categories=iter([0, 1, 2, 9]), missing=iter([9]))
    assert data.coded.codes[3] == (0, 1, 2)


def test_an_id_or_a_total_without_a_telling_name(read, scores):
    array = np.c_[np.arange(1, 61), scores[:60], scores[:60].sum(axis=1)]
    for data in (ew.Responses(array), read(pd.DataFrame(array).add_prefix("V"))):
        assert_array_equal(data.answers, scores[:60])


def test_a_person_variable_on_the_items_own_scale(read, scores):
    with pytest.raises(ew.InputError, match=r"'child_age'.*columns=\['q1'"):
        read(scores.assign(child_age=scores.q1))


def test_a_stray_code_does_not_make_an_item_a_person_variable(read, scores):
    table = scores.set_axis(["sad", "work", "rest", "school", "sleep", "eat"], axis=1)
    table.loc[3, "school"] = 9
    with pytest.raises(ew.InputError, match="'9' in 'school'"):
        read(table)


def test_person_variables_are_tidied(read, scores):
    table = scores.assign(sex=["man", "man", "Man ", "woman", " "] * 40, age=[-9, 20, 30, 40] * 50)
    data = read(table, missing=-9)
    assert data.persons["sex"].value_counts().to_dict() == {"man": 120, "woman": 40}
    assert "'age' has '-9' among its numbers" in repr(data)


def test_cells_with_several_values_are_named(scores):
    with pytest.raises(ew.InputError, match="'q1' has cells that hold several"):
        ew.Responses(scores.assign(q1=[[1, 2]] * 200))
