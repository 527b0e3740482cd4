"""Files and the choices about them, on their way to becoming `Responses`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from eirm_widgets.data.coding.cells import as_list, folded, meaning, plain, trimmed
from eirm_widgets.data.coding.coded import Categories, absent_codes
from eirm_widgets.data.coding.limits import MOST_CATEGORIES
from eirm_widgets.data.readers.reading import from_sheets, layout_of, split_sheets
from eirm_widgets.data.readers.sheet import ITEM_TABLE, Sheet
from eirm_widgets.data.readers.upload import Upload
from eirm_widgets.data.responses import Responses
from eirm_widgets.data.tables.layout import Layout
from eirm_widgets.data.tables.wide import Choices, Parts
from eirm_widgets.errors import InputError, listing

#: The keywords that may give the columns other names, so that earlier choices no longer hold.
_RENAMING = ("sheet", "encoding", "separator", "header")
_OF_THE_FILE = (*_RENAMING, "skip_rows", "decimal")
_OF_THE_ITEM_FILE = {"items_encoding": "encoding", "items_sheet": "sheet", "decimal": "decimal"}


@dataclass(frozen=True, eq=False)
class Intake:
    """Either a bundled set or a file of answers. It describes even an unreadable file."""

    bundled: Responses | None = None
    answers: Upload | None = None
    items: Upload | None = None
    person: Sequence[str] = ()
    item: str | None = None
    response: str | None = None
    facets: Sequence[str] = ()
    columns: list[str] | None = None
    missing: Sequence[Any] = ()
    missing_by_item: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    person_missing: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    match_case: bool | None = None
    assignment: str | None = None
    #: The codes that the user has placed, the lowest first.
    order: Sequence[Any] = ()
    #: "found" from the codes, "shared" in their order, each item's "own" part of it, or "listed".
    scale: str = "found"
    listed: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    reversed: Sequence[str] = ()
    score: bool = True
    #: By facet, its levels as text, the first occasion first.
    facet_order: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def choose(self, **choices: Any) -> "Intake":
        """Change some fields, or give keywords as `read_responses` takes them."""
        intake = self._reread(choices)
        fields = {
            name: value
            for name, value in choices.items()
            if name not in (*_OF_THE_FILE, *_OF_THE_ITEM_FILE, "categories")
        }
        for name in fields.keys() & {"person", "facets", "missing"}:
            if not isinstance(fields[name], Mapping):
                fields[name] = as_list(fields[name])
        if isinstance(fields.get("missing"), Mapping):
            fields["missing_by_item"] = {
                item: own
                for item, codes in fields.pop("missing").items()
                if (own := [code for code in codes if code not in self.missing])
            }
        if isinstance(categories := choices.get("categories"), Mapping):
            fields |= {"listed": categories, "scale": "listed"}
        elif categories is not None:
            fields |= {"order": list(categories), "scale": "shared"}
        if "items_sheet" in choices:
            fields["columns"] = None
        if fields.keys() & {"item", "response"}:
            fields = {"columns": None, "scale": "found", "missing_by_item": {}} | fields
        elif self.columns and self.item is None:
            keys = [*fields.get("person", ()), *fields.get("facets", ())]
            fields.setdefault("columns", [name for name in self.columns if name not in keys])
        if fields.get("scale") == "found":
            fields["order"] = ()
        elif "order" in fields and self.scale != "own":
            fields["scale"] = "shared"
        return replace(intake, **fields)

    def with_code(self, text: str) -> "Intake":
        """Add a category or an option that nobody gave."""
        if not (text := trimmed(text)) or meaning(text) in map(meaning, self.codes):
            raise InputError("Type a code that is not in the list yet.")
        code = text if isinstance(meaning(text), str) else plain(meaning(text))
        order = [*self.placed, code]
        in_numbers = not any(isinstance(each, str) for each in order)
        is_sorted = in_numbers and self.placed == sorted(self.placed)
        return self.choose(order=sorted(order) if is_sorted else order)

    @cached_property
    def as_read(self) -> Responses:
        if self.bundled is not None:
            return self.bundled.with_assignment(self.assignment or self.bundled.assignment)
        # The choices about codes must not change which columns are items.
        is_plain = self.scale == "found" and not self.missing_by_item
        columns = self.columns if is_plain else self._parts.answers.items
        choices = Choices(
            columns,
            self._categories(),
            self._missing(),
            self._person_missing(),
            self.match_case,
            self.assignment,
        )
        return from_sheets(*self._sheets, self.layout, choices)

    @cached_property
    def data(self) -> Responses:
        data = self.as_read
        for name in set(self.facet_order) & set(data.facet_names):
            levels = {str(level): level for level in data.facet_values(name).categories}
            if set(levels) == set(order := self.facet_order[name]):
                data = data.with_facet_order(name, [levels[text] for text in order])
        if data.keys is not None:
            return data.scored() if self.score else data
        turned = [name for name in self.reversed if name in data.item_names]
        return data.reverse(turned) if turned else data

    @property
    def item_columns(self) -> list[str]:
        """The columns that are taken as items or, if that is unclear, those that may be."""
        try:
            return self._parts.answers.items
        except InputError as error:
            if self.columns is not None:
                return self.columns
            offered = [cure.value for cure in error.cures if cure.keyword == "columns"]
            if offered and offered[0] is not ...:
                return offered[0]
            assert self.answers is not None
            keys = (*self.person, *self.facets)
            return [str(name) for name in self.answers.sheet.cells if name not in keys]

    @property
    def found_ids(self) -> str | None:
        """The column, or columns, in which the persons' IDs were found unasked."""
        try:
            found = self._parts.rows.found
        except InputError:
            return None
        return found and found.column

    @cached_property
    def codes(self) -> dict[Any, int]:
        """How often each answer occurs, those placed first. Empty if there are too many."""
        rest = sorted((code for code in self._counts if code not in self.placed), key=folded)
        return {code: self._counts.get(code, 0) for code in (*self.placed, *rest)}

    @cached_property
    def placed(self) -> list[Any]:
        """The codes whose place is known. A label has none until the user gives it one."""
        spelt = {meaning(code): code for code in self._counts}
        order = [
            code if code in self._counts else spelt.get(meaning(code), code) for code in self.order
        ]
        numbers = sorted(code for code in self._counts if not isinstance(code, str))
        # Options have no order to get wrong.
        options = sorted(self._counts, key=folded) if self._counts and self._is_keyed else []
        return list(dict.fromkeys([*order, *numbers, *options]))

    def _reread(self, choices: Mapping[str, Any]) -> "Intake":
        answers, items = self.answers, self.items
        if answers is not None:
            answers = answers.read_with(**{n: choices[n] for n in _OF_THE_FILE if n in choices})
        if items is None and answers is not None and choices.get("items_sheet"):
            items = Upload(answers.name, answers.content, ITEM_TABLE)
        if items is not None:
            named = _OF_THE_ITEM_FILE.items()
            items = items.read_with(**{new: choices[old] for old, new in named if old in choices})
        if choices.keys() & set(_RENAMING):
            return Intake(answers=answers, items=items, score=self.score)
        return replace(self, answers=answers, items=items)

    @property
    def _sheets(self) -> tuple[Sheet, Sheet | None]:
        if self.answers is None:
            raise InputError("Upload the answers, or pick a bundled set.")
        return self.answers.sheet, None if self.items is None else self.items.sheet

    @cached_property
    def layout(self) -> Layout:
        """The roles of the columns, with those that are plain to see filled in."""
        stated = Layout(self.person, self.item, self.response, self.facets)
        if self.answers is None or not isinstance(sheet := self.answers.outcome, Sheet):
            return stated
        return layout_of(sheet, stated, self.columns)

    @cached_property
    def _parts(self) -> Parts:
        choices = Choices(self.columns, None, self.missing or None, None, self.match_case)
        return split_sheets(*self._sheets, self.layout, choices)

    @property
    def _is_keyed(self) -> bool:
        return self._parts.items is not None and "key" in self._parts.items.columns

    @cached_property
    def _counts(self) -> dict[Any, int]:
        try:
            written = self._parts.answers
        except InputError:
            return {}
        written = written.without(absent_codes(written.items, None, None))
        totals = zip(written.spellings, written.counts.sum(axis=0).tolist(), strict=True)
        counts = {code: count for code, count in totals if count}
        return counts if len(counts) <= MOST_CATEGORIES else {}

    def _missing(self) -> Any:
        if not self.missing_by_item:
            return self.missing or None
        items = self._parts.answers.items
        return {item: [*self.missing, *self.missing_by_item.get(item, ())] for item in items}

    def _person_missing(self) -> dict[str, Sequence[Any]] | None:
        """Only for the columns that still are person variables or predictors."""
        names = self._parts.variable_names if self.person_missing else ()
        return {name: codes for name, codes in self.person_missing.items() if name in names} or None

    def _categories(self) -> Categories | None:
        if self.scale == "found":
            return None
        written = self._parts.answers
        if self.scale == "listed":
            return {item: self.listed[item] for item in written.items if item in self.listed}
        written = written.without(absent_codes(written.items, None, self._missing()))
        absent = set(map(meaning, self.missing))
        levels = [code for code in self.placed if meaning(code) not in absent]
        place = {meaning(code): at for at, code in enumerate(levels)}
        given = [written.given(at) for at in range(len(written.items))]
        if unplaced := {code for each in given for key, code in each.items() if key not in place}:
            raise InputError(
                f"The order of {listing(sorted(map(str, unplaced)))} is not known yet. Under "
                "“Codes”, place each in turn from the lowest, or tick “No answer”."
            )
        if self.scale == "shared":
            return levels
        spans = ([place[key] for key in each] for each in given)
        return {
            item: levels[min(used) : max(used) + 1] if len(used) > 1 else levels
            for item, used in zip(written.items, spans, strict=True)
        }
