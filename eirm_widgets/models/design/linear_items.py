"""The Rasch family's items: steps δ = Wη, some of which may be anchored."""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import null_space

from eirm_widgets.core.answers import Answers
from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.families.items import Items
from eirm_widgets.core.optimize.linear import Matrix, block_diagonal, dense
from eirm_widgets.core.optimize.newton import Bounds
from eirm_widgets.core.optimize.solution import Solution
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.design.anchors import SLOPE, Anchors
from eirm_widgets.models.design.columns import Column
from eirm_widgets.models.design.identification import identified_basis
from eirm_widgets.models.design.item_designs import Design, step_labels
from eirm_widgets.models.design.item_side import Origin, Parameters, Start
from eirm_widgets.models.design.residuals import Residuals

#: Anchors that were copied from print, with two decimals, can be this far from any that fit.
ROUNDING = 0.011

_starts: "WeakKeyDictionary[Answers, tuple[Floats, float]]" = WeakKeyDictionary()


class LinearItems:
    """Anchors restrict the effects, unless they have item `residuals` as other items do."""

    fixes_variance = False

    def __init__(
        self,
        data: Responses,
        design: Design,
        anchors: Anchors | None = None,
        *,
        residuals: Residuals | None = None,
        centre: Floats | None = None,
    ) -> None:
        """Each column of `centre` [step, trait] gives a weighted mean of the steps that is 0."""
        self.data, self.design, self.items = data, design, Items.rasch_family(data.max_scores)
        self.possible = self.items.categories >= 0
        #: Orthonormal columns for what the effects can do to the steps. None is for everything.
        self.span: Matrix | None = None
        self._to_effects: Matrix | None = None
        if design.weights is not None:
            orthonormal = identified_basis(design)
            self.span, self._to_effects = orthonormal.span, orthonormal.to_effects
        #: The same before anchors restrict it.
        self.unanchored_span = self.span
        self.basis = self.span
        self.offset: Floats | None = None
        #: What anchors add to the effects, and to the steps that those construct.
        self._effect_offsets: Floats | float = 0.0
        self.step_offsets: Floats | float = 0.0
        self.anchored = np.empty(0, np.int64)
        self.anchors_vary = residuals is not None and anchors is not None
        if anchors is not None:
            self._anchor(anchors, residuals)
        self.centre = centre
        if centre is not None:
            left = null_space((centre if self.span is None else self.span.T @ centre).T)
            to_effects = self._to_effects
            self._to_effects = left if to_effects is None else _restricted(to_effects, left)
            self.basis = self.span = left if self.span is None else self.span @ left

    @property
    def size(self) -> int:
        return self.items.n_parameters if self.basis is None else self.basis.shape[1]

    @property
    def n_params(self) -> int:
        """Those that no answer bears on do not count."""
        if self.span is None or self.answered_steps.all():
            return int(self.answered_steps.sum()) if self.span is None else self.size
        return self.answered_span.shape[1]

    @property
    def columns(self) -> list[Column]:
        return self.design.columns

    @property
    def bounds(self) -> Bounds:
        return Bounds(np.full(self.size, -np.inf), np.full(self.size, np.inf))

    @property
    def start(self) -> Start:
        answers = self.data.coded.answers
        if answers not in _starts:
            _starts[answers] = _rough_start(answers, self.data.max_scores, self.possible)
        steps, sd = _starts[answers]
        mean = 0.0
        if self.offset is not None:
            mean = float(np.median((self.offset - steps)[self.anchored]))
            steps = steps + mean - self.step_offsets
        elif self.centre is not None:
            mean = -float(steps @ self.centre.sum(axis=1) / self.centre.sum())
            steps = steps + mean
        return Start(steps if self.span is None else steps @ self.span, mean, sd)

    @property
    def has_free_mean(self) -> bool:
        """Whether the steps set the origin, so that the mean of θ is estimated."""
        return bool(len(self.anchored)) or self.centre is not None

    def can_move(self, weights: Floats) -> bool:
        """Whether the design, without anchors, can move the steps by these [step, column]."""
        if (span := self.unanchored_span) is None:
            return True
        outside = weights - span @ (span.T @ weights)
        return bool(np.abs(outside).max() <= 1e-7 * np.abs(weights).max())

    @cached_property
    def answered_steps(self) -> Flags:
        """Whether anybody answered each step's item."""
        return self.data.coded.tally.answered[self.data.step_layout[0]]

    @cached_property
    def answered_span(self) -> Floats:
        """Orthonormal columns that span what the effects can do to the answered steps."""
        if self.span is None:
            return np.eye(self.answered_steps.sum())
        span = dense(self.span)
        if self.answered_steps.all():
            return span
        axes, sizes, _ = np.linalg.svd(span[self.answered_steps], full_matrices=False)
        return axes[:, sizes > 1e-7]

    def effects(self) -> tuple[Matrix | None, Floats | float]:
        return self._to_effects, self._effect_offsets

    def steps(self, solution: Solution, origin: Origin) -> tuple[Floats, Floats]:
        weights, of = self.span, np.arange(self.size)
        if origin.weights.any():
            own = np.eye(self.size) if weights is None else dense(weights)
            weights = np.hstack([own, np.tile(origin.weights, (len(own), 1))])
            of = np.r_[of, origin.coordinates]
        values, errors = solution.estimate(weights, of)
        return values + self.step_offsets, errors

    def parameters(self, solution: Solution, origin: Origin) -> Parameters:
        items, steps = self.data.step_layout
        names = [f"b{step}" for step in steps.tolist()]
        return Parameters(items, names, *self.steps(solution, origin))

    def parameters_by_item(self) -> Floats:
        return self.data.max_scores * len(self.columns) / self.items.n_parameters

    def _anchor(self, anchors: Anchors, residuals: Residuals | None) -> None:
        if (anchors.steps == SLOPE).any():
            raise InputError(
                "The Rasch family has no slopes to anchor, and a model with slopes has another "
                "unit. Take the anchors from a fit of the Rasch family."
            )
        rows = self.items.first_parameter[anchors.items] + anchors.steps - 1
        n_steps = self.items.n_parameters
        self.anchored, self.offset = rows, np.zeros(n_steps)
        if self.span is None or self._to_effects is None:
            free = np.delete(np.arange(n_steps), rows)
            self.basis = self.span = self._to_effects = block_diagonal([n_steps])[:, free]
            self._effect_offsets = self.step_offsets = self.offset
        elif residuals:
            weights = np.hstack([self.span[rows], dense(residuals.loadings[rows])])
            nearest = weights @ np.linalg.lstsq(weights, anchors.values, rcond=1e-9)[0]
            self._check_reached(nearest - anchors.values)
            self.basis = self.span.copy()
            self.basis[rows] = 0
        else:
            fixed = np.linalg.lstsq(self.span[rows], anchors.values, rcond=1e-9)[0]
            self.step_offsets = self.offset = self.span @ fixed
            self._check_reached(self.offset[rows] - anchors.values)
            left = null_space(self.span[rows], rcond=1e-9)
            self._effect_offsets = self._to_effects @ fixed
            self.basis = self.span = _restricted(self.span, left)
            self._to_effects = _restricted(self._to_effects, left)
        self.offset[rows] = anchors.values

    def _check_reached(self, misses: Floats) -> None:
        if (odd := np.abs(misses) > ROUNDING).any():
            labels = step_labels(self.data)
            names = listing("{} step {}".format(*labels[row]) for row in self.anchored[odd])
            raise InputError(
                f"The model cannot give {names} these difficulties all at once. Take the anchors "
                "from a fit of the same model, keep fewer of them, or use the PCM."
            )


