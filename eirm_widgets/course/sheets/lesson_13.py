"""Lesson 13: precision and fit, on the conspiracist beliefs scale."""

from functools import cache

import numpy as np
import pandas as pd

from eirm_widgets.analysis.diagnostics import precision
from eirm_widgets.analysis.diagnostics.fit_statistics import item_fit, residual_correlations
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
from eirm_widgets.course.sheets.real_fits import beliefs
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
    return beliefs("pcm")


@cache
def _form(model: str, first: int, last: int) -> Fit:
    return fit(_pcm().data.select(items=[f"q{n}" for n in range(first, last + 1)]), model)


def _se(pcm: Fit, theta: float) -> float:
    return precision.test_information(pcm, theta)["se"].item()


def _some_chances() -> list[tuple[np.ndarray]]:
    cases = [("q1", 0.0), ("q3", -1.0), ("q15", 1.5)]
    five_categories = [(_pcm().item_probabilities(item, theta)[0],) for item, theta in cases]
    return [*five_categories, (np.array([0.2, 0.5, 0.3]),)]


def _variance(chances: np.ndarray) -> float:
    return float(np.cov(np.arange(len(chances)), aweights=chances, ddof=0))


@cache
def _spread_of_eap_scores() -> str:
    data = simulate(_pcm(), 5000, seed=1)
    ratio = scores(_pcm(), data)["theta"].std() / data.persons["theta"].std()
    return "The same." if abs(ratio - 1) < 0.01 else "Smaller." if ratio < 1 else "Larger."


@cache
def _change_in_a_narrow_group() -> str:
    alike = fit(simulate(_pcm(), 5000, variance=0.1, seed=2), "pcm", anchors=_pcm().steps)
    if abs(_se(alike, 0) - _se(_pcm(), 0)) > 0.02:
        return BOTH
    fall = precision.reliability(_pcm()) - precision.reliability(alike)
    return ONLY_RELIABILITY if fall > 0.02 else NEITHER


def _infits(pcm: Fit) -> pd.Series:
    return item_fit(pcm, s_x2=False).set_index("item")["infit"]


