"""A paste gives what its clean form gives, or is refused with the cause."""

import numpy as np
import pandas as pd
import pytest

import eirm_widgets as ew
from eirm_widgets.analysis.edits import QMatrix
from eirm_widgets.analysis.qmatrix.pasting import describe_paste, paste
from eirm_widgets.models.design.formula import parse_formula

ITEMS = pd.DataFrame(
    {
        "carry": [0, 0, 1],
        "borrow_one": [0, 0, 0],
        "form": pd.Categorical(["Open", "Closed", "Open"], ["Open", "Closed"]),
        "words": [3, 5, 9],
        "digits": [2, 4, 6],
        "text": ["A?", "B?", "C?"],
    },
    index=pd.Index(["a", "b", "c"], name="item"),
)
Q = QMatrix(ITEMS, parse_formula("carry + form"))
NUMBERED = QMatrix(ITEMS.set_axis(pd.Index(["1", "2", "3"], name="item")), Q.formula)


def pasted(text, at="a carry", q=Q):
    item, name = at.split()
    return paste(q, text, item, q.properties[q.properties.index(name) :])


def changes(q):
    columns = {name: q.items[name].tolist() for name in q.items}
    return {name: new for name, new in columns.items() if new != list(ITEMS.get(name, []))}


@pytest.mark.parametrize(
    ("text", "at", "expected"),
    [
        (
            "Open\t7\r\nClosed\t1,5\r\n",
            "b form",
            {"form": "Open Open Closed", "words": [3, 7, 1.5]},
        ),
        ("closed\n OPEN\nopen", "a form", {"form": "Closed Open Open"}),
        ("\n1\n0\n", "a carry", {"carry": [0, 1, 0]}),
        ("\t\n\t1\n1\t\n", "a carry", {"borrow_one": [0, 1, 0]}),
        ("\t1\n1\t0\n", "a carry", {"carry": [0, 1, 1], "borrow_one": [1, 0, 0]}),
        ("1\n1\n1\n\n\n", "a carry", {"carry": [1, 1, 1]}),
        ("TRUE\nFALSE\nFALSE", "a carry", {"carry": [1, 0, 0]}),
        ("FORM\nclosed\nclosed", "a carry", {"form": "Closed Closed Open"}),
        ("\nBorrow One\n1\n0\n1\n", "c words", {"borrow_one": [1, 0, 1]}),
        ("0,1\n1,0", "a carry", {"carry": [0, 1, 1], "borrow_one": [1, 0, 0]}),
        ("0,1", "a carry", {"borrow_one": [1, 0, 0]}),
        ("0 1\n1 0", "a carry", {"carry": [0, 1, 1], "borrow_one": [1, 0, 0]}),
        ("1, 0, closed", "a carry", {"carry": [1, 0, 1], "form": "Closed Closed Open"}),
        ("1,5;2\n0,1;7", "a words", {"words": [1.5, 0.1, 9], "digits": [2, 7, 6]}),
        ("0,1\n1,5", "a digits", {"digits": [0.1, 1.5, 6]}),
        ("0,5\n1", "a carry", {"carry": [0.5, 1, 1]}),
        ("words\n1,5\n2,5", "a carry", {"words": [1.5, 2.5, 9]}),
        ("long, open", "a form", {"form": ["long, open", "Closed", "Open"]}),
        ("half open\nhalf shut", "a form", {"form": ["half open", "half shut", "Open"]}),
        ("C\t0\n\nA\t1", "b carry", {"carry": [1, 0, 0]}),
        ("c,0\na,1", "b carry", {"carry": [1, 0, 0]}),
        ("words\tItem\n1\tc", "a carry", {"words": [3, 5, 1]}),
        ("new\n0\n0\n1", "b words", {"new": [0, 0, 1]}),
        ("new\n\n1\n\n", "a carry", {"new": [0, 1, 0]}),
        ("x,y\n0,1\n1,0\n1,1", "a carry", {"x": [0, 1, 1], "y": [1, 0, 1]}),
        (
            '\twords\tsize\ttext\nc\t1\t"very\tbig"\tx\na\t2\tsmall\tx\nb\t3\tsmall\tx\n',
            "c words",
            {"words": [2, 3, 1], "size": ["small", "small", "very\tbig"]},
        ),
    ],
)
def test_cells_land_where_they_were_meant_to(text, at, expected):
    expected = {
        name: new.split() if isinstance(new, str) else new for name, new in expected.items()
    }
    assert changes(pasted(text, at)) == expected


