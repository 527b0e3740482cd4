"""Each what-if analysis allows for a fit's keywords, or refuses them by name."""

from functools import cache, partial

import numpy as np
import pytest

import eirm_widgets as ew
from eirm_widgets.analysis.qmatrix.cell_changes import screen
from eirm_widgets.analysis.qmatrix.expansion import expand

VERBAL = ew.load_dataset("verbal_aggression")
CHECKS = [ew.search_cells, ew.search_terms, ew.cross_validate, ew.shuffle_baseline]
KEYWORDS = {
    "persons": "anger",
    "dif": "gender:mode",
    "random_weights": "mode",
    "anchors": ew.fit(VERBAL, "pcm").steps.head(2).eval("difficulty = difficulty + 2"),
}


@cache
def fitted(keyword):
    if keyword != "facets":
        return ew.fit(VERBAL, "lpcm", "mode + behavior", **{keyword: KEYWORDS[keyword]})
    ratings = ew.load_dataset("writing_ratings")
    return ew.fit(ratings.with_items(ratings.items.assign(mode=list("abbab"))), "lrsm", "mode")


@pytest.mark.parametrize("keyword", ["persons", "facets"])
def test_searches_refit_with_the_keyword(keyword):
    fit = fitted(keyword)
    again = partial(ew.fit, model=fit.model, **fit.spec.keywords)
    best = ew.search_cells(fit, refits=1).table.iloc[0]
    items = fit.data.items
    items.loc[best["item"], best["property"]] = best["new"]
    edited = again(fit.data.with_items(items), formula=fit.formula)
    assert best["deviance"] == pytest.approx(edited.deviance, abs=2e-3)

    expansion = expand(fit, fit)
    changes, _ = screen(fit, expansion, expansion.observed[:, None])
    assert max(change.gain for change in changes) == pytest.approx(best["gain"], rel=0.15, abs=0.1)

    dropped = ew.search_terms(fit).table.iloc[-1]
    assert dropped["deviance"] == again(fit.data, formula=dropped["formula"]).deviance
    assert (
        ew.shuffle_baseline(fit, 3).table["deviance"].max() <= again(fit.data, formula="1").deviance
    )


def test_cross_validation_allows_for_raters():
    fit = fitted("facets")
    data, found = fit.data, ew.cross_validate(fit).table.set_index("item").loc["k2"]
    others = ew.Responses(data.answers.drop(columns="k2"), data.items.drop(index="k2"))
    expected = ew.fit(others, "lrsm", "mode").predict({"mode": "b"})
    np.testing.assert_allclose(found["predicted"], expected["difficulty"])


def test_cross_validation_does_not_depend_on_where_a_person_variable_is_zero():
    eight = list(VERBAL.item_names[::3])
    near, far = (
        ew.cross_validate(ew.fit(data, "lrsm", "mode", persons="anger")).table["error"]
        for data in (
            ew.Responses(
                VERBAL.answers[eight], VERBAL.items.loc[eight], VERBAL.persons[["anger"]] + n
            )
            for n in (0, 2000)
        )
    )
    np.testing.assert_allclose(near, far, atol=1e-3)


@pytest.mark.parametrize("keyword", ["dif", "random_weights", "anchors"])
def test_checks_refuse_the_other_keywords_by_name(keyword):
    for check in CHECKS:
        with pytest.raises(ew.InputError, match=f"{keyword}="):
            check(fitted(keyword))


@pytest.mark.parametrize("keyword", [*KEYWORDS, "facets"])
def test_pilots_refuse_every_keyword_by_name(keyword):
    with pytest.raises(ew.InputError, match="'rater'" if keyword == "facets" else f"{keyword}="):
        ew.plan_pilot(fitted(keyword))


def test_slopes_are_refused_by_name():
    fit = ew.fit(VERBAL.dichotomize(), "2pl")
    designing = [partial(ew.design_item, properties={}), partial(ew.find_items, target=0)]
    for analyse in [*CHECKS, ew.plan_pilot, *designing]:
        with pytest.raises(ew.InputError, match="2PL does not use item properties"):
            analyse(fit)


@pytest.mark.parametrize(
    ("keyword", "note"),
    [
        ("persons", "Centre the person variables"),
        ("dif", "reference group"),
        ("facets", "'rater' with average severity"),
        ("random_weights", "'mode' is taken at its mean"),
        ("anchors", "for the fitted persons"),
    ],
)
def test_a_design_is_on_the_scale_of_its_fit(keyword, note):
    fit = fitted(keyword)
    items = fit.data.items
    design = ew.design_item(fit, items.iloc[0])
    own = fit.step_difficulties[: fit.data.max_scores[0]]
    np.testing.assert_allclose(design.steps["difficulty"], own)
    assert note in " ".join(design.notes)

    alike = (items[[*design.properties]] == items.iloc[0][[*design.properties]]).all(axis=1)
    observed = fit.data.answers.loc[:, alike].stack().value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(design.shares["share"], observed, atol=0.05)
    twins = design.similar.query("differs == ''")["difficulty"]
    assert twins.mean() == pytest.approx(design.difficulty, abs=0.2)
    assert ew.find_items(fit, design.difficulty)["gap"][0] == pytest.approx(0, abs=1e-9)
