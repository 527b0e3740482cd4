"""The workbench and its views, used with mouse and keyboard in JupyterLab."""

import re

from playwright.sync_api import expect

IMPORTS = "import numpy as np, pandas as pd, eirm_widgets as ew"
# Kim and Wilson (2020), Table 7.
PAPER = {"PCM": "12639.47", "MFRM": "12804.61", "LPCM": "12846.29"}


class Screen:
    """The parts of one cell's output, found as a screen reader finds them."""

    def __init__(self, notebook, index):
        self.notebook = notebook
        self.root = notebook.output(index)
        self.keys = notebook.page.keyboard
        self.grid = self.root.get_by_role("grid")
        self.status = self.root.locator(".eirm-status:not(.eirm-notice)").first
        self.notice = self.root.locator(".eirm-notice")
        self.deviance = self.root.locator(".eirm-deviance")
        expect(self.grid).to_be_visible()

    def find(self, role, name):
        return self.root.get_by_role(role, name=name, exact=True)

    def cell(self, item, column):
        row = self.grid.get_by_role("row").filter(has=self.root.page.get_by_text(item, exact=True))
        return row.get_by_role("gridcell").nth(column)

    def press(self, *keys):
        for key in keys:
            self.keys.press(key)

    def paste(self, text):
        self.root.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        self.press("Control+v")

    def shows_fit(self, expression):
        """Wait for the deviance of a fit that is made apart from the widgets."""
        expect(self.deviance).to_contain_text(
            f"{self.notebook.evaluate(f'{expression}.deviance'):.2f}"
        )

    def add_property(self, name, kind):
        self.find("button", "+ Property").click()
        self.keys.type(name)
        self.root.get_by_role("dialog").get_by_role("combobox").select_option(label=kind)
        self.find("button", "Add").click()
        expect(self.find("columnheader", name)).to_be_visible()


def test_the_papers_models_with_the_mouse(lab):
    cells = [IMPORTS, 'data = ew.load_dataset("verbal_aggression")\nw = ew.Workbench(data)\nw']
    with lab.run([*cells, "print('\\n' * 60)"]) as notebook:
        screen = Screen(notebook, 1)
        root, find = screen.root, screen.find

        notebook.command("filebrowser:activate")
        frame = root.locator(".eirm-workbench")
        plots = root.locator(".eirm-plot")
        expect(plots).to_have_count(2)
        grid = root.locator(".eirm-grid").bounding_box()
        assert frame.bounding_box()["height"] <= 600
        assert frame.evaluate("node => node.scrollWidth <= node.clientWidth")
        assert all(plot.bounding_box()["x"] >= grid["x"] + grid["width"] for plot in plots.all())

        for label, deviance in PAPER.items():
            find("radio", label).click()
            expect(screen.deviance).to_contain_text(deviance)
        expect(find("radio", "LLTM")).to_be_disabled()
        find("radio", "LLTM").hover()
        expect(root.locator(".eirm-about")).to_contain_text("Not available")

        find("button", "Pin as baseline").click()
        screen.cell("S2WantScold", 0).click()
        find("option", "Do").click()
        expect(screen.cell("S2WantScold", 0)).to_have_text("Do")
        notebook.execute('items = data.items.copy(); items.loc["S2WantScold", "mode"] = "Do"')
        screen.shows_fit('ew.fit(data.with_items(items), "lpcm", data.published_formula)')
        expect(root.locator(".eirm-since")).to_contain_text(re.compile(r"\+\d.* from baseline"))
        expect(plots.first.get_by_label("Item", exact=True)).to_have_value("S2WantScold")

        find("checkbox", "scene in the model").click()
        expect(screen.deviance).to_contain_text("out of date")
        expect(root.locator("th.eirm-fault")).to_have_count(2)
        expect(screen.status).to_contain_text("scene")
        find("button", "Undo").click()
        expect(root.locator(".eirm-fault")).to_have_count(0)

        find("button", "Edit behavior").click()
        notebook.cell(2).evaluate("node => node.scrollIntoView({block: 'end'})")
        expect(root.get_by_role("dialog")).to_have_count(0)
        find("button", "Edit behavior").click()
        root.get_by_role("combobox", name="Reference level").select_option("Curse")
        find("button", "Set").click()
        expect(find("region", "Effects")).to_contain_text("behavior Shout")

        find("radio", "LRSM").click()
        find("button", "+ Interaction").click()
        find("combobox", "With").select_option("step")
        find("button", "Add").click()
        screen.shows_fit(
            'ew.fit(data.with_items(items), "lrsm", data.published_formula + " + mode:step")'
        )
        find("button", "Design matrix").click()
        expect(find("region", "Design matrix")).to_contain_text("48 steps × 7 columns")
        find("button", "Design matrix").click()

        find("tab", "Python").click()
        expect(find("region", "Python code")).to_contain_text("mode:step")
        notebook.execute(find("region", "Python code").text_content())
        screen.shows_fit("fit")

        find("tab", "Q-matrix").click()
        find("button", "Remove mode × step").click()
        expect(root.locator(".eirm-chip")).to_have_count(0)
        find("button", "Reset").click()
        find("tab", "Compare models").click()
        for number in (*PAPER.values(), "206.82", "165.14"):
            expect(find("region", "Comparison")).to_contain_text(number)

        root.get_by_role("button", name="More effects").click()
        find("checkbox", "anger").focus()
        screen.press("Space")
        notebook.wait_for("w.study.fit.spec.persons")
        expect(find("combobox", "Random weight")).to_be_enabled()
        expect(find("checkbox", "anger")).to_be_focused()
        find("combobox", "DIF for").select_option("gender")
        expect(find("combobox", "DIF by")).to_be_enabled()
        find("combobox", "DIF by").select_option("mode")
        screen.shows_fit(
            'ew.fit(data, "lrsm", data.published_formula, persons="anger", dif="gender:mode")'
        )
        screen.press("Escape")
        assert frame.bounding_box()["height"] <= 600
        find("button", "Slopes ▾").focus()
        screen.press("Enter", "ArrowDown", "ArrowDown", "Enter")
        screen.shows_fit('ew.fit(data, "gpcm", persons="anger", dif="gender:mode")')
        expect(find("button", "GPCM ▾")).to_be_focused()


