"""How large data may be. Each limit is checked before the memory is spent."""

from collections.abc import Sequence, Sized

from eirm_widgets.errors import InputError

MEGABYTE = 1_000_000

MOST_CATEGORIES = 101
MOST_STEPS = 5_000
MOST_ANSWERS = 500_000_000

MOST_FILE_BYTES = 500 * MEGABYTE
MOST_UPLOAD_BYTES = 50 * MEGABYTE
MOST_FILE_COLUMNS = 20_000
MOST_FILE_CELLS = 100_000_000
MOST_WORKBOOK_CELLS = 20_000_000


def check_table(n_rows: int, n_items: int, cure: str) -> None:
    """Before a table with a cell for every row and item is made."""
    if n_rows * n_items > MOST_ANSWERS:
        raise InputError(
            f"{n_rows:,} persons × {n_items:,} items is over the limit of {MOST_ANSWERS:,} cells "
            f"in one table, empty ones included. {cure}"
        )


def check_shape(n_rows: int, n_items: int) -> None:
    """Check answers that come with a column for each item."""
    cure = "If most are empty, give a row for each answer. Otherwise, take a sample of the persons."
    check_table(n_rows, n_items, cure)
    check_size(0, n_items)


def check_size(n_answers: int, n_items: int) -> None:
    if n_answers > MOST_ANSWERS:
        raise InputError(
            f"There are {n_answers:,} answers, and the limit is {MOST_ANSWERS:,}. Take a sample of "
            "the persons."
        )
    if n_items > MOST_STEPS:
        raise InputError(
            f"There are {n_items:,} items, and the limit is {MOST_STEPS:,} steps in all. Choose "
            "fewer items or, if these columns are persons, transpose the table."
        )


def check_steps(codes: Sequence[Sized]) -> None:
    """Check the items' lists of codes."""
    if (n_steps := sum(map(len, codes)) - len(codes)) > MOST_STEPS:
        raise InputError(
            f"The items have {n_steps:,} steps in all, and the limit is {MOST_STEPS:,}. "
            "Choose fewer items, or merge categories."
        )


def check_bytes(what: str, size: int, most: int) -> None:
    if size > most:
        raise InputError(
            f"{what} is {size / MEGABYTE:,.1f} MB, and the limit is {most / MEGABYTE:,.0f} MB. "
            "Keep only the rows and columns that you need."
        )


def check_cells(n_rows: int, n_columns: int, most: int) -> None:
    if n_rows * n_columns > most or n_columns > MOST_FILE_COLUMNS:
        raise InputError(
            f"It spans {n_rows:,} rows × {n_columns:,} columns, and the limit is {most:,} cells in "
            f"{MOST_FILE_COLUMNS:,} columns. Keep only the rows and columns that you need."
        )
