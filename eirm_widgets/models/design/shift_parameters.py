"""The likelihood's parameters for the shifts.

Variants that are shifted alike share one, which tables of the items' curves can hold. Effects
whose weights differ from answer to answer follow, each as a parameter of its own.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.families.items import NO_SHIFTS
from eirm_widgets.core.likelihood.adaptive.answers import ShiftDesign
from eirm_widgets.core.optimize.linear import (
    Matrix,
    as_matrix,
    block_diagonal,
    row_products,
    side_by_side,
)
from eirm_widgets.core.runs import distinct
from eirm_widgets.models.design.shifts import Classes, Shifts
from eirm_widgets.models.design.variants import MetVariants


@dataclass(frozen=True, eq=False)
class ShiftParameters:
    #: The shared parameter of each variant, or of each [variant, step].
    of_variant: Ints
    #: The weights of the other parameters [variant and step, parameter], if there are any.
    direct: Matrix | None
    #: [parameter, coordinate], and [parameter, item and random feature].
    basis: Matrix
    random_basis: Matrix | None
    #: Which coordinates the shared parameters depend on.
    is_shared: Flags

    @classmethod
    def none(cls) -> Self:
        return cls(NO_SHIFTS, None, np.empty((0, 0)), None, np.empty(0, bool))

    @classmethod
    def of(
        cls, shifts: Shifts, classes: Classes, met: MetVariants, n_items: int, *, share_steps: bool
    ) -> Self:
        """Unless it may `share_steps`, effects that differ by step are parameters of their own."""
        if not (shifts.terms or shifts.random):
            return cls.none()
        n_steps, terms = classes.n_steps, shifts.terms
        direct = [shift.is_continuous or shift.by_step > share_steps for shift in terms]
        random_direct = any(shift.is_continuous for shift in shifts.random)
        width = n_steps if share_steps else 1
        keys = [np.zeros(len(met.items) * width, np.int64)]
        for shift, within, is_direct in zip(terms, classes.within, direct, strict=True):
            if not is_direct:
                of_variant, n_kinds = within[met.classes].repeat(width), shift.kind_weights.shape[0]
                keys.append(of_variant * n_kinds + shift.kinds(met.items, width))
        if shifts.random and not random_direct:
            kinds = distinct(*classes.random_features.T)[1]
            keys.append((kinds[met.classes] * n_items + met.items).repeat(width))
        first, shared = distinct(*keys[len(keys) > 1 :])
        members, steps = np.divmod(first, width)

        def weights(at: int, variants: Ints | slice) -> Matrix:
            own_classes, items = classes.within[at][met.classes[variants]], met.items[variants]
            return terms[at].weights(classes.features[at], own_classes, items, n_steps)

        def by_item(variants: Ints) -> Matrix:
            items, joint = met.items[variants], met.classes[variants]
            return row_products(block_diagonal([n_items]), items, classes.random_features, joint)

        taken = np.arange(len(first)) * n_steps + steps
        parts = [
            np.zeros((len(first), shift.constraint.shape[1]))
            if is_direct
            else weights(at, members)[taken] @ shift.constraint
            for at, (shift, is_direct) in enumerate(zip(terms, direct, strict=True))
        ]
        basis, n_rows = as_matrix(side_by_side(parts, len(first))), len(met.items) * n_steps
        random_basis = by_item(members) if shifts.random and not random_direct else None
        is_shared = ~np.array(direct, bool).repeat([shift.constraint.shape[1] for shift in terms])
        of_variant = shared.reshape(-1, width) if width > 1 else shared
        if not (any(direct) or random_direct):
            return cls(of_variant, None, basis, random_basis, is_shared)

        from scipy import sparse

        columns = [weights(at, slice(None)) for at in np.flatnonzero(direct).tolist()]
        columns += [by_item(np.arange(len(met.items)).repeat(n_steps))] if random_direct else []
        design = sparse.csr_array(side_by_side(columns, n_rows))
        own = np.repeat(np.array(direct, bool), [len(shift.columns) for shift in terms])
        of_direct = sparse.csr_array(shifts.constraint)[np.flatnonzero(own)]
        basis = sparse.vstack([sparse.csr_array(basis), of_direct], "csr")
        if random_direct:
            n_random = n_items * classes.random_features.shape[1]
            random_basis = sparse.eye_array(basis.shape[0] + n_random, n_random, k=-basis.shape[0])
            basis.resize(basis.shape[0] + n_random, basis.shape[1])
        return cls(of_variant, design, as_matrix(basis), random_basis, is_shared)

    @property
    def size(self) -> int:
        return self.basis.shape[0]

    @property
    def n_shared(self) -> int:
        return self.size - (0 if self.direct is None else self.direct.shape[1])

    @property
    def fits_in_tables(self) -> bool:
        return self.direct is None and self.of_variant.ndim == 1

    def design(self, n_variants: int) -> ShiftDesign:
        places = self.of_variant.ravel()
        if self.direct is None:
            n_rows = max(len(places), n_variants)
            first = np.arange(n_rows + 1) * bool(len(places))
            return ShiftDesign(
                first, places.astype(np.int64), np.ones(len(places)), n_rows // n_variants
            )
        from scipy import sparse

        n_rows = self.direct.shape[0]
        places = places.repeat(n_rows // len(places))
        has_effects = abs(self.basis[: self.n_shared]).sum(axis=1) > 0
        used: Floats = 1.0 * (has_effects[places] | (self.random_basis is not None))
        shared = sparse.csr_array((used, places, np.arange(n_rows + 1)), (n_rows, self.n_shared))
        shared.eliminate_zeros()
        whole = sparse.hstack([shared, self.direct], "csr")
        first, places = whole.indptr.astype(np.int64), whole.indices.astype(np.int64)
        return ShiftDesign(first, places, whole.data, n_rows // n_variants)
