import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eirm_widgets as ew
from eirm_widgets.core import threads
from eirm_widgets.core.families.curves import log_probabilities
from eirm_widgets.core.integration.grid import Grid
from eirm_widgets.core.likelihood import blocks
from eirm_widgets.core.likelihood.marginal import Likelihood
from eirm_widgets.core.likelihood.objective import Wanted
from eirm_widgets.core.optimize import cholesky, laplace, newton
from eirm_widgets.core.runs import distinct
from eirm_widgets.core.stopping import stoppable
from eirm_widgets.errors import Stopped
from eirm_widgets.models.compiling import compile_problem
from eirm_widgets.models.spec import Spec
from tests import plain

MIXED = (1, 2, 3, 2, 4, 1, 2, 3)


@pytest.mark.parametrize("missing", [0, 0.3, 0.75])
@pytest.mark.parametrize("sd", [0.2, 1.7])
def test_value_and_derivatives(missing, sd):
    data = plain.problem(1, MIXED, 120, missing=missing)
    likelihood = compile_problem(data, Spec("pcm")).objective().likelihood
    point = np.append(np.random.default_rng(2).normal(size=sum(MIXED)), sd)

    def at(point):
        return likelihood.evaluate(point, Wanted.INFORMATION)

    variance = sd**2 + likelihood.smallest_sd**2
    exact = plain.deviance(data.answers, plain.by_item(data, point[:-1]), variance)
    assert -2 * at(point).value == pytest.approx(exact, abs=1e-6)
    slopes = plain.numerical_gradient(lambda x: at(x).value, point, 2e-5)
    assert_allclose(at(point).gradient, slopes, atol=1e-5)
    curvature = plain.numerical_gradient(lambda x: at(x).gradient, point, 1e-5)
    assert_allclose(at(point).information, -curvature, atol=1e-5)


def with_persons(seed, max_scores, n_persons, missing, keyed=False):
    data, random = (
        plain.problem(seed, max_scores, n_persons, missing=missing),
        np.random.default_rng(seed),
    )
    persons = pd.DataFrame(
        {"age": random.normal(size=n_persons), "group": np.resize([*"fmx"], n_persons)}
    )
    items = data.items.drop(columns="max_score").assign(key=1) if keyed else data.items
    return ew.Responses(data.answers, items, persons)


@pytest.mark.parametrize(
    ("model", "keywords"),
    [
        *((model, {"persons": "age"}) for model in ("3pl", "nrm", "nested_2pl", "nested_3pl")),
        *((model, {"persons": "age", "dif": "group:item"}) for model in ("pcm", "gpcm", "grm")),
    ],
)
def test_each_family_has_the_derivatives_of_its_value(model, keywords):
    data = with_persons(2, (1 if model == "3pl" else 3,) * 5, 300, 0.15, "nested" in model)
    problem = compile_problem(data, Spec.of(model, **keywords))
    objective, start = problem.objective(), problem.start()
    point = start + np.random.default_rng(0).uniform(0, 0.08, len(start))
    objective.likelihood.grids = [Grid.tight(30.0).finer() for _ in objective.likelihood.grids]
    here = objective.evaluate(point, Wanted.INFORMATION)
    slopes = plain.numerical_gradient(
        lambda x: objective.evaluate(x, Wanted.VALUE).value, point, 1e-5
    )
    curvature = plain.numerical_gradient(
        lambda x: objective.evaluate(x, Wanted.GRADIENT).gradient, point, 1e-5
    )
    assert_allclose(here.gradient, slopes, atol=1e-5)
    assert_allclose(here.information, -curvature, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "keywords"),
    [
        ("pcm", {}),
        ("pcm", {"dif": "group:item", "variances": ()}),
        ("grm", {"persons": "age"}),
    ],
)
@pytest.mark.parametrize("missing", [0, 0.3])
def test_the_fast_paths_agree_with_the_general_one(model, keywords, missing):
    problem = compile_problem(with_persons(3, MIXED, 400, missing), Spec.of(model, **keywords))
    objective = problem.objective()
    fast, point = objective.likelihood, objective.parameters(problem.start() + 0.03)
    grouping = blocks.group_persons(
        problem.persons.met.answers,
        fast.items,
        fast.variants,
        blocks.Population(problem.covariates),
        shortcuts=False,
    )
    general = Likelihood(
        grouping, fast.counts, fast.items, fast.variants, unit_variance=model == "grm"
    )
    assert not grouping.by_total
    assert not any(len(block.groups.usual) for block in grouping.blocks)
    # No node is skipped, however low the posterior is there.
    general.grids = [Grid.tight(30.0, negligible=60.0) for _ in general.grids]
    fast.grids = [Grid.tight(30.0) for _ in fast.grids]
    one, other = (each.evaluate(point, Wanted.INFORMATION) for each in (fast, general))
    assert one.value == pytest.approx(other.value, abs=1e-7)
    assert_allclose(one.gradient, other.gradient, atol=1e-6)
    assert_allclose(one.information, other.information, atol=1e-5)


