import re

from eirm_widgets.widgets.bundle import FOLDER, bundle


def test_every_script_and_sheet_reaches_a_widget():
    python = "".join(path.read_text(encoding="utf-8") for path in FOLDER.rglob("*.py"))
    packed = "".join(map(bundle, re.findall(r'_esm = bundle\("(.+)"\)', python)))
    files = [path for path in FOLDER.rglob("*") if path.suffix in (".js", ".css")]
    names = [path.relative_to(FOLDER).as_posix() for path in files]
    assert [name for name in names if f'"{name}": ' not in packed] == ["shared/link.js"]
    # The browser could not follow an import that is still relative.
    assert not re.findall(r'(?:from|import)[ (]\\"\.[^"]*', packed)
