"""All of a model but its items' own parameters: traits, regression, shifts and sampling."""

from dataclasses import dataclass

import numpy as np

from eirm_widgets.core.compiled import Flags, Floats, Ints
from eirm_widgets.core.families.items import Variants
from eirm_widgets.core.likelihood.adaptive.units import Structure
from eirm_widgets.core.likelihood.blocks import Population
from eirm_widgets.data.responses import Responses
from eirm_widgets.models.design.regression import Regression
from eirm_widgets.models.design.sampling import Sampling
from eirm_widgets.models.design.shift_parameters import ShiftParameters
from eirm_widgets.models.design.shifts import Classes, Shifts
from eirm_widgets.models.design.strata import Strata
from eirm_widgets.models.design.traits import Traits
from eirm_widgets.models.design.variants import MetVariants


@dataclass(frozen=True, eq=False)
class PersonSide:
    shifts: Shifts
    regression: Regression | None
    traits: Traits
    classes: Classes | None
    met: MetVariants
    shift_parameters: ShiftParameters
    strata: Strata | None
    sampling: Sampling

    @property
    def n_strata(self) -> int:
        return 1 if self.strata is None else len(self.strata.labels)

    @property
    def n_further_variances(self) -> int:
        """Those of testlets or of clusters."""
        return self.traits.n_testlets + (self.sampling.random_means is not None)

    @property
    def fits_in_tables(self) -> bool:
        """Whether the fast path serves, with curves that persons share on one grid."""
        is_simple = len(self.traits.names) == 1 and self.sampling.random_means is None
        return is_simple and self.shift_parameters.fits_in_tables

    def population(self, data: Responses, covariates: Floats) -> Population:
        stratum = None if self.strata is None else self.strata.of_person(data)
        return Population(covariates, stratum, self.sampling.weights)

    def variants(self, possible: Flags) -> Variants:
        """With the categories that are `possible` for each item."""
        items = self.met.items
        loadings = self.traits.core_loadings[self.met.levels(self.classes), items]
        return Variants(items, self.shift_parameters.of_variant, loadings, possible[items])

    def structure(
        self, met: MetVariants, traits_regressed: Ints, clusters: Ints | None
    ) -> Structure:
        testlets = self.traits.testlet_of_item
        of_variant = None if testlets is None else testlets[met.items]
        n_further = self.traits.n_testlets + (clusters is not None)
        return Structure(traits_regressed, of_variant, clusters, n_further)

    def start_of_cholesky(self, sd: float, n_free: int) -> Floats:
        """From the SD that one trait would have, for `n_free` strata and then the further SDs."""
        traits, factor = self.traits, np.array([sd])
        if traits.keyword == "random_weights":
            factor = np.array([sd, 0, 0.7])
        elif traits.keyword == "dimensions":
            spread = 1.15 * sd / traits.loadings.sum(axis=1).mean()
            correlations = 0.65 + 0.35 * np.eye(traits.n_core)
            factor = spread * np.linalg.cholesky(correlations)[np.tril_indices(traits.n_core)]
        return np.array(factor.tolist() * n_free + [0.55 * sd] * self.n_further_variances)

    def conditional_counts(self, data: Responses) -> Floats:
        """[variant, category] of those who count in CML, as their total leaves answers open."""
        answers, top_of_variant = self.met.answers, data.max_scores[self.met.items, None]
        tops = answers.sum_by_row(np.ones(answers.n_categories) * top_of_variant)
        totals, n_answered = answers.tally.totals, answers.tally.n_answered
        return answers.sum_by_category(1.0 * ((totals > 0) & (totals < tops) & (n_answered > 1)))
