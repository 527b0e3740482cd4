import asyncio
import json
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import eirm_widgets as ew
from eirm_widgets.data.coding.limits import MOST_UPLOAD_BYTES
from eirm_widgets.data.datasets import DATASETS

AGGRESSION = ew.load_dataset("verbal_aggression")
ANSWERS = AGGRESSION.answers


@pytest.fixture
def loader():
    return ew.DataLoader()


def ask(loader, op, *buffers, **arguments):
    loader.form.handle({"op": op, **arguments}, [memoryview(each) for each in buffers])
    json.dumps(loader.form.content, allow_nan=False)
    return loader.form.content


def upload(loader, content, name="answers.csv", kind="answers"):
    if isinstance(content, pd.DataFrame):
        content = content.to_csv().encode()
    for offset in range(0, len(content) or 1, 5000):
        piece = content[offset : offset + 5000]
        ask(loader, "upload", piece, kind=kind, name=name, size=len(content), offset=offset)
    return loader.form.content


@pytest.mark.parametrize("name", DATASETS)
def test_every_bundled_set_opens(loader, name):
    assert ask(loader, "pick", name=name)["ready"]
    ask(loader, "open")
    assert loader.form.refusal == ""
    assert loader.study.data.item_names == ew.load_dataset(name).item_names


def test_without_an_item_table_the_q_matrix_is_empty(loader):
    shown = upload(loader, ANSWERS + 1)
    assert shown["columns"] == list(AGGRESSION.item_names)
    ask(loader, "open")
    assert loader.study.data.property_names == ()
    assert loader.study.fit.deviance == pytest.approx(12639.47, abs=0.01)


def test_the_item_table_may_come_first_and_go_again(loader):
    upload(loader, AGGRESSION.items, "items.csv", "items")
    upload(loader, ANSWERS)
    assert loader.data.property_names == AGGRESSION.property_names
    assert "'S1WantCurse'" in upload(loader, ANSWERS.iloc[:, 1:])["fault"]
    assert ask(loader, "remove_items")["ready"]


def test_correcting_codes_and_columns(loader):
    assert "'99'" in upload(loader, ANSWERS.mask(np.eye(316, 24) > 0, 99))["fault"]
    assert [row["code"] for row in ask(loader, "choose", missing=[99])["codes"]] == [0, 1, 2, 99]
    ask(loader, "choose", columns=["S1DoCurse", "S1WantCurse"], reversed=["S1DoCurse"])
    assert loader.data.answers.iloc[0].isna().tolist() == [False, True]
    assert loader.data.answers.iloc[0, 0] == 2 - ANSWERS["S1DoCurse"].iloc[0]
    assert "No column is chosen" in ask(loader, "choose", columns=[])["fault"]


def test_items_on_scales_of_their_own(loader):
    mixed = ANSWERS.clip(upper=1).assign(S1DoCurse=ANSWERS["S1DoCurse"] + 1)
    assert "different scales" in upload(loader, mixed)["fault"]
    ask(loader, "choose", scale="own")
    assert_array_equal(loader.data.answers, mixed.assign(S1DoCurse=ANSWERS["S1DoCurse"]))


def test_long_data(loader):
    long = ANSWERS.reset_index().melt("person", var_name="item").set_index("person")
    assert "person=" in upload(loader, long)["fault"]
    ask(loader, "choose", person="person")
    ask(loader, "choose", item="item")
    assert ask(loader, "choose", response="value")["ready"]
    assert loader.data.same_answers(AGGRESSION)


def test_two_sheets_of_one_workbook(loader):
    book = BytesIO()
    with pd.ExcelWriter(book, engine="openpyxl") as writer:
        AGGRESSION.items.to_excel(writer, sheet_name="Q")
        ANSWERS.to_excel(writer, sheet_name="Answers")
    upload(loader, book.getvalue(), "both.xlsx")
    ask(loader, "sheet", kind="answers", name="Answers")
    ask(loader, "sheet", kind="items", name="Q")
    assert loader.data.same_answers(AGGRESSION)
    assert loader.data.property_names == AGGRESSION.property_names


def test_a_failed_upload_leaves_the_work_alone(loader):
    shown = upload(loader, ANSWERS)
    ask(loader, "open")
    study, children = loader.study, loader.children
    piece = {"kind": "answers", "name": "a.csv"}
    failures = {
        "empty": lambda: upload(loader, b""),
        "Save it as": lambda: upload(loader, b"%PDF", "paper.pdf"),
        "cannot be read": lambda: upload(loader, b"PK", "items.xlsx", "items"),
        "limit is 50 MB": lambda: ask(
            loader, "upload", size=MOST_UPLOAD_BYTES + 1, offset=0, **piece
        ),
        "interrupted": lambda: ask(loader, "upload", b"0,1", size=9, offset=6, **piece),
    }
    for cause, fail in failures.items():
        assert fail() == shown
        assert cause in loader.form.refusal
    upload(loader, ANSWERS * 0)
    ask(loader, "open")
    assert "nothing to estimate" in loader.form.refusal
    assert (loader.study, loader.children) == (study, children)


def test_a_saved_study_opens_and_a_damaged_one_does_not(loader, tmp_path):
    content = ew.Study(AGGRESSION, "rsm").save(tmp_path / "a.eirm").read_bytes()
    upload(loader, content, "a.eirm")
    study = loader.study
    assert study.model == "rsm"
    upload(loader, content[:-50], "a.eirm", "study")
    assert "damaged" in loader.form.refusal
    assert loader.study is study


def test_stopping_changes_nothing(loader):
    ask(loader, "pick", name="verbal_aggression")
    ask(loader, "stop")
    assert loader.form.refusal == ""

    async def open_and_stop():
        ask(loader, "open")
        ask(loader, "stop")
        assert loader.form.refusal == "Stopped."
        ask(loader, "pick", name="writing_ratings")
        while loader.form.refusal:
            await asyncio.sleep(0.01)

    asyncio.run(asyncio.wait_for(open_and_stop(), 60))
    assert (loader.study, loader.data.source) == (None, "writing_ratings")
