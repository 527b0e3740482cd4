"""What the data cannot pin down: shifts that are not identified, and infinite estimates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg

from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.families.items import Variants
from eirm_widgets.core.optimize.limits import Limit, category_costs, find_limit, null_space
from eirm_widgets.core.optimize.linear import Matrix, block_diagonal, side_by_side
from eirm_widgets.core.runs import distinct
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import NotIdentifiedError, listing
from eirm_widgets.models.design.anchors import SLOPE, Anchors
from eirm_widgets.models.design.linear_items import LinearItems
from eirm_widgets.models.design.shift_parameters import ShiftParameters
from eirm_widgets.models.design.shifts import Shifts
from eirm_widgets.models.design.slope_items import SlopeItems
from eirm_widgets.models.design.variants import MetVariants


def check_shifts(
    shifts: Shifts, parameters: ShiftParameters, variants: Variants, first_step: Ints,
    step_basis: Matrix | int,
) -> None:  # fmt: skip
    """Name the shifts that the items' own parameters, or other shifts, can stand in for."""
    if not (n_coordinates := parameters.basis.shape[1]):
        return
    basis = block_diagonal([step_basis, _scaled(parameters.basis)[0]])
    variant, below = np.nonzero(variants.possible[:, 1:])
    n_columns = first_step[-1] + parameters.n_shared
    steps = category_costs(variants, first_step, variant, below, below + 1, n_columns)
    if (direct := parameters.direct) is not None:
        width = direct.shape[0] // len(variants.item)
        steps = side_by_side([steps, direct[variant * width + below % width]], len(variant))
        # Scaled as the coordinates are, a predictor's unit does not matter.
        basis = block_diagonal([step_basis, parameters.basis])
    loose = null_space(steps, basis)[-n_coordinates:]
    loose = _scaled(shifts.constraint)[0] @ loose
    if (involved := np.linalg.norm(loose, axis=1) > 1e-5).any():
        at_fault = [shifts.columns[row] for row in np.flatnonzero(involved)]
        raise NotIdentifiedError(
            f"The design is not identified: {listing(column.name for column in at_fault)} cannot "
            "be told from one another or from the items' difficulties, because they do not share "
            "enough items. Leave a term or a facet out.",
            dict.fromkeys(column.factors for column in at_fault),
        )


def linear_limit(
    items: LinearItems,
    shifts: Shifts,
    parameters: ShiftParameters,
    counts: Ints,
    variants: Variants,
) -> Limit | None:
    step_basis = items.size if items.basis is None else items.basis
    first_step = items.items.first_parameter
    # Effects that the anchored items speak of are finite, whatever the answers.
    unseen = None
    if items.anchors_vary and items.span is not None:
        unseen = linalg.null_space(items.span[items.anchored], rcond=1e-9)
        step_basis = step_basis @ unseen
    check_shifts(shifts, parameters, variants, first_step, step_basis)
    if counts[variants.possible].all() and items.data.coded.tally.answered.all():
        return None
    limit = _limit(counts, variants, first_step, step_basis, parameters)
    if limit is None or unseen is None:
        return limit
    return replace(limit, open=block_diagonal([unseen, parameters.basis.shape[1]]) @ limit.open)


