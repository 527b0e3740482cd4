"""Items as arrays, and the variants of them that persons meet."""

from typing import NamedTuple

import numpy as np

from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.families.links import ADJACENT, GUESSING
from eirm_widgets.core.runs import category_mask, starts

#: The `shift` of variants that have none.
NO_SHIFTS = np.empty(0, np.int64)


class Items(NamedTuple):
    """Logit j of an item is gain(j) × slope × η − intercept(j), where η is what θ and shifts give.

    An item's parameters are its slopes and then its intercepts. It has no slope, one for all its
    logits, or one for each.
    """

    link: int
    #: By item and score, the place among the link's categories. −1 is for one that takes no part.
    categories: Ints
    first_logit: Ints
    first_parameter: Ints
    gains: Floats

    @classmethod
    def rasch_family(cls, max_scores: Ints) -> "Items":
        """The intercepts are the step difficulties."""
        first, exists = starts(max_scores), category_mask(max_scores)
        categories = np.where(exists, np.arange(exists.shape[1]), -1)
        return cls(ADJACENT, categories, first, first, np.ones(first[-1]))

    @property
    def n_parameters(self) -> int:
        return int(self.first_parameter[-1])

    @property
    def totals_suffice(self) -> bool:
        """Without slopes, answers bear on θ through their total alone."""
        return self.n_parameters == len(self.gains)

    @property
    def one_peak(self) -> bool:
        """Whether every posterior has one peak, as it does unless answers can be guessed."""
        return self.link != GUESSING


class Variants(NamedTuple):
    """Items as a group or a rater meets them. In each, η = loadings · θ − its shift."""

    item: Ints
    #: Which of the likelihood's shifts each has, if it has any.
    shift: Ints
    loadings: Floats  # [variant, trait]
    #: Categories that are not possible have probability 0 [variant, category].
    possible: Flags

    def take(self, kept: Ints) -> "Variants":
        shift = self.shift[kept] if len(self.shift) else NO_SHIFTS
        return Variants(self.item[kept], shift, self.loadings[kept], self.possible[kept])
