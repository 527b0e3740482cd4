"""One Python file that repeats an analysis and needs no other file."""

from importlib.metadata import version

import pandas as pd

from eirm_widgets.analysis.export import script
from eirm_widgets.analysis.export.literals import literal
from eirm_widgets.analysis.export.person_script import vouching
from eirm_widgets.analysis.export.recipe import Analysis
from eirm_widgets.analysis.export.tables import shows_effects
from eirm_widgets.analysis.study.spec_names import names_in
from eirm_widgets.data.datasets import load_dataset
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.results.fitted import Fit


def program(analysis: Analysis) -> str:
    """Source that leaves `data`, `fit` and `comparison` behind, and prints the last two."""
    data, comparison = analysis.data, analysis.comparison
    variables = _person_variables(comparison.fits)
    if data.source is None:
        origin, blocks = data, _rebuilding(data, variables)
    else:
        origin, blocks = load_dataset(data.source), [[script.loading(data.source)]]
    if data.simulated:
        blocks[0].insert(0, script.SIMULATED)
    if (baseline := analysis.baseline) is not None:
        used = _person_variables((baseline,))
        blocks.append(script.fitting("baseline", origin, baseline.data, baseline.spec, used))
    if edits := script.editing(origin, data, variables):
        blocks.append([*edits, "data = edited"])

    calls = []
    for name, each in zip(comparison.names, comparison.fits, strict=True):
        call = f"ew.fit(data, {script.arguments(each.spec)})"
        call = (
            "fit" if name == analysis.name else "baseline" if name not in analysis.rivals else call
        )
        calls.append(f"    {literal(name)}: {call},")
    effects = ["print(fit.effects.to_string())"] if shows_effects(analysis.fit) else []
    blocks += [
        [f"fit = ew.fit(data, {script.arguments(analysis.fit.spec)})"],
        ["fits = {", *calls, "}", "comparison = ew.compare(*fits.values(), names=list(fits))"],
        ["print(fit)", *effects, "print(comparison)"],
    ]
    opening = (
        f"# Written by eirm-widgets {version('eirm-widgets')}, which found a deviance of "
        f"{analysis.fit.deviance:.2f} for `fit`.\n"
    )
    if data.source is None:
        opening += "# It holds each person's answers, so share it only as you would the data.\n"
    return opening + script.with_imports(blocks)


def _person_variables(fits: tuple[Fit, ...]) -> list[str]:
    return sorted({name for fit in fits for name in names_in(fit.spec) if name in fit.data.persons})


def _rebuilding(data: Responses, variables: list[str]) -> list[list[str]]:
    """Lines that make `data`, without the persons' IDs or the variables that no model uses."""
    names, coded = data.item_names, data.coded
    scores = {
        name: " ".join(map(str, column.tolist()))
        for name, column in zip(names, coded.scores.T, strict=True)
    }
    categories = literal(dict(zip(names, coded.codes, strict=True)))
    if len(set(coded.codes)) == 1:
        categories = f"dict.fromkeys(scores, {literal(coded.codes[0])})"
    lines = [
        f"categories = {categories}",
        "answers = pd.DataFrame({",
        "    item: pd.Categorical.from_codes(list(map(int, text.split())), categories[item])",
        "    for item, text in scores.items()",
        "})",
    ]
    given = ["answers", "items"]
    if data.facet_names:
        rows = pd.DataFrame({name: data.facet_values(name) for name in data.facet_names})
        rows.insert(0, data.answers.index.names[0], data.person_of_row)
        lines.append(f"answers.index = pd.MultiIndex.from_frame({literal(rows)})")
    lines.append(f"items = {literal(data.items)}")
    if variables:
        lines.append(f"persons = {literal(data.persons.filter(variables).reset_index(drop=True))}")
        given += ["persons", *vouching(data, variables)]
    given += ["categories=categories", "columns=list(scores)", *["simulated=True"] * data.simulated]
    return [
        [
            "# By item, each person's score from 0, or -1 for no answer.",
            f"scores = {literal(scores)}",
        ],
        [*lines, f"data = ew.Responses({', '.join(given)})"],
    ]
