"""Columns' roles, the panel of keywords, and the wording that follows them."""

import pandas as pd
import pytest

import eirm_widgets as ew
from eirm_widgets.analysis import edits
from eirm_widgets.analysis.study import lineup
from eirm_widgets.analysis.study.extensions import why_excluded
from eirm_widgets.analysis.study.wording import equations, sentences
from eirm_widgets.models.catalog import APART, MODELS, TAKEN_BY
from eirm_widgets.models.spec import KEYWORDS, Spec
from eirm_widgets.widgets.state.control_names import CONTROLS

PISA = ew.load_dataset("pisa_reading")
FILM = ew.load_dataset("film_moods").dichotomize()


def test_a_role_refits_follows_its_column_and_can_be_undone(tmp_path):
    study = ew.Study(PISA, "rasch", "1")
    editor = ew.QMatrixEditor(study)
    editor.handle({"op": "set_role", "name": "format", "role": "dimensions", "on": True})
    assert [column["roles"] for column in editor.columns] == [[], ["dimensions"], [], []]
    assert editor.terms["excluded"]["testlets"] == "Not with several traits."
    item, (first, second) = PISA.item_names[0], study.fit.traits.names
    other = first if PISA.items["format"][item] == second else second
    before = study.fit.deviance
    editor.handle({"op": "set_cell", "item": item, "name": "format", "value": other})
    assert before != study.fit.deviance == ew.fit(study.data, "rasch", dimensions="format").deviance
    study.edit(edits.rename_property, "format", "kind")
    assert ew.Study.load(study.save(tmp_path / "a.eirm")).dimensions == ("kind",)
    study.edit(edits.remove_property, "kind")
    assert (study.dimensions, study.stale) == (None, False)
    for expected in (("kind",), ("format",), ("format",), None):
        study.undo()
        assert study.dimensions == expected
    study.redo()
    assert study.fit.deviance == before


def test_undo_leaves_a_keyword_that_was_set_apart_from_the_editor():
    study = ew.Study(PISA, "lltm", "format")
    study.edit(edits.use_property, "aspect", True)
    study.slopes = "format"
    study.undo()
    assert (study.formula, study.slopes) == ("format", "format")


def test_what_is_applied_is_one_step_of_undo():
    study = ew.Study(PISA, "rasch", "1")
    study.apply(model="2pl", persons="hisei")
    study.variances = "female"
    study.undo()
    assert study.fit.spec == Spec.of("rasch", variances="female")
    study.redo()
    assert study.fit.spec == Spec.of("2pl", persons="hisei", variances="female")


def test_columns_of_0_and_1_add_a_trait_each():
    skills = pd.DataFrame({"a": [1] * 7 + [0] * 5, "b": [0] * 5 + [1] * 7}, PISA.item_names)
    study = ew.Study(PISA.with_items(PISA.items.join(skills)), "rasch", "1")
    with study.hold_trait_notifications():
        for name in ("format", "a", "b"):
            study.set_role(name, "dimensions")
    assert study.fit.traits.names == ("a", "b")


def test_a_column_with_empty_cells_is_left_out_until_it_marks_testlets():
    passages = PISA.items[["passage"]].astype(object).replace("R432", None)
    study = ew.Study(PISA.with_items(passages))
    assert "for empty cells: 'passage'" in study.status
    study.testlets = "passage"
    assert "Left out" not in study.status


def test_a_fit_is_not_kept_when_the_predictors_differ():
    earlier = PISA.answers.shift(axis=1, fill_value=0)
    first, second = (PISA.with_predictors(earlier=table) for table in (earlier, 2 * earlier))
    study = ew.Study(first, "rasch", "1", person_by_item="earlier")
    effect = study.fit.effects.estimate.iloc[-1]
    study.data = second
    assert study.fit.effects.estimate.iloc[-1] == pytest.approx(effect / 2, abs=1e-4)
    assert not lineup.fits_are_short(second, study.spec.taken())


