"""How often the defaults report an effect that is not there, and how often one that is.

Each situation draws data that break an assumption as real data do. It gives the p values of the
default's tests for the effect in question, at a size of that effect that may be 0.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr

import eirm_widgets as ew
from benchmarks.measuring import heading, row, verdict

LOWEST, HIGHEST = 0.03, 0.08


def draw(random, eta, n_categories=2):
    """Partial credit answers, from θ less each item's location [person, item]."""
    spacing = np.linspace(-1, 1, n_categories + 1)[1:-1] * 1.5
    logits = eta[..., None] * np.arange(n_categories) - np.append(0, spacing.cumsum())
    scores = (logits + random.gumbel(size=logits.shape)).argmax(axis=-1)
    return pd.DataFrame(scores).add_prefix("i")


def two_groups(random, sizes, sds=(1.0, 1.0), gap=0.0):
    group = np.repeat([0, 1], sizes)
    theta = random.normal(gap * group, np.take(sds, group))
    return theta, group, pd.DataFrame({"group": np.array(["a", "b"])[group]})


def properties(n_items):
    """`kind` explains difficulty or nothing, as each situation has it."""
    return pd.DataFrame({"kind": np.arange(n_items) % 2}, [f"i{item}" for item in range(n_items)])


def misplaced(fit, difficulties, own_items, effect):
    """Tests that each form's own items lie where they truly do, or `effect` further."""
    errors = fit.steps["difficulty"].to_numpy() - difficulties
    centring = np.eye(len(errors)) - 1 / len(errors)
    covariance = centring @ fit.covariance.to_numpy()[: len(errors), : len(errors)] @ centring
    return (
        2 * ndtr(-abs(centring @ errors + effect) / np.sqrt(covariance.diagonal()))[own_items != 0]
    )


def grades(random, effect, n=500, common=5, gap=1.5, omitted=0.0):
    theta, group, _ = two_groups(random, (n, n), gap=gap)
    own_items = np.repeat([-1, 0, 1], [15, common, 15])
    difficulties = random.normal(gap * (own_items + 1) / 2, 0.7)
    answers = draw(random, theta[:, None] - difficulties)
    blank = (own_items * (2 * group[:, None] - 1) < 0) | (random.random(answers.shape) < omitted)
    fit = ew.fit(ew.Responses(answers.mask(blank)), "rasch")
    return misplaced(fit, difficulties, own_items, effect)


def routed(random, effect, n=1000, router=8, noise=0.0):
    """The first items' total decides between an easy and a hard part. Own means would be wrong."""
    own_items = np.repeat([-1, 0, 1], [12, router, 12])
    difficulties = random.normal(own_items, 0.6)
    answers = draw(random, random.normal(0, 1.2, (n, 1)) - difficulties)
    high = (answers.loc[:, own_items == 0].sum(axis=1).to_numpy() > router / 2) ^ (
        random.random(n) < noise
    )
    fit = ew.fit(ew.Responses(answers.mask(own_items * (2 * high[:, None] - 1) < 0)), "rasch")
    return misplaced(fit, difficulties, own_items, effect)


def raters(random, effect, n_raters=2, pile=150, shared=6, gap=0.6):
    """Each marks a pile, and so many of the next one's. The first is more severe by `effect`."""
    first, place = np.divmod(np.arange(n_raters * pile), pile)
    means = gap * (np.arange(n_raters) >= n_raters / 2)
    persons = np.append(np.arange(len(first)), np.flatnonzero(place < shared))
    rater = np.append(first, (first[place < shared] + 1) % n_raters)
    eta = random.normal(means[first])[persons] - effect * (rater == 0)
    table = draw(random, eta[:, None] - np.linspace(-0.6, 0.6, 5), 4).assign(
        person=persons, rater=rater
    )
    data = ew.Responses.from_long(table, person="person", facets="rater")
    return [ew.fit(data, "pcm").test("rater")["p"]]


