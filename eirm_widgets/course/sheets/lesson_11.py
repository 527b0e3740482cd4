"""Lesson 11: the GPCM and the GRM, on the conspiracist beliefs scale."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import logistic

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
from eirm_widgets.course.sheets.real_fits import beliefs, estimates
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

SMALLER, ALIKE, LARGER = "Smaller.", "About the same.", "Much larger."
FLAT, TRUE, STEEP = "Well below 1.", "Near 1.", "Far above 1."


def _higher_score() -> str:
    gpcm = beliefs("gpcm")
    table = pd.DataFrame(2, ["Ana.", "Ben."], list(gpcm.data.item_names))
    table = table.assign(q10=[4, 0], q12=[0, 4])
    return str(gpcm.scores(Responses(table, categories=range(5)))["theta"].idxmax())


def _graded(theta: float, slope: float, thresholds: np.ndarray) -> np.ndarray:
    """The share of a noisy opinion that falls between each pair of thresholds."""
    return np.diff(logistic.cdf([-np.inf, *thresholds, np.inf], theta, 1 / slope))


@cache
def _without(model: str, *dropped: str) -> Fit:
    data = beliefs("gpcm").data
    return fit(data.select(items=data.items.index.drop(list(dropped))), model)


def _sorted_by_grm(name: str) -> pd.Series:
    return estimates(beliefs("grm"), name).sort_values()


@cache
def _slopes_of_the_wrong_model() -> str:
    data = simulate(beliefs("gpcm"), 500, seed=1)
    ratio = (estimates(fit(data, "grm"), "a") / estimates(beliefs("gpcm"), "a")).mean()
    return SMALLER if ratio < 0.8 else LARGER if ratio > 1.25 else ALIKE


@cache
def _slopes_of_repeated_items() -> str:
    answers = simulate(steps=[[-0.8, 0, 0.8]] * 8, n_persons=500, seed=1).answers
    answers.loc[:399, "item8"] = answers["item7"]
    slope = estimates(fit(Responses(answers), "gpcm"), "a").iloc[-2:].mean()
    return FLAT if slope < 0.7 else STEEP if slope > 2 else TRUE


EXERCISES = {
    "one_question": Prediction(
        prompt="Which of the two statements do you ask?",
        options=["q10", "q12"],
        explanation="""
The plot below sorts the people into five groups by their total on the other 13. From the lowest
group to the highest, the mean answer rises by 3.2 points on q12, and by only 2.2 on q10. Plenty of
sceptics think that companies hide inventions, but few of them believe in a secret group. So q12
says more about the person: it **discriminates** better.
""",
    ),
    "crossings": Prediction(
        prompt="If you raise the slope, the points where adjacent curves cross will…",
        options=["move together.", "stay where they are.", "move apart."],
        then="Set the slope below to 3, and then to 0.2. Each time, switch the menu to "
        "**Expected score** as well. Then open the explanation.",
        explanation="""
The crossings stay where they are, since the logit is 0 at θ = δ whatever the slope. A steep item
sorts people almost without fail into those below a step and those above it. A flat item gets much
the same answers from everybody, so its answers say little about θ.
""",
    ),
    "common_slope": Number(
        prompt="The PCM's common slope, for θ in standard deviations",
        right=lambda: np.sqrt(beliefs("pcm").variance),
        mistakes=[
            Mistake(lambda: 1, "That is the slope per logit. How many logits is one SD?"),
            Mistake(
                lambda: beliefs("pcm").variance,
                "That is the variance. The new unit is a standard deviation.",
            ),
            Mistake(
                lambda: beliefs("pcm").variance ** -0.5,
                "You divided where you should multiply. The new unit is longer than a logit, so "
                "one unit does more to the log odds.",
            ),
        ],
        hint="Write θ = σz, where z has a variance of 1. What multiplies z in θ − δ?",
        solution="""
With θ = σz, the logit θ − δ becomes σ(z − δ/σ). So the slope is σ, and each step is divided by σ.
A larger variance in a Rasch model and steeper slopes are two ways of saying the same thing.

```python
np.sqrt(1.22)
```
""",
    ),
    "same_total": Choice(
        prompt="Who gets the higher θ from the GPCM?",
        options=["Ana.", "Ben.", "Neither: they get the same."],
        right=_higher_score,
        reason="A point on a steeper item counts for more.",
        mistakes=[
            Mistake("Ana.", "Her four points are on q10. How much does that item say about θ?"),
            Mistake(
                "Neither: they get the same.",
                "That is so in the PCM. Here θ is multiplied by something else in each item.",
            ),
            Mistake(
                "A point on a harder item counts for more.",
                "It feels so, but in the PCM the items differ in difficulty too, and there every "
                "point counts the same.",
            ),
            Mistake(
                "The total holds all that the answers say about θ.",
                "That needs equal slopes.",
            ),
        ],
        hint="The log weight of answer x is a·x·θ, less a term without θ. Add that over the items.",
        solution="""
