import io
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import eirm_widgets as ew
from eirm_widgets.core import lanes, tasks
from eirm_widgets.core.stopping import stop_if_asked, stoppable
from eirm_widgets.errors import Stopped
from tests import plain


class Terminal(io.StringIO):
    def isatty(self):
        return True


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_a_long_fit_shows_itself_in_a_terminal_and_then_clears_the_line(monkeypatch):
    monkeypatch.setattr(tasks, "PATIENCE", 0)
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(tasks, "PERIOD", 0)
    ew.fit(plain.problem(1), "pcm")
    *_, shown, cleared, _ = sys.stderr.getvalue().split("\r")
    assert shown.startswith("Fitting… ")
    assert cleared == " " * len(shown)


def test_reading_a_file_shows_itself_and_can_be_stopped(monkeypatch, tmp_path):
    monkeypatch.setattr(tasks, "PATIENCE", 0)
    monkeypatch.setattr(sys, "stderr", Terminal())
    plain.problem(1).answers.to_csv(file := tmp_path / "answers.csv", index=False)
    ew.read_responses(file)
    assert "Reading…" in sys.stderr.getvalue()
    (signal := threading.Event()).set()
    with stoppable(signal), pytest.raises(Stopped):
        ew.read_responses(file)


def test_a_log_gets_no_progress_lines(monkeypatch, capsys):
    monkeypatch.setattr(tasks, "PATIENCE", 0)
    with tasks.task("Working"):
        stop_if_asked(0.5)
    assert capsys.readouterr() == ("", "")


def test_only_the_outermost_task_shows_and_its_time_counts_from_its_start(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    with tasks.task("Outer"), tasks.task("Inner"):
        stop_if_asked(0.1)
        assert sys.stderr.getvalue() == ""
        tasks.running.get().started -= 65
        stop_if_asked(0.25)
        assert sys.stderr.getvalue().endswith("\rOuter… 25%, 01:05")
    assert "Inner" not in sys.stderr.getvalue()


def test_the_users_blas_threads_come_back_after_an_interrupt():
    with threadpool_limits(2):
        with pytest.raises(KeyboardInterrupt), tasks.task("Working"):
            assert blas_threads() == {1}
            raise KeyboardInterrupt
        assert blas_threads() == {2}


def test_the_vector_exponential():
    import numba

    @numba.njit
    def exponentiate(values):
        for place in range(0, len(values), lanes.WIDTH):
            lanes.store(values, place, lanes.exp(lanes.load(values, place)))
        return values

    values = np.append(np.random.default_rng(0).uniform(-300, 50, 7996), [0, -301, -np.inf, np.nan])
    expected = np.where(values < -300, 0, np.exp(values))
    assert_allclose(exponentiate(values.copy()), expected, rtol=5e-14)
