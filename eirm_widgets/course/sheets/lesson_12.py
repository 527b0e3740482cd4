"""Lesson 12: guessing, the nominal model and the nested logit, on the science assessment."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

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
from eirm_widgets.course.sheets.real_fits import estimates, real_fit
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

GUESS = 0.2
SCORED, NESTED, NEITHER = "The 2PL.", "The nested logit model.", "Neither: it tells us nothing."
BETTER, SAME, WORSE = "A little more accurate.", "Exactly the same.", "A little less accurate."


def _nominal(theta: float, slopes: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    return softmax(slopes * theta + intercepts)


@cache
def _lead_of_the_key() -> pd.Series:
    """How far the key's curve ends above its best rival's, from the least."""
    nrm = real_fit("science_assessment", "nrm")
    leads = {}
    for item, key in nrm.data.items["key"].items():
        chances = nrm.item_probabilities(str(item), 4)[0]
        leads[item] = chances[key - 1] - np.delete(chances, key - 1).max()
    return pd.Series(leads).sort_values()


@cache
def _scored(model: str, omitted: str) -> Fit:
    return fit(load_dataset("science_assessment").scored(omitted=omitted), model)


@cache
def _accuracy_with_meaningless_distractors() -> str:
    rng = np.random.default_rng(0)
    drawn = simulate(steps=np.linspace(-1, 1.5, 12), n_persons=3000, seed=rng)
    options = drawn.answers + (1 - drawn.answers) * rng.integers(2, 6, drawn.answers.shape)
    keys = pd.DataFrame({"key": 1}, options.columns)
    scored = fit(Responses(drawn.answers[:300]), "2pl").scores(drawn)
    nested = fit(Responses(options[:300], keys), "nested_2pl").scores(Responses(options, keys))
    plain, rich = ((scores["theta"] - drawn.persons["theta"]).std() for scores in (scored, nested))
    return WORSE if rich > plain else BETTER


EXERCISES = {
    "levels": Prediction(
        prompt="Will those who chose different distractors differ in their totals on the other "
        "items?",
        options=["No: wrong is wrong.", "Yes, by about one item.", "Yes, by several items."],
        explanation="""
This real item has three levels, not two. Those who chose the key got 20.3 of the other 31 items
right. Those who chose 2 or 4 got about 16, and those who chose 1 or 3 fewer than 13. Scoring throws
that last difference away.
""",
    ),
    "guessing": Prediction(
        prompt="If students guess, the 2PL will estimate the slope of a hard item…",
        options=["too low.", "about right.", "too high."],
        then="Run the simulator. Set the chance of a right guess to 0, and run again. Then open "
        "the explanation.",
        explanation="""
Too low: about 0.5, where the truth is 1. Many of the right answers to a hard item are guesses,
which have nothing to do with θ. The 2PL can explain weak students' successes only by a flatter
curve. So a low slope on a hard multiple-choice item need not mean a poor item.
""",
    ),
    "at_the_difficulty": Number(
        prompt="Her chance of a right answer",
        right=lambda: 1 - (1 - expit(0)) * (1 - GUESS),
        mistakes=[
            Mistake(lambda: expit(0), "That is her chance of knowing it. She may also be lucky."),
            Mistake(
                lambda: expit(0) + GUESS,
                "She guesses only when she does not know, so luck adds less than the whole of g.",
            ),
            Mistake(
                lambda: (1 - GUESS) * expit(0),
                "That is how far the curve has risen above its floor. Add the floor.",
            ),
            Mistake(lambda: GUESS, "That is the floor, which holds far below the difficulty."),
        ],
        hint="At θ = b she knows the answer half of the time. What happens in the other half?",
        solution="""
In the 3PL, b is where the curve is halfway from its floor to 1. That is above an even chance, so a
3PL's b cannot be compared with a 2PL's.

