"""A model as equations and in plain words, with all that its keywords add.

p is a person, i an item, m a step, t a trait, l a testlet, s a cluster and h a group.
"""

from collections.abc import Iterable, Iterator

from eirm_widgets.data.responses import Responses
from eirm_widgets.models.design.formula import parse_formula
from eirm_widgets.models.spec import Spec


def model_name(spec: Spec) -> str:
    """As it stands after "the"."""
    label = spec.entry.label
    return label if label[-1].isupper() else f"{label} model"


def equations(spec: Spec, data: Responses) -> list[str]:
    """Of the items, and then of whatever differs from the plain model."""
    entry, shifts = spec.entry, _shifts(spec, data)
    if entry.has_slopes:
        lines = [entry.equation.removesuffix(")") + f"{shifts})" if shifts else entry.equation]
    else:
        lines = [entry.equation + " + ε" * spec.has_residuals]
        theta = _theta(spec)
        step = "δᵢ" if entry.is_dichotomous else "δᵢₘ"
        if shifts or spec.slopes or theta != "θₚ":
            odds = "logit P" if entry.is_dichotomous else "log Pₘ/Pₘ₋₁"
            gap = f"{theta} − {step}{shifts}"
            lines.append(f"{odds} = {f'aᵢ ({gap})' if spec.slopes else gap}")
    if spec.slopes:
        lines.append("aᵢ free" if spec.slopes.strip() == "item" else "log aᵢ = Σₖ αₖ xᵢₖ")
    return lines + _distribution(spec, data)


def sentences(spec: Spec, data: Responses) -> str:
    """The model's own sentence, and one for each keyword in force."""
    entry = spec.entry
    if spec.slopes and spec.slopes.strip() == "item":
        return " ".join([entry.sentence, "Each item has its own slope.", *_added(spec, data)])
    slopes = [f"Slopes depend on {_terms(spec.slopes)}."] if spec.slopes else []
    return " ".join([entry.sentence, *slopes, *_added(spec, data)])


def _theta(spec: Spec) -> str:
    if spec.dimensions:
        return "Σₜ xᵢₜ θₚₜ" if spec.dimensions[1:] else "θₚₜ"
    return "θₚ + uₚₗ" if spec.testlets else "θₚ − wₚ xᵢ" if spec.random_weights else "θₚ"


def _shifts(spec: Spec, data: Responses) -> str:
    terms = {
        "DIFₚᵢ": spec.dif,
        "ρᵣ": _facet_terms(spec, data),
        "κ vₚᵢ": spec.person_by_item or spec.residual_variable in data.predictor_names,
        "ζᵢ vₚᵢ" if spec.residual_variable in data.predictor_names else "ζᵢₕ": _varying(spec, data),
    }
    return "".join(f" − {term}" for term, is_used in terms.items() if is_used)


def _distribution(spec: Spec, data: Responses) -> list[str]:
    if spec.is_conditional:
        return ["θₚ conditioned out"]
    has_clusters = spec.clusters and not spec.weights
    several = spec.dimensions or spec.random_weights
    has_groups = _dif_groups(spec, data) or spec.residual_variable in data.persons.columns
    means = {
        "μₜ": _facet_of_traits(spec, data),
        "Σⱼ λⱼ zₚⱼ": spec.persons or has_groups,
        "uₛ": has_clusters,
    }
    mean = " + ".join(term for term, is_used in means.items() if is_used)
    if not (mean or several or spec.variances or spec.testlets):
        return []
    variance = "Σ" if several else "σ²"
    if spec.variances:
        variance += "ₕ"
    elif spec.entry.has_slopes and spec.anchors is None:
        variance = "1"
    return [
        f"{'(θₚ, wₚ)' if spec.random_weights else 'θₚ'} ~ N({mean or 0}, {variance})",
        *["uₛ ~ N(0, τ²)"] * bool(has_clusters),
        *["uₚₗ ~ N(0, τ²ₗ)"] * bool(spec.testlets),
    ]


def _added(spec: Spec, data: Responses) -> Iterator[str]:
    varying, traits = _joined(_varying(spec, data)), _joined(spec.dimensions or ())
    if spec.has_residuals:
        yield f"Each item has a residual{f', and its own effect of {varying}' * bool(varying)}."
    if _facet_of_traits(spec, data):
        yield f"Each {traits} has its own trait and mean, and the items keep their steps."
    elif spec.dimensions and spec.dimensions[1:]:
        yield f"The traits {traits} correlate, and an item measures the sum of its own."
    elif spec.dimensions:
        yield f"Each level of {spec.dimensions[0]} measures its own trait, and these correlate."
    if spec.testlets:
        yield f"Items of one {spec.testlets} share a further trait."
    if spec.random_weights:
        yield f"The effect of {spec.random_weights} varies over persons."
    if spec.persons:
        yield f"{'Each' if spec.dimensions else 'The'} trait depends on {_terms(spec.persons)}."
    if spec.variances:
        yield f"Its variance differs by {_joined(spec.variances)}."
    if spec.clusters and not spec.weights:
        yield f"Each {spec.clusters} has a random mean."
    facets = [" × ".join((facet, *crossed)) for facet, crossed in _facet_terms(spec, data)]
    shifts = [_terms(text) for text in (spec.dif, spec.person_by_item) if text]
    if facets or shifts:
        yield f"Difficulty shifts with {_joined([*facets, *shifts])}."
    if spec.weights:
        errors = f", with errors clustered by {spec.clusters}" * bool(spec.clusters)
        yield f"Persons are weighted by {spec.weights}{errors}."
    if spec.anchors is not None:
        yield "Anchors set the origin."
    if spec.is_conditional:
        yield "Conditional ML assumes nothing about θ."


def _facet_of_traits(spec: Spec, data: Responses) -> bool:
    return spec.dimensions is not None and spec.dimensions[0] in data.facet_names


def _facet_terms(spec: Spec, data: Responses) -> list[tuple[str, tuple[str, ...]]]:
    if not spec.entry.takes("facets"):
        return []
    return [term for term in spec.facet_terms(data) if term[1] or term[0] in spec.facets_of(data)]


def _dif_groups(spec: Spec, data: Responses) -> list[str]:
    factors = parse_formula(spec.dif or "1").factors
    return [name for name in factors if name in data.persons.columns]


def _varying(spec: Spec, data: Responses) -> list[str]:
    """What each item has a random effect of."""
    if spec.residual_variable:
        return [spec.residual_variable]
    by_item = "item" in parse_formula(spec.dif or "1").factors
    return _dif_groups(spec, data) if spec.item_residuals is True and not by_item else []


def _terms(formula: str) -> str:
    return _joined(" × ".join(term) for term in parse_formula(formula).terms) or "nothing"


def _joined(names: Iterable[str]) -> str:
    *others, last = [*names] or [""]
    return f"{', '.join(others)} and {last}" if others else last
