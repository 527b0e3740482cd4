"""How columns of numbers go together, as evidence of what they are. NaN is an empty cell."""

import numpy as np

from eirm_widgets.core.compiled import Floats

#: The trait is taken from so many items at most.
_MOST_ITEMS = 100
#: How many standard errors the items' usual correlation must be, for its absence to show.
_CLEARLY = 4


class Trait:
    """What some items have in common: their first principal component, whichever way each runs."""

    def __init__(self, values: Floats, items: list[int]) -> None:
        self._values, self._items = values, items[:_MOST_ITEMS]
        scaled = standardised(values[:, self._items])
        weights = np.linalg.eigh(scaled.T @ scaled)[1][:, -1] if items else np.zeros(0)
        self._parts = scaled * weights
        self._score = self._parts.sum(axis=1)
        own = [abs(self.correlation(item)[0]) for item in self._items]
        #: The correlation of a typical item with the rest.
        self.usual = float(np.median(own)) if len(own) > 2 else 0.0

    def rest(self, column: int) -> Floats:
        """The trait without the column's own part, and NaN where no other item was answered."""
        rest = self._score
        if column in self._items:
            rest = rest - self._parts[:, self._items.index(column)]
        return np.where(rest == 0, np.nan, rest)

    def correlation(self, column: int) -> tuple[float, int]:
        return correlation(self._values[:, column], self.rest(column))

    def goes_with(self, *columns: int) -> bool | None:
        """Whether columns go with the trait as its items do, or None if the data cannot tell."""
        size, n = np.median(np.abs([self.correlation(at) for at in columns]), axis=0)
        is_related = bool(size > self.usual / 2)
        if n < 30 or self.usual * np.sqrt(n) < _CLEARLY:
            return True if is_related and size * np.sqrt(n) > _CLEARLY - 1 else None
        return is_related


def standardised(values: Floats) -> Floats:
    """Columns with a mean of 0 and a variance of 1, and 0 in their empty cells."""
    filled = np.isfinite(values)
    n = np.maximum(filled.sum(axis=0), 1)
    centred = np.where(filled, values - np.where(filled, values, 0).sum(axis=0) / n, 0)
    return centred / np.maximum(np.sqrt((centred**2).sum(axis=0) / n), 1e-6)


def correlation(first: Floats, second: Floats) -> tuple[float, int]:
    both = np.isfinite(first) & np.isfinite(second)
    one, other = standardised(np.c_[first[both], second[both]]).T
    return float(one @ other / max(len(one), 1)), len(one)


def shares_explained(values: Floats, suspects: list[int], items: list[int]) -> dict[int, float]:
    """How nearly each suspect is a sum or a mean of two or more items, in any directions."""
    filled = np.nan_to_num(values.clip(-1e6, 1e6))
    parts, is_complete = filled[:, items], np.isfinite(values[:, items]).all(axis=1)
    # With too few rows any column would fit, so only the total of all the items is tried.
    is_pooled = len(items) > min(len(values) - 8, 300)
    if is_pooled:
        parts = parts.sum(axis=1, keepdims=True)
    shares = {}
    for at in suspects:
        rows = np.isfinite(values[:, at])
        # How a total treats empty cells varies.
        if (rows & is_complete).sum() > 2 * parts.shape[1] + 7:
            rows &= is_complete
        n, total = rows.sum(), filled[rows, at]
        if n < parts.shape[1] + 7 or len(np.unique(total)) < 3:
            continue
        design = np.c_[parts[rows], np.ones(n)]
        weights = np.linalg.lstsq(design, total, rcond=None)[0]
        if (len(items) if is_pooled else (np.abs(weights[:-1]) > 0.01).sum()) > 1:
            left = np.var(total - design @ weights, ddof=design.shape[1])
            shares[at] = float(1 - left / np.var(total, ddof=1))
    return shares
