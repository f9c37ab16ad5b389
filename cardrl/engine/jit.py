"""How the rules become machine code, and how that code is cached.

Rules are plain functions marked `compiled`. Only a `kernel`, a function that Python calls, is
cached. Plain functions pickle by name, so a kernel can close over them and still hit the cache.
"""

import contextlib
import functools
import hashlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import llvmlite.binding
import numba
import numpy as np
import platformdirs
from numba.extending import register_jitable

Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""

Array: TypeAlias = np.ndarray[Any, Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Nothing compiled allocates, so reference counting is left out: it would double the cost of a step.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_compiling = threading.Lock()


def compiled(function: Function) -> Function:
    """Make `function` callable from kernels."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Like `compiled`, but copied into each caller.

    Helpers that several games share must be inlined. Numba's symbol names do not tell one
    record type from another across processes, so two cached games could swap helpers.
    """
    return register_jitable(forceinline=True, **_OPTIONS)(function)


class Sources:
    """A named group of kernels, and the files beyond the engine that their code comes from.

    Numba watches only the file that defines a kernel, and would miss a change to a rule it calls.
    Make one at import, so that it hashes the code that is really loaded.
    """

    def __init__(self, name: str, *files: Path) -> None:
        self.name, self.files = name, files
        engine = sorted(Path(__file__).parent.glob("*.py"))
        self.digest = b"".join(hashlib.sha256(f.read_bytes()).digest() for f in (*engine, *files))


def kernel(
    sources: Sources, name: str, function: Callable[..., Any], *arguments: Any, nogil: bool = True
) -> Any:
    """Compile `function` for exactly these argument types, or load it from the cache.

    Each kernel has one signature and a file of its own, so processes that compile at the same
    time can only replace a file by an equal one.
    """
    function.__qualname__ = f"{sources.name}_{name}".replace("-", "_")
    folder, options = _cache_folder(sources), {"nogil": nogil, **_OPTIONS}
    # Kernels cannot run as Python, so NUMBA_DISABLE_JIT is left to the user's own functions.
    with _compiling, _configured(DISABLE_JIT=0):
        if folder is not None:
            # A full disk costs only the caching.
            with contextlib.suppress(OSError), _configured(CACHE_DIR=str(folder)):
                files = _CachedFiles(folder, function.__qualname__)
                if not files.intact():
                    files.remove()
                    _announce(sources.name, cached=True)
                dispatcher = numba.njit(cache=True, **options)(function)
                _load_lightly(dispatcher)
                _compile(dispatcher, arguments)
                if dispatcher.stats.cache_misses:
                    files.seal()
                return dispatcher
        _announce(sources.name, cached=False)
        return _compile(numba.njit(**options)(function), arguments)


def _compile(dispatcher: Any, arguments: tuple[Any, ...]) -> Any:
    """Making the first dispatcher fixes some of Numba's settings for good, so that comes first."""
    # The loops are short: vectorising them, or optimising harder, only lengthens the compile.
    with _configured(LOOP_VECTORIZE=0, OPT=type(numba.config.OPT)(2)):
        dispatcher.compile(arguments)
    dispatcher.disable_compile()
    return dispatcher


class _CachedFiles:
    """One kernel's files in the cache. Numba would run damaged machine code, so they are sealed.

    A seal is an empty file named after their checksum, which no other process can overwrite.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def intact(self) -> bool:
        with contextlib.suppress(OSError):
            return bool(self._files()) and self._seal().exists()
        return False

    def seal(self) -> None:
        with contextlib.suppress(OSError):  # Another process may be replacing them.
            self._seal().touch()

    def remove(self) -> None:
        for file in self._files():
            file.unlink(missing_ok=True)

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob(f"*/*.{self._name}-*.nb[ci]"))

    def _seal(self) -> Path:
        checksum = hashlib.sha256(b"".join(file.read_bytes() for file in self._files()))
        return self._folder / f"{self._name}-{checksum.hexdigest()[:32]}.seal"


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


@functools.cache
def _announce(game: str, cached: bool) -> None:
    after = "later runs start at once" if cached else "set CARDRL_CACHE_DIR to keep the result"
    print(f"cardrl: compiling {game}, which takes some seconds; {after}.", file=sys.stderr)


@contextlib.contextmanager
def _configured(**settings: object) -> Iterator[None]:
    """Change Numba's settings for our kernels, and leave them as they were for the user's."""
    before = {name: getattr(numba.config, name) for name in settings}
    vars(numba.config).update(settings)
    try:
        yield
    finally:
        vars(numba.config).update(before)


@functools.cache
def _cache_folder(sources: Sources) -> Path | None:
    """A writable folder named after everything that the machine code depends on."""
    root = os.environ.get("CARDRL_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR")
    machine = (
        __file__,
        sys.version,
        numba.__version__,
        llvmlite.binding.get_host_cpu_name(),
        llvmlite.binding.get_host_cpu_features().flatten(),
        (numba.config.BOUNDSCHECK, numba.config.CPU_NAME, numba.config.CPU_FEATURES),
    )
    digest = hashlib.sha256(repr(machine).encode() + sources.digest).hexdigest()[:16]
    folder = Path(root or platformdirs.user_cache_dir("cardrl")) / f"{sources.name}-{digest}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder
