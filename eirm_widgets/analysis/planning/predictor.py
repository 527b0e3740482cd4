"""What designing an item needs of a model, whether it was fitted or published."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from eirm_widgets.analysis.diagnostics.item_curves import item_steps
from eirm_widgets.analysis.published.effects_table import Levels
from eirm_widgets.analysis.published.model import PublishedModel
from eirm_widgets.analysis.qmatrix.what_if import check_uses_properties, free_fit
from eirm_widgets.core.compiled import Floats
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.design.columns import Column, item_factor
from eirm_widgets.models.results import prediction
from eirm_widgets.models.results.fitted import Fit

MAX_SCORE = "max_score"


@dataclass(frozen=True, eq=False)
class Predictor:
    label: str
    columns: Sequence[Column]
    estimates: Floats
    levels: Levels
    #: The real items' table, with each one's `max_score`.
    items: pd.DataFrame
    #: By top score, the answers' names.
    categories: Mapping[int, tuple[str, ...]]
    #: Of θ among all persons, whatever their person variables.
    variance: float | None
    predict: Callable[[Any], prediction.Prediction]
    #: A real item's steps, and how they were come by.
    item_steps: Callable[[str], Floats]
    steps_are: str
    notes: tuple[str, ...] = ()
    mean_theta: float = 0.0

    @property
    def top_score(self) -> int:
        return max(self.categories)

    @cached_property
    def real(self) -> prediction.NewItems:
        if self.items.empty:
            return prediction.NewItems.none(self.levels)
        return prediction.read_new_items(self.items, self.levels, self.top_score)

    @property
    def known(self) -> dict[str, Any]:
        """By property, the real items' levels as text, or their numbers."""
        return self.real.values

    def check_names(self, properties: Any) -> dict[str, Any]:
        """Refuse a misspelt property. A real item's whole row passes."""
        if not isinstance(properties, Mapping | pd.Series):
            raise InputError(f"Give the properties as a dict, by name: {listing(self.levels)}.")
        allowed = {*self.levels, *self.items.columns, MAX_SCORE, "item"}
        if unknown := [name for name in dict(properties) if name not in allowed]:
            raise InputError(
                f"There is no property {listing(unknown)}. Use {listing(self.levels)}."
            )
        if several := [name for name, value in properties.items() if np.ndim(value)]:
            raise InputError(f"Give one value for {listing(several)}. For many, use .predict.")
        return dict(properties)

    def read(self, properties: Mapping[Any, Any]) -> dict[str, Any]:
        """One item's levels as text, its numbers as floats, and its top score."""
        new = prediction.read_new_items(properties, self.levels, self.top_score)
        values = {name: own.tolist()[0] for name, own in new.values.items()}
        return values | {MAX_SCORE: int(new.max_scores[0])}

    def distances(self, values: Mapping[str, Any], n_new: int) -> Floats:
        """[new, real]: each differing level counts 1, and a number its share of the range."""
        total = np.zeros((n_new, len(self.items)))
        for name, known in self.known.items():
            new = np.asarray(values[name], known.dtype)[:, None]
            if self.levels[name] is not None:
                total += new != known
            elif len(known):
                total += np.abs(new - known) / (np.ptp(known) or 1)
        return total


def predictor_of(model: Any, free: Fit | None = None) -> Predictor:
    """`free` is the fit's `free_fit`, for whoever has it already."""
    if isinstance(model, Predictor):
        return model
    if isinstance(model, PublishedModel):
        tops = {model.top_score, *model.items[MAX_SCORE].tolist()}
        return Predictor(
            f"published {model.label}",
            model.columns,
            model.estimates,
            model.levels,
            model.items,
            {top: model.categories[: top + 1] for top in sorted(tops)},
            model.variance,
            model.prediction,
            model.item_steps,
            "constructed",
        )
    if not isinstance(model, Fit):
        raise InputError(
            f"Give a result of ew.fit or ew.from_effects, not a {type(model).__name__}."
        )
    check_uses_properties(model.model)
    data, columns = model.data, model.item_columns
    names = dict.fromkeys(name for column in columns for name, _ in column.chosen)
    free = free or free_fit(model)
    mean, sd = model.population
    examples = dict(sorted(zip(data.max_scores.tolist(), data.item_names, strict=True)))
    return Predictor(
        model.label,
        columns,
        model.effects["estimate"].to_numpy()[: len(columns)],
        {name: item_factor(data, name).levels for name in names},
        data.items.assign(max_score=data.max_scores),
        {top: data.category_labels(item) for top, item in examples.items()},
        sd**2,
        lambda items: prediction.predict(prediction.explanation(model), items),
        partial(item_steps, free),
        "estimated",
        tuple(_notes(model, mean, sd)),
        mean,
    )


def _notes(fit: Fit, mean: float, sd: float) -> Iterator[str]:
    """Whom the predictions are for."""
    if fit.data.simulated:
        yield "The answers are simulated."
    if fit.regression is not None:
        yield f"Shares are for the fitted persons, whose θ has mean {mean:z.2f} and SD {sd:.2f}."
    if fit.spec.persons is not None and abs(mean) > sd / 2:
        yield "The intervals hold that mean's error too. Centre the person variables to remove it."
    if fit.spec.dif is not None:
        yield "The steps are the reference group's: the curves and shares leave out DIF."
    for name in dict.fromkeys(each.term for each in fit.shifts.columns if each.kind == "facet"):
        yield f"The steps are for a level of '{name}' with average severity."
    for name in fit.traits.names[1:]:
        yield f"The effect of '{name}' is taken at its mean over persons."
