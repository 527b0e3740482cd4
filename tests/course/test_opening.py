"""How the commands hand their address to the browser."""

import os
import platform
import queue
import sys
import webbrowser
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from eirm_widgets.app.browser import open_privately, single_use_link

ADDRESS = "http://127.0.0.1:8866/?token=secret"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux uses the link")


def follow(link):
    connection = HTTPConnection(urlsplit(link).netloc)
    connection.request("GET", urlsplit(link).path)
    with connection.getresponse() as response:
        return response.getheader("Location") or response.status


@on_linux
def test_the_link_works_once_and_only_for_this_user(monkeypatch):
    link = single_use_link(ADDRESS)
    assert follow(link + "x") == 403
    with monkeypatch.context() as patch:
        patch.setattr(platform, "release", lambda: "6.8.0-generic")
        other_user = os.getuid() + 1
        patch.setattr(os, "getuid", lambda: other_user)
        assert follow(link) == 403
    assert [follow(link), follow(link)] == [ADDRESS, 403]


def test_macos_and_windows_get_a_private_file(monkeypatch, tmp_path):
    opened = queue.Queue()
    monkeypatch.setattr(webbrowser, "get", lambda _: SimpleNamespace(open=opened.put))
    monkeypatch.setattr(sys, "platform", "darwin")
    open_privately(ADDRESS, str(tmp_path))
    [page] = Path(tmp_path).iterdir()
    assert opened.get(timeout=30) == page.as_uri()
    assert ADDRESS in page.read_text()
