"""A widget looks the same whichever others are on the page, and whichever came first."""

import json

SETUP = """import eirm_widgets as ew
from eirm_widgets.course import Lesson
lesson = Lesson("01")
study = ew.Study(ew.load_dataset("verbal_aggression"))"""
#: Each widget's cell, and a part of it that is drawn last.
WIDGETS = {
    'lesson.exercise("same_total")': "fieldset",
    'lesson.homework(student_id="ada")': "ol",
    "ew.ModelSelector(study)": ".eirm-table",
    "ew.QMatrixEditor(study)": ".eirm-bar",
    "ew.ItemDesigner(study)": ".eirm-design-bar",
    "ew.PilotPlanner(study)": ".eirm-plan table",
    "ew.ExportPanel(study)": ".eirm-offer",
    "ew.AllCurves(study)": ".eirm-multiple",
    "ew.DataLoader()": ".eirm-welcome",
    "ew.Workbench(study)": ".eirm-bar",
}
# The first element of each kind. It is read while hidden, as `auto` then stays `auto`, and layout
# plays no part.
STYLES = """output => {
  const styles = {};
  const read = node => {
    const style = getComputedStyle(node), {display} = style;
    const own = node.style.cssText;
    node.style.setProperty("display", "none", "important");
    const names = [...style].filter(name => !name.startsWith("--"));
    const values = Object.fromEntries(names.map(name => [name, style.getPropertyValue(name)]));
    node.style.cssText = own;
    return {...values, display};
  };
  const visit = (node, above) => {
    const place = `${above} ${[node.localName, ...[...node.classList].sort()].join(".")}`;
    styles[place] ??= read(node);
    if (!node.matches(".bqplot")) for (const child of node.children) visit(child, place);
  };
  visit(output.querySelector(".jupyter-widgets, .eirm-host"), "");
  return JSON.stringify(styles);
}"""
SHEETS = "document.adoptedStyleSheets.flatMap(sheet => sheet.eirm?.rank ?? [])"


def open_in_order(lab, cells):
    """Each widget's styles as it opens and once all are open, and the page's sheets."""
    with lab.open([SETUP, *cells]) as notebook:
        notebook.run_cell(0)
        outputs = {cell: notebook.output(index) for index, cell in enumerate(cells, 1)}
        on_opening = {}
        for index, (cell, output) in enumerate(outputs.items(), 1):
            notebook.run_cell(index)
            output.locator(WIDGETS[cell]).first.wait_for()
            notebook.wait_for("not study.busy")
            notebook.wait_until_idle()
            on_opening[cell] = json.loads(output.evaluate(STYLES))
        at_the_end = {cell: json.loads(output.evaluate(STYLES)) for cell, output in outputs.items()}
        assert not notebook.page_errors
        return on_opening, at_the_end, notebook.page.evaluate(SHEETS)


def differences(first, second):
    # A widget may draw more later on.
    places = first.keys() & second.keys()
    assert len(places) > 0.7 * len(first)
    return [
        (place, name, value, second[place][name])
        for place in sorted(places)
        for name, value in first[place].items()
        if value != second[place][name]
    ]


def test_styles_do_not_depend_on_what_else_was_opened(lab):
    *forwards, sheets = open_in_order(lab, list(WIDGETS))
    *backwards, sheets_backwards = open_in_order(lab, list(WIDGETS)[::-1])

    first, *others = forwards + backwards
    for styles in others:
        for cell in WIDGETS:
            assert differences(first[cell], styles[cell]) == [], cell
    assert sheets == sheets_backwards
    assert len(sheets) == len(set(sheets)) > len(WIDGETS)
