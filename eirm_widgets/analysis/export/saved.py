"""The saved study: a ZIP archive of JSON and bytes, which is only ever read as data."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from eirm_widgets.analysis.export.analysis import Analysis, Source
from eirm_widgets.analysis.export.files import FilePath, file_format, write_whole, zipped
from eirm_widgets.analysis.export.frames import decode_table, encode_table, plain
from eirm_widgets.analysis.export.saved_scores import PLACES, SCORES, decode_scores, encode_scores
from eirm_widgets.analysis.study.lineup import is_slow
from eirm_widgets.analysis.study.person_edits import kept_despite_doubt
from eirm_widgets.analysis.study.spec_names import names_in
from eirm_widgets.data.coding.coded import Coded
from eirm_widgets.data.coding.limits import MOST_ANSWERS, MOST_CATEGORIES
from eirm_widgets.data.datasets import DATASETS, load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.data.tables.contents import Origin
from eirm_widgets.errors import InputError
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.spec import KEYWORDS, Spec

FORMAT = "eirm-widgets study"
VERSION = 3
ENDING = "eirm"
_CONTENTS = "study.json"
#: The most that each member may hold once it is unpacked.
MOST_BYTES = {_CONTENTS: 200_000_000, SCORES: MOST_ANSWERS, PLACES: 2 * MOST_ANSWERS}
_SAME_DEVIANCE = 0.01
_FOREIGN = "This is not a saved study. Open a file that Study.save or the Save study button wrote."
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(AttributeError, LookupError, OverflowError, TypeError, ValueError),
)


@dataclass(frozen=True)
class Saved:
    data: Responses
    spec: Spec
    baseline: tuple[Responses, Spec] | None
    #: Those that the study had fitted, and would not fit unasked.
    other_models: list[str]
    selected_item: str | None
    #: When it was saved, or None if that state had no fit.
    deviance: float | None
    written_by: str
    #: A study has no such state, so `spec` is without it.
    was_centred: bool

    def discrepancy(self, fit: Fit) -> str | None:
        """A warning if the saved state's fit is not what it was."""
        if self.was_centred:
            return (
                "This fit was saved with 0 at the mean item, and a study has 0 at the mean person. "
                "For the saved numbers, use study.fit.centred()."
            )
        if self.deviance is None or abs(fit.deviance - self.deviance) <= _SAME_DEVIANCE:
            return None
        return (
            f"The deviance was {self.deviance:.2f} when {self.written_by} saved this study, and is "
            f"{fit.deviance:.2f} now. Check any results that you took from it."
        )


def save_study(study: Source, path: FilePath) -> Path:
    # The ending is insisted on, so that a slip cannot put a study in the place of its data.
    file_format(path, [ENDING])
    return write_whole(path, pack(Analysis(study)))


