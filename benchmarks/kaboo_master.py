"""The figures on the page of Kaboo's master. Times are one core's."""

import argparse
import time
from typing import Any

import numpy as np

import cardrl
from benchmarks.strength import SEED, wins
from benchmarks.timing import table
from cardrl.agents.loading import AgentSpec

WON = ["Agent", "Against", "Rules", "Games", "Won", "Wrong snaps a round"]


def _match(name: str, agent: AgentSpec, opponent: str, games: int, **rules: Any) -> list[str]:
    result = cardrl.evaluate("kaboo", agent, opponent, games, seed=SEED, progress=True, **rules)
    changes = " ".join(f"`{key}={value}`" for key, value in rules.items())
    wrong_snaps = f"{result.habits['wrong_snaps']:.3f}"
    return [name, f"`{opponent}`", changes, f"{result.games:,}", wins(result), wrong_snaps]


def targets() -> str:
    rows = [
        _match("`master`", "master", "champion", 20_000),
        _match("`master:deep`", "master:deep", "champion", 5_000),
        _match("`master`", "master", "champion", 20_000, num_players=4),
    ]
    return table(WON, rows)


def others() -> str:
    sampling = cardrl.load_agent("master", "kaboo", temperature=1.0)
    rows = [
        _match("`master`, sampled", sampling, "champion", 10_000),
        _match("`master`", "master", "champion", 5_000, scoring="tens"),
    ]
    return table(WON, rows)


def cost() -> str:
    """Each agent against itself, in turns."""
    rows = []
    for n, games in ((2, 1000), (4, 400), (6, 120)):
        seconds, stalls = {"master": 0.0, "champion": 0.0}, []
        for lap, agent in enumerate(2 * list(seconds)):
            cardrl.evaluate("kaboo", agent, agent, 1, rounds=1)  # Compile first.
            started = time.process_time()
            result = cardrl.evaluate(
                "kaboo", agent, agent, games, seed=SEED + lap // 2, num_players=n
            )
            seconds[agent] += time.process_time() - started
            stalls += [result.turn_limit_rate] if agent == "master" else []
        ratio, game = seconds["master"] / seconds["champion"], 500 * seconds["master"] / games
        rows.append(
            [str(n), f"{2 * games:,}", f"{game:.1f} ms", f"{ratio:.2f}", f"{np.mean(stalls):.2%}"]
        )
    return table(["Players", "Games", "A game", "Times `champion`'s", "Rounds at the limit"], rows)


PARTS = {part.__name__: part for part in (targets, others, cost)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.kaboo_master", description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="by default all")
    for part in parser.parse_args().part or PARTS:
        print(f"\n## {part}\n\n{PARTS[part]()}", flush=True)
