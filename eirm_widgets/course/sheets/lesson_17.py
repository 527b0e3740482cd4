"""Lesson 17: item response models as mixed models, on the verbal aggression questionnaire."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd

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
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

_PERSONS = "anger + gender"


def _difficulty(item: str, persons: str | None = None) -> float:
    lltm = aggression("lltm", persons=persons)
    return lltm.step_difficulties[lltm.data.position(item)]


def _left(model: str, of: str) -> float:
    return aggression(model, persons=_PERSONS).variance / aggression(of).variance


@cache
def _false_alarms() -> str:
    share = run_studies("repeated_answers", 60, analyses=["Ordinary regression"])["alarms"].item()
    if share > 0.2:
        return "Far more often than 5%."
    return "In about 5% of the studies." if share else "Almost never."


def _meaning_of_the_intercept() -> str:
    doubly = aggression("lltm", persons=_PERSONS)
    anger, male = doubly.effects["estimate"].iloc[-2:]
    persons = doubly.data.persons
    mean = (anger * persons["anger"] + male * (persons["gender"] == "M")).mean()
    change = round(_difficulty("S3WantShout", _PERSONS) - mean - _difficulty("S3WantShout"), 1)
    return "Zero has moved on the scale." if change == 0 else "The items have become harder."


def _kind_of_the_last_column() -> str:
    column = aggression("lpcm").design["mode[Do, step 2]"]
    by_item, by_step = (column.groupby(held).nunique().max() > 1 for held in ("step", "item"))
    if by_item and by_step:
        return "An item-by-step predictor."
    return "An item predictor." if by_item else "A step predictor."


def _designs() -> list[tuple[np.ndarray]]:
    return [
        (np.array([[1.0, 1, 0, 1, 0], [1, 1, 0, -1, 0]]),),
        (np.array([[1.0, 0.5], [1, 2], [1, -1], [1, 0]]),),
    ]


def _with_row_0(rows: np.ndarray) -> np.ndarray:
    return np.pad(rows, ((1, 0), (0, 0)))


EXERCISES = {
    "same_effects": Prediction(
        prompt="Compared with the LLTM's effects, those of the ordinary regression will be…",
        options=["nearer to 0.", "the same.", "further from 0."],
        explanation="""
They are nearer to 0: each is about three quarters of the LLTM's. This is not chance, and more data
would not remove it. The two models answer different questions.

The LLTM asks how the odds change *for one person*, whose θ stays the same. Its effects are called
**conditional**, or *subject-specific*. The ordinary regression asks how they change for the
population as a whole. Its effects are **marginal**, or *population-averaged*. In the plot below,
each person's curve is steep, but the curves fall at different places, and so their average is
flatter. The more the persons differ, the flatter it is.

Here the two words name kinds of *effect*, and not methods of estimation. We fit the LLTM by
marginal maximum likelihood, and its effects are still conditional.
""",
    ),
    "lme4_intercept": Number(
        prompt="Her intercept, to two decimals",
        right=lambda: -_difficulty("S1WantCurse"),
        within=0.015,
        mistakes=[
            Mistake(
                lambda: _difficulty("S1WantCurse"),
                "That is the difficulty of her reference item. Does lme4 subtract its intercept?",
            ),
            Mistake(
                lambda: -_difficulty("S3WantShout"),
                "You changed the sign, but that is for our reference item: Want, Self and Shout.",
            ),
            Mistake(
                lambda: _difficulty("S3WantShout"),
                "That is our intercept. Hers is for another item, and has the other sign.",
            ),
            Mistake(
                lambda: -_difficulty("S1DoCurse"),
                "Her reference item is about wanting, so it does not have the effect of Do.",
            ),
        ],
        hint="Her intercept is the logit of agreeing, at θ = 0, with an item that is Want, Other "
        "and Curse. First construct that item's difficulty.",
        solution="""
Construct the difficulty of her reference item. At θ = 0 the logit is minus that difficulty.

```python
intercept, do, other, curse, scold = gamma
-(intercept + other + curse)
```
""",
        explanation="""
