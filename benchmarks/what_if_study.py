"""How often the what-if analyses are right, in seeded simulations. These are rates, not timings.

python -m benchmarks.what_if_study [--sets 500] [--model lltm] [study ...]
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd

import eirm_widgets as ew
from eirm_widgets.models.results.prediction import ExtrapolationWarning

MODELS = ("lltm", "lrsm", "mfrm", "lpcm")
SKILLS = [f"skill{number}" for number in range(1, 9)]
FORMULA = " + ".join(SKILLS)
N_FITTED, N_NEW, RESIDUAL_SD = 24, 10, 0.4


def true_steps(model, properties, random):
    n_items, n_steps = len(properties), 1 if model == "lltm" else 2
    effects = random.normal(0, 0.5, (properties.shape[1], n_steps if model == "lpcm" else 1))
    residuals = random.normal(0, RESIDUAL_SD, (n_items, 1))
    if model == "lpcm":
        own = random.normal(0, RESIDUAL_SD, (n_items, n_steps))
        residuals = np.sqrt(0.5) * (residuals + own)
    spacing = random.normal(0.4, 0.25 if model == "mfrm" else 0, (n_items, 1))
    return (properties - 0.5) @ effects + residuals + spacing * ([0] if n_steps == 1 else [-1, 1])


def covered(model, seed):
    """The share of new steps inside their 95% intervals, without and with `item_residuals`."""
    random = np.random.default_rng([seed, MODELS.index(model)])
    properties = random.integers(0, 2, (N_FITTED + N_NEW, 4))
    items = pd.DataFrame(properties, columns=list("abcd")).rename(index="item{}".format)
    steps = true_steps(model, properties, random)
    data = ew.simulate(steps=steps[:N_FITTED], items=items[:N_FITTED], n_persons=500, seed=random)
    plain, truth = ew.fit(data, model, "a + b + c + d"), steps[N_FITTED:].ravel()
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        tables = [fit.predict(items[N_FITTED:]) for fit in (plain, plain.with_residuals)]
    return [((found.lower < truth) & (truth < found.upper)).mean() for found in tables]


def coverage(model, n_sets):
    return pd.DataFrame([covered(model, seed) for seed in range(n_sets)]).mean()


def q_matrix(random):
    """20 items × 8 skills, each skill in at least three items and absent from three."""
    while True:
        cells = (random.random((20, 8)) < 0.4).astype(int)
        varied = 3 <= cells.sum(axis=0).min() <= cells.sum(axis=0).max() <= 17
        if varied and np.linalg.matrix_rank(np.column_stack([np.ones(20), cells])) == 9:
            return pd.DataFrame(cells, [f"item{number}" for number in range(1, 21)], SKILLS)


def fitted(model, random, residual_sd, wrong_cell):
    """A fit to 1,000 persons, and the item that has the wrong value of skill1, if any.

    The effect of skill1 is 1 logit, and the others are within ±0.5.
    """
    items = q_matrix(random)
    locations = items.to_numpy() @ np.append(1, random.uniform(-0.5, 0.5, 7))
    steps = (locations - locations.mean())[:, None] + ([0] if model == "lltm" else [-0.5, 0.5])
    if model == "lpcm":
        steps += residual_sd * random.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 20)
    else:
        steps += random.normal(0, residual_sd, (20, 1))
    if model == "mfrm":
        steps += random.normal(0, 0.3, (20, 1)) * [-1, 1]
    wrong = None
    if wrong_cell:
        wrong = random.choice(items.index)
        items.loc[wrong, "skill1"] = 1 - items.loc[wrong, "skill1"]
    data = ew.simulate(steps=steps, items=items, n_persons=1000, seed=random)
    try:
        return ew.fit(data, model, FORMULA), wrong
    except ew.InputError:  # the wrong cell can make two skills the same
        return fitted(model, random, residual_sd, wrong_cell)


def finds_wrong_cell(model, n_sets, residual_sd=0.0, seed=1):
    """How often the planted cell ranks first, and how often it is called suspect."""
    outcomes = []
    for random in np.random.default_rng(seed).spawn(n_sets):
        fit, wrong = fitted(model, random, residual_sd, wrong_cell=True)
        table = ew.search_cells(fit, refits=10, draws=500, seed=random).table
        planted = (table["item"] == wrong) & (table["property"] == "skill1")
        outcomes.append((planted.iloc[0], table["suspect"][planted].item()))
    return np.mean(outcomes, axis=0)


def false_alarms(model, n_sets, residual_sd=RESIDUAL_SD, seed=2):
    """With a right Q-matrix: how often any cell is suspect, and how often χ²(1) would say so."""
    outcomes = []
    for random in np.random.default_rng(seed).spawn(n_sets):
        fit, _ = fitted(model, random, residual_sd, wrong_cell=False)
        table = ew.search_cells(fit, refits=5, draws=500, seed=random).table
        outcomes.append((table["suspect"].any(), table["gain"].max() > 3.84))
    return np.mean(outcomes, axis=0)


def false_terms(model, n_sets, seed=3):
    """With a right formula and a residual SD of 0.4: how often any added term passes at 0.05."""
    outcomes = []
    for random in np.random.default_rng(seed).spawn(n_sets):
        table = ew.search_terms(fitted(model, random, RESIDUAL_SD, wrong_cell=False)[0]).table
        added = table[table["action"] == "add"]
        outcomes.append(((added["p_adjusted"] < 0.05).any(), (added["p"].dropna() < 0.05).mean()))
    return np.mean(outcomes, axis=0)


def pilot(model, replications, seed=4):
    """A plan for 24 crossed items and 200 persons, in which the property `idle` has no effect."""
    items = pd.DataFrame(
        list(product([0, 1], [0, 1], [0, 1], range(3))), columns=["strong", "weak", "idle", "copy"]
    ).assign(max_score=1 if model == "lltm" else 2)
    effects = {"strong": 0.5, "weak": 0.25}
    if model == "lpcm":
        effects = {(name, step): size for name, size in effects.items() for step in (1, 2)}
    return ew.plan_pilot(
        items, 200, model=model, formula="strong + weak + idle", effects=effects,
        residual_variance=RESIDUAL_SD**2, replications=replications, seed=seed,
    )  # fmt: skip


def pilot_rates(model, n_sets):
    """How often the idle effect is found, and how often intervals hold the assumed effects."""
    table = pilot(model, n_sets).table
    return table[table["effect"].str.startswith("idle")]["power"].mean(), table["coverage"].mean()


#: By name, what its two rates are, and how to find them from a model and a number of data sets.
STUDIES = {
    "coverage": ("New steps covered: fitted without, with residuals", coverage),
    "planted": ("Wrong cell, no residuals: ranks first, is suspect", finds_wrong_cell),
    "accused": ("Right Q-matrix, residual SD 0.4: a suspect, one by χ²", false_alarms),
    "planted-noisy": (
        "Wrong cell, residual SD 0.4: ranks first, is suspect",
        lambda model, n_sets: finds_wrong_cell(model, n_sets, RESIDUAL_SD),
    ),
    "accused-exact": (
        "Right Q-matrix, no residuals: a suspect, one by χ²",
        lambda model, n_sets: false_alarms(model, n_sets, 0.0),
    ),
    "terms": ("Right formula, residual SD 0.4: any added term passes, each one", false_terms),
    "pilot": ("Pilots: an idle effect is found, intervals cover", pilot_rates),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)}; by default all")
    parser.add_argument("--sets", type=int, default=500, help="data sets for each rate")
    parser.add_argument("--model", action="append", choices=MODELS, help="by default all four")
    arguments = parser.parse_args()
    for title, rates in [STUDIES[name] for name in arguments.studies or STUDIES]:
        print(title)
        for model in arguments.model or MODELS:
            print(model, *(f"{rate:6.1%}" for rate in rates(model, arguments.sets)), flush=True)


if __name__ == "__main__":
    main()
