"""Lesson 05: the rating scale model and its linear form, on conspiracist beliefs."""

from functools import cache

import numpy as np
import pandas as pd

from eirm_widgets.analysis.comparison import compare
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
from eirm_widgets.course.sheets.real_fits import beliefs, step_table
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

_PATTERNS = {
    "(−0.2, −0.3, −0.2, 0.7)": [-0.2, -0.3, -0.2, 0.7],
    "(0.2, 0.3, 0.2, −0.7)": [0.2, 0.3, 0.2, -0.7],
    "(0.7, −0.2, −0.3, −0.2)": [0.7, -0.2, -0.3, -0.2],
    "(−0.7, 0.2, 0.3, 0.2)": [-0.7, 0.2, 0.3, 0.2],
}
_SAME, _NEGATED, _BACKWARDS, _ = _PATTERNS


def _middle_shares() -> str:
    answers = simulate(beliefs("rsm"), 20_000, seed=1).answers
    gap = round((answers["q15"] == 2).mean() - (answers["q2"] == 2).mean(), 1)
    return "More on q15." if gap > 0 else "More on q2." if gap < 0 else "The same on both."


def _saved() -> int:
    return beliefs("pcm").n_params - beliefs("rsm").n_params


def _misfit(pcm: Fit, rsm: Fit) -> pd.Series:
    """Each item's largest gap between the two models' steps, from the worst item."""
    return (step_table(pcm) - step_table(rsm)).abs().max(axis=1).sort_values(ascending=False)


def _worst(place: int) -> str:
    return str(_misfit(beliefs("pcm"), beliefs("rsm")).index[place])


def _reversed_pattern() -> str:
    # At θ = β, the adjacent logits of the reversed scores are minus their deviations.
    rsm = beliefs("rsm")
    chances = rsm.item_probabilities("q2", step_table(rsm).loc["q2"].mean())[0]
    deviations = -np.diff(np.log(chances[::-1]))
    return min(_PATTERNS, key=lambda text: np.abs(deviations - _PATTERNS[text]).sum())


@cache
def _by_theme(formula: str, item_residuals: bool = True) -> Fit:
    data = beliefs("rsm").data
    alien = (data.items["theme"] == "extraterrestrial").astype(int)
    marked = data.with_items(data.items.assign(alien=alien))
    return fit(marked, "lrsm", formula, item_residuals=item_residuals)


def _themed_steps(item: str) -> pd.Series:
    return step_table(beliefs("lrsm", "theme")).T[item]


