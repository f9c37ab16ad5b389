"""How the rules become machine code.

Rules are plain functions marked `compiled` or `inlined`. Only a `kernel`, a function that Python
calls, is cached. Plain functions pickle by name, so a kernel can close over them and still hit the
cache.

The engine uses Numba through its documented names, with these exceptions. Each has a test in
`tests/engine/test_numba.py` that fails if Numba changes it.

1. The option `_nrt=False` leaves out reference counting, which would double the cost of a step.
2. `Dispatcher.get_overload` gives `unchecked` a kernel's entry point.
3. `numba.config` is changed while our kernels compile. Numba documents these settings only as
   environment variables.
4. `cache.CachedFiles` knows the names of Numba's cache files, in order to seal them.
5. The `@intrinsic` functions in `intrinsics.py` and `simd.py` use `numba.core.cgutils`, the
   target context, and the attributes of Numba's array and record types. One of them asks for
   `prefer_literal`, which Numba documents only for `@overload`.
6. `Dispatcher.compile` and `disable_compile` do what a signature in `njit` would, but let us make
   the dispatcher before we change Numba's settings.
7. `cache.Sources` hashes Numba's `_version.py`, so that an upgrade frees the old cache folders.
"""

import contextlib
import functools
import gc
import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

from cardrl.engine import cache
from cardrl.engine.cache import Sources as Sources

Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""

Array: TypeAlias = np.ndarray[Any, Any]
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_compiling = threading.Lock()


def compiled(function: Function) -> Function:
    """Make `function` callable from kernels. It is compiled once for each mix of argument types."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Like `compiled`, but copied into each caller.

    A function that takes more than one kind of record, as those that games share do, must be
    inlined. Numba's symbol names do not tell one record type from another across processes, so
    two cached kernels could otherwise run each other's copy.
    """
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def kernel(
    sources: Sources, name: str, function: Callable[..., Any], *arguments: Any, nogil: bool = True
) -> Any:
    """Compile `function` for exactly these argument types, or load it from the cache.

    A process waits for another that is compiling the same kernel. Each kernel has one signature
    and a file of its own, so without that lock a file could only be replaced by an equal one.
    """
    function.__qualname__ = _full_name(sources, name)
    options = {"nogil": nogil, **_OPTIONS}
    # Kernels cannot run as Python, so NUMBA_DISABLE_JIT is left to the user's own functions.
    with _compiling, _configured(DISABLE_JIT=0):
        kept = cache.claim(sources)
        if folder := cache.folder_of(sources) if kept else cache.private_copy(sources):
            files = cache.CachedFiles(folder, function.__qualname__)
            # A full disk costs only the caching.
            with contextlib.suppress(OSError), _configured(CACHE_DIR=str(folder)), files.locked():
                if not files.intact():
                    files.remove()
                    _announce(sources, name, kept)
                dispatcher = numba.njit(cache=True, **options)(function)
                _compile(dispatcher, arguments)
                if dispatcher.stats.cache_misses:
                    files.seal()
                return dispatcher
        _announce(sources, name, kept=False)
        return _compile(numba.njit(**options)(function), arguments)


def is_cached(sources: Sources, name: str) -> bool:
    """Whether `kernel` would load this kernel without compiling it."""
    with contextlib.suppress(OSError):
        return cache.CachedFiles(cache.folder_of(sources), _full_name(sources, name)).intact()
    return False


def _full_name(sources: Sources, name: str) -> str:
    return f"{sources.name}_{name}".replace("-", "_")


def _compile(dispatcher: Any, arguments: tuple[Any, ...]) -> Any:
    """Compile with our settings. Making a dispatcher under them could fix them for good."""
    # The loops are short: vectorising them, or optimising harder, only lengthens the compile.
    with _configured(LOOP_VECTORIZE=0, OPT=type(numba.config.OPT)(2)), _uncollected():
        dispatcher.compile(arguments)
    dispatcher.disable_compile()
    return dispatcher


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    """Pause the garbage collector, which would take a tenth of the compiler's time."""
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


def _announce(sources: Sources, name: str, kept: bool) -> None:
    if not (kept and multiprocessing.parent_process()):  # Each worker would repeat it.
        explain(kept)
    _say(f"compiling {sources.name}: {name.replace('_', ' ')}")


@functools.cache
def explain(kept: bool) -> None:
    """Tell the user, once, why there is a wait."""
    after = "later runs start at once" if kept else "set CARDRL_CACHE_DIR to keep the result"
    _say(f"each part takes some seconds to compile on its first use; {after}.")


def _say(message: str) -> None:
    from tqdm import tqdm

    if sys.stderr is not None:
        with tqdm.external_write_mode(sys.stderr, nolock=True):  # Above any progress bar.
            sys.stderr.write(
                f"cardrl: {message}\n"
            )  # One write, so that workers' lines stay whole.


@contextlib.contextmanager
def _configured(**settings: object) -> Iterator[None]:
    """Change Numba's settings for our kernels, and leave them as they were for the user's."""
    before = {name: getattr(numba.config, name) for name in settings}
    vars(numba.config).update(settings)
    try:
        yield
    finally:
        vars(numba.config).update(before)
