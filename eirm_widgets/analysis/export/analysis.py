"""The fits that an export sets side by side."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol, TypeVar, runtime_checkable

from eirm_widgets.analysis.comparison import Comparison, compare
from eirm_widgets.analysis.comparison.labels import baseline_label, labels
from eirm_widgets.analysis.study import lineup
from eirm_widgets.core.stopping import stop_if_asked
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError
from eirm_widgets.models.catalog import MODELS, free_model
from eirm_widgets.models.design.formula import Formula, parse_formula
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.spec import Spec


@runtime_checkable
class StudyState(Protocol):
    """What an export uses of a `Study`, which lies in the layer above."""

    data: Any
    fit: Any
    fits: Any
    asked: Any
    baseline: Any
    stale: Any
    selected_item: Any
    status: Any
    alarm: Any

    @property
    def spec(self) -> Spec: ...

    @property
    def pinned(self) -> Fit | None: ...


Source = Fit | StudyState
Result = TypeVar("Result")


class Analysis:
    """A study or a fit, frozen for export. What it has not fitted yet is fitted on request."""

    def __init__(self, source: Source) -> None:
        self.baseline: Fit | None = None
        #: The baseline, even if it is of other persons and so cannot be compared.
        self.pinned: Fit | None = None
        self.selected_item: str | None = None
        #: None while a study's `fit` belongs to an earlier state.
        self.fitted: Fit | None
        self._known: dict[str, Fit] = {}
        self._results: dict[Callable[[Fit], Any], Any] = {}
        #: The models that a study has fitted, or has been asked to.
        self.models: set[str] = set()
        self.data: Responses
        if isinstance(source, Fit):
            self.fitted = source
        elif isinstance(source, StudyState):
            self.fitted = None if source.stale else source.fit
            self.baseline, self.pinned = source.baseline, source.pinned
            self.selected_item = source.selected_item
            self._known, self.models = dict(source.fits), {*source.fits, *source.asked}
        else:
            raise InputError(
                f"A {type(source).__name__} cannot be exported. Give a result of ew.fit, "
                "of ew.compare, a table, or a study such as workbench.study."
            )
        self.data, self.spec = source.data, source.spec

    @cached_property
    def fit(self) -> Fit:
        try:
            return self.fitted or self._fit(self.spec.taken())
        except InputError as error:
            raise InputError(f"There are no results to export yet. {error}") from error

    def result(self, function: Callable[[Fit], Result]) -> Result:
        """A function of the fit, worked out once for the words, tables and figures that need it."""
        if function not in self._results:
            self._results[function] = function(self.fit)
        return self._results[function]

    @property
    def name(self) -> str:
        return next(name for name, fit in self.rivals.items() if fit is self.fit)

    @cached_property
    def rivals(self) -> dict[str, Fit]:
        """By name: the Rasch-family models that suit, those fitted with slopes, and the chosen one.

        All have the chosen one's person terms, DIF, variances, facets and anchors. The others have
        item residuals only where DIF by item brings them.
        """
        chosen = self.fit
        shared = replace(
            chosen.spec,
            formula=self.spec.formula,
            design=self.spec.design,
            item_residuals=False if self.spec.item_residuals is False else None,
            persons=_persons_without_residuals(chosen),
        )
        explains = bool(parse_formula(shared.formula or "1").terms)
        quick, rivals = lineup.quick_models(self.data, shared), []
        for name, model in MODELS.items():
            spec, known = shared.taken(name), self._known.get(name)
            is_empty = model.needs_formula and not explains and name != chosen.model
            if is_empty or self._additions(spec) != self._additions(shared):
                continue
            if name == chosen.model and spec.has_residuals == chosen.spec.has_residuals:
                rivals.append(chosen)
            elif known is not None and known.spec == spec:
                rivals.append(known)
            elif name in quick:
                with suppress(InputError):  # this formula does not identify that model
                    rivals.append(self._fit(spec))
        fits = list(dict.fromkeys([*rivals, chosen]))
        return dict(zip(labels(fits), fits, strict=True))

    @cached_property
    def reference(self) -> Fit | None:
        """The free model, if the chosen one restricts its steps."""
        if not self.fit.restricts_steps:
            return None
        free = free_model(self.data)
        return next((fit for fit in self.rivals.values() if fit.model == free), None)

    @cached_property
    def comparison(self) -> Comparison:
        fits, names = list(self.rivals.values()), list(self.rivals)
        if self.baseline is not None:
            name = f"Baseline ({baseline_label(self.baseline, fits)})"
            with suppress(InputError):  # it has another method, or other weights
                return compare(*fits, self.baseline, names=[*names, name])
        return compare(*fits, names=names)

    def _additions(self, spec: Spec) -> set[str]:
        return set(spec.parts(self.data)) - {"item_residuals"}

    def _fit(self, spec: Spec) -> Fit:
        stop_if_asked()
        return Fit.of(self.data, spec)


def _persons_without_residuals(fit: Fit) -> str | None:
    """Item residuals by a group bring that group's mean, which a fair rival needs too."""
    spec, name = fit.spec, fit.spec.residual_variable
    terms = parse_formula(spec.persons or "1").terms
    if spec.is_conditional or name not in fit.data.persons or (name,) in terms:
        return spec.persons
    return str(Formula((*terms, (str(name),))))