def _restricted(weights: Floats, directions: Floats) -> Floats:
    """What the anchors fix gets exactly no weight, and so a standard error of exactly 0."""
    kept = weights @ directions
    kept[np.linalg.norm(kept, axis=1) < 1e-9 * np.linalg.norm(weights, axis=1)] = 0
    return kept


def _rough_start(answers: Answers, max_scores: Ints, exists: Flags) -> tuple[Floats, float]:
    """Steps from the log odds of neighbouring categories, and θ's SD from the answers' moments."""
    tally = answers.tally
    counts, scores = tally.counts, np.arange(answers.n_categories)
    n_answers, sums = counts.sum(axis=1), counts @ scores
    means = (sums + max_scores * 1e-3) / (n_answers + 2e-3)
    squares = (counts @ (scores * scores) - means * sums).sum()
    if answers.is_complete:
        above, n_pairs = tally.totals - means.sum(), tally.n_answers * (answers.n_items - 1.0)
    else:
        above = answers.sum_by_row(scores - means[:, None])
        n_pairs = float(tally.n_answered @ (tally.n_answered - 1.0))
    variance = max(squares / tally.n_answers, 1e-6)
    share = min(max((above @ above - squares) / max(n_pairs, 1) / variance, 0.0), 0.7)
    overall = min(max(share / (variance * (1 - share) ** 2), 0.1), 9.0)
    log_counts = np.log(counts + 0.5)
    # Those who choose between two high categories have a high θ, which makes the step look easy.
    selection = overall * (1 - share) * (scores[1:] - 0.5 - means[:, None])
    return (log_counts[:, :-1] - log_counts[:, 1:] + selection)[exists[:, 1:]], overall**0.5
