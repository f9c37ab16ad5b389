"""The speed of the environments."""

import itertools
import time
import tracemalloc
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pettingzoo
from matplotlib.figure import Figure

import cardrl
from benchmarks import peers
from benchmarks.timing import Race, Work, table
from cardrl import GAMES
from cardrl.core.registry import get_game

PEER = "rlskyjo, bare game"
ENCODINGS = ("cards", "features")
CHART = Path("runs/speed.png")


def stepping(game: str, tables: int = 1024, warm_up: int = 200, **options: Any) -> Work:
    batch = cardrl.batch(game, tables, seed=0, copy=False, **options)
    batch.reset()

    def step() -> int:
        batch.step(batch.sample_actions())
        return tables

    for _ in range(warm_up):  # Spread the tables over all phases.
        step()
    return step


def filling(game: str, encoding: str) -> Work:
    arrays = cardrl.batch(game, 1024, seed=0, encoding=encoding).reset()

    def fill() -> int:
        for array in arrays:
            array.fill(0)
        return 1024

    return fill


def against_peers() -> str:
    batches = {
        f"cardrl {game.capitalize()}, batch, {encoding}": (game, encoding)
        for game, encoding in itertools.product(GAMES, ENCODINGS)
    }
    entrants = {name: stepping(game, encoding=each) for name, (game, each) in batches.items()} | {
        PEER: peers.rlskyjo(),
        "cardrl Skyjo, AEC": peers.aec(cardrl.env("skyjo")),
        "cardrl Kaboo, AEC": peers.aec(cardrl.env("kaboo")),
        "OpenSpiel Crazy Eights": peers.open_spiel("crazy_eights", players=2),
        "OpenSpiel Gin Rummy": peers.open_spiel("gin_rummy"),
        "RLCard Uno": peers.rlcard_uno(),
        "PettingZoo Texas Hold'em": peers.aec(pettingzoo.make("aec", "classic/texas_holdem-v4")),
    }
    fills = {f"fill {name}": filling(*batch) for name, batch in batches.items()}
    race = Race(entrants | fills, rounds=31, seconds=0.06)
    ratios = dict(sorted(((n, race.ratio(n, PEER)) for n in entrants), key=lambda item: -item[1]))
    _chart(ratios)
    rows = [
        [
            name,
            f"{race.rate(name):,.0f}",
            f"{ratio:.1f}",
            f"{race.ratio(name, 'OpenSpiel Crazy Eights'):.2f}",
            f"{race.ratio(name, f'fill {name}'):.1%}" if name in batches else "",
        ]
        for name, ratio in ratios.items()
    ]
    header = ["Engine", "Steps a second", "Times rlskyjo", "Times Crazy Eights", "Of the fill rate"]
    return f"{table(header, rows)}\n\nChart: {CHART}"


def _chart(ratios: dict[str, float]) -> None:
    figure = Figure((8, 4.2), layout="tight")
    axes = figure.subplots()
    colours = ["#18643f" if name.startswith("cardrl") else "#a0a6ad" for name in ratios]
    axes.bar_label(
        axes.barh(list(ratios), list(ratios.values()), color=colours), fmt="%.1f", padding=3
    )
    axes.set(
        xscale="log",
        xlim=(0.1, 1500),
        xlabel="Steps a second, as a multiple of rlskyjo's (log scale)",
    )
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    CHART.parent.mkdir(exist_ok=True)
    figure.savefig(CHART, dpi=110)


def threads() -> str:
    rows = []
    for game, encoding in itertools.product(GAMES, ENCODINGS):
        entrants = {n: stepping(game, 8192, num_threads=int(n), encoding=encoding) for n in "12"}
        race = Race(entrants, rounds=21)
        rates = (f"{race.rate(n):,.0f}" for n in entrants)
        rows.append([f"{game}, {encoding}", *rates, f"{race.ratio('2', '1'):.2f}"])
    return table(["8,192 tables", "One thread", "Two threads", "Ratio"], rows)


