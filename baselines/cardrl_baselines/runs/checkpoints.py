"""An algorithm's state as a file.

Tensors and arrays are stored under the path that leads to them, such as `network.value.bias`. All
else is JSON: a plain value as it is, and anything else as `{"kind": ..., "of": ...}`.
"""

import copy
import json
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from cardrl.common import tensor_files
from cardrl.common.checks import check_int, number
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl_baselines.networks.factory import as_array, put_weights, weights_of
from cardrl_baselines.runs.algorithm import Algorithm

HEADER_BYTES = 1 << 20
MAX_PARTS = 50_000
"""Of one attribute. A larger one, such as a list of transitions, is not saved."""
_CONTAINERS = {kind.__name__: kind for kind in (list, tuple, deque, set)}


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
        for name, _ in _kept(vars(algorithm) | self.attributes, algorithm):
            part: Any = getattr(algorithm, name, None)
            try:
                if name in self.attributes:
                    setattr(algorithm, name, self._unpacked(self.attributes[name], part, device))
                elif _has_state(part) and not isinstance(part, Optimizer) and part.state_dict():
                    raise ValueError("the checkpoint does not have it")
            except (ValueError, KeyError, RuntimeError) as error:
                raise CardrlError(
                    f"the run cannot be resumed, because the algorithm's {name!r} cannot be "
                    f"restored: {error}. To start it afresh, name it in the algorithm's `transient`"
                ) from None

    def _unpacked(self, packed: Any, made: Any, device: torch.device) -> Any:
        """`made` is what the new algorithm has in this place, or `None`."""
        if not isinstance(packed, dict):
            return packed
        kind = packed["kind"]
        content = packed["of"]

        def inner(part: Any, counterpart: Any = None) -> Any:
            return self._unpacked(part, counterpart, device)

        if kind == "array":
            return self.tensors[content].copy()
        if kind == "tensor":
            tensor = torch.tensor(
                self.tensors[content], device=device if packed.get("gpu") else None
            )
            tensor = tensor.bfloat16() if packed.get("bfloat16") else tensor
            if not isinstance(made, Tensor):
                return tensor
            made.data = tensor.to(made.device)  # An optimiser may hold this very tensor.
            return made
        if kind == "dict":
            known = made if isinstance(made, dict) else {}
            entries = {(key := inner(k)): inner(value, known.get(key)) for k, value in content}
            (result := copy.copy(known)).clear()  # A Counter or a defaultdict stays one.
            result.update(entries)
            return result
        if kind in _CONTAINERS:
            olds = iter(made if isinstance(made, list | tuple | deque) else ())
            items = [inner(item, next(olds, None)) for item in content]
            return deque(items, packed["maxlen"]) if kind == "deque" else _CONTAINERS[kind](items)
        if kind == "lost":
            raise ValueError(content)
        if kind == "other" and made is not None:
            return made
        if kind == "object" and hasattr(made, "__dict__"):
            vars(made).update(inner(content, vars(made)))
        elif kind == "state" and _has_state(made):
            _put_state(made, inner(content, _state_of(made)))
        else:
            raise ValueError("it holds an object that the algorithm's __init__ does not make")
        return made


def pack(algorithm: Algorithm) -> tuple[dict[str, Array], dict[str, Any]]:
    """The `tensors` and the `attributes` of a checkpoint. They are copies."""
    tensors: dict[str, Array] = {}
    attributes = {}
    for name, part in _kept(vars(algorithm), algorithm):
        room = tensor_files.MAX_BYTES - HEADER_BYTES - sum(t.nbytes for t in tensors.values())
        packer = _Packer(type(algorithm).__module__, room)
        try:
            attributes[name] = packer.packed(part, name, (id(algorithm),))
            tensors |= packer.tensors
        except OverflowError:
            attributes[name] = {"kind": "lost", "of": "it was too large for a checkpoint"}
    return tensors, attributes


class _Packer:
    """`home` is the algorithm's module. Objects of the classes in it are saved by attribute."""

    def __init__(self, home: str, room: int) -> None:
        self.tensors: dict[str, Array] = {}
        self._home = home
        self._room = room
        self._parts = 0

    def packed(self, value: Any, path: str, within: tuple[int, ...]) -> Any:
        is_numbers = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
        self._room -= value.nbytes if is_numbers or isinstance(value, Tensor) else 0
        self._parts += 1
        if self._room < 0 or self._parts > MAX_PARTS:
            raise OverflowError

        def inner(part: Any, key: object = None) -> Any:
            return self.packed(part, path if key is None else f"{path}.{key}", (*within, id(value)))

        value = value.item() if isinstance(value, np.generic) else value
        if value is None or type(value) in (bool, int, float, str):
            return value
        while path in self.tensors:
            path += "'"
        if is_numbers:
            self.tensors[path] = value.copy()
            return {"kind": "array", "of": path}
        if isinstance(value, Tensor):
            self.tensors[path] = as_array(value)
            short = value.dtype == torch.bfloat16
            return {"kind": "tensor", "of": path, "gpu": not value.is_cpu, "bfloat16": short}
        if id(value) in within:
            return {"kind": "other", "of": "a cycle"}
        if _has_state(value):
            return {"kind": "state", "of": inner(_state_of(value))}
        if isinstance(value, dict):
            return {"kind": "dict", "of": [[inner(k), inner(v, k)] for k, v in value.items()]}
        if type(value) in _CONTAINERS.values():
            items = [inner(item, index) for index, item in enumerate(value)]
            maxlen = getattr(value, "maxlen", None)
            return {"kind": type(value).__name__, "of": items, "maxlen": maxlen}
        if type(value).__module__ == self._home and hasattr(value, "__dict__"):
            return {"kind": "object", "of": inner(vars(value))}
        return {"kind": "other", "of": type(value).__name__}


def _kept(attributes: dict[str, Any], algorithm: Algorithm) -> list[tuple[str, Any]]:
    return [(name, part) for name, part in attributes.items() if name not in algorithm.transient]


def _has_state(part: Any) -> bool:
    return not isinstance(part, type) and hasattr(part, "state_dict")


def _state_of(part: Any) -> Any:
    if not isinstance(part, Optimizer):
        return weights_of(part) if isinstance(part, nn.Module) else part.state_dict()
    whole_state = part.state_dict()
    by_weight = whole_state.pop("state").items()
    return whole_state | {f"{i}.{key}": v for i, state in by_weight for key, v in state.items()}


def _put_state(part: Any, state: Any) -> None:
    if isinstance(part, nn.Module):
        return put_weights(part, state)
    if isinstance(part, Optimizer):
        flat = state
        state = part.state_dict() | {"state": {}}
        for key, value in flat.items():
            index, dot, entry = key.partition(".")
            (state["state"].setdefault(int(index), {}) if dot else state)[entry or key] = value
    if not hasattr(part, "load_state_dict"):
        raise ValueError("it has a state_dict but no load_state_dict")
    part.load_state_dict(state)
    return None


def _upgrade(facts: dict[str, Any], tensors: dict[str, Array]) -> dict[str, Any]:
    """The facts of a checkpoint of any version. Older ones had only their tensors' names."""
    attributes: dict[str, Any] = {}
    for path in () if "attributes" in facts else tensors:
        (name, dot, key) = path.partition(".")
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
    for _, part in _kept(vars(algorithm), algorithm):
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
