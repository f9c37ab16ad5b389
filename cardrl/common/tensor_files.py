"""Safetensors files that say what they are. Nothing here is ever unpickled."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from cardrl.errors import CardrlError

FORMAT_VERSION = 2
"""Version 1 differs only in that its checksum leaves out the metadata."""
MAX_BYTES = 1 << 30


def encode(kind: str, tensors: dict[str, np.ndarray], facts: dict[str, Any]) -> bytes:
    """`facts` become metadata: text as it is, and anything else as JSON."""
    stored = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    header = {"format": f"cardrl-{kind}", "format_version": FORMAT_VERSION}
    metadata = {k: v if isinstance(v, str) else json.dumps(v) for k, v in (header | facts).items()}
    return safetensors.numpy.save(stored, metadata | {"sha256": _checksum(stored, metadata)})


def read(kind: str, path: Path) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The tensors and the metadata of a file that `encode` made."""
    try:
        if not path.is_file():
            raise CardrlError(f"cannot read the {kind} {path}: there is no such file")
        if path.stat().st_size > MAX_BYTES:
            raise CardrlError(f"{path} is too large: the limit is {MAX_BYTES >> 20} MiB")
        with safetensors.safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != f"cardrl-{kind}":
                raise CardrlError(f"{path} is a safetensors file, but not a cardrl {kind}")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise CardrlError(f"{path} is cut off, or is not a safetensors {kind}: {error}") from None
    except OSError as error:
        raise CardrlError(f"cannot read the {kind} {path}: {error.strerror or error}") from None
    if (version := metadata.get("format_version")) not in ("1", "2"):
        raise CardrlError(f"{path} has format version {version}, which needs a newer cardrl")
    if metadata.pop("sha256", None) != _checksum(tensors, metadata):
        raise CardrlError(f"{path} is damaged: its contents do not match their checksum")
    return tensors, metadata


def _checksum(tensors: dict[str, np.ndarray], metadata: dict[str, str]) -> str:
    digest = hashlib.sha256()
    if metadata["format_version"] != "1":
        shapes = {name: (tensor.dtype.name, tensor.shape) for name, tensor in tensors.items()}
        digest.update(json.dumps([metadata, shapes], sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()
