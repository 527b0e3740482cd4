"""A slow, plain deviance round a fit, built from its published tables alone.

Each function takes a random generator, and gives the deviance along a random line through the fit.
"""

import numpy as np
import pandas as pd
from scipy.linalg import null_space
from scipy.special import expit, log_softmax, logsumexp, softmax

TINY = 1e-300


def _grid(sharpness):
    """Standard normal nodes and log weights for a likelihood with this much information."""
    z = np.linspace(-8, 8, 2 * int(11 * np.sqrt(1 + sharpness)) + 1)
    return z, log_softmax(-(z**2) / 2)


def _deviance(scores, person_of_row, log_weights, log_curves, offsets):
    """`log_curves(item, offset)` is [offset, node, category], and `offsets` is [row, item]."""
    joint = np.zeros((len(scores), len(log_weights)))
    for item, column in enumerate(scores.T):
        given = ~np.isnan(column)
        if given.any():
            distinct, which = np.unique(offsets[given, item], return_inverse=True)
            joint[given] += log_curves(item, distinct)[which, :, column[given].astype(int)]
    by_person = pd.DataFrame(joint).groupby(person_of_row).sum().to_numpy()
    return -2 * logsumexp(by_person + log_weights, axis=1).sum()


def _rows(fit):
    answers = fit.data.answers
    person_of_row = fit.data.persons.index.get_indexer(answers.index.get_level_values(0))
    return answers.to_numpy(float, na_value=np.nan), person_of_row


def _person_side(fit):
    """The person, DIF and facet effects, and what each adds to θ − δ [effect, row, item]."""
    data, (scores, person_of_row) = fit.data, _rows(fit)
    persons, effects = data.persons.iloc[person_of_row], fit.effects
    effects = effects[effects.kind.isin(["person", "dif", "facet"])]
    male = (persons.group == "m").to_numpy(float)[:, None]
    weights = np.zeros((len(effects), *scores.shape))
    for weight, effect in zip(weights, effects.itertuples(), strict=True):
        weight[:] = {
            "Intercept": lambda _: 1,
            "group": lambda _: male,
            "age": lambda _: persons[["age"]],
            "group:a": lambda _: -male * (data.items.a == "yes").to_numpy(),
            "group:item": lambda effect: -male * (data.items.index == effect.item),
            "rater": lambda effect: (
                -1.0 * (data.answers.index.get_level_values(1).astype(str) == effect.level)[:, None]
            ),
        }[effect.term](effect)
    return effects.estimate.to_numpy(), weights


def _shifted(random, fit):
    """What the person side adds to θ, and a direction in which to move that."""
    effects, weights = _person_side(fit)
    spreads = np.ptp(weights, axis=(1, 2)) + (np.ptp(weights, axis=(1, 2)) == 0)
    move = np.tensordot(random.normal(size=len(effects)) / spreads, weights, 1)
    if "anchors" not in fit.spec.keywords:
        move -= move.mean()  # as the items' intercept would
    return np.tensordot(effects, weights, 1), move


def _intercepts(fit, theta):
    """Minus the sums of the steps, read from the curves, which hold for infinite steps too."""
    curves = fit.probabilities(theta).probability.to_numpy().reshape(len(fit.data.items), -1)
    with np.errstate(divide="ignore"):
        intercepts = np.log(curves) - theta * np.arange(curves.shape[1])
    steps = fit.steps.difficulty.to_numpy().reshape(len(curves), -1)
    finite = np.isfinite(steps).all(axis=1)
    intercepts[finite] = -_sums(steps[finite])
    return intercepts


def _sums(steps):
    return np.pad(steps, ((0, 0), (1, 0))).cumsum(axis=1)


