"""One agent against another, with every deal played once from each seat."""

from pathlib import Path
from typing import Any

import numpy as np

from cardrl.agents.loading import AgentSpec
from cardrl.agents.seating import Player, Seating, players_for
from cardrl.checks import flag, seed_of, whole
from cardrl.core.record import GameRecord, result_of
from cardrl.core.tables import Tables
from cardrl.engine.rng import spread
from cardrl.envs.aec import env_at
from cardrl.errors import CardrlError
from cardrl.evaluation.result import KEPT, Result
from cardrl.files import PathLike, make_folder
from cardrl.games import get_game
from cardrl.games.game import Game
from cardrl.games.options import Options
from cardrl.progress import progress_bar

MAX_GAMES = 10_000_000
TABLES_AT_ONCE = 1024


def evaluate(
    game: str,
    agent: AgentSpec,
    opponent: AgentSpec,
    games: int = 1000,
    *,
    seed: int | None = 0,
    replays: PathLike | None = None,
    progress: bool = False,
    **rules: Any,
) -> Result:
    """Play `agent` in one seat against `opponent` in all the others.

    `games` is rounded up to a multiple of the player count. With `replays`, every game is saved
    in that folder. An agent that crashes or plays an illegal action raises `AgentError`.
    """
    chosen = get_game(game)
    options, seed = chosen.options.parse(rules), seed_of(seed)
    deals = count_deals(games, options)
    first, second = players_for([agent, opponent], chosen, options, seed)
    folder = None if replays is None else _replay_folder(replays)
    with progress_bar(deals * options.num_players, "games", flag("progress", progress)) as bar:
        return play_match(chosen, options, (first, second), deals, seed, bar, folder)


def count_deals(games: object, options: Options) -> int:
    return -(-whole("games", games, 1, MAX_GAMES) // options.num_players)


def play_match(
    game: Game,
    options: Options,
    players: tuple[Player, Player],
    deals: int,
    seed: int,
    bar: Any,
    folder: Path | None = None,
) -> Result:
    """Play a fixed list of games to their ends; a table that is done takes the next one."""
    n = options.num_players
    games, seeds = deals * n, spread(seed, deals)
    tables = Tables.seeded(game, options, np.zeros(min(games, TABLES_AT_ONCE), np.uint64))
    records, seating = tables.records, Seating(tables, players, env_at)
    ends = {key: np.zeros((games, *records[key].shape[1:]), records[key].dtype) for key in KEPT}
    playing, started = np.zeros(len(tables), np.int64), 0
    moves: list[list[int]] = [[] for _ in range(len(tables))]
    rows, free = np.arange(0), np.arange(len(tables))
    while len(rows) or started < games:
        if len(free := free[: games - started]):
            playing[free] = numbers = started + np.arange(len(free))
            records["seed"][free], records["game"][free] = seeds[numbers // n], -1
            seating.start(free, np.arange(n) != numbers[:, None] % n)
            rows, started = np.union1d(rows, free), started + len(free)
        actions = seating.choose(rows, tables.actors(rows))
        _, scored = tables.move(rows, actions)
        free = rows[scored][records["over"][rows[scored]]]
        if folder is not None:
            for row, action in zip(rows.tolist(), actions.tolist(), strict=True):
                moves[row].append(action)
            for row in free.tolist():
                deal, seat = divmod(playing[row], n)
                _replay(tables, row, moves[row]).save(folder / f"deal{deal:05}-seat{seat}.json")
                moves[row] = []
        if len(free):
            for key, values in ends.items():
                values[playing[free]] = records[key][free]
            rows = np.setdiff1d(rows, free, assume_unique=True)
        bar.update(len(free))
    return Result.of(game, options, seed, (players[0].name, players[1].name), ends)


def _replay_folder(path: PathLike) -> Path:
    folder = make_folder(path)
    if any(folder.glob("deal*-seat*.json")):
        raise CardrlError(f"{folder} already holds replays of a match: choose another folder")
    return folder


def _replay(tables: Tables, row: int, actions: list[int]) -> GameRecord:
    return GameRecord(
        game=tables.game.full_name,
        rules=tables.options.as_dict(),
        seed=int(tables.records["seed"][row]),
        game_number=0,
        setup={},
        actions=actions,
        result=result_of(tables.view(row, 0, "tracked")),
    )
