"""What the item designer shows, as plain data for the browser."""

from typing import Any

import pandas as pd

from eirm_widgets.analysis.planning.item_design import ItemDesign, as_text
from eirm_widgets.analysis.planning.predictor import MAX_SCORE, Predictor
from eirm_widgets.widgets.view import finite

Content = dict[str, Any]


def fields(predictor: Predictor, chosen: dict[str, Any], held: set[str]) -> list[Content]:
    """A menu for each property with levels, and a box for each numeric one."""
    found: list[Content] = []
    for name, levels in predictor.levels.items():
        known = predictor.known[name]
        field = {"name": name, "value": chosen[name], "held": name in held}
        if levels:
            found.append(field | {"kind": "menu", "options": list(levels)})
        elif set(known) == {0, 1} and chosen[name] in (0, 1):
            found.append(field | {"kind": "switch"})
        else:
            seen = f"{known.min():g} to {known.max():g}" if len(known) else ""
            found.append(field | {"kind": "number", "seen": seen})
    if len(predictor.categories) > 1:
        options = list(map(str, predictor.categories))
        found.append(
            {
                "name": MAX_SCORE,
                "kind": "menu",
                "value": as_text(chosen[MAX_SCORE]),
                "options": options,
            }
        )
    return found


def result(design: ItemDesign) -> Content:
    return {
        "label": design.predictor.label,
        "steps": _records(design.steps[["step", "difficulty", "lower", "upper"]]),
        "shares": [] if design.predictor.variance is None else _records(design.shares),
        "similar": [
            row | {"steps": list(map(finite, row["steps"]))} for row in _records(design.similar)
        ],
        "stepsAre": design.predictor.steps_are,
        "warning": design.extrapolation,
        "notes": list(design.notes),
    }


def matches(predictor: Predictor, table: pd.DataFrame) -> Content:
    names = list(predictor.levels)
    rows = [
        {"properties": {name: row.pop(name) for name in names}, **row} for row in _records(table)
    ]
    for row in rows:
        row["name"] = _named(predictor, row["properties"])
    return {"rows": rows, "notes": list(table.attrs["notes"])}


def _named(predictor: Predictor, properties: dict[str, Any]) -> str:
    """Levels speak for themselves, and of 0/1 properties only those that are present."""
    parts = []
    for name, value in properties.items():
        if predictor.levels[name]:
            parts.append(value)
        elif set(predictor.known[name]) != {0, 1} or value not in (0, 1):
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
