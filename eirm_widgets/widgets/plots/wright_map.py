"""Persons, items and raters on one scale."""

from collections.abc import Collection
from typing import Any

import numpy as np

from eirm_widgets.analysis.comparison.step_agreement import Z_95
from eirm_widgets.analysis.diagnostics.dimensions import (
    item_populations,
    items_of,
    shares_items,
    trait_population,
    trait_position,
)
from eirm_widgets.analysis.diagnostics.fit_statistics import rater_fit
from eirm_widgets.analysis.diagnostics.item_curves import conditions
from eirm_widgets.analysis.diagnostics.item_locations import step_table, thurstonian_thresholds
from eirm_widgets.errors import listing
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.results.scoring import scores
from eirm_widgets.widgets.plots.diagnostic_plot import Choice
from eirm_widgets.widgets.plots.plot_canvas import INK, colour, signed, symbol
from eirm_widgets.widgets.plots.plot_frame import Part, key_entry
from eirm_widgets.widgets.plots.trait_plot import TraitPlot
from eirm_widgets.widgets.plots.wright_figure import Facet, Facets, Map, WrightFigure
from eirm_widgets.widgets.state.study import Study

#: A mark this far beyond all persons is left out, so that it does not squash the rest.
FARTHEST = 6.0
OTHER_TRAITS = "An item that measures other traits too is placed with those at their mean."


class WrightMap(TraitPlot):
    """A histogram of persons' scores above each item's thresholds, and any raters' severities.

    A rater whose infit differs significantly from 1 is hollow, with that infit beside the name.
    Clicking a point selects its item. The arrow keys go from the hardest item to the easiest.

    marks: "thresholds", at which a score of k or more is as likely as not, or "steps", where
        adjacent categories' curves cross. A model without steps shows thresholds.
    method: "wle" or "eap", for the persons' scores.
    dimension: with several traits, the one to start on. The map follows the selected item's.
    controls: which of "item", "marks", "method" and "dimension" to show, by default all that apply.
    height: in pixels, controls included.
    """

    canvas: WrightFigure
    settings = ("marks", "method", "dimension")
    marks = Choice("What the points mark", {"thresholds": "50% thresholds", "steps": "Steps"})
    method = Choice("Persons' scores", {"wle": "WLE scores", "eap": "EAP scores"})

    def __init__(
        self,
        study: Study | Fit,
        *,
        marks: str = "thresholds",
        method: str = "wle",
        dimension: str = "",
        controls: Collection[str] | None = None,
        height: int = 460,
    ) -> None:
        self._order: list[str] = []
        figure = WrightFigure(on_click=self.select)
        super().__init__(
            study, figure, controls, height, marks=marks, method=method, dimension=dimension
        )

    def control(self, name: str) -> Part | None:
        return super().control(name) if name != "marks" or self.study.fit.has_steps else None

    def walking_order(self) -> list[str]:
        return self._order or super().walking_order()

    def show(self, fit: Fit) -> dict[str, Any]:
        trait, shown = self.trait, items_of(fit, self.trait)
        theta = self.result(_scores, fit, self.method)[:, trait_position(fit, trait)]
        theta = theta[np.isfinite(theta)]
        as_steps = self.marks == "steps" and fit.has_steps
        places = self.result(step_table if as_steps else thurstonian_thresholds, fit)
        others = _other_traits(fit, trait)
        places = places - others[:, None]
        low, high = theta.min(initial=0) - FARTHEST, theta.max(initial=0) + FARTHEST
        near = (low < places) & (places < high)
        places, counts = np.where(near, places, np.nan), near.sum(axis=1)
        centres = np.nansum(places, axis=1) / np.where(counts, counts, np.nan)
        order, names = np.argsort(-centres, kind="stable"), np.array(fit.data.item_names)
        order = order[shown[order]]
        self._order = names[order].tolist()
        facets = self.result(_severities, fit)
        self.canvas.draw(
            Map(theta, names[order], places[order], facets), self.selected, self.axis_label(fit)
        )

        top = places.shape[1]
        word = "step {}" if as_steps else "50% for ≥ {}" if top > 1 else "50% chance"
        key = [
            key_entry(symbol(at), word.format(at + 1) if at == 0 else str(at + 1), colour(at))
            for at in range(top)
        ]
        if facets:
            key.append(key_entry("◆", "severity: harsher to the right", INK))
        if any(np.isfinite(facet.misfits).any() for facet in facets.values()):
            key.append(key_entry("◇", "misfits (infit)", INK))
        lacking = names[shown & (counts < np.minimum(fit.data.max_scores, top))]
        of_item = places[fit.data.position(self.selected)]
        caption = (
            f"{len(theta):,} persons, and {'items' if shown.all() else f'the items of {trait}'} "
            f"from the hardest down{conditions(fit)} · "
            f"{self.selected} at "
            f"{', '.join(map(signed, of_item[np.isfinite(of_item)])) or 'no finite θ'}"
        )
        left_out = f"Points at no finite θ, or far off, are left out for {listing(lacking)}."
        return {
            "caption": caption,
            "key": key,
            "note": OTHER_TRAITS * bool(trait and shares_items(fit, trait)),
            "warnings": [left_out] * bool(len(lacking)),
            "description": f"Wright map. {caption}. The arrow keys go through the items.",
        }


def _scores(fit: Fit, method: str) -> np.ndarray:
    """[person, trait]"""
    return scores(fit, method=method)["theta"].to_numpy().reshape(-1, len(fit.traits.names))


def _other_traits(fit: Fit, trait: str | None) -> np.ndarray:
    """[item]: the mean of what it measures besides this trait."""
    return (item_populations(fit, trait)[0] - trait_population(fit, trait)[0]) * bool(trait)


def _severities(fit: Fit) -> Facets:
    if not fit.data.facet_names:
        return {}
    effects = fit.effects.query("kind == 'facet'")
    table = effects[np.isfinite(effects["estimate"])].merge(
        rater_fit(fit).rename(columns={"facet": "term"}), on=["term", "level"]
    )
    table["misfit"] = table["infit"].where(table["infit_z"].abs() > Z_95)
    return {
        str(facet): Facet(rows["level"].to_numpy(str), *rows[["estimate", "misfit"]].to_numpy().T)
        for facet, rows in table.groupby("term", sort=False)
    }
