"""From a bundled set or a user's files to the workbench, without code."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import anywidget
import ipywidgets
import traitlets

from eirm_widgets.data.coding import limits
from eirm_widgets.data.datasets import DATASETS, load_dataset
from eirm_widgets.data.intake import Intake
from eirm_widgets.data.readers.formats import SUFFIXES, read_sheet
from eirm_widgets.data.readers.sheet import Sheet
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError
from eirm_widgets.widgets.batching import error_message
from eirm_widgets.widgets.loader_content import content
from eirm_widgets.widgets.study import Study
from eirm_widgets.widgets.view import bundle
from eirm_widgets.widgets.workbench import Workbench
from eirm_widgets.widgets.worker import Worker

#: Puts the outcome of a request in place. Until it is called, nothing has changed.
Commit = Callable[[], None]


class Upload(NamedTuple):
    name: str
    content: bytes

    def read(self, expected: Sequence[str], sheet: str | None = None) -> Sheet:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, Path(self.name).name)
            path.write_bytes(self.content)
            return read_sheet(path, expected, sheet=sheet)


def _stopped() -> Commit:
    raise InputError("Stopped.")


class LoaderForm(anywidget.AnyWidget):
    """Takes files and corrections, shows what they give, and hands a study on."""

    _esm = bundle("dom.js", "loader_tables.js", "loader.js")
    _css = bundle("shared.css", "loader.css")

    options = traitlets.Dict().tag(sync=True)
    content = traitlets.Dict().tag(sync=True)
    #: Why the last request came to nothing.
    refusal = traitlets.Unicode().tag(sync=True)
    #: What the workbench holds, and whether the form is folded away above it.
    opened = traitlets.Unicode().tag(sync=True)
    folded = traitlets.Bool(False).tag(sync=True)

    def __init__(self, on_study: Callable[[Study], None]) -> None:
        options = {"sets": list(DATASETS), "endings": SUFFIXES, "most": limits.MOST_UPLOAD_BYTES}
        super().__init__(options=options)
        self.intake = Intake()
        self._on_study = on_study
        self._files: dict[str, Upload] = {}
        self._arriving = bytearray()
        self._worker, self._working = Worker(), False
        self.on_msg(lambda _widget, request, buffers: self.handle(request, buffers))

    def handle(self, request: Mapping[str, Any], buffers: Sequence[Any] = ()) -> None:
        """Carry out `{"op": name, **arguments}`. A request that fails changes nothing."""
        arguments = dict(request)
        operation = arguments.pop("op")
        if operation != "stop":
            self._working = True
            work = partial(getattr(self, f"_do_{operation}"), *buffers, **arguments)
            self._worker.run(work, self._finish)
        elif self._working:
            self._worker.stop()
            self._finish(_stopped)

    def _finish(self, result: Callable[[], Commit]) -> None:
        self._working = False
        with self.hold_sync():
            try:
                result()()
                self.refusal = ""
            except Exception as error:
                self.refusal = error_message(error)
        self.send({"refused": bool(self.refusal)})

    def _do_pick(self, name: str) -> Commit:
        return self._showing(Intake(bundled=load_dataset(name)), {})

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
        return self._taking(kind, Upload(name, bytes(arrived)))

    def _do_sheet(self, kind: str, name: str) -> Commit:
        return self._taking(kind, self._files.get(kind) or self._files["answers"], name)

    def _do_remove_items(self) -> Commit:
        files = {kind: file for kind, file in self._files.items() if kind != "items"}
        return self._showing(replace(self.intake, items=None), files)

    def _do_choose(self, **choices: Any) -> Commit:
        if choices.keys() & {"person", "item", "response", "facet"}:
            choices |= {"columns": None, "order": None, "scale": "found"}
        return self._showing(replace(self.intake, **choices), self._files)

    def _do_open(self) -> Commit:
        study = Study(self.intake.data)
        return partial(self._open, study, self.content["set"] or self._files["answers"].name)

    def _taking(self, kind: str, file: Upload, sheet: str | None = None) -> Commit:
        if kind == "answers":
            intake = Intake(answers=file.read((), sheet), items=self.intake.items)
        else:
            before = Intake() if self.intake.bundled is not None else self.intake
            intake = replace(before, items=file.read(["item"], sheet), columns=None)
        return self._showing(intake, {**self._files, kind: file})

    def _showing(self, intake: Intake, files: dict[str, Upload]) -> Commit:
        sheets = {"answers": intake.answers, "items": intake.items}
        shown = {
            **content(intake),
            "set": None if intake.bundled is None else intake.bundled.source,
            "files": {
                kind: {"name": files[kind].name, "sheets": sheet.sheets}
                for kind, sheet in sheets.items()
                if sheet is not None
            },
        }

        def commit() -> None:
            self.content, self.intake, self._files = shown, intake, files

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
