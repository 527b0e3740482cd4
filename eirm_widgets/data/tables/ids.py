"""The persons' IDs: finding them in a table, and matching another table to them."""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from eirm_widgets.core.compiled import Ints
from eirm_widgets.data.coding.cells import distinct_cells, folded, group_numbers, plain, trimmed
from eirm_widgets.data.coding.columns import names_in
from eirm_widgets.errors import Cure, InputError, listing

#: Only so many columns are tried as an ID, or as part of one.
MOST_TRIED = 30
_NAMED_AS_ID = re.compile(r"(?i:person|(.*[\W_])?id)|.*[a-z]I[dD]")
#: Joins the parts of an ID that several columns make, and the names of those columns.
JOINT = "/"


def as_text(ids: Iterable[Any]) -> pd.Index:
    """The form in which IDs are compared: 7, 7.0 and " 7" are the same."""
    if isinstance(ids, pd.Index | pd.Series) and ids.dtype == np.int64:
        return pd.Index(list(map(str, ids.tolist())), dtype=object)
    return pd.Index([trimmed(str(plain(each))) for each in ids], dtype=object)


def joined(parts: pd.DataFrame) -> pd.Index:
    """One ID from several columns, such as DE/17."""
    texts = zip(*(as_text(column) for _, column in parts.items()), strict=True)
    return pd.Index(list(map(JOINT.join, texts)), name=JOINT.join(map(str, parts.columns)))


def are_row_numbers(index: pd.Index) -> bool:
    if isinstance(index, pd.RangeIndex):
        return range(index.start, index.stop, index.step) == range(len(index))
    return index.equals(pd.RangeIndex(len(index)))


def id_names(names: Iterable[Any]) -> list[Any]:
    """The columns that are called `person` or end in ID, the barest first."""
    named = [name for name in names if _NAMED_AS_ID.fullmatch(str(name))]
    return sorted(named, key=lambda name: folded(name) not in ("person", "id"))


def find_id(variables: pd.DataFrame, leading: Sequence[str]) -> Any:
    """The column that names each row: one so called, or one before the items that never repeats."""
    named = id_names(variables.columns)
    for name in [*named, *leading[:MOST_TRIED]]:
        column = variables[name]
        if column.hasnans or len(distinct_cells(column)[1]) < len(column):
            continue
        if name in named or pd.api.types.infer_dtype(column) == "string":
            return name
        # A few ages may all differ too.
        is_whole = column.dtype.kind in "iuf" and not (column % 1).any()
        if is_whole and (_is_serial(column) or len(column) >= 50):
            return name
    return None


def key_pair(table: pd.DataFrame) -> tuple[str, str] | None:
    """Two columns that each repeat, but never together, as a person and an item or a rater do."""
    if table.shape[1] < 2:
        return None
    rows = table.iloc[:, :MOST_TRIED]
    rows = rows.sample(20_000, random_state=0) if len(rows) > 20_000 else rows
    places = {name: group_numbers(column) for name, column in rows.items()}
    n = len(rows)
    ties = {name: (np.bincount(each) ** 2).sum() - n for name, each in places.items()}
    for first, second in combinations(places, 2):
        by_chance = float(ties[first]) * ties[second] / (2 * n * n)
        if by_chance > 8 and not repeats(places[first], places[second]):
            one, other = sorted([first, second], key=ties.__getitem__)
            return str(one), str(other)
    return None


def second_part(ids: Ints, cells: Ints, others: pd.DataFrame) -> tuple[Any, list[Any], bool]:
    """Why the `cells` of long data repeat, or the `ids` themselves in wide data.

    Returns a column that tells the rows apart, the variables that differ within an ID, and whether
    any is the same within each ID, which speaks for one person who was seen several times.
    """
    places = {name: group_numbers(column) for name, column in others.iloc[:, :MOST_TRIED].items()}
    sizes = {name: len(np.unique(each)) for name, each in places.items()}
    able = [name for name in places if sizes[name] < len(ids) / 2 + 1]
    able = [name for name in able if not repeats(cells, places[name])]
    if not able:
        return None, [], False
    part = min(able, key=sizes.__getitem__)
    persons = pd.factorize(ids * (places[part].max() + 1) + places[part])[0]
    rest = [
        n for n in places if is_fixed(persons, places[n]) and not is_fixed(places[part], places[n])
    ]
    differing = [name for name in rest if not is_fixed(ids, places[name])]
    return part, differing, len(differing) < len(rest)


def repeat_cures(
    person: list[str], facets: list[str], why: tuple[Any, list[Any], bool]
) -> tuple[str, list[Cure]]:
    """A sentence and the cures for rows with the same ID, from what `second_part` returned."""
    part, differing, is_one_person = why
    if part is None:
        return "Keep one of each.", [Cure("facets", when="If a column names raters or occasions")]
    apart = Cure("person", [part, *person], f"If the IDs start again in each '{part}'")
    together = Cure("facets", [*facets, part], "If they are raters or occasions of one person")
    if differing and not is_one_person:
        return f"They differ in {listing([part, *differing])}, as different persons would.", [apart]
    return f"They differ in '{part}'.", [together] if is_one_person else [apart, together]


