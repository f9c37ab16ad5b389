"""One agent against others, with every deal played once from each seat."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cardrl.agents.loading import AgentSpec, load_player
from cardrl.agents.opponents import as_list
from cardrl.agents.player import Player
from cardrl.agents.protocol import Stochastic
from cardrl.agents.seating import Seating
from cardrl.checks import flag, require_memory, seed_of, whole
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.core.record import GameRecord, result_of
from cardrl.core.registry import get_game
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.engine.rng import spread
from cardrl.envs.aec import env_at
from cardrl.errors import CardrlError
from cardrl.evaluation.judge import Judge, has_choice
from cardrl.evaluation.luck import luck_of
from cardrl.evaluation.result import Result, Tally
from cardrl.files import PathLike, writable_folder
from cardrl.progress import progress_bar

MAX_GAMES = 10_000_000
TABLES_AT_ONCE = 1024
BYTES_A_GAME = 48
"""What a match keeps of each game, with room to work out the intervals."""
BYTES_A_REPLAY = 4096


def evaluate(
    game: str,
    agent: AgentSpec,
    opponent: AgentSpec | Sequence[AgentSpec],
    games: int = 1000,
    *,
    seed: int | None = 0,
    replays: PathLike | None = None,
    progress: bool = False,
    judge: AgentSpec | None = None,
    trust_code: bool = False,
    **rules: Any,
) -> Result:
    """Play `agent` in one seat against `opponent` in all the others.

    A list of opponents has one for each other seat, in order after the agent's. `games` is rounded
    up to a multiple of the player count. With `replays`, every game is saved in that folder. A
    `judge`, such as `"master"`, adds the win rate with the luck taken out, and error rates. An
    agent that crashes or plays an illegal action raises `AgentError`.
    """
    chosen = get_game(game)
    options, seed = chosen.options.parse(rules), seed_of(seed)
    n, deals, shown = options.num_players, count_deals(games, options), flag("progress", progress)
    players = players_for([agent, *as_list(opponent, options)], chosen, options, seed, trust_code)
    referee = None if judge is None else Judge(judge, chosen, options, trust_code)
    folder = None if replays is None else _replay_folder(replays, deals * n)
    with progress_bar(deals * n, "games", shown) as bar:
        tally = Match(chosen, options, deals, seed, referee).play(players, bar, folder)
    names = players[0].name, ", ".join(player.name for player in players[1:])
    return Result.of(chosen, options, seed, names, tally, referee.name if referee else None)


def players_for(
    specs: Sequence[AgentSpec], game: Game, options: Options, seed: int, trust_code: bool = False
) -> list[Player]:
    """Each with a seed of its own, unrelated to those of the deals."""
    seeds = np.random.SeedSequence(seed, spawn_key=(1,)).generate_state(len(specs), np.uint64)
    players = [load_player(spec, game, options, 0, trust_code) for spec in specs]
    for spec, player, own in zip(specs, players, seeds.tolist(), strict=True):
        if isinstance(spec, Stochastic):  # An agent that has played before starts afresh.
            own = int(np.random.SeedSequence([spec.seed, own]).generate_state(1)[0])
        player.reseed(own)
    return players


def count_deals(games: object, options: Options) -> int:
    wanted = whole("games", games, 1, MAX_GAMES)
    require_memory(wanted * BYTES_A_GAME, f"a match of {wanted:,} games")
    return -(-wanted // options.num_players)


@dataclass(frozen=True)
class Match:
    """A fixed list of games. In game `i` the first player has seat `i % num_players`."""

    game: Game
    options: Options
    deals: int
    seed: int
    judge: Judge | None = None
    grades_moves: bool = True
    """Whether a judge also sums errors, besides luck."""

    def play(self, players: Sequence[Player], bar: Any, folder: Path | None = None) -> Tally:
        """Play every game to its end; a table that is done takes the next one."""
        n, games = self.options.num_players, self.deals * self.options.num_players
        seeds, lineup = spread(self.seed, self.deals), _lineup(players, n)
        tables = Tables.seeded(
            self.game, self.options, np.zeros(min(games, TABLES_AT_ONCE), np.uint64)
        )
        records, seating = tables.records, Seating(tables, players, env_at)
        tally = Tally(self.game, n, games)
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(2,)))
        playing, started = np.zeros(len(tables), np.int64), 0
        moves: list[list[int]] = [[] for _ in range(len(tables))]
        rows, free = np.arange(0), np.arange(len(tables))
        while len(rows) or started < games:
            if len(free := free[: games - started]):
                playing[free] = numbers = started + np.arange(len(free))
                records["seed"][free], records["game"][free] = seeds[numbers // n], -1
                seating.start(free, lineup[(np.arange(n) - numbers[:, None]) % n])
                rows, started = np.union1d(rows, free), started + len(free)
            actions = seating.choose(rows, tables.actors(rows))
            before = self._copy(tables, rows) if self.judge else None
            _, scored = tables.move(rows, actions)
            if before is not None:
                self._judge(before, actions, self._copy(tables, rows), playing[rows], tally, rng)
            free = rows[scored][records["over"][rows[scored]]]
            if folder is not None:
                for row, action in zip(rows.tolist(), actions.tolist(), strict=True):
                    moves[row].append(action)
                for row in free.tolist():
                    deal, seat = divmod(playing[row], n)
                    replay = _replay(seating, row, moves[row])
                    replay.save(folder / f"deal{deal:05}-seat{seat}.json")
                    moves[row] = []
            if len(free):
                tally.add(playing[free], tables.copies(free))
                seating.finish(free)
                rows = np.setdiff1d(rows, free, assume_unique=True)
            bar.update(len(free))
        tally.count()
        return tally

    def _copy(self, tables: Tables, rows: Array) -> Tables:
        return Tables(self.game, self.options, tables.copies(rows))

    def _judge(
        self,
        before: Tables,
        actions: Array,
        after: Tables,
        games: Array,
        tally: Tally,
        rng: np.random.Generator,
    ) -> None:
        """Count the luck and the errors of one move in each of `games`.

        The first deal needs no count: it is played from every seat, so its luck cancels.
        """
        assert self.judge is not None
        n, rows = self.options.num_players, np.arange(len(games))
        tally.luck[games] += luck_of(self.judge, before, actions, after, rng)[rows, games % n]
        if self.grades_moves and len(rows := rows[has_choice(before.records)]):
            _, losses = self.judge.grade(before, rows, actions[rows])
            tally.errors += np.bincount((before.actors(rows) - games[rows]) % n, losses, n)


def _lineup(players: Sequence[Player], num_players: int) -> Array:
    """Who sits in each seat, counted from the first player's. A lone opponent has all the rest."""
    return np.arange(num_players).clip(max=len(players) - 1)


def _replay_folder(path: PathLike, games: int) -> Path:
    folder = writable_folder(path)
    if any(folder.glob("deal*-seat*.json")):
        raise CardrlError(f"{folder} already holds replays of a match: choose another folder")
    if (needed := games * BYTES_A_REPLAY) > (free := shutil.disk_usage(folder).free):
        raise CardrlError(
            f"{games:,} replays would need {needed / 2**20:,.0f} MiB in {folder}, "
            f"but only {free / 2**20:,.0f} MiB is free"
        )
    return folder


def _replay(seating: Seating, row: int, actions: list[int]) -> GameRecord:
    tables = seating.tables
    return GameRecord(
        game=tables.game.name,
        rules=tables.options.as_dict(),
        seed=int(tables.records["seed"][row]),
        game_number=0,
        setup={},
        actions=actions,
        result=result_of(tables.view(row, 0, "tracked")),
        players=[seating.players[index].name for index in seating.owners[row]],
    )
