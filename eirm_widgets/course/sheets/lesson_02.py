"""Lesson 02: the LLTM, on the fraction subtraction test."""

from collections.abc import Collection
from functools import cache
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.special import expit

from eirm_widgets.analysis.comparison import compare
from eirm_widgets.analysis.simulation import simulate
from eirm_widgets.course import Choice, Code, Homework, Mistake, Number, Question, Task
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

_TOO_MANY = "more than three skills"


@cache
def _fractions() -> Responses:
    return load_dataset("fraction_subtraction")


@cache
def _lltm(*skills: str) -> Fit:
    """With no skills named, all eight."""
    return fit(_fractions(), "lltm", " + ".join(skills or _fractions().property_names))


def _bills() -> list[tuple[np.ndarray, float, np.ndarray]]:
    q = _fractions().properties.to_numpy(float)
    return [(q, -1.3, np.linspace(-0.5, 2, 8)), (q[:5, 3:6], 0.4, np.array([1.2, 2.0, -0.3]))]


def _reading(skills: Collection[str]) -> str:
    return _TOO_MANY if len(skills) > 3 else " + ".join(sorted(skills))


def _best_three() -> str:
    trios = combinations(_fractions().property_names, 3)
    return _reading(min(trios, key=lambda skills: _lltm(*skills).deviance))


def _best_singles() -> str:
    skills = sorted(_fractions().property_names, key=lambda skill: _lltm(skill).deviance)
    return _reading(skills[:3])


def _new_difficulty() -> float:
    # The teacher's item has the same row as Item17.
    return _lltm().step_difficulties[_fractions().position("Item17")]


def _effect(lltm: Fit, term: str, column: str = "estimate") -> float:
    return float(lltm.effects.set_index("term")[column][term])


@cache
def _how_much_is_explained() -> str:
    comparison = compare(fit(_fractions(), "rasch"), _lltm())
    if comparison.tests["p"].iloc[0] > 0.05:
        return "All of it."
    return "Most of it." if comparison.agreement.to_numpy()[0, 1] ** 2 > 0.5 else "Little of it."


@cache
def _change_in_variance() -> str:
    answers = simulate(_lltm(), 5000, variance=5, seed=2)
    change = round(fit(answers, "lltm", "1").variance - 5)
    return "It falls." if change < 0 else "It rises." if change > 0 else "It stays near 5."


@cache
def _false_alarms() -> str:
    rng, q = np.random.default_rng(2), _fractions().properties
    deals = (q.assign(lucky=rng.permutation([0, 1] * 10)) for _ in range(60))
    fits = (fit(_fractions().with_items(deal), "lltm", " + ".join(deal.columns)) for deal in deals)
    share = np.mean([each.test("lucky")["p"] < 0.05 for each in fits])
    if share > 0.2:
        return "Far more often than 5%."
    return "In about 5% of the deals." if share else "Never."


