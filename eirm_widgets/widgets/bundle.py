"""Packs a widget's ES modules and style sheets into the single module that anywidget takes."""

import json
import re
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
CONNECTION = "shared/connection.js"
RELATIVE_IMPORT = re.compile(r'^(import\s[^"]*)"(\.[^"]+)";$', re.MULTILINE)


def bundle(entry: str) -> str:
    """A widget's `_esm`, from the path of its script in this folder: "controls/editor.js".

    The files stay separate modules, which `shared/link.js` hands to the browser.
    """
    sources: dict[str, str] = {}

    def add(path: Path) -> str:
        name = path.resolve().relative_to(FOLDER).as_posix()
        if name not in sources:
            sources[name] = RELATIVE_IMPORT.sub(
                lambda match: f'{match[1]}"eirm:{add(path.parent / match[2])}";',
                path.read_text(encoding="utf-8"),
            )
        return name

    add(FOLDER / CONNECTION)
    add(FOLDER / entry)
    link = (FOLDER / "shared/link.js").read_text(encoding="utf-8")
    return f"{link}\nexport default link({json.dumps(sources)}, {json.dumps(entry)});\n"
