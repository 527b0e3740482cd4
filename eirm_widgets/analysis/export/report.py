"""The report: one HTML file, which runs nothing and fetches nothing."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from eirm_widgets.analysis.export import prose
from eirm_widgets.analysis.export.analysis import Analysis
from eirm_widgets.analysis.export.figures import draw, figure_names, first_items, render
from eirm_widgets.analysis.export.printing import printable
from eirm_widgets.analysis.export.tables import called, main_tables
from eirm_widgets.analysis.study.other_items import effects_with_other_items, has_other_items

_TEMPLATES = Environment(
    loader=PackageLoader("eirm_widgets.analysis.export", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
#: Each section's tables, and then its figures.
_SECTIONS = {
    "Comparison": (["comparison", "tests"], ["agreement"]),
    "Effects": (["effects", "variances"], ["effects"]),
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
    size = (
        f"{fit.n_persons:,} {'simulated ' * data.simulated}persons × {len(data.item_names):,} items"
    )
    tables, figures = main_tables(analysis), figure_names(fit)
    sections = [
        (
            heading,
            [tables[each] for each in its_tables if each in tables],
            [_figure(analysis, each) for each in its_figures if each in figures],
        )
        for heading, (its_tables, its_figures) in _SECTIONS.items()
    ]
    page = _TEMPLATES.get_template("report.html.jinja").render(
        title=name[0].upper() + name[1:],
        subtitle=" · ".join(filter(None, [fit.formula, size])),
        warnings=[*["These answers are simulated."] * data.simulated, *fit.notes],
        methods=prose.methods(analysis),
        findings=prose.findings(analysis),
        caveats=prose.caveats(analysis),
        sections=sections,
    )
    return printable(page)


def _figure(analysis: Analysis, name: str) -> tuple[str, str]:
    """Its caption, and its SVG in Base64."""
    items, caption = first_items(analysis, name), _CAPTIONS[name]
    if name == "effects" and has_other_items(effects_with_other_items(analysis.fit)):
        caption += " The dark ones hold for these items, and the pale ones for others like them."
    if name == "curves":
        caption += " Points are the shares observed in groups of persons."
    if name in ("curves", "information") and analysis.fit.shifts.terms:
        caption += " No DIF shift or severity is added."
    if items is not None and len(items) < len(analysis.data.item_names):
        caption += f" Only the first {len(items)} items are shown."
    return caption, b64encode(render(draw(analysis, name, items), "svg")).decode()
