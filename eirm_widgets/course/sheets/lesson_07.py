"""Lesson 07: the LPCM, and freeing one property by step."""

from functools import cache

import numpy as np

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
from eirm_widgets.course.sheets.real_fits import FORMULA, aggression, step_table
from eirm_widgets.course.sheets.science_tasks import (
    TASK_FORMULA,
    TASK_LEVELS,
    TASK_STORY,
    science_tasks,
    task_locations,
)
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit

#: A bundled item with the same properties as the new one that the lesson asks about.
SAME_DESIGN = "S1DoScold"


def _yes_after_an_easier_first_step() -> str:
    before, after = (
        category_probabilities(np.array([first, 1.0]), np.zeros(1))[0, 2] for first in (0, -2)
    )
    return "It rises." if after > before else "It falls." if after < before else "It stays put."


def _small_designs() -> list[tuple[np.ndarray, int]]:
    # In each case the items, the predictors and the steps all differ in number.
    return [(np.arange(1, 7).reshape(2, 3), 4), (np.arange(1, 7).reshape(3, 2), 5)]


def _filled(x: np.ndarray, n_steps: int, rows_apart: int, columns_apart: int) -> np.ndarray:
    """The design of a student who spaces the items' rows and the predictors' columns so."""
    w = np.zeros(np.multiply(x.shape, n_steps))
    for i, k, m in np.ndindex(*x.shape, n_steps):
        w[i * rows_apart + m, k * columns_apart + m] = x[i, k]
    return w


def _by_step_first(x: np.ndarray, n_steps: int) -> np.ndarray:
    return np.hstack([np.kron(x, at_step[:, None]) for at_step in np.eye(n_steps)])


def _padded(shared: np.ndarray, n_steps: int) -> np.ndarray:
    return np.pad(shared, [(0, 0), (0, shared.shape[1] * (n_steps - 1))])


def _new_steps() -> np.ndarray:
    return step_table(aggression("lpcm")).T[SAME_DESIGN].to_numpy()


def _on_step_2(level: str) -> float:
    return aggression("lpcm").contrast({(level, 2): 1})["estimate"]


def _curse_error(first: int, second: int) -> float:
    return aggression("lpcm").contrast({("Curse", 1): first, ("Curse", 2): second})["se"]


def _freed_deviances() -> list[float]:
    names = ("mode", "situation", "behavior")
    return sorted(aggression("lrsm", f"{name}:step").deviance for name in names)


@cache
def _mfrm_must_fit_better() -> str:
    data = aggression("pcm").data
    top = np.where(data.items["scene"].isin(["Bus", "Store"]), 1, 2)
    mixed = Responses(data.answers.clip(upper=list(top)), data.items.assign(max_score=top))
    lpcm, mfrm = (fit(mixed, model, FORMULA).deviance for model in ("lpcm", "mfrm"))
    return "No, it need not." if lpcm < mfrm else "Yes, it must."


@cache
def _location_effect_of_hedging() -> str:
    items = aggression("pcm").data.items
    steps = [[-0.6, 1.6] if mode == "Do" else [0, 1] for mode in items["mode"]]
    hedgers = simulate(steps=steps, items=items, n_persons=10_000, seed=1)
    effect = fit(hedgers, "mfrm", "mode").contrast({"Do": 1})["estimate"]
    return {-1: "About −0.6.", 0: "About zero.", 1: "About +0.6."}[round(effect / 0.6)]