@pytest.mark.parametrize(
    ("text", "at", "cause"),
    [
        ("\n\t\n", "a carry", "nothing"),
        ("form", "a form", "only names"),
        ("a\nb\nc", "a form", "only names"),
        ("1\n1\n1", "b carry", "room for 2"),
        ("Open\nOpen\nOpen\nOpen", "a form", "room for 3"),
        ("a\t1\nz\t1", "a carry", "'z'"),
        ("z\t1\na\t1", "a carry", "'z'"),
        ("a\t1\nA\t0", "a carry", "repeat the item 'a'"),
        ("form\tFORM\nOpen\tOpen", "a carry", "repeat the property 'form'"),
        ("item\tnew\na\t1", "a carry", "'b', 'c'"),
        ("item\t\tcarry\na\t1\t1", "a carry", "no heading"),
        ("Open\t4\nOpen\tmany", "a form", "many"),
        ("\nOpen\nClosed", "a form", "'form' is empty for 'a'"),
        ("1\n1\n\n", "a carry", "'carry' is empty for 'c'"),
        ("new\n0\n\n1", "a carry", "'new' is empty for 'b'"),
        ("new\n3\n-\n1", "a carry", "'b' has '-'"),
        ("new\nyes\nYes\nno", "a carry", "'yes' and 'Yes'"),
        ("Format\nClosed\nOpen", "a form", "neither a property nor a level"),
        ("3,1\n5,2", "a words", "one number or 2 cells"),
        ('"Open\nClosed', "a form", "quotation mark"),
    ],
)
def test_refusals_name_the_cause(text, at, cause):
    with pytest.raises(ew.InputError, match=cause):
        pasted(text, at)


def test_items_named_by_numbers_need_a_heading_that_says_so():
    for corner in ("Item", ""):
        by_name = pasted(f"{corner}\twords\n3\t1\n1\t2", "1 carry", NUMBERED)
        assert changes(by_name) == {"words": [2, 5, 1]}
    bare = pasted("3\t1\n1\t2", "1 words", NUMBERED)
    assert changes(bare) == {"words": [3, 1, 9], "digits": [1, 2, 6]}
    with pytest.raises(ew.InputError, match="head it 'item'"):
        pasted("Question\twords\n3\t1\n1\t2\n2\t2", "1 carry", NUMBERED)


@pytest.mark.parametrize("seed", range(40))
def test_a_table_is_read_alike_however_it_is_written(seed):
    random = np.random.default_rng(seed)
    wanted = pd.DataFrame(
        {
            "carry": random.integers(2, size=3),
            "form": random.choice(["Open", "Closed"], 3),
            "words": random.integers(40, size=3) / 4,
        },
        index=ITEMS.index,
    )
    shuffled = wanted.iloc[random.permutation(3), random.permutation(3)]
    separator, decimal = random.choice(["\t.", "\t,", ";,", ",."])
    text = shuffled.to_csv(
        sep=separator,
        decimal=decimal,
        index_label=str(random.choice(["", "item", "Question"])),
        lineterminator=str(random.choice(["\n", "\r\n", "\n\n"])),
    )
    text = random.choice(["", "\n", "My Q-matrix\n\n"]) + text
    text = random.choice([str, str.upper, str.lower])(text)
    assert changes(pasted(text, "c words")) == changes(QMatrix(wanted, Q.formula))


def test_a_paste_says_what_it_changed():
    after = pasted("item\tcarry\tform\tnew\na\t0\tOpen\t1\nb\t2\tEssay\t0\nc\t1\tclosed\t0")
    assert describe_paste(Q, after) == (
        "Changed 3 cells: 'carry', 'form' of 'b', 'c'. 'carry' now holds other numbers than 0 and "
        "1. Added the level 'Essay' to 'form'. Added the property 'new'."
    )
    assert ("new",) in after.formula.terms
    assert "Nothing changed" in describe_paste(Q, pasted("0\n0\n1"))
