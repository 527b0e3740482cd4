"""Seeded random problems across all models and keywords, most of them awkward."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from eirm_widgets.models.catalog import MODELS
from tests import plain

AWKWARD = (
    "plain", "20 persons", "2 items", "11 categories", "no variance", "huge variance",
    "separation", "90% missing", "badly scaled",
)  # fmt: skip
#: How often a problem has each keyword, beside the pairs that come in turn.
CHANCES = {
    "persons": 0.25, "dif": 0.15, "facets": 0.15, "anchors": 0.15, "item_residuals": 0.15,
    "random_weights": 0.02,
}  # fmt: skip


def pairs_of(model):
    return list(combinations(filter(MODELS[model].takes, CHANCES), 2))


@dataclass
class Problem:
    kind: str
    model: str
    answers: pd.DataFrame
    items: pd.DataFrame
    persons: pd.DataFrame
    n_categories: int
    keywords: dict
    #: With raters, each row's person and rater.
    rows: pd.DataFrame | None

    def fit(self):
        categories = None if "key" in self.items else range(self.n_categories)
        table = self.answers if self.rows is None else self.rows.join(self.answers)
        data = plain.textbook_data(table, self.items, self.persons, categories)
        return plain.textbook_fit(data, self.model, **self.keywords)


def problem(seed):
    random = np.random.default_rng(seed)
    model, turn = list(MODELS.values())[seed % len(MODELS)], seed // len(MODELS)
    kind = AWKWARD[turn % len(AWKWARD)]
    n_persons = {"20 persons": 20, "90% missing": 250}.get(kind, random.integers(40, 150))
    n_items = {"2 items": 2, "90% missing": 20}.get(kind, random.integers(5, 9))
    n_categories = 11 if kind == "11 categories" else random.integers(3, 5)
    if model.name in ("rasch", "lltm", "2pl", "3pl"):
        n_categories = 2
    sd = {"no variance": random.choice([0, 0.05]), "huge variance": random.uniform(5.5, 8)}.get(
        kind, random.uniform(0.6, 1.8)
    )
    scale, origin = (10.0 ** random.choice([-6, 6]), 1e3) if kind == "badly scaled" else (1, 0)
    names = [f"i{number}" for number in range(n_items)]
    items = pd.DataFrame(
        {"a": np.resize(["no", "yes"], n_items), "x": random.normal(origin, 1, n_items) * scale},
        names,
    )
    persons = pd.DataFrame(
        {
            "group": np.resize(["f", "m"], n_persons),
            "age": random.normal(origin, 1, n_persons).round(1) * scale,
        }
    )
    steps = random.normal(0, 0.7, (n_items, 1)) + random.normal(0, 0.5, (n_items, n_categories - 1))
    slopes = random.lognormal(0.1, 0.3, n_items) if model.has_slopes else np.ones(n_items)
    parts = {name for name in CHANCES if random.random() < CHANCES[name] and model.takes(name)}
    if (pairs := pairs_of(model.name)) and turn % 4 == 0:
        parts.update(pairs[turn // 4 % len(pairs)])
    keywords = _keywords(random, model, parts, items, steps)
    if "anchors" in parts:
        keywords["anchors"] = _anchors(random, model, names, steps, slopes)

    theta, rows = random.normal(0, sd, n_persons), None
    if "facets" in keywords:
        raters = random.permuted(np.tile(np.arange(4), (n_persons, 1)), axis=1)[:, :2].ravel()
        rows = pd.DataFrame({"person": np.arange(n_persons).repeat(2), "rater": raters})
        theta = theta.repeat(2) - random.normal(0, 0.5, 4)[raters]
    if kind == "separation":
        if rows is not None and random.random() < 0.5:
            theta = theta + random.choice([-40, 40]) * (raters == 3)
        steps[random.integers(n_items)] = random.choice([-30, 30])
        steps[random.integers(n_items), random.integers(n_categories - 1)] += 8
    gains = slopes[:, None] * (theta[:, None, None] - steps)
    logits = np.pad(gains, ((0, 0), (0, 0), (1, 0))).cumsum(axis=2)
    scores = (logits + random.gumbel(size=logits.shape)).argmax(axis=2)
    if kind == "separation" and random.random() < 0.3:
        scores[:, -1] = (n_categories - 1) * (theta > 0)
    missing = 0.9 if kind == "90% missing" else random.choice([0, 0, 0.25])
    answers = pd.DataFrame(scores, columns=names).mask(random.random(scores.shape) < missing)
    if model.needs_key:
        items["key"] = n_categories - 1
    return Problem(kind, model.name, answers, items, persons, n_categories, keywords, rows)


def _keywords(random, model, parts, items, steps):
    values = {
        "persons": str(random.choice(["group", "age", "group + age"])),
        "dif": str(random.choice(["group:a", "group:item"])),
        "facets": "rater",
        "item_residuals": True,
        "random_weights": "a",
    }
    keywords = {name: value for name, value in values.items() if name in parts}
    if model.needs_formula:
        keywords["formula"] = str(random.choice(["a", "a + x", "a * x"], p=[0.4, 0.5, 0.1]))
    if model.needs_design:
        index = pd.MultiIndex.from_product(
            [items.index, range(1, steps.shape[1] + 1)], names=["item", "step"]
        )
        yes = (items.a == "yes").to_numpy(float).repeat(steps.shape[1])
        keywords["design"] = pd.DataFrame(
            {"w": random.normal(size=len(yes)), "a": yes, "c": 1}, index
        )
    return keywords


def _anchors(random, model, names, steps, slopes):
    """The first steps or parameters, on a scale whose origin is elsewhere."""
    n_steps = steps.shape[1]
    if not model.has_slopes:
        index = pd.MultiIndex.from_product([names, range(1, n_steps + 1)], names=["item", "step"])
        known = pd.DataFrame({"difficulty": steps.ravel() + 1}, index).reset_index()
        return known.head(3 if model.name in ("rasch", "pcm") else random.choice([1, n_steps]))
    labels = ["a", *(f"b{step}" for step in range(1, n_steps + 1))]
    index = pd.MultiIndex.from_product([names, labels], names=["item", "parameter"])
    values = np.column_stack([slopes, (np.sort(steps) if model.name == "grm" else steps) + 1])
    known = pd.DataFrame({"estimate": values.ravel()}, index).reset_index()
    return known[random.integers(2) : random.choice([2, n_steps + 1, 2 * n_steps + 2])]
