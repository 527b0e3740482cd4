"""The intervals for other items take a fit with residuals, so a view draws first without them."""

from collections.abc import Callable

import pandas as pd

from eirm_widgets.analysis.study.other_items import effects_with_other_items, is_for_these_items
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.widgets.state.follow_up import FollowUp
from eirm_widgets.widgets.state.scheduler import Scheduler


class OtherItems:
    """Calls `redraw` when they have arrived."""

    def __init__(self, scheduler: Scheduler, redraw: Callable[[], None]) -> None:
        self._follow_up = FollowUp(scheduler, redraw)
        self.are_awaited = False

    def effects(self, fit: Fit) -> pd.DataFrame:
        """`effects_with_other_items` if that is ready, and until then `.effects`."""
        follow_up = self._follow_up
        if not is_for_these_items(fit):
            self.stop()
            return fit.effects
        follow_up.request(fit, {"effects": effects_with_other_items})
        self.are_awaited = not (follow_up.results or follow_up.problems)
        return follow_up.results["effects"] if follow_up.results else fit.effects

    def stop(self) -> None:
        self._follow_up.stop()
        self.are_awaited = False
