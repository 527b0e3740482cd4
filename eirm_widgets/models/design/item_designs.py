"""The design of each model: the weights W in δ = Wη, and what each column means."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from eirm_widgets.core.compiled import Floats
from eirm_widgets.core.runs import starts
from eirm_widgets.data.coding.columns import as_names
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.design.columns import Block, Column, code_formula, item_factor
from eirm_widgets.models.design.formula import Formula


@dataclass(frozen=True)
class Design:
    #: [step, column], or None where every step is free.
    weights: Floats | None
    #: Labels cost a small fit more than its arithmetic does, so they are made on request.
    label: Callable[[], list[Column]]

    @cached_property
    def columns(self) -> list[Column]:
        return self.label()

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, (self.weights, partial(list, self.columns))  # a closure cannot be pickled

    @property
    def matrix(self) -> Floats:
        return np.eye(len(self.columns)) if self.weights is None else self.weights


def free_steps(data: Responses, _: Formula) -> Design:
    def label() -> list[Column]:
        return [Column("item", "item", None, item, step) for item, step in step_labels(data)]

    return Design(None, label)


def explained_steps(data: Responses, formula: Formula) -> Design:
    return _joined(_coded(data, formula))


def rating_scale(data: Responses, _: Formula) -> Design:
    names, deviations = data.item_names, _shared_deviations(data)
    locations = data.step_layout[0][:, None] == np.arange(len(names))

    def label() -> list[Column]:
        items = [Column("item", "item", None, item, None, ("item",)) for item in names]
        return items + deviations.columns

    return Design(np.hstack([locations, deviations.weights]), label)


def explained_rating_scale(data: Responses, formula: Formula) -> Design:
    return _joined(_coded(data, formula, given=("step",)), _shared_deviations(data))


def _shared_deviations(data: Responses) -> Block:
    steps, top = data.step_layout[1], int(data.max_scores.max())
    return Block(
        (steps[:, None] == np.arange(1, top)) * 1.0 - (steps == top)[:, None],
        [Column("deviation", "step", step=step, factors=("step",)) for step in range(1, top)],
    )


def explained_locations(data: Responses, formula: Formula) -> Design:
    items, steps = data.step_layout
    free = np.flatnonzero(steps < data.max_scores[items])
    weights = np.zeros((len(steps), len(free)))
    weights[free, np.arange(len(free))] = 1
    weights[starts(data.max_scores)[items[free] + 1] - 1, np.arange(len(free))] = -1
    labels = step_labels(data)
    columns = [Column("deviation", "step", None, *labels[row]) for row in free.tolist()]
    return _joined(_coded(data, formula), Block(weights, columns))


def explained_by_step(data: Responses, formula: Formula) -> Design:
    block = _coded(data, formula)
    steps, top = data.step_layout[1], int(data.max_scores.max())
    at_step = steps[:, None] == np.arange(1, top + 1)
    weights = (block.weights[:, :, None] * at_step[:, None, :]).reshape(len(steps), -1)
    # A level that no item with this step has needs no parameter at it.
    needed = weights.any(axis=0) | np.repeat(~block.weights.any(axis=0), top)

    def label() -> list[Column]:
        every = [each._replace(step=step) for each in block.columns for step in range(1, top + 1)]
        return [column for column, keep in zip(every, needed, strict=True) if keep]

    return Design(weights[:, needed], label)


def custom_design(data: Responses, table: pd.DataFrame) -> Design:
    """Take the user's weights, matched to the data by item and step."""
    if isinstance(table, pd.DataFrame) and {"item", "step"} <= set(table.columns):
        table = table.set_index(["item", "step"])
    if not isinstance(table, pd.DataFrame) or table.index.nlevels != 2:
        raise InputError(
            "design= must be a DataFrame indexed by item and step, with a column for each "
            "parameter. Any fit's .design is an example."
        )
    if table.index.names == ["step", "item"]:
        table = table.swaplevel()
    names = as_names(table.columns, "The design has these columns")
    given = as_names(
        pd.Index([f"{item} step {step}".removesuffix(".0") for item, step in table.index]),
        "The design has these rows",
    )
    wanted = pd.Index([f"{item} step {step}" for item, step in step_labels(data)])
    if len(absent := wanted.difference(given, sort=False)):
        raise InputError(f"The design has no row for {listing(absent)}. Steps count from 1.")
    if len(extra := given.difference(wanted, sort=False)):
        raise InputError(f"The data have no {listing(extra)}. Take those rows out of the design.")
    numbers = table.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    weights = numbers[given.get_indexer(wanted)]
    if not np.isfinite(weights).all():
        row, column = np.argwhere(~np.isfinite(weights))[0]
        raise InputError(f"The design needs a number in '{names[column]}' for '{wanted[row]}'.")
    return Design(weights, lambda: [Column("item", name, factors=(name,)) for name in names])


def step_labels(data: Responses) -> list[tuple[str, int]]:
    items, steps = data.step_layout
    return list(zip(map(data.item_names.__getitem__, items.tolist()), steps.tolist(), strict=True))


def _coded(data: Responses, formula: Formula, given: tuple[str, ...] = ()) -> Block:
    return code_formula(formula, len(data.step_layout[0]), partial(item_factor, data), given)


def _joined(*blocks: Block) -> Design:
    weights = np.hstack([block.weights for block in blocks])
    return Design(weights, lambda: [column for block in blocks for column in block.columns])
