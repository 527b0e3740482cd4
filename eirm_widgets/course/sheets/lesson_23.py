"""Lesson 23: conditional maximum likelihood, on the verbal aggression questionnaire."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from eirm_widgets.analysis.diagnostics.andersen import andersen_test
from eirm_widgets.analysis.repeated_studies.scenario import draw_answers
from eirm_widgets.analysis.repeated_studies.tally import run_studies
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
)
from eirm_widgets.course.sheets.real_fits import aggression
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

_PAIR = ["S4WantCurse", "S4DoScold"]


@cache
def _binary() -> Responses:
    return load_dataset("verbal_aggression").dichotomize()


def _cml(model: str) -> Fit:
    return aggression(model, method="cml")


def _difference(data: Responses, items: list[str]) -> float:
    """How much harder the second item is than the first, by CML from those two alone."""
    first, second = fit(data.select(items=items), "rasch", method="cml").step_difficulties
    return second - first


def _patterns() -> list[tuple[np.ndarray, np.ndarray]]:
    return [
        (np.array([1, 0, 1, 0, 0]), np.array([-1.0, 0.3, 0.5, 1.2, -0.4])),
        (np.array([0, 1, 1, 1]), np.array([0.8, -0.6, 0.1, 1.5])),
    ]


def _sum_of_weights(beta: np.ndarray, total: int | None = None) -> float:
    patterns = np.array([x for x in product([0, 1], repeat=len(beta)) if total in (None, sum(x))])
    return np.exp(-patterns @ beta).sum()


@cache
def _with_calm_students() -> str:
    answers = np.vstack([_binary().answers.astype(int), np.zeros((100, 24), int)])
    new = fit(Responses(answers), "rasch", method="cml").step_difficulties
    change = np.abs(new - _cml("rasch").step_difficulties).max()
    return "They do not change at all." if change < 1e-5 else "They change a little."


@cache
def _bias_with_two_classes() -> str:
    row = run_studies("two_classes", 10, analyses=["Marginal ML"]).iloc[0]
    bias = row["mean"] - row["truth"]
    if abs(bias) < 0.2:
        return "It is about right."
    return "It is too small." if bias < 0 else "It is too large."


EXERCISES = {
    "exactly_one": Prediction(
        prompt="Among those students, the share who chose A will be…",
        options=[
            "much larger in the low half.",
            "about the same in both halves.",
            "much larger in the high half.",
        ],
        explanation="""
It is about the same: 82% in the low half, and 85% in the high half. *How many* of the two items a
student agrees with depends strongly on θ. But *which* one it is, if it is just one, does not seem
to depend on θ, at least for these two items.
""",
    ),
    "difference": Number(
        prompt="The difference in logits, to two decimals",
        right=lambda: _difference(_binary(), _PAIR),
        mistakes=[
            Mistake(
                lambda: -_difference(_binary(), _PAIR),
                "The sign is flipped. Fewer students chose B, so is B harder or easier?",
            ),
            Mistake(
                lambda: np.exp(_difference(_binary(), _PAIR)),
                "That is the ratio of the counts. The difficulties are in its exponent.",
            ),
            Mistake(
                lambda: expit(_difference(_binary(), _PAIR)),
                "That is the share who chose A. Turn it into logits.",
            ),
            Mistake(
                lambda: _difference(_binary(), _PAIR) / np.log(10),
                "Use the natural logarithm, `np.log`.",
            ),
            Mistake(
                lambda: logit(_binary().answers[_PAIR].mean().to_numpy(float)) @ [1, -1],
                "You compared the shares of all the students, which depend on how much they differ "
                "in θ. Use only the two counts.",
            ),
        ],
        hint="Dividing two powers of e subtracts their exponents. What is left of θ?",
        solution="""
θ cancels, and the ratio is e to the power of the difference. The ratio of the counts estimates it.

```python
np.log(104 / 21)
```
""",
        explanation="""
