"""How the persons were sampled: their clusters and their weights."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError, NotIdentifiedError, listing
from eirm_widgets.models.design.regression import has_answers, person_factor


@dataclass(frozen=True, eq=False)
class Sampling:
    #: They average 1 over the persons with answers.
    weights: Floats | None = None
    cluster_of_person: Ints | None = None
    #: The independent units that have answers: clusters, or else persons.
    n_units: int = 0

    @classmethod
    def of(cls, data: Responses, weights: str | None, clusters: str | None) -> "Sampling":
        if weights is None and clusters is None:
            return cls()
        answered = has_answers(data)
        scaled = None if weights is None else _weights(data, weights)
        scaled = None if scaled is None else scaled / scaled[answered].mean()
        if clusters is None:
            return cls(scaled, None, int(answered.sum()))
        codes = cluster_codes(data, clusters)
        sizes = np.bincount(codes[answered])
        if np.count_nonzero(sizes) < 3:
            raise InputError(
                f"'{clusters}' makes {np.count_nonzero(sizes)} clusters, which is too few to show "
                f"how clusters vary. Give each its own mean, with persons='{clusters}'."
            )
        if weights is None and sizes.max() < 2:
            raise NotIdentifiedError(
                f"The model is not identified: each level of '{clusters}' has one person, so the "
                "variance between clusters cannot be told from that within. Leave clusters= out."
            )
        return cls(scaled, codes, int(np.count_nonzero(sizes)))

    @property
    def random_means(self) -> Ints | None:
        """Each person's cluster, if that has a random mean. With weights it only groups errors."""
        return self.cluster_of_person if self.weights is None else None

    def units(self, persons: Flags) -> Ints:
        """Those persons' clusters, counted from 0. Without clusters, each person is one."""
        if self.cluster_of_person is None:
            return np.arange(persons.sum())
        return np.unique(self.cluster_of_person[persons], return_inverse=True)[1]

    def check_groups(self, data: Responses, names: Iterable[str]) -> None:
        """A sandwich knows a group's error only from how its clusters, or its persons, differ."""
        if self.weights is None:
            return
        answered = has_answers(data)
        units = pd.Series(self.units(answered))
        for name in names:
            values, levels = person_factor(data, name)
            by_group = units.groupby(values[answered])
            is_alone = by_group.min() == by_group.max()
            if is_alone.any() and (levels is not None or len(is_alone) == 2):
                alone = [levels[int(at)] if levels else at for at in is_alone.index[is_alone]]
                unit = "person" if self.cluster_of_person is None else "cluster"
                raise InputError(
                    f"With weights, a group's error comes from how its {unit}s differ, and "
                    f"'{name}' has a single {unit} at {listing(alone, 5)}. Merge that level with "
                    "another, or leave the variable or weights= out."
                )

    def share_between(self, columns: Floats) -> Floats:
        """The share of each column's variance that is between clusters, or 1 for a constant."""
        means = pd.DataFrame(columns).groupby(self.cluster_of_person).transform("mean")
        within = columns - means.to_numpy()
        return 1 - (within**2).sum(axis=0) / (len(columns) * columns.var(axis=0)).clip(1e-12)


def cluster_codes(data: Responses, name: str) -> Ints:
    return pd.factorize(person_factor(data, name).values)[0]


def _weights(data: Responses, name: str) -> Floats:
    values, levels = person_factor(data, name)
    if (odd := ~(np.isfinite(values) & (values > 0) & (levels is None))).any():
        raise InputError(
            f"A sampling weight is a number above 0, and '{name}' is not for the persons "
            f"{listing(data.persons.index[odd], 5)}. Mend it, or leave them out with "
            "data.select(persons=…)."
        )
    return values
