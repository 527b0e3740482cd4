"""Lesson 18: several traits, the Q-matrix as loadings, and response trees."""

from functools import cache
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from eirm_widgets.analysis.diagnostics.trait_pairs import trait_pairs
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
from eirm_widgets.course.sheets.real_fits import aggression
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

_NONE, _SEVERAL = "no item", "several items"


@cache
def _six() -> Responses:
    six = load_dataset("conspiracist_beliefs").select(items=["q1", "q6", "q11", "q3", "q8", "q13"])
    return six.with_items(six.items.assign(theme=["government"] * 3 + ["aliens"] * 3))


def _with_item_moved(data: Responses, name: str, item: str) -> Fit:
    """The PCM with a trait for each of the two levels of `name`, and `item` on the other one."""
    levels = data.items[name]
    other = levels[levels != levels[item]].iloc[0]
    items = data.items.assign(**{name: levels.mask(levels.index == item, other)})
    return fit(data.with_items(items), "pcm", dimensions=name)


def _best_move(data: Responses, name: str) -> str:
    return str(min(data.items.index, key=lambda item: _with_item_moved(data, name, item).deviance))


@cache
def _least_harm() -> str:
    return _best_move(_six(), "theme")


def _moved(study: Any) -> str:
    start = _six().items["theme"]
    moved = start.index[study.data.items["theme"].astype(str) != start]
    return _NONE if moved.empty else _SEVERAL if len(moved) > 1 else str(moved[0])


@cache
def _within_against_between() -> str:
    data = aggression("pcm").data
    items = data.items.assign(general=1, acting=1 * (data.items["mode"] == "Do"))
    within = fit(data.with_items(items), "pcm", dimensions=["general", "acting"])
    change = round(within.deviance - aggression("pcm", dimensions="mode").deviance, 1)
    return "Lower." if change < 0 else "Higher." if change > 0 else "The same."


