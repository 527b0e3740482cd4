"""One fit's step difficulties, or expected scores, against another's."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import traitlets

from eirm_widgets.analysis.comparison.step_agreement import StepAgreement
from eirm_widgets.analysis.study.lineup import is_slow, quick_models, reference_model
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.catalog import MODELS, free_model
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.widgets.plots import agreement_validation
from eirm_widgets.widgets.plots.agreement_content import Content, compared, of_steps
from eirm_widgets.widgets.plots.agreement_figure import CROWD, AgreementFigure
from eirm_widgets.widgets.plots.plot_canvas import update
from eirm_widgets.widgets.plots.plot_frame import (
    REFITTING,
    Part,
    Plot,
    menu,
    neighbour,
    not_converged,
    out_of_date,
    switch,
)
from eirm_widgets.widgets.state.follow_up import FollowUp
from eirm_widgets.widgets.state.one_fit import Source
from eirm_widgets.widgets.state.study import Study
from eirm_widgets.widgets.view import chosen

CONTROLS = ("y", "x", "intervals")
ROLES = ("current", "free", "baseline")
#: Options have no steps, and this model constrains their curves the least.
FREE_OPTIONS = "nrm"
CROSS_VALIDATED = "cross-validated"


class AgreementPlot(Plot):
    """Constructed against freely estimated step difficulties, or any fit's against another's.

    A GPCM or 2PL is put on the scale of the Rasch-family fit beside it. If either model has no
    steps, each item's expected scores are compared, at five percentiles of θ.

    Clicking a point selects its item in the study. With the focus on the figure, the arrow keys
    go through the items, from the worst to the best.

    x, y: the fit on each axis. "current" is the study's fit, "free" its freely estimated Rasch
        model or PCM (for options, the NRM), "baseline" its baseline, and a model's name is that
        model on its Q-matrix. Either can be a `Fit`, and two of those need no study.
    cross_validate: in place of those, plot each item as predicted without it against its free
        estimate, with the fit of shuffled Q-matrices in the caption. It is in the "y" menu too.
    intervals: show 95% intervals. By default they are shown for up to 150 steps.
    worst: how many of the items farthest from the line to label.
    controls: which of "y", "x" and "intervals" to show, by default all.
    height: in pixels, controls included.

    `x`, `y`, `cross_validate`, `intervals` and `worst` can be set and observed later, and
    `.agreement` holds the numbers that are drawn.
    """

    canvas: AgreementFigure
    follows = frozenset({"fit", "fits", "reference", "baseline", "selected_item", "stale", "busy"})
    x: traitlets.TraitType[str | Fit, str | Fit] = traitlets.TraitType("free")
    y: traitlets.TraitType[str | Fit, str | Fit] = traitlets.TraitType("current")
    cross_validate = traitlets.Bool(False)
    intervals = traitlets.Bool(True)
    worst = traitlets.Int(3)

    def __init__(
        self,
        study: Study | None = None,
        *,
        x: str | Fit = "free",
        y: str | Fit = "current",
        cross_validate: bool = False,
        intervals: bool | None = None,
        worst: int = 3,
        controls: Collection[str] | None = None,
        height: int = 420,
    ) -> None:
        if study is None and isinstance(x, Fit) and isinstance(y, Fit):
            study = Study(y.data, reference_model(y.data) or y.model)
        if not isinstance(study, Study):
            raise InputError(
                "Give a study, as in AgreementPlot(ew.Study(data)), "
                "or two fits, as in AgreementPlot(x=pcm, y=lpcm)."
            )
        self.study = study
        self.agreement: StepAgreement | None = None
        self._controls = chosen("control", controls, CONTROLS)
        #: The fits that the user gave, by their value in the menus.
        self._given: dict[str, Fit] = {}
        self._validation = FollowUp(study.scheduler, self._validation_ready)
        super().__init__(AgreementFigure(on_click=self._select), height)
        self.x, self.y, self.worst, self.cross_validate = x, y, worst, cross_validate
        few = bool(study.data.max_scores.sum() <= CROWD)
        self.intervals = few if intervals is None else intervals
        self.add_class("eirm-agreement")
        self.frame.walkable = True
        self.redraw()
        self.observe(self.redraw, ["x", "y", "cross_validate", "intervals", "worst"])
        self.follow(study)

    @traitlets.validate("x", "y")
    def _check_axis(self, proposal: Any) -> str | Fit:
        choice = proposal.value
        if isinstance(choice, Fit):
            self._given[_menu_value(choice)] = choice
        elif not isinstance(choice, str) or choice not in (*ROLES, *MODELS):
            raise InputError(
                f"{proposal.trait.name} is {choice!r}. "
                f"Give a fit, or one of {listing([*ROLES, *MODELS], most=20)}."
            )
        return choice

    @traitlets.validate("worst")
    def _check_worst(self, proposal: Any) -> int:
        if proposal.value < 0:
            raise InputError(f"worst is {proposal.value}. Give how many items to label: 0 or more.")
        return proposal.value

    def operate(self, control: str, value: Any) -> None:
        if control == "intervals":
            self.intervals = value
        elif value == CROSS_VALIDATED:
            self.cross_validate = True
        elif control in ("x", "y"):
            setattr(self, control, self._given.get(value, value))
            self.cross_validate = False
        elif self.agreement is not None and len(self.agreement.items):
            ranked = self.agreement.items[self.agreement.worst_steps()].tolist()
            self._select(neighbour(ranked, self.study.selected_item, value))

    def close(self) -> None:
        if hasattr(self, "_validation"):
            self._validation.stop()
        super().close()

    def _study_changed(self, changed: set[str]) -> None:
        """The other models' fits arrive after an edit's own, and seldom bear on the points."""
        named = any(isinstance(choice, str) and choice in MODELS for choice in (self.x, self.y))
        if "fits" in changed and self.visible and not named and self.agreement is not None:
            with self._drawing:
                update(self.frame, controls=self._control_parts(self._fits()))
            changed = changed - {"fits"}
        super()._study_changed(changed)

    def veil(self, study: Source) -> str:
        if self._awaits_free_fit:
            return REFITTING
        return out_of_date(study) if self.cross_validate or "current" in (self.x, self.y) else ""

    @property
    def _awaits_free_fit(self) -> bool:
        """An edit of the traits changes the free fit too, which comes after the current one."""
        study, axes = self.study, () if self.cross_validate else (self.x, self.y)
        is_due = self._model_of("free") not in study.fits | study.failures
        return "free" in axes and study.busy and is_due and study.reference is not None

    def _select(self, item: str) -> None:
        if item in self.study.data.item_names:
            self.study.selected_item = item

    def _fits(self) -> dict[str, Fit]:
        """Every fit on offer, by its value in the menus."""
        study = self.study
        free = study.reference or study.fits.get(self._model_of("free"))
        roles = {"current": study.fit, "free": free, "baseline": study.baseline}
        known = {role: fit for role, fit in roles.items() if fit is not None}
        return known | study.fits | self._given

    def draw(self) -> None:
        x, y = _menu_value(self.x), _menu_value(self.y)
        named = [self._model_of(choice) for choice in (x, y)]
        self.study.ask_for(name for name in named if name in MODELS and is_slow(name))
        fits = self._fits()
        controls = self._control_parts(fits)
        if self.cross_validate:
            self._draw_validation(controls)
            return
        self._validation.stop()
        if absent := [choice for choice in (y, x) if choice not in fits]:
            self._hide(controls, self._why_absent(self._model_of(absent[0])))
            return
        if self._awaits_free_fit and self.agreement is not None:
            update(self.frame, controls=controls, veil=REFITTING)
            return
        content = compared((x, fits[x]), (y, fits[y]))
        self._show(
            content,
            controls=controls,
            warnings=not_converged([fits[y], fits[x]]),
            veil=self.veil(self.study),
        )

    def _draw_validation(self, controls: list[Part]) -> None:
        study, follow_up = self.study, self._validation
        follow_up.request(study.fit, agreement_validation.analyses(self.intervals))
        if (validated := agreement_validation.validation(follow_up)) is None:
            if problem := follow_up.problems.get("points"):
                self._hide(controls, problem)
            else:
                self.agreement = None
                update(self.frame, controls=controls, veil="Leaving each item out…")
            return
        free = MODELS[free_model(study.data)].label
        titles = f"{free} δ, estimated", f"{study.fit.label} δ, item left out"
        caption = agreement_validation.caption(validated, follow_up)
        self._show(
            of_steps(validated.agreement, titles, caption),
            controls=controls,
            warnings=agreement_validation.warnings(validated, follow_up),
            veil=out_of_date(study),
        )

    def _validation_ready(self) -> None:
        with self.study.reporting_errors():
            self.redraw()

    def _hide(self, controls: list[Part], reason: str) -> None:
        self.agreement = None
        update(self.frame, controls=controls, caption="", warnings=[], veil=reason)

    def _show(self, content: Content, warnings: list[str], **parts: Any) -> None:
        self.agreement, selected = content.agreement, self.study.selected_item
        intervals = self.intervals and not content.scores
        self.canvas.draw(
            content.agreement, content.titles, selected, intervals, self.worst,
            content.point_names, content.scores,
        )  # fmt: skip
        update(
            self.frame,
            caption=content.caption,
            key=content.key(intervals),
            warnings=warnings + content.warnings,
            description=content.description(selected),
            **parts,
        )

    def _model_of(self, choice: str) -> str:
        return (reference_model(self.study.data) or FREE_OPTIONS) if choice == "free" else choice

    def _why_absent(self, choice: str) -> str:
        if choice == "baseline":
            return "Pin a baseline to see it here"
        if choice in MODELS and (reason := MODELS[choice].unsuitable(self.study.data)):
            return reason
        if choice in self.study.failures:
            return f"The {MODELS[choice].label} cannot be fitted. {self.study.failures[choice]}"
        return "Fitting…" if self.study.busy else "Not fitted: make an edit or choose a model"

    def _control_parts(self, fits: dict[str, Fit]) -> list[Part]:
        x, y = _menu_value(self.x), _menu_value(self.y)
        # Naming the models that are yet to be refitted keeps the menus still during an edit.
        study = self.study
        offered = [*quick_models(study.data, study.spec), *study.fits]
        names = {role: f"{role.title()} {fits[role].label}" for role in ROLES if role in fits}
        names |= {name: MODELS[name].label for name in offered if name not in study.failures}
        for number, (value, fit) in enumerate(self._given.items(), 1):
            names[value] = f"{fit.label} (fit {number})"
        has_steps = all(fits[value].has_steps for value in (x, y) if value in fits)
        names |= {value: value for value in (x, y) if value not in names}
        # The free model is on offer once, under its role.
        if (free := self._model_of("free")) not in (x, y):
            names.pop(free, None)
        upwards = names | {CROSS_VALIDATED: "Leave one item out"}
        y = CROSS_VALIDATED if self.cross_validate else y
        parts = [
            menu("y", "Fit on the vertical axis", upwards, y),
            menu("x", "Fit on the horizontal axis", names, x, before="against"),
            *[switch("intervals", "Intervals", self.intervals)] * has_steps,
        ]
        shown = set(self._controls) - ({"x"} if self.cross_validate else set())
        return [part for part in parts if part["name"] in shown]


def _menu_value(choice: str | Fit) -> str:
    return choice if isinstance(choice, str) else f"fit {id(choice)}"
