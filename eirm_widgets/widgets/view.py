"""What the HTML views of a study have in common."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import anywidget
import traitlets

from eirm_widgets.errors import InputError, listing
from eirm_widgets.widgets.state.study import Study


def chosen(kind: str, wanted: Iterable[str] | None, offered: Sequence[str]) -> list[str]:
    """Check an option that picks some of what is offered. None picks it all."""
    if wanted is None:
        return list(offered)
    names = [wanted] if isinstance(wanted, str) else list(wanted)
    if unknown := [name for name in names if name not in offered]:
        raise InputError(
            f"There is no {kind} {listing(unknown)}. Choose from {listing(offered, most=20)}."
        )
    return names


def checked_study(study: object) -> Study:
    if not isinstance(study, Study):
        raise InputError(f"A view needs a study, not a {type(study).__name__}. Use ew.Study(data).")
    return study


def finite(number: float) -> float | None:
    """A number for the browser, which JSON can carry only if it is finite."""
    return round(float(number), 6) if math.isfinite(number) else None


class View(anywidget.AnyWidget):
    """Draws a study in at most one message per update, and carries out the browser's requests."""

    #: The study's traits on which `draw` depends.
    watches: ClassVar[frozenset[str]] = frozenset()

    options = traitlets.Dict().tag(sync=True)
    status = traitlets.Dict().tag(sync=True)
    #: A view that is out of sight does no work until it comes back.
    visible = traitlets.Bool(True)

    def __init__(self, study: Study, **options: Any) -> None:
        super().__init__(options=options)
        self.study = checked_study(study)
        self._missed: set[str] = set()
        self._update(set(self.watches))
        study.on_update(self._update)
        self.on_msg(lambda _widget, request, _buffers: self.handle(request))

    def draw(self, changed: set[str]) -> None:
        """Set the traits that the browser shows. Only those that differ are sent."""

    def operations(self) -> Mapping[str, Callable[..., object]]:
        """What the browser may ask for."""
        return {"stop": self.study.stop}

    def handle(self, request: Mapping[str, Any]) -> None:
        """Carry out `{"op": name, **arguments}`."""
        arguments = dict(request)
        with self.study.reporting_errors():
            self.operations()[arguments.pop("op")](**arguments)

    def close(self) -> None:
        if self.comm is not None and hasattr(self, "study"):
            self.study.off_update(self._update)
            self.study.scheduler.stop(self)
        super().close()

    @traitlets.observe("visible")
    def _catch_up(self, _change: Any) -> None:
        with self.study.reporting_errors():
            self._update(set())

    def _update(self, changed: set[str]) -> None:
        self._missed |= changed & self.watches
        if not self.visible:
            return
        study = self.study
        missed, self._missed = self._missed, set()
        with self.hold_sync():
            if self.options.get("status"):
                self.status = {"text": study.status, "alarm": study.alarm, "busy": study.busy}
            if missed:
                self.draw(missed)
