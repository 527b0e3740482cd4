"""Lesson 24: one study, from its question to its results section."""

from functools import cache, lru_cache

import numpy as np
import pandas as pd
from scipy.special import expit

from eirm_widgets.course import (
    Choice,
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


@cache
def _timss() -> Responses:
    return load_dataset("timss_austria")


@cache
def _rough_gap(weighted: bool = True, zeros: bool = False) -> float:
    answers, persons = _timss().answers, _timss().persons
    right = (answers.fillna(0) if zeros else answers).mean(axis=1)
    return np.polyfit(persons["female"], right, 1, w=persons["weight"] ** (weighted / 2))[0]


@cache
def _gap(weights: str | None = "weight", clusters: str | None = "school") -> Fit:
    return fit(_timss(), "rasch", persons="female", weights=weights, clusters=clusters)


@cache
def _by_process(residuals: bool | str = True, clusters: str | None = "school") -> Fit:
    return fit(
        _timss(),
        "lltm",
        "content + process",
        dif="female:process",
        item_residuals=residuals,
        weights="weight",
        clusters=clusters,
    )


def _last_error(fitted: Fit) -> float:
    """Clusters leave a weighted fit's deviance as it is, and show only in its errors."""
    return 10 * fitted.effects["se"].iloc[-1]


def _on_knowing(impact: float, dif: float) -> float:
    return _by_process().contrast({"female": impact, "female:process[Knowing]": dif})["estimate"]


_LEAVE, _ZERO, _DROP = "Leave them blank.", "Score them as wrong.", "Analyse one booklet only."
_REFIT, _IGNORE, _PRUNE = (
    "Estimate the gap again with slopes, and compare.",
    "Nothing.",
    "Drop items until the test is no longer significant.",
)
_SCHOOLS = (
    "The estimate is right. But pupils of one school are alike, and your standard errors take "
    "them as independent."
)

EXERCISES = {
    "plan": Prediction(
        prompt="Your plan, in three or four sentences",
        explanation="""
Here is one plan.

- **A** is about Austria's pupils and these items. We estimate the difference in mean θ. It must
  allow for the unequal chances of being sampled, and its standard error for the schools.
- **B** is about Austria's pupils and *other* items. We estimate how the gap differs between the
  three processes, with one joint test. Its standard error must allow for the sample of items too.

Nobody is assigned to be a girl or a boy, so neither answer will tell us the cause of a gap.
""",
    ),
    "blanks": Choice(
        prompt="What do you do with the blanks?",
        options=[_ZERO, _LEAVE, _DROP],
        right=lambda: _LEAVE,
        reason="Chance decided which items a pupil saw.",
        mistakes=[
            Mistake(_ZERO, "The pupils never saw these items. See lesson 16, section 2."),
            Mistake(_DROP, "That would be unbiased, but it discards 13 pupils in 14."),
            Mistake(
                "Blanks do no harm in a sample as large as this.",
                "A large sample does not remove a bias. What matters is why a cell is blank.",
            ),
            Mistake(
                "A pupil who gave no answer did not know the answer.",
                "That may hold for an item that she saw and skipped.",
            ),
        ],
        hint="Why is a cell blank here? Read the first paragraph of section 1 again.",
        explanation="""
These answers are missing by design, and so missing at random. The booklets overlap and were
assigned at random, so one fit puts all the items on one scale.
""",
    ),
    "by_hand": Number(
        prompt="The girls' mean proportion right minus the boys', to three decimals",
        right=_rough_gap,
        within=0.001,
        mistakes=[
            Mistake(
                lambda: _rough_gap(weighted=False),
                "That is the gap in the sample. Each pupil stands for a different number of "
                "Austria's pupils.",
            ),
            Mistake(lambda: -_rough_gap(), "Check the sign: girls minus boys."),
            Mistake(
                lambda: _rough_gap(zeros=True),
                "You divided by all 174 items. Count only those that the pupil saw.",
            ),
        ],
        hint="`data.answers.mean(axis=1)` skips blanks. `np.average` takes `weights=`.",
        solution="""
```python
right, weight = data.answers.mean(axis=1), data.persons["weight"]
girl = data.persons["female"] == 1
np.average(right[girl], weights=weight[girl]) - np.average(right[~girl], weights=weight[~girl])
```
""",
        explanation="""
The girls get 1.8 fewer answers right in a hundred. A logit is worth 0.25 in proportion right where
an item's curve is steepest, and less elsewhere. So expect a gap of roughly 0.1 logits.
""",
    ),
    "fit_gap": FitIt(
        prompt="The gap between Austria's girls and boys",
        right=_gap,
        read=_last_error,
        mistakes=[
            Mistake(
                lambda: _gap(None, None),
                "That would suit a simple random sample. Two things about this one are missing.",
            ),
            Mistake(lambda: _gap(clusters=None), _SCHOOLS),
        ],
        hint="You need a latent regression from lesson 14, and two keywords from lesson 21.",
        solution="""
```python
gap = ew.fit(data, "rasch", persons="female", weights="weight", clusters="school")
```
""",
        explanation="""
`gap.contrast({"female": 1})` puts the girls 0.13 logits below the boys, with a standard error of
0.039. That agrees with the rough answer. Taken as a simple random sample, the data would give a gap
of 0.17, with a standard error of 0.031.
""",
    ),
    "fit_by_process": FitIt(
        prompt="The gap by process, for new items",
        right=_by_process,
        read=_last_error,
        mistakes=[
            Mistake(
                lambda: _by_process(False),
                "That takes the properties to explain everything, so its errors do not hold for "
                "new items.",
            ),
            Mistake(
                lambda: _by_process("item"),
                "Each item has a residual, but no DIF of its own. The chance DIF of single items "
                "is then credited to the process.",
            ),
            Mistake(
                lambda: _by_process("female"),
                "That is a sound model too, with one more parameter: the correlation of an item's "
                "DIF with its residual. Here we go on with the default, `True`.",
            ),
            Mistake(lambda: _by_process(clusters=None), _SCHOOLS),
        ],
        hint="A gap that differs by a property is DIF (lesson 14). A claim about new items needs "
        "item residuals (lesson 10).",
        solution="""
```python
sample = {"weights": "weight", "clusters": "school"}
by_process = ew.fit(
    data, "lltm", "content + process", dif="female:process", item_residuals=True, **sample
)
```
""",
        explanation="""
`by_process.test("female:process")` gives the joint test, *p* = .027. A Rasch model with the same
DIF gives *p* < .001, but that is a claim about these 174 items. `.variance_components` shows why
the two differ: within a process, the items' own DIF has an SD of 0.27 logits, which is larger than
any difference between the processes. And `.variance_explained` says that content and process
explain only 10% of the variance in difficulty.
""",
    ),
    "knowing": Number(
        prompt="The girls' logit minus the boys' on a Knowing item, to two decimals",
        right=lambda: _on_knowing(1, -1),
        within=0.015,
        mistakes=[
            Mistake(
                lambda: _on_knowing(1, 1),
                "The person effect is part of θ, and DIF is part of a difficulty. They have "
                "opposite signs in the logit.",
            ),
            Mistake(lambda: _on_knowing(1, 0), "That is the gap on the reference level, Applying."),
            Mistake(
                lambda: _on_knowing(0, -1),
                "That compares a girl and a boy with the same θ. Their mean θs differ too.",
            ),
            Mistake(lambda: _on_knowing(-1, 1), "Check the sign: girls minus boys."),
        ],
        hint="Write the logit θ − difficulty for each group. The item effects are in both.",
        solution="""
A contrast gives the interval as well.

```python
model.contrast({"female": 1, "female:process[Knowing]": -1})["estimate"]
```
""",
        explanation="""
In the same way, the gap is −0.17 on Applying items and −0.21 on Reasoning items. So a test with
more Knowing items would show a smaller gap, with no change in the pupils.
""",
    ),
    "slopes": Choice(
        prompt="What do you do about the unequal slopes?",
        options=[_IGNORE, _PRUNE, _REFIT],
        right=lambda: _REFIT,
        reason="A fault matters if it changes the answer to our question.",
        mistakes=[
            Mistake(_IGNORE, "The fault may be harmless. But how would you know?"),
            Mistake(
                _PRUNE,
                "Question A is about this test. You would be answering it for another, chosen "
                "after you had seen the data.",
            ),
            Mistake(
                "With 4,668 pupils, every check is significant and none means anything.",
                "A large sample finds small faults, but it finds large ones too.",
            ),
            Mistake(
                "No result can be reported from a model that has been rejected.",
                "Every model is rejected in a large enough sample.",
            ),
        ],
        hint="A p value says that the slopes differ. Does it say what that does to the gap?",
        explanation="""
This is a sensitivity analysis. The two models have different units, so we divide each gap by its
model's SD of θ. They are −0.14 and −0.15, so the answer hardly changes.

The other rows deserve a sentence each. Two parts of one task depend on each other. Single items
have DIF by gender, which the model of question B allows for. Some items differ between their two
booklets, perhaps by their position (lesson 19). And the three contents are highly correlated.
""",
    ),
    "search": Prediction(
        prompt="With no true DIF, how often will the best of four properties be significant?",
        options=["In about 5% of the studies.", "In about 20%.", "In about 50%."],
        then="Tick both analyses and press **Run**. Then open the explanation.",
        explanation="""
Nearly one study in five reports DIF that is not there, since four independent tests give 1 − 0.95⁴
= 0.19. **Bonferroni's correction** multiplies *p* by the number of tests, and brings that back to
5% or less. It needs an honest count of what you tried. So report every analysis, and call the
unplanned ones exploratory.
""",
    ),
    "draft": FindErrors(
        prompt="A draft of the results",
        sentences=[
            Sentence(
                "Each pupil saw about 25 items, and the others were treated as missing by design.",
                wrong=False,
                why="The booklets were assigned at random.",
            ),
            Sentence(
                "Girls scored significantly lower than boys, so the gap is large.",
                wrong=True,
                why="Significance is not size. The gap is 0.14 SDs.",
            ),
            Sentence(
                "New items will show a gap that depends on the process, *p* < .001.",
                wrong=True,
                why="That p value is for these items. For new ones it is .025.",
            ),
            Sentence(
                "The gap was similar when each item had a slope of its own.",
                wrong=False,
                why="It reports a sensitivity analysis.",
            ),
            Sentence(
                "The gap on Reasoning items shows that schools teach girls to reason less well.",
                wrong=True,
                why="Nothing was assigned at random, and teaching was not measured.",
            ),
            Sentence(
                "Content and process explained little of the differences in item difficulty.",
                wrong=False,
                why="They explain 10% of the variance.",
            ),
        ],
        hint="Three sentences are wrong. One is about size, one about items and one about causes.",
    ),
    "model_answer": Prediction(
        prompt="Record your mark, and the lines that you missed, to see a model answer",
        explanation="""
The numbers in brackets are the lines of the rubric. Yours need not use the same words.

> We analysed the answers of 4,668 Austrian fourth-graders in 158 schools to the 174 mathematics
items of TIMSS 2011. Each pupil saw about 25 items, in one of 14 randomly assigned booklets [1].
Items that a pupil did not see were treated as missing. Two items had item-rest correlations
near zero, and were kept [2].
>
> Models were fitted by marginal maximum likelihood, with sampling weights. Sandwich standard errors
allow for the clustering of pupils in schools [3, 4]. In a Rasch model with a latent regression on
gender, girls' mean was 0.13 logits below boys', 95% CI [0.05, 0.21], or 0.14 SDs [5].
>
> For the second planned question we fitted an LLTM with content and process as properties, DIF by
process, and a variance for each gender. Each item had a random residual and random DIF, so that the
standard errors hold for other items like these [3, 4]. The properties explained 10% of the variance
in difficulty [6]. The gap depended on the process, *p* = .027. Girls' logits minus boys' were −0.03
on Knowing items, 95% CI [−0.14, 0.08], −0.17 on Applying items, [−0.28, −0.05], and −0.21 on
Reasoning items, [−0.35, −0.07] [5]. Items of the same process varied widely in their gaps (SD =
0.27 logits), so the process says little about any one new item.
>
> Checks of the Rasch model showed unequal slopes, one strongly dependent pair of items, and
differences between booklets. With a slope for each item the gap was 0.15 SDs, so the first of these
hardly changes the overall gap [7]. The data are observational, and do not show why the groups
differ. The size of the overall gap depends on the test's mixture of processes [8].
""",
    ),
}

_ITEMS = [f"Q{number}" for number in range(1, 25)]


def _school_trial(seed: int) -> Responses:
    rng = np.random.default_rng(seed)
    school = np.arange(800) // 20
    programme, taught, operations = school % 2, np.arange(24) % 2, np.arange(24) % 3 + 1
    theta = rng.normal(rng.normal(0, rng.uniform(0.3, 0.8), 40)[school])
    difficulty = rng.normal(rng.uniform(0.4, 0.9) * (operations - 2), rng.uniform(0.3, 0.6))
    effects = rng.normal(rng.uniform(0, 0.4) + rng.uniform(0.3, 0.9) * taught, 0.2)
    right = rng.binomial(1, expit(theta[:, None] + np.outer(programme, effects) - difficulty))
    right[:, rng.integers(24)] ^= 1
    items = pd.DataFrame({"operations": operations, "taught": taught}, _ITEMS)
    persons = pd.DataFrame({"school": [f"S{n + 1}" for n in school], "programme": programme})
    return Responses(pd.DataFrame(right, columns=_ITEMS), items, persons, simulated=True)


def _backwards(data: Responses) -> str:
    return str(data.audit()["item_rest"].idxmin())


@lru_cache(maxsize=1)
def _evaluated(data: Responses) -> Fit:
    return fit(
        data.reverse(_backwards(data)),
        "lltm",
        "operations + taught",
        dif="programme:taught",
        item_residuals=True,
        clusters="school",
    )


def _programme(data: Responses, taught: int) -> pd.Series:
    return _evaluated(data).contrast({"programme": 1, "programme:taught": -taught})


def _results_section(data: Responses) -> str:
    model, item = _evaluated(data), _backwards(data)
    effect = "{estimate:z.2f} logits, 95% CI [{lower:z.2f}, {upper:z.2f}]".format
    dropped = fit(
        data.select(items=[name for name in _ITEMS if name != item]),
        "rasch",
        dif="programme:taught",
        clusters="school",
    ).contrast({"programme:taught": -1})
    return (
        "We analysed the answers of 800 pupils in 40 schools to 24 items. Half of the schools were "
        f"assigned at random to the programme. No answer was missing. {item} correlated negatively "
        "with the rest, and was reversed. We fitted an LLTM by marginal maximum likelihood, with "
        "the number of operations and being taught as properties, and with DIF by programme on the "
        "taught items. Schools had random means, and items had random residuals and random DIF, so "
        "the intervals allow for the samples of both. The properties explained "
        f"{model.variance_explained:.0%} of the variance in difficulty, and each operation added "
        f"{effect(**model.contrast({'operations': 1}))}. The programme's effect was "
        f"{effect(**_programme(data, 1))} on taught items, and {effect(**_programme(data, 0))} on "
        f"the others. The difference is {effect(**model.contrast({'programme:taught': -1}))}. In a "
        f"Rasch model without {item} it was {dropped['estimate']:z.2f}, so it does not rest on our "
        "correction. Random assignment lets us call these effects. But only the untaught items "
        "show whether the gain reaches beyond what was practised, and 40 schools estimate that "
        "roughly."
    )


HOMEWORK = Homework(
    story="These are simulated answers of 800 pupils in 40 schools to 24 items. Half of the "
    "schools, chosen at random, used a new `programme`. An item needs one to three `operations`, "
    "and half of the items are of a kind that the programme `taught`. Does the programme work, and "
    "only on what it taught? Repair the data first. Then answer 2 to 5 from one model, whose "
    "intervals hold for other schools and other items. Give two decimals.",
    simulate=_school_trial,
    questions={
        "item": Question("One item was scored backwards. Which?", _backwards, options=_ITEMS),
        "operation": Question(
            "How many logits does one more operation add to an item's difficulty?",
            lambda data: _evaluated(data).contrast({"operations": 1})["estimate"],
            within=0.06,  # as far as it moves if an item's DIF may correlate with its residual
        ),
        "untaught": Question(
            "By how many logits does the programme help on items that it did not teach?",
            lambda data: _programme(data, 0)["estimate"],
            within=0.03,
        ),
        "lower": Question(
            "What is the lower limit of the 95% interval for that effect?",
            lambda data: _programme(data, 0)["lower"],
            within=0.05,
        ),
        "taught": Question(
            "By how many logits does it help on items that it taught?",
            lambda data: _programme(data, 1)["estimate"],
            within=0.03,
        ),
    },
    interpretation=Interpretation(
        "Write the results section, in 150 to 300 words.",
        _results_section,
        rubric=[
            "Describes the persons, the items and the design, with their numbers.",
            "Says what was done about blanks and faulty items.",
            "Names each model, its terms and the method of estimation.",
            "Says what the standard errors allow for: clusters, weights, or the sample of items.",
            "Gives each main estimate with its direction, its unit and an interval.",
            "Says how much of the items' difficulty the properties explain.",
            "Reports a check of the model, and whether it changes the answer.",
            "Claims no more than the design supports, and names a limit.",
        ],
    ),
)
