"""The models, what combines, and what each analysis supports.

Every refusal, menu and docs table reads these.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

from eirm_widgets.core.families import slopes as families
from eirm_widgets.data.responses import Responses
from eirm_widgets.errors import listing
from eirm_widgets.models.design import item_designs as designs
from eirm_widgets.models.design.formula import Formula

Requirement = Callable[[Responses], str | None]


@dataclass(frozen=True)
class Model:
    name: str
    label: str
    title: str
    equation: str
    latex: str
    sentence: str
    #: None where the user gives the design, and for a model with slopes.
    design: Callable[[Responses, Formula], designs.Design] | None
    requirements: tuple[Requirement, ...] = ()
    needs_formula: bool = False
    allows_step: bool = False
    #: Whether item residuals come one per step, or one per item.
    residual_per_step: bool = False

    family: families.Family | None = None
    #: Whether it takes unordered options, and whether it needs their key.
    takes_options: bool = False
    needs_key: bool = False

    @property
    def needs_design(self) -> bool:
        return self.design is None and not self.has_slopes

    @property
    def has_slopes(self) -> bool:
        return self.family is not None

    @property
    def has_steps(self) -> bool:
        return self.family in (None, families.PARTIAL_CREDIT)

    @property
    def is_dichotomous(self) -> bool:
        return _two_categories in self.requirements

    @property
    def is_cumulative(self) -> bool:
        return self.family == families.GRADED

    @property
    def location_name(self) -> str:
        """What it calls an item's places on the scale of θ."""
        if self.is_cumulative:
            return "threshold"
        is_single = self.has_slopes and self.is_dichotomous
        return "step" if self.has_steps and not is_single else "difficulty"

    @property
    def location_symbol(self) -> str:
        return "b" if self.has_slopes else "δ"

    @property
    def item_table(self) -> str:
        """The fit's table that says all about its items."""
        return "parameters" if self.has_slopes else "steps"

    def takes(self, keyword: str) -> bool:
        return self.name in TAKEN_BY[keyword]

    def unsuitable(self, data: Responses) -> str | None:
        """Why the model cannot be fitted to these data, if it cannot."""
        if data.keys is not None and not self.takes_options:
            return "It needs ordered scores, and these answers are options. Use .scored() first."
        if data.keys is None and self.needs_key:
            return "It needs multiple-choice options, with a column 'key' in the item table."
        if data.facet_names and not self.takes("facets"):
            return (
                f"It needs one row a person, and these data have the facets "
                f"{listing(data.facet_names)}. Use the Rasch family, the 2PL, the GPCM or the GRM."
            )
        return next(filter(None, (unmet(data) for unmet in self.requirements)), None)


def _two_categories(data: Responses) -> str | None:
    if data.max_scores.max() == 1:
        return None
    item = int(data.max_scores.argmax())
    return (
        f"It needs two categories, and '{data.item_names[item]}' has "
        f"{data.max_scores[item] + 1}. Use .dichotomize(), or a model with steps such as the PCM."
    )


def _short_items(data: Responses) -> str:
    tops = data.max_scores.tolist()
    if min(tops) == (highest := max(tops)):
        return ""
    return listing(name for name, top in zip(data.item_names, tops, strict=True) if top < highest)


def _known_top_scores(data: Responses) -> str | None:
    if data.coded.declared or not (short := _short_items(data)):
        return None
    return (
        f"It depends on each item's number of categories, and nobody reached score "
        f"{data.max_scores.max()} on {short}. State them with categories=, or with a max_score "
        "column in the item table."
    )


def _one_scale(data: Responses) -> str | None:
    if not (short := _short_items(data)):
        return None
    return (
        f"It needs one rating scale for all items, and there are fewer categories in {short}. "
        "Use the PCM, MFRM or LPCM."
    )


