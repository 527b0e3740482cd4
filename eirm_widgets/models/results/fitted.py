"""The result of a fit. Each table is built when it is asked for, so nobody can change the fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from eirm_widgets.core.optimize.linear import block_diagonal
from eirm_widgets.core.tasks import task
from eirm_widgets.data.responses import Responses
from eirm_widgets.display import as_html, as_text
from eirm_widgets.errors import InputError
from eirm_widgets.models.design.columns import Column
from eirm_widgets.models.design.item_designs import step_labels
from eirm_widgets.models.results import inference, prediction, scoring, summary, variances
from eirm_widgets.models.results.curves import as_thetas
from eirm_widgets.models.results.estimates import Estimates
from eirm_widgets.models.results.notes import notes
from eirm_widgets.models.results.posterior import Posterior

#: The type that pandas gives to text.
_TEXT: Any = pd.Series([""]).dtype
_EFFECTS = pd.Index([
    "kind", "term", "level", "item", "step", "estimate", "se", "z", "p", "lower", "upper",
    "se_model", "dimension",
])  # fmt: skip
_PARAMETERS = pd.Index(["item", "parameter", "estimate", "se"])


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Estimates):
    """A fitted model. On the item side, a larger number always means harder."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader must know before trusting the numbers."""
        return tuple(notes(self))

    @property
    def effects(self) -> pd.DataFrame:
        """Each parameter, with its Wald test and 95% interval.

        For an effect of persons, DIF or a predictor, `se` is the larger of the sandwich error and
        `se_model`. With weights, every `se` is the sandwich's. Slopes' effects are on the log
        scale.
        """
        kinds, terms, levels, items, steps, *_, dimensions = (
            zip(*self.columns, strict=True) if self.columns else [()] * len(Column._fields)
        )
        numbers = np.array([step or 0 for step in steps], np.int64)
        estimates, errors = self.effect_estimates
        tests = inference.wald_columns(estimates.copy(), errors.copy(), self.effect_df)
        *labels, dimension = _text_columns(kinds, terms, levels, items, dimensions)
        step = pd.arrays.IntegerArray(numbers, numbers == 0)
        columns = [*labels, step, *tests.values(), self.model_estimates[1].copy(), dimension]
        return _table(_EFFECTS, columns)

    @property
    def covariance(self) -> pd.DataFrame:
        """The effects' covariance, in the order of `.effects` and scaled to their `se`."""
        names = pd.Index([column.name for column in self.columns])
        with task("Working out the covariance"):
            covariance = self.covariance_of(block_diagonal([len(names)]))
        errors = np.sqrt(covariance.diagonal())
        scale = self.effect_estimates[1] / np.where(errors > 0, errors, 1)
        covariance *= scale
        covariance *= scale[:, None]
        return pd.DataFrame(covariance, names, names, copy=False)

    @property
    def effects_for_other_items(self) -> pd.DataFrame | None:
        """The properties' rows of `.effects` as they hold for other items like these.

        They are from the fit with item residuals. It is None where there is none.
        """
        full = self.for_other_items
        return None if full is None else full.effects.iloc[: len(self.item_columns)]

    @property
    def variance_components(self) -> pd.DataFrame:
        """Each variance's `source` and `level`, with its standard error and 95% interval.

        `source` is `person`, `cluster`, `testlet` or `item`. `level` names the group, trait,
        testlet or effect. CML estimates no variance of persons.
        """
        return variances.components(self)

    @property
    def trait_covariance(self) -> pd.DataFrame:
        """Trait × trait, after any regression. If groups have their own, it is the first's."""
        names = pd.Index(self.traits.names, name="dimension")
        return pd.DataFrame(self.covariance_of_traits, names, names.rename(None), copy=True)

    @property
    def steps(self) -> pd.DataFrame:
        """Where each pair of adjacent category curves crosses, item residuals included."""
        items, steps = self.data.step_layout
        return pd.DataFrame(
            {
                "item": np.array(self.data.item_names, object)[items],
                "step": steps,
                "difficulty": self.step_difficulties,
                "se": self.step_errors,
            }
        )

    @property
    def parameters(self) -> pd.DataFrame:
        """Each item's parameters in textbook form.

        They are its difficulty `b`, or its steps or thresholds `b1`, `b2`…, and any slopes `a`,
        guessing `g` and nominal intercepts `c`.
        """
        items, names, estimates, errors = self.item_parameters
        owners = [self.data.item_names[item] for item in items.tolist()]
        return _table(_PARAMETERS, [*_text_columns(owners, names), estimates.copy(), errors.copy()])

    @property
    def design(self) -> pd.DataFrame:
        """The coded weights W of δ = Wη."""
        index = pd.MultiIndex.from_tuples(step_labels(self.data), names=["item", "step"])
        names = [column.name for column in self.item_columns]
        return pd.DataFrame(self.design_matrix + 0.0, index, names)

    def test(self, term: str) -> pd.Series:
        """The Wald test that all effects of a term are 0: `chi2`, `df` and `p`."""
        rows = inference.rows_of_term(str(term), self.columns)
        with task("Testing"):
            _, chi2, df = self.wald_statistics(block_diagonal([len(self.columns)])[rows])
        if np.isnan(chi2):
            raise InputError(
                f"'{term}' has an effect with no finite estimate or standard error, so it has no "
                "Wald test. Fit the model without it, and use the likelihood-ratio test "
                "of ew.compare."
            )
        if not df:
            raise InputError(f"The anchors fix '{term}', so there is nothing to test.")
        p = inference.wald_p(chi2, df, self.effect_df[rows].min())
        return pd.Series({"chi2": chi2, "df": df, "p": p}, name=str(term))

    def contrast(self, weights: Any) -> pd.Series:
        """A weighted sum of effects, with its Wald test and 95% interval.

        Name the effects, as in `{"Curse": 1, "Scold": -1}` or `{("Do", 2): 1, ("Do", 1): -1}`, or
        give one weight for each row of `.effects`.
        """
        spelled = inference.contrast_weights(self.columns, weights)
        df = self.effect_df[spelled != 0].min(initial=np.inf)
        test = inference.wald_columns(*self.weighted_effects(spelled[None]), df)
        return pd.Series({name: values[0] for name, values in test.items()}, name="contrast")

    @property
    def residual_variance(self) -> float | pd.DataFrame | None:
        """The item residuals' variance by ML or, where an item has several, their covariance."""
        if self.laplace is None:
            return None
        covariance = self.laplace.ml_covariance
        if self.shifts.random:
            return pd.DataFrame(covariance, self.residuals.labels, self.residuals.labels, copy=True)
        if not self.spec.entry.residual_per_step:
            return float(covariance[0, 0])
        steps = pd.RangeIndex(1, len(covariance) + 1, name="step")
        return pd.DataFrame(covariance, steps, steps, copy=True)

    @property
    def weight_covariance(self) -> pd.DataFrame | None:
        """With `random_weights`, the covariance of θ and a person's own effect on difficulty."""
        return self.trait_covariance.rename_axis(None) if self.spec.random_weights else None

    @property
    def weight_correlation(self) -> float | None:
        """With `random_weights`, the correlation of θ and that effect."""
        return float(self.correlations[0, 1]) if self.spec.random_weights else None

    @cached_property
    def posterior(self) -> Posterior:
        """Of the fitted persons."""
        return Posterior(self, self.data.coded.answers, self.data)

    def predict(self, items: Any, level: float = 0.95) -> pd.DataFrame:
        """The steps of items that nobody has answered, from a table of their properties.

        The interval includes what the properties do not explain, whether or not the fit has item
        residuals. `.attrs["notes"]` says what else it rests on.
        """
        return prediction.predict(prediction.explanation(self), items).warned_table(level)

    def scores(
        self, data: Responses | None = None, method: str = "eap", *, use_persons: bool = True
    ) -> pd.DataFrame:
        """Each person's `theta` and `se`, by `"eap"`, `"map"`, `"wle"` or `"ml"`.

        New `data` are read with the fitted data's original codes. With `use_persons`, EAP and MAP
        take each person's prior mean from the regression. `.attrs["notes"]` says what was used.
        With several traits, the rows are by person and `dimension`, and the `se` of a WLE is from
        the test's information alone.
        """
        return scoring.scores(self, data, method, use_persons=use_persons)

    def plausible_values(self, n: int = 5, seed: Any = None) -> pd.DataFrame:
        """Draws `pv1`, `pv2`, … from each person's posterior, indexed as the scores are.

        Each column has its own draw of the regression and the variances too. Work a statistic out
        on each column, and combine the results with `ew.pool`.
        """
        return scoring.plausible_values(self, n, seed)

    def probabilities(self, theta: Any) -> pd.DataFrame:
        """The `probability` of each `category` of each `item` at each `theta`."""
        thetas, names = as_thetas(theta), self.data.item_names
        found = np.hstack([self.item_probabilities(item, thetas) for item in names])
        sizes = self.data.max_scores + 1
        return pd.DataFrame(
            {
                "theta": np.repeat(thetas, found.shape[1]),
                "item": np.tile(np.repeat(np.array(names, object), sizes), len(thetas)),
                "category": np.tile(np.concatenate([np.arange(n) for n in sizes]), len(thetas)),
                "probability": found.ravel(),
            }
        )

    def information(self, theta: Any) -> pd.DataFrame:
        """Each `item`'s `information` at each `theta`."""
        thetas, names = as_thetas(theta), self.data.item_names
        return pd.DataFrame(
            {
                "theta": np.repeat(thetas, len(names)),
                "item": np.tile(np.array(names, object), len(thetas)),
                "information": self.curves.information(thetas).T.ravel(),
            }
        )

    def __repr__(self) -> str:
        return as_text(summary.parts(self))

    def _repr_html_(self) -> str:
        return as_html(summary.parts(self))


def _text_columns(*columns: Sequence[str | None]) -> list[Any]:
    """Pandas makes one long array of text much faster than several short ones."""
    text, size = pd.array(list(chain(*columns)), _TEXT), len(columns[0])
    return [text[place * size : (place + 1) * size] for place in range(len(columns))]


def _table(names: pd.Index, columns: list[Any]) -> pd.DataFrame:
    rows = pd.RangeIndex.from_range(range(len(columns[0])))
    table = pd.DataFrame(dict(enumerate(columns)), rows, copy=False)
    table.columns = names.view()  # An index of text is slow to make.
    return table


def checked_fit(fit: object, purpose: str) -> Fit:
    if not isinstance(fit, Fit):
        raise InputError(f"Give a result of ew.fit for {purpose}, not a {type(fit).__name__}.")
    return fit
