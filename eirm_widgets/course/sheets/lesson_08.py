"""Lesson 08: choosing a model, by the comparison in Kim and Wilson (2020)."""

import numpy as np
from scipy.special import chdtr, chdtrc

from eirm_widgets.analysis.comparison import Comparison, compare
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
from eirm_widgets.course.sheets.real_fits import aggression
from eirm_widgets.course.sheets.science_tasks import (
    TASK_FORMULA,
    TASK_STORY,
    science_tasks,
    task_locations,
)
from eirm_widgets.data.datasets.published import load_published
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

OFFERED = ("pcm", "rsm", "mfrm", "lpcm", "lrsm")
_NAMES = ["PCM", "MFRM", "LPCM"]
#: The MFRM less the LPCM, in Table 3 of Kim and Wilson (2020).
_CARBON_DEVIANCE, _CARBON_PARAMETERS = 12990.74 - 13195.59, 21 - 15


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
    "choice": Prediction(
        prompt="Which model would you report?",
        options=["The PCM.", "The MFRM.", "The LPCM.", "It depends on my question."],
        explanation="""
Keep your answer in mind. Each of the three can be defended, and the rest of this lesson gives you
the evidence for each. Section 7 returns to the question.
""",
    ),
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
                "Simulation shows that it behaves well at this size. The rejection is real.",
            ),
        ],
        hint="Write down the null hypothesis. What is its exact opposite?",
        solution="""
The null hypothesis is that the properties explain *everything*. Its opposite is "not everything",
which covers 99% as well as 1%. To learn how much they explain, we need another tool.
""",
        explanation="""
In the next section, the model that was so firmly rejected correlates 0.93 with the PCM. Ten numbers
account for 86% of the variance of 48 steps. And a correlation of 1 was never possible, since the
PCM's steps have sampling errors of their own. If the LPCM were *exactly* true, it would average
0.98 in classes of this size.
""",
    ),
    "puzzle": Prediction(
        prompt="Is that the work of many items, or of one or two?",
        options=["Of many items.", "Of one or two."],
        then="Below, click the point that lies farthest from the line, and look at the "
        "length of its horizontal interval. Switch the menu between MFRM and LPCM. "
        "Then open the explanation.",
        explanation="""
In both models the farthest point is the second step of S3DoShout, the paper's item 21. Only 4
students said *yes* to it. The likelihood weighs each step by how much the answers say about it, and
so gives this one little weight. A correlation weighs all steps alike. Leave that one item out, and
both correlations are 0.929. Always look at the plot, and not only at *r*.
""",
    ),
    "growing": Prediction(
        prompt="With many more persons, what will happen?",
        options=[
            "Fewer rejections, and a higher r.",
            "More rejections, and a lower r.",
            "More rejections, and a higher r.",
        ],
        then="Run it with 300 persons, and then with 3000. Compare the two rows of the "
        "table. Then open the explanation.",
        explanation="""
The rejections become certain while the agreement gets *better*. Beyond its degrees of freedom, χ²
grows in proportion to the sample, so any flaw at all is found in the end. No list of properties
explains items perfectly, and so **a rejection against the PCM is the usual result**. Report it, and
then say how large the misfit is.

That is no reason to ignore the test. It tells you that something is left over, and lesson 06 showed
what that does to σ² and to the standard errors.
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
            Mistake(_printed_log_n, "That is log n, the penalty for one parameter. Undo the log."),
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
        explanation="""
The paper's n is 22,752, which is students × items × categories. That is the number of rows when
such data are laid out for a general multilevel program, with one row for each answer that a student
*could* have given. With that n we get all of Table 7, to within rounding.
""",
    ),
    "bic_prefers": Choice(
        prompt="Another program gets the same deviances and numbers of parameters. "
        "Which will have the lower BIC there, the PCM or the MFRM?",
        options=["The MFRM.", "The PCM.", "It could be either."],
        right=_preferred_by_bic,
        reason="The penalty for a parameter depends on what is counted as an observation.",
        mistakes=[
            Mistake(
                "The MFRM.",
                "So the paper's table says, with the paper's n. Must the other program use "
                "that n? Work out both BICs with another.",
            ),
            Mistake(
                "The PCM.",
                "That is so for some values of n. But look at the paper's table, where lower "
                "is better.",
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
        explanation="""
Below, we count the 316 students. The AICs are the paper's. The BICs are not, and **the PCM and the
MFRM have changed places**.

In the plot, a model beats the PCM where its line is below zero. The LPCM is the best of the three
at each marked value of n, though only by 12 points when we count students. The order of the other
two turns at about n = 6,000.

This package counts students, because they are the independent units: the likelihood is a product
with one factor for each. Others count answers. Whichever you use, **state it**, and never compare
BICs from two programs until you have checked it.
""",
    ),
    "winner": Prediction(
        prompt="Which of the five has the lowest BIC, counting students?",
        options=["The PCM.", "The RSM.", "The MFRM.", "The LPCM.", "The LRSM."],
        then="Select the winner below, and read what it says about the items. Does it "
        "answer the paper's question? Then open the explanation.",
        explanation="""
The RSM, which has a free location for each item and one shared pair of deviations. It is a compact
description, and a good model for scoring people. But it uses no property, so it cannot say what
makes an item hard. The winner does not answer the question that the paper asked.
""",
    ),
    "fit_simpler": FitIt(
        prompt="The reviewer's model",
        right=lambda: aggression("lrsm").with_residuals,
        mistakes=[
            Mistake(
                lambda: aggression("lrsm"),
                "The model is right, but its standard errors hold only for these 24 items.",
            ),
            Mistake(
                lambda: aggression("mfrm").with_residuals,
                "In the MFRM each item has deviations of its own. The reviewer wants one set "
                "for all.",
            ),
            Mistake(
                lambda: aggression("lpcm").with_residuals,
                "In the LPCM a property has an effect for each step. The reviewer wants one "
                "for both.",
            ),
        ],
        hint="Which of the five models explains the locations and shares the deviations? "
        "The cell above shows the keyword.",
        solution="""
```python
simpler = ew.fit(data, "lrsm", formula, item_residuals=True)
```
""",
        explanation="""
Compare it with `rivals["LPCM with residuals"]`. Their BICs are 12813.9 and 12814.5, which is a tie.
AIC prefers the LPCM by 22 points. So neither criterion speaks for the simpler model, and your
question can decide: only the LPCM can say which step a property acts on.
""",
    ),
    "carbon": Number(
        prompt="The value of log n, to one decimal",
        right=lambda: -_CARBON_DEVIANCE / _CARBON_PARAMETERS,
        within=0.1,
        mistakes=[
            Mistake(
                lambda: -_CARBON_DEVIANCE,
                "That is the gap in deviance. Share it among the extra parameters.",
            ),
            Mistake(
                lambda: _CARBON_DEVIANCE / _CARBON_PARAMETERS,
                "The sign is flipped. The model with more parameters has the lower deviance.",
            ),
            Mistake(
                lambda: np.log(1157),
                "That is log n for these students. At what value would the two BICs be equal?",
            ),
            Mistake(
                lambda: np.log(-_CARBON_DEVIANCE / _CARBON_PARAMETERS),
                "You took one logarithm too many. What you had before it was log n already.",
            ),
        ],
        hint="Write D + q log n for both models, set them equal, and solve for log n.",
        solution="""
The penalty must equal what each extra parameter gains in deviance.

```python
gap = carbon.loc["LPCM"] - carbon.loc["MFRM"]
gap["deviance"] / -gap["n_params"]
```
""",
        explanation="""
That would need an n of over 10¹⁴. With 1,157 students, log n is 7.1. So **in this study BIC prefers
the MFRM to the LPCM**, however n is counted, and so does AIC. Each extra parameter of the MFRM
gains 34 points of deviance here, and only 2.2 on the verbal aggression data. These items differ in
their deviations in ways that the properties do not explain.

The PCM is far better than both, by either criterion. And σ² falls from 1.17 to 0.81 in the MFRM,
which warns that much of the locations is unexplained too. Neither explanatory model is better in
general. You have to compare them on your own data.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "Both explanatory models fitted worse than the PCM, χ²(19) = 165.1 and χ²(38) "
                "= 206.8, both *p* < .001.",
                wrong=False,
                why="Both are nested in the PCM, so the LR test applies.",
            ),
            Sentence(
                "The LPCM also fitted worse than the RSM by an LR test, χ²(15) = 154.6, *p* < "
                ".001.",
                wrong=True,
                why="Neither is nested in the other, so the difference in deviance is not a χ².",
            ),
            Sentence(
                "The LPCM's steps correlated more highly with the PCM's than the MFRM's did, "
                "so the LPCM has the higher likelihood.",
                wrong=True,
                why="Its likelihood is lower. A correlation weighs all steps alike, and one "
                "item made the difference.",
            ),
            Sentence(
                "Our BIC for the LPCM (12909.6) was lower than the published one (12956.6), "
                "so our estimates fit better.",
                wrong=True,
                why="The deviances are the same. The two BICs count n differently.",
            ),
            Sentence(
                "Of the paper's three models, AIC favoured the PCM, and BIC (with *n* = 316 "
                "persons) the LPCM.",
                wrong=False,
                why="It reports the disagreement, and says what n counts.",
            ),
        ],
        hint="Three sentences are wrong. Check the nesting, the n, and what a correlation weighs.",
        explanation="""
Here is a version that you could publish.

> We compared the MFRM (*D* = 12804.6, *q* = 30) and the LPCM (*D* = 12846.3, *q* = 11) with the PCM
(*D* = 12639.5, *q* = 49). Both fitted worse than the PCM, χ²(19) = 165.1 and χ²(38) = 206.8, both
*p* < .001, and the LPCM fitted worse than the MFRM, χ²(19) = 41.7, *p* = .002. Of the three, AIC
favoured the PCM, and BIC (with *n* = 316 persons) the LPCM. The constructed steps correlated .91
(MFRM) and .93 (LPCM) with the PCM's. The largest gap was on a step whose upper answer only four
persons gave. An RSM (*D* = 12691.7, *q* = 26) and an LRSM (*D* = 12886.6, *q* = 7) were also
fitted, and the RSM had a lower BIC than these three. We interpret the LPCM, because our question
concerns single steps. Since the properties left some difficulty unexplained, we also give its
effects with random item residuals (*D* = 12733.9, *q* = 14).
""",
    ),
}

