"""Lesson 15: raters as a facet, linking and anchors."""

from functools import cache

import numpy as np
import pandas as pd

from eirm_widgets.analysis.diagnostics.fit_statistics import rater_fit
from eirm_widgets.analysis.simulation import simulate
from eirm_widgets.course import Choice, Code, Homework, Mistake, Number, Question, Task
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit


@cache
def _pcm(facets: tuple[str, ...] = ("rater",)) -> Fit:
    return fit(load_dataset("writing_ratings"), "pcm", facets=facets)


def _shared_marks() -> list[tuple[np.ndarray, ...]]:
    marks = _pcm().data.answers.stack().unstack("rater")
    pairs = [["db07", "db01"], ["db02", "db31"]]
    return [tuple(marks[pair].dropna().to_numpy(int).T) for pair in pairs]


def _odds_of_one_lower(first: np.ndarray, second: np.ndarray) -> float:
    table = np.histogram2d(first, second, bins=np.arange(5))[0]
    return table.trace(-1) / table.trace(1)


def _gap_between_students(method: str) -> float:
    theta = _pcm().scores(method=method)["theta"]
    return theta[84] - theta[45]


def _severities(harsh: int, kind: int) -> float:
    return _pcm().contrast({"db01": harsh, "db31": kind})["estimate"]


@cache
def _mean_under_a_kinder_panel() -> str:
    steps = _pcm().steps
    kinder = steps.assign(difficulty=steps["difficulty"] - 0.5)
    marks = simulate(steps=kinder, n_persons=5000, variance=_pcm().variance, seed=0)
    mean = fit(marks, "pcm", anchors=steps).contrast({"Intercept": 1})["estimate"]
    return {-1: "About −0.5.", 0: "About zero.", 1: "About +0.5."}[round(mean / 0.5)]


EXERCISES = {
    "two_piles": Choice(
        prompt="What do those averages show?",
        options=["A is more severe.", "A had weaker essays.", "Either, or some of each."],
        right=lambda: "Either, or some of each.",
        reason="A harsher reader and a weaker pile lower the marks in the same way.",
        mistakes=[
            Mistake(
                "A is more severe.",
                "That would follow if the essays had been dealt out at random. Were they?",
            ),
            Mistake(
                "A had weaker essays.",
                "That would follow if all raters marked alike. Look again at the essay above.",
            ),
            Mistake(
                "Over hundreds of essays, the differences between piles average out.",
                "Only the chance differences do. One pile may have come from a weaker school.",
            ),
            Mistake(
                "Trained raters use the same criteria, so their marks mean the same.",
                "The seven raters above had the same criteria too.",
            ),
        ],
        hint="Imagine two worlds: equal raters with unequal piles, and unequal raters with equal "
        "piles. Could both give these averages?",
        solution="""
Take a logit from every student in A's pile, and make A a logit kinder. No mark's probability
changes. To tell the two apart we need essays that both have marked, or piles dealt at random.
""",
    ),
    "severity_gap": Code(
        prompt="The second rater's severity, less the first rater's",
        cases=_shared_marks,
        right=lambda *marks: np.log(_odds_of_one_lower(*marks)),
        mistakes=[
            Mistake(
                lambda *marks: -np.log(_odds_of_one_lower(*marks)),
                "The sign is reversed. The more severe rater is the one who is more often lower.",
            ),
            Mistake(_odds_of_one_lower, "That is the ratio of the counts. Severity is in logits."),
            Mistake(
                lambda first, second: np.log(np.sum(first > second) / np.sum(first < second)),
                "You counted every disagreement. The formula is for marks exactly one point apart.",
            ),
            Mistake(
                lambda first, second: np.mean(first - second),
                "That is the gap in points, which depends on the essays. Count, and take a log.",
            ),
        ],
        hint="`np.sum(second == first - 1)` counts the marks on which the second is one lower.",
        solution="""
In the table, db01 is one lower 8 + 18 + 14 = 40 times, and db07 is one lower 2 + 1 + 1 = 4 times.
That gives log 10 = 2.30.

```python
def severity_gap(first, second):
    second_one_lower = np.sum(second == first - 1)
    first_one_lower = np.sum(first == second - 1)
    return np.log(second_one_lower / first_one_lower)
```
""",
    ),
    "raters_on": Task(
        prompt="Give each rater a severity, then press Check.",
        read=lambda study: study.fit.deviance,
        right=lambda: _pcm().deviance,
        mistakes=[Mistake(lambda: _pcm(()).deviance, "The model still takes all raters as alike.")],
        hint="The control is above the map, and is named after the facet.",
        solution="""
Tick `rater`. In code, that is:

```python
study.facets = "rater"
```
""",
    ),
    "same_total": Number(
        prompt="Student 84's θ less student 45's, to two decimals",
        right=lambda: _gap_between_students("wle"),
        within=0.02,
        mistakes=[
            Mistake(
                lambda: -_gap_between_students("wle"),
                "Check the sign. Is it more of a feat to get 5 from a harsh rater, or a kind one?",
            ),
            Mistake(
                lambda: 0.0,
                "Equal totals mean equal θ only for students who faced the same difficulties.",
            ),
            Mistake(
                lambda: _severities(1, 1), "You added the severities, and one of them is negative."
            ),
            Mistake(
                lambda: _severities(1, 0),
                "That corrects one student to the average rater. The other needs correcting too.",
            ),
            Mistake(
                lambda: _gap_between_students("eap"),
                "Those are EAP scores, which the prior pulls together. Use scores without one.",
            ),
        ],
        hint="The marks depend on θ and ρ only through θ − ρ. What do equal totals say about that?",
        solution="""
Equal totals give equal estimates of θ − ρ. So the students differ by just what their raters do.

```python
severity["estimate"]["db01"] - severity["estimate"]["db31"]
```
""",
    ),
    "more_readers": Choice(
        prompt="With more readers, the share of intervals that hold the writer's θ",
        options=["rises.", "stays put.", "falls."],
        right=lambda: "falls.",
        reason="The intervals shrink, and the essay's own luck does not.",
        mistakes=[
            Mistake(
                "rises.", "The estimates do get better. But what happens to the intervals' width?"
            ),
            Mistake(
                "stays put.",
                "It would if the model were true. Is each reader's error independent of the "
                "others', as an estimate of the *writer*?",
            ),
            Mistake(
                "More marks average out more of the error.",
                "They average out the readers' errors. Which error do all the readers share?",
            ),
            Mistake(
                "The standard error allows for the number of marks.",
                "It does, as though each mark were about a fresh piece of writing.",
            ),
        ],
        hint="Imagine a thousand readers. How wide is the interval, and what is it centred on?",
        solution="""
With endless readers the interval shrinks to a point: the quality of this essay. That is about 0.7
away from the writer's θ, so the interval would almost never hold it.
""",
    ),
    "new_panel": Choice(
        prompt="The third year's mean of θ, as the anchored fit reports it",
        options=["About −0.5.", "About zero.", "About +0.5."],
        right=_mean_under_a_kinder_panel,
        reason="Each fit's severities sum to zero, whoever the raters are.",
        mistakes=[
            Mistake("About −0.5.", "Do kinder raters give higher marks, or lower?"),
            Mistake(
                "About zero.",
                "That is the truth. But which parameter could take up the whole panel's kindness?",
            ),
            Mistake(
                "The model corrects for each rater's severity.",
                "It corrects each rater to the average *of the raters in that fit*.",
            ),
            Mistake(
                "The anchors hold the scale where it was.",
                "They hold the numbers. But a step's difficulty was that step as the old panel "
                "applied it.",
            ),
        ],
        hint="The marks depend on θ − δ − ρ. The δ are fixed. What is known about the mean of ρ?",
        solution="""
The marks are higher. The steps may not move, and the new raters' severities must average zero. Only
θ is left, so the panel's kindness is reported as the students' progress.
""",
    ),
}

