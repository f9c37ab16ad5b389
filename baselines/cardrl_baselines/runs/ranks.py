"""The processes of a run: one, or as many as `torchrun` started."""

import atexit
import datetime
import functools
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from cardrl.errors import CardrlError, warn

PATIENCE = datetime.timedelta(days=7)
"""The others wait over gloo while the leader evaluates. They notice at once if it dies."""
Made = TypeVar("Made")


class Ranks:
    """Rank 0 leads: it decides the settings, keeps the clock and writes the files."""

    failed = False
    """Whether a training in this process has ended in an error."""

    def __init__(self, device: str = "cpu") -> None:
        if "WORLD_SIZE" not in os.environ and os.environ.get("SLURM_STEP_NUM_TASKS", "1") != "1":
            raise CardrlError(
                "srun started several tasks, and each would train the same run alone: start "
                "torchrun from srun, or set WORLD_SIZE=1 if each task has a run of its own"
            )
        self.count = int(os.environ.get("WORLD_SIZE", "1"))
        self.rank = int(os.environ.get("RANK", "0")) if self.count > 1 else 0
        self.leads = self.rank == 0
        self.device = torch.device("cpu") if device == "cpu" else self._own_gpu(device)

    def gathered(self, value: Made) -> list[Made]:
        """Every rank's `value`."""
        values = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value, _group("gloo"))
        return values

    def run_on_rank_zero(self, job: Callable[[], Made]) -> Made:
        """The leader alone does `job`, and all get its result. If it fails, all raise."""
        outcome: list[Any] = [None, "it was interrupted"]
        try:
            if self.leads:
                outcome = [job(), None]
        except Exception as error:
            outcome[1] = str(error)
            raise
        finally:
            if self.count > 1:
                dist.broadcast_object_list(outcome, 0, _group("gloo"))
        if outcome[1] is not None:
            raise CardrlError(f"rank 0 stopped: {outcome[1]}")
        return outcome[0]

    def average_gradients(self, weights: list[Tensor]) -> None:
        """In one exchange. A weight that only some ranks used has a zero gradient on the rest."""
        if self.count == 1:
            return
        used = torch.tensor([w.grad is not None for w in weights], device=self.device)
        parts = [(torch.zeros_like(w) if w.grad is None else w.grad).flatten() for w in weights]
        flat = torch.cat([*parts, used])
        dist.all_reduce(flat, group=self._device_group())
        *means, users = (flat / self.count).split([*map(len, parts), len(used)])
        for weight, mean, share in zip(weights, means, users.tolist(), strict=True):
            weight.grad = mean.view_as(weight).to(weight.dtype) if share else None

    def follow_leader(self, tensors: Iterable[Tensor]) -> None:
        """Overwrite each tensor with the leader's."""
        for tensor in tensors if self.count > 1 else ():
            shared = tensor.detach().contiguous()
            dist.broadcast(shared, 0, self._device_group())
            tensor.detach().copy_(shared)

    def drift(self, weights: Iterable[Tensor]) -> float:
        """The largest difference between any rank's weight and the leader's."""
        own = torch.cat([weight.detach().flatten() for weight in weights]).cpu()
        return max(self.gathered(float((own - self.run_on_rank_zero(lambda: own)).abs().max())))

    def _device_group(self) -> Any:
        return _group("nccl" if self.device.type == "cuda" else "gloo")

    def _own_gpu(self, wanted: str) -> torch.device:
        """Ranks cannot share a GPU, so unless each has one, all use the CPU."""
        visible = torch.cuda.device_count() if torch.cuda.is_available() else 0
        named = wanted.partition(":")[2]
        index = int(named) if named else torch.cuda.current_device() if visible else 0

        def count_gpus() -> int:
            own = str(torch.cuda.get_device_properties(index).uuid) if index < visible else None
            return len(set(self.gathered(own)) - {None})

        if (gpus := count_gpus()) < self.count and not named:  # The script has not spread them.
            index = int(os.environ.get("LOCAL_RANK", "0")) % max(visible, 1)
            gpus = count_gpus()
        if gpus < self.count:
            shortage = f"there are {self.count} ranks but only {gpus} GPUs"
            if wanted != "auto":
                found = f"only {visible} CUDA device(s)" if visible else "no CUDA device"
                reason = shortage if gpus else f"PyTorch finds {found}"
                raise CardrlError(f'device is "{wanted}", but {reason}: use "auto"')
            if gpus:
                warn(f"{shortage}, so they train on the CPU")
            return torch.device("cpu")
        try:
            torch.ones(1, device=f"cuda:{index}").add_(1).item()
        except RuntimeError as error:
            raise CardrlError(
                f"this build of PyTorch cannot compute on the GPU ({str(error).splitlines()[0]}): "
                'install one that can, or set device = "cpu"'
            ) from None
        return torch.device("cuda", index)


@functools.cache
def _group(backend: str) -> Any:
    """It lasts as long as the process, because PyTorch cannot join ranks a second time."""
    if not dist.is_initialized():
        dist.init_process_group("gloo", timeout=PATIENCE)
        atexit.register(_leave)
    return dist.new_group(backend=backend, timeout=PATIENCE)


def _leave() -> None:
    """Close the groups at exit, unless NCCL would then wait for ranks that wait for this one."""
    failed = Ranks.failed or hasattr(sys, "last_value")  # That is an exception that nobody caught.
    if dist.is_initialized() and not (failed and torch.cuda.is_initialized()):
        dist.destroy_process_group()
        # A group's threads end only with the group. One still at work can abort Python's exit.
        _group.cache_clear()
