"""One agent against others, with every deal played once from each seat."""

import functools
import itertools
import shutil
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cardrl.agents.dispatcher import AgentDispatcher
from cardrl.agents.loading import AgentSpec, identity_of, load_player, name_of
from cardrl.agents.opponents import as_list
from cardrl.agents.player import Player
from cardrl.agents.protocol import Seedable
from cardrl.common.checks import check_int, flag, seed_of
from cardrl.common.files import PathLike, writable_folder
from cardrl.common.memory import require_memory
from cardrl.common.progress import progress_bar
from cardrl.core.actions import IllegalActions
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.core.registry import get_game
from cardrl.core.replay_file import GameRecord, result_of
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.engine.rng import spread
from cardrl.envs.aec import env_at
from cardrl.errors import CardrlError
from cardrl.evaluation.judge import Judge, has_choice
from cardrl.evaluation.luck import luck_of
from cardrl.evaluation.result import Result, Tally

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
    illegal: str = "raise",
    **rules: Any,
) -> Result:
    """Play `agent` in one seat against `opponent` in all the others.

    Args:
        game: `"skyjo"` or `"kaboo"`.
        agent: Anything that `load_agent` takes.
        opponent: An agent, or a list with one for each other seat, in order after the agent's.
        games: It is rounded up to a multiple of the number of players.
        seed: The seed of the deals, and of the built-in agents' random numbers.
        replays: A folder in which to save every game.
        progress: Shows a bar.
        judge: An agent, such as `"master"`, that adds error rates and takes the luck out.
        trust_code: Lets a policy file run the code that it names.
        illegal: `"substitute"` replaces an illegal action by a random legal one, and counts it.
        **rules: The game's options.

    Returns:
        A `Result`.

    Raises:
        AgentError: An agent crashed, or played an illegal action.
    """
    chosen = get_game(game)
    options = chosen.options.parse(rules)
    seed = seed_of(seed)
    n = options.num_players
    deals = count_deals(games, options)
    shown = flag("progress", progress)
    players = players_for([agent, *as_list(opponent, options)], chosen, options, trust_code)
    referee = None if judge is None else Judge(judge, chosen, options, trust_code)
    match = Match(chosen, options, deals, seed, referee, IllegalActions(illegal).substitutes)
    folder = None if replays is None else _replay_folder(replays, deals * n)
    with progress_bar(deals * n, "games", shown) as bar:
        tally = match.play(players, bar, folder)
    names = players[0].name, ", ".join(player.name for player in players[1:])
    return Result.of(chosen, options, seed, names, tally, referee.name if referee else None)


def players_for(
    specs: Sequence[AgentSpec], game: Game, options: Options, trust_code: bool
) -> list[Player]:
    """Agents that are not the same get names that are not: `Mine`, `Mine (2)` and so on."""
    players = [load_player(spec, game, options, 0, trust_code) for spec in specs]
    named = {identity_of(spec): name_of(spec) for spec in specs}
    names = dict(zip(named, unique([*named.values()]), strict=True))
    for spec, player in zip(specs, players, strict=True):
        player.name = names[identity_of(spec)]
        player.own_seed = spec.seed if isinstance(spec, Seedable) else None
    return players