EXERCISES = {
    "construct": Code(
        prompt="The constructed difficulty of each item",
        cases=_bills,
        right=lambda q, intercept, effects: intercept + (q * effects).sum(axis=1),
        mistakes=[
            Mistake(
                lambda q, intercept, effects: q @ effects,
                "You left out the intercept. How hard would an item with no properties be?",
            ),
            Mistake(
                lambda q, intercept, effects: intercept + q * effects,
                "That is a number for each cell. An item's difficulty adds up its whole row.",
            ),
            Mistake(
                lambda q, intercept, effects: intercept - q @ effects,
                "The sign is flipped. The difficulty is subtracted from θ, but effects add to it.",
            ),
            Mistake(
                lambda q, intercept, effects: q @ (intercept + effects),
                "You added the intercept once for each property. Each item pays it only once.",
            ),
        ],
        hint="`Q @ effects` multiplies each row of `Q` by the effects and adds up the products.",
        solution="""
Each item pays the intercept, and then for each property that it has.

```python
def construct(Q, intercept, effects):
    return intercept + Q @ effects
```
""",
    ),
    "three_skills": Task(
        prompt="Tick just three skills, so that r is above 0.9. Then press Check.",
        read=lambda study: _reading(study.fit.effects["term"].tolist()[1:]),
        right=_best_three,
        mistakes=[
            Mistake(
                lambda: "common_denominator",
                "This is the model that we started with. Change the ticks above the columns.",
            ),
            Mistake(
                lambda: _TOO_MANY,
                "That is more than three. Which can you untick with hardly any fall in r?",
            ),
            Mistake(
                _best_singles,
                "Those are the three that do best alone, but two of them mark many of the same "
                "items. Look for a skill that tells the model something new.",
            ),
        ],
        hint="Tick borrowing alone. Points far below the line are harder than the model thinks. "
        "What do those problems have in common? Add that skill, and look again.",
        solution="""
With borrowing alone, 3 − 2 1/5 and 2 − 1/3 are much harder than the model thinks: both start from a
whole number. With that added, the items with unlike denominators stand out. So the skill that
looked useless alone belongs in the best three, while `separate_whole` looked useful only because
every item with borrowing has it too.

```python
study.formula = "borrow_whole + convert_whole + common_denominator"
```
""",
    ),
    "new_item": Number(
        prompt="The probability of a right answer, to two decimals",
        right=lambda: expit(-_new_difficulty()),
        mistakes=[
            Mistake(
                lambda: expit(_effect(_lltm(), "Intercept") - _new_difficulty()),
                "You added the three skills and left out the intercept, which every item has.",
            ),
            Mistake(
                lambda: expit(_new_difficulty()),
                "That is the chance of a wrong answer. The logit is θ minus the difficulty.",
            ),
            Mistake(_new_difficulty, "That is the item's difficulty. Now find the probability."),
            Mistake(
                lambda: expit(-_effect(_lltm(), "Intercept") - _effect(_lltm(), "borrow_whole")),
                "You counted only borrowing. The item pays for all three of its skills.",
            ),
        ],
        hint="Construct β′ from four rows of the table. Then P = 1 / (1 + exp(β′ − θ)).",
        solution="""
The item is a little above the average student, so the chance is a little under a half.

```python
needed = ["Intercept", "separate_whole", "borrow_whole", "subtract_numerators"]
difficulty = gamma[needed].sum()
1 / (1 + np.exp(difficulty - 0))
```
""",
    ),
    "rejected": Choice(
        prompt="How much of the variation in difficulty do the skills explain?",
        options=["All of it.", "Most of it.", "Little of it."],
        right=_how_much_is_explained,
        reason="The test shows that there is a remainder, and r shows that it is small.",
        mistakes=[
            Mistake("All of it.", "Then χ² would be near its degrees of freedom. Is it?"),
            Mistake(
                "Little of it.",
                "A tiny p says that the misfit is real, not that it is large. Look at the plot.",
            ),
            Mistake(
                "The smaller p is, the larger the share that is unexplained.",
                "With more students p would be smaller still, on the very same items.",
            ),
            Mistake(
                "With r this high, the points miss the line only by sampling error.",
                "That is just the hypothesis that the test rejects.",
            ),
        ],
        hint="What exactly is the test's null hypothesis? Could it be false, and yet nearly true?",
        solution="""
The null hypothesis is that every true difficulty lies exactly on the line. It is false. But the
misses are small beside the four logits between the easiest item and the hardest.
""",
    ),
    "variance": Choice(
        prompt="As skills are left out, what happens to the estimate of σ²?",
        options=["It falls.", "It stays near 5.", "It rises."],
        right=_change_in_variance,
        reason="Unexplained difficulty acts as noise, so answers seem to depend less on θ.",
        mistakes=[
            Mistake(
                "It stays near 5.",
                "The students are the same. But σ² is in logits, and the model sets that unit.",
            ),
            Mistake(
                "It rises.",
                "Everyone meets the same items. Can a hard item make students differ more?",
            ),
            Mistake(
                "The variance that the items lose is passed on to the persons.",
                "Then the estimate would move the other way.",
            ),
            Mistake(
                "The formula is about items, and σ² is about persons.",
                "If the two were so separate, the estimate would not move at all.",
            ),
        ],
        hint="Suppose that half of the items are very easy and half very hard, so that nearly all "
        "students get about half right. What would a model that thinks the items alike conclude?",
        solution="""
A wide spread of difficulties pulls the totals together: most students solve the easy items and fail
the hard ones. A model that does not know of that spread can explain such similar totals only by
similar students.
""",
    ),
    "lucky": Choice(
        prompt="How often is `lucky` significant?",
        options=["Never.", "In about 5% of the deals.", "Far more often than 5%."],
        right=_false_alarms,
        reason="The piles differ in the items' quirks, which the model assumes away.",
        mistakes=[
            Mistake("Never.", "Even a sound test at the 5% level raises some false alarms."),
            Mistake(
                "In about 5% of the deals.",
                "That is so if the model is right. What did the LR test say about that?",
            ),
            Mistake(
                "A test at the 5% level is wrong 5% of the time.",
                "Only when its model holds, and your answer says that this one does not.",
            ),
            Mistake(
                "There are too few students for the test to be accurate.",
                "More students would make it worse. Think about the items.",
            ),
        ],
        hint="Suppose that Item20 lands in one pile and Item4 in the other. "
        "What can the model do with the new column?",
        solution="""
The standard errors allow for drawing other students, but not for drawing other items. Two piles of
ten real items seldom have the same mean quirk, and 536 students are enough to detect the gap.
""",
    ),
}

