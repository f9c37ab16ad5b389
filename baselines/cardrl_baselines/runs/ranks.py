"""The processes of a run: one, or as many as `torchrun` started."""

import os
import warnings
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from cardrl.errors import CardrlError


class Ranks:
    """Rank 0 leads: it keeps the clock and writes the files. Alone, every exchange is free."""

    def __init__(self, device: str) -> None:
        self.count = int(os.environ.get("WORLD_SIZE", "1"))
        self.rank = int(os.environ.get("RANK", "0")) if self.count > 1 else 0
        self.leads = self.rank == 0
        self.device = _device(device)
        self._joined = self.count > 1 and not dist.is_initialized()
        if self._joined:
            dist.init_process_group("nccl" if self.device.type == "cuda" else "gloo")

    def average(self, tensors: list[Tensor]) -> None:
        """In place, in one exchange."""
        if self.count > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            dist.all_reduce(flat)
            parts = (flat / self.count).split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view_as(tensor))

    def totals(self, *numbers: float) -> list[float]:
        """Each number, summed over the ranks."""
        if self.count == 1:
            return list(numbers)
        tensor = torch.tensor(numbers, dtype=torch.float64, device=self.device)
        dist.all_reduce(tensor)
        return list(tensor.tolist())

    def leaders(self, value: Any) -> Any:
        """The `value` that the leader gives."""
        held = [value]
        if self.count > 1:
            dist.broadcast_object_list(held)
        return held[0]

    def drift(self, weights: list[Tensor]) -> float:
        """The largest difference from the leader's weights, summed over the ranks."""
        own = torch.cat([weight.detach().flatten() for weight in weights]).cpu()
        return self.totals(float((own - self.leaders(own)).abs().max()))[0]

    def close(self) -> None:
        if self._joined:
            dist.destroy_process_group()


def _device(wanted: str) -> torch.device:
    """A GPU of the rank's own. Ranks cannot share one, so with too few all use the CPU."""
    gpus = torch.cuda.device_count() if wanted != "cpu" and torch.cuda.is_available() else 0
    index = int(os.environ.get("LOCAL_RANK", "0"))
    needed = max(int(os.environ.get("LOCAL_WORLD_SIZE", "1")), index + 1)
    if gpus >= needed:
        torch.cuda.set_device(index)
        return torch.device("cuda", index)
    shortage = f"this machine has {needed} ranks but only {gpus} GPUs"
    if wanted == "cuda":
        reason = shortage if gpus else "PyTorch finds no CUDA device"
        raise CardrlError(f'device is "cuda", but {reason}: use "auto"')
    if gpus:
        warnings.warn(f"{shortage}, so they train on the CPU", stacklevel=2)
    return torch.device("cpu")
