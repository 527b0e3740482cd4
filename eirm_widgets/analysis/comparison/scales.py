"""Puts two fits' θ on one scale."""

from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.results.scoring import LEAST_SD


def same_unit(first: Fit, second: Fit) -> bool:
    """A model with slopes measures θ in SDs, and the Rasch family in logits."""
    return first.unit == second.unit


def common_scale(first: Fit, second: Fit) -> Fit:
    """The fit on whose scale two are compared: one in logits, if there is one."""
    return first if first.unit == "logits" else second


def link(source: Fit, target: Fit) -> tuple[float, float]:
    """The unit and origin in target θ = unit × source θ + origin.

    Where the units differ, they give the persons the same mean and SD on both scales.
    """
    if same_unit(source, target):
        return 1.0, 0.0
    (source_mean, source_sd), (mean, sd) = source.population, target.population
    unit = max(sd, LEAST_SD) / max(source_sd, LEAST_SD)
    return unit, mean - unit * source_mean
