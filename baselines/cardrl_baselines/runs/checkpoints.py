"""An algorithm's state as a file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from cardrl.common import tensor_files
from cardrl.common.checks import check_int, number
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError, warn
from cardrl_baselines.runs.algorithm import Algorithm
from cardrl_baselines.runs.packing import (
    CannotPackError,
    Packer,
    has_state,
    kept_attributes,
    unpacked,
)

HEADER_BYTES = 1 << 20


@dataclass(frozen=True)
class Checkpoint:
    tensors: dict[str, Array]
    attributes: dict[str, Any]
    steps: int
    seconds: float
    config: dict[str, Any] | None
    """The settings that it was trained under. Version 1 does not have them."""
    outputs: list[float] | None = None
    """What `probe` gave for its network."""

    @classmethod
    def read(cls, path: Path) -> Self:
        tensors, header = tensor_files.read("checkpoint", path)
        try:
            names = ("attributes", "steps", "seconds", "config", "outputs")
            facts = _upgrade({k: json.loads(header[k]) for k in names if k in header}, tensors)
            check_int("steps", facts["steps"], 0, 2**63)
            number("seconds", facts["seconds"], 0, 1e12)
        except (KeyError, ValueError) as error:
            raise CardrlError(f"{path} is damaged in its header: {error}") from None
        return cls(tensors, **facts)

    def encode(self) -> bytes:
        facts = {name: value for name, value in vars(self).items() if name != "tensors"}
        return tensor_files.encode("checkpoint", self.tensors, facts)

    def restore(self, algorithm: Algorithm, device: torch.device) -> None:
        """Raises `CardrlError` unless all that has a state gets it back."""
        for name in vars(algorithm) | self.attributes:
            if name in algorithm.transient:
                continue
            part: Any = getattr(algorithm, name, None)
            try:
                if name in self.attributes:
                    restored = unpacked(self.attributes[name], part, self.tensors, device)
                    setattr(algorithm, name, restored)
                elif has_state(part) and not isinstance(part, Optimizer) and part.state_dict():
                    raise ValueError("the checkpoint does not have it")
            except (ValueError, KeyError, RuntimeError, TypeError, AttributeError) as error:
                raise CardrlError(
                    f"the run cannot be resumed, because the algorithm's {name!r} cannot be "
                    f"restored: {error}. To start it afresh, name it in the algorithm's `transient`"
                ) from None


class AttributeSaver:
    """Make it while the algorithm is new, so that it knows what `__init__` makes.

    `remade` are objects that a resume must not restore, since it makes them anew for each rank.
    """

    def __init__(self, algorithm: Algorithm, remade: list[Any]) -> None:
        self._algorithm = algorithm
        self._remade = remade
        self._made_objects: dict[str, str] = {}
        self._made_values: dict[str, Any] = {}
        self._warned: set[str] = set()
        for name, (packed, packer) in self._packed().items():
            self._made_objects |= packer.relies_on
            if not packer.tensors and _kind(packed) not in ("state", "lost"):
                self._made_values[name] = packed

    def pack(self) -> tuple[dict[str, Array], dict[str, Any]]:
        """A checkpoint's `tensors` and `attributes`, as copies. It warns once of each loss."""
        tensors: dict[str, Array] = {}
        attributes = {}
        for name, (packed, packer) in self._packed().items():
            # What learning has not changed is made again, perhaps from a new budget.
            is_fresh = _kind(packed) == "other" and not packed.get("immutable")
            if is_fresh or self._made_values.get(name, ...) == packed:
                continue
            attributes[name] = packed
            if _kind(packed) == "lost":
                self._warn(name, packed["of"])
                continue
            tensors |= packer.tensors
            if late := [path for path in packer.relies_on if path not in self._made_objects]:
                self._warn(name, f"__init__ did not make {late[0]}, and would have to on a resume")
        return tensors, attributes

    def _packed(self) -> dict[str, tuple[Any, Packer]]:
        results = {}
        room = tensor_files.MAX_BYTES - HEADER_BYTES
        for name, part in kept_attributes(self._algorithm).items():
            packer = Packer(room, self._remade, self._made_objects)
            try:
                packed = packer.packed(part, name, (id(self._algorithm),))
                room -= sum(tensor.nbytes for tensor in packer.tensors.values())
            except (CannotPackError, RecursionError) as error:
                packed = {"kind": "lost", "of": str(error)}
            results[name] = packed, packer
        return results

    def _warn(self, name: str, reason: str) -> None:
        if name not in self._warned:
            self._warned.add(name)
            warn(
                f"a resume of this run will be refused, because the algorithm's {name!r} cannot be "
                f"restored: {reason}. To start it afresh, name it in the algorithm's `transient`"
            )


def _kind(packed: Any) -> str:
    return str(packed["kind"]) if isinstance(packed, dict) else "plain"


def _upgrade(facts: dict[str, Any], tensors: dict[str, Array]) -> dict[str, Any]:
    """The facts of a checkpoint of any version. Older ones had only their tensors' names."""
    attributes: dict[str, Any] = {}
    for path in () if "attributes" in facts else tensors:
        name, dot, key = path.partition(".")
        tensor = {"kind": "tensor", "of": path}
        empty = {"kind": "state", "of": {"kind": "dict", "of": []}}
        if dot:
            attributes.setdefault(name, empty)["of"]["of"].append([key, tensor])
        else:
            attributes[name] = tensor
    return {"attributes": attributes, "config": None} | facts


def require_readable(algorithm: Algorithm) -> None:
    """Refuse at the start a run whose checkpoints would grow past the size that is read back."""
    size = HEADER_BYTES
    for part in kept_attributes(algorithm).values():
        if isinstance(part, nn.Module):
            size += sum(tensor.nbytes for tensor in (*part.parameters(), *part.buffers()))
        elif isinstance(part, Optimizer):  # It will keep up to two moments of each weight.
            size += 2 * sum(w.nbytes for group in part.param_groups for w in group["params"])
        elif isinstance(part, Tensor):
            size += part.nbytes
    if size > tensor_files.MAX_BYTES:
        raise CardrlError(
            f"a checkpoint of this run could take {size >> 20:,} MiB, and the limit is "
            f"{tensor_files.MAX_BYTES >> 20:,} MiB: use a smaller network or buffer"
        )
