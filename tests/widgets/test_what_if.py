"""The what-if views follow the study after its redraw, and only the newest fit counts."""

import asyncio

import numpy as np
import pytest

import eirm_widgets as ew
from eirm_widgets.analysis import edits
from eirm_widgets.widgets.controls.pilot import read_sizes
from eirm_widgets.widgets.state.follow_up import FollowUp
from eirm_widgets.widgets.state.scheduler import Scheduler
from tests.widgets.plot_tools import control_names, use

VERBAL = ew.load_dataset("verbal_aggression")
FORM = {"op": "run", "sizes": "50", "replications": "10", "residual_sd": "", "effects": {}}


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def test_shading_is_off_until_asked_for():
    editor = ew.QMatrixEditor(ew.Study(VERBAL))
    assert editor.cell_search is None
    editor.handle({"op": "shade", "shown": True})
    assert len(editor.cell_search["changes"]) == 96 and len(editor.cell_search["listed"]) == 5
    editor.study.model = "pcm"
    assert (
        "does not use item properties" in editor.cell_search["problem"] and not editor.study.alarm
    )
    editor.shading = False
    assert editor.cell_search is None


def test_an_edit_returns_before_the_analyses_and_the_newest_wins():
    async def session():
        study = ew.Study(VERBAL, "lrsm")
        editor = ew.QMatrixEditor(study, shading=True)
        plot = ew.AgreementPlot(study, cross_validate=True, intervals=False)
        for item in ("S1DoCurse", "S2DoCurse", "S3DoCurse"):
            study.edit(edits.set_cell, item, "behavior", "Shout")
            assert editor.searching == ["cells", "terms"] and plot.agreement is None
            assert plot.frame.veil
            await asyncio.sleep(0.07)
        await until(lambda: not editor.searching and "shuffled" in plot.frame.caption)
        return study.fit, editor, plot

    fit, editor, plot = asyncio.run(session())
    gains = [change[3] for change in editor.cell_search["changes"]]
    np.testing.assert_allclose(gains, ew.search_cells(fit).table["gain"], atol=0.051)
    np.testing.assert_allclose(plot.agreement.y, ew.cross_validate(fit).table["predicted"])
    assert not plot.frame.veil


def test_a_failure_in_the_background_is_reported():
    async def session():
        calls = []
        follow_up = FollowUp(Scheduler(), lambda: calls.append(dict(follow_up.problems)))
        follow_up.request(ew.fit(VERBAL, "pcm"), {"sum": lambda fit: 1 / 0})
        await until(lambda: calls)
        return calls

    assert asyncio.run(session()) == [{"sum": "ZeroDivisionError: division by zero"}]


def test_cross_validation_is_a_choice_in_the_menu():
    study = ew.Study(ew.load_dataset("fraction_subtraction"))
    plot = ew.AgreementPlot(study)
    use(plot, "y", "cross-validated")
    found = ew.cross_validate(study.fit, level=0.95)
    np.testing.assert_allclose(
        plot.agreement.y + plot.agreement.y_margin, found.table.upper.dropna()
    )
    assert "'Item9' is unpredictable" in plot.frame.warnings[0]
    assert control_names(plot) == ["y", "intervals"]
    study.model = "rasch"
    assert "does not use item properties" in plot.frame.veil
    study.model = "lltm"
    use(plot, "y", "current")
    assert len(plot.agreement.y) == 20 and not plot.frame.warnings


def test_the_planner_runs_what_was_typed():
    study = ew.Study(VERBAL, "lrsm")
    planner = ew.PilotPlanner(study)
    planner.handle(
        FORM | {"sizes": "80; 50", "residual_sd": "0,5", "effects": {"mode[Do]": "−0.2"}}
    )
    expected = ew.plan_pilot(
        study.fit, [50, 80], effects={"Do": -0.2}, residual_variance=0.25, replications=10
    )
    assert planner.plan.table.equals(expected.table) and not planner.out_of_date
    study.model = "pcm"
    assert planner.out_of_date and "does not use" in planner.obstacle


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"sizes": "5"}, "number of persons"),
        ({"sizes": "100,200"}, "one number of persons or two"),
        ({"sizes": ""}, "number of persons"),
        ({"residual_sd": "-1"}, "0 or more"),
        ({"effects": {"mode[Do]": "big"}}, "'mode[Do]' is 'big'"),
    ],
)
def test_the_planner_names_bad_input(typed, message):
    planner = ew.PilotPlanner(ew.Study(VERBAL, "lrsm"))
    planner.handle(FORM | typed)
    assert message in planner.message["text"] and planner.plan is None


def test_the_views_follow_a_study_through_keywords_and_slopes():
    study = ew.Study(VERBAL.dichotomize(), "lltm", "mode")
    editor = ew.QMatrixEditor(study, shading=True)
    designer, planner = ew.ItemDesigner(study), ew.PilotPlanner(study)
    study.dif = "gender:mode"
    assert "does not allow for" in editor.cell_search["problem"] and "“DIF for”" in planner.obstacle
    assert "reference group" in " ".join(designer.panel.result["notes"])
    study.dif, study.persons = None, "gender"
    assert len(editor.cell_search["changes"]) == 24 and "Explain θ by" in planner.obstacle
    study.model = "2pl"
    for text in (editor.cell_search["problem"], planner.obstacle, designer.panel.message):
        assert "2PL does not use item properties" in text
    assert designer.design is None and not study.alarm


@pytest.mark.parametrize(
    ("typed", "sizes"),
    [
        ("500, 1,000", [500, 1000]),
        ("500,1,000", [500, 1000]),
        ("500,1000", [500, 1000]),
        ("500; 1.000; 12'500", [500, 1000, 12500]),
        ("500 1 000 2 500", [500, 1000, 2500]),
        ("100 200", [100, 200]),
        ("100,200,500,", [100, 200, 500]),
        ("1,500", [1500]),
        ("10,000", [10_000]),
        ("500, 12,500, 1,000,000", [500, 12_500, 1_000_000]),
    ],
)
def test_sizes_are_read_as_people_write_them(typed, sizes):
    assert read_sizes(typed) == sizes
