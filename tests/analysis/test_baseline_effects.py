"""A baseline's effects must be the contrasts that they are shown beside."""

import pytest

import eirm_widgets as ew
from eirm_widgets.analysis import edits
from eirm_widgets.analysis.study import person_edits
from eirm_widgets.analysis.study.baseline_effects import baseline_effects

DATA = ew.load_dataset("verbal_aggression")


def estimates(fit):
    effects = fit.effects.query("kind == 'item'").astype(object)
    rows = effects.where(effects.notna(), None).itertuples()
    return {(row.term, row.level or "", row.step): row.estimate for row in rows}


@pytest.mark.parametrize(
    ("model", "formula", "keywords"),
    [
        ("lpcm", "mode + situation + behavior", {}),
        ("mfrm", "mode * behavior", {}),
        ("lrsm", "mode + behavior * step", {"persons": "gender"}),
        ("lpcm", "0 + mode + behavior", {}),
        ("lrsm", "mode + behavior", {"item_residuals": True}),
    ],
)
def test_they_are_those_of_a_refit_with_the_new_references(model, formula, keywords):
    study = ew.Study(DATA, model, formula, **keywords)
    study.pin()
    study.edit(edits.set_reference, "behavior", "Scold")
    study.edit(edits.set_reference, "mode", "Do")
    refitted = estimates(study.fit)
    assert refitted != pytest.approx(estimates(study.baseline), abs=0.01)
    study.edit(edits.set_cell, "S1DoCurse", "behavior", "Scold")
    assert baseline_effects(study.baseline, study.fit) == pytest.approx(refitted, abs=1e-3)


def test_a_contrast_that_the_baseline_lacks_is_left_out():
    study = ew.Study(DATA, "mfrm", "mode + situation * behavior")
    study.pin()
    study.edit(edits.set_cell, "S1DoCurse", "mode", "Think")
    assert baseline_effects(study.baseline, study.fit) == estimates(study.baseline)
    study.edit(edits.set_reference, "mode", "Think")
    terms = {term for term, _, _ in baseline_effects(study.baseline, study.fit)}
    assert terms == {"situation", "behavior", "situation:behavior"}


def test_another_reference_group_changes_what_the_effects_mean():
    study = ew.Study(DATA, "mfrm", "mode", dif="gender:mode")
    study.pin()
    study.edit_persons(person_edits.centre, "anger")
    assert baseline_effects(study.baseline, study.fit) == estimates(study.baseline)
    study.edit_persons(person_edits.set_reference, "gender", "M")
    assert baseline_effects(study.baseline, study.fit) == {}


def test_the_editor_shows_them():
    editor = ew.QMatrixEditor(ew.Study(DATA))
    editor.study.pin()
    editor.study.edit(edits.set_reference, "behavior", "Scold")
    rows = editor.effects["rows"]
    shown = [row["baseline"] for row in rows]
    assert shown == pytest.approx([row["estimate"] for row in rows], abs=1e-4)
