"""Lesson 10: predicting items that nobody has written."""

from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from eirm_widgets.analysis.planning.item_design import design_item
from eirm_widgets.analysis.published.model import load_model
from eirm_widgets.analysis.qmatrix.cross_validation import cross_validate
from eirm_widgets.analysis.simulation import simulate
from eirm_widgets.course import Choice, Code, Homework, Mistake, Number, Question, Task
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

FORMULA = "mode + situation + behavior"
GOAL = 0.33


def _carbon(step: int, **properties: str) -> float:
    design = {"process": "PS", "progress": "MS", "format": "MC"} | properties
    return load_model("carbon_cycle", "lpcm").prediction(design).difficulties[step - 1]


@cache
def _lltm() -> Fit:
    return fit(load_dataset("verbal_aggression").dichotomize(), "lltm", FORMULA)


def _how_many_inside() -> str:
    lltm = _lltm()
    gaps = fit(lltm.data, "rasch").step_difficulties - lltm.step_difficulties
    inside = np.sum(np.abs(gaps) < 1.96 * lltm.step_errors)
    return "All 24." if inside == 24 else "About 23." if inside > 20 else "Far fewer than 23."


def _error_cases() -> list[tuple[np.ndarray, np.ndarray, float]]:
    rows, covariance = _lltm().design.to_numpy(), _lltm().with_residuals.covariance.to_numpy()
    return [
        (rows[row], covariance, variance) for row, variance in [(0, 0.16), (7, 0.3), (20, 0.05)]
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


def _standing(study: Any) -> str:
    if study.model != "lpcm":
        return "other model"
    found = cross_validate(study.fit)
    if found.unpredictable:
        return "partial"
    if found.rmse < GOAL:
        return "goal met"
    return "overfitted" if study.fit.n_params > 11 else "too plain"


EXERCISES = {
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
                "You added both columns. A step compares two adjacent levels, and is not built "
                "on the step before it.",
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
    ),
    "more_persons": Choice(
        prompt="What does going from 300 to 10,000 persons do to the honest interval's width?",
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
                "That is the square-root law, and the narrow interval obeys it. "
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
    ),
    "better": Task(
        prompt=f"Bring the cross-validated RMS error under {GOAL}, then press Check.",
        read=_standing,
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
the store from the telephone. The price is that the model can only predict items about those scenes.

```python
search.formula = "mode + scene + behavior"
```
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


def _bank_fit(data: Responses) -> Fit:
    return fit(data, "lltm", _BANK_FORMULA, item_residuals=True)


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
)