In the log likelihood, the answers meet θ only in θ × Σ a·x. Ben's four points are multiplied by
1.78, and Ana's by 0.66. The steps say how probable a pattern is, but not which θ it favours.
""",
        explanation="""
In the plots below, on the left is a band: people with a total of 30 get anything from −0.04 to
0.19. On the right is a single curve. In the GPCM, θ meets the answers only through Σ a·x, so that
**weighted total** is sufficient, and the plain total no longer is.

Slopes have a cost. We can no longer print one table from totals to scores, and somebody with more
points can get a lower θ. Curves with different slopes also cross, so which of two items is harder
can depend on who is asked. Those who keep to the Rasch family value these properties enough to
rewrite an item like q10 rather than model it.
""",
    ),
    "graded": Code(
        prompt="The probability of each category in the GRM",
        cases=lambda: [(0.5, 2.0, np.array([-1.0, 1.0])), (-0.3, 1.4, np.array([-1.5, 0.2, 0.9]))],
        right=_graded,
        mistakes=[
            Mistake(
                lambda theta, slope, cuts: expit(slope * (theta - cuts)),
                "Those are the chances of reaching each category or a higher one. Now take "
                "differences.",
            ),
            Mistake(
                lambda theta, slope, cuts: _graded(theta, slope, cuts)[1:-1],
                "The two end categories are missing. Everybody reaches the lowest, and nobody "
                "gets beyond the highest.",
            ),
            Mistake(
                lambda theta, slope, cuts: -_graded(theta, slope, cuts),
                "The sizes are right, but negative. `np.diff` takes each value from the next one.",
            ),
            Mistake(
                lambda theta, slope, cuts: _graded(slope * theta, 1, cuts),
                "The slope multiplies the whole distance from the threshold, not just θ.",
            ),
            Mistake(
                lambda theta, slope, cuts: category_probabilities(slope * cuts, slope * theta)[0],
                "That is the GPCM, with adjacent-category logits. Here no logits are summed.",
            ),
        ],
        hint="Put a 1 before `reach` and a 0 after it, with `np.concatenate([[1], reach, [0]])`. "
        "Try `graded(0.5, 2, np.array([-1, 1]))` against the table.",
        solution="""
The differences add up to 1 by themselves, so there is nothing to divide by.

```python
def graded(theta, slope, thresholds):
    reach = expit(slope * (theta - thresholds))
    reach = np.concatenate([[1], reach, [0]])
    return reach[:-1] - reach[1:]
```
""",
    ),
    "meeting": Prediction(
        prompt="In the PCM, steps could be out of order. If a GRM's second threshold fell below "
        "its first, the middle category would…",
        options=[
            "be rare, but possible.",
            "have a negative probability.",
            "change places with the top one.",
        ],
        then="Each ◆ below is where a cumulative curve passes 0.5. Drag one close to the other. "
        "Then switch to the categories, and see whether the ◆ still mark the crossings. "
        "Then open the explanation.",
        explanation="""
The middle category's probability is the gap between the two cumulative curves. It shrinks to
nothing as the thresholds meet, and would be negative if they passed. So a GRM's thresholds are
**always in order**, whatever the data. Never offer that as evidence that a rating scale works. Nor
do they mark where the categories' curves cross: bring them close, and the middle curve sinks below
both of its neighbours.
""",
    ),
    "widely_believed": Task(
        prompt="Select that statement, then press Check.",
        read=lambda study: study.selected_item,
        right=lambda: _sorted_by_grm("b4").index[0],
        mistakes=[
            Mistake(
                lambda: _sorted_by_grm("b4").index[1],
                "At θ = 0 an answer of 3 or more is likelier than not here, but a 4 is not. "
                "Look at the last curve.",
            ),
            Mistake(
                lambda: _sorted_by_grm("b4").index[-1],
                "This is the hardest to agree with fully. A low threshold means easy to agree "
                "with.",
            ),
            Mistake(
                lambda: _sorted_by_grm("a").index[-1],
                "This is the steepest item. The question is where its last threshold lies.",
            ),
        ],
        hint="The average θ is 0, and the question is about the top category. On which side of 0 "
        "must the last threshold be?",
        solution="""
