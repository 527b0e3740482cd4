"""A student's progress in the whole course: one JSON file, to keep, load again and hand in."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar, get_origin

from eirm_widgets.course.homework import normalised
from eirm_widgets.errors import InputError

FORMAT = "eirm-widgets progress"
VERSION = 2
MOST_BYTES = 1_000_000
FILE_NAME = "my-progress.json"


@dataclass
class Attempt:
    """The last right answer to an exercise, or else the last try. Code is held as text."""

    answer: dict[str, Any] = field(default_factory=dict)
    solved: bool = False
    tries: int = 0
    saw_hint: bool = False
    saw_solution: bool = False

    @property
    def finished(self) -> bool:
        """Solved, or given up."""
        return self.solved or self.saw_solution

    def record(self, answer: dict[str, Any], right: bool) -> None:
        if not self.solved:
            self.tries += answer != self.answer
        if right or not self.solved:
            self.answer, self.solved = answer, right


@dataclass
class Submission:
    """The answers to one homework, as typed, and what made its data."""

    student: str = ""
    seed: int = 0
    answers: dict[str, str] = field(default_factory=dict)
    #: Of the data on which each answer was given. Other package versions may simulate other data.
    fingerprints: dict[str, str] = field(default_factory=dict)

    def is_for(self, student: str, seed: int) -> bool:
        return (normalised(self.student), self.seed) == (normalised(student), seed)

    def record(self, name: str, answer: str, fingerprint: str) -> None:
        if answer:
            self.answers[name], self.fingerprints[name] = answer, fingerprint
        else:
            self.answers.pop(name, None)
            self.fingerprints.pop(name, None)

    def on_other_data(self, fingerprint: str) -> set[str]:
        """The names of the answers that were not given on these data."""
        return {name for name in self.answers if self.fingerprints.get(name) != fingerprint}


@dataclass
class Progress:
    """Both are keyed by lesson. A lesson's homework has a submission for each ID and seed."""

    exercises: dict[str, dict[str, Attempt]] = field(default_factory=dict)
    homework: dict[str, list[Submission]] = field(default_factory=dict)

    def attempt(self, lesson: str, name: str) -> Attempt:
        return self.exercises.setdefault(lesson, {}).setdefault(name, Attempt())

    def submission(self, lesson: str, student: str, seed: int) -> Submission:
        submissions = self.homework.setdefault(lesson, [])
        for submission in submissions:
            if submission.is_for(student, seed):
                return submission
        submissions.append(Submission(student, seed))
        return submissions[-1]

    def to_text(self) -> str:
        return json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, indent=1)

    def fill_from(self, other: "Progress") -> None:
        """Take what `other` adds. An answer here gives way only to one that solved its exercise."""
        for lesson, attempts in other.exercises.items():
            for name, theirs in attempts.items():
                ours = self.attempt(lesson, name)
                if not ours.answer or (theirs.solved and not ours.solved):
                    ours.answer, ours.solved = theirs.answer, theirs.solved
                ours.tries = max(ours.tries, theirs.tries)
                ours.saw_hint |= theirs.saw_hint
                ours.saw_solution |= theirs.saw_solution
        for lesson, submissions in other.homework.items():
            for loaded in submissions:
                here = self.submission(lesson, loaded.student, loaded.seed)
                here.answers = loaded.answers | here.answers
                here.fingerprints = loaded.fingerprints | here.fingerprints


def parse_progress(content: str | bytes) -> Progress:
    cure = "Use the file that the Download progress button gives."
    if len(content) > MOST_BYTES:
        raise InputError(f"This file is too large to be a progress file. {cure}")
    try:
        saved = json.loads(content)
    except (ValueError, RecursionError):
        raise InputError(f"This file is damaged, or is not a progress file. {cure}") from None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise InputError(f"This is not a progress file. {cure}")
    if saved.get("version") not in (1, VERSION):
        raise InputError(
            "This progress file is of a later version. Upgrade eirm-widgets to read it."
        )
    try:
        homework = saved["homework"]
        if saved["version"] == 1:
            homework = {lesson: [submission] for lesson, submission in homework.items()}
        return Progress(
            {
                lesson: {name: _record(Attempt, attempt) for name, attempt in attempts.items()}
                for lesson, attempts in saved["exercises"].items()
            },
            {
                lesson: [_submission(submission) for submission in submissions]
                for lesson, submissions in homework.items()
            },
        )
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"This progress file is damaged. {cure}") from None


def read_progress(path: Path) -> Progress:
    with path.open("rb") as file:
        return parse_progress(file.read(MOST_BYTES + 1))


_Record = TypeVar("_Record", Attempt, Submission)


def _record(kind: type[_Record], saved: dict[str, Any]) -> _Record:
    for slot in fields(kind):
        if type(saved[slot.name]) is not (get_origin(slot.type) or slot.type):
            raise TypeError
    return kind(**saved)


def _submission(saved: dict[str, Any]) -> Submission:
    if "fingerprint" in saved:  # One for all the answers, as version 1 has it.
        saved["fingerprints"] = dict.fromkeys(saved["answers"], saved.pop("fingerprint"))
    submission = _record(Submission, saved)
    if not all(isinstance(answer, str) for answer in submission.answers.values()):
        raise TypeError
    return submission
