import threading
from functools import reduce
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import eirm_widgets as ew
from benchmarks import made_up
from eirm_widgets.analysis.diagnostics import score_group_test
from eirm_widgets.core.sparse_cells import pool_sparse_cells
from eirm_widgets.core.stopping import stoppable
from eirm_widgets.core.totals import Bands
from eirm_widgets.errors import Stopped


def random_curves(random, tops, n_nodes):
    curves = np.zeros((len(tops), tops.max() + 1, n_nodes))
    for item, top in enumerate(tops):
        curves[item, : top + 1] = random.dirichlet(np.ones(top + 1), n_nodes).T
    return curves


def test_scores_by_totals_match_an_enumeration():
    random, tops, density = (
        np.random.default_rng(7),
        np.array([1, 3, 2, 1, 2]),
        np.array([2, 0, 5.0]),
    )
    curves, expected = random_curves(random, tops, 3), np.zeros((5, 4, 10))
    for pattern in product(*map(range, tops + 1)):
        expected[range(5), pattern, sum(pattern)] += (
            curves[range(5), pattern].prod(axis=0) @ density
        )
    for item, rest in enumerate(Bands.of_no_items(density).without_each(curves, tops, 1e-300)):
        size = tops[item] + 1
        assert_allclose(rest.joint(curves[item, :size], 9), expected[item, :size])


def test_a_long_tests_bands_are_narrow_and_lose_only_what_is_below_the_floor():
    random = np.random.default_rng(8)
    tops = random.integers(1, 4, 300)
    curves = random_curves(random, tops, 2)
    bands = Bands.of_no_items(np.ones(2)).with_items(curves, tops, 1e-16)
    whole = sum(reduce(np.convolve, curves[..., node])[: tops.sum() + 1] for node in range(2))
    assert_allclose(bands.joint(np.ones((1, 2)), tops.sum())[0], whole, rtol=1e-10, atol=1e-14)
    assert np.diff(bands.first).max() < tops.sum() / 2


def test_the_recursion_can_be_stopped_between_items():
    tops, signal = np.ones(8, int), threading.Event()
    rests = Bands.of_no_items(np.ones(1)).without_each(np.full((8, 2, 1), 0.5), tops, 1e-16)
    with stoppable(signal), pytest.raises(Stopped):
        next(rests)
        signal.set()
        next(rests)


@pytest.mark.parametrize("model", ["pcm", "gpcm"])
def test_bands_and_threads_leave_s_x2_as_it_is_even_with_outlying_totals(model, monkeypatch):
    answers = made_up.answers(600, 100, 4, slopes=True)
    answers.iloc[:2], answers.iloc[2:4] = 0, 3
    answers.iloc[:4, :5] = 1
    fit = ew.fit(ew.Responses(answers), model)
    with monkeypatch.context() as patch:
        patch.setattr(score_group_test, "FEWEST_ITEMS_TO_A_THREAD", 30)
        banded = ew.item_fit(fit)[["s_x2", "df"]]
    monkeypatch.setattr(score_group_test, "NEGLIGIBLE", 0)
    assert_allclose(banded, ew.item_fit(fit)[["s_x2", "df"]], rtol=1e-10, equal_nan=False)


def test_pooling_keeps_everybody_between_the_ends_and_leaves_no_thin_cell():
    random = np.random.default_rng(9)
    for _ in range(300):
        n_scores, highest = random.integers(2, 7), random.integers(20, 60)
        totals = np.sort(random.choice(highest + 1, 15, replace=False))
        sizes = 1 + random.poisson(random.choice([0.5, 5, 50]), 15)
        shares = random.dirichlet(np.ones(n_scores), 15)
        counts = random.multinomial(sizes, shares)
        observed, expected = pool_sparse_cells(counts, shares * sizes[:, None], totals, highest)
        assert observed.sum() == sizes[(totals > 0) & (totals < highest)].sum()
        assert_allclose(observed.sum(axis=1), expected.sum(axis=1))
        assert len(expected) == 1 or expected[expected > 0].min() >= 1
