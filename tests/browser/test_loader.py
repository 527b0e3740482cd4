"""From files to the workbench, with the mouse, in JupyterLab."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import eirm_widgets as ew
from tests.browser.lab import save_download

CELLS = ["import eirm_widgets as ew", "loader = ew.DataLoader()\nloader"]
LABELS = ["no", "perhaps", "yes"]
HOSTILE = '<img src=x onerror="window.hacked=1">'
# Kim and Wilson (2020), Table 7.
PCM, LPCM = "12639.47", "12846.29"


class Form:
    def __init__(self, output):
        self.page = output.page
        self.output = output
        self.root = self.output.locator(".eirm-loader")
        self.alert = self.root.get_by_role("alert")
        self.deviance = self.output.locator(".eirm-deviance")

    def find(self, role, name):
        return self.root.get_by_role(role, name=name, exact=True)

    def upload(self, label, path):
        with self.page.expect_file_chooser() as chooser:
            self.find("button", label).click()
        chooser.value.set_files(path)

    def open(self):
        self.find("button", "Open the workbench").click()


def download(panel, label, folder):
    button = panel.get_by_role("button", name=label, exact=True)
    expect(button).to_be_enabled()
    return save_download(panel.page, lambda: button.press("Enter"), folder)


def untidy_files(folder):
    """Verbal Aggression in words, with an ID, a code for no answer and a German item table."""
    data = ew.load_dataset("verbal_aggression")
    answers = data.answers.map(LABELS.__getitem__)
    answers.loc[317] = "skipped"
    answers.insert(0, HOSTILE, "x")
    answers.insert(0, "ID", [f"{number:03}" for number in answers.index])
    answers.to_excel(folder / "answers.xlsx", index=False)
    items = data.items[["mode", "situation", "behavior"]][::-1]
    items.to_csv(folder / "items.csv", sep=";", encoding="utf-16")


def test_from_untidy_files_to_the_papers_numbers(lab, tmp_path):
    untidy_files(tmp_path)
    (tmp_path / "broken.xlsx").write_text("not a workbook")
    with lab.run(CELLS) as notebook:
        form = Form(notebook.output(1))
        form.upload("Upload answers…", tmp_path / "answers.xlsx")
        expect(form.alert).to_contain_text("order cannot be guessed")
        expect(form.find("table", "Preview")).to_contain_text("001")
        expect(form.find("checkbox", f"{HOSTILE} is an item")).not_to_be_checked()

        form.find("checkbox", "skipped means no answer").check()
        codes = form.find("table", "Codes").get_by_role("rowheader")
        form.find("button", "Place no").click()
        expect(form.alert).to_contain_text("The order of 'perhaps', 'yes' is not known")
        form.find("button", "Place yes").click()
        expect(codes).to_have_text(["no", "yes", "perhaps", "skipped"])
        form.find("button", "Place perhaps").click()
        expect(form.find("button", "Move perhaps up")).to_be_visible()
        form.find("button", "Move yes down").press("Enter")
        expect(codes).to_have_text([*LABELS, "skipped"])
        expect(form.find("button", "Move yes down")).to_be_focused()
        expect(form.root).to_contain_text("317 persons × 24 items, 3 categories")
        form.find("checkbox", "Reverse S1WantScold").check()
        expect(form.find("table", "Audit")).to_contain_text("likely reversed")
        form.find("checkbox", "Reverse S1WantScold").uncheck()
        form.open()
        expect(form.deviance).to_contain_text(PCM)

        form.find("button", "Change data").click()
        form.upload("Upload answers…", tmp_path / "broken.xlsx")
        expect(form.alert).to_contain_text("'broken.xlsx' cannot be read")
        expect(form.deviance).to_contain_text(PCM)

        form.upload("Upload item table…", tmp_path / "items.csv")
        expect(form.find("button", "Remove the item table")).to_be_visible()
        form.open()
        expect(form.deviance).to_contain_text(LPCM)
        assert notebook.page.evaluate("window.hacked") is None


def test_a_bundled_set_and_a_file_larger_than_one_message(lab, tmp_path):
    answers = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (11_000, 5))).add_prefix("q")
    answers.assign(remark="x" * 1000).to_csv(tmp_path / "large.csv", index=False)
    with lab.run(CELLS) as notebook:
        form = Form(notebook.output(1))
        form.find("combobox", "Or a bundled set").select_option("science_assessment")
        expect(form.find("table", "Audit")).to_contain_text("likely miskeyed")

        form.upload("Upload answers…", tmp_path / "large.csv")
        expect(form.root).to_contain_text("11,000 persons × 5 items")
        form.find("checkbox", "q0 is an item").uncheck()
        expect(form.root).to_contain_text("11,000 persons × 4 items")
        assert notebook.evaluate("loader.data.answers.sum().tolist()") == answers.sum().tolist()[1:]
