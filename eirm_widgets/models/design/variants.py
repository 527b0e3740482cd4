"""Answers by person and variant. A variant is an item as one class of rows meets it."""

from dataclasses import dataclass, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from eirm_widgets.core.answers import AnswerList, Answers
from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.families.items import Items, Variants
from eirm_widgets.core.likelihood.blocks import Grouping, Population, group_persons
from eirm_widgets.models.design.shifts import Classes

#: A new Q-matrix leaves the Rasch family's groups as they are, so an edit need not visit persons.
_plain_groupings: "WeakKeyDictionary[Answers, Grouping]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class MetVariants:
    """Only the variants that somebody met are here, in order of class and then item."""

    answers: Answers  # [person, variant]
    classes: Ints
    items: Ints
    #: Each person's class, if no person has two.
    class_of_person: Ints | None = None

    @classmethod
    def of(cls, answers: Answers, classes: Classes | None, person_of_row: Ints | None) -> Self:
        """From answers by row and item. Without `person_of_row`, each row is a person."""
        n_items = answers.n_items
        if classes is None and person_of_row is None:
            return cls(answers, np.zeros(n_items, np.int64), np.arange(n_items))
        listed = answers.by_answer()
        keys = listed.items
        if classes is not None:
            keys = classes.of(listed.rows, listed.items) * n_items + keys
        variants, met = pd.factorize(keys, sort=True)
        of_variant = np.divmod(met.astype(np.int64), n_items)
        if person_of_row is None and classes is not None and not classes.per_answer:
            by_variant = AnswerList(
                listed.first, variants.astype(np.int32), listed.scores, len(met),
                answers.n_categories,
            )  # fmt: skip
            return cls(by_variant, *of_variant, classes.of_row)
        if person_of_row is None:
            person_of_row = np.arange(answers.n_rows)
        shape = int(person_of_row.max()) + 1, len(met)
        persons = person_of_row.repeat(listed.lengths)
        by_person = AnswerList.of(persons, variants, listed.scores, shape, answers.n_categories)
        return cls(by_person, *of_variant)

    def only(self, variants: Flags) -> Self:
        """Without the answers to the other variants."""
        if variants.all():
            return self
        listed = self.answers.by_answer()
        return replace(self, answers=listed.where(variants[listed.items]))

    def levels(self, classes: Classes | None) -> Ints | int:
        """Each variant's level of the facet whose levels are traits."""
        return 0 if classes is None else classes.trait_level[self.classes]

    def find(self, classes: Ints, items: Ints, n_items: int) -> Ints:
        """The variants for these pairs."""
        return np.searchsorted(self.classes * n_items + self.items, classes * n_items + items)

    def grouped(
        self,
        items: Items,
        variants: Variants,
        population: Population,
        rough_theta: Floats | None = None,
    ) -> Grouping:
        is_plain = items.totals_suffice and not len(variants.shift) and population.weights is None
        is_plain = is_plain and not population.covariates.size and population.stratum is None
        if is_plain and self.answers in _plain_groupings:
            return _plain_groupings[self.answers]
        apart = self.class_of_person
        grouping = group_persons(
            self.answers, items, variants, population, rough_theta=rough_theta, apart=apart
        )
        if is_plain:
            _plain_groupings[self.answers] = grouping
        return grouping
