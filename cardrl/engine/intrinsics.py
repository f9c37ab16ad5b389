"""A few operations that compiled code needs and Python cannot spell."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

_FLOAT_ONE = 0x3F800000
_CACHE_LINE = 64
_TABLE_BYTES, _ROW_BYTES = 1024, 1472  # what two players use of a table, and of an observation


# These are NumPy's types, as casts that the type checker takes for plain integers.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
small: Callable[[Any], int] = np.uint8  # type: ignore[assignment]
"""An index that cannot be negative, and so is used without a test for that."""


@intrinsic
def record_at(_context: Any, row: Any, offset: Any, dtype: Any) -> Any:
    """The numbers from `row[offset]` on, as a record of `dtype`, without copying."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array = context.make_array(row)(context, builder, arguments[0])
        start = context.cast(builder, arguments[1], offset, numba.intp)
        if context.enable_boundscheck:
            last = builder.add(start, start.type(dtype.dtype.size * 8 // row.dtype.bitwidth - 1))
            for index in (start, last):
                cgutils.do_boundscheck(context, builder, index, array.nitems)
        pointer = builder.gep(array.data, [start])
        return builder.bitcast(pointer, context.get_value_type(dtype.dtype))

    return dtype.dtype(row, offset, dtype), generate


@intrinsic
def one_if(_context: Any, _condition: Any) -> Any:
    """`float32(condition)`, without the branch that LLVM would use and cards would mispredict."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word = ir.IntType(32)
        ones = builder.sext(arguments[0], word)
        opaque = builder.asm(ir.FunctionType(word, [word]), "", "=r,0", [ones], side_effect=False)
        return builder.bitcast(builder.and_(opaque, word(_FLOAT_ONE)), ir.FloatType())

    return numba.float32(numba.boolean), generate


@intrinsic
def either(_context: Any, _condition: Any, _first: Any, _second: Any) -> Any:
    """`first if condition else second` for integers, likewise without a branch."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return numba.int64(numba.boolean, numba.int64, numba.int64), generate


@intrinsic
def clear(_context: Any, record: Any) -> Any:
    """Set all of a record to zero."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        cgutils.memset(builder, arguments[0], cgutils.intp_t(record.size), 0)
        return context.get_dummy_value()

    return numba.void(record), generate


@intrinsic
def scaled(_context: Any, _count: Any, _unit: Any) -> Any:
    """`count / unit` for integers, in single precision throughout."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.fdiv(*(builder.sitofp(value, ir.FloatType()) for value in arguments))

    return numba.float32(numba.int64, numba.int64), generate


@intrinsic
def quotient(_context: Any, _dividend: Any, _divisor: Any) -> Any:
    """Division that rounds towards zero."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.sdiv(*arguments)

    return numba.int64(numba.int64, numba.int64), generate


@intrinsic
def copy_to(_context: Any, target: Any, source: Any, _count: Any) -> Any:
    """Copy the first `count` bytes of a contiguous array of bytes, in a few instructions."""
    if not target.dtype.bitwidth == source.dtype.bitwidth == 8:
        return None

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        to = context.make_array(target)(context, builder, arguments[0])
        whence = context.make_array(source)(context, builder, arguments[1])
        if context.enable_boundscheck:
            last = builder.sub(arguments[2], cgutils.intp_t(1))
            for array in (to, whence):
                cgutils.do_boundscheck(context, builder, last, array.nitems)
        cgutils.raw_memcpy(builder, to.data, whence.data, arguments[2], 1)
        return context.get_dummy_value()

    return numba.void(target, source, numba.intp), generate


@intrinsic
def bits_at_least(_context: Any, field: Any, _lowest: Any) -> Any:
    """A bit for each of up to eight integers in an array field, set if it is `lowest` or more."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(context.get_data_type(field.dtype), field.nitems)
        start = context.make_array(field)(context, builder, arguments[0]).data
        values = builder.load(builder.bitcast(start, vector.as_pointer()), align=1)
        # LLVM is slow with a vector of any other length.
        lanes = ir.VectorType(ir.IntType(32), 8)
        values = builder.shuffle_vector(values, values, lanes([i % field.nitems for i in range(8)]))
        first = builder.insert_element(vector(None), arguments[1], ir.IntType(32)(0))
        flags = builder.icmp_signed(">=", values, builder.shuffle_vector(first, first, lanes(None)))
        bits = builder.zext(builder.bitcast(flags, ir.IntType(8)), cgutils.intp_t)
        return builder.and_(bits, cgutils.intp_t(2**field.nitems - 1))

    return numba.int64(field, field.dtype), generate


@intrinsic
def count_bits(_context: Any, _bits: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.int64), generate


@intrinsic
def lowest_bit(_context: Any, _bits: Any) -> Any:
    """The position of the lowest set bit."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return numba.int64(numba.int64), generate


@intrinsic
def prefetch(_context: Any, array: Any, _index: Any) -> Any:
    """Start loading the busy bytes of `array[index]`. An index past the end does no harm."""
    if array.ndim == 1:
        busy = array.dtype.offset("last_round")
        seldom = array.dtype.offset("round_start")
        lines = [*range(0, min(busy, _TABLE_BYTES), _CACHE_LINE), busy - _CACHE_LINE]
        lines += range(seldom, array.dtype.size - _CACHE_LINE, _CACHE_LINE)
    else:
        lines = [*range(0, _ROW_BYTES if array.dtype == numba.float32 else 0, _CACHE_LINE)]

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word = ir.IntType(32)
        pointer = cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        parts = context.make_array(array)(context, builder, arguments[0])
        start = builder.mul(builder.extract_value(parts.strides, 0), arguments[1])
        for offset in lines:
            address = cgutils.pointer_add(
                builder, parts.data, builder.add(start, start.type(offset)), pointer
            )
            builder.call(hint, [address, word(1), word(3), word(1)])  # to write, to keep, as data
        return context.get_dummy_value()

    return numba.void(array, numba.int64), generate
