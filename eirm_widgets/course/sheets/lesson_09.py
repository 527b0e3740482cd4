"""Lesson 09: marginal maximum likelihood, written out by hand."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import softmax

from eirm_widgets.analysis.simulation import simulate
from eirm_widgets.core.families.curves import category_probabilities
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
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.fit import fit
from eirm_widgets.models.results.fitted import Fit

FOUR = ["S1WantCurse", "S1WantShout", "S1DoCurse", "S1DoShout"]
STUDENT = 5
TOY_SHARES = np.array([0.125, 0.75, 0.125])
SAME_FIT = "Nothing changes."


@cache
def _model(name: str, formula: str | None = None) -> Fit:
    return fit(load_dataset("verbal_aggression").select(items=FOUR), name, formula)


def _pcm() -> Fit:
    return _model("pcm")


def _grid(variance: float, n_nodes: int = 121) -> tuple[np.ndarray, np.ndarray]:
    z = np.linspace(-6, 6, n_nodes)
    return z * np.sqrt(variance), softmax(-(z**2) / 2)


def _likelihoods(steps: np.ndarray, theta: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """By θ and, if `answers` has a row for each, by person. Every item has two steps."""
    by_item = zip(steps.reshape(-1, 2), answers.T, strict=True)
    return np.prod(
        [category_probabilities(item, theta)[:, given] for item, given in by_item], axis=0
    )


def _deviance(data: Responses, steps: np.ndarray, variance: float, n_nodes: int) -> float:
    theta, weights = _grid(variance, n_nodes)
    return -2 * np.log(weights @ _likelihoods(steps, theta, data.answers.to_numpy())).sum()


def _toy_likelihoods() -> np.ndarray:
    hers = _pcm().data.answers.to_numpy()[STUDENT]
    return _likelihoods(np.tile([0.0, 1.0], 4), np.array([-2.0, 0, 2]), hers)


def _posterior_parts(pcm: Fit, answers: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    theta, weights = _grid(pcm.variance)
    return theta, weights, _likelihoods(pcm.step_difficulties, theta, np.array(answers))


def _eap(theta: np.ndarray, weights: np.ndarray, likelihood: np.ndarray) -> float:
    return np.average(theta, weights=weights * likelihood)


def _hessians() -> list[tuple[np.ndarray]]:
    return [(2 * np.linalg.inv(_pcm().covariance),), (np.array([[8.0, 3], [3, 2]]),)]


@cache
def _after_a_shuffle() -> str:
    answers = _pcm().data.answers
    wanting = answers[FOUR[:2]]
    reversed_in_groups = wanting.groupby(wanting.sum(axis=1)).transform(np.flipud)
    refit = fit(Responses(reversed_in_groups.join(answers[FOUR[2:]])), "pcm")
    if not np.allclose(refit.step_difficulties, _pcm().step_difficulties):
        return "The estimates change."
    return (
        SAME_FIT if abs(refit.deviance - _pcm().deviance) < 1e-6 else "Only the deviance changes."
    )


@cache
def _hurt_by_few_nodes() -> str:
    long_test = simulate(steps=np.tile([-0.5, 0.5], (100, 1)), n_persons=316, seed=1)
    short, long = (
        abs(_deviance(pcm.data, pcm.step_difficulties, pcm.variance, 21) - pcm.deviance)
        for pcm in (_pcm(), fit(long_test, "pcm"))
    )
    if abs(long - short) < 0.1:
        return "Neither."
    return "The long test." if long > short else "The short test."


EXERCISES = {
    "marginal": Number(
        prompt="The probability of her four answers, to five decimals",
        right=lambda: TOY_SHARES @ _toy_likelihoods(),
        within=0.00002,
        mistakes=[
            Mistake(
                lambda: _toy_likelihoods().mean(),
                "That gives the three kinds equal weight, but they are not equally common.",
            ),
            Mistake(
                lambda: _toy_likelihoods().max(),
                "That takes the most favourable θ for granted, as joint estimation would. "
                "She might be of any of the three kinds.",
            ),
            Mistake(
                lambda: _toy_likelihoods().sum(),
                "Each likelihood is a probability *given* that θ. Weigh it by that θ's share.",
            ),
            Mistake(
                lambda: np.exp(TOY_SHARES @ np.log(_toy_likelihoods())),
                "You averaged the logs. Average the probabilities themselves.",
            ),
        ],
        hint="Find the chance of drawing a student of the first kind who gives these answers. "
        "Do the same for the other kinds.",
        solution="""
This is the law of total probability. The number is small because there are 81 possible patterns,
and hers is an unusual one under our first try.

