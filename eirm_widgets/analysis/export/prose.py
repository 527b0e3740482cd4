"""The words of a report: what was done, and what a reader should beware of."""

from collections.abc import Iterator
from importlib.metadata import version

import numpy as np

from eirm_widgets.analysis.comparison import likelihood_ratio
from eirm_widgets.analysis.export.printing import number
from eirm_widgets.analysis.export.recipe import Analysis
from eirm_widgets.analysis.export.tables import called, reference_levels
from eirm_widgets.data.responses import Responses
from eirm_widgets.display import state_p
from eirm_widgets.errors import listing
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.models.results.fitted import Fit


def methods(analysis: Analysis) -> str:
    """A paragraph for a paper's methods section."""
    fit = analysis.fit
    sentences = [*_data(fit), *_model(fit), *_further_terms(fit), *_estimation(analysis)]
    return " ".join(sentences)


def findings(analysis: Analysis) -> str:
    fit = analysis.fit
    text = f"The deviance was {fit.deviance:.2f}, with {fit.n_params:,} parameters."
    if not MODELS[fit.model].has_slopes:
        which = "variance" if fit.regression is None else "residual variance"
        text += f" The {which} of θ was {number(fit.variance)}."
    if fit.laplace is not None:
        variances = [number(each) for each in fit.laplace.ml_covariance.diagonal()]
        by_step = ", by step," if len(variances) > 1 else ""
        text += f" The item residuals' variance{by_step} was {_series(variances)}."
    if len(fit.traits.names) > 1:
        text += (
            f" The random weight had a variance of {number(fit.covariance_of_traits[1, 1])}, and "
            f"a correlation with θ of {number(fit.weight_correlation or 0)}."
        )
    table = analysis.comparison.table.query("converged")
    if len(table) > 1:
        text += (
            f" Of the models compared, AIC was lowest for {table['aic'].idxmin()} and BIC for "
            f"{table['bic'].idxmin()}."
        )
    return text


def caveats(analysis: Analysis) -> Iterator[str]:
    fit, data = analysis.fit, analysis.data
    model, kinds = MODELS[fit.model], {column.kind for column in fit.columns}
    yield from fit.notes
    yield from data.notes
    flags = data.audit()["flags"]
    for flag, items in flags[flags.astype(bool)].groupby(flags, sort=False):
        yield f"The audit of the answers says of {listing(items.index)}: {flag}."
    if _share_missing(data):
        yield "Unanswered items were left out of the likelihood, as if missing at random."
    reference = analysis.reference
    if reference is not None and (test := likelihood_ratio(fit, reference)) and test[2] < 0.05:
        yield (
            f"The {analysis.name} fits worse than the {called(reference)}, χ²({test[1]}) = "
            f"{test[0]:.2f}, {state_p(test[2])}. This is common with many persons: "
            "judge the size of the gaps from the agreement of the steps."
        )
    if model.needs_formula and not fit.item_residuals:
        yield (
            "The model takes the item properties to explain difficulty without error, so its "
            "standard errors are too small for claims about other items. For those, add item "
            "residuals."
        )
    if model.needs_formula:
        yield "Good fit does not prove a Q-matrix, and an effect of a property need not be a cause."
    if "dif" in kinds:
        yield (
            "DIF is relative: a shift that all items share cannot be told from a difference in the "
            "groups' means."
        )
    if fit.spec.anchors is not None:
        yield "The anchors are taken as exact, so their own error is in no standard error."
    yield (
        "No p value is adjusted for the number of tests, or for any models and Q-matrices that "
        "were tried before this one."
    )
    yield (
        "The model assumes that the persons' traits are normally distributed and that answers are "
        "independent given them. This report tests neither."
    )


def _data(fit: Fit) -> Iterator[str]:
    data = fit.data
    sizes = np.unique(data.max_scores + 1)
    span = f"{sizes[0]}" if len(sizes) == 1 else f"{sizes[0]} to {sizes[-1]}"
    yield (
        f"We analysed the {'simulated ' * data.simulated}answers of {fit.n_persons:,} persons to "
        f"{len(data.item_names):,} items, each with {span} "
        f"{'categories' if data.keys is None else 'options'}."
    )
    if data.facet_names:
        yield f"There were {data.n_rows:,} sets of answers, by {_series(list(data.facet_names))}."
    if share := _share_missing(data):
        shown = f"{share:.1%}" if share >= 0.001 else "fewer than 0.1%"
        yield f"Of the possible answers, {shown} were missing."


def _model(fit: Fit) -> Iterator[str]:
    model = MODELS[fit.model]
    meaning = model.sentence[0].lower() + model.sentence[1:].removesuffix(".")
    if fit.item_residuals:
        meaning += ", up to a random error"
    yield f"We fitted the {called(fit)} ({meaning})."
    if fit.formula is not None:
        yield f"The item properties entered as {fit.formula}."
    if references := reference_levels(fit):
        levels = _series([f"{level} for {name}" for name, level in references.items()])
        yield f"Factors were treatment coded, against {levels}."
    mean = "estimated" if fit.spec.anchors is not None else "fixed at 0"
    variance = "fixed at 1" if model.has_slopes else "estimated"
    if fit.regression is not None and fit.regression.coding.formula.terms:
        yield (
            f"The trait θ was regressed on {fit.regression.coding.formula}, with the "
            f"intercept {mean} and a normal residual whose variance was {variance}."
        )
    else:
        yield f"The trait θ was normal, with its mean {mean} and its variance {variance}."


def _further_terms(fit: Fit) -> Iterator[str]:
    options = fit.spec.keywords
    if "dif" in options:
        yield f"Differential item functioning was modelled as {options['dif']}."
        if any(column.kind == "dif" and column.item for column in fit.columns):
            yield "Shifts by item summed to 0 over the items."
    for facet in dict.fromkeys(each.term for each in fit.columns if each.kind == "facet"):
        yield f"Each level of {facet} had a severity, and these summed to 0."
    if "random_weights" in options:
        yield (
            f"The effect of {options['random_weights']} on difficulty varied over persons, jointly "
            "normal with θ."
        )
    if "anchors" in options:
        yield f"To set the scale, {len(options['anchors']):,} steps were held at known values."


def _estimation(analysis: Analysis) -> Iterator[str]:
    fit, comparison = analysis.fit, analysis.comparison
    yield (
        f"Parameters were estimated by marginal maximum likelihood"
        f"{', without priors,' if MODELS[fit.model].has_slopes else ''} in eirm-widgets "
        f"{version('eirm-widgets')}."
    )
    if fit.item_residuals:
        yield (
            "The normal item residuals were integrated out by Laplace's approximation. Standard "
            "errors use their restricted maximum likelihood variance, and tests of the properties "
            "use the t distribution."
        )
    else:
        yield "Standard errors and Wald intervals come from the observed information."
    if len(comparison.fits) > 1:
        tests = ", and nested ones by likelihood-ratio tests" if len(comparison.tests) else ""
        yield f"Models were compared by AIC and BIC (n = {comparison.bic_n:,.0f} persons){tests}."


def _share_missing(data: Responses) -> float:
    return data.coded.share_missing


def _series(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
