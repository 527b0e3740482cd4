"""Shifts in difficulty that depend on who answers (DIF) or on who marks (facets)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.optimize.linear import Matrix, as_matrix, block_diagonal, dense
from eirm_widgets.core.runs import distinct, starts
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import Cure, InputError, listing
from eirm_widgets.models.design.columns import Block, Column, code_formula, item_factor
from eirm_widgets.models.design.formula import RESERVED, Formula, Term, parse_formula
from eirm_widgets.models.design.regression import PersonCoding, level_codes, sides

MOST_DIF_GROUPS = 50
#: With up to so many groups, the items' random effects of each are correlated.
MOST_CORRELATED = 4


@dataclass(frozen=True)
class Shift:
    """One effect for each pair of a feature of the answer's row and a weight of its item."""

    #: For any data: each row's class, and the classes' features [class, feature].
    features: Callable[[Responses], tuple[Ints, Matrix]]
    #: Items of one kind have the same weights [kind, weight].
    item_kinds: Ints
    kind_weights: Matrix
    #: Which pairs have an effect, their labels, and how free parameters make them.
    present: Flags
    columns: list[Column]
    constraint: Matrix
    #: The facet, or the person variables of DIF.
    variables: Term
    #: The item properties that the weights code, if any.
    properties: Term = ()

    @property
    def item_weights(self) -> Matrix:
        return self.kind_weights[self.item_kinds]

    def weights(self, features: Matrix, classes: Ints, items: Ints) -> Matrix:
        """The effects' weights in the shift of each pair of a class and an item."""
        from scipy import sparse

        pairs = sparse.kron(sparse.csr_array(features), sparse.csr_array(self.kind_weights), "csr")
        cells = classes * self.kind_weights.shape[0] + self.item_kinds[items]
        return pairs[cells] if self.present.all() else pairs[cells][:, np.flatnonzero(self.present)]

    def table(self, features: Matrix, effects: Floats) -> Floats:
        """How much harder each kind of item is for each class."""
        pairs = np.zeros(self.present.shape)
        pairs[self.present] = effects
        return (features @ pairs) @ self.kind_weights.T


@dataclass(frozen=True)
class RandomShift:
    """Each item's own effects of a person variable or a facet, which are residuals."""

    features: Callable[[Responses], tuple[Ints, Matrix]]
    labels: tuple[str, ...]
    variables: Term
    #: Few items cannot give many groups a covariance matrix, so then all share one variance.
    independent: bool

    @classmethod
    def of(cls, data: Responses, who: Term) -> "RandomShift":
        if who[0] in data.facet_names:
            shift = facet_shift(data, who[0])
            names, coded = [column.name for column in shift.columns], shift.features
        else:
            coding = PersonCoding.of(data, (who,))
            block = coding.code(data)
            names = [f"{':'.join(who)}[reference]", *(column.name for column in block.columns[1:])]
            coded = partial(_with_reference, partial(_dif_features, coding, data, block))
        if coded(data)[1].shape[0] > MOST_DIF_GROUPS:
            raise InputError(
                f"'{':'.join(who)}' makes more than {MOST_DIF_GROUPS} groups, which is too many "
                "for item residuals."
            )
        first = int(len(names) <= MOST_CORRELATED)
        return cls(partial(_from_column, coded, first), tuple(names[first:]), who, not first)


def _with_reference(
    coded: Callable[[Responses], tuple[Ints, Floats]], data: Responses
) -> tuple[Ints, Floats]:
    of_row, features = coded(data)
    return of_row, np.column_stack([~features.any(axis=1), features])


def _from_column(
    coded: Callable[[Responses], tuple[Ints, Matrix]], first: int, data: Responses
) -> tuple[Ints, Floats]:
    of_row, features = coded(data)
    return of_row, dense(features)[:, first:]


