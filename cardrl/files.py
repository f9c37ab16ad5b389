"""Reading files that people have saved, and writing files whole or not at all."""

import contextlib
import io
import json
import os
import secrets
import stat
import tempfile
from pathlib import Path
from typing import TypeAlias

from cardrl.checks import brief
from cardrl.errors import CardrlError

PathLike: TypeAlias = str | os.PathLike[str]

_CHUNK = 1 << 20


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise CardrlError(f"expected the path of a file, not {brief(path)}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for an unknown user)


def read_bytes(path: PathLike, what: str, limit: int) -> bytes:
    """A whole file or pipe of at most `limit` bytes."""
    source, data = as_path(path), io.BytesIO()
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
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise CardrlError(f"cannot write in the folder {folder}: {_reason(error)}") from None
    return folder


def writable_file(path: PathLike) -> Path:
    """Prove that `write_whole` could write there, without touching a file that is there now."""
    target = as_path(path)
    writable_folder(target.parent)
    try:
        with contextlib.suppress(FileNotFoundError):
            if stat.S_ISDIR(target.stat().st_mode):
                raise IsADirectoryError("it is a folder")
    except (OSError, ValueError) as error:
        raise CardrlError(f"cannot write {target}: {_reason(error)}") from None
    return target


def write_whole(path: PathLike, data: bytes | str) -> None:
    """Replace `path` in one step, so that a crash or a full disk leaves the old file intact."""
    target = as_path(path)
    partial = make_folder(target.parent) / f".{secrets.token_hex(6)}.partial"
    try:
        try:
            with partial.open("wb") as file:
                file.write(data.encode() if isinstance(data, str) else data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise CardrlError(f"cannot write {target}: {_reason(error)}") from None


def _reason(error: Exception) -> object:
    return getattr(error, "strerror", None) or error
