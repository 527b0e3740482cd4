import numpy as np
import pandas as pd
import pytest

import eirm_widgets as ew
from scripts import simulate_carbon_cycle
from tests.reference import PAPER

CARBON = PAPER["carbon_cycle"]
NEW = {"process": "CR", "progress": "MA", "format": "YN"}


def effects(*rows):
    return pd.DataFrame(rows, columns=["term", "level", "step", "estimate"])


def test_the_papers_three_worked_examples():
    mfrm, lpcm = (ew.load_model("carbon_cycle", model) for model in ("mfrm", "lpcm"))
    found = [
        mfrm.steps.set_index(["item", "step"]).difficulty["BODYTEMP", 2],
        lpcm.steps.set_index(["item", "step"]).difficulty["BODYTEMP", 2],
        lpcm.predict(NEW).difficulty[0],
    ]
    assert found == pytest.approx(list(CARBON["worked_examples"].values()))


@pytest.mark.parametrize(("model", "count"), [("pcm", 27), ("mfrm", 21), ("lpcm", 15)])
def test_the_papers_parameter_counts_and_tables(model, count):
    data = ew.load_dataset("carbon_cycle")
    assert ew.fit(data, model, None if model == "pcm" else data.published_formula).n_params == count
    if model != "pcm":
        published = ew.load_model("carbon_cycle", model)
        assert (published.n_params, published.variance) == (count, CARBON[model]["variance"])
        printed = list(CARBON[model]["effects"].values())
        assert published.effects[["estimate", "se"]].to_numpy().tolist() == printed


def test_without_a_covariance_there_is_no_interval_and_it_says_why():
    model = ew.load_model("carbon_cycle", "lpcm")
    table = model.predict(NEW)
    assert table[["se", "lower", "upper"]].isna().all(axis=None)
    assert model.steps["se"].isna().all()
    assert "covariance of the effects" in table.attrs["notes"][0]
    with pytest.warns(UserWarning, match="extrapolation"):
        model.predict(NEW | {"progress": "LS", "format": "MC"})
    with pytest.raises(ew.InputError, match="'XX'"):
        model.predict(NEW | {"format": "XX"})


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        ("lltm", "mode * length + behavior"),
        ("lrsm", "0 + behavior + mode + mode:step"),
        ("mfrm", "mode * behavior"),
        ("lpcm", "length + mode * situation"),
    ],
)
def test_a_fits_own_effects_give_its_steps_and_predictions(model, formula):
    data = ew.load_dataset("verbal_aggression")
    data = data.with_items(data.items.assign(length=np.arange(24) % 5))
    fit = ew.fit(data.dichotomize() if model == "lltm" else data, model, formula)
    built = ew.from_effects(fit.effects, model, data.items, covariance=fit.covariance)
    assert built.n_params == fit.n_params
    pd.testing.assert_frame_equal(built.steps, fit.steps, check_dtype=False)
    curves = built.probabilities([-1, 2]), fit.probabilities([-1, 2])
    pd.testing.assert_frame_equal(*curves, check_dtype=False)
    expected = fit.predict(data.items).difficulty.to_numpy()
    assert built.predict(data.items).difficulty.to_numpy() == pytest.approx(expected)

    full = fit.with_residuals
    given = {"covariance": full.covariance, "residual_variance": fit.unexplained}
    complete = ew.from_effects(full.effects, model, data.items, **given)
    pd.testing.assert_frame_equal(complete.predict(data.items), full.predict(data.items))


def test_a_table_typed_from_a_paper_needs_no_items():
    table = effects(
        ("(Intercept)", "", "", "−0.5"),
        ("format", "open", "", "1"),
        ("words", "", "", "0.1"),
        *[("step", "", step, tau) for step, tau in enumerate([-1, 0.33, 0.68], 1)],
    )
    model = ew.from_effects(
        table, "lrsm", reference={"format": "closed"}, categories=["a", "b", "c", "d"]
    )
    steps = model.predict({"format": "closed", "words": 20}).difficulty
    assert (steps.tolist(), model.n_params) == (pytest.approx([0.5, 1.83, 2.17]), 6)
    assert ew.design_item(model, {"format": "open", "words": 1}).similar.empty
    assert ew.find_items(model, 0.6, fixed={"words": 1}).format.tolist() == ["open", "closed"]
    with pytest.raises(ew.InputError, match="lists no items"):
        _ = model.steps
    with pytest.raises(ew.InputError, match="may or may not"):
        ew.from_effects(table, "lrsm", reference={"format": "closed"})


ITEMS = pd.DataFrame({"item": ["x", "y", "z"], "kind": ["a", "b", "c"]})
B, C = ("kind", "b", None, 1), ("kind", "c", None, 2)


@pytest.mark.parametrize(
    ("rows", "model", "keywords", "message"),
    [
        ([B], "lltm", {}, "'a', 'c' of 'kind' have no effect"),
        ([B, C, B], "lltm", {}, "twice"),
        ([B, ("kind", "c", None, "n/a")], "lltm", {}, r"kind\[c\]' is not a finite"),
        ([B, C, ("size", None, None, 1)], "lltm", {}, "no column 'size'"),
        ([B, C], "lltm", {"items": None}, "reference level of 'kind'"),
        ([B, C], "lltm", {"categories": [0, 1, 2]}, "for 2 categories"),
        ([B, C], "lpcm", {}, "needs a step"),
        ([("kind", "b", 1, 0), ("kind", "b", 2, 0), ("kind", "c", 1, 0)], "lpcm", {}, "c, step 2"),
        ([B, C], "mfrm", {}, "deviations of 'x'"),
        ([B, C], "lrsm", {}, "step deviations"),
        ([B, C], "pcm", {}, "LLTM"),
        ([B, C], "lltm", {"variance": -1}, "variance must be"),
        ([B, C], "lltm", {"covariance": [[1, 2], [2, 1]]}, "symmetric 2 × 2"),
    ],
)
def test_a_faulty_table_is_refused_by_name(rows, model, keywords, message):
    with pytest.raises(ew.InputError, match=message):
        ew.from_effects(effects(*rows), model, **{"items": ITEMS} | keywords)


def test_answers_simulated_from_it_give_its_effects_back():
    model = ew.load_model("carbon_cycle", "lpcm")
    data = ew.simulate(model, 20_000, seed=1)
    fit = ew.fit(data, "lpcm", "process + progress + format")
    assert (abs(fit.effects.estimate - model.estimates) < 4 * fit.effects.se).all()
    assert fit.variance == pytest.approx(0.78, abs=0.04)
    assert data.simulated


def test_the_bundled_answers_are_the_scripts_and_misfit_as_the_real_ones_did():
    data = ew.load_dataset("carbon_cycle")
    assert data.same_answers(simulate_carbon_cycle.answers(0.654))
    counts = data.answers.count(axis=1)
    assert (len(counts), counts.min(), round(counts.mean())) == (1157, 3, 6)
    for model, within in [("mfrm", 0.01), ("lpcm", 0.1)]:
        printed = CARBON[model]["deviance"] - CARBON["pcm"]["deviance"]
        assert simulate_carbon_cycle.chi2(data, model) == pytest.approx(printed, rel=within)


def test_they_are_called_simulated_wherever_they_appear():
    data = ew.load_dataset("carbon_cycle")
    workbench = ew.Workbench(data)
    fit = workbench.study.fit
    shown = [data, data.dichotomize(), fit, ew.design_item(fit, NEW)]
    texts = [text for each in shown for text in (repr(each), each._repr_html_())]
    assert all(
        "simulated" in text for text in [*texts, workbench.tabs.caption, workbench.study.status]
    )
