"""Lesson 06: the MFRM, on the verbal aggression questionnaire."""

from functools import cache

import numpy as np

from eirm_widgets.analysis.simulation import simulate
from eirm_widgets.course import Choice, Code, Homework, Mistake, Number, Question, Task
from eirm_widgets.course.sheets.explained_items import (
    TASK_FORMULA,
    TASK_STORY,
    aggression,
    science_tasks,
    steps_of,
    task_locations,
)
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

PAIRS = ("mode:situation", "mode:behavior", "situation:behavior")


def _free_steps() -> np.ndarray:
    return steps_of(aggression("pcm"), "S1DoCurse")


def _items_to_construct() -> list[tuple[np.ndarray, np.ndarray, float]]:
    mfrm = aggression("mfrm")
    effects = mfrm.effects
    gamma = effects.query("kind == 'item'")["estimate"].to_numpy()
    tau = effects.query("kind == 'deviation'").set_index("item")["estimate"]
    return [
        (mfrm.design.xs(item).to_numpy()[0, : len(gamma)], gamma, tau[item])
        for item in ("S1WantCurse", "S3DoShout", "S4DoScold")
    ]


def _odds_factor() -> float:
    want, do = (
        aggression("mfrm").item_probabilities(item, 0)[0] for item in ("S1WantCurse", "S1DoCurse")
    )
    return (do[2] / do[0]) / (want[2] / want[0])


@cache
def _variance_without_behavior() -> str:
    full = aggression("mfrm")
    change = round(fit(full.data, "mfrm", "mode + situation").variance - full.variance, 1)
    return "It falls." if change < 0 else "It rises." if change > 0 else "It stays the same."


def _interaction_deviances() -> list[float]:
    return sorted(aggression("mfrm", pair).deviance for pair in PAIRS)


EXERCISES = {
    "deviation": Number(
        prompt="The first step's deviation, to two decimals",
        right=lambda: _free_steps()[0] - _free_steps().mean(),
        within=0.015,
        mistakes=[
            Mistake(
                lambda: _free_steps()[1] - _free_steps().mean(),
                "That is the second step's deviation. Is the first step above or below the mean?",
            ),
            Mistake(
                lambda: _free_steps().mean(),
                "That is the location β. The deviation is how far the step lies from it.",
            ),
            Mistake(
                lambda: _free_steps()[0],
                "That is the step's difficulty δ, which is measured from the average student. "
                "A deviation is measured from the item's own location.",
            ),
            Mistake(
                lambda: _free_steps()[0] - _free_steps()[1],
                "That is the whole gap between the steps. Measure from their midpoint.",
            ),
        ],
        hint="Find β first, as the mean of the item's two steps. Then use δ = β + τ.",
        solution="""
With two steps, the deviations are minus and plus half of the gap between them. A negative first
deviation means that the steps are in order.

```python
first, second = delta.loc["S1DoCurse"]
first - (first + second) / 2
```
""",
    ),
    "raters": Choice(
        prompt="Can you fit an MFRM to these answers?",
        options=[
            "No, not until somebody has rated them.",
            "Yes, with each student as her own rater.",
            "Yes, just as they are.",
        ],
        right=lambda: "Yes, just as they are." if aggression("mfrm").converged else "",
        reason="Anything that adds its own term to the logit can play the part of a facet.",
        mistakes=[
            Mistake(
                "No, not until somebody has rated them.",
                "That is what the name suggests to many people. Now read the equation above: "
                "which of its symbols stands for a rater?",
            ),
            Mistake(
                "Yes, with each student as her own rater.",
                "A severity for each student could never be told apart from her θ. "
                "Does the equation need one?",
            ),
            Mistake(
                "The model is defined by its term for the raters' severity.",
                "That is its best-known use, not its definition. Our equation has no such term.",
            ),
            Mistake(
                "In a self-report, the deviations τ take the place of the raters' severity.",
                "τ belongs to a step of an item, and is the same whoever gives the answer.",
            ),
        ],
        hint="List what you need in order to write the equation down for one answer.",
        solution="""
The equation needs the answers and the items' properties, and nothing else. If there were raters,
their severity would be one more term to subtract, beside the effects of mode and situation.
""",
    ),
    "constructed_steps": Code(
        prompt="An item's two step difficulties under the MFRM",
        cases=_items_to_construct,
        right=lambda x, gamma, tau: x @ gamma + tau * np.array([1, -1]),
        mistakes=[
            Mistake(
                lambda x, gamma, tau: [x @ gamma - tau, x @ gamma + tau],
                "The steps have changed places. `tau` has its own sign, and δ = β + τ.",
            ),
            Mistake(
                lambda x, gamma, tau: [x @ gamma + tau] * 2,
                "`tau` is the first step's deviation only. What must the two add up to?",
            ),
            Mistake(
                lambda x, gamma, tau: [x @ gamma + tau, x @ gamma],
                "The second step has a deviation too, or the steps would not average to β.",
            ),
            Mistake(
                lambda x, gamma, tau: x[1:] @ gamma[1:] + tau * np.array([1, -1]),
                "You left out the intercept, γ₀. Every item has it.",
            ),
        ],
        hint="`x @ effects` multiplies the two arrays and adds up. The deviations sum to zero.",
        solution="""
The second deviation is not a parameter: it is whatever makes the sum zero.

```python
def constructed_steps(x, effects, tau):
    location = x @ effects
    return [location + tau, location - tau]
```
""",
    ),
    "odds": Number(
        prompt="The factor on the odds of ‘yes’ against ‘no’, to two decimals",
        right=_odds_factor,
        mistakes=[
            Mistake(
                lambda: np.sqrt(_odds_factor()),
                "That counts γ once. How many steps lie between *no* and *yes*?",
            ),
            Mistake(
                lambda: 1 / _odds_factor(),
                "The sign is flipped. *Do* makes an item harder, so should these odds grow?",
            ),
            Mistake(
                lambda: _odds_factor() ** -0.5,
                "That is exp(γ), as in an ordinary logistic regression. Here γ is subtracted, "
                "and there is more than one step to climb.",
            ),
            Mistake(
                lambda: np.log(_odds_factor()),
                "That is the change in the log odds. Now turn it into a factor on the odds.",
            ),
        ],
        hint="Section 2 has a formula for log P(yes)/P(no). What does *Do* add to β in it?",
        solution="""
The log odds are 2(θ − β), and *Do* adds γ to β. So the odds are more than halved, for any student.
No such statement holds for a single step, since the two items have different deviations.

```python
np.exp(-2 * gamma.loc["Do", "estimate"])
```
""",
    ),
    "variance": Choice(
        prompt="What happens to the estimate of σ²?",
        options=["It rises.", "It stays the same.", "It falls."],
        right=_variance_without_behavior,
        reason="The answers look noisier, so θ seems to matter less when measured in logits.",
        mistakes=[
            Mistake(
                "It rises.",
                "An error variance would. But σ² is about differences between students, "
                "and they all met the same items.",
            ),
            Mistake(
                "It stays the same.",
                "The students are the same. But is the unit in which we measure them?",
            ),
            Mistake(
                "What the properties do not explain is passed on to θ.",
                "θ is the same for all of a student's items, so it cannot stand in for "
                "differences between them.",
            ),
            Mistake(
                "Item parameters and person parameters are separate in a Rasch model.",
                "They are when the model holds. We have just made it wrong.",
            ),
            Mistake(
                "Part of the students' variance has now been explained.",
                "Only a variable about the students could do that, and we added none.",
            ),
        ],
        hint="Treat easy and hard items as alike. Do a student's answers now look more "
        "consistent, or less? What would a small σ² imply about that?",
        solution="""
A large σ² says that students answer consistently: high on everything, or low on everything. When
the model expects the same of cursing and shouting, a student who curses but does not shout looks
erratic. The fit puts that down to chance, and leaves less to θ.
""",
    ),
    "interaction": Task(
        prompt="Add the one interaction that lowers the deviance most, then press Check.",
        read=lambda study: study.fit.deviance,
        right=lambda: _interaction_deviances()[0],
        mistakes=[
            Mistake(lambda: aggression("mfrm").deviance, "There is no interaction in it yet."),
            Mistake(
                lambda: _interaction_deviances()[1], "That helps, but another pair helps more."
            ),
            Mistake(
                lambda: _interaction_deviances()[2],
                "That lowers the deviance by no more than chance would. Try another pair.",
            ),
            Mistake(
                lambda: aggression("mfrm", " + ".join(PAIRS)).deviance,
                "All three are in. Take out all but one, with ✕.",
            ),
        ],
        hint="In the plot of section 3, where is the gap between a solid line and its dashed "
        "partner widest?",
        solution="""
`mode:behavior` lowers the deviance by 21.5, for two parameters. The step from wanting to doing is
0.76 logits for shouting, and less than half of that for cursing and scolding.

```python
study.formula = formula + " + mode:behavior"
```
""",
    ),
}


