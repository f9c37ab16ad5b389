"""How many threads PyTorch uses.

These networks are small, so more threads gain little. When another program takes a core they
wait for each other, and everything runs tens of times slower.
"""

import contextlib
from collections.abc import Iterator

import torch


@contextlib.contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
