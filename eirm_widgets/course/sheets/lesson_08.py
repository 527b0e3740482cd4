"""Lesson 08: choosing a model, by the comparison in Kim and Wilson (2020)."""

import numpy as np
from scipy.special import chdtr, chdtrc

from eirm_widgets.analysis.comparison import Comparison, compare
from eirm_widgets.analysis.simulation import simulate
from eirm_widgets.course import Choice, Code, Homework, Mistake, Number, Question, Task
from eirm_widgets.course.sheets.explained_items import (
    TASK_FORMULA,
    TASK_STORY,
    aggression,
    science_tasks,
    task_locations,
)
from eirm_widgets.data.datasets.published import load_published
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

OFFERED = ("pcm", "rsm", "mfrm", "lpcm", "lrsm")


def _count() -> int:
    return aggression("mfrm").n_params


def _n_items() -> int:
    return len(aggression("pcm").data.item_names)


def _nested_pairs() -> list[tuple[Fit, Fit]]:
    # Their p values are large enough to tell a right answer from a wrong one.
    return [
        (aggression("lpcm"), aggression("mfrm")),
        (aggression("lrsm"), aggression("lrsm", "mode:step")),
    ]


def _gain(restricted: Fit, general: Fit) -> float:
    return restricted.deviance - general.deviance


def _whether_little_is_explained() -> str:
    r = compare(aggression("pcm"), aggression("lpcm")).agreement["pcm"]["lpcm"]
    return "Yes, it follows." if np.square(r) < 0.5 else "No, they may explain most of it."


def _printed_log_n() -> float:
    pcm = load_published("table_7").loc["PCM"].to_dict()
    return (pcm["bic"] - pcm["deviance"]) / pcm["n_params"]


def _rows_per_student() -> int:
    return round(np.exp(_printed_log_n()) / aggression("pcm").n_persons)


def _preferred_by_bic() -> str:
    pair = aggression("pcm"), aggression("mfrm")
    winners = {
        str(compare(*pair, bic_n=n).table["bic"].idxmin()) for n in (None, np.exp(_printed_log_n()))
    }
    return f"The {winners.pop().upper()}." if len(winners) == 1 else "It could be either."


def _best(criterion: str) -> str:
    return str(compare(*map(aggression, OFFERED)).table[criterion].idxmin())


