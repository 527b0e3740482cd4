from playwright.sync_api import expect

from tests.browser.lab import KERNEL, PANEL

CELLS = [
    'from eirm_widgets.course import Lesson\nLesson("01").homework("ada")',
    'import eirm_widgets as ew\nstudy = ew.Study(ew.load_dataset("verbal_aggression"))\n'
    "ew.Workbench(study)",
    "ew.CategoryCurves(study)",
]
#: A widget that is quick to import.
LIGHT = """import anywidget, traitlets
from eirm_widgets.widgets.bundle import bundle
class Line(anywidget.AnyWidget):
    _esm = bundle("controls/status.js")
    options = traitlets.Dict({"status": True}).tag(sync=True)
    status = traitlets.Dict({"text": "alive", "alarm": False}).tag(sync=True)
Line()"""
ENDINGS = {
    "restart": f"{KERNEL}.restart()",
    "shutdown": f"{PANEL}.sessionContext.shutdown()",
    "crash": f"void {KERNEL}.requestExecute({{code: 'import os; os._exit(1)'}})",
    "restart from another tab": f"""jupyterapp.serviceManager.kernels
        .connectTo({{model: {KERNEL}.model}}).restart()""",
}


def notices(notebook):
    return notebook.page.get_by_role("alert").filter(has_text="takes no input")


def test_every_widget_is_shut_by_a_restart_and_none_by_a_busy_kernel(lab):
    with lab.open(CELLS) as notebook:
        notebook.run_all()
        page, homework, workbench = notebook.page, notebook.output(0), notebook.output(1)
        expect(workbench.locator(".eirm-status").last).to_be_visible()
        answer = homework.get_by_label("Answer to question 1")
        answer.press_sequentially("1.5")
        answer.press("Enter")
        expect(homework).to_contain_text("Saved.")
        # Holding the interpreter's lock, the kernel can answer nothing at all.
        notebook.execute("import ctypes; ctypes.PyDLL(None).sleep(2)")
        assert notices(notebook).count() == 0

        answer.fill("2.5")
        page.evaluate(ENDINGS["restart"])
        expect(notices(notebook)).to_have_count(3)
        page.keyboard.type("99")
        answer.click(force=True)
        page.keyboard.type("99")
        expect(answer).to_have_value("2.5")
        expect(homework).not_to_contain_text("Saved.")
        expect(workbench.locator(".eirm-status").last).to_be_hidden()
        figures = page.locator(".bqplot.figure")
        assert figures.evaluate_all("all => all.map(each => !!each.closest('[inert]'))") == [1] * 3

        notebook.run_cell(0)
        expect(answer).to_have_value("1.5")
        expect(notices(notebook)).to_have_count(2)
        assert not notebook.page_errors


def test_a_kernel_that_ends_in_another_way_is_noticed(lab):
    with lab.open([LIGHT]) as notebook:
        for ending in ("restart from another tab", "crash", "shutdown"):
            notebook.page.wait_for_function(f"{KERNEL}.status === 'idle'")
            notebook.run_cell(0)
            expect(notebook.output(0)).to_contain_text("alive")
            expect(notices(notebook)).to_have_count(0)
            notebook.page.evaluate(ENDINGS[ending])
            expect(notebook.output(0)).to_contain_text("lost its kernel")


def test_a_widget_comes_back_with_its_connection_and_after_a_reload(lab):
    with lab.open(CELLS[:1]) as notebook:
        notebook.run_all()
        page, homework = notebook.page, notebook.output(0)
        expect(homework).to_contain_text("Homework for ada")
        page.context.set_offline(True)
        page.evaluate(f"void {KERNEL}.reconnect()")
        expect(homework).to_contain_text("cannot reach its kernel")
        page.context.set_offline(False)
        page.evaluate(f"void {KERNEL}.reconnect()")  # JupyterLab would wait for half a minute.
        expect(notices(notebook)).to_have_count(0)
        homework.get_by_label("Answer to question 1").press_sequentially("1.5")
        page.keyboard.press("Enter")
        expect(homework).to_contain_text("Saved.")

        notebook.command("docmanager:save")
        page.reload()
        homework.get_by_label("Answer to question 2").press_sequentially("0.4")
        page.keyboard.press("Enter")
        expect(homework.get_by_text("Saved.", exact=True)).to_have_count(2)
        assert notices(notebook).count() == 0