EXERCISES = {
    "who": Prediction(
        prompt="Ben's answers are the more consistent. Whose θ do we know more precisely?",
        options=["Ana's.", "Ben's.", "Both alike: they took the same test."],
        explanation="""
Ana's curve is narrow, and Ben's is wide. He rejected nearly everything, and so might anybody from θ
= −2 down to θ = −4. His answers tell us that he is below the items, but not how far below. **One
test has many standard errors**.
""",
    ),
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
    "sceptic": Prediction(
        prompt="Which of the two helps more in measuring a sceptic like Ben?",
        options=["q15", "q3"],
        then="Choose q15 and then q3 below. Switch to the test information, and to the standard "
        "error. Then open the explanation.",
        explanation="""
An item is informative near its own steps. At θ = −2, q15 gives 1.35 and q3 only 0.06: every sceptic
rejects the aliens, so that answer cannot tell one sceptic from another. Most of the items peak near
the middle, and so does their sum. The standard error is lowest, 0.22, just above θ = 0, and it
climbs steeply on both sides.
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
        explanation="""
The true θ have an SD of 1.10. The EAP scores have 1.06, because each is pulled towards the mean,
which is called **shrinkage**. The WLE scores have 1.15, because each is the truth plus an error.
**Neither set of scores has the population's spread.** For that, read σ² from the fit. The pull
towards the mean also shrinks any difference between two groups' EAP scores, so put group
differences into the model, as lesson 14 does.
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
        explanation="""
The reliability falls from 0.93 to 0.65, while the standard error at θ = 0 is 0.23 in both groups.
Each person is measured as well as before, but the persons differ less. A reliability belongs to a
test *and a population*, and the standard-error curve to the test alone.
""",
    ),
    "gaps": Prediction(
        prompt="If you could add three items to this test, where on the scale would you want them?",
        options=["In the middle, where most persons are.", "At the ends."],
        then="Look below for bars of the histogram that have no item's points beneath them. "
        "Then open the explanation.",
        explanation="""
The items cover the bulk of the persons well. But there are people at both ends, beyond every
threshold, and on the left q15 works nearly alone. The test needs statements that even a sceptic
might accept, and some that even a believer might doubt. More items in the middle would add little.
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
        explanation="""
The table below has the two lowest and the two highest infits. In the whole table, S-X² rejects 12
of the 15 items at the 5% level. Do not throw twelve items away: with so many persons, a small
departure is enough. Look at the *size* of the misfit, where one item stands out.

And do not drop an item for a low mean square. q12, at 0.82, is steeper than the rest, so it
separates persons better than the PCM assumes. It had the steepest slope in lesson 11, and the noisy
item had the flattest: mean squares mostly show the slopes that the PCM leaves out.
""",
    ),
    "blocks": Prediction(
        prompt="The statements have five themes. Two items of one theme will have residuals that…",
        options=["are uncorrelated.", "correlate positively.", "correlate negatively."],
        then="Sort the items below by theme. Compare the residuals with the answers themselves. "
        "Then open the explanation.",
        explanation="""
The answers all correlate, as they should, since they share θ. The residuals should not, but three
of the five themes form blocks. The strongest pair is q3 with q8, at 0.66. Asking about aliens three
times is partly asking the same question three times, and the model counts it as three pieces of
evidence.
""",
    ),
    "copies": Prediction(
        prompt="With the copies, the 95% intervals of the scores will…",
        options=[
            "not change.",
            "be narrower, and as often right.",
            "be narrower, and more often wrong.",
        ],
        then="Run the simulator with each question asked once, and then three times. Then open "
        "the explanation.",
        explanation="""
Copies add nothing, but the model counts each as new evidence. The intervals are narrower, and about
one in four now miss the true θ, in place of one in twenty. **Dependence makes a test look more
precise than it is.**
""",
    ),
    "fit_short_form": FitIt(
        prompt="The PCM for the short form",
        right=lambda: _form("pcm", 6, 10),
        mistakes=[
            Mistake(_pcm, "That still has all 15 items."),
            Mistake(lambda: _form("pcm", 6, 9), "That has only four items. Include q10."),
            Mistake(
                lambda: _form("rsm", 6, 10),
                "Those are the right items. Let each have its own steps.",
            ),
        ],
        hint="Make the smaller data first, from a list of five names. Then pass it to `ew.fit`.",
        solution="""
```python
five = data.select(items=["q6", "q7", "q8", "q9", "q10"])
short_form = ew.fit(five, "pcm")
```
""",
        explanation="""
Try `ew.residual_correlations(short_form, centre=True)`: the largest is now 0.14. And
`ew.reliability(short_form)` gives 0.79. So the other ten items do add information, although less
than ten independent items would.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "The standard error of θ was 0.23 at the mean and 0.47 at θ = −2.",
                wrong=False,
                why="It gives precision along the scale.",
            ),
            Sentence(
                "The EAP reliability was 0.93, so every person is measured precisely.",
                wrong=True,
                why="A reliability is an average. At θ = −2 the standard error is twice that at "
                "the mean.",
            ),
            Sentence(
                "Infit mean squares, with each answer predicted from the person's other "
                "answers, ranged from 0.82 to 1.39.",
                wrong=False,
                why="It gives the sizes, and says how they were computed.",
            ),
            Sentence(
                "The SD of θ in the population is estimated by the SD of the EAP scores.",
                wrong=True,
                why="EAP scores are shrunk towards the mean. Read σ² from the fit.",
            ),
            Sentence(
                "Residual correlations reached 0.66, so the standard errors are somewhat too "
                "small.",
                wrong=False,
                why="Dependent items are counted as more evidence than they are.",
            ),
            Sentence(
                "S-X² rejected 12 of the 15 items, which should therefore be removed.",
                wrong=True,
                why="With 2,449 persons, a small misfit is significant. Judge its size.",
            ),
        ],
        hint="Three sentences are wrong. See exercises 3, 4 and 5.",
        explanation="""
Here is a version that you could publish.

> We fitted a partial credit model to the answers of 2,449 persons to 15 items. The standard error
of θ was 0.23 at the mean, 0.47 at θ = −2 and 0.45 at θ = 2 (σ² = 1.22), and the EAP reliability was
0.93. Infit mean squares, with each answer predicted from the person's other answers, ranged from
0.82 to 1.39, and only one was above 1.25. Residual correlations (Q3, less their mean) reached 0.66
among the items on extraterrestrials. With the items summed within their five themes, the
reliability was 0.89, so the standard errors above are somewhat too small.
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


def _model_answer(data: Responses) -> str:
    pcm = fit(data, "pcm")
    return (
        f"The reliability of {precision.reliability(pcm):z.2f} is an average over the population, "
        "and does not describe one point of the scale. "
        f"At θ = 2 the standard error is {_se(pcm, 2):z.2f}, against {_se(pcm, 0):z.2f} at the "
        f"mean, so a score near the cut is uncertain by ±{1.96 * _se(pcm, 2):z.2f} logits. "
        "Two items depend on each other, so even that is too small. Add items whose steps lie "
        "near 2."
    )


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
    interpretation=Interpretation(
        "A clinic wants to refer everybody with θ above 2, and quotes the reliability to show "
        "that this is safe. Comment in three or four sentences.",
        _model_answer,
        rubric=[
            "Uses the standard error at θ = 2, and says why the reliability does not answer the "
            "question.",
            "Says what that error means for persons near the cut score.",
            "Says that dependent items make the test look more precise than it is.",
        ],
    ),
)
