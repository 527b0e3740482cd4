"""Lesson 07: the LPCM, and freeing one property by step."""

from functools import cache

import numpy as np

from eirm_widgets.analysis.simulation import simulate
from eirm_widgets.core.families.curves import category_probabilities
from eirm_widgets.course import Choice, Code, Homework, Mistake, Number, Question, Task
from eirm_widgets.course.sheets.explained_items import (
    TASK_FORMULA,
    TASK_LEVELS,
    TASK_STORY,
    aggression,
    science_tasks,
    steps_of,
    task_locations,
)
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit

#: A bundled item with the same properties as the new one that the lesson asks about.
TWIN = "S1DoScold"


def _yes_after_an_easier_first_step() -> str:
    before, after = (
        category_probabilities(np.array([first, 1.0]), np.zeros(1))[0, 2] for first in (0, -2)
    )
    return "It rises." if after > before else "It falls." if after < before else "It stays put."


def _small_designs() -> list[tuple[np.ndarray, int]]:
    return [(np.array([[1, 0], [1, 1]]), 2), (np.array([[1, 0, 2], [1, 1, 0], [1, 1, 5]]), 3)]


def _by_step_first(x: np.ndarray, n_steps: int) -> np.ndarray:
    return np.hstack([np.kron(x, at_step[:, None]) for at_step in np.eye(n_steps)])


def _padded(shared: np.ndarray, n_steps: int) -> np.ndarray:
    return np.pad(shared, [(0, 0), (0, shared.shape[1] * (n_steps - 1))])


def _twin_steps() -> np.ndarray:
    return steps_of(aggression("lpcm"), TWIN)


def _on_step_2(level: str) -> float:
    return aggression("lpcm").contrast({(level, 2): 1})["estimate"]


def _curse_error(first: int, second: int) -> float:
    return aggression("lpcm").contrast({("Curse", 1): first, ("Curse", 2): second})["se"]


def _freed_deviances() -> list[float]:
    names = ("mode", "situation", "behavior")
    return sorted(aggression("lrsm", f"{name}:step").deviance for name in names)


@cache
def _location_effect_of_hedging() -> str:
    items = aggression("pcm").data.items
    steps = [[-0.6, 1.6] if mode == "Do" else [0, 1] for mode in items["mode"]]
    hedgers = simulate(steps=steps, items=items, n_persons=10_000, seed=1)
    effect = fit(hedgers, "mfrm", "mode").contrast({"Do": 1})["estimate"]
    return {-1: "About −0.6.", 0: "About zero.", 1: "About +0.6."}[round(effect / 0.6)]


