"""From upload to download, in JupyterLab and in the app."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urljoin, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

import eirm_widgets as ew
from tests.browser.lab import PATIENCE, SMALL_SCREEN, _wait
from tests.browser.test_loader import CELLS, HOSTILE, LPCM, Form, download
from tests.browser.test_long_files import film_study

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it uses signals and the Linux link")


def open_two_spreadsheets(form, folder):
    data = ew.load_dataset("verbal_aggression")
    renamed = {"S1WantCurse": HOSTILE, "S1WantScold": "=1+1"}
    (data.answers.rename(columns=renamed) + 1).to_csv(folder / "answers.csv", sep=";")
    items = data.items[["mode", "situation", "behavior"]].rename(renamed)
    ew.export(items.rename(columns={"mode": '__import__("os")'}), folder / "items.xlsx")
    form.upload("Upload answers…", folder / "answers.csv")
    form.upload("Upload item table…", folder / "items.xlsx")
    expect(form.find("button", "Remove the item table")).to_be_visible()
    form.open()
    expect(form.deviance).to_contain_text(LPCM)
    form.output.get_by_role("combobox", name="More").select_option("Save and export")
    return form.output.locator(".eirm-export")


def test_in_jupyterlab(lab, tmp_path):
    with lab.run(CELLS) as notebook:
        form = Form(notebook.output(1))
        panel = open_two_spreadsheets(form, tmp_path)
        saved = download(panel, "Save study", tmp_path)
        panel.get_by_role("button", name="HTML report").click()
        panel.get_by_role("button", name="Stop").click()
        expect(panel).to_contain_text("Stopped.")
        panel.get_by_role("combobox", name="Table").select_option("comparison")
        table = pd.read_csv(download(panel, "CSV", tmp_path), index_col="model")
        assert f"{table.loc['LPCM', 'deviance']:.2f}" == LPCM
        assert download(panel, "PNG", tmp_path).read_bytes().startswith(b"\x89PNG")

        notebook.execute("loader.study.model = 'rsm'")
        expect(form.deviance).not_to_contain_text(LPCM)
        form.find("button", "Change data").click()
        form.upload("Open a saved study…", saved)
        expect(form.deviance).to_contain_text(LPCM)
        assert notebook.page.evaluate("window.hacked") is None


@contextmanager
def running(home, *words):
    """Run the command, give the link that it hands to a browser, and then stop it."""
    command = "from eirm_widgets.cli import main; raise SystemExit(main())"
    private = {
        "JUPYTER_CONFIG_DIR": str(home),
        "JUPYTER_DATA_DIR": str(home),
        "JUPYTER_RUNTIME_DIR": str(home),
        "JUPYTER_TOKEN": "",
        "BROWSER": "echo",
    }
    with (
        (home / "server.log").open("w") as log,
        subprocess.Popen(
            [sys.executable, "-c", command, *words],
            env=os.environ | private,
            stdout=subprocess.PIPE,
            stderr=log,
            encoding="utf-8",
        ) as server,
    ):
        try:
            yield next(line for line in server.stdout if "://" in line).strip()
        finally:
            server.send_signal(signal.SIGINT if words[0] == "app" else signal.SIGTERM)
            server.communicate(timeout=PATIENCE)
    assert server.returncode == 0


def printed_address(home):
    return re.search(r"^http://.*", (home / "server.log").read_text(), re.MULTILINE)[0]


def status(address, path, **headers):
    connection = HTTPConnection(urlsplit(address).netloc)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response.status


def check_that_others_are_shut_out(link, address, kernel):
    assert "token" not in link
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=\w{32,}", address)
    assert status(address, "/") == status(address, "/?token=wrong") == 302  # to the login page
    assert status(address, f"{kernel}/channels") == 403
    assert status(address, f"/?{urlsplit(address).query}", Host="other.invalid") == 403


def check_the_report(context, report):
    with context.new_page() as page:
        page.goto(report.as_uri())
        expect(page.get_by_role("cell", name=HOSTILE).first).to_be_visible()
        expect(page.locator("main")).to_contain_text(f"The deviance was {LPCM}")
        assert page.evaluate("[...document.images].map(each => each.naturalWidth > 0)") == [1] * 5
        assert page.evaluate("window.hacked") is None


@on_linux
def test_the_app_reports_asks_before_work_is_lost_and_ends_closed_pages_kernels(lab, tmp_path):
    with lab.browser.new_context(viewport=SMALL_SCREEN) as context:
        context.set_default_timeout(PATIENCE * 1000)
        with running(tmp_path, "app") as link:
            address = printed_address(tmp_path)

            def load(page, navigate):
                navigate()
                expect(page.get_by_role("button", name="Upload answers…")).to_be_visible()
                settings = json.loads(page.locator("#jupyter-config-data").text_content())
                return f"/api/kernels/{settings['kernelId']}"

            def is_running(kernel):
                return status(address, f"{kernel}?{urlsplit(address).query}") == 200

            def stays_when_asked():
                expect(page.locator(".eirm-unsaved")).to_have_count(1)
                with page.expect_event("dialog", timeout=30_000) as asked:
                    page.evaluate("setTimeout(() => location.reload())")
                assert asked.value.type == "beforeunload"
                asked.value.dismiss()

            page = context.new_page()
            first = load(page, lambda: page.goto(link))
            check_that_others_are_shut_out(link, address, first)
            form = Form(page.locator("body"))
            panel = open_two_spreadsheets(form, tmp_path)
            check_the_report(context, download(panel, "HTML report", tmp_path))
            assert page.evaluate("window.hacked") is None
            stays_when_asked()
            download(panel, "Save study", tmp_path)
            expect(page.locator(".eirm-unsaved")).to_have_count(0)
            page.get_by_role("radio", name="RSM", exact=True).click()
            stays_when_asked()
            download(panel, "Save study", tmp_path)
            expect(page.locator(".eirm-unsaved")).to_have_count(0)
            second = load(page, page.reload)
            _wait(lambda: not is_running(first), 30, "the reloaded page's kernel to end")
            assert "403 POST" not in (tmp_path / "server.log").read_text()

            shutdown = second.replace("/api/kernels/", "/voila/api/shutdown/")
            forged = context.request.post(urljoin(address, shutdown))
            assert forged.status == 403, "A request with the cookies but no XSRF token"
            silent = context.new_page()
            silent.add_init_script("navigator.sendBeacon = () => {}")
            third = load(silent, lambda: silent.goto(address))
            silent.close()
            _wait(lambda: not is_running(third), 30, "the closed page's kernel to end")
            assert is_running(second)
            film_study(form, tmp_path)
        expect(page.get_by_role("alert").filter(has_text="takes no input")).to_be_visible()


@on_linux
def test_the_lessons_open_on_the_tour_with_the_token_in_no_command(lab, tmp_path):
    passed_on = ["--allow-root", "--ip=127.0.0.1", "--port=0", "--LabApp.news_url="]
    with (
        running(tmp_path, "lessons", str(tmp_path / "mine"), "--", *passed_on) as link,
        lab.browser.new_context(java_script_enabled=False) as context,
    ):
        assert "token" not in link
        page = context.new_page()
        assert "/lab/tree/00_tour.ipynb?token=" in page.goto(link).url
        # Firefox runs the page's scripts all the same, and they put the file's name in front.
        expect(page).to_have_title(re.compile(r"^(00_tour.* - )?JupyterLab$"))
