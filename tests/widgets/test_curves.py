import numpy as np
import pandas as pd
import pytest
from scipy.optimize import isotonic_regression

import eirm_widgets as ew
from eirm_widgets.analysis.diagnostics.observed import observed_proportions
from eirm_widgets.widgets.plots.label_layout import spread
from tests.widgets.plot_tools import colliding_labels, control_names, labels, record_messages, use


@pytest.fixture
def study():
    return ew.Study(ew.load_dataset("verbal_aggression"), "lpcm")


def textbook(steps, theta):
    """P [category, theta], one term at a time."""
    weights = np.array(
        [np.exp(sum((theta - d for d in steps[:m]), 0 * theta)) for m in range(len(steps) + 1)]
    )
    return weights / weights.sum(axis=0)


def steps_of(fit, item):
    return fit.steps.loc[fit.steps["item"] == item, "difficulty"].to_numpy()


def test_each_kind_of_curve_follows_the_textbook_formula():
    steps = [-1.5, 0.7, 0.2]
    plot = ew.CategoryCurves(steps=steps)
    curves = plot.canvas.curves
    p = textbook(steps, curves.x.astype(float))
    assert curves.y == pytest.approx(p, abs=1e-6)
    use(plot, "kind", "cumulative")
    assert curves.y == pytest.approx(np.array([p[m:].sum(axis=0) for m in (1, 2, 3)]), abs=1e-6)
    use(plot, "kind", "expected")
    assert curves.y == pytest.approx(np.arange(4) @ p, abs=1e-6)


def test_free_steps_can_be_dragged_typed_set_and_reset():
    plot = ew.CategoryCurves(steps=[-1 / 3, 1])
    handles, seen = plot.canvas.handles, []
    plot.observe(lambda change: seen.append(change.new), "steps")
    handles.x = np.array([handles.x[0], -2.3456])
    assert seen == [(-1 / 3, -2.35)]
    handles.x = np.array([handles.x[0], 17.0])
    assert plot.steps == (-1 / 3, 4)
    assert handles.x[1] == 4
    use(plot, "0", 6.5)
    assert plot.steps == (6.5, 4)
    assert plot.canvas.curves.x.max() >= 6.5
    plot.steps = [0, 1, 2]
    assert len(plot.canvas.curves.y) == 4
    use(plot, "reset")
    assert plot.steps == (-1 / 3, 1)
    assert handles.x == pytest.approx(plot.steps)


def test_a_bad_typed_step_is_explained_and_changes_nothing():
    plot = ew.CategoryCurves(steps=[0])
    use(plot, "0", 500)
    assert plot.steps == (0,)
    assert "between −20 and 20" in plot.frame.warnings[0]
    use(plot, "0", 1)
    assert plot.frame.warnings == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a study"),
        ({"study": [-1, 1]}, "either a study"),
        ({"steps": []}, "list of numbers"),
        ({"steps": [0, np.inf]}, "list of numbers"),
        ({"steps": ["low"]}, "list of numbers"),
        ({"steps": [0], "categories": ["a", "b", "c"]}, "one more category"),
        ({"steps": [0], "kind": "icc"}, "'cumulative'"),
        ({"steps": [0], "controls": ["item"]}, "no control 'item'"),
        ({"steps": [0], "height": "300px"}, "whole pixels"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ew.InputError, match=message):
        ew.CategoryCurves(**options)


def test_curves_follow_the_item_the_model_and_the_baseline(study):
    plot = ew.CategoryCurves(study)
    canvas, lpcm = plot.canvas, study.fit
    assert "δ₁ = −0.95" in labels(plot)  # the paper's worked example

    study.pin()
    marks = list(plot.figure.marks)
    study.model = "pcm"
    use(plot, "item", "S3DoShout")
    theta = canvas.curves.x.astype(float)
    for mark, fit in ((canvas.curves, study.fit), (canvas.baseline, lpcm)):
        assert mark.y == pytest.approx(textbook(steps_of(fit, "S3DoShout"), theta), abs=1e-6)
    assert canvas.guides.x[0, [0, 4]] == pytest.approx(steps_of(study.fit, "S3DoShout"))
    assert plot.frame.caption == study.data.wording("S3DoShout")
    assert plot.figure.marks == marks
    use(plot, "baseline", False)
    assert not len(canvas.baseline.y)


