"""The processes of a run: one, or as many as `torchrun` started."""

import os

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
        if device == "cuda" and not torch.cuda.is_available():
            raise CardrlError('device is "cuda", but PyTorch finds no CUDA device: use "auto"')
        self.device = torch.device("cpu")
        if device != "cpu" and torch.cuda.is_available():
            self.device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
            torch.cuda.set_device(self.device)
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

    def leaders_number(self, number: float) -> float:
        return float(self._broadcast(torch.tensor(number, dtype=torch.float64)))

    def leaders_bytes(self, data: bytes) -> bytes:
        size = int(self.leaders_number(len(data)))
        if self.count == 1 or size == 0:
            return data
        buffer = torch.frombuffer(bytearray(data if self.leads else size), dtype=torch.uint8)
        return self._broadcast(buffer).numpy().tobytes()

    def drift(self, weights: list[Tensor]) -> float:
        """The largest difference between any rank's weight and the leader's."""
        if self.count == 1:
            return 0.0
        own = torch.cat([weight.detach().flatten() for weight in weights]).cpu()
        largest = (own - self._broadcast(own.clone())).abs().max().to(self.device)
        dist.all_reduce(largest, dist.ReduceOp.MAX)
        return float(largest)

    def close(self) -> None:
        if self._joined:
            dist.destroy_process_group()

    def _broadcast(self, tensor: Tensor) -> Tensor:
        if self.count > 1:
            tensor = tensor.to(self.device)
            dist.broadcast(tensor, 0)
        return tensor.cpu()
