"""Drive a real JupyterLab from a test or a script.

    with running_lab() as lab, lab.open(["import eirm_widgets as ew", "1 + 1"]) as notebook:
        notebook.run_all()
        assert notebook.evaluate("ew.__name__") == "eirm_widgets"
        notebook.screenshot("notebook.png")

The browser is `chromium` on PATH, or the program that EIRM_CHROMIUM or EIRM_FIREFOX names.
"""

import ast
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

SCREEN = {"width": 1366, "height": 768}
SMALL_SCREEN = {"width": 1280, "height": 720}
PATIENCE = 120  # seconds: the first fit in a fresh install compiles the kernels
FIREFOX = os.environ.get("EIRM_FIREFOX")
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
FIREFOX_PREFERENCES = {
    # An open file picker would block the next, and the panel of downloads would take the focus.
    "remote.bidi.dismiss_file_pickers.enabled": True,
    "browser.download.alwaysOpenPanel": False,
}
#: Where the browser saves files while it runs.
DOWNLOADS = Path(tempfile.gettempdir(), f"eirm-downloads-{secrets.token_hex(8)}")
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    # A windowed notebook leaves cells that are off the screen out of the page.
    "notebook-extension/tracker": {"windowingMode": "none"},
}
PANEL = "window.jupyterapp.shell.currentWidget"
KERNEL = f"{PANEL}?.sessionContext?.session?.kernel"
SHUT_DOWN = """async folder => {
    const {sessions} = window.jupyterapp.serviceManager;
    await sessions.refreshRunning();
    const own = [...sessions.running()].filter(({path}) => path.startsWith(folder));
    await Promise.all(own.map(({id}) => sessions.shutdown(id)));
}"""


def find_browser():
    """The browser's path, or None."""
    return shutil.which(FIREFOX or os.environ.get("EIRM_CHROMIUM", "chromium"))


def _launch(playwright):
    paths = {"executable_path": find_browser(), "downloads_path": DOWNLOADS}
    if FIREFOX:
        return playwright.firefox.launch(
            channel="moz-firefox", firefox_user_prefs=FIREFOX_PREFERENCES, **paths
        )
    return playwright.chromium.launch(args=BROWSER_FLAGS, **paths)


def save_download(page, start, folder):
    """Call `start`, wait for the file that the page then downloads, and copy it to `folder`."""
    if not FIREFOX:
        with page.expect_download() as started:
            start()
        path = folder / started.value.suggested_filename
        started.value.save_as(path)
        return path

    # Playwright misses Firefox's downloads. Firefox keeps a file empty until its .part is whole.
    def finished():
        new = set(DOWNLOADS.iterdir()) - earlier
        return [path for path in new if path.suffix != ".part" and path.stat().st_size]

    earlier = set(DOWNLOADS.iterdir())
    start()
    _wait(finished, PATIENCE, "a download")
    return Path(shutil.copy(finished()[0], folder))


