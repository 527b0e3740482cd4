"""From the solver's coordinates to effects, steps, variances and curves, as arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.integration.normal import lower_triangle
from eirm_widgets.core.likelihood.objective import Wanted
from eirm_widgets.core.optimize.laplace import LaplaceSolution
from eirm_widgets.core.optimize.linear import Matrix, block_diagonal, dense, project
from eirm_widgets.core.optimize.solution import Solution
from eirm_widgets.core.tasks import task
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError
from eirm_widgets.models import estimation
from eirm_widgets.models.design.columns import Column
from eirm_widgets.models.design.item_designs import Design
from eirm_widgets.models.design.item_side import Parameters
from eirm_widgets.models.design.linear_items import LinearItems
from eirm_widgets.models.design.regression import Regression, has_answers
from eirm_widgets.models.design.residuals import Residuals
from eirm_widgets.models.design.shifts import Classes, Shifts
from eirm_widgets.models.design.traits import Traits
from eirm_widgets.models.problem import Problem, compile_problem, item_design
from eirm_widgets.models.results.curves import ItemCurves, as_thetas
from eirm_widgets.models.spec import Spec

#: A shift of this many logits stands for an infinite one.
FAR = 40.0


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    problem: Problem
    solution: Solution
    #: With item residuals, their covariance.
    laplace: LaplaceSolution | None = None

    @classmethod
    def of(cls, data: Responses, spec: Spec) -> Self:
        with task("Fitting"):
            return cls._solved(compile_problem(data, spec))

    @classmethod
    def _solved(cls, problem: Problem, plain: Solution | None = None) -> Self:
        if problem.spec.item_residuals and (reason := estimation.why_no_residuals(problem)):
            raise InputError(f"Item residuals cannot be estimated. {reason}")
        plain = plain or estimation.estimate(problem)
        if not problem.spec.item_residuals:
            return cls(problem, plain)
        laplace = estimation.estimate_residuals(problem, plain)
        return cls(problem, laplace.solution, laplace)

    def refit(self, data: Responses | None = None, **changes: Any) -> Self:
        """The same model, for other data or with other arguments of `fit`."""
        return self.of(self.data if data is None else data, self.spec.but(**changes))

    @property
    def refit_cost(self) -> int:
        """In steps × groups of persons."""
        return len(self.data.step_layout[0]) * int(self.problem.grouping.first_group[-1])

    def deviance_with(self, weights: Floats) -> float:
        """The deviance without item residuals if the steps had these weights, or NaN."""
        problem = self.problem.with_design(Design(weights, list))
        start, layout = problem.start(), self.problem.layout
        if self.solution.limit is None and problem.limit is None and self.variance > 0.01:
            steps = self.solution.parameters[: len(weights)]
            start = np.append(
                steps @ problem.items.basis,
                self.solution.coordinates[layout.items.stop : layout.size],
            )
        solution = estimation.estimate(problem, start)
        return solution.deviance if solution.converged else np.nan

    @property
    def data(self) -> Responses:
        return self.problem.data

    @property
    def spec(self) -> Spec:
        """What was fitted."""
        return self.problem.spec

    @property
    def model(self) -> str:
        return self.spec.model

    @property
    def formula(self) -> str | None:
        return self.spec.formula

    @property
    def label(self) -> str:
        return self.spec.entry.label

    @property
    def unit(self) -> str:
        """Of θ, the steps and the effects."""
        return "SDs" if self.spec.entry.has_slopes else "logits"

    @property
    def deviance(self) -> float:
        """−2 log L."""
        return self.solution.deviance

    @property
    def converged(self) -> bool:
        """Whether a peak was found. If not, `notes` says why."""
        return self.solution.converged

    @property
    def n_persons(self) -> int:
        """Persons with an answer, which is the n of BIC."""
        data = self.data
        return int(has_answers(data).sum()) if data.facet_names else data.coded.tally.n_persons

    @cached_property
    def n_params(self) -> int:
        """Item parameters and variances. Those that no answer bears on do not count."""
        layout, size = (
            self.problem.layout,
            0 if self.laplace is None else self.problem.residuals.size,
        )
        return (
            self.problem.items.n_params + layout.size - layout.items.stop + size * (size + 1) // 2
        )

    @property
    def aic(self) -> float:
        """The deviance, plus 2 for each parameter."""
        return self.deviance + 2 * self.n_params

    @property
    def bic(self) -> float:
        """The deviance, plus the log of `n_persons` for each parameter."""
        return self.deviance + float(np.log(self.n_persons)) * self.n_params

    # The persons

    @property
    def regression(self) -> Regression | None:
        return self.problem.persons.regression

    @property
    def shifts(self) -> Shifts:
        return self.problem.persons.shifts

    @property
    def traits(self) -> Traits:
        return self.problem.persons.traits

    @property
    def variance(self) -> float:
        """The variance of θ, after any regression."""
        return float(self.covariance_of_traits[0, 0])

    @property
    def variance_is_fixed(self) -> bool:
        return self.problem.items.fixes_variance

    @cached_property
    def covariance_of_traits(self) -> Floats:
        if self.variance_is_fixed:
            return np.ones((1, 1))
        floor = self.solution.objective.likelihood.smallest_sd
        factor = lower_triangle(self.solution.coordinates[self.problem.layout.cholesky])
        variances, axes = np.linalg.eigh(factor @ factor.T)
        variances += floor**2
        root = (
            self.traits.from_core
            @ axes
            * np.sqrt(np.where(variances > (3 * floor) ** 2, variances, 0))
        )
        return root @ root.T

    @cached_property
    def weight_errors(self) -> tuple[float, float]:
        """The standard errors of a random weight's variance, and of its correlation with θ.

        They are by the delta method, which does not hold where a variance is 0 or that is ±1.
        """
        (var_theta, cov), (_, var_weight) = self.covariance_of_traits
        if min(var_theta, var_weight) <= 1e-6:
            return np.nan, np.nan
        cholesky, to_traits = self.problem.layout.cholesky, self.traits.from_core
        factor = to_traits @ lower_triangle(self.solution.coordinates[cholesky])
        halves = np.array([to_traits @ lower_triangle(unit) @ factor.T for unit in np.eye(3)])
        (by_theta, by_cov), (_, by_weight) = (halves + halves.mT).transpose(1, 2, 0)
        scale = np.sqrt(var_theta * var_weight)
        by_correlation = (
            by_cov - cov * (by_theta / var_theta + by_weight / var_weight) / 2
        ) / scale
        errors = np.sqrt(
            self.solution.covariance(np.array([by_weight, by_correlation]), cholesky).diagonal()
        )
        return float(errors[0]), float(errors[1]) if abs(cov) < 0.9995 * scale else np.nan

    def person_means(self, data: Responses) -> Floats | None:
        """The mean of θ that the regression gives each person, if there is a regression."""
        if self.regression is None:
            return None
        coefficients = (
            self.regression.to_effects @ self.solution.coordinates[self.problem.layout.coefficients]
        )
        return self.regression.weights(data) @ coefficients

    @cached_property
    def population(self) -> tuple[float, float]:
        """The mean and SD of θ among the fitted persons, whatever their person variables."""
        if (means := self.person_means(self.data)) is None:
            return 0.0, float(np.sqrt(self.variance))
        return float(means.mean()), float(np.sqrt(self.variance + means.var()))

    def shifts_in(self, data: Responses) -> tuple[Classes, Callable[[Ints, Ints], Floats]]:
        """The classes of some data's rows, and how much harder each item is for each class."""
        fitted = self.problem.persons.classes
        classes = fitted if data is self.data and fitted else Classes(self.shifts.terms, data)
        values = classes.values(
            self.shifts.constraint @ self.solution.coordinates[self.problem.layout.shifts]
        )
        if fitted is None or (limit := self.solution.limit) is None:
            return classes, values
        # Where all of a variant's answers are at one end, the coordinates hold a mere stand-in.
        met, possible = self.problem.persons.met, limit.possible
        top = (
            possible.shape[1]
            - 1
            - self.curves.possible[met.items, : possible.shape[1]][:, ::-1].argmax(axis=1)
        )
        at_top = possible.argmax(axis=1) == (1 if possible.shape[1] == 2 else top)
        at_bottom = possible.argmax(axis=1) == (
            0 if possible.shape[1] == 2 else self.curves.possible[met.items].argmax(axis=1)
        )
        certain = np.flatnonzero((possible.sum(axis=1) == 1) & (at_top != at_bottom))
        tags = np.sqrt(np.arange(len(self.shifts.columns)) + np.pi)

        def tag(of: Classes, class_: Ints, items: Ints) -> Floats:
            return of.values(tags)(class_, items).round(7) + 1j * items

        known = tag(fitted, met.classes[certain], met.items[certain])
        return (
            classes,
            lambda class_, items: (
                values(class_, items)
                + FAR
                * (
                    1.0
                    * np.isin(tags_here := tag(classes, class_, items), known[at_bottom[certain]])
                    - np.isin(tags_here, known[at_top[certain]])
                )
            ),
        )

    # The effects

    @property
    def item_columns(self) -> list[Column]:
        """The first rows of `.effects`, which construct the steps."""
        return self.problem.items.columns

    @cached_property
    def columns(self) -> list[Column]:
        """What each row of `.effects` means."""
        return (
            self.item_columns
            + self.shifts.columns
            + (self.regression.columns if self.regression else [])
        )

    @property
    def design_matrix(self) -> Floats:
        """The weights W of δ = Wη [step, item column]."""
        items = self.problem.items
        return (
            items.design.matrix
            if isinstance(items, LinearItems)
            else np.empty((len(self.data.step_layout[0]), 0))
        )

    @property
    def answered_steps(self) -> Flags:
        """Whether anybody answered each step's item."""
        return self.data.coded.tally.answered[self.data.step_layout[0]]

    @property
    def residuals(self) -> Residuals:
        """The item residuals that this model has, or would have."""
        return self.problem.residuals

    @property
    def restricts_steps(self) -> bool:
        """Whether a design constructs the steps from fewer effects."""
        items = self.problem.items
        return isinstance(items, LinearItems) and items.design.weights is not None

    @cached_property
    def effect_estimates(self) -> tuple[Floats, Floats]:
        """Each effect, and its standard error."""
        weights, offsets = self._to_effects
        values, errors = self.solution.estimate(weights, self._fixed)
        return values + offsets, errors

    def weighted_effects(self, weights: Floats) -> tuple[Floats, Floats]:
        """Sums [sum, effect] with their standard errors. The weights may stop short of the last."""
        on_coordinates, offsets = self._on_coordinates(weights)
        values, errors = self.solution.estimate(on_coordinates, self._fixed)
        return values + offsets, errors

    def covariance_of(self, weights: Matrix) -> Floats:
        """Of such sums. It is NaN for one that has no finite estimate."""
        on_coordinates = self._on_coordinates(weights)[0]
        covariance = self.solution.covariance(on_coordinates, self._fixed)
        lost = ~np.isfinite(
            self.solution.limit_of(on_coordinates, self._fixed) + np.zeros(len(covariance))
        )
        covariance[lost], covariance[:, lost] = np.nan, np.nan
        return covariance

    @cached_property
    def effect_df(self) -> Floats:
        """With item residuals, what the properties tell is limited by the number of items."""
        df = np.full(len(self.columns), np.inf)
        if self.laplace is not None:
            per_step = self.spec.entry.residual_per_step
            for row, column in enumerate(self.item_columns):
                if per_step or column.step is None:
                    df[row] = self.residual_df[(column.step or 1) - 1]
        return df

    @property
    def _fixed(self) -> slice:
        return slice(self.problem.layout.cholesky.start)

    @cached_property
    def _to_effects(self) -> tuple[Matrix | None, Floats]:
        weights, on_items = self.problem.items.effects()
        offsets = np.zeros(len(self.columns))
        offsets[: len(self.item_columns)] = on_items
        if self._fixed.stop == self.problem.items.size:
            return weights, offsets
        blocks = [self.problem.items.size if weights is None else weights, self.shifts.constraint]
        return block_diagonal(
            [*blocks, self.regression.to_effects if self.regression else 0]
        ), offsets

    def _on_coordinates(self, weights: Matrix) -> tuple[Matrix, Floats]:
        (to_effects, offsets), used = self._to_effects, weights.shape[1]
        to_effects = block_diagonal([len(offsets)]) if to_effects is None else to_effects
        return weights @ to_effects[:used], weights @ offsets[:used]

    # The items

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

    @cached_property
    def item_parameters(self) -> Parameters:
        """In textbook form, item residuals included."""
        table = self.problem.items.parameters(self.solution, self.problem.origin)
        if self.laplace is not None:
            table = table._replace(estimates=self._steps[0], errors=self._steps[1])
        if self.data.max_scores.max() == 1:
            table = table._replace(names=["b" if name == "b1" else name for name in table.names])
        return table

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
        if self.laplace is None:
            return shares
        return np.minimum(tops, shares + (tops if self.spec.entry.residual_per_step else 1))

    @cached_property
    def curves(self) -> ItemCurves:
        items, data, limit = self.problem.items, self.data, self.solution.limit
        possible, answered = items.possible.copy(), data.coded.tally.answered
        if isinstance(items, LinearItems) and limit is not None:
            of_variant = self.problem.variants.item
            possible[of_variant] = False
            np.logical_or.at(possible, of_variant, limit.possible)
            if not answered.all():
                possible[
                    ~answered & (np.bincount(data.step_layout[0], ~np.isfinite(self._steps[0])) > 0)
                ] = False
        scores = np.tile(np.arange(possible.shape[1], dtype=float), (len(possible), 1))
        weights, coefficients = self.problem.origin
        return ItemCurves(
            items.items,
            self.solution.parameters[: items.items.n_parameters],
            float(weights @ self.solution.coordinates[coefficients]),
            possible,
            scores if data.keys is None else (scores == data.keys[:, None]) * 1.0,
        )

    def item_probabilities(self, item: str, theta: Any) -> Floats:
        """One item's probabilities [θ, category]. They are NaN if nothing is known of it."""
        position = self.data.position(item)
        table = self.curves.probabilities(as_thetas(theta), np.array([position]))[0]
        return table[: self.data.max_scores[position] + 1].T * (
            1 if self.curves.possible[position].any() else np.nan
        )

    # What the properties leave unexplained

    @property
    def item_residuals(self) -> bool:
        return self.laplace is not None

    @cached_property
    def with_residuals(self) -> Self:
        """This model with `item_residuals=True`."""
        if self.item_residuals:
            return self
        if self.spec.anchors is not None:
            return self.refit(item_residuals=True)
        with task("Fitting item residuals"):
            problem = replace(self.problem, spec=replace(self.spec, item_residuals=True))
            return self._solved(problem, self.solution)

    @property
    def why_no_residuals(self) -> str | None:
        return estimation.why_no_residuals(self.problem)

    @cached_property
    def residual_df(self) -> Floats:
        """For each of an item's residuals: the items, less the effects that they pay for."""
        return estimation.residual_df(self.problem)

    @property
    def unexplained(self) -> Floats:
        """One item's residual covariance by REML, whether or not this fit has residuals."""
        laplace = self.with_residuals.laplace
        assert laplace is not None
        return laplace.reml_covariance

    @cached_property
    def variance_explained(self) -> float:
        """The share of the items' variance that the properties explain, like an adjusted R²."""
        full = self.with_residuals
        # `fit` would refuse DIF by a property that the formula lacks, but residuals take that up.
        spec = replace(full.spec, formula="1")
        with task("Fitting item residuals"):
            bare = self._solved(
                replace(full.problem, spec=spec).with_design(item_design(self.data, spec))
            )
        whole = bare.unexplained.trace()
        return float(max(1 - full.unexplained.trace() / whole, 0)) if whole > 0 else np.nan

    def quadratic_in_steps(self) -> tuple[Floats, Floats]:
        """The log-likelihood near the fit as linear·δ − δ·information·δ / 2, in that order.

        Person and facet effects are maximised over, and the variances stay as they are.
        """
        problem, n_steps = self.problem, self.problem.items.items.n_parameters
        likelihood, parameters = problem.objective().likelihood, self.solution.parameters
        at, used = (
            likelihood.evaluate(parameters, Wanted.INFORMATION),
            slice(likelihood.layout.cholesky.start),
        )
        basis = block_diagonal([n_steps, problem.persons.shift_basis, problem.covariates.shape[1]])
        linear = (at.gradient[used] + at.information[used, used] @ parameters[used]) @ basis
        information = dense(project(at.information[used, used], basis))
        crossed = information[:n_steps, n_steps:]
        absorbed = crossed @ np.linalg.pinv(information[n_steps:, n_steps:], hermitian=True)
        return linear[:n_steps] - absorbed @ linear[n_steps:], information[
            :n_steps, :n_steps
        ] - absorbed @ crossed.T
