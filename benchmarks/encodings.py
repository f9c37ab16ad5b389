"""The slot network's learning curve on plain cards, beside that on the engineered features."""

import sys
import tempfile
import time
from pathlib import Path

import cardrl
from benchmarks.strength import SEED, wins
from benchmarks.timing import table
from cardrl_baselines import load_config, train

STEPS, POINTS, SEEDS = 1_000_000, 4, (1, 2)
GAMES_A_MATCH = 1000


def curve(name: str, seed: int) -> list[str]:
    """Games won against `greedy` along one run and against `expert` after it, and its cost."""
    config = load_config(
        name, {"steps": STEPS, "seed": seed, "evaluations": 0, "snapshots": POINTS}
    )
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        policy = train(config, folder)
        seconds = time.process_time() - started
        matches = [(each, "greedy") for each in sorted(Path(folder, "snapshots").iterdir())]
        results = [
            cardrl.evaluate(config.game, agent, opponent, GAMES_A_MATCH, seed=SEED)
            for agent, opponent in (*matches, (policy, "expert"))
        ]
    return [*map(wins, results), f"{seconds:.0f} s"]


def curves() -> str:
    rows = []
    for name in (f"{game}{suffix}" for game in cardrl.GAMES for suffix in ("", "-cards")):
        for seed in SEEDS:
            rows.append([f"`{name}`", str(seed), *curve(name, seed)])
            print(rows[-1], file=sys.stderr)
    marks = [f"{STEPS * (point + 1) // POINTS:,}" for point in range(POINTS)]
    return table(["Config", "Seed", *marks, "Against `expert`", "Processor time"], rows)


if __name__ == "__main__":
    print(curves())
