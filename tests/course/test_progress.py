import json
import subprocess
import sys
from pathlib import Path

import pytest

import eirm_widgets as ew
from eirm_widgets.analysis import edits
from eirm_widgets.course import Lesson, study_state
from eirm_widgets.course.progress import (
    FILE_NAME,
    Attempt,
    Progress,
    Submission,
    parse_progress,
)
from eirm_widgets.course.progress_file import ProgressFile, shared_progress_file
from eirm_widgets.widgets.state.study import Study


def take_away():
    """The progress file's text, leaving the folder as a new Binder session would find it."""
    text = Path(FILE_NAME).read_text()
    Path(FILE_NAME).unlink()
    return text


def test_answers_outlive_the_kernel():
    Lesson("01").exercise("chance").act("check", number="0.82")
    state = Lesson("01").exercise("chance").state
    assert (state["answer"], state["outcome"]) == ({"number": "0.82"}, "right")


def test_a_loaded_file_gives_back_code_as_text_and_a_blank_cell_keeps_it():
    def gap(first, second):
        return first.sum() - second.sum()

    Lesson("01").exercise("gap", gap)
    text = take_away()
    lesson = Lesson("01")
    lesson.progress().act("load", text=text)
    state = lesson.exercise("gap", lambda first, second: ...).state
    assert "first.sum() - second.sum()" in state["saved_code"]


def test_a_loaded_task_is_put_back_on_request():
    study = Study(ew.load_dataset("fraction_subtraction"), "rasch")
    study.selected_item = "Item9"
    Lesson("01").exercise("flat_item", study).act("check")
    text = take_away()
    study.selected_item = "Item1"
    lesson = Lesson("01")
    view = lesson.exercise("flat_item", study)
    lesson.progress().act("load", text=text)
    assert view.state["solved"]
    assert study.selected_item == "Item1"
    view.act("restore")
    assert (study.selected_item, view.state["outcome"]) == ("Item9", "right")


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("verbal_aggression", {"dif": "gender:mode", "variances": ()}),
        ("verbal_aggression", {"dimensions": ("mode",)}),
        ("writing_ratings", {"facets": ()}),
    ],
)
def test_a_tasks_further_effects_come_back(name, keywords):
    data = ew.load_dataset(name)
    saved, fresh = study_state.capture(Study(data, "pcm", **keywords)), Study(data, "pcm")
    assert json.loads(json.dumps(saved)) == saved
    study_state.restore(fresh, saved)
    assert fresh.keywords == keywords


def test_an_edited_q_matrix_comes_back_with_its_reference_levels():
    edited, fresh = (Study(ew.load_dataset("verbal_aggression"), "lpcm") for _ in range(2))
    edited.edit(edits.set_reference, "behavior", "Curse")
    edited.edit(edits.add_property, "new skill")
    edited.edit(edits.flip_cell, edited.data.item_names[3], "new skill")
    edited.model = "mfrm"
    study_state.restore(fresh, json.loads(json.dumps(study_state.capture(edited))))
    assert fresh.fit.effects.equals(edited.fit.effects)
    assert fresh.data.items["text"].equals(edited.data.items["text"])


def test_loading_loses_nothing_that_was_done_here():
    here = Progress(
        {"01": {"a": Attempt({"number": "1"}, True), "b": Attempt({"number": "2"})}},
        {"01": [Submission("ada", answers={"x": "new"})]},
    )
    loaded = Progress(
        {"01": {name: Attempt({"number": "9"}, name == "b") for name in "abc"}},
        {"01": [Submission("Ada", answers={"x": "old", "y": "old"})], "02": [Submission("ada")]},
    )
    here.fill_from(parse_progress(loaded.to_text()))
    assert [attempt.answer["number"] for attempt in here.exercises["01"].values()] == list("199")
    assert here.homework["01"][0].answers == {"x": "new", "y": "old"}
    assert "02" in here.homework


