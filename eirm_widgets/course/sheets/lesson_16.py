"""Lesson 16: from a file to a report, on untidy copies of the verbal aggression data."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from eirm_widgets.analysis.simulation import simulate
from eirm_widgets.course import Choice, Code, Homework, Mistake, Number, Question, Task
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

_FORMULA = "mode + situation + behavior"
_BACKWARDS, _MISTYPED = "S2WantScold", "S3DoCurse"


@cache
def _answers() -> pd.DataFrame:
    answers = load_dataset("verbal_aggression").answers
    return answers.mask(np.random.default_rng(16).random(answers.shape) < 0.02)


def _items(mode_of_mistyped: str = "Do") -> pd.DataFrame:
    items = load_dataset("verbal_aggression").items[["mode", "situation", "behavior"]].astype(str)
    items.loc[_MISTYPED, "mode"] = mode_of_mistyped
    return items


def write_practice_files(folder: Path) -> None:
    """Write answers.csv and items.xlsx, as a colleague might send them."""
    codes = _answers() + 1
    codes[_BACKWARDS] = 4 - codes[_BACKWARDS]
    persons = load_dataset("verbal_aggression").persons
    table = persons[["gender"]].join(codes.fillna(99).astype(int))
    table.index = pd.Index([f"{number:03}" for number in table.index], name="ID")
    folder.mkdir(exist_ok=True)
    table.to_csv(folder / "answers.csv", sep=";")
    _items("Doo").sort_index().to_excel(folder / "items.xlsx")


@cache
def _lrsm(mode_of_mistyped: str = "Do") -> Fit:
    return fit(Responses(_answers(), _items(mode_of_mistyped)), "lrsm", _FORMULA)


def _doing_less_wanting(made: Fit) -> float:
    return made.contrast({"Want": -1})["estimate"]


def _item_rest(answers: pd.DataFrame, item: str) -> float:
    return np.corrcoef(answers[item], answers.drop(columns=item).sum(axis=1))[0, 1]


_DROP, _REVERSE, _KEEP = "Drop the item.", "Reverse its scores.", "Leave it as it is."

EXERCISES = {
    "blanks": Number(
        prompt="The number of missing answers",
        right=lambda: _answers().isna().to_numpy().sum(),
        within=0.5,
        mistakes=[
            Mistake(
                lambda: _answers().isna().any(axis=1).sum(),
                "That counts the persons with a gap. Some of them have more than one.",
            ),
            Mistake(
                lambda: _answers().isna().any().sum(),
                "That counts the items with a gap. Count the cells.",
            ),
        ],
        hint="`data.answers.isna()` is true in each cell that has no answer.",
        solution="""
Sum down the columns, and then across them.

```python
data.answers.isna().sum().sum()
```
""",
    ),
    "item_rest": Code(
        prompt="The correlation of an item with the total of the other items",
        right=_item_rest,
        cases=lambda: [(_answers().dropna(), item) for item in ("S1WantCurse", "S4DoShout")],
        mistakes=[
            Mistake(
                lambda answers, item: answers[item].corr(answers.sum(axis=1)),
                "Your total includes the item, which then correlates with itself.",
            ),
        ],
        hint="Take each person's total with `answers.sum(axis=1)`. What must come off it?",
        solution="""
```python
def item_rest(answers, item):
    rest = answers.sum(axis=1) - answers[item]
    return answers[item].corr(rest)
```
""",
    ),
    "backwards": Choice(
        prompt="What should you do with the flagged item?",
        options=[_DROP, _REVERSE, _KEEP],
        right=lambda: _REVERSE,
        reason="The codebook confirms that its codes mean the opposite of the others'.",
        mistakes=[
            Mistake(
                _DROP, "That throws away good answers. Is the fault in the item, or its codes?"
            ),
            Mistake(_KEEP, "The model would read each 'no' to this item as a 'yes'."),
            Mistake(
                "Any item with a negative correlation must have been coded backwards.",
                "It may also be ambiguous, or measure something else. A number cannot tell which.",
            ),
            Mistake(
                "An item that disagrees with the rest cannot be measuring the same trait.",
                "An item that disagrees so steadily says a great deal about the trait.",
            ),
        ],
        hint="What does a 3 mean on this item, and what on the others?",
        solution="The audit raised the question, and the codebook answered it. Turning items round "
        "only because that improves the fit would be fitting the data to the model.",
    ),
    "typo": Task(
        prompt="Mend the mistyped cell, then press Check.",
        read=lambda study: study.fit.deviance,
        right=lambda: _lrsm().deviance,
        mistakes=[
            Mistake(lambda: _lrsm("Doo").deviance, "The item table is still as it came."),
            Mistake(
                lambda: _lrsm("Want").deviance,
                "That is the right cell, but read the item's name again.",
            ),
        ],
        hint="Each item's name spells out its mode. Run your eye down that column.",
        solution="""
S3DoCurse has the mode `Doo`. Change that cell to `Do`. In code:

```python
items = study.data.items
items.loc["S3DoCurse", "mode"] = "Do"
study.data = study.data.with_items(items)
```
""",
    ),
    "doing": Number(
        prompt="How many logits harder doing is than wanting, to two decimals",
        right=lambda: _doing_less_wanting(_lrsm()),
        mistakes=[
            Mistake(
                lambda: -_doing_less_wanting(_lrsm()),
                "That is wanting, measured from doing. Which level has no row of its own?",
            ),
        ],
        hint="The level without a row is the reference, and its effect is 0.",
        solution="""
`Do` comes first in the alphabet, so it is the reference. The row for `Want` says how much harder
wanting is than doing. Change its sign.

```python
-written.set_index("level").loc["Want", "estimate"]
```
""",
    ),
}


def _questionnaire(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    steps = {f"Q{n}": rng.uniform(-1, 1) + np.array([-0.6, 0.6]) for n in range(1, 11)}
    drawn = simulate(steps=steps, n_persons=600, variance=rng.uniform(1, 2.5), seed=rng)
    answers, backwards = drawn.answers, rng.choice(list(steps))
    answers[backwards] = 2 - answers[backwards]
    return Responses(answers, simulated=True)


def _reversed_item(data: Responses) -> str:
    return str(data.audit()["item_rest"].idxmin())


HOMEWORK = Homework(
    story="These are simulated answers of 600 persons to ten items, Q1 to Q10, scored 0 to 2. "
    "One item was entered backwards. Give numbers to two decimals.",
    simulate=_questionnaire,
    questions={
        "item": Question(
            "Which item was entered backwards?",
            _reversed_item,
            options=[f"Q{n}" for n in range(1, 11)],
        ),
        "before": Question(
            "What is σ² in the PCM of the data as they came?",
            lambda data: fit(data, "pcm").variance,
            within=0.02,
        ),
        "after": Question(
            "What is σ² in the PCM once that item is reversed?",
            lambda data: fit(data.reverse(_reversed_item(data)), "pcm").variance,
            within=0.02,
        ),
    },
)