EXERCISES = {
    "went": Prediction(
        prompt="Which answers became more common?",
        options=["Only perhaps.", "Only yes.", "Both."],
        explanation="""
Both did. But look in the table below at the ratios of neighbouring answers, which are what steps
are about. With *curse* in place of *shout*, the first ratio is 4.4 times as large, and the second
only 1.3 times. The word seems to act mostly on the first step.
""",
    ),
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
        explanation="""
At θ = 0 the chance of *yes* goes from 0.16 to 0.24. The second step fixes only the *ratio* of *yes*
to *perhaps*, so those two curves still cross at δ₂. Whatever *no* loses, they share in that ratio.
An effect on a step is always about two neighbouring categories. It is not an effect on "scoring at
least 2", nor on one category alone.
""",
    ),
    "design": Code(
        prompt="The LPCM's design matrix",
        cases=_small_designs,
        right=lambda x, n_steps: np.kron(x, np.eye(n_steps)),
        mistakes=[
            Mistake(
                lambda x, n_steps: _filled(x, n_steps, x.shape[0], n_steps),
                "`row` uses the number of items. How many rows does one earlier item take?",
            ),
            Mistake(
                lambda x, n_steps: _filled(x, n_steps, x.shape[1], n_steps),
                "`row` uses the number of predictors. How many rows does one earlier item take?",
            ),
            Mistake(
                lambda x, n_steps: _filled(x, n_steps, n_steps, x.shape[1]),
                "`column` uses the number of predictors. How many columns does each one take?",
            ),
            Mistake(
                lambda x, n_steps: _filled(x, n_steps, 2, 2),
                "That works only for items with two steps, as in the example.",
            ),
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
        right=lambda: _new_steps()[1],
        within=0.02,
        mistakes=[
            Mistake(lambda: _new_steps()[0], "That is the step from *no* to *perhaps*."),
            Mistake(
                lambda: _new_steps()[1] - _on_step_2("Intercept"),
                "That is the distance from the reference item. Add that item's own difficulty.",
            ),
            Mistake(
                lambda: _new_steps().sum(),
                "You added both steps. Step 2's effects are complete in themselves, "
                "and not increments on step 1's.",
            ),
            Mistake(
                lambda: _new_steps()[1] - _on_step_2("Other"),
                "You left out the situation. The reference level is being to blame yourself.",
            ),
            Mistake(
                lambda: _new_steps()[1] - _on_step_2("Do"),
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
        explanation="""
The covariance is negative because both steps depend on the same *perhaps* answers. If chance gives
a few too many of those, the first step looks easier and the second harder.

The difference itself has a plain meaning. It is how far the property pulls the two steps apart, and
so how much room it makes for *perhaps*. Cursing opens the gap by 0.75 logits, over five standard
errors: it is something that many students can half admit to.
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
It is `behavior`. It adds two parameters, one for *Curse* and one for *Scold*.

```python
study.formula = formula + " + behavior:step"
```
""",
        explanation="""
In such a fit, the property's main effect is its effect on step 1, and its interaction is what step
2 adds. Freeing `behavior` gains 31.2 of the 40.3 points of deviance that lie between the LRSM and
the LPCM, for half of the extra parameters.

The table below has the other differences too. Another's fault narrows the gap by 0.27. For doing
against wanting, there is no clear difference.
""",
    ),
    "fit_theory": FitIt(
        prompt="Your colleague's model",
        right=lambda: aggression("lrsm", "situation:step + behavior:step"),
        mistakes=[
            Mistake(
                lambda: aggression("lpcm"),
                "In the LPCM every property differs by step, `mode` too. Start from the model "
                "in which none does.",
            ),
            Mistake(
                lambda: aggression("lrsm", "behavior:step"),
                "Only one property is freed. Her theory frees two.",
            ),
            Mistake(
                lambda: aggression("lrsm"),
                "Here every property acts equally on both steps. Cross two of them with `step`.",
            ),
        ],
        hint="Keep the three main effects, and add a term of the form `property:step` for "
        "each property that is freed.",
        solution="""
```python
theory = ew.fit(data, "lrsm", formula + " + situation:step + behavior:step")
```
""",
        explanation="""
Her model has one parameter fewer than the LPCM, and is nested in it. `ew.compare(theory,
lpcm).tests` gives χ²(1) = 2.8, *p* = .10. That is the LR form of the Wald test for *Do* in the
table of differences. The data do not contradict her, which is less than showing that the two
effects are equal.
""",
    ),
    "mixed_formats": Choice(
        prompt="Must the MFRM have the lower deviance?",
        options=["Yes, it must.", "No, it need not."],
        right=_mfrm_must_fit_better,
        reason="In the LPCM, a property can move the locations of the two formats differently.",
        mistakes=[
            Mistake(
                "Yes, it must.",
                "That needs the MFRM to copy any LPCM. What is the LPCM's location for an "
                "item with only one step?",
            ),
            Mistake(
                "A model with more parameters always has the lower deviance.",
                "That holds only if the smaller model is a special case of the larger.",
            ),
            Mistake(
                "Deviances cannot be compared when items differ in format.",
                "They can, as both models are fitted to the same answers.",
            ),
        ],
        hint="A location is the mean of an item's steps. Write the LPCM's location for an "
        "item with one step, and for an item with two. Can one γ give both?",
        solution="""
In the LPCM, a property adds ω₁ to the location of a dichotomous item, and (ω₁ + ω₂) / 2 to that of
an item with two steps. The MFRM has one γ for both, so it cannot copy the LPCM.
""",
        explanation="""
In the first table below, the LPCM's deviance is lower by 84.9, with 7 fewer parameters. A nested
model could never do that. So **the LPCM is nested in the MFRM when all items have the same number
of categories**, and not in general.

With mixed formats there is no LR test between the two, and the second table has no row for that
pair. Compare them by AIC or BIC. Both are still nested in the PCM.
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
                "γ follows the step that most answers bear on.",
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
        explanation="""
The MFRM is not wrong. It fits these answers well, because its free deviations take up the extra
answers of *perhaps*. But a reader of its table would conclude that `mode` does not matter. No
effect on the location is not the same as no effect.
""",
    ),
    "false_alarms": Prediction(
        prompt="At the 5% level, what share of them will find a difference?",
        options=["About 5%.", "About 20%.", "About half."],
        then="Press Run. Then tick the LPCM with item residuals and run again. Then open "
        "the explanation.",
        explanation="""
With the plain LPCM about half of them do, where there should be 5%. Each has found something true
of her own items: the gaps of those with the property happen to be a little wider or narrower than
those of the others. She has then credited it to the property. Asking more students makes that
worse. With item residuals, the false alarms fall to about 5%.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "Step 1 compares *perhaps* with *no*, and step 2 compares *yes* with *perhaps*.",
                wrong=False,
                why="A reader needs this to interpret any ω.",
            ),
            Sentence(
                "The effect of cursing on step 2 was −0.93, so cursing raised the log odds of "
                "*yes* against all other answers by 0.93.",
                wrong=True,
                why="An effect on a step is about two neighbours: *yes* against *perhaps*.",
            ),
            Sentence(
                "The effect of mode was significant on both steps, which shows that it "
                "differs by step.",
                wrong=True,
                why="Two effects can both differ from 0 and be equal. Their difference gave "
                "*p* = .10.",
            ),
            Sentence(
                "Cursing eased step 1 more than step 2, by 0.75 logits (*p* < .001).",
                wrong=False,
                why="It tests the difference itself.",
            ),
            Sentence(
                "As the LPCM is nested in the MFRM for any test, we also used an LR test "
                "between them on the version with mixed formats.",
                wrong=True,
                why="With unequal numbers of categories the two are not nested.",
            ),
        ],
        hint="Three sentences are wrong. Look again at exercises 1, 4 and 7.",
        explanation="""
Here is a version that you could publish.

> We fitted a step difficulty explanatory linear partial credit model (Kim & Wilson, 2020) by
marginal maximum likelihood, with mode, situation and behaviour as properties (reference levels:
want, self to blame, shout). Step 1 compares *perhaps* with *no*, step 2 compares *yes* with
*perhaps*, and positive effects make a step harder. The deviance was 12846.3, with 11 parameters (σ²
= 0.88). The model fitted better than one with equal effects on both steps, χ²(4) = 40.3, *p* <
.001. Cursing, compared with shouting, eased step 1 (ω = −1.68, SE = 0.08) more than step 2 (ω =
−0.93, SE = 0.10). The difference was 0.75 (SE = 0.14), and 0.59 (SE = 0.15) with random item
residuals. The effect of mode did not clearly differ by step (*p* = .10).
""",
    ),
}


