"""What each algorithm learns in a fixed number of steps, on three training seeds."""

import functools
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import cardrl
from benchmarks.strength import SEED, wins
from benchmarks.timing import table
from cardrl_baselines import load_config, train
from cardrl_baselines.exploit import exploit

STEPS, GAMES_A_MATCH, SEEDS = 1_500_000, 4000, (1, 2, 3)
LONG_STEPS, RESPONSE_STEPS = 4_500_000, 1_500_000
MLP = {"network.factory": f"{Path(__file__).parents[1] / 'examples/own_network.py'}:Mlp"}
RUNS: dict[str, tuple[str, dict[str, Any], tuple[str, ...]]] = {
    "`kaboo-q`": ("kaboo-q", {}, ("greedy", "expert")),
    "`skyjo-q`": ("skyjo-q", {}, ("greedy", "expert")),
    "`kaboo-nfsp`": ("kaboo-nfsp", {}, ("random", "greedy")),
    "`kaboo` with a plain MLP": ("kaboo", MLP, ("random", "greedy")),
    "`kaboo`": ("kaboo", {}, ("greedy", "expert")),
    "`skyjo`": ("skyjo", {}, ("greedy", "expert")),
}


def trained(name: str, changes: dict[str, Any]) -> tuple[str, Any]:
    """The game, and the policy as an agent."""
    config, started = load_config(name, {"evaluations": 0} | changes), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        policy = train(config, folder)
        print(f"{name}: {time.process_time() - started:.0f} s of processor time", file=sys.stderr)
        agent = cardrl.load_agent(policy, config.game, trust_code=True)
    return config.game, agent


def against(game: str, agent: Any, opponent: str) -> str:
    return wins(cardrl.evaluate(game, agent, opponent, GAMES_A_MATCH, seed=SEED))


def algorithms() -> str:
    rows = []
    for label, (name, changes, opponents) in RUNS.items():
        agents = [trained(name, changes | {"steps": STEPS, "seed": seed}) for seed in SEEDS]
        for opponent in opponents:
            rows.append([label, f"`{opponent}`", *(against(*each, opponent) for each in agents)])
            print(rows[-1], file=sys.stderr)
    return table(["Config", "Against", *(f"Seed {seed}" for seed in SEEDS)], rows)


@functools.cache
def long_nfsp() -> Any:
    return trained("kaboo-nfsp", {"steps": LONG_STEPS, "seed": 1})[1]


def nfsp() -> str:
    """A longer run, and what a PPO best response wins against its mixed policy."""
    rows = [[f"Won against `{o}`", against("kaboo", long_nfsp(), o)] for o in ("greedy", "expert")]
    with tempfile.TemporaryDirectory() as folder:
        changes = {"steps": RESPONSE_STEPS, "evaluations": 0, "seed": SEED}
        response = exploit("kaboo", f"{__name__}:long_nfsp", {}, changes, folder, GAMES_A_MATCH)
    rows.append(["Won by its best response", wins(response)])
    return table([f"`kaboo-nfsp` after {LONG_STEPS:,} steps", ""], rows)
