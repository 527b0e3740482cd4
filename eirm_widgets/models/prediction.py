"""Step difficulties of items that nobody has answered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.core.groups import starts
from eirm_widgets.data.tables.item_table import declared_max_scores, indexed_by_item
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.columns import Column, item_factor
from eirm_widgets.models.formula import parse_formula
from eirm_widgets.models.known_items import extrapolations, step_spacing
from eirm_widgets.models.table import MODELS
from eirm_widgets.models.unexplained import unexplained, why_no_residuals

if TYPE_CHECKING:
    from eirm_widgets.models.results import Fit


class ExtrapolationWarning(UserWarning):
    """A new item lies outside the properties that the fitted items cover."""


@dataclass(frozen=True)
class NewItems:
    """Checked properties of new items. Levels are text, and numbers are floats."""

    names: list[Any]
    values: dict[str, Any]
    max_scores: Ints

    @property
    def step_layout(self) -> tuple[Ints, Ints]:
        items = np.repeat(np.arange(len(self.names)), self.max_scores)
        return items, np.arange(len(items)) - starts(self.max_scores)[items] + 1


@dataclass(frozen=True)
class Prediction:
    """Predicted steps, in the order of `items.step_layout`."""

    items: NewItems
    difficulties: Floats
    #: The covariance of the errors among each item's steps. NaN where it cannot be worked out.
    covariances: list[Floats]
    df: Floats
    #: How the prediction was made, and why an item is an extrapolation, by its position.
    notes: tuple[str, ...]
    extrapolations: dict[int, str]

    def table(self, level: float = 0.95) -> pd.DataFrame:
        if not isinstance(level, float) or not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
        items, steps = self.items.step_layout
        errors = np.sqrt(np.concatenate([block.diagonal() for block in self.covariances]))
        margins = stdtrit(self.df, (1 + level) / 2) * errors
        table = pd.DataFrame(
            {
                "item": [self.items.names[item] for item in items],
                "step": steps,
                "difficulty": self.difficulties,
                "se": errors,
                "lower": self.difficulties - margins,
                "upper": self.difficulties + margins,
            }
        )
        table.attrs["notes"] = (*self.notes, *self.extrapolations.values())
        return table


def read_new_items(
    items: Any, levels: Mapping[str, Sequence[str] | None], top_score: int
) -> NewItems:
    """Check a table of new items against each property's `levels`, None for a numeric one."""
    if isinstance(items, Mapping | pd.Series):
        one_item = all(np.ndim(value) == 0 for value in dict(items).values())
        items = pd.DataFrame([dict(items)] if one_item else dict(items))
    table = indexed_by_item(items)
    names = list(items["item"] if "item" in items.columns else items.index)
    if not names:
        raise InputError("There are no new items: the table has no rows.")
    if absent := [name for name in levels if name not in table.columns]:
        raise InputError(f"The new items need a value for {listing(absent)}. Add that column.")
    values = {}
    for name, known in levels.items():
        column = table[name]
        if known is None:
            values[name] = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
            odd, cure = ~np.isfinite(values[name]), "Give it a number."
        else:
            values[name] = np.array([_as_level(value, known) for value in column], object)
            odd = ~np.isin(values[name], known)
            cure = f"No fitted item has that level, so its effect is unknown. Use {listing(known)}."
        if odd.any():
            row = int(odd.argmax())
            raise InputError(f"New item '{names[row]}' has {name} = '{column.iloc[row]}'. {cure}")
    tops = declared_max_scores(table)
    if tops is not None and (tops > top_score).any():
        raise InputError(f"No fitted item has a max_score of {tops.max()}. Use up to {top_score}.")
    return NewItems(names, values, np.full(len(names), top_score) if tops is None else tops)


def _as_level(value: Any, known: Sequence[str]) -> str:
    # A level that was made from a number is the same level as 2 or as 2.0.
    text = str(value)
    spellings = (text, text.removesuffix(".0"), f"{text}.0")
    return next((spelling for spelling in spellings if spelling in known), text)


def new_item_weights(columns: Sequence[Column], items: NewItems, top_score: int) -> Floats:
    """The design's rows for new items. A fitted item's own step deviations get no weight."""
    owners, steps = items.step_layout
    weights = np.zeros((len(steps), len(columns)))
    for position, column in enumerate(columns):
        if column.item is not None:
            continue
        weight = np.ones(len(steps)) if column.step is None else (steps == column.step) * 1.0
        if column.kind == "deviation":
            if (items.max_scores != top_score).any():
                raise InputError(f"All items share one rating scale, with max_score {top_score}.")
            weight -= steps == top_score
        for name, level in column.chosen:
            values = items.values[name][owners]
            weight *= values if level is None else values == level
        weights[:, position] = weight
    return weights


