"""Short cuts in Numba's translation to LLVM, for the few things that the rules mostly do.

Numba's general code for `table.totals[seat]` is some sixty instructions, which LLVM must then
boil down to two. Whatever is not covered here takes Numba's own way, with the same result.
"""

import contextlib
from operator import floordiv, ipow, mod, pow
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_machinery import register_pass
from numba.core.ir import Jump
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

_SCALARS = (types.Number, types.Boolean)
_POWERS = (pow, ipow)  # Numba multiplies out a constant exponent.


class _DirectLower(Lower):
    def delvar(self, _name: str) -> None:
        """Nothing is allocated, so nothing needs releasing."""

    def lower_inst(self, instruction: Any) -> None:
        """Most loops are over two seats, so unrolling one of unknown length only slows it."""
        super().lower_inst(instruction)
        if isinstance(instruction, Jump):
            loop = ir.MDValue(self.module, [], str(len(self.module.metadata)))
            loop.operands = loop, self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])
            self.builder.block.terminator.set_metadata("llvm.loop", loop)

    def lower_binop(self, result: Any, expr: Any, operator: Any) -> Any:
        signature, operands = self.fndesc.calltypes[expr], (expr.lhs, expr.rhs)
        if expr.fn not in _POWERS and all(isinstance(kind, _SCALARS) for kind in signature.args):
            with contextlib.suppress(NotImplementedError):
                function = self.context.get_function(operator, signature)
                values = [self._as(*each) for each in zip(operands, signature.args, strict=True)]
                value = (
                    self._by_bits(expr.fn, *values) if signature.args[0] == types.int64 else None
                )
                value = value or function(self.builder, values)
                return self.context.cast(self.builder, value, signature.return_type, result)
        return super().lower_binop(result, expr, operator)

    def lower_expr(self, result: Any, expr: Any) -> Any:
        is_field = expr.op == "getattr" and isinstance(self.typeof(expr.value.name), types.Record)
        if not (is_field and isinstance(result, types.NestedArray)):
            return super().lower_expr(result, expr)
        model, intp = self.context.data_model_manager[result], cgutils.intp_t
        parts = [kind(None) for kind in model.get_value_type().elements]
        known = {"nitems": result.nitems, "itemsize": result.size}
        known |= {name: list(map(intp, getattr(result, name))) for name in ("shape", "strides")}
        for name, value in known.items():
            parts[model.get_field_position(name)] = parts[model.get_field_position(name)].type(
                value
            )
        offset = self.typeof(expr.value.name).offset(expr.attr)
        item = self.context.get_data_type(result.dtype)
        data = cgutils.get_record_member(self.builder, self.loadvar(expr.value.name), offset, item)
        array = model.get_value_type()(parts)
        return self.builder.insert_value(array, data, model.get_field_position("data"))

    def lower_getitem(self, result: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        if (pointer := self._item(array, index)) is None:
            return super().lower_getitem(result, expr, array, index, signature)
        item = self.typeof(array.name).dtype
        value = self.context.unpack_value(self.builder, item, pointer, align=1)
        return self.context.cast(self.builder, value, item, result)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if (pointer := self._item(array, index)) is None:
            return super().lower_setitem(array, index, value, signature)
        item = self.typeof(array.name).dtype
        given = self._as(value, signature.args[2])
        stored = self.context.cast(self.builder, given, signature.args[2], item)
        return self.context.pack_value(self.builder, item, stored, pointer, align=1)

    def _by_bits(self, operator: Any, dividend: Any, divisor: Any) -> Any:
        """`//` and `%` by a constant power of two, which LLVM does not find in Numba's code."""
        number = divisor.constant if isinstance(divisor, ir.Constant) else None
        if not isinstance(number, int) or number < 1 or number & (number - 1):
            return None
        if operator is floordiv:
            return self.builder.ashr(dividend, divisor.type(number.bit_length() - 1))
        return self.builder.and_(dividend, divisor.type(number - 1)) if operator is mod else None

    def _as(self, variable: Any, kind: Any) -> Any:
        value = self.loadvar(variable.name)
        return self.context.cast(self.builder, value, self.typeof(variable.name), kind)

    def _item(self, array: Any, index: Any) -> Any:
        """The address of one item of a contiguous array, or `None` for any other indexing."""
        kind, builder, given = self.typeof(array.name), self.builder, self.typeof(index.name)
        is_tuple = isinstance(given, types.BaseTuple)
        kinds = tuple(given) if is_tuple else (given,)
        fits = isinstance(kind, types.Array) and (kind.ndim, kind.layout) == (len(kinds), "C")
        whole = all(isinstance(each, types.Integer) for each in kinds)
        if self.context.enable_boundscheck or not (fits and whole):
            return None
        field = self.context.data_model_manager[kind].get_field_position
        parts, indices, offset = self.loadvar(array.name), self.loadvar(index.name), None
        for axis, each in enumerate(kinds):
            value = builder.extract_value(indices, axis) if is_tuple else indices
            position = self.context.cast(builder, value, each, types.intp)
            length = builder.extract_value(parts, [field("shape"), axis])
            if each.signed:
                from_end = builder.icmp_signed("<", position, cgutils.intp_t(0))
                position = builder.select(from_end, builder.add(position, length), position)
            offset = builder.add(builder.mul(offset, length), position) if axis else position
        return builder.gep(builder.extract_value(parts, field("data")), [offset])


@register_pass(mutates_CFG=True, analysis_only=False)
class DirectLowering(NativeLowering):
    _name = "cardrl_direct_lowering"
    lowering_class = _DirectLower
