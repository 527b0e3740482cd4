"""Lesson 14: latent regression, DIF and random weights."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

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
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit


@cache
def _rasch(persons: str | None = None, dif: str | None = None) -> Fit:
    return fit(load_dataset("verbal_aggression").dichotomize(), "rasch", persons=persons, dif=dif)


def _difference(anger: float, men: float) -> float:
    return _rasch("anger + gender").contrast({"anger": anger, "gender[M]": men})["estimate"]


def _on_doing(impact: float, dif: float) -> float:
    return _rasch(dif="gender:mode").contrast({"gender[M]": impact, "M:Do": dif})["estimate"]


def _pairs() -> list[tuple[np.ndarray, ...]]:
    data = _rasch().data
    man = (data.persons["gender"] == "M").to_numpy()
    pairs = [["S2WantShout", "S2DoCurse"], ["S1DoScold", "S4WantCurse"]]
    return [(*data.answers[pair].to_numpy().T, man) for pair in pairs]


def _odds(first: np.ndarray, second: np.ndarray, among: np.ndarray) -> float:
    return np.sum((first > second)[among]) / np.sum((first < second)[among])


def _odds_ratio(first: np.ndarray, second: np.ndarray, man: np.ndarray) -> float:
    return _odds(first, second, man) / _odds(first, second, ~man)


def _answers(logits: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    names = [f"Q{number}" for number in range(1, logits.shape[1] + 1)]
    return pd.DataFrame(rng.binomial(1, expit(logits)), columns=names)


@cache
def _shift_of_fair_items() -> str:
    rng = np.random.default_rng(0)
    learner, wordy = np.arange(10_000) % 2, np.arange(12) < 4
    answers = _answers(rng.normal(size=(len(learner), 1)) - 1.2 * np.outer(learner, wordy), rng)
    data = Responses(answers, persons=pd.DataFrame({"group": learner}))
    shifts = fit(data, "rasch", dif="group:item").effects.query("kind == 'dif'")["estimate"]
    side = round(shifts[~wordy].mean() / 0.4)
    return {-1: "Easier for the learners.", 0: "No DIF.", 1: "Harder for the learners."}[side]


_STILL_BY_ITEM = Mistake(
    lambda: _rasch(dif="gender:item").deviance,
    "Each item still has a shift of its own. That fits best, but explains nothing.",
)

EXERCISES = {
    "who_agrees": Prediction(
        prompt="Which group agrees more often?",
        options=["The women, with both.", "The men, with both.", "It depends on the item."],
        explanation="""
It depends on the item. The women agree more often with the first, and the men with the second. If
the men were simply more aggressive, they should lead on both.
""",
    ),
    "two_students": Number(
        prompt="The women's mean θ less the men's, to two decimals",
        right=lambda: _difference(17, -1),
        within=0.02,
        mistakes=[
            Mistake(lambda: _difference(17, 0), "That is the part due to anger. What of gender?"),
            Mistake(
                lambda: _difference(17, 1),
                "The effect of gender belongs to the men, and it raises their θ.",
            ),
            Mistake(
                lambda: _difference(-17, 1),
                "Check the sign. On the person side, larger means more of the trait, not harder.",
            ),
            Mistake(
                lambda: _difference(12, -1),
                "The men's anger is below the centre, and that counts too.",
            ),
        ],
        hint="Work out each group's mean from `kappa`, with anger counted from 20, and subtract.",
        solution="""
The centre drops out of a difference: all that matters is that the groups are 17 points apart.

```python
anger, man = kappa["estimate"]
(32 - 20) * anger - ((15 - 20) * anger + man)
```
""",
    ),
    "relative_dif": Code(
        prompt="The second item's DIF, less the first item's",
        cases=_pairs,
        right=lambda *case: np.log(_odds_ratio(*case)),
        mistakes=[
            Mistake(
                lambda *case: -np.log(_odds_ratio(*case)),
                "The sign is reversed. ζ is what is added to the women's difficulty to get "
                "the men's.",
            ),
            Mistake(
                lambda *case: np.log(_odds(*case)),
                "That is the gap among the men. DIF is how it differs from the women's.",
            ),
            Mistake(_odds_ratio, "That is a ratio of odds. Difficulties are in logits."),
            Mistake(
                lambda first, second, man: np.log(
                    _odds(second, first, man) / _odds(first, second, ~man)
                ),
                "The men's ratio is upside down. Both gaps must run the same way.",
            ),
        ],
        hint="Among the women the gap is β₂ − β₁. Among the men it is (β₂ + ζ₂) − (β₁ + ζ₁).",
        solution="""