θ has cancelled. The ratio is the same for every person, so we could pool the counts of any persons
at all, and we needed no distribution for them. Rasch called this **specific objectivity**: a
comparison of two items does not depend on which persons are used to make it.
""",
    ),
    "given_total": Code(
        prompt="The probability of a pattern, given its total",
        cases=_patterns,
        right=lambda x, beta: np.exp(-x @ beta) / _sum_of_weights(beta, x.sum()),
        mistakes=[
            Mistake(
                lambda x, beta: np.exp(-x @ beta),
                "That is the pattern's weight. Divide it by the sum for its total.",
            ),
            Mistake(
                lambda x, beta: np.exp(x @ beta) / _sum_of_weights(beta, x.sum()),
                "The sign is flipped. Agreeing with hard items must get a small weight.",
            ),
            Mistake(
                lambda x, beta: np.exp(-x @ beta) / _sum_of_weights(beta),
                "You divided by the weights of all patterns. Take only those with the same total.",
            ),
            Mistake(
                lambda x, beta: np.exp(-x @ beta) / _sum_of_weights(beta, x.sum() - 1),
                "That is the sum for a total of one less. The array starts at a total of 0.",
            ),
            Mistake(
                lambda x, beta: np.exp(-x * beta) / _sum_of_weights(beta, x.sum()),
                "That is a number for each item. Add up the exponents, to get one weight.",
            ),
        ],
        hint="`x @ beta` is the sum in the exponent, and `x.sum()` is the total. "
        "Pick one element of `symmetric(beta)`.",
        solution="""
```python
def given_total(x, beta):
    return np.exp(-x @ beta) / symmetric(beta)[x.sum()]
```
""",
    ),
    "calm": Choice(
        prompt="What happens to the CML estimates?",
        options=["They do not change at all.", "They change a little.", "They all rise."],
        right=_with_calm_students,
        reason="A total of 0 has only one pattern, so its conditional probability is always 1.",
        mistakes=[
            Mistake(
                "They change a little.",
                "New persons usually do that. But work out `given_total` for one of these.",
            ),
            Mistake("They all rise.", "The βs average 0. Can they all rise?"),
            Mistake(
                "CML assumes nothing about θ, so no new persons can change its estimates.",
                "Most new persons would change them, by chance. What is special about these?",
            ),
            Mistake(
                "A smaller share of the students now agrees with each item.",
                "That is true, but CML asks only which items a person chose, given how many.",
            ),
        ],
        hint="Try `given_total(np.array([0, 0, 0]), beta)` with any three difficulties.",
        solution="Each new student multiplies the likelihood by 1, whatever the βs are.",
        explanation="""
A person who agrees with nothing, or with everything, tells us nothing about which items are harder.
Such a total is called an **extreme score**, and CML makes no use of it. Nine of the real students
have one.

MML must fit the new students into its normal distribution, so its σ² grows from 1.92 to 6.80. Yet
its difficulties, once they are centred, change by 0.14 at most.
""",
    ),
    "df": Number(
        prompt="The degrees of freedom",
        right=lambda: _cml("rasch").n_params - _cml("lltm").n_params,
        within=0.1,
        mistakes=[
            Mistake(
                lambda: 24 - _cml("lltm").n_params,
                "The Rasch difficulties must average 0. How many of them are then free?",
            ),
            Mistake(
                lambda: _cml("rasch").n_params - len(_cml("lltm").effects),
                "You counted the LLTM's intercept, which CML does not estimate.",
            ),
            Mistake(
                lambda: _cml("lltm").n_params,
                "That is the number of effects. How many parameters do they save?",
            ),
        ],
        hint="Count the free parameters of each model. Neither has a variance, and neither can "
        "move all the items together.",
        solution="""
The Rasch model has 24 difficulties, minus one for their mean. The LLTM has four effects.

```python
(24 - 1) - 4
```
""",
        explanation="""
So χ²(19) = 161.0, and the LLTM is rejected. By MML each model has two more parameters, the mean
difficulty and σ², and the same test gives χ²(19) = 159.4. The misfit lies in the item residuals, as
in lesson 02, and no method of estimation can remove it.
""",
    ),
    "fit_lpcm": FitIt(
        prompt="Fischer and Ponocny's model",
        right=lambda: _cml("lpcm"),
        mistakes=[
            Mistake(
                lambda: aggression("lpcm"),
                "The model is right, but this fit assumes a normal θ. Choose the other method.",
            ),
            Mistake(
                lambda: _cml("lltm"),
                "`binary` has two categories. The answers in three categories are in `data`.",
            ),
            Mistake(
                lambda: _cml("pcm"),
                "That is the PCM, with free steps. The LPCM constructs them from the formula.",
            ),
        ],
        hint="Start from the call that fits the LLTM by CML. Change the data and the model.",
        solution="""
```python
conditional_lpcm = ew.fit(data, "lpcm", formula, method="cml")
```
""",
        explanation="""
Run `conditional_lpcm` in a new cell. It has 9 parameters, where the fit by MML in lesson 07 has 11.
The eight effects of the properties are all within 0.01 of those by MML. So Kim and Wilson's (2020)
effects for these data hardly depend on their assumption of a normal θ.
""",
    ),
    "two_peaks": Prediction(
        prompt="MML takes θ to be normal. On average, its estimate of the effect will be…",
        options=["wrong by less than 0.1.", "wrong by about 0.5.", "wrong by 1 or more."],
        then="Run the simulator below. Tick **Conditional ML**, and run it again. "
        "Then open the explanation.",
        explanation="""
