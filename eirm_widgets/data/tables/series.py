"""Names that are numbered in a series, as items usually are."""

import re
from collections import Counter, defaultdict
from functools import lru_cache

_NUMBER = re.compile(r"\d+")


@lru_cache(maxsize=16)
def series_of(names: tuple[str, ...]) -> dict[str, str]:
    """For each name in a series, the series: `q#` for q1, Q2 and `Q3 time pressure`."""
    patterns = {name: _pattern(name) for name in names if not name.startswith("Unnamed: ")}
    letters = [name for name in names if len(name) == 1 and name.isascii() and name.isalpha()]
    patterns.update(dict.fromkeys(letters if len(letters) > 2 else [], "letter #"))
    counts = Counter(patterns.values())
    series = {name: each for name, each in patterns.items() if counts[each] > 1 and "#" in each}
    taken = {(each, _numbers(name)) for name, each in series.items()}
    # Words may follow the number, if the number is new to the series.
    starts = defaultdict(list)
    for name in patterns.keys() - series.keys():
        for number in _NUMBER.finditer(name):
            start = name[: number.end()]
            starts[_pattern(start)].append((name, _numbers(start)))
    known = set(series.values())
    for pattern in sorted(starts, key=len, reverse=True):
        new = [(name, at) for name, at in starts[pattern] if (pattern, at) not in taken]
        if pattern in known or len({at for _, at in new}) > 1:
            series = {name: pattern for name, _ in new} | series
    return series


def stem_of(name: str) -> str | None:
    """What stands before a name's only number, which S1Want and S3Do have in common."""
    before, *after = _NUMBER.split(name.casefold().strip())
    return before if len(after) == 1 else None


def _pattern(name: str) -> str:
    return _NUMBER.sub("#", name.casefold().strip())


def _numbers(name: str) -> tuple[str, ...]:
    return tuple(_NUMBER.findall(name))
