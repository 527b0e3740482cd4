import asyncio
import json

import numpy as np
import pytest

import eirm_widgets as ew
from eirm_widgets.analysis import edits


@pytest.fixture
def study():
    return ew.Study(ew.load_dataset("verbal_aggression"))


def shown_steps(designer):
    json.dumps([designer.panel.result, designer.panel.search], allow_nan=False)
    return [step["difficulty"] for step in designer.panel.result["steps"]]


def test_it_follows_choices_and_the_study(study):
    designer = ew.ItemDesigner(study, {"behavior": "Shout"})
    designer.handle({"op": "choose", "value": {"mode": "Do"}})
    study.model = "mfrm"
    expected = study.fit.predict({"mode": "Do", "situation": "Other", "behavior": "Shout"})
    assert shown_steps(designer) == pytest.approx(expected["difficulty"].tolist(), abs=1e-5)
    assert "deviations" in designer.panel.result["notes"][0]
    assert designer.plot.canvas.bands.y.shape[0] == 3


def test_it_says_why_it_cannot_predict_and_keeps_the_choices(study):
    designer = ew.ItemDesigner(study, {"mode": "Do"})
    before = shown_steps(designer)
    study.model = "pcm"
    assert (designer.panel.result, designer.design) == (None, None)
    assert "does not use item properties" in designer.panel.message
    study.model = "lpcm"
    study.formula = "situation + scene"
    assert "Out of date" in designer.panel.message
    study.undo()
    assert (shown_steps(designer), designer.panel.message) == (before, "")


def test_edits_to_the_properties_do_not_strand_it(study):
    designer = ew.ItemDesigner(study, {"mode": "Do", "behavior": "Scold"}, target=1)
    designer.held = {"mode"}
    study.edit(edits.rename_property, "mode", "way")
    designer.handle({"op": "choose", "value": {"situation": "Self"}})
    assert designer.design.properties == {"way": "Want", "situation": "Self", "behavior": "Scold"}
    study.formula = "1"
    assert (len(designer.matches), designer.panel.message, study.status) == (1, "", "")


def test_a_target_lists_designs_that_keep_what_is_held(study):
    designer = ew.ItemDesigner(study, {"mode": "Do"})
    for op, value in [("target", 1), ("step", 2), ("hold", "mode")]:
        designer.handle({"op": op, "value": value})
    assert set(designer.matches["mode"]) == {"Do"}
    best = designer.panel.search["rows"][0]
    designer.handle({"op": "choose", "value": best["properties"]})
    assert shown_steps(designer)[1] == pytest.approx(best["difficulty"])


def test_an_unseen_level_is_refused_by_name(study):
    with pytest.raises(ew.InputError, match="'Hit'"):
        ew.ItemDesigner(study, {"behavior": "Hit"})
    designer = ew.ItemDesigner(study.fit)
    designer.handle({"op": "choose", "value": {"behavior": "Hit"}})
    assert "'Hit'" in designer.panel.message


@pytest.mark.parametrize("keywords", [{"target": "hard"}, {"target": np.nan}, {"properties": "Do"}])
def test_bad_keywords_are_refused_by_name(study, keywords):
    with pytest.raises(ew.InputError, match=next(iter(keywords))):
        ew.ItemDesigner(study, **keywords)


@pytest.mark.parametrize("model", ["mfrm", "lpcm"])
def test_items_of_several_lengths_offer_a_top_score(study, model):
    answers, items = study.data.answers, study.data.items
    short = np.arange(24) % 4 == 0
    answers.loc[:, short] = answers.loc[:, short].clip(upper=1)
    data = ew.Responses(answers, items.assign(max_score=2 - short, words=np.arange(24) % 7))
    designer = ew.ItemDesigner(ew.Study(data, model, "mode + words"), target=1)
    assert [field["kind"] for field in designer.panel.fields] == ["menu", "number", "menu"]
    for top in (2, 1):
        designer.handle({"op": "choose", "value": {"max_score": str(top), "words": 9}})
        assert (len(shown_steps(designer)), designer.panel.message) == (top, "")
        assert "words = 9" in designer.panel.result["warning"]
        assert designer.matches["words"].between(0, 6).all()


def test_out_of_sight_it_waits(study):
    designer = ew.ItemDesigner(study)
    designer.visible = False
    study.model = "mfrm"
    assert designer.panel.result["label"] == "LPCM"
    designer.visible = True
    assert designer.panel.result["label"] == "MFRM"


def test_a_long_residual_fit_runs_in_the_background(study, monkeypatch):
    monkeypatch.setattr(
        "eirm_widgets.widgets.controls.designer.fits_are_short", lambda *_, **__: False
    )

    async def scenario():
        designer = ew.ItemDesigner(study)
        assert "Working out" in designer.panel.message
        study.model = "mfrm"
        async with asyncio.timeout(30):
            while designer.design is None:
                await asyncio.sleep(0.001)
        return designer.panel

    panel = asyncio.run(scenario())
    assert (panel.result["label"], panel.message) == ("MFRM", "")


def test_published_effects_have_curves_and_no_bands():
    model = ew.load_model("carbon_cycle", "lpcm")
    designer = ew.ItemDesigner(model, target=0)
    assert shown_steps(designer) == [-0.15, 1.46]
    assert not designer.plot.canvas.bands.y.size
    assert "no interval" in designer.panel.result["notes"][0]
    curves = ew.CategoryCurves(model)
    curves.operate("item", "INFANT")
    assert curves.canvas.shown.steps == pytest.approx([-0.55, 1.59])
    with pytest.raises(ew.InputError, match="'ADULT'"):
        curves.item = "ADULT"
