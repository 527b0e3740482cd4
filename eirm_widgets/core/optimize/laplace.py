"""Random item residuals, integrated out by Laplace's method.

Persons are integrated by quadrature, which leaves a likelihood that is close to normal in the
residuals. The fit takes turns: it finds the joint mode of the fixed effects and the residuals, and
then the residuals' covariance under the quadratic expansion at that mode.

Every item has as many residuals, which are the last coordinates, item by item. A `pattern` says
which parameter each cell of their Cholesky factor is, with −1 for a 0.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import orth

from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.core.likelihood.objective import NOT_WANTED, Evaluation, Wanted
from eirm_widgets.core.optimize import cholesky
from eirm_widgets.core.optimize.linear import LinearObjective
from eirm_widgets.core.optimize.newton import Bounds, maximise
from eirm_widgets.core.optimize.solution import DEVIANCE_ACCURACY, Solution, refined, tolerance_for

MAX_TURNS = 60
#: The turns end when a new covariance would take less than this off the deviance.
SETTLED = 1e-7
#: With so many residuals each trial covariance is costly, and Newton's steps are all but exact. So
#: one that gains less than `NEAR` is left for the next turn to check.
MANY, NEAR = 300, 1e-3
#: Added to the residuals' variances while they are sought, so that their root has an inverse.
FLOOR = 1e-9


@dataclass(frozen=True, eq=False)
class LaplaceSolution:
    #: Its covariance rests on REML.
    solution: Solution
    ml_covariance: Floats
    reml_covariance: Floats
    #: Of the ML variances.
    variance_errors: Floats


def _scaled(table: Floats, root: Floats, first: int = 0) -> Floats:
    """Multiply each item's rows, from `first` on, by rootᵀ."""
    scaled = np.empty(table.shape)
    scaled[:first] = table[:first]
    if len(root) == 1:
        np.multiply(table[first:], root[0, 0], out=scaled[first:])
    else:
        by_item = table[first:].reshape((len(table) - first) // len(root), len(root), -1)
        scaled[first:] = (root.T @ by_item).reshape(table[first:].shape)
    return scaled


def _penalised(information: Floats, root: Floats, first: int = 0) -> Floats:
    """The information about standard normal residuals, with their prior's."""
    scaled = _scaled(information, root, first)
    by_item = scaled[:, first:].reshape(len(scaled), -1, len(root))
    by_item[:] = by_item * root if len(root) == 1 else by_item @ root
    scaled.flat[first * (len(scaled) + 1) :: len(scaled) + 1] += 1
    return scaled


def _factor(information: Floats, root: Floats) -> Floats:
    """The Cholesky factor of that, for residuals alone."""
    factor = _penalised(information, root)
    cholesky.factorise(factor)
    return factor


@dataclass
class _Joint:
    """The log density of the answers and of standard normal residuals, which `root` scales."""

    objective: LinearObjective
    root: Floats
    first: int
    #: Steeper items tell more of their residuals, which raises the log determinant. This is half
    #: its gradient. Without it, all slopes would rise to make the residuals small.
    slope_penalty: Floats
    #: The answers' part, where the information was last worked out.
    unscaled: Evaluation

    @property
    def costly(self) -> bool:
        return self.objective.costly

    @property
    def noise(self) -> float:
        return self.objective.noise

    @property
    def log_determinant(self) -> float:
        """Laplace's share of the deviance."""
        factor = _factor(self.unscaled.information[self.first :, self.first :], self.root)
        return 2 * float(np.log(factor.diagonal()).sum())

    def coordinates(self, point: Floats) -> Floats:
        return _scaled(point, self.root.T, self.first)

    def evaluate(self, point: Floats, wanted: Wanted) -> Evaluation:
        answers = self.objective.evaluate(self.coordinates(point), wanted)
        answers.value -= self.slope_penalty @ point
        standard = point[self.first :]
        joint = Evaluation(answers.value - standard @ standard / 2, NOT_WANTED, NOT_WANTED)
        if wanted >= Wanted.GRADIENT:
            answers.gradient -= self.slope_penalty
            joint.gradient = _scaled(answers.gradient, self.root, self.first)
            joint.gradient[self.first :] -= standard
        if wanted > Wanted.GRADIENT:
            self.unscaled = answers
            joint.information = _penalised(answers.information, self.root, self.first)
        return joint

    def stride(self, point: Floats, direction: Floats) -> float:
        return self.objective.stride(self.coordinates(point), self.coordinates(direction))


class _Anchors:
    """An anchor is a look at a step with all but no error, so where the fixed effects can meet it
    exactly, the likelihood has a spike at a singular covariance. Restricting the anchors' own
    likelihood, as REML does, takes the spike away.
    """

    def __init__(self, on_fixed: Floats, on_residuals: Floats, size: int) -> None:
        self._met = orth(on_fixed, 1e-9)
        by_item = on_residuals.reshape(len(on_residuals), -1, size)
        #: [anchor, anchored item, residual]
        self._weights = by_item[:, by_item.any(axis=(0, 2))]

    def restriction(self, root: Floats) -> tuple[float, Floats]:
        """What that adds to the log-likelihood, and its slope in one item's covariance."""
        spread = (self._weights @ root).reshape(len(self._weights), -1)
        weighted = np.linalg.solve(spread @ spread.T + np.eye(len(spread)), self._met)
        factor = np.linalg.cholesky(self._met.T @ weighted)
        pulls = np.tensordot(np.linalg.solve(factor, weighted.T), self._weights, 1)
        pulls = pulls.reshape(-1, len(root))
        return -float(np.log(factor.diagonal()).sum()), pulls.T @ pulls / 2


class _Expansion:
    """The log-likelihood of the residuals' Cholesky factor, if that of the answers is quadratic.

    It is 0 where there are no residuals. The `fixed` effects are maximised over or, if it is
    `restricted`, integrated out.
    """

    costly, noise, restricted = False, 0.0, False

    def __init__(
        self, at: Evaluation, coordinates: Floats, fixed: Ints, first: int, pattern: Ints,
        anchors: _Anchors | None,
    ) -> None:  # fmt: skip
        self._anchors = anchors
        #: Each parameter's cells [parameter, row, column].
        self._cells = 1.0 * (pattern == np.arange(pattern.max() + 1)[:, None, None])
        information, moved = at.information, np.zeros(len(coordinates))
        moved[fixed], moved[first:] = coordinates[fixed], coordinates[first:]
        linear = at.gradient + information @ moved
        sizes, axes = np.linalg.eigh(information[np.ix_(fixed, fixed)])
        is_told = sizes > 1e-15 * sizes.max(initial=0)
        whitening = axes[:, is_told] / np.sqrt(sizes[is_told])
        #: The residuals' information with the fixed effects known. With them free, it is less by
        #: `_absorbed` times its transpose.
        self._known = information[first:, first:]
        self._absorbed = information[first:, fixed] @ whitening
        self._score = linear[first:] - self._absorbed @ (linear[fixed] @ whitening)
        if is_told.sum() > len(self._known):
            self._absorbed = np.linalg.qr(self._absorbed.T).R.T
        self._latest: tuple[bytes, list[Evaluation]] | None = None

    def best_root(self, start: Floats) -> tuple[Floats, float]:
        """The Cholesky factor at the peak, and what it gains in deviance over `start`."""
        # The slope vanishes where a column of the factor does, so start a little away from there.
        nudged = start + np.diag(np.where(np.abs(start.diagonal()) < 1e-3, 0.02, 0))
        before = self.evaluate(self._point(start), Wanted.INFORMATION).value
        unbounded = np.full(len(self._cells), np.inf)
        is_costly = len(self._known) > MANY and not self.restricted
        peak = maximise(
            self, self._point(nudged), Bounds(-unbounded, unbounded),
            tolerance=NEAR if is_costly else SETTLED / 100,
        )  # fmt: skip
        # There can be a peak at 0 and another above it.
        if peak.evaluation.value < 1e-9:
            return np.zeros_like(start), np.inf if start.any() else 0.0
        point, value = peak.with_last_step(Bounds(-unbounded, unbounded), however_long=is_costly)
        return np.tensordot(point, self._cells, 1), 2 * (value - before)

    def variance_errors(self, root: Floats) -> Floats:
        """By the delta method."""
        information = self.evaluate(self._point(root), Wanted.INFORMATION).information
        gradients = 2 * (self._cells * root).sum(axis=2)
        covariance = np.linalg.pinv(information, hermitian=True)
        return np.sqrt(np.abs((gradients * (covariance @ gradients)).sum(axis=0)))

    def _point(self, root: Floats) -> Floats:
        return (self._cells * root).sum(axis=(1, 2)) / self._cells.sum(axis=(1, 2))

    def leverages(self, root: Floats) -> Floats:
        """By item, how many of its residuals the answers determine, rather than their prior."""
        left = (cholesky.invert(_factor(self._known, root)) ** 2).sum(axis=0)
        return (1 - left).reshape(-1, len(root)).sum(axis=1)

    def evaluate(self, point: Floats, wanted: Wanted) -> Evaluation:
        if self._latest is None or self._latest[0] != point.tobytes():
            self._latest = point.tobytes(), self._evaluate(np.tensordot(point, self._cells, 1))
        return self._latest[1][self.restricted]

    def stride(self, point: Floats, direction: Floats) -> float:
        return np.abs(direction).max() / (0.2 + 0.6 * np.abs(point).max())

    def _evaluate(self, factor_given: Floats) -> list[Evaluation]:
        """Unrestricted and restricted, from one large factorisation."""
        size, absorbed = len(factor_given), self._absorbed
        root = np.linalg.cholesky(factor_given @ factor_given.T + FLOOR * np.eye(size))
        factor = _factor(self._known, root)
        half_log = np.log(factor.diagonal()).sum()
        inverse = cholesky.invert(factor)
        # By Woodbury's identity, freeing the fixed effects adds the rows `extra` to that inverse.
        whitened = inverse @ _scaled(absorbed, root) if absorbed.size else absorbed
        small, extra = np.eye(absorbed.shape[1]) - whitened.T @ whitened, whitened.T @ inverse
        half_log_free = half_log
        if len(small):
            cholesky.factorise(small)
            half_log_free = half_log + np.log(small.diagonal()).sum()
            extra = cholesky.invert(small) @ extra

        def shrunk(vectors: Floats) -> Floats:
            scaled = _scaled(vectors, root)
            return _scaled(inverse.T @ (inverse @ scaled) + extra.T @ (extra @ scaled), root.T)

        def told(vectors: Floats) -> Floats:
            return self._known @ vectors - absorbed @ (absorbed.T @ vectors)

        modes = shrunk(self._score)
        left = (self._score - told(modes)).reshape(-1, size)
        # How each parameter moves one item's covariance [parameter, row, column].
        moves = self._cells @ factor_given.T
        moves = moves + moves.mT
        pulls = (left @ moves).reshape(len(moves), -1).T
        weighted = told(pulls)
        average_information = (pulls.T @ weighted - weighted.T @ shrunk(weighted)) / 2

        # The slope in the covariance itself, from what the answers leave of each prior.
        learnt, to_logits, both = len(left) * np.eye(size), np.linalg.inv(root), []
        for rows, cost in ((inverse, half_log), (extra, half_log_free)):
            learnt -= rows.reshape(-1, size).T @ rows.reshape(-1, size)
            slope = (left.T @ left - to_logits.T @ learnt @ to_logits) / 2
            if self._anchors is not None and rows is inverse:
                more, steeper = self._anchors.restriction(root)
                cost, slope = cost - more, slope + steeper
            bending = 2 * np.tensordot(self._cells, slope @ self._cells, ((1, 2), (1, 2)))
            value, gradient = self._score @ modes / 2 - cost, (moves * slope).sum(axis=(1, 2))
            both.append(Evaluation(float(value), gradient, average_information - bending))
        return both


def _rough_root(at: Evaluation, first: int, size: int) -> Floats:
    """By moments: how far the items' scores spread beyond their errors, with no residuals yet."""
    told, scores = at.information.diagonal()[first:], at.gradient[first:]
    if size > 1 or told.min() < 0 or not told.any():
        return 0.5 * np.eye(size)
    spread = np.clip((scores @ scores - told.sum()) / (told @ told), 0.04, 1.5)
    # A logit that averages over residuals of variance v is flatter by √(1 + 0.35 v).
    return np.full((1, 1), np.sqrt(spread / (1 - 0.35 * spread)))


def solve_with_residuals(
    plain: Solution, objective: LinearObjective, bounds: Bounds, n_fixed: int, pattern: Ints,
    log_slopes: Floats | None = None,
) -> LaplaceSolution:  # fmt: skip
    """Add residuals to a `plain` solution, as the further coordinates of `objective`.

    The first `n_fixed` coordinates are fixed effects, and the others of `plain` are variances.
    Any `log_slopes` [item, coordinate] give the items' from the coordinates.
    """
    first, n_coordinates = len(plain.coordinates), objective.size
    unbounded = np.full(n_coordinates - first, np.inf)
    bounds = Bounds(np.append(bounds.lower, -unbounded), np.append(bounds.upper, unbounded))
    fixed = np.flatnonzero(bounds.lower[:n_fixed] < bounds.upper[:n_fixed])
    anchors = None
    if objective.observed is not None:
        weights = objective.observed[0]
        anchors = _Anchors(weights[:, fixed], weights[:, first:], len(pattern))
    point = np.append(plain.coordinates, np.zeros(len(unbounded)))
    # A variance at 0 would stay there, as its slope vanishes.
    point[n_fixed:first] += 0.1 * (np.abs(point[n_fixed:first]) < 0.1)
    point = point.clip(*bounds)
    at = objective.evaluate(point, Wanted.ROUGH_INFORMATION)
    root = _rough_root(at, first, len(pattern))
    joint = _Joint(objective, root, first, np.zeros(n_coordinates), at)
    if log_slopes is not None:
        expansion = _Expansion(at, point, fixed, first, pattern, anchors)
        joint.slope_penalty = expansion.leverages(joint.root) @ log_slopes
    for _ in range(MAX_TURNS):
        optimum = maximise(
            joint, point, bounds, _penalised(at.information, joint.root, first),
            tolerance=tolerance_for(joint.noise),
        )  # fmt: skip
        point, converged, at = optimum.point, optimum.converged, joint.unscaled
        coordinates = joint.coordinates(point)
        expansion = _Expansion(at, coordinates, fixed, first, pattern, anchors)
        if not converged:
            break
        root, gain = expansion.best_root(joint.root)
        slope_penalty = (
            joint.slope_penalty if log_slopes is None else expansion.leverages(root) @ log_slopes
        )
        if gain < SETTLED and np.abs(slope_penalty - joint.slope_penalty).max() < 1e-3:
            if objective.likelihood.is_exact:
                break
            finer = replace(joint, objective=refined(joint.objective))
            # With few nodes for each person, the determinant can be further off than the value.
            wanted = Wanted.INFORMATION if joint.noise else Wanted.VALUE
            moved = finer.evaluate(point, wanted).value - optimum.evaluation.value
            if joint.noise:
                moved += (joint.log_determinant - finer.log_determinant) / 2
            if 2 * (abs(moved) - joint.noise) < DEVIANCE_ACCURACY:
                optimum.evaluation.value += moved * (joint.noise > 0)
                break
            joint = finer
        joint.root, joint.slope_penalty = root, slope_penalty
        point = _scaled(coordinates, np.linalg.pinv(root, 1e-3).T, first)
    else:
        converged = False
    if converged:
        last = optimum.with_last_step(bounds, however_long=joint.noise > 0)[0]
        coordinates = joint.coordinates(last)
    deviance = -2 * (optimum.evaluation.value + joint.slope_penalty @ optimum.point)
    deviance += joint.log_determinant
    variance_errors = expansion.variance_errors(joint.root)
    expansion.restricted = True
    reml_root = expansion.best_root(joint.root)[0] if converged else joint.root

    factor, held = _penalised(at.information, reml_root, first), optimum.held
    factor[held], factor[:, held], factor[held, held] = 0, 0, 1
    converged = cholesky.factorise(factor) and converged
    root = _scaled(cholesky.invert(factor).T, reml_root.T, first).T
    root[held] = 0
    solution = Solution(
        float(deviance), converged, coordinates, held, root if converged else root[:1] * np.nan,
        joint.objective, plain.limit,
    )  # fmt: skip
    return LaplaceSolution(
        solution, joint.root @ joint.root.T, reml_root @ reml_root.T, variance_errors
    )
