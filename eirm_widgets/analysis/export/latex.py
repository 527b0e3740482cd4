"""Tables as LaTeX. They need the packages booktabs and, past one page, longtable."""

import re
from collections.abc import Iterable

from eirm_widgets.analysis.export.printing import Table, printable
from eirm_widgets.core.stopping import stop_if_asked

_ROWS_ON_A_PAGE = 35
_SPECIAL = {sign: "\\" + sign for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # After a line break these would be read as its arguments.
    "[": "{[}", "*": "{*}",
    "−": "$-$", "–": r"\textendash{}", "∞": r"$\infty$", "†": r"\dag{}", "‡": r"\ddag{}",
    "θ": r"$\theta$", "σ": r"$\sigma$", "χ": r"$\chi$", "²": "$^2$",
}  # fmt: skip


def escaped(text: str) -> str:
    """LaTeX that prints this text."""
    spaced = " ".join(printable(text).split())
    signs = [_SPECIAL.get(sign, sign) for sign in spaced]
    # TeX would join two hyphens into a dash.
    return re.sub("-(?=-)", "-{}", "".join(signs))


def as_latex(tables: Iterable[Table]) -> bytes:
    opening = r"% Needs \usepackage{booktabs,longtable}"
    return ("\n\n".join([opening, *map(_table, tables)]) + "\n").encode()


def _table(table: Table) -> str:
    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    head = [r"\toprule", _row(table.printed.columns), r"\midrule"]
    body = [*map(_row, table.printed.to_numpy()), r"\bottomrule"]
    caption = [rf"\caption{{{escaped(table.caption)}}}"] if table.caption else []
    note = [rf"{{\footnotesize \emph{{Note.}} {escaped(table.note)}\par}}"] if table.note else []
    if len(table.printed) > _ROWS_ON_A_PAGE:
        lines = [
            rf"\begin{{longtable}}{{{columns}}}",
            *(line + r" \\" for line in caption),
            *(*head, r"\endfirsthead", *head, r"\endhead", *body),
            r"\end{longtable}",
            *note,
        ]
    else:
        lines = [
            *(r"\begin{table}[htbp]", r"\centering", *caption, r"\smallskip"),
            *(rf"\begin{{tabular}}{{{columns}}}", *head, *body, r"\end{tabular}"),
            *(r"\par\smallskip", *note, r"\end{table}"),
        ]
    return "\n".join(lines)


def _row(cells: Iterable[str]) -> str:
    stop_if_asked()
    return " & ".join(map(escaped, cells)) + r" \\"
