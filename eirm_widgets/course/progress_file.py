"""The progress file beside the notebooks, which every open lesson reads and writes."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from functools import cache
from pathlib import Path

from filelock import FileLock

from eirm_widgets.analysis.export.files import write_whole
from eirm_widgets.course.progress import MOST_BYTES, Progress, read_progress
from eirm_widgets.errors import InputError

_POLL_SECONDS = 1
_LOCK_SECONDS = 5
_UNREADABLE = "cannot be read. Rename it, and saving starts again"
_UNWRITABLE = "cannot be written in this folder"


class ProgressFile:
    """Each edit reads, changes and writes the file under a lock that other kernels respect.

    What cannot be written is held in memory, and is added to the file as soon as it can be.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        #: Why answers are not being saved, or "".
        self.warning = ""
        self._unsaved: Progress | None = None
        self._listeners: list[Callable[[Progress], None]] = []
        self._announced: tuple[Progress, str] | None = None
        self._file_lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=_LOCK_SECONDS)
        # JupyterLab may deliver a click on one thread while a cell runs on another.
        self._thread_lock = threading.RLock()

    def on_change(self, listener: Callable[[Progress], None]) -> None:
        self._listeners.append(listener)

    def read(self) -> Progress:
        """A copy of the progress: only `edit` changes it."""
        with self._thread_lock:
            return self._read()[0]

    @contextmanager
    def edit(self) -> Iterator[Progress]:
        with self._thread_lock:
            with ExitStack() as locks:
                writable = True
                try:
                    locks.enter_context(self._file_lock)
                except OSError:
                    writable = False
                progress, readable = self._read()
                yield progress
                content = progress.to_text().encode()
                if len(content) > MOST_BYTES:
                    raise InputError("Not saved: the progress file would be larger than 1 MB.")
                self._unsaved = progress
                # A file that cannot be read might be mended, so it is not written over.
                self._warn(_UNWRITABLE if readable else _UNREADABLE)
                if readable and writable:
                    with suppress(InputError):
                        write_whole(self.path, content)
                        self._unsaved, self.warning = None, ""
            self._announce(self.read())

    def catch_up(self) -> None:
        """Save what is held in memory, and show what other kernels have saved."""
        with self._thread_lock:
            if self._unsaved is not None:
                with suppress(InputError), self.edit():
                    pass
            elif ((progress := self.read()), self.warning) != self._announced:
                self._announce(progress)

    def _read(self) -> tuple[Progress, bool]:
        """The progress, and whether the file could be read."""
        saved, readable = Progress(), True
        try:
            saved = read_progress(self.path)
        except FileNotFoundError:
            pass
        except (InputError, OSError):
            readable = False
            self._warn(_UNREADABLE)
        if self._unsaved is not None:
            progress = deepcopy(self._unsaved)
            progress.fill_from(saved)
            return progress, readable
        if readable:
            self.warning = ""
        return saved, readable

    def _warn(self, trouble: str) -> None:
        self.warning = (
            f"{self.path.name} {trouble}. New answers last only while this notebook runs, "
            "so download your progress before you stop."
        )

    def _announce(self, progress: Progress) -> None:
        self._announced = (deepcopy(progress), self.warning)
        for listener in self._listeners:
            listener(progress)


@cache
def shared_progress_file(path: Path) -> ProgressFile:
    """One for each path, so that views made before a lesson's first cell is run again follow it."""
    file = ProgressFile(path)

    def poll() -> None:
        asyncio.get_running_loop().call_later(_POLL_SECONDS, poll)
        file.catch_up()

    with suppress(RuntimeError):  # A script has no event loop, and no page to keep up to date.
        poll()
    return file
