"""Shares long passes among the processor's cores.

Callers cut their work into parts by its size alone, and sum the parts' results in order. So the
digits do not depend on the number of threads, which `NUMBA_NUM_THREADS` sets.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import TypeVar

import numba

from eirm_widgets.core.stopping import stop_if_asked, stoppable

Part = TypeVar("Part")
Result = TypeVar("Result")

N_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_NAME = "eirm-widgets core"


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(N_THREADS, _NAME)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads


def in_parallel(work: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    """Each part's result, in order. Only a few are worked out ahead of the one that is taken."""
    if len(parts) < 2 or N_THREADS < 2 or threading.current_thread().name.startswith(_NAME):
        for part in parts:
            stop_if_asked()
            yield work(part)
        return
    abandoned, pending = threading.Event(), deque[Future[Result]]()

    def run(part: Part) -> Result:
        with stoppable(abandoned):
            stop_if_asked()
            return work(part)

    def oldest() -> Result:
        stop_if_asked()
        while not pending[0].done():
            with suppress(TimeoutError):
                pending[0].exception(timeout=0.1)
            stop_if_asked()
        return pending.popleft().result()

    # To sleep and be woken takes as long as a short part, so this thread takes the first of a few.
    n_own = int(len(parts) <= N_THREADS)
    try:
        for part in parts[n_own:]:
            pending.append(_pool().submit(run, part))
            if len(pending) > N_THREADS + 1:
                yield oldest()
        yield from map(work, parts[:n_own])
        while pending:
            yield oldest()
    finally:
        abandoned.set()


def slices(size: int, length: int, first: int = 0) -> list[slice]:
    """From `first` to `size`, in pieces of this length."""
    return [slice(start, min(start + length, size)) for start in range(first, size, length)]
