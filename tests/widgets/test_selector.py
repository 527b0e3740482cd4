import pytest

import eirm_widgets as ew
from eirm_widgets.widgets.controls.panels import CodeView


@pytest.fixture
def selector():
    return ew.ModelSelector(ew.Study(ew.load_dataset("verbal_aggression")))


def test_models_that_do_not_suit_carry_their_reason(selector):
    assert [m["name"] for m in selector.models if m["unsuitable"]] == [
        *("rasch", "lltm", "2pl", "3pl", "nested_2pl", "nested_3pl")
    ]
    assert all(model["equation"] and model["sentence"] for model in selector.models)


def test_two_categories_leave_the_rasch_model_and_the_lltm(selector):
    selector.study.data = selector.study.data.dichotomize()
    assert [row["name"] for row in selector.comparison["rows"]] == ["rasch", "lltm"]
    assert selector.comparison["unasked"] == ["2PL", "3PL"]
    reasons = {model["name"]: model["unsuitable"] for model in selector.models}
    assert "same as the LLTM" in reasons["lpcm"]
    assert "same as the 2PL" in reasons["grm"]


def test_the_table_and_tests_are_the_papers(selector):
    rows = {row["name"]: row for row in selector.comparison["rows"]}
    assert [rows[name]["n_params"] for name in ("pcm", "mfrm", "lpcm")] == [49, 30, 11]
    assert rows["mfrm"]["aic"] == pytest.approx(12864.61, abs=0.011)
    tests = {(t["restricted"], t["general"]): t for t in selector.comparison["tests"]}
    assert tests["LPCM", "PCM"]["chi2"] == pytest.approx(206.818, abs=0.011)
    assert (tests["LPCM", "PCM"]["df"], tests["MFRM", "PCM"]["df"]) == (38, 19)
    assert selector.comparison["n"] == 316


def test_a_baseline_shows_what_changed(selector):
    selector.handle({"op": "pin"})
    assert selector.baseline["change"] is None
    selector.handle({"op": "choose", "model": "mfrm"})
    change = selector.baseline["change"]
    assert (change["deviance"], change["n_params"]) == (pytest.approx(-41.68, abs=0.011), 19)
    assert change["p"] == pytest.approx(0.00195, abs=2e-5)
    selector.study.formula = "scene"
    assert selector.baseline["change"]["p"] is None
    assert (
        selector.comparison["rows"][-1]["label"] == "Baseline (LPCM: mode + situation + behavior)"
    )
    selector.handle({"op": "unpin"})
    assert selector.baseline is None


def test_the_switch_adds_residuals_and_shows_the_share_explained(selector):
    selector.handle({"op": "pin"})
    assert selector.residuals["explained"] is None
    selector.handle({"op": "residuals", "on": True})
    share = selector.study.baseline.variance_explained
    assert selector.residuals["explained"] == pytest.approx(share, abs=1e-5)
    assert (selector.current["label"], selector.baseline["change"]["n_params"]) == ("LPCM + ε", 3)
    pairs = [(test["restricted"], test["general"]) for test in selector.comparison["tests"]]
    assert ("Baseline", "LPCM + ε") in pairs
    assert ("LPCM + ε", "PCM") not in pairs
    selector.handle({"op": "choose", "model": "pcm"})
    assert not selector.residuals["applies"]


def test_models_that_cannot_be_fitted_say_why(selector):
    selector.study.formula = "situation + scene"
    failed = [row["name"] for row in selector.comparison["rows"] if row.get("failure")]
    assert failed == ["lrsm", "mfrm", "lpcm"]
    assert selector.current["stale"]


def test_a_lesson_can_offer_fewer_models(selector):
    narrow = ew.ModelSelector(selector.study, models=["pcm", "rsm"])
    assert [row["name"] for row in narrow.comparison["rows"]] == ["pcm", "rsm"]
    assert len(narrow.comparison["tests"]) == 1
    with pytest.raises(ew.InputError, match="'4pl'"):
        ew.ModelSelector(selector.study, models=["4pl"])


def test_slopes_join_the_table_on_request_or_when_a_lesson_names_them(selector):
    study = selector.study
    assert selector.comparison["unasked"] == ["GPCM", "GRM", "NRM"]
    ew.ModelSelector(study, models=["pcm", "grm"], controls=["choice"])
    assert "grm" not in study.fits
    named = ew.ModelSelector(study, models=["pcm", "gpcm", "2pl"])
    assert [row["label"] for row in named.comparison["rows"]] == ["PCM", "GPCM"]
    assert not any(model["inMenu"] for model in named.models)
    (test,) = named.comparison["tests"]
    gain = study.reference.deviance - ew.fit(study.data, "gpcm").deviance
    assert (test["chi2"], test["df"]) == (pytest.approx(gain, abs=1e-4), 23)
    selector.handle({"op": "fit_all"})
    pairs = [(test["restricted"], test["general"]) for test in selector.comparison["tests"]]
    assert ("GPCM", "NRM") in pairs
    assert not any("GRM" in pair for pair in pairs)


