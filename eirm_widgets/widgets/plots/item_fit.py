"""Items' or raters' fit statistics."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from eirm_widgets.analysis.comparison.step_agreement import Z_95
from eirm_widgets.analysis.diagnostics.fit_statistics import item_fit, rater_fit
from eirm_widgets.analysis.diagnostics.item_locations import mean_scores
from eirm_widgets.display import state_p
from eirm_widgets.errors import InputError
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.widgets.plots.diagnostic_plot import Choice, DiagnosticPlot
from eirm_widgets.widgets.plots.label_layout import LabelLayout, shorten, text_width
from eirm_widgets.widgets.plots.plot_canvas import (
    FAINT,
    INK,
    ClickableCanvas,
    Text,
    colour,
    move,
    signed,
    symbol,
)
from eirm_widgets.widgets.plots.plot_frame import Part, key_entry
from eirm_widgets.widgets.state.study import Study

STATISTICS = {"infit": "Infit", "outfit": "Outfit", "s_x2": "S-X²"}
LEVEL = 0.05
N_NAMED = 5
SIDES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])


class FitFigure(ClickableCanvas):
    def __init__(self, on_click: Callable[[str], None]) -> None:
        super().__init__(on_click, top_margin=8)
        self.expected = self.lines(colors=[FAINT], stroke_width=1, line_style="dashed")
        self.fitting, self.flagged = self.series_marks(2)
        self.fitting.default_size = self.flagged.default_size = 52
        self.ring = self.points(fill=False, colors=[INK], stroke_width=1.4, default_size=190)
        self.names = self.labels()
        self.figure.marks = [self.expected, self.fitting, self.flagged, self.ring, self.names]

    def draw(
        self, points: pd.DataFrame, ideal: float, titles: tuple[str, str], selected: str | None
    ) -> None:
        """`points` has `x`, `y` and `flagged` by name, from the worst to the best."""
        x, y, names = points["x"].to_numpy(), points["y"].to_numpy(), points.index.to_numpy(str)
        spread = 0.25 if ideal else 0.04
        low, high = min(y.min(), ideal - spread), max(y.max(), ideal + spread)
        right = 1.1 * x.max() if x.max() > 1 else 1.0
        room = 0.08 * (high - low)
        self.set_axis("x", 0, right, titles[0])
        self.set_axis("y", max(low - room, -room / 2), high + room, titles[1], fine=True)
        move(self.expected, [0, right], [ideal, ideal])
        flagged = points["flagged"].to_numpy()
        for mark, own in ((self.fitting, ~flagged), (self.flagged, flagged)):
            self.place(mark, x[own], y[own], names[own], names=names[own])
        move(self.ring, x[names == selected], y[names == selected])

        pixels = self.to_pixels(x, y)
        layout, texts = LabelLayout(self.width, self.height, pixels), []
        worst = np.flatnonzero(flagged)[:N_NAMED] if selected else range(len(names))
        for at in dict.fromkeys([*np.flatnonzero(names == selected), *worst]):
            name = shorten(str(names[at]))
            centres = pixels[at] + SIDES * (text_width(name) / 2 + 9, 14)
            if (best := layout.place(name, centres, np.arange(len(SIDES)) / 20)) is not None:
                texts.append(Text(name, centres[best]))
        self.write(self.names, texts)


class ItemFitPlot(DiagnosticPlot):
    """Each item's misfit against its mean score, with the worst named.

    Clicking a point selects its item. The arrow keys go from the worst item to the best.

    statistic: "infit", "outfit" or "s_x2", which is drawn as its RMSEA. Where there is no S-X²,
        the LM test stands in.
    of: "items" or, for data with facets, "raters", drawn against how many marks they gave.
    controls: which of "item", "statistic" and "of" to show, by default all that apply.
    height: in pixels, controls included.
    """

    canvas: FitFigure
    settings = ("statistic", "of")
    statistic = Choice("Statistic", STATISTICS)
    of = Choice("Whose fit", {"items": "items", "raters": "raters"}, before="of")

    def __init__(
        self,
        study: Study | Fit,
        *,
        statistic: str = "infit",
        of: str = "items",
        controls: Collection[str] | None = None,
        height: int = 400,
    ) -> None:
        self._order: list[str] = []
        figure = FitFigure(on_click=self.select)
        super().__init__(study, figure, controls, height, statistic=statistic, of=of)

    def control(self, name: str) -> Part | None:
        return super().control(name) if name != "of" or self.study.fit.data.facet_names else None

    def walking_order(self) -> list[str]:
        return self._order or super().walking_order()

    def show(self, fit: Fit) -> dict[str, Any]:
        of_raters = self.of == "raters" and bool(fit.data.facet_names)
        is_test = self.statistic == "s_x2"
        if of_raters and is_test:
            raise InputError("Raters have no S-X². Choose infit or outfit.")
        table = self.result(_raters, fit) if of_raters else self.result(_items, fit, is_test)
        if is_test:
            y, flagged = table["rmsea"], table["p"] < LEVEL
        else:
            y, flagged = table[self.statistic], table[f"{self.statistic}_z"].abs() > Z_95
        points = table.assign(y=y, flagged=flagged).dropna(subset="y")
        notes = list(table.attrs["notes"][1:])
        if points.empty:
            raise InputError(" ".join(notes) or "No answer here can test the model.")
        ideal = 0 if is_test else 1
        points = points.sort_values("y", key=lambda y: -(y - ideal).abs(), kind="stable")
        self._order = [] if of_raters else points.index.tolist()
        across = "Number of marks given" if of_raters else "Mean score, as a share of the top score"
        mean_square = f"{STATISTICS[self.statistic]} mean square"
        up = f"RMSEA of {_test_of(table)[1]}" if is_test else mean_square
        self.canvas.draw(points, ideal, (across, up), None if of_raters else self.selected)

        name = points.index[0] if of_raters else self.selected
        caption = f"{name}: {_in_words(table.loc[name], is_test)}"
        if not is_test:
            caption += " · above 1 is noisier than the model says, below 1 more predictable"
        count = f"{points['flagged'].sum()} of {len(points)}"
        key = [
            key_entry(symbol(1), f"p < .05, unadjusted ({count})", colour(1)),
            key_entry(symbol(0), "the others", colour(0)),
            key_entry("dashed", "as the model expects", FAINT),
        ]
        description = f"{caption}. {count} misfit. The arrow keys go from the worst item on."
        warnings = [note for note in notes if "S-X²" in note]
        return {"caption": caption, "key": key, "warnings": warnings, "description": description}


def _items(fit: Fit, s_x2: bool) -> pd.DataFrame:
    return item_fit(fit, s_x2=s_x2).assign(x=mean_scores(fit)).set_index("item")


def _raters(fit: Fit) -> pd.DataFrame:
    table = rater_fit(fit)
    several = len(fit.data.facet_names) > 1
    names = table["facet"] + " " + table["level"] if several else table["level"]
    return table.assign(x=table["n"]).set_index(names)


def _test_of(table: Any) -> tuple[str, str]:
    """Its column and its name."""
    return ("lm", "LM") if "lm" in table else ("s_x2", "S-X²")


def _in_words(row: Any, is_test: bool) -> str:
    column, test = _test_of(row)
    if np.isnan(row[column if is_test else "infit"]):
        return "it cannot be tested"
    if is_test:
        return f"{test} = {row[column]:.1f} on {row['df']:.4g} df, {state_p(row['p'])}"
    return ", ".join(
        f"{name} {row[name]:.2f} (z = {signed(row[f'{name}_z'])})" for name in ("infit", "outfit")
    )
