import csv
import shutil
from pathlib import Path

import pytest

import eirm_widgets as ew
from eirm_widgets.cli import main
from eirm_widgets.course import Lesson
from eirm_widgets.course.homework import fingerprint
from eirm_widgets.course.marking import mark_folder
from eirm_widgets.course.progress import FILE_NAME


def hand_in(student, name, *, seed=0, **answers):
    """Do two of the five questions as a student would, and return the first answer."""
    homework = Lesson("01", seed=seed).homework(student)
    rasch = ew.fit(homework.data, "rasch")
    spread = rasch.variance**0.5
    mastery = rasch.steps.difficulty[4] + 1.386
    answers = {"spread": f"{spread:.2f}", "mastery": f"{mastery:.2f}", **answers}
    homework.view.act("save", answers=answers)
    target = Path("in", name)
    target.parent.mkdir(parents=True, exist_ok=True)
    Path(FILE_NAME).rename(target)
    return spread


def marks(*options):
    assert main(["mark", "in", *options]) == 0
    with Path("in/marks.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def test_each_student_is_marked_against_their_own_key():
    spread = hand_in("Zoë", "zoe/my-progress.json")
    hand_in("bo", "bo.json", spread=f"{spread:.2f}", chance="no idea")
    rows = marks()
    zoe, bo = rows["zoe/my-progress.json"], rows["bo.json"]
    assert (zoe["student"], zoe["score"], zoe["out_of"], zoe["problem"]) == ("Zoë", "2", "5", "")
    assert float(zoe["q1_key"]) == pytest.approx(spread)
    assert (bo["score"], bo["q1_mark"], bo["q2_answer"]) == ("1", "0", "no idea")


def test_a_damaged_file_costs_only_its_own_row():
    hand_in("ada", "ada.json")
    good = Path("in/ada.json").read_text()
    Path("in/cut.json").write_text(good[:100])
    Path("in/binary.json").write_bytes(bytes(range(256)))
    Path("in/lesson.json").write_text(good.replace('"01"', '"77"'))
    Path("in/nameless.json").write_text(good.replace('"ada"', '""'))
    Path("in/surrogate.json").write_text(good.replace('"ada"', '"\\ud800"'))
    rows = marks()
    assert rows.pop("ada.json")["score"] == "2"
    assert len(rows) == 5
    assert all(row["problem"] and not row["score"] for row in rows.values())


def test_every_handed_in_file_gets_a_row_whatever_its_name():
    names = ["ann.JSON", "bo.json.txt", "cy", ".di.json", ".late/ed.json"]
    for name in names:
        hand_in(name, name)
    hand_in("old", ".ipynb_checkpoints/ann-checkpoint.json")
    for name in ("fay.zip", ".DS_Store", "._ann.JSON", "marks-2.csv", f".{FILE_NAME}.lock"):
        Path("in", name).write_bytes(b"PK")
    rows = marks()
    assert "not a progress file" in rows.pop("fay.zip")["problem"]
    scores = {name.lstrip("'"): row["score"] for name, row in rows.items()}
    assert scores == dict.fromkeys(names, "2")


@pytest.mark.parametrize("name", ["=1+1", "+1", "-ada", "@ada", "007", "1e5", "12-3", "1" * 16])
def test_names_and_answers_stay_text_in_a_spreadsheet(name):
    hand_in(name, "a.json", chance="=2+2")
    row = marks()["a.json"]
    assert (row["student"], row["q2_answer"], row["score"]) == (f"'{name}", "'=2+2", "2")


def test_an_answer_is_never_run():
    hand_in("ada", "a.json", chance="open('ran', 'w')")
    assert marks()["a.json"]["q2_mark"] == "0"
    assert not Path("ran").exists()


def test_another_seed_a_changed_id_and_a_repeat_are_flagged():
    hand_in("ada", "ada.json", seed=7)
    hand_in("Ada", "again.json", seed=7)
    hand_in("bo", "bo.json")
    Path("in/copy.json").write_text(Path("in/ada.json").read_text().replace('"ada"', '"cy"'))
    rows = marks("--seed", "7", "--lesson", "1")
    assert rows["ada.json"]["problem"] == "This ID is in 2 files."
    assert rows["bo.json"]["problem"] == "Done with another course seed."
    assert "other data" in rows["copy.json"]["problem"]


def test_a_file_with_two_ids_gets_a_flagged_row_for_each():
    Lesson("01").homework("adda").view.act("save", answers={"spread": "99"})
    hand_in("ada", "ada.json")
    rows = mark_folder(Path("in"))
    assert [(row["student"], row["score"]) for row in rows] == [("adda", 0), ("ada", 2)]
    assert all("another ID" in row["problem"] for row in rows)


def test_work_handed_in_from_version_0_1_0_keeps_its_full_marks():
    Path("in").mkdir()
    shutil.copy(Path(__file__).with_name("version_1.json"), "in")
    rows = mark_folder(Path("in"), seed=2027)
    assert [(row["lesson"], row["problem"]) for row in rows] == [(n, "") for n in range(1, 17)]
    assert [row["score"] for row in rows] == [row["out_of"] for row in rows]


def test_earlier_marks_are_kept():
    hand_in("ada", "ada.json")
    Path("in/marks.csv").write_text("edited")
    assert main(["mark", "in"]) == 0
    assert Path("in/marks.csv").read_text() == "edited"
    assert Path("in/marks-2.csv").exists()


def test_a_folder_without_files_is_an_error(capsys):
    assert main(["mark", "absent"]) == 1
    assert "no files to mark in 'absent'" in capsys.readouterr().err


def test_each_answer_on_other_data_is_flagged_until_it_is_given_again():
    Lesson("01").homework("ada").view.act("save", answers={"spread": "1", "gap": "2"})
    path = Path(FILE_NAME)
    made_here = fingerprint(Lesson("01").homework("ada").data)
    elsewhere = path.read_text().replace(made_here, "0" * 12)
    path.write_text(elsewhere)

    def flagged():
        Path("in").mkdir(exist_ok=True)
        shutil.copy(path, "in")
        [row] = mark_folder(Path("in"))
        names = [name for name, (_, note) in form.state["notes"].items() if "other data" in note]
        assert ("other data" in form.state["warning"]) == bool(names)
        assert ("other data" in row["problem"]) == bool(names)
        return names

    form = Lesson("01").homework("ada").view
    form.act("save", answers={"spread": "1.5"})
    assert flagged() == ["gap"]
    form.act("save", answers={"gap": ""})
    assert flagged() == []
    Lesson("01").progress().act("load", text=elsewhere)
    assert flagged() == ["gap"]
    form.act("save", answers={"gap": "2"})
    assert flagged() == []
