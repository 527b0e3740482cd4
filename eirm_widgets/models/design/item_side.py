"""What a model's items give the solver, and what they make of its solution."""

from typing import NamedTuple, Protocol

from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.families.items import Items
from eirm_widgets.core.optimize.linear import Matrix
from eirm_widgets.core.optimize.newton import Bounds
from eirm_widgets.core.optimize.solution import Solution
from eirm_widgets.models.design.columns import Column


class Parameters(NamedTuple):
    """A row for each of the items' parameters, in textbook form."""

    items: Ints
    names: list[str]
    estimates: Floats
    errors: Floats


class Start(NamedTuple):
    coordinates: Floats
    mean: float
    sd: float


class Origin(NamedTuple):
    """The θ that the core calls 0, as weights on some coordinates."""

    weights: Floats
    coordinates: slice


class ItemSide(Protocol):
    """Its coordinates come first. Its parameters are `offset` + `basis` × coordinates."""

    items: Items
    #: None where the coordinates are the parameters, and where nothing is added.
    basis: Matrix | None
    offset: Floats | None
    #: Whether the slopes take up θ's unit, so that its variance is 1.
    fixes_variance: bool
    #: The categories that can occur, unless a limit rules them out [item, category].
    possible: Flags

    @property
    def size(self) -> int:
        """The number of coordinates."""

    @property
    def n_params(self) -> int: ...

    @property
    def columns(self) -> list[Column]:
        """Its rows of `.effects`."""

    @property
    def bounds(self) -> Bounds: ...

    @property
    def start(self) -> Start: ...

    def effects(self) -> tuple[Matrix | None, Floats | float]:
        """The effects' weights on the coordinates, and what anchors add to them."""

    def steps(self, solution: Solution, origin: Origin) -> tuple[Floats, Floats]:
        """Without item residuals, with their standard errors."""

    def parameters(self, solution: Solution, origin: Origin) -> Parameters: ...

    def parameters_by_item(self) -> Floats:
        """How many are fitted to each item's total scores. Shared ones count by their share."""