@pytest.mark.parametrize("model", ["pcm", "grm"])
def test_the_digits_do_not_depend_on_the_number_of_threads(model, monkeypatch):
    fits = []
    for n_threads in (1, 2, 5):
        monkeypatch.setattr(threads, "N_THREADS", n_threads)
        threads._pool.cache_clear()
        fits.append(ew.fit(plain.problem(8, (2,) * 20, 20_000, missing=0.3), model))
    threads._pool.cache_clear()
    assert len(fits[0].problem.grouping.blocks) > 1
    assert len({fit.deviance for fit in fits}) == 1
    assert all(fit.parameters.equals(fits[0].parameters) for fit in fits)


@pytest.mark.parametrize("model", ["pcm", "grm"])
def test_weights_count_as_copies_and_persons_scores_sum_to_the_gradient(model):
    problem = compile_problem(with_persons(3, MIXED, 90, 0.2), Spec.of(model, persons="age"))
    objective, answers, covariates = problem.objective(), problem.answers, problem.covariates
    items, variants = objective.likelihood.items, objective.likelihood.variants
    point, weights = objective.parameters(problem.start() + 0.03), 1 + np.arange(90) % 3

    def likelihood_of(answers, population):
        grouping = blocks.group_persons(answers, items, variants, population)
        counts = answers.tally.counts
        return Likelihood(grouping, counts, items, variants, unit_variance=model == "grm").finer()

    rows = np.arange(90).repeat(weights)
    weighted = likelihood_of(answers, blocks.Population(covariates, weights=weights * 1.0))
    copied = likelihood_of(answers.take(rows), blocks.Population(covariates[rows]))
    one, other = (each.evaluate(point, Wanted.INFORMATION) for each in (weighted, copied))
    assert one.value == pytest.approx(other.value, abs=1e-7)
    assert_allclose(one.information, other.information, atol=1e-6)
    scores = weighted.person_scores(point, answers, np.eye(len(point)))
    summed = sum(weights[persons] @ each for persons, each in scores)
    assert_allclose([one.gradient, summed], [other.gradient] * 2, atol=1e-6)


@pytest.mark.parametrize("model", ["gpcm", "grm"])
def test_a_shift_of_one_step_moves_that_step(model):
    problem = compile_problem(plain.problem(3, (3, 3, 3), 200), Spec(model))
    items, variants, theta = problem.items.items, problem.variants, np.linspace(-2, 2, 5)[None]
    parameters = np.tile([1.4, -1.0, 0.2, 1.5], (3, 1))
    shifts = np.random.default_rng(0).uniform(-0.3, 0.3, (3, 3))
    moved = parameters + np.pad(1.4 * shifts, ((0, 0), (1, 0)))
    tables = (
        log_probabilities(items, values.ravel(), variants, by, theta, with_gradients=True)
        for values, by in ((parameters, shifts), (moved, np.zeros(3)))
    )
    assert_allclose(*tables, atol=1e-12)


def test_rows_are_sorted_into_kinds_in_order_of_appearance():
    random = np.random.default_rng(0)
    columns = random.integers(-3, 3, 500), random.choice([0.0, -0.0, 0.1, 1e300], 500)
    seen = {}
    expected = [seen.setdefault(row, len(seen)) for row in zip(*columns, strict=True)]
    first, kinds = distinct(*columns)
    assert kinds.tolist() == expected
    assert first.tolist() == [expected.index(kind) for kind in range(len(seen))]


@pytest.mark.parametrize(("model", "formula"), [("lltm", "x"), ("lpcm", "x")])
def test_the_shortcut_for_many_residuals_reaches_the_same_peak(model, formula, monkeypatch):
    data = plain.problem(4, (1 + (model == "lpcm"),) * 30, 300)
    careful = ew.fit(data, model, formula, item_residuals=True)
    monkeypatch.setattr(laplace, "MANY", 0)
    quick = ew.fit(
        plain.problem(4, tuple(data.max_scores), 300), model, formula, item_residuals=True
    )
    assert quick.converged
    assert quick.deviance == pytest.approx(careful.deviance, abs=1e-4)
    assert_allclose(quick.unexplained, careful.unexplained, atol=1e-5)


def test_a_factor_in_tiles_is_lapacks(monkeypatch):
    monkeypatch.setattr(cholesky, "TILE", 7)
    root = np.random.default_rng(0).normal(size=(60, 30))
    matrix = root.T @ root
    factor, saddle = matrix.copy(), matrix - np.diag(np.arange(30) == 20) * 1e3
    assert cholesky.factorise(factor)
    assert_allclose(factor, np.linalg.cholesky(matrix), atol=1e-12)
    assert_allclose(cholesky.invert(factor), np.linalg.inv(np.linalg.cholesky(matrix)), atol=1e-12)
    assert not cholesky.factorise(saddle)
    assert (saddle.diagonal() > 0).all()


