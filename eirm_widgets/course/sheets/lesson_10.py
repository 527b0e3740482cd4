"""Lesson 10: predicting items that nobody has written."""

from functools import cache, lru_cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from eirm_widgets.analysis.planning.item_design import design_item
from eirm_widgets.analysis.published.model import load_model
from eirm_widgets.analysis.qmatrix.cross_validation import cross_validate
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
from eirm_widgets.course.sheets.real_fits import FORMULA
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

_RICHER = "mode * behavior + situation"
GOAL = 0.33


def _carbon(step: int, **properties: str) -> float:
    design = {"process": "PS", "progress": "MS", "format": "MC"} | properties
    return load_model("carbon_cycle", "lpcm").prediction(design).difficulties[step - 1]


@cache
def _lltm() -> Fit:
    return fit(load_dataset("verbal_aggression").dichotomize(), "lltm", FORMULA)


@cache
def _with_residuals(formula: str) -> Fit:
    return fit(_lltm().data, "lltm", formula, item_residuals=True)


def _how_many_inside() -> str:
    lltm = _lltm()
    gaps = fit(lltm.data, "rasch").step_difficulties - lltm.step_difficulties
    inside = np.sum(np.abs(gaps) < 1.96 * lltm.step_errors)
    return "All 24." if inside == 24 else "About 23." if inside > 20 else "Far fewer than 23."


def _error_cases() -> list[tuple[np.ndarray, np.ndarray, float]]:
    rows, covariance = _lltm().design.to_numpy(), _lltm().with_residuals.covariance.to_numpy()
    return [
        (rows[0], covariance, 0.16),
        (rows[7], covariance, 0.3),
        (rows[20, :3], covariance[:3, :3], 0.05),
    ]


@cache
def _effect_of_more_persons() -> str:
    items, steps = _lltm().data.items, _lltm().step_difficulties
    steps += np.random.default_rng(1).normal(0, 0.4, len(steps))
    few, many = (
        fit(simulate(steps=steps, items=items, n_persons=n, seed=1), "lltm", FORMULA).predict(items)
        for n in (300, 10_000)
    )
    ratio = many["se"].mean() / few["se"].mean()
    return "Very little." if ratio > 0.7 else "Halve it." if ratio > 0.3 else "Cut it to a sixth."


def _progress_to_goal(study: Any) -> str:
    if study.model != "lpcm":
        return "other model"
    validation = cross_validate(study.fit)
    if validation.unpredictable:
        return "partial"
    if validation.rmse < GOAL:
        return "goal met"
    return "overfitted" if study.fit.n_params > 11 else "too plain"


