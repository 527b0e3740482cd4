"""Lesson 19: local dependence, through testlets, earlier answers and the position of an item."""

from functools import cache, lru_cache

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from eirm_widgets.analysis.diagnostics.precision import reliability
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
from eirm_widgets.course.sheets.real_fits import FORMULA
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

_SD, _N_PASSAGES = 1.5, 4


@cache
def _earlier() -> Responses:
    data = load_dataset("verbal_aggression").dichotomize()
    answers = data.answers
    wanted = {
        name: answers[name.replace("Do", "Want")] * ("Do" in name) for name in data.item_names
    }
    return data.with_predictors(wanted=pd.DataFrame(wanted))


@cache
def _lltm(predictor: str | None = "wanted", testlets: str | None = None) -> Fit:
    return fit(_earlier(), "lltm", FORMULA, person_by_item=predictor, testlets=testlets)


def _effect(fitted: Fit, term: str) -> float:
    return float(fitted.effects.set_index("term")["estimate"][term])


def _pairs() -> list[tuple[float, float, np.ndarray, np.ndarray]]:
    nodes = np.linspace(-4, 4, 17)
    return [
        (0.4, -1.1, 1.5 * nodes, softmax(-(nodes**2) / 2)),
        (-0.3, 0.9, np.array([-1.0, 0.5, 2.0]), np.array([0.5, 0.3, 0.2])),
    ]


@cache
def _intervals() -> str:
    missed = run_studies("shared_passages", 60, analyses=["Rasch model"])["alarms"].item()
    if missed > 0.12:
        return "They are too narrow."
    return "They are about right." if missed else "They are too wide."


@cache
def _effect_of_the_previous_answer() -> str:
    mean = run_studies("previous_answer", 5, analyses=["Without testlets"])["mean"].item()
    if abs(mean) < 0.2:
        return "No effect, apart from chance."
    return f"A right answer seems to make the next item {'easier' if mean < 0 else 'harder'}."


def _with_one_order() -> str:
    items = np.eye(12)
    is_aliased = np.linalg.matrix_rank(np.c_[items, np.arange(12)]) == len(items)
    return "Nothing about position." if is_aliased else "The effect, very precisely."


