"""The plots of traits, variances, change and each item's own effect."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom

import eirm_widgets as ew
from benchmarks.checks import World
from eirm_widgets.analysis.diagnostics.group_change import group_change
from eirm_widgets.analysis.diagnostics.item_effects import item_effects, varying_effects
from eirm_widgets.analysis.diagnostics.trait_pairs import trait_pairs
from tests.widgets.plot_tools import click, control_names, key_texts, labels, use

VERBAL = ew.load_dataset("verbal_aggression").dichotomize()
FILM = ew.load_dataset("film_moods").dichotomize()
FILMS = ["Nature", "Comedy", "Horror", "War"]


@pytest.fixture(scope="module")
def film():
    return ew.fit(FILM, "rasch", dimensions="occasion", persons="film")


def person_effects(fit):
    rows = fit.effects.query("kind == 'person'")
    return rows.set_index([rows["level"].fillna("mean"), "dimension"])["estimate"]


def test_correlations_have_an_interval_and_a_baseline():
    study = ew.Study(VERBAL, "rasch", dimensions="mode")
    plot, covariance = ew.TraitCorrelations(study), study.fit.trait_covariance.to_numpy()
    r = covariance[0, 1] / np.sqrt(covariance.diagonal().prod())
    assert_allclose(plot.canvas.by_step[0].x, [r], atol=1e-6)
    lower, upper = np.arctanh(trait_pairs(study.fit).loc[0, ["lower", "upper"]].astype(float))
    assert lower < np.arctanh(r) < upper
    # A latent correlation is known less well than one of observed values.
    assert 1 < (upper - lower) / (2 * 1.96 / np.sqrt(316 - 3)) < 3
    study.pin()
    items = VERBAL.items
    items.loc["S1WantCurse", "mode"] = "Do"
    study.data = VERBAL.with_items(items)
    assert_allclose(plot.canvas.by_step[1].x, [r], atol=1e-6)
    assert abs(plot.canvas.by_step[0].x[0] - r) > 0.005
    study.dimensions = None
    assert plot.frame.veil == "This model has one trait. For several, use “Traits by”."


@pytest.mark.parametrize("true", [0.5, 0.95, 1])
def test_a_correlations_interval_holds_near_1_too(true):
    world = World(300, 12, correlation=true)
    fits = [
        ew.fit(world.data(random), "rasch", dimensions="kind")
        for random in np.random.default_rng(0).spawn(60)
    ]
    pairs = pd.concat(map(trait_pairs, fits))
    assert ((pairs.lower <= true) & (true <= pairs.upper)).sum() >= binom.ppf(0.001, 60, 0.95)
    assert (pairs.upper - pairs.lower).max() < 0.5


def test_the_plots_and_the_editor_follow_the_selected_items_trait():
    study = ew.Study(VERBAL, "rasch", dimensions="mode")
    fit, doing = study.fit, VERBAL.items.index[VERBAL.items["mode"] == "Do"]
    information, wright = ew.InformationPlot(study), ew.WrightMap(study)
    curves, editor = ew.CategoryCurves(study), ew.QMatrixEditor(study)
    use(wright, "dimension", "Do")
    assert study.selected_item == doing[0]
    assert {plot.figure.axes[0].label for plot in (information, wright, curves)} == {
        "θ Do (logits)"
    }
    steps = fit.steps.set_index("item").difficulty[doing]
    chances = 1 / (1 + np.exp(steps.to_numpy()[:, None] - information.canvas.test.x))
    assert_allclose(information.canvas.test.y, (chances * (1 - chances)).sum(axis=0), rtol=1e-4)
    assert f"reliability {ew.reliability(fit)['Do']:.2f}" in information.frame.caption
    mark = wright.canvas.by_step[0]
    assert_allclose(mark.x, steps[mark.names], atol=1e-3)
    assert len(mark.x) == len(doing)
    study.pin()
    editor.handle({"op": "set_cell", "item": doing[0], "name": "mode", "value": "Want"})
    assert information.figure.axes[0].label == "θ Want (logits)"
    ((shown,),) = (line["values"] for line in editor.effects["roles"])
    expected = [each.correlations[0, 1] for each in (study.fit, fit)]
    assert [shown["estimate"], shown["baseline"]] == pytest.approx(expected, abs=1e-6)


def test_variances_are_the_components_and_give_the_icc():
    fit = ew.fit(
        ew.load_dataset("pisa_reading"), "lltm", "format", clusters="school", item_residuals=True
    )
    plot, table = ew.VariancePlot(fit), fit.variance_components
    assert_allclose(
        np.concatenate([mark.x for mark in plot.canvas.by_step]), table.estimate, atol=1e-6
    )
    assert {"persons", "clusters: school", "items"} <= set(labels(plot))
    persons, schools, _ = table.estimate
    assert f"(ICC {schools / (schools + persons):.2f})" in plot.frame.caption
    assert "no variance" in ew.VariancePlot(ew.fit(VERBAL, "rasch", method="cml")).frame.veil


def test_change_is_the_contrast_of_a_groups_means(film):
    table, effects = group_change(film, "film").set_index(["group", "level"]), person_effects(film)
    war = effects["mean", "after"] + effects["War", "after"] - effects["War", "before"]
    assert table.estimate["War", "after"] == pytest.approx(war)
    weights = [
        {("War", "after"): 1, ("War", "before"): -1, (None, "after"): 1}.get(
            (each.level, each.dimension), 0
        )
        for each in film.columns
    ]
    assert table.se["War", "after"] == pytest.approx(film.contrast(weights).se)
    plot = ew.ChangePlot(film)
    assert key_texts(plot)[:4] == FILMS
    assert_allclose(plot.canvas.by_step[3].y, [0, war], atol=1e-6)
    use(plot, "kind", "mean")
    assert plot.canvas.by_step[3].y[0] == pytest.approx(effects["War", "before"], abs=1e-6)
    with pytest.raises(ew.InputError, match="no group variable 'age'"):
        plot.by = "age"


def test_change_with_one_trait_is_minus_the_shift():
    fit = ew.fit(FILM, "rasch", dif="film:occasion")
    shifts = fit.effects.set_index("level").estimate
    nature = shifts["before"] - shifts["after"]
    expected = [nature, *(nature - shifts[f"{name}:after"] for name in FILMS[1:])]
    assert_allclose(group_change(fit, "film").estimate[1::2], expected)
    assert "needs a facet" in ew.ChangePlot(ew.fit(VERBAL, "rasch")).frame.veil


def test_an_items_effect_is_the_gap_between_separate_calibrations():
    """With DIF by item and a variance each, the groups share no parameter."""
    fit = ew.fit(VERBAL, "rasch", dif="gender:item", variances="gender")
    women, men = (
        ew.fit(VERBAL.select(persons=VERBAL.persons.gender == each), "rasch").steps for each in "FM"
    )
    table = item_effects(fit, "gender M against F")
    assert_allclose(table.estimate, women.difficulty - men.difficulty, atol=1e-3)
    assert_allclose(table.se, np.hypot(women.se, men.se), atol=1e-3)
    assert table.attrs["mean"]["estimate"] == pytest.approx(table.estimate.mean())


def test_random_effects_recover_what_a_treatment_does_to_each_item():
    random = np.random.default_rng(1)
    effects, treated = random.normal(0.5, 0.6, 10), np.arange(3000) % 2
    logits = random.normal(size=(3000, 1)) - np.linspace(-1, 1, 10) + np.outer(treated, effects)
    answers = pd.DataFrame(1 * (random.logistic(size=logits.shape) < logits)).add_prefix("i")
    data = ew.Responses(answers, persons=pd.DataFrame({"arm": np.array(["a", "b"])[treated]}))
    fit = ew.fit(data, "lltm", "1", item_residuals="arm")
    table = item_effects(fit, "arm b against a")
    assert (abs(table.estimate - effects) < 3 * table.se).all()
    assert table.attrs["sd"] == pytest.approx(effects.std(), abs=0.1)
    assert table.attrs["mean"]["upper"] == pytest.approx(fit.effects.upper.iloc[-1])
    plot = ew.ItemEffectsPlot(fit)
    assert control_names(plot) == ["item", "order"]
    click(plot.canvas.by_step[0], 0)
    assert plot.study.selected_item == table.item[table.estimate.idxmax()]


def test_an_occasions_effect_on_items_averages_to_the_change(film):
    fit = ew.fit(FILM, "rasch", dimensions="occasion", facets="occasion:item")
    (name,) = varying_effects(fit)
    assert name == "occasion after against before"
    assert item_effects(fit, name).estimate.mean() == pytest.approx(group_change(fit).estimate[1])
    assert "No effect differs" in ew.ItemEffectsPlot(film).frame.veil


def test_closing_a_plot_does_not_redraw_it(film):
    plot, draws = ew.VariancePlot(film), []
    plot.draw = lambda: draws.append(True)
    plot.close()
    assert not draws
