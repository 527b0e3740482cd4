"""One slow, plain model for any keywords, built from a fit's published tables alone.

Its parameters are the items', the person side's, the traits' Cholesky factor, and any item
residuals as standard normal numbers. All items have the same number of categories.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import null_space
from scipy.special import expit, log_softmax, logsumexp, softmax

from tests import plain

ANCHOR_ERROR = 0.003


def hessian(function, point, directions, step=1e-3):
    """Along the columns of `directions`."""

    def bend(move):
        return (function(point + move) + function(point - move) - 2 * here) / step**2

    here, moves = function(point), step * directions.T
    table = np.diag([bend(move) for move in moves])
    for one, other in zip(*np.tril_indices(len(moves), -1), strict=True):
        crossed = bend(moves[one] + moves[other]) - table[one, one] - table[other, other]
        table[one, other] = table[other, one] = crossed / 2
    return table


def square_root(covariance):
    sizes, axes = np.linalg.eigh(np.atleast_2d(covariance))
    return axes * np.sqrt(sizes.clip(0))


class PlainModel:
    def __init__(self, fit, anchors=None):
        self.fit, self.has_slopes = fit, fit.model in ("2pl", "gpcm", "grm")
        self.scores, self.person_of_row = plain.rows_of(fit.data)
        self.n_items, self.n_steps = self.scores.shape[1], int(np.nanmax(self.scores))
        self.effects, weights = plain.person_side(fit)
        classes, self.class_of_row = np.unique(weights, axis=1, return_inverse=True)
        #: [effect, class, item] and [person, class, item, category]
        self.weights = classes if len(weights) else np.zeros((0, 1, self.n_items))
        self.counts = np.zeros((len(fit.data.persons), *self.weights.shape[1:], self.n_steps + 1))
        rows, items = np.nonzero(~np.isnan(self.scores))
        given = self.scores[rows, items].astype(int)
        np.add.at(self.counts, (self.person_of_row[rows], self.class_of_row[rows], items, given), 1)

        self.design = None if self.has_slopes else fit.design.to_numpy()
        self.item_table = fit.parameters if self.has_slopes else fit.effects[: fit.design.shape[1]]
        # Anchors are rows of another fit's table, and keep their index.
        self.anchored = np.empty(0, int) if anchors is None else anchors.index.to_numpy()
        self.anchors = np.empty(0) if anchors is None else anchors.iloc[:, 2].to_numpy()
        self._set_traits()
        self._set_residuals()
        parts = [self.item_table.estimate, self.effects.estimate, self.factor, self.standard]
        self.point, self.ends = np.concatenate(parts), np.cumsum([len(part) for part in parts])

    def _set_traits(self):
        covariance, self.loadings = [[self.fit.variance]], np.ones((self.n_items, 1))
        if self.fit.weight_covariance is not None:
            covariance = self.fit.weight_covariance.to_numpy()
            self.loadings = np.column_stack(
                [self.loadings, -1.0 * (self.fit.data.items.a == "yes")]
            )
        self.lower = np.tri(len(covariance), dtype=bool)
        self.factor = np.linalg.qr(square_root(covariance).T, mode="r").T[self.lower]
        axes = [np.linspace(-6.5, 6.5, n) for n in ([71], [45, 27])[len(covariance) - 1]]
        nodes = np.reshape(np.meshgrid(*axes), (len(axes), -1))
        self.nodes = nodes[:, (nodes**2).sum(axis=0) < 43]
        self.log_prior = log_softmax(-(self.nodes**2).sum(axis=0) / 2)

    def _set_residuals(self):
        self.spread, self.standard = np.empty((self.n_items * self.n_steps, 0)), np.empty(0)
        if self.fit.item_residuals:
            self.spread = self.spread_of(self.fit.residual_variance)
            left = self.fit.steps.difficulty.to_numpy() - self.design @ self.item_table.estimate
            # The other steps tell their residuals exactly. An anchor leaves the prior a say.
            errors, prior = np.full(len(left), 1e-7), np.eye(self.spread.shape[1])
            errors[self.anchored] = ANCHOR_ERROR
            rows = np.vstack([self.spread / errors[:, None], prior])
            self.standard = np.linalg.lstsq(rows, np.append(left / errors, 0 * prior[0]))[0]

    def spread_of(self, covariance):
        """[step, standard normal residual]"""
        root = square_root(covariance)
        return np.kron(np.eye(self.n_items), np.broadcast_to(root, (self.n_steps, len(root))))

    @cached_property
    def free(self):
        """The directions in which the parameters may move, without the residuals."""
        unit, first = np.eye(self.ends[2]), self.ends[0]
        held = [np.zeros(len(unit))]
        for term in ("rater", "group:item"):
            held.append(unit[first + np.flatnonzero(self.effects.term == term)].sum(axis=0))
        if self.has_slopes:
            held += list(unit[self.anchored])
            held += [unit[-1]] * (len(self.anchored) < 2)
        elif not self.fit.item_residuals:
            held += list(self.design[self.anchored] @ unit[:first])
        return np.pad(null_space(held), ((0, len(self.standard)), (0, 0)))

    @property
    def residual_directions(self):
        return np.eye(len(self.point))[:, self.ends[2] :]

    def constructed(self, point):
        """The steps that the effects and residuals make."""
        return self.design @ point[: self.ends[0]] + self.spread @ point[self.ends[2] :]

    def logs(self, point, eta):
        """Log-probabilities [..., item, category, node] at `eta` [..., item, node]."""
        if self.has_slopes:
            table = point[: self.ends[0]].reshape(self.n_items, -1, 1)
            slopes, steps = table[:, :1], table[:, 1:]
        else:
            slopes, steps = 1, self.constructed(point)
            steps[self.anchored] = self.anchors
            steps = steps.reshape(self.n_items, -1, 1)
        logits = slopes * (eta[..., None, :] - steps)
        zero = np.zeros_like(logits[..., :1, :])
        if self.fit.model == "grm":
            return np.log(-np.diff(np.concatenate([zero + 1, expit(logits), zero], -2), axis=-2))
        sums = np.concatenate([zero, logits.cumsum(axis=-2)], -2)
        return sums - np.log(np.exp(sums).sum(axis=-2, keepdims=True))

    def offsets(self, point, kinds=("person", "dif", "facet")):
        """[class, item]"""
        effects = point[self.ends[0] : self.ends[1]] * self.effects.kind.isin(kinds).to_numpy()
        return np.tensordot(effects, self.weights, 1)

    def root(self, point):
        root = np.zeros(self.lower.shape)
        root[self.lower] = point[self.ends[1] : self.ends[2]]
        return root

    def logs_at_nodes(self, point):
        eta = self.offsets(point)[..., None] + self.loadings @ self.root(point) @ self.nodes
        return self.logs(point, eta)

    def joint(self, point):
        """Log densities [person, node]."""
        logs = self.logs_at_nodes(point).reshape(-1, len(self.log_prior))
        return self.counts.reshape(len(self.counts), -1) @ logs + self.log_prior

    def penalised(self, point):
        """The answers' deviance, with that of any residuals and of the anchors as seen steps."""
        value = -2 * np.log(np.exp(self.joint(point)).sum(axis=1)).sum()
        if not self.fit.item_residuals:
            return value
        misses = (self.constructed(point)[self.anchored] - self.anchors) / ANCHOR_ERROR
        return value + misses @ misses + point[self.ends[2] :] @ point[self.ends[2] :]

    def deviance(self):
        """Any residuals are integrated out by Laplace's method, given the anchors."""
        if not self.fit.item_residuals:
            return self.penalised(self.point)
        bends = hessian(self.penalised, self.point, self.residual_directions) / 2
        seen = self.spread[self.anchored] / ANCHOR_ERROR
        covariance = seen @ seen.T + np.eye(len(seen))
        misses = (self.design @ self.point[: self.ends[0]])[self.anchored] - self.anchors
        of_anchors = misses @ np.linalg.solve(covariance, misses) / ANCHOR_ERROR**2
        of_anchors += np.linalg.slogdet(covariance)[1]
        return self.penalised(self.point) + np.linalg.slogdet(bends)[1] - of_anchors

    def largest_gain(self, step=1e-4):
        """What a move along any one free direction could still take off the deviance."""
        here, moves = self.penalised(self.point), np.hstack([self.free, self.residual_directions]).T
        left, right = (
            np.array([self.penalised(self.point + length * move) for move in moves])
            for length in (-step, step)
        )
        bends = left + right - 2 * here
        assert (bends > -1e-10).all()
        return ((right - left) ** 2 / 8 / np.maximum(bends, 1e-10)).max()

    def errors(self):
        """Of the items' parameters and the person side. With residuals they rest on REML."""
        directions = np.hstack([self.free, self.residual_directions])
        if not self.fit.item_residuals:
            information = hessian(self.penalised, self.point, directions) / 2
        else:
            information = self._reml_information(directions)
        weights = directions[: self.ends[1]]
        return np.sqrt((weights @ np.linalg.inv(information) * weights).sum(axis=1))

    def _reml_information(self, directions):
        """The curvature at the mode, with the residuals on the scale of the REML covariance."""
        first, spread = self.ends[2], self.spread_of(self.fit.unexplained)
        stretch = np.eye(len(self.point))
        stretch[first:, first:] = np.linalg.lstsq(self.spread, spread)[0]

        def without_prior(point):
            return self.penalised(point) - point[first:] @ point[first:]

        information = hessian(without_prior, self.point, stretch @ directions) / 2
        return information + directions[first:].T @ directions[first:]

    @cached_property
    def posterior(self):
        joint = self.joint(self.point)
        return np.exp(joint - logsumexp(joint, axis=1, keepdims=True))

    @cached_property
    def prior_means(self):
        """[person, trait]"""
        means = np.zeros((len(self.counts), len(self.lower)))
        means[self.person_of_row, 0] = self.offsets(self.point, ["person"])[self.class_of_row, 0]
        return means

    def eap(self):
        """Means and SDs [person, trait]."""
        traits = self.root(self.point) @ self.nodes
        means = self.posterior @ traits.T
        return self.prior_means + means, np.sqrt(self.posterior @ traits.T**2 - means**2)

    def logs_of(self, person, traits):
        """For each of a person's answers: log-probabilities [answer, category], and the score."""
        rows = np.flatnonzero(self.person_of_row == person)
        shifts = self.offsets(self.point, ["dif", "facet"])[self.class_of_row[rows]]
        logs = self.logs(self.point, (shifts + self.loadings @ traits)[..., None])[..., 0]
        given = ~np.isnan(self.scores[rows])
        return logs[given], self.scores[rows][given].astype(int)

    def residuals(self):
        """Each answer's row, item, residual and variance, given the person's other answers."""
        rows, items = np.nonzero(~np.isnan(self.scores))
        given, values = self.scores[rows, items].astype(int), np.arange(self.n_steps + 1)
        logs = self.logs_at_nodes(self.point)[self.class_of_row[rows], items]
        rest = self.joint(self.point)[self.person_of_row[rows]] - logs[np.arange(len(rows)), given]
        chances = np.einsum("an,acn->ac", softmax(rest, axis=1), np.exp(logs))
        expected = chances @ values
        return rows, items, given - expected, chances @ values**2 - expected**2
