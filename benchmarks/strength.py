"""Strength figures that no single `cardrl` command gives."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import cardrl
from benchmarks.timing import table
from cardrl import GAMES, Result, Seats
from cardrl.engine.jit import Array
from cardrl.evaluation.intervals import win_interval

SEED = 2026
"""These deals are used for reporting only, never for tuning."""


def wins(result: Result) -> str:
    low, high = result.win_rate_ci
    return f"{result.win_rate:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def for_each_game(measure: Callable[[str], list[str]]) -> list[list[str]]:
    """Each game in a process of its own, side by side."""
    with ProcessPoolExecutor(len(GAMES), multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(measure, GAMES))


class _Timed:
    def __init__(self, agent: cardrl.SeatAgent) -> None:
        self.agent, self.seconds, self.moves = agent, 0.0, 0

    def decide(self, seats: Seats) -> Array:
        started = time.process_time()
        actions = np.asarray(self.agent.decide(seats))
        self.seconds += time.process_time() - started
        self.moves += len(seats)
        return actions


def search() -> str:
    rows = []
    for game, games in {"skyjo": 100, "kaboo": 1000}.items():
        cardrl.evaluate(game, "search:16", "expert", 2, rounds=1)  # Compile first.
        agent = _Timed(cardrl.load_agent("search", game))
        result = cardrl.evaluate(game, agent, "expert", games, seed=SEED, progress=True)
        pace = f"{1000 * agent.seconds / agent.moves:.1f} ms"
        rows.append([game, f"{games:,}", wins(result), pace, f"{result.turns_per_round:.0f}"])
    return table(
        ["`search` against `expert`", "Games", "Won", "Time a move", "Turns a round"], rows
    )


def coverage() -> str:
    """How often a 200-game interval holds the true rate, in matches drawn from 40,000 games."""
    rows, rng = [], np.random.default_rng(0)
    for game in GAMES:
        for n in (2, 4):
            result = cardrl.evaluate(game, "expert", "greedy", 40_000, seed=SEED, num_players=n)
            draws = rng.choice(result.deal_win_rates, (10_000, 200 // n))
            low, high = np.array([win_interval(np.repeat(d[:, None], n, 1)) for d in draws]).T
            covered = ((low <= result.win_rate) & (result.win_rate <= high)).mean()
            rows.append([game, str(n), f"{covered:.1%}", f"{result.pairing_gain:.2f}"])
    return table(["`expert` against `greedy`", "Players", "Covered", "Pairing gain"], rows)
