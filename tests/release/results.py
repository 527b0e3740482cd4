"""What a user reads from the manual's programs and from saved files, through public names only."""

import ast
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd

import eirm_widgets as ew

FOLDER = Path(__file__).parent
PROGRAMS = sorted((FOLDER / "manual").glob("*.py"))
STUDIES = sorted((FOLDER / "saved").glob("*.eirm"))
ROWS_PINNED = 8
#: Columns of prose, which may be reworded.
NOT_PINNED = {"problem", "extrapolation", "flags"}


def run(program):
    """Run a program as a notebook does. Yields what each statement shows or assigns."""
    names = {"display": lambda *widgets: None}
    for statement in ast.parse(program.read_text(encoding="utf-8")).body:
        line = f"line {statement.lineno}"
        if isinstance(statement, ast.Expr):
            yield line, eval(compile(ast.Expression(statement.value), program, "eval"), names)
            continue
        before = dict(names)
        exec(compile(ast.Module([statement], []), program, "exec"), names)
        for name, value in list(names.items()):
            if name != "__builtins__" and value is not before.get(name):
                yield f"{line}: {name}", value


def of_program(program):
    summaries = {label: summary(value) for label, value in run(program)}
    return {label: values for label, values in summaries.items() if values is not None}


def of_study(path):
    study = ew.Study.load(path)
    data = study.data
    return {
        "study": summary(study),
        "keywords": {name: summary(value) for name, value in study.keywords.items()},
        "data": summary(data),
        "answers": summary(data.answers.iloc[:, :3]),
        "items": summary(data.items.drop(columns="text", errors="ignore")),
        "persons": summary(data.persons),
        "labels": list(data.category_labels(data.items.index[0])),
        "selected_item": study.selected_item,
        "baseline": summary(study.baseline),
    }


def summary(value):
    """A value as JSON, or None if it holds nothing to pin."""
    if isinstance(value, pd.DataFrame):
        return _table(value)
    if isinstance(value, pd.Series):
        return {str(label): _cell(cell) for label, cell in value.items()}
    if isinstance(value, Real):
        return _cell(value)
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, ew.Responses):
        return {
            "n_persons": value.n_persons,
            "n_rows": value.n_rows,
            "items": " ".join(value.items.index),
            "answered": int(value.answers.count().sum()),
            "mean": _cell(value.answers.mean().mean()),
        }
    if isinstance(value, ew.Fit):
        return _fit(value)
    if isinstance(value, ew.Study):
        return _members(value, "model", "stale") | {"fit": None if value.stale else _fit(value.fit)}
    if isinstance(value, ew.Workbench):
        return summary(value.study)
    return _analysis(value)


def _fit(fit):
    estimates = {}
    for name in ("effects", "steps", "parameters"):
        try:
            table = getattr(fit, name)
        except (AttributeError, ew.InputError):
            continue  # not every model has each of these
        if len(table):
            derived = ["z", "p", "lower", "upper"]
            estimates[name] = _table(table.drop(columns=derived, errors="ignore"))
    return _members(fit, "deviance", "variance", "n_params", "converged") | estimates


def _analysis(value):
    """Results are known by what the manual says that they hold, as their classes may move."""
    if hasattr(value, "tests") and hasattr(value, "table"):
        return _members(value, "table", "tests")
    if hasattr(value, "suspects"):
        best = value.table.head(3)[["item", "property", "new", "gain", "deviance", "suspect"]]
        return _table(best)
    if hasattr(value, "rmse"):
        return _members(value, "rmse", "r2", "correlation", "table")
    if hasattr(value, "se_floor"):
        return _table(value.table[["n_persons", "effect", "assumed"]])
    if hasattr(value, "as_good"):
        return _members(value, "correlation", "p")
    if hasattr(value, "similar"):
        return _members(value, "difficulty", "steps", "shares")
    if isinstance(getattr(value, "table", None), pd.DataFrame):
        return _members(value, "table")
    return None


def _members(value, *names):
    members = {name: getattr(value, name) for name in names}
    return {
        name: each if isinstance(each, str) else summary(each) for name, each in members.items()
    }


def _table(table):
    """The number of rows, and some of them from first to last."""
    positions = np.unique(np.linspace(0, len(table) - 1, min(len(table), ROWS_PINNED)).astype(int))
    some = table.iloc[positions]
    columns = {
        str(name): [_cell(cell) for cell in column]
        for name, column in some.items()
        if name not in NOT_PINNED
    }
    if not pd.api.types.is_integer_dtype(table.index):
        columns["index"] = [str(label) for label in some.index]
    return {"rows": len(table), **columns}


def _cell(cell):
    if pd.isna(cell):
        return None
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    return round(float(cell), 4) if isinstance(cell, Real) else str(cell)