For our pair this gives log(3/33) − log(38/57) = −1.99. Next to wanting to shout, cursing is two
logits easier for a man than for a woman.

```python
def relative_dif(first, second, man):
    only_first = (first == 1) & (second == 0)
    only_second = (first == 0) & (second == 1)
    among_women = np.log(only_first[~man].sum() / only_second[~man].sum())
    among_men = np.log(only_first[man].sum() / only_second[man].sum())
    return among_men - among_women
```
""",
    ),
    "direction": Prediction(
        prompt="Where does the men's item characteristic curve lie?",
        options=["To the left of the women's.", "To the right of the women's."],
        then="Below, agreeing is the rising curve, solid for the men and dotted for the women. "
        "Look at that item, then choose S2DoCurse. Then open the explanation.",
        explanation="""
A positive shift means harder, so the men's curve lies to the right: a man needs a logit more of θ
for the same chance. On S2DoCurse it lies to the left. The curves keep their shape, which is why
this is called *uniform* DIF.
""",
    ),
    "second_property": Task(
        prompt="Leave the menu on the better of those two properties, then press Check.",
        read=lambda study: study.fit.deviance,
        right=lambda: _rasch(dif="gender:behavior").deviance,
        mistakes=[
            _STILL_BY_ITEM,
            Mistake(
                lambda: _rasch(dif="gender:mode").deviance,
                "That is the property that we know of already. Try the other two.",
            ),
            Mistake(
                lambda: _rasch(dif="gender:situation").deviance,
                "Whose fault it was matters about equally to men and to women. Try the other.",
            ),
        ],
        hint="A lower deviance is better. The plot shows each shift with its interval.",
        solution="""
```python
study.dif = "gender:behavior"
```
""",
        explanation="""
It is the behaviour. Added to the mode, as in `dif="gender:(mode + behavior)"`, it gains another
15.8 points for two parameters. By the χ² table that has *p* < .001, but `compare` gives *p* = .03,
for a reason that section 5 explains. We also found it by searching. So we stay with the mode alone.
""",
    ),
    "doing_gap": Number(
        prompt="The men's log odds less the women's, to two decimals",
        right=lambda: _on_doing(1, -1),
        within=0.02,
        mistakes=[
            Mistake(
                lambda: _on_doing(0, -1),
                "That compares a man and a woman with the same θ. The average man and the average "
                "woman do not have quite the same θ.",
            ),
            Mistake(
                lambda: _on_doing(1, 1),
                "You added the two effects. One is part of θ, and the other part of a difficulty.",
            ),
            Mistake(lambda: _on_doing(1, 0), "That is the difference on a *Want* item."),
            Mistake(lambda: _on_doing(-1, 1), "Check the sign: which group finds doing easier?"),
            Mistake(
                lambda: _on_doing(-1, -1),
                "The DIF is right. But the men's mean θ is the lower one here.",
            ),
        ],
        hint="Write the model's logit with ε = 0, once with g = 1 and once with g = 0.",
        solution="""
It is κ − ζ. Unlike κ or ζ alone, this does not depend on which items we take to be free of DIF.

```python
effects["estimate"]["person"] - effects["estimate"]["dif"]
```
""",
        explanation="""
So the men report *wanting* to be aggressive about as much as the women do, and report *doing* it
more.
""",
    ),
    "fit_with_anger": FitIt(
        prompt="DIF by mode, with θ regressed on anger",
        right=lambda: _rasch("anger", "gender:mode"),
        mistakes=[
            Mistake(
                lambda: _rasch(dif="gender:mode"),
                "The DIF is right. Now add the latent regression.",
            ),
            Mistake(
                lambda: _rasch("anger + gender"), "That has the latent regression, but no DIF."
            ),
            Mistake(
                lambda: _rasch("anger", "gender:item"),
                "That gives each item a shift. The reviewer asks about the shift by a property.",
            ),
        ],
        hint="You need the keyword of section 2 and that of section 4. The groups of `dif` get "
        "their impact without being named again.",
        solution="""
```python
with_anger = ew.fit(data, "rasch", persons="anger", dif="gender:mode")
```
""",
        explanation="""
