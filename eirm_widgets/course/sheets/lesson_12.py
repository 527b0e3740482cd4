"""Lesson 12: guessing, the nominal model and the nested logit, on the science assessment."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from eirm_widgets.analysis.simulation import simulate
from eirm_widgets.course import Choice, Code, Homework, Mistake, Number, Question, Task
from eirm_widgets.course.sheets.item_parameters import estimates, real_fit
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit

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


def _favoured_by_aic() -> str:
    data = load_dataset("science_assessment")
    return SCORED if data.same_answers(data.scored()) else NEITHER


@cache
def _accuracy_with_idle_distractors() -> str:
    rng = np.random.default_rng(0)
    drawn = simulate(steps=np.linspace(-1, 1.5, 12), n_persons=3000, seed=rng)
    options = drawn.answers + (1 - drawn.answers) * rng.integers(2, 6, drawn.answers.shape)
    keys = pd.DataFrame({"key": 1}, options.columns)
    scored = fit(Responses(drawn.answers[:300]), "2pl").scores(drawn)
    nested = fit(Responses(options[:300], keys), "nested_2pl").scores(Responses(options, keys))
    plain, rich = ((own["theta"] - drawn.persons["theta"]).std() for own in (scored, nested))
    return WORSE if rich > plain else BETTER


EXERCISES = {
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
                "Nothing piles up here. Options have no order, so each has only its own line.",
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
                "ablest. That is a hard item with a good trap.",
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
    ),
    "two_aics": Choice(
        prompt="Which model does the difference in AIC favour?",
        options=[SCORED, NESTED, NEITHER],
        right=_favoured_by_aic,
        reason="The two likelihoods are probabilities of different data.",
        mistakes=[
            Mistake(SCORED, "Its AIC is lower. But what did each model have to predict?"),
            Mistake(NESTED, "A higher AIC is never a merit. Are the two on one footing at all?"),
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
    ),
    "shuffled": Choice(
        prompt="With meaningless distractors, the nested model's scores will be…",
        options=[BETTER, SAME, WORSE],
        right=_accuracy_with_idle_distractors,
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
)