def test_menus_build_formulas_with_any_names_quoted(selector):
    data, odd = selector.study.data, "a`b + __import__('os')"
    persons = data.persons.rename(columns={"gender": odd}).assign(
        gap=[None, *range(315)], code=[f"p{n}" for n in range(316)], wave=1
    )
    selector.study.data = ew.Responses(data.answers, data.items, persons)
    boxes = selector.extensions["persons"]["boxes"]
    assert {box["factors"][0] for box in boxes if box["unusable"]} == {"gap", "code", "wave"}
    selector.handle({"op": "pin"})
    selector.handle({"op": "persons", "factors": ["anger"], "on": True})
    selector.handle({"op": "dif", "group": odd, "by": "mode"})
    expected = ew.fit(data, "lpcm", data.published_formula, persons="anger", dif="gender:mode")
    assert selector.current["deviance"] == pytest.approx(expected.deviance)
    assert (selector.extensions["dif"]["group"], selector.extensions["dif"]["by"]) == (odd, "mode")
    assert selector.baseline["change"]["n_params"] == 4
    assert selector.baseline["change"]["p"] < 0.001
    selector.handle({"op": "unpin"})
    assert selector.comparison["shared"] == ["persons", "DIF", "variances"]
    selector.handle({"op": "persons", "factors": ["anger"], "on": False})
    selector.handle({"op": "dif", "group": "", "by": "mode"})
    assert selector.study.keywords == {}


def test_only_the_model_excludes_a_keyword(selector):
    assert selector.extensions["random_weights"]["names"] == ["mode", "situation"]
    selector.handle({"op": "persons", "factors": ["anger"], "on": True})
    selector.study.random_weights = "mode"
    assert not any(
        selector.extensions[name]["excluded"] for name in ("persons", "dif", "random_weights")
    )
    assert selector.study.fit.spec.parts(selector.study.data) == ["persons", "random_weights"]
    selector.handle({"op": "choose", "model": "nrm"})
    assert selector.extensions["persons"]["excluded"] is None
    assert selector.extensions["dif"]["excluded"] == "The NRM cannot take DIF."


def test_controls_appear_only_for_what_the_data_have(selector):
    assert list(selector.extensions) == [
        "persons", "dif", "item_effects", "variances", "clusters", "weights", "recode",
        "dimensions", "testlets", "random_weights", "explained_slopes", "method",
    ]  # fmt: skip
    assert list(ew.ModelSelector(selector.study, controls=["dif"]).extensions) == ["dif"]
    selector.study.anchors = selector.study.fit.steps.head(2)
    assert selector.extensions["anchors"]["steps"] == 2
    selector.study.data = ratings = ew.load_dataset("writing_ratings")
    assert list(selector.extensions) == ["item_effects", "facets", "explained_slopes", "method"]
    selector.handle({"op": "facets", "factors": ["rater"], "on": False})
    expected = ew.fit(ratings, selector.model, "1", facets=())
    assert selector.current["deviance"] == pytest.approx(expected.deviance)
    selector.handle({"op": "facets", "factors": ["rater"], "on": True})
    assert (selector.study.keywords, selector.comparison["shared"]) == ({}, ["rater"])


def test_an_unidentified_design_is_neither_pinned_nor_offered_as_code(selector):
    study, code = selector.study, CodeView(selector.study)
    selector.handle({"op": "pin"})
    pinned = study.baseline
    selector.handle({"op": "choose", "model": "pcm"})
    study.formula = "scene + situation"
    selector.handle({"op": "choose", "model": "mfrm"})
    assert study.stale
    made = {}
    exec(code.code, made)
    assert code.code.startswith("# The current state cannot be fitted.")
    assert made["fit"].deviance == pytest.approx(study.fit.deviance)
    selector.handle({"op": "pin"})
    assert study.baseline is pinned
    assert "MFRM has no fit to pin" in study.status
    study.undo()
    assert '"mfrm"' in code.code


def test_messages_name_controls_and_leave_the_users_names_alone(selector):
    selector.study.item_residuals, selector.study.dif = False, "gender:item"
    assert "tick “Item residuals”" in selector.study.status
    selector.study.dif = "gender:`x dif=1`"
    assert "In “DIF for”, 'x dif=1' must" in selector.study.status
    assert not any("()" in (model["unsuitable"] or "") for model in selector.models)


def test_a_baseline_with_other_weights_under_the_same_name_is_not_compared():
    data = ew.load_dataset("verbal_aggression").dichotomize()

    def weighted(power):
        return data.with_persons(data.persons.assign(w=data.persons["anger"] ** power))

    study = ew.Study(weighted(1), "lltm", weights="w")
    selector, code = ew.ModelSelector(study), CodeView(study)
    study.pin()
    study.data = weighted(2)
    assert selector.baseline["change"] is None
    assert selector.comparison["rows"][-1]["failure"] == "Not comparable: the weights differ"
    assert (selector.comparison["tests"], selector.comparison["weighted"]) == ([], True)
    assert "ew.compare" not in code.code
    assert not study.alarm
    study.data = weighted(1)
    assert selector.baseline["change"]["deviance"] == pytest.approx(0, abs=1e-6)
