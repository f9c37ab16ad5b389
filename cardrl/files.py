"""Reading files that people have saved, and writing files whole or not at all."""

import codecs
import os
import secrets
from pathlib import Path
from typing import TypeAlias

from cardrl.checks import brief
from cardrl.errors import CardrlError

PathLike: TypeAlias = str | os.PathLike[str]


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise CardrlError(f"expected the path of a file, not {brief(path)}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for an unknown user)


def read_bytes(path: PathLike, what: str, limit: int) -> bytes:
    try:
        with as_path(path).open("rb") as file:
            data = file.read(limit + 1)
    except CardrlError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CardrlError(f"cannot read the {what} {path}: {reason}") from None
    if len(data) > limit:
        raise CardrlError(f"{path} is too large for a {what}: the limit is {limit >> 20} MiB")
    return data


def read_text(path: PathLike, what: str, limit: int) -> str:
    """UTF-8, or the UTF-16 that Windows tools write, with any line ends."""
    data = read_bytes(path, what, limit)
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        raise CardrlError(f"{path} is not a {what}: it is not UTF-8 text") from None
    if not text.strip():
        raise CardrlError(f"{path} is not a {what}: it is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def make_folder(path: PathLike) -> Path:
    folder = as_path(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CardrlError(f"cannot make the folder {folder}: {error.strerror}") from None
    return folder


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
        raise CardrlError(f"cannot write {target}: {error.strerror}") from None
