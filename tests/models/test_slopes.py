import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_softmax, logsumexp, softmax

import eirm_widgets as ew
from eirm_widgets.models.catalog import MODELS
from tests import plain
from tests.reference import CHAPTER, PEERS, dataset

SLOPES = [name for name, model in MODELS.items() if model.has_slopes]


def textbook(model, values, theta):
    """Probabilities [θ, category] as the books write them. A nested item's key is its last."""
    theta = theta[:, None]
    if model == "nrm":
        slopes, intercepts = np.split(values, 2)
        return softmax(slopes * theta + intercepts, axis=1)
    if model in ("2pl", "gpcm"):
        return softmax(np.hstack([0 * theta, values[0] * (theta - values[1:])]).cumsum(1), axis=1)
    if model == "grm":
        return -np.diff(expit(values[0] * (theta - values[1:])), prepend=1, append=0)
    lead = 2 if model == "nested_2pl" else 3
    guess = values[2] if lead == 3 else 0
    right = guess + (1 - guess) * expit(values[0] * (theta - values[1]))
    wrong = 1 if model == "3pl" else textbook("nrm", values[lead:], theta[:, 0])
    return np.hstack([(1 - right) * wrong, right])


def true_values(model, random, size):
    def centred(scale, n):
        values = random.normal(0, scale, n)
        return values - values.mean()

    slope = random.uniform(1.2, 2.2)
    if model == "nrm":
        return np.append(np.linspace(-slope, slope, size) / 1.5, centred(0.4, size))
    if model in ("2pl", "gpcm", "grm"):
        return np.append(slope, random.normal(0, 0.5) + np.arange(size - 1) - (size - 2) / 2)
    values = [slope, random.normal(0.2, 0.5), *([] if model == "nested_2pl" else [0.2])]
    return np.concatenate([values, *([] if model == "3pl" else [centred(0.5, size - 1)] * 2)])


def problem(model, seed, n_persons, n_items=8, missing=0.1):
    random = np.random.default_rng(seed)
    sizes = [2 if model in ("2pl", "3pl") else 3 + item % 2 for item in range(n_items)]
    truth = [true_values(model, random, size) for size in sizes]
    persons = pd.DataFrame({"age": random.integers(18, 30, n_persons)})
    theta = random.normal(size=n_persons)
    drawn = [
        (textbook(model, values, theta).cumsum(1) < random.random((n_persons, 1))).sum(1)
        for values in truth
    ]
    answers = pd.DataFrame(np.transpose(drawn)).add_prefix("i")
    items = pd.DataFrame(index=answers.columns)
    items["key" if MODELS[model].needs_key else "max_score"] = np.array(sizes) - 1
    answers = answers.mask(random.random(answers.shape) < missing)
    return ew.Responses(answers, items, persons), truth


def by_item(fit, column="estimate"):
    return [part.to_numpy() for _, part in fit.parameters.groupby("item", sort=False)[column]]


def plain_deviance(data, model, values, means=0.0, n_nodes=161):
    nodes = np.linspace(-8, 8, n_nodes) + np.mean(means)
    joint = log_softmax(-((nodes - np.reshape(means, (-1, 1))) ** 2) / 2, axis=1)
    for scores, own in zip(data.coded.scores.T, values, strict=True):
        logs = np.log(np.maximum(textbook(model, own, nodes), 1e-300))
        joint = joint + np.where(scores[:, None] >= 0, logs.T[scores], 0)
    return -2 * logsumexp(joint, axis=1).sum()


@pytest.mark.parametrize("model", SLOPES)
def test_the_fit_is_the_peak_of_the_textbook_likelihood(model):
    data, _ = problem(model, 1, 1200, 6)
    fit = ew.fit(data, model, persons="age")
    values, ages = by_item(fit), data.persons.age.to_numpy()
    ends = np.cumsum([len(own) for own in values])

    def deviance(point):
        return plain_deviance(data, model, np.split(point, ends)[:-1], point[-1] * ages, 81)

    peak = np.concatenate([*values, fit.effects.estimate])
    errors = np.append(fit.parameters.se.fillna(0), fit.effects.se)
    assert fit.converged
    assert fit.deviance == pytest.approx(deviance(peak), abs=2e-3)
    assert_allclose(plain.numerical_gradient(deviance, peak, 1e-5) * errors, 0, atol=0.005)
    theta = np.array([-1.0, 0.5])
    assert_allclose(fit.item_probabilities("i1", theta), textbook(model, values[1], theta))


@pytest.mark.parametrize("model", ["gpcm", "grm"])
def test_standard_errors_are_the_textbook_likelihoods_curvature(model):
    data, _ = problem(model, 3, 400, 3)
    fit = ew.fit(data, model, persons="age")
    ages, peak = (
        data.persons.age.to_numpy(),
        np.append(fit.parameters.estimate, fit.effects.estimate),
    )

    def half_deviance(point):
        return (
            plain_deviance(data, model, np.split(point, [3, 7, 10])[:3], point[-1] * ages, 61) / 2
        )

    errors = np.sqrt(np.linalg.inv(plain.numerical_hessian(half_deviance, peak, 2e-4)).diagonal())
    assert_allclose(np.append(fit.parameters.se, fit.effects.se_model), errors, rtol=2e-3)


