"""Two training seeds on two cores against one, and the memory that each job takes."""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import cardrl
from benchmarks.timing import table
from cardrl.agents.policy_files import SavedPolicy


def _trained(game: str, steps: int, jobs: int, out: Path) -> tuple[float, int]:
    """The whole command's seconds, and the most resident memory that one worker had."""
    words = f"-m cardrl train {game} --set steps={steps} --seeds 1 2 --jobs {jobs}".split()
    peak = 0
    started = time.perf_counter()
    with psutil.Popen([sys.executable, *words, "--out", out], stdout=subprocess.DEVNULL) as command:
        while command.poll() is None:
            time.sleep(0.1)
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max([peak, *(each.memory_info().rss for each in command.children())])
    if command.returncode:
        raise subprocess.CalledProcessError(command.returncode, words)
    return time.perf_counter() - started, peak


def _same_weights(one: Path, other: Path) -> bool:
    first, second = (SavedPolicy.read(run).weights for run in (one, other))
    return all(np.array_equal(first[name], second[name]) for name in first)


def two_seeds(steps: int = 2_000_000) -> str:
    rows = []
    for game in cardrl.GAMES:
        with tempfile.TemporaryDirectory() as folder:
            warm, alone, shared = (Path(folder, name) for name in ("warm", "alone", "shared"))
            _trained(game, 1, 1, warm)  # Compile first.
            slow, _ = _trained(game, steps, 1, alone)
            quick, memory = _trained(game, steps, 2, shared)
            same = all(_same_weights(run, shared / run.name) for run in alone.iterdir())
        times = [f"{slow:.0f} s", f"{quick:.0f} s", f"{slow / quick:.2f}"]
        rows.append([game, f"{steps:,}", *times, "yes" if same else "no", f"{memory >> 20} MiB"])
    header = ["Two seeds", "Steps of each", "One job", "Two jobs", "Speed-up", "Same weights"]
    return table([*header, "Memory of a job"], rows)