def test_editing_with_the_keyboard_alone(lab):
    cells = [IMPORTS, 'w = ew.Workbench(ew.load_dataset("fraction_subtraction"))\nw']
    with lab.run(cells) as notebook:
        screen = Screen(notebook, 1)
        cell, press, find = screen.cell, screen.press, screen.find
        n_cells = notebook.page.locator(".jp-Cell").count()
        first = screen.deviance.inner_text()

        find("radio", "LLTM").focus()
        press("ArrowLeft")
        expect(find("radio", "Rasch")).to_be_checked()
        press("ArrowRight")
        expect(find("radio", "LLTM")).to_be_checked()

        find("button", "Reset").focus()
        press("Tab", "ArrowDown", "ArrowRight", "Space")
        expect(cell("Item2", 1)).to_have_text("1")
        expect(cell("Item2", 1)).to_be_focused()
        expect(screen.deviance).not_to_have_text(first, use_inner_text=True)
        press("d", "d", "Escape", "Control+z")
        expect(screen.deviance).to_have_text(first, use_inner_text=True)
        assert notebook.page.locator(".jp-Cell").count() == n_cells

        press("2", ".", "5", "Enter")
        expect(cell("Item2", 1)).to_have_text("2.5")
        expect(cell("Item3", 1)).to_be_focused()
        press("Space", "7", "Escape", "F2", "x", "Enter")
        expect(screen.notice).to_contain_text("cannot have 'x'")
        expect(cell("Item3", 1)).to_have_text("0")

        screen.paste("3\t0\n4\t1\n")
        expect(cell("Item5", 1)).to_have_text("4")
        expect(cell("Item5", 2)).to_have_text("1")

        press("Control+Home", "ArrowRight", "Space")
        expect(find("checkbox", "convert_whole in the model")).not_to_be_checked()
        press("Enter", "Escape")
        expect(find("columnheader", "convert_whole")).to_be_focused()
        press("Enter", "Control+a", "n", "e", "w", "Enter")
        expect(find("columnheader", "new")).to_be_focused()
        press("Enter", "Tab", "Tab", "Tab", "Enter")
        expect(find("columnheader", "new")).to_have_count(0)
        expect(find("columnheader", "separate_whole")).to_be_focused()
        press("Control+End")
        expect(cell("Item20", 6)).to_be_in_viewport()

        find("tab", "Q-matrix").focus()
        press("ArrowRight")
        expect(find("region", "Comparison")).to_be_visible()


