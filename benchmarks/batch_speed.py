"""The batch's speed beside another checkout's: `python -m benchmarks.batch_speed CHECKOUT`.

Each checkout has a process of its own. They take turns, and count processor time.
"""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.timing import table

ROOT = Path(__file__).parents[1]
STEPPER = """
import sys, time, cardrl

batch = cardrl.batch(sys.argv[1], 1024, seed=0, copy=False, encoding=sys.argv[2])
batch.reset()
for _ in sys.stdin:
    started = time.process_time()
    for _ in range(100):
        batch.step(batch.sample_actions())
    print(100 * 1024 / (time.process_time() - started), flush=True)
"""


def _start(checkout: Path, *arguments: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-c", STEPPER, *arguments],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _rate(stepper: subprocess.Popen[str]) -> float:
    assert stepper.stdin and stepper.stdout
    print(file=stepper.stdin, flush=True)
    return float(stepper.stdout.readline())


def batch_speed(other: Path, rounds: int = 61) -> str:
    rows = []
    for kind in itertools.product(("skyjo", "kaboo"), ("cards", "features")):
        with _start(ROOT, *kind) as ours, _start(other, *kind) as theirs:
            # The first rounds spread the tables over all phases.
            rates = np.array([[_rate(ours), _rate(theirs)] for _ in range(2 + rounds)])[2:]
        low, ratio, high = np.percentile(rates[:, 0] / rates[:, 1], [25, 50, 75])
        speeds = (f"{rate:,.0f}" for rate in np.median(rates, axis=0))
        rows.append([", ".join(kind), *speeds, f"{ratio:.2f}", f"{low:.2f} to {high:.2f}"])
    return table(["1,024 tables", "Steps a second", "The other's", "Ratio", "Quartiles"], rows)


if __name__ == "__main__":
    print(batch_speed(Path(sys.argv[1]).resolve()))
