import numpy as np
import pytest
from scipy.special import expit

import eirm_widgets as ew
from eirm_widgets.core.answers import AnswerTable

VERBAL = ew.load_dataset("verbal_aggression")


def pooled(table, category=1):
    own = table[table["category"] == category]
    return [np.average(own[name], weights=own["n"]) for name in ("theta", "observed", "expected")]


def test_random_weights_against_a_plain_double_integral():
    data = VERBAL.dichotomize()
    fit = ew.fit(data, "lltm", "mode + behavior", random_weights="mode")
    axis = np.linspace(-6, 6, 61)
    z = np.array(np.meshgrid(axis, axis)).reshape(2, -1)
    theta, weight = np.linalg.cholesky(fit.weight_covariance.to_numpy()) @ z
    met = theta - np.outer(data.items["mode"] == "Do", weight)
    chances, answers = expit(met - fit.step_difficulties[:, None]), data.answers.to_numpy()
    for item in (0, 20):
        rest = np.arange(24) != item
        logs = answers[:, rest] @ np.log(chances[rest]) - (z**2).sum(axis=0) / 2
        posterior = np.exp(logs + (1 - answers[:, rest]) @ np.log1p(-chances[rest]))
        posterior /= posterior.sum(axis=1, keepdims=True)
        plain = [posterior @ met[item], answers[:, item], posterior @ chances[item]]
        found = pooled(ew.observed_proportions(fit, data.item_names[item]))
        assert found == pytest.approx(np.mean(plain, axis=1), abs=1e-4)


@pytest.mark.parametrize("model", ["gpcm", "grm", "nrm"])
def test_slope_models_against_a_plain_integral(model):
    data = ew.Responses(VERBAL.answers.iloc[:, :6])
    fit, theta = ew.fit(data, model), np.linspace(-7, 7, 201)
    first, *rest = data.item_names
    posterior = np.exp(-(theta**2) / 2)
    for item in rest:
        posterior = (
            posterior * fit.item_probabilities(item, theta).T[data.answers[item].astype(int)]
        )
    posterior /= posterior.sum(axis=1, keepdims=True)
    chance = fit.item_probabilities(first, theta)[:, 1]
    plain = np.mean([posterior @ theta, data.answers[first] == 1, posterior @ chance], axis=1)
    assert pooled(ew.observed_proportions(fit, first)) == pytest.approx(plain, abs=1e-4)


def test_a_group_has_its_own_answers_on_its_own_curve():
    fit, item = ew.fit(VERBAL, "pcm", dif="gender:item"), "S2DoCurse"
    men, women = (ew.observed_proportions(fit, item, among=f"gender {g}") for g in "MF")
    answers = VERBAL.answers[item][VERBAL.persons["gender"] == "M"]
    assert pooled(men, 2)[1] == pytest.approx((answers == 2).mean())
    shift, share = ew.dif_table(fit).set_index("level")["shift"][item], len(answers) / 316
    net = share * (pooled(men)[0] - shift) + (1 - share) * pooled(women)[0]
    assert pooled(ew.observed_proportions(fit, item))[0] == pytest.approx(net)
    with pytest.raises(ew.InputError, match="Choose from 'gender F'"):
        ew.observed_proportions(fit, item, among="M")


def test_a_new_q_matrix_does_not_count_the_persons_again(monkeypatch):
    data = ew.Responses(VERBAL.answers, VERBAL.items)
    before = ew.observed_proportions(ew.fit(data, "lpcm", "mode"), "S1DoCurse")
    monkeypatch.delattr(AnswerTable, "column")
    edited = ew.fit(data.with_items(data.items.assign(odd=np.arange(24) % 2)), "lpcm", "odd")
    after = ew.observed_proportions(edited, "S1DoCurse")
    assert after["observed"].tolist() == before["observed"].tolist()
    assert not np.allclose(after["expected"], before["expected"])
