"""What the curves plot shows of one item of a fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from eirm_widgets.analysis.comparison.scales import link, same_unit
from eirm_widgets.analysis.diagnostics.item_curves import (
    CurveKind,
    ItemParameters,
    as_curves,
    item_key,
    item_parameters,
    observed_points,
)
from eirm_widgets.analysis.diagnostics.shifted_groups import shifted_groups
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.widgets.plots.curves_figure import N_THETA, Curves, axis_reach
from eirm_widgets.widgets.plots.label_layout import shorten
from eirm_widgets.widgets.plots.plot_canvas import signed, symbol
from eirm_widgets.widgets.plots.plot_frame import Part, key_entry, not_converged

KINDS = {"category": "Categories", "cumulative": "Cumulative", "expected": "Expected score"}
OPTION_KINDS = {"category": "Options", "expected": "Key only"}
PLACE_WORDS = {"grm": "threshold", "2pl": "difficulty"}
#: A nearly flat item's steps, or a group's that has no finite shift, must not squash the curves.
FARTHEST_SD, FARTHEST_LOGIT = 6, 25


def kinds_of(fit: Fit) -> dict[str, str]:
    """Options have no order, so they cannot be cumulated."""
    return KINDS if fit.data.keys is None else OPTION_KINDS


def group_options(fit: Fit) -> dict[str, str]:
    """The menu of groups. With facets alone, "" is their average, which `.steps` describes."""
    groups = shifted_groups(fit)
    names = {name: name for name in groups}
    if not groups or any(group.kind == "dif" for group in groups.values()):
        return names
    facets = dict.fromkeys(group.variable for group in groups.values())
    return {"": f"Average {' and '.join(facets)}"} | names


def shown_group(fit: Fit, wanted: str) -> str:
    """The group that was asked for or, if the fit lacks it, the first that has DIF."""
    options = list(group_options(fit))
    if wanted in options or not options:
        return wanted if options else ""
    return "" if "" in options else options[1]


def place_word(model: str) -> str:
    """What a model calls the places of an item on the scale of θ."""
    return PLACE_WORDS.get(model, "step" if MODELS[model].has_steps else "difficulty")


def place_key(model: str) -> Part:
    meanings = {"step": ", where neighbours cross", "threshold": ", where P(≥ k) is 0.5"}
    return key_entry("b:", place_word(model) + meanings.get(place_word(model), ""))


def steps_in_words(places: np.ndarray, word: str = "step") -> str:
    return ", ".join(f"{word} {at} is {_in_words(place)}" for at, place in enumerate(places, 1))


def item_content(
    fit: Fit, item: str, kind: CurveKind, *, baseline: Fit | None, observed: bool, group: str
) -> tuple[Curves, dict[str, Any]]:
    """The curves, and the frame's key, warnings and description."""
    has_slopes, key = MODELS[fit.model].has_slopes, item_key(fit, item)
    parameters, shift = item_parameters(fit, item), _shift(fit, item, group)
    places = parameters.places + shift
    near = np.abs(places) <= (FARTHEST_SD if has_slopes else FARTHEST_LOGIT)
    points = observed_points(fit, item, kind, group or None) if observed else None
    reach = axis_reach(np.concatenate([places[near] * 1.1, [] if points is None else points.theta]))
    theta = np.linspace(-reach, reach, N_THETA)

    def values(of: Fit, group: str) -> np.ndarray:
        unit, origin = link(fit, of)
        own = unit * theta + origin - _shift(of, item, group)
        return as_curves(of.item_probabilities(item, own), kind, key)

    curves = Curves(
        kind, fit.data.category_labels(item), np.where(near, places, np.nan), theta,
        values(fit, group), points=points, key=key, has_slope=has_slopes,
    )  # fmt: skip
    entries = [key_entry("solid", _title(fit, parameters, group, shift))]
    if group:
        other = _other_group(fit, group)
        curves = replace(curves, other_group=values(fit, other))
        entries.append(key_entry("dotted", shorten(other or "average", 24)))
    if baseline is not None:
        curves = replace(curves, baseline=values(baseline, group))
        rescaled = "" if same_unit(fit, baseline) else ", rescaled"
        entries.append(key_entry("dashed", f"baseline {baseline.label}{rescaled}"))
    if len(fit.traits.names) > 1:
        curves = replace(curves, x_label="θ less the person's own weight (logits)")
    word = place_word(fit.model)
    described = f"{kinds_of(fit)[kind]} of {item} in the {entries[0]['text']}"
    return curves, {
        "key": entries + _mark_key(curves, fit.model),
        "warnings": not_converged(filter(None, [fit, baseline])) + _unmarked(curves, places),
        "description": ": ".join(filter(None, [described, steps_in_words(places, word)])) + ".",
    }


def _shift(fit: Fit, item: str, group: str) -> float:
    found = shifted_groups(fit).get(group)
    return 0.0 if found is None else float(found.shifts[fit.data.position(item)])


def _other_group(fit: Fit, name: str) -> str:
    """A DIF group is shown beside its reference, and a rater beside the average."""
    groups = shifted_groups(fit)
    own = groups[name]
    if own.kind != "dif":
        return ""
    return next(key for key, it in groups.items() if it.variable == own.variable and key != name)


def _title(fit: Fit, parameters: ItemParameters, group: str, shift: float) -> str:
    numbers = {"slope": parameters.slope, "guessing": parameters.guessing}
    parts = [f"{name} {_in_words(value)}" for name, value in numbers.items() if value is not None]
    if group:
        parts.append(shorten(group, 24) + (f" (shift {signed(shift)})" if shift else ""))
    return ", ".join([fit.label, *parts])


def _mark_key(curves: Curves, model: str) -> list[Part]:
    entries = []
    if curves.points is not None:
        shapes = "".join(map(symbol, curves.series[:3]))
        entries += [key_entry(shapes, "observed"), key_entry("+", "expected")]
    if curves.has_slope and len(curves.steps):
        entries.append(place_key(model))
    return entries


def _in_words(value: float) -> str:
    if np.isnan(value):
        return "undefined"
    return "+∞" if value == np.inf else signed(value)


def _unmarked(curves: Curves, places: np.ndarray) -> list[str]:
    reasons = {
        "No finite estimate": ~np.isfinite(places),
        "Far off the axis": np.isfinite(places) & np.isnan(curves.steps),
    }
    named = np.array(
        [f"{curves.step_name(k)} is {_in_words(at)}" for k, at in enumerate(places, 1)]
    )
    return [
        f"{reason}, so not marked: {', '.join(named[lost])}."
        for reason, lost in reasons.items()
        if lost.any()
    ]
