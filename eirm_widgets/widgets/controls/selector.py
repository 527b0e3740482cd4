"""The choice of model, and how the models compare."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from operator import attrgetter
from typing import Any

import traitlets

from eirm_widgets.analysis.comparison.changes import change_from
from eirm_widgets.analysis.study.extensions import why_excluded
from eirm_widgets.analysis.study.lineup import fits_are_short, offered_models, why_unsuitable
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.widgets.controls.selector_extensions import EXTENSIONS, ExtensionControls
from eirm_widgets.widgets.controls.selector_tables import additions, comparison, figures
from eirm_widgets.widgets.state.control_names import naming_controls
from eirm_widgets.widgets.state.follow_up import FollowUp
from eirm_widgets.widgets.state.study import Study
from eirm_widgets.widgets.view import View, bundle, checked_study, chosen, finite

TABLES = ("table", "tests")
CONTROLS = ("choice", "slopes", "residuals", *EXTENSIONS, "deviance", "baseline", *TABLES)

_KEYWORDS = frozenset(Study.class_trait_names(fit_keyword=True))
_OF_THE_TABLES = frozenset({"fits", "failures", "asked", "baseline", "model"})


class ModelSelector(View):
    """Choose a model and what to add to it, pin a baseline, and compare the fits.

    `models` picks the models to offer and `controls` picks from `CONTROLS`. `compact` folds the
    controls for persons, DIF and so on into a menu. `status=False` leaves out the status line, for
    when another view shows it.
    """

    _esm = bundle(
        "dom.js", "popup.js", "comparison.js", "recode.js", "extensions.js", "selector.js"
    )
    _css = bundle("shared.css", "forms.css", "selector.css")
    watches = _KEYWORDS | _OF_THE_TABLES | {"data", "fit", "stale"}

    models: traitlets.List[dict[str, Any]] = traitlets.List().tag(sync=True)
    model = traitlets.Unicode().tag(sync=True)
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
        self._offered = chosen("model", models, offered_models())
        # Models with slopes stay in the background unless somebody has named them.
        self._named = models is not None
        self._extensions = ExtensionControls(checked_study(study), self._redraw_extensions)
        self._share = FollowUp(self._redraw_residuals)
        controls = chosen("control", controls, CONTROLS)
        super().__init__(study, controls=controls, compact=compact, status=status)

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
            "residuals": lambda on: self.study.set_trait("item_residuals", on),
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
        self.model = study.model
        self.extensions = self._extensions.content(controls)
        # The controls tell of their own additions, and the bar has little room.
        unsaid = additions(study.fit) if self.extensions else ()
        self.current = {**figures(study.fit, unsaid), "stale": study.stale}
        if "residuals" in controls:
            self.residuals = self._residuals()
        if "data" in changed:
            self.models = [self._describe(name) for name in self._offered]
        if "baseline" in controls and changed & {"fit", "baseline"}:
            self.baseline = self._since_baseline()

    def _ask_for_slopes(self) -> None:
        self.study.ask_for(
            name
            for name in self._offered
            if MODELS[name].has_slopes and not why_unsuitable(name, self.study.data)
        )

    def _residuals(self) -> dict[str, Any]:
        study = self.study
        models = (*self._offered, study.model)
        return {
            "offered": study.data.keys is None and any(MODELS[m].needs_formula for m in models),
            "applies": MODELS[study.model].needs_formula,
            "excluded": why_excluded("item_residuals", study.model, study.data, study.keywords),
            "on": study.item_residuals,
            "explained": self._share_explained(),
        }

    def _share_explained(self) -> float | None:
        study, fit = self.study, self.study.fit
        if study.stale or not (fit.item_residuals and fit.converged):
            self._share.stop()
            return None
        if fits_are_short(study.data, **study.keywords):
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
            "inMenu": model.has_slopes and not self._named,
            "unsuitable": reason and naming_controls(reason),
        }

    def _since_baseline(self) -> dict[str, Any] | None:
        baseline, fit = self.study.baseline, self.study.fit
        if baseline is None:
            return None
        change = None if fit is baseline else asdict(change_from(baseline, fit))
        return {**figures(baseline), "formula": baseline.formula, "change": change}
