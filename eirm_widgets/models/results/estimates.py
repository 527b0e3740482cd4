"""What a fit says of the items: steps, curves, and what their properties leave unexplained."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from eirm_widgets.core.compiled import Floats
from eirm_widgets.core.likelihood.explained_slopes import slopes_and_intercepts
from eirm_widgets.core.likelihood.objective import Wanted
from eirm_widgets.core.optimize.linear import block_diagonal, dense, project
from eirm_widgets.core.runs import starts
from eirm_widgets.core.tasks import task
from eirm_widgets.errors import InputError
from eirm_widgets.models import estimation
from eirm_widgets.models.compiling import item_design, with_design
from eirm_widgets.models.design.infinite import certain_sides
from eirm_widgets.models.design.item_side import Parameters
from eirm_widgets.models.design.linear_items import LinearItems
from eirm_widgets.models.results.curves import ItemCurves, as_thetas
from eirm_widgets.models.results.effects import EffectEstimates
from eirm_widgets.models.results.solved import read_only


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(EffectEstimates):
    @property
    def has_steps(self) -> bool:
        return self.spec.entry.has_steps

    @property
    def explained_steps(self) -> tuple[Floats, Floats]:
        """The steps that the effects alone construct, and their standard errors."""
        if not self.has_steps:
            raise InputError(
                f"The {self.label} has no step difficulties: none of its parameters says where "
                "adjacent curves cross. Use .parameters."
            )
        return self.problem.items.steps(self.solution, self.problem.origin)

    @property
    def errors_about_mean(self) -> Floats:
        """Of `explained_steps` less the persons' mean on each item's trait, in a regression."""
        assert self.regression is not None
        origin = self.problem.origin
        mean = np.average(self.regression.covariates, axis=0, weights=self.sampling.weights)
        loadings = self.traits.loadings[:, self.regression.traits]
        if self.traits.facet:  # Steps hold for its average level.
            loadings = np.full(loadings.shape, 1 / len(self.traits.names))
        distinct, of_item = np.unique(loadings, axis=0, return_inverse=True)
        origins = [origin._replace(weights=origin.weights - mean * each) for each in distinct]
        errors = [self.problem.items.steps(self.solution, each)[1] for each in origins]
        of_step = of_item.ravel()[self.data.step_layout[0]]
        return np.array(errors)[of_step, np.arange(len(of_step))]

    @cached_property
    def item_parameters(self) -> Parameters:
        """In textbook form, item residuals included."""
        table = self.problem.items.parameters(self.solution, self.problem.origin)
        if self.laplace is not None:
            table = table._replace(estimates=self._steps[0], errors=self._steps[1])
        if self.problem.slopes is not None:
            first, log_slopes, errors = starts(self.data.max_scores)[:-1], *self.log_slopes
            table = Parameters(
                np.insert(table.items, first, np.arange(len(first))),
                np.insert(np.array(table.names), first, "a").tolist(),
                np.insert(table.estimates, first, np.exp(log_slopes)),
                np.insert(table.errors, first, np.exp(log_slopes) * errors),
            )
        if self.data.max_scores.max() == 1:
            table = table._replace(names=["b" if name == "b1" else name for name in table.names])
        return table._replace(estimates=read_only(table.estimates), errors=read_only(table.errors))

    @property
    def log_slopes(self) -> tuple[Floats, Floats]:
        """With `slopes=`, each item's, and its standard error."""
        assert self.problem.slopes is not None
        return self.solution.estimate(self.problem.slopes.basis, self.problem.layout.slopes)

    @property
    def step_difficulties(self) -> Floats:
        return self._steps[0].copy()

    @property
    def step_errors(self) -> Floats:
        return self._steps[1].copy()

    @cached_property
    def _steps(self) -> tuple[Floats, Floats]:
        if self.laplace is None:
            return self.explained_steps
        objective, n_steps = self.solution.objective, self.problem.items.items.n_parameters
        assert objective.basis is not None
        values, errors = self.solution.estimate(objective.basis[:n_steps], slice(None))
        return values + (0 if objective.offset is None else objective.offset[:n_steps]), errors

    @property
    def parameters_by_item(self) -> Floats:
        """How many were fitted to each item's scores. Shared ones count by their share."""
        shares, tops = self.problem.items.parameters_by_item(), self.data.max_scores
        if self.problem.slopes is not None:
            shares = shares + len(self.problem.slopes.columns) / len(shares)
        if self.laplace is None:
            return shares
        return np.minimum(tops, shares + (tops if self.spec.entry.residual_per_step else 1))

    @cached_property
    def curves(self) -> ItemCurves:
        items, data, limit = self.problem.items, self.data, self.solution.limit
        possible, answered = items.possible.copy(), data.coded.tally.answered
        if isinstance(items, LinearItems) and limit is not None:
            # What only an infinite shift makes possible is no part of the item's own curves.
            of_variant = self.problem.variants.item
            shifted = certain_sides(limit.possible, of_variant) != 0
            shifted &= np.isin(of_variant, of_variant[~shifted])
            possible[of_variant] = False
            np.logical_or.at(possible, of_variant[~shifted], limit.possible[~shifted])
            if not answered.all():
                n_unknown = np.bincount(data.step_layout[0], ~np.isfinite(self._steps[0]))
                possible[~answered & (n_unknown > 0)] = False
        scores = np.tile(np.arange(possible.shape[1], dtype=float), (len(possible), 1))
        weights, coefficients = self.problem.origin
        parameters = self.solution.parameters[: items.items.n_parameters]
        if self.problem.slopes is not None:
            parameters = slopes_and_intercepts(items.items, parameters, self.log_slopes[0])
        return ItemCurves(
            self.problem.core_items,
            parameters,
            float(weights @ self.solution.coordinates[coefficients]),
            self.population[0],
            possible,
            scores if data.keys is None else (scores == data.keys[:, None]) * 1.0,
            drops_categories=not isinstance(items, LinearItems),
        )

    def item_probabilities(self, item: str, theta: Any) -> Floats:
        """One item's probabilities [θ, category]. They are NaN if nothing is known of it."""
        position = self.data.position(item)
        table = self.curves.probabilities(as_thetas(theta), np.array([position]))[0]
        table = table[: self.data.max_scores[position] + 1].T
        return table if self.curves.possible[position].any() else table * np.nan

    # What the properties leave unexplained

    @property
    def item_residuals(self) -> bool:
        return self.laplace is not None

    @cached_property
    def with_residuals(self) -> Self:
        """This model with `item_residuals=True`."""
        if self.item_residuals:
            return self
        if self.spec.anchors is not None or self.spec.dif is not None:
            return self.refit(item_residuals=True)
        with task("Fitting item residuals"):
            problem = replace(self.problem, spec=replace(self.spec, item_residuals=True))
            return self._solved(problem, self.solution)

    @property
    def for_other_items(self) -> Self | None:
        """The converged fit with item residuals, which holds for other items, if there is one."""
        if not self.converged or self.why_no_residuals:
            return None
        try:
            return self.with_residuals if self.with_residuals.converged else None
        except InputError:
            return None

    @property
    def why_no_residuals(self) -> str | None:
        return estimation.why_no_residuals(self.problem)

    @property
    def unexplained(self) -> Floats:
        """The covariance of the residuals on one item's steps, by REML. It may take a fit."""
        laplace = self.with_residuals.laplace
        assert laplace is not None
        on_steps = slice(self.residuals.n_on_steps)
        return laplace.reml_covariance[on_steps, on_steps].copy()

    @cached_property
    def variance_explained(self) -> float:
        """The share of the items' variance that the properties explain, like an adjusted R²."""
        full = self.with_residuals
        # `fit` would refuse DIF by a property that the formula lacks, but residuals take that up.
        spec = replace(full.spec, formula="1")
        with task("Fitting item residuals"):
            problem = with_design(replace(full.problem, spec=spec), item_design(self.data, spec))
            bare = self._solved(problem)
        whole = bare.unexplained.trace()
        return float(max(1 - full.unexplained.trace() / whole, 0)) if whole > 0 else np.nan

    def quadratic_in_steps(self) -> tuple[Floats, Floats]:
        """The log-likelihood near the fit as linear·δ − δ·information·δ / 2, in that order.

        Person and facet effects are maximised over, and the variances stay as they are.
        """
        problem, n_steps = self.problem, self.problem.items.items.n_parameters
        likelihood, parameters = problem.objective().likelihood, self.solution.parameters
        at = likelihood.evaluate(parameters, Wanted.INFORMATION)
        used = slice(likelihood.layout.cholesky.start)
        slopes = 0 if problem.slopes is None else problem.slopes.basis
        basis = block_diagonal(
            [n_steps, problem.persons.shift_parameters.basis, slopes, problem.covariates.shape[1]]
        )
        linear = (at.gradient[used] + at.information[used, used] @ parameters[used]) @ basis
        information = dense(project(at.information[used, used], basis))
        own, crossed = information[:n_steps, :n_steps], information[:n_steps, n_steps:]
        absorbed = crossed @ np.linalg.pinv(information[n_steps:, n_steps:], hermitian=True)
        return linear[:n_steps] - absorbed @ linear[n_steps:], own - absorbed @ crossed.T
