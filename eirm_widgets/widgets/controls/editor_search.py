"""The search for wrong cells and missing terms, as the values that the editor's script draws."""

from typing import Any

import pandas as pd

from eirm_widgets.analysis.qmatrix.cell_search import CellSearch, search_cells
from eirm_widgets.analysis.qmatrix.term_search import TermSearch, search_terms
from eirm_widgets.widgets.state.follow_up import Analyses, FollowUp
from eirm_widgets.widgets.view import finite

SEARCHES: Analyses = {"cells": search_cells, "terms": search_terms}
_LISTED_CELLS, _LISTED_ADDITIONS = 5, 3


def search_content(follow_up: FollowUp, name: str) -> dict[str, Any] | None:
    """One search's outcome, or None while it runs."""
    if name in follow_up.problems:
        return {"problem": follow_up.problems[name]}
    if (found := follow_up.results.get(name)) is None:
        return None
    return _cells(found) if name == "cells" else _terms(found)


def _cells(search: CellSearch) -> dict[str, Any]:
    table, best = search.table, search.best(_LISTED_CELLS)
    columns = ("item", "property", "new", "gain", "exact", "suspect", "tied")
    return {
        # Rows and not records, as a large Q-matrix has thousands.
        "changes": [
            [item, name, str(new), finite(round(gain, 1)), int(exact), int(suspect), int(tied)]
            for item, name, new, gain, exact, suspect, tied in zip(
                *(table[column].tolist() for column in columns), strict=True
            )
        ],
        "listed": [{"old": str(row.old), "p": finite(row.p)} for _, row in best.iterrows()],
        "typical": finite(search.typical),
        "threshold": finite(search.threshold),
        "verdict": search.verdict,
        "notes": list(search.notes),
    }


def _terms(search: TermSearch) -> dict[str, Any]:
    fitted = search.table[search.table["problem"] == ""]
    adds = fitted["action"] == "add"
    listed = pd.concat([fitted[adds].head(_LISTED_ADDITIONS), fitted[~adds]])
    return {
        "rows": [
            {
                "add": row.action == "add",
                "factors": list(row.factors),
                "gain": finite(row.gain),
                "df": int(row.df),
                "p": finite(row.p_adjusted if row.action == "add" else row.p),
            }
            for _, row in listed.iterrows()
        ],
        "additions": int(adds.sum()),
    }
