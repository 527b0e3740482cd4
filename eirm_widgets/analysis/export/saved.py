"""The saved study: a ZIP archive of JSON and bytes, which is only ever read as data."""

import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from inspect import Parameter, signature
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
import pandas as pd

from eirm_widgets.analysis.export.files import FilePath, file_format, write_whole, zipped
from eirm_widgets.analysis.export.frames import decode_table, encode_table, plain
from eirm_widgets.analysis.export.recipe import Analysis, Recipe, Source, StudyState
from eirm_widgets.analysis.study.person_edits import same_persons
from eirm_widgets.core.answers import UNANSWERED
from eirm_widgets.data.coding.coded import Coded
from eirm_widgets.data.coding.limits import MOST_ANSWERS, MOST_CATEGORIES
from eirm_widgets.data.datasets import DATASETS, load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.data.tables.contents import Origin
from eirm_widgets.errors import InputError
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

FORMAT = "eirm-widgets study"
VERSION = 1
ENDING = "eirm"
_CONTENTS, _SCORES = "study.json", "scores.int8"
#: The most that each member may hold once it is unpacked.
MOST_BYTES = {_CONTENTS: 200_000_000, _SCORES: MOST_ANSWERS}
_SAME_DEVIANCE = 0.01
_FOREIGN = "This is not a saved study. Open a file that Study.save or the Save study button wrote."
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(AttributeError, LookupError, OverflowError, TypeError, ValueError),
)
AnyStudy = TypeVar("AnyStudy", bound=StudyState)


@dataclass(frozen=True)
class Saved:
    recipe: Recipe
    baseline: Recipe | None
    selected_item: str | None
    #: When it was saved, or None if that state had no fit.
    deviance: float | None
    written_by: str


def save_study(study: Source, path: FilePath) -> Path:
    # The ending is insisted on, so that a slip cannot put a study in the place of its data.
    file_format(path, [ENDING])
    return write_whole(path, pack(Analysis(study)))


def open_study(source: FilePath | BinaryIO, make: Callable[..., AnyStudy]) -> AnyStudy:
    """Fit a saved study again, as `make(data, model, formula, **keywords)`."""
    saved = unpack(source)
    recipe = saved.recipe
    try:
        study = make(recipe.data, recipe.model, recipe.formula, **recipe.keywords)
    except InputError:
        # Work saved in the middle of an edit: a study can reach such a state, but not start in it.
        study = make(recipe.data)
        for name, value in dict(
            recipe.keywords, formula=recipe.formula, model=recipe.model
        ).items():
            setattr(study, name, value)
    study.selected_item = saved.selected_item or study.selected_item
    study.baseline = None if saved.baseline is None else saved.baseline.fit()
    was, now = saved.deviance, study.fit.deviance
    if was is not None and not study.stale and abs(now - was) > _SAME_DEVIANCE:
        study.alarm = True
        study.status = (
            f"The deviance was {was:.2f} when {saved.written_by} saved this study, and is "
            f"{now:.2f} now. Check any results that you took from it."
        )
    return study


def pack(analysis: Analysis) -> bytes:
    if MODELS[analysis.recipe.model].needs_design:
        raise InputError("A study cannot hold a custom design. Export this fit as a .py script.")
    data, baseline, fitted = analysis.data, analysis.baseline, analysis.fitted
    contents = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"eirm-widgets {version('eirm-widgets')}",
        "answers": _encode_answers(data),
        "study": _encode_recipe(analysis.recipe),
        "baseline": None if baseline is None else _encode_baseline(baseline, data),
        "selected_item": analysis.selected_item,
        "deviance": plain(fitted.deviance) if fitted is not None and fitted.converged else None,
    }
    members = {
        _CONTENTS: json.dumps(contents, allow_nan=False).encode(),
        _SCORES: data.coded.scores.astype(np.int8, copy=False).tobytes("F"),
    }
    for name, content in members.items():
        _check_size(name, len(content))
    return zipped(members)


def unpack(source: FilePath | BinaryIO) -> Saved:
    if not hasattr(source, "read"):
        try:
            with Path(source).expanduser().open("rb") as file:
                return unpack(file)
        except OSError as error:
            raise InputError(f"'{source}' cannot be opened: {error.strerror}.") from error
    stream: Any = source
    try:
        stream.seek(0)
        if stream.read(2) != b"PK":
            raise InputError(_FOREIGN)
        with zipfile.ZipFile(stream) as archive:
            contents = _read_contents(archive)
            return _decode(contents, _read_member(archive, _SCORES))
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            "This saved study is damaged or incomplete. Copy or download it again, or open an "
            "earlier save."
        ) from error


def _read_contents(archive: zipfile.ZipFile) -> dict[str, Any]:
    if _CONTENTS not in archive.namelist():
        raise InputError(_FOREIGN)
    contents = json.loads(_read_member(archive, _CONTENTS))
    if not isinstance(contents, dict) or contents.get("format") != FORMAT:
        raise InputError(_FOREIGN)
    if contents["version"] > VERSION:
        raise InputError(
            f"This study is in version {contents['version']} of the format, and this release "
            f"reads up to version {VERSION}. Upgrade eirm-widgets to open it."
        )
    if contents["version"] != VERSION:
        raise ValueError("no such version")
    return contents


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    _check_size(name, member.file_size)
    # Only these two unpack no more than is asked for, whatever size the archive claims.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(_FOREIGN)
    with archive.open(member) as file:
        return file.read(member.file_size)


