"""Lesson 01: the Rasch model, on the fraction subtraction test."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from eirm_widgets.analysis.diagnostics.observed import observed_proportions
from eirm_widgets.analysis.simulation import simulate
from eirm_widgets.core.families.curves import category_probabilities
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
from eirm_widgets.course.sheets.real_fits import real_fit
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit


def _rasch() -> Fit:
    return real_fit("fraction_subtraction", "rasch")


@cache
def _without(item: str) -> Fit:
    return fit(Responses(_rasch().data.answers.drop(columns=item)), "rasch")


def _difficulties(rasch: Fit) -> pd.Series:
    return rasch.steps.set_index("item")["difficulty"]


def _chance(theta: float, beta: float) -> float:
    return category_probabilities(np.array([beta]), np.array([theta]))[0, 1]


def _only(right: np.ndarray, wrong: np.ndarray) -> int:
    return int(np.sum((right == 1) & (wrong == 0)))


def _gap(first: np.ndarray, second: np.ndarray) -> float:
    return np.log(_only(first, second) / _only(second, first))


def _item_pairs() -> list[tuple[np.ndarray, np.ndarray]]:
    answers = _rasch().data.answers.to_numpy()
    return [(answers[:, a], answers[:, b]) for a, b in [(0, 1), (5, 12), (16, 3)]]


def _centred(item: str) -> float:
    beta = _difficulties(_rasch())
    return beta[item] - beta.mean()


def _higher_estimate() -> str:
    theta = np.linspace(-6, 6, 241)
    by_ease = _difficulties(_rasch()).sort_values().index
    logs = np.log([_rasch().item_probabilities(item, theta) for item in by_ease])
    ana = theta[np.argmax(logs[:10, :, 1].sum(axis=0) + logs[10:, :, 0].sum(axis=0))]
    ben = theta[np.argmax(logs[:10, :, 0].sum(axis=0) + logs[10:, :, 1].sum(axis=0))]
    return "Neither." if ana == ben else "Ana." if ana > ben else "Ben."


@cache
def _change_in_an_abler_class() -> str:
    beta = _rasch().step_difficulties
    # Raising every θ by 1 gives the same answers as lowering every β by 1.
    abler = simulate(steps=beta - 1, variance=_rasch().variance, n_persons=20_000, seed=1)
    shift = round(float(np.mean(fit(abler, "rasch").step_difficulties - beta)))
    return {-1: "They fall by about 1.", 0: "They stay put.", 1: "They rise by about 1."}[shift]


def _flatness(rasch: Fit) -> pd.Series:
    """By item, how much less its proportion right rises across the groups than the model says."""

    def shortfall(item: str) -> float:
        right = observed_proportions(rasch, item).query("category == 1")
        gaps = right["observed"] - right["expected"]
        return -np.polyfit(right["expected"], gaps, 1)[0]

    return pd.Series({item: shortfall(item) for item in rasch.data.item_names})


EXERCISES = {
    "share": Prediction(
        prompt="What share of the students solved the third item?",
        options=["About 30%.", "About 55%.", "About 80%."],
        explanation="""
About 30%, against about 80% for the first and 55% to 60% for the second. The three look alike, and
yet they differ greatly.
""",
    ),
    "harder": Prediction(
        prompt="If the item gets harder, the curve for a right answer will…",
        options=["move to the left.", "move to the right.", "get flatter."],
        then="Now drag the ◆ below to 2, and then to −2. Then open the explanation.",
        explanation="""
The curve moves to the right as the item gets harder, and never changes its shape. The two curves
cross at θ = β, where the logit is 0 and the chance is one half. So a difficulty is *the ability
that gives you an even chance*, which is how students and items come to share a scale. Its unit is
the logit: one logit more of ability multiplies your odds by e ≈ 2.72, on any item.
""",
    ),
    "chance": Number(
        prompt="The probability of a right answer, to two decimals",
        right=lambda: _chance(theta=0.5, beta=-1),
        mistakes=[
            Mistake(
                lambda: _chance(theta=-1, beta=0.5),
                "That is the probability of a wrong answer: the sign of the logit is flipped. "
                "This student is above the item, so should the chance be under a half?",
            ),
            Mistake(
                lambda: _chance(theta=0.5, beta=1),
                "You added the difficulty. It is subtracted, and this one is itself negative.",
            ),
            Mistake(lambda: 0.5 + 1, "That is the logit. Now turn it into a probability."),
            Mistake(lambda: np.exp(0.5 + 1), "Those are the odds. A probability is at most 1."),
        ],
        hint="Take three steps: the logit θ − β, then the odds exp(logit), then odds / (1 + odds).",
        solution="""
