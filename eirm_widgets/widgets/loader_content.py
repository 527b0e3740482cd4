"""What the loader shows of an intake, as plain values for the browser."""

from typing import Any

import pandas as pd

from eirm_widgets.data.coding.cells import plain
from eirm_widgets.data.intake import Intake
from eirm_widgets.data.responses import headline
from eirm_widgets.errors import InputError
from eirm_widgets.widgets.view import finite

_PREVIEW_ROWS = 5
_PREVIEW_COLUMNS = 1000
_CHOICES = ("person", "item", "response", "facet", "missing", "scale", "reversed", "score")


def content(intake: Intake) -> dict[str, Any]:
    shown: dict[str, Any] = {"choices": {name: getattr(intake, name) for name in _CHOICES}}
    if intake.bundled is not None:
        shown["preview"] = _preview(intake.bundled.answers)
    elif intake.answers is not None:
        shown["preview"] = _preview(intake.answers.cells)
        shown["columns"] = intake.item_columns
        shown["codes"] = _codes(intake)
    else:
        return shown
    try:
        shown |= {"keyed": intake.as_read.keys is not None, "audit": _audit(intake)}
        data = intake.data
        return shown | {"headline": headline(data), "notes": data.notes, "ready": True}
    except InputError as error:
        return shown | {"fault": str(error)}


def _preview(table: pd.DataFrame) -> dict[str, Any]:
    head = table.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS].astype(object)
    rows = [["" if pd.isna(cell) else str(plain(cell)) for cell in row] for row in head.to_numpy()]
    return {"names": head.columns.tolist(), "rows": rows, "size": table.shape}


def _codes(intake: Intake) -> list[dict[str, Any]]:
    assert intake.answers is not None
    holder = intake.response or next(iter(intake.item_columns), "")
    labels = intake.answers.labels.get(holder, {})
    return [
        {"code": code, "label": labels.get(code), "count": int(count)}
        for code, count in intake.codes.items()
        if isinstance(code, str) or finite(code) is not None
    ]


def _audit(intake: Intake) -> list[dict[str, Any]]:
    try:
        data = intake.data if intake.as_read.keys is None else intake.as_read
    except InputError:  # the tick that reversed the wrong item must stay within reach
        data = intake.as_read
    table = data.audit()
    return [
        {
            "item": item,
            "counts": counts[: top + 1].tolist(),
            "labels": data.category_labels(item),
            "missing": finite(row["missing"]),
            "item_rest": finite(row["item_rest"]),
            "flags": row["flags"],
        }
        for item, row, counts, top in zip(
            data.item_names,
            table.to_dict("records"),
            data.coded.tally.counts,
            data.max_scores,
            strict=True,
        )
    ]
