"""An algorithm's state as a file: each module, optimiser and tensor under its attribute's name."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from cardrl import tensor_files
from cardrl.checks import number, whole
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl_baselines.networks.making import as_arrays

HEADER_BYTES = 1 << 20


@dataclass(frozen=True)
class Checkpoint:
    tensors: dict[str, Array]
    steps: int
    seconds: float
    config: dict[str, Any] | None
    """The settings that it was trained under. Version 1 does not have them."""

    @classmethod
    def of(cls, algorithm: object, steps: int, seconds: float, config: dict[str, Any]) -> Self:
        tensors: dict[str, Tensor] = {}
        for name, part in vars(algorithm).items():
            if isinstance(part, nn.Module):
                tensors |= {f"{name}.{key}": value for key, value in part.state_dict().items()}
            elif isinstance(part, Optimizer):
                for index, state in part.state_dict()["state"].items():
                    kept = {key: value for key, value in state.items() if value is not None}
                    tensors |= {f"{name}.{index}.{k}": torch.as_tensor(v) for k, v in kept.items()}
            elif isinstance(part, Tensor):
                tensors[name] = part
        return cls(as_arrays(tensors), steps, seconds, config)

    @classmethod
    def read(cls, path: Path) -> Self:
        tensors, facts = tensor_files.read("checkpoint", path)
        try:
            steps = whole("steps", json.loads(facts["steps"]), 0, 2**63)
            seconds = number("seconds", json.loads(facts["seconds"]), 0, 1e12)
        except (KeyError, ValueError) as error:
            raise CardrlError(f"{path} is damaged in its header: {error}") from None
        return cls(tensors, steps, seconds, json.loads(facts.get("config", "null")))

    def encode(self) -> bytes:
        facts = {"steps": self.steps, "seconds": self.seconds, "config": self.config}
        return tensor_files.encode("checkpoint", self.tensors, facts)

    def restore(self, algorithm: object) -> None:
        for name, part in list(vars(algorithm).items()):
            own = {
                key.removeprefix(f"{name}."): torch.tensor(array)
                for key, array in self.tensors.items()
                if key.startswith(f"{name}.")
            }
            if isinstance(part, nn.Module):
                part.load_state_dict(own)
            elif isinstance(part, Optimizer):
                state: dict[int, dict[str, Tensor]] = {}
                for key, tensor in own.items():
                    index, _, entry = key.partition(".")
                    state.setdefault(int(index), {})[entry] = tensor
                part.load_state_dict(part.state_dict() | {"state": state})
            elif isinstance(part, Tensor) and name in self.tensors:
                part.data = torch.tensor(self.tensors[name]).to(part)


def require_readable(algorithm: object) -> None:
    """Refuse at the start a run whose checkpoints would grow past the size that is read back."""
    size = HEADER_BYTES
    for part in vars(algorithm).values():
        if isinstance(part, nn.Module):
            size += sum(tensor.nbytes for tensor in part.state_dict().values())
        elif isinstance(part, Optimizer):  # It will keep up to two moments of each weight.
            size += 2 * sum(w.nbytes for group in part.param_groups for w in group["params"])
        elif isinstance(part, Tensor):
            size += part.nbytes
    if size > tensor_files.MAX_BYTES:
        raise CardrlError(
            f"a checkpoint of this run could take {size >> 20:,} MiB, and the limit is "
            f"{tensor_files.MAX_BYTES >> 20:,} MiB: use a smaller network or buffer"
        )