Look at `with_anger.effects`: the shift is the same to within 0.01 logits. That was to be expected.
A latent regression changes θ, which acts on all items alike, while DIF is a difference *between*
items.
""",
    ),
    "fair_items": Choice(
        prompt="What does the fit say of the eight fair items?",
        options=["Easier for the learners.", "No DIF.", "Harder for the learners."],
        right=_shift_of_fair_items,
        reason="The twelve shifts must add up to zero.",
        mistakes=[
            Mistake(
                "No DIF.",
                "That is the truth. But can the model say so, with four shifts well above zero?",
            ),
            Mistake(
                "Harder for the learners.",
                "Then all twelve shifts would be positive. What did we assume about them?",
            ),
            Mistake(
                "With 4,000 students, the estimates are close to the truth.",
                "A large sample removes chance. It does not mend a false assumption.",
            ),
            Mistake(
                "The learners' lower totals are spread over all the items.",
                "What all the items share goes into the group's mean, and not into the shifts.",
            ),
        ],
        hint="The data fix only that the wordy items' shifts are 1.2 above the others'. "
        "What fixes the rest?",
        solution="""
The true shifts average 4 × 1.2 / 12 = 0.4. The fit takes that from every item, which leaves
+0.8 for the wordy items and −0.4 for the fair ones. It takes it from the learners' mean too.
""",
        explanation="""
All eight fair items are flagged as favouring the learners, even after Holm's adjustment. Worse, the
learners are reported to be 0.39 logits less able. The pattern is right, and only the zero is wrong.
""",
    ),
    "which_anchor": Prediction(
        prompt="Which of the two models will have the lower deviance?",
        options=[
            "The one that trusts the plain items.",
            "The one that trusts the wordy items.",
            "Neither.",
        ],
        explanation="""
The first row is the truth. The second says that the learners are far weaker, and that the plain
items favour them. **The deviances are identical.** To choose, you need an argument from outside the
data: that most items are fair, say, or that reading is no part of mathematics. Make that argument
in your report. The trusted items are called **anchor items**.
""",
    ),
    "false_dif": Prediction(
        prompt="How often will the model-based error give a significant DIF?",
        options=["In about 5% of the studies.", "Clearly more often.", "Clearly less often."],
        then="Tick both analyses and run. Try an SD of 2, and of 0. Then open the explanation.",
        explanation="""
With an SD of 1, the model-based error gives a false alarm in about one study in six, and with an SD
of 2 in more still. The sandwich error keeps them near 5%. With an SD of 0 the model is true, and
the two agree.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "θ rose by 0.058 logits per point of trait anger (SE = 0.019).",
                wrong=False,
                why="It comes from the latent regression, so it is not shrunk.",
            ),
            Sentence(
                "After Holm's adjustment only one item showed DIF, so the other 23 are fair.",
                wrong=True,
                why="73 men give each test little power. The joint test shows that more items "
                "are shifted.",
            ),
            Sentence(
                "With the *Want* items taken as free of DIF, the *Do* items were 0.84 logits "
                "easier for men.",
                wrong=False,
                why="It states the assumption, the size and the direction.",
            ),
            Sentence(
                "The data show that men and women have the same mean θ, whichever items are "
                "taken as free of DIF.",
                wrong=True,
                why="The impact depends on that choice, and an interval that includes 0 does "
                "not show equality.",
            ),
            Sentence(
                "We report the model-based error of the shift, 0.13, because it is the more "
                "precise.",
                wrong=True,
                why="It is smaller because it ignores how the effect of mode varies between "
                "persons.",
            ),
            Sentence(
                "The effect of mode varied between persons (variance 1.02).",
                wrong=False,
                why="That is the variance of the random weight.",
            ),
        ],
        hint="Three sentences are wrong. See sections 4 and 5.",
        explanation="""
Here is a version that you could publish.

> Answers were dichotomized (*perhaps* or *yes* against *no*), and Rasch models were fitted by
marginal maximum likelihood. Standard errors are the larger of the sandwich and the model-based
ones, and *p* values are adjusted to match. In a latent regression on trait anger and gender, θ rose
by 0.058 logits per point of anger (SE = 0.019). We tested uniform DIF between 73 men and 243 women
(the reference group), allowing their means and variances to differ. Item-specific shifts,
constrained to sum to zero, improved the fit, χ²(23) = 70.7, *p* < .001. In an exploratory
comparison of three item properties, mode explained most, with weaker evidence for behaviour. With
the *Want* items taken as free of DIF, men's mean did not clearly differ from women's (−0.10, SE =
0.20), and the *Do* items were 0.84 logits easier for men (SE = 0.18). The effect of mode varied
between persons (variance 1.02). With a random weight on mode, the shift was 0.91 logits (SE =
0.19).
""",
    ),
}

