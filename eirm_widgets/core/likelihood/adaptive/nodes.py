"""Places nodes round each posterior's mode, along the axes of its normal approximation.

θ = mean + shared SD × z₀ + Cholesky factor × z, where all z are standard normal. So nothing is
singular where a variance is 0 or a correlation 1.
"""

from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints, inlined, inner_in_place
from eirm_widgets.core.lanes import WIDTH, load, spread, store
from eirm_widgets.core.likelihood.adaptive.answers import LOGS, Logits, Room, add_answers
from eirm_widgets.core.likelihood.adaptive.rows import ScoreRows
from eirm_widgets.core.likelihood.adaptive.rules import (
    MOST_HERMITE,
    MOST_IN_PRODUCT,
    MOST_ON_AXIS,
    Rule,
    lattice_size,
    nodes_on_axis,
)
from eirm_widgets.core.likelihood.adaptive.units import NONE, Units

#: One block of nodes holds a point, and a step from it along each trait.
MOST_TRAITS = 6
_NUDGE = 1e-6


class Modes(NamedTuple):
    """The normal approximation to each posterior, in z. It is kept as the next search's start."""

    shared: Floats  # [unit, (mode, SD)]
    centres: Floats  # [part, trait]
    #: How the centres move with z₀.
    leans: Floats
    axes: Floats  # [part, trait, axis]
    #: How many nodes each axis needs, and z₀.
    counts: Ints
    shared_counts: Ints

    @classmethod
    def at_zero(cls, n_units: int, n_parts: int, n_traits: int) -> "Modes":
        centres, leans = np.zeros((2, n_parts, n_traits))
        return cls(
            np.zeros((n_units, 2)), centres, leans, np.zeros((n_parts, n_traits, n_traits)),
            np.zeros((n_parts, n_traits), np.int64), np.ones(n_units, np.int64),
        )  # fmt: skip


@inner_in_place
def fill_root(
    units: Units, parameters: Floats, origin: Floats, unit: int, part: int, root: Floats
) -> None:
    """[trait, row of z]: the mean less `origin`, the Cholesky factor, and any shared SD."""
    for trait in range(len(root)):
        root[trait, 0] = -origin[trait]
        first = units.first_cholesky[part] + trait * (trait + 1) // 2
        for axis in range(root.shape[1] - 1):
            root[trait, 1 + axis] = parameters[first + axis] if axis <= trait else 0.0
    for column in range(units.covariates.shape[1]):
        root[units.trait_of_coefficient[column], 0] += (
            units.covariates[part, column] * parameters[units.first_coefficient + column]
        )
    if units.shared[unit] != NONE:
        root[0, len(root) + 1] = parameters[units.shared[unit]]


@inlined
def fill_theta(root: Floats, room: Room, n_nodes: int) -> None:
    z, theta = room.z, room.theta
    for trait in range(len(root)):
        for node in range(0, n_nodes, WIDTH):
            values = spread(0.0)
            for axis in range(root.shape[1]):
                values += load(z, (axis, node)) * root[trait, axis]
            store(theta, (trait, node), values)


@inner_in_place
def _diagonalise(matrix: Floats, size: int, vectors: Floats) -> None:
    """Jacobi's rotations leave the eigenvalues on the diagonal. LAPACK's call would cost more."""
    for row in range(size):
        for column in range(size):
            vectors[row, column] = row == column
    for _ in range(12):
        turned = False
        for p in range(1, size):
            for q in range(p):
                if not matrix[p, q] ** 2 > 1e-12 * matrix[p, p] * matrix[q, q]:
                    continue
                turned, ratio = True, (matrix[q, q] - matrix[p, p]) / (2 * matrix[p, q])
                tangent = np.copysign(1 / (abs(ratio) + np.sqrt(1 + ratio * ratio)), ratio)
                cos = 1 / np.sqrt(1 + tangent * tangent)
                sin = cos * tangent
                for k in range(size):
                    a, b = matrix[k, p], matrix[k, q]
                    matrix[k, p], matrix[k, q] = cos * a - sin * b, sin * a + cos * b
                    a, b = vectors[k, p], vectors[k, q]
                    vectors[k, p], vectors[k, q] = cos * a - sin * b, sin * a + cos * b
                for k in range(size):
                    a, b = matrix[p, k], matrix[q, k]
                    matrix[p, k], matrix[q, k] = cos * a - sin * b, sin * a + cos * b
        if not turned:
            return


