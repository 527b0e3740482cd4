"""A reader's error as a question: its cause, and a button for each cure that has a value."""

from collections.abc import Mapping
from typing import Any

from eirm_widgets.data.coding.cells import as_list, plain
from eirm_widgets.data.readers.sheet import HEAD_ROWS
from eirm_widgets.errors import Cure, InputError
from eirm_widgets.widgets.state.control_names import (
    LOADER_CONTROLS,
    advice_sentence,
    alternatives,
    naming_controls,
)

#: By keyword, its values and their names.
MENUS: dict[str, Mapping[Any, str]] = {
    "separator": {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"},
    "decimal": {".": "point", ",": "comma"},
    "match_case": {True: "matters", False: "is ignored"},
    "assignment": {"random": "at random", "groups": "to different groups"},
    "header": {False: "none", **{row: str(row) for row in range(1, HEAD_ROWS + 1)}},
}
_MOST_SHOWN = 6


def question(error: InputError) -> dict[str, Any]:
    advice, buttons = [], []
    for cures in alternatives(error):
        if known := [cure for cure in cures if cure.value is not ...]:
            buttons.append(
                {
                    "when": cures[0].when,
                    "label": "; ".join(map(setting, known)),
                    "choices": {cure.keyword: _as_json(cure.value) for cure in known},
                }
            )
        else:
            advice.append(advice_sentence(cures, LOADER_CONTROLS))
    cause = naming_controls(error.cause, LOADER_CONTROLS)
    return {"text": " ".join([cause, *advice]), "cures": buttons}


def setting(cure: Cure) -> str:
    """A control and its value, as in "No answer: 7, 8"."""
    names = MENUS.get(cure.keyword)
    value = names.get(cure.value, cure.value) if names else cure.value
    if cure.keyword == "person_missing":
        # It repeats what was settled for other variables.
        value = dict([*cure.value.items()][-1:])
    return f"{LOADER_CONTROLS[cure.keyword]}: {in_short(value)}"


def in_short(value: Any) -> str:
    if isinstance(value, Mapping):
        parts = [f"{in_short(codes)} in {name}" for name, codes in value.items()]
        return "; ".join(parts if len(parts) < 3 else [parts[0], "…", parts[-1]])
    texts = [str(plain(each)) for each in as_list(value)]
    if len(texts) > _MOST_SHOWN:
        return f"{texts[0]}, {texts[1]}, …, {texts[-1]} ({len(texts)})"
    return ", ".join(texts) or "none"


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _as_json(each) for name, each in value.items()}
    return list(map(plain, value)) if isinstance(value, list | tuple | range) else plain(value)
