"""Numbers as people type them, with either decimal mark."""

import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?")
#: A thousands mark that cannot be a decimal one: 1 200, 1'200, 1,200.5 or 1.200.000.
_THOUSANDS = re.compile(
    r"[+-]?[1-9]\d{0,2}(?:([ '])\d{3}(?:\1\d{3})*|([.,])\d{3}(?:(?:\2\d{3})+|(?!\2|$)))(?:[.,]\d+)?"
)
#: 3,283 or 3.283, whose mark may group thousands or start the decimals.
TWO_WAYS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")
#: 007, or more digits than a float holds.
IDENTIFIER = re.compile(r"0\d+|\d{16,}")
_TRUTHS = {"false": 0.0, "true": 1.0}


def read_number(text: str, decimal: str | None = None) -> float | None:
    """The number in a text, or None. The mark in 3,283 is decimal unless `decimal` is the other."""
    if not _NUMBER.fullmatch(text):
        # Full-width digits and no-break spaces, but not ² or ½.
        text = "".join(c if c.isnumeric() else unicodedata.normalize("NFKC", c) for c in text)
        text = text.strip().casefold().replace("−", "-").replace("–", "-").replace("’", "'")
        if grouped := _THOUSANDS.fullmatch(text):
            text = text.replace(grouped[1] or grouped[2], "")
        if not _NUMBER.fullmatch(text):
            return _TRUTHS.get(text)
    if decimal and (either := TWO_WAYS.fullmatch(text)) and either[1] != decimal:
        text = text.replace(either[1], "")
    return float(text.replace(",", "."))


class Notation(NamedTuple):
    """What is known of a table's decimal mark."""

    #: The mark that the user stated.
    decimal: str | None = None
    #: The mark that the file suggests, if it is consistent.
    usual: str | None = "."

    def unclear(self, texts: Collection[str]) -> str | None:
        """A number such as 3,283 in a column, if nothing shows how to read its mark."""
        if self.decimal or not (marked := [t for t in texts if TWO_WAYS.fullmatch(t)]):
            return None
        others = {t: n for t in set(texts).difference(marked) if (n := read_number(t)) is not None}
        are_large = 2 * sum(abs(number) >= 100 for number in others.values()) > len(others)
        for mark, other in (",.", ".,"):
            is_shown = any(t.count(mark) == 1 and t.rfind(mark) > t.rfind(other) for t in others)
            is_usual = mark == self.usual and not any(other in t for t in [*others, *marked])
            unclear = [text for text in marked if mark in text]
            if unclear and not (is_shown or (is_usual and not are_large)):
                return unclear[0]
        return None
