"""Lesson 13: precision and fit, on the conspiracist beliefs scale."""

from functools import cache

import numpy as np
import pandas as pd

from eirm_widgets.analysis.diagnostics import precision
from eirm_widgets.analysis.diagnostics.fit_statistics import item_fit, residual_correlations
from eirm_widgets.analysis.simulation import simulate
from eirm_widgets.course import Choice, Code, Homework, Mistake, Number, Question, Task
from eirm_widgets.course.sheets.item_parameters import real_fit
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.results.scoring import scores

WANTED_SE = 0.30
ONLY_RELIABILITY, BOTH, NEITHER = (
    "Only the reliability changes.",
    "Both change.",
    "Neither changes.",
)


def _pcm() -> Fit:
    return real_fit("conspiracist_beliefs", "pcm")


def _se(pcm: Fit, theta: float) -> float:
    return precision.test_information(pcm, theta)["se"].item()


def _some_chances() -> list[tuple[np.ndarray]]:
    cases = [("q1", 0.0), ("q3", -1.0), ("q15", 1.5)]
    return [(_pcm().item_probabilities(item, theta)[0],) for item, theta in cases]


def _variance(chances: np.ndarray) -> float:
    return float(np.cov(np.arange(len(chances)), aweights=chances, ddof=0))


@cache
def _spread_of_eap_scores() -> str:
    data = simulate(_pcm(), 5000, seed=1)
    ratio = scores(_pcm(), data)["theta"].std() / data.persons["theta"].std()
    return "The same." if abs(ratio - 1) < 0.01 else "Smaller." if ratio < 1 else "Larger."


@cache
def _change_in_a_narrow_group() -> str:
    alike = fit(simulate(_pcm(), 5000, variance=0.1, seed=2), "pcm")
    if abs(_se(alike, 0) - _se(_pcm(), 0)) > 0.02:
        return BOTH
    fall = precision.reliability(_pcm()) - precision.reliability(alike)
    return ONLY_RELIABILITY if fall > 0.02 else NEITHER


def _infits(pcm: Fit) -> pd.Series:
    return item_fit(pcm, s_x2=False).set_index("item")["infit"]