def _check_size(name: str, size: int) -> None:
    if size > MOST_BYTES[name]:
        what = "answers" if name == _SCORES else "tables of persons and items"
        raise InputError(
            f"This study is too large for a saved file: its {what} take {size / 1e6:,.0f} MB, and "
            f"the limit is {MOST_BYTES[name] / 1e6:,.0f} MB. Save fewer persons or variables."
        )


def _decode(contents: dict[str, Any], scores: bytes) -> Saved:
    recipes = [contents["baseline"], None if contents["deviance"] is None else contents["study"]]
    fitted = " ".join(str(each["keywords"]) for each in recipes if each)
    items = decode_table(contents["study"]["items"])
    data = _decode_answers(contents["answers"], scores, items, fitted)
    baseline, item, deviance = (contents[key] for key in ("baseline", "selected_item", "deviance"))
    if item is not None and item not in data.item_names:
        raise ValueError("no such item")
    return Saved(
        _decode_recipe(contents["study"], data),
        None if baseline is None else _decode_recipe(baseline, data),
        item,
        None if deviance is None else float(deviance),
        str(contents["written_by"]),
    )


def _encode_answers(data: Responses) -> dict[str, Any]:
    return {
        "rows": encode_table(pd.DataFrame(index=data.row_labels)),
        "codes": [[plain(code) for code in codes] for codes in data.coded.codes],
        "labels": [data.category_labels(item) for item in data.item_names],
        "declared": data.coded.declared,
        "reading_notes": data.origin.notes,
        "coding_notes": data.coded.notes,
        "persons": encode_table(data.persons),
        "simulated": data.simulated,
        "source": data.source,
        "published_formula": data.published_formula,
    }


def _decode_answers(
    saved: dict[str, Any], raw: bytes, items: pd.DataFrame, fitted: str
) -> Responses:
    codes = tuple(tuple(map(plain, each)) for each in saved["codes"])
    labels = tuple(tuple(map(str, each)) for each in saved["labels"])
    sizes = [len(each) for each in codes]
    scores = np.frombuffer(raw, np.int8).reshape((saved["rows"]["rows"], len(codes)), order="F")
    # The kernels index by score without checking.
    if scores.min() < UNANSWERED or (scores.max(axis=0) >= sizes).any():
        raise ValueError("a score has no code")
    if sizes != [len(each) for each in labels] or min(sizes) < 2 or max(sizes) > MOST_CATEGORIES:
        raise ValueError("an item has the wrong number of codes")
    notes = tuple(map(str, saved["coding_notes"]))
    coded = Coded(scores, codes, bool(saved["declared"]), notes, labels)
    origin = Origin(
        notes=tuple(map(str, saved["reading_notes"])),
        simulated=bool(saved["simulated"]),
        published_formula=saved["published_formula"] and str(saved["published_formula"]),
    )
    index, persons = decode_table(saved["rows"]).index, decode_table(saved["persons"])
    # A variable that a saved fit used has been vouched for.
    settled = [name for name in persons.columns if str(name) in fitted]
    data = Responses.from_coded(coded, index, items, persons, origin=origin, settled=settled)
    # A script loads a bundled set by its name, so the name must be true of these answers.
    if saved["source"] in DATASETS and load_dataset(saved["source"]).same_answers(data):
        return data.with_origin(origin._replace(source=saved["source"]))
    return data


def _encode_recipe(recipe: Recipe) -> dict[str, Any]:
    return {
        "items": encode_table(recipe.data.items),
        "model": recipe.model,
        "formula": recipe.formula,
        "keywords": {name: _encode_keyword(value) for name, value in recipe.keywords.items()},
    }


def _encode_baseline(baseline: Fit, data: Responses) -> dict[str, Any]:
    saved = _encode_recipe(Recipe.of(baseline))
    if not same_persons(baseline.data, data):
        saved["persons"] = encode_table(baseline.data.persons.set_axis(data.persons.index))
    return saved


def _decode_recipe(saved: dict[str, Any], data: Responses) -> Recipe:
    parameters = signature(fit).parameters.values()
    known = [each.name for each in parameters if each.kind is Parameter.KEYWORD_ONLY]
    unknown = [name for name in saved["keywords"] if name not in known]
    if unknown or saved["model"] not in MODELS:
        raise InputError(
            f"This study uses '{unknown[0] if unknown else saved['model']}', which this release "
            "does not have. Upgrade eirm-widgets to open it."
        )
    if not isinstance(saved["formula"], str | None):
        raise TypeError("a formula is text")
    keywords = {name: _decode_keyword(value) for name, value in saved["keywords"].items()}
    edited = data.with_items(decode_table(saved["items"]))
    if "persons" in saved:
        persons = decode_table(saved["persons"])
        # The baseline was fitted, so its variables had been vouched for.
        edited = edited.with_persons(persons, person_missing=dict.fromkeys(persons.columns, ()))
    return Recipe(edited, saved["model"], saved["formula"], keywords)


def _encode_keyword(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return encode_table(value)
    return [plain(each) for each in value] if isinstance(value, list | tuple) else plain(value)


def _decode_keyword(saved: Any) -> Any:
    if isinstance(saved, Mapping):
        return decode_table(dict(saved))
    return tuple(saved) if isinstance(saved, list) else saved
