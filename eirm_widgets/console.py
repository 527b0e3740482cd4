"""Keeps printing readable where output is not UTF-8, as on Windows when it is redirected."""

import codecs
import io
import sys
import unicodedata

_HANDLER = "eirm_widgets.spell_out"
#: What Python gives the standard streams. Any other handler is the user's choice.
_DEFAULT_HANDLERS = ("strict", "surrogateescape", "backslashreplace")
_SIGNS = {
    "−": "-", "–": "-", "×": "x", "·": "*", "±": "+/-", "≥": ">=", "≤": "<=", "∞": "inf",
    "√": "sqrt", "²": "^2", "†": "+", "→": "->", "←": "<-", "′": "'", "‘": "'", "’": "'",
    "“": '"', "”": '"', "⚠": "!",
}  # fmt: skip


def spell_out_missing_signs() -> None:
    """Make the standard streams write θ as theta, and − as -, if their encoding lacks them."""
    codecs.register_error(_HANDLER, _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if (
            isinstance(stream, io.TextIOWrapper)
            and not stream.closed
            and stream.errors in _DEFAULT_HANDLERS
            and not codecs.lookup(stream.encoding).name.startswith("utf")
        ):
            stream.reconfigure(errors=_HANDLER)


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    return "".join(map(_in_ascii, error.object[error.start : error.end])), error.end


def _in_ascii(sign: str) -> str:
    match unicodedata.name(sign, "").lower().split():
        case ["greek", case, "letter", name]:
            return name.title() if case == "capital" else name
    # NFKC lowers subscripts. Other letters become escapes, so that different names stay different.
    plain = _SIGNS.get(sign) or unicodedata.normalize("NFKC", sign).replace("−", "-")
    return plain.encode("ascii", "backslashreplace").decode()
