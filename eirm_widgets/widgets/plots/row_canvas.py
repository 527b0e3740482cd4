"""A figure of named rows. Its vertical axis counts pixels."""

from collections.abc import Callable

import numpy as np

from eirm_widgets.widgets.plots.label_layout import FONT_SIZE, shorten, text_width
from eirm_widgets.widgets.plots.plot_canvas import (
    FAINT,
    INK,
    ClickableCanvas,
    Text,
    colour,
    move,
    strokes,
    update,
)

LONGEST_NAME = 24
LEAST_PITCH = FONT_SIZE - 0.5


class RowCanvas(ClickableCanvas):
    def __init__(self, on_click: Callable[[str], None], top_margin: int) -> None:
        super().__init__(on_click, top_margin)
        self.figure.axes = self.figure.axes[:1]
        self.band = self.lines(
            stroke_width=0, fill="inside", fill_colors=[colour(0)], fill_opacities=[0.16]
        )
        self.row_names = self.labels(align="end")
        self.names = self.labels()

    def make_room_for(self, names: list[str]) -> None:
        widest = max(text_width(shorten(name, LONGEST_NAME)) for name in names)
        self._margin = self._margin | {"left": int(widest) + 8}
        self.figure.fig_margin = self._margin

    def lay_rows(self, count: int, top: float, pitch: float) -> np.ndarray:
        """The heights of rows from `top` down."""
        update(self._scales["y"], min=0.0, max=float(self.height))
        return top - pitch * (np.arange(count) + 0.5)

    def name_rows(
        self, names: np.ndarray, rows: np.ndarray, pitch: float, chosen: np.ndarray
    ) -> list[Text]:
        """Shade the chosen rows, and name as many rows as there is room for, those first."""
        low, high = self._scales["x"].min, self._scales["x"].max
        own, half = rows[chosen], max(0.9 * pitch, 4) / 2
        left, right = 0 * own + low, 0 * own + high
        below, above = own - half, own + half
        move(self.band, *strokes([left, left, right, right], [below, above, above, below]))
        every = int(np.ceil(LEAST_PITCH / max(pitch, 0.01)))
        named: list[int] = []
        for at in [*np.flatnonzero(chosen), *range(0, len(rows), every)]:
            if (np.abs(rows[named] - rows[at]) > LEAST_PITCH - 1e-6).all():
                named.append(at)
        inks = np.where(chosen | ~chosen.any(), INK, FAINT).tolist()
        return [in_margin(str(names[at]), rows[at], inks[at]) for at in named]


def in_margin(name: str, row: float, ink: str = INK) -> Text:
    return Text(shorten(name, LONGEST_NAME), (-5, row), ink)