```python
(toy["share"] * toy["likelihood"]).sum()
```
""",
    ),
    "eap": Code(
        prompt="The mean of a student's posterior",
        cases=lambda: [
            _posterior_parts(_pcm(), [2, 0, 2, 0]),
            (np.array([-2.0, 0, 2]), TOY_SHARES, _toy_likelihoods()),
        ],
        right=_eap,
        mistakes=[
            Mistake(
                lambda theta, weights, likelihood: theta @ (weights * likelihood),
                "Your posterior does not add up to 1. Divide it by its sum.",
            ),
            Mistake(
                lambda theta, weights, likelihood: np.average(theta, weights=likelihood),
                "You left out the population. The posterior needs the weights too.",
            ),
            Mistake(
                lambda theta, weights, likelihood: theta[np.argmax(weights * likelihood)],
                "That is the posterior's peak, the MAP estimate. We want its mean.",
            ),
            Mistake(
                lambda theta, weights, likelihood: 1 / len(theta),
                "That is the mean of the shares. We want the mean of θ, weighted by them.",
            ),
        ],
        hint="The cell that drew the picture has the posterior in it. A mean is the sum of each "
        "value times its probability.",
        solution="""
The population pulls the estimate towards 0, and more so when there are few answers.

```python
def eap(theta, weights, likelihood):
    posterior = weights * likelihood / (weights @ likelihood)
    return posterior @ theta
```
""",
    ),
    "counts": Prediction(
        prompt="Where the deviance is lowest, the expected counts will be…",
        options=[
            "equal to the observed ones.",
            "near the observed ones, if the model fits.",
            "more even than the observed ones.",
        ],
        then="Drag the two ◆ below, or type in their boxes, until you cannot make the deviance "
        "any lower. Then open the explanation.",
        explanation="""
The lowest deviance is 2567.2, near δ₁ = 1.4 and δ₂ = 1.5, and there the expected counts *equal* the
observed ones, whether the model fits or not. In the Rasch family, the slope of the deviance in step
*m* of an item is

> 2 × (observed − expected number of students who score *m* or more on that item).

It is zero when the model gets the counts right. So a PCM that reproduces each item's counts has
proved nothing by it: that is how it was fitted.
""",
    ),
    "newton": Number(
        prompt="The step's new value, to two decimals",
        right=lambda: 0.5 + 90 / 120,
        mistakes=[
            Mistake(
                lambda: 0.5 - 90 / 120,
                "That is uphill. The slope is negative, so on which side is the deviance lower?",
            ),
            Mistake(lambda: 90 / 120, "That is the jump. Add it to where the step stands."),
            Mistake(
                lambda: 0.5 + 120 / 90,
                "The ratio is upside down. A sharper curve should give a shorter jump.",
            ),
        ],
        hint="The new value is the old one plus the jump. Mind both minus signs.",
        solution="""
A negative slope means that fewer students are in the higher categories than the model expects, so
the step has to
become harder.

```python
0.5 - (-90) / 120
```
""",
    ),
    "standard_errors": Code(
        prompt="Standard errors from the Hessian of the deviance",
        cases=_hessians,
        right=lambda hessian: np.sqrt(2 * np.linalg.inv(hessian).diagonal()),
        mistakes=[
            Mistake(
                lambda hessian: np.sqrt(np.linalg.inv(hessian).diagonal()),
                "These are too small by √2. The deviance curves twice as sharply as −log L.",
            ),
            Mistake(
                lambda hessian: np.sqrt(np.linalg.inv(2 * hessian).diagonal()),
                "The 2 is on the wrong side. The information is half of this Hessian.",
            ),
            Mistake(
                lambda hessian: np.sqrt(2 / hessian.diagonal()),
                "You inverted each entry by itself, which ignores how the estimates depend on "
                "each other. Invert the matrix.",
            ),
            Mistake(
                lambda hessian: 2 * np.linalg.inv(hessian).diagonal(),
                "Those are the variances. One step remains.",
            ),
        ],
        hint="You need `np.linalg.inv`, `np.diag` and `np.sqrt`, and a 2 in the right place.",
        solution="""
Invert first, and take the diagonal afterwards.

```python
def standard_errors(hessian):
    covariance = np.linalg.inv(hessian / 2)
    return np.sqrt(np.diag(covariance))
```
""",
        explanation="""
