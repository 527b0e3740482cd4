"""One student's homework on the page: their data, and the form for their answers."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from eirm_widgets.course.answers import read_number, rounded
from eirm_widgets.course.homework import INTERPRETATION, Homework, fingerprint
from eirm_widgets.course.progress import FILE_NAME, Progress
from eirm_widgets.course.progress_file import ProgressFile
from eirm_widgets.errors import InputError
from eirm_widgets.widgets.controls.exercise import HomeworkView

_OUTDATED = ("wrong", "Worked out on other data.")


class Assignment:
    """Displays as a form. `.data` holds the responses that its questions are about.

    Without a student ID it is practice: the answers are checked at once, and are not saved.
    """

    def __init__(
        self,
        homework: Homework,
        *,
        lesson: str,
        student: str,
        seed: int,
        file: ProgressFile,
        solutions: bool,
    ) -> None:
        self.data = homework.data(lesson, student, seed)
        self._homework, self._lesson, self._file = homework, lesson, file
        self._student, self._seed, self._solutions = student, seed, solutions
        self._fingerprint = fingerprint(self.data)
        self._practice_notes: dict[str, tuple[str, str]] = {}
        self._self_marking = ""
        self.view = HomeworkView(save=self._save, check=self._check, download=self._hand_in)
        self._show(file.read())
        file.on_change(self._show)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.view._repr_mimebundle_(**options)

    @cached_property
    def _key(self) -> dict[str, float | str]:
        return self._homework.key(self.data)

    def _save(self, answers: dict[str, str]) -> None:
        """Take the answers that were edited. The rest may have been saved from another page."""
        if not answers:
            return
        with self._file.edit() as progress:
            submission = progress.submission(self._lesson, self._student, self._seed)
            for name, text in answers.items():
                submission.record(name, text.strip(), self._fingerprint)

    def _hand_in(self, answers: dict[str, str]) -> dict[str, str]:
        """The progress, with this homework under this ID alone."""
        self._save(answers)
        progress = self._file.read()
        submission = progress.submission(self._lesson, self._student, self._seed)
        if not submission.answers:
            raise InputError("There is nothing to hand in yet. Answer a question first.")
        progress.homework[self._lesson] = [submission]
        return {"name": FILE_NAME, "text": progress.to_text()}

    def _check(self, answers: dict[str, str]) -> None:
        if self._student:
            return
        notes = {}
        for name, question in self._homework.questions.items():
            key, answer = self._key.get(name), answers.get(name, "")
            if key is None:
                notes[name] = ("blank", "Only your instructor has this key.")
            elif question.accepts(answer, key):
                notes[name] = ("right", "Right.")
            elif answer.strip():
                shown = key if isinstance(key, str) else rounded(key, question.within)
                notes[name] = ("wrong", f"The key is {shown}." if self._solutions else "Not yet.")
        self._practice_notes = notes
        if answers.get(INTERPRETATION, "").strip():
            self._self_marking = self._rubric_and_model_answer()
        self._show(self._file.read())

    def _rubric_and_model_answer(self) -> str:
        written, parts = self._homework.interpretation, []
        if written and written.rubric:
            parts += ["**Give yourself a point for each:**", *(f"- {x}" for x in written.rubric)]
        if written and written.right and self._solutions:
            parts += ["", f"**A model answer.** {written.right(self.data)}"]
        return "\n".join(parts)

    def _show(self, progress: Progress) -> None:
        submission = progress.submission(self._lesson, self._student, self._seed)
        answers, questions = submission.answers, self._homework.questions
        outdated = submission.on_other_data(self._fingerprint) & {*questions, INTERPRETATION}
        notes = {
            name: _OUTDATED if name in outdated else self._note(name, answer)
            for name, answer in answers.items()
        }
        rows: list[dict[str, Any]] = [
            {"name": name, "text": question.text, "options": list(question.options)}
            for name, question in questions.items()
        ]
        if written := self._homework.interpretation:
            rows.append({"name": INTERPRETATION, "text": written.text, "options": [], "long": True})
        self.view.show(
            student=self._student,
            story=self._homework.story,
            questions=rows,
            self_marking=self._self_marking,
            answers=answers,
            notes=notes if self._student else self._practice_notes,
            warning=" ".join(self._warnings(progress, outdated)),
        )

    def _note(self, name: str, answer: str) -> tuple[str, str]:
        try:
            question = self._homework.questions.get(name)
            if question and not question.options and not isinstance(self._key.get(name), str):
                read_number(answer)
        except InputError as error:
            return "wrong", str(error)
        return ("wrong", "Not saved.") if self._file.warning else ("blank", "Saved.")

    def _warnings(self, progress: Progress, outdated: set[str]) -> Iterator[str]:
        if self._file.warning:
            yield self._file.warning
        for saved in progress.homework[self._lesson]:
            if saved.answers and not saved.is_for(self._student, self._seed):
                yield (
                    f"Answers for the ID “{saved.student}” and course seed {saved.seed} are kept "
                    "apart, as their data are different. To see them, "
                    + (
                        "put that ID in the cell and run it again."
                        if saved.seed == self._seed
                        else "use a copy of the lesson with that seed."
                    )
                )
        if outdated:
            yield (
                "The marked answers were worked out on other data, made by other package versions. "
                "Work each out on the data here. To keep one, clear it, click elsewhere, and enter "
                "it again."
            )
