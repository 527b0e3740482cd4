"""Lesson 02: the LLTM, on the fraction subtraction test."""

from collections.abc import Collection
from functools import cache
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.special import expit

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
from eirm_widgets.course.sheets.real_fits import real_fit
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

_TOO_MANY = "more than three skills"
_BORROWING = ("borrow_whole", "column_borrow")


@cache
def _fractions() -> Responses:
    return load_dataset("fraction_subtraction")


def _lltm(*skills: str) -> Fit:
    """With no skills named, all eight."""
    formula = " + ".join(skills or _fractions().property_names)
    return real_fit("fraction_subtraction", "lltm", formula)


@cache
def _with_residuals(*terms: str) -> Fit:
    return fit(_fractions(), "lltm", " + ".join(terms), item_residuals=True)


def _cases() -> list[tuple[np.ndarray, float, np.ndarray]]:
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
    return "It falls." if change < 0 else "It rises." if change > 0 else "It stays the same."


@cache
def _false_alarms() -> str:
    rng, q = np.random.default_rng(2), _fractions().properties
    tables = (q.assign(lucky=rng.permutation([0, 1] * 10)) for _ in range(60))
    fits = (fit(_fractions().with_items(each), "lltm", " + ".join(each.columns)) for each in tables)
    share = np.mean([each.test("lucky")["p"] < 0.05 for each in fits])
    if share > 0.2:
        return "Far more often than 5%."
    return "In about 5% of the fits." if share else "Never."