RETIRED = {
    "which_property": Task(
        prompt="Choose the one property that best explains the DIF, then press Check.",
        read=lambda study: study.fit.deviance,
        right=lambda: _rasch(dif="gender:mode").deviance,
        mistakes=[
            _STILL_BY_ITEM,
            Mistake(
                lambda: _rasch(dif="gender:behavior").deviance,
                "That explains some of it. Another property does better, with fewer parameters.",
            ),
            Mistake(
                lambda: _rasch(dif="gender:situation").deviance,
                "Whose fault it was matters about equally to men and to women. Try another.",
            ),
            Mistake(lambda: _rasch().deviance, "This model has no DIF at all."),
        ],
        hint="With DIF by item, which word is in the names of nearly all the negative shifts?",
        solution="""
All but two of the *Do* items have a negative shift, and only two of the *Want* items do.

```python
study.dif = "gender:mode"
```
""",
    ),
}

_LEVELS = {
    "genre": ["Story", "Report"],
    "length": ["Short", "Long"],
    "format": ["Choice", "Written"],
}


def _reading(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    screen, books = np.arange(1500) % 2, rng.poisson(5, 1500)
    theta = rng.normal(rng.uniform(0.08, 0.25) * (books - 5) + rng.uniform(-0.5, 0.5) * screen)
    codes = (np.arange(16)[:, None] >> np.arange(len(_LEVELS))) % 2
    shifts = rng.uniform(0.6, 1.1) * codes[:, rng.integers(len(_LEVELS))]
    answers = _answers(theta[:, None] - rng.normal(0, 0.8, 16) - np.outer(screen, shifts), rng)
    items = {
        name: pd.Categorical.from_codes(column, pd.Index(levels))
        for column, (name, levels) in zip(codes.T, _LEVELS.items(), strict=True)
    }
    persons = pd.DataFrame({"medium": np.where(screen, "Screen", "Paper"), "books": books})
    return Responses(answers, pd.DataFrame(items, answers.columns), persons, simulated=True)


def _with_dif(data: Responses, by: str) -> Fit:
    return fit(data, "rasch", dif=f"medium:{by}", variances=())


def _property_with_dif(data: Responses) -> str:
    return min(_LEVELS, key=lambda name: _with_dif(data, name).deviance)


def _ten_books(data: Responses) -> float:
    return fit(data, "rasch", persons="books + medium").contrast({"books": 10})["estimate"]


def _effect_of_screens(data: Responses, by: str, kind: str) -> float:
    effects = _with_dif(data, by).effects
    return effects.loc[effects["kind"] == kind, "estimate"].item()


def _model_answer(data: Responses) -> str:
    name = _property_with_dif(data)
    trusted, shifted = _LEVELS[name]
    return (
        f"It depends on the item's {name}. On the {trusted} items, the mean θ on a screen less "
        f"that on paper is {_effect_of_screens(data, name, 'person'):+z.2f} logits. "
        f"At the same θ, a screen makes the {shifted} items "
        f"{_effect_of_screens(data, name, 'dif'):z.2f} logits harder. "
        "If the test is taken as fair on balance, the difference is "
        f"{_effect_of_screens(data, 'item', 'person'):+z.2f}. "
        "The data cannot say which items are free of DIF, so one overall answer needs that "
        "assumption."
    )


HOMEWORK = Homework(
    story="These are simulated answers of 1,500 students to 16 reading items. The items differ in "
    "`genre`, `length` and `format`. Each student read on paper or on a screen (`medium`), and "
    "said how many `books` they had read that year. Use the Rasch model, with no more terms than "
    "each question names. With DIF, give both groups one variance, by `variances=()`. Give two "
    "decimals.",
    simulate=_reading,
    questions={
        "books": Question(
            "In a latent regression on books and medium, how many logits go with ten more books?",
            _ten_books,
            within=0.055,  # ten times a coefficient that is printed to two decimals
        ),
        "property": Question(
            "One property has DIF by medium. Which?", _property_with_dif, options=list(_LEVELS)
        ),
        "shift": Question(
            "With DIF by that property, how much harder does a screen make its second level?",
            lambda data: _effect_of_screens(data, _property_with_dif(data), "dif"),
        ),
        "impact": Question(
            "In that model, what is the mean θ on a screen, less the mean on paper?",
            lambda data: _effect_of_screens(data, _property_with_dif(data), "person"),
        ),
        "on_balance": Question(
            "What is that difference with DIF by item, which takes the test as fair on balance?",
            lambda data: _effect_of_screens(data, "item", "person"),
        ),
    },
    interpretation=Interpretation(
        "A journalist asks whether students read worse on a screen. Answer in three or four "
        "sentences.",
        _model_answer,
        rubric=[
            "Separates impact from DIF, and gives the size and direction of each.",
            "Names the items that are taken as free of DIF.",
            "Says that the overall difference depends on that choice, which the data cannot make.",
        ],
    ),
)
