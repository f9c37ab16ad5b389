"""Where machine code is kept: a folder for each group of kernels, named after all it depends on."""

import atexit
import contextlib
import functools
import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import llvmlite.binding
import numba
import platformdirs

KEEP_DAYS = 14
"""How long an unused folder is kept, once the code that it was compiled from is gone."""

LOCK_SECONDS = 120
"""How long a process waits for another's compiling, before it compiles the kernel itself."""

_ORIGIN = "origin.json"
_FOLDER = re.compile(r".+-[0-9a-f]{16}")
_CONTENT = re.compile(rf"{_ORIGIN}|[^/]+\.(seal|lock)|[^/]+/[^/]+\.nb[ci](\.tmp\.\w+)?")


class Sources:
    """A named group of kernels, and the files beyond the engine that their code comes from.

    Numba watches only the file that defines a kernel, and would miss a change to a rule it calls.
    Make one at import, so that it hashes the code that is really loaded.
    """

    def __init__(self, name: str, *files: Path) -> None:
        self.name = name
        self.files = files
        engine = sorted(Path(__file__).parent.glob("*.py"))
        numba_version = Path(numba.__file__).with_name("_version.py")
        self.checksums = {str(file): _checksum(file) for file in (*engine, *files, numba_version)}


class CachedFiles:
    """One kernel's files in the cache. Numba would run damaged machine code, so they are sealed.

    A seal is an empty file named after their checksum, which no other process can overwrite.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        self._name = name

    def intact(self) -> bool:
        with contextlib.suppress(OSError):
            return bool(self._files()) and self._seal().exists()
        return False

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from compiling this kernel, unless it is there already.

        The lock only saves work, so a file system without locks goes on without it.
        """
        with contextlib.ExitStack() as held:
            if not self.intact():
                import filelock  # A warm start does without its import.

                lock = filelock.FileLock(self._folder / f"{self._name}.lock", LOCK_SECONDS)
                with contextlib.suppress(OSError):
                    held.enter_context(lock)
            yield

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


def root() -> Path:
    """The folder of all compiled code. Raises `OSError` if there is no home folder to hold it."""
    if given := os.environ.get("CARDRL_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR"):
        return Path(given)
    with contextlib.suppress(RuntimeError):
        if (usual := platformdirs.user_cache_path("cardrl")).is_absolute():
            return usual
    raise FileNotFoundError("there is no home folder")


@functools.cache
def folder_of(sources: Sources) -> Path:
    config = numba.config
    features = numba.config.CPU_FEATURES
    machine = (
        sys.version,
        config.CPU_NAME or llvmlite.binding.get_host_cpu_name(),
        llvmlite.binding.get_host_cpu_features().flatten() if features is None else features,
        config.BOUNDSCHECK,
    )
    digest = hashlib.sha256(repr((machine, sources.checksums)).encode()).hexdigest()
    return root() / f"{sources.name}-{digest[:16]}"


def claim(sources: Sources) -> bool:
    """Make the folder, and mark it as in use. Tells whether it can be written to."""
    try:
        folder = folder_of(sources)
        is_new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _ORIGIN).write_text(json.dumps(sources.checksums), encoding="utf-8")
    except OSError:
        return False
    if is_new:
        prune()
    return True


@functools.cache
def private_copy(sources: Sources) -> Path | None:
    """A copy of a folder that can only be read, as in an image. Numba needs to write to it."""
    try:
        scratch = Path(tempfile.mkdtemp(prefix="cardrl-"))
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        for file in folder_of(sources).rglob("*"):
            if file.is_file():
                copy = scratch / file.relative_to(folder_of(sources))
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(file, copy)
    except OSError:
        return None
    return scratch


def prune() -> list[Path]:
    """Remove the folders that are ours, that nobody has used lately, and that no install needs."""
    removed = []
    for folder in root().glob("*"):
        with contextlib.suppress(OSError):
            if _is_abandoned(folder):
                shutil.rmtree(folder)
                removed.append(folder)
    return removed


def _is_abandoned(folder: Path) -> bool:
    if not _FOLDER.fullmatch(folder.name) or folder.is_symlink():
        return False
    files = [path for path in folder.rglob("*") if not path.is_dir()]
    if not all(_CONTENT.fullmatch(file.relative_to(folder).as_posix()) for file in files):
        return False
    idle = time.time() - (folder / _ORIGIN).stat().st_mtime
    return idle > KEEP_DAYS * 24 * 3600 and not _is_installed(folder)


def _is_installed(folder: Path) -> bool:
    """Whether the files that a folder was compiled from are still there, unchanged."""
    try:
        checksums = json.loads((folder / _ORIGIN).read_bytes())
        return all(_checksum(Path(file)) == checksums[file] for file in checksums)
    except (FileNotFoundError, ValueError, TypeError):
        return False


def _checksum(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
