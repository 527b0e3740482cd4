"""JupyterLab, opened on a notebook."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from jupyter_server.utils import url_path_join
from jupyterlab.labapp import LabApp
from tornado.httputil import url_concat

from eirm_widgets.app.browser import open_privately


def serve_lab(folder: Path, notebook: str, passed_on: Sequence[str]) -> None:
    first = f"--LabApp.default_url=/lab/tree/{quote(notebook)}"
    server = LabApp.initialize_server([str(folder), first, *passed_on])

    def launch_browser() -> None:
        page = url_path_join(
            server.connection_url, server.default_url.removeprefix(server.base_url)
        )
        address = url_concat(page, {"token": server.identity_provider.token})
        open_privately(address, server.runtime_dir, server.browser)

    server.launch_browser = launch_browser
    server.start()
