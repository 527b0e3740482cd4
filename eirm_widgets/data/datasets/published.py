"""Printed results, to set beside our own. Their credit is in kim_wilson_2020/README.md."""

from pathlib import Path

import pandas as pd

from eirm_widgets.errors import InputError, listing

FOLDER = Path(__file__).parent / "kim_wilson_2020"


def load_published(name: str) -> pd.DataFrame:
    """Values that Kim and Wilson (2020) print for the verbal aggression data.

    Args:
        name: `table_7`, `table_8`, `table_9`, `lr_tests` or `correlations`.
    """
    names = sorted(path.stem for path in FOLDER.glob("*.csv"))
    if name not in names:
        raise InputError(f"There is no published table '{name}'. Choose from {listing(names)}.")
    return pd.read_csv(FOLDER / f"{name}.csv", index_col=0)
