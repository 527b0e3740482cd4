"""What the curves plot shows of one item of a fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from eirm_widgets.analysis.comparison.scales import is_rescaled, links
from eirm_widgets.analysis.diagnostics.dimensions import axis_centre, item_populations, item_traits
from eirm_widgets.analysis.diagnostics.item_curves import (
    CurveKind,
    ItemParameters,
    as_curves,
    group_probabilities,
    item_key,
    item_parameters,
    observed_points,
    step_shifts,
)
from eirm_widgets.analysis.diagnostics.shifted_groups import shifted_groups
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.widgets.plots.curves_figure import Curves, theta_axis
from eirm_widgets.widgets.plots.label_layout import shorten
from eirm_widgets.widgets.plots.plot_canvas import signed, symbol
from eirm_widgets.widgets.plots.plot_frame import Part, key_entry, not_converged

KINDS = {"category": "Categories", "cumulative": "Cumulative", "expected": "Expected score"}
OPTION_KINDS = {"category": "Options", "expected": "Key only"}
#: A nearly flat item's steps, or a group's that has no finite shift, must not squash the curves.
FARTHEST = {"SDs": 6, "logits": 25}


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


def place_key(word: str) -> Part:
    meanings = {"step": ", where neighbours cross", "threshold": ", where P(≥ k) is 0.5"}
    return key_entry("b:", word + meanings.get(word, ""))


def steps_in_words(places: np.ndarray, word: str = "step") -> str:
    return ", ".join(f"{word} {at} is {_in_words(place)}" for at, place in enumerate(places, 1))


def item_content(
    fit: Fit, item: str, kind: CurveKind, *, baseline: Fit | None, observed: bool, group: str
) -> tuple[Curves, dict[str, Any]]:
    """The curves, and the frame's key, warnings and description."""
    word, key = fit.spec.entry.location_name, item_key(fit, item)
    parameters, shift = item_parameters(fit, item), step_shifts(fit, item, group)
    places = parameters.places + shift[: len(parameters.places)]
    centre = axis_centre(item_populations(fit)[0][fit.data.position(item)])
    near = np.abs(places - centre) <= FARTHEST[fit.unit]
    points = observed_points(fit, item, kind, group or None) if observed else None
    theta = theta_axis(places[near], centre, () if points is None else points.theta)

    def values(of: Fit, group: str) -> np.ndarray:
        unit, origin = links(fit, of)[item]
        return as_curves(group_probabilities(of, item, unit * theta + origin, group), kind, key)

    curves = Curves(
        kind, fit.data.category_labels(item), np.where(near, places, np.nan), theta,
        values(fit, group), points=points, key=key, has_slope=parameters.slope is not None,
        x_label=f"{_measured(fit, item)} ({fit.unit})",
    )  # fmt: skip
    entries = [key_entry("solid", _title(fit, parameters, group, shift))]
    if group:
        other = _other_group(fit, group)
        curves = replace(curves, other_group=values(fit, other))
        entries.append(key_entry("dotted", shorten(other or "average", 24)))
    if baseline is not None:
        curves = replace(curves, baseline=values(baseline, group))
        rescaled = ", rescaled" * is_rescaled(fit, baseline)
        entries.append(key_entry("dashed", f"baseline {baseline.label}{rescaled}"))
    described = f"{kinds_of(fit)[kind]} of {item} in the {entries[0]['text']}"
    return curves, {
        "key": entries + _mark_key(curves, word),
        "warnings": not_converged(filter(None, [fit, baseline])) + _unmarked(curves, places),
        "description": ": ".join(filter(None, [described, steps_in_words(places, word)])) + ".",
    }


def _measured(fit: Fit, item: str) -> str:
    """What an item's curves are over."""
    traits = fit.traits
    if traits.facet is not None:
        return f"θ at any one {traits.facet}"
    if fit.spec.dimensions:
        return " + ".join(f"θ {shorten(name)}" for name in item_traits(fit, item))
    if fit.spec.random_weights:
        return "θ less the person's own weight"
    in_testlet = traits.loadings[fit.data.position(item), 1:].any()
    return "θ plus the person's testlet effect" if in_testlet else "θ"


def _other_group(fit: Fit, name: str) -> str:
    """A DIF group is shown beside its reference, and a rater beside the average."""
    groups = shifted_groups(fit)
    shown = groups[name]
    if shown.kind != "dif":
        return ""
    return next(key for key, it in groups.items() if it.variable == shown.variable and key != name)


def _title(fit: Fit, parameters: ItemParameters, group: str, shifts: np.ndarray) -> str:
    numbers = {"slope": parameters.slope, "guessing": parameters.guessing}
    parts = [f"{name} {_in_words(value)}" for name, value in numbers.items() if value is not None]
    if group:
        sizes = ", ".join(map(signed, shifts if np.ptp(shifts) else shifts[:1]))
        parts.append(shorten(group, 24) + f" (shift {sizes})" * bool(shifts.any()))
    return ", ".join([fit.label, *parts])


def _mark_key(curves: Curves, word: str) -> list[Part]:
    entries = []
    if curves.points is not None:
        shapes = "".join(map(symbol, curves.series[:3]))
        entries += [key_entry(shapes, "observed"), key_entry("+", "expected")]
    if curves.has_slope and len(curves.steps):
        entries.append(place_key(word))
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
        f"{reason}, so not marked: {', '.join(named[unmarked])}."
        for reason, unmarked in reasons.items()
        if unmarked.any()
    ]
