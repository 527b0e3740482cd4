"""The curves of a designed item, with their bands."""

from typing import Any

import numpy as np

from eirm_widgets.analysis.diagnostics.dimensions import axis_centre
from eirm_widgets.analysis.diagnostics.item_curves import CurveKind
from eirm_widgets.analysis.planning.item_design import ItemDesign
from eirm_widgets.widgets.plots.curves_content import KINDS, steps_in_words
from eirm_widgets.widgets.plots.curves_figure import Curves, CurvesFigure, theta_axis
from eirm_widgets.widgets.plots.plot_canvas import FAINT, update
from eirm_widgets.widgets.plots.plot_frame import Plot, key_entry, menu


class DesignCurves(Plot):
    canvas: CurvesFigure

    def __init__(self, height: int) -> None:
        super().__init__(CurvesFigure(draggable=False), height)
        self.kind: CurveKind = "category"
        self.design: ItemDesign | None = None
        self.add_class("eirm-curves")

    def show(self, design: ItemDesign | None) -> None:
        self.layout.display = "none" if design is None else None
        if design is not self.design:
            self.design = design
            self.redraw()

    def operate(self, control: str, value: Any) -> None:
        if control == "kind" and value in KINDS:
            self.kind = value
            self.redraw()

    def draw(self) -> None:
        if (design := self.design) is None:
            return
        steps = design.prediction.difficulties
        theta = theta_axis(steps, axis_centre(design.measure.mean))
        found = design.curves(theta, self.kind)
        bands = found[1:] if np.isfinite(found).all() else None
        self.canvas.draw(Curves(self.kind, design.categories, steps, theta, found[0], bands=bands))
        key = [key_entry("solid", "predicted")]
        if bands is not None:
            key.append(key_entry("▒", f"{design.level:.0%} band for one new item", FAINT))
        update(
            self.frame,
            controls=[menu("kind", "Kind of curve", KINDS, self.kind)],
            key=key,
            warnings=[],
            description=f"{KINDS[self.kind]} of the new item: {steps_in_words(steps)}.",
        )