SAVER = """
import sys
from pathlib import Path
from eirm_widgets.course.progress_file import ProgressFile
file = ProgressFile(Path("my-progress.json"))
print(flush=True)
input()
for name in range(40):
    with file.edit() as progress:
        progress.attempt(sys.argv[1], str(name)).solved = True
"""


def test_two_kernels_that_save_at_once_lose_nothing():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", SAVER, "01"], **pipes) as first,
        subprocess.Popen([sys.executable, "-c", SAVER, "02"], **pipes) as second,
    ):
        for kernel in first, second:
            kernel.stdout.readline()
        for kernel in first, second:
            kernel.stdin.write(b"\n")
            kernel.stdin.close()
    saved = ProgressFile(Path(FILE_NAME)).read().exercises
    assert {lesson: len(attempts) for lesson, attempts in saved.items()} == {"01": 40, "02": 40}


def test_a_form_that_missed_a_load_erases_nothing_and_hands_in_everything(monkeypatch):
    form, sent = Lesson("01").homework("ada").view, []
    monkeypatch.setattr(form, "send", sent.append)
    with ProgressFile(Path(FILE_NAME)).edit() as elsewhere:
        elsewhere.submission("01", "ada", 0).answers = {"spread": "1.5", "chance": "0.5"}
    form.act("save", answers={"mastery": "2"})
    form.act("save", answers={"chance": " "})
    form.act("download", answers={})
    [handed_in] = parse_progress(sent[0]["text"]).homework["01"]
    assert handed_in.answers == form.state["answers"] == {"spread": "1.5", "mastery": "2"}


def test_a_blank_homework_is_not_handed_in():
    form = Lesson("01").homework("ada").view
    form.act("download", answers={})
    assert "nothing to hand in" in form.error


def test_views_from_before_the_first_cell_was_run_again_follow_a_load():
    Lesson("01").homework("ada").view.act("save", answers={"spread": "1.5"})
    Lesson("01").exercise("chance").act("check", number="0.82")
    text = take_away()
    old = Lesson("01")
    form, card, panel = old.homework("ada").view, old.exercise("chance"), old.progress()
    assert not form.state["answers"]
    Lesson("01").progress().act("load", text=text)
    assert form.state["answers"] == {"spread": "1.5"}
    assert card.state["answer"] == {"number": "0.82"}
    assert panel.state["solved"][0]


def test_a_wrong_try_keeps_the_saved_solution():
    def gap(first, second):
        return first.sum() - second.sum()

    lesson = Lesson("01")
    study = Study(ew.load_dataset("fraction_subtraction"), "rasch")
    study.selected_item = "Item9"
    number, task = lesson.exercise("chance"), lesson.exercise("flat_item", study)
    number.act("check", number="0.82")
    task.act("check")
    with shared_progress_file(Path(FILE_NAME).resolve()).edit() as progress:
        progress.attempt("01", "gap").record({"code": "the solution"}, right=True)
    before = Path(FILE_NAME).read_text()

    number.act("check", number="0.18")
    study.selected_item = "Item1"
    task.act("check")
    code = lesson.exercise("gap", gap)
    assert Path(FILE_NAME).read_text() == before
    for view in number, task, code:
        assert (view.state["outcome"], view.state["solved"]) == ("wrong", True)
    assert code.state["saved_code"] == "the solution"
    for view in number, task:
        assert view.state["can_restore"]
        view.act("restore")
        assert (view.state["outcome"], view.state["can_restore"]) == ("right", False)


def test_a_file_of_version_1_opens_whole():
    text = Path(__file__).with_name("version_1.json").read_text()
    Lesson("01").progress().act("load", text=text)
    before, after = json.loads(text), json.loads(Path(FILE_NAME).read_text())
    assert (before["version"], after["version"]) == (1, 2)
    assert after["exercises"] == before["exercises"]
    for work in before["homework"].values():
        work["fingerprints"] = dict.fromkeys(work["answers"], work.pop("fingerprint"))
    assert after["homework"] == {lesson: [work] for lesson, work in before["homework"].items()}


