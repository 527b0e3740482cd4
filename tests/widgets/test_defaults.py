"""What the widgets show of the defaults that keep tests at their level."""

import asyncio

import numpy as np
from numpy.testing import assert_allclose

import eirm_widgets as ew
from eirm_widgets.analysis.study import person_edits
from eirm_widgets.widgets.state.control_names import naming_controls

BINARY = ew.load_dataset("verbal_aggression").dichotomize()


def test_the_intervals_for_other_items_arrive_after_the_redraw():
    async def use():
        study = ew.Study(BINARY, "lltm", "mode + behavior")
        editor, plot = ew.QMatrixEditor(study), ew.EffectsPlot(study)

        def shown():
            rows = [[row["otherLower"], row["otherUpper"]] for row in editor.effects["rows"]]
            lines = plot.canvas.wider.x
            return np.array([rows, np.c_[lines[::3], lines[1::3]]], float)

        for formula in ("mode + behavior", "mode"):
            study.formula = formula
            assert np.isnan(shown()).all()
            async with asyncio.timeout(60):
                while np.isnan(shown()).any():
                    await asyncio.sleep(0.02)
            wanted = ew.fit(BINARY, "lltm", formula, item_residuals=True).effects
            assert_allclose(shown(), [wanted[["lower", "upper"]]] * 2, atol=1e-3)

    asyncio.run(use())


def test_the_residuals_box_follows_dif_by_item():
    study = ew.Study(BINARY, "lltm", "mode")
    selector = ew.ModelSelector(study)
    selector.handle({"op": "residuals", "on": True})
    selector.handle({"op": "residuals", "on": False})
    assert (study.item_residuals, selector.residuals["on"]) == (None, False)
    study.dif = "gender:item"
    assert selector.residuals["on"]
    assert "DIF by item" in selector.residuals["reason"]
    study.item_residuals = False
    assert not selector.residuals["on"]
    assert "tick “Item residuals”" in study.status


def test_groups_variances_have_a_control():
    study = ew.Study(BINARY, "rasch", "1")
    selector = ew.ModelSelector(study)
    selector.handle({"op": "dif", "group": "gender", "by": "mode"})
    control = selector.extensions["variances"]
    assert control["boxes"] == [{"factors": ["gender"], "on": True}]
    assert f"{study.fit.covariances[1, 0, 0]:.2f} (M)" in control["estimate"]
    study.pin()
    selector.handle({"op": "variances", "factors": ["gender"], "on": False})
    assert (study.variances, study.fit.strata) == ((), None)
    assert selector.comparison["rows"][-1]["label"] == "Baseline (Rasch + variances)"
    selector.handle({"op": "dif", "group": "", "by": "mode"})
    assert study.variances is None

    study.variances = "gender"
    study.edit_persons(person_edits.set_reference, "gender", "M")
    assert study.fit.strata.labels == ("M", "F")
    study.undo()
    assert study.fit.strata.labels == ("F", "M")


def test_the_advice_on_assignment_names_the_loaders_control():
    advice = naming_controls('If they are different groups, give assignment="groups".')
    assert advice.endswith("“Forms or raters dealt” to “to different groups”.")
