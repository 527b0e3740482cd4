"""Recoding person variables without code: the fits, undo, saving and the scripts."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import eirm_widgets as ew
from eirm_widgets.analysis import edits
from eirm_widgets.analysis.comparison.step_agreement import step_agreement
from eirm_widgets.analysis.diagnostics.item_locations import thurstonian_thresholds
from eirm_widgets.analysis.study import person_edits
from eirm_widgets.widgets.controls.panels import study_script

BUNDLED = ew.load_dataset("verbal_aggression")
ROWS = np.arange(316)
PERSONS = BUNDLED.persons.assign(
    school=ROWS % 3 + 1,
    age=np.where(ROWS % 40 == 0, -99, 18 + ROWS * 7 % 45),
    region=pd.Series(["north", "south", "south", None, "east"]).to_numpy()[ROWS % 5],
    hours=np.where(ROWS == 9, "-", (ROWS % 60 / 2).astype(str)),
)
DATA = BUNDLED.with_persons(PERSONS)


@pytest.fixture
def selector():
    return ew.ModelSelector(ew.Study(DATA, "lpcm", "mode"))


def recode(selector, edit, name, **arguments):
    selector.handle({"op": "show_variable", "name": name})
    selector.handle({"op": "recode", "edit": edit, "name": name, **arguments})
    json.dumps(selector.extensions, allow_nan=False)
    return selector.extensions["recode"]


def tick(selector, name, use=None):
    selector.handle({"op": "persons", "factors": [name], "on": True, "use": use})


def direct_fit(persons, formula):
    data = ew.Responses(DATA.answers.loc[persons.index], DATA.items, persons)
    return ew.fit(data, "lpcm", "mode", persons=formula)


def assert_same(fit, expected):
    assert fit.n_persons == expected.n_persons
    assert fit.deviance == pytest.approx(expected.deviance, abs=1e-4)
    columns = ["term", "level", "estimate"]
    pd.testing.assert_frame_equal(fit.effects[columns], expected.effects[columns], atol=1e-5)


def run(code, **given):
    exec(code, given)
    return given


def test_group_codes_are_a_slope_only_on_request(selector):
    study = selector.study
    boxes = [box for box in selector.extensions["persons"]["boxes"] if "school" in box["factors"]]
    assert [box["use"] for box in boxes] == ["groups", "slope"]
    tick(selector, "school", "groups")
    assert_same(study.fit, direct_fit(PERSONS.astype({"school": str}), "school"))
    study.undo()
    assert study.keywords == {}
    study.redo()
    tick(selector, "school", "slope")
    assert_same(study.fit, direct_fit(PERSONS, "school"))
    study.undo()
    assert study.fit.effects.query("kind == 'person'")["level"].tolist() == ["2", "3"]
    study.reset()
    selector.handle({"op": "dif", "group": "school", "use": "groups", "by": "mode"})
    assert ew.dif_table(study.fit)["group"].tolist() == ["2", "3"]


def test_every_edit_reaches_the_fit_the_saved_file_and_both_scripts(selector, tmp_path):
    study = selector.study
    recode(selector, "set_reference", "school", level="3")
    assert recode(selector, "mark_missing", "age", codes=["-99"])["variable"]["absent"] == 8
    recode(selector, "leave_out", "age")
    recode(selector, "centre", "age", at="40,5")
    recode(selector, "give_level", "region", level=" not given")
    recode(selector, "set_reference", "region", level="south")
    assert "'-'" in recode(selector, "make_numeric", "hours")["refusal"]
    assert recode(selector, "mark_missing", "hours", codes=["-"])["refusal"] == ""
    recode(selector, "leave_out", "hours")
    for name in ("school", "age", "region", "hours"):
        tick(selector, name)

    kept = PERSONS.query("age > 0 and hours != '-'")
    kept = kept.assign(
        school=pd.Categorical(kept["school"], [3, 1, 2]),
        age=kept["age"] - 40.5,
        region=pd.Categorical(
            kept["region"].fillna("not given"), ["south", "east", "north", "not given"]
        ),
        hours=kept["hours"].astype(float),
    )
    expected = direct_fit(kept, "school + age + region + hours")
    assert_same(study.fit, expected)
    assert_same(ew.Study.load(study.save(tmp_path / "a.eirm")).fit, expected)
    assert 'persons["age"] - 40.5' in study_script(study)
    assert_same(run(study_script(study), data=DATA)["fit"], expected)
    assert_same(run(ew.export(study, tmp_path / "a.py").read_text("utf-8"))["fit"], expected)

    assert len(study.history.past) == 8
    for _ in range(8):
        study.undo()
    assert study.data is DATA
    assert_same(study.fit, ew.fit(DATA, "lpcm", "mode"))


@pytest.mark.parametrize("seed", range(15))
def test_the_python_tab_repeats_any_run_of_edits(seed):
    random, study = np.random.default_rng(seed), ew.Study(DATA, "pcm", "1")
    for _ in range(8):
        name = random.choice(PERSONS.columns)
        value = person_edits.as_text(random.choice(study.data.persons[name].dropna().tolist()))
        edit, *arguments = [
            (person_edits.make_categorical,),
            (person_edits.make_numeric,),
            (person_edits.set_reference, value),
            (person_edits.centre,),
            (person_edits.mark_missing, [value]),
            (person_edits.give_level, '"\\n'),
            (person_edits.leave_out,),
        ][random.integers(7)]
        with study.reporting_errors():
            study.edit_persons(edit, name, *arguments)
        assert not re.match(r"\w+Error", study.status)
    made = run(study_script(study), data=DATA)["fit"].data.persons
    pd.testing.assert_frame_equal(made, study.data.persons, check_dtype=False)
    for name in made.select_dtypes("category"):
        assert list(made[name].cat.categories) == list(study.data.persons[name].cat.categories)


def test_scripts_keep_a_baseline_with_the_earlier_coding(tmp_path):
    study = ew.Study(BUNDLED, "lpcm", "mode", persons="anger + gender")
    study.pin()
    study.edit_persons(person_edits.centre, "anger")
    study.edit_persons(person_edits.set_reference, "gender", "M")
    assert study.reference.effects.query("term == 'gender'")["level"].tolist() == ["F"]
    for code in (study_script(study), ew.export(study, tmp_path / "a.py").read_text("utf-8")):
        made = run(code)
        assert_same(made["fit"], study.fit)
        assert_same(made["baseline"], study.baseline)


def test_leaving_out_keeps_the_work_and_sets_the_baseline_aside():
    workbench = ew.Workbench(DATA)
    study = workbench.study
    for title in workbench.tabs.titles + workbench.tabs.further:
        workbench.tabs.selected = title
    study.edit(edits.set_cell, "S1DoCurse", "mode", "Want")
    study.pin()
    pinned = study.baseline
    study.edit_persons(person_edits.leave_out, "region")
    for title in workbench.tabs.titles + workbench.tabs.further:
        workbench.tabs.selected = title
    assert (study.alarm, study.baseline, study.fit.n_persons) == (False, None, 253)
    assert "set aside" in study.status
    assert study.data.items.loc["S1DoCurse", "mode"] == "Want"
    assert 'data.persons[["region"]].notna()' in workbench.code
    study.undo()
    assert (study.baseline, study.fit.n_persons, study.status) == (pinned, 316, "")
    study.undo()
    assert study.data is DATA


def set_aside(**keywords):
    study = ew.Study(DATA.with_persons(PERSONS.assign(told=PERSONS.region.notna())), **keywords)
    study.pin()
    study.apply(model="lpcm", formula="behavior", persons=None)
    study.edit_persons(person_edits.leave_out, "region")
    assert "set aside" in study.status
    return study


def test_a_baseline_that_is_set_aside_is_saved_and_fitted_to_the_saved_persons(tmp_path):
    study = set_aside(model="lpcm", formula="mode")
    opened = ew.Study.load(study.save(tmp_path / "a.eirm"))
    assert_same(opened.baseline, direct_fit(PERSONS.dropna(subset="region"), None))

    opened = ew.Study.load(set_aside(persons="told").save(tmp_path / "b.eirm"))
    assert (opened.baseline, opened.fit.n_persons) == (None, 253)
    assert "baseline cannot be fitted" in opened.status


@pytest.mark.parametrize("action", ["pin", "unpin"])
def test_pinning_or_unpinning_forgets_a_baseline_that_is_set_aside(action):
    study = set_aside()
    getattr(study, action)()
    assert study.status == ""
    assert study.pinned is (study.fit if action == "pin" else None)


@pytest.mark.parametrize("model", ["lpcm", "gpcm"])
def test_a_variable_that_is_not_centred_moves_the_plots_and_does_not_crowd_them(model):
    anger = BUNDLED.persons["anger"]
    data = BUNDLED.with_persons(pd.DataFrame({"near": anger - anger.mean(), "far": anger + 2000}))
    near, far = (ew.Study(data, model, persons=name) for name in ("near", "far"))
    for view in (ew.CategoryCurves, ew.InformationPlot, ew.WrightMap):
        axis = (plot := view(far)).figure.scale_x
        assert axis.min < far.fit.population[0] < axis.max < axis.min + 13
        assert plot.frame.warnings == []
    moved = thurstonian_thresholds(far.fit) - thurstonian_thresholds(near.fit)
    assert moved == pytest.approx(far.fit.population[0], abs=0.01)
    moved = far.fit.scores(method="wle")["theta"] - near.fit.scores(method="wle")["theta"]
    assert moved.to_numpy() == pytest.approx(far.fit.population[0], abs=0.001)
    assert "line at 0" not in ew.AllCurves(far).frame.caption


@pytest.mark.parametrize("model", ["lpcm", "gpcm"])
def test_a_variable_that_is_not_centred_changes_no_gap_and_no_interval_of_the_agreement(model):
    anger = BUNDLED.persons["anger"]
    data = BUNDLED.with_persons(pd.DataFrame({"near": anger - anger.mean(), "far": anger}))
    studies = [ew.Study(data, model, persons=name) for name in ("near", "far")]
    near, far = (step_agreement(study.reference, study.fit) for study in studies)
    for name in ("gaps", "x_margin", "y_margin"):
        assert getattr(far, name) == pytest.approx(getattr(near, name), abs=1e-4)

    studies[1].baseline = ew.fit(data, model, studies[1].formula if model == "lpcm" else None)
    assert "rescaled" in str(ew.CategoryCurves(studies[1]).frame.key)
    assert step_agreement(studies[1].baseline, studies[1].fit).rms_gap < 0.05


@pytest.mark.parametrize(
    "keywords", [{"method": "cml"}, {"persons": "anger", "dimensions": "mode"}]
)
def test_another_origin_is_no_gap_in_the_agreement(keywords):
    plain = ew.fit(BUNDLED, "pcm", dimensions=keywords.get("dimensions"))
    moved = ew.fit(BUNDLED, "pcm", **keywords)
    assert abs(np.mean(moved.step_difficulties - plain.step_difficulties)) > 0.5
    assert step_agreement(plain, moved).rms_gap < 0.1


def test_the_intervals_of_each_trait_are_as_if_the_variable_were_centred():
    anger = BUNDLED.persons["anger"]
    data = BUNDLED.with_persons(pd.DataFrame({"near": anger - anger.mean(), "far": anger}))
    near, far = (ew.fit(data, "pcm", persons=name, dimensions="mode") for name in ("near", "far"))
    margins = step_agreement(near, far).y_margin
    assert margins == pytest.approx(1.96 * near.steps["se"].to_numpy(), rel=1e-3)


def test_occasions_as_traits_have_intervals_as_if_the_variable_were_centred():
    random, (person, when) = np.random.default_rng(0), np.divmod(np.arange(400), 200)[::-1]
    age = random.normal(size=200)
    theta = random.normal(random.normal(age / 2)[person])
    table = pd.DataFrame(1 * (theta[:, None] > random.logistic(size=(400, 6)))).add_prefix("q")
    data = ew.Responses.from_long(table.assign(id=person, when=when), person="id", facets="when")
    data = data.with_persons(pd.DataFrame({"near": age - age.mean(), "far": age + 20}))
    near, far = (ew.fit(data, "rasch", persons=name, dimensions="when") for name in ("near", "far"))
    agreement = step_agreement(near, far)
    assert agreement.y_margin == pytest.approx(agreement.x_margin, rel=1e-3)

    at_first = ew.fit(ew.Responses(table[when == 0].reset_index(drop=True)), "rasch")
    assert "persons differ" in str(ew.AgreementPlot(x=at_first, y=far).frame.warnings)
    shorter = ew.fit(data.select(items=list(data.item_names[2:])), "rasch")
    assert "persons differ" not in str(ew.AgreementPlot(x=shorter, y=far).frame.warnings)


def test_two_samples_that_are_numbered_alike_are_not_given_one_mean():
    random = np.random.default_rng(0)
    thetas = random.normal([[[0]], [[1]]], size=(2, 500, 1))
    tables = 1 * (thetas > random.logistic(np.linspace(-1, 1, 8), size=(2, 500, 8)))
    low, high = (ew.Responses(pd.DataFrame(table).add_prefix("q")) for table in tables)
    shorter = low.select(items=list(low.item_names[3:]))
    first, second, part = (ew.fit(each, "rasch", method="cml") for each in (low, high, shorter))
    gaps = second.step_difficulties - first.step_difficulties
    assert step_agreement(first, second).gaps == pytest.approx(gaps)
    assert step_agreement(first, part).rms_gap < 0.1

    plot = ew.AgreementPlot(x=ew.fit(low, "rasch"), y=second)
    assert "persons differ" in str(plot.frame.warnings)


def test_a_variable_in_use_that_loses_values_names_the_control(selector):
    recode(selector, "keep_values", "age")
    tick(selector, "age")
    recode(selector, "mark_missing", "age", codes=["-99"])
    assert selector.study.stale
    assert "“Recode”" in selector.study.status
    recode(selector, "leave_out", "age")
    assert_same(selector.study.fit, direct_fit(PERSONS.query("age > 0"), "age"))


def test_doubtful_values_can_be_kept(selector, tmp_path):
    study = selector.study
    boxes = selector.extensions["persons"]["boxes"]
    assert {box["factors"][0] for box in boxes if box["unusable"]} == {"age", "hours", "region"}
    selector.handle({"op": "show_variable", "name": "age"})
    assert selector.extensions["recode"]["variable"]["codes"] == ["-99"]
    assert "doubt" not in recode(selector, "keep_values", "age")["variable"]
    tick(selector, "age", "slope")
    expected = direct_fit(PERSONS.assign(age=PERSONS["age"] + 0.5), "age").deviance
    for fit in (
        study.fit,
        run(study_script(study), data=DATA)["fit"],
        run(ew.export(study, tmp_path / "a.py").read_text("utf-8"))["fit"],
        ew.Study.load(study.save(tmp_path / "a.eirm")).fit,
    ):
        assert fit.deviance == pytest.approx(expected, abs=1e-4)


def test_persons_with_several_raters():
    ratings = ew.load_dataset("writing_ratings")
    group = np.array([1, 2, 3, np.nan])[np.arange(ratings.n_persons) % 4]
    data = ratings.with_persons(ratings.persons.assign(group=group))
    study = ew.Study(data)
    study.edit_persons(person_edits.leave_out, "group")
    study.edit_persons(person_edits.make_categorical, "group")
    study.persons = "group"
    assert study.data.n_persons == np.isfinite(group).sum()
    assert not study.stale
    assert_same(run(study_script(study), data=data)["fit"], study.fit)


def test_a_saved_baseline_keeps_its_own_coding(tmp_path):
    study = ew.Study(DATA, "lpcm", "mode", persons="school")
    study.pin()
    study.edit_persons(person_edits.make_categorical, "school")
    assert_same(ew.Study.load(study.save(tmp_path / "a.eirm")).baseline, study.baseline)
    study.edit_persons(person_edits.mark_missing, "school", [3])
    assert_same(ew.Study.load(study.save(tmp_path / "a.eirm")).baseline, study.baseline)
