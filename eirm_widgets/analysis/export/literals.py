"""Values and tables as Python source."""

import json
import math
from collections.abc import Iterable, Mapping
from textwrap import indent

import pandas as pd

from eirm_widgets.analysis.export.frames import plain

_WIDTH = 68


def literal(value: object) -> str:
    """Source for a value or a table. Text can never break out of its quotes."""
    if isinstance(value, pd.DataFrame):
        return _table(value)
    if isinstance(value, Mapping):
        entries = [f"{literal(key)}: {literal(each)}," for key, each in value.items()]
        return "{\n" + indent("\n".join(entries), "    ") + "\n}" if entries else "{}"
    if isinstance(value, pd.Series) and isinstance(value.dtype, pd.CategoricalDtype):
        return f"pd.Categorical({_list(value)}, {_list(value.cat.categories)})"
    if isinstance(value, list | tuple | pd.Series | pd.Index):
        return _list(value)
    if isinstance(value, float) and math.isinf(value):
        return f'float("{value}")'
    simple = plain(value)
    if isinstance(simple, str):
        # Characters that cannot be seen are spelt out, so that the source reads as it runs.
        return json.dumps(simple, ensure_ascii=False) if simple.isprintable() else repr(simple)
    return 'float("nan")' if simple is None else repr(simple)


def _table(table: pd.DataFrame) -> str:
    index = table.index
    if index.nlevels == 1 and index.name is None:
        return f"pd.DataFrame({literal(dict(table.items()))})"
    levels = index.to_frame(index=False)
    columns = literal(dict(levels.items()) | dict(table.items()))
    return f"pd.DataFrame({columns}).set_index({_list(levels.columns)})"


def _list(values: Iterable[object]) -> str:
    lines = [""]
    for value in values:
        if lines[-1] and len(lines[-1]) + len(literal(value)) > _WIDTH:
            lines.append("")
        lines[-1] += f"{literal(value)}, "
    if len(lines) == 1:
        return f"[{lines[0].removesuffix(', ')}]"
    return "[\n" + "".join(f"    {line.rstrip()}\n" for line in lines) + "]"