EXERCISES = {
    "one_step": Choice(
        prompt="What happens to the chance of ‘yes’?",
        options=["It rises.", "It stays put.", "It falls."],
        right=_yes_after_an_easier_first_step,
        reason="‘Yes’ keeps its ratio to ‘perhaps’, which becomes more likely.",
        mistakes=[
            Mistake(
                "It stays put.",
                "It would if δ₂ were a cumulative threshold, between *yes* and everything below. "
                "Which two answers does a step compare?",
            ),
            Mistake(
                "It falls.",
                "*Perhaps* does gain. But if it gained at the expense of *yes*, "
                "would the second step be as it was?",
            ),
            Mistake(
                "The chance of ‘yes’ depends on the second step alone.",
                "If it did, it could not have changed.",
            ),
            Mistake(
                "The three chances add up to 1, so when one grows the others shrink.",
                "They do add up to 1. But it is enough for one of the others to shrink.",
            ),
        ],
        hint="Suppose that the three answers stand as 4 : 2 : 1. Double the ratio of *perhaps* to "
        "*no*, and keep the ratio of *yes* to *perhaps*. What share does *yes* have now?",
        solution="""
If the answers stood as 4 : 2 : 1, doubling the first ratio makes them 4 : 4 : 2. The share of *yes*
goes from 1/7 to 2/10, although nothing has happened to the second step.
""",
    ),
    "design": Code(
        prompt="The LPCM's design matrix",
        cases=_small_designs,
        right=lambda x, n_steps: np.kron(x, np.eye(n_steps)),
        mistakes=[
            Mistake(
                _by_step_first,
                "That is the same model, with all of step 1's effects first. In the example, "
                "a property's steps are side by side.",
            ),
            Mistake(
                lambda x, n_steps: np.kron(x, np.eye(n_steps)[[0] * n_steps]),
                "Every step uses the same column, so it gets the same effect. "
                "The column must depend on `m` too.",
            ),
            Mistake(
                lambda x, n_steps: _padded(x.repeat(n_steps, axis=0), n_steps),
                "Both steps share each property's column, as in the LRSM, and the other columns "
                "are empty. Each step needs a column of its own.",
            ),
        ],
        hint="Each of the `i` earlier items has taken `n_steps` rows. Columns go likewise.",
        solution="""
Each entry of `x` becomes a small diagonal block. NumPy can do it in one call,
`np.kron(x, np.eye(n_steps))`.

```python
def design(x, n_steps):
    n_items, n_predictors = x.shape
    w = np.zeros((n_items * n_steps, n_predictors * n_steps))
    for i in range(n_items):
        for k in range(n_predictors):
            for m in range(n_steps):
                row = i * n_steps + m
                column = k * n_steps + m
                w[row, column] = x[i, k]
    return w
```
""",
    ),
    "new_step": Number(
        prompt="The difficulty of the step from ‘perhaps’ to ‘yes’, to two decimals",
        right=lambda: _twin_steps()[1],
        within=0.02,
        mistakes=[
            Mistake(lambda: _twin_steps()[0], "That is the step from *no* to *perhaps*."),
            Mistake(
                lambda: _twin_steps()[1] - _on_step_2("Intercept"),
                "That is the distance from the reference item. Add that item's own difficulty.",
            ),
            Mistake(
                lambda: _twin_steps().sum(),
                "You added both steps. Step 2's effects are complete in themselves, "
                "and not increments on step 1's.",
            ),
            Mistake(
                lambda: _twin_steps()[1] - _on_step_2("Other"),
                "You left out the situation. The reference level is being to blame yourself.",
            ),
            Mistake(
                lambda: _twin_steps()[1] - _on_step_2("Do"),
                "You left out the mode. The reference level is wanting.",
            ),
        ],
        hint="Use one column of `omega`. Start at its intercept, and add each effect that applies.",
        solution="""
The LPCM gives the same steps to every item with these properties, written or not.

```python
omega.loc[["Intercept", "Do", "Other", "Scold"], 2].sum()
```
""",
    ),
    "difference": Number(
        prompt="The standard error of the difference, to three decimals",
        right=lambda: _curse_error(-1, 1),
        within=0.002,
        mistakes=[
            Mistake(
                lambda: np.hypot(_curse_error(1, 0), _curse_error(0, 1)),
                "That would be right for independent estimates. These two have a covariance.",
            ),
            Mistake(
                lambda: _curse_error(1, 1),
                "That is the standard error of their sum. Mind the sign of the covariance term.",
            ),
            Mistake(
                lambda: _curse_error(1, 0) + _curse_error(0, 1),
                "You added the standard errors. It is variances that add.",
            ),
            Mistake(lambda: _curse_error(-1, 1) ** 2, "That is the variance. One step remains."),
        ],
        hint="Var(b − a) = Var(a) + Var(b) − 2 Cov(a, b).",
        solution="""
A negative covariance makes a difference *less* certain than the two standard errors suggest.

```python
weights = np.array([-1, 1])
np.sqrt(weights @ covariance.to_numpy() @ weights)
```
""",
    ),
    "free_one": Task(
        prompt="Cross with step the one property that gains most, then press Check.",
        read=lambda study: study.fit.deviance,
        right=lambda: _freed_deviances()[0],
        mistakes=[
            Mistake(lambda: aggression("lrsm").deviance, "Nothing is crossed with `step` yet."),
            Mistake(lambda: _freed_deviances()[1], "That helps, but another helps far more."),
            Mistake(
                lambda: _freed_deviances()[2],
                "This property matters, but about equally on both steps. Try another.",
            ),
            Mistake(
                lambda: aggression("lpcm").deviance,
                "You have freed all three, which is the LPCM. Take out all but one, with ✕.",
            ),
        ],
        hint="In the plot of section 3, whose two points are farthest apart?",
        solution="""
It is `behavior`. It costs two parameters, one for *Curse* and one for *Scold*.

```python
study.formula = formula + " + behavior:step"
```
""",
    ),
    "hedging": Choice(
        prompt="What is the MFRM's effect γ of Do?",
        options=["About −0.6.", "About zero.", "About +0.6."],
        right=_location_effect_of_hedging,
        reason="γ is the effect on the mean of an item's steps.",
        mistakes=[
            Mistake("About −0.6.", "That is the effect on step 1. What does the MFRM explain?"),
            Mistake("About +0.6.", "That is the effect on step 2, and γ is not about one step."),
            Mistake(
                "γ follows the step that most students reach.",
                "The LRSM's single effect is pulled that way. In the MFRM the deviations are "
                "free, so there is no such compromise to make.",
            ),
            Mistake(
                "The mode makes no difference to these answers.",
                "It makes a large one: *Do* items get many more answers of *perhaps*.",
            ),
        ],
        hint="A *Want* item has steps at 0 and 1. Work out a *Do* item's steps, and then the "
        "location of each item.",
        solution="""
Steps at 0 and 1 and steps at −0.6 and 1.6 have the same midpoint. The whole effect lies in the
deviations, which the MFRM estimates but does not explain.
""",
    ),
}


