"""A table twice over: at full precision, and as a paper would print it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from eirm_widgets.display import format_p

_HEADINGS = {
    "n_params": "Parameters", "se": "SE", "aic": "AIC", "bic": "BIC", "chi2": "χ²",
    "model": "Model", "deviance": "Deviance", "restricted": "Restricted", "general": "General",
    "item": "Item", "parameter": "Parameter", "estimate": "Estimate",
}  # fmt: skip
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Table:
    caption: str
    #: Every column, unrounded: for CSV and Excel.
    values: pd.DataFrame
    #: Text, for LaTeX and the report.
    printed: pd.DataFrame
    #: Which printed columns hold numbers.
    numeric: tuple[bool, ...]
    note: str = ""


def printable(text: object) -> str:
    """Text without the control characters that XML and TeX cannot hold."""
    return _CONTROLS.sub(" ", str(text))


def number(value: float, digits: int = 2) -> str:
    if np.isnan(value):
        return "–"
    size = "∞" if np.isinf(value) else f"{abs(value):.{digits}f}"
    return f"−{size}" if round(value, digits) < 0 else size


def effect_digits(se: float) -> int:
    """Two decimals, or enough to show the standard error of a slope on a fine scale."""
    return int(np.clip(1 - np.floor(np.log10(se)), 2, 8)) if 0 < se < 0.01 else 2


def plain_table(frame: pd.DataFrame, caption: str = "") -> Table:
    """Any table. An index that is more than a row count becomes its first columns."""
    counted = frame.index.names == [None] and frame.index.dtype.kind == "i"
    values = frame if counted else frame.reset_index(allow_duplicates=True)
    values = values.set_axis([_joined(name) for name in values.columns], axis=1)
    table = make_table(caption, values, values, heading=str)
    return replace(table, note=" ".join(frame.attrs.get("notes", ())))


def make_table(
    caption: str,
    values: pd.DataFrame,
    shown: pd.DataFrame,
    note: str = "",
    *,
    heading: Callable[[str], str] = lambda name: _HEADINGS.get(name, name),
    text_columns: int | None = None,
) -> Table:
    """`text_columns` counts the leading columns of text, where numbers come already printed."""
    columns = [_printed(str(name), column) for name, column in shown.items()]
    printed = pd.DataFrame(dict(enumerate(columns)), dtype=object)
    printed.columns = pd.Index([heading(name) for name in shown.columns])
    numeric = [
        dtype.kind in "iuf" if text_columns is None else place >= text_columns
        for place, dtype in enumerate(shown.dtypes)
    ]
    return Table(caption, values, printed, tuple(numeric), note)


def _printed(name: str, column: pd.Series) -> list[str]:
    if column.dtype.kind != "f":
        return ["" if pd.isna([value]).all() else str(value) for value in column]
    values = column.to_numpy(float, na_value=np.nan)
    return [(format_p(value) or "–") if name == "p" else number(value) for value in values]


def _joined(name: object) -> str:
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
