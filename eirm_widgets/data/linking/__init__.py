"""Whether one population links the persons who met different forms or raters.

That is right if those were dealt at random or by earlier answers. If they went to different groups,
each set of persons needs a mean of its own, and only what the sets share links them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eirm_widgets.core.answers import Answers
from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.data.linking.evidence import evidence
from eirm_widgets.data.linking.routing import is_routed
from eirm_widgets.data.linking.sets import Sets, find_sets

#: Sets clearly differ below this p, divided by their number. Many booklets differ a little even
#: when dealt at random, as they put an item in different places.
CLEAR = 0.02
#: A link is too thin to tell if own means would raise the standard errors so much. Raters'
#: piles often differ, and a gap that a thin link hides goes whole into the severities.
THIN_FORMS, THIN_RATERS = 1.5, 1.2
#: Between the two, weaker signs of both are enough: a p below the first, with errors raised by the
#: second. Raters need less, as chance alone makes their sets differ when they are dealt at random.
DOUBTFUL_FORMS, DOUBTFUL_RATERS = (0.2, 1.15), (0.3, 1.08)
#: Beyond this the errors are those of sets that share nothing.
UNLINKED = 100.0


@dataclass(frozen=True, eq=False)
class Linking:
    #: Each person's set, if the sets have means of their own, and the sets' names.
    set_of_person: Ints | None = None
    labels: tuple[str, ...] = ()
    note: str | None = None
    is_linked: bool = True


def decide(
    answers: Answers,
    values: Floats,
    person_of_row: Ints,
    facets: Sequence[tuple[Ints, Sequence[str]]],
    item_names: Sequence[str],
    assignment: str | None,
) -> Linking:
    """`values` score each [item, category]. Each of `facets` is the rows' codes and their names."""
    if assignment == "random" or (answers.is_complete and not facets):
        return Linking()
    sets = find_sets(answers, values, person_of_row, facets)
    if sets is None:
        return Linking()
    dealt = "raters or other facets" if facets else "items"
    met = f"{sets.n_large} sets of persons met different {dealt}"
    one_population = f"{met}, and one population links them"
    if assignment is None and sets.are_nested:
        return Linking()
    p, inflation = evidence(sets)
    differ = p < CLEAR / sets.n_large
    doubtful, thinnish = DOUBTFUL_RATERS if facets else DOUBTFUL_FORMS
    thin = THIN_RATERS if facets else THIN_FORMS
    if assignment == "groups":
        reason = "as you declared"
    elif not differ and inflation < thin and (p >= doubtful or inflation < thinnish):
        return Linking(
            note=f"{one_population}, as they do not differ on what they share. If they are "
            'different groups, give assignment="groups".'
        )
    elif is_routed(sets):
        return Linking(note=f"{one_population}, as earlier answers decided who met which.")
    else:
        reason = (
            "as they differ on what they share"
            if differ
            else "as they share too little to show that they are alike"
        )
        reason += (
            '. If they were assigned at random or by earlier answers, give assignment="random"'
        )
    set_of_person, labels = _labelled(sets, facets, item_names)
    note = f"{met}. Each set gets its own mean of θ, {reason}."
    return Linking(set_of_person, labels, note, inflation <= UNLINKED)


def _labelled(
    sets: Sets, facets: Sequence[tuple[Ints, Sequence[str]]], item_names: Sequence[str]
) -> tuple[Ints, tuple[str, ...]]:
    """The small sets are pooled, with the largest if their answers give them no finite mean."""
    labels, cells = [], sets.cells
    for number in range(sets.n_large):
        regular = (cells.sets == number) & sets.regular
        if facets:
            met = (np.unique(levels[regular]) for levels in cells.levels)
            parts = [
                " + ".join(names[code] for code in codes[:4])
                for codes, (_, names) in zip(met, facets, strict=True)
            ]
        else:
            items = np.unique(cells.items[regular])
            parts = [f"{len(items)} items, {item_names[items[0]]} to {item_names[items[-1]]}"]
        labels.append(f"{number + 1}: {'; '.join(parts)}")
    is_small = sets.of_person >= sets.n_large
    if sets.can_vary[sets.n_large :].any(axis=0).all():
        return np.minimum(sets.of_person, sets.n_large), (*labels, "the others")
    return np.where(is_small, 0, sets.of_person), tuple(labels)
