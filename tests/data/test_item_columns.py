"""Which columns are items: decided by the table's structure, or asked."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import eirm_widgets as ew

WORDS = ["sad", "work", "rest", "time", "sleep", "age", "worry", "score"]
AGREE = dict(enumerate(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"], 1))


def rated(seed=0, n=300, cuts=(-1.5, -0.5, 0.5, 1.5), names=None):
    random = np.random.default_rng(seed)
    latent = random.normal(size=(n, 1)) + random.normal(size=(n, 8))
    return pd.DataFrame(np.digitize(latent, cuts), columns=names or [f"Q{k}" for k in range(1, 9)])


def drawn(low, high, n=300, seed=1):
    return np.random.default_rng(seed).integers(low, high + 1, n)


def cured(read, table, keyword, choice=0, **options):
    """Read a table with the value that its error gives to paste."""
    with pytest.raises(ew.InputError) as error:
        read(table, **options)
    cure = [cure for cure in error.value.cures if cure.keyword == keyword][choice]
    assert str(cure) in str(error.value)
    assert "=" not in error.value.cause
    return read(table, **options | {keyword: cure.value})


@pytest.mark.parametrize("names", [None, WORDS])
def test_totals_and_means_of_scattered_items(read, names):
    items = rated(names=names)
    odd, even = items.iloc[:, ::2], items.iloc[:, 1::2]
    table = items.assign(
        sub1=odd.sum(axis=1),
        sub2=even.sum(axis=1),
        Angst=items.iloc[:, 0] + 4 - items.iloc[:, 5],
        Mittel=even.iloc[:, :3].mean(axis=1).round(2),
    )
    assert read(table).item_names == tuple(items)


def test_a_survey_tools_own_columns(read):
    items = rated(cuts=(-1, 0, 1)).rename(columns=lambda name: f"gad7_{name[1:]}")
    boxes = {f"origin___{k}": drawn(0, 1, seed=k) for k in (1, 2, 3)}
    table = pd.DataFrame({"record": np.arange(300) + 1, "arm": "first", "status": 0, "done": 100})
    table = table.assign(seconds=drawn(90, 900), lat=drawn(4000, 5000) / 100, form_complete=2)
    table = table.join(items).assign(gad7_complete=2 * (drawn(0, 9) > 0), site=drawn(1, 3), **boxes)
    assert read(table).item_names == tuple(items)


@pytest.mark.parametrize("name", ["Q6 time pressure", "q6_age", "Q6. Total score"])
def test_words_after_its_number_do_not_drop_an_item(read, name):
    items = rated().rename(columns={"Q6": name})
    assert read(items.assign(**{"Q5 seconds": drawn(3, 90)})).item_names == tuple(items)


def test_no_word_in_a_name_drops_an_item(read):
    assert read(rated(names=WORDS)).item_names == tuple(WORDS)


@pytest.mark.parametrize("names", [None, WORDS])
def test_a_covariate_beside_an_item_table(read, names):
    items = rated(cuts=[0], names=names)
    table = items.assign(treated=(items.sum(axis=1) + drawn(0, 4) > 6) * 1)
    data = read(table, pd.DataFrame({"item": items.columns}))
    assert (data.item_names, data.persons.columns.tolist()) == (tuple(items), ["treated"])


@pytest.mark.parametrize(
    "table",
    [
        rated().assign(Bildung=drawn(0, 4)),
        rated(cuts=[0]).assign(bonus=drawn(0, 1)),
        rated().assign(choice=(rated().sum(axis=1) + drawn(-4, 4) > 16) * 1),
        rated(n=40).assign(longer=(rated(n=40).Q1 + drawn(1, 3, 40))),
        rated(n=40, names=WORDS).assign(Alter=drawn(7, 10, 40)),
        rated(n=25).assign(origin___1=drawn(0, 1, 25), origin___2=drawn(0, 1, 25, 2)),
        rated().assign(Q9=drawn(0, 1)),
        rated().assign(Q9=drawn(18, 70)),
        rated(cuts=[0], names=WORDS).assign(Geschlecht=drawn(0, 1)),
        rated(cuts=[0]).assign(essay=rated().Q1 + rated().Q2),
    ],
    ids=lambda table: table.columns[-1],
)
def test_two_readings_are_asked_about(read, table):
    assert cured(read, table, "columns").item_names == tuple(table.columns[:8])


@pytest.mark.parametrize("name", ["verbal_aggression", "fraction_subtraction"])
def test_any_part_of_real_answers_is_all_items(name):
    answers, random = ew.load_dataset(name).answers, np.random.default_rng(0)
    for n_persons in [30, 60, 150, 300] * 8:
        n_items = random.integers(3, answers.shape[1] + 1)
        items = np.sort(random.choice(answers.shape[1], n_items, replace=False))
        part = answers.sample(n_persons, random_state=random).iloc[:, items]
        assert ew.Responses(part).item_names == tuple(part)


def test_the_items_labels_make_an_item_of_any_name(read):
    table = rated().rename(columns={"Q8": "overall"}).map(lambda score: AGREE[score + 1])
    assert read(table, categories=list(AGREE.values())).item_names == tuple(table)


def test_two_scales_and_mixed_formats_are_all_items(read):
    second = rated(seed=5).add_prefix("N")
    assert len(read(rated().join(second)).item_names) == 16
    mixed = rated(cuts=[0]).iloc[:, :6].join(rated().iloc[:, 6:].add_prefix("essay"))
    assert read(mixed).max_scores.tolist() == [1] * 6 + [4] * 2


@pytest.mark.parametrize("seed", range(20))
def test_a_mixed_file_is_read_rightly_or_asked_about(seed):
    random = np.random.default_rng(seed)
    n, top = random.choice([150, 400, 1500]), random.choice([1, 3, 4])
    items = rated(seed, n, np.linspace(-1.5, 1.5, top + 2)[1:-1], WORDS if seed % 3 == 0 else None)
    beside = {
        "Nr": random.permutation(n) + 1,
        "Jahre": drawn(18, 80, n, seed + 100),
        "Summe": items.iloc[:, random.permutation(8)[:4]].sum(axis=1),
        "Ort": random.choice(["Ulm", "Kiel"], n),
        "Gruppe": drawn(1, 2, n, seed + 200),
    }
    table = pd.DataFrame(beside).join(items.mask(random.random(items.shape) < 0.02 * (seed % 2)))
    try:
        taken = ew.Responses(table).item_names
    except ew.InputError as error:
        taken = error.cures[0].value
    assert list(taken) == list(items)


def saved(tmp_path):
    def read(table, labels, **options):
        pyreadstat.write_sav(table, tmp_path / "a.sav", variable_value_labels=labels)
        return ew.read_responses(tmp_path / "a.sav", **options)

    return read


@pytest.mark.parametrize("names", [None, WORDS])
def test_variables_with_other_value_labels(tmp_path, names):
    items = rated(names=names) + 1
    labels = dict.fromkeys(items, AGREE) | {"region": dict(enumerate("NESWC", 1))}
    data = saved(tmp_path)(items.assign(region=drawn(1, 5)), labels)
    assert data.item_names == tuple(items)
    assert data.persons["region"].cat.categories.tolist() == [*"NESWC"]


@pytest.mark.parametrize(
    ("scale", "code", "label"),
    [
        (AGREE, 6, "No opinion"),
        (dict(enumerate(["soha", "ritkán", "néha", "gyakran", "mindig"], 1)), 6, "nem tudom"),
        (AGREE, 0, "Does not apply"),
    ],
)
def test_a_label_that_is_off_the_scale(tmp_path, scale, code, label):
    items, read = rated() + 1, saved(tmp_path)
    table = items.mask(np.random.default_rng(2).random(items.shape) < 0.06, code)
    labels = dict.fromkeys(items, scale | {code: label})
    with pytest.raises(ew.InputError, match=f"The code {code}, '{label}'"):
        read(table, labels)
    data = cured(read, table, "missing", labels=labels)
    np.testing.assert_array_equal(data.answers, table.mask(table == code) - 1)
    assert cured(read, table, "categories", labels=labels).max_scores.tolist() == [5] * 8


@pytest.mark.parametrize("seed", range(8))
def test_a_true_top_category_is_not_doubted(tmp_path, seed):
    items = rated(seed, n=[40, 300][seed % 2]) + 1
    items.iloc[:, :3] = 6 - items.iloc[:, :3]
    assert saved(tmp_path)(items, dict.fromkeys(items, AGREE)).max_scores.tolist() == [4] * 8


@pytest.mark.parametrize(
    ("cuts", "lowest", "strays"), [([0], 0, [7, 8]), (None, 1, [7]), (None, 0, [6])]
)
def test_a_few_codes_past_a_gap_are_named(read, cuts, lowest, strays):
    table = (rated(cuts=cuts) if cuts else rated()) + lowest
    table.iloc[: len(strays), 2] = strays
    data = cured(read, table, "missing")
    np.testing.assert_array_equal(data.answers, table.mask(table.isin(strays)) - lowest)


def test_a_cure_keeps_the_codes_that_were_given(read):
    table = rated()
    table.iloc[:2, 2] = [9, -99]
    assert cured(read, table, "missing", missing=9).answers.isna().sum().sum() == 2


def test_long_data_that_is_read_as_wide(read):
    long = rated(n=60).rename_axis("Nr").reset_index().melt("Nr", var_name="Frage", value_name="y")
    with pytest.raises(ew.InputError, match="person='Nr', item='Frage', response='y'"):
        read(long)


def test_sliders_are_items_and_the_times_of_answers_are_not(read):
    sliders = rated() * 20 + np.random.default_rng(3).integers(0, 20, (300, 8))
    groups = {name: drawn(0, 1, seed=seed) for seed, name in enumerate(["sex", "arm", "urban"], 4)}
    assert read(sliders.assign(**groups)).item_names == tuple(sliders)
    times = pd.DataFrame(np.random.default_rng(3).integers(2, 60, (300, 8))).add_prefix("rt")
    assert read(rated(cuts=[0]).join(times)).item_names == tuple(sliders)


def test_a_slip_of_the_keys_is_named_and_costs_no_item(read):
    table = rated()
    table.iloc[3, 1] = 44
    assert cured(read, table, "missing").answers.isna().sum().sum() == 1


def test_the_answers_of_responses_are_read_as_items_again():
    steps = {f"item{n}": [-0.5, 0.5] for n in range(1, 7)} | {"narrow": [1, -1], "wide": [-2, 2]}
    table = ew.simulate(steps=steps, n_persons=300, seed=0).answers
    changed = table.drop(columns="wide").assign(age=np.arange(300) % 50 + 20)[10:]
    assert ew.Responses(changed).answers.columns.tolist() == list(steps)[:-1]
