"""The groups and raters for whom a fit shifts the items' difficulties."""

from collections.abc import Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.design.shifts import Shift
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.results.persons import FAR


@dataclass(frozen=True)
class ShiftedGroup:
    """A level of a DIF variable or of a facet."""

    #: "dif" or "facet".
    kind: str
    variable: str
    #: How much harder each item is for this group than `.steps` says.
    shifts: Floats
    class_of_row: Ints
    own_class: int

    @property
    def rows(self) -> Flags:
        return self.class_of_row == self.own_class


_groups: "WeakKeyDictionary[Fit, dict[str, ShiftedGroup]]" = WeakKeyDictionary()


def shifted_groups(fit: Fit) -> dict[str, ShiftedGroup]:
    """By names such as "gender F" or "rater db01". A DIF variable's reference group is first."""
    if fit not in _groups:
        _groups[fit] = {
            name: group
            for shift, rows in effect_rows(fit)
            for name, group in _groups_of(fit, shift, fit.model_estimates[0][rows])
        }
    return _groups[fit]


def shifted_group(fit: Fit, name: str) -> ShiftedGroup:
    groups = shifted_groups(fit)
    if not isinstance(name, str) or name not in groups:
        cure = f"Choose from {listing(groups)}." if groups else "Fit it with dif= or facets."
        raise InputError(f"The fit has no group {name!r}. {cure}")
    return groups[name]


def effect_rows(fit: Fit) -> Iterator[tuple[Shift, slice]]:
    """Each of the fit's shifts, with its rows of `.effects`."""
    first = len(fit.item_columns)
    for shift in fit.shifts.terms:
        yield shift, slice(first, first + len(shift.columns))
        first += len(shift.columns)


def _groups_of(fit: Fit, shift: Shift, estimates: Floats) -> Iterator[tuple[str, ShiftedGroup]]:
    if not shift.columns:
        return
    data = fit.data
    class_of_row, features = shift.features(data)
    first_rows = np.unique(class_of_row, return_index=True)[1]
    table = shift.table(features, np.nan_to_num(estimates, posinf=FAR, neginf=-FAR))
    kind, variable = shift.columns[0].kind, shift.columns[0].term
    names = [f"{variable} {column.level}" for column in shift.columns]
    if kind == "dif":
        who = shift.variables
        members = data.person_of_row[first_rows]
        values = data.persons[list(who)].iloc[members].astype(str).to_numpy()
        variable = ":".join(who)
        names = [", ".join(map(" ".join, zip(who, row, strict=True))) for row in values]
    shifts = table[:, shift.item_kinds] + _residuals(fit, shift, first_rows)
    for own in np.lexsort(features.T) if kind == "dif" else range(len(table)):
        yield names[own], ShiftedGroup(kind, variable, shifts[own], class_of_row, int(own))


def _residuals(fit: Fit, shift: Shift, rows: Ints) -> Floats | float:
    """[row, item]: the items' own effects of a shift's variables, as `.steps` has residuals too."""
    estimates = fit.solution.coordinates[fit.problem.layout.size :]
    by_item, first = estimates.reshape(len(fit.data.item_names), -1), fit.residuals.n_on_steps
    for random in fit.shifts.random if fit.item_residuals else ():
        if random.variables == shift.variables:
            of_row, features = random.features(fit.data)
            return features[of_row[rows]] @ by_item[:, first : first + len(random.labels)].T
        first += len(random.labels)
    return 0.0