GOOD = Progress({"01": {"a": Attempt()}}, {"01": [Submission(answers={"x": "1"})]}).to_text()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GOOD[:-20], "damaged"),
        ("[" * 100_000, "damaged"),
        ("[]", "not a progress file"),
        (" " * 1_000_001, "too large"),
        (GOOD.replace('"version": 2', '"version": 3'), "Upgrade"),
        (GOOD.replace('"tries": 0', '"tries": "0"'), "damaged"),
        (GOOD.replace('"x": "1"', '"x": []'), "damaged"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_on_the_page_and_changes_nothing(text, words):
    lesson = Lesson("01")
    lesson.exercise("chance").act("check", number="0.82")
    before = Path(FILE_NAME).read_text()
    panel = lesson.progress()
    panel.act("load", text=text)
    assert words in panel.error
    assert Path(FILE_NAME).read_text() == before


def test_a_damaged_file_in_the_folder_is_kept_and_the_lesson_goes_on():
    Path(FILE_NAME).write_text("{half")
    lesson = Lesson("01")
    lesson.exercise("chance").act("check", number="0.82")
    state = lesson.progress().state
    assert state["solved"][0]
    assert "cannot be read" in state["warning"]
    assert Path(FILE_NAME).read_text() == "{half"
    form = lesson.homework("ada").view
    form.act("save", answers={"spread": "1.5"})
    assert form.state["notes"]["spread"][1] == "Not saved."
    assert Lesson("01").progress().state["solved"][0], "The first cell, run again"

    Path(FILE_NAME).rename("damaged.json")
    shared_progress_file(Path(FILE_NAME).resolve()).catch_up()
    assert (form.state["notes"]["spread"][1], form.state["warning"]) == ("Saved.", "")
    assert parse_progress(Path(FILE_NAME).read_text()).attempt("01", "chance").solved


def test_the_file_never_grows_too_large_to_read():
    form = Lesson("01").homework("ada").view
    form.act("save", answers={"spread": "1.5"})
    form.act("save", answers={"chance": "1" * 1_000_000})
    assert "Not saved" in form.error
    assert Lesson("01").homework("ada").view.state["answers"] == {"spread": "1.5"}


def test_progress_that_cannot_be_written_lasts_in_memory():
    Path(f".{FILE_NAME}.lock").mkdir()  # Permissions would not stop root.
    file = ProgressFile(Path(FILE_NAME))
    with file.edit() as progress:
        progress.attempt("01", "a").solved = True
    assert file.read().attempt("01", "a").solved
    assert "cannot be written" in file.warning


def test_homework_under_another_id_is_pointed_out():
    Lesson("01").homework("ada").view.act("save", answers={"spread": "1.5"})
    assert not Lesson("01").homework("ADA").view.state["warning"]
    assert "different" in Lesson("01").homework("bo").view.state["warning"]
    assert "put that ID" in Lesson("01").homework().view.state["warning"]


def test_each_id_and_seed_keeps_its_own_answers_through_a_load(monkeypatch):
    Lesson("01").homework("ada").view.act("save", answers={"spread": "1"})
    text = take_away()
    for student, seed, answer in [("adda", 0, "2"), ("ada", 7, "3")]:
        form = Lesson("01", seed=seed).homework(student).view
        assert not form.state["answers"]
        form.act("save", answers={"spread": answer})
    Lesson("01").progress().act("load", text=text)
    for student, seed, answer in [("ADA ", 0, "1"), ("adda", 0, "2"), ("ada", 7, "3")]:
        form, sent = Lesson("01", seed=seed).homework(student).view, []
        monkeypatch.setattr(form, "send", sent.append)
        form.act("download", answers={})
        [handed_in] = parse_progress(sent[0]["text"]).homework["01"]
        assert handed_in.is_for(student, seed)
        assert handed_in.answers == form.state["answers"] == {"spread": answer}


def test_only_practice_homework_is_checked_on_the_page():
    for student, checked in [("", True), ("ada", False)]:
        view = Lesson("01").homework(student).view
        view.act("check", answers={"spread": "99"})
        assert bool(view.state["notes"]) == checked
