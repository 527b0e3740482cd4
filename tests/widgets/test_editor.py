import json

import numpy as np
import pandas as pd
import pytest

import eirm_widgets as ew


def editor_of(name, **options):
    return ew.QMatrixEditor(ew.Study(ew.load_dataset(name)), **options)


def column(editor, name):
    return next(column for column in editor.columns if column["name"] == name)


def test_it_shows_wording_kinds_and_the_papers_effects():
    editor = editor_of("verbal_aggression")
    assert editor.items[0]["wording"].startswith("A bus fails")
    assert column(editor, "behavior")["levels"][0] == "Shout"
    assert [column["used"] for column in editor.columns] == [True, True, True, False]
    do = next(row for row in editor.effects["rows"] if (row["level"], row["step"]) == ("Do", 1))
    assert do["estimate"] == pytest.approx(0.54, abs=0.011)
    assert (do["upper"] - do["lower"]) / (2 * 1.96) == pytest.approx(0.06, abs=0.011)


@pytest.mark.parametrize("model", ["pcm", "rsm", "lrsm", "mfrm", "lpcm"])
def test_effects_and_design_follow_the_model(model):
    editor = editor_of("verbal_aggression")
    editor.show_design()
    editor.study.model = model
    assert np.array(editor.design["values"]) == pytest.approx(editor.study.fit.design.to_numpy())
    assert bool(editor.effects["rows"]) == (model not in ("pcm", "rsm"))
    assert editor.effects.get("byStep", False) == (model == "lpcm")
    json.dumps(editor.get_state(), allow_nan=False)


def test_a_flip_in_a_large_grid_sends_one_small_message(monkeypatch):
    random = np.random.default_rng(2)
    names = [f"i{number}" for number in range(200)]
    items = pd.DataFrame(random.integers(2, size=(200, 20)), names, [f"p{k}" for k in range(20)])
    answers = pd.DataFrame(random.random((150, 200)) < random.random((150, 1)), columns=names)
    editor = ew.QMatrixEditor(ew.Study(ew.Responses(answers.astype(int), items)))
    sent = []
    monkeypatch.setattr(editor, "_send", lambda message, buffers=None: sent.append(message))
    editor.handle({"op": "flip_cell", "item": "i7", "name": "p3"})
    (message,) = sent
    assert set(message["state"]) == {"patch", "edited", "history", "effects", "selected_item"}
    assert message["state"]["patch"] == [[3, 7, str(1 - items.loc["i7", "p3"])]]
    assert len(json.dumps(message)) < 5000


def test_faults_are_marked_and_the_fit_is_out_of_date():
    editor = editor_of("verbal_aggression")
    editor.handle({"op": "use_property", "name": "scene", "used": True})
    assert [c["name"] for c in editor.columns if c["fault"]] == ["situation", "scene"]
    assert editor.stale
    assert editor.status["alarm"]


def test_a_refusal_shows_in_the_status_until_the_next_good_edit():
    editor = editor_of("fraction_subtraction")
    fit = editor.study.fit
    editor.handle({"op": "set_cell", "item": "Item2", "name": "borrow_whole", "value": "yes"})
    assert "'yes'" in editor.status["text"]
    assert (editor.study.fit, editor.stale, editor.history["undo"]) == (fit, False, False)
    editor.handle({"op": "flip_cell", "item": "Item2", "name": "borrow_whole"})
    assert editor.status == {"text": "", "alarm": False, "busy": False}


def test_edited_cells_and_effects_are_set_against_the_baseline():
    editor = editor_of("fraction_subtraction")
    editor.handle({"op": "flip_cell", "item": "Item2", "name": "convert_whole"})
    assert editor.edited[0] == [1]
    editor.study.pin()
    pinned = [row["estimate"] for row in editor.effects["rows"]]
    editor.handle({"op": "flip_cell", "item": "Item3", "name": "convert_whole"})
    assert editor.edited[0] == [2]
    assert [row["baseline"] for row in editor.effects["rows"]] == pinned


def test_a_new_numeric_property_is_for_typing_in():
    editor = editor_of("fraction_subtraction")
    editor.handle({"op": "add_property", "name": "digits", "kind": "number"})
    editor.handle({"op": "add_property", "name": "mixed", "kind": "binary"})
    editor.handle({"op": "rename_property", "name": "digits", "new_name": "length"})
    assert [column(editor, name)["kind"] for name in ("length", "mixed")] == ["number", "binary"]


def test_options_narrow_it():
    editor = editor_of("verbal_aggression", properties=["mode"], controls=["cells"])
    assert ([column["name"] for column in editor.columns], editor.effects) == (["mode"], {})
    with pytest.raises(ew.InputError, match="'cell'"):
        editor_of("verbal_aggression", controls=["cell"])
    with pytest.raises(ew.InputError, match="Study"):
        ew.QMatrixEditor(editor.study.data)


def test_a_closed_editor_stops_following():
    editor = editor_of("verbal_aggression")
    editor.close()
    editor.study.selected_item = "S2DoCurse"
    assert editor.selected_item == "S1WantCurse"


def test_a_refused_typed_cell_is_shown_until_it_is_set():
    editor = editor_of("fraction_subtraction")
    for item, value in [("Item2", "l"), ("Item3", "1")]:
        editor.handle({"op": "type_cell", "item": item, "name": "convert_whole", "value": value})
    assert [(cell["item"], "'l'" in cell["reason"]) for cell in editor.refused] == [("Item2", True)]
    editor.handle({"op": "type_cell", "item": "Item2", "name": "convert_whole", "value": "0"})
    assert editor.refused == []


def test_a_form_is_told_whether_it_was_refused(monkeypatch):
    editor, answers = editor_of("verbal_aggression"), []
    monkeypatch.setattr(editor, "send", answers.append)
    for form, name in enumerate(["mode", "new"]):
        editor.handle({"op": "add_property", "name": name, "kind": "binary", "form": form})
    assert "already a property 'mode'" in answers[0]["refusal"]
    assert answers[1] == {"form": 1, "refusal": None}
    assert not editor.status["alarm"]


def test_a_paste_is_described_until_the_next_edit():
    editor = editor_of("verbal_aggression")
    editor.handle({"op": "paste", "text": "do\n", "item": "S1WantCurse", "names": ["mode"]})
    assert editor.pasted == "Changed 1 cell: 'mode' of 'S1WantCurse'."
    editor.study.undo()
    assert editor.pasted == ""