Her intercept is 1.74 and ours is 1.33, and yet the two fits give every answer the same probability.
Before you compare two programs, find out what a positive effect means in each, and which levels are
their references. A regression program's effects are on *easiness*.
""",
    ),
    "false_alarms": Choice(
        prompt="How often is the group effect significant?",
        options=["Almost never.", "In about 5% of the studies.", "Far more often than 5%."],
        right=_false_alarms,
        reason="One person's answers are correlated, but the test counts each as new evidence.",
        mistakes=[
            Mistake("Almost never.", "Even a sound test at the 5% level raises some false alarms."),
            Mistake(
                "In about 5% of the studies.",
                "That is so if the rows are independent. Are two rows of one person independent?",
            ),
            Mistake(
                "Ordinary regression pulls every effect towards 0.",
                "It does, but that could not make an effect of 0 significant.",
            ),
            Mistake(
                "With 4,800 rows, the standard errors are accurate.",
                "How many independent observations are there of the difference between the groups?",
            ),
        ],
        hint="Suppose that each group had only one person, who answered 2,400 items. "
        "What would the test find?",
        solution="""
By chance, one group gets more of the persons with a high θ. The regression knows nothing of
persons, and sees 2,400 answers that agree too often. So its standard error is far too small.
""",
        explanation="""
It is significant in about half of the studies. For a claim about persons, the sample is 200
persons, and not 4,800 rows. The random intercept tells the model so, and its intervals are more
than three times as wide. Only with an SD of 0 are the rows independent.

You saw the same in lesson 02, on the other side: a claim about items needs a random effect of
items.
""",
    ),
    "more_items": Prediction(
        prompt="With 60 items in place of 24, the ordinary regression's false alarms will…",
        options=["fall.", "stay about the same.", "rise."],
        then="Set the SD of θ back to 1.5 and Items to 60, and run. Then open the explanation.",
        explanation="""
They rise. More rows make its intervals narrower, but the estimates vary about as much as before,
because they depend on which persons were drawn. The mixed model's intervals hardly narrow, and
about 5% of them miss. To compare groups more precisely you need more persons.
""",
    ),
    "explained": Number(
        prompt="The proportion explained, to three decimals",
        right=lambda: 1 - _left("lltm", of="lltm"),
        within=0.006,
        mistakes=[
            Mistake(
                lambda: _left("lltm", of="lltm"),
                "That is the proportion that they leave unexplained.",
            ),
            Mistake(
                lambda: 1 - _left("lltm", of="rasch"),
                "You compared two models with different item sides. Unexplained difficulty also "
                "shrinks σ² (lesson 02), and that is not the work of anger or gender.",
            ),
            Mistake(
                lambda: aggression("lltm").variance - aggression("lltm", persons=_PERSONS).variance,
                "That is the fall in σ². What proportion of the whole is it?",
            ),
        ],
        hint="Find the two models that explain the items, and differ only in the person side.",
        solution="""
Compare σ² with and without the person predictors, under the same item side.

```python
1 - four["doubly explanatory"].variance / four["item explanatory"].variance
```
""",
        explanation="""
They explain about 5%. The LR test says that this is more than chance, but most of the differences
between the students remain unexplained. That is why the model keeps its random intercept. The item
properties do much better on their side, where they explain 88% of the variance in difficulty.
""",
    ),
    "intercept": Choice(
        prompt="What does the larger intercept tell us?",
        options=[
            "The items have become harder.",
            "Zero has moved on the scale.",
            "The LLTM's intercept was biased.",
        ],
        right=_meaning_of_the_intercept,
        reason="θ now averages 0 for women with an anger score of 0, and not for the whole sample.",
        mistakes=[
            Mistake(
                "The items have become harder.",
                "The answers are the same. Only θ − β matters: what has happened to the mean of θ?",
            ),
            Mistake(
                "The LLTM's intercept was biased.",
                "Both are right for their own model. For whom does θ average 0 in each?",
            ),
            Mistake(
                "Anger was a confounder of the item properties.",
                "Everybody answered every item, so anger is unrelated to the item properties.",
            ),
            Mistake(
                "With anger held fixed, the students agree less often.",
                "The model must still reproduce how often these students agreed.",
            ),
        ],
        hint="Use the latent regression to work out the mean θ of women with an anger score of 20.",
        solution="""
