"""What is odd about each item, before any model is fitted."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.data.coding.coded import Coded, Labels
from eirm_widgets.data.copies import Copy, copied_items
from eirm_widgets.data.recoding import right_or_wrong
from eirm_widgets.errors import listing

#: A category with fewer answers than this gives a poor estimate of its steps.
THIN = 10
#: How many standard errors below 0 a correlation must be for its item to be called reversed.
_CLEARLY = 1.645
_BEYOND_DOUBT = 2.576
_WEAK = 0.1
#: Against this many times as many items, the few are the ones to reverse.
_MAJORITY = 3
#: So many answers settle the items' directions.
_MOST_SAMPLED = 5_000_000
_REVERSED, _WEAKLY = "likely reversed or miskeyed", "weak: check its key"


def audit(coded: Coded, names: Sequence[str]) -> pd.DataFrame:
    counts, tops = coded.tally.counts, coded.max_scores
    n = counts.sum(axis=1)
    correlations = [
        (_correlation(own, rest), len(own)) for _, own, rest in _with_rest(coded.scores)
    ]
    booklets = _linked_sets(coded.scores)
    table = pd.DataFrame(
        {
            "n": n,
            "missing": 1 - n / len(coded.scores),
            "mean": counts @ np.arange(counts.shape[1]) / np.where(n, n, np.nan),
            **_count_columns(coded),
            "item_rest": [correlation for correlation, _ in correlations],
            "linked_set": pd.arrays.IntegerArray(booklets, n == 0),
        },
        pd.Index(names, name="item"),
    )
    copies = copied_items(coded)
    directions = _direction_flags(_sides(coded.scores, copies), names, correlations)
    table["flags"] = [
        "; ".join(
            [
                *_category_flags(counts[item, : tops[item] + 1]),
                *_copy_flags(item, copies, names),
                *directions[item],
                *_link_flags(booklets[item]),
            ]
        )
        for item in range(len(names))
    ]
    return table


def audit_options(coded: Coded, names: Sequence[str], keys: Ints, labels: Labels) -> pd.DataFrame:
    """The audit of the scored answers, with counts by option and any option that beats the key."""
    scored = right_or_wrong(coded, keys)
    table = audit(scored, names).drop(columns=["n_0", "n_1"])
    for place, (name, column) in enumerate(_count_columns(coded).items(), 3):
        table.insert(place, name, pd.Series(column, table.index))
    table.insert(0, "key", [options[key] for options, key in zip(labels, keys, strict=True)])
    flags, copies = [], copied_items(coded)
    for item, (rows, _, rest) in enumerate(_with_rest(scored.scores)):
        options, key = labels[item], keys[item]
        chosen, counts = coded.scores[rows, item], coded.tally.counts[item, : len(options)]
        fits = np.nan_to_num(
            [_correlation(chosen == option, rest) for option in range(len(options))]
        )
        best = int(fits.argmax())
        words = [*_category_flags(counts, options), *_copy_flags(item, copies, names)]
        if best != key and fits[best] * np.sqrt(len(rest)) > _CLEARLY:
            words.append(f"likely miskeyed: the abler choose {options[best]}")
        else:
            words += _correlation_flags(table["item_rest"].iloc[item], len(rest))
        flags.append("; ".join([*words, *_link_flags(table["linked_set"].fillna(0).iloc[item])]))
    return table.assign(flags=flags)


def _count_columns(coded: Coded) -> dict[str, pd.arrays.IntegerArray]:
    return {
        f"n_{score}": pd.arrays.IntegerArray(counts.copy(), coded.max_scores < score)
        for score, counts in enumerate(coded.tally.counts.T)
    }


def _copy_flags(item: int, copies: Sequence[Copy], names: Sequence[str]) -> Iterator[str]:
    for mirrored, words in ((False, "same answers as"), (True, "mirror image of")):
        pairs = [(c.original, c.copy) for c in copies if c.mirrored == mirrored]
        if twins := [names[sum(pair) - item] for pair in pairs if item in pair]:
            yield f"{words} {listing(twins, 3)}"


def _direction_flags(
    sides: Ints, names: Sequence[str], correlations: Sequence[tuple[float, int]]
) -> list[list[str]]:
    """With many items reversed the rest score measures nothing, so the two sets speak instead."""
    larger, smaller = (list(compress(names, sides == side)) for side in (1, -1))
    if not smaller:
        return [list(_correlation_flags(*each)) for each in correlations]
    if len(larger) >= _MAJORITY * len(smaller):
        flags = {1: [], -1: [_REVERSED]}
    else:
        flags = {
            1: [f"in set A, opposed to {listing(smaller)}: reverse one set"],
            -1: [f"in set B, opposed to {listing(larger)}: reverse one set"],
        }
    return [
        flags.get(side, [] if np.isnan(correlation) else [_WEAKLY])
        for side, (correlation, _) in zip(sides.tolist(), correlations, strict=True)
    ]


def _link_flags(linked_set: int) -> list[str]:
    return ["disconnected from set 1"] if linked_set > 1 else []


def _category_flags(counts: Ints, options: Sequence[str] = ()) -> Iterator[str]:
    if (counts > 0).sum() < 2:
        yield "constant" if counts.any() else "no answers"
        return
    for word, odd in (("empty", counts == 0), ("thin", (counts > 0) & (counts < THIN))):
        if odd.any():
            kinds = ("option", "options") if options else ("category", "categories")
            names = [options[at] if options else str(at) for at in np.flatnonzero(odd).tolist()]
            yield f"{word} {kinds[len(names) > 1]} {', '.join(names)}"


def _correlation_flags(correlation: float, n: int) -> Iterator[str]:
    if correlation * np.sqrt(max(n - 1, 0)) < -_CLEARLY:
        yield _REVERSED
    elif correlation < _WEAK:
        yield _WEAKLY


def _sides(scores: Ints, copies: Sequence[Copy]) -> Ints:
    """1 for the larger of two opposed sets of items, −1 for the other, and 0 for neither."""
    # A copy agrees with its original whatever they measure, so it has no say.
    voting = np.setdiff1d(np.arange(scores.shape[1]), [each.copy for each in copies])
    sample = scores[:: 1 + len(scores) * len(voting) // _MOST_SAMPLED][:, voting]
    signs = _leading_signs(sample)
    sides = np.zeros(scores.shape[1], int)
    for at, (_, own, rest) in enumerate(_with_rest(scores[:, voting], signs)):
        agreement = _correlation(own, rest)
        if agreement >= _WEAK and (signs[at] > 0 or agreement * np.sqrt(len(own)) > _BEYOND_DOUBT):
            sides[voting[at]] = signs[at]
    if not _are_opposed(scores, sides):
        return np.zeros_like(sides)
    for original, copy, mirrored in copies:
        sides[copy] = -sides[original] if mirrored else sides[original]
    return sides


def _are_opposed(scores: Ints, sides: Ints) -> bool:
    """Whether the two sets disagree by more than the best of all splits would by chance."""
    totals, answered = np.zeros((2, len(scores))), np.zeros((2, len(scores)))
    for item in np.flatnonzero(sides):
        seen, centred = _centred(scores[:, item])
        totals[int(sides[item] < 0), seen] += centred
        answered[int(sides[item] < 0), seen] += 1
    both = answered.all(axis=0)
    correlation = np.clip(_correlation(*(totals[:, both] / answered[:, both])), -0.999, 0)
    # Of k items there are 2^k splits, and the largest of so many normal z is below √(2k ln 2).
    by_chance = max(_BEYOND_DOUBT, np.sqrt(2 * len(sides) * np.log(2)))
    return bool(-np.arctanh(correlation) * np.sqrt(max(both.sum() - 3, 0)) > by_chance)


def _leading_signs(scores: Ints) -> Ints:
    """The signs of the items' loadings on their first component, most of them positive."""
    from scipy.linalg import eigh
    from scipy.sparse.csgraph import connected_components

    standard = np.zeros(scores.shape, np.float32, order="F")
    for item, (seen, centred) in enumerate(map(_centred, scores.T)):
        standard[seen, item] = centred / (np.linalg.norm(centred) or 1)
    products = standard.T @ standard
    np.fill_diagonal(products, 0)
    signs = np.ones(scores.shape[1], int)
    # Items that share no persons cannot oppose one another.
    n_sets, sets = connected_components(products != 0, directed=False)
    for members in (np.flatnonzero(sets == each) for each in range(n_sets)):
        last = len(members) - 1
        loadings = eigh(products[np.ix_(members, members)], subset_by_index=(last, last))[1][:, 0]
        turned = np.where(loadings < 0, -1, 1)
        signs[members] = turned * (np.sign(turned.sum()) or turned[0])
    return signs


