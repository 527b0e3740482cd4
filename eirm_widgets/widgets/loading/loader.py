"""From a bundled set or a user's files to the workbench, without code."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from typing import Any

import anywidget
import ipywidgets
import traitlets

from eirm_widgets.data.coding import limits
from eirm_widgets.data.datasets import DATASETS, load_dataset
from eirm_widgets.data.intake import Intake
from eirm_widgets.data.readers.formats import SUFFIXES
from eirm_widgets.data.readers.sheet import ITEM_TABLE
from eirm_widgets.data.readers.upload import Upload
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError
from eirm_widgets.widgets.bundle import bundle
from eirm_widgets.widgets.loading.loader_content import content
from eirm_widgets.widgets.loading.loader_cures import MENUS
from eirm_widgets.widgets.state.control_names import LOADER_CONTROLS, widget_message
from eirm_widgets.widgets.state.scheduler import Scheduler
from eirm_widgets.widgets.state.study import Study
from eirm_widgets.widgets.workbench import Workbench

#: Puts the outcome of a request in place. Until it is called, nothing has changed.
Commit = Callable[[], None]


def _row_numbers(text: str) -> list[int] | None:
    """Rows as people type them: "2, 201-203", "none", or nothing to leave it to the reader."""
    span = r"(\d{1,7})(?:\s*[-–]\s*(\d{1,7}))?(?!\d)"
    if text.strip().lower() in ("", "none"):
        return [] if text.strip() else None
    spans = [sorted([int(first), int(last or first)]) for first, last in re.findall(span, text)]
    if not spans or re.sub(span, "", text).strip(" ,;"):
        raise InputError(f"'{text}' is not a list of rows. Type their numbers, as in 2, 201-203.")
    return sorted({row for first, last in spans for row in range(first, last + 1)})


def _stopped() -> Commit:
    raise InputError("Stopped.")


class LoaderForm(anywidget.AnyWidget):
    """Takes files and corrections, shows what they give, and hands a study on."""

    _esm = bundle("loading/loader.js")

    options = traitlets.Dict().tag(sync=True)
    content = traitlets.Dict().tag(sync=True)
    #: Why the last request came to nothing.
    refusal = traitlets.Unicode().tag(sync=True)
    #: What the workbench holds, and whether the form is folded away above it.
    opened = traitlets.Unicode().tag(sync=True)
    folded = traitlets.Bool(False).tag(sync=True)

    def __init__(self, on_study: Callable[[Study], None]) -> None:
        options = {"sets": list(DATASETS), "endings": SUFFIXES, "most": limits.MOST_UPLOAD_BYTES}
        options["menus"] = {keyword: list(menu.items()) for keyword, menu in MENUS.items()}
        # Messages name the controls, so both take their titles from one table.
        super().__init__(options=options | {"titles": LOADER_CONTROLS})
        self.intake = Intake()
        self._on_study = on_study
        self._arriving = bytearray()
        # It works before there is a study, whose scheduler it could use.
        self._scheduler, self._working = Scheduler(), False
        self.on_msg(lambda _widget, request, buffers: self.handle(request, buffers))

    def handle(self, request: Mapping[str, Any], buffers: Sequence[Any] = ()) -> None:
        """Carry out `{"op": name, **arguments}`. A request that fails changes nothing."""
        arguments = dict(request)
        operation = arguments.pop("op")
        if operation != "stop":
            self._working = True
            work = partial(getattr(self, f"_do_{operation}"), *buffers, **arguments)
            self._scheduler.run(self, work, self._finish)
        elif self._working:
            self._scheduler.stop(self)
            self._finish(_stopped)

    def _finish(self, result: Callable[[], Commit]) -> None:
        self._working = False
        with self.hold_sync():
            try:
                result()()
                self.refusal = ""
            except Exception as error:
                self.refusal = widget_message(error, LOADER_CONTROLS)
        self.send({"refused": bool(self.refusal)})

    def _do_pick(self, name: str) -> Commit:
        return self._showing(Intake(bundled=load_dataset(name)))

    def _do_upload(
        self, piece: Any = b"", *, kind: str, name: str, size: int, offset: int
    ) -> Commit:
        """Take a file in pieces: a Jupyter server drops any message over 10 MiB."""
        arrived, self._arriving = self._arriving if offset else bytearray(), bytearray()
        limits.check_bytes(f"'{name}'", size, limits.MOST_UPLOAD_BYTES)
        if offset != len(arrived) or offset + len(piece) > size:
            raise InputError(f"The upload of '{name}' was interrupted. Choose the file again.")
        arrived += piece
        if len(arrived) < size:
            return partial(setattr, self, "_arriving", arrived)
        if kind == "study" or name.lower().endswith(".eirm"):
            return partial(self._open, Study.load(BytesIO(arrived)), name)
        if kind == "answers":
            file = Upload(name, bytes(arrived)).checked()
            return self._showing(Intake(answers=file, items=self.intake.items))
        before = Intake() if self.intake.bundled is not None else self.intake
        file = Upload(name, bytes(arrived), ITEM_TABLE).checked()
        return self._showing(replace(before, items=file, columns=None))

    def _do_remove_items(self) -> Commit:
        return self._showing(replace(self.intake, items=None))

    def _do_choose(self, **choices: Any) -> Commit:
        return self._showing(self.intake.choose(**choices))

    def _do_skip_rows(self, text: str) -> Commit:
        return self._do_choose(skip_rows=_row_numbers(text))

    def _do_add_code(self, text: str) -> Commit:
        return self._showing(self.intake.with_code(text))

    def _do_open(self) -> Commit:
        title = self.content["set"] or self.content["files"]["answers"]["name"]
        return partial(self._open, Study(self.intake.data), title)

    def _showing(self, intake: Intake) -> Commit:
        shown = content(intake)

        def commit() -> None:
            self.content, self.intake = shown, intake

        return commit

    def _open(self, study: Study, title: str) -> None:
        self._on_study(study)
        self.opened, self.folded = title, True


class DataLoader(ipywidgets.VBox):
    """Pick a bundled set or upload files, check them, and go on to the workbench.

    `.study` and `.workbench` are None until something has been opened.
    """

    def __init__(self) -> None:
        super().__init__()
        self.study: Study | None = None
        self.workbench: Workbench | None = None
        self.form = LoaderForm(self._show)
        self.children = [self.form]

    @property
    def data(self) -> Responses:
        """The data as the form now reads them."""
        return self.form.intake.data

    def _show(self, study: Study) -> None:
        replaced, workbench = self.workbench, Workbench(study)
        self.study, self.workbench, self.children = study, workbench, [self.form, workbench]
        if replaced is not None:
            replaced.study.stop()
            replaced.close()
