from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, roots_hermitenorm

import eirm_widgets as ew
from benchmarks import checks as simulated
from benchmarks.checks import RASCH, RATED, World
from eirm_widgets.analysis.checks import hypotheses
from eirm_widgets.analysis.score_tests import moments


def fitted(world, seed=0, **arguments):
    return ew.fit(world.data(np.random.default_rng(seed)), **RASCH | arguments)


def typed(remedy):
    return eval(f"dict({remedy})")


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(hypotheses, "FEWEST_SIMULATED", 1500)


def test_scores_are_the_derivatives_of_a_plain_likelihood():
    fit = fitted(World(80, 9, 3, layout="adaptive"), model="pcm")
    answers = fit.data.answers.to_numpy(float, na_value=np.nan)
    steps = np.pad(
        fit.steps["difficulty"].to_numpy().reshape(9, 2).cumsum(axis=1), ((0, 0), (1, 0))
    )
    z, weights = roots_hermitenorm(61)
    item, pair = np.eye(9)[4], np.eye(9)[0] + np.eye(9)[1]

    def logs(easier=0.0, log_sd=0.0, wave=0.0, log_slope=0.0):
        """[person]"""
        theta = np.sqrt(fit.variance) * np.exp(log_sd) * z
        eta = theta * np.exp(log_slope * item)[:, None] + (easier + 0 * item)[:, None]
        logits = eta[:, None] * np.arange(3)[:, None] - steps[:, :, None]
        table = logits - logsumexp(logits, axis=1, keepdims=True)
        density = np.einsum("pik,ikn->pn", answers[:, :, None] == np.arange(3), table)
        return logsumexp(density + wave * np.sin(moments.SLOW * z), b=weights, axis=1)

    def derivative(name, direction=1.0):
        return (logs(**{name: 1e-4 * direction}) - logs(**{name: -1e-4 * direction})) / 2e-4

    def by_variance(direction):
        """Of an effect that is ±0.01 in that direction."""
        both = np.logaddexp(logs(0.01 * direction), logs(-0.01 * direction)) - np.log(2)
        return (both - logs()) / 0.01**2

    (found,) = moments.Sample(fit).observed()
    shared = by_variance(pair) - by_variance(np.eye(9)[0]) - by_variance(np.eye(9)[1])
    in_pair = found.items < 2
    for ours, plain in (
        (found.easiness[:, 4], derivative("easier", item)),
        (found.log_slopes[:, 4], derivative("log_slope")),
        (found.trait_scales[:, 0, 0], derivative("log_sd")),
        (found.shape[:, 0], derivative("wave")),
        (found.shared_variance(np.where(in_pair, 0, -1))[:, 0], shared),
        (found.weighted_variance(1.0 * in_pair)[:, 0], shared),
        (found.products(1.0 * (found.items == 0), 1.0 * (found.items == 1))[:, 0], shared),
    ):
        assert_allclose(ours, plain[found.persons], atol=5e-4)


@pytest.mark.parametrize(
    ("world", "size"),
    [
        (World(1500, 12, log_slope_sd=0.2), None),
        (World(1500, 12, dif=0.7), None),
        (
            World(1500, 12, sd_ratio=1.3),
            lambda fit: np.sqrt(fit.variance_components["estimate"][1] / fit.variance),
        ),
        (World(1500, 12, correlation=0.8), lambda fit: fit.correlations[0, 1]),
        (
            World(1000, 12, layout="positions", layout_effect=0.3),
            lambda fit: fit.effects.query("kind == 'person_by_item'")["estimate"].item(),
        ),
    ],
)
def test_the_first_row_agrees_with_a_refit(world, size):
    fit = fitted(world, 1, persons="group", variances=())
    first = ew.check(fit).table.iloc[0]
    mended = fit.refit(**typed(first["remedy"]))
    assert first["statistic"] == pytest.approx(fit.deviance - mended.deviance, rel=0.2)
    if size:
        assert first["size"] == pytest.approx(size(mended), rel=0.08)
    else:
        assert first["df"] == mended.n_params - fit.n_params


@pytest.mark.parametrize("name", simulated.VIOLATIONS)
def test_a_planted_violation_comes_first(name, quick):
    assert simulated.shares_found(name, [1])[0] == 1


def test_true_models_are_seldom_flagged(quick):
    shares = [simulated.share_flagged(name, [1]) for name in simulated.TRUE_MODELS]
    assert sum(shares) <= 3


def test_unequal_slopes_are_not_taken_for_dif_where_groups_differ_in_mean():
    fit = fitted(World(3000, 12, log_slope_sd=0.4, gap=1.5), persons="group")
    assert fit.refit(dif="group:item").test("group:item")["p"] < 1e-6
    flagged = ew.check(fit).table.query("p_adjusted < 0.05")
    assert flagged["remedy"].tolist() == ['slopes="item"']


def test_a_random_weight_is_not_taken_for_dif_where_groups_differ_in_mean():
    fit = fitted(World(3000, 12, weight_sd=1.5, gap=1), persons="group")
    assert fit.refit(dif="group:kind").test("group:kind")["p"] < 1e-3
    flagged = set(ew.check(fit).table.query("p_adjusted < 0.05")["assumption"])
    assert "one trait" in flagged
    assert "no DIF" not in flagged


