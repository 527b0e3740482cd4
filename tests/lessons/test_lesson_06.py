"""Pins what the prose of lesson 06 says to what its code computes."""

import numpy as np
import pytest

import eirm_widgets as ew
from eirm_widgets.analysis.repeated_studies.tally import run_studies
from eirm_widgets.course.sheets.lesson_06 import EXERCISES, HOMEWORK
from eirm_widgets.course.sheets.real_fits import aggression
from eirm_widgets.course.sheets.science_tasks import TASK_FORMULA
from tests.reference import PAPER


@pytest.fixture
def run(worked):
    return worked("06")


def test_the_four_items(run):
    counts = run.names.counts
    assert counts["yes"].is_monotonic_decreasing
    assert counts["yes"].diff().idxmin() == "S1DoShout"
    run.says(f"only {counts.loc['S3DoShout', 'yes']} students said *yes* to S3DoShout")
    assert set(run.names.properties.value_counts()) == {2}


def test_no_and_yes_are_equally_likely_at_the_location(run):
    for item, location in run.names.beta.items():
        no, _, yes = run.names.pcm.item_probabilities(item, location)[0]
        assert no == pytest.approx(yes)


def test_the_effects(run):
    gamma, mfrm = run.names.gamma, run.names.mfrm
    assert gamma["level"].tolist()[1:] == gamma.index.tolist()[1:]
    assert np.abs(gamma["estimate"] - run.names.by_hand).max() < 0.03
    size = gamma["estimate"].abs()
    run.says(
        f"Doing is {size.Do:.2f} logits harder",
        f"an item is {size.Other:.2f} logits easier",
        f"Cursing is {size.Curse:.2f} logits easier than shouting, and scolding {size.Scold:.2f}",
        f"deviance was {mfrm.deviance:.1f}, with {mfrm.n_params} parameters",
        f"spends {(mfrm.effects.kind == 'deviation').sum()} of its {mfrm.n_params} parameters",
        *(f"(γ = {row.estimate:.2f}, SE = {row.se:.2f})" for row in gamma[1:].itertuples()),
    )


def test_the_variance_shrinks(run):
    pcm, mfrm = run.names.pcm.variance, run.names.mfrm.variance
    less, none = (ew.fit(run.names.data, "mfrm", f).variance for f in ("mode + situation", "1"))
    carbon = PAPER["carbon_cycle"]
    run.says(
        f"σ² is {pcm:.2f} in the PCM and {mfrm:.2f} with all three",
        f"to {less:.2f} without `behavior`, and to {none:.2f} with no property",
        f"was {mfrm:.2f}, against {pcm:.2f}",
        f"from {carbon['pcm']['variance']} in the PCM to {carbon['mfrm']['variance']} in the MFRM",
    )
    assert EXERCISES["variance"].right() == "It falls."


def test_unexplained_difficulty_contracts_the_scale_unless_it_is_modelled(run):
    plain, with_residuals = run_studies("location_residuals", 15)["mean"]
    run.says(f"finds only about {plain:.1f}")
    assert with_residuals == pytest.approx(1, abs=0.05)


def test_the_deviations_bend(run):
    free, built = run.names.bent.to_numpy()
    assert built.mean() < free.mean()
    assert free[0] < free[1]
    assert built[0] > built[1] + 1


def test_the_interaction_and_the_wider_errors(run):
    crossed, exercise = aggression("mfrm", "mode:behavior"), EXERCISES["interaction"]
    shout = crossed.contrast({"Do": 1})["estimate"]
    assert f"by {run.names.mfrm.deviance - crossed.deviance:.1f}," in exercise.explanation
    run.says(f"{shout:.2f} logits for shouting")
    assert (shout + crossed.effects.query("term == 'mode:behavior'").estimate < shout / 2).all()
    assert crossed.test("mode:behavior")["p"] < 0.001
    p = crossed.with_residuals.test("mode:behavior")["p"]
    wider = run.names.wider[1:]
    run.says(
        f"gives *p* = {p:.2f}".replace("0.", "."),
        f"between {wider.se.min():.2f} and {wider.se.max():.2f}",
    )
    assert ((wider.se / run.names.gamma.se[1:]).round() == 3).all()
    assert wider.p.max() < 0.01


def test_the_homeworks_farthest_task_stands_out():
    for student in range(6):
        data = HOMEWORK.data("06", str(student), 0)
        free, built = ew.fit(data, "pcm"), ew.fit(data, "mfrm", TASK_FORMULA)
        gaps = (free.step_difficulties - built.step_difficulties).reshape(-1, 2).mean(axis=1)
        second, first = np.sort(np.abs(gaps))[-2:]
        assert first > second + 0.2