EXERCISES = {
    "expected": Prediction(
        prompt="If the Rasch model is true, how many students should agree with both?",
        options=["Fewer than 59.", "About 59.", "More than 59."],
        explanation="""
More than 59. A student who agrees with the first item probably has a high θ, and so is more likely
to agree with the second. *Local* means at one value of θ. In the whole sample the answers must be
correlated, or they would not be measuring anything in common. The question is whether θ explains
*all* of their association.
""",
    ),
    "both": Code(
        prompt="The share of the population that agrees with both items",
        cases=_pairs,
        right=lambda a, b, theta, share: np.average(
            1 / (1 + np.exp(a - theta)) / (1 + np.exp(b - theta)), weights=share
        ),
        mistakes=[
            Mistake(
                lambda a, b, theta, share: (expit(theta - a) @ share) * (expit(theta - b) @ share),
                "You averaged over θ and then multiplied, which makes the answers unrelated. "
                "They are independent only at each θ.",
            ),
            Mistake(
                lambda a, b, theta, share: expit(theta - a) * expit(theta - b),
                "That is the probability at each θ. Now average it over the population.",
            ),
            Mistake(
                lambda a, b, theta, share: np.mean(expit(theta - a) * expit(theta - b)),
                "A plain mean counts all values of θ equally. Weight them by `share`.",
            ),
            Mistake(
                lambda a, b, theta, share: (expit(a - theta) * expit(b - theta)) @ share,
                "That is the share that agrees with neither. The logit is θ minus the difficulty.",
            ),
        ],
        hint="`expit(theta - beta_1)` is the probability for one item, at each θ. "
        "`values @ share` is an average over the population.",
        solution="""
Multiply at each θ, where the answers are independent. Only then average.

```python
def both(beta_1, beta_2, theta, share):
    return (expit(theta - beta_1) * expit(theta - beta_2)) @ share
```
""",
        explanation="""
For our two items the model expects 80 students, and we have 97. So θ explains only a part of the
association. Pairs within a scene have too many such students on average. Pairs across scenes have
slightly too few, because the model has one σ² with which to fit both kinds.
""",
    ),
    "intervals": Choice(
        prompt="What will be true of the Rasch model's intervals?",
        options=["They are too narrow.", "They are about right.", "They are too wide."],
        right=_intervals,
        reason="Six answers on one passage repeat the same testlet effect, but each counts as new.",
        mistakes=[
            Mistake(
                "They are about right.",
                "The model adds up the information of 24 independent answers. Does it have 24?",
            ),
            Mistake(
                "They are too wide.",
                "The real errors are larger. But does the Rasch model know of their cause?",
            ),
            Mistake(
                "The testlet effects have a mean of 0, so they cancel.",
                "They do over many persons. One person has only four of them.",
            ),
            Mistake(
                "The model sees the extra variation, and allows for it.",
                "It has no term for it, and takes a part of it for differences in θ.",
            ),
        ],
        hint="Suppose that each person got all the items of a passage right, or all of them wrong. "
        "How many observations would we really have of that person?",
        solution="""
A person who is lucky in two of the passages is lucky on twelve items. The Rasch model takes that
for strong evidence of a high θ.
""",
        explanation="""
They are too narrow, and about a quarter of them miss the true θ. The testlet model's scores are
hardly more accurate: its errors have about the same SD. What it gives you is an interval that
is wide enough.
""",
    ),
    "longer": Prediction(
        prompt="With 60 items on the same four passages, the Rasch model's intervals will miss…",
        options=["less often.", "about as often.", "more often."],
        then="Set Items to 60, and run the Rasch model. Then open the explanation.",
        explanation="""
More often: nearly half of them miss. The intervals become narrower with each item, but the real
errors hardly fall. The next exercise shows why.
""",
    ),
    "floor": Number(
        prompt="The standard error in logits, to two decimals",
        right=lambda: (_SD**2 / _N_PASSAGES) ** 0.5,
        mistakes=[
            Mistake(
                lambda: _SD / _N_PASSAGES,
                "It is the variance of a mean that is divided by n, and not its SD.",
            ),
            Mistake(
                lambda: _SD**2 / _N_PASSAGES, "That is the error variance. Take its square root."
            ),
            Mistake(
                lambda: 0, "We know each θ + u exactly, but the score should estimate θ alone."
            ),
            Mistake(lambda: _SD, "That is the error with one passage. We average over four."),
            Mistake(
                lambda: _SD / 24**0.5,
                "The items of a passage share one effect. How many different effects are there?",
            ),
        ],
        hint="The score is θ plus the mean of four independent effects. What is the SD of a mean?",
        solution="""
The error is the mean of the four testlet effects.

```python
1.5 / np.sqrt(4)
```
""",
        explanation="""
No number of items can bring that score's error below 0.75. (The simulator's errors are a little
smaller, because its EAP scores are pulled towards the mean.) For a claim about reading in general,
the passages are a sample too, and we have only four. Where testlet effects are large, use more
passages with fewer items on each.
""",
    ),
    "after_wanting": Number(
        prompt="The difference in logits, to two decimals",
        right=lambda: _effect(_lltm(), "mode") + _effect(_lltm(), "wanted"),
        within=0.015,
        mistakes=[
            Mistake(
                lambda: _effect(_lltm(), "mode"),
                "That is for a student with `wanted` = 0. This one has a 1.",
            ),
            Mistake(
                lambda: _effect(_lltm(), "mode") - _effect(_lltm(), "wanted"),
                "Keep the sign of the effect of `wanted`. It makes the item easier.",
            ),
            Mistake(
                lambda: _effect(_lltm(None), "mode") + _effect(_lltm(), "wanted"),
                "You took the effect of Do from the old model. Take both from the new one.",
            ),
            Mistake(
                lambda: _effect(_lltm(), "wanted"),
                "That compares two students on one Do item. Compare the two items.",
            ),
        ],
        hint="Write down the row of predictors for each of her two answers. In which columns do "
        "they differ?",
        solution="""
Her Do item has the effect of Do, and also that of `wanted`. Her Want item has neither.

```python
gamma = effects.set_index("term")["estimate"]
gamma["mode"] + gamma["wanted"]
```
""",
        explanation="""
So doing is 1.27 logits harder for a student who did not want it, and only 0.22 harder for one who
did. The old 0.67 lay between the two. In a model with earlier answers, every difficulty is
conditional on them, and cannot be compared directly with one from a model without them.
""",
    ),
    "spurious": Choice(
        prompt="What does the analyst find?",
        options=[
            "A right answer seems to make the next item easier.",
            "No effect, apart from chance.",
            "A right answer seems to make the next item harder.",
        ],
        right=_effect_of_the_previous_answer,
        reason="The previous answer carries information about the person's effect on that passage.",
        mistakes=[
            Mistake(
                "No effect, apart from chance.",
                "There is no true effect. But at the same θ, does one answer predict the next?",
            ),
            Mistake(
                "A right answer seems to make the next item harder.",
                "Does a right answer suggest that the passage suits this person, or the opposite?",
            ),
            Mistake(
                "Able persons get both items right.",
                "They do, but θ is in the model, and accounts for that.",
            ),
            Mistake(
                "A predictor has an effect in a regression only if it is a cause.",
                "Think of a confounder. What has the analyst left out?",
            ),
        ],
        hint="Two students have the same θ. One got the previous item right, and the other did "
        "not. Which probably has the larger u on this passage?",
        solution="""
The testlet effect is a confounder: it raises both the previous answer and the present one.
""",
        explanation="""
The analyst finds an effect of about −0.6, and it is significant in almost every study. With
testlets in the model it disappears. The two can be told apart here because a testlet effect links
*all* the items of a passage equally, while response dependence links neighbours most strongly.

So an effect of an earlier answer shows that the answers are dependent. It does not show why.
""",
    ),
    "fit_with_scenes": FitIt(
        prompt="The earlier answer and the scenes, in one model",
        right=lambda: _lltm(testlets="scene"),
        mistakes=[
            Mistake(_lltm, "That is `dependent` itself. Add the keyword of section 2."),
            Mistake(
                lambda: _lltm(None, "scene"),
                "The testlets are right, but the earlier answer has gone. Keep both.",
            ),
            Mistake(
                lambda: _lltm(testlets="situation"),
                "`situation` says only who is to blame. Look in `verbal.items` for the property "
                "that has four levels.",
            ),
        ],
        hint="Copy the call that made `dependent`, and add one keyword. The data must be "
        "`earlier`, which holds the predictor.",
        solution="""
```python
with_scenes = ew.fit(earlier, "lltm", formula, person_by_item="wanted", testlets="scene")
```
""",
        explanation="""
Run `with_scenes` in a new cell. The effect of `wanted` shrinks from −1.05 to −0.66 (SE = 0.14). So
the shared scene can account for over a third of it.

Is the rest response dependence? We cannot say. The two items also share a behaviour, and some
students may simply like to scold. To show that answering has an effect, you would need an
experiment, in which only some students are asked the Want item.
""",
    ),
    "position": Prediction(
        prompt="In the second block, the same item will be…",
        options=["a little easier.", "a little harder.", "harder by half a logit or more."],
        explanation="""
A little harder, by 0.08 logits. The share of right answers falls from 52.0% to 50.6%.
The booklets were assigned at random, so the cause is the position, and not who answered. The data
do not say whether this works through tiredness, time or motivation.

The effect is small for one student. But it acts on everybody, so it does not average out. If a
later survey moved its linking items from the first block to the second, the whole country would
seem to have lost 0.08 logits.
""",
    ),
    "one_order": Choice(
        prompt="What can she learn?",
        options=[
            "The effect, very precisely.",
            "The direction of the effect, but not its size.",
            "Nothing about position.",
        ],
        right=_with_one_order,
        reason="Each item has only one position, so its own β can take up any effect of that.",
        mistakes=[
            Mistake(
                "The effect, very precisely.",
                "Suppose that her last item is often wrong. Is it hard, or is it late?",
            ),
            Mistake(
                "The direction of the effect, but not its size.",
                "Teachers often put the hard items last. What direction would she then see?",
            ),
            Mistake(
                "With 5,000 students, even a small effect can be detected.",
                "More students estimate each β better. Do they show any item in another place?",
            ),
            Mistake(
                "Tired students get more of the late items wrong.",
                "They may. But so would rested students, if the late items were harder.",
            ),
        ],
        hint="In TIMSS, what did we compare each item with?",
        solution="""
Add 0.1 to the effect of each place in the order, and subtract the same amounts from the βs. Every
probability stays as it was.
""",
        explanation="""
With one order, position is a property of the items, and it is **aliased** with their free
difficulties. An LLTM could give it an effect, but only by assuming that late items are not harder
for any reason that the Q-matrix leaves out. The sound way is to make two or more orders, and to
assign them at random.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "For the reading items, the testlet model fitted better than the Rasch model, "
                "χ²(4) = 15.8, *p* = .001.",
                wrong=False,
                why="It adds four variances, and *p* is corrected for the boundary.",
            ),
            Sentence(
                "Passage R456 had the largest testlet variance (1.38), and was thus the hardest.",
                wrong=True,
                why="The variance says how much persons differ on it. Its items are in fact easy.",
            ),
            Sentence(
                "With scenes as testlets, the questionnaire's reliability fell from .87 to .82, so "
                "we used the Rasch model's scores, which are more precise.",
                wrong=True,
                why="They only seem more precise. That model counts dependent answers as new.",
            ),
            Sentence(
                "At the same θ, students who wanted to react in some way were more likely to say "
                "that they would do so (γ = −1.05).",
                wrong=False,
                why="It states an association, and a negative effect means easier.",
            ),
            Sentence(
                "Answering the Want item therefore changes the answer to the Do item.",
                wrong=True,
                why="A common cause, such as the scene, gives the same association.",
            ),
            Sentence(
                "In randomly assigned booklets, mathematics items were 0.08 logits harder in the "
                "second block than in the first.",
                wrong=False,
                why="Each item was in both positions, for comparable students.",
            ),
        ],
        hint="Three sentences are wrong. Ask what a variance measures, what a model's reliability "
        "assumes, and what an association shows.",
        explanation="""
Here is a version that you could publish.

> We treated the four reading passages as testlets. This fitted better than the Rasch model, χ²(4) =
15.8, *p* = .001 (corrected for the boundary). The testlet variances were 0.05 to 1.38, against 2.24
for θ, and the reliability was .71 (.73 without testlets). In the questionnaire, with scenes as
testlets, the reliability was .82. A Do item was easier for those who agreed with its Want item (γ =
−0.66, SE = 0.14, with scenes as testlets). This may reflect either response dependence or another
common cause. In randomly assigned booklets, mathematics items were 0.08 logits harder in the second
block (95% interval 0.05 to 0.11).
""",
    ),
}

_TOPICS = ["Bees", "Chess", "Glaciers", "Radio"]


def _reading_test(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    passage = np.repeat(range(4), 5)
    sd = rng.permutation([rng.uniform(1.7, 2.2), *rng.uniform(0.5, 0.9, 3)])
    theta = rng.normal(0, rng.uniform(0.9, 1.5), (600, 1)) + rng.normal(0, sd, (600, 4))[:, passage]
    late = (rng.integers(2, size=(600, 1)) + passage // 2) % 2
    tired = theta - rng.uniform(0.25, 0.7) * late
    data = draw_answers(rng, tired, rng.uniform(-1.5, 1, 20), passage=np.take(_TOPICS, passage))
    answers = data.answers
    marked = Responses(answers, data.items, simulated=True)
    return marked.with_predictors(late=pd.DataFrame(late, answers.index, answers.columns))


@lru_cache(maxsize=2)
def _reading(data: Responses, testlets: str | None = "passage") -> Fit:
    return fit(data, "rasch", person_by_item="late", testlets=testlets)


def _testlet_variances(data: Responses) -> pd.Series:
    return _reading(data).variance_components.set_index("level")["estimate"][_TOPICS]


def _model_answer(data: Responses) -> str:
    variances = _testlet_variances(data)
    return (
        f"No. The passage {variances.idxmax()} has a testlet variance of {variances.max():.2f}, "
        f"against {_reading(data).variance:.2f} for θ. The reliability is "
        f"{reliability(_reading(data)):.2f}, and not the {reliability(_reading(data, None)):.2f} "
        "that a model without testlets claims. More items on that passage would mostly measure its "
        "testlet effect again, so five items on a new passage would tell more about θ."
    )


HOMEWORK = Homework(
    story="These are simulated answers of 600 students to a reading test, with five items on each "
    "of four passages (the property `passage`). Each student got one of two orders, at random. The "
    "predictor `late` is 1 for an answer in the second half of the student's test. Fit the Rasch "
    "model with an effect of `late`, both with and without the passages as testlets. Give numbers "
    "to two decimals.",
    simulate=_reading_test,
    questions={
        "passage": Question(
            "Which passage has the strongest local dependence?",
            lambda data: str(_testlet_variances(data).idxmax()),
            options=_TOPICS,
        ),
        "chi2": Question(
            "What is the χ² of the LR test between the two models?",
            lambda data: _reading(data, None).deviance - _reading(data).deviance,
            within=0.2,
        ),
        "reliability": Question(
            "The scores are meant to hold for other passages too. What reliability do you report?",
            lambda data: reliability(_reading(data)),
            within=0.01,
        ),
        "odds": Question(
            "In the model with testlets, by what factor does coming late multiply the odds of a "
            "right answer?",
            lambda data: np.exp(-_effect(_reading(data), "late")),
            within=0.01,
        ),
    },
    interpretation=Interpretation(
        "The test's author wants more reliable scores, and plans five more items on the passage "
        "whose items correlate most. Is that a good plan? Answer in four or five sentences.",
        _model_answer,
        rubric=[
            "Compares that passage's testlet variance with the variance of θ.",
            "Takes the reliability from the testlet model, and says that the other is too high.",
            "Says that more items on that passage repeat its testlet effect.",
            "Recommends a new passage instead.",
        ],
    ),
)
