"""How results display: as sentences and tables, in a terminal and in a notebook."""

from collections.abc import Iterable
from html import escape

import numpy as np
import pandas as pd

#: A sentence or a table. An empty sentence is a blank line in a terminal.
Part = str | pd.DataFrame

_DECIMALS = "{:.3f}".format
# Otherwise MathJax would typeset whatever lies between two dollar signs in users' names.
_NO_MATH = 'class="mathjax_ignore tex2jax_ignore"'


class Heading(str):
    """A sentence that a notebook shows in bold."""


class Caution(str):
    """A sentence that a notebook marks as a warning."""


class Readable:
    """A result that displays as its parts. A sentence that opens them is their heading."""

    def _parts(self) -> Iterable[Part]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._parts())

    def _repr_html_(self) -> str:
        return as_html(self._parts())


def as_text(parts: Iterable[Part]) -> str:
    return "\n".join(
        part
        if isinstance(part, str)
        else part.to_string(index=False, na_rep="", float_format=_DECIMALS)
        for part in parts
    )


def as_html(parts: Iterable[Part]) -> str:
    return "".join(_html(part, is_first=not place) for place, part in enumerate(parts))


def _html(part: Part, is_first: bool) -> str:
    if not isinstance(part, str):
        table = part.to_html(index=False, border=0, na_rep="", float_format=_DECIMALS)
        return f"<div {_NO_MATH}>{table}</div>"
    text = escape(f"⚠ {part}" if isinstance(part, Caution) else part)
    if is_first or isinstance(part, Heading | Caution):
        text = f"<b>{text}</b>"
    return part and f"<p {_NO_MATH}>{text}</p>"


def format_p(p: float) -> str:
    """For a table, in APA style: .023 or < .001. No test gives an empty cell."""
    return "" if np.isnan(p) else "< .001" if p < 0.001 else f"{p:.3f}".removeprefix("0")


def state_p(p: float) -> str:
    """For a sentence: p = .023 or p < .001."""
    text = format_p(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"
