"""Nodes and weights for a posterior that has been brought close to the standard normal.

Up to three traits get a product of Gauss–Hermite rules. With more, that would take thousands of
nodes, as its errors have one sign and add up over persons. A lattice that is shifted differently
for each person has errors that cancel.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import roots_hermitenorm

from eirm_widgets.core.compiled import Floats, Ints, inlined, inner_in_place
from eirm_widgets.core.lanes import WIDTH, exp, load, log, spread, store, total

MOST_IN_PRODUCT = 3
FEWEST_ON_AXIS, MOST_HERMITE, MOST_ON_AXIS = 3, 96, 768
#: Gauss–Hermite would put most further nodes where there is no mass. So longer rules are equally
#: spaced up to this far from the mode, and come in multiples of so many nodes.
_FARTHEST, _EVEN_STEP = 16.0, 32
#: A lattice has 2 to a power between these nodes.
SMALLEST_LATTICE, LARGEST_LATTICE = 6, 17
#: A little wider than the logistic that is closest to the normal, as posteriors are skewed.
LOGISTIC_SCALE = 0.78


class Rule(NamedTuple):
    #: For a product, about minus the log of one integral's error. Or the log of a lattice's size.
    accuracy: float
    #: Row n has the rule with n nodes, for the standard normal density.
    points: Floats
    log_weights: Floats
    #: Row n has the generating vector of the lattice with 2ⁿ nodes.
    generators: Ints

    @classmethod
    def of(cls, accuracy: float, n_traits: int) -> "Rule":
        return cls(accuracy, *_axis_rules(), _korobov(n_traits * (n_traits > MOST_IN_PRODUCT)))


@cache
def _axis_rules() -> tuple[Floats, Floats]:
    points, log_weights = np.zeros((2, MOST_ON_AXIS + 1, MOST_ON_AXIS))
    for n in [*range(1, 3 * WIDTH), *range(3 * WIDTH, MOST_HERMITE + 1, WIDTH)]:
        points[n, :n], weights = roots_hermitenorm(n)
        log_weights[n, :n] = np.log(weights / weights.sum())
    for n in range(MOST_ON_AXIS, MOST_HERMITE, -_EVEN_STEP):
        points[n, :n], spacing = np.linspace(-_FARTHEST, _FARTHEST, n, retstep=True)
        log_weights[n, :n] = np.log(spacing / np.sqrt(2 * np.pi)) - points[n, :n] ** 2 / 2
    return points, log_weights


@cache
def _korobov(n_traits: int) -> Ints:
    """Powers of the multiplier with the least worst-case error, among those that are tried."""
    generators = np.zeros((LARGEST_LATTICE + 1, n_traits), np.int64)
    random = np.random.default_rng(0)
    for power in range(SMALLEST_LATTICE, (LARGEST_LATTICE + 1) * (n_traits > 0)):
        size, nodes = 2**power, np.arange(2 ** (power - 1) + 1)
        shares = np.arange(size) / size
        factors = 1 + 4 * (shares**2 - shares + 1 / 6)
        tried = 1 + 2 * random.permutation(size // 4)[: max(2**18 // size, 8)]
        vectors = np.array(
            [[pow(each, axis, size) for axis in range(n_traits)] for each in tried.tolist()]
        )
        errors = factors[vectors.T[:, :, None] * nodes & (size - 1)].prod(axis=0)
        generators[power] = vectors[(errors[:, 1:].sum(axis=1) - errors[:, -1] / 2).argmin()]
    return generators


@inlined
def nodes_on_axis(accuracy: float, reach: float, most: int) -> int:
    """Each node divides the error by a factor that falls as the axis gets longer.

    On a long axis, an extreme score's posterior is steep on one side. The log of the error then
    falls only with the root of the count.
    """
    # With room for more nodes, a long axis gets up to twice as many: many items make it steeper.
    length = max(reach - 0.4, 2 * reach - 1.8) if most > MOST_HERMITE else reach - 0.4
    count = max(1.4 * accuracy / np.log1p(5 / reach), 0.085 * accuracy**2 * length)
    if not count < MOST_HERMITE - 1:
        # As close together as Gauss–Hermite's middle nodes, which are π / √count apart.
        even = 2 * _FARTHEST / np.pi * np.sqrt(count)
        return (int(even / _EVEN_STEP) + 1) * _EVEN_STEP if even < most else most
    whole = max(int(count) + 1, FEWEST_ON_AXIS)
    return whole - whole % -WIDTH if whole > 3 * WIDTH else whole


@inlined
def lattice_size(accuracy: float, n_persons: float) -> int:
    """Persons who share a posterior share its error too, so they get more nodes."""
    power = int((accuracy + 0.7 * np.log(max(n_persons, 1.0))) / np.log(2) + 0.5)
    return 1 << min(max(power, SMALLEST_LATTICE), LARGEST_LATTICE)


@inner_in_place
def product(rule: Rule, counts: Ints, standard: Floats) -> int:
    """Fill `standard` [axis, node], whose last row is the log weight against a flat density.

    It leaves out the corners, pads to whole blocks with no weight, and gives the number of nodes.
    """
    accuracy, points, log_weights, _ = rule
    last, size = len(standard) - 1, 1
    # A long axis has a long tail, which must not go with the corners.
    margin = 10.0
    for axis in range(last):
        margin = max(margin, 0.8 * counts[axis])
    least = -accuracy - margin if last > 1 else -np.inf
    standard[last, 0] = 0.0
    for axis in range(last):
        count, n_known = counts[axis], size
        middle = count // 2
        for node in range(n_known):
            for point in range(count):
                weight = standard[last, node] + log_weights[count, point]
                if point != middle and weight > least:
                    for earlier in range(axis):
                        standard[earlier, size] = standard[earlier, node]
                    standard[axis, size], standard[last, size] = points[count, point], weight
                    size += 1
            standard[axis, node] = points[count, middle]
            standard[last, node] += log_weights[count, middle]
    for node in range(size):
        for axis in range(last):
            standard[last, node] += standard[axis, node] ** 2 / 2
    for node in range(size, size - size % -WIDTH):
        for axis in range(last + 1):
            standard[axis, node] = -1e3 * (axis == last)
    return size - size % -WIDTH


@inner_in_place
def lattice(rule: Rule, size: int, part: int, standard: Floats) -> int:
    """The same for a lattice.

    Logistic quantiles give it tails that are longer than any posterior's.
    """
    last, power, normal = len(standard) - 1, int(np.log2(size) + 0.5), spread(0.0)
    for axis in range(last):
        step, offset = rule.generators[power, axis], (part + 1) * 7919 * np.sqrt(np.pi + axis) % 1
        whole, rest = int(offset * size), min(max(offset * size % 1, 1e-6), 1 - 1e-6)
        for node in range(size):
            standard[axis, node] = (((node * step + whole) & (size - 1)) + rest) / size
    for node in range(0, size, WIDTH):
        densities, squares = spread(1.0), spread(0.0)
        for axis in range(last):
            share = load(standard, (axis, node))
            quantile = log(share / (spread(1.0) - share)) * LOGISTIC_SCALE
            densities *= share - share * share
            squares += quantile * quantile
            store(standard, (axis, node), quantile)
        store(standard, (last, node), log(densities) * -1.0)
        normal += exp(squares * -0.5) / densities
    # Scaled so, the weights are exact for a normal posterior.
    scale = np.log(total(normal))
    for node in range(0, size, WIDTH):
        store(standard, (last, node), load(standard, (last, node)) - scale)
    return size