EXERCISES = {
    "information": Code(
        prompt="An item's information, from its category probabilities",
        cases=_some_chances,
        right=_variance,
        mistakes=[
            Mistake(
                lambda chances: np.sqrt(_variance(chances)),
                "That is the standard deviation of the score. Information is its square.",
            ),
            Mistake(
                lambda chances: chances @ np.arange(len(chances)) ** 2,
                "You squared the scores themselves. Take the expected score from each first.",
            ),
            Mistake(
                lambda chances: np.sum(chances * (1 - chances)),
                "P(1 − P) serves an item that is right or wrong. With more categories, it "
                "matters how far apart the scores are.",
            ),
            Mistake(
                np.var,
                "That is the variance of the probabilities. They are the weights, and the "
                "variance is that of the scores.",
            ),
        ],
        hint="`chances @ scores` weights each score by its probability and adds them up.",
        solution="""
Both the mean and the variance are sums weighted by the probabilities.

```python
def information(chances):
    scores = np.arange(len(chances))
    expected = chances @ scores
    return chances @ (scores - expected) ** 2
```
""",
    ),
    "forms": Number(
        prompt="How many times as long must the test be? Give two decimals.",
        right=lambda: (_se(_pcm(), -2) / WANTED_SE) ** 2,
        within=0.03,
        mistakes=[
            Mistake(
                lambda: _se(_pcm(), -2) / WANTED_SE,
                "That is the ratio of the standard errors. It is information that adds up over "
                "items, and the error falls only with its square root.",
            ),
            Mistake(
                lambda: (_se(_pcm(), 0) / WANTED_SE) ** 2,
                "You used the precision at the middle of the scale. Sceptics are elsewhere.",
            ),
            Mistake(
                lambda: WANTED_SE**-2,
                "That is the information that the study needs. How much does one form give?",
            ),
            Mistake(
                lambda: 15 * (_se(_pcm(), -2) / WANTED_SE) ** 2,
                "That is the number of items. How many forms of 15 is it?",
            ),
        ],
        hint="Turn the wanted error into information. `ew.test_information(pcm, [-2])` says what "
        "one form gives.",
        solution="""
The study needs an information of 1 / 0.30². It would get there with far fewer items if they were
like q15.

```python
one_form = ew.test_information(pcm, [-2])["information"].item()
(1 / 0.30**2) / one_form
```
""",
    ),
    "shrinkage": Choice(
        prompt="Compared with the SD of the true θ, the SD of the EAP scores is…",
        options=["Smaller.", "The same.", "Larger."],
        right=_spread_of_eap_scores,
        reason="The prior pulls every score towards the mean.",
        mistakes=[
            Mistake("The same.", "That would take a test without error. What does the prior do?"),
            Mistake("Larger.", "That is true of WLE scores. Compare the table's outer rows."),
            Mistake(
                "Each score is the true θ plus an independent error.",
                "An EAP's error is not independent of θ: it tends to point to the middle.",
            ),
            Mistake(
                "The prior has the true variance, so the scores have it too.",
                "The posteriors together have it, but each score is only its posterior's mean.",
            ),
        ],
        hint="In the table above, which method gives the least extreme scores?",
        solution="""
The variance of θ is the variance of the posterior means plus the mean of the posterior variances.
The scores are the means, so they lack the second part.
""",
    ),
    "alike": Choice(
        prompt="In the narrow group, what happens to the reliability and to the SE at θ = 0?",
        options=[ONLY_RELIABILITY, BOTH, NEITHER],
        right=_change_in_a_narrow_group,
        reason="Information comes from the items, but reliability compares error with spread.",
        mistakes=[
            Mistake(BOTH, "Look at the formula for information. Is σ² in it?"),
            Mistake(NEITHER, "The items are the same. But what happens to v in v / (v + e)?"),
            Mistake(
                "Reliability and standard error are both properties of the test.",
                "One of them has the variance of the persons' scores in its formula.",
            ),
            Mistake(
                "The standard error is the SD times √(1 − reliability).",
                "That gives an average error for a group, not the error at a given θ.",
            ),
        ],
        hint="Which of the two formulas mentions other people?",
        solution="""
The information at θ = 0 depends only on the items' steps. The reliability sets about the same
error against a far smaller variance, so it falls.
""",
    ),
    "noisy_item": Task(
        prompt="Select the item whose answers are noisiest, then press Check.",
        read=lambda study: study.selected_item,
        right=lambda: _infits(_pcm()).idxmax(),
        mistakes=[
            Mistake(
                lambda: _infits(_pcm()).idxmin(),
                "This item misfits the other way: it is more predictable than the model says.",
            ),
            Mistake(
                lambda: _infits(_pcm()).nlargest(2).index[1],
                "This one is noisy, so you are on the right side of the line. Another is worse.",
            ),
        ],
        hint="Noise makes residuals large. Is that above the dashed line, or below it?",
        solution="""
It is q10, on new technology being suppressed to protect industry. One can believe that of
companies without believing in any conspiracy, which may be why it follows θ less closely.

```python
study.selected_item = "q10"
```
""",
    ),
}

_ITEMS = [f"Q{number}" for number in range(1, 11)]


def _questionnaire(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    steps = rng.uniform(-1, 1, (10, 1)) + rng.uniform(0.4, 1.2) * np.array([-1, 0, 1])
    drawn = simulate(steps=steps, variance=rng.uniform(0.7, 2), n_persons=1000, seed=rng)
    answers = drawn.answers.to_numpy(copy=True)
    noisy, source, echo = rng.permutation(10)[:3]
    answers[:500, noisy] = rng.permutation(answers[:500, noisy])
    answers[::2, echo] = answers[::2, source]
    return Responses(pd.DataFrame(rng.permutation(answers), columns=_ITEMS))


def _dependent_item(data: Responses) -> str:
    q3 = residual_correlations(fit(data, "pcm")).to_numpy()
    return _ITEMS[np.triu(q3, 1).max(axis=1).argmax()]


HOMEWORK = Homework(
    story="These are simulated answers of 1,000 persons to ten items, Q1 to Q10, scored 0 to 3. "
    "Fit the PCM to all ten. Give numbers to two decimals.",
    simulate=_questionnaire,
    questions={
        "se": Question(
            "What is the standard error at θ = 2, going by the test information?",
            lambda data: _se(fit(data, "pcm"), 2),
            within=0.01,
        ),
        "score": Question(
            "What is the WLE score of somebody with a total of 25?",
            lambda data: precision.score_table(fit(data, "pcm")).set_index("score")["theta"][25],
            within=0.01,
        ),
        "reliability": Question(
            "What is the EAP reliability?",
            lambda data: precision.reliability(fit(data, "pcm")),
            within=0.01,
        ),
        "noisy_item": Question(
            "Which item is the noisiest, by its infit?",
            lambda data: str(_infits(fit(data, "pcm")).idxmax()),
            options=_ITEMS,
        ),
        "dependent_item": Question(
            "Two items depend on each other. Which of the two has the lower number?",
            _dependent_item,
            options=_ITEMS,
        ),
    },
)
