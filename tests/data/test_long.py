"""Data in which a person has several rows."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import eirm_widgets as ew

ROLES = {"person": "id", "item": "question", "response": "y"}


@pytest.fixture
def long(scores):
    wide = (scores.head(40) + 1).assign(id=[f"{n:03}" for n in range(40)], age=np.arange(40) + 20)
    return wide.melt(["id", "age"], var_name="question", value_name="y")


def test_long_is_the_same_as_wide(read, scores, long):
    long = long.assign(late=(long["question"] > "q3") * 1, seconds=np.arange(len(long)))
    data = read(long.drop(45).sample(frac=1, random_state=0), **ROLES)
    expected = scores.head(40).astype(float)
    expected.loc[5, "q2"] = np.nan
    assert_array_equal(data.answers.sort_index().sort_index(axis=1), expected)
    assert data.persons.loc["007", "age"] == 27
    assert data.items["late"].sort_index().tolist() == [0, 0, 0, 1, 1, 1]
    assert data.predictors.loc[("007", "q2"), "seconds"] == 47


@pytest.mark.parametrize(("question", "y"), [("q1", 2), (" q1", 3), ("q1", np.nan)])
def test_a_person_and_item_twice_is_named(read, long, question, y):
    again = pd.concat([long, long[7:8].assign(question=question, y=y)])
    with pytest.raises(ew.InputError, match="more than one row for id '007', question 'q1'"):
        read(again, **ROLES)


def test_an_answer_needs_its_person(read, long):
    long.loc[3, "id"] = None
    with pytest.raises(ew.InputError, match="'id' is empty"):
        read(long, **ROLES)


def test_the_item_table_sets_the_order_and_columns_pick(read, long):
    items = pd.DataFrame({"item": [f"Q{n}" for n in range(6, 0, -1)], "x": range(6)})
    assert read(long, items, **ROLES).item_names == tuple(items["item"])
    assert read(long, items, columns=["q1", "q2"], **ROLES).items["x"].tolist() == [5, 4]
    with pytest.raises(ew.InputError, match="no row for 'q1'"):
        read(long, items[:5], **ROLES)


def test_ordered_labels_survive(scores, long, tmp_path):
    names = {1: "low", 2: "mid", 3: "high"}
    ordered = long.assign(y=pd.Categorical(long["y"].map(names), list(names.values()), True))
    pyreadstat.write_sav(long, tmp_path / "long.sav", variable_value_labels={"y": names})
    for data in (
        ew.Responses.from_long(ordered, **ROLES),
        ew.read_responses(tmp_path / "long.sav", **ROLES),
    ):
        assert_array_equal(data.answers, scores.head(40))
        assert data.category_labels("q1") == ("low", "mid", "high")


def test_raters_by_row_or_by_answer(read):
    ratings = ew.load_dataset("writing_ratings")
    assert (ratings.n_persons, ratings.n_rows, ratings.facet_names) == (135, 274, ("rater",))
    by_rater = ratings.answers.reset_index().assign(age=lambda table: 10 + table["person"] % 30)
    by_answer = by_rater.melt(["person", "rater", "age"])
    for data in (
        read(by_rater, person="person", facets="rater"),
        read(by_answer, person="person", facets=["rater"], item="variable", response="value"),
    ):
        assert data.same_answers(ratings)
        assert_array_equal(data.persons["age"].to_numpy()[data.person_of_row], by_rater["age"])
        assert data.facet_values("rater").tolist() == by_rater["rater"].tolist()
        assert ew.Responses(data.answers, data.items, data.persons).same_answers(data)
        assert data.dichotomize().answers.index.equals(data.answers.index)
    with pytest.raises(ew.InputError, match=r"more than one row for person '1'.*facets="):
        read(by_rater, person="person")
    assert "each row counts as a person" in (shown := repr(read(by_rater)))
    assert "give facets=['rater'], person='person'" in shown


def test_an_index_that_is_not_person_and_facets(scores):
    nested = pd.MultiIndex.from_arrays(
        [scores.index // 20, scores.index], names=["school", "pupil"]
    )
    with pytest.raises(ew.InputError, match="'pupil' differs in every row"):
        ew.Responses(scores.set_axis(nested))


def test_an_item_that_nobody_met_stays_in_the_bank(read, scores, long):
    data = read(long[long["question"] != "q2"], pd.DataFrame({"item": scores.columns}), **ROLES)
    assert data.item_names == tuple(scores.columns)
    assert "Nobody answered 'q2'." in data.notes


def test_spelling_makes_no_new_person_and_no_new_level(read, long):
    long = long.assign(id=long["id"].astype(int).astype(object), sex="woman")
    long.loc[47, ["id", "sex"]] = "7", "Woman."
    assert read(long, **ROLES).persons["sex"].tolist() == ["woman"] * 40


def test_facet_levels_are_sorted_unless_they_have_an_order(scores):
    table = scores.head(6).assign(id=[1, 1, 2, 2, 3, 3], rater=[*"cacbab"])
    ordered = table.astype({"rater": pd.CategoricalDtype([*"bzca"])})
    for each, levels in ((table, "abc"), (ordered, "bca")):
        raters = ew.Responses.from_long(each, person="id", facets="rater").facet_values("rater")
        assert (raters.tolist(), raters.categories.tolist()) == ([*"cacbab"], [*levels])


@pytest.mark.parametrize(
    "levels",
    [
        ["before", "after"],
        ["Pretest", "Posttest", "Follow-up"],
        ["pre_test", "mid_test", "post_test", "delayed post_test"],
        ["baseline", "week 4", "week 12"],
        ["T1", "T2", "T10"],
        ["day -7", "day -1", "day 0", "day 14"],
        ["wave-2", "wave-10"],
        # These tell no order, and follow the alphabet.
        ["2 weeks after", "2 weeks before", "4 weeks before"],
        ["day 1 after", "day 1 before", "day 2 after", "day 2 before"],
        ["1 year", "6 months"],
        ["Post", "Preston"],
        ["post", "pre", "week 4"],
    ],
)
def test_occasions_are_put_in_the_order_of_time(scores, levels):
    when = np.resize(np.roll(levels, 1), len(scores))
    table = scores.assign(id=scores.index // len(levels), when=when)
    values = ew.Responses.from_long(table, person="id", facets="when").facet_values("when")
    assert (values.tolist(), values.categories.tolist()) == (when.tolist(), levels)


def test_a_gain_from_pre_to_post_is_positive(tmp_path):
    random, (person, is_post) = np.random.default_rng(0), np.divmod(np.arange(600), 2)
    theta = random.normal(size=300)[person] + random.normal(0.8 * is_post, 0.5)
    table = pd.DataFrame(1 * (theta[:, None] > random.logistic(size=(600, 8)))).add_prefix("q")
    table.assign(id=person, when=np.where(is_post, "post", "pre")).to_csv(
        path := tmp_path / "long.csv", index=False
    )
    data = ew.read_responses(path, person="id", facets="when")
    gain = ew.fit(data, "rasch", dimensions="when").contrast({"Intercept on post": 1})
    assert gain["lower"] < 0.8 < gain["upper"]

    stated = data.with_facet_order("when", ["post", "pre"])
    now, then = (ew.fit(each, "rasch").effects.query("kind == 'facet'") for each in (data, stated))
    assert then["level"].tolist() == ["post", "pre"]
    np.testing.assert_allclose(now["estimate"], then["estimate"][::-1], atol=1e-4)


@pytest.mark.parametrize("dtype", [int, float, "Int64", object, "category", "datetime64[s]"])
def test_a_facet_of_any_type(scores, dtype):
    raters = pd.Series([30, 10, 20, 30] * 50).astype(dtype)
    table = scores.assign(id=scores.index // 2, rater=raters)
    data = ew.Responses.from_long(table, person="id", facets="rater")
    assert data.facet_values("rater").tolist() == raters.tolist()
    assert data.facet_values("rater").categories.tolist() == sorted(set(raters))


def test_items_and_raters_that_differ_only_in_case(read, scores, long):
    long["question"] = long["question"].replace({"q1": "a", "q2": "A"})
    with pytest.raises(ew.InputError, match=r"'a', 'A'.*match_case=True"):
        read(long, **ROLES)
    listed = pd.DataFrame({"item": long["question"].unique()})
    for data in (read(long, match_case=True, **ROLES), read(long, listed, **ROLES)):
        assert_array_equal(data.answers, scores.head(40))
    ratings = scores.assign(id=scores.index, rater=["MC", "Mc", "Li", "Li"] * 50)
    with pytest.raises(ew.InputError, match=r"'MC', 'Mc'.*match_case=True"):
        read(ratings, person="id", facets="rater")
    for match_case, n_raters in [(True, 3), (False, 2)]:
        data = read(ratings, person="id", facets="rater", match_case=match_case)
        assert len(data.facet_values("rater").categories) == n_raters
    declared = ew.Responses.from_long(
        ratings.astype({"rater": "category"}), person="id", facets="rater"
    )
    assert declared.facet_values("rater").tolist() == ratings["rater"].tolist()


@pytest.fixture
def warehouse(scores):
    """The Item Response Warehouse's layout, shuffled, with one answer absent and one blank."""
    long = scores.head(40).assign(id=range(101, 141), cov_age=np.arange(40) + 20)
    long = long.melt(["id", "cov_age"], var_name="item", value_name="resp")
    long["rt"] = long["id"] + long["item"].str[1].astype(int) / 10
    long["late"] = (long["item"] > "q3") * 1
    long.loc[9, "resp"] = np.nan
    return long.drop(45).sample(frac=1, random_state=0)


