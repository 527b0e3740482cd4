"""Lesson 06: the MFRM, on the verbal aggression questionnaire."""

from functools import cache

import numpy as np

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
from eirm_widgets.course.sheets.real_fits import aggression, step_table
from eirm_widgets.course.sheets.science_tasks import (
    TASK_FORMULA,
    TASK_STORY,
    science_tasks,
    task_locations,
)
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

PAIRS = ("mode:situation", "mode:behavior", "situation:behavior")


def _free_steps() -> np.ndarray:
    return step_table(aggression("pcm")).T["S1DoCurse"].to_numpy()


def _items_to_construct() -> list[tuple[np.ndarray, np.ndarray, float]]:
    mfrm = aggression("mfrm")
    effects = mfrm.effects
    gamma = effects.query("kind == 'item'")["estimate"].to_numpy()
    tau = effects.query("kind == 'deviation'").set_index("item")["estimate"]
    return [
        (mfrm.design.xs(item).to_numpy()[0, : len(gamma)], gamma, tau[item])
        for item in ("S1WantCurse", "S3DoShout", "S4DoScold")
    ]


def _odds_factor() -> float:
    want, do = (
        aggression("mfrm").item_probabilities(item, 0)[0] for item in ("S1WantCurse", "S1DoCurse")
    )
    return (do[2] / do[0]) / (want[2] / want[0])


@cache
def _variance_without_behavior() -> str:
    full = aggression("mfrm")
    change = round(fit(full.data, "mfrm", "mode + situation").variance - full.variance, 1)
    return "It falls." if change < 0 else "It rises." if change > 0 else "It stays the same."


def _interaction_deviances() -> list[float]:
    return sorted(aggression("mfrm", pair).deviance for pair in PAIRS)


