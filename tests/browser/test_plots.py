from itertools import combinations

import pytest
from playwright.sync_api import expect

from tests.browser.lab import FIREFOX

SET_UP = """
import ipywidgets
import numpy as np
import pandas as pd
import eirm_widgets as ew

def narrow(*plots):
    return ipywidgets.HBox([ipywidgets.Box([plot], layout={"width": "340px"}) for plot in plots])
"""
FREE = "free = ew.CategoryCurves(steps=[-1, 1])\nfree"
OF_A_STUDY = """
study = ew.Study(ew.load_dataset("verbal_aggression"), "lpcm")
curves, agreement = ew.CategoryCurves(study, height=270), ew.AgreementPlot(study, height=270)
narrow(curves, agreement)
"""
ODD = """
answers = ew.simulate(steps=np.tile(np.linspace(-2, 2, 10), (6, 1)), n_persons=900, seed=1).answers
answers = answers.set_axis([f"<b>{n}</b>" for n in range(6)], axis=1)
answers["<b>0</b>"] = answers["<b>0</b>"].clip(upper=9)
items = pd.DataFrame({"text": "<i>wording</i> & $x$", "max_score": 10}, answers.columns)
odd = ew.Study(ew.Responses(answers, items), "rsm")
narrow(ew.CategoryCurves(odd, height=300), ew.AgreementPlot(odd, y="pcm", x="rsm", height=300))
"""
BY_GENDER = """
by_gender = ew.Study(ew.load_dataset("verbal_aggression"), "pcm", dif="gender:item")
narrow(ew.DifPlot(by_gender), ew.EffectsPlot(by_gender), ew.CategoryCurves(by_gender))
"""


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def settle(notebook):
    """bqplot waits 300 ms after a change of size before it lays a figure out again."""
    notebook.wait_until_idle()
    notebook.page.wait_for_timeout(1000)
    notebook.wait_until_idle()


# The letters' boxes on the screen. Firefox's getBoundingClientRect would add the halo around them.
BOXES = """(labels, spare) => labels.map(label => {
  const {x, y, width, height} = label.getBBox();
  const {p1, p2, p3, p4} = DOMQuad.fromRect({x, y, width, height: height - spare});
  const corners = [p1, p2, p3, p4].map(corner => corner.matrixTransform(label.getScreenCTM()));
  return new DOMQuad(...corners).getBounds().toJSON();
})"""