@dataclass(frozen=True)
class Locations:
    """Items with slopes, as shifts see them: one place each, with answers below or above it."""

    counts: Ints  # [variant, (not at the top, not at the bottom)]
    variants: Variants
    #: The items whose place is free.
    free: Ints
    n_items: int

    @classmethod
    def of(
        cls, data: Responses, met: MetVariants, variants: Variants, anchors: Anchors | None
    ) -> Self:
        free = np.arange(n_items := len(data.item_names))
        if not len(variants.shift):
            return cls(np.ones((1, 1), int), variants, free, n_items)
        chosen, counts = data.coded.tally.counts > 0, met.answers.tally.counts
        below_top = np.logical_or.accumulate(chosen[:, ::-1], axis=1)[:, ::-1][:, 1:]
        above_bottom = np.logical_or.accumulate(chosen, axis=1)[:, :-1]
        if anchors is not None:
            anchored = anchors.items[anchors.steps != SLOPE]
            below_top[anchored] = np.arange(chosen.shape[1] - 1) < data.max_scores[anchored, None]
            above_bottom[anchored], free = True, np.setdiff1d(free, anchored)
        sides = counts[:, :-1] * below_top[met.items], counts[:, 1:] * above_bottom[met.items]
        return cls(np.column_stack([side.sum(axis=1) for side in sides]), variants, free, n_items)

    @property
    def first_step(self) -> Ints:
        return np.arange(self.n_items + 1)

    @property
    def basis(self) -> Matrix | int:
        if len(self.free) == self.n_items:
            return self.n_items
        return block_diagonal([self.n_items])[:, self.free]

    def limit(self, parameters: ShiftParameters) -> Limit | None:
        if self.counts.all():
            return None
        return _limit(self.counts, self.variants, self.first_step, self.basis, parameters)

    def in_coordinates(self, limit: Limit, items: SlopeItems) -> Limit:
        """An item's place moves with its intercepts, in no one way. So only shifts are held."""
        by_item = np.zeros((self.n_items, limit.open.shape[1]))
        by_item[self.free] = limit.open[: len(self.free)]
        by_parameter = by_item.repeat(np.diff(items.items.first_parameter), axis=0)
        by_parameter[items.roles != "d"] = 0
        directions = np.vstack([by_parameter[items.free], limit.open[len(self.free) :]])
        return replace(limit, open=directions, first_held=items.size)


def certain_sides(possible: Flags, items: Ints) -> Ints:
    """1 for a variant that can get only its item's lowest score, −1 for the top, or else 0."""
    of_item = np.zeros((items.max() + 1, possible.shape[1]), bool)
    np.logical_or.at(of_item, items, possible)
    lowest, top = of_item.argmax(axis=1), possible.shape[1] - 1 - of_item[:, ::-1].argmax(axis=1)
    only = np.where(possible.sum(axis=1) == 1, possible.argmax(axis=1), -1)
    return 1 * (only == lowest[items]) - (only == top[items])


def _scaled(basis: Matrix) -> tuple[Matrix, Floats]:
    """Columns whose largest weight is 1, and what they were divided by."""
    if not basis.shape[1]:
        return basis, np.empty(0)
    sizes = abs(basis).max(axis=0)
    sizes = (sizes if isinstance(sizes, np.ndarray) else sizes.toarray()).ravel()
    sizes[sizes == 0] = 1
    return basis * (1 / sizes), sizes


def _limit(
    counts: Ints,
    variants: Variants,
    first_step: Ints,
    step_basis: Matrix | int,
    parameters: ShiftParameters,
) -> Limit | None:
    """Effects that differ from answer to answer take no part. If one is infinite, the fit fails."""
    shift_basis, kinds = parameters.basis, None
    if parameters.direct is not None:
        shift_basis = shift_basis[: parameters.n_shared][:, np.flatnonzero(parameters.is_shared)]
        first, kinds = distinct(variants.item, *variants.shift.reshape(len(counts), -1).T)
        counts = np.column_stack([np.bincount(kinds, each) for each in counts.T])
        variants = variants.take(first)
    scaled, sizes = _scaled(shift_basis)
    limit = find_limit(counts, variants, first_step, block_diagonal([step_basis, scaled]))
    if limit is None:
        return None
    n_items = len(limit.open) - len(sizes)
    limit.open[n_items:] /= sizes[:, None]
    if kinds is None:
        return limit
    directions = np.zeros((n_items + len(parameters.is_shared), limit.open.shape[1]))
    directions[np.append(np.ones(n_items, bool), parameters.is_shared)] = limit.open
    return replace(limit, possible=limit.possible[kinds], open=directions)