_NOVEL_BY_STEP = {("Novel", 2): 1, ("Novel", 1): -1}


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


def _differing_by_step(data: Responses) -> str:
    return min(TASK_LEVELS, key=lambda name: _deviance(data, name))


def _model_answer(data: Responses) -> str:
    name = _differing_by_step(data)
    reference, *_, level = TASK_LEVELS[name]
    lpcm = fit(data, "lpcm", TASK_FORMULA)
    first, second = (lpcm.contrast({(level, step): 1})["estimate"] for step in (1, 2))
    gap = lpcm.contrast({(level, 2): 1, (level, 1): -1})
    return (
        f"The property is `{name}`. Against {reference}, {level} changes the difficulty of a score "
        f"of 1 rather than 0 by {first:+z.2f} logits, and of 2 rather than 1 by {second:+z.2f}. "
        f"The difference is {gap['estimate']:z.2f} (SE = {gap['se']:.2f}). So the steps of such "
        "tasks lie farther apart, which leaves more room for a score of 1."
    )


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
        "lower_limit": Question(
            "Take the effect of Novel on step 2, less its effect on step 1. What is the lower "
            "limit of the 95% interval of that difference?",
            lambda data: _sum_of_effects(data, _NOVEL_BY_STEP, "lower"),
            within=0.03,
            replaces=(
                "difference",
                Question(
                    "What is z for the effect of Novel on step 2, less its effect on step 1?",
                    lambda data: _sum_of_effects(data, _NOVEL_BY_STEP, "z"),
                    within=0.3,
                ),
            ),
        ),
        "test": Question(
            "By how much is the LPCM's deviance below that of the LRSM with the same formula?",
            lambda data: (
                fit(data, "lrsm", TASK_FORMULA).deviance - fit(data, "lpcm", TASK_FORMULA).deviance
            ),
            within=0.15,
        ),
        "freed": Question(
            "Only one property truly acts differently on the two steps. Which?",
            _differing_by_step,
            options=list(TASK_LEVELS),
        ),
    },
    interpretation=Interpretation(
        "Describe, in three or four sentences, how the property of the last question "
        "acts on the two steps, and what that means for the scores.",
        _model_answer,
        rubric=[
            "Gives the effect on each step, and names the two scores that each step compares.",
            "Gives the difference with its own standard error or test.",
            "Says that wider steps leave more room for the middle score.",
        ],
    ),
)
