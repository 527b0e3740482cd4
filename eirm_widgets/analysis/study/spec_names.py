"""The names that a `Spec`'s keywords use, and what becomes of them when the data change."""

from typing import Any

import pandas as pd

from eirm_widgets.analysis.edits import renamed_formula
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.design.formula import RESERVED, parse_formula
from eirm_widgets.models.spec import Spec

#: The keywords whose text is a formula. Any other's text is one name.
_FORMULAS = ("persons", "dif")


def names_in(spec: Spec) -> set[str]:
    """The person variables, properties and facets that the keywords name."""
    return {name for keyword in spec.keywords.items() for name in _variables(*keyword)}


def suited_to(spec: Spec, data: Responses) -> Spec:
    """Without the keywords that name something which these data lack."""
    known = {*data.persons.columns, *data.property_names, *data.facet_names, *RESERVED}
    unsuited = [
        keyword
        for keyword, value in spec.keywords.items()
        if not (_variables(keyword, value) <= known and _items(value) <= set(data.item_names))
        or (keyword == "facets" and not data.facet_names)
    ]
    return spec.but(**dict.fromkeys(unsuited))


def with_property_renamed(spec: Spec, name: str, new_name: str) -> Spec:
    """With the new name in the keywords. The edit itself rewrites the formula."""
    if spec.random_weights == name:
        spec = spec.but(random_weights=new_name)
    if name in (dif := parse_formula(spec.dif or "1")).factors:
        spec = spec.but(dif=str(renamed_formula(dif, name, new_name)))
    return spec


def _variables(keyword: str, value: Any) -> set[str]:
    if isinstance(value, str):
        return set(parse_formula(value).factors) if keyword in _FORMULAS else {value}
    return set(value) if isinstance(value, tuple) else set()


def _items(value: Any) -> set[str]:
    if not isinstance(value, pd.DataFrame):
        return set()
    return set(map(str, value.get("item", value.index.to_frame().get("item", ()))))