@pytest.mark.parametrize("model", SLOPES)
def test_parameters_and_their_errors_are_recovered(model):
    scores = []
    for seed in range(16):
        # Guessing needs many more persons before its estimates are normal.
        data, truth = problem(model, seed, 40_000 if model == "3pl" else 4000, 10)
        table = ew.fit(data, model).parameters
        scores.append((table.estimate - np.concatenate(truth)) / table.se)
    # The errors in one data set share its persons, so bias is judged between data sets.
    means = pd.Series([each.mean() for each in scores])
    assert abs(means.mean()) < 3 * means.sem()
    assert 0.85 < pd.concat(scores).std() < 1.15


def fit_of(key):
    name, *middle, model = key.split()
    data = dataset(name)
    return ew.fit(
        data.scored() if middle == ["scored"] else data.dichotomize() if middle else data, model
    )


@pytest.mark.parametrize("key", [key for key in PEERS if key.split()[-1] in SLOPES])
def test_peers(key):
    fit, peer = fit_of(key), PEERS[key]
    assert fit.converged
    assert fit.n_params == peer["n_params"]
    assert fit.deviance < peer["deviance"] + 0.02
    if "items" in peer:
        assert fit.deviance > peer["deviance"] - 0.02
        theirs = [v for item in peer["items"] for k, v in item.items() if k[0] in "abc"]
        assert_allclose(fit.parameters.estimate, theirs, atol=0.005)


@pytest.mark.parametrize("model", CHAPTER)
def test_the_chapters_tables(model):
    fit = ew.fit(dataset("multiple_choice" if "nested" in model else "self_esteem"), model)
    # The printed fits are up to 0.005 from the peak, and the peak is known to 0.001.
    assert_allclose(by_item(fit)[: len(CHAPTER[model])], CHAPTER[model], atol=0.006)


def test_the_nested_3pl_converges_on_the_chapters_data():
    data = dataset("multiple_choice")
    fits = [ew.fit(data, model) for model in ("nested_2pl", "nested_3pl")]
    comparison = ew.compare(*fits)
    assert fits[1].converged
    assert fits[1].deviance / -2 >= -12231.85
    assert "Guessing is 0" in repr(fits[1])
    printed = [24845.07, 25012.34, 25112.56, 25526.53]
    assert_allclose(
        comparison.table.iloc[0][["aic", "sabic", "hq", "bic"]].astype(float), printed, atol=0.02
    )
    assert comparison.tests[["df", "boundary"]].to_numpy().tolist() == [[27, True]]


def test_what_is_nested_in_what():
    data, _ = problem("gpcm", 4, 400)
    tests = ew.compare(*(ew.fit(data, model) for model in ("pcm", "gpcm", "grm", "nrm"))).tests
    assert list(tests.restricted + " " + tests.general) == ["pcm gpcm", "pcm nrm", "gpcm nrm"]
    assert not tests.boundary.any()


@pytest.mark.parametrize("model", ["gpcm", "grm", "nrm"])
def test_with_two_categories_it_is_the_2pl(model):
    data, _ = problem("2pl", 5, 400)
    assert ew.fit(data, model).deviance == pytest.approx(ew.fit(data, "2pl").deviance, abs=1e-4)


def test_the_scale_follows_the_total_and_a_reversed_item_is_named():
    fit = ew.fit(problem("grm", 6, 500)[0].reverse("i2"), "grm")
    slopes = fit.parameters.query("parameter == 'a'").estimate
    assert (slopes < 0).tolist() == [item == 2 for item in range(8)]
    assert "negative for 'i2'" in repr(fit)
    with pytest.raises(ew.InputError, match="no step difficulties"):
        _ = fit.steps


def test_a_slope_that_runs_away_is_held_and_named():
    answers = problem("2pl", 7, 300, missing=0)[0].answers
    answers["total"] = (answers.sum(axis=1) > 4) * 1
    fit = ew.fit(ew.Responses(answers, columns=answers.columns), "2pl")
    assert fit.converged
    assert "runs away for 'total'" in repr(fit)


@pytest.mark.parametrize(("model", "limits"), [("gpcm", [np.inf, -np.inf, 0]), ("grm", [0, 0, 0])])
def test_an_unused_middle_category_keeps_the_others_numbers(model, limits):
    data, _ = problem(model, 8, 500)
    answers = data.answers
    answers["i1"] = answers["i1"].replace(1, 0)
    answers["i2"] = 0
    fit = ew.fit(ew.Responses(answers, data.items), model)
    steps = by_item(fit)[1][1:]
    assert fit.converged
    assert np.where(np.isfinite(steps), 0, steps).tolist() == limits
    assert model == "gpcm" or steps[0] == steps[1]
    assert fit.item_probabilities("i1", 0)[0, 1] == 0
    assert fit.item_probabilities("i2", 0)[0].tolist() == [1, 0, 0]
    assert "'i2'" in repr(fit)


def test_ordered_models_refuse_options():
    with pytest.raises(ew.InputError, match=r"\.scored\(\)"):
        ew.fit(ew.load_dataset("science_assessment"), "gpcm")
    with pytest.raises(ew.InputError, match="key"):
        ew.fit(ew.load_dataset("verbal_aggression"), "nested_2pl")