def predict(fit: "Fit", items: Any, *, intervals: bool = True) -> Prediction:
    """Predict new items. Their errors include what the properties do not explain."""
    model, data = MODELS[fit.model], fit.data
    factors = () if fit.formula is None else parse_formula(fit.formula).factors
    if not model.needs_formula or "item" in factors:
        raise InputError(
            f"This {fit.label} fit gives each item parameters of its own, so it cannot predict a "
            "new one. Fit 'lltm', 'lrsm', 'mfrm' or 'lpcm' with a formula of item properties."
        )
    if not fit.converged:
        raise InputError("The fit did not converge, so it cannot predict. Simplify the model.")
    assert fit.basis is not None
    top = int(data.max_scores.max())
    levels = {name: item_factor(data, name).levels for name in factors if name != "step"}
    new = read_new_items(items, levels, top)
    columns = fit.structure.columns
    if model.residual_per_step:
        _refuse_unseen_steps(columns, new, top)
    weights = new_item_weights(columns, new, top)
    functions = weights @ fit.basis.to_effects
    from_anchors = (weights * fit.basis.effect_offsets).sum(axis=1)
    difficulties = fit.solution.estimate(functions)[0] + from_anchors
    steps = new.step_layout[1]
    rows = np.split(np.arange(len(steps)), starts(new.max_scores)[1:-1])

    notes = []
    reason = why_no_residuals(fit) if intervals else None
    if intervals and reason is None and not fit.with_residuals.converged:
        reason = "The fit with item residuals did not converge."
    if reason:
        notes.append(f"There is no interval. {reason}")
    if reason or not intervals:
        covariances = [np.full((len(own), len(own)), np.nan) for own in rows]
        df = np.full(len(steps), np.nan)
    else:
        left = unexplained(fit)
        components = (steps - 1) * model.residual_per_step
        effects = left.fit.solution.covariance[: functions.shape[1], : functions.shape[1]]
        # A fit without residuals centres a little elsewhere, and that distance is error too.
        with np.errstate(invalid="ignore"):
            shift = difficulties - left.fit.solution.estimate(functions)[0]
        covariances = [
            functions[own] @ effects @ functions[own].T
            + left.covariance[np.ix_(components[own], components[own])]
            + np.outer(shift[own], shift[own])
            for own in rows
        ]
        df = left.df[components]

    if any(column.kind == "deviation" and column.item for column in columns):
        notes.append(
            "A new item has no step deviations of its own: these are the mean of the fitted "
            "items', and their spread is part of the interval."
        )
        spacings = {top: _step_deviations(fit, top) for top in set(new.max_scores.tolist())}
        for item, own in enumerate(rows):
            mean, spread = spacings[len(own)]
            difficulties[own] += mean
            covariances[item] += spread
    return Prediction(
        new, difficulties, covariances, df, tuple(notes), _extrapolations(fit, new, weights)
    )


def _refuse_unseen_steps(columns: Sequence[Column], new: NewItems, top: int) -> None:
    """The LPCM has no effect at a step that no fitted item with that level has."""
    present = set(columns)
    wanted = [each._replace(step=step) for each in columns for step in range(1, top + 1)]
    absent = [column for column in dict.fromkeys(wanted) if column not in present]
    needed = new_item_weights(absent, new, top).any(axis=0)
    if needed.any():
        names = listing(absent[place].name for place in np.flatnonzero(needed))
        raise InputError(f"No fitted item tells {names}. Give the new item a lower max_score.")


def _step_deviations(fit: "Fit", top: int) -> tuple[Floats, Floats]:
    """The mean deviations of fitted items with this top score, and a new item's spread."""
    alike = fit.data.max_scores[fit.data.step_layout[0]] == top
    return step_spacing(fit.step_difficulties[alike].reshape(-1, top))


def _extrapolations(fit: "Fit", new: NewItems, weights: Floats) -> dict[int, str]:
    explained = [column.kind == "item" for column in fit.structure.columns]
    seen = {name: fit.data.property_values(name) for name in new.values}
    numbers = {name: values for name, values in seen.items() if isinstance(values, np.ndarray)}
    return extrapolations(fit.structure.matrix[:, explained], numbers, new, weights[:, explained])
