"""Lesson 04: the partial credit model, on the verbal aggression questionnaire."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, softmax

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
from eirm_widgets.course.sheets.real_fits import aggression, step_table
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

_STEPS = np.array([0, 0.5])
_INTERCEPTS = np.array([0, 0.4, -1.1])


def _chances(theta: float, steps: np.ndarray) -> np.ndarray:
    return category_probabilities(steps, theta)[0]


def _with_one_step_each(theta: float, steps: np.ndarray) -> np.ndarray:
    return softmax([0, *(theta - steps)])


def _sequential(theta: float, steps: np.ndarray) -> np.ndarray:
    return -np.diff([1, *expit(theta - steps).cumprod(), 0])


@cache
def _simulated_pcm(*exchanged: str) -> Fit:
    """The notebook's simulated test, with the codes 1 and 2 of these items exchanged."""
    steps = {f"item{n}": [b - 0.7, b + 0.7] for n, b in enumerate(np.linspace(-1, 1, 8), 1)}
    steps |= {"narrow": [1, -1], "swapped": [0, 0]}
    answers = simulate(steps=steps, n_persons=3000, seed=4).answers
    return fit(Responses(answers.replace({item: {1: 2, 2: 1} for item in exchanged})), "pcm")


def _steps(data: Responses) -> pd.DataFrame:
    return step_table(fit(data, "pcm"))


def _real_gaps() -> pd.Series:
    """How far each item's second step is above its first, from the least."""
    steps = step_table(aggression("pcm"))
    return (steps[2] - steps[1]).sort_values()


def _second_step() -> float:
    """Where the weights of categories 1 and 2 are equal."""
    return brentq(lambda theta: np.diff(theta * np.arange(3) + _INTERCEPTS)[1], -10, 10)


@cache
def _highest_group() -> str:
    data = simulate(steps={"narrow": [1, -1]}, n_persons=5000, seed=1)
    means = data.persons["theta"].groupby(data.answers["narrow"]).mean()
    return f"Those who scored {np.argmax(means)}."


