"""Each keyword recovers what was simulated. benchmarks/coverage.py is the full study."""

import numpy as np
import pytest
from scipy.stats import binom

import eirm_widgets as ew
from benchmarks import coverage
from eirm_widgets.models.results import few_clusters

N_STUDIES = 12


@pytest.mark.parametrize("case", coverage.SITUATIONS, ids=lambda case: case[0])
def test_estimates_centre_on_the_truth_and_intervals_hold_it(case):
    table = coverage.recovery(case[1], N_STUDIES, **case[2][0])
    assert (abs(table["mean"] - table["true"]) < 4 * table["sd"] / N_STUDIES**0.5).all()
    assert (table["coverage"] * N_STUDIES >= binom.ppf(0.001, N_STUDIES, 0.95)).all()


def test_a_weighted_variance_has_an_interval_as_wide_as_its_error():
    variance = coverage.weights(np.random.default_rng(0), 3000, 150)["variance of θ"][0]
    assert variance.upper - variance.lower == pytest.approx(3.92 * variance.se, rel=0.1)


def test_the_worth_of_a_sandwich_is_that_of_its_quadratic_form():
    random = np.random.default_rng(0)
    clusters = np.arange(6).repeat([2, 3, 5, 8, 13, 21])
    design = np.column_stack([np.ones(52), clusters % 2, random.normal(size=52)])
    weights = random.lognormal(0, 0.5, 52)
    influences = np.linalg.solve(design.T * weights @ design, design.T * weights)
    to_residuals = np.eye(52) - design @ influences
    effects = np.vstack([np.eye(3), [1, -2, 0.5]])
    found = few_clusters.in_regression(design, clusters, weights, effects)
    for influence, share, df in zip(effects @ influences, *found, strict=True):
        sums = (clusters == np.arange(6)[:, None]) * influence @ to_residuals
        values = np.linalg.eigvalsh(sums @ sums.T)
        assert share == pytest.approx(values.sum() / (influence @ influence))
        assert df == pytest.approx(values.sum() ** 2 / (values @ values))


def test_equal_clusters_have_the_textbook_df_and_uneven_ones_fewer():
    def df(sizes):
        random, school = np.random.default_rng(0), np.arange(8).repeat(sizes)
        eta = random.normal(random.normal(size=8)[school])[:, None] - coverage.LOCATIONS
        data = coverage.study(random, eta, school=school.astype(str), treated=school % 2)
        return ew.fit(data, "rasch", clusters="school", persons="treated").effect_df[-1]

    assert df(25) == pytest.approx(6)
    assert df([2, 2, 50, 50] * 2) < 5.9


def test_the_upper_end_for_few_clusters_does_not_drop_at_a_variance_of_0():
    uppers = {}
    for random in np.random.default_rng(0).spawn(20):
        eta = random.normal(size=(160, 1)) - coverage.LOCATIONS
        data = coverage.study(random, eta, school=[*"abcdefgh"] * 20)
        row = ew.fit(data, "rasch", clusters="school").variance_components.iloc[-1]
        uppers.setdefault(row.estimate > 0, []).append(row.upper)
    assert np.median(uppers[False]) > 0.5 * min(uppers[True])


def schools(n_schools, n_treated):
    """Of equal size, with equal weights."""
    random, school = np.random.default_rng(0), np.arange(n_schools).repeat(25)
    eta = random.normal(random.normal(size=n_schools)[school])[:, None] - coverage.LOCATIONS
    persons = {"treated": 1 * (school < n_treated), "age": random.normal(size=len(school))}
    data = coverage.study(random, eta, school=school, w=1.0, **persons)
    return data.with_items(data.items.assign(odd=np.arange(len(data.items)) % 2))


def test_a_tiny_weight_in_a_contrast_leaves_its_error_alone():
    fit = ew.fit(schools(6, 3), "rasch", clusters="school", persons="age + treated")
    treated = fit.effects.iloc[-1]
    assert treated.se > treated.se_model
    assert fit.contrast({"treated": 1, "age": 1e-9}).se == pytest.approx(treated.se)


WEIGHTED = {"clusters": "school", "weights": "w"}


@pytest.mark.parametrize("method", ["mml", "cml"])
def test_dif_and_the_reference_group_rest_on_their_own_clusters(method):
    fit = ew.fit(schools(20, 3), "lltm", "odd", dif="treated:odd", method=method, **WEIGHTED)
    df = dict(zip(fit.effects["term"], fit.effect_df, strict=True))
    # The sandwich of the mean of g clusters is a χ² on g − 1 df, over g².
    g = np.array([3, 17])
    assert df["treated:odd"] == pytest.approx(sum((g - 1) / g**2) ** 2 / sum((g - 1) / g**4))
    assert df["odd"] == pytest.approx(16)


def test_with_weights_a_group_in_a_single_cluster_is_refused():
    data = schools(8, 1)
    with pytest.raises(ew.InputError, match="'treated' has a single cluster at '1"):
        ew.fit(data, "rasch", persons="age + treated", **WEIGHTED)
    assert ew.fit(data, "rasch", persons="age + treated", weights="w").converged


def test_with_weights_a_small_group_of_persons_has_few_df():
    data = schools(8, 0)
    data = data.with_persons(data.persons.assign(rare=1 * (np.arange(200) < 4)))
    g = np.array([4, 196])
    df = ew.fit(data, "rasch", persons="rare", weights="w").effect_df[-1]
    assert df == pytest.approx(sum((g - 1) / g**2) ** 2 / sum((g - 1) / g**4))


def test_an_intercept_rests_on_the_clusters_of_the_reference_group():
    fit = ew.fit(schools(12, 9), "rasch", clusters="school", persons="treated").centred()
    assert fit.effect_df[fit.effects["term"] == "Intercept"] == pytest.approx(2)
