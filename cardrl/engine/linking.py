"""Compiles each function of the rules once, and optimises them together in the kernel.

Left to itself, Numba optimises a function and makes machine code of it, then does both again in
each caller, and all that for each mix of integer types. That is more than half of a cold start.
If a later Numba renames a method that is overridden here, it merely does that work again.
"""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numba
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typed_passes import NativeLowering
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from cardrl.engine.lowering import DirectLowering

_OURS = "_ZN6cardrl"
"""How the symbols of this package's functions begin."""


class _Part(JITCodeLibrary):
    """A function's LLVM code, which only ever runs as part of a kernel."""

    def __init__(self, name: str, inline: bool) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)
        self._inline = inline

    def add_ir_module(self, module: Any) -> None:
        """Numba's own `forceinline` would make it compile `min` and the like a second time."""
        for function in module.functions:
            if self._inline and not function.is_declaration:
                function.attributes.add("alwaysinline")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Whole(JITCodeLibrary):
    """A kernel. Its parts are private to it, so LLVM may change how they are called."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.name.startswith(_OURS) and function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        super()._optimize_final_module()


_NEEDLESS = {
    *("with_lifting", "inline_closure_likes", "make_function_op_code_to_jit_function"),
    *("inline_inlinables", "inline_overloads", "find_literally", "literal_unroll"),
    *("LiteralPropagation", "nopython_rewrites", "dead_branch_prune", "Rewrite dynamic raises"),
}
"""Passes for what no rule uses: closures, array expressions, and the like."""


_SHORT_CUTS = numba.version_info.short <= (0, 68)
"""They reach into Numba, so versions later than the tested ones take the slow way."""


class _PartCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes[:] = [
            (DirectLowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
            if step.name() not in _NEEDLESS
        ]
        return [pipeline]


class _Types(tuple[Any, ...]):
    def __repr__(self) -> str:
        return "..."  # Numba describes the arguments at every pass, and a record's fields are many.


class KernelCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _Whole(self.state.targetctx.codegen(), self.state.func_id.func_name)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


@functools.cache
def _remembering_context() -> Any:
    """Numba's typing, but it works out what `int + int` is only once."""
    usual = cpu_target.typing_context
    known: dict[tuple[Any, ...], Any] = {}

    def resolve(function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or isinstance(function, str):  # Such a call may hold a slice.
            return usual.resolve_function_type(function, arguments, keywords)
        key = function, *arguments
        if known.get(key) is None:
            known[key] = usual.resolve_function_type(function, arguments, keywords)
        return known[key]

    context = copy.copy(usual)
    context.resolve_function_type = resolve
    return context


def link(function: Callable[..., Any], inline: bool, noalias: bool = False) -> None:
    """Let compiled code call `function`, with positional arguments."""

    @functools.cache
    def part(arguments: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        flags.nrt, flags.error_model, flags.noalias = False, "numpy", noalias
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        typing = _remembering_context() if _SHORT_CUTS else cpu_target.typing_context
        contexts = typing, cpu_target.target_context
        library, types = _Part(function.__name__, inline), _Types(arguments)
        kind = _PartCompiler if _SHORT_CUTS else compiler.Compiler
        return kind(*contexts, library, types, None, flags, {}).compile_extra(function)

    class Typing(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            return None if keywords else part(tuple(map(_widened, arguments))).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = part(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    infer_global(function, numba.types.Function(Typing))
    lower_builtin(function, numba.types.VarArg(numba.types.Any))(call)


def _widened(argument: Any) -> Any:
    argument = numba.types.unliteral(argument)
    narrow = isinstance(argument, numba.types.Integer) and argument.bitwidth < 64
    return numba.int64 if narrow else argument
