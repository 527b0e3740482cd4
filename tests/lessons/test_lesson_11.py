"""Pins what the prose of lesson 11 says to what its code computes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm

import eirm_widgets as ew
from eirm_widgets.analysis.repeated_studies.tally import run_studies
from eirm_widgets.course.sheets.lesson_11 import EXERCISES, HOMEWORK
from eirm_widgets.course.sheets.real_fits import estimates


@pytest.fixture
def run(worked):
    return worked("11")


def test_the_two_statements(run):
    names = run.names
    rise = names.means.loc[5] - names.means.loc[1]
    run.says(
        "{:,} people rated {} conspiracy".format(*names.data.answers.shape),
        *(f"**{item}.** {names.data.items.loc[item, 'text']}" for item in ("q10", "q12")),
        f"rises by {rise['q12']:.1f} points on q12, and by only {rise['q10']:.1f} on q10",
        f"σ² = {names.pcm.variance:.2f}",
    )


def test_normal_categories_give_the_gpcm_with_the_gap_over_the_variance():
    theta, gap, variance = np.linspace(-2, 2, 5)[:, None], 0.6, 0.5
    logs = np.log([0.2, 0.5, 0.3]) + norm.logpdf(theta, gap * np.arange(3), variance**0.5)
    assert_allclose(np.diff(np.diff(logs), axis=0), gap / variance)


def test_the_slopes(run):
    names = run.names
    slopes, by_hand = names.slopes, np.array(names.by_hand)
    assert (by_hand < slopes).all()
    errors = names.by_item(names.gpcm, "se")["a"]
    assert ((slopes - names.pcm.variance**0.5).abs() / errors)[["q10", "q12"]].min() > 8
    assert_allclose(names.chances, names.gpcm.item_probabilities("q12", 0.5)[0])
    run.says(
        f"correlate at {np.corrcoef(by_hand, slopes)[0, 1]:.2f}",
        f"from {slopes.min():.2f} for {slopes.idxmin()} "
        f"to {slopes.max():.2f} for {slopes.idxmax()}",
    )
    solution = " ".join(EXERCISES["same_total"].solution.split())
    assert f"by {slopes['q12']:.2f}, and Ana's by {slopes['q10']:.2f}" in solution


def test_the_true_theta_takes_the_rough_slope_only_part_of_the_way(run):
    data = ew.simulate(run.names.gpcm, 20_000, seed=2)
    for item in ("q10", "q12"):
        gap, start = np.polyfit(data.answers[item], data.persons["theta"], 1)
        within = np.var(data.persons["theta"] - start - gap * data.answers[item])
        assert run.names.rough_slope(item) < gap / within < run.names.slopes[item]


def test_the_weighted_total_is_sufficient_and_the_plain_one_is_not(run):
    theta, answers = run.names.theta, run.names.answers
    assert np.diff(theta.iloc[np.argsort(answers @ run.names.slopes)]).min() > -1e-9
    by_total = theta.groupby(answers.sum(axis=1))
    assert by_total.min()[31] < by_total.max()[30]
    run.says(f"total of 30 get anything from {by_total.min()[30]:.2f} to {by_total.max()[30]:.2f}")
    easier = [run.names.gpcm.item_probabilities(item, [-1, 2]) for item in ("q10", "q12")]
    assert np.sign(np.subtract(*easier) @ np.arange(5)).tolist() == [1, -1]


def test_the_graded_model(run):
    names = run.names
    low, high = expit([3, -1])
    run.says(
        f"| 0 | 1 | {low:.2f} | {1 - low:.2f} |",
        f"| 1 | expit(3) = {low:.2f} | {high:.2f} | {low - high:.2f} |",
        f"| 2 | expit(−1) = {high:.2f} | 0 | {high:.2f} |",
    )
    table = names.by_item(names.grm)
    assert table.index[table["b4"] < 0].tolist() == ["q15"]
    assert (
        f"{table.loc['q15', 'b4']:.2f}".replace("-", "−") in EXERCISES["widely_believed"].solution
    )
    assert table.loc[table["b4"].nsmallest(2).index[1], "b3"] < 0
    assert (np.diff(names.by_item(names.gpcm).loc["q10", "b1":"b3"]) < 0).all()
    assert names.ratios.min() > 1.5
    assert names.wrong_model.aic - names.true_model.aic > 500
    run.says(
        f"on average {(table['a'] / names.slopes).mean():.1f} times",
        f"are {names.ratios.mean():.1f} times as large",
    )


def test_the_comparison_and_the_report(run):
    names = run.names
    (test,) = names.comparison.tests.itertuples()
    table, errors = names.by_item(names.grm), names.by_item(names.grm, "se")["a"]
    flat, steep = table["a"].idxmin(), table["a"].idxmax()
    assert test.p < 0.001
    assert names.scores.corr().min(axis=None) > 0.99
    assert names.gpcm.n_params == names.grm.n_params
    run.says(
        f"has {test.df} parameters fewer",
        f"χ² = {test.chi2:.1f}",
        f"χ²({test.df}) = {test.chi2:.1f}",
        f"to the GPCM by {names.gpcm.aic - names.grm.aic:.0f}",
        f"({names.grm.aic:.0f} against {names.gpcm.aic:.0f}, both with {names.grm.n_params}",
        f"from {table['a'][flat]:.2f} (SE = {errors[flat]:.2f}) "
        f"to {table['a'][steep]:.2f} (SE = {errors[steep]:.2f})",
        f"from {table['b1'].min():.2f} to {table['b4'].max():.2f}",
    )


def test_a_repeated_item():
    repeated, dropped = run_studies("repeated_item", 8)["mean"]
    assert repeated > 5
    assert dropped == pytest.approx(1, abs=0.1)


def test_the_steepest_real_item_has_near_twins(run):
    data = run.names.data
    assert data.items.loc[["q2", "q7", "q12"], "text"].str.contains("small.* group").all()
    alone = estimates(EXERCISES["fit_without"].right(), "a")
    run.says(f"falls from {run.names.slopes['q12']:.2f} to {alone['q12']:.2f}")
    assert (alone - run.names.slopes).idxmin() == "q12"


@pytest.mark.parametrize("seed", range(6))
def test_the_homework_has_one_reversed_item_and_one_weak_one(seed):
    slopes = np.sort(estimates(ew.fit(HOMEWORK.simulate(seed), "grm"), "a"))
    assert slopes[0] < -1
    assert 0 < slopes[1] < slopes[2] - 0.3
