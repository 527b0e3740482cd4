"""Programs and files of the release give the release's results."""

import csv
import json
import pkgutil
import shutil
from pathlib import Path

import pytest

import eirm_widgets as ew
from eirm_widgets.cli import main
from eirm_widgets.course import Lesson
from tests.release import results, upgrades

PROGRESS = results.FOLDER / "saved" / "my-progress.json"
DEVIANCES = {"deviance", "aic", "bic"}
#: Every name that the manual or a lesson imports or documents, by module.
IMPORTS = {
    "eirm_widgets": """AgreementPlot AllCurves CategoryCurves CorrelationMap DataLoader DifPlot
        EffectsPlot ExportPanel Fit InformationPlot InputError ItemDesigner ItemFitPlot
        ModelSelector PilotPlanner QMatrixEditor Responses Study Workbench WrightMap compare
        cross_validate design_item dif_table export find_items fit from_effects item_fit
        load_dataset load_model load_published observed_proportions person_fit plan_pilot rater_fit
        read_responses reliability residual_correlations score_table search_cells search_terms
        shuffle_baseline simulate test_information""",
    "eirm_widgets.analysis.comparison": "Comparison",
    "eirm_widgets.analysis.edits": """add_interaction add_property flip_cell make_categorical
        make_numeric remove_property rename_property set_cell set_cells set_reference set_term
        use_property""",
    "eirm_widgets.course": "Choice Code Homework Lesson Mistake Number Question Task",
    "eirm_widgets.course.sheets.lesson_16": "write_practice_files",
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pinned(name):
    return json.loads((results.FOLDER / "pinned" / f"{name}.json").read_text(encoding="utf-8"))


def differences(was, now, path=()):
    """Where `now` lacks or contradicts a pinned value. It may hold more."""
    if isinstance(was, dict) and isinstance(now, dict):
        for key, value in was.items():
            yield from differences(value, now.get(key), (*path, key))
    elif isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        for old, new in zip(was, now, strict=True):
            yield from differences(old, new, path)
    elif was is not None and now != _tolerated(was, path[-1]):
        yield f"{' > '.join(path)}: was {was}, is {now}"


def with_model_errors(values):
    """What the release called an effect's `se` is now its `se_model`."""
    if not isinstance(values, dict):
        return values
    renamed = {"se": values["se_model"]} if "se_model" in values else {}
    return {key: with_model_errors(value) for key, value in values.items()} | renamed


def _tolerated(value, name):
    if not isinstance(value, float):
        return value
    if name in DEVIANCES:
        return pytest.approx(value, abs=0.01)
    return pytest.approx(value, abs=0.02 if name in ("chi2", "gain") else 0.002, rel=0.002)


@pytest.mark.parametrize("program", results.PROGRAMS, ids=lambda path: path.stem)
def test_a_program_of_the_manual(program):
    changed = list(differences(pinned(program.stem), results.of_program(program)))
    assert not changed, "\n".join(changed)


@pytest.mark.parametrize("path", results.STUDIES, ids=lambda path: path.stem)
def test_a_saved_study_opens_and_can_be_saved_again(path):
    for copy in (path, ew.Study.load(path).save("again.eirm")):
        now = with_model_errors(results.of_study(copy))
        changed = list(differences(pinned(f"saved_{path.stem}"), now))
        assert not changed, "\n".join(changed)


@pytest.mark.parametrize("case", upgrades.CASES)
def test_an_upgrade_step_gives_the_releases_numbers_and_the_default_does_not(case):
    was = pinned("upgrades")[case]
    now = with_model_errors(results.summary(upgrades.fitted(case, upgraded=True)))
    changed = list(differences(was, now))
    assert not changed, "\n".join(changed)
    assert upgrades.fitted(case, upgraded=False).n_params > was["n_params"]


def test_a_changed_or_lost_result_is_noticed():
    was = {"deviance": 9000.0, "se": [0.1, 0.2], "model": "pcm"}
    assert not list(differences(was, was | {"deviance": 9000.005, "more": 1}))
    assert len(list(differences(was, {"deviance": 9000.02, "se": [0.1, 0.203]}))) == 3


@pytest.mark.parametrize("module", IMPORTS)
def test_documented_names_import(module):
    for name in IMPORTS[module].split():
        assert callable(pkgutil.resolve_name(f"{module}:{name}"))


def test_saved_progress_returns_to_its_lesson():
    shutil.copy(PROGRESS, "my-progress.json")
    lesson = Lesson("01", seed=2027)
    chance = lesson.exercise("chance").state
    assert (chance["answer"], chance["outcome"]) == ({"number": "0.82"}, "right")
    gap = lesson.exercise("gap", lambda first, second: ...).state
    assert "first.sum() - second.sum()" in gap["saved_code"]
    study = ew.Study(ew.load_dataset("fraction_subtraction"), "rasch")
    lesson.exercise("flat_item", study).act("restore")
    assert study.selected_item == "Item9"
    saved = json.loads(PROGRESS.read_text(encoding="utf-8"))["homework"]["01"]["answers"]
    assert lesson.homework("Ada").view.state["answers"] == saved


def test_saved_progress_is_marked():
    Path("handed-in").mkdir()
    shutil.copy(PROGRESS, "handed-in")
    main(["mark", "handed-in", "--seed", "2027"])
    with Path("handed-in/marks.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    shown = [row[name] for name in ("student", "score", "out_of", "exercises_solved", "problem")]
    assert shown == ["Ada", "1", "5", "2", ""]
