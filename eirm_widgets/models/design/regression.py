"""The regression of θ on person variables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.optimize.limits import can_rise, null_space
from eirm_widgets.core.runs import distinct
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.design.columns import Block, Column, Factor, code_formula
from eirm_widgets.models.design.formula import Formula, Term
from eirm_widgets.models.design.identification import identified_basis
from eirm_widgets.models.design.item_designs import Design


@dataclass(frozen=True)
class PersonCoding:
    """Terms of person variables, coded for new data just as for the data that were fitted."""

    formula: Formula
    levels: dict[str, tuple[str, ...] | None]

    @classmethod
    def of(cls, data: Responses, terms: tuple[Term, ...]) -> "PersonCoding":
        formula = Formula(terms)
        return cls(formula, {name: _levels(_variable(data, name)) for name in formula.factors})

    def code(self, data: Responses) -> Block:
        """A row per person. The first column is the intercept."""
        return code_formula(self.formula, data.n_persons, partial(self._factor, data))

    def _factor(self, data: Responses, name: str) -> Factor:
        column, levels = _variable(data, name), self.levels[name]
        if levels is None:
            values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
            odd, cure = ~np.isfinite(values), "Give a finite number."
        else:
            codes, seen = pd.factorize(column)
            values = level_codes(seen, levels)[codes]
            odd, cure = values < 0, f"The fit knows {listing(levels)}."
        if odd.any():
            raise InputError(f"'{name}' has the value {listing(column[odd].unique())}. {cure}")
        return Factor(values, levels)


@dataclass(frozen=True)
class Regression:
    coding: PersonCoding
    #: Whether the mean of θ is free. Otherwise it is 0 where every column is.
    has_intercept: bool
    columns: list[Column]
    #: The columns, made orthogonal and of unit size [person, coordinate], and the way back.
    covariates: Floats
    to_effects: Floats

    def weights(self, data: Responses) -> Floats:
        return self.coding.code(data).weights[:, not self.has_intercept :]


def regression(data: Responses, terms: tuple[Term, ...], has_intercept: bool) -> Regression:
    coding = PersonCoding.of(data, terms)
    block = coding.code(data)
    columns = [column._replace(kind="person") for column in block.columns]
    answered = has_answers(data)
    # The items hold an intercept even where θ does not, so nothing may be aliased with one.
    identified_basis(Design(block.weights[answered], lambda: columns), rows="person")
    _check_finite(data, block.weights, columns, answered)
    kept = slice(not has_intercept, None)
    basis = identified_basis(Design(block.weights[answered, kept], lambda: columns[kept]))
    to_effects = basis.to_effects * np.sqrt(answered.sum())
    return Regression(
        coding, has_intercept, columns[kept], block.weights[:, kept] @ to_effects, to_effects
    )


def _check_finite(data: Responses, weights: Floats, columns: list[Column], answered: Flags) -> None:
    """Refuse person terms that can set apart those whose answers are all at one end."""
    up, down = (np.bincount(data.person_of_row, side) > 0 for side in sides(data))
    scaled = weights / np.abs(weights).max(axis=0)
    slack = null_space(scaled[up & down], np.eye(len(columns)))
    if not slack.size:
        return
    extreme = answered & (up != down)
    moves = np.where(up[extreme], 1, -1)[:, None] * scaled[extreme] @ slack
    members, kinds = distinct(*moves.T)
    if (apart := can_rise(moves[members])[kinds]).any():
        loose = np.abs(slack).max(axis=1) > 1e-6
        names = [column.name for column, free in zip(columns, loose, strict=True) if free]
        if names := [name for name in names if name != "Intercept"]:
            raise InputError(
                f"No finite estimate exists for {listing(names)}: that sets apart the persons "
                f"{listing(data.persons.index[extreme][apart], 5)}, whose answers are all at one "
                "end of the scale. Merge that level with another, or leave the term out."
            )


def level_codes(seen: Iterable[object], levels: Sequence[str]) -> Ints:
    """Where each value is among the fitted levels, or −1."""
    places = {level: place for place, level in enumerate(levels)}
    return np.array([places.get(str(value), -1) for value in seen], np.int64)


def sides(data: Responses) -> tuple[Flags, Flags]:
    """Which rows have an answer above the lowest score, and which have one below the top."""
    answers = data.coded.answers
    scores = np.arange(answers.n_categories)
    if data.keys is None:
        below = answers.sum_by_row((scores < data.max_scores[:, None]).astype(float))
        return answers.tally.totals > 0, below > 0
    wrong = answers.sum_by_row((scores != data.keys[:, None]).astype(float))
    return np.ones(answers.n_rows, bool), wrong > 0


def has_answers(data: Responses) -> Flags:
    return np.bincount(data.person_of_row, data.coded.tally.n_answered) > 0


def _variable(data: Responses, name: str) -> pd.Series:
    persons = data.persons
    if name not in persons.columns or name in ("item", "step"):
        known = listing(persons.columns, 20)
        raise InputError(
            f"'{name}' is not a person variable. "
            + (f"The person variables are {known}." if known else "Give Responses persons=.")
        )
    column = data.person_values(name)
    if (absent := column.isna()).any():
        raise InputError(
            f"'{name}' has no value for {absent.sum():,} of the persons: "
            f"{listing(persons.index[absent], 5)}. Fill it in, give them a level of their own, or "
            "leave them out of the data."
        )
    return column.infer_objects()


def _levels(column: pd.Series) -> tuple[str, ...] | None:
    if column.dtype.kind in "biuf":
        return None
    values = pd.Categorical(column)
    names = values.categories.tolist()
    return tuple(str(names[code]) for code in np.flatnonzero(np.bincount(values.codes)))
