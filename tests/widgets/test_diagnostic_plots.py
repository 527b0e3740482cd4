import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eirm_widgets as ew
from eirm_widgets.widgets.plots import item_fit
from eirm_widgets.widgets.plots.diagnostic_plot import Choice
from tests import plain
from tests.widgets.plot_tools import colliding_labels, control_names, labels, use

VIEWS = [ew.InformationPlot, ew.WrightMap, ew.ItemFitPlot, ew.CorrelationMap, ew.AllCurves]


@pytest.fixture
def study():
    return ew.Study(ew.load_dataset("verbal_aggression"), "pcm")


def odd_data():
    data = plain.problem(1, (1, 2, 5, 3, 1, 4), missing=0.1)
    return ew.Responses(data.answers.assign(passed=1, unseen=np.nan))


STUDIES = {
    "lpcm": lambda: ew.Study(ew.load_dataset("verbal_aggression"), "lpcm"),
    "odd": lambda: ew.Study(odd_data(), "pcm"),
    "grm": lambda: ew.Study(ew.load_dataset("verbal_aggression"), "grm"),
    "options": lambda: ew.Study(ew.load_dataset("science_assessment"), "nested_2pl"),
    "raters": lambda: ew.Study(ew.load_dataset("writing_ratings"), "pcm"),
}


@pytest.mark.parametrize("name", STUDIES)
def test_every_setting_of_every_view_draws(name):
    study = STUDIES[name]()
    for view in VIEWS:
        plot = view(study)
        for setting, trait in plot.traits().items():
            for value in reversed(trait.options) if isinstance(trait, Choice) else []:
                setattr(plot, setting, value)
                study.selected_item = study.data.item_names[-1 if value < "m" else 1]
                assert plot.frame.caption, (view, value, plot.frame.veil)
                assert "nan" not in plot.frame.caption
                assert not study.alarm, study.status
        plot.close()


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_follows_the_selected_item_and_sets_it(view, study):
    plot = view(study)
    study.selected_item = "S3DoShout"
    assert "S3DoShout" in plot.frame.caption
    use(plot, "item", "S2WantCurse")
    assert study.selected_item == "S2WantCurse"
    seen = set()
    for _ in study.data.item_names:
        use(plot, "walk", 1)
        seen.add(study.selected_item)
    assert seen == set(study.data.item_names)
    study.data = plain.problem(2)
    assert study.selected_item in plot.frame.caption


@pytest.mark.parametrize("view", VIEWS)
def test_bad_options_are_named(view, study):
    with pytest.raises(ew.InputError, match="needs a study"):
        view(study.data)
    with pytest.raises(ew.InputError, match="no control 'colour'"):
        view(study, controls=["colour"])
    for setting in view.settings:
        with pytest.raises(ew.InputError, match="'wrong'"):
            view(study, **{setting: "wrong"})
    assert control_names(view(study, controls=["item"])) == ["item"]


def test_information_curves_are_the_librarys(study):
    plot = ew.InformationPlot(study)
    expected = ew.test_information(study.fit)
    assert_allclose(plot.canvas.test.y, expected["information"], rtol=1e-6)
    own = ew.test_information(study.fit, items=study.selected_item)
    assert_allclose(plot.canvas.item.y, own["information"], rtol=1e-6)
    study.pin()
    study.model, plot.kind = "lpcm", "se"
    assert_allclose(plot.canvas.baseline.y, expected["se"], rtol=1e-6)
    assert_allclose(plot.canvas.test.y, ew.test_information(study.fit)["se"], rtol=1e-6)


def test_information_warns_of_a_slope_that_runs_away(study):
    assert ew.InformationPlot(study).frame.warnings == []
    assert "runs away for 'item11'" in ew.InformationPlot(STUDIES["options"]()).frame.warnings[0]


def test_the_wright_map_draws_steps_and_names_what_fits(study):
    plot = ew.WrightMap(study, marks="steps")
    steps = study.fit.steps.query("step == 2").set_index("item")["difficulty"]
    mark = plot.canvas.by_step[1]
    assert_allclose(mark.x, steps[mark.names], rtol=1e-6)
    assert set(labels(plot)) == {"Persons", *study.data.item_names}
    study.data = plain.problem(1, (1,) * 150)
    study.selected_item = "i77"
    assert "i77" in labels(plot)
    assert len(labels(plot)) < 40


def test_raters_appear_only_where_there_are_some(study):
    assert not len(ew.WrightMap(study).canvas.raters.x)
    assert "of" not in control_names(ew.ItemFitPlot(study))
    rated = STUDIES["raters"]()
    severities = rated.fit.effects.query("kind == 'facet'").set_index("level")["estimate"]
    mark = ew.WrightMap(rated).canvas.raters
    assert sorted(mark.names) == sorted(severities.index)
    assert_allclose(mark.x, severities[mark.names], rtol=1e-6)
    canvas = ew.ItemFitPlot(rated, of="raters").canvas
    assert sorted([*canvas.fitting.y, *canvas.flagged.y]) == pytest.approx(
        sorted(ew.rater_fit(rated.fit)["infit"])
    )


def test_the_fit_plot_flags_and_names_the_worst():
    study = ew.Study(ew.load_dataset("conspiracist_beliefs"), "pcm")
    plot, table = ew.ItemFitPlot(study), ew.item_fit(study.fit).set_index("item")
    flagged = plot.canvas.flagged
    assert set(flagged.names) == set(table.index[table["infit_z"].abs() > 1.96])
    assert_allclose(flagged.y, table["infit"][flagged.names], rtol=1e-6)
    assert "q10" in labels(plot)
    assert not colliding_labels(plot)


def test_the_heat_map_is_sorted_by_a_property(study):
    content = ew.CorrelationMap(study, order="behavior").canvas.content
    names = content["names"]
    assert study.data.items["behavior"][names].is_monotonic_increasing
    drawn = pd.DataFrame(np.array(content["cells"].split(), float).reshape(24, 24), names, names)
    assert (drawn - ew.residual_correlations(study.fit, centre=True)).abs().max().max() <= 0.005


def test_nothing_is_worked_out_twice_or_out_of_sight(study, monkeypatch):
    calls, work = [], item_fit.item_fit
    monkeypatch.setattr(item_fit, "item_fit", lambda fit, **k: calls.append(fit) or work(fit, **k))
    bench = ew.Workbench(study)
    assert not calls
    bench.tabs.selected = "Item fit"
    study.selected_item = "S3DoShout"
    assert len(calls) == 1
    bench.tabs.selected = "Q-matrix"
    study.model = "rsm"
    study.model = "lpcm"
    assert len(calls) == 1
    bench.tabs.selected = "Item fit"
    assert calls[1:] == [study.fit]
