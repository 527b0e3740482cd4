"""What the loader shows of an intake, as plain values for the browser."""

from typing import Any

import pandas as pd

from eirm_widgets.data.coding.cells import meaning, plain
from eirm_widgets.data.intake import Intake
from eirm_widgets.data.readers.formats import TEXT, WORKBOOKS
from eirm_widgets.data.readers.sheet import Sheet
from eirm_widgets.data.readers.upload import Upload
from eirm_widgets.data.responses import Responses, headline
from eirm_widgets.errors import InputError, listing
from eirm_widgets.widgets.loading.loader_cures import in_short, question
from eirm_widgets.widgets.state.control_names import LOADER_CONTROLS, naming_controls
from eirm_widgets.widgets.view import finite

_PREVIEW_ROWS = 5
_PREVIEW_COLUMNS = 1000
_MOST_DOUBTS = 5
#: A facet with more levels is hardly one of occasions, and needs no order.
_MOST_OCCASIONS = 6
_ROLES = ("person", "item", "response", "facets")
_CHOICES = ("missing", "match_case", "assignment", "scale", "reversed", "score")
#: The choices that only a cure's button makes, with their titles.
_MARKED = {"missing_by_item": "No answer", "person_missing": "No value"}


def content(intake: Intake) -> dict[str, Any]:
    files = {"answers": intake.answers, "items": intake.items}
    shown: dict[str, Any] = {
        "choices": {name: getattr(intake.layout, name) for name in _ROLES}
        | {name: getattr(intake, name) for name in _CHOICES},
        "set": None if intake.bundled is None else intake.bundled.source,
        "files": {kind: _file(file) for kind, file in files.items() if file is not None},
        "marked": [
            {"choice": name, "text": f"{title}: {in_short(codes)}"}
            for name, title in _MARKED.items()
            if (codes := getattr(intake, name))
        ],
    }
    if intake.bundled is not None:
        answers = intake.bundled.answers
        shown["preview"] = _preview(answers.set_axis(range(1, len(answers) + 1)))
    elif intake.answers is None:
        return shown
    elif isinstance(sheet := intake.answers.outcome, Sheet):
        shown["preview"] = _preview(sheet.cells)
        shown["columns"] = intake.item_columns
        shown["foundIds"] = intake.found_ids
        shown["codes"] = _codes(intake, sheet)
    try:
        shown |= {"keyed": intake.as_read.keys is not None, "audit": _audit(intake)}
        return shown | _verdict(intake.data)
    except InputError as error:
        return shown | {"fault": question(error)}


def _verdict(data: Responses) -> dict[str, Any]:
    doubts = list((data.person_doubts | data.predictor_doubts).values())[:_MOST_DOUBTS]
    # A doubt has its buttons, and an assumed encoding its menu.
    notes = [
        naming_controls(note, LOADER_CONTROLS)
        for note in data.notes
        if all(note != doubt.cause for doubt in doubts) and "encoding='" not in note
    ]
    return {
        "headline": headline(data),
        "notes": notes,
        "variables": _variables(data),
        "orders": _orders(data),
        "doubts": list(map(question, doubts)),
        "linking": _linking(data),
        "ready": True,
    }


def _variables(data: Responses) -> list[list[str]]:
    """What the columns beside the answers became."""
    kinds = {
        "Item properties": data.property_names,
        "Person variables": list(data.persons.columns),
        "Predictors, which differ by answer": data.predictor_names,
    }
    return [[kind, listing(names)] for kind, names in kinds.items() if names]


def _orders(data: Responses) -> dict[str, list[str]]:
    levels = {name: data.facet_values(name).categories for name in data.facet_names}
    return {
        name: list(map(str, each))
        for name, each in levels.items()
        if 1 < len(each) <= _MOST_OCCASIONS
    }


def _linking(data: Responses) -> str | None:
    """What was decided, where persons met different forms or raters."""
    if data.linking.labels:
        return "a mean for each set"
    return "one population" if data.linking.note else None


def _file(file: Upload) -> dict[str, Any]:
    name, sheet = file.name.lower(), file.outcome
    kind = "text" if name.endswith(TEXT) else "workbook" if name.endswith(WORKBOOKS) else "labelled"
    shown = {
        "name": file.name,
        "format": kind,
        "sheets": file.sheets,
        "options": dict(file.options),
    }
    if isinstance(sheet, Sheet) and sheet.assumed_encoding:
        shown |= {"assumed": sheet.assumed_encoding, "encoded": listing(sheet.encoded_names, 5)}
    return shown


def _preview(table: pd.DataFrame) -> dict[str, Any]:
    head = table.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS].astype(object)
    rows = [["" if pd.isna(cell) else str(plain(cell)) for cell in row] for row in head.to_numpy()]
    return {
        "names": head.columns.tolist(),
        "numbers": head.index.tolist(),
        "rows": rows,
        "size": table.shape,
    }


def _codes(intake: Intake, sheet: Sheet) -> list[dict[str, Any]]:
    labels = sheet.labels.get(intake.layout.response or next(iter(intake.item_columns), ""), {})
    missing = {meaning(code): code for code in intake.missing}
    return [
        {
            "code": missing.get(meaning(code), code),
            "label": labels.get(code),
            "count": int(count),
            "placed": code in intake.placed,
        }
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
