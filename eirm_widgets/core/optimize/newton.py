"""The one solver: Newton's method with bounds and a line search."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Flags, Floats, in_place
from eirm_widgets.core.likelihood.objective import Evaluation, Objective, Wanted
from eirm_widgets.core.optimize import cholesky
from eirm_widgets.core.stopping import stop_if_asked

MAX_ITERATIONS = 400
#: Steps that lose less than the noise pass, so a noisy search ends after so many with no new best.
MOST_IDLE = 12
#: The relative error of a log-likelihood, from rounding and from its grid.
NOISE = 1e-10
#: By so much, a log-likelihood may jump where its grid gains or loses nodes.
JUMP = 1e-7
#: The search ends when a full step would take less than this off the deviance.
TOLERANCE = 1e-7
#: A last step that is shorter than this needs no check.
SHORT = 1e-3
#: Gains shrink at a steady rate, so the last step can be foreseen, which saves a gradient. With
#: more parameters than this, a wrong guess would cost too much.
FEW = 300


class Bounds(NamedTuple):
    """Where the two are equal, the parameter is held."""

    lower: Floats
    upper: Floats


@dataclass
class Optimum:
    point: Floats
    evaluation: Evaluation
    converged: bool
    #: Parameters that ended on a bound. They are held there, and have no variance.
    held: Flags
    #: The Cholesky factor of the information, in which held parameters have a unit row and column.
    #: It is None where that is singular.
    factor: Floats | None
    #: Newton's step from `point`, and what it would add to the log-likelihood.
    step: Floats
    gain: float

    def with_last_step(self, bounds: Bounds, *, however_long: bool) -> tuple[Floats, float]:
        """The point and the value after that step, which costs nothing and doubles the digits."""
        if self.converged and (however_long or self.step.dot(self.step) < SHORT**2):
            return _within(self.point + self.step, bounds), self.evaluation.value + self.gain
        return self.point, self.evaluation.value


def _within(point: Floats, bounds: Bounds) -> Floats:
    return np.minimum(np.maximum(point, bounds.lower), bounds.upper)


class _Quadratic:
    """The log-likelihood's curvature: an information matrix, and BFGS updates to it."""

    def __init__(self, information: Floats) -> None:
        self.information, self._held = information, b"none yet"
        #: [update, (move, fall of the gradient), parameter]
        self._updates = np.empty((0, 2, len(information)))

    def update(self, moved: Floats, change: Floats) -> None:
        self._updates = np.concatenate([self._updates, [(moved, change)]])

    def step(self, point: Floats, gradient: Floats, bounds: Bounds) -> tuple[Floats, Flags]:
        """Hold each parameter that the slope, or the others' step, would push past its bound."""
        at_lower, at_upper = point <= bounds.lower, point >= bounds.upper
        held = at_lower | at_upper
        if not np.count_nonzero(held):
            return self._direction(gradient, held, False), held
        held = (at_lower & (gradient <= 0)) | (at_upper & (gradient >= 0))
        while True:
            direction = self._direction(gradient, held, True)
            pushed = (at_lower & (direction < 0)) | (at_upper & (direction > 0))
            if not pushed.any():
                return direction, held
            held = held | pushed

    def _direction(self, gradient: Floats, held: Flags, any_held: bool) -> Floats:
        if held.tobytes() != self._held:
            self._held, self.factor = held.tobytes(), np.empty(0)
            self.factor = self.information.copy()
            if any_held:
                self.factor[held], self.factor[:, held], self.factor[held, held] = 0, 0, 1
            self.definite = cholesky.factorise(self.factor)
        updates = self._updates
        if any_held:
            gradient, updates = gradient * ~held, updates[~updates[:, 0, held].any(axis=1)] * ~held
        if len(updates):
            gradient, shares = gradient.copy(), np.empty(len(updates))
            _apply_updates(updates, gradient, shares, False)
        direction = cholesky.solve(self.factor, gradient)
        if len(updates):
            _apply_updates(updates, direction, shares, True)
        return direction * ~held if any_held else direction


