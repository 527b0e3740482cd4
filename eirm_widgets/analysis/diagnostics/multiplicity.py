"""Adjusts p-values for the number of tests."""

import numpy as np
from numpy.typing import ArrayLike

from eirm_widgets.core.compiled import Floats


def holm(p: ArrayLike) -> Floats:
    """Holm's adjusted p-values. A NaN is no test: it stays NaN, and does not count."""
    adjusted = np.array(p, float)
    order = np.argsort(adjusted)[: np.isfinite(adjusted).sum()]
    raised = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(raised), 1)
    return adjusted