It is wrong by much less than 0.1, and its intervals are nearly as good as those of CML. When
everybody answers the same items, almost all the information about *differences* between items is in
the patterns given the totals. Both methods use that part in the same way. A wrong shape does its
harm elsewhere: in σ², and in the persons' scores.
""",
    ),
    "two_classes": Choice(
        prompt="What happens to the estimate by MML?",
        options=["It is too small.", "It is about right.", "It is too large."],
        right=_bias_with_two_classes,
        reason="The model expects those who got these items to be average, but they are abler.",
        mistakes=[
            Mistake(
                "It is about right.",
                "It was with two peaks. But there everybody got the same items.",
            ),
            Mistake(
                "It is too large.",
                "Only able students answered these items. Does that make them look hard, or easy?",
            ),
            Mistake(
                "The two classes together are not normal.",
                "Nor were the two peaks, and that did little harm. What is new here?",
            ),
            Mistake(
                "The common items tell the model all that it needs about each student.",
                "A few items measure θ only roughly. For the rest, MML relies on the population.",
            ),
        ],
        hint="The model sees that many students get these items right. If it does not know that "
        "they are advanced, how else can it explain that?",
        solution="""
The advanced students do well on the hard items. MML pulls their θs towards the mean of everybody,
and so it must explain part of their success by easier items.
""",
        explanation="""
The estimate is about 1.4, and nearly every interval misses. What MML really needs is not a normal
shape, but that the population which it assumes is right *for the persons who got each item*.

There are two remedies. CML compares items only within a person, so the classes do not matter to it.
Or give each class its own mean, with `persons=`. With either, the common items are what links the
two forms. The simulator had to force the mistake with `assignment="random"`: by default, the
library checks whether persons with different forms differ.
""",
    ),
    "cause": Choice(
        prompt="What could cause the rejection?",
        options=[
            "θ is not normal.",
            "The two groups differ in their mean θ.",
            "Some items have steeper slopes than others.",
        ],
        right=lambda: "Some items have steeper slopes than others.",
        reason="Then the gap between two items depends on θ, and so differs between the groups.",
        mistakes=[
            Mistake("θ is not normal.", "Where does the distribution of θ enter these three fits?"),
            Mistake(
                "The two groups differ in their mean θ.",
                "They do, for we chose them so. But what happens to θ in each group's fit?",
            ),
            Mistake(
                "Then every item is harder for the low group.",
                "Each group's difficulties average 0, so a common shift cannot be seen.",
            ),
            Mistake(
                "Then the median is a poor place to split the persons.",
                "If the model holds, the test is valid wherever you split.",
            ),
        ],
        hint="Return to the ratio in section 1. What must be true of the two items for θ to "
        "cancel?",
        solution="""
With unequal slopes, θ is multiplied by a different number in each of the two exponents, and it does
not cancel.
""",
        explanation="""
A steep item is relatively hard for the low group and relatively easy for the high group, so it lies
below the line. Guessing, or a second trait, can also cause a rejection. The test does not say which
it is, nor how much it matters: with more persons, ever smaller faults are significant.

CML removes one assumption, and keeps all the others. It still needs one trait, equal slopes and
local independence.

In the simulator, set the ratio of the slopes to 1.5. Run it with 300 persons, and with 1,000.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "We used conditional maximum likelihood, because its deviance was lower than that "
                "of marginal maximum likelihood (6099.85 against 8073.81).",
                wrong=True,
                why="The two are likelihoods of different things, and cannot be compared.",
            ),
            Sentence(
                "Nine persons had extreme scores, and did not contribute to the estimates.",
                wrong=False,
                why="Given a total of 0 or 24, only one pattern is possible.",
            ),
            Sentence(
                "Andersen's test rejected the model for a split at the median score, χ²(23) = "
                "49.1, which shows that the trait is not normally distributed.",
                wrong=True,
                why="The test assumes nothing about that distribution, and cannot test it.",
            ),
            Sentence(
                "The test by gender, χ²(23) = 70.7, shows that men and women differ in their mean "
                "level of verbal aggression.",
                wrong=True,
                why="A difference in mean θ cancels. The test compares the items' difficulties.",
            ),
            Sentence(
                "We found no evidence that the difficulties depend on anger, χ²(23) = 16.6, "
                "*p* = .83.",
                wrong=False,
                why="It claims no evidence of a difference, and not that the model is true.",
            ),
            Sentence(
                "In the LLTM, doing was 0.67 logits harder than wanting by both methods.",
                wrong=False,
                why="An effect is a difference between items, so it does not depend on the zero.",
            ),
        ],
        hint="Three sentences are wrong. For each, ask whether its conclusion is about something "
        "that conditioning has removed.",
        explanation="""
Here is a version that you could publish.

> We fitted the Rasch model to the dichotomized answers of 316 persons by conditional maximum
likelihood, with the mean difficulty fixed at 0. Nine persons had extreme scores. Andersen's test
rejected equal difficulties for a split at the median score, χ²(23) = 49.1, *p* = .001, and for
gender, χ²(23) = 70.7, *p* < .001, but not for a split at the median of anger, χ²(23) = 16.6, *p* =
.83. The model therefore does not hold exactly, and the estimates may differ in other
populations. In an LLTM, doing was harder than wanting for these items (γ = 0.67, SE = 0.06).
Marginal maximum likelihood gave the same four effects to within 0.01.
""",
    ),
}

