"""Answers that are held by answer give what a table gives, at a cost that follows the answers."""

import io
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import eirm_widgets as ew
from eirm_widgets.analysis.export.files import zipped
from eirm_widgets.core import answers as storage
from eirm_widgets.core.answers import AnswerList, AnswerTable

LAYOUT = {"person": "p", "item": "i", "response": "y"}


def bank(n_persons, n_items, n_each, n_codes=2, seed=0):
    random = np.random.default_rng(seed)
    person = np.repeat(np.arange(n_persons), n_each)
    gaps = random.integers(1, n_items // n_each, (n_persons, n_each)).cumsum(axis=1)
    item = (random.integers(n_items, size=(n_persons, 1)) + gaps).ravel() % n_items
    latent = 1.5 * random.normal(size=n_persons)[person] + random.logistic(size=len(item))
    y = np.digitize(latent - np.sin(item), np.linspace(-2, 2, n_codes + 1)[1:-1])
    return pd.DataFrame({"p": person, "i": item, "y": y})


def awkward(seed=0):
    """With codes from 1, a code for no answer, a silent person, a copy and a reversed item."""
    table = bank(900, 40, 6, 3, seed)
    table["y"] = np.where(table["i"] == 7, 3 - table["y"], table["y"] + 1)
    table = pd.concat([table, table[table["i"] == 3].assign(i=40)], ignore_index=True)
    table.loc[table["p"] == 5, "y"] = 9
    return table.assign(age=20 + table["p"] % 30)


def derived(table):
    data = ew.Responses.from_long(table, **LAYOUT, missing=9)
    keyed = data.with_items(data.items.assign(key=3))
    return [
        data,
        data.reverse(["1", "7"]),
        data.collapse({2: 1}),
        data.dichotomize(2),
        data.select(persons=range(800, 2, -1), items=map(str, range(38, 0, -1))),
        data.with_items(data.items.assign(max_score=4)),
        keyed,
        keyed.scored(),
    ]


@pytest.mark.parametrize("seed", range(2))
def test_both_storages_give_the_same(seed, monkeypatch):
    listed = derived(table := awkward(seed))
    monkeypatch.setattr(storage, "_BYTES_LISTED", 10**6)
    for one, other in zip(listed, tabled := derived(table), strict=True):
        assert isinstance(one.coded.answers, AnswerList)
        assert isinstance(other.coded.answers, AnswerTable)
        assert one.same_answers(other) and repr(one) == repr(other)
        pd.testing.assert_frame_equal(one.answers, other.answers)
        pd.testing.assert_frame_equal(one.audit(), other.audit())
    expected = table.pivot(index="p", columns="i", values="y").replace(9, np.nan)
    assert_array_equal(listed[0].answers, expected - 1)
    assert_array_equal(listed[6].scored(omitted=0).answers, expected == 3)
    assert not listed[0].same_answers(listed[1])
    flags = listed[0].audit()["flags"]
    assert "reversed" in flags["7"] and "same answers as '3'" in flags["40"]
    fits = [ew.fit(each[1], "pcm", persons="age") for each in (listed, tabled)]
    assert fits[0].deviance == pytest.approx(fits[1].deviance, abs=1e-6)


def test_a_simulation_keeps_the_places_and_follows_the_model():
    fit = ew.fit(ew.Responses.from_long(bank(6000, 30, 5), **LAYOUT), "rasch")
    drawn = ew.simulate(fit, seed=1)
    assert drawn.answers.isna().equals(fit.data.answers.isna())
    assert_allclose(drawn.answers.mean(), fit.data.answers.mean(), atol=0.06)
    assert drawn.answers.corrwith(drawn.persons["theta"]).min() > 0.3


@pytest.mark.parametrize("facets", [(), "rater"])
def test_a_saved_study_and_a_script_bring_the_answers_back(facets, tmp_path):
    table = awkward().query("i < 40").assign(rater=lambda table: table["p"] % 3)
    table["p"] //= 2 if facets else 1
    table["age"] = 20 + table["p"] % 30
    data = ew.Responses.from_long(table, **LAYOUT, facets=facets, missing=9, assignment="random")
    study = ew.Study(data, "pcm", persons="age")
    assert ew.Study.load(study.save(tmp_path / "bank.eirm")).data.same_answers(data)
    ew.export(study.fit, tmp_path / "bank.py")
    exec((tmp_path / "bank.py").read_text(encoding="utf-8"), names := {})
    assert names["data"].coded.answers.same_as(data.coded.answers)
    assert names["data"].assignment == "random"
    assert names["fit"].deviance == pytest.approx(study.fit.deviance)


@pytest.mark.parametrize(
    ("member", "place", "value"),
    [
        ("places.int16", 0, 7),
        ("places.int16", -1, 40),
        ("places.int16", -1, 0),
        ("scores.int8", 3, 2),
    ],
)
def test_damaged_places_are_refused(member, place, value, tmp_path):
    data = ew.Responses.from_long(bank(300, 40, 6), **LAYOUT)
    with zipfile.ZipFile(ew.Study(data, "rasch").save(tmp_path / "bank.eirm")) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    numbers = np.frombuffer(members[member], member.partition(".")[2]).copy()
    numbers[place] = value
    with pytest.raises(ew.InputError, match="damaged"):
        ew.Study.load(io.BytesIO(zipped(members | {member: numbers.tobytes()})))


def test_a_large_bank_never_becomes_a_table():
    table = bank(120_000, 5000, 3)
    ew.Responses.from_long(table.head(3000), **LAYOUT).dichotomize()
    tracemalloc.start()
    data = ew.Responses.from_long(table, **LAYOUT)
    assert "120,000 persons × 5,000 items" in repr(data.dichotomize().reverse("1"))
    part = data.select(items=["1", "2"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * len(table)
    assert part.answers.count().sum() == table["i"].isin([1, 2]).sum()
    with pytest.raises(ew.InputError, match=r"over the limit.*\.select"):
        _ = data.answers
