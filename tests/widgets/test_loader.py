import asyncio
import json
import re
from inspect import signature
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import eirm_widgets as ew
from eirm_widgets.data.coding.limits import MOST_UPLOAD_BYTES
from eirm_widgets.data.datasets import DATASETS
from eirm_widgets.widgets.state.control_names import LOADER_CONTROLS

AGGRESSION = ew.load_dataset("verbal_aggression")
ANSWERS = AGGRESSION.answers


@pytest.fixture
def loader():
    return ew.DataLoader()


def ask(loader, op, *buffers, **arguments):
    loader.form.handle({"op": op, **arguments}, [memoryview(each) for each in buffers])
    shown = json.loads(json.dumps(loader.form.content, allow_nan=False))
    messages = [loader.form.refusal, *map(shown.get, ("fault", "notes", "doubts"))]
    assert not re.search(r"[a-z]=|\bew\.|\(\)", str(messages))
    return shown


def press(loader, question, when):
    """Press the button of the cure whose words begin so."""
    (cure,) = (cure for cure in question["cures"] if cure["when"].startswith(when))
    shown = ask(loader, "choose", **cure["choices"])
    assert loader.form.refusal == ""
    return shown


def upload(loader, content, name="answers.csv", kind="answers"):
    if isinstance(content, pd.DataFrame):
        content = content.to_csv().encode()
    for offset in range(0, len(content) or 1, 5000):
        piece = content[offset : offset + 5000]
        shown = ask(loader, "upload", piece, kind=kind, name=name, size=len(content), offset=offset)
    return shown


@pytest.mark.parametrize("name", DATASETS)
def test_every_bundled_set_opens(loader, name):
    assert ask(loader, "pick", name=name)["ready"]
    ask(loader, "open")
    assert loader.form.refusal == ""
    assert loader.study.data.item_names == ew.load_dataset(name).item_names


def test_the_column_in_which_ids_were_found_is_named(loader):
    table = ANSWERS.reset_index(drop=True).rename(lambda row: f"p{row}").rename_axis("id")
    assert upload(loader, table)["foundIds"] == "id"
    assert ask(loader, "choose", person=["id"])["foundIds"] is None
    assert upload(loader, table.to_csv(index=False).encode())["foundIds"] is None


def test_the_assignment_is_decided_by_the_data_or_the_user(loader):
    assert ask(loader, "pick", name="writing_ratings")["linking"] == "one population"
    assert ask(loader, "choose", assignment="groups")["linking"] == "a mean for each set"
    assert loader.data.assignment == "groups"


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
    assert "'S1WantCurse'" in upload(loader, ANSWERS.iloc[:, 1:])["fault"]["text"]
    assert ask(loader, "remove_items")["ready"]


def test_correcting_codes_and_columns(loader):
    assert "'99'" in upload(loader, ANSWERS.mask(np.eye(316, 24) > 0, 99))["fault"]["text"]
    assert [row["code"] for row in ask(loader, "choose", missing=[99])["codes"]] == [0, 1, 2, 99]
    ask(loader, "choose", columns=["S1DoCurse", "S1WantCurse"], reversed=["S1DoCurse"])
    assert loader.data.answers.iloc[0].isna().tolist() == [False, True]
    assert loader.data.answers.iloc[0, 0] == 2 - ANSWERS["S1DoCurse"].iloc[0]
    assert "No column is chosen" in ask(loader, "choose", columns=[])["fault"]["text"]


def test_items_on_scales_of_their_own(loader):
    mixed = ANSWERS.clip(upper=1).assign(S1DoCurse=ANSWERS["S1DoCurse"] + 1)
    assert "different scales" in upload(loader, mixed)["fault"]["text"]
    ask(loader, "choose", scale="own")
    assert_array_equal(loader.data.answers, mixed.assign(S1DoCurse=ANSWERS["S1DoCurse"]))


def test_long_data(loader):
    long = ANSWERS.reset_index().melt("person", var_name="item").set_index("person")
    long["seconds"] = range(len(long))
    shown = upload(loader, long)
    assert (shown["choices"]["item"], shown["choices"]["response"]) == ("item", "value")
    assert shown["variables"] == [["Predictors, which differ by answer", "'seconds'"]]
    long = long.rename(columns={"item": "question"}).drop(columns="seconds")
    assert "Person column: person" in upload(loader, long)["fault"]["cures"][0]["label"]
    ask(loader, "choose", person="person")
    ask(loader, "choose", item="question")
    assert ask(loader, "choose", response="value")["ready"]
    assert loader.data.same_answers(AGGRESSION)


def test_occasions_can_be_put_in_order(loader, tmp_path):
    films = ew.load_dataset("film_moods")
    films = films.select(items=films.item_names[:3])
    upload(loader, films.answers)
    shown = ask(loader, "choose", person="person", facets="occasion")
    assert shown["orders"] == {"occasion": ["before", "after"]}
    ask(loader, "choose", facet_order={"occasion": ["after", "before"]})
    films = films.with_facet_order("occasion", ["after", "before"])
    saved = ew.Study.load(ew.Study(loader.data).save(tmp_path / "a.eirm")).data
    expected, *fits = (
        ew.fit(data, "pcm", dimensions="occasion") for data in (films, loader.data, saved)
    )
    for fit in fits:
        pd.testing.assert_frame_equal(fit.trait_covariance, expected.trait_covariance, atol=1e-5)
    with pytest.raises(ew.InputError, match="each level of 'occasion' once"):
        films.with_facet_order("occasion", ["before"])


def test_each_keyword_of_the_reader_has_a_control():
    assert set(signature(ew.read_responses).parameters) - {"path"} <= LOADER_CONTROLS.keys()