The students' mean θ is now 0.056 × 20 for their anger, plus 0.316 × 0.23 for the share of men. That
is 1.20, which is just what the intercept has gained.
""",
        explanation="""
Every θ and every difficulty has moved up by 1.20, and the probabilities depend only on their
difference. The intercept is now measured from women with an anger score of 0, and no student is
like that. As in any regression, you can **centre** the predictor, by subtracting 20 from it. The
intercept is then measured from women of average anger, and the other effects stay as they are.
""",
    ),
    "kind": Choice(
        prompt="`mode[Do, step 2]` is…",
        options=["An item predictor.", "A step predictor.", "An item-by-step predictor."],
        right=_kind_of_the_last_column,
        reason="To know its value in a row, you must know both the item and the step.",
        mistakes=[
            Mistake("An item predictor.", "Is it the same in both rows of S1DoCurse?"),
            Mistake("A step predictor.", "Is it the same on step 2 of both items?"),
            Mistake(
                "It is made from the mode, which is a property of the whole item.",
                "The kind depends on the column, and not on the property that it is made from.",
            ),
            Mistake(
                "It is 0 on the first step of every item.",
                "So is the column beside it, which is of another kind.",
            ),
        ],
        hint="Compare the two rows of one item. Then compare the same step of the two items.",
        solution="It is the product of an item predictor, Do, and a step predictor, step 2.",
        explanation="""
From left to right, the five columns are an item predictor, an item-by-step predictor, two step
predictors, and another item-by-step predictor.

The same property, the mode, is an item predictor in the MFRM and gives item-by-step predictors in
the LPCM. The kind of a predictor does not say whether it explains. The second column is only an
indicator, which describes one item's deviations. The last is a property, which twelve items share.
""",
    ),
    "accumulate": Code(
        prompt="The cumulative design matrix of one item",
        cases=_designs,
        right=lambda w: np.tri(len(w) + 1, len(w), -1) @ w,
        mistakes=[
            Mistake(
                lambda w: w.cumsum(axis=0),
                "The sums are right, but an item has one more category than it has steps.",
            ),
            Mistake(_with_row_0, "Each row is still one step. Add up the steps that lead to it."),
            Mistake(
                lambda w: _with_row_0(w.cumsum(axis=1)),
                "You added along each row, over the predictors. Add down, over the steps.",
            ),
            Mistake(
                lambda w: _with_row_0(w) * np.arange(len(w) + 1)[:, None],
                "Multiplying by the score works only for an item predictor. The others differ "
                "from step to step, so add their rows.",
            ),
            Mistake(
                lambda w: w.cumsum(),
                "Without `axis=`, `cumsum` runs through the whole array as one list.",
            ),
        ],
        hint="`W.cumsum(axis=0)` gives running sums of the rows, and `np.vstack` can put another "
        "row on top of them.",
        solution="""
Category 0 has a row of zeros. Each later category adds the row of one more step.

```python
def accumulate(W):
    return np.vstack([np.zeros(W.shape[1]), W.cumsum(axis=0)])
```
""",
        explanation="""
Look for two patterns in the table below. An item predictor becomes 0, 1, 2 times its value, because
it acts once on each step. A deviation becomes 0, 1, 0, because its 1 and −1 cancel. So a 2 in the
paper's matrices does not mean that an item has a property twice.
""",
    ),
    "fit_both_sides": FitIt(
        prompt="A doubly explanatory model for three categories",
        right=lambda: aggression("lpcm", persons="anger"),
        mistakes=[
            Mistake(
                lambda: aggression("mfrm", persons="anger"),
                "In the MFRM the properties are item predictors. Which model has an effect of each "
                "property on each step?",
            ),
            Mistake(
                lambda: aggression("lpcm"),
                "That is the paper's item explanatory model. Add the person side, as in section 4.",
            ),
            Mistake(
                lambda: aggression("lpcm", persons=_PERSONS),
                "Anger is to be the only person predictor.",
            ),
            Mistake(
                lambda: aggression("pcm", persons="anger"),
                "That model is person explanatory. It only describes the items.",
            ),
            Mistake(
                lambda: aggression("lltm", persons="anger"),
                "`binary` has two categories. The answers in three categories are in `data`.",
            ),
        ],
        hint="The table of columns shows which model makes item-by-step predictors of the "
        "properties. Section 4 has the keyword for the person side.",
        solution="""