```python
0.2 + (1 - 0.2) * expit(1.5 * (1 - 1))
```
""",
    ),
    "nominal": Code(
        prompt="The probability of each option in the NRM",
        cases=lambda: [
            (0.5, np.array([-1.0, 0.2, 0.8]), np.array([-0.5, 0.9, -0.4])),
            (-1.2, np.array([0.4, -1.1, 1.3, -0.6]), np.array([0.3, -1.0, 1.2, -0.5])),
        ],
        right=_nominal,
        mistakes=[
            Mistake(
                lambda theta, a, c: np.exp(a * theta + c),
                "Those are the weights. Probabilities add up to 1.",
            ),
            Mistake(
                lambda theta, a, c: expit(a * theta + c),
                "That treats each option as an item of its own. They compete for one answer.",
            ),
            Mistake(
                lambda theta, a, c: _nominal(theta, a, -a * c),
                "You treated c as a difficulty. It is an intercept, and is added to a·θ.",
            ),
            Mistake(
                lambda theta, a, c: _nominal(theta, a, -c),
                "Mind the sign: a larger intercept makes an option more popular.",
            ),
            Mistake(
                lambda theta, a, c: softmax(np.cumsum(a * theta + c)),
                "Do not sum the lines. Options have no order, so each has only its own line.",
            ),
        ],
        hint="Work out every option's line at once, take `np.exp`, and divide by the sum.",
        solution="""
This is the softmax of the lines. A number added to every line multiplies all the weights alike, and
cancels.

```python
def nominal(theta, slopes, intercepts):
    weights = np.exp(slopes * theta + intercepts)
    return weights / weights.sum()
```
""",
    ),
    "option_four": Prediction(
        prompt="As θ rises, the probability of option 4…",
        options=["keeps rising.", "rises and then falls.", "keeps falling."],
        then="Follow option 4 below from left to right. Tick **Observed**, to see what groups "
        "of real students chose, and how far to the left they reach. Then open the "
        "explanation.",
        explanation="""
It rises while it takes students from options 1 and 3, and falls once the key takes them from it.
Only the option with the largest slope rises all the way, and only the one with the smallest falls
all the way. Every other has a peak, so a distractor can be the mark of *middling* knowledge.

Do not trust the far left, where there is nobody. Far enough out, the model gives all the
probability to the option with the smallest slope, though real students who know nothing would
spread their guesses.
""",
    ),
    "doubtful_key": Task(
        prompt="Select the item with the doubtful key, then press Check.",
        read=lambda study: study.selected_item,
        right=lambda: _lead_of_the_key().index[0],
        mistakes=[
            Mistake(
                lambda: _lead_of_the_key().index[1],
                "A weak item, and worth rereading. But its thick curve is still on top.",
            ),
            Mistake(
                lambda: "item6",
                "A distractor wins among most students here, but the key overtakes it among the "
                "ablest. That is a hard item with a tempting distractor.",
            ),
            Mistake(
                lambda: "item11",
                "Its odd curves are at the far left, and rest on very few students. Look at the "
                "right of each plot.",
            ),
        ],
        hint="Look only at the right edge of each plot, for a thin curve above the thick one.",
        solution="""
It is item32. Its key is 5, but option 3 is the most popular among the able, and it has the largest
slope.

```python
study.selected_item = "item32"
```
""",
        explanation="""
The cell below tries the steepest option as the key. With the published key the item tells us almost
nothing: its slope is 0.12, within one standard error of 0. With key 3 the slope is 0.47. The 2PL
could only say that the item was poor, and the options suggest why.

That is a suspicion, not a proof. Those who chose 5 are nearly as able as those who chose 3, so the
item may have two defensible answers, or be very hard with a tempting distractor. **Statistics can
question a key, but only the wording can settle it.** We do not have the wording, so we keep the
published key, and say so.
""",
    ),
    "two_aics": Choice(
        prompt="Which model does the difference in AIC favour?",
        options=[SCORED, NESTED, NEITHER],
        right=lambda: NEITHER,
        reason="The two likelihoods are probabilities of different data.",
        mistakes=[
            Mistake(SCORED, "Its AIC is lower. But what did each model have to predict?"),
            Mistake(NESTED, "A higher AIC is never a merit. Are the two comparable at all?"),
            Mistake(
                "AIC allows for the difference in the number of parameters.",
                "It does, but that is a few hundred of a gap of thousands. Why the rest?",
            ),
            Mistake(
                "AIC can compare only models that are nested.",
                "That is the LR test. In lesson 11, AIC compared the GPCM with the GRM.",
            ),
        ],
        hint="Which is easier to predict: that a student is wrong, or that she picks option 2?",
        solution="""
The 2PL predicts one of two outcomes, and the nested model one of five. The second task is harder,
so its deviance is larger however good the model is. `ew.compare(two, nested)` refuses them.
""",
        explanation="""
