"""PyTorch's global generators, which all the threads of a process share.

Layers draw their first weights from them, and dropout its masks. So that a seed means the same
beside other trainings as alone, one thread at a time uses them, and puts them back as they were.
"""

import contextlib
import threading
from collections.abc import Iterator

import torch

CPU = torch.device("cpu")
_LOCK = threading.RLock()
_thread = threading.local()


@contextlib.contextmanager
def borrowed_generators(device: torch.device = CPU) -> Iterator[None]:
    """Whatever is drawn inside, on the CPU or `device`, is unnoticed by the caller and by runs."""
    lock = contextlib.nullcontext() if hasattr(_thread, "is_worker") else _LOCK
    with lock, torch.random.fork_rng([device] if device.type == "cuda" else []):
        yield


def mark_as_worker() -> None:
    """This thread works for one that may hold the generators, so it must not wait for them."""
    _thread.is_worker = True


class GeneratorState:
    """One stream of random numbers, which the global generators give while it is `in_use`."""

    def __init__(self, seed: int, device: torch.device = CPU) -> None:
        self._device = device
        self._states = {
            each: torch.Generator(each).manual_seed(seed).get_state() for each in (CPU, device)
        }

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        device = self._device
        with borrowed_generators(device):
            torch.set_rng_state(self._states[CPU])
            if device.type == "cuda":
                torch.cuda.set_rng_state(self._states[device], device)
            yield
            self._states[CPU] = torch.get_rng_state()
            if device.type == "cuda":
                self._states[device] = torch.cuda.get_rng_state(device)
