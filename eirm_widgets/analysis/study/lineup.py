"""Every model that suits some data, fitted to one Q-matrix and formula."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from eirm_widgets.analysis.edits import renamed_formula
from eirm_widgets.analysis.study.person_edits import same_persons
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.catalog import MODELS, free_model
from eirm_widgets.models.design.formula import RESERVED, Formula, parse_formula
from eirm_widgets.models.design.identification import identified_formula
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

STEP = "step"

#: A model's fit, or the reason why it has none.
Outcome = Fit | InputError
#: Keywords of `fit`, such as `item_residuals`.
Keywords = Mapping[str, Any]

# About as much arithmetic as can be done between a click and its answer.
_SHORT_WORK = 5e7
# A fit with item residuals takes about this many plain ones.
_RESIDUAL_WORK = 10
# Each scattered blank is visited again in every pass over the persons.
_BLANK_WORK = 2000


def offered_models() -> list[str]:
    """The models that need no more than a formula."""
    return [name for name, model in MODELS.items() if not model.needs_design]


def offered(model: str) -> str:
    if model not in offered_models():
        raise InputError(
            f"A study cannot fit the model '{model}'. "
            f"Choose one of {listing(offered_models(), most=len(MODELS))}."
        )
    return model


def why_unsuitable(model: str, data: Responses) -> str | None:
    """Why a model cannot be fitted to these data, or would only repeat a simpler one."""
    entry = MODELS[model]
    if reason := entry.unsuitable(data):
        return reason
    if reference_model(data) == "rasch" and model not in ("rasch", "lltm", "2pl", "3pl"):
        same = "2PL" if entry.has_slopes else "LLTM" if entry.needs_formula else "Rasch model"
        return f"With two categories there is one step, so it is the same as the {same}."
    return None


def suitable_models(data: Responses) -> list[str]:
    return [name for name in offered_models() if why_unsuitable(name, data) is None]


def quick_models(data: Responses) -> list[str]:
    """The suitable models that are worth fitting unasked: those without slopes."""
    return [name for name in suitable_models(data) if not MODELS[name].has_slopes]


def reference_model(data: Responses) -> str | None:
    """The model with free steps. Unordered options have no steps."""
    return free_model(data) if data.keys is None else None


def starting_formula(data: Responses) -> tuple[str, list[str]]:
    """The published formula or else the identified properties, and those left out."""
    if data.published_formula and not unknown_factors(data, data.published_formula):
        return data.published_formula, []
    formula, left_out = identified_formula(data)
    return str(formula), left_out


def starting_model(data: Responses, formula: str) -> str:
    """The explanatory model that uses all of the formula, or the free one if there is none."""
    parsed = parse_formula(formula)
    if (free := reference_model(data)) is None:
        return "nested_2pl"
    if not parsed.terms:
        return free
    if free == "rasch":
        return "lltm"
    return "lrsm" if STEP in parsed.factors else "lpcm"


def unknown_factors(data: Responses, formula: str) -> set[str]:
    return set(parse_formula(formula).factors) - {*data.property_names, *RESERVED}


def formula_for(model: str, formula: str | None) -> str | None:
    """The part of a formula that a model takes: none, all, or all but its crossings with step."""
    if not MODELS[model].needs_formula:
        return None
    parsed = parse_formula(formula or "1")
    if MODELS[model].allows_step or STEP not in parsed.factors:
        return formula or "1"
    terms: dict[frozenset[str], tuple[str, ...]] = {}
    for term in parsed.terms:
        if rest := tuple(factor for factor in term if factor != STEP):
            terms.setdefault(frozenset(rest), rest)
    return str(Formula(tuple(terms.values()), parsed.intercept))


def keywords_for(model: str, keywords: Keywords) -> dict[str, Any]:
    """The keywords that a model takes."""
    return {name: value for name, value in keywords.items() if MODELS[model].takes(name)}


def keywords_of(fitted: Fit) -> dict[str, Any]:
    """The keywords that repeat a fit."""
    return dict(fitted.spec.keywords)


def suitable_keywords(data: Responses, keywords: Keywords) -> dict[str, Any]:
    """The keywords that name only what these data have."""
    known = {*data.persons.columns, *data.property_names, *data.facet_names, *RESERVED}
    return {
        name: value
        for name, value in keywords.items()
        if named_by(name, value) <= (set(data.item_names) if name == "anchors" else known)
        and (name != "facets" or data.facet_names)
    }


def renamed_keywords(keywords: Keywords, name: str, new_name: str) -> dict[str, Any]:
    """The keywords once a property has a new name."""
    renamed = dict(keywords)
    if keywords.get("random_weights") == name:
        renamed["random_weights"] = new_name
    if name in (dif := parse_formula(keywords.get("dif", "1"))).factors:
        renamed["dif"] = str(renamed_formula(dif, name, new_name))
    return renamed


def named_by(keyword: str, value: Any) -> set[str]:
    """The variables, properties, facets or items that a keyword's value names."""
    if keyword in ("persons", "dif"):
        return set(parse_formula(value).factors)
    if keyword == "anchors":
        table = value if "item" in value.columns else value.reset_index()
        return set(map(str, table.get("item", ())))
    if isinstance(value, str):
        return {value}
    return set(value) if keyword == "facets" else set()


