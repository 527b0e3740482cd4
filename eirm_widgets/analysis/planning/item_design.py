"""`design_item`: all that a model says of one item that nobody has written."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri, softmax

from eirm_widgets.analysis.diagnostics.item_curves import CurveKind, as_curves
from eirm_widgets.analysis.planning.item_model import ItemModel, Measure, item_model_of
from eirm_widgets.core.compiled import Floats
from eirm_widgets.core.integration.grid import Grid, nodes_of
from eirm_widgets.display import Part, Readable
from eirm_widgets.errors import InputError
from eirm_widgets.models.results.prediction import Prediction

_DRAWS = 2048
_MOST_SIMILAR = 5


@dataclass(frozen=True, eq=False, repr=False)
class ItemDesign(Readable):
    """Intervals and bands are for the one new item, and are NaN where they cannot be worked out."""

    item_model: ItemModel
    prediction: Prediction
    level: float
    measure: Measure

    @property
    def properties(self) -> dict[str, Any]:
        return {name: values.tolist()[0] for name, values in self.prediction.items.values.items()}

    @property
    def categories(self) -> tuple[str, ...]:
        top = len(self.prediction.difficulties)
        return self.item_model.categories.get(top, tuple(map(str, range(top + 1))))

    @property
    def steps(self) -> pd.DataFrame:
        """`step, difficulty, se, lower, upper`."""
        return self.prediction.table(self.level).drop(columns="item")

    @property
    def difficulty(self) -> float:
        """The mean of the steps."""
        return float(self.prediction.difficulties.mean())

    @property
    def extrapolation(self) -> str | None:
        """Why the item lies outside what the real ones cover, if it does."""
        reason = self.prediction.extrapolations.get(0)
        return reason and reason.replace(f"New item '{self.prediction.items.names[0]}'", "This", 1)

    @property
    def notes(self) -> tuple[str, ...]:
        notes = self.measure.notes + self.item_model.notes + self.prediction.notes
        if self.item_model.variance is None:
            notes += ("There are no shares of answers: the variance of θ was not given.",)
        return notes

    @property
    def shares(self) -> pd.DataFrame:
        """`category, label, share, lower, upper`, among persons like those who were fitted."""
        summary = np.full((3, len(self.categories)), np.nan)
        if (variance := self.measure.variance) is not None:
            sd = max(np.sqrt(variance), 1e-6)
            grid = Grid.tight(len(self.categories) - 1, negligible=14.0)
            theta = sd * nodes_of(grid, sd * self.measure.slope, 0.0).z
            weights = softmax(-0.5 * (theta / sd) ** 2)
            summary = self._summary((weights @ self._probabilities(self.measure.mean + theta)).T)
        labels = {"category": range(len(self.categories)), "label": self.categories}
        return pd.DataFrame(labels | dict(zip(("share", "lower", "upper"), summary, strict=True)))

    @property
    def similar(self) -> pd.DataFrame:
        """The nearest real items: `item, differs, difficulty, steps, text`.

        For a fit their steps are freely estimated, which shows how such items really turned out.
        """
        items, known = self.item_model.items, self.item_model.known
        distances = self.item_model.distances(self.prediction.items.values, 1)[0]
        texts = items.reindex(columns=["text"])["text"].tolist()
        rows, chosen = [], self.properties
        for at in np.argsort(distances, kind="stable")[:_MOST_SIMILAR]:
            steps = self.item_model.item_steps(items.index[at])
            differs = {name: known[name][at] for name in chosen if known[name][at] != chosen[name]}
            mean = steps.mean() if np.isfinite(steps).all() else np.nan
            text = "" if pd.isna(texts[at]) else str(texts[at])
            rows.append((items.index[at], in_words(differs), mean, tuple(steps.tolist()), text))
        return pd.DataFrame(rows, columns=["item", "differs", "difficulty", "steps", "text"])

    def curves(self, theta: Any, kind: CurveKind = "category") -> Floats:
        """The curves, and the lower and upper edges of their pointwise bands: [3, curve, θ]."""
        probabilities = self._probabilities(np.asarray(theta, float).ravel())
        return self._summary(as_curves(probabilities, kind))

    def _probabilities(self, theta: Floats) -> Floats:
        """[draw, θ, category]."""
        sums = np.pad(self._draws.cumsum(axis=1), ((0, 0), (1, 0)))
        logits = theta[:, None] * np.arange(sums.shape[1]) - sums[:, None]
        return softmax(self.measure.slope * logits, axis=2)

    def _summary(self, values: Floats) -> Floats:
        if values.shape[-1] == 1:
            edges = np.full((2, *values.shape[:-1]), np.nan)
        else:
            edges = np.quantile(values[..., 1:], (1 + np.array([-1, 1]) * self.level) / 2, axis=-1)
        return np.array([values[..., 0], *edges])

    @cached_property
    def _draws(self) -> Floats:
        """The predicted steps, then steps from their multivariate t, if there is one."""
        centre, covariance = self.prediction.difficulties, self.prediction.covariances[0]
        if not np.isfinite(covariance).all():
            return centre[None]
        sizes, axes = np.linalg.eigh(covariance)
        uniform, df = _sobol_points(len(centre) + 1), self.prediction.df
        normal = ndtri(uniform[:, :-1]) @ (axes * np.sqrt(sizes.clip(0))).T[::-1]
        return np.vstack([centre, centre + normal * np.sqrt(df / chdtri(df, uniform[:, -1:]))])

    def _parts(self) -> Iterator[Part]:
        yield f"A new item by the {self.item_model.label}: {in_words(self.properties)}"
        if self.extrapolation:
            yield f"⚠ {self.extrapolation}"
        yield self.steps.dropna(axis=1, how="all")
        if self.item_model.variance is not None:
            yield "The expected share of each answer:"
            yield self.shares.dropna(axis=1, how="all")
        if len(similar := self.similar):
            yield f"The most similar items, and their mean {self.item_model.steps_are} step:"
            yield similar[["item", "differs", "difficulty"]]
        yield from self.notes


def design_item(model: Any, properties: Mapping[str, Any], level: float = 0.95) -> ItemDesign:
    """Predict one new item: its steps, curves and shares of answers, and its nearest real ones.

    Args:
        model: An `lltm`, `lrsm`, `mfrm` or `lpcm`, from `fit` or `from_effects`.
        properties: A value for each property in the model, and perhaps a `max_score`.
        level: Of the intervals and bands.
    """
    item_model = item_model_of(model)
    prediction = item_model.predict(pd.DataFrame([item_model.check_names(properties)]))
    if not np.isfinite(prediction.table(level)["difficulty"]).all():
        raise InputError(
            "This item has a step with no finite prediction, because nobody chose one of the "
            "categories on the items like it. Choose other properties, or a simpler model."
        )
    return ItemDesign(item_model, prediction, level, item_model.measure(prediction.items))


def in_words(properties: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {as_text(value)}" for name, value in properties.items())


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:g}"


@cache
def _sobol_points(dimensions: int) -> Floats:
    """They give steadier quantiles than random ones, and the same on every run."""
    from scipy.stats import qmc

    return qmc.Sobol(dimensions, scramble=False).random(_DRAWS) + 0.5 / _DRAWS
