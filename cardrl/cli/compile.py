"""Compile everything now, so that no later run waits for it: for images and clusters."""

import argparse
from concurrent.futures import ProcessPoolExecutor

from cardrl.common.checks import check_int
from cardrl.core.registry import GAMES, get_game
from cardrl.engine import cache
from cardrl.engine.bot_kernels import bot_kernels_for
from cardrl.engine.kernels import kernels_for, observing_kernels_for
from cardrl.errors import CardrlError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("games", metavar="GAME", nargs="*", help="(default: all)")
    parser.add_argument(
        "--jobs", type=int, default=2, metavar="N", help="games at a time (default 2)"
    )


def run(given: argparse.Namespace) -> None:
    games = list(dict.fromkeys(map(get_game, given.games or GAMES)))
    jobs = min(check_int("--jobs", given.jobs, 1, 256), len(games))
    if not all(cache.claim(game.sources) for game in games):
        raise CardrlError("cannot write to the cache: set CARDRL_CACHE_DIR to a writable folder")
    names = [game.id for game in games]
    if jobs == 1:
        list(map(_compile, names))
    else:
        with ProcessPoolExecutor(jobs) as pool:
            list(pool.map(_compile, names))
    for folder in cache.prune():
        print(f"Removed {folder}, which is no longer used")
    print(f"Compiled {', '.join(names)} in {cache.root()}")


def _compile(name: str) -> None:
    game = get_game(name)
    sets = [kernels_for(game), bot_kernels_for(game)]
    for memory, encodings in game.observers.items():
        for encoding in encodings:
            sets.append(observing_kernels_for(game, memory, encoding))
    for kernels in sets:
        for kernel in kernels.names():
            getattr(kernels, kernel)
    if game.master:
        game.master.code.compile_kernels()
