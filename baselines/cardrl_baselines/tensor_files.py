"""Safetensors files that say what they are. Nothing here is ever unpickled."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from cardrl.errors import CardrlError
from cardrl.files import read_bytes

FORMAT_VERSION = 1
MAX_BYTES = 1 << 30
_LENGTH_BYTES = 8


def encode(kind: str, tensors: dict[str, Tensor], facts: dict[str, Any]) -> bytes:
    """`facts` become metadata: text as it is, and anything else as JSON."""
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = {
        "format": f"cardrl-{kind}",
        "format_version": FORMAT_VERSION,
        "sha256": _digest(stored),
    }
    metadata = {k: v if isinstance(v, str) else json.dumps(v) for k, v in (header | facts).items()}
    return safetensors.torch.save(stored, metadata)


def read(kind: str, path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    return decode(kind, read_bytes(path, kind, MAX_BYTES), str(path))


def decode(kind: str, data: bytes, name: str) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        tensors = safetensors.torch.load(data)
        length = int.from_bytes(data[:_LENGTH_BYTES], "little")
        metadata = (
            json.loads(data[_LENGTH_BYTES : _LENGTH_BYTES + length]).get("__metadata__") or {}
        )
    except (safetensors.SafetensorError, ValueError, KeyError) as error:
        raise CardrlError(f"{name} is cut off, or is not a safetensors {kind}: {error}") from None
    if metadata.get("format") != f"cardrl-{kind}":
        raise CardrlError(f"{name} is a safetensors file, but not a cardrl {kind}")
    if metadata.get("format_version") != str(FORMAT_VERSION):
        version = metadata.get("format_version")
        raise CardrlError(f"{name} has format version {version}, which needs a newer cardrl")
    if metadata.get("sha256") != _digest(tensors):
        raise CardrlError(f"{name} is damaged: its weights do not match their checksum")
    return tensors, metadata


def _digest(tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].float().numpy().tobytes())
    return digest.hexdigest()
