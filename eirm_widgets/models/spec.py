"""`Spec`: everything that says which model is fitted, apart from the data."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.catalog import APART, MODELS, SUPPORTS, TAKEN_BY, Model
from eirm_widgets.models.design.formula import Formula, Term, parse_formula

STEP = "step"


class FrozenTable:
    """A private copy of a table, which equals another with the same labels and cells."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table.copy()

    @property
    def table(self) -> pd.DataFrame:
        return self._table.copy()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FrozenTable) and self._table.equals(other._table)

    def __hash__(self) -> int:
        return hash(self._table.shape)

    def __repr__(self) -> str:
        return f"<table of {len(self._table):,} rows>"


@dataclass(frozen=True, repr=False)
class Spec:
    """The arguments of `fit`. Build one with `Spec.of`, which checks their types.

    It may hold more than its model takes, as a study's does: `taken` leaves that out, and `check`
    refuses it.
    """

    model: str
    formula: str | None = None
    design: FrozenTable | None = None
    #: None stands for none, unless DIF by item needs them.
    item_residuals: bool | str | None = None
    persons: str | None = None
    dif: str | None = None
    #: None stands for all the facets of the data.
    facets: tuple[str, ...] | None = None
    random_weights: str | None = None
    anchors: FrozenTable | None = None
    #: None stands for the groups that `dif` names.
    variances: tuple[str, ...] | None = None
    #: One property or facet, or several columns of 0 and 1.
    dimensions: tuple[str, ...] | None = None
    testlets: str | None = None
    clusters: str | None = None
    person_by_item: str | None = None
    slopes: str | None = None
    weights: str | None = None
    #: None stands for "mml".
    method: str | None = None
    #: Whether 0 is at the mean item. It is no keyword: `Fit.centred` sets it.
    centred: bool = False

    @classmethod
    def of(cls, model: str, formula: str | None = None, **keywords: Any) -> Self:
        if str(model).lower() not in MODELS:
            raise InputError(f"There is no model '{model}'. Choose from {listing(MODELS, 20)}.")
        if unknown := [name for name in keywords if name not in KEYWORDS]:
            raise InputError(
                f"There is no keyword {listing(unknown)}. Use {listing(KEYWORDS, 20)}."
            )
        given = {"formula": formula, **keywords}
        checked = {
            name: _checked(name, value) for name, value in given.items() if value is not None
        }
        return cls(str(model).lower(), **checked)

    @property
    def entry(self) -> Model:
        """The model's row of the catalog."""
        return MODELS[self.model]

    @property
    def keywords(self) -> dict[str, Any]:
        """Those that differ from their default, as `fit` and `Spec.of` take them."""
        values = {name: getattr(self, name) for name in self.given if name != "formula"}
        return {
            name: value.table if isinstance(value, FrozenTable) else value
            for name, value in values.items()
        }

    @property
    def given(self) -> list[str]:
        """The names of the formula and the keywords that differ from their default."""
        return [name for name, default in _DEFAULTS.items() if getattr(self, name) is not default]

    def but(self, **changes: Any) -> Self:
        arguments = {"model": self.model, "formula": self.formula, **self.keywords, **changes}
        return replace(self.of(**arguments), centred=self.centred)

    def taken(self, model: str | None = None) -> Self:
        """As much of this as a model takes, by default its own."""
        entry = MODELS[model or self.model]
        dropped = {name: _DEFAULTS[name] for name in self.given if not self._is_taken(name, entry)}
        if entry.needs_formula:
            dropped["formula"] = self.formula or "1"
            if not entry.allows_step:
                dropped["formula"] = _without_step(dropped["formula"])
        return replace(self, model=entry.name, **dropped)

    def _is_taken(self, name: str, entry: Model) -> bool:
        return entry.takes("weights" if name == "clusters" and self.weights else name)

    def facet_terms(self, data: Responses) -> list[tuple[str, Term]]:
        """Each facet that shifts difficulty, with the item terms that it crosses, if any."""
        terms: list[tuple[str, Term]] = []
        for text in data.facet_names if self.facets is None else self.facets:
            is_name = text in data.facet_names or not any(sign in text for sign in ":+*")
            for term in [(text,)] if is_name else parse_formula(text).terms:
                facet = next((name for name in term if name in data.facet_names), term[0])
                terms.append((facet, tuple(name for name in term if name != facet)))
        return list(dict.fromkeys(terms))

    def facets_of(self, data: Responses) -> tuple[str, ...]:
        """The facets whose levels get a severity. Levels that are traits have means instead."""
        names = dict.fromkeys(name for name, _ in self.facet_terms(data))
        return tuple(name for name in names if (name,) != self.dimensions)

    @property
    def is_conditional(self) -> bool:
        return self.method == "cml"

    @property
    def conflict(self) -> str | None:
        """Why two of the keywords do not go together, if two do not."""
        used = {name for name in self.given if getattr(self, name)}
        used -= {"clusters"} if self.weights else set()
        for (one, other), reason in APART.items():
            if one in used and other in used:
                second = 'method="cml"' if other == "method" else f"{other}="
                return f"{one}= does not go with {second}. {reason} Leave one out."
        return None

    @property
    def has_residuals(self) -> bool:
        """By default DIF by item brings them, as it would take up whatever the formula misses."""
        if self.item_residuals is None and self.dif is not None and self.entry.needs_formula:
            return "item" in parse_formula(self.dif).factors
        return bool(self.item_residuals)

    @property
    def residual_variable(self) -> str | None:
        """What each item has a random effect of, if that is stated."""
        named = self.item_residuals
        return named if isinstance(named, str) and named != "item" else None

    def parts(self, data: Responses) -> list[str]:
        """The keywords that add something to the model of these data."""
        used = {name for name in self.given if getattr(self, name)} - {"design"}
        used |= {"facets"} if self.facets_of(data) else set()
        used |= {"item_residuals"} if self.has_residuals else set()
        return [name for name in KEYWORDS if name in used]

    def check(self, data: Responses) -> None:
        """Refuse data that the model does not suit, and a keyword that it does not take."""
        if reason := self.entry.unsuitable(data):
            raise InputError(f"The model '{self.model}' does not suit these data. {reason}")
        for name in (given := self.given):
            if not self._is_taken(name, self.entry) and getattr(self, name) not in (False, ()):
                what = "no formula" if name == "formula" else f"no {name}="
                takers = listing(TAKEN_BY[name], len(MODELS))
                raise InputError(
                    f"'{self.model}' takes {what}. Leave it out, or use one of {takers}."
                )
        if len(given) > 1 and (reason := self.conflict):
            raise InputError(reason)

    def why_unsupported(self, analysis: str, data: Responses | None = None) -> str | None:
        """Why an analysis of the catalog does not take a fit of this, if it does not."""
        support, label = SUPPORTS[analysis], self.entry.label
        if self.model not in support.models:
            return support.otherwise.format(label if label.isupper() else f"{label} model")
        used = [f"{name}=" for name in support.not_with if getattr(self, name) and name != "facets"]
        if self.residual_variable and "dif" in support.not_with:
            used.append("item residuals by a variable")
        if data is not None and "facets" in support.not_with:
            used[:0] = [f"the facet '{name}'" for name in data.facet_names]
        if not used:
            return None
        return f"{support.title} does not allow for {' or '.join(used)}. {support.cure}"

    def require(self, analysis: str, data: Responses | None = None) -> None:
        if reason := self.why_unsupported(analysis, data):
            raise InputError(reason)

    def __repr__(self) -> str:
        given = "".join(f", {name}={getattr(self, name)!r}" for name in self.given)
        return f"Spec({self.model!r}{given}{', centred=True' * self.centred})"


