"""Opening an address that holds a token, without showing it to the machine's other users.

They can read a browser's command line, so the browser is given a step that leads to the address.
"""

import os
import platform
import secrets
import sys
import threading
import webbrowser
from contextlib import suppress
from html import escape
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_LINK_SECONDS = 120


def open_privately(address: str, private_folder: str, browser: str = "") -> None:
    """`browser` is a name that `webbrowser` knows, or "" for the user's usual one."""
    try:
        controller = webbrowser.get(browser or None)
    except webbrowser.Error:
        print("No browser was found. Open the address above in one.", file=sys.stderr)
        return
    if sys.platform == "linux":
        # A browser in a snap, or on the Windows side of WSL, cannot read a private file.
        step = single_use_link(address)
    else:
        page = Path(private_folder, "eirm-widgets-open.html")
        refresh = f'<meta http-equiv="refresh" content="0;url={escape(address)}">'
        page.write_text(refresh, encoding="utf-8")
        step = page.as_uri()
    threading.Thread(target=controller.open, args=[step], daemon=True).start()


def single_use_link(address: str) -> str:
    """A loopback link that redirects to the address: once, soon, and for this user alone."""
    path = f"/{secrets.token_urlsafe()}"
    unused = threading.Lock()

    class Redirect(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if (
                secrets.compare_digest(self.path.encode(), path.encode())
                and _is_this_users(self.client_address[1], server.server_port)
                and unused.acquire(blocking=False)
            ):
                self.send_response(HTTPStatus.SEE_OTHER)
                self.send_header("Location", address)
                self.end_headers()
            else:
                advice = "Open the address that eirm-widgets printed in the terminal"
                self.send_error(HTTPStatus.FORBIDDEN, explain=advice)

        def log_message(self, *_: object) -> None:
            pass

    def serve() -> None:
        with server:
            server.serve_forever()

    server = ThreadingHTTPServer(("127.0.0.1", 0), Redirect)
    expiry = threading.Timer(_LINK_SECONDS, server.shutdown)
    for thread in threading.Thread(target=serve), expiry:
        thread.daemon = True
        thread.start()
    return f"http://127.0.0.1:{server.server_port}{path}"


def _is_this_users(client_port: int, server_port: int) -> bool:
    """Whether this user opened the connection. Under WSL, Windows did, and Linux cannot tell."""
    if "microsoft" in platform.release().lower():
        return True
    loopback = f"{int.from_bytes(bytes([127, 0, 0, 1]), sys.byteorder):08X}"
    ends = [f"{loopback}:{port:04X}" for port in (client_port, server_port)]
    with suppress(OSError):
        for line in Path("/proc/net/tcp").read_text().splitlines()[1:]:
            _, local, remote, _, _, _, _, user, *_ = line.split()
            if [local, remote] == ends:
                return int(user) == os.getuid()
    return False
