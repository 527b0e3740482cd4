"""What the lessons on slopes, options and precision share."""

from functools import cache

import pandas as pd

from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit


@cache
def real_fit(dataset: str, model: str) -> Fit:
    return fit(load_dataset(dataset), model)


def estimates(fitted: Fit, parameter: str) -> pd.Series:
    """One parameter of each item."""
    table = fitted.parameters
    return table[table["parameter"] == parameter].set_index("item")["estimate"]