class Classes:
    """The rows of some data, sorted into classes that every shift treats alike."""

    def __init__(self, shifts: "Shifts", data: Responses) -> None:
        self.shifts = shifts.terms
        coded = [shift.features(data) for shift in shifts.terms]
        coded += [shift.features(data) for shift in shifts.random]
        members, self.of_row = np.zeros(1, np.int64), np.zeros(data.n_rows, np.int64)
        if coded:
            members, self.of_row = distinct(*(of_row for of_row, _ in coded))
        self.size, fixed, random = (
            len(members),
            coded[: len(self.shifts)],
            coded[len(self.shifts) :],
        )
        #: For each shift: its features, and its own class of each joint one.
        self.features = [features for _, features in fixed]
        self.within = [of_row[members] for of_row, _ in fixed]
        #: Of all the random shifts [class, feature].
        self.random_features = np.hstack(
            [np.empty((self.size, 0)), *(features[of_row[members]] for of_row, features in random)]
        )

    def among(self, fitted: "Classes") -> Ints:
        """Which of the fitted data's classes each of these is, or −1."""
        places = {key: place for place, key in enumerate(fitted._keys())}
        return np.array([places.get(key, -1) for key in self._keys()])

    def _keys(self) -> list[bytes]:
        # A facet's classes are its levels in any data. A group is known by its features.
        columns = [
            within[:, None]
            if shift.columns and shift.columns[0].kind == "facet"
            else features[within]
            for shift, features, within in zip(self.shifts, self.features, self.within, strict=True)
        ]
        return [row.tobytes() for row in np.hstack([*columns, self.random_features]) + 0.0]

    def weights(self, classes: Ints, items: Ints) -> Matrix:
        """The weights of all the shifts' effects, for each pair of a class and an item."""
        from scipy import sparse

        parts = zip(self.shifts, self.features, self.within, strict=True)
        weights = [
            shift.weights(features, within[classes], items) for shift, features, within in parts
        ]
        return (
            weights[0]
            if len(weights) == 1
            else sparse.hstack([sparse.csr_array((len(items), 0)), *weights], "csr")
        )

    def values(self, effects: Floats) -> Callable[[Ints, Ints], Floats]:
        """A function from classes and items to their shifts."""
        by_shift = np.split(
            effects, starts(np.array([len(each.columns) for each in self.shifts], int))[1:]
        )
        tables = [
            shift.table(*rest)
            for shift, *rest in zip(self.shifts, self.features, by_shift, strict=False)
        ]

        def at(classes: Ints, items: Ints) -> Floats:
            values = np.zeros(np.broadcast(classes, items).shape)
            for shift, table, within in zip(self.shifts, tables, self.within, strict=True):
                values += table[within[classes], shift.item_kinds[items]]
            return values

        return at


@dataclass(frozen=True)
class Shifts:
    """All of a model's DIF terms and facets. Their effects follow one another."""

    terms: tuple[Shift, ...] = ()
    random: tuple[RandomShift, ...] = ()

    @classmethod
    def of(
        cls,
        data: Responses,
        dif: dict[Term, list[Term]],
        facets: Sequence[str],
        random: Sequence[Term],
    ) -> "Shifts":
        by_group = (dif_shift(data, who, what) for who, what in dif.items())
        terms = (*by_group, *(facet_shift(data, name) for name in facets))
        return cls(terms, tuple(RandomShift.of(data, who) for who in random))

    def __bool__(self) -> bool:
        return bool(self.terms or self.random)

    @cached_property
    def columns(self) -> list[Column]:
        return [column for shift in self.terms for column in shift.columns]

    @cached_property
    def constraint(self) -> Matrix:
        """[effect, coordinate]"""
        return block_diagonal([0, *(shift.constraint for shift in self.terms)])


