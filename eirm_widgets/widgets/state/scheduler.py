"""A study's background work. Of each kind, only the newest request counts."""

import asyncio
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import count
from typing import TypeVar

from IPython.display import display

from eirm_widgets.core.stopping import stop_if_asked, stoppable

T = TypeVar("T")
#: Returns what some work returned, or raises what it raised.
Result = Callable[[], T]

#: Seconds that a redraw gets to itself, in the kernel and in the browser.
_HEAD_START = 0.15


def loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def after_the_redraw(work: Callable[[], T]) -> T:
    """For background work that nobody is waiting to see."""
    time.sleep(_HEAD_START)
    stop_if_asked()
    return work()


class Scheduler:
    """A kind of work is anything hashable, such as the view that asks for it."""

    def __init__(self) -> None:
        self._stop_signals: dict[Hashable, threading.Event] = {}

    def run(
        self, kind: Hashable, work: Callable[[], T], finish: Callable[[Result[T]], None]
    ) -> None:
        """Do the work in place of any other of its kind, and unless it is stopped, `finish`.

        In a notebook that happens later, on the event loop. In a script it happens now.
        """
        if not loop_is_running():
            self.stop(kind)
            finish(work)
            return
        loop = asyncio.get_running_loop()
        future, stopped = self._submit(kind, work)

        def deliver() -> None:
            if not stopped.is_set():
                finish(future.result)

        future.add_done_callback(lambda _: stopped.is_set() or loop.call_soon_threadsafe(deliver))

    def wait_in_view(self, work: Callable[[], T], notice: str) -> T:
        """Wait for work, counting the seconds under the cell. Interrupting the kernel stops it."""
        (future, _), line = self._submit(work, work), None
        try:
            for seconds in count(1):
                if wait([future], timeout=1).done:
                    break
                text = {"text/plain": f"{notice}: {seconds} s. Interrupt the kernel (■) to stop."}
                if line is None:
                    line = display(text, raw=True, display_id=True)
                else:
                    line.update(text, raw=True)
        finally:
            self.stop(work)
            if line is not None:
                line.update({"text/plain": ""}, raw=True)
        return future.result()

    def stop(self, kind: Hashable) -> None:
        if signal := self._stop_signals.pop(kind, None):
            signal.set()

    def _submit(self, kind: Hashable, work: Callable[[], T]) -> tuple[Future[T], threading.Event]:
        self.stop(kind)
        signal = self._stop_signals[kind] = threading.Event()

        def run() -> T:
            with stoppable(signal):
                stop_if_asked()
                return work()

        # A thread of its own: no request queues behind another, and none stays idle after it.
        thread = ThreadPoolExecutor(1, "eirm-widgets")
        future = thread.submit(run)
        thread.shutdown(wait=False)
        return future, signal