def assert_labels_are_apart_and_inside(plot):
    frame = plot.locator(".bqplot").evaluate("node => node.getBoundingClientRect()")
    # For the same letters, a line is 13 pixels high in Firefox and 12 in Chromium.
    boxes = plot.locator(".label").evaluate_all(BOXES, 1 if FIREFOX else 0)
    assert boxes
    # The marks are cut off at the edge of their own layer.
    layer = plot.locator(".svg-figure").evaluate("node => node.getBoundingClientRect()")
    assert layer == pytest.approx(frame, abs=1)
    for box in boxes:
        assert frame["left"] <= box["left"] < box["right"] <= frame["right"]
    for a, b in combinations(boxes, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        up = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        assert min(across, up) <= 1, (a, b)


@pytest.fixture
def notebook(lab, cell):
    with lab.run([SET_UP, cell]) as opened:
        yield opened


def show(notebook):
    output = notebook.output(1)
    expect(output.locator(".label").first).to_be_attached()
    output.evaluate("node => node.scrollIntoView({block: 'center'})")
    settle(notebook)
    return output


@pytest.mark.parametrize("cell", [FREE], ids=[""])
def test_a_student_drags_and_types_the_steps(notebook):
    page, plot = notebook.page, show(notebook)
    first, second = (centre(plot.locator(".dot").nth(step)) for step in (0, 1))
    logit = (second[0] - first[0]) / 2
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(first[0] + 3 * logit, first[1] - 40, steps=60)
    notebook.wait_for("abs(free.steps[0] - 2) < 0.03")  # before the button is let go
    page.mouse.up()
    settle(notebook)
    assert notebook.evaluate("free.steps") == pytest.approx((2, 1), abs=0.03)

    page.mouse.move(*second)
    page.mouse.down()
    page.mouse.move(5, second[1], steps=20)
    page.mouse.up()
    notebook.wait_for("free.steps[1] == -4")
    settle(notebook)
    assert centre(plot.locator(".dot").nth(1))[0] == pytest.approx(first[0] - 3 * logit, abs=2)

    box = plot.get_by_label("Step 2", exact=True)
    box.press("Control+a")
    box.press_sequentially("0.5")
    box.press("Enter")
    for _ in range(5):
        page.keyboard.press("ArrowUp")
    notebook.wait_for("free.steps[1] == 1")
    expect(plot.locator(".label", has_text="δ₂")).to_have_text("δ₂ = 1.00")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    notebook.wait_for("free.steps == (-1, 1)")
    expect(plot.get_by_label("Step 1", exact=True)).to_have_value("-1")


@pytest.mark.parametrize("cell", [OF_A_STUDY], ids=[""])
def test_the_plots_of_a_study_by_mouse_and_by_keyboard(notebook):
    page, output = notebook.page, show(notebook)
    curves, agreement = output.locator(".eirm-curves"), output.locator(".eirm-agreement")
    assert curves.bounding_box()["height"] == agreement.bounding_box()["height"] == 270
    expect(agreement).to_contain_text("r = 0.93")

    points = agreement.locator(".dot")
    rightmost = max(range(points.count()), key=lambda at: centre(points.nth(at))[0])
    points.nth(rightmost).hover()
    expect(page.locator(".bqplot_mark_tooltip:visible")).to_have_text("S3DoShout, step 2")
    points.nth(rightmost).click()
    expect(curves.get_by_label("Item", exact=True)).to_have_value("S3DoShout")
    expect(curves).to_contain_text(notebook.evaluate("study.data.wording('S3DoShout')"))

    agreement.get_by_label("Intervals").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    notebook.wait_for("study.selected_item != 'S3DoShout'")
    page.keyboard.press("ArrowUp")
    notebook.wait_for("study.selected_item == 'S3DoShout'")

    curves.get_by_label("Kind of curve").focus()
    page.keyboard.press("ArrowDown")
    expect(curves.locator(".label", has_text="≥")).to_have_count(2)
    notebook.execute("study.pin(); study.model = 'mfrm'")
    expect(curves).to_contain_text("baseline LPCM")
    expect(agreement).to_contain_text("r = 0.909")
    expect(curves.get_by_label("Kind of curve")).to_be_focused()
    agreement.get_by_label("Fit on the horizontal axis").select_option("baseline")
    expect(agreement).to_contain_text("r = 0.96")
    settle(notebook)
    for plot in (curves, agreement):
        assert_labels_are_apart_and_inside(plot)

    notebook.execute("study.formula = 'situation + scene'")
    for plot in (curves, agreement):
        expect(plot.get_by_text("Out of date")).to_be_visible()
        expect(plot.locator(".bqplot")).to_have_css("opacity", "0.35")

    curve = curves.locator(".line").nth(3)
    light = curve.evaluate("node => getComputedStyle(node).stroke")
    notebook.set_theme("dark")
    expect(curve).not_to_have_css("stroke", light)
    notebook.set_theme("light")


@pytest.mark.parametrize("cell", [ODD], ids=[""])
def test_eleven_categories_an_infinite_step_and_markup_in_names(notebook):
    output = show(notebook)
    curves, agreement = output.locator(".eirm-curves"), output.locator(".eirm-agreement")
    expect(curves).to_contain_text("<i>wording</i> & $x$")
    expect(agreement.locator(".label").first).to_contain_text("<b>")
    expect(agreement).to_contain_text("<b>0</b> step 10")
    expect(curves.locator(".label")).to_have_count(21)
    assert_labels_are_apart_and_inside(curves)
    assert_labels_are_apart_and_inside(agreement)

    curves.get_by_label("Observed").check()
    notebook.execute("odd.model = 'pcm'")
    expect(curves).to_contain_text("δ₁₀ is +∞")
    agreement.locator(".dot").last.hover(force=True)
    expect(notebook.page.locator(".bqplot_mark_tooltip:visible")).to_contain_text("<b>")
    expect(output.locator("b, .eirm-plot-caption i")).to_have_count(0)


@pytest.mark.parametrize("cell", [BY_GENDER], ids=[""])
def test_dif_effects_and_curves_by_group_are_linked(notebook):
    page, output = notebook.page, show(notebook)
    dif, effects, curves = (output.locator(".eirm-plot").nth(at) for at in range(3))
    expect(dif).to_contain_text("2 of 24 shifts significant")
    point = dif.locator(".dot").nth(15)
    point.hover()
    expect(page.locator(".bqplot_mark_tooltip:visible")).to_contain_text("S2DoCurse, gender M")
    point.click()
    expect(curves).to_contain_text("gender M (shift −0.72)")
    expect(effects).to_contain_text("bears on S2DoCurse")

    dif.get_by_label("Order of the rows").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowUp")
    expect(curves.get_by_label("Item", exact=True)).to_have_value("S3DoCurse")
    curves.get_by_label("Whose curves").select_option("gender F")
    expect(curves).to_contain_text("PCM, gender F")
    effects.get_by_label("Kind of effect").select_option("person")
    expect(effects.locator(".label", has_text="gender M")).to_have_count(1)
    settle(notebook)
    for plot in (dif, effects, curves):
        assert_labels_are_apart_and_inside(plot)
