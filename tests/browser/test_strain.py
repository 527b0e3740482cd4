"""The workbench under more than a user's ordinary pace and patience."""

import random

from playwright.sync_api import expect

from tests.browser.lab import FIREFOX, KERNEL
from tests.browser.test_workbench import IMPORTS, PAPER, Screen

EDITS = 40
SMALL = """
whole = ew.load_dataset("fraction_subtraction")
data = ew.Responses(whole.answers.iloc[:, :12], whole.properties.iloc[:12, [1, 3]])
first = ew.Workbench(data)
first
"""
CLICK_ALL = """(grid, places) => {
  for (const [row, column] of places) grid.rows[row + 1].cells[column + 1].click();
}"""


def flip_at_once(screen, places):
    """Click cells without waiting for any answer."""
    screen.grid.evaluate(CLICK_ALL, places)


def test_rapid_edits_end_on_the_right_fit_spare_a_neighbour_and_outlive_a_reload(lab):
    with lab.run([IMPORTS, SMALL, "second = ew.Workbench(data)\nsecond"]) as notebook:
        first, second = Screen(notebook, 1), Screen(notebook, 2)
        untouched = second.deviance.inner_text()
        chance = random.Random(1)
        places = [(chance.randrange(12), chance.randrange(2)) for _ in range(EDITS)]
        notebook.execute(
            f"items = data.items\nfor at in {places}: items.iloc[at] = 1 - items.iloc[at]\n"
            "right = ew.fit(data.with_items(items), 'lltm', first.study.formula)"
        )
        cells = [str(cell) for cell in notebook.evaluate("items.to_numpy().ravel().tolist()")]

        first.find("button", "Pin as baseline").click()
        flip_at_once(first, places)
        second.find("radio", "Rasch").click()
        second.shows_fit("ew.fit(data, 'rasch')")
        second.find("radio", "LLTM").click()
        notebook.wait_for(f"len(first.study.history.past) == {EDITS}", seconds=120)

        def both_are_right():
            first.shows_fit("right")
            expect(first.grid.get_by_role("gridcell")).to_have_text(cells)
            expect(first.root.locator(".eirm-since")).to_contain_text("from baseline")
            caption = notebook.evaluate("first.plots['agreement'].frame.caption")
            expect(first.root.locator(".eirm-agreement")).to_contain_text(caption)
            expect(second.deviance).to_have_text(untouched, use_inner_text=True)
            expect(second.root.locator(".eirm-edited")).to_have_count(0)

        both_are_right()
        assert not notebook.page_errors

        notebook.command("docmanager:save")
        notebook.page.reload()
        notebook.page.wait_for_function(f"window.jupyterapp && {KERNEL}?.status === 'idle'")
        both_are_right()
        curve = first.root.locator(".eirm-curves .line").last
        drawn = curve.get_attribute("d")
        first.find("button", "Reset").click()
        expect(curve).not_to_have_attribute("d", drawn)
        expect(first.deviance).to_have_text(untouched, use_inner_text=True)


# The GPCM takes until `release` is set, and does not notice that it was asked to stop.
STUBBORN = """
import threading
from eirm_widgets.analysis.study import lineup
release, finished = threading.Event(), threading.Event()
def fit(data, model, *arguments, **keywords):
    if model != "gpcm":
        return ew.fit(data, model, *arguments, **keywords)
    release.wait()
    finished.set()
    return ew.fit(data, "rsm")
lineup.fit = fit
data = ew.load_dataset("verbal_aggression")
w = ew.Workbench(data)
w
"""


def test_long_fits_can_be_stopped_and_never_show_up_on_other_data(lab):
    with lab.run([IMPORTS, STUBBORN, ""]) as notebook:
        screen = Screen(notebook, 1)
        screen.find("button", "Slopes ▾").click()
        screen.root.get_by_role("option", name="Generalized partial").click()
        expect(screen.status).to_contain_text("Fitting the GPCM")
        expect(screen.deviance).to_contain_text("out of date")
        screen.find("radio", "MFRM").click()
        expect(screen.deviance).to_contain_text(PAPER["MFRM"])
        notebook.execute("w.study.model = 'gpcm'")
        expect(screen.find("button", "Stop")).to_be_visible()

        notebook.cell(2).locator(".cm-content").fill("ew.Workbench(data, 'gpcm')")
        screen.press("Control+Enter")
        expect(notebook.output(2)).to_contain_text("Fitting the GPCM")
        notebook.command("notebook:interrupt-kernel")
        expect(notebook.output(2)).to_contain_text("KeyboardInterrupt")

        notebook.execute("w.study.data = other = ew.load_dataset('fraction_subtraction')")
        notebook.execute("release.set(); finished.wait()")
        notebook.wait_until_idle()
        screen.shows_fit("ew.fit(other, 'lltm', other.published_formula)")
        expect(screen.grid.get_by_role("row")).to_have_count(21)
        expect(screen.status).to_contain_text("up to date")
        assert notebook.evaluate("list(w.study.fits)") == ["rasch", "lltm"]
        notebook.execute("lineup.fit = ew.fit")


CENSUS = """
import gc, weakref, ipywidgets
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.widgets.state import history
# A short history is full before the first count.
history._MOST_UNDOS = 10
def census():
    gc.collect()
    # Weak references pile up by some hundreds and are then swept away, again and again.
    alive = [each for each in gc.get_objects() if type(each) is not weakref.ref]
    kinds = (ipywidgets.Widget, Fit, ew.Responses)
    return [sum(issubclass(type(each), kind) for each in alive) for kind in kinds], len(alive)
"""


def page_census(page):
    """Only Chromium counts listeners, and nodes that have left the page but are still held."""
    if FIREFOX:
        return {"nodes": page.locator("*").count()}
    devtools = page.context.new_cdp_session(page)
    devtools.send("HeapProfiler.collectGarbage")
    counts = devtools.send("Memory.getDOMCounters")
    return {kind: counts[kind] for kind in ("nodes", "jsEventListeners")}


def test_memory_stays_flat_over_many_edits(lab):
    counting = "edits = []\nfirst.study.observe(lambda _: edits.append(0), 'data')"
    # On a page of its own, as the counts are the whole page's.
    with lab.open([IMPORTS, CENSUS, SMALL, counting]) as notebook:
        notebook.run_all()
        screen = Screen(notebook, 2)

        def after(rounds):
            """Each round of 20 flips ends where it began."""
            for _ in range(rounds):
                goal = notebook.evaluate("len(edits)") + 20
                flip_at_once(screen, [(n % 12, n % 2) for n in range(10)] * 2)
                notebook.wait_for(f"len(edits) == {goal}", seconds=120)
            screen.shows_fit("ew.fit(data, 'lltm', first.study.formula)")
            notebook.wait_until_idle()
            return *notebook.evaluate("census()"), page_census(notebook.page)

        # JupyterLab adds a panel of its own, with its listeners, a second after the cells run.
        kinds, objects, page = after(4)
        later_kinds, later_objects, later_page = after(4)
        assert later_kinds == kinds
        # Anything that is kept for each of the 80 edits would add one or more each time.
        assert later_objects - objects < 80
        for kind in page:
            assert later_page[kind] - page[kind] < 80, kind