def test_a_large_sample_is_thinned_and_rounding_does_not_pass_for_misfit():
    result = ew.check(fitted(World(21_000, 8)))
    assert "20,000 of the 21,000" in result.notes[0]
    assert not result.n_flagged


def test_pisa_is_clustered_by_school():
    fit = ew.fit(ew.load_dataset("pisa_reading"), "rasch")
    result = ew.check(fit)
    table = result.table
    assert " ".join(table) == "assumption detail statistic df p p_adjusted size remedy"
    assert table["remedy"][0] == 'clusters="school"'
    within, between = fit.refit(clusters="school").variance_components["estimate"]
    assert table["size"][0] == pytest.approx(between / (within + between), abs=0.05)
    assert table["p_adjusted"][0] == pytest.approx(table["p"][0] * len(table), abs=0)
    assert "no clustering" in repr(result)


@pytest.mark.parametrize(
    ("world", "arguments", "absent"),
    [
        (World(200, 8), {"model": "2pl", "dif": "group:kind"}, "equal slopes"),
        (World(200, 8), {"model": "3pl"}, "equal slopes"),
        (World(200, 8), {"model": "lltm", "formula": "kind", "method": "cml"}, "normal θ"),
        (World(200, 8), {"clusters": "school", "slopes": "kind"}, "no clustering"),
        (World(200, 8, layout="positions"), {"person_by_item": "late"}, "no omitted effect"),
        (replace(RATED, n_persons=100), {"model": "rsm", "facets": ()}, "anchors hold"),
    ],
)
def test_each_remedy_is_a_change_that_fit_takes(world, arguments, absent, quick):
    fit = fitted(world, **arguments)
    table = ew.check(fit).table
    assert absent not in set(table["assumption"])
    assert np.isfinite(table[["statistic", "p", "size"]]).all(axis=None)
    for remedy in filter(None, table["remedy"]):
        assert fit.refit(**typed(remedy)).spec != fit.spec


def test_dif_by_a_property_brings_it_into_the_formula(quick):
    fit = fitted(World(200, 8), model="lltm", formula="1")
    rows = ew.check(fit).table.query("assumption == 'no DIF' and not detail.str.endswith('item')")
    changes = typed(rows["remedy"].iloc[0])
    assert changes["dif"].endswith(fit.refit(**changes).formula)


def test_a_drifting_anchor_is_flagged(quick):
    fit = fitted(World())
    anchors = fit.steps.head(6)
    moved = anchors.assign(difficulty=anchors["difficulty"] + [0.7, 0, 0, 0, 0, 0])
    first = ew.check(fit.refit(anchors=moved)).table.iloc[0]
    assert (first["assumption"], first["df"]) == ("anchors hold", 5)
    assert first["size"] == pytest.approx(np.std([0.7, 0, 0, 0, 0, 0]), abs=0.05)


def test_variables_that_cannot_be_tested_are_named(quick):
    data = World(200, 8).data(np.random.default_rng(0))
    odd = pd.DataFrame({"gaps": [np.nan, *range(199)], "total": data.answers.sum(axis=1)})
    odd["id"] = range(200)
    result = ew.check(ew.fit(data.with_persons(odd), "rasch"))
    assert not result.table["detail"].str.contains("gaps|total|id").any()
    assert all(any(name in note for note in result.notes) for name in ("'gaps'", "'total'", "'id'"))
    with pytest.raises(ew.InputError, match=r"result of ew\.fit"):
        ew.check(data)


def test_spreads_are_not_compared_between_small_groups(quick):
    result = ew.check(fitted(World(300, 8)))
    details = set(result.table.query("assumption == 'equal spreads'")["detail"])
    assert details == {"by group", "by age"}
    assert any("'school' does not make two groups of 50" in note for note in result.notes)


def test_the_table_is_exported(tmp_path, quick):
    fit = fitted(World(200, 8, correlation=0.3))
    written = pd.read_csv(ew.export(fit, tmp_path / "checks.csv", "checks"))
    assert written["remedy"][0] == 'dimensions="kind"'


@pytest.mark.parametrize("name", ["Booklets, skewed θ", "Response tree"])
def test_the_lm_test_of_item_fit_holds_its_level(name):
    assert 0.02 < simulated.share_of_items_rejected(name, range(12)) < 0.09


def test_the_lm_test_finds_the_flat_item_in_booklets():
    data = replace(simulated.BOOKLETS, n_persons=1500).data(np.random.default_rng(0))
    answers = data.answers
    answers["i3"] = answers["i3"].mask(answers["i3"].notna(), pd.Series(np.arange(1500) % 2))
    table = ew.item_fit(ew.fit(ew.Responses(answers, assignment="random"), "rasch"))
    assert table["s_x2"].isna().all()
    assert table["p"].idxmin() == table["rmsea"].idxmax() == 3
    assert table["p"][3] < 1e-6
