"""How closely two fits agree, in their step difficulties or in their expected scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from eirm_widgets.analysis.comparison.scales import common_scale, links, share_a_scale
from eirm_widgets.analysis.diagnostics.dimensions import item_populations
from eirm_widgets.analysis.diagnostics.item_curves import as_curves, item_key
from eirm_widgets.core.compiled import Floats
from eirm_widgets.errors import InputError
from eirm_widgets.models.results.fitted import Fit

Z_95 = float(ndtri(0.975))
#: The middle of each fifth of the persons.
PERCENTILES = (10, 30, 50, 70, 90)


@dataclass(frozen=True)
class StepAgreement:
    """The steps that are finite on both sides, in parallel arrays.

    A margin is half the width of a 95% interval, and NaN where there is no standard error.
    """

    items: np.ndarray
    steps: np.ndarray
    x: np.ndarray
    y: np.ndarray
    x_margin: np.ndarray
    y_margin: np.ndarray
    #: Each (item, step) that is infinite, undefined or absent on either side.
    left_out: tuple[tuple[str, int], ...]

    @property
    def gaps(self) -> np.ndarray:
        return self.y - self.x

    @property
    def correlation(self) -> float:
        """Pearson's r, or NaN when one side gives every step the same difficulty."""
        return step_correlation(self.x, self.y)

    @property
    def rms_gap(self) -> float:
        """The root mean square of the gaps."""
        return float(np.sqrt(np.mean(self.gaps**2))) if len(self.x) else np.nan

    def worst_steps(self) -> np.ndarray:
        """The position of each item's widest gap, the widest of all first."""
        widest_first = np.argsort(-np.abs(self.gaps), kind="stable")
        _, firsts = np.unique(self.items[widest_first], return_index=True)
        return widest_first[np.sort(firsts)]


def step_agreement(x: Fit, y: Fit) -> StepAgreement:
    """Pair the steps of two fits by item name and step number.

    Both are put on the first fit's scale or, if only the second is in logits, on that one's.
    Item residuals are left out: with them, any formula would agree with the free steps.
    """
    target = common_scale(x, y)

    def side(fit: Fit) -> _Side:
        steps, errors = fit.explained_steps
        if fit.regression is not None and not share_a_scale(x, y):
            errors = fit.errors_about_mean
        unit, origin = np.array(list(links(fit, target).values()))[fit.data.step_layout[0]].T
        margins = np.where(np.isfinite(errors), Z_95 * unit * errors, np.nan)
        return _Side(_positions(fit, fit.data.max_scores.tolist()), unit * steps + origin, margins)

    return _paired(side(x), side(y))


def score_agreement(x: Fit, y: Fit) -> StepAgreement:
    """Pair two fits' expected scores on each item, which any model has.

    `steps` counts through the `PERCENTILES` of each item's own trait, so no common scale is needed.
    """

    def side(fit: Fit) -> _Side:
        means, sds = item_populations(fit)
        thetas = means[:, None] + np.outer(sds, ndtri(np.array(PERCENTILES) / 100))
        names = fit.data.item_names
        scores = np.hstack(
            [
                as_curves(fit.item_probabilities(item, theta), "expected", item_key(fit, item))[0]
                for item, theta in zip(names, thetas, strict=True)
            ]
        )
        return _Side(_positions(fit, [len(PERCENTILES)] * len(names)), scores, scores * np.nan)

    return _paired(side(x), side(y))


class _Side(NamedTuple):
    positions: dict[tuple[str, int], int]
    values: np.ndarray
    margins: np.ndarray


def _paired(x: _Side, y: _Side) -> StepAgreement:
    in_x, in_y = x.positions, y.positions
    if in_x.keys().isdisjoint(in_y):
        raise InputError("The two fits have no item in common. Give fits of the same items.")
    finite_x, finite_y = np.isfinite(x.values), np.isfinite(y.values)
    paired = {
        key: (at, in_y[key])
        for key, at in in_x.items()
        if key in in_y and finite_x[at] and finite_y[in_y[key]]
    }
    at_x, at_y = np.array(list(paired.values()), int).reshape(-1, 2).T
    return StepAgreement(
        items=np.array([item for item, _ in paired], str),
        steps=np.array([step for _, step in paired], int),
        x=x.values[at_x],
        y=y.values[at_y],
        x_margin=x.margins[at_x],
        y_margin=y.margins[at_y],
        left_out=tuple(key for key in in_x | in_y if key not in paired),
    )


def _positions(fit: Fit, counts: list[int]) -> dict[tuple[str, int], int]:
    items = zip(fit.data.item_names, counts, strict=True)
    keys = ((item, step) for item, count in items for step in range(1, count + 1))
    return {key: position for position, key in enumerate(keys)}


def step_correlation(first: Floats, second: Floats) -> float:
    finite = np.isfinite(first) & np.isfinite(second)
    first, second = first[finite], second[finite]
    if len(first) < 2 or min(np.ptp(first), np.ptp(second)) < 1e-9:
        return np.nan
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / np.sqrt((first @ first) * (second @ second)))