def facet_shift(data: Responses, name: str) -> Shift:
    if name not in data.facet_names:
        known = f"Its facets are {listing(data.facet_names)}." if data.facet_names else ""
        raise InputError(
            f"The data have no facet '{name}'. "
            + (known or "Make them with Responses.from_long(..., facets=...).")
        )
    values, answered = data.facet_values(name), np.flatnonzero(data.coded.tally.n_answered)
    names = values.categories.tolist()
    levels = [str(names[code]) for code in np.unique(values.codes[answered])]
    if len(levels) < 2:
        raise InputError(f"The facet '{name}' has only one level. Leave it out of facets=.")
    features = partial(_facet_features, name, levels)
    codes = features(data)[0]
    if data.assignment != "random":
        _check_connected(name, levels, codes[answered], data.person_of_row[answered])
    above, below = (np.bincount(codes, side, len(levels)) for side in sides(data))
    return Shift(
        features,
        np.zeros(len(data.item_names), np.int64),
        np.ones((1, 1)),
        np.ones((len(levels), 1), bool),
        [Column("facet", name, level, factors=(name,)) for level in levels],
        _sum_to_zero((above > 0) & (below > 0)),
        (name,),
    )


def _facet_features(name: str, levels: list[str], data: Responses) -> tuple[Ints, Matrix]:
    values = data.facet_values(name)
    codes = level_codes(values.categories.tolist(), levels)[values.codes]
    if (odd := (codes < 0) & (data.coded.tally.n_answered > 0)).any():
        raise InputError(f"The fit has no severity for {name} {listing(values[odd].unique())}.")
    return np.maximum(codes, 0), block_diagonal([len(levels)])


def dif_terms(data: Responses, text: str) -> dict[Term, list[Term]]:
    """Split a `dif` formula into its person terms, each with the item terms that it crosses."""
    variables = [name for name in data.persons.columns if name not in RESERVED]
    crossed = dict[Term, list[Term]]()
    for term in parse_formula(text).terms:
        for name in term:
            _check_dif_name(data, name, variables)
        who = tuple(sorted(name for name in term if name in variables))
        what = tuple(name for name in term if name not in who)
        if not (who and what):
            raise InputError(
                f"dif= has the term '{':'.join(term)}', but each term must cross a person variable "
                "with a property or with item, as in 'gender:mode' or 'gender:item'."
            )
        crossed.setdefault(who, []).append(what)
    if not crossed:
        raise InputError("dif= needs a term such as 'gender:mode' or 'gender:item'.")
    return crossed


def _check_dif_name(data: Responses, name: str, variables: list[str]) -> None:
    on_items = ["item", *data.property_names]
    if name == "step" or name in data.facet_names:
        raise InputError(f"dif= cannot take '{name}'. It crosses person variables with items only.")
    if name in variables and name in on_items:
        raise InputError(f"'{name}' is both a person variable and an item property. Rename one.")
    if name not in variables and name not in on_items:
        known = listing(variables) or "these data have none"
        raise InputError(
            f"In dif=, '{name}' must be either a person variable ({known}) "
            f"or one of {listing(on_items)}."
        )


def dif_shift(data: Responses, who: Term, what: list[Term]) -> Shift:
    coding = PersonCoding.of(data, (who,))
    person_block = coding.code(data)
    features = partial(_dif_features, coding, data, person_block)
    group_of_row, by_group = features(data)
    if len(by_group) > MOST_DIF_GROUPS:
        raise InputError(
            f"'{':'.join(who)}' makes {len(by_group):,} groups, and DIF takes up to "
            f"{MOST_DIF_GROUPS}. Cut it into bands first."
        )
    n_items, person_columns = len(data.item_names), person_block.columns[1:]
    if not any("item" in term for term in what):
        block = code_formula(
            Formula(tuple(what)), data.max_scores.sum(), partial(item_factor, data)
        )
        weights, item_columns = block.weights[starts(data.max_scores)[:-1], 1:], block.columns[1:]
        first, kinds = distinct(np.zeros(n_items), *weights.T)
        weights = weights[first]
        present = np.ones((len(person_columns), len(item_columns)), bool)
        constraint = block_diagonal([present.size])
    elif what == [("item",)]:
        kinds, weights = np.arange(n_items), block_diagonal([n_items])
        item_columns = [
            Column("", "item", item=item, factors=("item",)) for item in data.item_names
        ]
        present, finite = _comparable_items(data, group_of_row, by_group)
        blocks = (_sum_to_zero(ok[there]) for there, ok in zip(present, finite, strict=True))
        constraint = block_diagonal([0, *blocks])
    else:
        raise InputError(
            f"DIF by item already holds all other DIF for '{':'.join(who)}'. Keep one."
        )
    columns = [
        Column(
            "dif",
            f"{person.term}:{item.term}",
            ":".join(filter(None, (person.level, item.level))) or None,
            item.item,
            factors=person.factors + item.factors,
        )
        for person, item in ((person_columns[p], item_columns[i]) for p, i in np.argwhere(present))
    ]
    properties = () if what == [("item",)] else Formula(tuple(what)).factors
    return Shift(features, kinds, weights, present, columns, constraint, who, properties)


