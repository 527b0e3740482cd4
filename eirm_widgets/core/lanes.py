"""Eight numbers that kernels work on at once, in the processor's vector registers.

A posterior covers some twenty nodes. Loops that short defeat the compiler's own vectoriser, so
the kernels that visit every person spell their vectors out. Nothing here checks an index: a grid
has whole blocks of `WIDTH` nodes.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from eirm_widgets.core.compiled import Floats, plain_or_inner

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_PLACE = ir.IntType(32)
#: Lets a product and a sum fuse into one instruction.
_FUSE = ("contract",)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = Lanes()
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@plain_or_inner
def aligned(size: int) -> Floats:
    """Unfilled room in which no block straddles two lines of the cache, as that slows it."""
    room = np.empty(size + WIDTH)
    first = -np.int64(room.ctypes.data // 8) % WIDTH
    return room[first : first + size]


@plain_or_inner
def zeros(n_rows: Any, n_nodes: int) -> Floats:
    """An `aligned` table."""
    cells = aligned(n_rows * n_nodes)
    cells.fill(0.0)
    return cells.reshape(n_rows, n_nodes)


def _primitive(typing: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(typing)


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """The place in an array that an index, or a tuple of them, points to."""
    (array_kind, index_kind, *_), (array, index, *_) = kinds, values
    pairs = [(index, index_kind)]
    if isinstance(index_kind, types.Tuple | types.UniTuple):
        pairs = list(zip(cgutils.unpack_tuple(builder, index), index_kind.types, strict=True))
    indices = [context.cast(builder, value, kind, types.intp) for value, kind in pairs]
    array = context.make_array(array_kind)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, array_kind, array, indices)
    return builder.bitcast(pointer, _VECTOR.as_pointer())


def _is_packed(array: Any) -> bool:
    return array.layout == "C" and array.dtype == types.float64


def _shuffled(builder: Any, vector: Any, places: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(_PLACE, len(places)), places)
    return builder.shuffle_vector(vector, vector, order)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    return _shuffled(builder, builder.insert_element(_VECTOR(None), number, _PLACE(0)), [0] * WIDTH)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _times_plus(builder: Any, first: Any, second: Any, third: Any) -> Any:
    return builder.fadd(builder.fmul(first, second, flags=_FUSE), third, flags=_FUSE)


def _series(builder: Any, x: Any, terms: list[float]) -> Any:
    """A polynomial by Estrin's scheme, whose products do not wait for one another."""
    parts = [_VECTOR(term) for term in terms]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=False)
        odd_one = parts[-1:] * (len(parts) % 2)
        parts = [_times_plus(builder, high, x, low) for low, high in pairs] + odd_one
        x = builder.fmul(x, x)
    return parts[0]


def _folded(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        parts = (list(range(first, first + half)) for first in (0, half))
        vector = combine(*(_shuffled(builder, vector, part) for part in parts))
    return builder.extract_element(vector, _PLACE(0))


@_primitive
def load(_typing: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature.args, values), align=8)

    return (_LANES(array, index), build) if _is_packed(array) else None


@_primitive
def store(_typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature.args, values), align=8)

    return (types.void(array, index, _LANES), build) if _is_packed(array) else None


@_primitive
def spread(_typing: Any, number: Any) -> Any:
    return _LANES(number), lambda context, builder, _, values: _as_lanes(
        context, builder, values[0], number
    )


@_primitive
def larger(_typing: Any, first: Any, second: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda _, builder, __, values: _larger(builder, *values)


@_primitive
def largest(_typing: Any, lanes: Any) -> Any:
    return types.float64(_LANES), lambda _, builder, __, values: _folded(
        builder, values[0], lambda first, second: _larger(builder, first, second)
    )


@_primitive
def total(_typing: Any, lanes: Any) -> Any:
    return types.float64(_LANES), lambda _, builder, __, values: _folded(
        builder, values[0], builder.fadd
    )


@_primitive
def exp(_typing: Any, lanes: Any) -> Any:
    """To 1e-14, for numbers up to 700. Below −300 it is 0, which keeps products from crawling."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        times_plus = partial(_times_plus, builder)
        # Adding this rounds x / log 2, and leaves the exponent of 2 to that power in the last bits.
        (x,), rounder = values, _VECTOR(1.5 * 2**52 + 1023)
        rounded = times_plus(x, _VECTOR(1 / math.log(2)), rounder)
        rest = times_plus(builder.fsub(rounded, rounder), _VECTOR(-math.log(2)), x)
        series = _series(builder, rest, [1 / math.factorial(order) for order in range(12)])
        power = builder.bitcast(builder.shl(builder.bitcast(rounded, _BITS), _BITS(52)), _VECTOR)
        vanishes = builder.fcmp_ordered("<", x, _VECTOR(-300.0))
        return builder.select(vanishes, _VECTOR(0.0), builder.fmul(series, power))

    return _LANES(_LANES), build


@_primitive
def log(_typing: Any, lanes: Any) -> Any:
    """To 1e-15, for finite numbers from 1e-300 up."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        # Split x into a power of 2 and a mantissa between √½ and √2, by way of its bits.
        root_half, one, two_to_52 = 0x3FE6A09E667F3BCD, 0x3FF << 52, 0x433 << 52
        bits = builder.add(builder.bitcast(values[0], _BITS), _BITS(one - root_half))
        power = builder.or_(builder.lshr(bits, _BITS(52)), _BITS(two_to_52))
        power = builder.fsub(builder.bitcast(power, _VECTOR), _VECTOR(2.0**52 + 1023))
        mantissa = builder.add(builder.and_(bits, _BITS(2**52 - 1)), _BITS(root_half))
        mantissa = builder.bitcast(mantissa, _VECTOR)
        ratio = builder.fdiv(
            builder.fsub(mantissa, _VECTOR(1.0)), builder.fadd(mantissa, _VECTOR(1.0))
        )
        terms = [2 / order for order in range(1, 20, 2)]
        series = _series(builder, builder.fmul(ratio, ratio), terms)
        return _times_plus(builder, power, _VECTOR(math.log(2)), builder.fmul(series, ratio))

    return _LANES(_LANES), build


def _define(instruction: str, *operations: Callable[[Any, Any], Any]) -> None:
    """Let an operator take lanes on its left, and lanes or a number on its right."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        right = _as_lanes(context, builder, values[1], signature.args[1])
        return getattr(builder, instruction)(values[0], right, flags=_FUSE)

    for operation in operations:
        type_callable(operation)(lambda _: lambda left, right: _LANES if left == _LANES else None)
        for right in (Lanes, types.Number):
            lower_builtin(operation, Lanes, right)(build)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)
