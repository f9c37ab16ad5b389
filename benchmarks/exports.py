"""Taking things out: how fast a dataset is made, and how closely an exported policy plays."""

import functools
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import cardrl
from benchmarks.peers import aec
from benchmarks.timing import Race, table


def datasets(games: int = 10_000) -> str:
    """From the files of a match between bots, beside the AEC loop in the same encoding."""
    rows = []
    for game in cardrl.GAMES:
        with tempfile.TemporaryDirectory() as folder:
            cardrl.evaluate(game, "expert", "greedy", games, replays=folder)
            for encoding in ("features", "cards"):
                make = functools.partial(cardrl.dataset, encoding=encoding)
                make(min(Path(folder).iterdir()))
                loop = Race({"loop": aec(cardrl.env(game, encoding=encoding))}, 10).rate("loop")
                started = time.perf_counter()
                data = make(folder)
                made = time.perf_counter() - started
                count = len(data.next_observation)
                joined = time.perf_counter() - started
                del data
                tracemalloc.start()
                peak = len(make(folder)) and tracemalloc.get_traced_memory()[1]
                tracemalloc.stop()
                ratios = (f"{count / seconds / loop:.1f}" for seconds in (made, joined))
                rows.append([game, encoding, f"{count:,}", *ratios, f"{peak / count:,.0f}"])
    header = ["Game", "Encoding", "Rows", "Times the AEC loop", "With `next_observation`"]
    return table([*header, "Peak bytes a row"], rows)


def onnx(positions: int = 10_000) -> str:
    """At positions of the champion's own games."""
    from cardrl_baselines.export import exported

    rows = []
    for game in cardrl.GAMES:
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "champion.onnx")).write_bytes(
                exported("champion", game, 2, False)
            )
            cardrl.evaluate(game, "champion", "expert", 600, replays=folder)
            data = cardrl.dataset(folder)
            agents = [str(file), "champion"]
            chosen = np.flatnonzero(data.action_mask.sum(axis=1) > 1)[:positions]
            seen = data.observation[chosen], data.action_mask[chosen]
            ours, theirs = (cardrl.load_agent(agent, game).act(*seen) for agent in agents)
            size = f"{file.stat().st_size / 1e6:.1f} MB"
        rows.append([game, f"{len(chosen):,}", f"{np.mean(ours == theirs):.2%}", size])
    return table(["`champion`", "Positions", "The same move", "File"], rows)