_DEFAULTS: dict[str, Any] = {each.name: each.default for each in fields(Spec)[1:-1]}
KEYWORDS = tuple(_DEFAULTS)[1:]


def _checked(name: str, value: Any) -> Any:
    match name, value:
        case "formula" | "persons" | "dif" | "person_by_item" | "slopes", _:
            parse_formula(value)
            return value
        case "design" | "anchors", pd.DataFrame():
            return FrozenTable(value)
        case "item_residuals", bool() | np.bool_() | 0 | 1:
            return bool(value)
        case "facets" | "variances" | "dimensions", str():
            return (_without_random_term(value),)
        case "facets" | "variances", list() | tuple():
            return tuple(dict.fromkeys(value))
        case "dimensions", list() | tuple() | pd.Index():
            return tuple(dict.fromkeys(map(str, value))) or None
        case "random_weights" | "item_residuals" | "testlets" | "clusters" | "weights", str():
            return _without_random_term(value)
        case "method", str() if value.lower() in ("mml", "cml"):
            return "cml" if value.lower() == "cml" else None
    wanted = {
        "design": "a DataFrame indexed by item and step, such as any fit's .design",
        "anchors": "rows of a .steps table: item, step and difficulty",
        "item_residuals": "True, False or the name of a person variable, a facet or a predictor",
        "variances": "a person variable's name, a list of them, or ()",
        "facets": "a facet's name, a list of them, or ()",
        "random_weights": "the name of one item property",
        "dimensions": "the name of an item property or a facet, or a list of 0/1 columns",
        "testlets": "the name of one item property",
        "clusters": "the name of one person variable",
        "weights": "the name of one person variable",
        "method": "'mml' or 'cml'",
    }
    raise InputError(f"{name}= needs {wanted[name]}, not {value!r:.60}.")


def _without_random_term(name: str) -> str:
    if name.startswith("(") and "|" in name:
        parse_formula(name)
    return name


def _without_step(formula: str) -> str:
    parsed = parse_formula(formula)
    if STEP not in parsed.factors:
        return formula
    terms: dict[frozenset[str], tuple[str, ...]] = {}
    for term in parsed.terms:
        if rest := tuple(factor for factor in term if factor != STEP):
            terms.setdefault(frozenset(rest), rest)
    return str(Formula(tuple(terms.values()), parsed.intercept))