_RATERS = list("ABCDEF")


def _talks(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    severities = rng.permutation(np.linspace(-1, 1, len(_RATERS))) * rng.uniform(0.6, 1.2)
    steps = rng.normal(0, 0.4, (4, 1)) + np.array([-2, 0, 2])
    # Each pair of a rater and a criterion is drawn as an item, and most are then left out.
    by_pair = (severities[:, None, None] + steps).reshape(-1, 3)
    drawn = simulate(steps=by_pair, n_persons=300, variance=3, seed=rng).answers
    marks = drawn.to_numpy(int, copy=True).reshape(300, len(_RATERS), -1)
    erratic, careless = rng.integers(len(_RATERS)), rng.choice(300, 180, replace=False)
    marks[careless, erratic] = rng.permuted(marks[careless, erratic], axis=0)
    index = pd.MultiIndex.from_product([range(1, 301), _RATERS], names=["student", "rater"])
    table = pd.DataFrame(marks.reshape(-1, 4), index, ["content", "order", "voice", "slides"])
    heard = rng.permuted(np.tile(np.arange(len(_RATERS)) < 3, (300, 1)), axis=1)
    return Responses(table[heard.ravel()], assignment="random", simulated=True)


def _severity(data: Responses) -> pd.Series:
    return fit(data, "pcm").effects.query("kind == 'facet'").set_index("level")["estimate"]


def _least_predictable(data: Responses) -> str:
    return str(rater_fit(fit(data, "pcm")).set_index("level")["infit"].idxmax())


HOMEWORK = Homework(
    story="These are simulated marks, from 0 to 3, for the talks of 300 students. Three of six "
    "raters, drawn at random, heard each talk and marked it on four criteria. Fit the PCM with a "
    "severity for each rater. Give numbers to two decimals.",
    simulate=_talks,
    questions={
        "harshest": Question(
            "Which rater has the largest estimated severity?",
            lambda data: str(_severity(data).idxmax()),
            options=_RATERS,
        ),
        "span": Question(
            "How many logits lie between the most and the least severe rater?",
            lambda data: np.ptp(_severity(data).to_numpy()),
        ),
        "test": Question(
            "By how much does the deviance rise if you leave the raters out of the model?",
            lambda data: fit(data, "pcm", facets=()).deviance - fit(data, "pcm").deviance,
            within=0.1,
        ),
        "erratic": Question(
            "One rater often marked at random. Which?", _least_predictable, options=_RATERS
        ),
        "score": Question(
            "What is student 1's WLE score, corrected for the raters?",
            lambda data: fit(data, "pcm").scores(method="wle")["theta"][1],
        ),
    },
)
