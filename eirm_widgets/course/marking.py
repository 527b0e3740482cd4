"""Marking handed-in progress files into one table. The files are only ever read as data."""

import csv
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from eirm_widgets.core.stopping import stop_if_asked
from eirm_widgets.core.tasks import task
from eirm_widgets.course.answers import read_number
from eirm_widgets.course.homework import INTERPRETATION, Interpretation, fingerprint, normalised
from eirm_widgets.course.progress import Progress, Submission, read_progress
from eirm_widgets.course.sheets import Sheet, lesson_numbers, load_sheet, read_sheet_with_keys
from eirm_widgets.data.readers.spreadsheet_text import inert
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError

Row = dict[str, Any]
_COLUMNS = ("file", "student", "lesson", "score", "out_of", "problem", "seed", "exercises_solved")
#: What no student wrote: earlier marks, the lock, and what Jupyter, git and macOS leave about.
_NOT_HANDED_IN = re.compile(
    r"marks(-\d+)?\.csv|(.*/)?(\.ipynb_checkpoints/.*|\.git/.*|\.DS_Store|\._[^/]*"
    r"|\.my-progress\.json\.lock)"
)


@task("Marking")
def mark_folder(
    folder: Path, *, lesson: str | None = None, seed: int | None = None, sheets: Sequence[Path] = ()
) -> list[Row]:
    """A row for each homework in each file, and one for each file that holds none.

    `sheets` are the instructor's own files. Nothing that a handed-in file names is ever run.
    """
    custom = {path.stem: read_sheet_with_keys(path) for path in sheets}
    if lesson is not None and lesson not in custom:
        lesson = lesson.zfill(2)
        load_sheet(lesson)
    paths = [path for path in sorted(folder.rglob("*")) if path.is_file() or path.is_symlink()]
    names = [path.relative_to(folder).as_posix() for path in paths]
    names = [name for name in names if not _NOT_HANDED_IN.fullmatch(name)]
    if not names:
        raise InputError(f"There are no files to mark in '{folder}'. Put the handed-in ones there.")
    rows = []
    for done, name in enumerate(names):
        stop_if_asked(done / len(names))
        rows += [{"file": name, **row} for row in _mark_file(folder / name, lesson, seed, custom)]
    _flag_repeats([row for row in rows if "score" in row])
    return rows


def _mark_file(
    path: Path, only: str | None, seed: int | None, custom: Mapping[str, Sheet]
) -> list[Row]:
    try:
        progress = read_progress(path)
    except (InputError, OSError) as error:
        return [{"problem": str(error)}]
    rows = []
    for lesson, submissions in sorted(progress.homework.items()):
        if only not in (None, lesson):
            continue
        answered = [submission for submission in submissions if submission.answers]
        for submission in answered or submissions[:1]:
            row = {"student": submission.student, "lesson": lesson, "seed": submission.seed}
            try:
                if lesson not in custom and lesson not in lesson_numbers():
                    raise InputError("It is not of the course. Name its file with --sheet.")
                sheet = custom.get(lesson) or load_sheet(lesson)
                rows.append(row | _mark_homework(progress, lesson, sheet, submission, seed))
            except Exception as error:  # whatever is wrong with this one, the rest are marked
                rows.append(row | {"problem": f"Not marked. {error}"})
    return rows or [{"problem": "This file holds no homework to mark."}]


def _mark_homework(
    progress: Progress, lesson: str, sheet: Sheet, submission: Submission, seed: int | None
) -> Row:
    assert sheet.homework is not None
    homework = sheet.homework.as_answered(submission.answers)
    if not normalised(submission.student):
        raise InputError("It has no student ID.")
    data = homework.data(lesson, submission.student, submission.seed)
    problems = []
    if sum(bool(other.answers) for other in progress.homework[lesson]) > 1:
        problems.append("The file also holds this homework under another ID or seed.")
    if seed not in (None, submission.seed):
        problems.append("Done with another course seed.")
    if submission.on_other_data(fingerprint(data)) & {*homework.questions, INTERPRETATION}:
        problems.append("The student saw other data: an edited file, or other package versions.")
    row: Row = {
        "lesson": int(lesson) if lesson in lesson_numbers() else lesson,
        "score": 0,
        "out_of": len(homework.questions),
        "problem": " ".join(problems),
        "exercises_solved": sum(progress.attempt(lesson, name).solved for name in sheet.numbered),
    }
    for number, (name, key) in enumerate(homework.key(data).items(), start=1):
        answer = submission.answers.get(name, "")
        mark = int(homework.questions[name].accepts(answer, key))
        row["score"] += mark
        row[f"q{number}_answer"] = answer
        with suppress(InputError):
            row[f"q{number}_answer"] = read_number(answer)
        row[f"q{number}_key"] = key if isinstance(key, str) else float(f"{key:.8g}")
        row[f"q{number}_mark"] = mark
    if homework.interpretation:
        row |= _for_the_marker(homework.interpretation, submission, data)
    return row


def _for_the_marker(written: Interpretation, submission: Submission, data: Responses) -> Row:
    return {
        "written_answer": submission.answers.get(INTERPRETATION, ""),
        "written_key": written.right(data) if written.right else "",
        "written_rubric": "\n".join(written.rubric),
        "written_mark": "",
        "written_out_of": len(written.rubric),
    }


def _flag_repeats(rows: list[Row]) -> None:
    works = [(normalised(row["student"]), row["lesson"]) for row in rows]
    files = defaultdict(set)
    for row, work in zip(rows, works, strict=True):
        files[work].add(row["file"])
    for row, work in zip(rows, works, strict=True):
        if (copies := len(files[work])) > 1:
            row["problem"] = f"{row['problem']} This ID is in {copies} files.".strip()


def write_marks(rows: list[Row], wanted: Path) -> Path:
    """Write the rows, and return where. An earlier file may hold the marker's edits, and stays."""
    others = (wanted.with_stem(f"{wanted.stem}-{number}") for number in count(2))
    path = next(other for other in others if not other.exists()) if wanted.exists() else wanted
    columns = dict.fromkeys([*_COLUMNS, *(column for row in rows for column in row)])
    in_order = sorted(columns, key=lambda column: column.startswith("written_"))
    # Excel takes a file for UTF-8 only if it starts with a byte order mark.
    with path.open("x", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.DictWriter(file, in_order, quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        writer.writerows({column: inert(cell) for column, cell in row.items()} for row in rows)
    return path
