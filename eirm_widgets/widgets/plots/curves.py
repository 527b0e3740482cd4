"""The curves of one item: a study's, a published model's, or one whose steps the student moves."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import traitlets

from eirm_widgets.analysis.diagnostics.item_curves import CurveKind, as_curves
from eirm_widgets.analysis.diagnostics.shifted_groups import shifted_group
from eirm_widgets.analysis.published.model import PublishedModel
from eirm_widgets.core.families.curves import category_probabilities
from eirm_widgets.errors import InputError, listing
from eirm_widgets.widgets.plots.curves_content import (
    KINDS,
    group_options,
    item_content,
    kinds_of,
    shown_group,
    steps_in_words,
)
from eirm_widgets.widgets.plots.curves_figure import Curves, CurvesFigure, theta_axis
from eirm_widgets.widgets.plots.curves_free import FREE_CONTROLS, FreeItem
from eirm_widgets.widgets.plots.plot_canvas import update
from eirm_widgets.widgets.plots.plot_frame import (
    Part,
    Plot,
    key_entry,
    menu,
    neighbour,
    out_of_date,
    switch,
)
from eirm_widgets.widgets.state.study import Study
from eirm_widgets.widgets.view import chosen

STUDY_CONTROLS = ("item", "kind", "group", "observed", "baseline")
PUBLISHED_CONTROLS = ("item", "kind")
MOST_OBSERVED_CATEGORIES = 5


class CategoryCurves(FreeItem, Plot):
    """Category, cumulative or expected-score curves, with the steps or thresholds marked.

    `CategoryCurves(study)` follows the study's selected item. `CategoryCurves(steps=[-1, 1])`
    needs no data: the student drags or types the steps, and `.steps` holds them.
    `CategoryCurves(published)` shows the items of a model from `from_effects`, by `.item`.

    kind: "category", "cumulative" or "expected".
    observed: show what groups of persons answered, beside what the model expects of them.
        By default they are shown for up to five categories.
    baseline: overlay the study's baseline, once one is pinned.
    group: whose curves to show where the fit has DIF or facets, such as "gender M".
    slope, model: without data, either one adds a slope. The model is "gpcm" or "grm", for which
        `steps` are thresholds.
    categories: without data, the categories' names, from the lowest.
    controls: which to show, by default all. With a study, "item", "kind", "group", "observed"
        and "baseline"; without, "model", "kind", "slope", "steps" and "reset".
    height: in pixels, controls included.

    All but `categories`, `controls` and `height` can be set and observed later.
    """

    canvas: CurvesFigure
    follows = frozenset({"fit", "baseline", "selected_item", "stale", "busy"})
    item = traitlets.Unicode()
    kind: traitlets.TraitType[CurveKind, str] = traitlets.TraitType("category")
    observed = traitlets.Bool(True)
    baseline = traitlets.Bool(True)
    group = traitlets.Unicode()

    def __init__(
        self,
        study: Study | PublishedModel | None = None,
        *,
        steps: Sequence[float] | None = None,
        slope: float | None = None,
        model: str | None = None,
        kind: str = "category",
        observed: bool | None = None,
        baseline: bool = True,
        group: str = "",
        categories: Sequence[str] | None = None,
        controls: Collection[str] | None = None,
        height: int = 360,
    ) -> None:
        if not (isinstance(study, Study | PublishedModel) if steps is None else study is None):
            raise InputError(
                "Give either a study, as in CategoryCurves(ew.Study(data)), a published model, "
                "or steps, as in CategoryCurves(steps=[-1, 1])."
            )
        if study is not None and not (categories is slope is model is None):
            raise InputError(
                "A study or model has its own `categories`, `slope` and `model`. Leave them out."
            )
        offered: Sequence[str] = STUDY_CONTROLS if study else FREE_CONTROLS
        self._published = None
        if isinstance(study, PublishedModel):
            self._published, study, offered = study, None, PUBLISHED_CONTROLS
        self.study = study
        self._controls = chosen("control", controls, offered)
        super().__init__(CurvesFigure(draggable=steps is not None), height)
        few = study is not None and bool(study.data.max_scores.max() < MOST_OBSERVED_CATEGORIES)
        self.kind, self.baseline, self.group = kind, baseline, group
        self.observed = few if observed is None else observed
        self.add_class("eirm-curves")
        if steps is not None:
            self.set_free(steps, slope, model, categories)
            self.add_class("eirm-free-curves")
            self.canvas.handles.observe(self._follow_handles, "x")
        if self._published is not None:
            self.item = self._published.steps["item"][0]
        self.redraw()
        self.observe(self.redraw, ["item", "kind", "observed", "baseline", "group"])
        self.observe(self.redraw, ["steps", "slope", "model"])
        if study is not None:
            self.follow(study)

    @traitlets.validate("kind")
    def _check_kind(self, proposal: Any) -> str:
        if proposal.value not in tuple(KINDS):
            raise InputError(f"kind is {proposal.value!r}. Choose from {listing(KINDS)}.")
        return proposal.value

    @traitlets.validate("item")
    def _check_item(self, proposal: Any) -> str:
        if self._published is None:
            raise InputError("`item` is for a published model. A study has `selected_item`.")
        self._published.item_steps(proposal.value)
        return proposal.value

    @traitlets.validate("group")
    def _check_group(self, proposal: Any) -> str:
        if proposal.value:
            if self.study is None:
                raise InputError("`group` is for a study whose fit has DIF or facets.")
            shifted_group(self.study.fit, proposal.value)
        return proposal.value

    def operate(self, control: str, value: Any) -> None:
        if control in ("kind", "observed", "baseline", "group"):
            setattr(self, control, value)
        elif self.study is not None:
            items = list(self.study.data.item_names)
            walked = control == "walk"
            self.study.selected_item = (
                neighbour(items, self.study.selected_item, value) if walked else value
            )
        elif self._published is not None:
            self.item = value
        else:
            self.operate_free(control, value)
            self.redraw()

    def _follow_handles(self, change: Any) -> None:
        if len(change.new) == len(self.steps) and not self.drag_to(change.new.astype(float)):
            self.redraw()

    def draw(self) -> None:
        if self._published is not None:
            self._draw_published(self._published)
        elif self.study is not None:
            self._draw_study(self.study)
        else:
            curves, parts = self.free_content(self.kind, self._kind_menu(), self._controls)
            self.canvas.draw(curves)
            update(self.frame, **parts)

    def _draw_published(self, model: PublishedModel) -> None:
        steps = model.item_steps(self.item)
        theta = theta_axis(steps)
        values = as_curves(category_probabilities(steps, theta), self.kind)
        self.canvas.draw(
            Curves(self.kind, model.categories[: len(steps) + 1], steps, theta, values)
        )
        items = menu("item", "Item", {name: name for name in model.item_names}, self.item)
        update(
            self.frame,
            controls=self._wanted([items, self._kind_menu()]),
            caption="" if "item" in self._controls else self.item,
            key=[key_entry("solid", f"{model.label}, from published effects")],
            description=f"{KINDS[self.kind]} of {self.item}: {steps_in_words(steps)}.",
        )

    def _draw_study(self, study: Study) -> None:
        fit, item = study.fit, study.selected_item
        kinds, groups, group = kinds_of(fit), group_options(fit), shown_group(fit, self.group)
        kind = self.kind if self.kind in kinds else "category"
        baseline = study.baseline if self.baseline else None
        curves, parts = item_content(
            fit, item, kind, baseline=baseline, observed=self.observed, group=group
        )
        self.canvas.draw(curves)

        controls = [
            menu("item", "Item", {name: name for name in fit.data.item_names}, item),
            menu("kind", "Kind of curve", kinds, kind),
            *[menu("group", "Whose curves", groups, group)] * bool(groups),
            switch("observed", "Observed", self.observed),
            *[switch("baseline", "Baseline", self.baseline)] * (study.baseline is not None),
        ]
        wording = fit.data.wording(item)
        named = wording if "item" in self._controls else ": ".join(filter(None, [item, wording]))
        update(
            self.frame,
            controls=self._wanted(controls),
            caption=named,
            veil=out_of_date(study),
            **parts,
        )

    def _wanted(self, controls: list[Part]) -> list[Part]:
        return [control for control in controls if control["name"] in self._controls]

    def _kind_menu(self) -> Part:
        return menu("kind", "Kind of curve", KINDS, self.kind)