The student is 1.5 logits above the item. The exponential of a logit gives the odds.

```python
odds = np.exp(0.5 - (-1))
odds / (1 + odds)
```
""",
    ),
    "gap": Code(
        prompt="How much harder is the second item than the first?",
        cases=_item_pairs,
        right=_gap,
        mistakes=[
            Mistake(
                lambda a, b: np.log(_only(b, a) / _only(a, b)),
                "The sign is flipped. If the second item is harder, which count is the larger?",
            ),
            Mistake(
                lambda a, b: _only(a, b) / _only(b, a),
                "That is a ratio of odds. One more step puts it on the logit scale.",
            ),
            Mistake(
                lambda a, b: np.log(a.sum() / b.sum()),
                "You counted everyone who solved each item. Leave out those who solved both.",
            ),
            Mistake(
                lambda a, b: np.log(_only(a, b) / b.sum()),
                "`only_second` needs two conditions: the second item right, and the first wrong.",
            ),
            Mistake(
                lambda a, b: _only(a, b) - _only(b, a),
                "That is a difference of counts, which grows with the class. Use their ratio.",
            ),
            Mistake(
                lambda a, b: np.log10(_only(a, b) / _only(b, a)),
                "Logits use the natural logarithm, not the one to base 10.",
            ),
        ],
        hint="`only_second` mirrors the line above it. `np.log` is the natural logarithm.",
        solution="""
Students who solved both items, or neither, say nothing about which is harder.

```python
def gap(first, second):
    only_first = np.sum((first == 1) & (second == 0))
    only_second = np.sum((first == 0) & (second == 1))
    return np.log(only_first / only_second)
```
""",
    ),
    "other_program": Number(
        prompt="The number that your colleague's program prints for Item13, to two decimals",
        right=lambda: -_centred("Item13"),
        within=0.015,
        mistakes=[
            Mistake(
                lambda: _centred("Item13"),
                "Zero is in the right place, but that is still a difficulty. "
                "In θ + d, does a hard item have a high d or a low one?",
            ),
            Mistake(
                lambda: -_difficulties(_rasch())["Item13"],
                "The sign is right, but zero is still at the average student. "
                "Your colleague puts it at the average item.",
            ),
            Mistake(
                lambda: _difficulties(_rasch())["Item13"],
                "That is our own β. An intercept is not a difficulty: change zero and sign.",
            ),
            Mistake(
                lambda: -_difficulties(_rasch())["Item13"] - _difficulties(_rasch()).mean(),
                "You moved zero the wrong way. After your change, do the twenty values average 0?",
            ),
        ],
        hint="`beta.mean()` is where the average item lies. Measure from there, and mind the sign.",
        solution="""
Subtracting the mean moves zero to the average item. Then θ + d = θ − β needs d = −β.

```python
d = -(beta - beta.mean())
d["Item13"]
```
""",
    ),
    "same_total": Choice(
        prompt="Who gets the higher estimate of θ?",
        options=["Ana.", "Ben.", "Neither."],
        right=_higher_estimate,
        reason="Only the total score decides where the likelihood peaks.",
        mistakes=[
            Mistake(
                "Ana.", "She solved what she should have, but she also failed every hard item."
            ),
            Mistake("Ben.", "He solved the hard items, but he also failed every easy one."),
            Mistake(
                "The two patterns of answers are equally probable.",
                "Would a teacher be just as surprised by Ben's paper as by Ana's?",
            ),
            Mistake(
                "A hard item counts for more than an easy one.",
                "If it did, these two would not come out as you say.",
            ),
        ],
        hint="A right answer adds θ − β to the log likelihood. Which part of that involves θ?",
        solution="""
Each right answer adds the same θ to the log likelihood, whichever item it was. The difficulties
of the solved items only add a constant, which lifts or lowers the curve and leaves its peak alone.
""",
        explanation="""
The curves below are parallel, and peak at the same θ. In the first sum, θ is multiplied only by the
number of right answers, so the total score holds all that the answers say about ability. It is a
**sufficient statistic**. If the Rasch model holds, a teacher who just counts right answers loses
nothing.

Ben's curve is far lower, though. His answers are very improbable at *any* θ, which is a reason to
look at his paper before you trust his score.
""",
    ),
    "abler_class": Choice(
        prompt="What happens to the estimated difficulties?",
        options=["They fall by about 1.", "They stay put.", "They rise by about 1."],
        right=_change_in_an_abler_class,
        reason="Each fit puts zero at the mean of its own students.",
        mistakes=[
            Mistake(
                "They stay put.",
                "The items are the same. But β is measured from zero, and where is that now?",
            ),
            Mistake(
                "They rise by about 1.",
                "More students now solve each item. Would that make it look harder?",
            ),
            Mistake(
                "Rasch difficulties do not depend on the sample.",
                "That holds for the gaps between items, and not for the numbers themselves.",
            ),
            Mistake(
                "The Rasch model does not hold in the abler class.",
                "It holds exactly, since these answers are simulated from it.",
            ),
        ],
        hint="The answers depend only on θ − β, and `ew.fit` takes the mean of θ to be 0.",
        solution="""
