"""The person variables that can be checked, and whether each names groups, clusters or a trend."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from eirm_widgets.analysis.checks.item_sets import level_name
from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError
from eirm_widgets.models.design.regression import person_variable
from eirm_widgets.models.design.strata import FEWEST_PERSONS

MOST_GROUPS, FEWEST_CLUSTERS = 20, 8


class Variable(NamedTuple):
    name: str
    codes: Ints
    #: [person, feature]: a standardised number, or a 0/1 column for each group that is compared.
    features: Floats
    labels: list[str]
    is_trend: bool
    #: Whole numbers may be clusters' names as well as amounts.
    may_be_clusters: bool

    @property
    def has_thin_tail(self) -> bool:
        """Few persons have the highest or the lowest values, as with amounts and not with names."""
        sizes = np.bincount(self.codes)
        quarter = max(len(sizes) // 4, 1)
        return bool(min(sizes[:quarter].mean(), sizes[-quarter:].mean()) < sizes.mean() / 2)


def person_variables(data: Responses, left_out: set[str | None]) -> Iterator[Variable | str]:
    """Each variable, or why it cannot be used."""
    for name in data.persons.columns:
        is_true_trait = data.simulated and str(name).split("_")[0] == "theta"
        if name in left_out or is_true_trait:
            continue
        try:
            column = person_variable(data, name)
        except InputError as error:
            yield str(error)
            continue
        levels = pd.Categorical(column).remove_unused_categories()
        codes, sizes = levels.codes.astype(np.int64), np.bincount(levels.codes)
        if len(sizes) < 2:
            continue
        many = FEWEST_CLUSTERS <= len(sizes) <= len(codes) * 2 / 3
        if column.dtype.kind in "iuf" and len(sizes) > 2:
            values = column.to_numpy(float)
            if not np.isfinite(values).all():
                yield f"'{name}' has a value that is not finite."
                continue
            if len(sizes) == len(codes) and not (values % 1).any():
                yield f"'{name}' looks like an ID: no two persons have the same number."
                continue
            features = (values[:, None] - values.mean()) / values.std()
            whole = many and not (values % 1).any()
            yield Variable(name, codes, features, [f"each SD of {name}"], True, whole)
            continue
        groups = np.flatnonzero((sizes >= FEWEST_PERSONS) & (len(codes) - sizes >= FEWEST_PERSONS))
        if len(sizes) == 2:
            groups = groups[1:]
        elif len(sizes) > MOST_GROUPS:
            groups = groups[:0]
        if len(groups) or many:
            labels = [f"{name} = {level_name(each)}" for each in levels.categories[groups]]
            yield Variable(name, codes, 1.0 * (codes[:, None] == groups), labels, False, many)
        else:
            yield f"'{name}' does not make two groups of {FEWEST_PERSONS} persons or more."
