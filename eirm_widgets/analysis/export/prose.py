"""The words of a report: what was done, and what a reader should beware of."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

import numpy as np

from eirm_widgets.analysis.comparison import likelihood_ratio
from eirm_widgets.analysis.comparison.labels import residual_variables
from eirm_widgets.analysis.export.analysis import Analysis
from eirm_widgets.analysis.export.printing import number
from eirm_widgets.analysis.export.tables import called, reference_levels
from eirm_widgets.analysis.study.other_items import effects_with_other_items, has_other_items
from eirm_widgets.core.compiled import Floats
from eirm_widgets.data.responses import Responses
from eirm_widgets.display import state_p
from eirm_widgets.errors import listing
from eirm_widgets.models.catalog import MODELS
from eirm_widgets.models.results.effects import BETWEEN_PERSONS
from eirm_widgets.models.results.fitted import Fit


def methods(analysis: Analysis) -> str:
    """A paragraph for a paper's methods section."""
    fit = analysis.fit
    sentences = [*_data(fit), *_model(fit), *_further_terms(fit), *_estimation(analysis)]
    return " ".join(sentences)


def findings(analysis: Analysis) -> str:
    fit = analysis.fit
    text = f"The deviance was {fit.deviance:.2f}, with {fit.n_params:,} parameters."
    text = " ".join([text, *_variances(fit)])
    table = analysis.comparison.table.query("converged")
    if len(table) > 1:
        text += (
            f" Of the models compared, AIC was lowest for {table['aic'].idxmin()} and BIC for "
            f"{table['bic'].idxmin()}."
        )
    return text


def _variances(fit: Fit) -> Iterator[str]:
    which = "variance" if fit.regression is None else "residual variance"
    if fit.strata is not None:
        sizes = [number(each) for each in fit.covariances[:, 0, 0]]
        sizes[0] = "fixed at 1" if fit.variance_is_fixed else sizes[0]
        yield f"The {which} of θ was {_by_level(sizes, fit.strata.labels)}."
    elif not fit.variance_is_fixed:
        yield f"The {which} of θ was {number(fit.variance)}."
    if fit.laplace is not None:
        covariance, names = fit.laplace.ml_covariance, fit.residuals.labels
        sizes = [number(each) for each in covariance.diagonal()]
        by_level = _by_level(sizes, names) if sizes[1:] else sizes[0]
        yield f"The item residuals' variance was {by_level}."
        if len(names) == 2:
            yield f"Their correlation was {_correlation(covariance)}."
    if len(fit.traits.names) > 1:
        subject = "The" if fit.strata is None else f"For {fit.strata.labels[0]}, the"
        yield (
            f"{subject} random weight had a variance of "
            f"{number(fit.covariance_of_traits[1, 1])}, and its correlation with θ was "
            f"{_correlation(fit.covariance_of_traits)}."
        )


def _by_level(sizes: Sequence[str], levels: Sequence[str]) -> str:
    return _series([f"{size} for {level}" for size, level in zip(sizes, levels, strict=True)])


def _correlation(covariance: Floats) -> str:
    if covariance.diagonal().min() <= 1e-6:
        return "undefined, as a variance was 0"
    correlation = covariance[0, 1] / np.sqrt(covariance.diagonal().prod())
    on_boundary = ", which is on the boundary and no estimate" if abs(correlation) > 0.9995 else ""
    return number(correlation) + on_boundary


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
    if has_other_items(effects_with_other_items(fit)):
        yield (
            "A property's first interval and p hold for these items only. For claims about other "
            "items like them, use the second."
        )
    elif model.needs_formula and not fit.item_residuals:
        yield (
            "The model takes the item properties to explain difficulty without error, so its "
            "standard errors are too small for claims about other items."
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
    variance = "fixed at 1" if fit.variance_is_fixed else "estimated"
    if fit.strata is not None:
        groups = f"each group by {_series(list(fit.strata.variables))}"
        variance = (
            f"fixed at 1 for {fit.strata.labels[0]} and estimated for each other group"
            if fit.variance_is_fixed
            else f"estimated for {groups}"
        )
    if fit.regression is not None and fit.regression.coding.formula.terms:
        yield (
            f"The trait θ was regressed on {fit.regression.coding.formula}, with the "
            f"intercept {mean} and a normal residual whose variance was {variance}."
        )
    else:
        yield f"The trait θ was normal, with its mean {mean} and its variance {variance}."
    if sets := fit.data.linking.labels:
        met = _series(list(fit.data.facet_names)) or "items"
        yield (
            f"Each of {len(sets):,} sets of persons, who differed in the {met} that they met, had "
            "a mean of its own, so that only what the sets shared linked them."
        )
    elif fit.data.linking.note or fit.data.assignment == "random":
        yield "Persons who met different items or raters were taken to come from one population."


def _further_terms(fit: Fit) -> Iterator[str]:
    options = fit.spec.keywords
    if "dif" in options:
        yield f"Differential item functioning was modelled as {options['dif']}."
        if any(column.kind == "dif" and column.item for column in fit.columns):
            yield "Shifts by item summed to 0 over the items."
    if variables := residual_variables(fit):
        yield (
            f"Each item also had a random effect of {_series(variables)}, so that tests allow for "
            "items that differ in that effect."
        )
    for facet in dict.fromkeys(each.term for each in fit.columns if each.kind == "facet"):
        yield f"Each level of {facet} had a severity, and these summed to 0."
    if "random_weights" in options:
        yield (
            f"The effect of {options['random_weights']} on difficulty varied over persons, jointly "
            "normal with θ."
        )
    if "anchors" in options:
        what = "item parameters" if fit.spec.entry.has_slopes else "steps"
        yield f"To set the scale, {len(options['anchors']):,} {what} were held at known values."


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
    if any(column.kind in BETWEEN_PERSONS for column in fit.columns):
        yield (
            "For person and DIF effects we used the sandwich standard error wherever it was larger "
            "than the model's."
        )
    if has_other_items(effects_with_other_items(fit)):
        yield (
            "Intervals for other items like these come from the same model with normal item "
            "residuals, and use the t distribution."
        )
    if len(comparison.fits) > 1:
        tests = ", and nested ones by likelihood-ratio tests" if len(comparison.tests) else ""
        yield f"Models were compared by AIC and BIC (n = {comparison.bic_n:,.0f} persons){tests}."


def _share_missing(data: Responses) -> float:
    return data.coded.share_missing


def _series(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
