"""Every problem ends in a true optimum or in a clear message, and none in a silent NaN."""

from collections import Counter

import numpy as np
import pytest

import eirm_widgets as ew
from eirm_widgets.models.catalog import MODELS
from tests.strain import surfaces
from tests.strain.problems import problem

N_PROBLEMS, BATCH = 2000, 250
NUDGE = 1e-4


def outcome(seed):
    try:
        fit = problem(seed).fit()
    except ew.InputError:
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
    if not np.isfinite(fit.effects.estimate[fit.effects.kind.isin(["dif", "facet"])]).all():
        return "infinite shift"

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


@pytest.mark.parametrize("first", range(0, N_PROBLEMS, BATCH))
def test_each_problem_ends_in_an_optimum_or_a_message(first):
    outcomes = Counter()
    for seed in range(first, first + BATCH):
        try:
            outcomes[outcome(seed)] += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    print(dict(outcomes))
    assert outcomes["optimum"] > 0.7 * BATCH
