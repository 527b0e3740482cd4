"""A fit's fixed effects, with their standard errors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.likelihood.objective import Wanted
from eirm_widgets.core.optimize.linear import Matrix, block_diagonal
from eirm_widgets.core.tasks import task
from eirm_widgets.core.threads import slices
from eirm_widgets.models import estimation
from eirm_widgets.models.design.columns import Column
from eirm_widgets.models.design.linear_items import LinearItems
from eirm_widgets.models.design.regression import Regression
from eirm_widgets.models.design.residuals import Residuals
from eirm_widgets.models.results import few_clusters
from eirm_widgets.models.results.persons import PersonEstimates
from eirm_widgets.models.results.solved import read_only
from eirm_widgets.models.sandwich import unit_scores

#: Their errors depend on how θ is distributed, so they are checked against the sandwich.
BETWEEN_PERSONS = ("person", "dif", "person_by_item")


@dataclass(frozen=True, eq=False, repr=False)
class EffectEstimates(PersonEstimates):
    @property
    def item_columns(self) -> list[Column]:
        """The first rows of `.effects`, which construct the steps."""
        return self.problem.items.columns

    @cached_property
    def columns(self) -> list[Column]:
        """What each row of `.effects` means."""
        slopes = [] if self.problem.slopes is None else self.problem.slopes.columns
        persons = [] if self._reported_regression is None else self._reported_regression.columns
        return self.item_columns + self.shifts.columns + slopes + persons

    @property
    def design_matrix(self) -> Floats:
        """The weights W of δ = Wη [step, item column]."""
        items = self.problem.items
        if isinstance(items, LinearItems):
            return read_only(items.design.matrix)
        return np.empty((len(self.data.step_layout[0]), 0))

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
    def model_estimates(self) -> tuple[Floats, Floats]:
        """Each effect, and its standard error if the model is right in every respect."""
        weights, offsets = self._to_effects
        solution = self.solution
        if solution.model_root is not None:
            solution = replace(solution, root=solution.model_root)
        values, errors = solution.estimate(weights, self._fixed)
        return read_only(values + offsets), read_only(errors)

    @cached_property
    def effect_estimates(self) -> tuple[Floats, Floats]:
        """Each effect, and the standard error that its test uses."""
        values, errors = self.model_estimates
        if self.solution.model_root is not None:
            return values, read_only(self.solution.estimate(self._to_effects[0], self._fixed)[1])
        if not len(rows := self._between_persons):
            return values, errors
        errors, identity = errors.copy(), block_diagonal([len(values)])
        for part in slices(len(rows), 256):
            excess = self._sandwich_excess(identity[rows[part]], whole=False)
            errors[rows[part]] = np.sqrt(errors[rows[part]] ** 2 + excess.clip(0))
        return values, read_only(errors)

    def weighted_effects(self, weights: Floats) -> tuple[Floats, Floats]:
        """Sums [sum, effect] with their standard errors. The weights may stop short of the last."""
        on_coordinates, offsets = self._on_coordinates(weights)
        values, errors = self.solution.estimate(on_coordinates, self._fixed)
        if self._is_between_persons(weights):
            errors = np.sqrt(errors**2 + self._sandwich_excess(weights, whole=False).clip(0))
        return values + offsets, errors

    def wald_statistics(self, weights: Matrix) -> tuple[float, float, int]:
        """That such sums are all 0: χ² by the model, χ² as tests use it, and the df."""
        on_coordinates, offsets = self._on_coordinates(weights)
        values = on_coordinates @ self.solution.coordinates[self._fixed] + offsets
        covariance = self.covariance_of(weights)
        if not np.isfinite(covariance).all():
            return np.nan, np.nan, 0
        # Effects that sum to 0, or are anchored, have fewer degrees of freedom than rows.
        errors = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
        variances, axes = np.linalg.eigh(covariance / errors / errors[:, None])
        free = variances > 1e-10
        to_standard = axes[:, free] / np.sqrt(variances[free]) / errors[:, None]
        standard = values @ to_standard
        chi2 = robust = float(standard @ standard)
        if len(standard) and self._is_between_persons(weights):
            excess = self._sandwich_excess(weights, whole=True)
            sandwich = np.eye(len(standard)) + to_standard.T @ excess @ to_standard
            variances, axes = np.linalg.eigh(sandwich)
            robust = min(chi2, float((standard @ axes) ** 2 @ (1 / variances.clip(1e-9))))
        return chi2, robust, len(standard)

    def covariance_of(self, weights: Matrix) -> Floats:
        """Of such sums, by the model or, with weights, the sandwich.

        It is NaN for one that has no finite estimate.
        """
        on_coordinates = self._on_coordinates(weights)[0]
        covariance = self.solution.covariance(on_coordinates, self._fixed)
        limits = self.solution.limit_of(on_coordinates, self._fixed) + np.zeros(len(covariance))
        covariance[~np.isfinite(limits)] = covariance[:, ~np.isfinite(limits)] = np.nan
        return covariance

    @cached_property
    def effect_df(self) -> Floats:
        """What is known of an effect may be limited by the number of items or of clusters."""
        df = np.full(len(self.columns), np.inf)
        if self.laplace is not None:
            per_step = self.spec.entry.residual_per_step
            for row, column in enumerate(self.item_columns):
                if per_step or column.step is None:
                    df[row] = self.residual_df[(column.step or 1) - 1]
            self._limit_df_by_random_shifts(df, self.laplace.reml_covariance.diagonal())
        if self.sampling.cluster_of_person is not None or self.sampling.weights is not None:
            df = np.minimum(df, self._df_by_clusters())
        return read_only(df)

    def _df_by_clusters(self) -> Floats:
        """An effect of what a cluster's persons share rests on the number of clusters."""
        if self.sampling.random_means is not None:
            return self._cluster_level.df
        df = np.full(len(self.columns), few_clusters.of_mean(self).df[0])
        if self.regression is None:
            return df
        at_origin, *of_columns = few_clusters.of_person_effects(self).df
        by_term: dict[frozenset[str], float] = {}
        for column, each in zip(self.regression.columns, of_columns, strict=True):
            term = frozenset(column.factors)
            by_term[term] = min(each, by_term.get(term, each))
        variables = set(self.regression.coding.formula.factors)
        with_dif = {name for each in self.columns if each.kind == "dif" for name in each.factors}
        for row, column in enumerate(self.columns):
            factors = frozenset(column.factors)
            if column.kind == "dif":
                df[row] = by_term.get(factors & variables, df[row])
            # Difficulties, and effects that have DIF, are those of the reference group.
            elif column.kind == "item" and factors <= {"item", "step", *with_dif}:
                df[row] = at_origin
        if self._reported_regression is not None:
            df[-len(of_columns) :] = of_columns
        return df

    @cached_property
    def _cluster_level(self) -> few_clusters.Worth:
        """With random means, by effect. One that lies mostly within clusters needs no allowance."""
        n, size = self.sampling.n_units, len(self.columns)
        worth = few_clusters.Worth(np.full(size, (n - 1) / n), np.full(size, np.inf))
        if self.regression is not None:
            shared = self.sampling.share_between(self.regression.weights(self.data)) > 0.5
            if shared.any():
                for whole, part in zip(worth, few_clusters.of_person_effects(self), strict=True):
                    whole[-len(shared) :][shared] = part[1:][shared]
        return worth

    @cached_property
    def cluster_df(self) -> int:
        """The clusters, less the mean and the effects that only they tell of."""
        df = self.sampling.n_units - 1
        if self.regression is not None:
            weights = self.regression.weights(self.data)
            varying = weights[:, np.ptp(weights, axis=0) > 0]
            df -= int((self.sampling.share_between(varying) > 0.999).sum())
        return max(df, 1)

    @cached_property
    def residual_df(self) -> Floats:
        """For each residual on an item's steps: the items, less the effects that they pay for."""
        return read_only(estimation.residual_df(self.problem))

    def _limit_df_by_random_shifts(self, df: Floats, variances: Floats) -> None:
        """A group's mean and DIF rest on the items too, if each has its own effect of it."""
        n_items, first = self.data.coded.tally.answered.sum(), self.residuals.n_on_steps
        for random in self.shifts.random:
            variance = variances[first : first + len(random.labels)].mean() + 1e-12
            first += len(random.labels)
            fixed = [
                shift
                for shift in self.shifts.terms
                if shift.variables == random.variables and shift.properties
            ]
            left = max(n_items - 1 - sum(shift.present.shape[1] for shift in fixed), 1)
            left *= len(random.labels) - 1 if random.independent else 1
            of_mean, variables = variance / (left + 1 if fixed else n_items), set(random.variables)
            for row, column in enumerate(self.columns):
                if column.kind == "dif" and any(column in shift.columns for shift in fixed):
                    df[row] = left
                elif column.kind not in ("item", "slope") and set(column.factors) == variables:
                    # Satterthwaite's rule, as the persons' share of the error is well known.
                    share = of_mean / self.model_estimates[1][row] ** 2
                    df[row] = left / min(share, 1) ** 2 if share > 0 else np.inf

    @cached_property
    def _between_persons(self) -> Ints:
        first = len(self.item_columns) if self.solution.model_root is None else len(self.columns)
        is_between = [column.kind in BETWEEN_PERSONS for column in self.columns[first:]]
        return first + np.flatnonzero(is_between)

    def _is_between_persons(self, weights: Matrix) -> bool:
        rows = self._between_persons
        return bool(abs(weights[:, rows[rows < weights.shape[1]]]).sum())

    @task("Checking the standard errors")
    def _sandwich_excess(self, weights: Matrix, *, whole: bool) -> Floats:
        """The sandwich covariance of weighted sums less the model's, or only its diagonal."""
        solution, objective = self.solution, self.solution.objective
        whitened = (self._on_coordinates(weights)[0] @ solution.root[:, self._fixed].T).T
        if not np.isfinite(whitened).all():
            return np.zeros((whitened.shape[1],) * (1 + whole))
        directions = solution.root.T @ whitened
        directions = directions if objective.basis is None else objective.basis @ directions

        def products(left: Floats, right: Floats) -> Floats:
            return left.T @ right if whole else np.einsum("ij,ij->j", left, right)

        # With residuals, only a part of the model's covariance comes from the persons.
        if self.laplace is None:
            excess = -products(whitened, whitened)
        else:
            excess = -products(directions, self._answers_information @ directions)
        if self.sampling.random_means is not None:
            # The scores allow for one mean. Effects of whole clusters take more from them.
            n, shares = self.sampling.n_units, self._cluster_level.share[: weights.shape[1]]
            variances = np.nan_to_num(self.model_estimates[1][: len(shares)], posinf=0) ** 2
            # In a sum, each effect counts by the variance that it brings.
            raised, plain = ((weights * weights) @ each for each in (variances / shares, variances))
            directions = directions * np.sqrt((n - 1) / n * raised / plain.clip(1e-300))
        for scores in unit_scores(self.problem, solution, directions):
            excess += products(scores, scores)
        return excess

    @cached_property
    def _answers_information(self) -> Floats:
        likelihood = self.problem.objective().likelihood
        return likelihood.evaluate(self.solution.parameters, Wanted.INFORMATION).information

    @property
    def _reported_regression(self) -> Regression | None:
        """After CML, the regression only gives scores their prior."""
        return None if self.spec.is_conditional else self.regression

    @property
    def _fixed(self) -> slice:
        layout = self.problem.layout
        return slice(layout.slopes.stop if self.spec.is_conditional else layout.cholesky.start)

    @cached_property
    def _to_effects(self) -> tuple[Matrix | None, Floats]:
        weights, on_items = self.problem.items.effects()
        offsets = np.zeros(len(self.columns))
        offsets[: len(self.item_columns)] = on_items
        if self._fixed.stop == self.problem.items.size:
            return weights, offsets
        blocks = [self.problem.items.size if weights is None else weights, self.shifts.constraint]
        blocks += [] if self.problem.slopes is None else [np.diag(1 / self.problem.slopes.sizes)]
        if (regression := self._reported_regression) is not None:
            blocks.append(regression.to_effects)
        return block_diagonal(blocks), offsets

    def _on_coordinates(self, weights: Matrix) -> tuple[Matrix, Floats]:
        (to_effects, offsets), used = self._to_effects, weights.shape[1]
        to_effects = block_diagonal([len(offsets)]) if to_effects is None else to_effects
        return weights @ to_effects[:used], weights @ offsets[:used]
