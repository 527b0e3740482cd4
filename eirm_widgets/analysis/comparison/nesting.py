"""Whether one fit is a special case of another, judged by what each can do and not by its name."""

import numpy as np
from scipy.linalg import orth

from eirm_widgets.core.compiled import Floats
from eirm_widgets.core.optimize.linear import dense
from eirm_widgets.core.runs import distinct
from eirm_widgets.models.design.identification import column_sizes
from eirm_widgets.models.design.linear_items import LinearItems
from eirm_widgets.models.design.shifts import Classes
from eirm_widgets.models.results.fitted import Fit

#: For each model with slopes, those with slopes that are special cases of it.
CONTAINS = {
    "2pl": {"2pl", "gpcm", "grm", "nrm"},
    "3pl": {"2pl", "gpcm", "grm", "nrm", "3pl"},
    "gpcm": {"2pl", "gpcm"},
    "grm": {"2pl", "grm"},
    "nrm": {"2pl", "gpcm", "nrm"},
    "nested_2pl": {"nested_2pl"},
    "nested_3pl": {"nested_2pl", "nested_3pl"},
}


def is_nested(restricted: Fit, general: Fit) -> bool:
    """Whether `general` can give every distribution of answers that `restricted` can."""
    return (
        _random_parts_fit(restricted, general)
        and _items_fit(restricted, general)
        and _persons_fit(restricted, general)
        and _shifts_fit(restricted, general)
    )


def on_boundary(restricted: Fit, general: Fit) -> bool:
    """Whether the special case holds a variance, or guessing, at 0."""
    return (
        _residuals_of(restricted) < _residuals_of(general)
        or len(restricted.traits.names) < len(general.traits.names)
        or (general.model.endswith("3pl") and not restricted.model.endswith("3pl"))
    )


def _random_parts_fit(restricted: Fit, general: Fit) -> bool:
    if not _residuals_of(restricted) <= _residuals_of(general):
        return False
    if restricted.item_residuals and restricted.residuals.correlated > general.residuals.correlated:
        return False
    if restricted.strata is not None:
        inner, outer = (fit.stratum_of(fit.data) for fit in (restricted, general))
        if len(distinct(inner, outer)[0]) > outer.max() + 1:
            return False
    return _within(restricted.traits.loadings, general.traits.loadings)


def _items_fit(restricted: Fit, general: Fit) -> bool:
    inner, outer = restricted.problem.items, general.problem.items
    if isinstance(outer, LinearItems):
        return isinstance(inner, LinearItems) and _steps_fit(
            inner, outer, general.item_residuals and restricted.spec.anchors != general.spec.anchors
        )
    if general.spec.anchors is not None and (
        restricted.spec.anchors != general.spec.anchors or isinstance(inner, LinearItems)
    ):
        return False
    if isinstance(inner, LinearItems):
        return general.model != "grm" or general.data.max_scores.max() == 1
    binary = general.data.max_scores.max() == 1 and general.data.keys is None
    name = "2pl" if binary and general.model in CONTAINS["2pl"] else general.model
    return restricted.model in CONTAINS.get(name, ()) and np.array_equal(
        np.asarray(restricted.data.keys), np.asarray(general.data.keys)
    )


def _steps_fit(inner: LinearItems, outer: LinearItems, other_anchors: bool) -> bool:
    if outer.span is None:
        return True
    if (inner.anchors_vary or outer.anchors_vary) and (
        other_anchors or inner.anchors_vary != outer.anchors_vary
    ):
        return False
    apart = inner.step_offsets - outer.step_offsets + np.zeros(len(inner.answered_steps))
    return _within(np.column_stack([_reach(inner), apart[inner.answered_steps]]), _reach(outer))


def _reach(items: LinearItems) -> Floats:
    """The ways in which the steps can move. With anchors, the mean of θ moves them all."""
    span = items.answered_span
    return np.column_stack([span, np.ones(len(span))]) if len(items.anchored) else span