EXERCISES = {
    "steps": Code(
        prompt="All the step difficulties of an item",
        cases=lambda: [(0.5, np.array([-1.0, 0.2, 0.3])), (-1.2, np.array([-0.8]))],
        right=lambda beta, free: beta + np.array([*free, -sum(free)]),
        mistakes=[
            Mistake(lambda beta, free: beta + free, "One step is missing: the last."),
            Mistake(
                lambda beta, free: beta + np.append(free, 0),
                "The last deviation is left out because it is implied, not because it is 0.",
            ),
            Mistake(
                lambda beta, free: beta + np.append(free, sum(free)),
                "Check the sign of the last deviation. Do yours add up to 0?",
            ),
            Mistake(
                lambda beta, free: beta - np.append(free, -sum(free)),
                "Here the deviations are added to the location. Some programs do subtract them.",
            ),
            Mistake(
                lambda beta, free: np.append(free, -sum(free)),
                "Those are the deviations. The steps also depend on the item.",
            ),
        ],
        hint="What must the last one be, to bring the sum to 0? `np.append` adds it to the end.",
        solution="""
The mean of these steps is β, as it was in lesson 04.

```python
def rsm_steps(beta, free_tau):
    tau = np.append(free_tau, -free_tau.sum())
    return beta + tau
```
""",
    ),
    "middle_box": Choice(
        prompt="On which item does the RSM expect more people to answer 2?",
        options=["More on q15.", "The same on both.", "More on q2."],
        right=_middle_shares,
        reason="The middle answer is likeliest for people near the item's location.",
        mistakes=[
            Mistake(
                "More on q15.", "It is easy to agree with. Which answers will most people give it?"
            ),
            Mistake(
                "The same on both.",
                "The curves have the same shape. But are they in the same place, among the people?",
            ),
            Mistake(
                "The deviations decide how often each box is used.",
                "Only for a given θ − β. That is why the shares differ.",
            ),
            Mistake(
                "The harder the item, the more people choose the middle.",
                "On a very hard item nearly everyone would answer 0.",
            ),
        ],
        hint="The people's mean θ is 0. How far is that from each item's location?",
        solution="""
Both items have the same curve for answer 2, with its peak close to β. On q2 that peak is in the
middle of the people. On q15 it is far below most of them, and they answer 3 or 4.
""",
        explanation="""
There is only one set of curves, and β moves it past the people. On q15 they stand under its
right-hand end, and on q3 under its left. That is how one rating scale can give three such different
bar charts.
""",
    ),
    "df": Number(
        prompt="The degrees of freedom",
        right=_saved,
        within=0.1,
        mistakes=[
            Mistake(
                lambda: _saved() - 1,
                "One too few. Are all four deviations free? And σ² is in both models.",
            ),
            Mistake(lambda: _saved() + 1, "One too many. Count σ² in both models, or in neither."),
            Mistake(
                lambda: _saved() + 3,
                "You took away the locations, but the RSM estimates its shared deviations too.",
            ),
            Mistake(lambda: _saved() + 15, "Five categories have only four steps between them."),
            Mistake(
                lambda: beliefs("rsm").n_params,
                "That is the RSM's number of parameters. The test counts those that it saves.",
            ),
        ],
        hint="Count each model's free parameters, and subtract.",
        solution="""
The PCM has 15 × 4 steps and σ². The RSM has 15 locations, 3 free deviations and σ².

```python
(15 * 4 + 1) - (15 + 3 + 1)
```
""",
        explanation="""
With everybody, χ² is 506.9, and the RSM is firmly rejected. But see in the table below how χ² grows
with the sample: the same questionnaire, given only to the first 200, would have been a borderline
case. The test tells us *that* the items differ. We still have to ask where, and by how much.
""",
    ),
    "worst_item": Task(
        prompt="Select the item with the step that is farthest from the line, then press Check.",
        read=lambda study: study.selected_item,
        right=lambda: _worst(0),
        mistakes=[
            Mistake(
                lambda: _worst(1),
                "This is the second worst, so remember what it is about. Another is farther off.",
            ),
            Mistake(
                lambda: _worst(2),
                "This is the third worst, so remember what it is about. Two are farther off.",
            ),
            Mistake(
                lambda: step_table(beliefs("rsm")).mean(axis=1).idxmin(),
                "This item is far from the others, but close to the line. It is just easy.",
            ),
        ],
        hint="Measure straight up or down from the line. Look among the fourth steps.",
        solution="""
It is q8, on evidence of alien contact. The RSM puts its last step 0.75 logits too high, and its
first too low: people go to the two ends of the scale more than the shared deviations allow.

```python
study.selected_item = "q8"
```
""",
        explanation="""
The three worst items are the three about extraterrestrials. In the plot below their first step is
high and their second is low, so answer 1 is unusually rare, and so is answer 3. It may be that
people either reject such claims completely or accept them completely.
""",
    ),
    "reversed": Choice(
        prompt="The deviations of the reversed item",
        options=list(_PATTERNS),
        right=_reversed_pattern,
        reason="The pairs of boxes come in the other order, and each pair is turned round.",
        mistakes=[
            Mistake(_SAME, "Which two boxes does the first step of the new scores lie between?"),
            Mistake(_NEGATED, "The signs do change. But is the odd step still the last one?"),
            Mistake(
                _BACKWARDS,
                "The order does change. But if 4 is rare against 3, 3 is common against 4.",
            ),
            Mistake(
                "Reversing the scores undoes the reversed wording.",
                "It restores the direction of θ. If it undid everything, nothing would change.",
            ),
            Mistake(
                "People find negative statements confusing.",
                "Real people may, but these simulated ones use the boxes just as before.",
            ),
        ],
        hint="The new step 1 compares box 3 with box 4. The old step 4 did the reverse.",
        solution="""
The new step 1 is the old step 4 turned round, so its deviation is −τ₄. In the same way step 2
gets −τ₃, and so on. Only a symmetric pattern, such as (−1, −0.3, 0.3, 1), is left as it was.
""",
        explanation="""
The pattern is mirrored. Nobody used the boxes differently. But on that item a *score* of 4 is now
the box "disagree", and the RSM ties together scores, not boxes. One such item is usually enough to
reject the RSM. Unless the deviations are symmetric, reversed items need a scale of their own, which
you now know how to give them.
""",
    ),
    "new_statement": Number(
        prompt="The θ at which answers 3 and 4 are equally likely, to two decimals",
        # q3 is about extraterrestrials, and q1 is at the reference level.
        right=lambda: _themed_steps("q3")[4],
        within=0.02,
        mistakes=[
            Mistake(
                lambda: _themed_steps("q3").mean(),
                "That is the item's location. A step needs its deviation too.",
            ),
            Mistake(
                lambda: _themed_steps("q3")[3],
                "That is step 3, from answer 2 to answer 3. The one you need is not in the table.",
            ),
            Mistake(
                lambda: _themed_steps("q3")[4] - _themed_steps("q1").mean(),
                "You left out the intercept. A theme's effect is a difference from the reference.",
            ),
            Mistake(
                lambda: 2 * _themed_steps("q3").mean() - _themed_steps("q3")[4],
                "Check the sign of the last deviation. The four must add up to 0.",
            ),
            Mistake(
                lambda: _themed_steps("q1")[4],
                "That is for a statement about government. Add the effect of the theme.",
            ),
        ],
        hint="Construct the location from two rows of the table. Then use exercise 1.",
        solution="""
Answers 3 and 4 cross at step 4, whose deviation is minus the sum of the other three.

```python
location = lrsm.contrast({"Intercept": 1, "extraterrestrial": 1})["estimate"]
free_tau = lrsm.effects.query("term == 'step'")["estimate"]
location - free_tau.sum()
```
""",
    ),
    "wider": Prediction(
        prompt="With item residuals, the themes' standard errors will be…",
        options=["about twice as large.", "about five times as large.", "over ten times as large."],
        explanation="""
They are more than fifteen times as large. We can still say that claims about extraterrestrials are
harder to believe than claims about governments, but two of the four intervals now include zero. And
what the themes leave unexplained has shrunk σ², just as in lesson 02.
""",
    ),
    "fit_alien": FitIt(
        prompt="Your colleague's model",
        right=lambda: _by_theme("alien"),
        mistakes=[
            Mistake(
                lambda: _by_theme("alien", item_residuals=False),
                "These standard errors hold only for our fifteen statements. She means such "
                "claims in general.",
            ),
            Mistake(
                lambda: _by_theme("theme"),
                "That gives each theme an effect. Her theory has only two kinds of statement.",
            ),
            Mistake(
                lambda: beliefs("rsm"),
                "The RSM has a free location for each item. Her theory explains the locations.",
            ),
        ],
        hint="Start from the last call of `ew.fit` above. Change the data and the formula.",
        solution="""
```python
simpler = ew.fit(marked, "lrsm", "alien", item_residuals=True)
```
""",
        explanation="""
Run `simpler` in a new cell. Such claims are 0.88 logits harder than the rest (95% interval 0.16 to
1.59), so the first half of her theory stands. The second half is doubtful: `alien` explains 30% of
the locations' variance, where the five themes explain 68%.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "The RSM fitted worse than the PCM (χ² = 506.9, *p* < .001), although their "
                "locations correlated at .999.",
                wrong=False,
                why="It gives the test, and a measure of how much the misfit matters.",
            ),
            Sentence(
                "The RSM assumes that the five categories are equally spaced, so the test "
                "shows that they are not.",
                wrong=True,
                why="The RSM allows any spacing. It assumes only that the spacing is the same "
                "on all items.",
            ),
            Sentence(
                "The better fit of two rating scales confirmed our hypothesis that one theme "
                "is answered differently.",
                wrong=True,
                why="We found that pattern in these very answers, so they cannot confirm it.",
            ),
            Sentence(
                "Claims about extraterrestrials are in general harder to endorse than claims "
                "about government (SE = 0.02).",
                wrong=True,
                why="That standard error holds for these fifteen statements only. A general "
                "claim needs item residuals.",
            ),
            Sentence(
                "Under the RSM the step deviations were −0.23, −0.27, −0.21 and 0.71.",
                wrong=False,
                why="All four are given, and they sum to 0.",
            ),
        ],
        hint="Three sentences are wrong. Ask what the RSM assumes, where the second scale "
        "came from, and what the sample is.",
        explanation="""
Here is a version that you could publish.

> We fitted rating scale and partial credit models to the answers of 2,449 people to 15 items scored
0 to 4, by marginal maximum likelihood with the mean of θ fixed at 0. Under the RSM the step
deviations were −0.23, −0.27, −0.21 and 0.71, and the locations ranged from −1.36 to 0.98 logits
(higher is harder to endorse). The RSM fitted worse than the PCM, χ²(42) = 506.9, *p* < .001,
although their locations correlated at .999. In an exploratory analysis, separate deviations for the
three items about extraterrestrials removed 61% of that difference. In a linear rating scale model
with item residuals, those items were harder to endorse than items about government, by 1.06 logits
(95% CI 0.42 to 1.69).
""",
    ),
}

_NAMES = [f"J{n}" for n in range(1, 13)]


def _staff_survey(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    items = pd.DataFrame({"topic": ["colleagues", "pay", "workload"] * 4}, _NAMES)
    beta = np.tile(rng.uniform(-0.7, 0.7, size=3), 4) + rng.normal(0, 0.25, size=12)
    tau = rng.uniform(0.9, 1.5) * np.array([-1, 0, 1]) + rng.uniform(-0.2, 0.2, size=3)
    spreads = rng.permutation([0] + [1] * 11)
    steps = beta[:, None] + spreads[:, None] * tau
    return simulate(steps=steps, variance=1.2, n_persons=1000, items=items, seed=rng)


def _last_deviation(data: Responses) -> float:
    steps = step_table(fit(data, "rsm")).iloc[0]
    return steps[3] - steps.mean()


def _pay_against_workload(data: Responses) -> pd.Series:
    return fit(data, "lrsm", "topic", item_residuals=True).contrast({"pay": 1, "workload": -1})


def _model_answer(data: Responses) -> str:
    pcm, rsm = fit(data, "pcm"), fit(data, "rsm")
    misfit, test = _misfit(pcm, rsm), compare(rsm, pcm).tests.iloc[0]
    verdict = "rejected" if test["p"] < 0.05 else "not rejected"
    return (
        f"The RSM is {verdict} against the PCM, χ²({test['df']}) = {test['chi2']:.1f}. The misfit "
        f"lies mainly in {misfit.index[0]}, where a step differs between the two models by "
        f"{misfit.iloc[0]:.2f} logits, against at most {misfit.iloc[1]:.2f} on any other item. Its "
        "steps are closer together, so its middle answers are rarer. I would read that statement "
        "and give it its own deviations, and let the other eleven share a scale."
    )


HOMEWORK = Homework(
    story="These are simulated answers of 1,000 employees to twelve statements about their jobs, "
    "J1 to J12, each rated from 0 to 3. Use all twelve throughout. Give numbers to two decimals.",
    simulate=_staff_survey,
    questions={
        "deviation": Question("In the RSM, what is the last deviation, τ₃?", _last_deviation),
        "chi2": Question(
            "What is the χ² of the LR test of the RSM against the PCM?",
            lambda data: fit(data, "rsm").deviance - fit(data, "pcm").deviance,
            within=0.2,
        ),
        "odd_item": Question(
            "One statement does not share the others' rating scale. Which?",
            lambda data: str(_misfit(fit(data, "pcm"), fit(data, "rsm")).index[0]),
            options=_NAMES,
        ),
        "topic": Question(
            "Fit the LRSM `topic`, with item residuals. How much harder to endorse is `pay` than "
            "`workload`? (It is negative if `pay` is easier.)",
            lambda data: _pay_against_workload(data)["estimate"],
        ),
        "se": Question(
            "What is the standard error of that difference?",
            lambda data: _pay_against_workload(data)["se"],
            within=0.01,
        ),
    },
    interpretation=Interpretation(
        "Does one rating scale serve all twelve statements? Answer in three or four "
        "sentences, and say what you would do.",
        _model_answer,
        rubric=[
            "Reports the LR test with its degrees of freedom.",
            "Says where the misfit lies, how large it is, and what it means for the answers.",
            "Proposes a remedy that fits the size of the problem, such as a scale for that one "
            "item.",
        ],
    ),
)