EXERCISES = {
    "count": Number(
        prompt="The MFRM's number of parameters",
        right=_count,
        within=0.1,
        mistakes=[
            Mistake(
                lambda: _count() - 1,
                "One short. Did you count the intercept, and what is estimated about the students?",
            ),
            Mistake(lambda: _count() - 2, "Two short. Neither of them belongs to a property."),
            Mistake(
                lambda: _count() + _n_items(),
                "An item's deviations sum to zero, so they are not all free.",
            ),
            Mistake(
                lambda: _count() - _n_items() + 1,
                "That is the LRSM. In the MFRM each item has deviations of its own.",
            ),
            Mistake(
                lambda: _count() + 3,
                "Each property has a reference level, which needs no parameter.",
            ),
            Mistake(lambda: _count() + 1, "One too many. The mean of θ is fixed, not estimated."),
        ],
        hint="There are three kinds: the effects γ, the free deviations τ, and one for θ.",
        solution="""
There is an intercept, an effect for each level that is not a reference, one free deviation for each
item, and σ². Leaving σ² out does no harm to a difference between two of our models, but your AIC
and BIC would not match anyone else's.

```python
1 + (1 + 1 + 2) + 24 + 1
```
""",
    ),
    "lr_test": Code(
        prompt="The p value of a likelihood-ratio test",
        cases=_nested_pairs,
        right=lambda small, large: compare(small, large).tests["p"].item(),
        mistakes=[
            Mistake(
                lambda small, large: chdtrc(large.n_params - small.n_params, -_gain(small, large)),
                "Your χ² or your df is negative. Which model has the larger deviance, "
                "and which has more parameters?",
            ),
            Mistake(
                lambda small, large: chdtrc(
                    large.n_params - small.n_params, 2 * _gain(small, large)
                ),
                "A deviance is already −2 log L, so there is no need to double the difference.",
            ),
            Mistake(
                lambda small, large: chdtrc(large.n_params, _gain(small, large)),
                "The degrees of freedom count the restrictions, and not all the parameters.",
            ),
            Mistake(
                lambda small, large: chdtr(large.n_params - small.n_params, _gain(small, large)),
                "That is the lower tail. The evidence lies in a large χ².",
            ),
        ],
        hint="Both are differences between the two fits, and both must come out positive.",
        solution="""
The two subtractions run in opposite directions.

```python
def lr_test(restricted, general):
    chi2 = restricted.deviance - general.deviance
    df = general.n_params - restricted.n_params
    return chdtrc(df, chi2)
```
""",
    ),
    "rejected": Choice(
        prompt="Does it follow that the properties explain little?",
        options=["Yes, it follows.", "No, they may explain most of it."],
        right=_whether_little_is_explained,
        reason="The test asks only whether anything at all is left unexplained.",
        mistakes=[
            Mistake(
                "Yes, it follows.",
                "Suppose that the properties explained 99%, and you asked a million students. "
                "What would the test say?",
            ),
            Mistake(
                "The smaller p is, the more of the difficulty is left unexplained.",
                "*p* depends on the size of the sample as well as on the size of the misfit.",
            ),
            Mistake(
                "The test cannot be trusted with only 316 students.",
                "Our simulation shows that it behaves well at this size. The rejection is real.",
            ),
        ],
        hint="Write down the null hypothesis. What is its exact opposite?",
        solution="""
The null hypothesis is that the properties explain *everything*. Its opposite is "not everything",
which covers 99% as well as 1%. To learn how much they explain, we need another tool.
""",
    ),
    "bic_prefers": Choice(
        prompt="Which does BIC prefer, the PCM or the MFRM?",
        options=["The MFRM.", "The PCM.", "It could be either."],
        right=_preferred_by_bic,
        reason="The price of a parameter depends on what is counted as an observation.",
        mistakes=[
            Mistake(
                "The MFRM.",
                "So the table says. Before you cite it, check one entry: "
                "work out the PCM's BIC from its deviance and its number of parameters.",
            ),
            Mistake(
                "The PCM.",
                "If you read that from the table, remember that lower is better. "
                "If you worked it out, why does the table disagree with you?",
            ),
            Mistake(
                "The data and the model are all that BIC depends on.",
                "That is true of AIC. BIC's formula has one more symbol in it.",
            ),
            Mistake(
                "The two BICs are too close to tell apart.",
                "They differ by 25, which would usually count as strong evidence.",
            ),
        ],
        hint="There are 316 students, who gave 7,584 answers. Which of those is n?",
        solution="""
The table's order holds for the n that the paper used. Count each student once, and the
order is reversed. A BIC without its n is only half reported.
""",
    ),
    "rows": Number(
        prompt="The paper's n divided by 316, to the nearest whole number",
        right=_rows_per_student,
        within=0.5,
        mistakes=[
            Mistake(
                lambda: np.exp(_printed_log_n()), "That is n itself. Divide it by the students."
            ),
            Mistake(_printed_log_n, "That is log n, the price of one parameter. Undo the log."),
            Mistake(
                _n_items,
                "One for each answer is a good guess, but it does not give the printed BIC.",
            ),
            Mistake(
                lambda: 2 * _n_items(),
                "One for each step is a good guess, but it is still too few. Solve for n.",
            ),
        ],
        hint="log n = (BIC − D) / q, with the natural logarithm.",
        solution="""
It is 24 items × 3 categories.

```python
row = table_7.loc["PCM"]
np.exp((row["bic"] - row["deviance"]) / row["n_params"]) / 316
```
""",
    ),
    "lowest_bic": Task(
        prompt="Select the model with the lowest BIC, then press Check.",
        read=lambda study: study.model,
        right=lambda: _best("bic"),
        mistakes=[
            Mistake(lambda: _best("aic"), "That has the lowest deviance and AIC. Look at BIC."),
            Mistake(lambda: "lpcm", "That was the best of the paper's three. Now there are five."),
            Mistake(
                lambda: _best("n_params"),
                "That has the fewest parameters, but BIC counts the misfit too.",
            ),
        ],
        hint="The lowest value in each column is underlined.",
        solution="""
It is the RSM, which has a free location for each item and one shared pair of deviations. It is a
compact description, and a good model for scoring people. But it uses no property, so it cannot say
what makes an item hard.

```python
study.model = "rsm"
```
""",
    ),
}


def _scores(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    locations = task_locations(rng) + rng.normal(0, rng.uniform(0.1, 0.3), size=(24, 1))
    half_gaps = rng.normal(0.4, rng.uniform(0.05, 0.3), size=(24, 1))
    steps = locations + half_gaps * [-1, 1]
    return simulate(steps=steps, items=science_tasks(), n_persons=500, seed=rng)


def _compared(data: Responses, bic_n: int | None = None) -> Comparison:
    explained = (fit(data, model, TASK_FORMULA) for model in ("mfrm", "lpcm"))
    return compare(fit(data, "pcm"), *explained, names=["PCM", "MFRM", "LPCM"], bic_n=bic_n)


def _lpcm_less_pcm(comparison: Comparison, figure: str) -> float:
    column = comparison.table[figure]
    return column["LPCM"] - column["PCM"]


HOMEWORK = Homework(
    story=TASK_STORY + "Fit the PCM, and the MFRM and LPCM with the three main effects and no "
    "item residuals. Give one decimal, and three for the correlation.",
    simulate=_scores,
    questions={
        "test": Question(
            "What is χ² for the LPCM against the PCM?",
            lambda data: _lpcm_less_pcm(_compared(data), "deviance"),
            within=0.15,
        ),
        "agreement": Question(
            "How highly do the LPCM's steps correlate with the PCM's?",
            lambda data: _compared(data).agreement["PCM"]["LPCM"],
            within=0.002,
        ),
        "bic_persons": Question(
            "What is the LPCM's BIC less the PCM's, when n counts persons?",
            lambda data: _lpcm_less_pcm(_compared(data), "bic"),
            within=0.15,
        ),
        "bic_rows": Question(
            "And when n counts persons × items × categories, as in the paper?",
            lambda data: _lpcm_less_pcm(_compared(data, 3 * data.answers.size), "bic"),
            within=0.15,
        ),
        "aic": Question(
            "Which of the three models has the lowest AIC?",
            lambda data: str(_compared(data).table["aic"].idxmin()),
            options=["PCM", "MFRM", "LPCM"],
        ),
    },
)
