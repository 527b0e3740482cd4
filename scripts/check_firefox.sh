#!/usr/bin/env bash
# Runs the browser tests, or those that are named, in Firefox. It needs uv on PATH, and
# firefox-esr or the program that EIRM_FIREFOX names.
set -euo pipefail
cd "$(dirname "$0")/.."
export EIRM_FIREFOX=${EIRM_FIREFOX:-firefox-esr}
"$EIRM_FIREFOX" --version # Without a browser the tests would be skipped.
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
uv venv --quiet "$place"
source "$place/bin/activate"
# Later releases of Playwright send a command that Firefox 153 does not know.
uv pip install --quiet --editable '.[test]' 'playwright==1.64.*' pytest-timeout
[ $# -gt 0 ] || set -- tests/browser
pytest --timeout 600 "$@"