MODELS = {
    model.name: model
    for model in (
        Model(
            "rasch", "Rasch", "Rasch model", "δᵢ = βᵢ", r"\delta_i = \beta_i",
            "Every item has a difficulty of its own.",
            designs.free_steps, (_two_categories,),
        ),
        Model(
            "lltm", "LLTM", "Linear logistic test model",
            "δᵢ = Σₖ γₖ xᵢₖ", r"\delta_i = \sum_k \gamma_k x_{ik}",
            "An item's difficulty is the sum of its properties' effects.",
            designs.explained_steps, (_two_categories,), needs_formula=True,
        ),
        Model(
            "pcm", "PCM", "Partial credit model", "δᵢₘ free", r"\delta_{im} \text{ free}",
            "Every step of every item has a difficulty of its own.",
            designs.free_steps,
        ),
        Model(
            "rsm", "RSM", "Rating scale model",
            "δᵢₘ = βᵢ + τₘ", r"\delta_{im} = \beta_i + \tau_m",
            "Every item has its own location, and all share one spacing of steps.",
            designs.rating_scale, (_known_top_scores, _one_scale),
        ),
        Model(
            "lrsm", "LRSM", "Linear rating scale model",
            "δᵢₘ = Σₖ γₖ xᵢₖ + τₘ", r"\delta_{im} = \sum_k \gamma_k x_{ik} + \tau_m",
            "Properties set each item's location, and all share one spacing of steps.",
            designs.explained_rating_scale, (_known_top_scores, _one_scale),
            needs_formula=True, allows_step=True,
        ),
        Model(
            "mfrm", "MFRM", "Many-facet Rasch model",
            "δᵢₘ = Σₖ γₖ xᵢₖ + τᵢₘ", r"\delta_{im} = \sum_k \gamma_k x_{ik} + \tau_{im}",
            "Properties set each item's location, and each item spaces its own steps.",
            designs.explained_locations, (_known_top_scores,), needs_formula=True,
        ),
        Model(
            "lpcm", "LPCM", "Linear partial credit model",
            "δᵢₘ = Σₖ ωₖₘ xᵢₖ", r"\delta_{im} = \sum_k \omega_{km} x_{ik}",
            "Properties set every step, with a separate effect at each.",
            designs.explained_by_step, needs_formula=True, residual_per_step=True,
        ),
        Model(
            "custom", "Custom", "Custom design", "δ = Wη", r"\delta = W\eta",
            "The steps are any weighted sums of parameters that you state.",
            None,
        ),
        Model(
            "2pl", "2PL", "Two-parameter logistic model",
            "logit P = aᵢ (θ − bᵢ)", r"\operatorname{logit} P = a_i(\theta - b_i)",
            "Every item has a difficulty and a slope of its own.",
            None, (_two_categories,), family=families.PARTIAL_CREDIT,
        ),
        Model(
            "3pl", "3PL", "Three-parameter logistic model",
            "P = gᵢ + (1 − gᵢ) logistic(aᵢ (θ − bᵢ))",
            r"P = g_i + (1 - g_i)\operatorname{logistic}(a_i(\theta - b_i))",
            "Like the 2PL, but even the weakest have a chance of guessing right.",
            None, (_two_categories,), family=families.NESTED_GUESSING,
        ),
        Model(
            "gpcm", "GPCM", "Generalized partial credit model",
            "log Pₘ/Pₘ₋₁ = aᵢ (θ − bᵢₘ)", r"\log P_m/P_{m-1} = a_i(\theta - b_{im})",
            "Every step has its own difficulty, and every item its own slope.",
            None, family=families.PARTIAL_CREDIT,
        ),
        Model(
            "grm", "GRM", "Graded response model",
            "logit P(≥ m) = aᵢ (θ − bᵢₘ)",
            r"\operatorname{logit} P(X \ge m) = a_i(\theta - b_{im})",
            "Ordered thresholds cut each item's scale, and every item has its own slope.",
            None, family=families.GRADED,
        ),
        Model(
            "nrm", "NRM", "Nominal response model",
            "Pₖ ∝ exp(aᵢₖ θ + cᵢₖ)", r"P_k \propto \exp(a_{ik}\theta + c_{ik})",
            "Every category has its own slope, so no order is assumed.",
            None, family=families.NOMINAL, takes_options=True,
        ),
        Model(
            "nested_2pl", "Nested 2PL", "Two-parameter nested logit model",
            "2PL for the key; Pₖ ∝ exp(aᵢₖ θ + cᵢₖ) if wrong",
            r"\text{2PL};\ P(k \mid \text{wrong}) \propto \exp(a_{ik}\theta + c_{ik})",
            "The 2PL decides right or wrong, and the nominal model picks the wrong option.",
            None, family=families.NESTED, takes_options=True, needs_key=True,
        ),
        Model(
            "nested_3pl", "Nested 3PL", "Three-parameter nested logit model",
            "3PL for the key; Pₖ ∝ exp(aᵢₖ θ + cᵢₖ) if wrong",
            r"\text{3PL};\ P(k \mid \text{wrong}) \propto \exp(a_{ik}\theta + c_{ik})",
            "The 3PL decides right or wrong, and the nominal model picks the wrong option.",
            None, family=families.NESTED_GUESSING, takes_options=True, needs_key=True,
        ),
    )
}  # fmt: skip