EXERCISES = {
    "hardest": Prediction(
        prompt="Which item do the fewest students solve?",
        options=["The first.", "The second.", "The third."],
        explanation="""
The third.

In the first you take wholes from wholes and fifths from fifths. In the second, you cannot take four
fifths from three, so you must **borrow** from the 7, and the item is 2.3 logits harder. In the
third you must borrow *and* find a **common denominator**, which adds another 1.1. It looks as if
each operation adds its own amount to the difficulty.
""",
    ),
    "construct": Code(
        prompt="The constructed difficulty of each item",
        cases=_cases,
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
                "You added the intercept once for each property. Each item has it only once.",
            ),
        ],
        hint="`Q @ effects` multiplies each row of `Q` by the effects and adds up the products.",
        solution="""
Each item has the intercept, plus the effect of each of its properties.

```python
def construct(Q, intercept, effects):
    return intercept + Q @ effects
```
""",
    ),
    "best_skill": Prediction(
        prompt="Which one skill would explain most by itself?",
        options=["common_denominator", "borrow_whole", "convert_whole", "reduce_answer"],
        then="In the widget below, untick `common_denominator` and try the skills one at a time. "
        "Watch *r*. Then open the explanation.",
        explanation="""
Many people expect the common denominator. Alone it reaches only *r* = 0.14, while borrowing reaches
0.69. But a skill tried alone is judged by a crude comparison. The items that need *no* common
denominator include most of those that need borrowing, so they are hard too, for another reason. As
in any regression, a property can matter much more, or much less, once others are held fixed.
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
                "You counted only borrowing. All three of the item's skills add to it.",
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
        explanation="""
The test asks whether the properties explain *everything*, and with a few hundred persons the answer
is nearly always no. The plot shows *how much* they explain. Report both.

You can see the remainder without any test. Item4 and Item20, below, need the same skills. They are
1.06 logits apart. (Solve Item4, and you may see why.) No list of properties covers all that makes
an item hard.
""",
    ),
    "variance": Choice(
        prompt="As skills are left out, what happens to the estimate of σ²?",
        options=["It falls.", "It stays the same.", "It rises."],
        right=_change_in_variance,
        reason="Unexplained difficulty acts as noise, so answers seem to depend less on θ.",
        mistakes=[
            Mistake(
                "It stays the same.",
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
        explanation="""
Unexplained difficulty **shrinks** the estimate of σ². When easy and hard items are treated as
alike, strong students seem to fail and weak ones to succeed more often than they should. To the
model that is noise. The noise in a logistic model has a fixed size, so the only way to have more of
it is to make everything else smaller.

In our real data σ² goes from 5.46 under the Rasch model to 5.26 under the LLTM, since little is
left unexplained. In Kim and Wilson's (2020) study of a science test, it fell from 1.17 to 0.81.
Such a change says nothing about the persons.
""",
    ),
    "lucky": Choice(
        prompt="How often is `lucky` significant?",
        options=["Never.", "In about 5% of the fits.", "Far more often than 5%."],
        right=_false_alarms,
        reason="The two sets of items differ in their residuals, which the model takes to be 0.",
        mistakes=[
            Mistake("Never.", "Even a sound test at the 5% level raises some false alarms."),
            Mistake(
                "In about 5% of the fits.",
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
        hint="Suppose that Item20 is `lucky` and Item4 is not. "
        "What can the model do with the new column?",
        solution="""
The standard errors allow for drawing other students, but not for drawing other items. Two sets of
ten real items seldom have the same mean residual, and 536 students are enough to detect the gap.
""",
        explanation="""
A property that means nothing is "significant" more often than not. By chance, one set gets more of
the items that are harder than their skills suggest. The LLTM has no residuals, so it must attribute
that difference to `lucky`, and with 10,720 answers its standard error is very small.
""",
    ),
    "more_persons": Prediction(
        prompt="With ten times as many persons, the share of false alarms will…",
        options=["fall towards 5%.", "stay about the same.", "rise."],
        then="Now set Persons to 2000 and run. Try 60 items, and an SD of 0, too. "
        "Then open the explanation.",
        explanation="""
It rises. More persons make the intervals narrower, but the estimates vary as much as before,
because they depend on which items were drawn. More items do make the estimates vary less, but the
intervals narrow in step with them, so the false alarms remain. Only with an SD of 0 is the LLTM
true, and then about 5% of its intervals miss.

A claim such as "borrowing makes items hard" is about items in general. For that claim, our sample
is not 10,720 answers. It is **twenty items**.
""",
    ),
    "what_changes": Prediction(
        prompt="With item residuals, what will change much in the table of effects?",
        options=["The estimates.", "The standard errors.", "Both."],
        then="Read the table below, and find `simplify_first`. Then open the explanation.",
        explanation="""
The estimates hardly move, but the standard errors are three to four times as large. The three large
effects are still significant. The three small effects that were significant, `simplify_first` among
them, are now well within what the residuals of a few items could produce. These data give no good
reason to think that simplifying makes items easier.
""",
    ),
    "fit_borrowing": FitIt(
        prompt="Your colleague's model",
        right=lambda: _with_residuals(*_BORROWING),
        mistakes=[
            Mistake(
                lambda: _lltm(*_BORROWING),
                "The skills are right, but these standard errors hold only for our twenty items. "
                "The claim is about items in general.",
            ),
            Mistake(
                lambda: _with_residuals("borrow_whole"),
                "There are two kinds of borrowing. Look at the table of skills again.",
            ),
            Mistake(
                lambda: _with_residuals(*_fractions().property_names),
                "That is the model with all eight skills. Write a new formula.",
            ),
            Mistake(
                lambda: _with_residuals("0", *_BORROWING),
                "Without an intercept, an item with no borrowing must have difficulty 0. Keep it.",
            ),
        ],
        hint="`ew.fit` takes the data, the name of the model, and a formula in quotes that joins "
        "the skills with `+`. Section 7 adds a keyword.",
        solution="""
```python
borrowing = ew.fit(data, "lltm", "borrow_whole + column_borrow", item_residuals=True)
```
""",
        explanation="""
Run `borrowing` in a new cell to see its summary. The two skills explain 42% of the variance in
difficulty, where all eight explain 86%. So borrowing matters, but it is not all that matters.

The skills that you left out are now part of the residuals. So the standard error of `borrow_whole`
grows from 0.33 to 0.42: the less a model explains, the less sure it is of each effect.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "The LLTM fitted worse than the Rasch model, χ²(11) = 148.8, *p* < .001.",
                wrong=False,
                why="The LLTM is nested in the Rasch model, and has 11 fewer parameters.",
            ),
            Sentence(
                "The eight skills therefore say little about why the items differ in difficulty.",
                wrong=True,
                why="The test shows that something is unexplained, not that much is.",
            ),
            Sentence(
                "With the other skills held fixed, borrowing multiplied the odds of success "
                "by 0.13.",
                wrong=False,
                why="An effect on difficulty is subtracted from the log odds.",
            ),
            Sentence(
                "In general, items are easier if they must be simplified first (LLTM, γ = −0.36, "
                "*p* < .001).",
                wrong=True,
                why="That *p* holds only for these items. With item residuals it is above .05.",
            ),
            Sentence(
                "The variance of θ fell from 5.46 to 5.26, so the skills also explain some of the "
                "differences between students.",
                wrong=True,
                why="The model has no person predictor. Unexplained difficulty shrinks the scale.",
            ),
            Sentence(
                "The LLTM gives Item4 and Item20 the same difficulty, although their Rasch "
                "difficulties differ by more than a logit.",
                wrong=False,
                why="They have the same row in the Q-matrix.",
            ),
        ],
        hint="Three sentences are wrong. For each sentence, ask whether its number can support its "
        "conclusion. Exercises 4, 5 and 6 each bear on one of them.",
        explanation="""
Here is a version that you could publish.

> We modelled the difficulties of 20 fraction subtraction items (536 students) by the eight skills
of de la Torre and Douglas (2004), in an LLTM with an intercept, fitted by marginal maximum
likelihood with mean ability fixed at 0. The LLTM fitted worse than the Rasch model, χ²(11) = 148.8,
*p* < .001, although the two sets of difficulties correlated at .96. We therefore added item
residuals. The skills explained 86% of the variance in difficulty. Items were harder if they
required borrowing (γ = 2.07 logits, SE = 0.33), converting a whole number (γ = 2.06, SE = 0.32) or
a common denominator (γ = 1.36, SE = 0.26). The 95% intervals of the other five effects included
zero.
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


def _model_answer(data: Responses) -> str:
    full = _plain(data).with_residuals
    passive = full.effects.set_index("term").loc["passive"]
    estimate, lower, upper = passive["estimate"], passive["lower"], passive["upper"]
    if lower > 0 or upper < 0:
        verdict = f"Passive sentences are {'harder' if estimate > 0 else 'easier'} in general"
    else:
        verdict = "These data do not show that passive sentences differ in general"
    return (
        f"With the other three features held fixed, a passive changes the difficulty by "
        f"{estimate:+z.2f} logits (95% interval {lower:z.2f} to {upper:z.2f}), which multiplies "
        f"the odds of a right answer by {np.exp(-estimate):.2f}. {verdict}. The interval is from "
        "the LLTM with item residuals, because the claim is about other sentences than these 32."
    )


HOMEWORK = Homework(
    story="These are simulated answers of 600 children to 32 sentences in a reading test. Each "
    f"sentence has or lacks four features. Fit the LLTM `{_FORMULA}`, without item residuals "
    "unless a question needs them. Give numbers to two decimals.",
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
    interpretation=Interpretation(
        "A teacher asks whether passive sentences are harder to read. Answer in three or four "
        "sentences, with the numbers that support your answer.",
        _model_answer,
        rubric=[
            "Gives the effect in logits or as an odds ratio, in the right direction.",
            "Says that the other features are held fixed.",
            "Takes the uncertainty from the model with item residuals, and says why.",
            "Draws a conclusion that agrees with that interval.",
        ],
    ),
)
