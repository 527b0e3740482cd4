"""Pins what the prose of lesson 12 says to what its code computes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2

import eirm_widgets as ew
from eirm_widgets.analysis.repeated_studies.tally import run_studies
from eirm_widgets.course.sheets.lesson_12 import EXERCISES, HOMEWORK
from eirm_widgets.course.sheets.real_fits import estimates


@pytest.fixture
def run(worked):
    return worked("12")


def test_the_three_levels(run):
    names = run.names
    means = names.who_chose("item26")["mean_rest"]
    assert means[[2, 4]].round().tolist() == [16, 16]
    assert means[[1, 3]].max() < 13
    blank = names.options.isna().mean(axis=None)
    run.says(
        "answers of {} students to a grade 12 science test of {} items".format(
            *names.options.shape
        ),
        f"the key got {means[5]:.1f} of the other 31",
        f"Only {blank:.1%} of these",
        f"blanks ({blank:.1%})",
    )


def test_guessing(run):
    two, three = run.names.two, run.names.three
    guessing = estimates(three, "g")
    assert three.aic < two.aic
    assert two.bic < three.bic
    assert (estimates(three, "a") > 10).sum() == 1
    assert "runs away" in three.notes[-1]
    curves = [fit.item_probabilities("item20", np.linspace(-1.5, 2, 20)) for fit in (two, three)]
    assert_allclose(*curves, atol=0.06)
    run.says(f"exactly 0 for {(guessing == 0).sum()} items", f"other of {guessing['item20']:.2f}")


def test_guessing_flattens_a_hard_item():
    means = [run_studies("guessing", 15, amount=chance)["mean"].item() for chance in (0.2, 0)]
    assert means == pytest.approx([0.5, 1], abs=0.1)


def test_the_nominal_model(run):
    nrm = run.names.nrm
    slopes = run.names.parameters_of(nrm, "item26")["estimate"][:5]
    assert slopes["a5"] - 1 > slopes[["a2", "a4"]].max()
    assert slopes[["a2", "a4"]].min() - 1 > slopes[["a1", "a3"]].max()
    assert slopes.sum() == pytest.approx(0, abs=1e-9)
    run.says(f"positive slope, {slopes['a4']:.2f}")
    assert 5 < nrm.item_probabilities("item26", np.linspace(-3, 3, 31))[:, 3].argmax() < 25


def test_just_one_key_is_beaten_among_the_ablest(run):
    names = run.names
    keys = names.data.items["key"]
    for theta in (2, 3, 4):
        best = [names.nrm.item_probabilities(item, theta).argmax() + 1 for item in keys.index]
        assert keys.index[keys != best].tolist() == [names.suspect] == ["item32"]
    assert names.nrm.item_probabilities("item6", 0).argmax() + 1 != keys["item6"]
    table = names.who_chose("item32")
    assert table["students"].idxmax() == table["mean_rest"].idxmax() == names.steepest == 3
    assert table["mean_rest"][3] - table["mean_rest"][5] < 1
    slope, se = names.parameters_of(names.two, "item32").loc["a"]
    assert slope < se
    run.says(f"its slope is {slope:.2f}", f"the slope is {names.slope:.2f}")


def test_the_nominal_model_ignores_which_key_is_given(run):
    mended = ew.fit(run.names.data.with_items(run.names.items), "nrm")
    assert mended.deviance == pytest.approx(run.names.nrm.deviance, abs=0.01)


def test_the_nested_model(run):
    names = run.names
    two, nested = names.two, names.nested
    assert_allclose(names.by_hand, nested.item_probabilities("item26", -1.5)[0])
    with pytest.raises(ew.InputError, match="different answers"):
        ew.compare(two, nested)
    statistic, df = names.blind - nested.deviance, nested.n_params - two.n_params - 32 * 3
    assert chi2.sf(statistic, df) < 0.001
    gain, theta = 1 - nested.scores()["se"] / two.scores()["se"], two.scores()["theta"]
    assert gain[theta < -1].mean() > 3 * gain[theta > 1].mean()
    run.says(
        f"AIC of {two.aic:.0f}, and the nested logit model one of {nested.aic:.0f}",
        f"near its {df} degrees of freedom, and we have {statistic:.1f}",
        f"χ²({df}) = {statistic:.1f}",
        f"estimated {nested.n_params} of them",
        f"({nested.n_params} parameters)",
    )


def test_blanks_hardly_matter(run):
    change = estimates(EXERCISES["fit_omitted"].right(), "a") - estimates(run.names.two, "a")
    run.says(f"by more than {np.ceil(100 * change.abs().max()) / 100}")


def test_the_break(run):
    names = run.names
    plain, meaningful, shuffled = names.trials.values()
    wrong = (names.scored.answers["item11"] == 0).sum()
    assert "runs away for 'item11'" in names.nested.notes[0]
    lone = names.who_chose("item11").loc[5]
    assert lone["students"] == 1
    assert lone["mean_rest"] < 6
    assert names.parameters_of(names.nested, "item11").loc["a5", "estimate"] < -10
    assert all(own["actual"] > own["claimed"] for own in names.trials.values())
    assert shuffled["claimed"] < plain["claimed"]
    assert shuffled["actual"] > plain["actual"]
    run.says(
        f"Only {wrong} students got item11 wrong",
        f"had only {wrong} wrong answers",
        f"actual error falls from {plain['actual']:.2f} to {meaningful['actual']:.2f}",
        f"from {plain['claimed']:.2f} to {meaningful['claimed']:.2f}",
        f"still falls, to {shuffled['claimed']:.2f}",
        f"*rises*, to {shuffled['actual']:.2f}",
        f"θ = −1 from {plain['actual']:.2f} to {meaningful['actual']:.2f}",
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_homework_has_one_wrong_key_and_a_clear_order_of_options(seed):
    data = HOMEWORK.simulate(seed)
    slopes = ew.fit(data, "nrm").parameters["estimate"].to_numpy().reshape(12, 8)[:, :4]
    assert (slopes.argmax(axis=1) != data.keys).sum() == 1
    assert np.diff(np.sort(slopes))[:, 1:].min() > 0.3
    assert (estimates(ew.fit(data.scored(), "2pl"), "a") < 0).sum() == 1