One model had to predict right or wrong, and the other one option in five. Deviances, AICs and BICs
can be compared only for the same answers, coded in the same way. Counting *perhaps* as *yes*, or
dropping an item, also makes other data.
""",
    ),
    "who_gains": Prediction(
        prompt="Whose θ will we now know better?",
        options=["The weak students'.", "The strong students'.", "Everybody's alike."],
        explanation="""
The gain is on the left. A strong student gives few wrong answers, so there is little to add. A weak
student gives many, and scoring made them all look alike.
""",
    ),
    "shuffled": Choice(
        prompt="With meaningless distractors, the nested model's scores will be…",
        options=[BETTER, SAME, WORSE],
        right=_accuracy_with_meaningless_distractors,
        reason="The distractors' slopes are estimated with error, and the scores use them.",
        mistakes=[
            Mistake(BETTER, "After the shuffle, what is there left to learn from a distractor?"),
            Mistake(SAME, "They would be if every distractor's slope came out at 0. Will it?"),
            Mistake(
                "A model that contains another can never do worse.",
                "It cannot fit the same students worse. These scores are for new ones.",
            ),
            Mistake(
                "The model finds that the distractors mean nothing, and ignores them.",
                "It would with endless students. Some of these options are chosen by a handful.",
            ),
        ],
        hint="Think of a regression with 96 useless predictors, used on new cases.",
        solution="""
By chance, some distractors were chosen by the weaker of the 600. The model takes that as fact, and
marks down each new student who picks them. That adds noise to the scores, and counts it as
information.
""",
        explanation="""
In the table below, the *claimed* error is the model's own standard error, and the *actual* one is
the distance from the true θ. Read down the columns. (Every actual error is above its claim, partly
because we picked the students by their true θ, and scores are pulled towards the mean.)

- With meaningful distractors the gain is real: the actual error falls from 0.40 to 0.35. But the
model claims more, from 0.36 to 0.28.
- With shuffled ones the claimed error still falls, to 0.35, while the actual error *rises*, to
0.42. The model has fitted noise, and scores new students by it.

**A richer model's own standard errors cannot show that it is better.** Count the students behind
each option, and test the gain on students whom the model has not seen.
""",
    ),
    "fit_omitted": FitIt(
        prompt="The 2PL, with blanks as wrong answers",
        right=lambda: _scored("2pl", "wrong"),
        mistakes=[
            Mistake(
                lambda: _scored("2pl", "missing"),
                "In these scores a blank is still missing. Score the options again.",
            ),
            Mistake(
                lambda: _scored("rasch", "wrong"),
                "The scoring is right. Now give each item a slope.",
            ),
        ],
        hint="Start from `data`, and not from `scored`. Section 2 names the keyword.",
        solution="""
```python
strict = ew.fit(data.scored(omitted="wrong"), "2pl")
```
""",
        explanation="""
No slope moves by more than 0.05, since so few answers are blank. Report that you checked. On a
timed test, where slow students leave the last items blank, the choice matters much more. Do not
compare this fit's deviance with that of `two`: it has more answers to predict.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "The 2PL fitted better than the nested logit model (AIC 19040 against 38349).",
                wrong=True,
                why="The two AICs are for different data: two outcomes, and five.",
            ),
            Sentence(
                "The choice of distractor depended on θ, χ²(96) = 395.6, *p* < .001.",
                wrong=False,
                why="Both models of that test describe the same five options.",
            ),
            Sentence(
                "In the 3PL, the lower asymptote of item 20 was 0.49, so very weak students "
                "guess it half of the time.",
                wrong=True,
                why="Almost nobody is far enough below that item to show its floor. A floor of "
                "0 gives nearly the same curve.",
            ),
            Sentence(
                "Item 11 had only 10 wrong answers, and we do not interpret its distractors.",
                wrong=False,
                why="Six parameters cannot be estimated from ten choices.",
            ),
            Sentence(
                "The nested model's standard errors were smaller, which proves that its scores "
                "are more accurate.",
                wrong=True,
                why="They are smaller even when the distractors mean nothing.",
            ),
            Sentence(
                "On one item a distractor was more popular than the key among able students, "
                "and we recommend a review of its wording.",
                wrong=False,
                why="Statistics can question a key, and the wording must settle it.",
            ),
        ],
        hint="Three sentences are wrong. See the plot in section 2, and exercises 4 and 5.",
        explanation="""
Here is a version that you could publish.

> We analysed the options chosen by 600 students on 32 five-option items, with blanks (0.4%) as
missing, by marginal maximum likelihood with θ standard normal and no priors. In a two-parameter
nested logit model (256 parameters), the choice of distractor depended on θ (χ²(96) = 395.6, p <
.001). In a simulation from this model, using the distractors reduced the root mean squared error of
scores below θ = −1 from 0.40 to 0.35. Item 11 had only 10 wrong answers, and we do not interpret
its distractors. On item 32, option 3 was more popular than the key and was chosen by slightly abler
students. We kept the published key, and recommend that the item be reviewed.
""",
    ),
}

