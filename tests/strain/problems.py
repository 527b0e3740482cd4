"""Seeded random problems across all models and keywords, most of them awkward."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import eirm_widgets as ew
from eirm_widgets.models.catalog import MODELS

AWKWARD = (
    "plain", "20 persons", "2 items", "11 categories", "no variance", "huge variance",
    "separation", "90% missing", "badly scaled",
)  # fmt: skip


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
        if self.rows is None:
            data = ew.Responses(self.answers, self.items, self.persons, categories=categories)
        else:
            table = self.rows.join(self.answers).join(self.persons, on="person")
            data = ew.Responses.from_long(
                table, person="person", facets="rater", items=self.items, categories=categories
            )
        return ew.fit(data, self.model, **self.keywords)


def problem(seed):
    random = np.random.default_rng(seed)
    model = list(MODELS.values())[seed % len(MODELS)]
    kind = AWKWARD[seed // len(MODELS) % len(AWKWARD)]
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
    keywords = _keywords(random, model, names, steps)

    theta, rows = random.normal(0, sd, n_persons), None
    if "facets" in keywords:
        raters = random.permuted(np.tile(np.arange(4), (n_persons, 1)), axis=1)[:, :2].ravel()
        rows = pd.DataFrame({"person": np.arange(n_persons).repeat(2), "rater": raters})
        theta = theta.repeat(2) - random.normal(0, 0.5, 4)[raters]
    if kind == "separation":
        steps[random.integers(n_items)] = random.choice([-30, 30])
        steps[random.integers(n_items), random.integers(n_categories - 1)] += 8
    slopes = random.lognormal(0.1, 0.3, n_items) if model.has_slopes else np.ones(n_items)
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


def _keywords(random, model, names, steps):
    keywords = {}
    index = pd.MultiIndex.from_product(
        [names, range(1, steps.shape[1] + 1)], names=["item", "step"]
    )
    if model.needs_formula:
        keywords["formula"] = str(random.choice(["a", "a + x", "a * x"], p=[0.4, 0.5, 0.1]))
    if model.needs_design:
        keywords["design"] = pd.DataFrame(random.normal(size=(steps.size, 2)), index).assign(c=1)
    if random.random() < 0.3:
        keywords["persons"] = str(random.choice(["group", "age", "group + age"]))
    if model.has_slopes:
        return keywords
    by_property = not model.needs_design
    if random.random() < 0.1 and by_property:
        keywords.pop("persons", None)
        return keywords | {"random_weights": "a"}
    if random.random() < 0.2:
        keywords["dif"] = "group:a" if random.random() < 0.5 and by_property else "group:item"
    if random.random() < 0.2:
        keywords["facets"] = "rater"
    if random.random() < 0.25 and model.needs_formula:
        keywords["item_residuals"] = True
    elif random.random() < 0.15:
        known = pd.DataFrame({"difficulty": steps.ravel() + 1}, index).reset_index()
        keywords["anchors"] = known.head(3 if model.name in ("rasch", "pcm") else 1)
    return keywords
