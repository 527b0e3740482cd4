"""Every problem ends in a true optimum or in a clear message, and none in a silent NaN."""

from collections import Counter

import numpy as np
import pytest

import eirm_widgets as ew
from eirm_widgets.models.catalog import MODELS
from tests.strain import surfaces
from tests.strain.problems import problem
from tests.strain.refusals import is_justified
from tests.strain.rounds import ROUNDS

N_TURNS = 120
NUDGE = 1e-4
#: Problems that show a fault of the package. Take each out when that is mended.
KNOWN_FAULTS = {
    497: "An infinite step meets an infinite severity, and the tables do not say what that gives",
    908: "Only a rater with an infinite severity passes two items, so their difficulty is NaN",
    1195: "The search crawls for a long time",
}


def outcome(seed, drawn):
    try:
        fit = drawn.fit()
    except ew.InputError as refusal:
        if not is_justified(drawn, str(refusal)):
            raise
        return "refused"
    notes = " ".join(fit.notes)
    if not fit.converged:
        assert "did not converge" in notes
        return "did not converge"
    has_slopes = MODELS[fit.model].has_slopes
    table = fit.parameters if has_slopes else fit.effects
    assert np.isfinite([fit.deviance, fit.variance]).all()
    if not np.isfinite(table.estimate).all():
        assert "No finite estimate" in notes
    if table.se[np.isfinite(table.estimate)].isna().any():
        assert "boundary" in notes or "held" in notes
    if not np.isfinite(fit.effects.estimate).all():
        assert "No finite estimate" in notes

    line = surfaces.with_slopes if has_slopes else surfaces.rasch_family
    deviance = line(np.random.default_rng(seed), fit)
    left, here, right = (deviance(length) for length in (-NUDGE, 0, NUDGE))
    if fit.item_residuals:
        assert fit.deviance > here - 0.01
    else:
        assert fit.deviance == pytest.approx(here, abs=0.01)
    # A parabola through the three points shows what is left to gain along the line.
    slope, curvature = (right - left) / 2, left - 2 * here + right
    assert slope**2 <= 2e-4 * curvature or max(abs(slope), abs(curvature)) < 1e-9
    return "optimum"


def seeds_of(model):
    """Every fourth turn has a pair of keywords, and the models take different ones of those."""
    place = list(MODELS).index(model)
    turns = [turn for turn in range(N_TURNS) if (turn + turn // 4 + place) % 4 < ROUNDS]
    return [seed for turn in turns if (seed := turn * len(MODELS) + place) not in KNOWN_FAULTS]


@pytest.mark.parametrize("model", MODELS)
def test_each_problem_ends_in_an_optimum_or_a_message(model):
    outcomes = Counter()
    for seed in seeds_of(model):
        try:
            outcomes[outcome(seed, problem(seed))] += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    print(dict(outcomes))
    assert outcomes["optimum"] > outcomes.total() / 2
    assert outcomes["did not converge"] < 0.15 * outcomes["optimum"]


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(
            seed, marks=pytest.mark.xfail(reason=reason, run=ROUNDS > 1 and "time" not in reason)
        )
        for seed, reason in KNOWN_FAULTS.items()
    ],
)
def test_problems_with_known_faults(seed):
    outcome(seed, problem(seed))


@pytest.mark.parametrize("seed", [362, 484, 487])
def test_very_wide_traits_get_enough_nodes(seed):
    assert outcome(seed, problem(seed)) == "optimum"
