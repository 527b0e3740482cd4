"""The order in time of occasions whose names tell it, such as "before" and "after"."""

import re
from collections.abc import Iterable

_STAGES = [
    re.compile(rf"(?<![a-z])({words})(test|treatment|intervention)?(?![a-z])")
    for words in (
        "baseline|before|pre|start|initial",
        "during|mid|midline|interim",
        "after|post|end|endline|final",
        "follow.?up|delayed|retention",
    )
]
_COUNTED = re.compile(r"(?<![a-z])(t|time|wave|visit|session|day|week|month|year)s?(?![a-z])")
# A hyphen that follows a word or a number only joins them.
_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)?")


def order_in_time(levels: Iterable[object]) -> list[int] | None:
    """The positions of the levels from first to last, if every name has a clear place."""
    places, patterns, n_early = [], dict[int, str](), 0
    for level in levels:
        name = level.casefold() if isinstance(level, str) else ""
        stages = [stage for stage, words in enumerate(_STAGES) if words.search(name)]
        numbers = tuple(map(float, _NUMBER.findall(name)))
        is_counted = bool(numbers and _COUNTED.search(name))
        if not (stages or is_counted):
            return None
        stage = max(stages, default=len(_STAGES))
        # "4 weeks before" counts backwards, and "day 2 pre" follows "day 1 post".
        if (n_early := n_early + (is_counted and stage == 0)) > 1:
            return None
        # "2 weeks" and "1 year" cannot be ordered by their numbers.
        pattern = _NUMBER.sub("", name).strip(" _-s")
        if patterns.setdefault(stage, pattern) != pattern:
            return None
        places.append((stage, numbers))
    # Nor does anything say whether "week 4" comes before "post".
    if len(_STAGES) in patterns and not patterns.keys() <= {0, len(_STAGES)}:
        return None
    return sorted(range(len(places)), key=places.__getitem__)