class Notebook:
    """One open notebook, with its own kernel. `page` is Playwright's."""

    def __init__(self, page, path):
        self.page = page
        self.path = path
        #: Uncaught JavaScript errors since the page opened.
        self.page_errors = []
        page.on("pageerror", lambda error: self.page_errors.append(error.stack or error.message))

    def command(self, name, **arguments):
        """Run a JupyterLab command, and wait for it."""
        self.page.evaluate(
            "async ([name, args]) => { await window.jupyterapp.commands.execute(name, args); }",
            [name, arguments],
        )

    def run_all(self):
        """Run every cell, and fail if one raises."""
        self.command("notebook:run-all-cells")
        self._finish_run()

    def run_cell(self, index):
        """Run one cell, counting Markdown cells too, and fail if it raises."""
        self.page.evaluate(
            f"index => {{ {PANEL}.content.deselectAll(); "
            f"{PANEL}.content.activeCellIndex = index; }}",
            index,
        )
        self.command("notebook:run-cell")
        self._finish_run()

    def _finish_run(self):
        self.wait_until_idle()
        errors = self.page.evaluate(
            f"""() => {PANEL}.content.model.toJSON().cells.flatMap(cell => cell.outputs ?? [])
                .filter(output => output.output_type === "error")
                .map(output => output.traceback.join("\\n"))"""
        )
        assert not errors, "\n".join(errors)

    def wait_until_idle(self):
        """Wait until the kernel has nothing to do and the page has been painted."""
        self.execute("pass")
        self.page.wait_for_function(f"{KERNEL}.status === 'idle'")
        self.page.evaluate("new Promise(r => requestAnimationFrame(() => setTimeout(r)))")

    def execute(self, code):
        """Run Python statements in the notebook's kernel, outside any cell."""
        self._request(code, {})

    def evaluate(self, expression):
        """The value of a Python expression in the kernel. Its repr must be a plain literal."""
        reply = self._request("", {"value": f"repr({expression})"})
        value = _checked(reply["user_expressions"]["value"])
        # IPython abridges the repr of a long list, but never that of a string.
        return ast.literal_eval(ast.literal_eval(value["data"]["text/plain"]))

    def wait_for(self, expression, seconds=60):
        """Wait until a Python expression is true: widget messages can overtake `evaluate`."""
        _wait(lambda: self.evaluate(f"bool({expression})"), seconds, expression)

    def _request(self, code, expressions):
        content = {"code": code, "user_expressions": expressions, "store_history": False}
        return _checked(
            self.page.evaluate(
                f"async content => (await {KERNEL}.requestExecute(content).done).content", content
            )
        )

    def set_cells(self, sources):
        """Put code cells that have not been run in place of all the others."""
        self.page.evaluate(
            f"""sources => {{
                const shared = {PANEL}.content.model.sharedModel, old = shared.cells.length;
                const cell = source => ({{cell_type: "code", source, metadata: {{trusted: true}}}});
                shared.insertCells(old, sources.map(cell));
                shared.deleteCellRange(0, old);
            }}""",
            sources,
        )

    def cell(self, index):
        """A locator for one cell."""
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index)

    def output(self, index):
        """A locator for one cell's output area."""
        return self.cell(index).locator(".jp-OutputArea").first

    def set_theme(self, theme):
        """Switch to "light" or "dark"."""
        name = f"JupyterLab {theme.title()}"
        self.command("apputils:change-theme", theme=name)
        self.page.wait_for_function("name => document.body.dataset.jpThemeName === name", arg=name)
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def screenshot(self, path, top=None):
        """Save the whole screen, with the locator `top` scrolled to the top if one is given."""
        if top is not None:
            top.evaluate("element => element.scrollIntoView({block: 'start'})")
        self.wait_until_idle()
        self.page.screenshot(path=path)


