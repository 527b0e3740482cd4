"""Writes `saved/` and `pinned/`. Run it only with the release first on the path: see README.md."""

import json
import re
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd

import eirm_widgets as ew
from eirm_widgets.analysis import edits
from eirm_widgets.course import Lesson
from tests.release import results, upgrades

SAVED, PINNED = results.FOLDER / "saved", results.FOLDER / "pinned"
FORMULA = "mode + situation + behavior"


def studies():
    verbal = ew.load_dataset("verbal_aggression")
    verbal = verbal.with_items(verbal.items.drop(columns="text"))
    binary = verbal.dichotomize()
    ratings = ew.load_dataset("writing_ratings")
    science = ew.load_dataset("science_assessment")
    science = ew.Responses(science.answers.iloc[:, :8] + 1, science.items.iloc[:8][["key"]])
    bank = ew.fit(verbal, "pcm").steps.head(12)
    yield "item_residuals", ew.Study(binary, "lltm", FORMULA, item_residuals=True)
    yield "step_residuals", ew.Study(verbal, "lpcm", FORMULA, item_residuals=True)
    yield "persons", ew.Study(verbal, "lrsm", FORMULA, persons="anger + gender")
    yield "dif", ew.Study(verbal, "mfrm", FORMULA, dif="gender:mode")
    yield "random_weights", ew.Study(binary, "lltm", FORMULA, random_weights="mode")
    yield "anchors", ew.Study(verbal, "pcm", anchors=bank)
    yield "facets", ew.Study(ratings, "rsm", facets="rater")
    yield "no_facets", ew.Study(ratings, "pcm", facets=())
    yield "2pl", ew.Study(binary, "2pl")
    yield "gpcm", ew.Study(verbal, "gpcm", persons="gender")
    yield "grm", ew.Study(verbal, "grm")
    yield "keyed_options", ew.Study(science, "nested_2pl")

    edited = ew.Study(verbal, "lpcm", FORMULA)
    edited.pin()
    edited.edit(edits.set_cell, "S1DoCurse", "mode", "Want")
    edited.edit(edits.set_reference, "behavior", "Scold")
    edited.edit(edits.rename_property, "situation", "who is to blame")
    edited.selected_item = "S2DoShout"
    yield "baseline", edited

    unidentified = ew.Study(verbal, "lpcm", FORMULA)
    unidentified.formula = "situation + scene"
    yield "unidentified", unidentified

    words = verbal.answers.iloc[:80, :6].map(["no", "peut-être", "yes"].__getitem__)
    words.index = pd.Index([f"{number:03}" for number in range(80, 0, -1)], name="id")
    words.iloc[0, 0] = "?"
    persons = verbal.persons.iloc[:80].set_axis(words.index)
    typed = ew.Responses(words, persons=persons, categories=["no", "peut-être", "yes"], missing="?")
    yield "labels_and_ids", ew.Study(typed, "rsm")


def answer_lesson_one():
    def gap(first, second):
        return first.sum() - second.sum()

    lesson = Lesson("01", seed=2027)
    lesson.exercise("chance").act("check", number="0.82")
    lesson.exercise("gap", gap)
    study = ew.Study(ew.load_dataset("fraction_subtraction"), "rasch")
    study.selected_item = "Item9"
    lesson.exercise("flat_item", study).act("check")
    homework = lesson.homework("Ada")
    spread = ew.fit(homework.data, "rasch").variance ** 0.5
    homework.view.act("save", answers={"spread": f"{spread:.2f}", "chance": "9"})


def pin(name, values):
    text = json.dumps(values, indent=1, ensure_ascii=False)
    a_list_to_a_line = re.sub(r"(?s)\[\n.*?\n *\]", lambda m: " ".join(m[0].split()), text)
    (PINNED / f"{name}.json").write_text(a_list_to_a_line + "\n", encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, study in studies():
            pin(f"saved_{name}", results.of_study(study.save(SAVED / f"{name}.eirm")))
        answer_lesson_one()
        shutil.copy(Path("my-progress.json"), SAVED)
        script = results.FOLDER / "manual" / "exported_script.py"
        ew.export(ew.Study.load(SAVED / "labels_and_ids.eirm"), script)
        for program in sorted(script.parent.glob("*.py")):
            pin(program.stem, results.of_program(program))
        fits = {name: upgrades.fitted(name, upgraded=False) for name in upgrades.CASES}
        pin("upgrades", {name: results.summary(fit) for name, fit in fits.items()})