def test_the_panel_reads_the_catalog():
    assert set(KEYWORDS) - {"design"} <= set(CONTROLS)
    for keyword, takers in TAKEN_BY.items():
        if keyword != "formula":
            assert [name for name in MODELS if not why_excluded(keyword, Spec(name))] == list(
                takers
            )
    for pair in APART:
        for one, other in (pair, pair[::-1]):
            assert why_excluded(one, Spec.of("pcm", **{other: "cml"})).startswith("Not with")
    assert why_excluded("clusters", Spec.of("gpcm", weights="w")) is None
    assert why_excluded("clusters", Spec.of("pcm", weights="w", testlets="t")) is None


def test_the_panel_builds_the_schools_model_and_words_it():
    study = ew.Study(PISA, "rasch", "1")
    selector = ew.ModelSelector(study)
    assert selector.wording == {"equations": ["δᵢ = βᵢ"], "sentences": MODELS["rasch"].sentence}
    assert selector.extensions["clusters"]["names"] == ["school"]
    with study.hold_trait_notifications():
        selector.handle({"op": "clusters", "name": "school"})
        selector.handle({"op": "persons", "factors": ["hisei"], "on": True})
    assert study.keywords == {"persons": "hisei", "clusters": "school"}
    assert selector.wording["equations"][1:] == ["θₚ ~ N(Σⱼ λⱼ zₚⱼ + uₛ, σ²)", "uₛ ~ N(0, τ²)"]
    assert selector.wording["sentences"].endswith("on hisei. Each school has a random mean.")
    assert selector.extensions["method"]["excluded"] == "Not with person variables."


def test_a_facet_can_be_crossed_or_make_traits():
    study = ew.Study(FILM, "rasch", "1")
    selector = ew.ModelSelector(study, controls=["facets", "dimensions", "dif"])
    for factors, on, expected in [
        (["occasion", "item"], True, ("occasion", "occasion:item")),
        (["occasion"], False, ()),
        (["occasion"], True, None),
    ]:
        selector.handle({"op": "facets", "factors": factors, "on": on})
        assert study.facets == expected
    assert "occasion" in selector.extensions["dif"]["kinds"]
    assert selector.extensions["dimensions"]["names"][0] == "occasion"


def test_a_conditional_deviance_is_not_set_against_a_marginal_one():
    study = ew.Study(PISA, "rasch", "format")
    selector = ew.ModelSelector(study, models=["rasch", "lltm", "2pl"])
    study.pin()
    selector.handle({"op": "method", "name": "cml"})
    assert selector.baseline["change"] is None
    rasch, lltm, *others = selector.comparison["rows"]
    assert rasch["variance"] is lltm["variance"] is None
    assert [row["failure"].split(":")[0] for row in others] == ["Not comparable"] * 2
    assert len(selector.comparison["tests"]) == 1


@pytest.mark.parametrize(
    ("model", "keywords", "lines"),
    [
        ("pcm", {}, ["δᵢₘ free", "log Pₘ/Pₘ₋₁ = θₚ − δᵢₘ − ρᵣ"]),
        ("rasch", {"dimensions": "occasion"}, ["δᵢ = βᵢ", "logit P = θₚₜ − δᵢ", "θₚ ~ N(μₜ, Σ)"]),
        ("2pl", {"persons": "film"}, ["logit P = aᵢ (θ − bᵢ − ρᵣ)", "θₚ ~ N(Σⱼ λⱼ zₚⱼ, 1)"]),
        (
            "rasch",
            {"slopes": "item", "facets": ()},
            ["δᵢ = βᵢ", "logit P = aᵢ (θₚ − δᵢ)", "aᵢ free"],
        ),
    ],
)
def test_equations(model, keywords, lines):
    assert equations(Spec.of(model, **keywords), FILM) == lines


def test_the_equation_has_the_variances_that_dif_brings():
    study = ew.Study(ew.load_dataset("verbal_aggression"), "lpcm", dif="gender:mode")
    selector = ew.ModelSelector(study)
    assert selector.wording["equations"][-1].endswith("σ²ₕ)")
    assert "variance differs by gender" in selector.wording["sentences"]
    study.variances = ()
    assert selector.wording["equations"][-1].endswith("σ²)")


def test_every_keyword_changes_the_sentence():
    plain = Spec.of("lltm", "1")
    for keyword in set(KEYWORDS) - {"design"}:
        value = pd.DataFrame() if keyword == "anchors" else "cml"
        assert sentences(plain.but(**{keyword: value}), PISA) != sentences(plain, PISA), keyword
