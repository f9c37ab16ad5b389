"""The masters' figures on the results page. Run `python -m benchmarks.master GAME [PART ...]`."""

import argparse
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import cardrl
from benchmarks.calibration import CORNERS, worst_bin
from benchmarks.strength import SEED, wins
from cardrl.agents.loading import load_player
from cardrl.common.checks import one_of
from cardrl.core.registry import get_game
from cardrl.engine.jit import Array
from cardrl.engine.rng import spread
from cardrl.evaluation.intervals import mean_interval
from cardrl.games.kaboo.master import best_response, inference
from cardrl.games.kaboo.master.search import odds_of

GAMES, DEEP_GAMES, HOUSE_GAMES = 20_000, 5_000, 4_000
JUDGED_GAMES, SEARCHED_GAMES, RESPONSE_GAMES = 2_000, 300, 80
REFEREED = 384
"""Deals and rollouts that value each move in which a search differs from `master`."""
SEATS = {"skyjo": (2, 4, 8), "kaboo": (2, 3, 4, 6)}
HOUSE_RULES: dict[str, list[dict[str, Any]]] = {
    "skyjo": [{"turn_limit": 6}, {"columns": 3}, {"columns": 2, "turn_limit": 9, "target": 60}],
    "kaboo": [
        {"call_penalty": 30},
        {"call_bonus": 0, "call_penalty": 10, "points": {"JOKER": 0, "KR": -1}, "target": 100},
        {"hand_size": 6, "snap_penalty": 1, "call_penalty": 20, "rounds": 3},
        {"scoring": "tens", "take_discard": False, "call_bonus": 15, "call_penalty": 15},
        {"snapping": False, "points": {"KB": 30, "J": 0}, "peeks": 1, "rounds": 6},
        {"hand_size": 3, "turn_limit": 8, "call_bonus": 10, "call_penalty": 25, "target": 50},
        {"call_bonus": 12, "call_penalty": 7, "points": {"A": 0, "Q": 20}, "rounds": 5},
        {"hand_size": 5, "peeks": 3, "snap_match": "points", "call_penalty": 35, "target": 80},
        {"num_players": 4, "call_bonus": 0, "call_penalty": 15, "points": {"KR": -2}},
    ],
}
"""No network was fitted to these, and Kaboo's last three had no part in any choice."""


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
    for num_players in SEATS[game]:
        yield against_champion(game, "master", GAMES, num_players)


def house(game: str) -> Iterator[str]:
    for rules in HOUSE_RULES[game]:
        for opponent in ("greedy", "expert") if game == "skyjo" else ("expert",):
            result = cardrl.evaluate(game, "master", opponent, HOUSE_GAMES, seed=SEED, **rules)
            yield f"{rules}, against {opponent}: {wins(result)}"


def calibration(game: str) -> Iterator[str]:
    for rules in HOUSE_RULES[game]:
        yield f"{rules}: {worst_bin(game, rules, SEED)}"


def corners(game: str) -> Iterator[str]:
    """The same at the limits within which `master` agrees to judge."""
    for rules in CORNERS[game]:
        yield f"{rules}: {worst_bin(game, rules, SEED)}"


def deep(game: str) -> Iterator[str]:
    if game == "skyjo":
        yield against_champion(game, "master:deep", DEEP_GAMES)
    else:
        yield _judged("master:deep", JUDGED_GAMES)
        yield from _searched("master:deep", "champion", SEARCHED_GAMES)


def responses(game: str) -> Iterator[str]:
    """Kaboo's `cardrl exploit AGENT --algorithm search`."""
    for name in ("master", "champion", "champion@1") if game == "kaboo" else ():
        rival = load_player(name, get_game(game), get_game(game).options.parse({}))
        for line in _searched(best_response(rival), name, RESPONSE_GAMES):
            yield f"to {name}, {line}"


def _judged(agent: str, games: int) -> str:
    result = cardrl.evaluate("kaboo", agent, "champion", games, seed=SEED, judge="master")
    low, high = np.multiply(result.adjusted_win_rate_ci or (), 100)
    adjusted = f"{result.adjusted_win_rate:.1%} ({low:.1f} to {high:.1f})"
    return f"{wins(result)} of {result.games:,} games, and without luck {adjusted}"


def _searched(agent: Any, rival: str, games: int) -> Iterator[str]:
    played = (_searched_game(agent, rival, number) for number in range(games))
    gains, won, seconds = zip(*played, strict=True)
    for name, each in {"gain over master": gains, "won": won}.items():
        low, high = np.multiply(mean_interval(np.array(each)) or (), 100)
        yield f"{name}: {np.mean(each):.1%} ({low:.1f} to {high:.1f}) in {games} games"
    times = np.concatenate(seconds)
    yield f"{times.mean():.2f} s a decision, and at most {times.max():.2f} s"


def _searched_game(agent: Any, rival: str, number: int) -> tuple[float, float, list[float]]:
    """A Kaboo agent's gain over `master` in one game, its result, and its decisions' times.

    By the performance difference lemma, the gain is the sum of its moves' advantages over those
    of `master`. Where the two differ, both are rolled out against the real rival, with fresh draws.
    """
    env, rng, gain, seconds = cardrl.env("kaboo"), np.random.default_rng(number), 0.0, []
    env.reset(seed=int(spread(SEED, number + 1)[number // 2]))
    table, seat = env.table, number % 2
    model = load_player(rival, table.game, table.options)
    referee = best_response(model).under(table.options)
    while not table.records["over"][0]:
        if table.actor != seat:
            env.step(cardrl.choose(rival, env))
            continue
        usual, started = cardrl.choose("master", env), time.process_time()
        action = cardrl.choose(agent, env)
        seconds.append(time.process_time() - started)
        if action != usual:
            # The true deal, and any other in which the rival plays the same, are equally likely.
            deals = inference.deal(table, REFEREED, rng)
            deals.records[0] = table.records[0]
            weights = inference.weigh(table, deals, partial(odds_of, model), mistakes=1e-9)
            worlds = deals.copies(rng.choice(REFEREED, REFEREED, p=weights))
            inference.shuffle_unseen(worlds, rng)
            gain += np.diff(referee.roll_out(table, worlds, np.array([usual, action])).mean(1))[0]
        env.step(action)
    print(number, gain, table.records["shares"][0, seat], sum(seconds), file=sys.stderr, flush=True)
    return gain, table.records["shares"][0, seat], seconds


PARTS = {part.__name__: part for part in (strength, house, calibration, corners, deep, responses)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.master", description=__doc__)
    parser.add_argument("game", choices=cardrl.GAMES)
    parser.add_argument("parts", nargs="*", type=lambda name: one_of("part", name, PARTS))
    given = parser.parse_args()
    for part in given.parts or PARTS:
        for line in PARTS[part](given.game):
            print(f"{part}: {line}", flush=True)
