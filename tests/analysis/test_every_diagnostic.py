"""Each diagnostic works on every model and keyword of `fit`, or refuses it by name."""

from functools import partial

import numpy as np
import pytest

import eirm_widgets as ew
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.models.results.scoring import METHODS

DIAGNOSTICS = {
    **{method: partial(ew.Fit.scores, method=method) for method in METHODS},
    "information": ew.test_information,
    "reliability": ew.reliability,
    "score table": ew.score_table,
    "item fit": ew.item_fit,
    "person fit": ew.person_fit,
    "rater fit": ew.rater_fit,
    "Q3": ew.residual_correlations,
}
ANSWERS = ew.load_dataset("verbal_aggression")


def fit_of(name, **keywords):
    model, data = MODELS[name], ANSWERS
    if model.needs_key:
        data = ew.Responses(data.answers, data.items.assign(key=0), data.persons)
    elif model.unsuitable(data):
        data = data.dichotomize()
    if model.needs_design:
        keywords["design"] = ew.fit(data, "rsm").design
    return ew.fit(data, name, "mode + behavior" if model.needs_formula else None, **keywords)


def check(fit):
    for name, diagnostic in DIAGNOSTICS.items():
        if name == "score table" and fit.spec.random_weights:
            refusal = "random_weights"
        elif name == "score table" and MODELS[fit.model].has_slopes:
            refusal = fit.label
        elif name == "rater fit" and not fit.data.facet_names:
            refusal = "no facets"
        else:
            found = diagnostic(fit)
            numbers = found if name == "reliability" else found.select_dtypes("number")
            if name == "item fit":
                assert found["infit"].mean() == pytest.approx(1, abs=0.15)
                numbers = numbers.iloc[:, :5] if fit.data.facet_names else numbers
            if name == "ml" and fit.spec.random_weights:
                # All at one end on the items of either mode leaves one of the two traits infinite.
                means = fit.data.answers.T.groupby(fit.data.items["mode"]).mean().T
                finite = np.isfinite(found["theta"]).groupby(level=0).all()
                assert finite.tolist() == (~means.isin([0, 1]).any(axis=1)).tolist()
                continue
            assert np.isfinite(np.asarray(numbers, float)).mean() > 0.9, name
            continue
        with pytest.raises(ew.InputError, match=refusal):
            diagnostic(fit)


@pytest.mark.parametrize("model", MODELS)
def test_every_model(model):
    check(fit_of(model))


@pytest.mark.parametrize(
    ("model", "keywords"),
    [
        ("lrsm", {"item_residuals": True}),
        ("lpcm", {"item_residuals": True, "persons": "anger"}),
        ("grm", {"persons": "anger + gender"}),
        ("nested_2pl", {"persons": "gender"}),
        ("pcm", {"dif": "gender:item"}),
        ("lltm", {"random_weights": "mode"}),
    ],
)
def test_every_keyword(model, keywords):
    check(fit_of(model, **keywords))


@pytest.mark.parametrize("facets", [None, ()])
def test_facets(facets):
    check(ew.fit(ew.load_dataset("writing_ratings"), "pcm", facets=facets))


def test_anchors_move_the_scores_and_nothing_else():
    free = fit_of("pcm")
    moved = fit_of("pcm", anchors=free.steps.eval("difficulty = difficulty + 3").head(6))
    check(moved)
    for method in ("eap", "wle"):
        difference = moved.scores(method=method) - free.scores(method=method)
        assert np.allclose(difference, [3, 0], atol=1e-3)
    assert ew.reliability(moved) == pytest.approx(ew.reliability(free), abs=1e-4)
    assert np.allclose(*(ew.item_fit(fit)[["infit", "s_x2"]] for fit in (free, moved)), atol=0.01)