def _scores(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    locations = task_locations(rng) + rng.normal(0, 0.15, size=(24, 1))
    locations[rng.integers(24)] += 1.6
    steps = locations + rng.uniform(0.1, 0.8, size=(24, 1)) * [-1, 1]
    variance = rng.uniform(0.8, 2)
    return simulate(steps=steps, items=science_tasks(), variance=variance, n_persons=900, seed=rng)


def _mfrm(data: Responses) -> Fit:
    return fit(data, "mfrm", TASK_FORMULA)


def _farthest_task(data: Responses) -> str:
    free = fit(data, "pcm").steps
    gaps = free["difficulty"] - _mfrm(data).step_difficulties
    return str(gaps.groupby(free["item"]).mean().abs().idxmax())


HOMEWORK = Homework(
    story=TASK_STORY + "Fit the MFRM with the three main effects and no item residuals. "
    "Give numbers to two decimals.",
    simulate=_scores,
    questions={
        "contrast": Question(
            "How many logits harder is Predict than Explain? (It is negative if it is easier.)",
            lambda data: _mfrm(data).contrast({"Predict": 1, "Explain": -1})["estimate"],
        ),
        "location": Question(
            "What is the location of a Novel, Open, Describe task?",
            lambda data: _mfrm(data).contrast({"Intercept": 1, "Novel": 1, "Open": 1})["estimate"],
        ),
        "odds": Question(
            "By what factor does a Novel context multiply the odds of a score of 2 against 0?",
            lambda data: np.exp(_mfrm(data).contrast({"Novel": -2})["estimate"]),
            within=0.01,
        ),
        "shrinkage": Question(
            "By how much does σ² fall from the PCM to the MFRM?",
            lambda data: fit(data, "pcm").variance - _mfrm(data).variance,
            within=0.015,
        ),
        "farthest": Question(
            "Which task's location in the MFRM is farthest from its location in the PCM?",
            _farthest_task,
            options=science_tasks().index.tolist(),
        ),
    },
)
