"""A fit's item curves, as functions of η: θ less whatever shifts an answer has."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.families.curves import log_probabilities
from eirm_widgets.core.families.items import NO_SHIFTS, Items, Variants
from eirm_widgets.core.runs import starts
from eirm_widgets.core.threads import slices
from eirm_widgets.errors import InputError

#: An estimate farther than this beyond the items counts as infinite.
FARTHEST = 200.0
_SURVEY = 2 * np.sinh(np.linspace(-3.7, 3.7, 301))


@dataclass(frozen=True, eq=False)
class ItemCurves:
    items: Items
    parameters: Floats
    #: The θ that the parameters call 0.
    origin: float
    #: The persons' mean, which a variable that is not centred can put far from `origin`.
    mean: float
    #: The categories that can occur [item, category]. An item that nothing is known of has none.
    possible: Flags
    #: The score of each: its number or, for options, whether it is the key.
    values: Floats
    #: Whether the core has only the categories that were chosen.
    drops_categories: bool = False

    def variants(
        self, items: Ints, shifts: Ints = NO_SHIFTS, loadings: Floats | None = None
    ) -> Variants:
        possible = self.possible[items]
        possible |= ~possible.any(axis=1, keepdims=True) | self.drops_categories
        loadings = np.ones((len(items), 1)) if loadings is None else loadings
        return Variants(items, shifts, loadings, possible)

    def logs(
        self,
        eta: Floats,
        items: Ints | None = None,
        shifts: Floats | None = None,
        *,
        with_gradients: bool = False,
    ) -> Floats:
        """Log-probabilities, and their gradients [order of derivative, item, category, η].

        `shifts` are [item] or [item, step].
        """
        items = np.arange(len(self.possible)) if items is None else items
        shifts = self.origin + (np.zeros(len(items)) if shifts is None else shifts)
        variants = self.variants(items)
        table = log_probabilities(
            self.items, self.parameters, variants, shifts, eta[None], with_gradients=with_gradients
        )
        table[0, ~self.possible[items]] = -np.inf
        return table

    def probabilities(self, eta: Floats, items: Ints | None = None) -> Floats:
        """[item, category, η], with 0 for what cannot occur."""
        return np.exp(self.logs(eta, items)[0])

    def information(self, eta: Floats) -> Floats:
        """[item, η]"""
        logs, gradients = self.logs(eta, with_gradients=True)
        return (np.exp(logs) * gradients**2).sum(axis=1)

    def at(self, items: Ints, eta: Floats, *, with_gradients: bool = False) -> Floats:
        """`logs` for pairs of an item and an η [order of derivative, category, pair].

        Where shifts differ by step, so does `eta` [pair, step].
        """
        table = np.empty((1 + with_gradients, self.possible.shape[1], len(items)))
        logs = partial(self.logs, with_gradients=with_gradients)
        if eta.ndim > 1:
            for part in slices(len(items), 1 << 15):
                table[:, :, part] = logs(np.zeros(1), items[part], -eta[part])[..., 0].mT
            return table
        for item, pairs in _by_item(items):
            table[:, :, pairs] = logs(eta[pairs], np.array([item]))[:, 0]
        return table

    def mode_nodes(self, shifts: Floats) -> Floats:
        """Nodes that are close together among the items, and ever farther apart beyond them."""
        information, survey = self._surveyed, _SURVEY + self._middle
        spacing = float(np.clip(0.15 / np.sqrt(information.max() + 1e-9), 0.005, 0.25))
        among = survey[information.sum(axis=0) > 0.02]
        low = among.min(initial=self._middle - 3) + shifts.min(initial=0)
        high = among.max(initial=self._middle + 3) + shifts.max(initial=0)
        core = np.arange(np.floor(low / spacing), np.ceil(high / spacing) + 1) * spacing
        tail = np.cumsum(spacing * 1.2 ** np.arange(1, 60))
        tail = tail[tail < FARTHEST]
        return np.concatenate([core[0] - tail[::-1], core, core[-1] + tail])

    @property
    def precision(self) -> float:
        """For a grid: the narrowest feature of the likelihood of one answer to each item."""
        return float(self._surveyed.sum(axis=0).max() + 4 * self._surveyed.max())

    @property
    def _middle(self) -> float:
        return self.origin + round(self.mean - self.origin, -1)

    @cached_property
    def _surveyed(self) -> Floats:
        return self.information(_SURVEY + self._middle)


def _by_item(items: Ints) -> Iterator[tuple[int, Ints]]:
    order, first = np.argsort(items.astype(np.int16), kind="stable"), starts(np.bincount(items))
    for item in np.flatnonzero(np.diff(first)).tolist():
        yield item, order[first[item] : first[item + 1]]


def as_thetas(theta: Any) -> Floats:
    try:
        thetas = np.asarray(theta, float).ravel()
    except (TypeError, ValueError):
        thetas = np.array([np.nan])
    if not np.isfinite(thetas).all():
        raise InputError("theta must be a finite number, or a list of them.")
    return thetas
