"""Large data, how cost grows, and the features that have no peer."""

import resource
import tracemalloc
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit

import numpy as np
import pandas as pd

import eirm_widgets as ew
from benchmarks import made_up
from benchmarks.false_effects import draw
from benchmarks.measuring import duration, heading, row, seconds, verdict, within


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def wide(answers, model="pcm"):
    return ew.fit(ew.Responses(answers), model).parameters


def long(table, model="rasch", **keywords):
    return ew.fit(ew.Responses.from_long(table, person="person", **keywords), model).effects


def adaptive(*shape):
    return partial(long, made_up.adaptive(*shape), item="item", response="score")


def rated(n_persons, n_raters):
    """Two raters for each person."""
    answers = made_up.answers(n_persons, 10, 4).to_numpy().reshape(-1, 5)
    random = np.random.default_rng(0)
    first = random.integers(n_raters, size=n_persons)
    raters = np.column_stack([first, (first + random.integers(1, n_raters, n_persons)) % n_raters])
    table = pd.DataFrame(answers).add_prefix("criterion")
    table = table.assign(person=np.arange(n_persons).repeat(2), rater=raters.ravel())
    return partial(long, table, "pcm", facets="rater")


def a_million():
    heading("A million persons × 60 items, PCM", "DataFrame", "Time", "Target", "Memory", "Target")
    answers = made_up.answers(1_000_000, 60, 5)
    for kind in ("int64", "float64", "int8"):
        work = partial(wide, typed := answers.astype(kind))
        share = peak_bytes(work) / typed.memory_usage().sum()
        row(kind, *within(seconds(work), 1), f"{share:.2f}× the table", verdict("3×", share < 3))


def growth():
    heading("Ten times as much", "Work", "Ten times the", "Time", "Then", "Ratio", "Memory ratio")

    def scattered(n_persons, n_items):
        return partial(wide, made_up.answers(n_persons, n_items, 3, missing=0.3))

    def complete(model, n_persons, n_items):
        return partial(wide, made_up.answers(n_persons, n_items, 3, slopes=True), model)

    cases = [
        ("PCM, complete", partial(complete, "pcm"), (50_000, 30), {"persons": 0, "items": 1}),
        ("PCM, 30% missing", scattered, (10_000, 20), {"persons": 0, "items": 1}),
        ("GRM", partial(complete, "grm"), (5000, 12), {"persons": 0, "items": 1}),
        ("Adaptive, 25 items each", adaptive, (20_000, 150, 25), {"persons": 0, "bank": 1}),
        ("Two ratings a person", rated, (5000, 20), {"persons": 0, "raters": 1}),
    ]
    for title, build, shape, sides in cases:
        small = build(*shape)
        taken, memory = seconds(small), peak_bytes(small)
        for side, place in sides.items():
            large = build(*(size * (10 if at == place else 1) for at, size in enumerate(shape)))
            longer = seconds(large)
            row(
                f"{title}, {shape[0]:,} × {shape[1]}", side, duration(taken), duration(longer),
                f"{longer / taken:.1f}", f"{peak_bytes(large) / memory:.1f}",
            )  # fmt: skip


def many_raters(n_raters):
    """Each gives 12 ratings, and each person gets two."""
    random = np.random.default_rng(0)
    raters = random.permutation(np.arange(n_raters).repeat(12)).reshape(-1, 2)
    raters = raters[raters[:, 0] != raters[:, 1]]
    eta = random.normal(0, 1.2, (len(raters), 1)) - random.normal(0, 0.6, n_raters)[raters]
    table = draw(random, eta.reshape(-1, 1) - np.linspace(-0.4, 0.4, 5), 4)
    table = table.assign(person=np.arange(len(raters)).repeat(2), rater=raters.ravel())
    return long(table, "pcm", facets="rater")


