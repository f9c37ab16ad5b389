"""A match on two cores against one, and the memory that each job takes."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor, wait

import psutil

import cardrl
from benchmarks.strength import SEED
from benchmarks.timing import table


def _measured(game: str, agent: str, games: int, jobs: int) -> tuple[cardrl.Result, float, int]:
    """The result, its seconds, and the most resident memory that one worker had."""
    peak = 0
    started = time.perf_counter()
    with ThreadPoolExecutor(1) as thread:
        match = thread.submit(cardrl.evaluate, game, agent, "expert", games, seed=SEED, jobs=jobs)
        while wait([match], timeout=0.2).not_done:
            for worker in psutil.Process().children():
                with contextlib.suppress(psutil.NoSuchProcess):
                    peak = max(peak, worker.memory_info().rss)
    return match.result(), time.perf_counter() - started, peak


def matches(deep_games: int = 200, champion_games: int = 8192) -> str:
    rows = []
    for game in cardrl.GAMES:
        for agent, games in {"master:deep": deep_games, "champion": champion_games}.items():
            cardrl.evaluate(game, agent, "expert", 2, rounds=1)  # Compile first.
            alone, slow, _ = _measured(game, agent, games, jobs=1)
            shared, quick, memory = _measured(game, agent, games, jobs=2)
            times = [f"{slow:.0f} s", f"{quick:.0f} s", f"{slow / quick:.2f}"]
            same = "yes" if alone == shared else "no"
            rows.append([f"{game}, `{agent}`", f"{games:,}", *times, same, f"{memory >> 20} MiB"])
    header = ["Against `expert`", "Games", "One job", "Two jobs", "Speed-up", "Same result"]
    return table([*header, "Memory of a job"], rows)
