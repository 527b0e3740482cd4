"""Pins what the prose of lesson 13 says to what its code computes."""

import numpy as np
import pytest

import eirm_widgets as ew
from eirm_widgets.analysis.diagnostics.item_locations import step_table, thurstonian_thresholds
from eirm_widgets.analysis.repeated_studies.tally import run_studies
from eirm_widgets.course.sheets.lesson_13 import EXERCISES, HOMEWORK
from eirm_widgets.course.sheets.real_fits import estimates


@pytest.fixture
def run(worked):
    return worked("13")


def test_the_two_people(run):
    ana, ben = run.names.two.sum(axis=1)
    wle = run.names.tables["wle"]
    run.says(
        "the {:,} people who rated {} conspiracy".format(*run.names.answers.shape),
        f"Ana has {ana} points out of 60, and Ben has {ben}",
        "Ana's WLE is {:.2f} with a standard error of {:.2f}".format(*wle.loc[ana]),
        "Ben's is {:.2f} with {:.2f}".format(*wle.loc[ben]),
        f"from 30 to 31 is worth {wle['theta'].diff()[31]:.2f} logits",
        f"from 0 to 1 is worth {wle['theta'].diff()[1]:.2f}",
        f"happens to {np.isinf(run.names.pcm.scores(method='ml')['theta']).sum()} of these",
    )
    likelihood, theta = run.names.likelihood, run.names.theta
    assert (np.interp([-4, -2], theta, likelihood / likelihood.max()) > 0.1).all()


def test_information(run):
    pcm = run.names.pcm
    low = pcm.information(-2).set_index("item")["information"]
    curve = ew.test_information(pcm)
    assert 0 < curve["theta"][curve["se"].idxmin()] < 0.3
    assert run.names.by_hand == pytest.approx(ew.test_information(pcm, 0)["information"].item())
    run.says(
        f"q15 gives {low['q15']:.2f} and q3 only {low['q3']:.2f}",
        f"lowest, {curve['se'].min():.2f}, just above",
        "{:.2f} at the mean, {:.2f} at θ = −2 and {:.2f} at θ = 2".format(
            *ew.test_information(pcm, [0, -2, 2])["se"]
        ),
    )


def test_scores_and_reliability(run):
    names = run.names
    v, e = names.v, names.e
    assert v / (v + e) == pytest.approx(ew.reliability(names.pcm), abs=1e-3)
    whole, themes = names.reliabilities
    assert (1 - themes) / (1 - whole) == pytest.approx(1.5, abs=0.1)
    run.says(
        f"true θ have an SD of {names.simulated.persons['theta'].std():.2f}",
        f"EAP scores have {names.estimates['eap'].std():.2f}",
        f"WLE scores have {names.estimates['wle'].std():.2f}",
        f"where ours is {names.pcm.variance:.2f}",
        "at θ = 0 is {:.2f} in both".format(*names.groups["SE at θ = 0"]),
        f"falls from {whole:.2f} to {ew.reliability(names.alike):.2f}",
        f"reliability is {themes:.2f} and not {whole:.2f}",
        f"(σ² = {names.pcm.variance:.2f}), and the EAP reliability was {whole:.2f}",
        f"themes, the reliability was {themes:.2f}",
    )


def test_the_wright_map(run):
    pcm = run.names.pcm
    points, theta = thurstonian_thresholds(pcm), pcm.scores(method="wle")["theta"]
    assert min((theta < points.min()).mean(), (theta > points.max()).mean()) > 0.03
    assert np.flatnonzero(points[:, 0] < -1.6).tolist() == [14]
    assert (np.diff(step_table(pcm)) < 0).any(axis=1).sum() > 7


def test_fit(run):
    names = run.names
    table, infit = names.fit_table, names.fit_table["infit"]
    assert names.infit == pytest.approx(names.infits["wle"]["q1"])
    assert np.allclose(names.infits["rest"], 1, atol=0.03)
    assert (infit > 1.25).sum() == 1
    slopes = estimates(ew.fit(names.data, "gpcm"), "a")
    assert (slopes.idxmax(), slopes.idxmin()) == (infit.idxmin(), infit.idxmax())
    assert slopes.corr(infit) < -0.9
    run.says(
        f"An infit of {names.infit:.2f}",
        f"rejects {(table['p'] < 0.05).sum()} of the 15",
        f"{infit.idxmin()}, at {infit.min():.2f}, is steeper",
        f"ranged from {infit.min():.2f} to {infit.max():.2f}",
    )
    second = names.answers.loc[names.oddest.index[1]]
    aliens = names.data.items.query("theme == 'extraterrestrial'").index.tolist()
    assert second[second > 0].to_dict() == dict.fromkeys(aliens, 4)
    assert (names.answers.corr() > 0).all(axis=None)
    pairs = ew.residual_correlations(names.pcm, centre=True).stack().loc[lambda q3: q3 < 0.999]
    theme = names.data.items["theme"]
    within = [
        pairs.loc[items.index, items.index].min()
        for _, items in theme.groupby(theme, observed=True)
    ]
    assert sum(weakest > 0.15 for weakest in within) == 3
    run.says(
        "three of the five themes form blocks",
        "except {}, {} and {}".format(*aliens),
        "pair is {} with {}, at {:.2f}".format(*pairs.idxmax(), pairs.max()),
        f"reached {pairs.max():.2f}",
    )


def test_the_narrow_group_has_the_same_standard_error(run):
    ours, narrow = run.names.groups["SE at θ = 0"]
    assert narrow == pytest.approx(ours)


def test_copies_narrow_the_intervals_and_make_them_miss():
    once, thrice = (run_studies("copied_answers", 60, amount=n).iloc[0] for n in (1, 3))
    assert thrice.width < once.width
    assert [once.alarms, thrice.alarms] == pytest.approx([0.05, 0.25], abs=0.07)


def test_the_short_form(run):
    short = EXERCISES["fit_short_form"].right()
    assert short.data.items["theme"].is_unique
    largest = np.triu(ew.residual_correlations(short, centre=True), 1).max()
    run.says(f"is now {largest:.2f}", f"gives {ew.reliability(short):.2f}")


@pytest.mark.parametrize("seed", range(6))
def test_the_homework_has_one_noisy_item_and_one_dependent_pair(seed):
    pcm = ew.fit(HOMEWORK.simulate(seed), "pcm")
    infits = np.sort(ew.item_fit(pcm, s_x2=False)["infit"])
    q3 = np.sort(np.triu(ew.residual_correlations(pcm), 1), axis=None)
    assert infits[-1] - infits[-2] > 0.15
    assert q3[-1] - q3[-2] > 0.1
