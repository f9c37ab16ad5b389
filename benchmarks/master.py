"""The figures on the masters' pages. Run `python -m benchmarks.master GAME [PART ...]`."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import cardrl
from benchmarks.strength import SEED, wins
from cardrl.checks import one_of
from cardrl.core.registry import get_game
from cardrl.engine.jit import Array
from cardrl_baselines import load_config, train

GAMES, DEEP_GAMES, SMALL_GAMES = 20_000, 5_000, 2_000
QUIET = {"evaluations": 0}
QUICK = {
    "skyjo": [("skyjo-td", 600_000, GAMES), ("skyjo", 1_500_000, SMALL_GAMES)],
    "kaboo": [("kaboo", 1_500_000, GAMES // 2)],
}
"""Each config with its steps, and the games that it then plays."""
OPTIONS: dict[str, list[dict[str, Any]]] = {
    "skyjo": [{"rounds": 1}, {"opening_flips": "first_round"}, {"turn_limit": 6}],
    "kaboo": [{"scoring": "tens"}, {"points": {"JOKER": 0}}, {"rounds": None}],
}


class Timed:
    """An agent, and the processor time that its decisions have taken."""

    def __init__(self, game: str, agent: Any) -> None:
        self.agent = cardrl.load_agent(agent, game)
        cardrl.evaluate(game, self.agent, "random", 2, rounds=1)  # Compiling is not timed.
        self.seconds = 0.0

    def act(self, observations: Array, action_masks: Array) -> Any:
        started = time.process_time()
        actions = self.agent.act(observations, action_masks)
        self.seconds += time.process_time() - started
        return actions


def against_champion(game: str, agent: Any, games: int, num_players: int = 2) -> str:
    first, champion = Timed(game, agent), Timed(game, "champion")
    result = cardrl.evaluate(game, first, champion, games, seed=SEED, num_players=num_players)
    ratio = first.seconds / (champion.seconds / (num_players - 1))
    cost = f"{1000 * first.seconds / result.games:.1f} ms a game, {ratio:.2f} times champion's"
    return f"{num_players} seats: {wins(result)} of {result.games:,} games; {cost}"


def strength(game: str) -> Iterator[str]:
    for num_players in (2, 4, 8) if game == "skyjo" else (2, 4):
        yield against_champion(game, "master", GAMES, num_players)


def other_sizes(game: str) -> Iterator[str]:
    for num_players in (3, 5, 6):
        yield against_champion(game, "master", 3_000, num_players)


def deep(game: str) -> Iterator[str]:
    yield against_champion(game, "master:deep", DEEP_GAMES)


def sampled(game: str) -> Iterator[str]:
    yield against_champion(game, cardrl.load_agent("master", game, temperature=1.0), GAMES // 2)


def turn_limit(game: str) -> Iterator[str]:
    for n in (2, 4, max(get_game(game).table_sizes)):
        result = cardrl.evaluate(
            game, "master", "master", SMALL_GAMES // n, seed=SEED, num_players=n
        )
        rounds = round(result.games * result.rounds_per_game)
        wrong = f"; {result.habits['wrong_snaps']:.3f} wrong snaps each" if game == "kaboo" else ""
        yield f"{n} seats: {result.turn_limit_rate:.2%} of {rounds:,} rounds{wrong}"


def options(game: str) -> Iterator[str]:
    for rules in OPTIONS[game]:
        result = cardrl.evaluate(game, "master", "champion", DEEP_GAMES, seed=SEED, **rules)
        yield f"{rules}: {wins(result)}"


def quick(game: str) -> Iterator[str]:
    """The configs that train in a minute or less, on three training seeds."""
    for name, steps, games in QUICK[game]:
        with tempfile.TemporaryDirectory() as folder:
            train(load_config(name, QUIET | {"steps": 1}), f"{folder}/compiling")
            for seed in (1, 2, 3):
                config = load_config(name, QUIET | {"seed": seed, "steps": steps})
                started = time.process_time()
                policy = train(config, f"{folder}/{seed}")
                took = f"{name}, seed {seed}, {time.process_time() - started:.0f} s"
                yield f"{took}, {against_champion(game, policy, games)}"


PARTS = {
    part.__name__: part
    for part in (strength, other_sizes, deep, sampled, turn_limit, options, quick)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.master", description=__doc__)
    parser.add_argument("game", choices=cardrl.GAMES)
    parser.add_argument("parts", nargs="*", type=lambda name: one_of("part", name, PARTS))
    given = parser.parse_args()
    for part in given.parts or PARTS:
        for line in PARTS[part](given.game):
            print(f"{part}: {line}", flush=True)
