"""Short vectors of floats that stay in the processor's registers, for small compiled networks.

Numba's own loops store every partial sum to memory, which makes a layer several times slower.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 64
"""Enough independent sums to keep the processor busy, and one bit each in an integer."""

DOUBLE = numba.float64


def records_of(dtype: Any) -> Any:
    """The type of a kernel's argument that is an array of such records."""
    return numba.from_dtype(dtype)[::1]


class Lanes(numba.types.Type):
    def __init__(self, count: int) -> None:
        super().__init__(f"Lanes{count}")
        self.count, self.vector = count, ir.VectorType(ir.FloatType(), count)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _start_of(context: Any, builder: Any, array: Any, value: Any, lanes: Lanes) -> Any:
    parts = context.make_array(array)(context, builder, value)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, parts.nitems.type(lanes.count - 1), parts.nitems)
    return builder.bitcast(parts.data, lanes.vector.as_pointer())


def loader(count: int) -> Any:
    """A compiled `load(array)`, which gives the first `count` floats of a contiguous array."""
    lanes = Lanes(count)

    @intrinsic
    def load(_context: Any, array: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.load(_start_of(context, builder, array, arguments[0], lanes), align=4)

        return lanes(array), generate

    return load


@intrinsic
def store(_context: Any, array: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        builder.store(
            arguments[1], _start_of(context, builder, array, arguments[0], lanes), align=4
        )
        return context.get_dummy_value()

    return numba.void(array, lanes), generate


@intrinsic
def add_scaled(_context: Any, lanes: Any, _other: Any, _factor: Any) -> Any:
    """`lanes + other * factor`."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        total, other, factor = arguments
        first = builder.insert_element(lanes.vector(None), factor, ir.IntType(32)(0))
        everywhere = ir.VectorType(ir.IntType(32), lanes.count)(None)
        factors = builder.shuffle_vector(first, first, everywhere)
        fused = ("contract",)
        return builder.fadd(total, builder.fmul(other, factors, flags=fused), flags=fused)

    return lanes(lanes, lanes, numba.float32), generate


@intrinsic
def relu(_context: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        zero = lanes.vector(None)
        return builder.select(builder.fcmp_ordered(">", arguments[0], zero), arguments[0], zero)

    return lanes(lanes), generate


@intrinsic
def nonzero_bits(_context: Any, lanes: Any) -> Any:
    """One bit for each of `LANES` lanes, set where it is not zero."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        differs = builder.fcmp_unordered("!=", arguments[0], lanes.vector(None))
        return builder.bitcast(differs, ir.IntType(LANES))

    return numba.int64(lanes), generate
