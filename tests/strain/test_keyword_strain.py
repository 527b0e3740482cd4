"""Each pair of keywords ends in a true optimum or in a clear message, on awkward data too."""

from collections import Counter

import numpy as np
import pytest

import eirm_widgets as ew
from tests.models.plain_model import PlainModel
from tests.strain.keyword_problems import PAIRS, problem
from tests.strain.refusals import is_justified_by_keywords
from tests.strain.rounds import ROUNDS

#: What may keep a search from a peak. Any other failure to converge is a fault.
RUNAWAYS = ("A slope runs away", "grows without limit", "may separate the answers")
#: Problems that show a fault of the package. Take each out when that is mended.
KNOWN_FAULTS = {
    192: "A singular covariance of five residuals does not settle",
}


def assert_boundaries_are_named(fit, notes):
    components = fit.variance_components
    if (components.query("source != 'item'").estimate < 1e-9).any():
        assert "is 0" in notes
    if np.abs(np.tril(np.nan_to_num(fit.correlations), -1)).max() > 0.9999:
        assert "correlate" in notes
    assert (components.upper.isna() | (components.lower <= components.upper)).all()


def outcome(drawn):
    try:
        fit = drawn.fit()
    except ew.InputError as refusal:
        if not is_justified_by_keywords(drawn, str(refusal)):
            raise
        return "refused"
    notes = " ".join(fit.notes)
    if not fit.converged:
        assert "did not converge" in notes
        assert (
            fit.spec.slopes or fit.spec.entry.has_slopes or any(map(notes.__contains__, RUNAWAYS))
        )
        return "did not converge"
    assert_boundaries_are_named(fit, notes)
    assert np.isfinite(fit.scores()).all(axis=None)
    assert fit.effects.se[np.isfinite(fit.effects.estimate)].notna().all()
    if not np.isfinite([*fit.effects.estimate, *fit.parameters.estimate]).all():
        assert "No finite estimate" in notes
        if fit.spec.entry.has_slopes or fit.item_residuals:
            return "a limit that the plain model cannot take"
    is_held = "It is held" in notes or "coincide" in notes
    is_single = len(fit.trait_covariance) == 1 and fit.sampling.random_means is None
    for n_nodes in (None, 401) if is_single else (None, 20, 51):
        reference = PlainModel(fit, n_nodes)
        miss, gain = fit.deviance - reference.deviance(), 0.0
        if not is_held:
            gain = reference.largest_gain() if fit.item_residuals else reference.gain_uphill()
        if abs(miss) < 0.01 and gain < 2e-3:
            return "optimum"
    raise AssertionError(f"The deviance is off by {miss:.4f}, and {gain:.4f} is left to gain.")


def test_each_pair_ends_in_an_optimum_or_a_message():
    """A pair is drawn again until it has given an optimum."""
    outcomes = Counter()
    for place, (pair, _) in enumerate(PAIRS):
        own = []
        while len(own) < ROUNDS or "optimum" not in own:
            assert len(own) < ROUNDS + 5, pair
            seed = place + len(own) * len(PAIRS)
            try:
                own.append("known fault" if seed in KNOWN_FAULTS else outcome(problem(seed)))
            except Exception as error:
                error.add_note(f"seed {seed}")
                raise
        outcomes.update(own)
    print(dict(outcomes))
    assert outcomes["did not converge"] < 0.15 * outcomes["optimum"]


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(seed, marks=pytest.mark.xfail(reason=reason, run=ROUNDS > 1))
        for seed, reason in KNOWN_FAULTS.items()
    ],
)
def test_problems_with_known_faults(seed):
    outcome(problem(seed))


@pytest.mark.parametrize("seed", [190, 299, 310])
def test_very_steep_items_get_enough_nodes(seed):
    assert outcome(problem(seed)) == "optimum"
