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
LARGER_TABLES = {"kaboo": 3, "skyjo-td": 4}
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


def win_rates(name: str, seed: int, seats: int = 2, **changes: Any) -> list[float]:
    """One run's, against each of the opponents."""
    changes |= {"steps": STEPS[name], "seed": seed, "rules.num_players": seats}
    game, agent = trained(name, changes)
    matches = (
        cardrl.evaluate(game, agent, opponent, GAMES_A_MATCH, seed=SEED, num_players=seats)
        for opponent in OPPONENTS
    )
    rates = [match.win_rate for match in matches]
    print(name, changes, rates, file=sys.stderr, flush=True)
    return rates


def algorithms() -> str:
    rows = []
    for name, seats in [*dict.fromkeys(STEPS, 2).items(), *LARGER_TABLES.items()]:
        by_opponent = np.transpose([win_rates(name, seed, seats) for seed in SEEDS]).tolist()
        rows.append([f"`{name}`", str(seats), *map(over_seeds, by_opponent)])
    return table(["Config", "Seats", *(f"Against `{name}`" for name in OPPONENTS)], rows)