_ITEMS = [f"Q{number}" for number in range(1, 13)]
_OPTIONS = ["A", "B", "C", "D"]


def _quiz(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    # Each item has a right option, a near miss and two poor ones, in an order of its own.
    ranks = np.array([rng.permutation(4) for _ in _ITEMS])
    slopes = np.array([1.3, 0.3, -0.8, -0.8])[ranks] * rng.uniform(0.8, 1.3, (12, 1))
    intercepts = np.array([0.8, 0.4, -0.6, -0.6])[ranks] + rng.uniform(-0.4, 0.4, (12, 4))
    appeal = slopes * rng.normal(size=(1500, 1, 1)) + intercepts + rng.gumbel(size=(1500, 12, 4))
    keys, miskeyed = ranks.argmin(axis=1), rng.integers(2, 12)
    keys[miskeyed] = ranks[miskeyed].argmax()
    answers = pd.DataFrame(np.take(_OPTIONS, appeal.argmax(axis=2)), columns=_ITEMS)
    return Responses(answers, pd.DataFrame({"key": np.take(_OPTIONS, keys)}, _ITEMS))


def _by_option(data: Responses, role: str) -> pd.DataFrame:
    nrm = fit(data, "nrm")
    return pd.DataFrame({name: estimates(nrm, f"{role}[{name}]") for name in _OPTIONS})


def _miskeyed(data: Responses) -> str:
    return str((_by_option(data, "a").idxmax(axis=1) != data.items["key"]).idxmax())


def _model_answer(data: Responses) -> str:
    item = _miskeyed(data)
    slopes, key = _by_option(data, "a").T[item], data.items["key"][item]
    return (
        f"The key of {item} is probably wrong. In the NRM, option {slopes.idxmax()} has the "
        f"largest slope, {slopes.max():z.2f}, while the key, {key}, has {slopes[key]:z.2f}. "
        "So the present scoring gives a point to weaker students and withholds it from abler "
        "ones. Read the item first, since only its wording can settle the key, and if it "
        "agrees, score the quiz again."
    )


HOMEWORK = Homework(
    story="These are simulated answers of 1,500 students to twelve items, Q1 to Q12, with the "
    "options A to D. In a fit's parameters, `a[A]` and `c[A]` belong to option A. Use the NRM and "
    "the key as given, unless a question says otherwise. Give numbers to two decimals.",
    simulate=_quiz,
    questions={
        "miskeyed": Question("Which item has the wrong key?", _miskeyed, options=_ITEMS),
        "true_key": Question(
            "What should its key be?",
            lambda data: str(_by_option(data, "a").loc[_miskeyed(data)].idxmax()),
            options=_OPTIONS,
        ),
        "near_miss": Question(
            "On Q1, which distractor points to the highest θ?",
            lambda data: str(_by_option(data, "a").T["Q1"].nlargest(2).index[1]),
            options=_OPTIONS,
        ),
        "chance": Question(
            "What is the probability that a student with θ = −1 chooses B on Q2?",
            lambda data: fit(data, "nrm").item_probabilities("Q2", -1)[0, 1],
            within=0.01,
        ),
        "slope": Question(
            "Score the answers with the key as given, and fit the 2PL. What is the slope of the "
            "item with the wrong key?",
            lambda data: estimates(fit(data.scored(), "2pl"), "a").min(),
        ),
    },
    interpretation=Interpretation(
        "The teacher asks whether to score the quiz again. Answer in three or four sentences, "
        "with your evidence and its limits.",
        _model_answer,
        rubric=[
            "Names the item and the better key, with the slopes as evidence.",
            "Says what the wrong key does to able and to weak students' scores.",
            "Asks for the wording to be checked before the key is changed.",
        ],
    ),
)