@pytest.fixture(params=["frame", "csv"])
def read_long(request, tmp_path):
    def responses(table, **options):
        if request.param == "frame":
            return ew.Responses.from_long(table, **options)
        table.to_csv(tmp_path / "long.csv")
        return ew.read_responses(tmp_path / "long.csv", **options)

    return responses


def assert_times_in_place(data):
    for (person, *_, item), time in data.predictors["rt"].items():
        assert time == pytest.approx(person + int(item[1]) / 10)


def test_id_item_and_resp_go_straight_in(read_long, warehouse, scores):
    data = read_long(warehouse.assign(any=np.where(warehouse["resp"] > 0, "Y", "N")))
    expected = scores.head(40).astype(float)
    expected.loc[5, "q2"] = expected.loc[9, "q1"] = np.nan
    assert_array_equal(data.answers.sort_index().sort_index(axis=1), expected)
    assert (data.property_names, data.predictor_names) == (("late",), ("rt",))
    assert list(data.persons) == ["cov_age"]
    assert "Left out, as they repeat the answers: 'any'." in data.notes
    assert_times_in_place(data)
    assert_times_in_place(read_long(warehouse, columns=["q5", "q2"], missing=2))


def test_the_finer_answer_is_no_predictor_of_the_coarser(read_long, warehouse):
    data = read_long(warehouse.assign(r2=warehouse["resp"].clip(0, 1)), response="r2")
    assert (data.max_scores.max(), data.predictor_names) == (1, ("rt",))


