"""Lesson 16: from a file to a report, on untidy copies of the verbal aggression data."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from eirm_widgets.analysis.simulation import simulate
from eirm_widgets.course import (
    Choice,
    Code,
    FindErrors,
    FitIt,
    Homework,
    Interpretation,
    Mistake,
    Number,
    Prediction,
    Question,
    Sentence,
    Task,
)
from eirm_widgets.course.sheets.real_fits import FORMULA
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

_NONRESPONDENTS = 12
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


def write_homework_file(data: Responses, folder: Path) -> None:
    """Write homework.csv: the same answers, among a total and persons who skipped every item."""
    codes = data.answers + 1
    codes["total"] = codes.sum(axis=1)
    skipped = pd.DataFrame(99, range(_NONRESPONDENTS), codes.columns).assign(total=0)
    table = pd.concat([codes, skipped], ignore_index=True).sample(frac=1, random_state=16)
    table.index = pd.Index([f"{row + 1:03}" for row in range(len(table))], name="ID")
    table.to_csv(folder / "homework.csv", sep=";")


@cache
def _lrsm(mode_of_mistyped: str = "Do") -> Fit:
    return fit(Responses(_answers(), _items(mode_of_mistyped)), "lrsm", FORMULA)


@cache
def _lltm(scores: tuple[int, ...], mode_of_mistyped: str = "Do") -> Fit:
    return fit(_lrsm(mode_of_mistyped).data.collapse(list(scores)), "lltm", FORMULA)


def _doing_less_wanting(lrsm: Fit) -> float:
    return lrsm.contrast({"Want": -1})["estimate"]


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
    "zeros": Prediction(
        prompt="If we fill the blanks with 0, the items will look…",
        options=["easier.", "the same.", "harder."],
        then="Tick both analyses and press **Run**. Then open the explanation.",
        explanation="""
Left blank, an answer simply drops out of that person's likelihood, and we recover the true
difficulty of 0. Filled in, each blank is a "no" that nobody said. The items look about 0.7 logits
harder, and almost every interval misses the truth.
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
            Mistake(
                lambda answers, item: answers[item].corr(answers.drop(columns=item).iloc[:, 0]),
                "That is the correlation with one other item. Add up all the others.",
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
        solution="The audit raised the question, and the codebook answered it. Reversing items "
        "only because that improves the fit would be fitting the data to the model.",
        explanation="""
In code, that is `mended = data.reverse("S2WantScold")`. One column in 24 matters: σ² rises from
0.60 to 0.94. Both fits converged, and neither complained. A backwards item makes persons look
inconsistent, and the model can only take that to mean that they differ less.
""",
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
        hint="Each item's name spells out its mode. Read down that column.",
        solution="""
S3DoCurse has the mode `Doo`. Change that cell to `Do`. In code:

```python
items = study.data.items
items.loc["S3DoCurse", "mode"] = "Do"
study.data = study.data.with_items(items)
```
""",
        explanation="""
The deviance went *up* when you mended it. The error had given one item a parameter of its own, and
an extra parameter can only lower the deviance. So a better fit does not show that a table is right.
Count the effects instead: two modes should give one.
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
        explanation="""
A spreadsheet does not say which level is the reference level of the dummy coding, so the first in
the alphabet is taken. That changes the effects' signs and the intercept, and nothing about the fit.
You can choose another in the column's menu in the Q-matrix editor.
""",
    ),
    "fit_dichotomous": FitIt(
        prompt="The LLTM for the corrected, dichotomous answers",
        right=lambda: _lltm((0, 1, 1)),
        mistakes=[
            Mistake(lambda: _lltm((0, 0, 1)), "You counted *perhaps* as *no*."),
            Mistake(
                lambda: _lltm((0, 1, 1), "Doo"),
                "This item table still has the typing error. Start from the data with both "
                "corrections.",
            ),
            Mistake(_lrsm, "These answers still have three categories."),
        ],
        hint="The end of section 3 shows how to merge categories.",
        solution="""
```python
merged = final.data.collapse([0, 1, 1])
dichotomous = ew.fit(merged, "lltm", "mode + situation + behavior")
```
""",
        explanation="""
Compare `dichotomous.effects` with the table above. Each property's effect keeps its sign, but is
larger. The two models have different logits, so compare the pattern and not the sizes. A repeat of
an analysis under another reasonable choice is called a **sensitivity analysis**.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "Skipped answers were left blank, so they cannot have biased the results.",
                wrong=True,
                why="That needs them to be missing at random, which no fit can show.",
            ),
            Sentence(
                "Of the 7,584 possible answers, 1.9% were skipped.",
                wrong=False,
                why="Readers need the amount of missing data.",
            ),
            Sentence(
                "One mistyped property was corrected, although that raised the deviance.",
                wrong=False,
                why="The error had given one item a parameter of its own.",
            ),
            Sentence(
                "S2WantScold was reversed, because that raised σ² from 0.60 to 0.94.",
                wrong=True,
                why="The reason is the codebook. A better result does not justify changing data.",
            ),
            Sentence(
                "The effect of Want was negative, so wanting is harder to admit than doing.",
                wrong=True,
                why="A negative effect on difficulty means easier than the reference level.",
            ),
            Sentence(
                "No person or item was removed.",
                wrong=False,
                why="Say so, even when nothing was removed.",
            ),
        ],
        hint="Three sentences are wrong. See section 2, and exercises 3 and 5.",
        explanation="""
Here is a version that you could publish.

> Of the 7,584 possible answers, 1.9% were skipped, and we treated them as missing at random. One
item had been printed with its options in the opposite order, and was reversed before the analysis.
No person or item was removed.

The saved study and the script hold each person's answers, so share them only as you would the data.
The report holds no one's answers.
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


def _model_answer(data: Responses) -> str:
    item = _reversed_item(data)
    before, after = (fit(each, "pcm").variance for each in (data, data.reverse(item)))
    return (
        f"We analysed the answers of {data.n_persons} persons to ten items. In the file, 99 was "
        f"read as missing, {_NONRESPONDENTS} further persons had answered nothing, and the total "
        "was not used as an item. "
        f"{item} had an item-rest correlation of {data.audit()['item_rest'].min():z.2f} and was "
        f"reversed, which changed σ² from {before:z.2f} to {after:z.2f}. "
        "The correlation only raises the question, so we would confirm the reversal from the "
        "printed form."
    )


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
    interpretation=Interpretation(
        "Write the paragraph on data preparation for a paper, in three or four sentences. Say "
        "what you would check before you trust your correction.",
        _model_answer,
        rubric=[
            "Says which persons, columns and codes were used.",
            "Names the reversed item, the evidence, and what reversing changed.",
            "Says that the form or codebook must confirm the reversal.",
        ],
    ),
)
