"""A slow, plain likelihood and simulator that share no code with the package."""

import numpy as np
import pandas as pd
from scipy.special import log_softmax, logsumexp

import eirm_widgets as ew

#: What asks for the textbook model, with one population, and the column of its errors.
TEXTBOOK_DATA, TEXTBOOK_FIT, TEXTBOOK_ERROR = (
    {"assignment": "random"},
    {"variances": ()},
    "se_model",
)


def textbook_fit(data, model, **keywords):
    if "dif" in keywords:
        keywords |= TEXTBOOK_FIT | {
            "item_residuals": keywords.get("item_residuals", False) and "item"
        }
    return ew.fit(data, model, **keywords)


def textbook_data(table, items, persons, categories):
    """From a `table` with the items in columns, and perhaps each row's `person` and `rater`."""
    keywords = {"categories": categories, "person_missing": {"age": []}, **TEXTBOOK_DATA}
    if "rater" not in table:
        return ew.Responses(table, items, persons, **keywords)
    return ew.Responses.from_long(
        table.join(persons, on="person"), person="person", facets="rater", items=items,
        **keywords,
    )  # fmt: skip


def rows_of(data):
    """The scores [row, item], and each row's person."""
    answers = data.answers
    person_of_row = data.persons.index.get_indexer(answers.index.get_level_values(0))
    return answers.to_numpy(float, na_value=np.nan), person_of_row


def person_side(fit):
    """The person, DIF and facet effects, and what each adds to θ − δ [effect, row, item].

    The data have the person variables `group` and `age`, the property `a` and the facet `rater`.
    """
    data, (scores, person_of_row) = fit.data, rows_of(fit.data)
    persons, effects = data.persons.iloc[person_of_row], fit.effects
    effects = effects[effects.kind.isin(["person", "dif", "facet"])]
    male = (persons.group == "m").to_numpy(float)[:, None]
    raters = data.answers.index.get_level_values(-1).astype(str).to_numpy()[:, None]
    weights = np.zeros((len(effects), *scores.shape))
    for weight, effect in zip(weights, effects.itertuples(), strict=True):
        weight[:] = {
            "Intercept": lambda _: 1,
            "group": lambda _: male,
            "age": lambda _: persons[["age"]],
            "group:a": lambda _: -male * (data.items.a == "yes").to_numpy(),
            "group:item": lambda effect: -male * (data.items.index == effect.item),
            "rater": lambda effect: -1.0 * (raters == effect.level),
        }[effect.term](effect)
    return effects, weights


def log_probabilities(steps, theta):
    return log_softmax(np.cumsum([0 * theta, *(theta - step for step in steps)], axis=0), axis=0)


def deviance(answers, steps_by_item, variance, n_nodes=4001, reach=12):
    z = np.linspace(-reach, reach, n_nodes)
    answers = np.asarray(answers, float)
    joint = np.tile(log_softmax(-(z**2) / 2), (len(answers), 1))
    for column, steps in zip(answers.T, steps_by_item, strict=True):
        given = ~np.isnan(column)
        joint[given] += log_probabilities(steps, z * np.sqrt(variance))[column[given].astype(int)]
    return -2 * logsumexp(joint, axis=1).sum()


def by_item(data, flat_steps):
    return np.split(np.asarray(flat_steps), np.cumsum(data.max_scores)[:-1])


def draw(random, steps_by_item, n_persons, sd=1.0, missing=0.0):
    theta = random.normal(0, sd, n_persons)
    columns = {}
    for number, steps in enumerate(steps_by_item):
        noisy = log_probabilities(steps, theta) + random.gumbel(size=(len(steps) + 1, n_persons))
        columns[f"i{number}"] = noisy.argmax(axis=0)
    table = pd.DataFrame(columns)
    return table.mask(random.random(table.shape) < missing)


def problem(seed, max_scores=(2,) * 12, n_persons=250, sd=1.0, missing=0.0):
    """Seeded data with a two-level, a three-level and a numeric property."""
    random = np.random.default_rng(seed)
    steps = [random.normal(0, 0.6, top) for top in max_scores]
    answers = draw(random, steps, n_persons, sd, missing)
    places = np.arange(len(max_scores))
    items = pd.DataFrame(
        {
            "a": np.array(["no", "yes"])[places // 3 % 2],
            "b": np.array(["p", "q", "r"])[places % 3],
            "x": random.normal(size=len(places)),
            "max_score": max_scores,
        },
        answers.columns,
    )
    return ew.Responses(answers, items)


def numerical_gradient(function, point, step=1e-4):
    shifts = np.eye(len(point)) * step
    return np.array([function(point + s) - function(point - s) for s in shifts]) / (2 * step)


def numerical_hessian(function, point, step=1e-3):
    return numerical_gradient(lambda at: numerical_gradient(function, at, step), point, step)