The fit cannot know that this class is abler. It calls their mean 0, which takes 1 from every θ.
To keep each θ − β as it was, it must take 1 from every β too.
""",
        explanation="""
All the difficulties move together. An item whose true difficulty is 1 is estimated at 0 on average.
(One study can miss that by a tenth or two, as its own students' mean is not exactly 1.) The *gaps*
between items are as they were, as specific objectivity promised, but zero has moved with the class.
So never compare difficulties from two separate fits until you have given them the same zero. That
is called **linking**.
""",
    ),
    "guessing": Prediction(
        prompt="To the Rasch model, the item will look…",
        options=["easier than it is.", "as hard as it is.", "harder than it is."],
        then="Now press Run below. Try a chance of 0, and 2000 persons, too. Then open the "
        "explanation.",
        explanation="""
It looks easier: a true difficulty of 1 is estimated at little more than 0. More students do not
help, as they only make the intervals narrower round the wrong value.

Luck helps the weak students most, since the strong ones seldom need it. The model has only one way
to respond, which is to move the whole curve. It then still expects too little of the weak students,
and too much of the strong ones.
""",
    ),
    "flat_item": Task(
        prompt="Select the item that is flattest compared with its curve, then press Check.",
        read=lambda study: study.selected_item,
        right=lambda: _flatness(_rasch()).idxmax(),
        mistakes=[
            Mistake(
                lambda: _flatness(_rasch()).idxmin(),
                "This item misfits the other way: its points rise more steeply than its curve.",
            ),
            Mistake(
                lambda: _flatness(_rasch()).nlargest(2).index[1],
                "This one is too flat, so you are looking for the right thing. Another is worse.",
            ),
            Mistake(
                lambda: _difficulties(_rasch()).idxmax(),
                "This is the hardest item, but being hard is not misfit. Compare points and curve.",
            ),
        ],
        hint="Look for points far above the curve on the left and below it on the right. "
        "The item is among the first ten.",
        solution="""
It is Item9.

```python
study.selected_item = "Item9"
```
""",
        explanation="""
Item9, 3 7/8 − 2, is the only item in which no fraction is subtracted. A student who cannot subtract
fractions can still solve it, which may be why it follows θ less closely than the others.
""",
    ),
    "fit_nineteen": FitIt(
        prompt="The Rasch model without the flattest item",
        right=lambda: _without("Item9"),
        mistakes=[
            Mistake(_rasch, "That fit has all twenty items. Make new data without one column."),
            Mistake(
                lambda: _without("Item1"),
                "Item1 was only an example. Leave out the item that you found in exercise 6.",
            ),
            Mistake(
                lambda: _without("Item13"),
                "Item13 was flat only in the simulation. Leave out the item of exercise 6.",
            ),
        ],
        hint="Take three steps: drop the column, pass that table to `ew.Responses`, and "
        "pass the result to `ew.fit` with the name of the model in quotes.",
        solution="""
```python
nineteen = ew.fit(ew.Responses(answers.drop(columns="Item9")), "rasch")
```
""",
        explanation="""
`nineteen.variance` is 6.23, where all twenty items gave 5.46. The students have not changed. The
model gives all items one slope, so a flat item makes every answer seem to depend less on θ, and the
students seem more alike. A variance in logits describes the test as well as the class.

The deviance is lower too, but that says nothing about fit: there are fewer answers to account for.
""",
    ),
    "aic": Number(
        prompt="The AIC, to one decimal",
        right=lambda: _rasch().aic,
        within=0.5,
        mistakes=[
            Mistake(
                lambda: _rasch().aic - 2,
                "You counted the difficulties. The fit also estimated something about the class.",
            ),
            Mistake(
                lambda: _rasch().aic + 2,
                "One too many. The mean of θ was fixed at 0, not estimated.",
            ),
            Mistake(
                lambda: _rasch().aic + 2 * (_rasch().data.n_persons - 1),
                "The students' own θs are not parameters here: the fit averages over them.",
            ),
            Mistake(lambda: _rasch().deviance + _rasch().n_params, "Each parameter costs 2."),
        ],
        hint="List what the fit had to estimate: what about each item, and what about the class?",
        solution="""
There are 20 difficulties and one variance. The mean of θ is fixed, and no student's θ is estimated.

```python
rasch.deviance + 2 * (20 + 1)
```
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "We fitted a Rasch model by marginal maximum likelihood, with the mean "
                "ability fixed at 0.",
                wrong=False,
                why="It names the method, and says where zero is.",
            ),
            Sentence(
                "A student with θ = 1.63 has an even chance of solving Item13 (β = 1.63).",
                wrong=False,
                why="Where θ = β, the logit is 0.",
            ),
            Sentence(
                "The mean difficulty was −0.29, lower than the 0 of a published study that "
                "centred its items, so our students were abler.",
                wrong=True,
                why="The two studies chose different zeros, so their numbers cannot be compared.",
            ),
            Sentence(
                "Students with the same total score received the same estimate of ability.",
                wrong=False,
                why="They all answered the same items, and the total is a sufficient statistic.",
            ),
            Sentence(
                "The estimation converged and gave no warning, so the items fit the model.",
                wrong=True,
                why="A fit gives estimates whether or not the model holds. Some of these "
                "items are too flat.",
            ),
        ],
        hint="Two sentences are wrong. Think of where zero is, and of the item that could "
        "be guessed.",
        explanation="""
Here is a version that you could publish.

> We fitted a Rasch model to the answers of 536 students to 20 fraction subtraction items, by
marginal maximum likelihood. Ability was taken to be normal, with its mean fixed at 0 and its
variance estimated (σ² = 5.46). The deviance was 9594.3, with 21 parameters. Difficulties, in logits
with higher values for harder items, ranged from −2.46 (SE = 0.17) to 1.63 (SE = 0.16). Plots of
observed against expected proportions in six score groups showed that some items were flatter or
steeper than the model allows.
""",
    ),
}