def test_observed_points_are_on_the_scale_of_the_curves(study):
    plot = ew.CategoryCurves(study)
    table = observed_proportions(study.fit, study.selected_item)
    observed, expected = (
        table.pivot(index="group", columns="category", values=column).to_numpy()
        for column in ("observed", "expected")
    )
    points = plot.canvas.observed
    assert np.array([mark.y for mark in points]) == pytest.approx(observed.T)
    plot.kind = "cumulative"
    assert not len(points[0].y)
    assert points[1].y == pytest.approx(1 - observed[:, 0])
    plot.kind = "expected"
    assert points[0].y == pytest.approx(observed @ [0, 1, 2])
    assert plot.canvas.guides.y[1, :18:3] == pytest.approx(expected @ [0, 1, 2], abs=1e-6)
    use(plot, "observed", False)
    assert not any(len(mark.y) for mark in points)
    assert plot.canvas.guides.y.ndim == 1


def test_only_the_chosen_controls_are_shown(study):
    assert control_names(ew.CategoryCurves(steps=[0, 1], controls=["steps"])) == ["0", "1"]
    plot = ew.CategoryCurves(study, controls=[])
    assert control_names(plot) == []
    assert plot.frame.caption.startswith("S1WantCurse: A bus")


def test_a_stale_fit_is_veiled_until_the_design_is_mended(study):
    plot = ew.CategoryCurves(study)
    study.formula = "situation + scene"
    assert "Out of date" in plot.frame.veil
    study.undo()
    assert plot.frame.veil == ""


@pytest.mark.parametrize("unused", [0, 1, 2])
@pytest.mark.parametrize("kind", ["category", "cumulative", "expected"])
def test_a_step_without_a_finite_estimate_is_named_and_not_drawn(unused, kind):
    answers = ew.load_dataset("verbal_aggression").answers.iloc[:, :6].copy()
    answers["S1WantCurse"] = answers["S1WantCurse"].replace(unused, (unused + 1) % 3)
    plot = ew.CategoryCurves(ew.Study(ew.Responses(answers, categories=[0, 1, 2])), kind=kind)
    assert "No finite estimate" in plot.frame.warnings[0]
    assert sum(text.startswith("δ") for text in labels(plot)) == (0 if unused == 1 else 1)
    for mark in [plot.canvas.curves, plot.canvas.names, *plot.canvas.observed]:
        assert np.isfinite(mark.x).all()
        assert np.isfinite(mark.y).all()


def test_items_with_different_categories_and_an_unanswered_item():
    answers = pd.DataFrame(ew.simulate(steps=np.zeros((5, 3)), n_persons=300, seed=1).answers)
    answers.columns = list("abcde")
    answers["b"] = answers["b"].clip(upper=1)
    answers["c"] = np.nan
    study = ew.Study(
        ew.Responses(answers, pd.DataFrame({"max_score": [3, 1, 3, 3, 3]}, [*"abcde"]))
    )
    plot = ew.CategoryCurves(study)
    use(plot, "item", "b")
    assert [bool(len(mark.y)) for mark in plot.canvas.observed] == [True, True, False, False]
    use(plot, "item", "c")
    assert "δ₁ is undefined" in plot.frame.warnings[0]


def test_an_update_sends_one_message_for_each_changed_mark_and_none_once_closed(study, monkeypatch):
    plot = ew.CategoryCurves(study)
    senders = record_messages(plot, monkeypatch)
    plot.redraw()
    assert senders == []
    study.formula = "mode + behavior"
    assert plot.canvas.curves in senders
    assert len(senders) == len(set(senders))
    plot.close()
    senders.clear()
    study.undo()
    assert senders == []


@pytest.mark.parametrize("seed", range(20))
def test_every_curve_and_step_is_labelled_without_a_collision(seed):
    random = np.random.default_rng(seed)
    n_steps = seed % 10 + 1
    plot = ew.CategoryCurves(
        steps=np.sort(random.normal(0, 1.5, n_steps)),
        categories=[f"answer number {m}" for m in range(n_steps + 1)],
        kind=("category", "cumulative")[seed // 10],
    )
    use(plot, "size", [random.integers(300, 900), 200])
    assert len(labels(plot)) == n_steps + len(np.atleast_2d(plot.canvas.curves.y))
    assert colliding_labels(plot) == []


def test_spreading_labels_is_the_least_squares_solution():
    centres = np.sort(np.random.default_rng(0).uniform(0, 100, 9))
    packed = 14 * np.arange(9)
    best = isotonic_regression(centres - packed).x + packed
    assert spread(centres, np.full(9, 14.0), -500, 500) == pytest.approx(best)
