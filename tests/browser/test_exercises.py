import json

from playwright.sync_api import expect

from eirm_widgets.course.progress import Progress, Submission
from tests.browser.lab import DOWNLOADS, save_download

CELLS = [
    'from eirm_widgets.course import Lesson\nlesson = Lesson("01")\nlesson.progress()',
    'lesson.exercise("chance")',
    'def gap(first, second):\n    return ...\n\nlesson.exercise("gap", gap)',
    'lesson.exercise("same_total")',
    'lesson.homework(student_id="<b>ada</b>")',
    "lesson.progress()",
]
WRONG_CODE = "def gap(first, second):\n    return 12345\n\nlesson.exercise('gap', gap)"
STATUS_LINE = """import eirm_widgets as ew
from eirm_widgets.widgets.controls.panels import StatusLine
StatusLine(ew.Study(ew.load_dataset("verbal_aggression")))"""
HELD = 'with lesson.after("hardest"):\n    display(ew.Simulator(studies=20))'
LOOKS = """button => ["color", "background", "font", "height"].map(
    name => getComputedStyle(button)[name])"""


def press(output, name):
    output.get_by_role("button", name=name, exact=True).click()


def download(output, name, folder):
    return save_download(output.page, lambda: press(output, name), folder)


def test_a_student_answers_downloads_and_carries_on_elsewhere(lab, tmp_path):
    with lab.open([*CELLS[:2], WRONG_CODE, *CELLS[3:]]) as notebook:
        notebook.run_all()
        panel, number, code, choice, homework = map(notebook.output, range(5))

        number.get_by_role("textbox").fill("0.18")
        press(number, "Check")
        expect(number.get_by_role("status")).to_contain_text("sign of the logit is flipped")
        expect(number.get_by_role("button", name="Give up")).to_be_hidden()
        press(number, "Hint")
        press(number, "Give up")
        expect(number).to_contain_text("The answer is 0.82")
        number.get_by_role("textbox").fill("0,82")
        number.get_by_role("textbox").press("Enter")
        expect(number).to_contain_text("Solved")

        expect(code).to_contain_text("not right yet")
        choice.get_by_label("Ben.").check()
        for key in ("d", "d", "ArrowDown"):  # to the notebook: delete this cell, go to the next
            notebook.page.keyboard.press(key)
        expect(choice.get_by_label("Neither.")).to_be_checked()
        choice.get_by_label("Only the total score").check()
        press(choice, "Check")
        expect(panel).to_contain_text("2 of ")

        expect(homework).to_contain_text("Homework for <b>ada</b>")
        homework.get_by_label("Answer to question 1").fill("1.5")
        handed_in = download(homework, "Download to hand in", tmp_path)
        [work] = json.loads(handed_in.read_text())["homework"]["01"]
        assert work["answers"] == {"spread": "1.5"}

        earlier = set(DOWNLOADS.iterdir())
        saved = download(panel, "Download progress", tmp_path)
        notebook.wait_until_idle()
        downloads = set(DOWNLOADS.iterdir()) - earlier
        assert len(downloads) == 1, "The panel is on the page twice, but downloads once"
        assert not notebook.page_errors

    with lab.open(CELLS) as notebook:
        notebook.run_all()
        panel, number, code, choice, homework = map(notebook.output, range(5))
        expect(panel).to_contain_text("0 of ")
        (tmp_path / "other.json").write_text("{}")
        for file, words in [(tmp_path / "other.json", "not a progress file"), (saved, "2 of ")]:
            with notebook.page.expect_file_chooser() as chooser:
                press(panel, "Load progress")
            chooser.value.set_files(file)
            expect(panel).to_contain_text(words)
        expect(number.get_by_role("textbox")).to_have_value("0,82")
        expect(code).to_contain_text("return 12345")
        expect(choice.get_by_label("Neither.")).to_be_checked()
        expect(homework.get_by_label("Answer to question 1")).to_have_value("1.5")
        assert not notebook.page_errors


def test_two_open_lessons_share_a_load_and_keep_their_looks(lab, tmp_path):
    earlier = Progress(homework={"01": [Submission("ada", answers={"spread": "1.5"})]})
    earlier.attempt("01", "chance").record({"number": "0.82"}, right=True)
    (tmp_path / "earlier.json").write_text(earlier.to_text())
    with lab.open([*CELLS[:2], 'lesson.homework("ada")']) as notebook:
        page = notebook.page
        notebook.run_all()
        notebook.run_cell(0)
        panel, number, homework = map(notebook.output, range(3))
        check = number.get_by_role("button", name="Check")
        before = check.evaluate(LOOKS)

        cells = [CELLS[0].replace('"01"', '"02"'), STATUS_LINE, 'lesson.exercise("hardest")', HELD]
        with lab.beside(notebook, cells):
            notebook.run_all()
            second = page.locator(".jp-NotebookPanel").last
            expect(second).to_contain_text("up to date")
            expect(second).to_contain_text("This output opens when you have answered")
            second.get_by_label("The first.").check()
            press(second, "Record")
            expect(second).to_contain_text("logits harder")
            simulator = second.locator(".eirm-simulator")
            press(simulator, "Run")
            expect(simulator.locator("circle")).to_have_count(20)
            simulator.get_by_role("slider", name="Persons").press("ArrowRight")
            expect(simulator.locator(".eirm-present")).to_contain_text("250")
            expect(simulator.locator(".eirm-earlier")).to_contain_text("200")
            with page.expect_file_chooser() as chooser:
                press(second, "Load progress")
            chooser.value.set_files(tmp_path / "earlier.json")
            expect(second).to_contain_text("Loaded.")
        expect(panel).to_contain_text("1 of ")
        expect(homework.get_by_label("Answer to question 1")).to_have_value("1.5")
        assert check.evaluate(LOOKS) == before
        assert before[0] == "rgb(255, 255, 255)"

        number.get_by_role("textbox").fill("0.18")
        press(number, "Check")
        expect(number).to_contain_text("flipped")
        homework.get_by_label("Answer to question 2").press_sequentially("0.4")
        expect(homework.get_by_role("listitem").nth(1)).to_contain_text("Not saved yet.")
        press(number, "Put my answer back")
        expect(number.get_by_role("textbox")).to_have_value("0.82")
        expect(homework.get_by_role("listitem").nth(1)).to_contain_text("Saved.")
        handed_in = download(homework, "Download to hand in", tmp_path)
        [work] = json.loads(handed_in.read_text())["homework"]["01"]
        assert work["answers"] == {"spread": "1.5", "chance": "0.4"}
        assert not notebook.page_errors
