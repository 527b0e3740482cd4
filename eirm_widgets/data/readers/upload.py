"""A file that arrived as bytes, with the keywords by which it is read."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from eirm_widgets.data.readers.formats import read_sheet
from eirm_widgets.data.readers.sheet import Sheet
from eirm_widgets.errors import InputError


@dataclass(frozen=True, eq=False)
class Upload:
    name: str
    content: bytes
    #: Names, of which the header has one.
    expected: tuple[str, ...] = ()
    #: Keywords of `read_sheet`.
    options: Mapping[str, Any] = field(default_factory=dict)
    #: The workbook's sheets, which stay on offer while the chosen one cannot be read.
    known_sheets: tuple[str, ...] = ()

    @cached_property
    def outcome(self) -> Sheet | InputError:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, Path(self.name).name)
            path.write_bytes(self.content)
            try:
                return read_sheet(path, self.expected, **self.options)
            except InputError as error:
                return error

    @property
    def sheet(self) -> Sheet:
        if isinstance(self.outcome, InputError):
            raise self.outcome
        return self.outcome

    @property
    def sheets(self) -> tuple[str, ...]:
        return self.outcome.sheets if isinstance(self.outcome, Sheet) else self.known_sheets

    def checked(self) -> "Upload":
        """This file, unless it has a fault that no keyword can cure."""
        if isinstance(self.outcome, InputError) and not self.outcome.cures:
            raise self.outcome
        return self

    def read_with(self, **options: Any) -> "Upload":
        if not options:
            return self
        # Row numbers belong to one sheet.
        kept = {} if "sheet" in options else self.options
        return replace(self, options={**kept, **options}, known_sheets=self.sheets).checked()
