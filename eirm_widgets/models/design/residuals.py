"""Item residuals: which steps each one moves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.core.optimize.linear import Matrix, block_diagonal, dense
from eirm_widgets.data.responses import Responses


@dataclass(frozen=True, eq=False)
class Residuals:
    """Each item has `size` of them: one for all its steps, or one for each step of the longest."""

    n_items: int
    size: int
    item_of_step: Ints
    component_of_step: Ints

    @classmethod
    def of(cls, data: Responses, *, per_step: bool) -> "Residuals":
        items, steps = data.step_layout
        components = (steps - 1) * per_step
        return cls(len(data.item_names), int(components.max()) + 1, items, components)

    @cached_property
    def loadings(self) -> Matrix:
        """[step, residual]"""
        residuals = self.item_of_step * self.size + self.component_of_step
        return block_diagonal([self.n_items * self.size])[residuals]

    def spread(self, root: Floats) -> Floats:
        """From a root of one item's covariance, one of all the steps' [step, standard normal]."""
        loadings = dense(self.loadings)
        return (loadings @ np.kron(np.eye(self.n_items), root))[:, loadings.any(axis=0)]

    def step_covariance(self, covariance: Floats) -> Floats:
        """From one item's covariance to that of all the steps."""
        same_item = self.item_of_step[:, None] == self.item_of_step
        return covariance[np.ix_(self.component_of_step, self.component_of_step)] * same_item

    def degrees_of_freedom(self, span: Floats, answered: np.ndarray) -> Floats:
        """For each component: its items, less the effects in `span` that they pay for."""
        df = np.empty(self.size)
        for component in range(self.size):
            rows = self.component_of_step[answered] == component
            _, first, sizes = np.unique(
                self.item_of_step[answered][rows], return_index=True, return_counts=True
            )
            if not len(first):
                df[component] = 0
                continue
            overlap = np.add.reduceat(span[rows], first) / np.sqrt(sizes)[:, None]
            df[component] = (
                len(first) - (np.linalg.svd(overlap, compute_uv=False) > 1 - 1e-12).sum()
            )
        return df