def spread_and_dif(random, effect, sizes=(500, 500), sds=(0.9, 1.5), n_items=16, n_categories=2):
    theta, group, persons = two_groups(random, sizes, sds)
    eta = (
        theta[:, None]
        - np.linspace(-2, 2, n_items)
        - effect * np.outer(group, np.arange(n_items) == n_items // 2)
    )
    fit = ew.fit(
        ew.Responses(draw(random, eta, n_categories), None, persons), "pcm", dif="group:item"
    )
    return [fit.test("group:item")["p"]]


def varying_property(random, effect, sizes=(200, 200), sd=1.2, n_items=24):
    theta, group, persons = two_groups(random, sizes)
    items = properties(n_items)
    weights = random.normal(0.5 + effect * group, sd)
    eta = theta[:, None] - np.outer(weights, items["kind"]) - random.normal(0, 0.6, n_items)
    fit = ew.fit(ew.Responses(draw(random, eta), items, persons), "rasch", dif="group:kind")
    return [fit.test("group:kind")["p"]]


def spread_and_means(random, effect, sizes=(900, 100), sds=(0.9, 1.5), model="rasch"):
    theta, _, persons = two_groups(random, sizes, sds, effect)
    answers = draw(random, theta[:, None] - np.linspace(-1.5, 1.5, 20))
    return [ew.fit(ew.Responses(answers, None, persons), model, persons="group").test("group")["p"]]


def items_with_dif(random, effect, n=800, n_items=20, sd=0.4):
    theta, group, persons = two_groups(random, (n, n), gap=0.3)
    items = properties(n_items)
    shifts = random.normal(effect * items["kind"], sd)
    answers = draw(
        random, theta[:, None] - random.normal(0, 0.7, n_items) - np.outer(group, shifts)
    )
    fit = ew.fit(
        ew.Responses(answers, items, persons), "lltm", "kind", dif="group:kind", item_residuals=True
    )
    return [fit.test("group:kind")["p"]]


def dif_left_out(random, effect, n=800, n_items=24, correlation=-0.6):
    """`other` has DIF that the model lacks, and `effect` on difficulty."""
    theta, group, persons = two_groups(random, (n, n))
    items = properties(n_items).assign(other=np.arange(n_items) // 2 % 2)
    own, shifts = random.multivariate_normal(
        [0, 0], [[1, correlation], [correlation, 1]], n_items
    ).T
    eta = theta[:, None] - 0.6 * own - effect * items["other"].to_numpy()
    answers = draw(random, eta - np.outer(group, 0.3 * shifts + 0.5 * items["other"]))
    data = ew.Responses(answers, items, persons)
    fit = ew.fit(data, "lltm", "kind + other", dif="group:kind", item_residuals=True)
    return [fit.test("other")["p"]]


def few_items(random, effect, n_items=8, model="lltm", n=400):
    items = properties(n_items)
    eta = random.normal(size=(n, 1)) - random.normal(effect * items["kind"], 0.6)
    data = ew.Responses(draw(random, eta, 2 if model == "lltm" else 3), items)
    fits = (ew.fit(data, model, formula, item_residuals=True) for formula in ("1", "kind"))
    return ew.compare(*fits).tests["p"].tolist()


def misfit_and_dif(random, effect, sizes=(700, 700), model="lltm", sd=0.6, gap=0.5):
    """The p of each item's shift or, with an effect, that of the item which has it."""
    theta, group, persons = two_groups(random, sizes, gap=gap)
    items = properties(12)
    eta = (
        theta[:, None]
        - random.normal(0.5 * items["kind"], sd)
        - effect * np.outer(group, np.arange(12) == 0)
    )
    data = ew.Responses(draw(random, eta, 2 if model == "lltm" else 4), items, persons)
    return (
        ew.fit(data, model, "kind", dif="group:item")
        .effects.query("kind == 'dif'")["p"]
        .tolist()[: 1 if effect else None]
    )


#: Each situation's title, its function and the effect at which power is found, and its settings.
SITUATIONS = [
    (
        "Two grades, two forms",
        grades,
        0.4,
        [{}, {"gap": 0.7, "common": 3, "n": 250}, {"omitted": 0.1, "common": 8}, {"gap": 0.25}],
    ),
    ("Routing by earlier answers", routed, 0.4, [{}, {"router": 5, "n": 400}, {"noise": 0.1}]),
    ("Two raters, a thin link", raters, 0.8, [{}, {"gap": 0.3}, {"shared": 20}]),
    (
        "Raters in a ring",
        partial(raters, n_raters=6, pile=50),
        1.2,
        [{"shared": 4}, {"shared": 10}, {"shared": 50}],
    ),
    (
        "DIF, groups differ in spread",
        spread_and_dif,
        0.7,
        [{}, {"sizes": (800, 200), "n_categories": 3, "n_items": 8}],
    ),
    (
        "DIF, a property's effect varies",
        varying_property,
        0.5,
        [{}, {"sizes": (240, 70), "sd": 0.8}],
    ),
    (
        "Means, groups differ in spread",
        spread_and_means,
        0.5,
        [{}, {"sizes": (300, 60), "sds": (0.8, 1.6), "model": "2pl"}],
    ),
    (
        "DIF by property, items have their own",
        items_with_dif,
        0.6,
        [{}, {"n_items": 10, "n": 400, "sd": 0.6}],
    ),
    ("A property's effect, its DIF left out", dif_left_out, 0.8, [{}, {"correlation": 0.0}]),
    (
        "`compare` with residuals",
        few_items,
        1.2,
        [{"n_items": 6}, {"n_items": 12}, {"model": "lrsm"}, {"model": "lpcm", "n_items": 10}],
    ),
    (
        "DIF by item, the formula misfits",
        misfit_and_dif,
        0.5,
        [{}, {"model": "lpcm", "sizes": (300, 900)}, {"model": "lrsm", "sd": 0.3}],
    ),
]


def rejected(situation, effect, n_studies, **settings):
    """The share of tests that reject at the 5% level."""
    streams = np.random.default_rng(0).spawn(n_studies)
    return np.mean(np.concatenate([situation(each, effect, **settings) for each in streams]) < 0.05)


def main(n_studies=400, words=""):
    heading(
        f"False effects, in {n_studies:,} studies each",
        "Situation",
        "Settings",
        "Level",
        "Target",
        "Effect",
        "Power",
    )
    for title, situation, effect, variants in SITUATIONS:
        for settings in variants if words in title else ():
            level = rejected(situation, 0.0, n_studies, **settings)
            power = rejected(situation, effect, n_studies // 5, **settings)
            shown = ", ".join(f"{name}={value}" for name, value in settings.items()) or "the usual"
            row(
                title,
                shown,
                f"{level:.1%}",
                verdict("3 to 8%", LOWEST <= level <= HIGHEST),
                effect,
                f"{power:.0%}",
            )


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