It is q15, that important information is concealed from the public. Its last threshold is −0.15, so
at θ = 0 the chance of a 4 is already above a half. A GPCM's steps cannot be read in this way.

```python
study.selected_item = "q15"
```
""",
    ),
    "larger_slopes": Choice(
        prompt="On data from the GPCM, the GRM's slopes will be…",
        options=[SMALLER, ALIKE, LARGER],
        right=_slopes_of_the_wrong_model,
        reason="The two slopes belong to different logits.",
        mistakes=[
            Mistake(SMALLER, "That treats a slope as a measure of fit. Is it one?"),
            Mistake(ALIKE, "With two categories, yes. With five, what does each logit compare?"),
            Mistake(
                "The model that fits better finds the steeper slopes.",
                "Fit is measured by the deviance. A slope only says how fast some log odds change.",
            ),
            Mistake(
                "Discrimination belongs to the item, whatever the model.",
                "How well an item sorts people does. The number that describes it does not.",
            ),
        ],
        hint="Who differ more in θ: those who answered 1 and 2, or those who answered 0 or 1 and "
        "those who answered 2 to 4?",
        solution="""
In the GPCM the log odds of 2 against 1 rise by a per unit of θ, but those of 3 against 0 rise by
3a. A cumulative logit mixes such comparisons, so it is steeper than a, on the very same answers.
""",
        explanation="""
The GRM's slopes are 1.8 times as large even here, where it is the wrong model and fits far worse. A
cumulative logit compares groups of categories that lie farther apart than two neighbours do, so it
changes faster with θ. **Compare slopes within a model, never between models.**
""",
    ),
    "rankings": Prediction(
        prompt="These are large differences. Persons' scores from the three models will "
        "correlate at about…",
        options=["0.7", "0.9", "0.99"],
        explanation="""
All are above 0.99. When every item points the same way, sums with different weights rank people in
nearly the same order. So let the purpose decide. To rank these people, the PCM and its plain total
will do. To pick the best five items for a short form, or to say how sure a score is, the slopes
matter.
""",
    ),
    "twins": Choice(
        prompt="The slopes of the two repeated items will be…",
        options=[FLAT, TRUE, STEEP],
        right=_slopes_of_repeated_items,
        reason="In the model, two items can agree only by both following θ.",
        mistakes=[
            Mistake(FLAT, "Flat items are noisy. Could two noisy items agree so often?"),
            Mistake(TRUE, "They would be if we knew θ. But the model finds θ from these answers."),
            Mistake(
                "The two share the weight of one item.",
                "That would be fair, but the model does not know that they are one question.",
            ),
            Mistake(
                "With many people, estimates are close to the truth.",
                "Only if the model is true. Here local independence is false.",
            ),
        ],
        hint="What slopes would two items need, to get the same answer from nearly everybody at "
        "a given θ?",
        solution="""
Given θ, the model takes answers to be independent. Independent answers agree that often only if θ
all but fixes them, which takes very steep curves.
""",
        explanation="""
The repeated item gets a slope above 5. The model has only one way to explain why two items agree,
which is θ. So it turns θ into "whatever these two ask", and weights them accordingly. Drop one of
the two, and the slope is back near 1.

The repeated answer breaks **local independence**. A slope says how closely an item follows *the θ
that the model found*, and that need not be the trait that you meant. When a few slopes are far
above the rest, read those items side by side. Lesson 13 has a statistic for finding such pairs.
""",
    ),
    "fit_without": FitIt(
        prompt="The GPCM without q2 and q7",
        right=lambda: _without("gpcm", "q2", "q7"),
        mistakes=[
            Mistake(lambda: beliefs("gpcm"), "That still has all 15 items."),
            Mistake(
                lambda: _without("gpcm", "q2", "q7", "q12"), "Keep q12, since we want its slope."
            ),
            Mistake(
                lambda: _without("grm", "q2", "q7"),
                "Those are the right items. But a GRM's slope cannot be compared with the GPCM's.",
            ),
        ],
        hint='`data.items.index.drop(["q2", "q7"])` lists the other items.',
        solution="""
```python
others = data.items.index.drop(["q2", "q7"])
reduced = ew.fit(data.select(items=others), "gpcm")
```
""",
        explanation="""
