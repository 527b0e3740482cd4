"""What makes a fit, and the fits that an export sets side by side."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

from eirm_widgets.analysis.comparison import Comparison, compare
from eirm_widgets.analysis.study import lineup
from eirm_widgets.core.stopping import stop_if_asked
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError
from eirm_widgets.models.catalog import MODELS, free_model
from eirm_widgets.models.design.formula import parse_formula
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit


@dataclass(frozen=True, eq=False)
class Recipe:
    """The arguments of `fit`. The model takes what it can of them, as in a study."""

    data: Responses
    model: str
    formula: str | None = None
    keywords: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, made: Fit) -> "Recipe":
        return cls(made.data, made.model, made.formula, made.spec.keywords)

    def fit(self) -> Fit:
        stop_if_asked()
        formula = lineup.formula_for(self.model, self.formula)
        return fit(self.data, self.model, formula, **lineup.keywords_for(self.model, self.keywords))


@runtime_checkable
class StudyState(Protocol):
    """What an export uses of a `Study`, which lies in the layer above."""

    data: Any
    model: Any
    formula: Any
    fit: Any
    fits: Any
    baseline: Any
    stale: Any
    selected_item: Any
    status: Any
    alarm: Any

    @property
    def keywords(self) -> Mapping[str, Any]: ...


Source = Fit | StudyState


class Analysis:
    """A study or a fit, frozen for export. What it has not fitted yet is fitted on request."""

    def __init__(self, source: Source) -> None:
        self.baseline: Fit | None = None
        self.selected_item: str | None = None
        #: None while a study's `fit` belongs to an earlier state.
        self.fitted: Fit | None
        self._known: dict[str, Fit] = {}
        if isinstance(source, Fit):
            self.recipe, self.fitted = Recipe.of(source), source
        elif isinstance(source, StudyState):
            self.recipe = Recipe(source.data, source.model, source.formula, dict(source.keywords))
            self.fitted = None if source.stale else source.fit
            self.baseline, self.selected_item = source.baseline, source.selected_item
            self._known = dict(source.fits)
        else:
            raise InputError(
                f"A {type(source).__name__} cannot be exported. Give a result of ew.fit, a table, "
                "or a study such as workbench.study."
            )

    @property
    def data(self) -> Responses:
        return self.recipe.data

    @cached_property
    def fit(self) -> Fit:
        try:
            return self.fitted or self.recipe.fit()
        except InputError as error:
            raise InputError(f"There are no results to export yet. {error}") from error

    @property
    def name(self) -> str:
        return _name(self.fit)

    @cached_property
    def rivals(self) -> dict[str, Fit]:
        """By name: the Rasch-family models that suit, those fitted with slopes, and the chosen one.

        All have the chosen one's person terms, DIF, facets and anchors.
        """
        chosen, formula = self.fit, self.recipe.formula
        explains = bool(parse_formula(formula or "1").terms)
        shared = {
            name: value
            for name, value in chosen.spec.keywords.items()
            if name not in ("item_residuals", "design")
        }
        quick = lineup.quick_models(self.data)
        found = []
        for name, model in MODELS.items():
            known = chosen if name == chosen.model else self._known.get(name)
            if model.needs_formula and not explains and known is not chosen:
                continue
            if known is not None and known.spec.keywords.keys() - {"design"} == shared.keys():
                found.append(known)
            elif name in quick:
                with suppress(InputError):  # this formula does not identify that model
                    found.append(Recipe(self.data, name, formula, shared).fit())
        return {_name(each): each for each in [*found, chosen]}

    @cached_property
    def reference(self) -> Fit | None:
        """The free model, if the chosen one restricts its steps."""
        if not self.fit.restricts_steps:
            return None
        return self.rivals.get(MODELS[free_model(self.data)].label)

    @cached_property
    def comparison(self) -> Comparison:
        fits = dict(self.rivals)
        if self.baseline is not None:
            fits[f"Baseline ({_name(self.baseline)})"] = self.baseline
        return compare(*fits.values(), names=list(fits))


def _name(made: Fit) -> str:
    return made.label + (" + residuals" if made.item_residuals else "")
