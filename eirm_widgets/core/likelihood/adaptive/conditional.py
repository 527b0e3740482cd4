"""The conditional log-likelihood of the Rasch family, given each person's total.

The chance of a total is an elementary symmetric function. At the θ that expects that total, it is
the mean of the answers' characteristic function over a few angles, exactly and without overflow.
So it is an integral over complex nodes. The information is the answers' covariance given the total:
the mean of their covariance at each node, plus the covariance of their means.
"""

from typing import Self

import numpy as np

from eirm_widgets.core.compiled import Floats, Ints, inner_in_place, kernel
from eirm_widgets.core.lanes import WIDTH
from eirm_widgets.core.likelihood.adaptive.answers import Logits
from eirm_widgets.core.likelihood.adaptive.integral import Outputs
from eirm_widgets.core.likelihood.adaptive.integrand import Integrand
from eirm_widgets.core.likelihood.adaptive.marginal import ByAnswer
from eirm_widgets.core.likelihood.adaptive.rows import (
    ScoreRows,
    add,
    clear,
    enlist,
    score_rows,
    subtract_products,
)


class ConditionalLikelihood(ByAnswer):
    """It has the population's parameters too, and does not depend on them."""

    noise, is_exact = 0.0, True

    @property
    def costly(self) -> bool:
        return len(self.integrand.units.answers) > 20_000

    def share(
        self, logits: Logits, point: Floats, origin: Floats, units: slice, out: Outputs, rough: bool
    ) -> float:
        listed = self.integrand.units
        sizes, first_answer = listed.sizes[units], listed.first_answer[units.start :]
        return _condition(logits, len(point), sizes, first_answer, listed.answers, out)

    def finer(self) -> Self:
        return self

    def _for(self, integrand: Integrand) -> Self:
        return type(self)(integrand)


@inner_in_place
def _tilt(
    logits: Logits, answers: Ints, first: int, end: int, total: int, chances: Floats
) -> float:
    """Fill the `chances` at a θ that expects about this total, and give the total's variance."""
    odds, possible, theta, variance = logits.odds, logits.possible, 0.0, 0.0
    for _ in range(300):
        mean, variance, rise = 0.0, 0.0, np.exp(theta)
        for answer in range(first, end):
            variant, top, row = answers[answer, 0], answers[answer, 2], answer - first
            term = 1.0
            whole = chances[row, 0] = possible[variant, 0]
            for logit in range(top):
                term = min(term * odds[variant, logit] * rise, 1e200)
                chances[row, logit + 1] = term * possible[variant, logit + 1]
                whole += chances[row, logit + 1]
            expected = square = 0.0
            for score in range(top + 1):
                chances[row, score] /= whole
                expected += score * chances[row, score]
                square += score * score * chances[row, score]
            mean, variance = mean + expected, variance + square - expected**2
        if (total - mean) ** 2 < 0.1 * variance + 1e-3:
            break
        theta += np.copysign(np.log1p(abs(total - mean) / (variance + 0.05)), total - mean)
    return variance


@inner_in_place
def _n_angles(variance: float, span: int, longest: int) -> int:
    """Totals this far apart are confused. A prime, as equal chances vanish at other roots of 1."""
    count = max(int(min(9 * np.sqrt(variance) + 4 * longest + 8, span + 1)), longest + 2, 3)
    divisor = 2
    while divisor * divisor <= count:
        count, divisor = (count, divisor + 1) if count % divisor else (count + 1, 2)
    return count


@inner_in_place
def _links(logits: Logits, variant: int, logit: int, places: Ints, weights: Floats) -> int:
    """The parameters that make a step harder, and by how much."""
    first_entry, shift_places, shift_weights, rows_each = logits.design
    places[0], weights[0], size = logits.first_intercept[variant] + logit, 1.0, 1
    row = variant * rows_each + logit % rows_each
    for entry in range(first_entry[row], first_entry[row + 1]):
        places[size], weights[size], size = shift_places[entry], shift_weights[entry], size + 1
    return size