@inner_in_place
def _reach(logits: Logits, units: Units, part: int, root: Floats, move: Floats) -> float:
    """The most that a `move` of the rows of z changes any of a part's log odds, roughly."""
    answers, loadings, kinds, slopes = units.answers, logits.loadings, logits.kinds, logits.slopes
    most, kind, eta = 0.0, -1, 0.0
    for answer in range(units.first_answer[part], units.first_answer[part + 1]):
        variant = answers[answer, 0]
        if kinds[variant] != kind:
            kind, eta = kinds[variant], 0.0
            for trait in range(len(root)):
                for axis in range(1, root.shape[1]):
                    eta += loadings[variant, trait] * root[trait, axis] * move[axis - 1]
        steepness = 0.5 + 0.5 * (answers[answer, 2] - answers[answer, 1])
        most = max(most, abs(eta * slopes[variant]) * steepness)
    return most


@inner_in_place
def find_modes(
    logits: Logits, parameters: Floats, origin: Floats, units: Units, unit: int, accuracy: float,
    room: Room, scores: ScoreRows, root: Floats, small: Floats, steps: Floats, modes: Modes,
) -> None:  # fmt: skip
    """Newton's method, damped as for a self-concordant function so that it always rises."""
    shared, centres, leans, axes, counts, shared_counts = modes
    z, by_trait = room.z, room.by_trait
    n_traits, n_axes = len(root), root.shape[1] - 1
    first, end = units.first_part[unit], units.first_part[unit + 1]
    bends, vectors, gradient, move = small[0], small[1], small[2, 0], small[2, 1]
    for _ in range(200):
        shared_gradient, shared_bend = -shared[unit, 0], 1.0
        for part in range(first, end):
            fill_root(units, parameters, origin, unit, part, root)
            store(z, (0, 0), spread(1.0))
            for axis in range(n_axes):
                value = centres[part, axis] if axis < n_traits else shared[unit, 0]
                store(z, (1 + axis, 0), spread(value))
                z[1 + axis, 1 + axis] += _NUDGE
            fill_theta(root, room, WIDTH)
            add_answers(
                logits, parameters, units.answers, units.first_answer[part],
                units.first_answer[part + 1], room, WIDTH, scores, False,
            )  # fmt: skip
            for axis in range(n_axes):
                gradient[axis] = -centres[part, axis] if axis < n_traits else 0.0
                for trait in range(n_traits):
                    gradient[axis] += root[trait, 1 + axis] * by_trait[trait, 0]
                for other in range(axis + 1):
                    bend = 1.0 * (other == axis < n_traits)
                    for trait in range(n_traits):
                        change = by_trait[trait, 0] - by_trait[trait, 1 + other]
                        bend += root[trait, 1 + axis] * change / _NUDGE
                    bends[axis, other] = bends[other, axis] = bend
            _diagonalise(bends, n_traits, vectors)
            for trait in range(n_traits):
                steps[part - first, trait] = leans[part, trait] = 0.0
            for axis in range(n_traits):
                scale, along, crossed = 1 / np.sqrt(max(bends[axis, axis], 1.0)), 0.0, 0.0
                for trait in range(n_traits):
                    axes[part, trait, axis] = vectors[trait, axis] * scale
                    along += axes[part, trait, axis] * gradient[trait]
                    if n_axes > n_traits:
                        crossed += axes[part, trait, axis] * bends[n_traits, trait]
                for trait in range(n_traits):
                    steps[part - first, trait] += axes[part, trait, axis] * along
                    leans[part, trait] -= axes[part, trait, axis] * crossed
                shared_gradient -= along * crossed
                shared_bend -= crossed * crossed
            if n_axes > n_traits:
                shared_gradient += gradient[n_traits]
                shared_bend += bends[n_traits, n_traits]
        shared_step, longest = shared_gradient / max(shared_bend, 1.0), 1e-12
        for part in range(first, end):
            if end - first > 1:
                fill_root(units, parameters, origin, unit, part, root)
            move[n_traits] = shared_step
            for trait in range(n_traits):
                steps[part - first, trait] += leans[part, trait] * shared_step
                move[trait] = steps[part - first, trait]
            longest = max(longest, _reach(logits, units, part, root, move))
        length = np.log1p(longest) / longest
        shared[unit, 0] += length * shared_step
        shared[unit, 1] = 1 / np.sqrt(max(shared_bend, 1.0))
        for part in range(first, end):
            for trait in range(n_traits):
                centres[part, trait] += length * steps[part - first, trait]
        if not longest > 0.02:
            break

    longest, most = 0.0, MOST_HERMITE if n_axes > 2 else MOST_ON_AXIS // n_axes**2
    for part in range(first, end):
        if end - first > 1:
            fill_root(units, parameters, origin, unit, part, root)
        for axis in range(n_axes):
            is_shared = axis == n_traits
            move[n_traits] = shared[unit, 1] * is_shared
            for trait in range(n_traits):
                move[trait] = (
                    leans[part, trait] * shared[unit, 1] if is_shared else axes[part, trait, axis]
                )
            gradient[axis] = _reach(logits, units, part, root, move)
        longest = max(longest, gradient[n_axes - 1])
        for axis in range(n_traits):
            counts[part, axis] = (
                1 if n_traits > MOST_IN_PRODUCT else nodes_on_axis(accuracy, gradient[axis], most)
            )
            # A long axis has a longer tail than the curvature at the mode suggests.
            for trait in range(n_traits):
                axes[part, trait, axis] *= 1 + 0.07 * min(gradient[axis], 3.0)
        if n_traits > MOST_IN_PRODUCT:
            counts[part, 0] = lattice_size(accuracy, units.sizes[unit])
        elif n_traits == 1:
            counts[part, 0] -= counts[part, 0] % -WIDTH
    shared_counts[unit] = nodes_on_axis(accuracy, longest, most) if n_axes > n_traits else 1


