"""What a fit says of the persons: their traits' distribution, and the shifts that they meet."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.core.integration.normal import lower_triangle
from eirm_widgets.core.threads import slices
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.design.infinite import certain_sides
from eirm_widgets.models.design.regression import Regression
from eirm_widgets.models.design.shifts import Classes, Shifts
from eirm_widgets.models.design.strata import Strata
from eirm_widgets.models.design.traits import Traits
from eirm_widgets.models.results.solved import Solved, read_only

#: A shift of this many logits stands for an infinite one.
FAR = 40.0


@dataclass(frozen=True, eq=False, repr=False)
class PersonEstimates(Solved):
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
        """The variance of θ, after any regression. If groups have their own, it is the first's."""
        return float(self.covariance_of_traits[0, 0])

    @property
    def variance_is_fixed(self) -> bool:
        return self.problem.items.fixes_variance

    @property
    def strata(self) -> Strata | None:
        """The groups that have their own variance, if any do."""
        return self.problem.persons.strata

    def stratum_of(self, data: Responses) -> Ints:
        return (
            np.zeros(data.n_persons, np.int64)
            if self.strata is None
            else self.strata.of_person(data)
        )

    @property
    def covariance_of_traits(self) -> Floats:
        return self.covariances[0]

    @cached_property
    def covariances(self) -> Floats:
        """[stratum, trait, trait]"""
        floor, covariances = (
            self.solution.objective.likelihood.smallest_sd,
            [np.ones((1, 1))] * self.variance_is_fixed,
        )
        for places in self._cholesky_places:
            factor = lower_triangle(self.solution.coordinates[places])
            variances, axes = np.linalg.eigh(factor @ factor.T + floor**2 * np.eye(len(factor)))
            root = (
                self.traits.from_core @ axes * np.sqrt(variances * (variances > (3 * floor) ** 2))
            )
            covariances.append(root @ root.T)
        return read_only(np.array(covariances))

    @property
    def variance_errors(self) -> Floats:
        """[stratum, trait], by the delta method. It is NaN for a variance that is fixed, or 0."""
        errors = [np.full(1, np.nan)] * self.variance_is_fixed
        for places in self._cholesky_places:
            gradients = self._covariance_gradients(places).diagonal().T
            errors.append(np.sqrt(self.solution.covariance(gradients, places).diagonal()))
        return np.where(self.covariances.diagonal(axis1=1, axis2=2) > 1e-6, errors, np.nan)

    @property
    def _cholesky_places(self) -> list[slice]:
        n_traits, whole = len(self.traits.names), self.problem.layout.cholesky
        return slices(whole.stop, n_traits * (n_traits + 1) // 2, whole.start)

    def _covariance_gradients(self, places: slice) -> Floats:
        """[trait, trait, parameter]"""
        to_traits, values = self.traits.from_core, self.solution.coordinates[places]
        factor = to_traits @ lower_triangle(values)
        halves = np.array(
            [to_traits @ lower_triangle(unit) @ factor.T for unit in np.eye(len(values))]
        )
        return (halves + halves.mT).transpose(1, 2, 0)

    @cached_property
    def weight_errors(self) -> tuple[float, float]:
        """The standard errors of a random weight's variance, and of its correlation with θ.

        They are by the delta method, which does not hold where a variance is 0 or that is ±1.
        """
        (var_theta, cov), (_, var_weight) = self.covariance_of_traits
        if min(var_theta, var_weight) <= 1e-6:
            return np.nan, np.nan
        cholesky = self._cholesky_places[0]
        (by_theta, by_cov), (_, by_weight) = self._covariance_gradients(cholesky)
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
        means, variance = self.person_means(self.data), self.pooled_covariance[0, 0]
        if means is None:
            return 0.0, float(np.sqrt(variance))
        return float(means.mean()), float(np.sqrt(variance + means.var()))

    @property
    def pooled_covariance(self) -> Floats:
        """Of the traits, averaged over the fitted persons."""
        if self.strata is None:
            return self.covariances[0].copy()
        return np.average(self.covariances, axis=0, weights=np.bincount(self.stratum_of(self.data)))

    def variance_between_sets(self, data: Responses) -> float:
        """What the prior of some persons gains if their sets' means are not known."""
        regression = self.regression
        if regression is None or not regression.of_sets.size or regression.knows_sets(data):
            return 0.0
        coefficients = (
            regression.to_effects @ self.solution.coordinates[self.problem.layout.coefficients]
        )
        return float((regression.of_sets @ coefficients[-regression.of_sets.shape[1] :]).var())

    def shifts_in(self, data: Responses) -> tuple[Classes, Callable[[Ints, Ints], Floats]]:
        """The classes of some data's rows, and how much harder each item is for each class."""
        problem, coordinates, limit = self.problem, self.solution.coordinates, self.solution.limit
        fitted, met, n_items = (
            problem.persons.classes,
            problem.persons.met,
            len(self.data.item_names),
        )
        classes = fitted if data is self.data and fitted else Classes(self.shifts, data)
        fixed = classes.values(self.shifts.constraint @ coordinates[problem.layout.shifts])
        residuals = coordinates[problem.layout.size :].reshape(n_items, -1)[
            :, problem.residuals.n_on_steps :
        ]
        random = classes.random_features[:, : residuals.shape[1]]
        # Where all of a variant's answers are at one end, the coordinates hold a mere stand-in.
        sides = (
            None if fitted is None or limit is None else certain_sides(limit.possible, met.items)
        )
        among_fitted = None if fitted is None or sides is None else classes.among(fitted)

        def shift_at(of_class: Ints, items: Ints) -> Floats:
            shifts = fixed(of_class, items) + (random[of_class] * residuals[items]).sum(axis=-1)
            if sides is None or among_fitted is None:
                return shifts
            variants = met.find(among_fitted[of_class], items, n_items).clip(max=len(sides) - 1)
            was_met = (met.classes[variants] == among_fitted[of_class]) & (
                met.items[variants] == items
            )
            return shifts + FAR * sides[variants] * was_met

        return classes, shift_at
