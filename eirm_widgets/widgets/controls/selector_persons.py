"""The selector's form for recoding a person variable."""

from typing import Any

import pandas as pd

from eirm_widgets.analysis.study import person_edits
from eirm_widgets.analysis.study.person_edits import as_levels, as_text, is_numeric, non_numbers
from eirm_widgets.data.responses import Responses
from eirm_widgets.widgets.state.control_names import widget_message

EDITS = {
    edit.__name__: edit
    for edit in (
        person_edits.make_categorical,
        person_edits.make_numeric,
        person_edits.set_reference,
        person_edits.centre,
        person_edits.mark_missing,
        person_edits.keep_values,
        person_edits.give_level,
        person_edits.leave_out,
    )
}
_MOST_LISTED = 200
_AT_EACH_END = 10


def variable_form(data: Responses, name: str) -> dict[str, Any]:
    """What a variable holds, and so what can be done to it."""
    form = _values(data.persons[name])
    if (doubt := data.person_doubts.get(name)) is None:
        return form
    marked = [cure.value[name] for cure in doubt.cures if cure.keyword == "person_missing"]
    if not marked:
        return form | {"doubt": widget_message(doubt), "codes": []}
    present = set(map(as_text, data.persons[name].dropna().unique()))
    codes = [text for text in map(as_text, marked[0]) if text in present]
    return form | {"doubt": doubt.cause, "codes": codes}


def _values(column: pd.Series) -> dict[str, Any]:
    numeric, counts = is_numeric(column), column.value_counts()
    form: dict[str, Any] = {"numeric": numeric, "absent": int(column.isna().sum())}
    if numeric:
        values = sorted(counts.index)
        if values:
            form |= {"range": [as_text(values[0]), as_text(values[-1])]}
            form |= {"mean": as_text(round(float(column.mean()), 4) + 0.0)}
        # A code for no value lies at one end.
        if len(values) > _MOST_LISTED:
            values = [*values[:_AT_EACH_END], *values[-_AT_EACH_END:]]
        return form | {"values": [[as_text(value), int(counts[value])] for value in values]}
    counts = as_levels(column).value_counts(sort=False).rename(as_text)
    words = non_numbers(column)
    # Among many numbers, the few words are what needs marking.
    listed = [*words, *counts.index] if len(counts) > _MOST_LISTED else counts.index
    listed = [text for text in dict.fromkeys(listed) if text in counts.index][:_MOST_LISTED]
    return form | {
        "levels": len(counts),
        "reference": counts.index[0] if len(counts) else None,
        "words": words[:3],
        "values": [[text, int(counts[text])] for text in listed],
    }
