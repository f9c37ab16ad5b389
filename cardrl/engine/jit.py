"""How the rules become machine code.

Rules are plain functions marked `compiled`. Only a `kernel`, a function that Python calls, is
cached. Plain functions pickle by name, so a kernel can close over them and still hit the cache.
"""

import contextlib
import functools
import gc
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np

from cardrl.engine import cache
from cardrl.engine.cache import Sources as Sources
from cardrl.engine.linking import KernelCompiler, link

Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""

Array: TypeAlias = np.ndarray[Any, Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Nothing compiled allocates, so reference counting is left out: it would double the cost of a step.
_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": KernelCompiler,
}
_compiling = threading.Lock()


def compiled(function: Function) -> Function:
    """Make `function` callable from kernels."""
    link(function, inline=False)
    return function


def inlined(function: Function) -> Function:
    """Like `compiled`, but copied into each caller."""
    link(function, inline=True)
    return function


def observing(function: Function) -> Function:
    """Like `compiled`, for a function whose arguments share no memory, as a table and a row.

    Without that promise, all of the table would be read afresh after each write to the row.
    """
    link(function, inline=False, noalias=True)
    return function


def kernel(
    sources: Sources, name: str, function: Callable[..., Any], *arguments: Any, nogil: bool = True
) -> Any:
    """Compile `function` for exactly these argument types, or load it from the cache.

    Each kernel has one signature and a file of its own, so processes that compile at the same
    time can only replace a file by an equal one.
    """
    function.__qualname__ = f"{sources.name}_{name}".replace("-", "_")
    options = {"nogil": nogil, **_OPTIONS}
    # Kernels cannot run as Python, so NUMBA_DISABLE_JIT is left to the user's own functions.
    with _compiling, _configured(DISABLE_JIT=0):
        kept = cache.claim(sources)
        if folder := cache.folder_of(sources) if kept else cache.private_copy(sources):
            # A full disk costs only the caching.
            with contextlib.suppress(OSError), _configured(CACHE_DIR=str(folder)):
                files = cache.CachedFiles(folder, function.__qualname__)
                if not files.intact():
                    files.remove()
                    _announce(sources, name, kept)
                dispatcher = numba.njit(cache=True, **options)(function)
                _load_lightly(dispatcher)
                _compile(dispatcher, arguments)
                if dispatcher.stats.cache_misses:
                    files.seal()
                return dispatcher
        _announce(sources, name, kept=False)
        return _compile(numba.njit(**options)(function), arguments)


def _compile(dispatcher: Any, arguments: tuple[Any, ...]) -> Any:
    """Making the first dispatcher fixes some of Numba's settings for good, so that comes first."""
    # The loops are short: vectorising them, or optimising harder, only lengthens the compile.
    # Joining neighbouring writes into one does pay.
    with (
        _configured(LOOP_VECTORIZE=0, SLP_VECTORIZE=1, OPT=type(numba.config.OPT)(2)),
        _uncollected(),
    ):
        dispatcher.compile(arguments)
    dispatcher.disable_compile()
    return dispatcher


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    """Looking for garbage among the compiler's many objects would take a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def unchecked(dispatcher: Any) -> Any:
    """A kernel without Numba's check of argument types, which costs as much as a step.

    Only for callers that make every array themselves.
    """
    return dispatcher.get_overload(dispatcher.signatures[0])


def _load_lightly(dispatcher: Any) -> None:
    """Skip importing all of Numba's compiler before a cache hit, which is half of start-up.

    This reaches into Numba, so other versions than the tested one take the slow way.
    """
    if numba.version_info.short == (0, 68):
        from numba.core.runtime import rtsys

        rtsys.initialize(dispatcher.targetctx)
        dispatcher._cache.load_overload = dispatcher._cache._load_overload


def _announce(sources: Sources, name: str, kept: bool) -> None:
    _explain(kept)
    _say(f"compiling {sources.name}: {name.replace('_', ' ')}")


@functools.cache
def _explain(kept: bool) -> None:
    after = "later runs start at once" if kept else "set CARDRL_CACHE_DIR to keep the result"
    _say(f"each part takes some seconds to compile on its first use; {after}.")


def _say(message: str) -> None:
    from tqdm import tqdm

    if sys.stderr is not None:
        with tqdm.external_write_mode(sys.stderr, nolock=True):  # Above any progress bar.
            print(f"cardrl: {message}", file=sys.stderr)


@contextlib.contextmanager
def _configured(**settings: object) -> Iterator[None]:
    """Change Numba's settings for our kernels, and leave them as they were for the user's."""
    before = {name: getattr(numba.config, name) for name in settings}
    vars(numba.config).update(settings)
    try:
        yield
    finally:
        vars(numba.config).update(before)
