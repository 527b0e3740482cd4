"""Estimates that lie on a boundary, which a table or figure must not pass off as ordinary."""

from eirm_widgets.models.design.slope_items import SlopeItems
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.results.notes import at_bounds

MARK = "‡"


def items_at_bounds(fit: Fit) -> dict[str, str]:
    """By item, which of its parameters is at a bound. A fit's notes list only the first few."""
    items = fit.problem.items
    if not isinstance(items, SlopeItems):
        return {}
    steep, no_guessing, most_guessing = at_bounds(fit, items)
    at_bound = {"slope": steep, "guessing": no_guessing | most_guessing}
    names: dict[str, list[str]] = {}
    for name, marked in at_bound.items():
        for item in items.items_with(marked):
            names.setdefault(item, []).append(name)
    return {item: " and ".join(each) for item, each in names.items()}


def is_on_boundary(fit: Fit) -> bool:
    return bool(items_at_bounds(fit)) or any("on the boundary" in note for note in fit.notes)


def cautions(fit: Fit, *, marks_items: bool = False) -> str:
    """The fit's notes, for a table or figure that may travel without the report."""
    has_marks = marks_items and bool(items_at_bounds(fit))
    return " ".join([*[f"{MARK} A parameter of this item is at a bound."] * has_marks, *fit.notes])