```python
both_sides = ew.fit(data, "lpcm", formula, persons="anger")
```
""",
        explanation="""
This is a latent regression LPCM. One point of anger adds 0.055 logits to θ, and so to the log odds
of *perhaps* against *no*, and of *yes* against *perhaps*. For *yes* against *no* it counts twice,
as θ does.
""",
    ),
    "abstract": FindErrors(
        prompt="Notes on the abstract",
        sentences=[
            Sentence(
                "The framework is multivariate, so each person has several traits.",
                wrong=True,
                why="It is each answer that is a vector. There is one θ.",
            ),
            Sentence(
                "Both models are for items with more than two ordered categories, and both start "
                "from the PCM.",
                wrong=False,
                why="The PCM is the polytomous Rasch model that both of them restrict.",
            ),
            Sentence(
                "The MFRM explains each item's location, and the LPCM explains each step "
                "difficulty.",
                wrong=False,
                why="These are the two targets: β, and δ.",
            ),
            Sentence(
                "In the LPCM the item properties enter as step predictors.",
                wrong=True,
                why="A step predictor is the same for all items, so it cannot carry a property.",
            ),
            Sentence(
                "Since the models are explanatory, they also say why some persons score higher.",
                wrong=True,
                why="They are *item* explanatory. The persons are only described.",
            ),
            Sentence(
                "A property has one effect in the MFRM, and one for each step in the LPCM.",
                wrong=False,
                why="These are the two kinds of effect: γ, and ω.",
            ),
        ],
        hint="Three notes are wrong. Sections 4 and 5 define *item explanatory*, *multivariate* "
        "and the three kinds of predictor.",
        explanation="""
These are the abstract's three differences.

| | MFRM | LPCM |
|:--|:--|:--|
| (a) What the properties explain | The item's location, β | Each step difficulty, δ |
| (b) How they enter the design matrix | As item predictors | As item-by-step predictors |
| (c) Their effects | One γ, for all steps | One ω for each step |

You can now go on to the paper's equations. Those with large matrices are cumulative design
matrices, like the one that you built.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "We fitted a logistic mixed model to 7,584 answers, with a random intercept for "
                "each of the 316 persons.",
                wrong=False,
                why="That is the latent regression LLTM, in the words of regression.",
            ),
            Sentence(
                "For a given person, the odds of agreeing were about half as large for doing as "
                "for wanting (γ = 0.67).",
                wrong=False,
                why="The effect is conditional on θ, and exp(−0.67) is 0.51.",
            ),
            Sentence(
                "The effect of anger was positive too (κ = 0.056), so angrier persons agreed less.",
                wrong=True,
                why="A person effect is added to θ. It is the item effects that are subtracted.",
            ),
            Sentence(
                "The difference between men and women was uncertain (κ = 0.32, 95% interval −0.05 "
                "to 0.69).",
                wrong=False,
                why="The interval includes no difference, and also a large one.",
            ),
            Sentence(
                "Anger and gender improved the fit, χ²(2) = 13.9, *p* < .001, so they account for "
                "most of the differences between persons.",
                wrong=True,
                why="A small *p* is not a large effect. They explain about 5% of the variance.",
            ),
            Sentence(
                "For the average person, the reference item had a difficulty of 2.52 logits.",
                wrong=True,
                why="That is measured from women with an anger score of 0, far below the average.",
            ),
        ],
        hint="Three sentences are wrong. Check each sign, each size, and where zero is.",
        explanation="""
Here is a version that you could publish.

> We dichotomized the answers of 316 persons to 24 items (no, against perhaps or yes), and fitted a
latent regression LLTM by marginal maximum likelihood. This is a logistic mixed model, with a normal
random intercept for persons and fixed effects of three item properties, anger and gender. Item
effects are on difficulty, and person effects on the trait. For these items, doing was harder to
agree with than wanting (γ = 0.67, SE = 0.06). Angrier persons agreed more (κ = 0.056 per point, 95%
interval 0.020 to 0.092). The difference between men and women was uncertain (κ = 0.32, −0.05 to
0.69). Together, anger and gender improved the fit, χ²(2) = 13.9, *p* < .001, but explained only 5%
of the variance between persons, and left a variance of 1.73.
""",
    ),
}

