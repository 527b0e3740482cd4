"""One block's share of the log-likelihood, and of its derivatives.

A block's parameters are its items' and shifts, the regression's, and its Cholesky factor's.
"""

import numpy as np

from eirm_widgets.core.compiled import Floats
from eirm_widgets.core.families.curves import BY_PARAMETERS, BY_SHIFT, Curves
from eirm_widgets.core.families.items import Items, Variants
from eirm_widgets.core.integration.grid import Grid
from eirm_widgets.core.integration.groups import mass_by_answer, subtract_usual
from eirm_widgets.core.integration.normal import Normal
from eirm_widgets.core.integration.posterior import posteriors
from eirm_widgets.core.likelihood.blocks import Block
from eirm_widgets.core.likelihood.objective import Evaluation, Wanted
from eirm_widgets.core.likelihood.scores import Scores

NOT_WANTED = np.empty(0)


class Integral:
    """Integrates the traits out of a block, on as fine and wide a grid as that needs."""

    def __init__(
        self, block: Block, items: Items, parameters: Floats, variants: Variants,
        coefficients: Floats, normal: Normal, grid: Grid, *, with_scores: bool,
    ) -> None:  # fmt: skip
        self.block, self.normal, groups, root = block, normal, block.groups, normal.root
        shifts, by = np.zeros(len(variants.item)), BY_PARAMETERS
        if variants.shift is not None:
            shifts, by = parameters[items.n_parameters + variants.shift], BY_PARAMETERS + BY_SHIFT
        origin, farthest, means = 0.0, 0.0, np.zeros(len(groups.sizes))
        if len(coefficients):
            means = groups.covariates @ coefficients
            lowest, highest = means.min(), means.max()
            origin, farthest = (lowest + highest) / 2, (highest - lowest) / 2 / root[0, 0]
            means = (means - origin) / root[0, 0]
        loadings = (
            np.abs(variants.loadings @ root).max(axis=0, initial=0).tolist()
            if len(root) > 1
            else [root[0, 0]]
        )
        self._origin = origin
        while True:
            nodes = grid.nodes(loadings, farthest)
            theta = root @ nodes.z
            if origin:
                theta[0] += origin
            self.curves = Curves(items, parameters, variants, shifts, theta)
            logs, derivatives, (together, single), steepness = self.curves.tabulate(
                block.rows, by * with_scores
            )
            information = block.most_answered * single
            if not grid.suits(
                information if block.repeats else min(information, together), steepness
            ):
                continue
            start = nodes.log_weights
            if len(groups.usual):
                every_row = np.arange(len(logs) + 1)
                subtract_usual(logs, every_row, groups.usual, every_row * 0, start[None])
            self.posteriors = posteriors(
                groups, nodes, theta, means, start, logs, one_peak=items.one_peak
            )
            self.mass = self.posteriors.mass(self.posteriors.weights, listers=with_scores)
            if grid.holds(nodes, self.mass[-1], groups.n_persons):
                break
        if with_scores:
            self.scores = Scores(block, self.posteriors, derivatives)

    def traits(self) -> tuple[Floats, Floats]:
        """Each group's posterior mean [group, trait] and covariance [group, trait, trait]."""
        posteriors, root = self.posteriors, self.normal.root
        moments = (posteriors.moments(posteriors.weights) / posteriors.groups.sizes).T
        means, products = moments[:, : len(root)], moments[:, len(root) :].reshape(-1, *root.shape)
        covariances = products + np.eye(len(root)) - means[:, :, None] * means[:, None]
        means = means @ root.T
        means[:, 0] += self._origin + root[0, 0] * posteriors.means
        return means, np.einsum("ij,gjk,lk->gil", root, covariances, root, optimize=True)

    def evaluation(self, wanted: Wanted) -> Evaluation:
        value = self.posteriors.log_marginal
        if wanted is Wanted.VALUE:
            return Evaluation(value, NOT_WANTED, NOT_WANTED)
        covariates, normal = self.block.groups.covariates, self.normal
        n_items, n_axes = self.scores.size, len(normal.root)
        first_cholesky = n_items + covariates.shape[1]
        gradient = np.zeros(first_cholesky + len(normal.scores))
        self.scores.total(self.mass, gradient)
        moments = NOT_WANTED
        if len(gradient) > n_items:
            moments = self.posteriors.moments(self.posteriors.weights)
            gradient[first_cholesky:] = normal.scores @ moments[n_axes:].sum(axis=1)
        if covariates.size:
            gradient[n_items:first_cholesky] = moments[0] @ covariates / normal.root[0, 0]
        if wanted is Wanted.GRADIENT:
            return Evaluation(value, gradient, NOT_WANTED)
        information = np.zeros((len(gradient),) * 2)
        if wanted is Wanted.ROUGH_INFORMATION:
            self._fill_cross_products(information)
        else:
            self._fill_population_rows(moments, information)
            self._fill_item_rows(information)
        return Evaluation(value, gradient, information)

    def _fill_cross_products(self, information: Floats) -> None:
        """The persons' scores multiplied out, which is never indefinite."""
        groups, normal, n_items = self.block.groups, self.normal, self.scores.size
        information[:n_items, :n_items] = self.scores.products_of_means()
        first = n_items + groups.covariates.shape[1]
        if first > n_items:
            scaled = groups.covariates / normal.root[0, 0]
            information[n_items:first, n_items:first] = scaled.T * groups.sizes @ scaled
        if len(normal.scores):
            information[first:, first:] = 2 * groups.n_persons * normal.scores @ normal.scores.T

    def _fill_item_rows(self, information: Floats) -> None:
        """Louis's identity: the information if θ were known, less what is missing."""
        block, n_items = self.block, self.scores.size
        information[:n_items, :n_items] -= self.scores.missing_information(self.mass)
        mass_by_answer(block.groups.usual, self.mass)
        self.curves.add_curvature(block.rows, self.mass, block.targets, information)

    def _fill_population_rows(self, moments: Floats, information: Floats) -> None:
        """The same for the population, whose scores are sums of the terms ε and εεᵀ − 1."""
        groups, normal, posteriors = self.block.groups, self.normal, self.posteriors
        n_items, n_axes = self.scores.size, len(normal.root)
        first = n_items + groups.covariates.shape[1]
        if len(normal.scores):
            n_terms = n_axes * n_axes
            with_items, with_terms = np.zeros((n_terms, n_items)), np.empty((n_terms, n_terms))
            for term in range(n_terms):
                tilted = posteriors.tilted(n_axes + term, moments)
                self.scores.total(posteriors.mass(tilted), with_items[term])
                with_terms[term] = posteriors.moments(tilted)[n_axes:].sum(axis=1)
            information[first:, :n_items] = -normal.scores @ with_items
            information[first:, first:] = (
                normal.curvature @ moments[n_axes:].sum(axis=1)
                + (2 * groups.n_persons * normal.scores - normal.scores @ with_terms)
                @ normal.scores.T
            )
        if first > n_items:
            scaled, tilted = groups.covariates / normal.root[0, 0], posteriors.tilted(0, moments)
            for row, column in enumerate(-scaled.T, n_items):
                self.scores.total(posteriors.mass(tilted, column.copy()), information[row])
            covariances, rows = posteriors.moments(tilted), slice(n_items, first)
            information[rows, rows] = scaled.T * (groups.sizes - covariances[0]) @ scaled
            crossed = (
                2 * normal.scores[:, :n_axes] @ moments[:n_axes]
                - normal.scores @ covariances[n_axes:]
            )
            information[first:, rows] = crossed @ scaled
            information[rows, first:] = information[first:, rows].T
        information[:n_items, n_items:] = information[n_items:, :n_items].T
