"""Refusing work that would not fit in memory, before it starts."""

import contextlib
import math
import mmap
from pathlib import Path, PurePath

import numpy as np
import psutil

from cardrl.errors import CardrlError

_OWN_GROUPS = Path("/proc/self/cgroup")
_LIMIT_FILES = {
    "": (Path("/sys/fs/cgroup"), "memory.max"),
    "memory": (Path("/sys/fs/cgroup/memory"), "memory.limit_in_bytes"),
}


def require_memory(num_bytes: float, what: str) -> None:
    """Refuse `what`, a phrase such as `"2,000,000 tables"`, if that much memory is not free."""
    need = f"{what} would need {num_bytes / 2**30:,.1f} GiB of memory"
    free = min(psutil.virtual_memory().available, _containers_limit())
    if num_bytes > free:
        raise CardrlError(f"{need}, but only {free / 2**30:,.1f} GiB is free")
    try:  # Reserving addresses costs nothing, and meets a limit such as `ulimit -v`.
        mmap.mmap(-1, max(int(num_bytes), 1)).close()
    except OSError:
        raise CardrlError(f"{need}, which is more than this process may have") from None


def reuse_freed_memory() -> None:
    """Make the C library keep freed arrays of up to 31 MiB for the next ones.

    Otherwise glibc hands each back to the system, and every step pays to map its arrays again.
    Freeing one large block raises that threshold, as `mallopt(3)` describes.
    """
    np.empty(31 << 20, np.uint8)


def _containers_limit() -> float:
    """What this process may still take under its control groups, as Docker and SLURM set them."""
    limits = [math.inf]
    with contextlib.suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in _LIMIT_FILES:
                top, name = _LIMIT_FILES[controllers]
                files = (top / f".{each}" / name for each in (group, *PurePath(group).parents))
                texts = (file.read_text().strip() for file in files if file.is_file())
                limits += [int(text) for text in texts if text.isdecimal()]
    return max(min(limits) - psutil.Process().memory_info().rss, 0)
