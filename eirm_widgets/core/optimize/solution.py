"""Solves a problem, and holds the estimates with their covariance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.likelihood.objective import Wanted
from eirm_widgets.core.optimize import cholesky
from eirm_widgets.core.optimize.limits import Limit
from eirm_widgets.core.optimize.linear import LinearObjective, Matrix
from eirm_widgets.core.optimize.newton import TOLERANCE, Bounds, Optimum, maximise
from eirm_widgets.core.stopping import stop_if_asked
from eirm_widgets.core.threads import slices

#: How far a finer grid may move the deviance at the solution.
DEVIANCE_ACCURACY = 1e-3
#: Where nodes move with the parameters, a step that gains this share of the noise is the last.
NEAR_ENOUGH = 0.01
_STRIP = 512


@dataclass(frozen=True, eq=False)
class Solution:
    deviance: float
    converged: bool
    coordinates: Floats
    #: Coordinates that ended on a bound.
    held: Flags
    #: The covariance of the coordinates is rootᵀ root. It is NaN if the information is singular.
    root: Floats
    objective: LinearObjective
    limit: Limit | None = None
    #: Where `root` is a sandwich's, that of the inverse information.
    model_root: Floats | None = None

    @property
    def parameters(self) -> Floats:
        """The likelihood's own. In a limit they are finite stand-ins."""
        return self.objective.parameters(self.coordinates)

    @property
    def open_directions(self) -> Floats:
        """[coordinate, direction] that the data leave open."""
        directions = np.empty((0, 0)) if self.limit is None else self.limit.open
        return np.pad(directions, ((0, len(self.coordinates) - len(directions)), (0, 0)))

    def estimate(self, weights: Matrix | None, of: slice | Ints) -> tuple[Floats, Floats]:
        """The values and standard errors of weighted sums `of` some coordinates, or of each."""
        values = self.coordinates[of].copy() if weights is None else weights @ self.coordinates[of]
        variances = sum(np.einsum("ij,ij->i", part, part) for part in self._roots(weights, of))
        if self.limit is None:
            return values, np.sqrt(variances)
        values += self.limit_of(weights, of)
        return values, np.where(np.isfinite(values), np.sqrt(variances), np.nan)

    def limit_of(self, weights: Matrix | None, of: slice | Ints) -> Floats | float:
        """For each weighted sum: 0 if it is finite, ±∞, or NaN if it is undefined."""
        if self.limit is None:
            return 0.0
        loose = self.open_directions
        if weights is None:
            return self.limit.values(loose[of], np.ones(1))
        return self.limit.values(weights @ loose[of], np.sqrt((weights * weights).sum(axis=1)))

    def covariance(self, weights: Matrix | None, of: slice | Ints) -> Floats:
        parts = self._roots(weights, of)
        first = next(parts)
        covariance = first @ first.T
        for part in parts:
            for rows in slices(len(part), 2048):
                stop_if_asked()
                covariance[rows] += part[rows] @ part.T
        return covariance

    def _roots(self, weights: Matrix | None, of: slice | Ints) -> Iterator[Floats]:
        for strip in slices(len(self.root), _STRIP):
            stop_if_asked()
            part = self.root[strip, of].T
            yield part if weights is None else weights @ part


def solve(
    objective: LinearObjective, start: Floats, bounds: Bounds, limit: Limit | None = None
) -> Solution:
    """Find the peak, and again on finer grids until one confirms the value there."""
    n_failures = 0
    for _ in range(4):
        optimum = maximise(objective, start, bounds, tolerance=tolerance_for(objective.noise))
        start, value = optimum.with_last_step(bounds, however_long=objective.noise > 0)
        if confirmed := objective.likelihood.is_exact:
            break
        finer = refined(objective)
        closer = finer.evaluate(start, Wanted.VALUE).value
        confirmed = 2 * (abs(closer - value) - objective.noise) < DEVIANCE_ACCURACY
        value = closer if objective.noise else value
        n_failures += not optimum.converged
        # Where nodes move, their error may be what kept the search from the peak.
        if (confirmed and (optimum.converged or not objective.noise)) or n_failures == 2:
            break
        objective = finer
    converged = confirmed and optimum.converged
    root = _covariance_root(optimum)
    return Solution(-2 * float(value), converged, start, optimum.held, root, objective, limit)


def tolerance_for(noise: float) -> float:
    return noise * NEAR_ENOUGH or TOLERANCE


def refined(objective: LinearObjective) -> LinearObjective:
    return replace(objective, likelihood=objective.likelihood.finer())


def _covariance_root(optimum: Optimum) -> Floats:
    if optimum.factor is None:
        return np.full((1, len(optimum.point)), np.nan)
    root = cholesky.invert(optimum.factor)
    root[optimum.held] = 0
    return root
