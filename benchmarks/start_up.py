"""The first minute: processor time of whole commands, with an empty cache and a full one.

`python -m benchmarks.start_up CHECKOUT` also times another checkout of cardrl, turn about.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import table

ROOT = Path(__file__).parents[1]
README_LOOP = (ROOT / "README.md").read_text("utf-8").split("```python\n")[1].split("```")[0]
JOBS = {
    "The README's env loop": ["-c", README_LOOP],
    "`cardrl eval kaboo expert greedy`": ["-m", "cardrl", "eval", "kaboo", "expert", "greedy"],
}


def _children_seconds() -> float:
    return os.times().children_user + os.times().children_system


def _cold_and_warm(checkout: Path, arguments: list[str]) -> list[float]:
    """The processor time of a first run and of a second, and the first's time by the clock."""
    seconds = []
    waits = []
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"CARDRL_CACHE_DIR": cache, "PYTHONPATH": str(checkout)}
        for _ in range(2):
            before = _children_seconds()
            started = time.perf_counter()
            command = [sys.executable, *arguments]
            subprocess.run(command, env=variables, cwd=cache, capture_output=True, check=True)
            seconds.append(_children_seconds() - before)
            waits.append(time.perf_counter() - started)
    return [*seconds, waits[0]]


def start_up(other: Path | None = None, repeats: int = 3) -> str:
    rows = []
    checkouts = [ROOT, other] if other else [ROOT]
    for name, arguments in JOBS.items():
        laps = np.array([[_cold_and_warm(c, arguments) for c in checkouts] for _ in range(repeats)])
        for checkout, runs in zip(checkouts, laps.swapaxes(0, 1), strict=True):
            label = name if checkout == ROOT else f"The same in {checkout}"
            times = (f"{seconds:.1f} s" for seconds in np.median(runs, axis=0))
            rows.append([label, *times, f"{np.median(runs[:, 0] / runs[:, 2]):.2f}"])
    header = ["", "First time", "Later", "The first by the clock", "Cores busy in the first"]
    return table(header, rows)


if __name__ == "__main__":
    print(start_up(Path(sys.argv[1]).resolve() if sys.argv[1:] else None))