EXERCISES = {
    "without_error": Prediction(
        prompt="If we could measure both without any error, their correlation would be…",
        options=["about 0.7.", "about 0.8.", "about 0.9.", "1."],
        explanation="""
About 0.8, as you will now work out in two ways. Even two halves of a test of one trait do not
correlate at 1. So the question is whether the correlation would *reach* 1 without the errors.
""",
    ),
    "corrected": Code(
        prompt="The correlation, corrected for attenuation",
        cases=lambda: [(0.65, 0.81, 0.83), (0.3, 0.5, 0.9), (-0.4, 0.75, 0.6)],
        right=lambda r, first, second: r * (first * second) ** -0.5,
        mistakes=[
            Mistake(
                lambda r, first, second: r * (first * second) ** 0.5,
                "That weakens the correlation once more. Solve the equation for the traits' r.",
            ),
            Mistake(lambda r, first, second: r / (first * second), "You left out the square root."),
            Mistake(
                lambda r, first, second: r / first**0.5 * second**0.5,
                "Divide by both reliabilities. Their product goes inside the square root.",
            ),
            Mistake(
                lambda r, first, second: 2 * r / (first + second),
                "You divided by the mean reliability. Use the square root of their product.",
            ),
        ],
        hint="Divide both sides of the equation by the square root. NumPy has `np.sqrt`.",
        solution="""
```python
def corrected(r_totals, reliability_1, reliability_2):
    return r_totals / np.sqrt(reliability_1 * reliability_2)
```
""",
        explanation="""
With the reliabilities below, `corrected(0.65, 0.81, 0.83)` is 0.79. That is higher, but still far
below 1. This formula gives no standard error and no test, and in a small sample it can exceed 1.
For those we need a model.
""",
    ),
    "five_traits": Number(
        prompt="The number of extra parameters",
        right=lambda: 5 + comb(5, 2) - 1,
        within=0,
        mistakes=[
            Mistake(lambda: 15, "The model with one trait has a variance too. Subtract it."),
            Mistake(lambda: 4, "Those are the new variances. Each pair of traits also correlates."),
            Mistake(lambda: 10, "Those are the correlations. Each new trait also has a variance."),
            Mistake(lambda: 8, "A new trait correlates with every other, and not with one only."),
            Mistake(lambda: 24, "The covariance matrix is symmetric. Count each pair once."),
        ],
        hint="The steps stay as they are. Count the variances, and the pairs of traits.",
        solution="""
There are five variances and ten correlations, in place of one variance.

```python
5 + 5 * 4 // 2 - 1
```
""",
        explanation="""
The time of a fit grows much faster than this count, because the likelihood is an integral over all
the traits at once. `ew.fit` takes up to six.
""",
    ),
    "fit_theory": FitIt(
        prompt="Your colleague's model",
        right=lambda: aggression("pcm", dimensions="behavior"),
        mistakes=[
            Mistake(
                lambda: fit(aggression("pcm").data, "mfrm", "behavior"),
                "A formula says that shouting is harder for everybody. The theory says that "
                "*persons* differ in what they do.",
            ),
            Mistake(
                lambda: aggression("pcm", dimensions="mode"),
                "Those are the traits of wanting and doing again.",
            ),
            Mistake(
                lambda: aggression("pcm", dimensions="situation"),
                "That property says who is to blame. Which one holds Curse, Scold and Shout?",
            ),
            Mistake(lambda: aggression("pcm"), "That model has one trait. The theory needs three."),
        ],
        hint="Start from the call that made `two`. Which property should give the traits?",
        solution="""
```python
by_theory = ew.fit(data, "pcm", dimensions="behavior")
```
""",
        explanation="""
Run `ew.TraitCorrelations(by_theory)` in a new cell. Cursing and scolding correlate at 0.79, but
cursing and shouting at only 0.46. The AIC is 12402.6, against 12630.6 for wanting and doing, so
your colleague's theory fits much better than ours.

To reject one trait does not show that *your* traits are the right ones. `ew.check(one)` tries each
property in turn, and here it puts `behavior` first.
""",
    ),
    "eap_scores": Prediction(
        prompt="The correlation of the EAP scores will be…",
        options=["too low.", "about right.", "too high."],
        then="Run the simulator. Then try 60 items, and then 2000 persons. Watch the mean "
        "estimates. Then open the explanation.",
        explanation="""
Too high. The model knows that the traits correlate, so it uses *all* the answers for each score.
That makes each score more precise, but it also makes the two alike. In our real data the totals
correlate at 0.65, the traits at 0.79, and the EAP scores at 0.87.

More items reduce both biases. More persons do not: they only make the wrong intervals narrower.
""",
    ),
    "moved": Prediction(
        prompt="If q8 is put on the government trait, the traits' correlation will…",
        options=["fall.", "stay about the same.", "rise."],
        then="Below, click the theme of q8 and choose `government`. Watch the correlation and the "
        "deviance. Then press Reset, and open the explanation.",
        explanation="""
It rises, from 0.63 to 0.89. The government trait is now partly a belief in aliens, so the
two traits have more in common. The deviance rises too, by about 1,700.

So a high correlation has two possible causes. The traits may really be alike, or the Q-matrix may
have mixed them.
""",
    ),
    "least_harm": Task(
        prompt="Move the one item that raises the deviance least. Then press Check.",
        read=_moved,
        right=_least_harm,
        mistakes=[
            Mistake(lambda: _NONE, "No item is moved. Click a cell, and choose the other theme."),
            Mistake(lambda: _SEVERAL, "More than one item is moved. Press Reset, and move one."),
            Mistake(
                lambda: "q6",
                "That move changes the correlation least. But judge the fit by the deviance.",
            ),
            Mistake(lambda: "q8", "That is the move that does the most harm. Press Reset first."),
        ],
        hint="Which item about aliens is mainly about events that somebody has planned?",
        solution="""
Move q13 to `government`.

```python
moved = six.items.copy()
moved.loc["q13", "theme"] = "government"
study.data = six.with_items(moved)
```
""",
        explanation="""
The item about staged UFO sightings is the least firmly tied to its own trait, perhaps because it is
also about a planned deception. Even so, its move raises the deviance by about 1,200. All six
items are best where their wording put them.

Such a search can find a misplaced item. But if you change the Q-matrix to suit the answers, say so,
and confirm the result on new data.
""",
    ),
    "within": Choice(
        prompt="The within-item model's deviance will be…",
        options=["Lower.", "The same.", "Higher."],
        right=_within_against_between,
        reason="Any trait of doing can be written as the trait of wanting plus a difference.",
        mistakes=[
            Mistake(
                "Lower.",
                "Count its variances and correlations. Can it do anything that `two` cannot?",
            ),
            Mistake(
                "Higher.",
                "Take any person's two θs in `two`. Can you find values of `general` and `acting` "
                "that give the same probabilities?",
            ),
            Mistake(
                "It has more loadings, and so more parameters.",
                "The loadings are fixed, and are not estimated.",
            ),
            Mistake(
                "Models with equally many parameters have equal deviances.",
                "Traits by `mode` and by `situation` have equally many, and they fit differently.",
            ),
        ],
        hint="Write down what a Want item measures in each model, and then what a Do item does.",
        solution="""
A Want item measures `general`, so that is the trait of wanting. A Do item measures `general` +
`acting`, so `acting` is doing minus wanting. This is the same model, written in another way.
""",
        explanation="""
The fit is the same, but the traits' correlation is now 0.02, where it was 0.79. Both are right.
Those who want more also do more. But how much they want says almost nothing about the
*difference* between their doing and their wanting.

A trait gets its meaning from the whole Q-matrix, and not from its name. The random weight of lesson
14 is this second form, with its sign reversed.
""",
    ),
    "tree": Code(
        prompt="The probabilities of no, perhaps and yes",
        cases=lambda: [(0.7, 0.2), (0.35, 0.9)],
        right=lambda agree, sure: np.diff([0, 1 - agree, 1 - agree * sure, 1]),
        mistakes=[
            Mistake(
                lambda agree, sure: [1 - agree, 1 - sure, sure],
                "Those do not add up to 1. To reach the second node, she must first agree.",
            ),
            Mistake(
                lambda agree, sure: [1 - agree, agree * sure, agree * (1 - sure)],
                "The last two are swapped. *Perhaps* means that she is not sure.",
            ),
            Mistake(
                lambda agree, sure: [(1 - agree) * (1 - sure), agree * (1 - sure), agree * sure],
                "After *no*, the second node is missing and not 0. It adds no factor.",
            ),
            Mistake(
                lambda agree, sure: [1 - agree, agree, agree * sure],
                "*Perhaps* needs both decisions: she agrees, and she is not sure.",
            ),
        ],
        hint="Go along each row of the table, and multiply the probabilities of its decisions.",
        solution="""
```python
def answer_probabilities(agree, sure):
    return [1 - agree, agree * (1 - sure), agree * sure]
```
""",
        explanation="""
An answer's probability is a product over its nodes, just as for separate items. That is why the
recoding works. With one trait for both nodes, this tree is the **sequential model**, in which the
stages are passed in order. The PCM is not such a model.
""",
    ),
    "nodes": Prediction(
        prompt="How strongly will the traits of agreeing and of being sure correlate?",
        options=["Above 0.9.", "At about 0.7.", "Below 0.5."],
        explanation="""
At only 0.38, which is much less than wanting and doing. Those who often agree are not always those
who say *yes* when they do. The tree also has a far lower AIC than the PCM.

The second trait may be a **response style**: a habit of choosing firm or cautious categories,
whatever the question is. These data cannot show that, because all the items are on one subject.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "A model with traits for wanting and doing fitted better than the PCM, "
                "χ²(2) = 110.9, *p* < .001.",
                wrong=False,
                why="The PCM is nested in it, and has two fewer parameters.",
            ),
            Sentence(
                "This shows that the questionnaire measures exactly these two traits.",
                wrong=True,
                why="It shows that one trait is too few. Traits by behaviour fit better still.",
            ),
            Sentence(
                "The students varied more in doing (σ² = 1.56) than in wanting (σ² = 0.94).",
                wrong=False,
                why="Each trait has its own variance, in logits.",
            ),
            Sentence(
                "The two traits correlated at .87, as computed from the students' EAP scores.",
                wrong=True,
                why="Each EAP score uses the other trait's items too, so that is too high.",
            ),
            Sentence(
                "The subscale totals correlated at .65, which measurement error has weakened.",
                wrong=False,
                why="That is attenuation, and the sentence does not call it the traits' r.",
            ),
            Sentence(
                "In a within-item model the traits correlated at .02, so wanting and doing are "
                "unrelated.",
                wrong=True,
                why="That model's second trait is not doing. It is doing minus wanting.",
            ),
        ],
        hint="Three sentences are wrong. Exercise 3, the simulator and exercise 5 each help with "
        "one of them.",
        explanation="""
Here is a version that you could publish.

> We fitted partial credit models to the answers of 316 students to 24 items, by marginal maximum
likelihood. A between-item model with traits for wanting and doing (12 items each, by the design of
the questionnaire) fitted better than one trait, χ²(2) = 110.9, *p* < .001. The variances were 0.94
and 1.56, and the latent correlation was .79 (95% interval .71 to .85). Two exploratory models had a
lower AIC than this one (12630.6): one with a trait for each behaviour (12402.6), and a response
tree (12365.9). So wanting and doing are distinct, but they are not the main division in these data.
""",
    ),
}

_ITEMS = [f"Q{n}" for n in range(1, 13)]


def _mathematics_test(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    r, listed = rng.uniform(0.2, 0.65), np.arange(12) // 6
    theta = rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 1000) * rng.uniform(1.3, 1.7, 2)
    trait = listed ^ (np.arange(12) == rng.integers(12))
    chances = expit(theta[:, trait] - rng.uniform(-1, 1, 12))
    answers = pd.DataFrame(1 * (rng.random(chances.shape) < chances), columns=_ITEMS)
    items = pd.DataFrame({"topic": np.where(listed, "geometry", "algebra")}, _ITEMS)
    return Responses(answers, items, simulated=True)


def _as_listed(data: Responses) -> Fit:
    return fit(data, "rasch", dimensions="topic")


def _of_totals(data: Responses) -> float:
    totals = data.answers.T.groupby(data.items["topic"], observed=True).sum()
    return float(np.corrcoef(totals)[0, 1])


def _misplaced(data: Responses) -> str:
    """The item that agrees most with the other topic, beside its own. It spares twelve fits."""
    r = data.answers.corr().mask(np.eye(len(_ITEMS), dtype=bool))
    topics = data.items["topic"].to_numpy()
    same = topics[:, None] == topics
    return str((r.mask(same).mean() - r.where(same).mean()).idxmax())


def _mended(data: Responses) -> pd.Series:
    return trait_pairs(_with_item_moved(data, "topic", _misplaced(data))).iloc[0]


def _model_answer(data: Responses) -> str:
    pair = _mended(data)
    return (
        f"Report two scores. With {_misplaced(data)} moved to the other topic, the latent "
        f"correlation is {pair['estimate']:.2f} (95% interval {pair['lower']:.2f} to "
        f"{pair['upper']:.2f}), so one score would hide real differences between a student's "
        "algebra and geometry. The totals' correlation is not the one "
        "to judge by, as measurement error weakens it. The move was found in these answers, so "
        "the teacher should confirm it by reading the item."
    )


HOMEWORK = Homework(
    story="These are simulated answers of 1,000 students to 12 mathematics items. A teacher has "
    "listed each item's `topic`, and has got one of them wrong. Use Rasch models, and the topics "
    "as they are listed unless the question says otherwise. The widgets of section 4 work on "
    "these data too. Give numbers to two decimals.",
    simulate=_mathematics_test,
    questions={
        "totals": Question("What is the correlation of the two topics' totals?", _of_totals, 0.01),
        "latent": Question(
            "With a trait for each topic, what is the latent correlation?",
            lambda data: _as_listed(data).correlations[0, 1],
            within=0.01,
        ),
        "chi2": Question(
            "What is the χ² of the LR test against one trait?",
            lambda data: fit(data, "rasch").deviance - _as_listed(data).deviance,
            within=0.2,
        ),
        "misplaced": Question("Which item has the wrong topic?", _misplaced, options=_ITEMS),
        "mended": Question(
            "With that item moved, what is the latent correlation?",
            lambda data: _mended(data)["estimate"],
            within=0.01,
        ),
    },
    interpretation=Interpretation(
        "The teacher asks whether to report one score for each student, or two. Answer in three "
        "or four sentences, with the numbers that support your answer.",
        _model_answer,
        rubric=[
            "Judges by the latent correlation, and not by that of totals or of scores.",
            "Takes it from the model with the item moved, and gives its interval or its error.",
            "Draws a conclusion from the size of the correlation, and not from the test alone.",
            "Says that the item was moved after seeing the answers.",
        ],
    ),
)