Run `by_item(reduced)`. The slope of q12 falls from 1.78 to 1.27, by more than any other. So a part
of its steepness came from asking nearly the same question three times.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "Equal slopes were rejected (PCM against GPCM: χ²(14) = 441.9, *p* < .001).",
                wrong=False,
                why="The PCM is nested in the GPCM, and has 14 fewer parameters.",
            ),
            Sentence(
                "An LR test also favoured the GRM over the GPCM.",
                wrong=True,
                why="Neither is nested in the other, so there is no LR test. AIC does apply.",
            ),
            Sentence(
                "With θ standard normal, the GRM's slopes ranged from 1.41 to 3.05.",
                wrong=False,
                why="It gives the unit of θ, which a slope needs.",
            ),
            Sentence(
                "Scores from the three models correlated above 0.99.",
                wrong=False,
                why="Models can differ much in fit, and still rank persons alike.",
            ),
            Sentence(
                "The GRM's slopes were 1.9 times the GPCM's, so it measures more precisely.",
                wrong=True,
                why="The slopes belong to different logits, and cannot be compared.",
            ),
            Sentence(
                "All GRM thresholds were in order, which shows that the categories worked as "
                "intended.",
                wrong=True,
                why="A GRM's thresholds are in order for any data.",
            ),
        ],
        hint="Three sentences are wrong. All three are about the GRM: see sections 4 and 5.",
        explanation="""
Here is a version that you could publish.

> We fitted three models to the answers of 2,449 people to 15 items, by marginal maximum likelihood.
Equal slopes were rejected (PCM against GPCM: χ²(14) = 441.9, p < .001). The graded response model
had a lower AIC than the GPCM (90077 against 90827, both with 75 parameters), and we report it, with
θ standard normal and no scaling constant. Slopes ranged from 1.41 (SE = 0.06) to 3.05 (SE = 0.11).
Thresholds, at which an answer in or above a category has probability 0.5, ranged from −2.38 to
1.70. Scores from the three models correlated above 0.99.
""",
    ),
}

_ITEMS = [f"S{number}" for number in range(1, 9)]


def _survey(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    slopes = rng.permutation([*rng.uniform(1.2, 2.5, 6), 0.4, -1.5])
    thresholds = rng.uniform(-0.7, 0.7, (8, 1)) + np.array([-1, 0, 1])
    opinions = slopes * rng.normal(size=(1000, 1)) + rng.logistic(size=(1000, 8))
    answers = (opinions[:, :, None] > np.abs(slopes)[:, None] * thresholds).sum(axis=2)
    return Responses(pd.DataFrame(answers, columns=_ITEMS))


def _intercept(data: Responses) -> float:
    grm = fit(data, "grm")
    return -estimates(grm, "a")["S1"] * estimates(grm, "b3")["S1"]


def _model_answer(data: Responses) -> str:
    slopes = estimates(fit(data, "grm"), "a").sort_values()
    negative, weak = slopes.index[:2]
    return (
        f"Keep {negative}. Its slope of {slopes[negative]:z.2f} is negative because it is worded "
        "the other way round, and it is the size of a slope that says how well an item "
        "discriminates. Reverse its scores before adding them up. "
        f"With a slope of {slopes[weak]:z.2f}, against a median of {slopes.median():z.2f}, {weak} "
        "says little about θ. Rewrite or drop it, unless its content is needed."
    )


HOMEWORK = Homework(
    story="These are simulated answers of 1,000 people to eight statements, S1 to S8, scored 0 to "
    "3. Fit them as they are, with the GRM unless a question says otherwise. Give numbers to two "
    "decimals.",
    simulate=_survey,
    questions={
        "reversed": Question(
            "One statement is worded the other way round, and nobody reversed its scores. Which?",
            lambda data: str(estimates(fit(data, "grm"), "a").idxmin()),
            options=_ITEMS,
        ),
        "weakest": Question(
            "Which statement says least about θ?",
            lambda data: str(estimates(fit(data, "grm"), "a").abs().idxmin()),
            options=_ITEMS,
        ),
        "chance": Question(
            "What is the probability that a person with θ = 1 answers 2 or 3 to S2?",
            lambda data: fit(data, "grm").item_probabilities("S2", 1)[0, 2:].sum(),
            within=0.01,
        ),
        "intercept": Question(
            "Another program writes the logit as aθ + d. What is its d for an answer of 3 to S1?",
            _intercept,
            within=0.04,
        ),
        "aic": Question(
            "What is the GPCM's AIC minus the GRM's?",
            lambda data: fit(data, "gpcm").aic - fit(data, "grm").aic,
            within=0.1,
        ),
    },
    interpretation=Interpretation(
        "The survey's author wants to drop the two statements with the lowest slopes. Do you "
        "agree? Answer in three or four sentences.",
        _model_answer,
        rubric=[
            "Names both statements, with their slopes.",
            "Says that the negative slope shows direction and not weakness, and keeps or "
            "reverses that statement.",
            "Says that the flat statement tells little about θ, and what to do with it.",
        ],
    ),
)
