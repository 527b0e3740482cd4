"""Values to match: Kim & Wilson (2020), and TAM 4.3, mirt 1.46 and lme4 run to tight tolerances."""

import json
from pathlib import Path

import pytest

import eirm_widgets as ew

PAPER = json.loads((Path(__file__).parent / "paper.json").read_text())
PEERS = json.loads((Path(__file__).parent / "peers.json").read_text())
#: Models with several variances, from a plain likelihood on a fine grid and from glmmTMB.
EXTENDED = json.loads((Path(__file__).parent / "extended.json").read_text())
#: Item parameters as a textbook chapter on polytomous items prints them, from mirt's defaults.
CHAPTER = json.loads((Path(__file__).parent / "chapter.json").read_text())
CHAPTER_DATA = Path(__file__).parents[3] / "shared" / "chapter"


def dataset(name):
    """A bundled set, or one of the chapter's, which may not be redistributed."""
    if name not in ("self_esteem", "multiple_choice"):
        return ew.load_dataset(name)
    if not CHAPTER_DATA.exists():
        pytest.skip("the chapter's data are not distributed with the project")
    return ew.read_responses(CHAPTER_DATA / f"{name}.csv", CHAPTER_DATA / f"{name}_items.csv")
