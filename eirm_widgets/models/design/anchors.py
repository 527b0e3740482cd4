"""Reads the item parameters that are to be held fixed."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError

#: In `Anchors`, an item's slope takes the place of a step with this number.
SLOPE = 0


class Anchors(NamedTuple):
    """An item's position, a step or threshold from 1 or else `SLOPE`, and its value."""

    items: np.ndarray
    steps: np.ndarray
    values: np.ndarray


def read_anchors(data: Responses, table: pd.DataFrame) -> Anchors:
    """From rows of a fit's `.steps` or `.parameters`."""
    table = table if "item" in table.columns else table.reset_index()
    if {"item", "parameter", "estimate"} <= set(table.columns):
        steps = table["parameter"].astype(str).replace({"a": f"b{SLOPE}", "b": "b1"})
        table = table.assign(step=steps.str.removeprefix("b"), difficulty=table["estimate"])
    elif table.empty or not {"item", "step", "difficulty"} <= set(table.columns):
        raise InputError(
            "anchors= needs rows of a .steps table (item, step and difficulty) or of a "
            ".parameters table (item, parameter and estimate)."
        )
    numbers = table[["step", "difficulty"]].apply(pd.to_numeric, errors="coerce").astype(float)
    positions = {name: position for position, name in enumerate(data.item_names)}
    lowest, anchors = SLOPE if "parameter" in table.columns else 1, dict[tuple[int, int], float]()
    for item, step, value in zip(table["item"].astype(str), *numbers.to_numpy().T, strict=True):
        name = f"'{item}' slope" if step == SLOPE == lowest else f"'{item}' step {step:g}"
        if item not in positions or step not in range(lowest, 128):
            raise InputError(f"The data have no {name}. Keep only the anchors that they have.")
        if step > data.max_scores[positions[item]]:
            raise InputError(
                f"The data have no {name}, as nobody reached that score. State the categories, as "
                "in Responses(..., categories=[0, 1, 2])."
            )
        if not np.isfinite(value) or (positions[item], int(step)) in anchors:
            raise InputError(f"The anchor {name} needs one finite difficulty.")
        anchors[positions[item], int(step)] = value
    items, steps = np.array(list(anchors), int).reshape(-1, 2).T
    if not data.coded.tally.answered[items[steps != SLOPE]].any():
        raise InputError(
            "Nobody answered an anchored item, so the anchors cannot set the scale."
            if (steps != SLOPE).any()
            else "The anchors need a difficulty too, to set the origin of the scale."
        )
    counts, located = data.coded.tally.counts, (items[steps != SLOPE], steps[steps != SLOPE])
    if not (counts[located].any() and counts[located[0], located[1] - 1].any()):
        raise InputError(
            "Nobody chose a category next to an anchor on one side, so the anchors cannot set the "
            "scale. Anchor more steps."
        )
    return Anchors(items, steps, np.array(list(anchors.values())))
