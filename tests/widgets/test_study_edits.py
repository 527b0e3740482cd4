import pandas as pd
import pytest

import eirm_widgets as ew
from eirm_widgets.analysis import edits
from eirm_widgets.models.design.formula import parse_formula


@pytest.fixture
def q():
    items = pd.DataFrame(
        {
            "carry": [0, 1, 1],
            "form": pd.Categorical(["open", "closed", "open"], ["open", "closed"]),
            "words": [3, 5, 9],
            "text": ["A?", "B?", "C?"],
        },
        index=pd.Index(["a", "b", "c"], name="item"),
    )
    untouched = items.copy()
    yield edits.QMatrix(items, parse_formula("carry + form + carry:form"))
    pd.testing.assert_frame_equal(items, untouched)


def test_cells(q):
    assert edits.flip_cell(q, "a", "carry").items["carry"].tolist() == [1, 1, 1]
    assert edits.flip_cell(q, "b", "carry").items["carry"].tolist() == [0, 0, 1]
    assert edits.set_cell(q, "a", "words", " −2,5 ").items["words"].tolist() == [-2.5, 5, 9]
    form = edits.set_cell(q, "c", "form", "essay").items["form"]
    assert form.tolist() == ["open", "closed", "essay"]
    assert form.cat.categories.tolist() == ["open", "closed", "essay"]


def test_a_new_property_joins_the_model_when_it_first_varies(q):
    added = edits.add_property(q, " size ", ["small", " large", "", "small"])
    assert added.items["size"].cat.categories.tolist() == ["small", "large"]
    assert added.formula == q.formula
    assert ("size",) in edits.set_cell(added, "a", "size", "large").formula.terms
    assert edits.set_cell(q, "a", "words", 4).formula == q.formula


def test_the_formula_follows_renaming_and_removal(q):
    renamed = edits.rename_property(q, "form", "kind")
    assert renamed.properties == ["carry", "kind", "words"]
    assert str(renamed.formula) == "carry + kind + carry:kind"
    removed = edits.remove_property(q, "carry")
    assert (removed.properties, str(removed.formula)) == (["form", "words"], "form")


def test_an_interaction_brings_its_main_effects_and_is_added_once(q):
    crossed = edits.add_interaction(q, ["words", "step"])
    assert str(crossed.formula) == "carry + form + words + carry:form + words:step"
    assert edits.add_interaction(q, ["form", "carry"]).formula == q.formula
    assert str(edits.set_term(q, ["form", "carry"], False).formula) == "carry + form"


def test_recoding(q):
    form = edits.set_reference(q, "form", "closed").items["form"]
    assert form.cat.categories.tolist() == ["closed", "open"]
    assert form.tolist() == q.items["form"].tolist()
    levels = edits.make_categorical(edits.set_cell(q, "a", "words", 10), "words")
    assert levels.items["words"].cat.categories.tolist() == ["5", "9", "10"]
    assert edits.make_numeric(levels, "words").items["words"].tolist() == [10, 5, 9]


@pytest.mark.parametrize(
    ("edit", "arguments", "named"),
    [
        (edits.set_cell, ("a", "words", "many"), "many"),
        (edits.set_cell, ("a", "words", "inf"), "inf"),
        (edits.set_cell, ("a", "words", "1,200"), "1,2000 for decimals, or 1200"),
        (edits.set_cell, ("a", "words", "1e999"), "1e999"),
        (edits.set_cell, ("a", "form", " "), "empty"),
        (edits.set_cell, ("z", "words", 1), "'z'"),
        (edits.set_cell, ("a", "text", "x"), "no property 'text'"),
        (edits.flip_cell, ("a", "words"), "not 0 or 1"),
        (edits.add_property, ("form",), "already"),
        (edits.add_property, ("step",), "reserved"),
        (edits.add_property, ("size", [" "]), "no levels"),
        (edits.rename_property, ("form", ""), "needs a name"),
        (edits.add_interaction, (["form", "form"],), "two different"),
        (edits.set_reference, ("form", "essay"), "essay"),
        (edits.set_reference, ("words", "3"), "categorical"),
        (edits.make_numeric, ("form",), "open"),
    ],
)
def test_refusals_name_the_cause(q, edit, arguments, named):
    with pytest.raises(ew.InputError, match=named):
        edit(q, *arguments)


def test_a_level_is_known_in_any_case_unless_that_is_ambiguous(q):
    assert edits.set_cell(q, "b", "form", "OPEN").items["form"].tolist() == ["open"] * 3
    genes = edits.add_property(q, "gene", ["AA", "Aa"])
    assert edits.set_cell(genes, "b", "gene", "Aa").items["gene"].tolist() == ["AA", "Aa", "AA"]
    with pytest.raises(ew.InputError, match="any of 'AA', 'Aa'"):
        edits.set_cell(genes, "b", "gene", "aa")
    counts = edits.make_categorical(q, "words")
    assert edits.set_cell(counts, "a", "words", 5.0).items["words"].tolist() == ["5", "5", "9"]
