"""The choice of model, and how the models compare."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace
from operator import attrgetter
from typing import Any

import traitlets

from eirm_widgets.analysis.comparison.changes import change_from, why_incomparable
from eirm_widgets.analysis.comparison.labels import baseline_label
from eirm_widgets.analysis.study.extensions import why_excluded
from eirm_widgets.analysis.study.lineup import (
    fits_are_short,
    is_slow,
    offered_models,
    why_unsuitable,
)
from eirm_widgets.analysis.study.wording import equations, sentences
from eirm_widgets.models.catalog import MODELS, TAKEN_BY
from eirm_widgets.widgets.bundle import bundle
from eirm_widgets.widgets.controls.selector_extensions import EXTENSIONS, ExtensionControls
from eirm_widgets.widgets.controls.selector_tables import (
    WORDS,
    additions,
    comparison,
    figures,
    label,
)
from eirm_widgets.widgets.state.control_names import naming_controls
from eirm_widgets.widgets.state.follow_up import FollowUp
from eirm_widgets.widgets.state.study import SPEC_TRAITS, Study
from eirm_widgets.widgets.view import View, checked_study, chosen, finite

TABLES = ("table", "tests")
CONTROLS = ("choice", "slopes", "residuals", *EXTENSIONS, "deviance", "baseline", *TABLES)

_OF_THE_TABLES = frozenset({"fits", "failures", "asked", "baseline", "model"})
_BROUGHT_BY_DIF = (
    "DIF by item brings item residuals, or it would take up whatever the formula misses."
)


class ModelSelector(View):
    """Choose a model and what to add to it, pin a baseline, and compare the fits.

    `models` picks the models to offer and `controls` picks from `CONTROLS`. `compact` folds the
    controls for persons, DIF and so on into a menu. `status=False` leaves out the status line, for
    when another view shows it.
    """

    _esm = bundle("controls/selector.js")
    watches = SPEC_TRAITS | _OF_THE_TABLES | {"data", "fit", "stale"}

    models: traitlets.List[dict[str, Any]] = traitlets.List().tag(sync=True)
    model = traitlets.Unicode().tag(sync=True)
    #: The chosen model's equations and sentences, with all that is added to it.
    wording = traitlets.Dict().tag(sync=True)
    residuals = traitlets.Dict().tag(sync=True)
    extensions = traitlets.Dict().tag(sync=True)
    current = traitlets.Dict().tag(sync=True)
    baseline = traitlets.Instance(dict, allow_none=True).tag(sync=True)
    comparison = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        study: Study,
        *,
        models: Iterable[str] | None = None,
        controls: Iterable[str] | None = None,
        compact: bool = False,
        status: bool = True,
    ) -> None:
        self._wanted = chosen("model", models, list(MODELS))
        # Models with slopes stay in the background unless somebody has named them.
        self._named = models is not None
        self._extensions = ExtensionControls(checked_study(study), self._redraw_extensions)
        self._share = FollowUp(study.scheduler, self._redraw_residuals)
        controls = chosen("control", controls, CONTROLS)
        super().__init__(study, controls=controls, compact=compact, status=status)

    @property
    def _offered(self) -> list[str]:
        offered = offered_models(self.study.spec)
        return [name for name in self._wanted if name in offered]

    def close(self) -> None:
        if hasattr(self, "_share"):
            self._share.stop()
        super().close()

    def operations(self) -> Mapping[str, Callable[..., object]]:
        return {
            **super().operations(),
            **self._extensions.operations(),
            "choose": self.study.choose,
            "fit_all": self._ask_for_slopes,
            "residuals": lambda on: self.study.set_trait("item_residuals", on or None),
            "pin": self.study.pin,
            "unpin": self.study.unpin,
        }

    def draw(self, changed: set[str]) -> None:
        study, controls = self.study, self.options["controls"]
        has_tables = not set(TABLES).isdisjoint(controls)
        if has_tables and self._named and "data" in changed:
            self._ask_for_slopes()
        if has_tables and changed & _OF_THE_TABLES:
            self.comparison = comparison(study, self._offered, "tests" in controls)
        if changed <= {"fits", "failures", "asked"}:
            return
        self.model, spec = study.model, study.spec.taken()
        if spec.dif and spec.variances is None:
            spec = replace(spec, variances=self._extensions.variance_groups())
        self.wording = {
            "equations": equations(spec, study.data),
            "sentences": sentences(spec, study.data),
        }
        self.extensions = self._extensions.content(controls)
        # The controls tell of their own additions, and the bar has little room.
        unsaid = additions(study.fit) if self.extensions else ()
        self.current = {**figures(study.fit, label(study.fit, unsaid)), "stale": study.stale}
        if "residuals" in controls:
            self.residuals = self._residuals()
        if changed & {"data", "design", "model"}:
            self.models = [self._describe(name) for name in self._offered]
        if "baseline" in controls and changed & {"fit", "baseline"}:
            self.baseline = self._since_baseline()

    def _ask_for_slopes(self) -> None:
        self.study.ask_for(
            name
            for name in self._offered
            if is_slow(name) and not why_unsuitable(name, self.study.data)
        )

    def _residuals(self) -> dict[str, Any]:
        study = self.study
        models, takers = (*self._offered, study.model), TAKEN_BY["item_residuals"]
        spec = study.spec.taken()
        is_default = spec.but(item_residuals=None).has_residuals and spec.has_residuals
        return {
            "offered": study.data.keys is None and any(name in takers for name in models),
            "applies": study.model in takers,
            "excluded": why_excluded("item_residuals", spec),
            "on": bool(study.item_residuals) or spec.has_residuals,
            "reason": _BROUGHT_BY_DIF if is_default else None,
            "explained": self._share_explained(),
        }

    def _share_explained(self) -> float | None:
        study, fit = self.study, self.study.fit
        if study.stale or not (fit.item_residuals and fit.converged):
            self._share.stop()
            return None
        if not fit.shifts.terms and fits_are_short(study.data, fit.spec.but(item_residuals=False)):
            return finite(fit.variance_explained)
        # It takes another fit with residuals.
        self._share.request(fit, {"share": attrgetter("variance_explained")})
        return finite(self._share.results["share"]) if self._share.results else None

    def _redraw_residuals(self) -> None:
        with self.study.hold_trait_notifications(), self.study.reporting_errors():
            self.residuals = self._residuals()

    def _redraw_extensions(self) -> None:
        self.extensions = self._extensions.content(self.options["controls"])

    def _describe(self, name: str) -> dict[str, Any]:
        model, reason = MODELS[name], why_unsuitable(name, self.study.data)
        return {
            "name": name,
            "label": model.label,
            "title": model.title,
            "equation": model.equation,
            "sentence": model.sentence,
            "inMenu": is_slow(name) and not self._named,
            "unsuitable": reason and naming_controls(reason),
        }

    def _since_baseline(self) -> dict[str, Any] | None:
        baseline, fit = self.study.baseline, self.study.fit
        if baseline is None:
            return None
        reason = why_incomparable(baseline, fit.data, fit.spec)
        change = None if fit is baseline or reason else asdict(change_from(baseline, fit))
        # The bar has no room for a formula, so pointing at it tells the rest.
        in_full = baseline_label(baseline, [fit], WORDS)
        if baseline.formula and not in_full.endswith(baseline.formula):
            in_full += f": {baseline.formula}"
        return {
            **figures(baseline, label(baseline)),
            "inFull": in_full,
            "change": change,
            "incomparable": reason,
        }