In the table below, ours match the library's. The last column inverts only the diagonal. That treats
all the other parameters as known, and here it gives errors that are up to 13% too small. Some
programs print such errors, so look at how yours gets them.
""",
    ),
    "fit_design": FitIt(
        prompt="The model that has this W",
        right=lambda: _model("rsm"),
        mistakes=[
            Mistake(
                _pcm,
                "The PCM has a parameter for each of the eight steps. This W has five columns.",
            ),
            Mistake(
                lambda: _model("lrsm", "mode + behavior"),
                "The steps are right. But here each item has a column of its own, and no property.",
            ),
            Mistake(
                lambda: _model("lpcm", "mode + behavior"),
                "That is the W of the LPCM above. In this one, is the gap between an item's "
                "steps free?",
            ),
        ],
        hint="Write out both steps of one item from its two rows. Which parameter is the item's "
        "own, and which do all items share?",
        solution="""
Each of the first four columns is one item's location. The last moves the two steps apart, by the
same amount in every item. That is the rating scale model of lesson 05.

```python
same_model = ew.fit(data, "rsm")
```
""",
        explanation="""
Your own program fits it too. Replace `W` by `other_W.to_numpy()`, and start `newton` from six
zeros. It reaches the same deviance, 2452.72.
""",
    ),
    "shuffled": Choice(
        prompt="What happens to the estimates and the deviance?",
        options=["The estimates change.", "Only the deviance changes.", SAME_FIT],
        right=_after_a_shuffle,
        reason="The likelihood uses only the items' counts and the students' totals.",
        mistakes=[
            Mistake(
                "The estimates change.",
                "They lie where expected counts equal observed ones. Has either of those moved?",
            ),
            Mistake(
                "Only the deviance changes.",
                "Some students' answers become less probable. But what of those they swapped with?",
            ),
            Mistake(
                "The likelihood rewards answers that go together as they should.",
                "It has no term for any pair of items.",
            ),
            Mistake(
                "A random shuffle averages out in a large sample.",
                "That would make it nearly so. Here it is exactly so, in a sample of any size.",
            ),
        ],
        hint="Multiply out a student's likelihood. Which part involves θ, and what does that part "
        "need to know about her answers?",
        solution="""
A student's likelihood is exp(total × θ) × exp(−the sum of the steps up to each of her answers),
over a denominator
that is the same for everyone. The second factor has no θ in it, and comes out of the integral.
Over all students, those factors depend only on how many gave each answer.
""",
        explanation="""
The items' counts and the number of students at each total are **sufficient statistics**. The
library tallies them once, and then a fit to complete data takes as long for a million students as
for a hundred. That is why the widgets can refit at every click.

It is a warning too. A student who would rather curse than shout in the *want* items tends to say
the same in the *do* items, which θ cannot explain, and our shuffle has removed that link. The
deviance did not notice. It compares models, and cannot see a fault that they all share.
""",
    ),
    "nodes": Choice(
        prompt="For which test is the deviance less accurate?",
        options=["The short test.", "The long test.", "Neither."],
        right=_hurt_by_few_nodes,
        reason="The nodes must be close together compared with each student's posterior.",
        mistakes=[
            Mistake(
                "The short test.",
                "It says less about each θ. But is a wide, smooth curve hard to sum over?",
            ),
            Mistake(
                "Neither.",
                "The population is the same. But we sum the population *times the likelihood*.",
            ),
            Mistake(
                "The nodes need only trace the normal curve of the population.",
                "Then 21 nodes would serve both tests equally well.",
            ),
            Mistake(
                "More items give more information, which makes every calculation more accurate.",
                "They lessen the sampling error. The error of a grid is another thing.",
            ),
        ],
        hint="Look at the posterior in section 2. What would it look like after 100 answers, "
        "and how many nodes would lie under it?",
        solution="""
A posterior's width shrinks roughly with the square root of the number of items. Once it is narrower
than the gaps in the grid, the sum depends on whether a node happens to lie under its peak.
""",
        explanation="""
With 21 nodes, the short test is exact to two decimals and the long one is off by 39, which is
enough to overturn a comparison of models. The nodes are 0.6 SDs apart, and after 100 items a
typical posterior has an SD of about 0.15, so it can fall *between* them. More information needs a
finer grid. `ew.fit` sets its grid from the test, and checks it at the solution. With any other
program, double the nodes and see whether the deviance moves.
""",
    ),
    "skew": Prediction(
        prompt="Which estimate will be far off?",
        options=["The effect of a property.", "The variance of θ.", "Both.", "Neither."],
        then="Run both simulators. Then raise the skewness to 4, and try more persons and more "
        "items. Then open the explanation.",
        explanation="""
The effect is hardly harmed. It compares items with each other, and as lesson 01 showed, θ cancels
from such comparisons.

