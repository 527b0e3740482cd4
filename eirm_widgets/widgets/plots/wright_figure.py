"""The marks of the Wright map. Its vertical axis counts pixels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eirm_widgets.analysis.diagnostics.dimensions import axis_centre
from eirm_widgets.widgets.plots.label_layout import shorten, spread, text_width
from eirm_widgets.widgets.plots.plot_canvas import FAINT, INK, PAPER, Text, move, strokes
from eirm_widgets.widgets.plots.row_canvas import RowCanvas, in_margin

LONGEST_LEVEL = 14
FACET_BAND = 56  # pixels


class Facet(NamedTuple):
    levels: np.ndarray
    severities: np.ndarray
    #: Each level's infit if it misfits, and otherwise NaN.
    misfits: np.ndarray


Facets = dict[str, Facet]


class Map(NamedTuple):
    theta: np.ndarray
    items: np.ndarray
    places: np.ndarray  # [item, step]
    facets: Facets


class WrightFigure(RowCanvas):
    def __init__(self, on_click: Callable[[str], None]) -> None:
        super().__init__(on_click, top_margin=4)
        self.histogram = self.lines(
            stroke_width=0, fill="inside", fill_colors=[FAINT], fill_opacities=[0.55]
        )
        self.rules = self.lines(colors=[FAINT], stroke_width=0.8)
        self.spans = self.lines(colors=[FAINT], stroke_width=1, opacities=[0.5])
        self.leaders = self.lines(colors=[FAINT], stroke_width=0.7)
        self.raters = self.points(
            marker="diamond", stroke=INK, stroke_width=1, default_size=36, **self._named
        )

    def draw(self, wright: Map, selected: str, axis_label: str) -> None:
        severities = [facet.severities for facet in wright.facets.values()]
        least = axis_centre(wright.theta.mean() if len(wright.theta) else 0) + np.array([-1, 1])
        everything = np.concatenate([wright.theta, wright.places.ravel(), *severities, least])
        low, high = np.floor(2 * np.nanmin(everything) - 0.3) / 2, np.nanmax(everything)
        high = np.ceil(2 * high + 0.3) / 2
        self.make_room_for(["Persons", *wright.items.tolist(), *wright.facets])
        self.set_axis("x", low, high, axis_label)

        floor, ceiling = FACET_BAND * len(wright.facets), self.height * 0.78
        pitch = (ceiling - floor - 4) / len(wright.items)
        rows = self.lay_rows(len(wright.items), ceiling - 2, pitch)
        rules = np.array([ceiling, *(FACET_BAND * np.arange(1, len(wright.facets) + 1))])
        move(self.rules, *strokes([0 * rules + low, 0 * rules + high], [rules, rules]))
        self._draw_persons(wright.theta, low, high, ceiling)
        self._draw_items(wright, rows, pitch)

        texts = self.name_rows(wright.items, rows, pitch, wright.items == selected)
        texts.append(in_margin("Persons", (ceiling + self.height) / 2))
        texts += [in_margin(name, FACET_BAND * (at + 0.5)) for at, name in enumerate(wright.facets)]
        self.write(self.row_names, texts)
        self.write(self.names, self._draw_facets(wright.facets))
        under = [self.band, self.histogram, self.rules, self.spans, self.leaders]
        self.figure.marks = [*under, *self.by_step, self.raters, self.row_names, self.names]

    def _draw_persons(self, theta: np.ndarray, low: float, high: float, base: float) -> None:
        width = 0.25 if len(theta) >= 500 and high - low <= 14 else 0.5
        counts, edges = np.histogram(theta, np.arange(low, high + width / 2, width))
        tops = base + counts / max(counts.max(), 1) * (self.height - base)
        left, right, bases = edges[:-1] + width / 25, edges[1:] - width / 25, 0 * tops + base
        move(self.histogram, *strokes([left, left, right, right], [bases, tops, tops, bases]))

    def _draw_items(self, wright: Map, rows: np.ndarray, pitch: float) -> None:
        places = wright.places
        ends = [np.fmin.reduce(places, axis=1), np.fmax.reduce(places, axis=1)]
        move(self.spans, *strokes(ends, [rows, rows]))
        size = int(np.clip(pitch * 3.4, 10, 48))
        for mark, column in zip(self.series_marks(places.shape[1]), places.T, strict=True):
            shown = np.isfinite(column)
            items = wright.items[shown]
            self.place(mark, column[shown], rows[shown], items, names=items, default_size=size)

    def _draw_facets(self, facets: Facets) -> list[Text]:
        """Levels lie close together, so their names take turns above and below, on leaders."""
        texts, points, names, fills, leaders = [], [], [], [], []
        for band, (levels, severities, misfits) in enumerate(facets.values()):
            row = FACET_BAND * (band + 0.5)
            points += [(severity, row) for severity in severities]
            names += levels.tolist()
            fills += np.where(np.isnan(misfits), INK, PAPER).tolist()
            notes = ["" if np.isnan(infit) else f" ({infit:.2f})" for infit in misfits]
            labels = np.char.add([shorten(level, LONGEST_LEVEL) for level in levels], notes)
            order = np.argsort(severities)
            for side, own in ((1, order[::2]), (-1, order[1::2])):
                short = labels[own]
                widths = np.array([text_width(name) + 4 for name in short])
                # Where not all fit, those that misfit and the most extreme are named.
                extreme = np.lexsort([-np.abs(severities[own]), np.isnan(misfits[own])])
                kept = extreme[widths[extreme].cumsum() <= 0.75 * self.width]
                starts = self.to_pixels(severities[own][kept], row)[:, 0]
                ends = spread(starts, widths[kept], 0, self.width)
                for name, start, end in zip(short[kept], starts, ends, strict=True):
                    texts.append(Text(name, (end, row + 19 * side)))
                    leaders.append([(start, row), (end, row + 12 * side)])
        move(self.leaders, *self.outline(np.reshape(leaders, (-1, 2, 2))))
        x, y = np.reshape(points, (-1, 2)).T
        move(self.raters, x, y, names=np.array(names, str), colors=fills or [INK])
        return texts
