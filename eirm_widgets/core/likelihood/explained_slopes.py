"""The Rasch family with slopes, as a change of the parameters of the generalized PCM."""

from collections.abc import Iterator
from copy import copy
from typing import Self

import numpy as np

from eirm_widgets.core.answers import Answers
from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.core.families.items import Items
from eirm_widgets.core.likelihood.interface import AnyLikelihood
from eirm_widgets.core.likelihood.objective import Evaluation, Wanted


def with_slopes(items: Items) -> Items:
    return items._replace(first_parameter=items.first_logit + np.arange(len(items.first_logit)))


def slopes_and_intercepts(items: Items, steps: Floats, log_slopes: Floats) -> Floats:
    slopes = np.exp(log_slopes)
    intercepts = steps * slopes.repeat(np.diff(items.first_logit))
    return np.insert(intercepts, items.first_logit[:-1], slopes)


class ExplainedSlopes:
    """Its parameters are the steps, the shifts, each item's log slope, and the population's.

    Those of `inner` are each item's slope and intercepts, the shifts, and the population's.
    """

    def __init__(self, inner: AnyLikelihood, items: Items) -> None:
        self._inner, self._items, self.layout = inner, items, inner.layout
        self.costly, self.noise, self.smallest_sd = inner.costly, inner.noise, inner.smallest_sd
        self.is_exact = inner.is_exact
        n_steps, end = len(items.gains), inner.layout.shifts.stop
        self._item_of_step = np.arange(len(items.categories)).repeat(np.diff(items.first_logit))
        self._steps, self._log_slopes = slice(n_steps), slice(end - len(items.categories), end)
        self._intercepts = np.arange(n_steps) + self._item_of_step + 1

    def evaluate(self, point: Floats, wanted: Wanted) -> Evaluation:
        from scipy import sparse

        parameters = self._parameters(point)
        at = self._inner.evaluate(parameters, wanted)
        if wanted < Wanted.GRADIENT:
            return at
        transposed = sparse.csr_array(self._jacobian(parameters).T)
        at.gradient = transposed @ at.gradient
        if wanted > Wanted.GRADIENT:
            at.information = transposed @ (transposed @ at.information).T
        if wanted is Wanted.INFORMATION:
            # Every derivative in a log slope is its own derivative in that again.
            steps, slopes = np.r_[self._steps], np.r_[self._log_slopes]
            at.information[slopes, slopes] -= at.gradient[slopes]
            at.information[steps, slopes[self._item_of_step]] -= at.gradient[steps]
            at.information[slopes[self._item_of_step], steps] -= at.gradient[steps]
        return at

    def stride(self, point: Floats, direction: Floats) -> float:
        parameters = self._parameters(point)
        moves = self._jacobian(parameters) @ direction
        of_slopes = np.abs(direction[self._log_slopes]).max() / 0.7
        return max(self._inner.stride(parameters, moves), of_slopes)

    def finer(self) -> Self:
        other = copy(self)
        other._inner = self._inner.finer()
        return other

    def person_scores(
        self, point: Floats, answers: Answers, directions: Floats
    ) -> Iterator[tuple[Ints, Floats]]:
        parameters = self._parameters(point)
        moves = self._jacobian(parameters) @ directions
        return self._inner.person_scores(parameters, answers, moves)

    def _parameters(self, point: Floats) -> Floats:
        of_items = slopes_and_intercepts(self._items, point[self._steps], point[self._log_slopes])
        return np.append(of_items, point[self._others])

    @property
    def _others(self) -> Ints:
        shifts = slice(self._steps.stop, self._log_slopes.start)
        return np.r_[shifts, self._log_slopes.stop : self.layout.size]

    def _jacobian(self, parameters: Floats) -> Floats:
        from scipy import sparse

        first, size = self._items.first_parameter, len(parameters)
        owners = self._log_slopes.start + np.arange(len(first) - 1).repeat(np.diff(first))
        slope_of_step = parameters[first[self._item_of_step]]
        values = parameters[: first[-1]], np.ones(size - first[-1]), slope_of_step
        rows = np.append(np.arange(size), self._intercepts)
        columns = np.concatenate([owners, self._others, np.arange(self._steps.stop)])
        return sparse.csc_array((np.concatenate(values), (rows, columns)), (size, size))
