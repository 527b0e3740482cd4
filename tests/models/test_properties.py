import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eirm_widgets as ew
from eirm_widgets.models.catalog import MODELS
from tests import plain

pytestmark = pytest.mark.parametrize("seed", range(3))
MIXED = (1, 2, 3, 3) * 3


def assert_same_fit(first, second):
    assert first.converged
    assert first.n_params == second.n_params
    assert first.deviance == pytest.approx(second.deviance, abs=1e-6)
    steps = [fit.steps.set_index(["item", "step"]).sort_index() for fit in (first, second)]
    assert_allclose(*steps, atol=1e-4)


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if model.design])
def test_the_order_of_items_and_persons_changes_nothing(seed, name):
    data = plain.problem(seed, missing=0.15 * seed)
    data = data.dichotomize() if MODELS[name].unsuitable(data) else data
    answers = data.answers.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2)
    shuffled = ew.Responses(answers, data.items.sample(frac=1, random_state=3))
    formula = "a + b + x" if MODELS[name].needs_formula else None
    assert_same_fit(ew.fit(data, name, formula), ew.fit(shuffled, name, formula))


def test_with_two_categories_the_models_coincide(seed):
    data = plain.problem(seed, (1,) * 12, missing=0.1)
    for name in ("pcm", "rsm"):
        assert_same_fit(ew.fit(data, name), ew.fit(data, "rasch"))
    for name in ("lrsm", "mfrm", "lpcm"):
        assert_same_fit(ew.fit(data, name, "b + x"), ew.fit(data, "lltm", "b + x"))


@pytest.mark.parametrize("name", ["lpcm", "mfrm"])
@pytest.mark.parametrize("formula", ["item", "0 + item"])
def test_one_indicator_per_item_is_the_pcm(seed, name, formula):
    data = plain.problem(seed, (3, *MIXED), missing=0.1)
    assert_same_fit(ew.fit(data, name, formula), ew.fit(data, "pcm"))


@pytest.mark.parametrize("formula", ["(a + b + x) * step", "a:step + b:step + x:step"])
def test_an_lrsm_crossed_with_step_is_the_lpcm(seed, formula):
    data = plain.problem(seed, (3,) * 12)
    assert_same_fit(ew.fit(data, "lrsm", formula), ew.fit(data, "lpcm", "a + b + x"))


@pytest.mark.parametrize("name", ["lrsm", "mfrm", "lpcm"])
def test_recoding_leaves_the_fit_alone(seed, name):
    data = plain.problem(seed)
    items = data.items
    items["b"] = items["b"].cat.reorder_categories(["r", "p", "q"])
    items["a"] = (items["a"] == "no") * 1
    items["x"] = 1e9 + 1e4 * items["x"]
    expected = ew.fit(data, name, "a * b + x")
    assert_same_fit(ew.fit(data.with_items(items), name, "a * b + x"), expected)
    for formula in ("a:b + x", "0 + a:b + x", "x + a / b"):
        assert_same_fit(ew.fit(data, name, formula), expected)


def test_a_fits_design_is_a_custom_design(seed):
    data = plain.problem(seed, MIXED)
    fit = ew.fit(data, "mfrm", "a + x")
    custom = ew.fit(data, "custom", design=fit.design.sample(frac=1, random_state=seed))
    assert_same_fit(custom, fit)
    assert_allclose(custom.effects.estimate, fit.effects.estimate, atol=1e-6)
    assert_allclose(fit.design @ fit.effects.estimate.to_numpy(), fit.steps.difficulty)


def test_a_contrast_is_the_effect_under_another_reference(seed):
    data = plain.problem(seed)
    items = data.items.assign(b=pd.Categorical(data.items["b"], ["q", "r", "p"]))
    fit, other = ew.fit(data, "mfrm", "b"), ew.fit(data.with_items(items), "mfrm", "b")
    found = fit.contrast({"r": 1, "q": -1})
    expected = other.effects.set_index("level").loc["r", found.index]
    assert_allclose(found, expected.astype(float), atol=1e-5)
    assert_allclose(fit.test("b"), other.test("b"), rtol=1e-5)


def test_a_wald_test_is_near_the_likelihood_ratio(seed):
    data = ew.simulate(ew.fit(plain.problem(seed), "lrsm", "a"), 4000, seed=seed)
    small, large = ew.fit(data, "lrsm", "a"), ew.fit(data, "lrsm", "a + b")
    ratio = ew.compare(small, large).tests.iloc[0]
    assert_allclose(large.test("b"), ratio[["chi2", "df", "p"]].astype(float), atol=0.01)


def test_curves_cross_at_the_steps_and_information_is_their_slope(seed):
    fit = ew.fit(plain.problem(seed, MIXED), "pcm")
    for row in fit.steps.itertuples():
        chances = fit.item_probabilities(row.item, row.difficulty)[0]
        assert chances[row.step - 1] == pytest.approx(chances[row.step])
    table = fit.probabilities([0.3 - 1e-5, 0.3 + 1e-5])
    table["score"] = table.category * table.probability
    expected = table.groupby(["theta", "item"], sort=False).score.sum().to_numpy().reshape(2, -1)
    assert_allclose(fit.information(0.3).information, np.diff(expected, axis=0)[0] / 2e-5)