def repeats(first: Ints, second: Ints) -> bool:
    return not pd.Index(first * (second.max() + 1) + second).is_unique


def is_fixed(groups: Ints, values: Ints) -> bool:
    """Whether the values never vary within a group."""
    of_group = np.empty(groups.max(initial=0) + 1, values.dtype)
    of_group[groups] = values
    return bool((of_group[groups] == values).all())


def in_order_of(table: pd.DataFrame, persons: pd.Index) -> pd.DataFrame:
    """Match a table's rows to persons by ID or index, or by order if one side has row numbers.

    The rows keep their labels.
    """
    is_numbered = are_row_numbers(persons)
    has_ids = persons.name not in (None, "row") and not (persons.name == "person" and is_numbered)
    ids = id_column(table, persons, str(persons.name)) if has_ids else None
    if ids is None and not table.index.equals(persons):
        is_fuller = len(table) > len(persons) and is_numbered
        covers = persons.is_unique and not is_fuller and _share(persons, table.index) == 1
        if covers or (has_ids and not are_row_numbers(table.index)):
            ids = table.index
        elif not is_numbered:
            # An index of IDs need not have a name.
            named = (table[name] for name in id_names(table.columns))
            ids = next((pd.Index(each) for each in named if _share(persons, each) == 1), None)
    elif ids is None and is_numbered and "person" in table.columns:
        # A table of scores, sorted and read again.
        ids = pd.Index(table["person"]) if _share(persons, table["person"]) == 1 else None
    if ids is not None:
        return by_id(table, ids, persons)
    if len(table) != len(persons):
        raise InputError(
            f"The person variables have {len(table):,} rows and the answers have "
            f"{len(persons):,} persons. Give one row for each person, or give both an ID."
        )
    if not (is_numbered or are_row_numbers(table.index) or table.index.equals(persons)):
        raise InputError(
            "The person variables and the answers label their rows differently. Give both the "
            "same index."
        )
    return table


def id_column(table: pd.DataFrame, persons: pd.Index, name: str) -> pd.Index | None:
    """A table's IDs: in columns of the same name, or else in one that holds most of `persons`."""
    columns = {folded(column): column for column in names_in(table.columns)}
    for parts in ([folded(name)], folded(name).split(JOINT)):
        if all(part in columns for part in parts):
            return joined(table[[columns[part] for part in parts]])
    is_same_index = table.index.equals(persons) and not are_row_numbers(persons)
    if is_same_index or folded(table.index.name) == folded(name):
        return table.index
    named = id_names(table.columns)
    if table.index.name is not None and _share(persons, table.index) > 0.8:
        return table.index
    for label in [*named, *table.columns[:MOST_TRIED]]:
        column = table[label]
        if len(distinct_cells(column)[1]) <= 0.9 * len(table) or _share(persons, column) <= 0.8:
            continue
        leads = label == table.columns[0] and len(table.columns) > 1
        is_plain = label in named or leads or not _is_serial(column)
        if is_plain or as_text(column).equals(as_text(persons)):
            return pd.Index(column)
        raise InputError(
            f"The person variable '{label}' has the same numbers as the IDs, in another order. If "
            f"it holds the IDs, rename it '{name}'. If it is a rank or the like, add a column "
            f"'{name}' that holds them."
        )
    return None


def _is_serial(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and column.max() - column.min() < 2 * len(column)


def shared_key(table: pd.DataFrame, known: pd.DataFrame) -> tuple[pd.Index, pd.Index] | None:
    """Both versions of a column that names the rows of `table`, if `known` has another order."""
    theirs = {folded(name): name for name in known.columns}
    for name in [name for name in table.columns if folded(name) in theirs][:MOST_TRIED]:
        column, wanted = table[name], known[theirs[folded(name)]]
        is_whole = column.dtype.kind in "iuf" and not (column.dropna() % 1).any()
        if not (is_whole or pd.api.types.infer_dtype(column) == "string"):
            continue
        ids, wanted_ids = pd.Index(column), pd.Index(wanted)
        is_key = column.nunique() > 0.9 * len(column) and _share(wanted_ids, ids) > 0.8
        if is_key and not as_text(ids).equals(as_text(wanted_ids)):
            return ids, wanted_ids
    return None


def by_id(table: pd.DataFrame, ids: pd.Index, persons: pd.Index) -> pd.DataFrame:
    if ids.equals(persons):
        return table
    name, ids, wanted = ids.name, as_text(ids), as_text(persons)
    if ids.equals(wanted):
        return table
    if len(repeated := ids[ids.duplicated() & ids.isin(wanted)].unique()):
        raise InputError(f"The person variables have more than one row for {listing(repeated)}.")
    if len(absent := wanted.difference(ids, sort=False)):
        raise InputError(
            f"The person variables have no row for {listing(absent)}. They are matched to the "
            f"answers by {f'{name!r}' if name else 'their index'}, so give each person a row."
        )
    return table.iloc[ids.get_indexer_for(wanted)]


def _share(persons: pd.Index, ids: Iterable[Any]) -> float:
    return float(as_text(persons).isin(as_text(ids)).mean())