def _has_free_places(fit: Fit) -> bool:
    return not fit.restricts_steps and fit.spec.anchors is None


def _persons_fit(restricted: Fit, general: Fit) -> bool:
    inner, outer = restricted.regression, general.regression
    if inner is None:
        return True
    columns = np.empty((len(inner.covariates), 0)) if outer is None else outer.covariates
    items, steps = general.problem.items, np.ones(general.answered_steps.sum())
    if _has_free_places(general) or (
        isinstance(items, LinearItems) and _within(steps, items.answered_span)
    ):
        # The items can take up a constant, so it does not matter which level is the reference.
        columns = np.column_stack([columns, np.ones(len(columns))])
    return _within(inner.covariates, columns)


def _shifts_fit(restricted: Fit, general: Fit) -> bool:
    inner, outer = restricted.shifts, general.shifts
    if not (inner.terms and outer.terms):
        return not inner.terms
    if (
        all(term.columns in [each.columns for each in outer.terms] for term in inner.terms)
        and restricted.data is general.data
    ):
        return True
    own, other = (Classes(fit.shifts, fit.data) for fit in (restricted, general))
    rows, n_items = distinct(own.of_row, other.of_row)[0], len(general.data.item_names)
    rows, items = rows.repeat(n_items), np.tile(np.arange(n_items), len(rows))
    # One blend of the columns lies in the span only if they all do.
    blend = inner.constraint @ np.random.default_rng(0).normal(size=inner.constraint.shape[1])
    offered = [dense(other.weights(other.of_row[rows], items) @ outer.constraint)]
    # A group's mean moves all of its items alike, and free items move alike for all groups.
    for shift, features, within in zip(outer.terms, other.features, other.within, strict=True):
        if shift.columns[0].kind == "dif":
            offered.append(features[within[other.of_row[rows]]])
    if _has_free_places(general):
        offered.append(np.eye(n_items)[items])
    return _within(own.values(blend)(own.of_row[rows], items), np.hstack(offered))


def _within(inner: Floats, outer: Floats) -> bool:
    left = inner - outer @ np.linalg.lstsq(outer, inner, rcond=1e-10)[0]
    return bool(np.abs(left).max(initial=0) < 1e-7 * max(np.abs(inner).max(initial=0), 1))


def _residuals_of(fit: Fit) -> set[object]:
    """One residual an item is a special case of one a step."""
    if not fit.item_residuals:
        return set()
    return {*range(fit.residuals.n_on_steps), *fit.residuals.labels[fit.residuals.n_on_steps :]}


def tested_effects(restricted: Fit, general: Fit) -> Floats | None:
    """The sums of effects [sum, effect] that the nested fit holds at 0, if they can be named."""
    first, others = len(general.item_columns), restricted.columns[len(restricted.item_columns) :]
    on_items = np.empty((0, first))
    if general.item_residuals and restricted.design_matrix.shape[1] < first:
        weights, inner = (
            general.design_matrix,
            orth(restricted.design_matrix / column_sizes(restricted.design_matrix)),
        )
        left = (weights - inner @ (inner.T @ weights)) / column_sizes(weights)
        axes = np.linalg.svd(left, full_matrices=False)[2][: first - inner.shape[1]]
        on_items = axes * column_sizes(weights)
    kept = set(others)
    added = [row for row in range(first, len(general.columns)) if general.columns[row] not in kept]
    if len(general.columns) - len(added) - first != len(others):
        return on_items if len(on_items) and len(others) == len(general.columns) - first else None
    # Severities rest on neither the persons' distribution nor the items' residuals.
    added = [row for row in added if general.columns[row].kind != "facet" or general.shifts.random]
    sums = np.zeros((len(on_items) + len(added), len(general.columns)))
    sums[: len(on_items), :first], sums[len(on_items) + np.arange(len(added)), added] = on_items, 1
    return sums if len(sums) else None