_FEATURES = "fraction + story"


def _entrance_test(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    fraction, story = np.array(list(product([0, 1], repeat=2)) * 3).T
    beta = rng.uniform(0.6, 1.6) * fraction + rng.uniform(0.4, 1.2) * story
    evening = rng.integers(2, size=700)
    theta = rng.gamma(2, 0.9, 700) - 1 + rng.uniform(0.4, 0.8) * evening
    # For half of the students, the story items are harder in the evening course.
    dif = rng.choice([0, 1.0]) * np.outer(evening, story)
    data = draw_answers(rng, theta[:, None] - dif, beta, fraction=fraction, story=story)
    return Responses(data.answers, data.items, pd.DataFrame({"evening": evening}), simulated=True)


def _fraction_effect(data: Responses, method: str = "cml") -> float:
    effects = fit(data, "lltm", _FEATURES, method=method).effects
    return float(effects.set_index("term")["estimate"]["fraction"])


def _by_course(data: Responses) -> pd.Series:
    return andersen_test(fit(data, "rasch", method="cml"), "evening")


def _model_answer(data: Responses) -> str:
    test = _by_course(data)
    if test["p"] < 0.05:
        verdict = "rejects equal difficulties in the two courses, so that needs a closer look"
    else:
        verdict = "finds no evidence that the difficulties differ between the two courses"
    return (
        f"Conditional ML assumes nothing about θ, and gives an effect of "
        f"{_fraction_effect(data):.2f} logits for a fraction. Marginal ML gives "
        f"{_fraction_effect(data, 'mml'):.2f}, so the assumption of normality hardly matters here. "
        "Both methods still assume the Rasch model, with one set of difficulties. Andersen's "
        f"test, χ²({test['df']:.0f}) = {test['chi2']:.1f}, {verdict}."
    )


HOMEWORK = Homework(
    story="These are simulated answers of 700 adults to twelve arithmetic items. Each item has the "
    "0/1 properties `fraction` and `story`. The person variable `evening` is 1 for the evening "
    "course, and 0 for the day course. θ is skewed. Give estimates to two decimals.",
    simulate=_entrance_test,
    questions={
        "extreme": Question(
            "How many persons contribute nothing to a fit by CML?",
            lambda data: int(data.answers.sum(axis=1).isin([0, 12]).sum()),
            within=0.5,
        ),
        "pair": Question(
            "How much harder is item4 than item1? Estimate it by CML from these two items alone.",
            lambda data: _difference(data, ["item1", "item4"]),
        ),
        "effect": Question(
            f"In the LLTM `{_FEATURES}`, what is the effect of `fraction` by CML?",
            _fraction_effect,
            within=0.01,
        ),
        "chi2": Question(
            "What is the χ² of Andersen's test of the Rasch model, for the two courses?",
            lambda data: _by_course(data)["chi2"],
            within=0.1,
        ),
        "verdict": Question(
            "At the 5% level, what does that test give evidence of?",
            lambda data: "A difference in the items" if _by_course(data)["p"] < 0.05 else "Neither",
            options=["A difference in mean θ", "A difference in the items", "Both", "Neither"],
        ),
    },
    interpretation=Interpretation(
        "A reviewer writes: 'Ability is clearly not normal, so the effect of fractions cannot be "
        "trusted.' Reply in four or five sentences, with numbers.",
        _model_answer,
        rubric=[
            "Says that CML makes no assumption about the distribution of θ.",
            "Compares the effect by CML with that by MML.",
            "Says that CML still assumes the Rasch model.",
            "Reports Andersen's test, with a conclusion about the items and not about θ.",
        ],
    ),
)
