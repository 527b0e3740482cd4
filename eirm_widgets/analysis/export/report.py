"""The report: one HTML file, which runs nothing and fetches nothing."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from importlib.resources import files

from eirm_widgets.analysis.export import prose
from eirm_widgets.analysis.export.figures import draw, figure_names, first_items, render
from eirm_widgets.analysis.export.printing import Table, markup_text
from eirm_widgets.analysis.export.recipe import Analysis
from eirm_widgets.analysis.export.tables import called, main_tables

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
#: Each section's tables, and then its figures.
_SECTIONS = {
    "Comparison": (["comparison", "tests"], ["agreement"]),
    "Effects": (["effects"], ["effects"]),
    "Items": (["steps", "parameters"], ["steps", "curves", "information"]),
    "Item table": (["q_matrix"], []),
}
_CAPTIONS = {
    "agreement": "The difficulties that the effects construct, against those estimated freely, "
    "with the latter's 95% intervals. Points on the line agree.",
    "effects": "The effects, with 95% intervals.",
    "steps": "The difficulty of each item's steps.",
    "curves": "The probability of each category.",
    "information": "The information about θ in one answer to every item.",
}


def report(analysis: Analysis) -> str:
    fit, data = analysis.fit, analysis.data
    name = called(fit)
    title = markup_text(name[0].upper() + name[1:])
    size = (
        f"{fit.n_persons:,} {'simulated ' * data.simulated}persons × {len(data.item_names):,} items"
    )
    warnings = [*["These answers are simulated."] * data.simulated, *fit.notes]
    body = [
        f"<h1>{title}</h1>",
        _paragraph(" · ".join(filter(None, [fit.formula, size])), "subtitle"),
        *(_paragraph(warning, "warning") for warning in warnings),
        "<h2>Methods</h2>",
        _paragraph(prose.methods(analysis)),
        *_results(analysis),
    ]
    style = (files("eirm_widgets.analysis.export") / "report.css").read_text(encoding="utf-8")
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body>\n<main>",
            *body,
            "</main>\n</body>\n</html>\n",
        ]
    )


def _results(analysis: Analysis) -> Iterator[str]:
    yield "<h2>Results</h2>"
    yield _paragraph(prose.findings(analysis))
    yield "<h2>Caveats</h2>\n<ul>"
    yield from (f"<li>{markup_text(caveat)}</li>" for caveat in prose.caveats(analysis))
    yield "</ul>"
    tables, figures = main_tables(analysis), figure_names(analysis.fit)
    for heading, (own_tables, own_figures) in _SECTIONS.items():
        parts = [_table(tables[name]) for name in own_tables if name in tables]
        parts += [_figure(analysis, name) for name in own_figures if name in figures]
        if parts:
            yield "\n".join([f"<h2>{heading}</h2>", *parts])


def _paragraph(text: str, kind: str = "plain") -> str:
    return f'<p class="{kind}">{markup_text(text)}</p>'


def _table(table: Table) -> str:
    def row(cells: Iterable[str], tag: str) -> str:
        kinds = (' class="number"' if numeric else "" for numeric in table.numeric)
        pairs = zip(cells, kinds, strict=True)
        return "".join(
            ["<tr>", *(f"<{tag}{k}>{markup_text(c)}</{tag}>" for c, k in pairs), "</tr>"]
        )

    rows = "\n".join(row(cells, "td") for cells in table.printed.to_numpy())
    return (
        f'<div class="scroll"><table><caption>{markup_text(table.caption)}</caption>\n'
        f"<thead>{row(table.printed.columns, 'th')}</thead>\n<tbody>{rows}</tbody></table></div>"
        + (_paragraph(table.note, "note") if table.note else "")
    )


def _figure(analysis: Analysis, name: str) -> str:
    items, caption = first_items(analysis, name), _CAPTIONS[name]
    if name == "curves":
        caption += " Points are the shares observed in groups of persons."
    if name in ("curves", "information") and analysis.fit.shifts.terms:
        caption += " No DIF shift or severity is added."
    if items is not None and len(items) < len(analysis.data.item_names):
        caption += f" Only the first {len(items)} items are shown."
    # As an image, nothing in the SVG can run or clash with the page.
    image = b64encode(render(draw(analysis, name, items), "svg")).decode()
    return (
        f'<figure><img alt="{markup_text(caption)}" src="data:image/svg+xml;base64,{image}">'
        f"<figcaption>{markup_text(caption)}</figcaption></figure>"
    )