def _with_rest(scores: Ints, signs: Ints | None = None) -> Iterator[tuple[Ints, Floats, Floats]]:
    """For each item: the rows with it and another answer, their scores on it, and their rests.

    The rest is the mean of a person's other answers, each less its item's mean, so that booklets
    of unequal difficulty do not distort it. With complete answers it is the usual rest score.
    An item whose sign is −1 counts as reversed.
    """
    signs = np.ones(scores.shape[1], int) if signs is None else signs
    totals, answered = np.zeros(len(scores)), np.zeros(len(scores))
    for sign, (seen, centred) in zip(signs, map(_centred, scores.T), strict=True):
        totals[seen] += sign * centred
        answered[seen] += 1
    for sign, (seen, centred) in zip(signs, map(_centred, scores.T), strict=True):
        paired = answered[seen] > 1
        rows, own = seen[paired], sign * centred[paired]
        yield rows, own, (totals[rows] - own) / (answered[rows] - 1)


def _correlation(own: Floats, rest: Floats) -> float:
    varies = len(own) > 2 and own.min() != own.max() and np.ptp(rest) > 1e-9
    return float(np.corrcoef(own, rest)[0, 1]) if varies else np.nan


def _centred(column: Ints) -> tuple[Ints, Floats]:
    seen = np.flatnonzero(column >= 0)
    return seen, column[seen] - column[seen].sum() / max(len(seen), 1)


def _linked_sets(scores: Ints) -> Ints:
    """Number the sets of items that common persons join: 1 for the largest, 0 if unanswered."""
    from scipy.sparse.csgraph import connected_components

    answered = scores >= 0
    # Joining each item to the first that each of its persons answered joins all that they did.
    first = answered.argmax(axis=1)
    links = np.zeros((scores.shape[1],) * 2, bool)
    for item, seen in enumerate(answered.T):
        links[item, first[seen]] = True
    labels = connected_components(links, directed=False)[1]
    used = answered.any(axis=0)
    by_size = np.argsort(-np.bincount(labels, used), kind="stable")
    return np.where(used, np.argsort(by_size)[labels] + 1, 0)
