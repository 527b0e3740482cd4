"""Person variables, the persons' IDs, and parts of the data."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import eirm_widgets as ew
from eirm_widgets.errors import Cure


@pytest.fixture
def people():
    return pd.DataFrame({"id": np.arange(1, 201), "group": np.arange(200) // 100})


@pytest.mark.parametrize("name", ["id", "ID", "Teilnehmer", None])
@pytest.mark.parametrize("as_text", [False, True])
def test_person_variables_are_matched_by_id(scores, people, name, as_text):
    answers = scores.set_axis(pd.Index(people["id"]))
    other = people.astype({"id": str} if as_text else {}).sample(frac=1, random_state=0)
    other = other.rename(columns={"id": name}) if name else other.set_index("id")
    for table in (other, other.reset_index(drop=name is not None)):
        for data in (
            ew.Responses(answers, persons=table),
            ew.Responses(answers).with_persons(table),
        ):
            assert data.persons["group"].tolist() == people["group"].tolist()
            assert data.persons.index.tolist() == people["id"].tolist()


def test_a_person_without_a_row_or_with_two_is_named(scores, people):
    data = ew.Responses(scores.set_axis(pd.Index(people["id"]))[:150])
    assert len(data.with_persons(people).persons) == 150
    with pytest.raises(ew.InputError, match="no row for '8'"):
        data.with_persons(people.drop(7))
    with pytest.raises(ew.InputError, match="more than one row for '8'"):
        data.with_persons(pd.concat([people, people[7:8]]))


def test_with_persons_replaces_the_variables():
    verbal = ew.load_dataset("verbal_aggression")
    data = verbal.with_persons(verbal.persons[["anger"]][::-1] - 20)
    assert data.persons.to_dict("list") == {"anger": (verbal.persons["anger"] - 20).tolist()}
    assert data.coded is verbal.coded
    assert (data.source, verbal.source) == (None, "verbal_aggression")


def test_select_by_labels_or_a_mask():
    verbal = ew.load_dataset("verbal_aggression")
    men, wants = verbal.persons["gender"] == "M", verbal.items["mode"] == "Want"
    expected = verbal.answers.loc[men, wants]
    for part in (
        verbal.select(persons=men, items=wants),
        verbal.select(persons=men[::-1], items=wants.tolist()),
        verbal.select(persons=expected.index, items=expected.columns),
    ):
        pd.testing.assert_frame_equal(part.answers, expected)
        assert set(part.persons["gender"]) == {"M"}
        assert part.items["mode"].cat.categories.tolist() == ["Want"]
        assert part.category_labels("S1WantCurse") == ("no", "perhaps", "yes")
    assert ew.fit(part, "pcm").deviance == pytest.approx(
        ew.fit(ew.Responses(expected), "pcm").deviance
    )
    for choice, cause in [("q9", "no items 'q9'"), ([True], "1 values, for 24"), ([], "no items")]:
        with pytest.raises(ew.InputError, match=cause):
            verbal.select(items=choice)


def test_select_keeps_all_of_a_persons_ratings():
    ratings = ew.load_dataset("writing_ratings")
    chosen = ratings.persons.index[[40, 3, 7]]
    part = ratings.select(persons=chosen)
    assert part.persons.index.equals(chosen)
    assert_array_equal(part.answers, ratings.answers.loc[chosen])


def test_an_error_keeps_its_cause_apart_from_its_cures():
    cures = Cure("missing", [7, 8], "If so"), Cure("person", "id", "If not"), Cure("item", "q")
    error = pickle.loads(pickle.dumps(ew.InputError("Odd.", *cures)))
    assert (error.cause, error.cures) == ("Odd.", cures)
    assert str(error) == "Odd. If so, give missing=[7, 8]. If not, give person='id', item='q'."
