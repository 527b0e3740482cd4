"""Pins what the prose of lesson 07 says to what its code computes."""

import numpy as np
import pytest

import eirm_widgets as ew
from eirm_widgets.analysis.repeated_studies.tally import run_studies
from eirm_widgets.course.sheets.lesson_07 import EXERCISES, HOMEWORK, SAME_DESIGN
from eirm_widgets.course.sheets.science_tasks import TASK_FORMULA, TASK_LEVELS


@pytest.fixture
def run(worked):
    return worked("07")


def test_the_pair_of_items(run):
    shout, curse = run.names.counts.to_numpy()
    first, second = (curse / shout)[3:]
    assert (curse > shout)[:3].tolist() == [False, True, True]
    run.says(f"is {first:.1f} times as large, and the second only {second:.1f} times")


def test_an_easier_first_step_raises_yes(run):
    odds = np.exp(-np.cumsum([[0, 0, 1], [0, -2, 1]], axis=1))
    run.says("goes from {:.2f} to {:.2f}".format(*odds[:, 2] / odds.sum(axis=1)))
    assert EXERCISES["one_step"].right() == "It rises."


def test_the_effects(run):
    omega, se, lpcm = run.names.omega, run.names.se, run.names.lpcm
    for (level, step), estimate in omega.stack().items():
        assert lpcm.contrast({(level, step): 1})["estimate"] == pytest.approx(estimate)
    assert np.array_equal(EXERCISES["design"].right(run.names.X.to_numpy(), 2), lpcm.design)
    assert run.names.properties.loc[SAME_DESIGN].tolist() == ["Do", "Other", "Scold"]
    assert lpcm.effects.p.max() < 0.001
    curse = omega.loc["Curse"]
    run.says(
        f"agree to within {np.ceil(100 * np.abs(omega - run.names.by_hand).max(axis=None)) / 100}",
        f"*no* {-curse[1]:.2f} logits easier",
        f"*perhaps* {-curse[2]:.2f} logits easier",
        *(f"step {m} (ω = {curse[m]:.2f}, SE = {se.loc['Curse', m]:.2f})" for m in (1, 2)),
        f"{lpcm.deviance:.1f}, with {lpcm.n_params} parameters (σ² = {lpcm.variance:.2f})",
    )


def test_the_differences(run):
    plain, cautious = run.names.differences(run.names.lpcm), run.names.cautious
    assert run.names.covariance.iloc[0, 1] < 0
    assert 5 < plain.estimate.Curse / plain.se.Curse < 6
    run.says(
        f"opens the gap by {plain.estimate.Curse:.2f}",
        f"narrows the gap by {-plain.estimate.Other:.2f}",
        f"was {plain.estimate.Curse:.2f} (SE = {plain.se.Curse:.2f})",
        f"and {cautious.estimate.Curse:.2f} (SE = {cautious.se.Curse:.2f})",
        f"by step (*p* = {plain.p.Do:.2f})".replace("0.", "."),
    )
    assert plain.query("p < 0.05").index.tolist() == ["Other", "Curse", "Scold"]
    assert cautious.query("p < 0.05").index.tolist() == ["Other", "Curse"]
    assert (cautious.se < 1.1 * plain.se).all()
    residuals = run.names.lpcm.with_residuals.residual_variance.to_numpy()
    assert residuals[0, 1] > 0.9 * np.sqrt(residuals.diagonal().prod())


def test_the_series(run):
    table, series = run.names.compared, run.names.series
    gain, cost = table.deviance.LRSM - table.deviance, table.n_params - table.n_params.LRSM
    assert gain["all freed"] == pytest.approx(gain.LPCM)
    assert 2 * cost["one freed"] == cost.LPCM
    assert len(ew.compare(*series.values()).tests) == 14  # every pair but the two that are equal
    run.says(
        f"gains {gain['one freed']:.1f} of the {gain.LPCM:.1f} points",
        f"χ²({cost.LPCM}) = {gain.LPCM:.1f}",
    )


def test_the_broken_models(run):
    assert EXERCISES["hedging"].right() == "About zero."
    effects, hedgers = run.names.effects, run.names.hedgers
    assert effects["mfrm"].p.item() > 0.05
    assert np.allclose(effects["lpcm"].estimate, [-0.6, 0.6], atol=0.05)
    assert ew.compare(ew.fit(hedgers, "mfrm", "mode"), ew.fit(hedgers, "pcm")).tests.p[0] > 0.05


def test_step_residuals_raise_false_alarms():
    plain = run_studies("step_residuals", 100, analyses=["LPCM"]).loc["LPCM"]
    # Two means of 12 gaps, each the difference of two residuals, and a little sampling error.
    assert plain.sd == pytest.approx(0.3 * np.sqrt(2) * np.sqrt(2 / 12), rel=0.2)
    assert 0.4 < plain.alarms < 0.65
    assert (
        run_studies("step_residuals", 20, analyses=["LPCM with item residuals"]).alarms.item()
        < 0.15
    )


def test_the_colleagues_theory(run):
    test = ew.compare(EXERCISES["fit_theory"].right(), run.names.lpcm).tests.iloc[0]
    run.says(f"χ²({test.df}) = {test.chi2:.1f}, *p* = {test.p:.2f}".replace("0.", "."))


def test_with_mixed_formats_the_lpcm_is_not_nested_in_the_mfrm(run):
    lpcm, mfrm, _ = run.names.models
    assert EXERCISES["mixed_formats"].right() == "No, it need not."
    assert run.names.on_mixed.tests.general.tolist() == ["PCM", "PCM"]
    run.says(
        f"LPCM has {lpcm.n_params} parameters, and the MFRM has {mfrm.n_params}",
        f"by {mfrm.deviance - lpcm.deviance:.1f}, with {mfrm.n_params - lpcm.n_params} fewer",
    )


def test_the_homework_accepts_work_from_rounded_tables():
    for student in range(10):
        data = HOMEWORK.data("07", str(student), 0)
        lpcm = ew.fit(data, "lpcm", TASK_FORMULA)
        first, second = (round(lpcm.contrast({("Novel", m): 1}).estimate, 2) for m in (1, 2))
        se = lpcm.contrast({("Novel", 2): 1, ("Novel", 1): -1}).se
        now = HOMEWORK.questions["lower_limit"]
        _, earlier = now.replaces
        assert now.accepts(f"{second - first - 1.96 * round(se, 2):.2f}", now.right(data))
        assert earlier.accepts(f"{(second - first) / round(se, 3):.2f}", earlier.right(data))


def test_the_homeworks_property_is_the_only_one_that_needs_freeing():
    for student in range(15):
        data = HOMEWORK.data("07", str(student), 0)
        full = ew.fit(data, "lrsm", f"({TASK_FORMULA}) * step")
        needed = [name for name in TASK_LEVELS if full.test(f"{name}:step")["p"] < 1e-5]
        assert needed == [HOMEWORK.questions["freed"].right(data)]