EXERCISES = {
    "chances": Code(
        prompt="The probability of each category",
        cases=lambda: [(1.0, np.array([-1.0, 2.0])), (-0.3, np.array([0.5, -1.0, 1.2]))],
        right=_chances,
        mistakes=[
            Mistake(
                _with_one_step_each,
                "Each category got only its own step. But a step gives a ratio to the category "
                "below, whose weight is not always 1. Look at the last row of the table.",
            ),
            Mistake(
                lambda theta, steps: softmax(np.cumsum(theta - steps)),
                "The lowest category is missing. It has no step, but it does have a weight.",
            ),
            Mistake(
                lambda theta, steps: _chances(-theta, -steps),
                "The sign is flipped: a higher θ should favour the higher categories.",
            ),
            Mistake(
                lambda theta, steps: _chances(theta, steps) / _chances(theta, steps)[0],
                "Those are the weights. Probabilities add up to 1.",
            ),
            Mistake(
                lambda theta, steps: -np.diff([1, *expit(theta - steps), 0]),
                "Those are cumulative logits, which compare all the categories above a step with "
                "all those below. The PCM compares only the two neighbours.",
            ),
            Mistake(
                _sequential,
                "That is the sequential model, in which a person passes one step and then tries "
                "the next. The PCM has no such order: give each category a weight.",
            ),
        ],
        hint="`np.cumsum` gives running totals, and `np.append(0, values)` puts a 0 in front. "
        "Try `chances(1, np.array([-1, 2]))` against the table.",
        solution="""
With a single step the weights are 1 and exp(θ − δ), which is the Rasch model.

```python
def chances(theta, steps):
    log_weights = np.append(0, np.cumsum(theta - steps))
    weights = np.exp(log_weights)
    return weights / weights.sum()
```
""",
    ),
    "one_curve": Prediction(
        prompt="If you raise only δ₂, which curves will change?",
        options=["Only yes.", "Perhaps and yes.", "All three."],
        then="Drag the second ◆ to 3. Then bring it back, and move both steps one logit to "
        "the right. Then open the explanation.",
        explanation="""
All three change, since they must add up to 1, but each ◆ stays where two *neighbouring* curves
cross. Even the chance of no depends on δ₂. That could not be so if people first decided between no
and the rest, and met the second step only afterwards.

Pulling the steps apart makes "perhaps" more common. Moving both by the same amount moves the whole
picture, as β did in lesson 01.
""",
    ),
    "at_the_step": Number(
        prompt="The probability of yes, to two decimals",
        right=lambda: _chances(0.5, _STEPS)[2],
        mistakes=[
            Mistake(
                lambda: expit(0.5 - _STEPS[1]),
                "That is her chance of yes if she says either perhaps or yes. She might say no.",
            ),
            Mistake(
                lambda: _with_one_step_each(0.5, _STEPS)[2],
                "The weight of yes needs both steps in its exponent, not just the second.",
            ),
            Mistake(
                lambda: _chances(0.5, _STEPS)[1:].sum(),
                "That is the chance of perhaps or yes. We want yes alone.",
            ),
            Mistake(lambda: _chances(0.5, _STEPS)[0], "That is the chance of no."),
        ],
        hint="Fill in the table of section 2 for this person and this item.",
        solution="""
The logs of the weights are 0, 0.5 and 0.5 + 0. Perhaps and yes are equally likely, but they share
only what no leaves over.

```python
weights = np.exp([0, 0.5, 0.5 + 0])
weights[2] / weights.sum()
```
""",
        explanation="""
In lesson 01 a difficulty was the point of an even chance. A step is that only *among the people who
give one of its two answers*. At θ = δ₂, yes is as likely as perhaps, but some people still say no.
""",
    ),
    "thresholds": Prediction(
        prompt="Compared with the steps, the Thurstonian thresholds are…",
        options=["closer together.", "in the same places.", "farther apart."],
        then="Find where each curve below passes 0.5, and compare that with its ◆. Drag "
        "the steps far apart too. Then open the explanation.",
        explanation="""
The steps are at 0 and 0.5, but the thresholds are at −0.35 and 0.85. The two kinds come close only
when δ₂ is far above δ₁, so that the third category hardly matters. The graded response model of
lesson 11 takes Thurstonian thresholds as its parameters. Programs print either kind as
"thresholds", or as "b1" and "b2", so find out which you have before you compare them.
""",
    ),
    "intercepts": Number(
        prompt="The second step difficulty, δ₂",
        right=_second_step,
        mistakes=[
            Mistake(
                lambda: _INTERCEPTS[2],
                "That is the intercept itself. It has the other sign, and it holds two steps.",
            ),
            Mistake(
                lambda: -_INTERCEPTS[2],
                "The sign is right, but that is δ₁ + δ₂. Remember that the exponents add up.",
            ),
            Mistake(
                lambda: -_second_step(),
                "The size is right, but intercepts are added to θ, and steps are subtracted.",
            ),
            Mistake(
                lambda: -_INTERCEPTS[2] / 2,
                "That is the item's location, the mean of its two steps.",
            ),
            Mistake(
                lambda: -_INTERCEPTS.sum(),
                "Mind the sign of the first step: an intercept of 0.4 makes δ₁ negative.",
            ),
        ],
        hint="δ₂ is the θ at which categories 1 and 2 have the same weight. Write out both.",
        solution="""
The curves cross where θ + d₁ = 2θ + d₂, which is at θ = d₁ − d₂. In general an intercept is minus
the sum of the steps up to its category.

```python
0.4 - (-1.1)
```
""",
    ),
    "disorder": Prediction(
        prompt="With δ₁ = 1 and δ₂ = −1, what will the curves show?",
        options=[
            "Yes peaks at a lower θ than perhaps does.",
            "Perhaps still peaks in the middle, but is low.",
            "Nobody says perhaps.",
        ],
        then="Drag δ₁ to 1 and δ₂ to −1, and switch to the expected score. Then open the "
        "explanation.",
        explanation="""
The curve for perhaps sinks. With disordered steps, there is no θ at which it is the most likely
answer. But it still peaks in the middle, and the expected score still rises all the way.
""",
    ),
    "disordered": Task(
        prompt="Select the item whose steps are disordered, then press Check.",
        read=lambda study: study.selected_item,
        right=lambda: _real_gaps().index[0],
        mistakes=[
            Mistake(
                lambda: _real_gaps().filter(like="Do").index[1],
                "Very near: its steps almost meet. But the first is still below the second.",
            ),
            Mistake(
                lambda: step_table(aggression("pcm")).mean(axis=1).idxmax(),
                "Few people go beyond no here, but that makes it hard, not disordered. "
                "Compare its two steps.",
            ),
            Mistake(
                lambda: _real_gaps().index[-1],
                "This is the opposite: of all the items, it gives perhaps the widest range.",
            ),
        ],
        hint="Look for δ₁ to the right of δ₂. The items about shouting are the ones to watch.",
        solution="""
It is S2DoShout, with steps of 1.62 and 1.55. As θ rises, the most likely answer goes straight from
no to yes. Even so, more people said perhaps than yes, because few have so high a θ.

```python
study.selected_item = "S2DoShout"
```
""",
    ),
    "group_means": Choice(
        prompt="On `narrow`, which group has the highest mean total on the other items?",
        options=["Those who scored 0.", "Those who scored 1.", "Those who scored 2."],
        right=_highest_group,
        reason="The odds of each category against the one below rise with θ, whatever the steps.",
        mistakes=[
            Mistake("Those who scored 0.", "Which end of the θ scale does that curve favour?"),
            Mistake(
                "Those who scored 1.",
                "Its step is the harder one. But where did its curve peak?",
            ),
            Mistake(
                "The harder the step into a category, the higher the θ of those in it.",
                "That rule would pick another group here.",
            ),
            Mistake(
                "The largest group has the highest mean.",
                "A group's size says nothing of its mean. The lowest category is just as common.",
            ),
        ],
        hint="The log odds of 2 against 1 are θ − δ₂. Does δ₂ decide which way they go as θ rises?",
        solution="""
Each logit more of θ multiplies the odds of 2 against 1 by e, and those of 1 against 0 too. The
steps only set how common each category is. So under the PCM a higher category always signals a
higher θ.
""",
        explanation="""
The steps misled us both times. In the table below, the categories of `narrow` are in perfect order,
and its middle one is just rare. On `swapped`, those who scored 1 are *above* those who scored 2,
and its steps gave no sign of that. The order of the steps reflects how often each category is used.
To check the order of the categories, look at who chose them.

The plot shows the same. On `swapped` the ▲ points keep rising where the model expects them to fall.
Switch to `narrow`, and each point lies close to its +.
""",
    ),
    "fit_repaired": FitIt(
        prompt="The PCM, on the mended answers",
        right=_simulated_pcm,
        mistakes=[
            Mistake(
                lambda: _simulated_pcm("swapped"),
                "The codes are still exchanged. Pass the mended table to `ew.Responses`.",
            ),
            Mistake(
                lambda: _simulated_pcm("swapped", "narrow"),
                "You recoded `narrow`, whose categories were in order. The fault is in the "
                "other item.",
            ),
            Mistake(
                lambda: _simulated_pcm("narrow"),
                "`swapped` is mended, but you recoded `narrow` too. Its categories were in order.",
            ),
        ],
        hint="Exchanging the codes 1 and 2 a second time puts them back. Then use "
        "`ew.Responses` and `ew.fit`, as in lesson 01.",
        solution="""
```python
mended = simulated.assign(swapped=simulated["swapped"].replace({1: 2, 2: 1}))
repaired = ew.fit(ew.Responses(mended), "pcm")
```
""",
        explanation="""
Look at `repaired.steps.tail(4)`. Both steps of `swapped` are now near their true value of 0. They
looked better ordered when the item was faulty! The variance of θ is back near its true value of 1
too, as the faulty item had made it shrink.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "Each first step is the difficulty of getting beyond no, whatever the person "
                "does afterwards.",
                wrong=True,
                why="That describes the sequential model. The PCM's first step compares only "
                "perhaps with no.",
            ),
            Sentence(
                "We report step difficulties (Rasch–Andrich thresholds), with higher values "
                "harder to endorse.",
                wrong=False,
                why="It says which kind of parameter is meant, and its direction.",
            ),
            Sentence(
                "The second step of S3DoShout was 3.08, so a person with θ = 3.08 has a 50% "
                "chance of saying yes.",
                wrong=True,
                why="At that θ, yes is as likely as perhaps. Some people still say no, so the "
                "chance is lower.",
            ),
            Sentence(
                "That step was imprecise (SE = 0.58), because only 4 people said yes.",
                wrong=False,
                why="A step is estimated from the people in its two categories.",
            ),
            Sentence(
                "One item had disordered steps, which shows that its yes indicates less "
                "aggression than its perhaps.",
                wrong=True,
                why="Disordered steps show that perhaps is rare. The group means were in order.",
            ),
        ],
        hint="Three sentences are wrong. For each, ask which two categories a step compares.",
        explanation="""
Here is a version that you could publish.

> We fitted a partial credit model to the answers of 316 people to 24 items (0 = no, 1 = perhaps, 2
= yes), by marginal maximum likelihood with the mean of θ fixed at 0 (σ² = 0.93). The deviance was
12639.5, with 49 parameters. Step difficulties, the points at which adjacent categories are equally
likely, ranged from −0.97 (SE = 0.17) to 3.08 (SE = 0.58) logits, with higher values harder to
endorse. One item had disordered steps, by 0.07 logits (SE = 0.35). Mean scores on the other items
rose across its categories, and we kept all three.
""",
    ),
}

_TASKS = [f"T{n}" for n in range(1, 11)]


def _marked_tasks(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    # The last two half-gaps belong to the disordered task and to the one whose codes are swapped.
    half_gaps = np.array([*rng.uniform(0.4, 1, size=8), -0.6, 0])
    locations = np.array([*rng.uniform(-1, 1, size=9), 0])
    names = rng.permutation(_TASKS).tolist()
    steps = pd.DataFrame({1: locations - half_gaps, 2: locations + half_gaps}, names)
    answers = simulate(steps=steps, variance=1.2, n_persons=1500, seed=rng).answers
    answers[names[-1]] = answers[names[-1]].replace({1: 2, 2: 1})
    return Responses(answers[_TASKS])


def _disordered_task(data: Responses) -> str:
    return str(_steps(data).diff(axis=1)[2].idxmin())


def _rest_by_score(data: Responses) -> pd.DataFrame:
    """The mean total on the other tasks, by score and task."""
    totals = data.answers.sum(axis=1)
    return data.answers.apply(lambda task: (totals - task).groupby(task).mean())


def _swapped_task(data: Responses) -> str:
    means = _rest_by_score(data)
    return str((means.iloc[2] - means.iloc[1]).idxmin())


def _threshold(data: Responses) -> float:
    steps = _steps(data).loc["T3"].to_numpy()
    return brentq(lambda theta: _chances(theta, steps)[2] - 0.5, -10, 10)


def _model_answer(data: Responses) -> str:
    disordered, swapped = _disordered_task(data), _swapped_task(data)

    def means(task: str) -> str:
        return ", ".join(f"{mean:.1f}" for mean in _rest_by_score(data)[task])

    return (
        f"Task {disordered} has disordered steps, so a score of 1 is never the most likely. But "
        f"the mean totals on the other tasks rise with its score ({means(disordered)}), so its "
        f"categories are in order, and that alone is no reason to merge them. On {swapped} the "
        f"means are {means(swapped)}: those who scored 1 are above those who scored 2. That task "
        "needs its codes checked and mended, although its steps are in order."
    )


HOMEWORK = Homework(
    story="These are simulated marks of 1,500 students on ten tasks, T1 to T10, each scored 0, 1 "
    "or 2. Fit the PCM to the marks as they are. Give numbers to two decimals.",
    simulate=_marked_tasks,
    questions={
        "location": Question(
            "What is the location β of T1?", lambda data: _steps(data).mean(axis=1)["T1"]
        ),
        "chance": Question(
            "What is the probability that a student with θ = 0.5 scores exactly 1 on T2?",
            lambda data: _chances(0.5, _steps(data).loc["T2"].to_numpy())[1],
            within=0.01,
        ),
        "threshold": Question(
            "At what θ does a student have an even chance of full marks on T3?", _threshold
        ),
        "disordered": Question(
            "By the fitted model, on which task is a score of 1 never the most likely?",
            _disordered_task,
            options=_TASKS,
        ),
        "swapped": Question(
            "On which task were the codes 1 and 2 exchanged?", _swapped_task, options=_TASKS
        ),
    },
    interpretation=Interpretation(
        "A colleague wants to merge the scores 1 and 2 on the task with disordered "
        "steps, and to leave the other tasks alone. Reply in three or four sentences, "
        "with numbers.",
        _model_answer,
        rubric=[
            "Says that disordered steps mean a rare category, and not categories out of order.",
            "Gives the mean totals by score, or the observed shares, as evidence of the order.",
            "Points to the task with exchanged codes, and advises mending it.",
        ],
    ),
)
