"""Figures for a paper, drawn by Matplotlib without pyplot, a screen or a browser."""

import io
import textwrap
import warnings
from collections.abc import Sequence

import matplotlib
import matplotlib.style
from matplotlib.figure import Figure

from eirm_widgets.analysis.export.analysis import Analysis
from eirm_widgets.analysis.export.boundaries import cautions
from eirm_widgets.analysis.export.drawings import DRAWINGS
from eirm_widgets.analysis.export.printing import printable
from eirm_widgets.analysis.export.tables import main_effects, shows_effects
from eirm_widgets.core.stopping import stop_if_asked
from eirm_widgets.errors import InputError, listing
from eirm_widgets.models.results.fitted import Fit

#: A figure with a row or a panel for each of more than these could not be read.
_MOST_ROWS = 150
MOST_ITEMS = {"steps": _MOST_ROWS, "curves": 60}
_LETTERS_PER_INCH = 13
_STYLE = {
    # Dollar signs in a name are not mathematics.
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#ebebeb",
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "lines.markersize": 4.5,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 300,
    "svg.fonttype": "none",
    "svg.hashsalt": "eirm-widgets",
}


def draw(analysis: Analysis, name: str, items: Sequence[str] | None = None) -> Figure:
    if name not in DRAWINGS:
        raise InputError(f"There is no figure '{name}'. Choose from {listing(DRAWINGS)}.")
    if items is not None and name not in MOST_ITEMS:
        raise InputError("items= applies only to the figures 'curves' and 'steps'.")
    chosen = analysis.data.item_names if items is None else items
    names = [chosen] if isinstance(chosen, str) else list(map(str, chosen))
    for item in names:
        analysis.data.position(item)
    if reason := why_not(analysis.fit, name):
        raise InputError(reason)
    if (most := MOST_ITEMS.get(name)) and not 1 <= len(names) <= most:
        raise InputError(f"This figure holds 1 to {most} items. Choose them with items=.")
    stop_if_asked()
    with matplotlib.style.context(_STYLE, after_reset=True):
        figure = DRAWINGS[name](analysis, names)
        notes = printable(cautions(analysis.fit, marks_items=name in MOST_ITEMS))
        lines = textwrap.wrap(notes, int(_LETTERS_PER_INCH * figure.get_figwidth()))
        if lines := lines + ["Simulated answers"] * analysis.data.simulated:
            # Below the figure, where it cannot meet a legend. `render` makes room for it.
            figure.text(0.99, 0, "\n".join(lines), ha="right", va="top", style="italic")
    return figure


def why_not(fit: Fit, name: str) -> str | None:
    """Why a figure cannot be drawn, if it cannot."""
    if name == "steps" and not fit.has_steps:
        return f"The {fit.label} has no step difficulties to draw. Draw its 'curves'."
    if name == "agreement" and (not fit.restricts_steps):
        return "This model estimates every item freely. Choose one that restricts the steps."
    if name == "effects" and not shows_effects(fit):
        return "This model has no effects but each item's own. Draw its 'steps' or 'curves'."
    if name == "effects" and main_effects(fit)["label"].nunique() > _MOST_ROWS:
        return f"A figure holds up to {_MOST_ROWS} effects. Export them as a table."
    return None


def figure_names(fit: Fit) -> list[str]:
    return [name for name in DRAWINGS if why_not(fit, name) is None]


def first_items(analysis: Analysis, name: str) -> Sequence[str] | None:
    """As many items as a figure holds, if it is drawn by item."""
    return analysis.data.item_names[: MOST_ITEMS[name]] if name in MOST_ITEMS else None


def render(figure: Figure, ending: str) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        if ending == "svg":
            # An SVG file holds text, which the reader's own fonts draw.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
        undated = {"Date": None} if ending == "svg" else {}
        # Measuring a figure takes as long as drawing it, so it is done only for text outside it.
        outside = any(text.get_position()[1] <= 0 for text in figure.texts)
        figure.savefig(
            buffer, format=ending, metadata=undated, bbox_inches="tight" if outside else None
        )
    return buffer.getvalue()