_FEATURES = "audience + unprepared"


def _speaking_survey(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    audience, unprepared = np.array(list(product([0, 1], repeat=2)) * 3).T
    steps = (
        [rng.uniform(-1, -0.3), rng.uniform(0.2, 0.9)]
        + audience[:, None] * rng.uniform(0.3, 1.2, 2)
        + unprepared[:, None] * rng.uniform(0.3, 1.2, 2)
    )
    n_persons = rng.integers(450, 600)
    club = rng.integers(2, size=n_persons)
    theta = rng.normal(rng.uniform(0.5, 1.4) * club, rng.uniform(0.9, 1.3))
    data = draw_answers(rng, theta, steps, audience=audience, unprepared=unprepared)
    return Responses(data.answers, data.items, pd.DataFrame({"club": club}), simulated=True)


def _doubly(data: Responses) -> Fit:
    return fit(data, "lpcm", _FEATURES, persons="club")


def _summed(fitted: Fit, *terms: str) -> float:
    effects = fitted.effects
    return float(effects["estimate"][effects["term"].isin(terms)].sum())


def _share_explained(data: Responses) -> float:
    return 1 - _doubly(data).variance / fit(data, "lpcm", _FEATURES).variance


def _model_answer(data: Responses) -> str:
    club = _doubly(data).effects.set_index("term").loc["club"]
    return (
        f"Members are more willing to speak, by {club['estimate']:.2f} logits (95% interval "
        f"{club['lower']:.2f} to {club['upper']:.2f}). Membership explains "
        f"{_share_explained(data):.0%} of the variance of θ, so most differences between students "
        "have other sources. An ordinary regression would treat each student's twelve answers as "
        "independent, and its interval would be too narrow. The students chose whether to join, so "
        "the difference need not be caused by the club."
    )


HOMEWORK = Homework(
    story="These are simulated answers of students to twelve items on whether they would speak in "
    "class: 0 is *no*, 1 *perhaps* and 2 *yes*. The items have the 0/1 properties `audience` and "
    "`unprepared`. The person variable `club` is 1 for those who chose to join a debating club. "
    "Unless a question says otherwise, use the doubly explanatory model in which both properties "
    "are item-by-step predictors. Give estimates to two decimals.",
    simulate=_speaking_survey,
    questions={
        "rows": Question(
            "How many rows have the long data, in the form that goes with a cumulative design "
            "matrix?",
            lambda data: data.answers.size * 3,
            within=0.5,
        ),
        "club": Question(
            "What is the effect of the club on θ?", lambda data: _summed(_doubly(data), "club")
        ),
        "explained": Question(
            "What proportion of the variance of θ does the club explain?",
            _share_explained,
            within=0.015,
        ),
        "log_odds": Question(
            "An item has `audience` = 1 and `unprepared` = 0. At θ = 0, what is the log odds of "
            "*yes* against *no*?",
            lambda data: -_summed(_doubly(data), "Intercept", "audience"),
            within=0.03,
        ),
        "lme4": Question(
            "A colleague scores *perhaps* and *yes* as 1, and fits `y ~ audience + unprepared + "
            "club + (1 | person)` in lme4. What coefficient does she get for `unprepared`? Find it "
            "with `ew.fit`.",
            lambda data: (
                -_summed(fit(data.dichotomize(), "lltm", _FEATURES, persons="club"), "unprepared")
            ),
        ),
    },
    interpretation=Interpretation(
        "The head of the school asks what these data say about the club, and why you did not use "
        "an ordinary regression of all the answers. Answer in four or five sentences.",
        _model_answer,
        rubric=[
            "Gives the club's effect on θ with its interval, in the right direction.",
            "Says how much of the variance between students it explains.",
            "Says that one student's answers are dependent, and what that does to the interval.",
            "Does not claim that the club causes the difference.",
        ],
    ),
)