def test_other_names_need_one_reading_or_get_the_keywords(read_long, warehouse):
    table = warehouse.rename(columns={"id": "subject", "resp": "y"}).drop(columns="cov_age")
    assert read_long(table).same_answers(read_long(warehouse))
    table["hint"] = np.random.default_rng(0).integers(0, 2, len(table))
    with pytest.raises(ew.InputError, match=r"response='y'.*response='hint'") as error:
        read_long(table)
    data = read_long(table, **{cure.keyword: cure.value for cure in error.value.cures[:3]})
    assert data.predictor_names == ("rt", "hint")


def test_waves_are_a_facet_only_if_an_item_is_met_again(read_long, warehouse):
    again = warehouse.assign(wave=2, resp=2 - warehouse["resp"])
    data = read_long(pd.concat([warehouse.assign(wave=1), again], ignore_index=True))
    assert (data.facet_names, data.n_rows) == (("wave",), 80)
    assert_times_in_place(data)
    assert read_long(warehouse.assign(wave=1)).facet_names == ()


def test_what_varies_by_rater_or_by_row_is_a_predictor(read, scores):
    table = scores.assign(id=scores.index // 2, rater=["A", "B"] * 100, hour=scores.index % 7)
    table["trained"] = table["rater"].map({"A": "yes", "B": "no"})
    options = {"person": "id", "facets": "rater"}
    by_answer = table.melt(["id", "rater", "hour", "trained"], var_name="item", value_name="resp")
    data = read(table, columns=list(scores), **options)
    assert data.same_predictors(read(by_answer, **options))
    assert_array_equal(data.predictor_values("hour"), table["hour"].repeat(6))
    assert data.predictor_values("trained").tolist() == table["trained"].repeat(6).tolist()


@pytest.mark.parametrize("code", [-99, "?"])
def test_a_doubtful_predictor_is_refused_until_it_is_settled(read_long, warehouse, code):
    warehouse["rt"] = warehouse["rt"].astype(type(code) if code == "?" else float)
    warehouse.loc[3, "rt"] = code
    warehouse.loc[warehouse["id"] == 110, "cov_age"] = 999
    data = read_long(warehouse, person_missing={"cov_age": [999]})
    with pytest.raises(ew.InputError, match="The predictor 'rt' has") as error:
        data.predictor_values("rt")
    settled = read_long(warehouse, person_missing=error.value.cures[0].value)
    assert not settled.person_doubts
    for each in (settled, data.with_predictors(person_missing=error.value.cures[0].value)):
        assert np.isnan(each.predictor_values("rt")).sum() == 1
