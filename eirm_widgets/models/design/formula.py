"""Formulas as lists of terms. Their text is parsed and never evaluated."""

import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from eirm_widgets.errors import InputError

Term = tuple[str, ...]
RESERVED = ("item", "step")
_QUOTED = re.compile(r"`((?:[^`]|``)+)`")


@dataclass(frozen=True)
class Formula:
    terms: tuple[Term, ...]
    intercept: bool = True

    @property
    def factors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for name in term))

    def __str__(self) -> str:
        terms = [":".join(map(_quote, term)) for term in self.terms]
        return " + ".join(terms if self.intercept else ["0", *terms]) or "1"


def _quote(name: str) -> str:
    plain = name.isidentifier() and name.isascii() and not keyword.iskeyword(name)
    return name if plain else "`" + name.replace("`", "``") + "`"


def parse_formula(text: str) -> Formula:
    """Read the right-hand side of a Wilkinson formula. Backticks quote a name."""
    if not isinstance(text, str):
        raise InputError(f"A formula is text such as 'mode + situation', not {text!r}.")
    return _parse(text)


@lru_cache(maxsize=512)
def _parse(text: str) -> Formula:
    terms: dict[frozenset[str], Term] = {}
    for term in _expanded_terms(text):
        terms.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    intercept = terms.pop(frozenset(), None) is not None
    return Formula(tuple(terms.values()), intercept)


def _expanded_terms(text: str) -> Iterator[list[str]]:
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    # The parser has no escape for a backtick, so quoted names go through it as numbered tokens.
    names: dict[str, str] = {}

    def hide(match: re.Match[str]) -> str:
        token = "`#" + match[1].encode().hex() + "`"
        names[token[1:-1]] = match[1].replace("``", "`")
        return token

    parser = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.NONE)
    try:
        parsed = parser.get_terms(_QUOTED.sub(hide, text)).root
    except (FormulaicError, SyntaxError, ValueError) as error:
        raise InputError(
            f"The formula '{text}' cannot be read. Write its right-hand side only, such as "
            "'a + b + a:b', and put backticks round a name with spaces or signs: `word count`."
        ) from error
    for term in parsed:
        factors = [factor for factor in term.factors if factor.expr != "1"]
        for factor in factors:
            if factor.eval_method.value != "lookup":
                raise InputError(
                    f"The formula holds '{factor.expr}', but it can only name columns. Work that "
                    "out as a column of the table, or put backticks round it if it is a name."
                )
        yield [names.get(factor.expr, factor.expr) for factor in factors]
