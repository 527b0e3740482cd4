"""The traits that the items measure: θ, and any effect of a property that varies over persons."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eirm_widgets.core.compiled import Floats
from eirm_widgets.core.runs import starts
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError
from eirm_widgets.models.design.columns import item_factor
from eirm_widgets.models.design.formula import RESERVED, parse_formula


@dataclass(frozen=True, eq=False)
class Traits:
    names: tuple[str, ...]
    #: The core's traits are mixtures of these, on which the grid is rounder [item, core trait].
    core_loadings: Floats
    #: From the core's traits to the named ones.
    from_core: Floats

    @classmethod
    def of(cls, data: Responses, random_weight: str | None) -> "Traits":
        if random_weight is None:
            return cls(("theta",), np.ones((len(data.item_names), 1)), np.ones((1, 1)))
        name, values = _weighted_property(data, random_weight)
        centre, spread = values.mean(), np.ptp(values)
        loadings = np.column_stack([np.ones(len(values)), (centre - values) / spread])
        return cls(("theta", name), loadings, np.array([[1, centre / spread], [0, 1 / spread]]))

    @cached_property
    def loadings(self) -> Floats:
        """[item, trait]. A weight is on difficulty, so its loading is minus the property."""
        return self.core_loadings @ np.linalg.inv(self.from_core)


def _weighted_property(data: Responses, name: str) -> tuple[str, Floats]:
    """The property's name, and its value for each item."""
    if name in RESERVED:
        raise InputError("random_weights= needs the name of one item property.")
    if name not in data.property_names:
        if len(named := parse_formula(name).factors) != 1:
            raise InputError(f"random_weights= takes one item property, and not '{name}'.")
        name = named[0]
    values, levels = item_factor(data, name)
    by_item = values[starts(data.max_scores)[:-1]].astype(float)
    if len(levels or ()) > 2 or by_item.min() == by_item.max():
        raise InputError(
            f"A random weight needs a property with two levels, or with numbers that vary, and "
            f"'{name}' has neither. Add a 0/1 column for the level that you mean."
        )
    return name, by_item