@pytest.mark.parametrize(
    ("max_scores", "sd", "missing"),
    [
        ((1,) * 3, 2.0, 0),
        ((10,) * 3, 0.7, 0),
        ((4,) * 150, 1.0, 0),
        ((4,) * 150, 0.05, 0.2),
        ((3,) * 40, 6.0, 0),
        ((1,) * 130, 3.0, 0.9),
    ],
)
def test_the_deviance_is_the_exact_integral(max_scores, sd, missing):
    data = plain.problem(3, max_scores, 200, sd, missing)
    fit = ew.fit(data, "lpcm", "x")
    exact = plain.deviance(data.answers, plain.by_item(data, fit.steps.difficulty), fit.variance)
    assert fit.converged
    assert fit.deviance == pytest.approx(exact, abs=1e-4)


def test_a_person_far_beyond_the_others_is_inside_the_grid():
    answers = plain.draw(np.random.default_rng(4), [[1.0, 2.0]] * 200, 1500, sd=0.1)
    answers.iloc[0] = 2
    data = ew.Responses(answers)
    fit = ew.fit(data, "lpcm", "1")
    steps = plain.by_item(data, fit.steps.difficulty)
    exact = plain.deviance(answers, steps, fit.variance, n_nodes=401, reach=40)
    assert fit.deviance == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize("missing", [0, 0.3, 0.65])
def test_the_fit_is_the_peak_and_its_errors_are_the_curvature(missing):
    data = plain.problem(5, (2,) * 12, 600, missing=missing)
    fit = ew.fit(data, "lpcm", "x")
    answers, weights = data.answers.to_numpy(), fit.design.to_numpy()

    def half_deviance(point):
        return plain.deviance(answers, plain.by_item(data, weights @ point[:-1]), point[-1], 97) / 2

    peak = np.append(fit.effects.estimate, fit.variance)
    assert_allclose(plain.numerical_gradient(half_deviance, peak), 0, atol=2e-3)
    covariance = np.linalg.inv(plain.numerical_hessian(half_deviance, peak))
    assert_allclose(fit.covariance, covariance[:-1, :-1], atol=1e-7)


def test_a_variance_of_zero_is_reached_and_said():
    answers = np.tile([[0, 1, 0, 1], [1, 0, 1, 0], [1, 1, 0, 0], [0, 1, 1, 1]], (20, 1))
    fit = ew.fit(ew.Responses(answers), "rasch")
    shares = answers.mean(axis=0)
    assert fit.converged
    assert fit.variance == 0
    assert_allclose(fit.steps.difficulty, np.log((1 - shares) / shares), atol=1e-5)
    assert_allclose(fit.steps.se, (80 * shares * (1 - shares)) ** -0.5, atol=1e-5)
    assert "variance of θ is 0" in repr(fit)


def test_a_variance_without_limit_does_not_converge():
    fit = ew.fit(ew.Responses(np.repeat([[0, 0, 0], [1, 1, 1]], 30, axis=0)), "rasch")
    assert not fit.converged
    assert "grows without limit" in repr(fit)


def test_a_fit_that_ran_out_of_steps_says_so_everywhere(monkeypatch):
    data = plain.problem(6, sd=2.5)
    good = ew.fit(data, "pcm")
    monkeypatch.setattr(newton, "MAX_ITERATIONS", 1)
    fit = ew.fit(data, "rsm")
    comparison = ew.compare(good, fit)
    assert not fit.converged
    assert comparison.tests.empty
    for shown in (repr(fit), fit._repr_html_(), repr(comparison), comparison._repr_html_()):
        assert "did not converge" in shown


def test_a_fit_can_be_stopped():
    signal = threading.Event()
    signal.set()
    with stoppable(signal), pytest.raises(Stopped):
        ew.fit(plain.problem(7), "pcm")


@pytest.mark.parametrize("n_items", [3, 12, 150])
@pytest.mark.parametrize("sd", [0.05, 1.0, 5.0])
def test_a_fit_that_no_finer_grid_checks_has_the_exact_deviance(n_items, sd):
    data = plain.problem(n_items, (3,) * n_items, 2000, sd=sd)
    fit = ew.fit(data, "pcm")
    assert fit.solution.objective.likelihood.is_exact and fit.converged
    steps = plain.by_item(data, fit.steps["difficulty"].to_numpy())
    assert fit.deviance == pytest.approx(
        plain.deviance(data.answers, steps, fit.variance), abs=1e-6
    )
