"""Which trait an analysis speaks of, and which items measure it."""

import numpy as np

from eirm_widgets.core.compiled import Flags, Floats
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.results.fitted import Fit


def dimension_names(fit: Fit) -> tuple[str, ...]:
    """Those of `dimensions=`. Any other fit has none, and speaks of θ."""
    return fit.traits.names if fit.spec.dimensions else ()


def trait_position(fit: Fit, dimension: str | None) -> int:
    """By default the first."""
    if dimension is None:
        return 0
    if not isinstance(dimension, str) or dimension not in fit.traits.names:
        raise InputError(
            f"The fit has no dimension {dimension!r}. Choose from {listing(fit.traits.names)}."
        )
    return fit.traits.names.index(dimension)


def facet_level(fit: Fit, dimension: str | None) -> int:
    """Where a facet's levels are the traits, that trait's. Otherwise 0."""
    return trait_position(fit, dimension) * (fit.traits.facet is not None)


def loadings_at(fit: Fit, dimension: str | None) -> Floats:
    """[item, trait], in the answers that measure that trait."""
    return fit.traits.by_level[facet_level(fit, dimension)]


def items_of(fit: Fit, dimension: str | None) -> Flags:
    """The items that measure a trait. With None, all."""
    measures = np.abs(loadings_at(fit, dimension)[:, trait_position(fit, dimension)]) > 1e-9
    return measures | (dimension is None)


def shares_items(fit: Fit, dimension: str) -> bool:
    """Whether any of a trait's items measures another too."""
    loadings = loadings_at(fit, dimension)[items_of(fit, dimension)]
    return bool((np.count_nonzero(loadings, axis=1) > 1).any())


def item_traits(fit: Fit, item: str, dimension: str | None = None) -> tuple[str, ...]:
    """The dimensions whose sum an item's curves are over.

    There are none without `dimensions=`, and none for a facet until its level is named.
    """
    if fit.traits.facet is not None and dimension is None:
        return ()
    loadings = loadings_at(fit, dimension)[fit.data.position(item)]
    return tuple(name for at, name in enumerate(dimension_names(fit)) if loadings[at])


def trait_population(fit: Fit, dimension: str | None = None) -> tuple[float, float]:
    """The mean and SD of one trait among the fitted persons."""
    (means, covariance), trait = fit.population_of_traits, trait_position(fit, dimension)
    return float(means[trait]), float(np.sqrt(covariance[trait, trait]))


def axis_centre(mean: float) -> int:
    """0, unless the persons lie far from it, as they do beside a variable that is not centred."""
    return round(mean) if abs(mean) > 2 else 0


def item_populations(fit: Fit, dimension: str | None = None) -> tuple[Floats, Floats]:
    """[item]: the mean and SD of what each item's curves are over."""
    means, covariance = fit.population_of_traits
    loadings = loadings_at(fit, dimension) * (np.arange(len(means)) < len(fit.traits.regressed))
    return loadings @ means, np.sqrt(((loadings @ covariance) * loadings).sum(axis=1))