RETIRED = {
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
        hint="The lowest AIC and the lowest BIC are underlined.",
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
    return compare(fit(data, "pcm"), *explained, names=_NAMES, bic_n=bic_n)


def _lowest(data: Responses, criterion: str) -> str:
    return str(_compared(data).table[criterion].idxmin())


def _lpcm_less_pcm(comparison: Comparison, figure: str) -> float:
    column = comparison.table[figure]
    return column["LPCM"] - column["PCM"]


def _model_answer(data: Responses) -> str:
    comparison = _compared(data)
    test = comparison.tests.query("restricted == 'LPCM' and general == 'PCM'").iloc[0]
    verdict = "rejects" if test["p"] < 0.05 else "does not reject"
    return (
        f"The LR test {verdict} the LPCM against the PCM, χ²({test['df']}) = {test['chi2']:.1f}, "
        f"and their steps correlate at {comparison.agreement['PCM']['LPCM']:z.2f}. AIC prefers the "
        f"{_lowest(data, 'aic')}, and BIC, with n = {data.n_persons} persons, the "
        f"{_lowest(data, 'bic')}. I would interpret the LPCM, as it is the only one of the three "
        "with an effect for each step. I would add item residuals, to allow for what the "
        "properties leave unexplained."
    )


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
        "bic_choice": Question(
            "Which of the three models has the lowest BIC, when n counts persons?",
            lambda data: _lowest(data, "bic"),
            options=_NAMES,
            replaces=(
                "aic",
                Question(
                    "Which of the three models has the lowest AIC?",
                    lambda data: _lowest(data, "aic"),
                    options=_NAMES,
                ),
            ),
        ),
    },
    interpretation=Interpretation(
        "The test's authors want to know which step each property acts on. Which "
        "model would you report to them? Defend your choice in three or four "
        "sentences.",
        _model_answer,
        rubric=[
            "Reports the LR test together with the size of the agreement.",
            "Reports what AIC and BIC prefer, and says what n counts.",
            "Chooses by the authors' question, and says how to allow for what is unexplained.",
        ],
    ),
)
