"""Traits whose changes are announced together, and the status line that reports faults."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import traitlets
from traitlets.utils.bunch import Bunch

from eirm_widgets.widgets.state.control_names import widget_message

Listener = Callable[[set[str]], None]

#: The type of the notification that follows those of a batch's single changes.
_UPDATE = "update"


@dataclass(frozen=True)
class _Observer:
    """Keeps one listener's exception from the others."""

    listener: Listener

    def __call__(self, update: Any) -> None:
        try:
            self.listener(update.changed)
        except Exception as error:
            # Reporting a failure to draw a report could go on for ever.
            if not (update.owner.alarm and update.changed <= {"status", "alarm"}):
                update.owner.report(error)


class Batched(traitlets.HasTraits):
    """Nobody hears of a change until `_catch_up` has worked out what follows from it."""

    status = traitlets.Unicode()
    alarm = traitlets.Bool(False, help="`status` tells of a fault, and is no mere note.")

    def __init__(self) -> None:
        super().__init__()
        self._changes: list[Any] = []
        self._holding = False
        # JupyterLab may deliver widget messages on one thread while a cell runs on another.
        self._lock = threading.RLock()

    def on_update(self, callback: Listener) -> None:
        """Call back once for each batch of changes, with the names of the traits that changed."""
        self.observe(_Observer(callback), type=_UPDATE)

    def off_update(self, callback: Listener) -> None:
        self.unobserve(_Observer(callback), type=_UPDATE)

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Put an exception in `status`: in a widget's callback nobody would see it."""
        try:
            yield
        except Exception as error:
            self.report(error)

    @contextmanager
    def hold_trait_notifications(self) -> Iterator[None]:
        """Make several changes as one: with one refit, one step of undo and one redraw."""
        with self._lock:
            if self._holding:
                yield
                return
            self._holding = True
            try:
                yield
            finally:
                try:
                    while self._changes:
                        self._announce()
                        self._follow_through()
                finally:
                    self._holding = False

    def notify_change(self, change: Any) -> None:
        with self.hold_trait_notifications():
            self._changes.append(change)

    def _catch_up(self) -> None:
        raise NotImplementedError

    def _follow_through(self) -> None:
        """Do what could wait until the listeners had heard."""

    @contextmanager
    def _unannounced(self) -> Iterator[None]:
        self._holding = True
        yield
        self._changes.clear()
        self._holding = False

    def _announce(self) -> None:
        self._catch_up()
        changes, self._changes = self._changes, []
        for change in changes:
            super().notify_change(change)
        changed = {change.name for change in changes}
        super().notify_change(Bunch(type=_UPDATE, name=_UPDATE, owner=self, changed=changed))

    def report(self, error: BaseException) -> None:
        with self.hold_trait_notifications():
            self.status, self.alarm = widget_message(error), True
