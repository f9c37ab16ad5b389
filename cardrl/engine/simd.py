"""Short vectors of floats that stay in the processor's registers, for observations and networks.

Numba's own loops store every partial sum to memory, which makes a layer several times slower.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 64
"""The floats in a network's vector: enough to keep the processor busy, and one integer's bits."""

DOUBLE = numba.float64


def records_of(dtype: Any) -> Any:
    """The type of a kernel's argument that is an array of such records."""
    return numba.from_dtype(dtype)[::1]


class Lanes(numba.types.Type):
    def __init__(self, count: int) -> None:
        super().__init__(f"Lanes{count}")
        self.count = count
        self.vector = ir.VectorType(ir.FloatType(), count)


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


@intrinsic(prefer_literal=True)
def store_from(_context: Any, record: Any, name: Any, lanes: Any) -> Any:
    """Write over a record's floats, from the field of that name on."""
    offset = record.offset(name.literal_value)
    if offset + 4 * lanes.count > record.size:
        return None

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        start = cgutils.get_record_member(builder, arguments[0], offset, lanes.vector)
        builder.store(arguments[2], start, align=4)
        return context.get_dummy_value()

    return numba.void(record, name, lanes), generate


@intrinsic
def floats(_context: Any, field: Any) -> Any:
    """A record's array of small integers as floats, with zeros up to a power of two."""
    count = field.nitems
    lanes = Lanes(1 << (count - 1).bit_length())

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        integers = ir.VectorType(context.get_data_type(field.dtype), count)
        start = context.make_array(field)(context, builder, arguments[0]).data
        values = builder.load(builder.bitcast(start, integers.as_pointer()), align=1)
        order = ir.VectorType(ir.IntType(32), lanes.count)([*range(lanes.count)])
        return builder.sitofp(builder.shuffle_vector(values, integers(None), order), lanes.vector)

    return lanes(field), generate


@intrinsic
def add(_context: Any, lanes: Any, _other: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments)

    return lanes(lanes, lanes), generate


@intrinsic
def dot(_context: Any, lanes: Any, _other: Any) -> Any:
    """The dot product, summed in any order: exact for small integers over a power of two."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), lanes.vector])
        name = f"llvm.vector.reduce.fadd.v{lanes.count}f32"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        products = builder.fmul(*arguments)
        return builder.call(reduce, [ir.FloatType()(0), products], fastmath=("reassoc",))

    return numba.float32(lanes, lanes), generate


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