def table_sizes() -> str:
    sizes = {f"{g}{n}": stepping(g, num_players=n) for g in GAMES for n in get_game(g).table_sizes}
    race = Race(sizes | {PEER: peers.rlskyjo()}, rounds=9, seconds=0.06)

    def cell(name: str) -> str:
        return (
            f"{race.rate(name) / 1e6:.2f}M ({race.ratio(name, PEER):.0f})" if name in sizes else ""
        )

    rows = [[game, *(cell(f"{game}{n}") for n in range(2, 9))] for game in GAMES]
    return table(["Players", *map(str, range(2, 9))], rows)


def table_counts() -> str:
    rows = []
    for game in GAMES:
        stepping(game, 1)  # Loading the kernels must not count as memory.
        entrants = {}
        memory = {}
        for count in (1_000, 10_000, 100_000, 1_000_000):
            tracemalloc.start()
            entrants[f"{count:,}"] = stepping(game, count, warm_up=8)
            memory[f"{count:,}"] = tracemalloc.get_traced_memory()[0] / count
            tracemalloc.stop()
        race = Race(entrants, rounds=9)
        rows.append(
            [game, *(f"{1e9 / race.rate(n):.0f} ns, {memory[n] / 1e3:.1f} kB" for n in memory)]
        )
    return table(["Tables", *memory], rows)


def vector_env() -> str:
    def playing(game: str, mode: str) -> Work:
        envs = gymnasium.make_vec(f"cardrl/{game.capitalize()}-v0", 256, mode, opponents="greedy")
        bot = cardrl.load_agent("random", game)
        info = envs.reset(seed=0)[1]

        def step() -> int:
            masks = info["action_mask"]
            masks[~masks.any(axis=1)] = 1  # A finished table ignores its action.
            info.update(envs.step(bot.act(None, masks))[4])
            return 256

        for _ in range(20):
            step()
        return step

    rows = []
    for game in GAMES:
        race = Race({mode: playing(game, mode) for mode in ("vector_entry_point", "sync")}, 9)
        rates = [f"{race.rate(mode):,.0f}" for mode in ("vector_entry_point", "sync")]
        rows.append([game, *rates, f"{race.ratio('vector_entry_point', 'sync'):.0f}"])
    return table(["256 tables against `greedy`", "Native", "`SyncVectorEnv`", "Ratio"], rows)


def self_play() -> str:
    def playing(tables: Any) -> Work:
        bot = cardrl.load_agent("random", "skyjo")
        last = [tables.reset()]

        def step() -> int:
            last[0] = tables.step(bot.act(None, last[0].action_mask))
            return int(tables.num_envs)

        for _ in range(200):
            step()
        return step

    rows = []
    for game, count in itertools.product(GAMES, (256, 1024)):
        entrants = {
            "batch": cardrl.batch(game, count, seed=0),
            "plain": cardrl.SelfPlay(game, count, seed=0),
            "transitions": cardrl.SelfPlay(game, count, seed=0, transitions=True),
        }
        race = Race({name: playing(tables) for name, tables in entrants.items()}, 21, 0.05)
        shares = [f"{race.ratio(name, 'batch'):.0%}" for name in ("plain", "transitions")]
        rows.append([game, f"{count:,}", *shares])
    return table(["`SelfPlay` beside the batch", "Tables", "Plain", "With transitions"], rows)


def bots() -> str:
    def measure(game: str) -> list[str]:
        batch = cardrl.batch(game, 256, seed=0)
        expert = cardrl.load_agent("expert", game)
        steps = [batch.reset()]
        for _ in range(200):
            steps.append(batch.step(expert.act(*steps[-1][:2])))
        env = cardrl.env(game)
        env.reset(seed=0)
        race = Race(
            {
                "expert": lambda: sum(len(expert.act(*step[:2])) for step in steps),
                "clone": lambda: len([env.clone() for _ in range(100)]),
            },
            rounds=9,
        )
        seconds = []
        for _ in range(3):
            started = time.perf_counter()
            cardrl.evaluate(game, "expert", "greedy", 10_000)
            seconds.append(time.perf_counter() - started)
        clone = f"{1e6 / race.rate('clone'):.0f} µs"
        return [game, f"{race.rate('expert'):,.0f}", f"{np.median(seconds):.1f} s", clone]

    header = [
        "",
        "`expert` decisions a second",
        "10,000 games, `expert` against `greedy`",
        "`clone`",
    ]
    return table(header, [measure(game) for game in GAMES])