def pack(analysis: Analysis) -> bytes:
    data, baseline, fitted = analysis.data, analysis.pinned, analysis.fitted
    others = analysis.models - {analysis.spec.model}
    contents = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"eirm-widgets {version('eirm-widgets')}",
        "answers": _encode_answers(data),
        "study": {"items": encode_table(data.items), "spec": _encode_spec(analysis.spec)},
        "other_models": sorted(filter(is_slow, others)),
        "baseline": None if baseline is None else _encode_baseline(baseline, data),
        "selected_item": analysis.selected_item,
        "deviance": plain(fitted.deviance) if fitted is not None and fitted.converged else None,
    }
    members = {
        _CONTENTS: json.dumps(contents, allow_nan=False).encode(),
        **encode_scores(data.coded.answers),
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
            names = {SCORES, PLACES}.intersection(archive.namelist())
            return _decode(contents, {name: _read_member(archive, name) for name in names})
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
    if contents["version"] == 1:
        contents = _from_version_1(contents)
    if contents["version"] == 2:
        contents = _from_version_2(contents)
    if contents["version"] != VERSION:
        raise ValueError("no such version")
    return contents


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1's contents, as version 2 would have saved them."""

    def state(saved: dict[str, Any]) -> dict[str, Any]:
        spec = {"model": saved["model"], "formula": saved["formula"], **saved["keywords"]}
        if spec.get("dif"):
            # Its groups shared one variance, and its residuals were by item alone.
            spec |= {"variances": [], "item_residuals": bool(spec.get("item_residuals")) and "item"}
        return {"items": saved["items"], "spec": spec}

    # Version 1 had no doubts about a variable, so one that a fit used is taken as it is.
    fitted = [old["baseline"], None if old["deviance"] is None else old["study"]]
    specs = [_decode_spec(state(each)["spec"]) for each in fitted if each]
    vouched = sorted(set().union(*map(names_in, specs)))
    return old | {
        "version": 2,
        # One population linked all persons.
        "answers": old["answers"] | {"vouched": vouched, "assignment": "random"},
        "study": state(old["study"]),
        "baseline": old["baseline"]
        and state(old["baseline"]) | {"persons": None, "assignment": "random"},
        "other_models": [],
    }


def _from_version_2(old: dict[str, Any]) -> dict[str, Any]:
    """Version 2 had no predictors."""
    return old | {
        "version": 3,
        "answers": old["answers"] | {"predictors": None},
        "baseline": old["baseline"] and old["baseline"] | {"predictors": None},
    }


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
        what = "tables of persons, items and predictors" if name == _CONTENTS else "answers"
        raise InputError(
            f"This study is too large for a saved file: its {what} take {size / 1e6:,.0f} MB, and "
            f"the limit is {MOST_BYTES[name] / 1e6:,.0f} MB. Save fewer persons or variables."
        )


def _decode(contents: dict[str, Any], scores: Mapping[str, bytes]) -> Saved:
    items = decode_table(contents["study"]["items"])
    data = _decode_answers(contents["answers"], scores, items)
    baseline, item, deviance = (contents[key] for key in ("baseline", "selected_item", "deviance"))
    if item is not None and item not in data.item_names:
        raise ValueError("no such item")
    spec = _decode_spec(contents["study"]["spec"])
    return Saved(
        data,
        replace(spec, centred=False),
        None if baseline is None else _decode_baseline(baseline, data),
        list(map(_known_model, contents["other_models"])),
        item,
        None if deviance is None else float(deviance),
        str(contents["written_by"]),
        spec.centred,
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
        "vouched": list(map(plain, kept_despite_doubt(data))),
        "predictors": _encode_predictors(data) if data.predictor_names else None,
        "assignment": data.assignment,
        "simulated": data.simulated,
        "source": data.source,
        "published_formula": data.published_formula,
    }


def _decode_answers(
    saved: dict[str, Any], raw: Mapping[str, bytes], items: pd.DataFrame
) -> Responses:
    codes = tuple(tuple(map(plain, each)) for each in saved["codes"])
    labels = tuple(tuple(map(str, each)) for each in saved["labels"])
    sizes = [len(each) for each in codes]
    if sizes != [len(each) for each in labels] or min(sizes) < 2 or max(sizes) > MOST_CATEGORIES:
        raise ValueError("an item has the wrong number of codes")
    notes = tuple(map(str, saved["coding_notes"]))
    coded = Coded(
        decode_scores(raw, saved["rows"]["rows"], sizes),
        codes,
        bool(saved["declared"]),
        notes,
        labels,
    )
    origin = Origin(
        notes=tuple(map(str, saved["reading_notes"])),
        simulated=bool(saved["simulated"]),
        published_formula=saved["published_formula"] and str(saved["published_formula"]),
    )
    index, persons = decode_table(saved["rows"]).index, decode_table(saved["persons"])
    settled = [name for name in persons.columns if plain(name) in saved["vouched"]]
    data = Responses.from_coded(coded, index, items, persons, origin=origin, settled=settled)
    data = _with_predictors(data, saved["predictors"]).with_assignment(saved["assignment"])
    # A script loads a bundled set by its name, so the name must be true of these answers.
    bundled = load_dataset(saved["source"]) if saved["source"] in DATASETS else None
    if bundled is not None and bundled.same_answers(data) and bundled.same_predictors(data):
        return data.with_origin(origin._replace(source=saved["source"]))
    return data


def _encode_predictors(data: Responses) -> dict[str, Any]:
    return {
        "table": encode_table(data.predictors.reset_index(drop=True)),
        "vouched": [name for name in data.predictor_names if name not in data.predictor_doubts],
    }


def _with_predictors(data: Responses, saved: dict[str, Any] | None) -> Responses:
    """The data with just these predictors, or as they are if none were saved."""
    if saved is None:
        return data
    table = decode_table(saved["table"]).set_axis(data.predictors.index)
    columns: dict[str, Any] = dict.fromkeys(data.predictor_names)
    columns |= {str(name): column for name, column in table.items()}
    vouched = dict.fromkeys(saved["vouched"], ())
    # Levels that differ in letter case were saved so on purpose, unless that was in doubt.
    match_case = True if len(vouched) == len(table.columns) else None
    return data.with_predictors(person_missing=vouched, match_case=match_case, **columns)


def _encode_baseline(baseline: Fit, data: Responses) -> dict[str, Any]:
    # The file holds one set of answers, so a baseline of other persons will be fitted to these.
    own, persons = baseline.data if baseline.data.same_answers(data) else data, None
    if not own.same_persons(data):
        persons = encode_table(own.persons.set_axis(data.persons.index))
    return {
        "items": encode_table(baseline.data.items),
        "spec": _encode_spec(baseline.spec),
        "persons": persons,
        "predictors": None if own.same_predictors(data) else _encode_predictors(own),
        "assignment": baseline.data.assignment,
    }


def _decode_baseline(saved: dict[str, Any], data: Responses) -> tuple[Responses, Spec]:
    spec, data = _decode_spec(saved["spec"]), data.with_items(decode_table(saved["items"]))
    persons = data.persons if saved["persons"] is None else decode_table(saved["persons"])
    # The baseline was fitted, so its variables had been vouched for.
    if saved["persons"] is not None or not names_in(spec).isdisjoint(data.person_doubts):
        vouched = dict.fromkeys(persons.columns, ())
        data = data.with_persons(persons, person_missing=vouched)
    return _with_predictors(data, saved["predictors"]).with_assignment(saved["assignment"]), spec


def _encode_spec(spec: Spec) -> dict[str, Any]:
    keywords = {name: _encode_keyword(value) for name, value in spec.keywords.items()}
    centred = {"centred": True} if spec.centred else {}
    return {"model": spec.model, "formula": spec.formula, **keywords, **centred}


def _decode_spec(saved: dict[str, Any]) -> Spec:
    if unknown := saved.keys() - {"model", "formula", "centred", *KEYWORDS}:
        raise _too_new(min(unknown))
    if not isinstance(saved["formula"], str | None):
        raise TypeError("a formula is text")
    _known_model(saved["model"])
    arguments = {name: _decode_keyword(value) for name, value in saved.items()}
    is_centred = bool(arguments.pop("centred", False))
    return replace(Spec.of(**arguments), centred=is_centred)


def _known_model(name: str) -> str:
    if name not in MODELS:
        raise _too_new(name)
    return name


def _too_new(name: str) -> InputError:
    return InputError(
        f"This study uses '{name}', which this release does not have. "
        "Upgrade eirm-widgets to open it."
    )


def _encode_keyword(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return encode_table(value)
    return [plain(each) for each in value] if isinstance(value, list | tuple) else plain(value)


def _decode_keyword(saved: Any) -> Any:
    if isinstance(saved, Mapping):
        return decode_table(dict(saved))
    return tuple(saved) if isinstance(saved, list) else saved
