"""Training speed on a GPU beside the CPU. Run `python -m benchmarks.devices [DEVICE ...]`."""

import sys
import time
from typing import Any

from cardrl_baselines import load_config
from cardrl_baselines.networks.threads import using_threads
from cardrl_baselines.runs.learner import Learner
from cardrl_baselines.runs.ranks import Ranks

WARMING, TIMED = 1.5, 2.5
"""Seconds."""
LARGE = {"ppo.tables": 8192, "ppo.horizon": 16, "ppo.minibatch": 16384}
CONFIGS: list[tuple[str, dict[str, Any]]] = [
    ("skyjo", {}),
    ("kaboo", {}),
    ("kaboo", LARGE | {"threads": 8}),
    ("kaboo-q", {}),
    ("skyjo-td", {}),
    ("skyjo-master", {"threads": 12}),
    ("kaboo-master", {"threads": 12, "oracle.horizon": 2}),
]


def learn_for(learner: Learner, seconds: float) -> float:
    started, steps = time.perf_counter(), 0
    while (spent := time.perf_counter() - started) < seconds:
        steps += learner.learn()[0]
    return steps / spent


def steps_per_second(name: str, changes: dict[str, Any], device: str) -> float:
    config = load_config(name, changes)
    with using_threads(config.threads):
        learner = Learner(config, Ranks(device))
        learner.learn()
        learn_for(learner, WARMING)
        return learn_for(learner, TIMED)


if __name__ == "__main__":
    for name, changes in CONFIGS:
        rates = {d: steps_per_second(name, changes, d) for d in sys.argv[1:] or ("cpu", "cuda")}
        print(name, changes, *(f"{d}: {rate:,.0f}" for d, rate in rates.items()), flush=True)
