#!/usr/bin/env bash
# Fails if a version that an installer would pick has no wheel for some platform. Needs uv.
set -euo pipefail
cd "$(dirname "$0")/.."

for platform in {x86_64,aarch64}-apple-darwin x86_64-pc-windows-msvc x86_64-unknown-linux-gnu; do
  for python in 3.11 3.13; do
    echo "$platform, Python $python"
    target=(--quiet --python-platform "$platform" --python-version "$python")
    uv pip compile "${target[@]}" pyproject.toml |
      uv pip compile "${target[@]}" --only-binary :all: - >/dev/null
  done
done