def _quiz(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    beta = rng.uniform(-1.5, 1.5, size=10)
    theta = rng.normal(0, rng.uniform(1.2, 2), size=(800, 1))
    slopes = rng.permutation([0.15] + [1] * 9)
    right = rng.random((800, 10)) < expit(slopes * theta - beta)
    return Responses(pd.DataFrame(right.astype(int), columns=[f"Q{n}" for n in range(1, 11)]))


def _quiz_difficulty(data: Responses, item: str) -> float:
    return _difficulties(fit(data, "rasch"))[item]


def _model_answer(data: Responses) -> str:
    item = str(_flatness(fit(data, "rasch")).idxmax())
    right = observed_proportions(fit(data, "rasch"), item).query("category == 1")
    observed, expected = (right[name].to_numpy() for name in ("observed", "expected"))
    return (
        f"Item {item} is too flat. From the weakest group to the strongest, its share of right "
        f"answers goes from {observed[0]:z.2f} to {observed[-1]:z.2f}, where the model expects "
        f"{expected[0]:z.2f} to {expected[-1]:z.2f}. It says little about ability, and yet counts "
        "in the total like any other item. I would read it and check its key, and rewrite or "
        "drop it if it asks for something other than the rest do."
    )


HOMEWORK = Homework(
    story="These are simulated answers of 800 students to a quiz of ten items, Q1 to Q10. "
    "Fit the Rasch model to all ten. Give numbers to two decimals.",
    simulate=_quiz,
    questions={
        "spread": Question(
            "What is the standard deviation of θ?",
            lambda data: np.sqrt(fit(data, "rasch").variance),
        ),
        "chance": Question(
            "What is the probability that a student with θ = 1 solves Q3?",
            lambda data: _chance(1, _quiz_difficulty(data, "Q3")),
            within=0.01,
        ),
        "mastery": Question(
            "At what θ does a student have an 80% chance on Q5?",
            lambda data: _quiz_difficulty(data, "Q5") + np.log(0.8 / 0.2),
        ),
        "gap": Question(
            "How many logits harder is Q2 than Q1, going only by the students who solved "
            "exactly one of the two? (It is negative if Q2 is easier.)",
            lambda data: _gap(*data.answers[["Q1", "Q2"]].to_numpy().T),
        ),
        "flat_item": Question(
            "One item has little to do with θ. Which?",
            lambda data: str(_flatness(fit(data, "rasch")).idxmax()),
            options=[f"Q{n}" for n in range(1, 11)],
        ),
    },
    interpretation=Interpretation(
        "The teacher asks whether all ten items should stay in the quiz. Answer in "
        "three or four sentences, with the evidence.",
        _model_answer,
        rubric=[
            "Names the item, and compares its observed shares with those that the model expects.",
            "Says what the misfit does to the total score, and does not confuse it with being "
            "hard.",
            "Advises reading the item or checking its key before it is dropped.",
        ],
    ),
)