def same_keywords(first: Keywords, second: Keywords) -> bool:
    return first.keys() == second.keys() and all(
        value.equals(second[name]) if isinstance(value, pd.DataFrame) else value == second[name]
        for name, value in first.items()
    )


def fits_are_short(data: Responses, item_residuals: bool = False, **keywords: Any) -> bool:
    """Whether to expect a fit without slopes at once. Judged by size, so alike on every run."""
    if "random_weights" in keywords:
        return False
    steps = int(data.max_scores.sum())
    if "dif" in keywords:
        steps *= 2
    for name in data.facet_names:
        steps *= len(data.facet_values(name).categories)
    apart = data.facet_names or keywords.keys() & {"persons", "dif"}
    n_answers = data.coded.tally.n_answers
    n_listed = min(n_answers, data.n_rows * len(data.item_names) - n_answers)
    n_groups = data.n_persons if apart else min(data.n_persons, steps + n_listed)
    work = steps**2 * (steps + n_groups) + _BLANK_WORK * n_listed
    return work * (_RESIDUAL_WORK if item_residuals else 1) <= _SHORT_WORK


@dataclass(frozen=True, eq=False)
class Job:
    """One call of `fit`."""

    data: Responses
    model: str
    formula: str | None
    keywords: Keywords

    @classmethod
    def of(cls, data: Responses, model: str, formula: str | None, keywords: Keywords) -> "Job":
        """The job with as much of a formula and keywords as the model takes."""
        return cls(data, model, formula_for(model, formula), keywords_for(model, keywords))

    @property
    def has_slopes(self) -> bool:
        return MODELS[self.model].has_slopes

    @property
    def is_short(self) -> bool:
        return not self.has_slopes and fits_are_short(self.data, **self.keywords)

    def run(self) -> Outcome:
        try:
            return fit(self.data, self.model, self.formula, **self.keywords)
        except InputError as error:
            return error

    def repeats(self, other: "Job") -> bool:
        """Whether the other job's outcome is this one's too."""
        if (self.model, self.formula) != (other.model, other.formula):
            return False
        if not same_keywords(self.keywords, other.keywords):
            return False
        if self.data is other.data:
            return True
        return not self._reads_properties and _differ_in_properties_only(self.data, other.data)

    @property
    def _reads_properties(self) -> bool:
        if self.formula is not None or "random_weights" in self.keywords:
            return True
        terms = parse_formula(self.keywords["dif"]).terms if "dif" in self.keywords else ()
        return any("item" not in term for term in terms)


def _differ_in_properties_only(first: Responses, second: Responses) -> bool:
    # `with_items` shares the coded answers, but may bring another key.
    keys = [None if data.keys is None else data.keys.tolist() for data in (first, second)]
    return first.coded is second.coded and keys[0] == keys[1] and same_persons(first, second)
