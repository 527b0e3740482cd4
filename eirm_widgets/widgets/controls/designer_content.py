"""What the item designer shows, as plain data for the browser."""

from typing import Any

import pandas as pd

from eirm_widgets.analysis.planning.item_design import ItemDesign, as_text
from eirm_widgets.analysis.planning.item_model import MAX_SCORE, ItemModel
from eirm_widgets.widgets.view import finite

Content = dict[str, Any]


def fields(item_model: ItemModel, chosen: dict[str, Any], held: set[str]) -> list[Content]:
    """A menu for each property with levels, and a box for each numeric one."""
    found: list[Content] = []
    for name, levels in item_model.levels.items():
        known = item_model.known[name]
        field = {"name": name, "value": chosen[name], "held": name in held}
        if levels:
            found.append(field | {"kind": "menu", "options": list(levels)})
        elif set(known) == {0, 1} and chosen[name] in (0, 1):
            found.append(field | {"kind": "switch"})
        else:
            seen = f"{known.min():g} to {known.max():g}" if len(known) else ""
            found.append(field | {"kind": "number", "seen": seen})
    if len(item_model.categories) > 1:
        options, value = list(map(str, item_model.categories)), as_text(chosen[MAX_SCORE])
        found.append({"name": MAX_SCORE, "kind": "menu", "value": value, "options": options})
    return found


def result(design: ItemDesign) -> Content:
    return {
        "label": design.item_model.label,
        "steps": _records(design.steps[["step", "difficulty", "lower", "upper"]]),
        "shares": [] if design.item_model.variance is None else _records(design.shares),
        "similar": [
            row | {"steps": list(map(finite, row["steps"]))} for row in _records(design.similar)
        ],
        "stepsAre": design.item_model.steps_are,
        "warning": design.extrapolation,
        "notes": list(design.notes),
    }


def matches(item_model: ItemModel, table: pd.DataFrame) -> Content:
    names = list(item_model.levels)
    rows = [
        {"properties": {name: row.pop(name) for name in names}, **row} for row in _records(table)
    ]
    for row in rows:
        row["name"] = _named(item_model, row["properties"])
    return {"rows": rows, "notes": list(table.attrs["notes"])}


def _named(item_model: ItemModel, properties: dict[str, Any]) -> str:
    """Levels speak for themselves, and of 0/1 properties only those that are present."""
    parts = []
    for name, value in properties.items():
        if item_model.levels[name]:
            parts.append(value)
        elif set(item_model.known[name]) != {0, 1} or value not in (0, 1):
            parts.append(f"{name} {value:g}")
        elif value:
            parts.append(name)
    return " · ".join(parts) or "none of the properties"


def _records(table: pd.DataFrame) -> list[Content]:
    return [
        {
            str(name): finite(value) if isinstance(value, float) else value
            for name, value in row.items()
        }
        for row in table.to_dict("records")
    ]
