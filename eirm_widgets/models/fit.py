"""`fit`: from data and a model's name to a result."""

from collections.abc import Sequence

import pandas as pd

from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import InputError
from eirm_widgets.models.results.fitted import Fit
from eirm_widgets.models.spec import Spec


def fit(
    data: Responses,
    model: str,
    formula: str | None = None,
    *,
    design: pd.DataFrame | None = None,
    item_residuals: bool | str | None = None,
    persons: str | None = None,
    dif: str | None = None,
    facets: str | Sequence[str] | None = None,
    random_weights: str | None = None,
    anchors: pd.DataFrame | None = None,
    variances: str | Sequence[str] | None = None,
) -> Fit:
    """Fit a model by marginal maximum likelihood.

    Args:
        data: The answers and the item table.
        model: `rasch`, `lltm`, `pcm`, `rsm`, `lrsm`, `mfrm`, `lpcm` or `custom`; or with slopes,
            `2pl`, `3pl`, `gpcm`, `grm`, `nrm`, `nested_2pl` or `nested_3pl`.
        formula: For an explanatory model, the item properties, such as `"mode + situation"`.
        design: For `custom`, the weights W of δ = Wη, indexed by item and step.
        item_residuals: Add a random error to what the formula explains: one per item or, for
            `lpcm`, one per step. With the name of a person variable or a facet, each item has a
            random effect of that too. `True` does so for the groups of DIF by a property, and
            `"item"` for none. By default there are residuals only with DIF by item.
        persons: Regress θ on person variables, such as `"anger + gender"`.
        dif: Shift difficulty for a group, by property (`"gender:mode"`) or by item
            (`"gender:item"`, summing to 0 over the items). The group's mean is estimated too.
        facets: The facets whose levels get a severity. By default all; `()` for none.
        random_weights: A property whose effect varies over persons.
        anchors: Rows of `.steps` or `.parameters` to hold fixed. The mean of θ is then estimated.
        variances: The person variables whose groups each get a variance of θ. By default the
            groups in `dif`; `()` for one variance.
    """
    if not isinstance(data, Responses):
        raise InputError("fit needs Responses. Wrap the answers first: ew.Responses(answers).")
    spec = Spec.of(
        model, formula, design=design, item_residuals=item_residuals, persons=persons, dif=dif,
        facets=facets, random_weights=random_weights, anchors=anchors, variances=variances,
    )  # fmt: skip
    return Fit.of(data, spec)
