"""What the items that a model came from say of a new one, beyond the effects."""

from collections.abc import Mapping

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.errors import InputError


def step_spacing(steps: Floats) -> tuple[Floats, Floats]:
    """From known steps [item, step], their mean deviations and a new item's spread round them."""
    top = steps.shape[1]
    if top == 1:
        return np.zeros(1), np.zeros((1, 1))
    steps = steps[np.isfinite(steps).all(axis=1)]
    if len(steps) < 2:
        raise InputError(
            f"Fewer than two fitted items have finite steps up to score {top}, so the MFRM cannot "
            "tell how a new one would space them. Give the new item another max_score."
        )
    deviations = steps - steps.mean(axis=1, keepdims=True)
    return deviations.mean(axis=0), np.cov(deviations.T) * (1 + 1 / len(steps))


def extrapolations(
    fitted: Floats,
    weights: Floats,
    item_of_step: Ints,
    numbers: Mapping[str, tuple[Floats, Floats]],
) -> dict[int, str]:
    """By position, why a new item lies beyond the known ones.

    `fitted` and `weights` are the known and new steps' weights on the properties' effects, and
    `numbers` the known and new values of each numeric property.
    """
    # Without all the items that the effects came from, their reach is not known.
    if len(fitted) < fitted.shape[1] or np.linalg.matrix_rank(fitted) < fitted.shape[1]:
        return {}
    to_leverage = np.linalg.inv(np.linalg.qr(fitted, mode="r"))
    known, leverage = (((rows @ to_leverage) ** 2).sum(axis=1) for rows in (fitted, weights))
    reasons = dict.fromkeys(
        item_of_step[leverage > known.max() * (1 + 1e-6)].tolist(),
        "its properties combine more unusually than any fitted item's",
    )
    for name, (seen, values) in numbers.items():
        for item in np.flatnonzero((values < seen.min()) | (values > seen.max())).tolist():
            reasons[item] = (
                f"{name} = {values[item]:g} is outside the fitted items' "
                f"{seen.min():g} to {seen.max():g}"
            )
    return reasons