_FEATURES = ["negation", "passive", "rare_word", "long"]
_FORMULA = " + ".join(_FEATURES)


def _reading_test(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    rows = list(product([0, 1], repeat=4)) * 2
    items = pd.DataFrame(rows, [f"S{n}" for n in range(1, 33)], _FEATURES)
    effects = rng.permutation([0, *rng.uniform(0.7, 1.4, size=3)])
    beta = rng.uniform(-2, -1) + items @ effects + rng.normal(0, rng.uniform(0.25, 0.4), size=32)
    return simulate(steps=beta, variance=rng.uniform(1, 2), n_persons=600, items=items, seed=rng)


def _plain(data: Responses) -> Fit:
    return fit(data, "lltm", _FORMULA)


def _weakest(data: Responses) -> str:
    lltm = _plain(data)
    return min(_FEATURES, key=lambda feature: abs(_effect(lltm, feature)))


HOMEWORK = Homework(
    story="These are simulated answers of 600 children to 32 sentences in a reading test. Each "
    f"sentence has or lacks four features. Fit the LLTM `{_FORMULA}`, without item residuals "
    "unless the question asks for them. Give numbers to two decimals.",
    simulate=_reading_test,
    questions={
        "weakest": Question("Which feature matters least?", _weakest, options=_FEATURES),
        "odds": Question(
            "By what factor does a negation multiply the odds of a right answer?",
            lambda data: np.exp(-_effect(_plain(data), "negation")),
            within=0.01,
        ),
        "constructed": Question(
            "What is the constructed difficulty of a long, passive sentence with no negation "
            "and no rare word?",
            lambda data: _plain(data).contrast([1, 0, 1, 0, 1])["estimate"],
        ),
        "chi2": Question(
            "What is the χ² of the LR test against the Rasch model?",
            lambda data: _plain(data).deviance - fit(data, "rasch").deviance,
            within=0.2,
        ),
        "se": Question(
            "You want to make a claim about passive sentences in general. "
            "What standard error do you report for that effect?",
            lambda data: _effect(_plain(data).with_residuals, "passive", "se"),
            within=0.01,
        ),
    },
)
