"""One background thread on which only the newest request counts."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import count
from typing import TypeVar

from IPython.display import display

from eirm_widgets.core.stopping import stop_if_asked, stoppable

T = TypeVar("T")


def loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


class Worker:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="eirm-widgets")
        self._signal = threading.Event()

    def start(self, work: Callable[[], T], done: Callable[[Future[T]], None]) -> None:
        """Stop earlier work and run this. Unless stopped in turn, call `done` on the event loop."""
        loop = asyncio.get_running_loop()
        future = self.submit(work)
        signal = self._signal

        def deliver(future: Future[T]) -> None:
            if not signal.is_set():
                done(future)

        future.add_done_callback(
            lambda future: signal.is_set() or loop.call_soon_threadsafe(deliver, future)
        )

    def run(self, work: Callable[[], T], finish: Callable[[Callable[[], T]], None]) -> None:
        """`start`, or in a script do it now. `finish` gets a function that gives the outcome."""
        if loop_is_running():
            self.start(work, lambda future: finish(future.result))
        else:
            finish(work)

    def submit(self, work: Callable[[], T]) -> Future[T]:
        """Stop earlier work and run this."""
        self.stop()
        signal = self._signal = threading.Event()

        def run() -> T:
            with stoppable(signal):
                stop_if_asked()
                return work()

        return self._thread.submit(run)

    def stop(self) -> None:
        self._signal.set()


def wait_in_view(work: Callable[[], T], notice: str) -> T:
    """Wait for work, counting the seconds under the cell. Interrupting the kernel stops it."""
    worker, line = Worker(), None
    future = worker.submit(work)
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
        worker.stop()
        if line is not None:
            line.update({"text/plain": ""}, raw=True)
    return future.result()