@inner_in_place
def lay_nodes(
    rule: Rule, modes: Modes, unit: int, part: int, standard: Floats, n_inner: int, room: Room
) -> None:
    """Fill z, and `LOGS` with the log weights times the prior of the part's own axes."""
    z, work, axes, n_traits = room.z, room.work, modes.axes, len(standard) - 1
    n_outer, volume = modes.shared_counts[unit], 0.0
    for axis in range(n_traits):
        square = 0.0
        for trait in range(n_traits):
            square += axes[part, trait, axis] ** 2
        volume += np.log(square) / 2
    for outer in range(n_outer):
        offset = modes.shared[unit, 1] * rule.points[n_outer, outer]
        for inner_node in range(0, n_inner, WIDTH):
            node, logs = outer * n_inner + inner_node, load(standard, (n_traits, inner_node))
            for trait in range(n_traits):
                values = spread(modes.centres[part, trait] + modes.leans[part, trait] * offset)
                for axis in range(n_traits):
                    values += load(standard, (axis, inner_node)) * axes[part, trait, axis]
                store(z, (1 + trait, node), values)
                logs = logs - values * values * 0.5
            store(z, (0, node), spread(1.0))
            store(z, (1 + n_traits, node), spread(modes.shared[unit, 0] + offset))
            store(work, (LOGS, node), logs + volume)