EXPLANATORY = tuple(name for name, model in MODELS.items() if model.needs_formula)
RASCH_FAMILY = tuple(name for name, model in MODELS.items() if not model.has_slopes)
#: In these an item has one place on θ, which a group or a rater can shift and an anchor can fix.
LOCATED = (*RASCH_FAMILY, "2pl", "gpcm", "grm")

#: The models that take each argument of `fit`. What a model takes goes together, but for `APART`.
TAKEN_BY: dict[str, tuple[str, ...]] = {
    "formula": EXPLANATORY,
    "design": ("custom",),
    "item_residuals": EXPLANATORY,
    "persons": tuple(MODELS),
    "dif": LOCATED,
    "facets": LOCATED,
    "random_weights": RASCH_FAMILY,
    "anchors": LOCATED,
    "variances": LOCATED,
    "dimensions": RASCH_FAMILY,
    "testlets": RASCH_FAMILY,
    "clusters": RASCH_FAMILY,
    "person_by_item": LOCATED,
    "slopes": RASCH_FAMILY,
    "weights": LOCATED,
    "method": RASCH_FAMILY,
}

#: Each of these says how the traits are distributed, in a way of its own.
STRUCTURES = ("dimensions", "random_weights", "testlets", "clusters")
#: The keywords that do not go together, and why. With `weights`, `clusters` only groups the errors,
#: and goes wherever they do.
APART: dict[tuple[str, str], str] = {
    **dict.fromkeys(
        combinations(STRUCTURES, 2),
        f"A model takes one of {', '.join(f'{name}=' for name in STRUCTURES)}.",
    ),
    **{
        (name, "method"): "Conditional ML has no distribution of θ for it to describe."
        for name in ("persons", "variances", *STRUCTURES)
    },
    ("slopes", "method"): "With slopes the total score is not sufficient, as conditional ML needs.",
}


@dataclass(frozen=True)
class Support:
    """The fits that an analysis takes."""

    title: str
    models: tuple[str, ...]
    #: Said of any other model, whose name stands for the braces.
    otherwise: str
    #: Keywords that it does not allow for, and what to do then.
    not_with: tuple[str, ...] = ()
    cure: str = "Fit without that."


_NO_PROPERTIES = "The {} does not use item properties. Choose a model that does: " + ", ".join(
    MODELS[name].label for name in EXPLANATORY
)

#: An analysis that is not here takes every fit.
SUPPORTS = {
    "prediction": Support("Prediction", EXPLANATORY, f"{_NO_PROPERTIES}."),
    # DIF and random weights rest on the Q-matrix too, and anchors may hold under no other.
    "q_matrix_checks": Support(
        "A check of a Q-matrix", EXPLANATORY, f"{_NO_PROPERTIES}.",
        ("dif", "random_weights", "anchors"),
    ),
    "q_matrix_searches": Support(
        "A search of a Q-matrix", EXPLANATORY, f"{_NO_PROPERTIES}.", ("weights",),
        "A gain in a weighted deviance has no test. Search without them, and confirm what you find "
        "with fit.test().",
    ),
    "pilot": Support(
        "A simulated pilot", EXPLANATORY, f"{_NO_PROPERTIES}.",
        tuple(name for name in TAKEN_BY if name not in ("formula", "design", "item_residuals")),
        "Plan from a fit without that, or give ew.plan_pilot the item table.",
    ),
    "andersen_test": Support(
        "Andersen's test", RASCH_FAMILY,
        "In the {}, the total score is not sufficient, as Andersen's test needs. "
        "Use the Rasch family.",
        ("dimensions", "random_weights", "testlets", "slopes", "weights", "item_residuals", "dif"),
    ),
    "score_table": Support(
        "A score table", RASCH_FAMILY,
        "In the {}, persons with the same total have different scores, so there is no conversion "
        "table. Use fit.scores(), or a model of the Rasch family.",
        ("random_weights", "testlets", "slopes"),
        "A person's total does not fix their score: use fit.scores().",
    ),
}  # fmt: skip


def free_model(data: Responses) -> str:
    """The model that estimates every step freely."""
    return "rasch" if data.max_scores.max() == 1 else "pcm"
