"""Voilà, closed to all but the user who starts it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jupyter_core.utils import ensure_async
from tornado.ioloop import IOLoop
from voila.app import Voila
from voila.tornado.handler import TornadoVoilaHandler
from voila.tornado.kernel_websocket_handler import VoilaKernelWebsocketHandler

from eirm_widgets.app.browser import open_privately

NOTEBOOK = Path(__file__).with_name("app.ipynb")
#: The WebSocket close code of a page that has gone.
_GOING_AWAY = 1001
_SECONDS_AFTER_CLOSING = 10
#: A page may outlive its connection, when a laptop sleeps or an SSH tunnel breaks.
_SECONDS_AFTER_A_BREAK = 3600


class Page(TornadoVoilaHandler):
    """Voilà sets no XSRF cookie, and so refuses a closing page's request to end its kernel."""

    async def prepare(self) -> None:
        await super().prepare()
        self.xsrf_token  # noqa: B018 (reading it sets the cookie)


class PageConnection(VoilaKernelWebsocketHandler):
    """Ends the kernel of a page that went without asking for that, as a crashed one does."""

    def on_close(self) -> None:
        super().on_close()
        self.settings["last_connection"][self.kernel_id] = id(self)
        gone = self.close_code == _GOING_AWAY
        wait = _SECONDS_AFTER_CLOSING if gone else _SECONDS_AFTER_A_BREAK
        IOLoop.current().call_later(wait, self._end_if_abandoned)

    async def _end_if_abandoned(self) -> None:
        kernels, kernel_id = self.kernel_manager, self.kernel_id
        if (
            self.settings["last_connection"][kernel_id] == id(self)
            and kernel_id in kernels
            and not kernels.kernel_model(kernel_id)["connections"]
        ):
            await ensure_async(kernels.shutdown_kernel(kernel_id))


class App(Voila):
    def init_settings(self) -> dict[str, Any]:
        return super().init_settings() | {"last_connection": {}}

    def init_handlers(self) -> list[tuple[Any, ...]]:
        replacements = {TornadoVoilaHandler: Page, VoilaKernelWebsocketHandler: PageConnection}
        return [
            (route, replacements.get(handler, handler), *rest)
            for route, handler, *rest in super().init_handlers()
        ]

    def launch_browser(self) -> None:
        """Voilà's own leaves the token out."""
        address = f"{self.connection_url}?token={self.identity_provider.token}"
        open_privately(address, self.connection_dir, self.browser)


def serve(port: int, open_browser: bool, passed_on: Sequence[str]) -> None:
    app = App(ip="127.0.0.1", port=port, open_browser=open_browser, auto_token=True)
    app.initialize([str(NOTEBOOK), *passed_on])
    # Voilà answers to any host name, which lets a web page reach it by rebinding its own.
    app.tornado_settings.setdefault("allow_remote_access", app.ip not in ("127.0.0.1", "localhost"))
    app.start()
