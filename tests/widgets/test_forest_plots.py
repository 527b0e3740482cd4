import numpy as np
import pytest

import eirm_widgets as ew
from eirm_widgets.widgets.plots.plot_canvas import PAPER
from tests.widgets.plot_tools import click, control_names, labels, use

VERBAL = ew.load_dataset("verbal_aggression")


def shaded(plot):
    canvas = plot.canvas
    rows = canvas.band.y[::5] / 2 + canvas.band.y[1::5] / 2
    return {str(canvas.row_names.text[np.abs(canvas.row_names.y - row).argmin()]) for row in rows}


def test_the_dif_plot_draws_the_table_and_selects_items():
    study = ew.Study(VERBAL, "pcm")
    plot = ew.DifPlot(study)
    assert "no DIF" in plot.frame.veil
    study.dif = "gender:item"
    table, mark, lines = ew.dif_table(study.fit), plot.canvas.by_step[0], plot.canvas.intervals
    assert plot.frame.veil == ""
    assert np.c_[mark.x, lines.x[::3], lines.x[1::3]] == pytest.approx(
        table[["shift", "lower", "upper"]].to_numpy(), abs=1e-6
    )
    assert [fill != PAPER for fill in mark.colors] == (table["p_holm"] < 0.05).tolist()
    assert f"gender M against gender F: {table['mean_difference'][0]:.2f}" in plot.frame.caption
    assert "sum to 0" in plot.frame.note

    use(plot, "order", "shift")
    ranked = table.sort_values("shift", ascending=False)["level"].tolist()
    click(mark, 0)
    assert {study.selected_item} == shaded(plot) == {ranked[0]}
    use(plot, "walk", 1)
    assert study.selected_item == ranked[1]

    study.dif, study.selected_item = "gender:mode", "S1WantCurse"
    assert shaded(plot) == set()
    click(mark, 0)
    assert (study.selected_item, shaded(plot)) == ("S1DoCurse", {"mode Do"})


def test_effects_by_kind_and_step():
    study = ew.Study(VERBAL, "lpcm", persons="anger", dif="gender:mode")
    plot, effects = ew.EffectsPlot(study), study.fit.effects
    for step, mark in enumerate(plot.canvas.by_step, 1):
        own = effects[effects["step"].eq(step).fillna(False)]
        assert mark.x == pytest.approx(own["estimate"].to_numpy())
    assert shaded(plot) == {"situation Other", "behavior Curse"}
    for kind, names in {"person": {"anger", "gender M"}, "dif": {"gender:mode M:Do"}}.items():
        use(plot, "kind", kind)
        own = effects[effects["kind"] == kind]
        assert plot.canvas.intervals.x[::3] == pytest.approx(own["lower"].to_numpy())
        assert set(plot.canvas.row_names.text) == names


@pytest.mark.parametrize("model", ["pcm", "rsm", "lrsm", "mfrm"])
def test_every_kind_of_every_design_is_drawn(model):
    study = ew.Study(VERBAL, model)
    for kind, rows in study.fit.effects.groupby("kind"):
        drawn = np.hstack([mark.x for mark in ew.EffectsPlot(study, kind=kind).canvas.by_step])
        assert np.sort(drawn) == pytest.approx(np.sort(rows["estimate"]), abs=1e-6)


def test_slopes_random_weights_and_infinite_effects():
    study = ew.Study(ew.Responses(VERBAL.answers.iloc[:, :6], persons=VERBAL.persons), "gpcm")
    plot = ew.EffectsPlot(study)
    assert "no effects" in plot.frame.veil
    study.persons = "gender"
    assert "gender M" in labels(plot)
    assert "kind" not in control_names(plot)

    study = ew.Study(VERBAL.dichotomize(), "lltm", random_weights="mode")
    sd = study.fit.weight_covariance.loc["mode", "mode"] ** 0.5
    assert f"SD {sd:.2f}" in ew.EffectsPlot(study).frame.caption

    answers = VERBAL.dichotomize().answers.assign(S1DoCurse=1)
    plot = ew.EffectsPlot(ew.Study(ew.Responses(answers), "rasch"))
    assert "S1DoCurse" in plot.frame.warnings[0]
    assert np.isfinite(plot.canvas.by_step[0].x).all()