def printed_lltm(n_items):
    answers = made_up.answers(1000, n_items, 2)
    skills = np.random.default_rng(0).integers(2, size=(n_items, 6))
    items = pd.DataFrame(skills, answers.columns).add_prefix("skill")
    return repr(ew.fit(ew.Responses(answers, items), "lltm", " + ".join(items.columns)))


def large_models():
    heading("Large models, one run each", "Work", "Time", "Target", "Peak memory so far")
    many_raters(50), printed_lltm(20)
    for title, work, size, limit in [
        ("Printing an LLTM of {:,} items", printed_lltm, 1000, 3),
        ("Printing an LLTM of {:,} items", printed_lltm, 2000, 10),
        ("{:,} raters, 12 ratings each", many_raters, 4000, 10),
        ("{:,} raters, 12 ratings each", many_raters, 11_000, 60),
    ]:
        taken = timeit(partial(work, size), number=1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        row(title.format(size), *within(taken, limit), f"{peak:.1f} GB")


def wide_file():
    heading("20 columns of a CSV file with 19,000", "Persons", "Time", "Target")
    answers = made_up.answers(1000, 19_000, 4)
    with TemporaryDirectory() as folder:
        answers.to_csv(file := Path(folder) / "answers.csv", index=False)
        work = partial(ew.read_responses, file, columns=answers.columns[:20])
        row(f"{len(answers):,}", *within(seconds(work), 3))


def long_tests():
    heading("`item_fit` on 1,000 items", "Model", "Categories", "Persons", "Time", "Target")
    for model, n_categories in [("rasch", 2), ("pcm", 4), ("2pl", 2), ("gpcm", 4)]:
        slopes = model in ("2pl", "gpcm")
        for n_persons in (1000, 5000)[: 1 if model == "gpcm" else 2]:
            answers = made_up.answers(n_persons, 1000, n_categories, slopes=slopes)
            work = partial(ew.item_fit, ew.fit(ew.Responses(answers), model))
            row(model, n_categories, f"{n_persons:,}", *within(seconds(work), 3))


def features(folder, n_persons, n_items):
    """By name, a function of a fresh fit."""
    answers = made_up.answers(n_persons, n_items, 4)
    answers.to_csv(folder / "answers.csv", index=False)
    random = np.random.default_rng(0)
    items = pd.DataFrame(random.integers(0, 2, (n_items, 4)), answers.columns).add_prefix("skill")
    data = ew.Responses(answers, items)
    study = ew.Study(data)

    def fresh():
        return ew.fit(data, "lpcm", study.formula)

    study.save(folder / "study.eirm")
    return {
        "`read_responses`, CSV": partial(ew.read_responses, folder / "answers.csv"),
        "`audit`": data.audit,
        "Fit and summary": lambda: repr(fresh()),
        "Fit and `predict`": lambda: fresh().predict(items.head(3)),
        "Fit and `simulate`": lambda: ew.simulate(fresh(), seed=0),
        "Fit and EAP scores": lambda: fresh().scores(),
        "Fit and WLE scores": lambda: fresh().scores(method="wle"),
        "Fit and `item_fit`": lambda: ew.item_fit(fresh()),
        "Fit and `person_fit`": lambda: ew.person_fit(fresh()),
        "Fit and `residual_correlations`": lambda: ew.residual_correlations(fresh()),
        "`Study.save`": partial(study.save, folder / "study.eirm"),
        "`Study.load`": partial(ew.Study.load, folder / "study.eirm"),
        "HTML report": partial(ew.export, study, folder / "report.html"),
    }


def other_features():
    heading("Other features, four categories", "Work", "400 × 20", "100,000 × 50")
    with TemporaryDirectory() as small, TemporaryDirectory() as large:
        both = features(Path(small), 400, 20), features(Path(large), 100_000, 50)
        for name in both[0]:
            row(name, *(duration(seconds(each[name], budget=0.3)) for each in both))


def main():
    large_models()
    a_million()
    growth()
    wide_file()
    long_tests()
    other_features()
