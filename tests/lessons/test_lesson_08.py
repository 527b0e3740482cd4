"""Pins what the prose of lesson 08 says to what its code computes, and both to the paper."""

import numpy as np
import pytest

import eirm_widgets as ew
from eirm_widgets.analysis.repeated_studies.tally import run_studies
from eirm_widgets.course.sheets.lesson_08 import EXERCISES, HOMEWORK, OFFERED
from eirm_widgets.course.sheets.real_fits import aggression
from tests.reference import PAPER

STUDY = PAPER["verbal_aggression"]


@pytest.fixture
def run(worked):
    return worked("08")


def test_the_shipped_values_are_the_papers():
    for model, row in ew.load_published("table_7").iterrows():
        assert row.to_dict() == {name: STUDY[model.lower()][name] for name in row.index}
    for name, values in [
        ("table_8", STUDY["mfrm"]["effects"]),
        ("table_9", STUDY["lpcm"]["effects"]),
        ("lr_tests", STUDY["lr_tests"]),
        ("correlations", STUDY["step_correlations"]),
    ]:
        assert ew.load_published(name).squeeze().to_numpy().tolist() == list(values.values())


def test_an_unknown_table_is_refused_with_the_choices():
    with pytest.raises(ew.InputError, match="table_7"):
        ew.load_published("table_1")


@pytest.mark.parametrize(
    ("name", "within"),
    [
        ("our_table_7", 0.011),
        ("our_table_8", 0.01),
        ("our_table_9", 0.01),
        ("tests", 0.011),
        ("correlations", 0.002),
    ],
)
def test_our_tables_match_the_printed_ones(run, name, within):
    table = getattr(run.names, name)
    assert np.allclose(table["ours"], table["printed"], rtol=0, atol=within)


def test_the_first_item(run):
    counts = run.names.counts
    assert (counts.loc["PCM"] - counts.loc["observed"]).abs().max() <= 2
    assert (counts.loc[["MFRM", "LPCM"], "no"] > counts.loc["observed", "no"] + 15).all()


def test_the_likelihood_ratios(run):
    mfrm, lpcm, between = run.names.comparison.tests.itertuples()
    run.says(
        f"saves {lpcm.df} parameters, and its deviance is higher by {lpcm.chi2:.1f}",
        f"LPCM's {lpcm.chi2:.1f} points, {mfrm.chi2:.1f} are lost",
        f"only {between.chi2:.1f} more",
        *(f"χ²({test.df}) = {test.chi2:.1f}" for test in (mfrm, lpcm, between)),
        f"*p* = {between.p:.3f}".replace("0.", "."),
    )
    assert lpcm.p < 1e-20
    if_true = run_studies("step_residuals_test", 50).iloc[0]
    assert if_true["mean"] == pytest.approx(20, abs=2)
    assert if_true.alarms < 0.12


def test_the_agreement(run):
    r, free = run.names.r["PCM"], run.names.free
    without = []
    for name, printed in run.names.printed_steps.items():
        ours = run.names.fits[name].step_difficulties.reshape(24, 2)
        assert np.abs(ours - printed).max() < 0.02
        assert np.abs(ours - free).argmax() == 2 * 20 + 1
        kept = [np.delete(steps, 20, axis=0).ravel() for steps in (free, ours)]
        without.append(np.corrcoef(kept)[0, 1])
    answers = run.names.data.answers.iloc[:, 20]
    classes = (ew.simulate(run.names.lpcm, seed=seed) for seed in range(15))
    if_true = [
        ew.compare(ew.fit(each, "pcm"), ew.fit(each, "lpcm", run.names.formula)).agreement.iloc[
            0, 1
        ]
        for each in classes
    ]
    run.says(
        f"correlates {r.LPCM:.2f} with the PCM",
        f"account for {r.LPCM**2:.0%} of the variance",
        f"it would average {np.mean(if_true):.2f}",
        f"{answers.name}, the paper's item 21. Only {(answers == 2).sum()} students",
        *(f"both correlations are {r:.3f}" for r in without),
        f"correlated {r.MFRM:.2f} (MFRM) and {r.LPCM:.2f} (LPCM)".replace("0.", "."),
    )