def test_moving_a_code_takes_effect_at_once(loader):
    upload(loader, ANSWERS + 1)
    ask(loader, "choose", order=[3, 2, 1])
    assert_array_equal(loader.data.answers, 2 - ANSWERS)
    assert [row["code"] for row in ask(loader, "choose", scale="found")["codes"]] == [1, 2, 3]
    assert_array_equal(loader.data.answers, ANSWERS)


@pytest.mark.parametrize("scale", ["found", "shared", "own"])
def test_labels_are_scored_only_once_each_has_its_place(loader, scale):
    labels = ["no", "perhaps", "yes"]
    upload(loader, ANSWERS.map(labels.__getitem__)[::-1])
    assert "ready" not in ask(loader, "choose", scale=scale)
    assert "'yes' is not known" in ask(loader, "choose", order=labels[:2])["fault"]["text"]
    ask(loader, "choose", order=labels)
    assert_array_equal(loader.data.answers, ANSWERS[::-1])


def test_a_code_that_nobody_gave(loader):
    upload(loader, ANSWERS.replace(2, 3))
    assert [row["count"] for row in ask(loader, "add_code", text=" 2")["codes"]][2] == 0
    assert_array_equal(loader.data.answers, ANSWERS.replace(2, 3))
    ask(loader, "add_code", text="2.0")
    assert "not in the list" in loader.form.refusal


def test_a_keyed_file_reaches_the_nested_models(loader):
    science = ew.load_dataset("science_assessment").select(items=[f"item{n}" for n in range(2, 7)])
    upload(loader, science.answers.map(lambda option: "ABCDE"[int(option)], "ignore"))
    keys = pd.DataFrame({"key": ["ABCDE"[key] for key in science.keys]}, science.items.index)
    upload(loader, keys, "key.csv", "items")
    ask(loader, "open")
    reasons = {model["name"]: model["unsuitable"] for model in loader.workbench.selector.models}
    assert "untick “Score as right or wrong”" in reasons["nested_2pl"]
    ask(loader, "choose", score=False)
    ask(loader, "open")
    assert loader.study.fit.model == "nested_2pl"
    assert loader.study.fit.deviance == pytest.approx(ew.fit(science, "nested_2pl").deviance)


@pytest.mark.parametrize(("encoding", "name"), [("cp1250", "řeč"), ("gbk", "阅读")])
def test_the_assumed_encoding_is_shown_and_can_be_changed(loader, encoding, name):
    answers = ANSWERS.iloc[:, :4].set_axis([f"{name}{n}" for n in range(4)], axis=1)
    file = upload(loader, answers.to_csv().encode(encoding))["files"]["answers"]
    assert "1252" in file["assumed"]
    assert name.encode(encoding).decode("cp1252") in file["encoded"]
    assert "assumed" not in ask(loader, "choose", encoding=encoding)["files"]["answers"]
    items = pd.DataFrame({"kind": [0, 0, 1, 1]}, answers.columns.rename("item"))
    assert "fault" in upload(loader, items.to_csv().encode(encoding), "items.csv", "items")
    ask(loader, "choose", items_encoding=encoding)
    assert loader.data.item_names == tuple(answers.columns)


def test_rows_that_are_nobodys(loader):
    table = ANSWERS.rename("p{}".format)
    shown = upload(loader, pd.concat([table.min().to_frame("Practice").T, table]).rename_axis("ID"))
    press(loader, shown["fault"], "If so")
    assert_array_equal(loader.data.answers, ANSWERS)
    ask(loader, "skip_rows", text="2, 5 - 3")
    assert_array_equal(loader.data.answers, ANSWERS[3:])
    for text in ("two", "2 and 3", "999"):
        ask(loader, "skip_rows", text=text)
        assert loader.form.refusal
    ask(loader, "skip_rows", text="None")
    assert loader.data.n_persons == 317
    ask(loader, "choose", header=False)
    assert loader.form.content["preview"]["numbers"][0] == 1


def test_ids_that_start_again(loader):
    table = ANSWERS.assign(id=np.arange(316) % 158, country=np.repeat(["NL", "BE"], 158))
    upload(loader, table.join(AGGRESSION.persons).set_index(["id", "country"]))
    press(loader, ask(loader, "choose", person=["id"])["fault"], "If the IDs start again")
    assert (loader.data.n_persons, loader.data.facet_names) == (316, ())


def test_doubtful_person_variables(loader):
    ages = np.where(np.arange(316) == 5, "-", (18 + np.arange(316) % 40).astype(str))
    shown = upload(loader, ANSWERS.assign(age=ages))
    shown = press(loader, shown["doubts"][0], "If that means no value")
    assert (shown["doubts"], shown["marked"][0]["text"]) == ([], "No value: - in age")
    assert loader.data.persons["age"].iloc[4:7].fillna(0).tolist() == [22, 0, 24]
    assert ask(loader, "choose", person_missing={})["doubts"]


def test_codes_that_are_missing_in_some_items_only(loader):
    upload(loader, ANSWERS.mask(np.eye(316, 24) > 0, 9))
    ask(loader, "choose", missing=[9])
    ask(loader, "choose", missing={"S1DoCurse": [9, 2]})
    expected = ANSWERS.mask(np.eye(316, 24) > 0).replace({"S1DoCurse": {2: np.nan}})
    assert_array_equal(loader.data.answers, expected)


def test_two_sheets_of_one_workbook(loader):
    book = BytesIO()
    with pd.ExcelWriter(book, engine="openpyxl") as writer:
        AGGRESSION.items.to_excel(writer, sheet_name="Q")
        ANSWERS.to_excel(writer, sheet_name="Answers")
    upload(loader, book.getvalue(), "both.xlsx")
    ask(loader, "choose", sheet="Answers")
    ask(loader, "choose", items_sheet="Q")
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
