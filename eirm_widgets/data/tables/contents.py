"""What `Responses` hold, and how a table that has been split becomes that."""

from dataclasses import replace
from typing import Any, NamedTuple

from eirm_widgets.data.coding.cells import Meaning
from eirm_widgets.data.coding.coded import (
    Coded,
    absent_codes,
    by_item,
    code_answers,
    stated_categories,
)
from eirm_widgets.data.coding.options import options_by_item
from eirm_widgets.data.tables.item_table import ItemTable, declared_max_scores, in_order
from eirm_widgets.data.tables.persons import Persons
from eirm_widgets.data.tables.rows import Rows
from eirm_widgets.data.tables.wide import Choices, Parts
from eirm_widgets.errors import Cure, InputError


class Origin(NamedTuple):
    """Where answers come from."""

    #: What was decided as they were read.
    notes: tuple[str, ...] = ()
    simulated: bool = False
    #: The name of the bundled set that they are.
    source: str | None = None
    published_formula: str | None = None


class Contents(NamedTuple):
    coded: Coded
    rows: Rows
    names: tuple[str, ...]
    items: ItemTable | None
    persons: Persons | None
    origin: Origin


def scored_parts(parts: Parts, choices: Choices) -> Contents:
    names = parts.answers.items
    table = None if parts.items is None else in_order(parts.items, names)
    absent = absent_codes(names, choices.categories, choices.missing)
    written = parts.answers.without(absent)
    stated = stated_categories(choices.categories, names, absent)
    try:
        if table is not None and "key" in table.columns:
            stated = options_by_item(written, table, stated, choices.match_case)
        coded = code_answers(written, stated, None if table is None else declared_max_scores(table))
    except InputError as error:
        raise keeping_missing(error, choices.missing, names) from None
    persons = None
    if parts.persons is not None:
        no_answer = frozenset[Meaning]().union(*set(absent))
        persons = Persons(parts.persons.set_axis(parts.rows.persons), None, no_answer)
        persons = replace(persons, match_case=choices.match_case, notation=parts.notation)
        persons = persons.marked(choices.person_missing)
    items = None if table is None else ItemTable(table)
    return Contents(coded, parts.rows, tuple(names), items, persons, Origin(parts.notes))


def keeping_missing(error: InputError, missing: Any, items: list[str]) -> InputError:
    """A cure is pasted in the place of the keyword, so it must repeat the codes already given."""

    def whole(cure: Cure) -> Cure:
        if cure.keyword != "missing" or cure.value is ... or missing is None:
            return cure
        old, new = by_item(missing, items, "missing"), by_item(cure.value, items, "missing")
        codes = {item: [*old.get(item, ()), *new.get(item, ())] for item in old | new}
        first, *others = (codes.get(item) for item in items)
        return cure._replace(value=first if all(each == first for each in others) else codes)

    return InputError(error.cause, *map(whole, error.cures))