def _dif_features(
    coding: PersonCoding, fitted: Responses, fitted_block: Block, data: Responses
) -> tuple[Ints, Floats]:
    weights = (fitted_block if data is fitted else coding.code(data)).weights[:, 1:]
    members, kinds = distinct(np.zeros(len(weights)), *weights.T)
    return kinds[data.person_of_row], weights[members]


def _comparable_items(data: Responses, group_of_row: Ints, features: Floats) -> tuple[Flags, Flags]:
    """Items [feature, item] that a group and its reference both answered, and not all one way."""
    answers, group_of_row = data.coded.answers, group_of_row.copy()
    # A rater whose marks are all at one end says nothing of an item.
    for name in data.facet_names:
        codes = data.facet_values(name).codes
        varies = np.logical_and(*(np.bincount(codes, side) > 0 for side in sides(data)))
        group_of_row[~varies[codes]] = -1
    counts = np.array(
        [
            answers.take(np.flatnonzero(group_of_row == group)).tally.counts
            for group in range(len(features))
        ]
    )
    above = counts[:, :, 1:].any(axis=2)
    below = (counts * (np.arange(counts.shape[2]) < data.max_scores[:, None])).any(axis=2)
    lowest = features == features.min(axis=0)
    up, down = (~lowest.T @ side for side in (above, below))
    reference_up, reference_down = (lowest.all(axis=1) @ side for side in (above, below))
    present = (up | down) & (reference_up | reference_down)
    return present, up & down & reference_up & reference_down


def _sum_to_zero(finite: Flags) -> Matrix:
    """Effects that sum to 0. One with no finite estimate stays out, or none would have one."""
    from scipy import sparse

    if not len(finite):
        return np.empty((0, 0))
    last = np.flatnonzero(finite)[-1] if finite.any() else len(finite) - 1
    others = np.delete(np.arange(len(finite)), last)
    rows, columns = (
        np.append(others, np.full(len(others), last)),
        np.tile(np.arange(len(others)), 2),
    )
    values = np.append(np.ones(len(others)), -1.0 * finite[others])
    return as_matrix(sparse.coo_array((values, (rows, columns)), (len(finite), len(others))))


def _check_connected(name: str, levels: list[str], codes: Ints, persons: Ints) -> None:
    from scipy.sparse import coo_array, csgraph

    size = len(levels) + int(persons.max()) + 1
    links = coo_array((np.ones(len(codes)), (codes, len(levels) + persons)), shape=(size, size))
    part_of = csgraph.connected_components(links, directed=False)[1][: len(levels)]
    if len(parts := np.unique(part_of)) > 1:
        shown = "; ".join(f"({listing(np.array(levels)[part_of == part])})" for part in parts[:6])
        raise InputError(
            f"The design is not connected: '{name}' falls into {len(parts)} parts that share no "
            f"person: {shown}{'; …' * (len(parts) > 6)}. Their severity cannot be told from their "
            "persons' ability. Link them by rating some persons in two parts, fit each part alone, "
            "or leave the facet out of facets=.",
            Cure("assignment", "random", "If persons were assigned at random"),
        )
