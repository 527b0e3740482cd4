"""The selector's controls for the keywords of `fit`, which make one panel."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from eirm_widgets.analysis.study import extensions, person_edits
from eirm_widgets.analysis.study.person_edits import is_numeric
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError
from eirm_widgets.models.design.formula import Formula, Term, parse_formula
from eirm_widgets.models.spec import STEP
from eirm_widgets.widgets.controls.selector_menus import choose, data_menus, pick
from eirm_widgets.widgets.controls.selector_persons import EDITS, variable_form
from eirm_widgets.widgets.controls.selector_tables import group_variances
from eirm_widgets.widgets.state.control_names import widget_message
from eirm_widgets.widgets.state.study import Study

EXTENSIONS = (
    "persons", "dif", "item_effects", "variances", "clusters", "weights", "recode", "facets",
    "person_by_item", "dimensions", "testlets", "random_weights", "explained_slopes", "method",
    "anchors",
)  # fmt: skip
#: The controls that are not named after their keyword, as the bar has "residuals" and "slopes".
_KEYWORDS = {"item_effects": "item_residuals", "explained_slopes": "slopes"}
_MENUS = (
    "item_effects", "clusters", "weights", "dimensions", "testlets", "random_weights",
    "explained_slopes", "method",
)  # fmt: skip
GROUPS, SLOPE = "groups", "slope"

Control = dict[str, Any]


class ExtensionControls:
    """The browser picks names from lists, and formulas are built here with those names quoted."""

    def __init__(self, study: Study, redraw: Callable[[], None]) -> None:
        self._study, self._redraw = study, redraw
        self._examined: Responses | None = None
        #: The variable whose form is open, and why its last edit was refused.
        self._shown = self._refusal = ""

    def operations(self) -> Mapping[str, Callable[..., object]]:
        study = self._study
        return {
            "persons": self._set_person_term,
            "dif": self._set_dif,
            "variances": self._set_variance,
            "show_variable": self._show_variable,
            "recode": self._edit_variable,
            "undo": study.undo,
            "facets": self._set_facet,
            "person_by_item": self._set_predictor_term,
            **{name: partial(choose, study, _KEYWORDS.get(name, name)) for name in _MENUS},
            "anchors": lambda: study.set_trait("anchors", None),
        }

    def content(self, wanted: Collection[str]) -> dict[str, Control]:
        """The controls for which the data have something to offer, or that are in force."""
        study, spec, controls = self._study, self._study.spec, {}
        for name in filter(wanted.__contains__, EXTENSIONS):
            self._examine_persons()
            keyword = _KEYWORDS.get(name, name)
            if not (
                shown := self._menu(keyword) if name in _MENUS else getattr(self, f"_{name}")()
            ):
                continue
            if study.has_trait(keyword):
                reason = extensions.why_excluded(keyword, spec)
                shown = {"on": getattr(study, keyword) is not None, **shown, "excluded": reason}
            controls[name] = shown
        return controls

    def _menu(self, keyword: str) -> Control | None:
        study, data = self._study, self._study.data
        if keyword == "item_residuals":
            names = [*self._usable, *data.facet_names, *data.predictor_names]
            by_default = study.item_residuals is True and study.fit.shifts.random
            return pick(study, keyword, names, "the DIF groups" if by_default else "nothing")
        if keyword in self._sampling:
            return pick(study, keyword, self._sampling[keyword])
        return data_menus(study, keyword)

    def _examine_persons(self) -> None:
        # Most edits leave the persons alone, and there may be a million of them.
        data = self._study.data
        if self._examined is None or not self._examined.same_persons(data):
            persons = data.persons
            self._variables = extensions.person_variables(data)
            self._usable = [name for name, why in self._variables.items() if why is None]
            self._groupings = extensions.grouping_variables(data)
            self._sampling = {
                "clusters": extensions.cluster_variables(data),
                "weights": extensions.weight_variables(data),
            }
            self._uses = {name: _uses(persons[name]) for name in self._variables}
            self._numeric = {name for name in self._variables if is_numeric(persons[name])}
            self._forms: dict[str, Control] = {}
            self._refusal = ""
        self._examined = data

    def _use_in_force(self, name: str) -> str | None:
        """Which of a variable's tick boxes its present coding stands for."""
        uses = self._uses.get(name, [None])
        return uses[0] if len(uses) == 1 else SLOPE if name in self._numeric else GROUPS

    def _persons(self) -> Control | None:
        used = _terms(self._study.persons)
        boxes = [
            {
                "factors": [name],
                "use": use,
                "choice": len(self._uses[name]) > 1,
                "on": (name,) in used and use == self._use_in_force(name),
                "unusable": why,
            }
            for name, why in self._variables.items()
            for use in ([self._use_in_force(name)] if why else self._uses[name])
        ]
        others = [term for term in used if len(term) > 1 or term[0] not in self._variables]
        boxes += [{"factors": list(term), "on": True, "unusable": None} for term in others]
        return {"boxes": boxes} if boxes else None

    def _dif(self) -> Control | None:
        study = self._study
        if not (self._variables or study.dif):
            return None
        data, terms = study.data, _terms(study.dif)
        kinds = ["item", *data.property_names, *_steps(data), *data.facet_names]
        pairs = [(a, b) for a in self._usable for b in kinds if [{a, b}] == [*map(set, terms)]]
        group, by = pairs[0] if pairs else ("", "item")
        groups = [
            {"name": name, "use": use, "on": name == group and use == self._use_in_force(name)}
            for name in self._usable
            for use in self._uses[name]
        ]
        # Python can set a formula that two menus cannot show.
        other = None if pairs else study.dif
        return {"groups": groups, "kinds": kinds, "group": group, "by": by, "other": other}

    def _variances(self) -> Control | None:
        study, used = self._study, self.variance_groups()
        names = [name for name in self._groupings if self._uses[name] != [SLOPE]]
        boxes = [{"factors": [name], "on": name in used} for name in dict.fromkeys([*names, *used])]
        estimate = None if study.stale else group_variances(study.fit)
        return (
            {"boxes": boxes, "on": bool(study.variances), "estimate": estimate} if boxes else None
        )

    def variance_groups(self) -> tuple[str, ...]:
        """By default the fit decides, from the DIF groups and their sizes."""
        study, strata = self._study, self._study.fit.strata
        if study.variances is not None:
            return study.variances
        named = {name for term in _terms(study.dif) for name in term}
        return tuple(name for name in (strata.variables if strata else ()) if name in named)

    def _set_variance(self, factors: Sequence[str], on: bool) -> None:
        study = self._study
        names = (*(name for name in self.variance_groups() if name not in factors), *factors[:on])
        study.variances = names if names or study.dif else None

    def _recode(self) -> Control | None:
        if not self._variables:
            return None
        name = self._shown if self._shown in self._variables else ""
        if name and name not in self._forms:
            self._forms[name] = variable_form(self._study.data, name)
        return {
            "names": list(self._variables),
            "name": name,
            "variable": self._forms.get(name),
            "refusal": self._refusal,
            "canUndo": bool(name and self._study.history.past),
        }

    def _facets(self) -> Control | None:
        data, used = self._study.data, self._facet_terms()
        offered = [
            (name, *crossed)
            for name in data.facet_names
            if (name,) != self._study.dimensions
            for crossed in [(), ("item",), *zip(_steps(data))]
        ]
        boxes = _boxes(offered, used)
        return {"boxes": boxes, "on": bool(used)} if boxes else None

    def _person_by_item(self) -> Control | None:
        data = self._study.data
        crossings = [(), *zip([*data.property_names, *_steps(data), *self._usable])]
        used = _terms(self._study.person_by_item)
        # A predictor's interactions are on offer once it is in the model.
        offered = [
            (name, *crossed)
            for name in data.predictor_names
            for crossed in (crossings if (name,) in used else [()])
        ]
        boxes = _boxes(offered, used)
        return {"boxes": boxes} if boxes else None

    def _set_predictor_term(self, factors: Sequence[str], on: bool) -> None:
        terms = _switched(_terms(self._study.person_by_item), factors, on)
        self._study.person_by_item = str(Formula(terms)) if terms else None

    def _anchors(self) -> Control | None:
        anchors = self._study.anchors
        return None if anchors is None else {"steps": len(anchors)}

    def _facet_terms(self) -> tuple[Term, ...]:
        """A facet that is crossed with something has its severities too."""
        spec, data = self._study.spec, self._study.data
        crossed = ((name, *others) for name, others in spec.facet_terms(data) if others)
        return (*zip(spec.facets_of(data)), *crossed)

    def _set_person_term(self, factors: Sequence[str], on: bool, use: str | None = None) -> None:
        terms = [term for term in _terms(self._study.persons) if set(term) != set(factors)]
        with self._study.hold_trait_notifications():
            if on:
                self._code_for(factors[0], use)
                terms.append(tuple(factors))
            self._study.persons = str(Formula(tuple(terms))) if terms else None

    def _set_dif(self, group: str, by: str, use: str | None = None) -> None:
        with self._study.hold_trait_notifications():
            self._code_for(group, use)
            before, self._study.dif = (
                self._study.dif,
                str(Formula(((group, by),))) if group else None,
            )
            # What was chosen for one DIF group says nothing of the next.
            named = {name for term in _terms(before) for name in term}
            if group not in named and named.issuperset(self._study.variances or ()):
                self._study.variances = None

    def _code_for(self, name: str, use: str | None) -> None:
        edits = {GROUPS: person_edits.make_categorical, SLOPE: person_edits.make_numeric}
        if use is not None:
            self._study.edit_persons(edits[use], name)

    def _show_variable(self, name: str) -> None:
        self._shown, self._refusal = name, ""
        self._redraw()

    def _edit_variable(self, edit: str, name: str, **arguments: Any) -> None:
        # The form covers the status line, so it tells of a refusal itself.
        try:
            self._study.edit_persons(EDITS[edit], name, **arguments)
            self._refusal = ""
        except InputError as error:
            self._refusal = widget_message(error)
        self._redraw()

    def _set_facet(self, factors: Sequence[str], on: bool) -> None:
        offered, terms = self._study.data.facet_names, _switched(self._facet_terms(), factors, on)
        alone = tuple(name for name in offered if (name,) in terms)
        crossed = [
            str(Formula((term,)))
            for term in terms
            if term[1:] and term[0] in (*alone, *factors[:on])
        ]
        self._study.facets = None if alone == offered and not crossed else (*alone, *crossed)


def _steps(data: Responses) -> list[str]:
    return [STEP] * bool(data.max_scores.max() > 1)


def _boxes(offered: Sequence[Term], used: Sequence[Term]) -> list[Control]:
    """One for each term, and for each other that Python has set."""
    terms = {frozenset(term): term for term in (*offered, *used)}
    ticked = set(map(frozenset, used))
    return [{"factors": list(term), "on": key in ticked} for key, term in terms.items()]


def _switched(terms: Sequence[Term], factors: Sequence[str], on: bool) -> tuple[Term, ...]:
    return (*(term for term in terms if set(term) != set(factors)), *[tuple(factors)] * on)


def _uses(column: pd.Series) -> list[str | None]:
    """The ways to enter a variable. Where its codes leave that open, the user must pick one."""
    if extensions.may_be_group_codes(column):
        return [GROUPS, SLOPE]
    if not is_numeric(column):
        return [None]
    return [GROUPS] if column.nunique() == 2 else [SLOPE]


def _terms(formula: str | None) -> tuple[Term, ...]:
    return parse_formula(formula).terms if formula else ()
