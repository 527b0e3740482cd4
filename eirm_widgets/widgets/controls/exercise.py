"""Views of an exercise, of progress and of a homework form. They show what they are told."""

from collections.abc import Callable
from typing import Any

import anywidget
import mistune
import traitlets

from eirm_widgets.errors import InputError
from eirm_widgets.widgets.bundle import bundle

_markdown = mistune.create_markdown(escape=True, plugins=["table"])


def _html(text: str) -> str:
    """Markdown as HTML, in which any tags are escaped."""
    return str(_markdown(text))


class _View(anywidget.AnyWidget):
    """Calls the handler that the browser names. What a handler returns is a file to download."""

    _esm = bundle("controls/exercise.js")
    state = traitlets.Dict().tag(sync=True)
    error = traitlets.Unicode().tag(sync=True)

    def __init__(self, **handlers: Callable[..., dict[str, str] | None]) -> None:
        super().__init__()
        self._handlers = handlers
        self.on_msg(lambda _view, message, _buffers: self.act(**message))

    def act(self, action: str, **arguments: Any) -> None:
        """Do what a button does."""
        self.error = ""
        try:
            if file := self._handlers[action](**arguments):
                self.send(file)
        except InputError as error:
            self.error = str(error)
        except Exception as error:  # JupyterLab would hide it
            self.error = f"Something went wrong. {type(error).__name__}: {error}"


class ExerciseView(_View):
    """Actions: check, hint, solution, restore."""

    layout_name = traitlets.Unicode("exercise").tag(sync=True)

    def show(self, *, prompt: str, feedback: str, hint: str, solution: str, **plain: Any) -> None:
        texts = {"prompt": prompt, "feedback": feedback, "hint": hint, "solution": solution}
        self.state = plain | {name: _html(text) for name, text in texts.items()}


class ProgressView(_View):
    """Actions: download, load."""

    layout_name = traitlets.Unicode("progress").tag(sync=True)

    def show(self, **plain: Any) -> None:
        self.state = plain


class HomeworkView(_View):
    """Actions: save, check, download."""

    layout_name = traitlets.Unicode("homework").tag(sync=True)

    def show(self, *, story: str, questions: list[dict[str, Any]], **plain: Any) -> None:
        questions = [question | {"text": _html(question["text"])} for question in questions]
        self.state = plain | {"story": _html(story), "questions": questions}
