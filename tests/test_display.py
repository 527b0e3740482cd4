import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from eirm_widgets import display
from eirm_widgets.course.answers import read_number
from eirm_widgets.errors import InputError

RESULTS = """
import eirm_widgets as ew
data = ew.load_dataset("verbal_aggression")
fit = ew.fit(data, "lpcm", "mode + behavior", dif="gender:mode")
plain = ew.fit(data, "lpcm", "mode")
for result in (
    data, fit, fit.notes, ew.compare(fit, plain), ew.dif_table(fit), ew.cross_validate(plain),
    "−1.5 χ² δ₂ Łódź é",
):
    print(result)
"""


def run(encoding, *arguments):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONIOENCODING": encoding},
        capture_output=True,
        encoding=encoding.partition(":")[0],
    )


@pytest.mark.parametrize(
    ("p", "cell", "words"),
    [
        (0.00099, "< .001", "p < .001"),
        (0.001, ".001", "p = .001"),
        (0.0234, ".023", "p = .023"),
        (1, "1.000", "p = 1.000"),
    ],
)
def test_p_is_written_in_apa_style(p, cell, words):
    assert (display.format_p(p), display.state_p(p)) == (cell, words)
    assert display.format_p(np.nan) == ""


def test_parts_display_alike_in_a_terminal_and_a_notebook():
    table = pd.DataFrame({"<i>": ["a&b", "c"], "x": [0.12345, np.nan]})
    parts = ["Title", "<script>", display.Caution("Beware"), "", display.Heading("More"), table]
    lines = [line.strip() for line in display.as_text(parts).splitlines()]
    assert lines == ["Title", "<script>", "Beware", "", "More", "<i>     x", "a&b 0.123", "c"]
    html = display.as_html(parts)
    for shown in (
        "<b>Title</b>",
        ">&lt;script&gt;</p>",
        "<b>⚠ Beware</b>",
        "<b>More</b>",
        "0.123<",
    ):
        assert shown in html
    assert "<i>" not in html and "NaN" not in html
    assert html.count("<p ") == 4


def test_results_print_readably_in_cp1252():
    done = run("cp1252", "-c", RESULTS)
    assert done.returncode == 0, done.stderr
    assert "Variance of theta" in done.stdout
    *results, signs = done.stdout.splitlines()
    assert signs == r"-1.5 chi² delta2 \u0141ód\u017a é"
    assert not {"?", "\\"} & set("".join(results))


@pytest.mark.parametrize(
    ("encoding", "shown"),
    [
        ("utf-8", "−1 × σ²…"),
        ("ascii", "-1 x sigma^2..."),
        ("cp1250", "-1 × sigma^2…"),
        ("ascii:replace", "?1 ? ???"),
    ],
)
def test_only_what_an_encoding_lacks_is_spelled_out(encoding, shown):
    assert run(encoding, "-c", "import eirm_widgets; print('−1 × σ²…')").stdout == f"{shown}\n"


def test_a_script_that_the_release_exported_runs_in_cp1252():
    done = run("cp1252", Path(__file__).parent / "release/manual/exported_script.py")
    assert done.returncode == 0, done.stderr
    assert "Variance of theta" in done.stdout and "Likelihood-ratio tests" in done.stdout


def test_the_command_names_any_folder_in_cp1252(tmp_path):
    command = "import sys; from eirm_widgets.cli import main; sys.exit(main())"
    done = run("cp1252", "-c", command, "lessons", tmp_path / "θ−课", "--no-launch")
    assert done.returncode == 0, done.stderr
    assert r"theta-\u8bfe" in done.stdout
    refused = run("cp1252", "-c", command, "mark", tmp_path / "σ−")
    assert refused.returncode == 1 and "sigma-" in refused.stderr


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("82%", 0.82), ("82,5 %", 0.825), ("- 1.92", -1.92), ("− 1 / 4", -0.25), ("–2", -2),
        ("12 846,3", 12846.3), ("1.920", 1.92), ("1E-3", 0.001),
    ],
)  # fmt: skip
def test_answers_are_read_as_people_type_them(text, number):
    assert read_number(text) == number


@pytest.mark.parametrize(
    "text", ["%", "1/2%", "true", "1 - 2", "1 1/2", "--1", "1/1e999", "-1,920"]
)
def test_other_answers_are_refused(text):
    with pytest.raises(InputError):
        read_number(text)
