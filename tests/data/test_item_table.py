import numpy as np
import pandas as pd
import pytest

import eirm_widgets as ew


@pytest.fixture
def items(scores):
    return pd.DataFrame({"item": scores.columns, "kind": [*"aabbcc"], "size": np.arange(6) / 2})


def test_items_are_matched_by_name(read, scores, items):
    untidy = items[::-1].assign(item=lambda table: table["item"].str.upper() + " ")
    data = read(scores, untidy.rename(columns={"item": "Item"}))
    assert data.item_names == tuple(scores.columns)
    assert data.items["size"].tolist() == items["size"].tolist()


def test_odd_items_are_named(read, scores, items):
    with pytest.raises(ew.InputError, match="more than once: 'q2'"):
        read(scores, pd.concat([items, items[1:2]]))
    with pytest.raises(ew.InputError, match="'q6', which the answers do not have"):
        read(scores.drop(columns="q6"), items)
    if read.from_file:
        assert "not taken as items: 'q6'" in repr(read(scores, items[:5]))
    with pytest.raises(ew.InputError, match="no row for 'q6'"):
        read(scores, items[:5], columns=scores.columns if read.from_file else None)


def test_columns_pick_from_the_item_table(read, scores, items):
    data = read(scores, items, columns=["q5", "q1"])
    assert data.items["kind"].to_dict() == {"q5": "c", "q1": "a"}


def test_levels_are_tidied_and_none_is_one(read, scores, items):
    data = read(scores, items.assign(kind=["None", "none ", " None", "Some", "Some\xa0", "SOME"]))
    assert data.items["kind"].tolist() == ["None"] * 3 + ["Some"] * 3
    assert "'none', 'SOME' took the usual spelling" in repr(data)


def test_a_categorical_keeps_its_levels_and_their_order(scores, items):
    data = ew.Responses(scores, items.assign(kind=pd.Categorical([*"aAaAaA"], ["a", "A"])))
    assert data.items["kind"].cat.categories.tolist() == ["a", "A"]


@pytest.mark.parametrize("name", ["word count", "Länge (cm)", "size [log]", "50%_a"])
def test_any_name_can_be_a_property(read, scores, items, name):
    expected = ew.fit(ew.Responses(scores, items), "lpcm", "size").deviance
    data = read(scores, items.rename(columns={"size": name}))
    assert ew.fit(data, "lpcm", f"`{name}`").deviance == pytest.approx(expected)


@pytest.mark.parametrize(("name", "blank"), [("kind", " "), ("kind", None), ("size", np.nan)])
def test_an_empty_cell_is_named(read, scores, items, name, blank):
    items.loc[2, name] = blank
    with pytest.raises(ew.InputError) as error:
        ew.fit(read(scores, items), "lpcm", name)
    assert f"'{name}'" in str(error.value)
    assert "'q3'" in str(error.value)


def read_property(tmp_path, cells, separator=";"):
    (tmp_path / "a.csv").write_text("007,7,1.10\n0,1,1\n1,0,1\n")
    rows = [
        f'{item}{separator}"{cell}"' for item, cell in zip(["007", "7", "1.10"], cells, strict=True)
    ]
    (tmp_path / "i.csv").write_text("\n".join([f"Question{separator}x", *rows]), encoding="utf-8")
    return ew.read_responses(tmp_path / "a.csv", tmp_path / "i.csv")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "−2", " 0,25 "], [1.5, -2, 0.25]),
        (["1 200,5", "1.200,5", "1'000"], [1200.5, 1200.5, 1000]),
        (["1,250", "2,125", "1"], [1.25, 2.125, 1]),
        (["TRUE", "false", "True"], [1, 0, 1]),
        (["1.5", "NA", "1e3"], [1.5, np.nan, 1000]),
        (["NA", "PA", "NA"], ["NA", "PA", "NA"]),
        (["01", "02", "10"], ["01", "02", "10"]),
    ],
)
def test_properties_from_a_file(tmp_path, cells, values):
    data = read_property(tmp_path, cells)
    assert data.item_names == ("007", "7", "1.10")
    np.testing.assert_equal(data.items["x"].tolist(), values)


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["12", "1,500", "7"], ","),
        (["12", "1.500", "7"], ";"),
        (["2,5", "1.500", "7"], ","),
        (["1.5", "about 2", "7"], ","),
        (["1", "#DIV/0!", "7"], ","),
    ],
)
def test_an_unclear_number_is_named_with_its_row(tmp_path, cells, separator):
    with pytest.raises(ew.InputError, match=f"'x'.* has '{cells[1]}' in row 3"):
        read_property(tmp_path, cells, separator)


def test_a_first_item_called_key_is_no_answer_key(read, scores, items):
    names = ["key", *scores.columns[1:]]
    assert read(scores.set_axis(names, axis=1), items.assign(item=names)).item_names[0] == "key"


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_an_exported_q_matrix_gives_the_same_model(tmp_path, ending):
    verbal = ew.load_dataset("verbal_aggression")
    items = verbal.properties.assign(
        behavior=pd.Categorical(verbal.items["behavior"].cat.codes + 1, [2, 3, 1]),
        situation=verbal.items["situation"].cat.rename_categories(["NA", "=1.50"]),
        length=np.arange(24) % 5 * 1.125 + 100.125,
    )
    formula = "mode + situation + behavior + length"
    first = ew.fit(verbal.with_items(items), "lrsm", formula)
    path = ew.export(first, tmp_path / f"q.{ending}", "q_matrix")
    verbal.answers.to_csv(tmp_path / "answers.csv")
    again = ew.read_responses(tmp_path / "answers.csv", path)
    assert again.property_names == first.data.property_names
    pd.testing.assert_frame_equal(ew.fit(again, "lrsm", formula).effects, first.effects)
