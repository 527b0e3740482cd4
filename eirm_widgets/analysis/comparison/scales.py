"""Puts two fits' θ on one scale."""

from typing import NamedTuple

import numpy as np

from eirm_widgets.analysis.diagnostics.dimensions import item_populations
from eirm_widgets.core.compiled import Floats
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.results.scoring import LEAST_SD


class Link(NamedTuple):
    """Target θ = unit × source θ + origin."""

    unit: float = 1.0
    origin: float = 0.0


def same_unit(first: Fit, second: Fit) -> bool:
    """A model with slopes measures θ in SDs, and the Rasch family in logits."""
    return first.unit == second.unit


def common_scale(first: Fit, second: Fit) -> Fit:
    """The fit on whose scale two are compared: one in logits, if there is one."""
    return first if first.unit == "logits" or same_unit(first, second) else second


def share_a_scale(first: Fit, second: Fit) -> bool:
    """Anchors give two fits one scale. So does the mean step, where the persons differ."""
    specs = first.spec, second.spec
    if first is second or all(spec.anchors is not None for spec in specs):
        return same_unit(first, second)
    at_mean_step = all(spec.centred or spec.is_conditional for spec in specs)
    return at_mean_step and not same_sample(first, second)


def same_sample(first: Fit, second: Fit) -> bool:
    """Two samples may be numbered alike, so their answers to shared items must agree too."""
    one, other = first.data, second.data
    if one.same_answers(other):
        return True
    if not one.persons.index.equals(other.persons.index):
        return False
    # An item whose categories were merged has other scores for the same answers.
    tops = set(zip(one.item_names, one.max_scores, strict=True))
    shared = [name for name, _ in tops & set(zip(other.item_names, other.max_scores, strict=True))]
    # A selection from long data has its rows in order of person.
    mine, theirs = (
        data.answers[shared].iloc[data.person_of_row.argsort(kind="stable")]
        for data in (one, other)
    )
    if not mine.index.equals(theirs.index):
        return False
    return not (abs(mine.to_numpy() - theirs.to_numpy()) > 0).any()


def links(source: Fit, target: Fit) -> dict[str, Link]:
    """For each of the source's items, over what its curves are drawn.

    They give the persons the same mean on both scales and, where slopes set a unit, the same SD.
    """
    by_item = dict.fromkeys(source.data.item_names, Link())
    if share_a_scale(source, target):
        return by_item
    has_slopes = any(fit.spec.entry.has_slopes or fit.spec.slopes for fit in (source, target))
    in_source, in_target = _populations(source), _populations(target)
    for item in in_source.keys() & in_target:
        (source_mean, source_sd), (mean, sd) = in_source[item], in_target[item]
        unit = sd / source_sd if has_slopes else 1.0
        by_item[item] = Link(unit, mean - unit * source_mean)
    return by_item


def is_rescaled(source: Fit, target: Fit) -> bool:
    """Whether by enough to be seen in a plot."""
    return not same_unit(source, target) or any(
        abs(unit - 1) > 0.02 or abs(origin) > 0.05
        for unit, origin in links(source, target).values()
    )


def _populations(fit: Fit) -> dict[str, tuple[float, float]]:
    """By item, the mean and SD of its trait. Steps hold for the average level of a facet."""
    levels = fit.traits.names if fit.traits.facet else [None]
    means, sds = np.mean([item_populations(fit, level) for level in levels], axis=0)
    pairs = zip(means.tolist(), sds.clip(LEAST_SD).tolist(), strict=True)
    return dict(zip(fit.data.item_names, pairs, strict=True))


def link_by_item(source: Fit, target: Fit) -> tuple[Floats, Floats]:
    """As `links`, for two fits with the same persons and keywords, and for the target's items.

    The source need not have them all, as the keywords tell which trait an item would measure.
    A regression puts 0 where its variables are 0, and CML at the mean step. With `slopes`, the unit
    is that of some reference items. All these move with the model, and the persons tell how far.
    """
    loadings = target.traits.mean_loadings
    units, used = np.ones(len(loadings)), slice(loadings.shape[1])
    if target.spec.anchors is not None:
        return units, np.zeros(len(loadings))

    def population(fit: Fit) -> tuple[Floats, Floats]:
        means, covariance = fit.population_of_traits
        variances = (loadings @ covariance[used, used] * loadings).sum(axis=1)
        return loadings @ means[used], np.sqrt(variances.clip(LEAST_SD**2))

    (source_means, source_sds), (means, sds) = population(source), population(target)
    if target.spec.slopes is not None:
        units = sds / source_sds
    return units, means - units * source_means
