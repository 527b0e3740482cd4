import numpy as np
import pytest
from numpy.testing import assert_allclose

import eirm_widgets as ew
from eirm_widgets.models.catalog import MODELS
from tests.reference import PAPER, PEERS, dataset

STUDY = PAPER["verbal_aggression"]


def fit_of(key, **keywords):
    name, *middle, model = key.split()
    data = dataset(name)
    formula = data.published_formula if MODELS[model].needs_formula else None
    return ew.fit(data.dichotomize() if middle else data, model, formula, **keywords)


def named_effects(fit, step_word):
    """Effects under the names that the references use."""
    named = {}
    for row in fit.effects.fillna({"level": "", "item": "", "step": 0}).itertuples():
        name = row.level or row.term
        if row.kind == "deviation" and row.item:
            name = f"deviation item {fit.data.item_names.index(row.item) + 1}"
        named[f"{name} {step_word}{row.step}" if row.step else name] = (row.estimate, row.se)
    return named


@pytest.fixture(scope="module")
def comparison():
    fits = [fit_of(f"verbal_aggression {model}") for model in ("pcm", "mfrm", "lpcm")]
    return ew.compare(*fits, bic_n=STUDY["bic_n"])


def test_table_7(comparison):
    for fit in comparison.fits:
        assert fit.variance == pytest.approx(STUDY[fit.model]["variance"], abs=0.011)
        for column in ("n_params", "deviance", "aic", "bic"):
            printed = STUDY[fit.model][column]
            assert comparison.table.loc[fit.model, column] == pytest.approx(printed, abs=0.011)


def test_tables_8_and_9(comparison):
    for fit in comparison.fits[1:]:
        ours, printed = named_effects(fit, "step "), STUDY[fit.model]["effects"]
        assert ours.keys() == printed.keys()
        assert_allclose([ours[name] for name in printed], list(printed.values()), atol=0.011)


def test_the_papers_likelihood_ratios(comparison):
    tests = comparison.tests
    ours = {f"{row.restricted} vs {row.general}": [row.chi2, row.df] for row in tests.itertuples()}
    assert ours == {name: pytest.approx(row, abs=0.011) for name, row in STUDY["lr_tests"].items()}
    assert tests.p.iloc[-1] == pytest.approx(0.002, abs=0.0005)


def test_the_papers_correlations_and_farthest_step(comparison):
    for pair, printed in STUDY["step_correlations"].items():
        assert comparison.agreement.loc[tuple(pair.split())] == pytest.approx(printed, abs=0.002)
    free = comparison.fits[0].steps
    for fit in comparison.fits[1:]:
        worst = free.loc[(fit.steps.difficulty - free.difficulty).abs().idxmax()]
        place = {"item": fit.data.item_names.index(worst["item"]) + 1, "step": worst["step"]}
        assert place == STUDY["farthest_step"]


def is_plain_rasch(key):
    model = MODELS.get(key.split()[-1])
    return model and not model.has_slopes


@pytest.mark.parametrize("key", list(filter(is_plain_rasch, PEERS)))
def test_peers(key):
    fit, peer = fit_of(key), PEERS[key]
    assert fit.converged
    assert fit.deviance == pytest.approx(peer["deviance"], abs=0.02)
    variance = peer["variance"] if "variance" in peer else peer["variances"]["person"][0]
    assert fit.variance == pytest.approx(variance, abs=0.005)
    assert fit.n_params == peer.get("n_params", fit.n_params)
    ours = named_effects(fit, "")
    for table, part in (("effects", 0), ("effects_as_difficulty", 0), ("se", 1)):
        for name, value in peer.get(table, {}).items():
            assert ours[name.strip("()")][part] == pytest.approx(value, abs=0.005)
    if "items" in peer:
        # mirt's rating scale model gives each item an easiness, c.
        steps = [
            value - item.get("c", 0)
            for item in peer["items"]
            for name, value in item.items()
            if name.startswith("b")
        ]
        assert_allclose(fit.steps.difficulty, steps, atol=0.005)


def test_item_residuals_agree_with_lme4():
    fit = fit_of("verbal_aggression 0|1,2 lltm", item_residuals=True)
    peer = PEERS["verbal_aggression 0|1,2 lltm, item residuals (Laplace)"]
    assert fit.variance == pytest.approx(peer["variances"]["person"][0], rel=0.1)
    assert fit.residual_variance == pytest.approx(peer["variances"]["item"][0], rel=0.1)
    assert_allclose(fit.effects.estimate, list(peer["effects_as_difficulty"].values()), atol=0.03)
    # lme4's errors are ML's. REML's are wider by up to the root of items over items less effects.
    ratios = fit.effects.se / np.array(list(peer["se"].values()))
    assert ratios.between(1.05, 1.02 * np.sqrt(24 / 19)).all()