def test_a_larger_sample_rejects_more_often_and_agrees_better():
    small, large = (
        run_studies("step_residuals_agreement", 20, persons=n).iloc[0] for n in (300, 3000)
    )
    assert small.alarms < 0.7
    assert large.alarms == 1
    assert large["mean"] > small["mean"] + 0.01


def test_bic_and_its_n(run):
    fits, deviance, q = run.names.fits, run.names.D, run.names.q
    bics = [
        ew.compare(*fits.values(), names=list(fits), bic_n=n).table.bic for n in (316, 7584, 22752)
    ]
    assert [bic.sort_values().index.tolist() for bic in bics] == [
        ["LPCM", "PCM", "MFRM"],
        ["LPCM", "MFRM", "PCM"],
        ["LPCM", "MFRM", "PCM"],
    ]
    turn = np.exp((deviance.MFRM - deviance.PCM) / (q.PCM - q.MFRM))
    run.says(
        f"only by {bics[0].PCM - bics[0].LPCM:.0f} points",
        f"about n = {round(turn, -3):,.0f}",
        f"n is {316 * EXERCISES['rows'].right():,}",
    )
    assert run.names.papers_n == 316 * 24 * 3
    run.says(f"LPCM ({bics[0].LPCM:.1f}) was lower than the published one ({bics[2].LPCM:.1f})")
    assert EXERCISES["bic_prefers"].right() == "It could be either."
    assert round(bics[2].PCM - bics[2].MFRM) == 25


def test_the_wider_field(run):
    wider, residual = run.names.wider, run.names.rivals["LPCM with residuals"]
    assert tuple(run.names.models) == OFFERED
    assert wider.table.bic.idxmin() == "LPCM with residuals"
    assert run.names.by_hand.aic.idxmin() == "PCM"
    pairs = set(map(frozenset, wider.tests[["restricted", "general"]].to_numpy()))
    assert pairs.isdisjoint(map(frozenset, [("LPCM with residuals", "PCM"), ("LPCM", "RSM")]))
    run.says(
        f"For {residual.n_params - run.names.lpcm.n_params} more parameters",
        f"All {len(run.names.our_table_8) + len(run.names.our_table_9)} estimates",
        *(
            f"(*D* = {fit.deviance:.1f}, *q* = {fit.n_params})"
            for fit in [*map(aggression, OFFERED), residual]
        ),
    )


def test_the_winner_and_the_simpler_rival(run):
    rsm, lpcm = run.names.rivals["RSM"], run.names.lpcm
    assert min(OFFERED, key=lambda model: aggression(model).bic) == "rsm"
    simpler, by_step = EXERCISES["fit_simpler"].right(), run.names.rivals["LPCM with residuals"]
    run.says(
        f"χ²({rsm.n_params - lpcm.n_params}) = {lpcm.deviance - rsm.deviance:.1f}",
        f"BICs are {simpler.bic:.1f} and {by_step.bic:.1f}",
        f"prefers the LPCM by {simpler.aic - by_step.aic:.0f} points",
    )


def test_the_carbon_cycle_study(run):
    printed = PAPER["carbon_cycle"]
    for model, row in run.names.carbon.iterrows():
        assert row.to_dict() == {name: printed[model.lower()][name] for name in row.index}
    for criterion in ("aic", "bic"):
        assert printed["pcm"][criterion] < printed["mfrm"][criterion] < printed["lpcm"][criterion]
    gain, between = EXERCISES["carbon"].right(), run.names.comparison.tests.iloc[-1]
    assert 1e14 < np.exp(gain) < 1e15
    run.says(
        f"With {printed['persons']:,} students, log n is {np.log(printed['persons']):.1f}",
        f"gains {gain:.0f} points of deviance here, and only {between.chi2 / between.df:.1f}",
    )


def test_no_one_guess_answers_the_homeworks_last_question():
    right = HOMEWORK.questions["bic_choice"].right
    keys = [right(HOMEWORK.data("08", str(student), 0)) for student in range(15)]
    assert max(map(keys.count, keys)) <= 10
