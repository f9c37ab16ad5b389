"""Compile everything now, so that no later run waits for it: for images and clusters."""

import argparse
import contextlib
import importlib.util
from collections.abc import Callable
from functools import partial

from cardrl.agents.loading import NAMES, files_of
from cardrl.cli import options
from cardrl.common.jobs import count_jobs, run_jobs
from cardrl.core.game import Game
from cardrl.core.registry import GAMES, get_game
from cardrl.engine import cache, jit
from cardrl.engine.bot_kernels import bot_kernels_for
from cardrl.engine.kernels import KernelSet, kernels_for, observing_kernels_for
from cardrl.envs.returns import returns_kernels
from cardrl.envs.transitions import exchange_kernel
from cardrl.errors import CardrlError

_BOT_KERNELS = {
    "search": ("roll_out", "expert"),
    "expert": ("expert",),
    "greedy": ("greedy",),
    "random": ("random",),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("games", metavar="GAME", nargs="*", help="(default: all)")
    parser.add_argument(
        "--jobs",
        type=int,
        default=2,
        metavar="N",
        help="parts at a time, or -1 for one on every core (default 2)",
    )


def run(given: argparse.Namespace) -> None:
    games = list(dict.fromkeys(map(get_game, given.games or GAMES)))
    jobs = count_jobs(given.jobs)
    if not all(cache.claim(game.sources) for game in games):
        raise CardrlError("cannot write to the cache: set CARDRL_CACHE_DIR to a writable folder")
    # The masters take longest, so they go first.
    parts: list[Callable[[], object]] = [g.master.code.compile_kernels for g in games if g.master]
    for kernels in (kernels for game in games for kernels in _kernel_sets(game)):
        parts += [partial(getattr, kernels, name) for name in kernels.names()]
    _side_by_side([*parts, returns_kernels, exchange_kernel, _trainers_kernel], jobs)
    for folder in cache.prune():
        print(f"Removed {folder}, which is no longer used")
    print(f"Compiled {', '.join(game.id for game in games)} in {cache.root()}")


def before_matches(given: argparse.Namespace) -> None:
    """Compile side by side what `eval` or `tournament` would otherwise compile one by one."""
    specs = given.agents if "agents" in given else [given.agent, given.opponent, *given.others]
    specs = [*specs, given.judge] if given.judge else specs
    names = [spec.strip().casefold().partition("@")[0].partition(":")[0] for spec in specs]
    if not all(name in NAMES or files_of(spec) for name, spec in zip(names, specs, strict=True)):
        return  # It may be misspelt, and that error should not wait.
    options.rules_of(given)
    game = get_game(given.game)
    parts: list[Callable[[], object]] = [
        partial(getattr, kernels, name)
        for kernels, name in _needed(game, names)
        if not kernels.is_cached(name)
    ]
    if len(parts) > 1 and cache.claim(game.sources):
        if "master" in names and game.master:
            parts.insert(0, game.master.code.compile_kernels)
        jit.explain(kept=True)
        with contextlib.suppress(CardrlError):  # The match compiles whatever a dead worker left.
            _side_by_side(parts, count_jobs(-1))


def _needed(game: Game, agents: list[str]) -> list[tuple[KernelSet, str]]:
    """The kernels of a match between agents of these names, roughly the slowest first."""
    bots = [name for agent in _BOT_KERNELS if agent in agents for name in _BOT_KERNELS[agent]]
    return [
        (kernels_for(game), "move_rows"),
        (observing_kernels_for(game, "tracked", "features"), "observe_rows"),
        *((bot_kernels_for(game), name) for name in dict.fromkeys(bots)),
        (kernels_for(game), "start"),
        (kernels_for(game), "first_illegal"),
    ]


def _kernel_sets(game: Game) -> list[KernelSet]:
    kinds = [(memory, encoding) for memory, each in game.observers.items() for encoding in each]
    observing = (observing_kernels_for(game, *kind) for kind in kinds)
    return [bot_kernels_for(game), kernels_for(game), *observing]


def _trainers_kernel() -> None:
    if importlib.util.find_spec("torch"):
        from cardrl_baselines.rollouts.sampling import sampling_kernel

        sampling_kernel()


def _side_by_side(parts: list[Callable[[], object]], jobs: int) -> None:
    list(run_jobs([partial(_compile, part) for part in parts], min(jobs, len(parts))))


def _compile(part: Callable[[], object]) -> None:
    part()  # The kernel comes back through the cache, not as a pickle.