@kernel
def _condition(
    logits: Logits,
    n_parameters: int,
    sizes: Floats,
    first_answer: Ints,
    answers: Ints,
    out: Outputs,
) -> float:
    gradient, half, directions, along, _, _ = out
    longest, possible, most, value = logits.odds.shape[1], logits.possible, 1, 0.0
    for unit in range(len(sizes)):
        most = max(most, first_answer[unit + 1] - first_answer[unit])
    room = _n_angles(most * longest**2 / 4, most * longest, longest) // 2 + 1 + WIDTH
    chances, parts = np.empty((most, longest + 1)), np.zeros((2, room))
    # The chance of passing each step at each angle, and each angle's weight and its root.
    passes = np.empty((most, longest, room), np.complex128)
    turns, weights, roots = np.empty((3, room), np.complex128)
    kept = np.empty(room, np.int64)
    real, imaginary = score_rows(n_parameters, room), score_rows(n_parameters, room)
    places, factors = np.empty((2, n_parameters + 1), np.int64), np.empty((2, n_parameters + 1))
    for unit in range(len(sizes)):
        first, end, size = first_answer[unit], first_answer[unit + 1], sizes[unit]
        total = lowest = highest = 0
        for answer in range(first, end):
            low, high = 0, answers[answer, 2]
            while low < high and not possible[answers[answer, 0], low]:
                low += 1
            while low < high and not possible[answers[answer, 0], high]:
                high -= 1
            total, lowest, highest = total + answers[answer, 3], lowest + low, highest + high
        if end - first < 2 or not lowest < total < highest:
            continue
        n_angles = _n_angles(
            _tilt(logits, answers, first, end, total, chances), highest - lowest, longest
        )
        # The other half of the angles give the complex conjugates.
        n_nodes, area = n_angles // 2 + 1, 0.0
        for node in range(n_nodes):
            turns[node] = np.exp(2j * np.pi * node / n_angles)
            weights[node] = np.exp(-2j * np.pi * node * total / n_angles) * (1 + (node > 0))
        for row in range(end - first):
            top = answers[first + row, 2]
            value += size * np.log(chances[row, answers[first + row, 3]])
            for node in range(n_nodes):
                whole = chances[row, top] + 0j
                for logit in range(top - 1, -1, -1):
                    passes[row, logit, node] = whole
                    whole = whole * turns[node] + chances[row, logit]
                weights[node] *= whole
                scale = whole.conjugate() * (1 / (whole.real**2 + whole.imag**2))
                for logit in range(top):
                    scale *= turns[node]
                    passes[row, logit, node] *= scale
        for node in range(n_nodes):
            area += weights[node].real
        value -= size * np.log(area / n_angles)
        if not len(gradient):
            continue
        n_kept = 0
        for node in range(n_nodes):
            weights[node] *= 1 / area
            if abs(weights[node]) > 1e-17:
                kept[n_kept], roots[n_kept], n_kept = node, np.sqrt(weights[node]), n_kept + 1
        n_padded = n_kept - n_kept % -WIDTH
        for at in range(n_kept, n_padded):
            parts[0, at] = parts[1, at] = 0.0
        for row in range(end - first):
            variant, score = answers[first + row, 0], answers[first + row, 3]
            for logit in range(answers[first + row, 2]):
                n_links, mean = _links(logits, variant, logit, places[0], factors[0]), 0.0
                for node in range(n_nodes):
                    mean += (weights[node] * passes[row, logit, node]).real
                for link in range(n_links):
                    slope = factors[0, link] * (mean - (logit < score))
                    gradient[places[0, link]] += size * slope
                    for direction in range(directions.shape[1]):
                        along[unit, direction] += slope * directions[places[0, link], direction]
                if not len(half):
                    continue
                for at in range(n_kept):
                    deviation = roots[at] * (passes[row, logit, kept[at]] - mean)
                    parts[0, at], parts[1, at] = deviation.real, deviation.imag
                _spread(parts, places[0], factors[0], n_links, n_padded, real, imaginary)
                for lower in range(logit + 1):
                    bend = 0.0
                    for node in range(n_nodes):
                        both = passes[row, logit, node] * (1 - passes[row, lower, node])
                        bend += (weights[node] * both).real * (size / (1 + (lower == logit)))
                    for other in range(_links(logits, variant, lower, places[1], factors[1])):
                        for link in range(n_links):
                            crossed = factors[0, link] * factors[1, other] * bend
                            half[places[0, link], places[1, other]] += crossed
        subtract_products(real, n_padded, -size, half)
        subtract_products(imaginary, n_padded, size, half)
        clear(real)
        clear(imaginary)
    return value


@inner_in_place
def _spread(
    parts: Floats, places: Ints, factors: Floats, n_links: int, n_nodes: int, real: ScoreRows,
    imaginary: ScoreRows,
) -> None:  # fmt: skip
    for link in range(n_links):
        enlist(real, places[link], n_nodes)
        enlist(imaginary, places[link], n_nodes)
        add(real.table, places[link], parts, 0, factors[link], n_nodes)
        add(imaginary.table, places[link], parts, 1, factors[link], n_nodes)
