"""What models ask of a likelihood, however it is worked out."""

from collections.abc import Iterator
from typing import Protocol, Self

from eirm_widgets.core.answers import Answers
from eirm_widgets.core.compiled import Floats, Ints
from eirm_widgets.core.likelihood.marginal import Layout
from eirm_widgets.core.likelihood.objective import Objective


class AnyLikelihood(Objective, Protocol):
    layout: Layout
    #: Its square is added to the variances, where the likelihood needs them above 0.
    smallest_sd: float
    #: Whether it is integrated so closely that nothing `finer` need confirm it.
    is_exact: bool

    def finer(self) -> Self:
        """The same, integrated more closely."""

    def person_scores(
        self, point: Floats, answers: Answers, directions: Floats
    ) -> Iterator[tuple[Ints, Floats]]:
        """A few persons at a time, their unweighted scores along `directions` [parameter, each].

        Where clusters have a random mean, one person stands for each, with its whole score.
        """
