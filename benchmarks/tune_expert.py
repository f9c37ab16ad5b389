"""Tune the expert's weights with an evolution strategy, and write them into the package.

    python -m benchmarks.tune_expert kaboo --players 2

Each candidate plays `greedy` and the current expert on the same deals, so that it must get
stronger in general, not only against the yardstick. Tuning uses seeds from 1,000,000 up.
"""

import argparse
import json

import numpy as np

import cardrl
from cardrl.agents.bots import ExpertBot, weights_key
from cardrl.core.registry import get_game
from cardrl.engine.jit import Array

FIRST_SEED = 1_000_000
SMALLEST_SCALE = 0.4
SPREAD = 0.35
"""Candidates differ from the current weights by about this share of each."""


def tune(name: str, players: int, generations: int, pairs: int, games: int, seed: int) -> None:
    game, key, rng = get_game(name), weights_key(players), np.random.default_rng(seed)
    tuned = json.loads(game.bots.weights_file.read_text(encoding="utf-8"))
    centre = np.array([tuned[key][weight] for weight in game.bots.weights], float)

    def named(weights: Array) -> dict[str, float]:
        return dict(zip(game.bots.weights, weights.round(3).tolist(), strict=True))

    def fitness(weights: Array, deals: int) -> float:
        """Wins, and the score margin, which says much the same with less noise."""
        bot, current = (ExpertBot(game, {key: named(each)}) for each in (weights, centre))
        results = [
            cardrl.evaluate(name, bot, rival, games, seed=deals, num_players=players)
            for rival in (current, "greedy")
        ]
        return sum(r.win_rate + r.score_margin / (5 * game.round_spread) for r in results)

    for generation in range(generations):
        scale = SPREAD * np.maximum(np.abs(centre), SMALLEST_SCALE)
        noise = rng.standard_normal((pairs, len(centre)))
        seeds = FIRST_SEED + rng.integers(2**32, size=pairs)
        gains = np.array(
            [
                fitness(centre + scale * step, deals) - fitness(centre - scale * step, deals)
                for step, deals in zip(noise, seeds.tolist(), strict=True)
            ]
        )
        rate = 1.5 * (1 - generation / generations) + 0.2
        centre = centre + rate * scale * (gains @ noise) / (pairs * np.sqrt(np.mean(gains**2)))
        print(generation, named(centre), flush=True)
    tuned = json.loads(game.bots.weights_file.read_text(encoding="utf-8")) | {key: named(centre)}
    game.bots.weights_file.write_text(json.dumps(tuned, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=cardrl.GAMES)
    parser.add_argument("--players", type=int, default=2)
    parser.add_argument("--generations", type=int, default=12)
    parser.add_argument("--pairs", type=int, default=12)
    parser.add_argument("--games", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    tune(*vars(parser.parse_args()).values())
