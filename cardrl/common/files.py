"""Reading files that people have saved, and writing files whole or not at all."""

import contextlib
import io
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from cardrl.common.checks import brief
from cardrl.errors import CardrlError

PathLike: TypeAlias = str | os.PathLike[str]

_CHUNK = 1 << 20
_PAUSES = (0.05, 0.2, 0.5, 1, 2)
_OWN_PAGE = re.compile(
    rb'<meta name="generator" content="cardrl">'
    # A game's page and a tournament's, from before they named their generator.
    rb'|<link rel="icon" href="data:,">\s+<title>cardrl</title>'
    rb"|<title>Tournament of .+</title>\s+<style>\s+body \{ font: 16px/1\.5 system-ui"
)


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise CardrlError(f"expected the path of a file, not {brief(path)}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for an unknown user)


def read_bytes(path: PathLike, what: str, limit: int) -> bytes:
    """A whole file or pipe of at most `limit` bytes."""
    source = as_path(path)
    data = io.BytesIO()
    try:
        with source.open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # A pipe says 0.
            while max(size, data.tell()) <= limit and (chunk := file.read(_CHUNK)):
                data.write(chunk)
    except (OSError, ValueError) as error:
        raise CardrlError(f"cannot read the {what} {path}: {_reason(error)}") from None
    if max(size, data.tell()) > limit:
        raise CardrlError(f"{path} is too large for a {what}: the limit is {limit >> 20} MiB")
    return data.getvalue()


def read_text(path: PathLike, what: str, limit: int) -> str:
    """UTF-8, or the UTF-16 that Windows tools write, with any line ends."""
    data = read_bytes(path, what, limit)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeError:
        raise CardrlError(f"{path} is not a {what}: it is not UTF-8 text") from None
    if not text.strip():
        raise CardrlError(f"{path} is not a {what}: it is empty")
    return text


def read_json(path: PathLike, what: str, limit: int, parser: Any = json) -> Any:
    """The file's value, with every key in lower case."""
    content = read_text(path, what, limit)
    repeated: list[str] = []  # Not raised inside the parser, since json5 rewords such errors.
    try:
        value = parser.loads(content, object_pairs_hook=lambda pairs: _folded(pairs, repeated))
    except (ValueError, RecursionError) as error:
        raise CardrlError(f"{path} is cut off, or is not a JSON {what}: {error}") from None
    if repeated:
        raise CardrlError(f"{path}: the key {brief(repeated[0])} is given twice")
    return value


def _folded(pairs: list[tuple[str, Any]], repeated: list[str]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if key.casefold() in entries:
            repeated.append(key)
        entries[key.casefold()] = value
    return entries


def make_folder(path: PathLike) -> Path:
    folder = as_path(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        raise CardrlError(f"cannot make the folder {folder}: {_reason(error)}") from None
    return folder


def writable_folder(path: PathLike) -> Path:
    """Make the folder, and prove that it takes files. Call it before the work that fills it."""
    folder = make_folder(path)
    probe = _partial_in(folder)  # On Windows, `tempfile` retries a denied folder without end.
    try:
        probe.touch()
        probe.unlink(missing_ok=True)
    except OSError as error:
        raise CardrlError(f"cannot write in the folder {folder}: {_reason(error)}") from None
    return folder


def check_output(
    path: PathLike,
    *inputs: PathLike | None,
    force: bool = False,
    kind: str | None = None,
    advice: str = "choose another name, or pass --force",
) -> Path:
    """Refuse, before the work starts, an output that cannot be written or that would lose a file.

    An input is never replaced. A page or a picture can be made again, so it may replace a file
    whose extension is its `kind`, such as `".gif"`, though a page only one that cardrl wrote. Any
    other output needs `force` to replace a file.
    """
    target = as_path(path)
    real = Path(os.path.realpath(target))
    try:
        if real.is_dir():
            raise IsADirectoryError("it is a folder")
        exists = target.is_file()
        if exists and not os.access(target, os.W_OK):
            raise PermissionError("it is read-only")
        is_stream = target.exists() and not exists
        is_foreign = exists and kind == ".html" and _is_foreign_page(target)
    except (OSError, ValueError) as error:
        raise CardrlError(f"cannot write {target}: {_reason(error)}") from None
    if any(_is_same_file(as_path(source), real) for source in inputs if source is not None):
        raise CardrlError(f"{target} is also an input: they must be different files")
    if exists and kind and real.suffix.lower() != kind:
        raise CardrlError(f"{target} exists and is no {kind} file, so it is not replaced")
    if is_foreign and not force:
        raise CardrlError(f"{target} is a page that cardrl did not write, so it is not replaced")
    if exists and not (kind or force):
        raise CardrlError(f"{target} already exists: {advice}")
    if not is_stream:
        writable_folder(real.parent)
    return target


def _is_same_file(path: Path, real: Path) -> bool:
    """Paths alone would miss another letter case, on the systems that ignore it."""
    try:
        return path.samefile(real)
    except OSError:  # One of them is yet to be written.
        return Path(os.path.realpath(path)) == real


def _is_foreign_page(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(4096)
    return bool(head) and not _OWN_PAGE.search(head)


def write_whole(path: PathLike, data: bytes | str) -> None:
    with replacing(path) as file:
        file.write(data.encode() if isinstance(data, str) else data)


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Replace a file in one step, so that a crash or a full disk leaves the old one intact.

    A link stays a link, a file keeps its permissions, and a pipe or a device is written to.
    """
    target = as_path(path)
    real = Path(os.path.realpath(target))
    partial = _partial_in(real.parent)
    try:
        if target.exists() and not target.is_file():
            with target.open("wb") as file:
                yield file
            return
        make_folder(real.parent)
        try:
            with partial.open("wb") as file:
                with contextlib.suppress(FileNotFoundError):
                    shutil.copymode(real, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            for pause in _PAUSES:  # Windows refuses while a reader, such as a scanner, has it open.
                with contextlib.suppress(PermissionError):
                    partial.replace(real)
                    return
                time.sleep(pause)
            partial.replace(real)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise CardrlError(f"cannot write {target}: {_reason(error)}") from None


def _partial_in(folder: Path) -> Path:
    return folder / f".{secrets.token_hex(6)}.partial"


def _reason(error: Exception) -> object:
    return getattr(error, "strerror", None) or error
