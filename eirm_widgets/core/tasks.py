"""What every computation that a user starts has in common: one BLAS thread, and a sign of life."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO

import scipy.linalg  # noqa: F401 (loads SciPy's BLAS, so that it is found)
from threadpoolctl import OpenBLASController, ThreadpoolController

if TYPE_CHECKING:
    from tqdm import tqdm

#: Seconds before a task first shows itself, and between its updates.
PATIENCE, PERIOD = 1.0, 0.5


class Progress:
    """A line that goes when the task ends. A quick task neither makes it nor imports tqdm."""

    def __init__(self, doing: str) -> None:
        self.doing, self.started = doing, time.time()
        self.share: float | None = None
        self.line: tqdm | None = None

    def tick(self) -> None:
        if self.line is None:
            if time.time() - self.started < PATIENCE or (stream := watched_stream()) is None:
                return
            from tqdm import tqdm

            # A terminal can show it below the user's own bars. A notebook cannot move its cursor.
            self.line = tqdm(
                desc=self.doing, file=stream, leave=False, mininterval=PERIOD, miniters=0,
                bar_format="{desc}…", position=None if stream.isatty() else 0,
            )  # fmt: skip
            self.line.start_t = self.line.last_print_t = self.started
        done = "" if self.share is None else f"{self.share:.0%}, "
        self.line.bar_format = "{desc}… " + done + "{elapsed}"
        self.line.update(0)

    def clear(self) -> None:
        if self.line is not None:
            self.line.close()


class _OneThread:
    """NumPy and SciPy each bring a pool of BLAS threads, and the pools starve one another.

    Our matrices are small, so one thread is faster, and gives the same digits on any machine load.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._before = threading.Lock(), 0, list[int]()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = [library.get_num_threads() for library in _libraries()]
                _set_threads([1] * len(self._before))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                _set_threads(self._before)


def _set_threads(counts: list[int]) -> None:
    for library, count in zip(_libraries(), counts, strict=True):
        library.set_num_threads(count)
    # Otherwise only this thread could change them again, and the next fit may be on another.
    OpenBLASController.clear_controlling_thread()


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


one_thread = _OneThread()
running: ContextVar[Progress | None] = ContextVar("running_task", default=None)


@contextmanager
def task(doing: str) -> Iterator[None]:
    """Decorate a public function with what it is `doing`. Only the outermost task shows."""
    if running.get() is not None:
        yield
        return
    progress = Progress(doing)
    token = running.set(progress)
    try:
        with one_thread:
            yield
    finally:
        running.reset(token)
        progress.clear()


def watched_stream() -> TextIO | None:
    """A notebook's output or a terminal. A log or a pipe would only be cluttered."""
    if type(sys.stdout).__module__.startswith("ipykernel"):
        return sys.stdout
    return sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None
