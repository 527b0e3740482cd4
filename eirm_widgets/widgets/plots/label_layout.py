"""Where labels go so that they cover neither one another nor, if possible, the data. In pixels."""

from unicodedata import east_asian_width

import numpy as np

FONT_SIZE = 11
LINE_HEIGHT = 13
NARROW = frozenset(" .,:;!'|()ijlftr₀₁₂₃₄₅₆₇₈₉")
WIDE = frozenset("mwMW@%…∞●▲■◆▼✚○△□◇▽")


def text_width(text: str) -> float:
    """A slight overestimate of the width in Arial: the kernel cannot measure text."""
    return FONT_SIZE * sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if character in NARROW:
        return 0.38
    if character in WIDE or east_asian_width(character) in "WF":
        return 1.0
    return 0.76 if character.isupper() else 0.59


def shorten(text: str, most: int = 18) -> str:
    """Cut the middle out of a long name, as names often differ only at the end."""
    if len(text) <= most:
        return text
    tail = most // 3
    return f"{text[: most - tail - 1]}…{text[-tail:]}"


def spread(centres: np.ndarray, widths: np.ndarray, low: float, high: float) -> np.ndarray:
    """Move labels in a row as little as possible, so that they do not overlap and fit the row."""
    order = np.argsort(centres, kind="stable")
    packed = np.cumsum(widths[order]) - widths[order] / 2
    # Shifts from the packed row must never decrease: pool neighbours until they do not.
    pools: list[list[float]] = []
    for shift in centres[order] - packed:
        pools.append([shift])
        while len(pools) > 1 and np.mean(pools[-2]) > np.mean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    shifts = [sum(pool) / len(pool) for pool in pools for _ in pool]
    placed = np.empty(len(centres))
    placed[order] = packed + np.clip(shifts, low, high - widths.sum())
    return placed


class LabelLayout:
    """Places labels one after another in a plot area, each in the best place still free."""

    def __init__(self, width: float, height: float, ink: np.ndarray) -> None:
        """`ink` holds the points [point, xy] that labels should keep clear of."""
        self._size = np.array([width, height])
        self._ink = ink
        self._taken: list[tuple[np.ndarray, np.ndarray]] = []

    def place(self, text: str, centres: np.ndarray, costs: np.ndarray) -> int | None:
        """Choose among centres [candidate, xy]; None if all of them collide or stick out.

        Each point of ink under a label adds 1 to that candidate's cost.
        """
        half = np.array([text_width(text), LINE_HEIGHT]) / 2
        free = ((centres >= half) & (centres <= self._size - half)).all(axis=1)
        for centre, other in self._taken:
            free &= (np.abs(centres - centre) >= half + other + (2, 0)).any(axis=1)
        if not free.any():
            return None
        candidates = np.flatnonzero(free)
        across, up = (
            np.abs(centres[candidates, axis, None] - self._ink[:, axis]) < half[axis] + 2
            for axis in (0, 1)
        )
        best = candidates[np.argmin(costs[candidates] + (across & up).sum(axis=1))]
        self._taken.append((centres[best], half))
        return int(best)
