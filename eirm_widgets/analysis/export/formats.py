"""`export`: a study, a fit or a table, in the format that a file's name asks for."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from eirm_widgets.analysis.export import saved
from eirm_widgets.analysis.export.analysis import Analysis, Source
from eirm_widgets.analysis.export.figures import draw, figure_names, render
from eirm_widgets.analysis.export.files import FilePath, file_format, write_whole
from eirm_widgets.analysis.export.latex import as_latex
from eirm_widgets.analysis.export.printing import Table, plain_table
from eirm_widgets.analysis.export.program import program
from eirm_widgets.analysis.export.report import report
from eirm_widgets.analysis.export.spreadsheets import as_csv, as_excel
from eirm_widgets.analysis.export.tables import main_tables, named_table, table_names
from eirm_widgets.core.tasks import task
from eirm_widgets.errors import InputError, listing

TABLE_ENDINGS = ("csv", "xlsx", "tex")
FIGURE_ENDINGS = ("svg", "png")
_WHOLE = {
    saved.ENDING: saved.pack,
    "html": lambda analysis: report(analysis).encode(),
    "py": lambda analysis: program(analysis).encode(),
}


@task("Exporting")
def export(
    source: Source | pd.DataFrame,
    path: FilePath,
    what: str | None = None,
    *,
    items: Sequence[str] | None = None,
) -> Path:
    """Write a study, a fit or any table to a file, whose ending chooses the format.

    Args:
        path: `.html` for the report, `.py` for a script, `.eirm` for the saved study; `.csv`,
            `.xlsx` or `.tex` for tables; `.svg` or `.png` for a figure. It is replaced whole.
        what: A table: `comparison`, `tests`, `effects`, `variances`, `steps`, `parameters`,
            `item_fit`, `scores` or `q_matrix`. Without it, `.xlsx` and `.tex` get the main ones.
            Or a figure: `effects`, `agreement`, `steps`, `curves` or `information`.
        items: The items in the figure `steps` or `curves`. By default all.
    """
    if isinstance(source, pd.DataFrame):
        ending = file_format(path, TABLE_ENDINGS)
        if what is not None or items is not None:
            raise InputError("A table is exported whole. Leave out what= and items=.")
        return write_whole(path, _tables({"table": plain_table(source)}, ending))
    ending = file_format(path, [*_WHOLE, *TABLE_ENDINGS, *FIGURE_ENDINGS])
    return write_whole(path, contents(Analysis(source), ending, what, items))


def contents(
    analysis: Analysis, ending: str, what: str | None = None, items: Sequence[str] | None = None
) -> bytes:
    """What a file with this ending would hold."""
    if ending in FIGURE_ENDINGS:
        if what is None:
            raise InputError(f"Name the figure in what=: {listing(figure_names(analysis.fit))}.")
        return render(draw(analysis, what, items), ending)
    if items is not None:
        raise InputError("items= applies only to the figures 'curves' and 'steps'.")
    if ending in _WHOLE:
        if what is not None:
            raise InputError(f"A .{ending} file holds the whole analysis. Leave out what=.")
        return _WHOLE[ending](analysis)
    if what is not None:
        return _tables({what: named_table(analysis, what)}, ending)
    if ending == "csv":
        names = listing(table_names(analysis.fit))
        raise InputError(f"A CSV file holds one table. Name it in what=: {names}.")
    return _tables(main_tables(analysis), ending)


def _tables(tables: dict[str, Table], ending: str) -> bytes:
    if ending == "tex":
        return as_latex(tables.values())
    values = {name: table.values for name, table in tables.items()}
    return as_excel(values) if ending == "xlsx" else as_csv(*values.values())
