"""`check`: which of a fit's assumptions its data break, by how much, and what mends it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from eirm_widgets.analysis.checks import answer_level, finding, groups, measurement
from eirm_widgets.analysis.checks.clustering import TraitScores, clustering
from eirm_widgets.analysis.checks.finding import Finding, Remedy, Untested
from eirm_widgets.analysis.checks.formula import freed
from eirm_widgets.analysis.checks.hypotheses import (
    ALPHA,
    Hypothesis,
    Scores,
    ScoreTests,
    by_evidence,
)
from eirm_widgets.analysis.checks.pairs import dependent_pairs
from eirm_widgets.analysis.checks.person_variables import Variable, person_variables
from eirm_widgets.analysis.checks.result import Check
from eirm_widgets.analysis.score_tests.fitted_scores import FittedScores
from eirm_widgets.analysis.score_tests.moments import Sample, n_sampled
from eirm_widgets.core.tasks import task
from eirm_widgets.errors import InputError
from eirm_widgets.models.results.fitted import Fit, checked_fit

#: The scores' covariance grows as the square of these.
MOST_STEPS, MOST_TRAITS, MOST_FEATURES = 1500, 40, 100
#: A variable that explains more of θ's variance was made from the answers, or is θ itself.
MOST_EXPLAINED = 0.85
#: Whole numbers that cluster this clearly are names, in which a trend means nothing.
CLEARLY_CLUSTERED = 0.001


@task("Checking the assumptions")
def check(fit: Fit) -> Check:
    """Test each assumption that a fit makes and its data can show.

    The result's `.table` has a row for each test, the clearest violation first: `assumption`,
    `detail`, `statistic`, `df`, `p`, `p_adjusted` (Holm's, over all rows), `size` and `remedy`.
    Its `.notes` say what could not be tested.
    """
    n_steps = int(checked_fit(fit, "a check of its assumptions").data.max_scores.sum())
    if n_steps > MOST_STEPS or len(fit.traits.names) > MOST_TRAITS:
        raise InputError(
            f"The check takes up to {MOST_STEPS:,} steps and {MOST_TRAITS} traits or testlets, and "
            f"this fit has {n_steps:,} and {len(fit.traits.names):,}. Check a part of the items, "
            "with data.select(items=…)."
        )
    rows = _rows(fit)
    findings = _with_checked_remedies(fit, [each for each in rows if isinstance(each, Finding)])
    return Check(
        tuple(sorted(findings, key=by_evidence)),
        tuple(each for each in rows if isinstance(each, Untested)),
        tuple(_cautions(fit)),
    )


def _with_checked_remedies(fit: Fit, findings: list[Finding]) -> list[Finding]:
    """Of large data, a part is tried first, and the whole only if that part is refused."""
    data = part = fit.data
    if (stride := data.n_persons // n_sampled(fit)) > 1:
        with suppress(InputError):
            part = data.select(persons=np.arange(data.n_persons) % stride == 0)

    def checked(remedy: Remedy) -> Remedy:
        if part is not data and remedy.checked(fit.spec, part) is remedy:
            return remedy
        return remedy.checked(fit.spec, data)

    return [each._replace(remedy=checked(each.remedy)) for each in findings]


def _rows(fit: Fit) -> list[Finding | Untested | None]:
    free, rows = freed(fit)
    if fit.spec.is_conditional:
        free = free.refit(method="mml")
    variables, of_persons = _check_variables(fit, free)
    rows += of_persons

    def testable(hypotheses: Iterable[Hypothesis | Untested]) -> list[Hypothesis]:
        listed = list(hypotheses)
        rows.extend(each for each in listed if isinstance(each, Untested))
        return [each for each in listed if isinstance(each, Hypothesis)]

    sample = Sample(free)
    with_means = groups.with_means(free, variables)
    by_group = sample if with_means is free else Sample(with_means)
    of_items = testable(measurement.hypotheses(fit, sample))
    of_items += testable([dependent_pairs(sample), *answer_level.hypotheses(fit, sample)])
    of_groups = testable(groups.hypotheses(fit, by_group, variables))
    n_rows = len(of_items) + len(of_groups) + sum(isinstance(each, Finding) for each in rows)
    rows += (item_rows := ScoreTests(sample, [FittedScores(sample)], of_items).findings(n_rows))
    if of_groups:
        flagged = [row for row in item_rows if isinstance(row, Finding) and row.p * n_rows < ALPHA]
        if (weighted := groups.with_random_weight(with_means, flagged)) is not None:
            by_group = Sample(weighted)
            listed = groups.hypotheses(fit, by_group, variables)
            of_groups = [each for each in listed if isinstance(each, Hypothesis)]
        given: list[Scores] = [FittedScores(by_group), *measurement.MISTAKABLE]
        rows += ScoreTests(by_group, given, of_groups).findings(n_rows)
    return rows


def _check_variables(fit: Fit, free: Fit) -> tuple[list[Variable], list[Finding | Untested]]:
    """The variables to compare persons by, and the tests of clustering."""
    spec, scores = fit.spec, TraitScores(free)
    variables, rows, reasons = list[Variable](), list[Finding | Untested](), []
    for variable in person_variables(fit.data, {spec.weights, spec.clusters}):
        if isinstance(variable, str):
            reasons.append(variable)
            continue
        if variable.labels and scores.share_explained(variable) > MOST_EXPLAINED:
            reasons.append(f"'{variable.name}' is all but the same as θ or the total score.")
            continue
        if variable.may_be_clusters and not spec.clusters:
            row = clustering(fit, scores, variable)
            is_clear = row is not None and row.p < CLEARLY_CLUSTERED
            is_amount = variable.is_trend and variable.has_thin_tail and not is_clear
            rows += [row] if row and not (is_amount or spec.is_conditional) else []
            if is_clear and variable.is_trend:
                continue
        if sum(len(each.labels) for each in (*variables, variable)) > MOST_FEATURES:
            reasons.append("There are too many person variables, so only the first are tested.")
        elif variable.labels:
            variables.append(variable)
    if not (rows or spec.clusters or spec.is_conditional):
        rows.append(Untested(finding.CLUSTERS, "No person variable names clusters."))
    for reason in reasons or ["No person variable names groups."] * (not variables):
        rows += [Untested(finding.SPREADS, reason), Untested(finding.DIF, reason)]
    return variables, rows


def _cautions(fit: Fit) -> Iterator[str]:
    if not fit.converged:
        yield "The fit did not converge, so these tests are in doubt."
    if (size := n_sampled(fit)) < fit.n_persons:
        yield f"The score tests use {size:,} of the {fit.n_persons:,} persons, drawn at random."
    if fit.spec.clusters:
        yield "The score tests take persons to be independent, so p can be somewhat too small."