EXERCISES = {
    "largest": Prediction(
        prompt="Which change makes the item hardest to agree with?",
        options=[
            "From wanting to doing.",
            "From cursing to shouting.",
            "From the bus to the store.",
        ],
        explanation="""
Each change lowers the number who say *yes*, and the change from cursing to shouting lowers it most.
But counts are a poor guide, as a count that is already small cannot fall far. And these are only
four items. Section 3 answers the question in logits, from all 24.
""",
    ),
    "crossing": Prediction(
        prompt="If you pull the steps apart equally, the θ at which no and yes cross will…",
        options=["fall.", "stay where it is.", "rise."],
        then="Set the steps to −2 and 2, and then to 0.5 and 1.5. Watch where *no* crosses "
        "*yes*. Then open the explanation.",
        explanation="""
The location moves the whole picture. The deviations set its shape, that is, how much room *perhaps*
gets. However far you pull the steps apart, *no* still crosses *yes* at the location. So a location
is the θ at which the lowest and the highest answer are equally likely.
""",
    ),
    "deviation": Number(
        prompt="The first step's deviation, to two decimals",
        right=lambda: _free_steps()[0] - _free_steps().mean(),
        within=0.015,
        mistakes=[
            Mistake(
                lambda: _free_steps()[1] - _free_steps().mean(),
                "That is the second step's deviation. Is the first step above or below the mean?",
            ),
            Mistake(
                lambda: _free_steps().mean(),
                "That is the location β. The deviation is how far the step lies from it.",
            ),
            Mistake(
                lambda: _free_steps()[0],
                "That is the step's difficulty δ, which is measured from the average student. "
                "A deviation is measured from the item's own location.",
            ),
            Mistake(
                lambda: _free_steps()[0] - _free_steps()[1],
                "That is the whole gap between the steps. Measure from their midpoint.",
            ),
        ],
        hint="Find β first, as the mean of the item's two steps. Then use δ = β + τ.",
        solution="""
With two steps, the deviations are minus and plus half of the gap between them. A negative first
deviation means that the steps are in order.

```python
first, second = delta.loc["S1DoCurse"]
first - (first + second) / 2
```
""",
    ),
    "raters": Choice(
        prompt="Can you fit an MFRM to these answers?",
        options=[
            "No, not until somebody has rated them.",
            "Yes, with each student as her own rater.",
            "Yes, just as they are.",
        ],
        right=lambda: "Yes, just as they are.",
        reason="Anything that adds its own term to the logit can play the part of a facet.",
        mistakes=[
            Mistake(
                "No, not until somebody has rated them.",
                "That is what the name suggests to many people. Now read the equation above: "
                "which of its symbols stands for a rater?",
            ),
            Mistake(
                "Yes, with each student as her own rater.",
                "A severity for each student could never be told apart from her θ. "
                "Does the equation need one?",
            ),
            Mistake(
                "The model is defined by its term for the raters' severity.",
                "That is its best-known use, not its definition. Our equation has no such term.",
            ),
            Mistake(
                "In a self-report, the deviations τ take the place of the raters' severity.",
                "τ belongs to a step of an item, and is the same whoever gives the answer.",
            ),
        ],
        hint="List what you need in order to write the equation down for one answer.",
        solution="""
The equation needs the answers and the items' properties, and nothing else. If there were raters,
their severity would be one more term to subtract, beside the effects of mode and situation.
""",
        explanation="""
A **facet** is any way of classifying the answers that adds a term of its own to the logit. Raters
are the famous example, and Linacre's (1989) model is best known for them. But the equation does not
know what its terms stand for. Your colleague subtracts a severity for the rater, and we subtract an
effect for the mode.

In Kim and Wilson's version there are only persons and items, and the properties are parts of the
item facet, which may be numbers as well as categories. So when a paper says "MFRM", look for its
equation. Lesson 15 is about raters.
""",
    ),
    "constructed_steps": Code(
        prompt="An item's two step difficulties under the MFRM",
        cases=_items_to_construct,
        right=lambda x, gamma, tau: x @ gamma + tau * np.array([1, -1]),
        mistakes=[
            Mistake(
                lambda x, gamma, tau: [x @ gamma - tau, x @ gamma + tau],
                "The steps have changed places. `tau` has its own sign, and δ = β + τ.",
            ),
            Mistake(
                lambda x, gamma, tau: [x @ gamma + tau] * 2,
                "`tau` is the first step's deviation only. What must the two add up to?",
            ),
            Mistake(
                lambda x, gamma, tau: [x @ gamma + tau, x @ gamma],
                "The second step has a deviation too, or the steps would not average to β.",
            ),
            Mistake(
                lambda x, gamma, tau: [x * gamma + tau, x * gamma - tau],
                "`x * effects` has a number for each property. The location is their sum.",
            ),
            Mistake(
                lambda x, gamma, tau: x[1:] @ gamma[1:] + tau * np.array([1, -1]),
                "You left out the intercept, γ₀. Every item has it.",
            ),
        ],
        hint="`x @ effects` multiplies the two arrays and adds up. The deviations sum to zero.",
        solution="""
The second deviation is not a parameter: it is whatever makes the sum zero.

```python
def constructed_steps(x, effects, tau):
    location = x @ effects
    return [location + tau, location - tau]
```
""",
    ),
    "odds": Number(
        prompt="The factor on the odds of ‘yes’ against ‘no’, to two decimals",
        right=_odds_factor,
        mistakes=[
            Mistake(
                lambda: np.sqrt(_odds_factor()),
                "That counts γ once. How many steps lie between *no* and *yes*?",
            ),
            Mistake(
                lambda: 1 / _odds_factor(),
                "The sign is flipped. *Do* makes an item harder, so should these odds grow?",
            ),
            Mistake(
                lambda: _odds_factor() ** -0.5,
                "That is exp(γ), as in an ordinary logistic regression. Here γ is subtracted, "
                "and more than one step lies between the two answers.",
            ),
            Mistake(
                lambda: np.log(_odds_factor()),
                "That is the change in the log odds. Now turn it into a factor on the odds.",
            ),
        ],
        hint="Section 2 has a formula for log P(yes)/P(no). What does *Do* add to β in it?",
        solution="""
The log odds are 2(θ − β), and *Do* adds γ to β. So the odds are more than halved, for any student.
No such statement holds for a single step, since the two items have different deviations.

```python
np.exp(-2 * gamma.loc["Do", "estimate"])
```
""",
    ),
    "variance": Choice(
        prompt="What happens to the estimate of σ²?",
        options=["It rises.", "It stays the same.", "It falls."],
        right=_variance_without_behavior,
        reason="The answers look noisier, so θ seems to matter less when measured in logits.",
        mistakes=[
            Mistake(
                "It rises.",
                "An error variance would. But σ² is about differences between students, "
                "and they all met the same items.",
            ),
            Mistake(
                "It stays the same.",
                "The students are the same. But is the unit in which we measure them?",
            ),
            Mistake(
                "What the properties do not explain is passed on to θ.",
                "θ is the same for all of a student's items, so it cannot stand in for "
                "differences between them.",
            ),
            Mistake(
                "Item parameters and person parameters are separate in a Rasch model.",
                "They are when the model holds. We have just made it wrong.",
            ),
            Mistake(
                "Part of the students' variance has now been explained.",
                "Only a variable about the students could do that, and we added none.",
            ),
        ],
        hint="Treat easy and hard items as alike. Do a student's answers now look more "
        "consistent, or less? What would a small σ² imply about that?",
        solution="""
A large σ² says that students answer consistently: high on everything, or low on everything. When
the model expects the same of cursing and shouting, a student who curses but does not shout looks
erratic. The fit puts that down to chance, and leaves less to θ.
""",
        explanation="""
σ² is 0.93 in the PCM and 0.88 with all three properties. It falls to 0.67 without `behavior`, and
to 0.56 with no property at all.

The LLTM did the same in lesson 02. Why? In a linear regression, what you leave out goes into the
error variance. A logistic model has no such parameter: its noise is fixed by the shape of the
curve, and that noise is what defines one logit. If the model treats unlike items as alike, their
differences become extra noise.

The plot below shows it for dichotomous items. The average of shifted curves is *flatter* than any
of them. The model cannot flatten its curve, so it moves the students closer together. This is
called a **scaling effect**. With all three properties it is slight, because they explain most of
the differences. In Kim and Wilson's other study, of a science test on the carbon cycle, σ² fell
from 1.17 in the PCM to 0.81 in the MFRM.
""",
    ),
    "shrinks": Prediction(
        prompt="The true effect is 1. On average the MFRM will estimate…",
        options=["less than 1.", "about 1.", "more than 1."],
        then="Press Run, and read the mean estimate. Try an SD of 0 too. Then tick the "
        "second analysis, and open the explanation.",
        explanation="""
With an SD of 1, the MFRM finds only about 0.7. The whole scale has contracted, and the effects with
it. The model with residuals finds the true value. (Its intervals are wide, because it cannot know
that we balanced the residuals between the two halves.)

So **always set your σ² beside the PCM's**. A large drop warns that the properties miss a lot, and
that the effects are too small. It does not mean that you have explained anything about the
students.
""",
    ),
    "interaction": Task(
        prompt="Add the one interaction that lowers the deviance most, then press Check.",
        read=lambda study: study.fit.deviance,
        right=lambda: _interaction_deviances()[0],
        mistakes=[
            Mistake(lambda: aggression("mfrm").deviance, "There is no interaction in it yet."),
            Mistake(
                lambda: _interaction_deviances()[1], "That helps, but another pair helps more."
            ),
            Mistake(
                lambda: _interaction_deviances()[2],
                "That lowers the deviance by no more than chance would. Try another pair.",
            ),
            Mistake(
                lambda: aggression("mfrm", " + ".join(PAIRS)).deviance,
                "All three are in. Take out all but one, with ✕.",
            ),
        ],
        hint="In the plot of section 3, where is the gap between a solid line and its dashed "
        "partner widest?",
        solution="""
It is `mode:behavior`.

```python
study.formula = formula + " + mode:behavior"
```
""",
        explanation="""
`mode:behavior` lowers the deviance by 21.5, for two parameters. The difference between wanting and
doing is 0.76 logits for shouting, and less than half of that for cursing and scolding.
""",
    ),
    "fit_interaction": FitIt(
        prompt="The MFRM that tests the interaction for wording in general",
        right=lambda: aggression("mfrm", "mode:behavior").with_residuals,
        mistakes=[
            Mistake(
                lambda: aggression("mfrm", "mode:behavior"),
                "The formula is right, but this model takes it to be exact. The items are a "
                "sample too.",
            ),
            Mistake(
                lambda: aggression("mfrm").with_residuals,
                "That has only the main effects. Add the interaction that you found in exercise 6.",
            ),
            Mistake(
                lambda: aggression("lrsm", "mode:behavior").with_residuals,
                "That makes all items share their deviations. In the MFRM each has its own.",
            ),
        ],
        hint="`formula` is a piece of text, so you can add to it with `+`. The cell above "
        "shows the keyword.",
        solution="""
```python
general = ew.fit(data, "mfrm", formula + " + mode:behavior", item_residuals=True)
```
""",
        explanation="""
Run `general.test("mode:behavior")`. This Wald test gives *p* = .30, where the plain MFRM gave *p* <
.001. The interaction is real for these 24 items, but each of its cells holds only four of them, and
their residuals could easily produce it. Lesson 10 takes this further.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "Item locations were a sum of the effects of mode, situation and behaviour, "
                "and each item had its own step deviations.",
                wrong=False,
                why="It describes the model, which the name alone would not.",
            ),
            Sentence(
                "Cursing was 1.28 logits easier than shouting, the reference level.",
                wrong=False,
                why="It gives the direction, the unit and the reference.",
            ),
            Sentence(
                "Items about doing were 0.43 logits harder than items about wanting, on each "
                "of their two steps.",
                wrong=True,
                why="γ is an effect on the mean of the steps. The free deviations let single "
                "steps differ otherwise.",
            ),
            Sentence(
                "S3DoShout had badly disordered steps in the MFRM, so its categories should "
                "be merged.",
                wrong=True,
                why="The PCM has them in order. The deviations were making up for a wrong "
                "location.",
            ),
            Sentence(
                "The variance of θ fell from 0.93 to 0.88, so wording explained 5% of the "
                "differences between students.",
                wrong=True,
                why="All students met the same wording. The fall is a scaling effect of "
                "unexplained difficulty.",
            ),
        ],
        hint="Three sentences are wrong. Ask what γ acts on, and what unexplained difficulty does.",
        explanation="""
Here is a version that you could publish.

> We fitted an item location explanatory many-facet Rasch model (Kim & Wilson, 2020) to the answers
of 316 students to 24 items, by marginal maximum likelihood. Item locations were a sum of the
effects of mode, situation and behaviour (reference levels: want, self to blame, shout), and step
deviations were free for each item. The deviance was 12804.6, with 30 parameters. The variance of θ
was 0.88, against 0.93 in the partial credit model. Items were harder to endorse when about doing (γ
= 0.43, SE = 0.04), and easier when another was to blame (γ = −0.81, SE = 0.04) or when about
cursing (γ = −1.28, SE = 0.05) or scolding (γ = −0.63, SE = 0.05). With a random residual on the
locations, these standard errors rose to between 0.13 and 0.16, and all four effects remained
significant.
""",
    ),
}


def _scores(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    locations = task_locations(rng) + rng.normal(0, 0.15, size=(24, 1))
    locations[rng.integers(24)] += 1.6
    steps = locations + rng.uniform(0.1, 0.8, size=(24, 1)) * [-1, 1]
    variance = rng.uniform(0.8, 2)
    return simulate(steps=steps, items=science_tasks(), variance=variance, n_persons=900, seed=rng)


def _mfrm(data: Responses) -> Fit:
    return fit(data, "mfrm", TASK_FORMULA)


def _farthest_task(data: Responses) -> str:
    free = fit(data, "pcm").steps
    gaps = free["difficulty"] - _mfrm(data).step_difficulties
    return str(gaps.groupby(free["item"]).mean().abs().idxmax())


def _model_answer(data: Responses) -> str:
    novel = _mfrm(data).with_residuals.contrast({"Novel": 1})
    verdict = "show" if novel["lower"] > 0 else "do not show"
    return (
        f"With support and demand held fixed, a Novel context changes a task's location, the mean "
        f"of its steps, by {novel['estimate']:+z.2f} logits against a Familiar one (95% interval "
        f"{novel['lower']:z.2f} to {novel['upper']:z.2f}). That multiplies the odds of a score "
        f"of 2 against 0 by {np.exp(-2 * novel['estimate']):.2f}. "
        "The interval is from the MFRM with "
        f"item residuals, as the question is about other tasks too. These data {verdict} that "
        "novel contexts are harder in general."
    )


HOMEWORK = Homework(
    story=TASK_STORY + "Fit the MFRM with the three main effects and no item residuals. "
    "Give numbers to two decimals.",
    simulate=_scores,
    questions={
        "contrast": Question(
            "How many logits harder is Predict than Explain? (It is negative if it is easier.)",
            lambda data: _mfrm(data).contrast({"Predict": 1, "Explain": -1})["estimate"],
        ),
        "location": Question(
            "What is the location of a Novel, Open, Describe task?",
            lambda data: _mfrm(data).contrast({"Intercept": 1, "Novel": 1, "Open": 1})["estimate"],
        ),
        "odds": Question(
            "By what factor does a Novel context multiply the odds of a score of 2 against 0?",
            lambda data: np.exp(_mfrm(data).contrast({"Novel": -2})["estimate"]),
            within=0.015,
        ),
        "shrinkage": Question(
            "By how much does σ² fall from the PCM to the MFRM?",
            lambda data: fit(data, "pcm").variance - _mfrm(data).variance,
            within=0.015,
        ),
        "farthest": Question(
            "Which task's location in the MFRM is farthest from its location in the PCM?",
            _farthest_task,
            options=science_tasks().index.tolist(),
        ),
    },
    interpretation=Interpretation(
        "A test writer asks whether a novel context makes science tasks harder in "
        "general. Answer in three or four sentences. Fit any further model that you "
        "need.",
        _model_answer,
        rubric=[
            "Gives the effect on the location, with its direction and its reference level.",
            "Takes the uncertainty from the model with item residuals, and says why.",
            "Draws a conclusion that agrees with that interval, and claims nothing about one step.",
        ],
    ),
)