The variance is too low: about 0.8 at a skewness of 2, and about 0.5 at a skewness of 4. Much of the
true variance comes from a few persons far out in the tail. They get nearly every item right, so the
test cannot tell how far out they are, and the model assumes that they are near. More persons do not
help, and more items of the same difficulty help only a little.

Be wary of what a fit says about the *tails* of a population, such as the share below a cut score.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "The PCM was fitted by marginal maximum likelihood, with θ normal and its mean "
                "fixed at 0.",
                wrong=False,
                why="That names the method, the population and what fixes zero.",
            ),
            Sentence(
                "We estimated 325 parameters: eight steps, the variance, and θ for each of the "
                "316 students.",
                wrong=True,
                why="MML integrates θ out. There are 9 parameters.",
            ),
            Sentence(
                "The model reproduced each item's category counts, which shows that it fits well.",
                wrong=True,
                why="The estimates are chosen to match those counts, so they test nothing.",
            ),
            Sentence(
                "Standard errors are from the inverse of the full observed information matrix.",
                wrong=False,
                why="Inverting the whole matrix allows for the error in the other parameters.",
            ),
            Sentence(
                "The deviance was the same to two decimals with 21 and 161 nodes, so 21 nodes "
                "will also serve our 100-item form.",
                wrong=True,
                why="Longer tests have narrower posteriors, which need a finer grid.",
            ),
            Sentence(
                "Newton's method converged to a deviance of 2449.25.",
                wrong=False,
                why="Our program and the library agree on it.",
            ),
        ],
        hint="Three sentences are wrong. Look again at sections 2, 3 and 7.",
        explanation="""
Here is a version that you could publish.

> A partial credit model was fitted by marginal maximum likelihood with the Python package
eirm-widgets. θ was taken to be normal, with its mean fixed at 0 and its variance estimated. It was
integrated out on an equally spaced grid, whose accuracy was checked at the solution. Newton's
method converged to a deviance of 2449.25, with 9 parameters. Standard errors are from the inverse
of the full observed information matrix.
""",
    ),
}


def _short_scale(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    steps = rng.uniform(-1, 1, size=(5, 1)) + rng.uniform(0.1, 0.7, size=(5, 1)) * [-1, 1]
    named = pd.DataFrame(steps, index=[f"Q{number}" for number in range(1, 6)])
    return simulate(steps=named, variance=rng.uniform(0.7, 2), n_persons=400, seed=rng)


def _expected_full_scores(data: Responses) -> float:
    _, weights, likelihood = _posterior_parts(fit(data, "pcm"), [2] * 5)
    return data.n_persons * weights @ likelihood


def _model_answer(data: Responses) -> str:
    pcm = fit(data, "pcm")
    coarse, fine = (_deviance(data, pcm.step_difficulties, pcm.variance, n) for n in (11, 41))
    return (
        f"With 11 nodes the deviance is {coarse:z.2f}, and with 41 it is {fine:z.2f}. "
        f"An error of {abs(coarse - fine):z.2f} matters if it could change an LR test, whose "
        "critical value for one parameter is 3.84. "
        "With 60 items each posterior is much narrower and can fall between the nodes, so the "
        "error will be far larger. Double the nodes until the deviance stops changing."
    )


HOMEWORK = Homework(
    story="These are simulated answers of 400 people to five items, scored 0 to 2. Use the "
    "lesson's functions, with 41 nodes, and the PCM. Give two decimals.",
    simulate=_short_scale,
    questions={
        "start": Question(
            "What is the deviance when every step is 0 and σ is 1?",
            lambda data: _deviance(data, np.zeros(10), 1, 41),
            within=0.05,
        ),
        "minimum": Question(
            "What is the lowest deviance?", lambda data: fit(data, "pcm").deviance, within=0.05
        ),
        "full_scores": Question(
            "At the estimates, how many of 400 people are expected to score 2 on every item?",
            _expected_full_scores,
            within=0.1,
        ),
        "eap": Question(
            "At the estimates, what is the EAP of a person who answers 2, 2, 2, 1, 1?",
            lambda data: _eap(*_posterior_parts(fit(data, "pcm"), [2, 2, 2, 1, 1])),
        ),
    },
    interpretation=Interpretation(
        "At your estimates, compute the deviance with 11 nodes and with 41. A colleague wants "
        "to use 11 nodes for these five items, and later for 60. What do you advise, and why? "
        "Answer in three or four sentences.",
        _model_answer,
        rubric=[
            "Gives both deviances, and judges their difference against the size of an LR test.",
            "Says that more items make each posterior narrower, so that the grid must be finer.",
            "Advises a check with more nodes.",
        ],
    ),
)