def unique(names: list[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        numbered = (f"{name} ({count})" for count in itertools.count(2))
        found.append(next(n for n in itertools.chain([name], numbered) if n not in found))
    return found


def count_deals(games: object, options: Options) -> int:
    wanted = check_int("games", games, 1, MAX_GAMES)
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
    substitutes: bool = False
    """Whether an illegal action is counted and replaced by a random one, instead of raising."""
    grades_moves: bool = True
    """Whether a judge also sums errors, besides luck."""

    def play(self, players: Sequence[Player], bar: Any, folder: Path | None = None) -> Tally:
        """Play every game. The result does not depend on any match that the players had before."""
        n = self.options.num_players
        games = self.deals * self.options.num_players
        seeds = np.random.SeedSequence(self.seed, spawn_key=(1,))
        for player, own in zip(players, seeds.generate_state(len(players), np.uint64), strict=True):
            if player.own_seed is not None:
                own = np.random.SeedSequence([player.own_seed, own]).generate_state(1)[0]
            player.reseed(int(own))
        blank = np.zeros(min(games, TABLES_AT_ONCE), np.uint64)
        dispatcher = AgentDispatcher(Tables.seeded(self.game, self.options, blank), players, env_at)
        tally = Tally(self.game, n, games, self.substitutes)
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(2,)))
        if self.substitutes:
            dispatcher.substitute = functools.partial(_substitute, dispatcher, tally, rng)
        for numbers in self._waves(players):
            self._play_out(numbers, dispatcher, tally, rng, bar, folder)
        tally.count()
        return tally

    def _waves(self, players: Sequence[Player]) -> Iterator[Array]:
        """The games' numbers, in lists that are each played out before the next begins.

        An agent with `decide` could carry cards from one seat of a deal to another. So a wave has
        each deal once, in an order of its own, which leaves no trace in the keys.
        """
        n = self.options.num_players
        if not any(player.reads_seats for player in players):
            yield np.arange(self.deals * n)
            return
        names = zlib.crc32(repr([player.name for player in players]).encode())
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(3, names)))
        yield from (rng.permutation(self.deals) * n + seat for seat in range(n))

    def _play_out(
        self,
        waiting: Array,
        dispatcher: AgentDispatcher,
        tally: Tally,
        rng: np.random.Generator,
        bar: Any,
        folder: Path | None,
    ) -> None:
        """A table whose game is over takes the next one that is `waiting`."""
        n = self.options.num_players
        tables = dispatcher.tables
        records = dispatcher.tables.records
        seeds = spread(self.seed, self.deals)
        lineup = np.arange(n).clip(max=len(dispatcher.players) - 1)  # A lone opponent has the rest.
        playing = np.zeros(len(tables), np.int64)
        moves: list[list[int]] = [[] for _ in range(len(tables))]
        rows = np.arange(0)
        free = np.arange(len(tables))
        while len(rows) or len(waiting):
            if len(free := free[: len(waiting)]):
                playing[free] = waiting[: len(free)]
                waiting = waiting[len(free) :]
                records["seed"][free] = seeds[playing[free] // n]
                records["game"][free] = -1
                dispatcher.start(free, lineup[(np.arange(n) - playing[free, None]) % n])
                rows = np.union1d(rows, free)
            actions = dispatcher.choose(rows, tables.actors(rows))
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
                    replay = _replay(dispatcher, row, moves[row])
                    replay.save(folder / f"deal{deal:05}-seat{seat}.json")
                    moves[row] = []
            if len(free):
                tally.add(playing[free], tables.copies(free))
                dispatcher.finish(free)
                rows = np.setdiff1d(rows, free, assume_unique=True)
            bar.update(len(free))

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
        n = self.options.num_players
        rows = np.arange(len(games))
        tally.luck[games] += luck_of(self.judge, before, actions, after, rng)[rows, games % n]
        if self.grades_moves and len(rows := rows[has_choice(before.records)]):
            _, losses = self.judge.grade(before, rows, actions[rows])
            tally.errors += np.bincount((before.actors(rows) - games[rows]) % n, losses, n)


def _substitute(
    dispatcher: AgentDispatcher,
    tally: Tally,
    rng: np.random.Generator,
    player: Player,
    rows: Array,
    actions: Array,
) -> Array:
    """The actions, with a random legal one for each that is not, even if it is no action at all."""
    every = np.arange(dispatcher.tables.num_actions)
    masks = dispatcher.tables.records["legal"][rows, None] >> every & 1
    illegal = ~(masks * (every == actions[:, None])).any(axis=1)
    tally.answers[int(player is not dispatcher.players[0])] += illegal.sum(), len(rows)
    return np.where(illegal, (masks * (1 + rng.random(masks.shape))).argmax(axis=1), actions)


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


def _replay(dispatcher: AgentDispatcher, row: int, actions: list[int]) -> GameRecord:
    tables = dispatcher.tables
    return GameRecord(
        game=tables.game.name,
        rules=tables.options.as_dict(),
        seed=int(tables.records["seed"][row]),
        game_number=0,
        setup={},
        actions=actions,
        result=result_of(tables.view(row, 0, "tracked")),
        players=[dispatcher.players[index].name for index in dispatcher.owners[row]],
    )
