"""What each algorithm learns in a fixed number of steps, on three training seeds."""

import sys
import tempfile
import time
from typing import Any

import numpy as np

import cardrl
from benchmarks.strength import SEED
from benchmarks.timing import table
from cardrl_baselines import load_config, train

GAMES_A_MATCH, SEEDS = 4000, (1, 2, 3)
CONFIGS = ("kaboo", "skyjo", "kaboo-q", "skyjo-q", "kaboo-nfsp")
STEPS = {**dict.fromkeys(CONFIGS, 1_500_000), "skyjo-td": 600_000}
OPPONENTS = ("expert", "champion")


def trained(name: str, changes: dict[str, Any]) -> tuple[str, Any]:
    """The game, and the policy as an agent."""
    config, started = load_config(name, {"evaluations": 0} | changes), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        policy = train(config, folder)
        print(f"{name}: {time.process_time() - started:.0f} s of processor time", file=sys.stderr)
        agent = cardrl.load_agent(policy, config.game, trust_code=True)
    return config.game, agent


def over_seeds(rates: list[float]) -> str:
    return f"{np.mean(rates):.1%} ({100 * min(rates):.1f} to {100 * max(rates):.1f})"


def algorithms(*names: str) -> str:
    rows = []
    for name in names or STEPS:
        agents = [trained(name, {"steps": STEPS[name], "seed": seed}) for seed in SEEDS]
        rates = [
            [cardrl.evaluate(*each, opponent, GAMES_A_MATCH, seed=SEED).win_rate for each in agents]
            for opponent in OPPONENTS
        ]
        rows.append([f"`{name}`", *map(over_seeds, rates)])
        print(name, rates, file=sys.stderr)
    return table(["Config", *(f"Against `{opponent}`" for opponent in OPPONENTS)], rows)