@in_place
def _apply_updates(updates: Floats, vector: Floats, shares: Floats, forwards: bool) -> None:
    """One loop of the two-loop recursion: back through the updates, or forwards."""
    read, added = np.int64(forwards), 1 - forwards
    for turn in range(len(updates)):
        update = turn if forwards else len(updates) - 1 - turn
        along = curvature = 0.0
        for place in range(len(vector)):
            along += updates[update, read, place] * vector[place]
            curvature += updates[update, 0, place] * updates[update, 1, place]
        factor = (shares[update] if forwards else 0.0) - along / curvature
        shares[update] = along / curvature
        for place in range(len(vector)):
            vector[place] += factor * updates[update, added, place]


def maximise(
    objective: Objective, start: Floats, bounds: Bounds, information: Floats | None = None,
    *, tolerance: float = TOLERANCE,
) -> Optimum:  # fmt: skip
    """Find the peak, from `start` and perhaps the `information` at a point near it.

    Where the information is costly, BFGS updates stand in for it while they make quick progress.
    The result always rests on the exact information at the estimates.
    """
    costly, point = objective.costly, start
    exact = not costly
    if costly and information is not None:
        here = objective.evaluate(point, Wanted.GRADIENT)
    else:
        here = objective.evaluate(point, Wanted.INFORMATION if exact else Wanted.ROUGH_INFORMATION)
        information = here.information
    quadratic, gains, converged = _Quadratic(information), [np.inf, np.inf], False
    del information
    best, n_idle = here.value, 0
    for iteration in range(MAX_ITERATIONS + 1):
        stop_if_asked()
        direction, held = quadratic.step(point, here.gradient, bounds)
        gain = float(direction.dot(here.gradient))
        is_last = iteration == MAX_ITERATIONS or n_idle == MOST_IDLE
        if not exact and (gain < tolerance / 2 or gain > gains[-2] / 2 or is_last):
            del quadratic, here  # A large model's matrices are most of the memory.
            here = objective.evaluate(point, Wanted.INFORMATION)
            quadratic, exact, gains = _Quadratic(here.information), True, [np.inf, np.inf]
            direction, held = quadratic.step(point, here.gradient, bounds)
            gain = float(direction.dot(here.gradient))
        if exact and (gain < tolerance or is_last):
            converged = gain < tolerance and quadratic.definite
            break
        if (stride := objective.stride(point, direction)) > 1:
            direction /= stride
        will_end = len(point) <= FEW and gain * gain < gains[-1] * tolerance / 3 < np.inf
        wanted = Wanted.GRADIENT if costly and not will_end else Wanted.INFORMATION
        reached = _line_search(objective, point, here, direction, bounds, wanted)
        if reached is None:
            if exact:
                break
            gains = [0.0, 0.0]
            continue
        if wanted is Wanted.GRADIENT:
            moved, change = reached[0] - point, here.gradient - reached[1].gradient
            exact, gains = False, [*gains, gain]
            if quadratic.definite and moved @ change > 0:
                quadratic.update(moved, change)
            else:
                gains = [0.0, 0.0]
        else:
            quadratic, exact, gains = _Quadratic(reached[1].information), True, [np.inf, np.inf]
        point, here = reached
        n_idle = n_idle + 1 if objective.noise and here.value <= best else 0
        best = max(best, here.value)
    factor = quadratic.factor if quadratic.definite else None
    return Optimum(point, here, converged, held, factor, direction, gain / 2)


def _line_search(
    objective: Objective, point: Floats, here: Evaluation, direction: Floats, bounds: Bounds,
    wanted: Wanted,
) -> tuple[Floats, Evaluation] | None:  # fmt: skip
    # Below the error of the value it cannot judge a step, but the gradient still can.
    value, noise, length = here.value, NOISE * abs(here.value) + objective.noise, 1.0
    for attempt in range(30):
        if attempt == 3:
            # A trial may have refined the grid, and values on two grids do not compare.
            value = objective.evaluate(point, Wanted.VALUE).value
        unbounded = point + length * direction
        trial = _within(unbounded, bounds)
        promised = (trial - point).dot(here.gradient)
        if promised > 0:
            there = objective.evaluate(trial, wanted)
            if there.value >= value + 1e-4 * promised - noise:
                return trial, there
            levels_off = abs((trial - point).dot(there.gradient)) < promised / 2
            if levels_off and there.value >= value - JUMP * abs(value):
                return trial, there
        # Land on the first bound in the way rather than creep up to it.
        crossing = trial != unbounded
        room = ((trial - point)[crossing] / direction[crossing]).min(initial=length)
        landing = room * (1 + 1e-9)
        length = max(length / 2, landing) if landing < length else length / 2
    return None