def _scores(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    tasks = science_tasks()
    name = list(TASK_LEVELS)[rng.integers(len(TASK_LEVELS))]
    widened = (tasks[[name]] == TASK_LEVELS[name][-1]).to_numpy()
    half_gaps = rng.uniform(0.1, 0.4) + widened * rng.uniform(0.3, 0.6)
    steps = task_locations(rng) + half_gaps * [-1, 1]
    return simulate(steps=steps, items=tasks, n_persons=700, seed=rng)


def _sum_of_effects(data: Responses, weights: dict[tuple[str, int], int], figure: str) -> float:
    return fit(data, "lpcm", TASK_FORMULA).contrast(weights)[figure]


def _deviance(data: Responses, freed: str) -> float:
    return fit(data, "lrsm", f"{TASK_FORMULA} + {freed}:step").deviance


HOMEWORK = Homework(
    story=TASK_STORY + "Fit the LPCM with the three main effects and no item residuals. "
    "Give numbers to two decimals.",
    simulate=_scores,
    questions={
        "effect": Question(
            "By how many logits does an Open task make a score of 2 rather than 1 harder?",
            lambda data: _sum_of_effects(data, {("Open", 2): 1}, "estimate"),
        ),
        "step": Question(
            "At what θ are scores of 0 and 1 equally likely on a Novel, Guided, Predict task?",
            lambda data: _sum_of_effects(
                data, {("Intercept", 1): 1, ("Novel", 1): 1, ("Predict", 1): 1}, "estimate"
            ),
        ),
        "difference": Question(
            "What is z for the effect of Novel on step 2, less its effect on step 1?",
            lambda data: _sum_of_effects(data, {("Novel", 2): 1, ("Novel", 1): -1}, "z"),
            within=0.1,
        ),
        "test": Question(
            "By how much is the LPCM's deviance below that of the LRSM with the same formula?",
            lambda data: (
                fit(data, "lrsm", TASK_FORMULA).deviance - fit(data, "lpcm", TASK_FORMULA).deviance
            ),
            within=0.1,
        ),
        "freed": Question(
            "Only one property truly acts differently on the two steps. Which?",
            lambda data: min(TASK_LEVELS, key=lambda name: _deviance(data, name)),
            options=list(TASK_LEVELS),
        ),
    },
)
