"""Files and the choices about them, on their way to becoming `Responses`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from eirm_widgets.data.coding.cells import meaning
from eirm_widgets.data.coding.coded import Categories, absent_codes
from eirm_widgets.data.coding.limits import MOST_CATEGORIES
from eirm_widgets.data.coding.written import Written
from eirm_widgets.data.readers.reading import from_sheets, split_sheets
from eirm_widgets.data.readers.sheet import Sheet
from eirm_widgets.data.responses import Responses
from eirm_widgets.data.tables.long import Layout
from eirm_widgets.data.tables.wide import Choices
from eirm_widgets.errors import InputError


@dataclass(frozen=True, eq=False)
class Intake:
    """Either a bundled set or a sheet of answers. It describes even an unreadable sheet."""

    bundled: Responses | None = None
    answers: Sheet | None = None
    items: Sheet | None = None
    person: str | None = None
    item: str | None = None
    response: str | None = None
    facet: str | None = None
    columns: list[str] | None = None
    missing: list[Any] | None = None
    order: list[Any] | None = None
    #: "found" from the codes, "shared" as the codes are ordered, or each item's "own".
    scale: str = "found"
    reversed: list[str] | None = None
    score: bool = True

    @cached_property
    def as_read(self) -> Responses:
        if self.bundled is not None:
            return self.bundled
        if self.answers is None:
            raise InputError("Upload the answers, or pick a bundled set.")
        # The choices about codes must not change which columns are items.
        columns = self._chosen.items if self.scale != "found" else self.columns
        choices = Choices(columns, self._categories(), self.missing)
        return from_sheets(self.answers, self.items, self._layout, choices)

    @cached_property
    def data(self) -> Responses:
        data = self.as_read
        if data.keys is not None:
            return data.scored() if self.score else data
        turned = [name for name in self.reversed or () if name in data.item_names]
        return data.reverse(turned) if turned else data

    @property
    def item_columns(self) -> list[str]:
        """The columns that are taken as items or, if that is unclear, those that may be."""
        try:
            return self._chosen.items
        except InputError:
            assert self.answers is not None
            others = [name for name in self.answers.cells if name not in (self.person, self.facet)]
            return list(map(str, others)) if self.columns is None else self.columns

    @cached_property
    def codes(self) -> dict[Any, int]:
        """How often each answer occurs, in the chosen order. Empty if there are too many."""
        try:
            written = self._answered(None)
        except InputError:
            return {}
        totals = zip(written.spellings, written.counts.sum(axis=0).tolist(), strict=True)
        counts = {code: count for code, count in totals if count}
        if len(counts) > MOST_CATEGORIES:
            return {}
        # Numbers have an order of their own. Labels stay as they came, for the user to order.
        numbers = sorted(code for code in counts if not isinstance(code, str))
        listed = dict.fromkeys([*(self.order or ()), *numbers, *counts])
        return {code: counts[code] for code in listed if code in counts}

    @property
    def _layout(self) -> Layout:
        return Layout(self.person, self.item, self.response, self.facet or ())

    @cached_property
    def _chosen(self) -> Written:
        assert self.answers is not None
        choices = Choices(self.columns, None, self.missing)
        return split_sheets(self.answers, self.items, self._layout, choices).answers

    def _answered(self, missing: list[Any] | None) -> Written:
        return self._chosen.without(absent_codes(self._chosen.items, None, missing))

    def _categories(self) -> Categories | None:
        if self.scale == "found":
            return None
        ladder = [code for code in self.codes if code not in (self.missing or ())]
        if self.scale == "shared":
            return ladder
        place = {meaning(code): at for at, code in enumerate(ladder)}
        own, written = {}, self._answered(self.missing)
        for at, item in enumerate(written.items):
            used = [place[meant] for meant in written.given(at)] if place else []
            own[item] = ladder[min(used) : max(used) + 1] if len(used) > 1 else ladder
        return own