EXERCISES = {
    "twins": Prediction(
        prompt="Of 316 people, the shares who say no to the two items will differ by…",
        options=["under 5 points.", "5 to 10 points.", "over 10 points."],
        explanation="""
By 17 points: 54% would not curse at the store, and only 37% would not at the telephone. The same
people answered both, so the difference lies in the items.
""",
    ),
    "sum": Number(
        prompt="The second step of a PS, MS, MC item, to two decimals",
        right=lambda: _carbon(2),
        within=0.005,
        mistakes=[
            Mistake(
                lambda: _carbon(2) - _carbon(2, process="DB", progress="MA", format="YN"),
                "That is how it differs from the reference item. What is that item's own step?",
            ),
            Mistake(lambda: _carbon(1), "That is the first step. Each step has its own column."),
            Mistake(
                lambda: _carbon(1) + _carbon(2),
                "You added both columns. A step compares two adjacent levels, and has its own "
                "column of effects.",
            ),
            Mistake(lambda: _carbon(2, format="YN"), "That is a yes-or-no item. Add the format."),
            Mistake(lambda: _carbon(2, progress="MA"), "Nearly. Even a tiny effect counts: MS."),
        ],
        hint="Use one column of the table, and four of its rows.",
        solution="""
Add the intercept and the three effects, all from the column for step 2.

```python
omega.loc[["Intercept", "PS", "MS", "MC"], 2].sum()
```
""",
    ),
    "large_scale": Prediction(
        prompt="Look at the row for LS. If `progress` changes from MA to LS, the share at the "
        "top level will…",
        options=["rise a lot.", "stay about the same.", "fall a lot."],
        then="Try it below. Then set `format` to MC as well. Last, type 0 beside **Aim at a "
        "difficulty of**, and click the nearest design. Then open the explanation.",
        explanation="""
LS takes 4.16 logits off the first step, so hardly anyone stays at level 1. It makes the second step
*harder*, yet the share at the top stays at 9%, because a step only sets the *ratio* of two adjacent
levels. The top is now smaller relative to the middle, but the middle has grown. The share of each
level depends on all the steps. The model does not say that a student passes one step and then tries
the next: that is the *sequential* model, which is another one.

With MC you got a warning. All that we know of LS comes from one item, which was yes-or-no. The sum
assumes that the effects add up just the same in a combination that nobody has tried. That is an
**extrapolation**.
""",
    ),
    "inside": Choice(
        prompt="How many of the 24 Rasch difficulties lie inside their LLTM intervals?",
        options=["All 24.", "About 23.", "Far fewer than 23."],
        right=_how_many_inside,
        reason="The standard error leaves out how items of one design differ.",
        mistakes=[
            Mistake("All 24.", "The twins share one interval. Were they as close as it is narrow?"),
            Mistake(
                "About 23.",
                "That is what 95% promises if the model holds. What does the LLTM assume of twins, "
                "and what did you see?",
            ),
            Mistake(
                "A 95% interval holds 95% of the items.",
                "This one is for the sum of the effects, which is not any one item.",
            ),
            Mistake(
                "The model was fitted to these very items.",
                "It was, but five effects cannot follow 24 difficulties.",
            ),
            Mistake(
                "316 persons are too few for the normal approximation.",
                "They are plenty. More persons would make these intervals miss more often.",
            ),
        ],
        hint="Think of the twins. Could both lie in one short interval?",
        solution="The interval says where the *average* item of a design lies, at best.",
        explanation="""
Far fewer, although these are the very items that the model was fitted to. The Rasch estimates have
errors of their own, but at about 0.16 those explain only part of this scatter. The LLTM *assumes*
that the properties explain everything, so its standard error allows only for having drawn these
persons and not others. It leaves out that a store is not a telephone.
""",
    ),
    "error": Code(
        prompt="The standard error of a prediction for one new item",
        cases=_error_cases,
        right=lambda x, covariance, variance: np.sqrt(x @ covariance @ x + variance),
        mistakes=[
            Mistake(
                lambda x, covariance, _: np.sqrt(x @ covariance @ x),
                "That is the error for the average item of this design. What of its own ε?",
            ),
            Mistake(
                lambda x, covariance, variance: x @ covariance @ x + variance,
                "That is the variance. A standard error is in logits.",
            ),
            Mistake(
                lambda x, covariance, variance: np.sqrt(x @ covariance @ x) + np.sqrt(variance),
                "You added standard deviations. Independent errors partly cancel: add variances.",
            ),
            Mistake(
                lambda x, covariance, variance: np.sqrt(x @ covariance @ x + variance**2),
                "`residual_variance` is a variance already. Do not square it.",
            ),
        ],
        hint="Both parts are variances. Combine them first, and take the root last.",
        solution="""
```python
def prediction_error(x, covariance, residual_variance):
    of_the_effects = x @ covariance @ x
    return np.sqrt(of_the_effects + residual_variance)
```
""",
        explanation="""
Below, the two routes agree. The margin is 0.92 logits, about five times that of the confidence
interval. And yet the properties explain 88% of the variance among the items. *Explaining most of it
is not the same as predicting closely.*
""",
    ),
    "fit_interaction": FitIt(
        prompt="Your colleague's model",
        right=lambda: _with_residuals(_RICHER),
        mistakes=[
            Mistake(
                lambda: _with_residuals(FORMULA),
                "Here the effect of Do is still the same for every behaviour. Add an interaction.",
            ),
            Mistake(
                lambda: fit(_lltm().data, "lltm", _RICHER),
                "The formula is right. Now allow for what it does not explain.",
            ),
            Mistake(
                lambda: _with_residuals("mode * behavior"),
                "The interaction is right, but one of the three properties is gone.",
            ),
            Mistake(
                lambda: _with_residuals("mode * situation * behavior"),
                "That has every interaction. Your colleague asks for one.",
            ),
        ],
        hint="In a formula, `a * b` means `a + b + a:b`.",
        solution="""
```python
richer = ew.fit(binary, "lltm", "mode * behavior + situation", item_residuals=True)
```
""",
        explanation="""
Run `richer.predict(new_item)`. The margin falls only from 0.92 to 0.90 logits. The interaction
leaves a little less unexplained, but there are two more effects to estimate from the same 24 items.
""",
    ),
    "switch": Prediction(
        prompt="With item residuals, the new item's predicted steps will…",
        options=["move by a logit or more.", "move very little."],
        then="Tick **Item residuals** below, and watch the deviance as well. Compare the "
        "intervals with the twins' own steps, which head the list of similar items. Then "
        "open the explanation.",
        explanation="""
The deviance falls by 112 for three more parameters, so the residuals are real. Yet the steps move
by about 0.1 logits at most, and the bands hardly change, since they allowed for residuals all
along. Residuals do not tell you more about a new item. They tell you how much you do not know:
between 33% and 67% of people will say "no" to it, a range that holds both twins. (In code,
`ew.design_item(study.fit, new_item)` gives all that the designer shows.)
""",
    ),
    "more_persons": Choice(
        prompt="What does going from 300 to 10,000 persons do to the prediction interval's width?",
        options=["Very little.", "Halve it.", "Cut it to a sixth."],
        right=_effect_of_more_persons,
        reason="Both parts of the error come mostly from the items' residuals.",
        mistakes=[
            Mistake(
                "Halve it.",
                "Put in the numbers: if the effects were known exactly, how much would be left?",
            ),
            Mistake(
                "Cut it to a sixth.",
                "That is the square-root law, and the confidence interval obeys it. "
                "Does the new item's own ε depend on how many answered the old items?",
            ),
            Mistake(
                "Errors fall with the square root of the number of persons.",
                "Only the errors that come from sampling persons do.",
            ),
            Mistake(
                "More persons make the residual variance smaller.",
                "They measure it better. It belongs to the items, and stays what it is.",
            ),
        ],
        hint="Go through the two parts of the error. Which of them counts persons?",
        solution="Even with the old items' difficulties known exactly, this is a regression on "
        "24 cases, predicting a 25th.",
        explanation="""
The prediction interval holds about 95% of the new items both times, and stays about as wide. The
confidence interval misses *more* often with more persons. It closes in on a sum of effects, which
no single item equals.
""",
    ),
    "new_writer": Prediction(
        prompt="What share of the new writer's items will the 95% prediction interval miss?",
        options=["About 5%.", "About 15%.", "About 40%."],
        then="In the simulator, set the shift to 0.8 and run. Then open the explanation.",
        explanation="""
About 40%, and the interval is no wider than before. Nothing in the old answers could have warned
you. When the writers, the template or the population change, pilot some items again.
""",
    ),
    "better": Task(
        prompt=f"Bring the cross-validated RMS error under {GOAL}, then press Check.",
        read=_progress_to_goal,
        right=lambda: "goal met",
        mistakes=[
            Mistake(
                lambda: "too plain",
                "Not yet. These properties leave something out. Is one still unused?",
            ),
            Mistake(
                lambda: "overfitted",
                "This has more parameters than the first formula, and still misses the goal. "
                "Look for a better property, with fewer interactions.",
            ),
            Mistake(
                lambda: "partial",
                "This formula cannot predict some items at all, so its error does not count.",
            ),
            Mistake(lambda: "other model", "Keep to the LPCM, and change only the formula."),
        ],
        hint="What tells the twins apart? That property is nested in another, which must go out.",
        solution="""
Switch `situation` out and `scene` in. The four scenes say all that `situation` does, and also tell
the store from the telephone. But the model can then only predict items about those scenes.

```python
search.formula = "mode + scene + behavior"
```
""",
        explanation="""
With every interaction, the deviance falls by 55 and even AIC prefers the larger model, but the
error *rises* to 0.57. There are then 12 effects at each step for 24 items, so each hidden item is
predicted from its twin alone. AIC asks how well a model will do for new *persons* on these items.
That is a different question.

Be wary of your best formula, too. You chose it by its cross-validated error, so that error is now a
little too low. And ask whether it could predict the keys in the car. To test the first formula on a
new *scene*, we hide a whole scene. The error is then 0.54 logits, against 0.41 for a new item in a
known scene. With only four scenes the figure is rough, but the rule is general: **leave out
whatever it is that will be new.**
""",
    ),
    "power": Prediction(
        prompt="Which raises the power more?",
        options=["Ten times the persons.", "Three times the items."],
        explanation="""
Ten times the persons barely moves the standard error, while three times the items cuts it by 40%
and about doubles the power. However many people answer, 12 Do items are compared with 12 Want
items, and their residuals leave a standard error of 0.4 × √(1/12 + 1/12) = 0.16.

We simulated each plan only 40 times, so its power is good to about ±0.15, and the first two rows
differ mostly by chance. For a real plan use several hundred, here or in the form that
`ew.PilotPlanner(study)` shows.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "For a new Do, Self, Curse item, the LPCM predicts a first step of 0.28 (95% "
                "prediction interval −0.44 to 1.01).",
                wrong=False,
                why="The interval includes the new item's own residual.",
            ),
            Sentence(
                "With ten times the persons, that interval would be about a third as wide.",
                wrong=True,
                why="Its width comes mostly from the item residuals, which more persons do not "
                "reduce.",
            ),
            Sentence(
                "In leave-one-item-out cross-validation, the RMS error was 0.41 logits.",
                wrong=False,
                why="Each item was predicted from the other 23.",
            ),
            Sentence(
                "The properties explained 88% of the variance among items, so new items need no "
                "pilot study.",
                wrong=True,
                why="A large share explained still leaves intervals of about 1.5 logits.",
            ),
            Sentence(
                "The predictions apply to items written to the same template.",
                wrong=False,
                why="No interval covers items that differ in ways that the properties do not "
                "record.",
            ),
            Sentence(
                "The model with all interactions had the lower AIC, so it will predict new "
                "items better.",
                wrong=True,
                why="AIC is about new persons. That model's error on hidden items was larger.",
            ),
        ],
        hint="Three sentences are wrong. Exercises 3, 5 and 6 each bear on one of them.",
        explanation="""
Here is a version that you could publish.

> We fitted a linear partial credit model with mode, situation and behaviour as item properties to
the answers of 316 persons to 24 items. For a new Do, Self, Curse item, it predicts steps of 0.28
(95% prediction interval −0.44 to 1.01) and 1.19 (0.48 to 1.91). The intervals include the
uncertainty of the effects and the item's own residual. Both come from a second fit, with correlated
random residuals for the two steps, in which the properties explained 88% of the variance among
items. In leave-one-item-out cross-validation, predicted steps correlated 0.89 with the partial
credit estimates (RMS error 0.41 logits), and 92% of the estimates lay within their intervals. The
error was 0.54 logits when whole scenes were left out. The formula was fixed in advance. The
predictions apply to items written to the same template.
""",
    ),
}

_BANK_FORMULA = "operation + format + digits"
_NEW = {"operation": "divide", "format": "story", "digits": 3}


def _bank(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    designs = list(product(["add", "multiply", "divide"], ["bare", "story"], [1, 2, 3, 4, 5]))
    items = pd.DataFrame(designs, columns=list(_NEW))
    items = items[(items != pd.Series(_NEW)).any(axis=1)]
    items = items.set_axis([f"Q{n}" for n in range(1, len(items) + 1)])
    operation = dict(
        zip(["add", "multiply", "divide"], np.sort(rng.uniform(-1, 1, 3)), strict=True)
    )
    beta = (
        items["operation"].map(operation)
        + rng.uniform(0.2, 0.9) * (items["format"] == "story")
        + rng.uniform(0.2, 0.5) * (items["digits"] - 3)
        + rng.normal(0, rng.uniform(0.25, 0.6), len(items))
    )
    return simulate(steps=beta, items=items, n_persons=600, seed=rng)


@lru_cache(maxsize=1)
def _bank_fit(data: Responses) -> Fit:
    return fit(data, "lltm", _BANK_FORMULA, item_residuals=True)


def _model_answer(data: Responses) -> str:
    new = _bank_fit(data).predict(_NEW).iloc[0]
    return (
        f"The predicted difficulty is {new['difficulty']:z.2f}, with a 95% prediction interval "
        f"from {new['lower']:z.2f} to {new['upper']:z.2f}. "
        f"The margin of {new['upper'] - new['difficulty']:z.2f} logits is to be compared with the "
        "0.25 that the editor needs. "
        "Most of it is the new item's own residual, which more answers to the old items cannot "
        "reduce. To know the item more closely, pilot it."
    )


HOMEWORK = Homework(
    story="These are simulated answers of 600 pupils to 29 arithmetic items. Fit the LLTM with "
    f"`{_BANK_FORMULA}` and item residuals. One design was never written: a `divide` item, as a "
    "`story`, with 3 digits. Give numbers to two decimals.",
    simulate=_bank,
    questions={
        "difficulty": Question(
            "What is the predicted difficulty of that item?",
            lambda data: design_item(_bank_fit(data), _NEW).difficulty,
        ),
        "upper": Question(
            "What is the upper end of its 95% prediction interval?",
            lambda data: design_item(_bank_fit(data), _NEW).steps["upper"][0],
        ),
        "share": Question(
            "What share of such pupils do you expect to solve it? (See `ew.design_item`.)",
            lambda data: design_item(_bank_fit(data), _NEW).shares["share"][1],
            within=0.01,
        ),
        "inflation": Question(
            "How many times larger is the standard error of `story` with residuals than without?",
            lambda data: (
                _bank_fit(data).contrast({"story": 1})["se"]
                / fit(data, "lltm", _BANK_FORMULA).contrast({"story": 1})["se"]
            ),
            within=0.15,
        ),
        "error": Question(
            "What is the RMS error in leave-one-item-out cross-validation?",
            lambda data: cross_validate(_bank_fit(data)).rmse,
        ),
    },
    interpretation=Interpretation(
        "The test's editor will use the new item without a pilot if its difficulty is known to "
        "within 0.25 logits, and offers to test 6,000 pupils on the old items. What do you "
        "advise? Answer in three or four sentences.",
        _model_answer,
        rubric=[
            "Gives the prediction interval, and compares its margin with 0.25.",
            "Says that the interval includes the new item's residual.",
            "Says that more pupils on the old items would hardly narrow it, and advises "
            "accordingly.",
        ],
    ),
)