def rasch_family(random, fit):
    scores, person_of_row = _rows(fit)
    design, n_items = fit.design.to_numpy(), scores.shape[1]
    offsets, offset_move = _shifted(random, fit)
    intercepts = _intercepts(fit, offsets.mean())
    categories = np.arange(intercepts.shape[1])
    span = np.linalg.qr(design / np.abs(design).max(axis=0))[0]
    if fit.spec.anchors is not None:
        span = span @ null_space(span[: len(fit.spec.keywords["anchors"])])
    step_move = (span @ random.normal(size=span.shape[1])).reshape(n_items, -1)

    # The residuals move by Σ r, which adds 2 r·u + r·Σ·r to their share of the deviance.
    linear = square = 0.0
    if fit.item_residuals:
        covariance = np.atleast_2d(fit.residual_variance)
        effects = fit.effects.estimate.to_numpy()[: design.shape[1]]
        if np.isfinite(effects).all():
            residuals = (fit.steps.difficulty.to_numpy() - design @ effects).reshape(n_items, -1)
            pull = random.normal(size=(n_items, len(covariance)))
            step_move = step_move + pull @ covariance
            linear = 2 * (pull * residuals[:, : len(covariance)]).sum()
            square = (pull @ covariance * pull).sum()

    most = pd.Series((~np.isnan(scores)).sum(axis=1)).groupby(person_of_row).sum().max()
    information = categories[-1] ** 2 * (1 + most / 5)
    loadings = np.full((n_items, 1), fit.variance**0.5)
    loading_move = np.full((n_items, 1), random.normal())
    if fit.weight_covariance is not None:
        sizes, axes = np.linalg.eigh(fit.weight_covariance)
        mixes = np.column_stack([np.ones(n_items), -1.0 * (fit.data.items.a == "yes")])
        loadings = mixes @ axes * np.sqrt(sizes.clip(0))
        loading_move = mixes @ random.normal(size=(2, 2))
    grids = [_grid(information * (column**2).max()) for column in loadings.T]
    nodes, log_weights = (
        np.reshape(np.meshgrid(*parts), (len(grids), -1)) for parts in zip(*grids, strict=True)
    )

    def deviance(length):
        moved = intercepts - length * _sums(step_move)

        def log_curves(item, offset):
            theta = offset[:, None] + (loadings + length * loading_move)[item] @ nodes
            return log_softmax(theta[:, :, None] * categories + moved[item], axis=2)

        shifts = offsets + length * offset_move
        value = _deviance(scores, person_of_row, log_weights.sum(axis=0), log_curves, shifts)
        return value + length * linear + length**2 * square

    return deviance


def _textbook_curves(model, values, theta):
    """[θ, category] from one item's parameters, by name. A key is the last category."""

    def numbered(letter):
        return np.array([v for name, v in values.items() if name[0] == letter and name[1:]])

    if model == "nrm":
        return softmax(theta * numbered("a") + numbered("c"), axis=1)
    if "b" in values:
        logit, guess = values["a"] * (theta - values["b"]), values.get("g", 0)
        among = _textbook_curves("nrm", values, theta) if len(numbered("c")) else 1
        return np.hstack([(1 - guess) * expit(-logit) * among, guess + (1 - guess) * expit(logit)])
    logits = values["a"] * (theta - numbered("b"))
    if model == "gpcm":
        return softmax(_sums(logits), axis=1)
    edges = np.pad(logits, ((0, 0), (1, 1)), constant_values=(np.inf, -np.inf))
    # In the upper tail the chances of falling short keep more digits.
    return np.where(edges[:, 1:] > 0, np.diff(expit(-edges)), -np.diff(expit(edges)))


def with_slopes(random, fit):
    (scores, person_of_row), names = _rows(fit), fit.data.items.index
    offsets, offset_move = _shifted(random, fit)
    by_item = [own.set_index("parameter") for _, own in fit.parameters.groupby("item", sort=False)]
    held = " ".join(note for note in fit.notes if "held" in note)
    moves = [random.normal(size=len(own)) * (own.se > 0) for own in by_item]
    stretches = random.normal(size=(len(names), 2))
    slopes = fit.parameters.estimate[fit.parameters.parameter.str[0] == "a"].abs()
    steepest = 2 * slopes.max() * (fit.data.max_scores.max() if fit.model == "gpcm" else 1)
    z, log_weights = _grid(
        fit.information(np.linspace(-4, 4, 9) + offsets.mean()).information.max() + steepest**2
    )

    def deviance(length):
        def log_curves(item, offset):
            theta, own = (offset[:, None] + z).ravel(), by_item[item]
            own_length = 0 if f"'{names[item]}'" in held or " more" in held else length
            if np.isfinite(own.estimate).all() and own.estimate.is_unique:
                values = (own.estimate + own_length * moves[item]).to_dict()
                curves = _textbook_curves(fit.model, values, theta[:, None])
            else:
                # Limits have no textbook form, but every family may shift and stretch θ.
                shift, stretch = own_length * stretches[item]
                theta = theta + shift + stretch * (theta - offsets.mean())
                curves = fit.item_probabilities(names[item], theta)
            return np.log(np.maximum(curves, TINY)).reshape(len(offset), len(z), -1)

        shifts = offsets + (0 if held else length) * offset_move
        return _deviance(scores, person_of_row, log_weights, log_curves, shifts)

    return deviance