class Lab:
    """A running server and browser. Notebooks and their files live in `root`."""

    def __init__(self, browser, url, token, root, settings):
        self.browser = browser
        self.url = url
        self.token = token
        self.root = root
        self._settings = settings
        self._numbers = count(1)
        self._shared, self._closing = None, ExitStack()

    @contextmanager
    def open(self, source, *, scale=1):
        """Open a list of code cells, or a copy of a notebook file, in the light theme.

        The side bar is closed, no cell has been run, and the kernel is shut down afterwards.
        `scale` is the number of screenshot pixels to a CSS pixel.
        """
        number = next(self._numbers)
        path = self._write(source, number)
        _write_setting(self._settings, "apputils-extension/themes", {"theme": "JupyterLab Light"})
        with self.browser.new_context(viewport=SCREEN, device_scale_factor=scale) as context:
            context.set_default_timeout(PATIENCE * 1000)
            notebook = Notebook(context.new_page(), path)
            page = notebook.page
            relative = path.relative_to(self.root).as_posix()
            page.goto(f"{self.url}lab/workspaces/w{number}/tree/{relative}?token={self.token}")
            page.wait_for_function(f"window.jupyterapp && {KERNEL}?.status === 'idle'")
            try:
                page.evaluate("window.jupyterapp.restored.then(() => null)")
                page.evaluate("window.jupyterapp.shell.collapseLeft()")
                page.locator("#jupyterlab-splash").wait_for(state="detached")
                yield notebook
            finally:
                page.evaluate(SHUT_DOWN, f"{number}/")

    @contextmanager
    def run(self, cells):
        """Run cells in a notebook that tests share, as a page and a kernel are slow to start.

        Variables and widgets are cleared afterwards. What is changed in a module stays.
        """
        self._shared = notebook = self._shared or self._closing.enter_context(self.open([""]))
        try:
            notebook.page.set_viewport_size(SMALL_SCREEN)
            notebook.set_cells(cells)
            notebook.run_all()
            yield notebook
            assert not notebook.page_errors
            notebook.page.evaluate("jupyterapp.shell.collapseLeft()")
            notebook.set_cells([""])
            notebook.execute("import ipywidgets; ipywidgets.Widget.close_all()\n%reset -f")
            notebook.wait_until_idle()
            notebook.page_errors.clear()
        except BaseException:
            self.close_shared()
            raise

    def close_shared(self):
        self._shared = None
        self._closing.close()

    @contextmanager
    def beside(self, notebook, cells):
        """Open a second notebook in the same folder and window. `notebook` drives it meanwhile."""
        first = notebook.path.relative_to(self.root)
        second = first.with_name("second.ipynb")
        self._write(cells, next(self._numbers)).rename(self.root / second)
        notebook.command("docmanager:open", path=second.as_posix())
        notebook.page.wait_for_function(
            f"{PANEL}.context.path.endsWith('second.ipynb') && {KERNEL}?.status === 'idle'"
        )
        yield
        notebook.command("docmanager:open", path=first.as_posix())

    def _write(self, source, number):
        folder = self.root / str(number)
        folder.mkdir()
        if isinstance(source, str | Path):
            return Path(shutil.copy(source, folder))
        notebook = nbformat.v4.new_notebook(
            cells=[nbformat.v4.new_code_cell(cell) for cell in source],
            metadata={"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        )
        nbformat.write(notebook, folder / "notebook.ipynb")
        return folder / "notebook.ipynb"


@contextmanager
def running_lab():
    """Start JupyterLab on loopback, with private settings, and a headless browser for it."""
    if find_browser() is None:
        raise FileNotFoundError("Put chromium on PATH, or name a browser in EIRM_CHROMIUM.")
    expect.set_options(timeout=60_000)
    with (
        tempfile.TemporaryDirectory(prefix="eirm-lab-", ignore_cleanup_errors=True) as folder,
        _server(Path(folder)) as address,
        sync_playwright() as playwright,
        _launch(playwright) as browser,
    ):
        lab = Lab(browser, *address, Path(folder, "notebooks"), Path(folder, "settings"))
        DOWNLOADS.mkdir(exist_ok=True)
        try:
            yield lab
        finally:
            lab.close_shared()
            shutil.rmtree(DOWNLOADS, ignore_errors=True)


@contextmanager
def _server(home):
    (home / "notebooks").mkdir()
    for plugin, values in SETTINGS.items():
        _write_setting(home / "settings", plugin, values)
    token = secrets.token_hex(16)
    environment = os.environ | {
        "JUPYTER_TOKEN": token,
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_DATA_DIR": str(home / "data"),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
        "IPYTHONDIR": str(home / "ipython"),
    }
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
        *("--ip=127.0.0.1", f"--port={_free_port()}", "--expose-app-in-browser"),
        f"--ServerApp.root_dir={home / 'notebooks'}",
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    log = home / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, env=environment, stdout=output, stderr=output)

    def details():
        """The server's address and more, as JSON. It is written a moment after the log's lines."""
        assert server.poll() is None, f"JupyterLab stopped:\n{log.read_text()}"
        return "".join(path.read_text() for path in (home / "runtime").glob("jpserver-*.json"))

    try:
        _wait(lambda: details().rstrip().endswith("}"), PATIENCE, "JupyterLab to start")
        yield json.loads(details())["url"], token
    finally:
        server.terminate()
        server.wait(PATIENCE)


def _free_port():
    """Older servers report a port of 0 as 0."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _write_setting(folder, plugin, values):
    path = folder / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(values))


def _wait(condition, seconds, what):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(0.05)


def _checked(reply):
    assert reply["status"] == "ok", "\n".join(reply.get("traceback", [reply["status"]]))
    return reply