def test_typing_and_pasting_as_in_a_spreadsheet(lab):
    cells = [
        IMPORTS,
        'w = ew.Workbench(ew.load_dataset("fraction_subtraction"))\nw',
        'v = ew.QMatrixEditor(ew.Study(ew.load_dataset("verbal_aggression")))\nv',
    ]
    with lab.run(cells) as notebook:
        screen = Screen(notebook, 1)
        keys = screen.keys

        def holds(widget, name, values):
            notebook.wait_for(
                f"list({widget}.study.data.items['{name}'][:{len(values)}]) == {values}"
            )

        screen.cell("Item1", 0).focus()
        keys.type("1\n0\n\nl\n1.5\n2")
        # The column turns from 0/1 to numbers while its next cell is half typed.
        expect(screen.cell("Item5", 0)).to_have_text("1.5")
        keys.type("5\n")
        holds("w", "convert_whole", [1, 0, 0, 0, 1.5, 25])
        expect(screen.notice).to_contain_text("'Item4' cannot have 'l'")
        expect(screen.cell("Item4", 0)).to_have_attribute("aria-invalid", "true")

        screen.cell("Item1", 1).focus()
        screen.press("1", "Tab", "1", "Enter", "1", "ArrowRight", "1", "Shift+Enter")
        holds("w", "separate_whole", [1, 1])
        holds("w", "simplify_first", [1, 1])
        expect(screen.cell("Item1", 2)).to_be_focused()
        screen.find("button", "Dismiss").click()
        expect(screen.notice).to_be_hidden()

        screen.cell("Item5", 0).click()
        screen.paste("3\n4\n")
        holds("w", "convert_whole", [1, 0, 0, 0, 3, 4])
        expect(screen.notice).to_contain_text(
            "Changed 2 cells: 'convert_whole' of 'Item5', 'Item6'"
        )

        screen = Screen(notebook, 2)
        dialog = screen.root.get_by_role("dialog")
        screen.cell("S1WantCurse", 0).click()
        keys.type("d\ndo\nwant\nDare\n")
        holds("v", "mode", ["Do", "Do", "Want", "Dare", "Want"])

        screen.cell("S1WantCurse", 0).focus()
        screen.paste("\nwant\n")
        expect(dialog.get_by_role("alert")).to_contain_text("empty for 'S1WantCurse'")
        expect(dialog.get_by_role("textbox")).to_have_value("\nwant\n")
        dialog.get_by_role("textbox").fill("MODE\nwant\nwant\n")
        screen.find("button", "Apply").click()
        expect(dialog).to_have_count(0)
        holds("v", "mode", ["Want", "Want", "Want", "Dare"])

        screen.find("button", "+ Property").click()
        keys.type("mode\n")
        expect(dialog.get_by_role("alert")).to_contain_text("already a property 'mode'")
        keys.type("2\n")
        expect(screen.find("columnheader", "mode2")).to_be_visible()
        expect(screen.find("button", "+ Property")).to_be_focused()


# What is wider than its box, or is a bar too short to draw. The grid abridges wording by design.
CUT_OFF = """root => [...root.querySelectorAll(":not(.eirm-wording)")]
    .filter(node => node.parentNode.checkVisibility())
    .filter(node => node.matches(".eirm-bar")
        ? node.clientWidth < 24
        : getComputedStyle(node).overflowX !== "visible" && node.scrollWidth > node.clientWidth + 1)
    .map(node => `${node.className}: ${node.textContent.slice(0, 40)}`)"""


def test_nothing_is_cut_off_on_a_small_screen(lab):
    names = ["verbal_aggression", "fraction_subtraction", "conspiracist_beliefs"]
    cells = [f'(w{at} := ew.Workbench(ew.load_dataset("{name}")))' for at, name in enumerate(names)]
    with lab.run([IMPORTS, *cells]) as notebook:
        notebook.command("filebrowser:activate")
        for at in range(len(names)):
            root = Screen(notebook, at + 1).root
            notebook.execute(
                f"w{at}.study.baseline = ew.fit(w{at}.study.data, w{at}.study.model, '1')"
            )
            expect(root.locator(".eirm-since")).to_contain_text("from baseline")
            expect(root.locator(".eirm-was").first).to_be_attached()
            assert root.evaluate(CUT_OFF) == []
            root.get_by_label("More views").select_option("Design an item")
            root.get_by_label("Target difficulty").press_sequentially("1")
            notebook.page.keyboard.press("Enter")
            expect(root.locator(".eirm-design-search tr").first).to_be_visible()
            assert root.evaluate(CUT_OFF) == []


LARGE = """
from IPython.display import display
random = np.random.default_rng(3)
tag = "<img src=x onerror=window.ran=1>"
names = [tag, *(f"i{number}" for number in range(1, 200))]
items = pd.DataFrame(random.integers(2, size=(200, 19)), names, [f"p{k}" for k in range(19)])
items["text"] = tag
answers = pd.DataFrame(random.random((400, 200)) < random.random((400, 1)), columns=names)
data = ew.Responses(answers.astype(float).mask(random.random((400, 200)) < 0.2), items)
study = ew.Study(data)
was_busy = []
study.observe(was_busy.append, "busy")
display(ew.ModelSelector(study), ew.QMatrixEditor(study))
"""


def test_a_large_grid_alone_with_background_fits_and_markup_for_names(lab):
    with lab.run([IMPORTS, LARGE]) as notebook:
        screen = Screen(notebook, 1)
        tag = notebook.evaluate("tag")
        screen.add_property(f"{tag}!", "0 or 1")
        expect(screen.grid.get_by_role("gridcell")).to_have_count(200 * 20)

        for item in (tag, "i1", "i2", "i199", "i1"):
            screen.cell(item, 19).click()
        notebook.execute("items['new'] = items.index.isin([tag, 'i2', 'i199']).astype(int)")
        formula = " + ".join(["new", *(f"p{k}" for k in range(19))])
        screen.shows_fit(f"ew.fit(data.with_items(items), 'lltm', '{formula}')")
        expect(screen.status).to_contain_text("up to date")
        expect(screen.find("region", "Effects")).to_contain_text(tag)
        assert notebook.evaluate("len(was_busy)") > 2
        assert screen.root.locator("img").count() == 0
