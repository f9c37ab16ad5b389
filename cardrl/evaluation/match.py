"""One agent against others, with every deal played once from each seat."""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cardrl.agents.dispatcher import AgentDispatcher
from cardrl.agents.loading import AgentSpec, identity_of, load_player, name_of
from cardrl.agents.opponents import as_list
from cardrl.agents.player import Player
from cardrl.agents.protocol import Seedable
from cardrl.common.checks import check_int, flag, one_of, seed_of
from cardrl.common.files import PathLike
from cardrl.common.jobs import count_jobs, run_jobs
from cardrl.common.memory import require_memory
from cardrl.common.progress import progress_bar
from cardrl.core.actions import IllegalActions, with_substitutes
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.core.registry import get_game
from cardrl.core.replay_file import GameRecord, result_of
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.engine.rng import spread
from cardrl.envs.aec import env_at
from cardrl.evaluation.chunks import (
    games_per_chunk,
    is_built_in,
    require_fit_for_jobs,
    suggest_smaller_chunks,
)
from cardrl.evaluation.judge import Judge, has_choice
from cardrl.evaluation.luck import luck_of
from cardrl.evaluation.replay_folders import filling
from cardrl.evaluation.result import Result
from cardrl.evaluation.tally import Tally

MAX_GAMES = 10_000_000
TABLES_AT_ONCE = 1024
BYTES_A_GAME = 48
"""What a match keeps of each game, with room to work out the intervals."""
SEATINGS = ("balanced", "fixed")
_AGENTS, _LUCK, _ORDER_OF_GAMES, _ORDER_OF_SEATS = range(1, 5)
"""The streams of random numbers that a match takes from its seed."""


def evaluate(
    game: str,
    agent: AgentSpec,
    opponent: AgentSpec | Sequence[AgentSpec],
    games: int = 1000,
    *,
    seed: int | None = 0,
    seating: str = "balanced",
    jobs: int = 1,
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
        opponent: An agent, or a list with one for each other seat.
        games: How many to play. It is rounded up to a multiple of the number of players.
        seed: The seed of the deals, and of the built-in agents' random numbers.
        seating: `"balanced"` seats a list of opponents in each of its orders equally often.
            `"fixed"` seats them after the agent in the list's order.
        jobs: How many processes play, or -1 for one on each core. The result is the same.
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

    Example:
        >>> result = cardrl.evaluate("skyjo", "expert", "greedy", games=100)
        >>> result.games, result.deals, result.win_rate > 0.5
        (100, 50, True)
    """
    chosen = get_game(game)
    options = chosen.options.parse(rules)
    seed = seed_of(seed)
    deals = count_deals(games, options)
    players = players_for([agent, *as_list(opponent, options)], chosen, options, trust_code)
    match = Match(
        chosen,
        options,
        players,
        deals,
        seed,
        judge=None if judge is None else Judge(judge, chosen, options, trust_code),
        seating=one_of("seating", seating, SEATINGS),
        substitutes=IllegalActions(illegal).substitutes,
    )
    with contextlib.nullcontext() if replays is None else filling(replays, match.games) as folder:
        match.folder = folder
        (result,) = play_matches([match], jobs, progress)
    return result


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


def play_matches(matches: Sequence["Match"], jobs: object, progress: object) -> Iterator[Result]:
    """Each match's result. The chunks of them all share the jobs, and one progress bar."""
    chunks = sum(match.count_chunks() for match in matches)
    workers = min(count_jobs(jobs), chunks)
    if jobs != 1:
        players = dict.fromkeys(player for match in matches for player in match.everyone())
        require_fit_for_jobs(players)
        if chunks < count_jobs(jobs):
            suggest_smaller_chunks(players, chunks)
    total = sum(match.games for match in matches)
    with progress_bar(total, "games", flag("progress", progress)) as bar:
        tasks = (
            functools.partial(match.play, chunk, bar if workers == 1 else None)
            for match in matches
            for chunk in match.chunks()
        )
        played = run_jobs(tasks, workers)
        for match in matches:
            tally = match.new_tally(match.games)
            for games, part in itertools.islice(played, match.count_chunks()):
                tally.include(games, part)
                bar.update(0 if workers == 1 else len(games))
            yield match.result(tally)
        next(played, None)  # Finding no more answers ends the workers.


class Chunk(NamedTuple):
    """Some games of a match, which are played together from random numbers of their own."""

    number: int
    games: Array
    seeds: Array
    """The seed of each game's deal."""
    owners: Array
    """For each game and seat, the index of its player."""


@dataclass
class Match:
    """A fixed list of games. In game `i` the first player has seat `i % num_players`.

    The other players are one for each other seat, or one for them all.
    """

    game: Game
    options: Options
    players: Sequence[Player]
    deals: int
    seed: int
    judge: Judge | None = None
    seating: str = "balanced"
    substitutes: bool = False
    """Whether an illegal action is counted and replaced by a random one, instead of raising."""
    grades_moves: bool = True
    """Whether a judge also sums errors, besides luck."""
    folder: Path | None = None
    """Where each game is saved."""

    @property
    def games(self) -> int:
        return self.deals * self.options.num_players

    def everyone(self) -> list[Player]:
        """The agents that take part, with a pool's members in its place."""
        judges = [self.judge.player] if self.judge else []
        return [each for player in self.players for each in player.members or [player]] + judges

    def new_tally(self, games: int) -> Tally:
        return Tally(self.game, self.options.num_players, len(self.players), games)

    def count_chunks(self) -> int:
        """It depends on the agents and the games, and never on the number of jobs."""
        size = min(map(games_per_chunk, self.everyone()))
        if self.judge is not None:  # Judging takes several times as long as playing.
            size = min(size, -(-games_per_chunk(self.judge.player) // 2))
        if self._plays_in_waves():
            return self.options.num_players * -(-self.deals // size)
        return -(-self.games // size)

    def chunks(self) -> Iterator[Chunk]:
        n = self.options.num_players
        if self._plays_in_waves():
            rng = np.random.default_rng(self._stream(_ORDER_OF_GAMES))
            waves = [rng.permutation(self.deals) * n + seat for seat in range(n)]
        else:
            waves = [np.arange(self.games)]
        in_a_wave = self.count_chunks() // len(waves)
        parts = (part for wave in waves for part in np.array_split(wave, in_a_wave))
        seeds = spread(self.seed, self.deals)
        lineups = self._lineups()
        for number, games in enumerate(parts):
            deals = games // n
            places = (np.arange(n) - games[:, None]) % n
            yield Chunk(number, games, seeds[deals], lineups[deals[:, None] % len(lineups), places])

    def play(self, chunk: Chunk, bar: Any) -> tuple[Array, Tally]:
        """The chunk's games and their tally, which depends on nothing that was played before."""
        self._seed_players(chunk)
        blank = np.zeros(min(self.games, TABLES_AT_ONCE), np.uint64)
        tables = Tables.seeded(self.game, self.options, blank)
        dispatcher = AgentDispatcher(tables, self.players, env_at)
        tally = self.new_tally(len(chunk.games))
        if self.substitutes:
            dispatcher.substitute = functools.partial(self._substitute, tables, tally)
        tally.count(self._play_out(chunk, dispatcher, tally, bar), chunk.owners)
        return chunk.games, tally

    def result(self, tally: Tally) -> Result:
        return Result(
            game=self.game.name,
            rules=self.options.as_dict(),
            seed=self.seed,
            agent=self.players[0].name,
            opponent=", ".join(player.name for player in self.players[1:]),
            seating=self.seating,
            training_rules={p.name: p.training_rules for p in self.players if p.training_rules},
            judge=self.judge.name if self.judge else None,
            **tally.figures(self.players),
            **(tally.illegal_rates() if self.substitutes else {}),
            **(tally.judged_figures() if self.judge else {}),
        )

    def _plays_in_waves(self) -> bool:
        """An agent with `decide` could carry cards from one seat of a deal to another.

        So it gets a wave of games for each seat. A wave has each deal once, in an order of its
        own, which leaves no trace in the keys.
        """
        return any(player.reads_seats for player in self.players)

    def _stream(self, purpose: int, chunk: int = 0) -> np.random.SeedSequence:
        """The first chunk has the match's own stream, and each later one a child of that."""
        return np.random.SeedSequence(self.seed, spawn_key=(purpose, chunk) if chunk else [purpose])

    def _seed_players(self, chunk: Chunk) -> None:
        seeds = self._stream(_AGENTS, chunk.number).generate_state(len(self.players), np.uint64)
        for index, seed in zip([0, *self._opponents()], seeds, strict=True):
            player = self.players[index]
            if player.own_seed is not None:
                seed = np.random.SeedSequence([player.own_seed, seed]).generate_state(1)[0]
            player.reseed(int(seed))

    def _opponents(self) -> list[int]:
        """Their indices. Balanced, the built-in agents come in one order however they were listed.

        That order does not rest on names, so that renaming an agent changes nothing.
        """

        def kind(index: int) -> tuple[str, float]:
            player = self.players[index]
            return type(player.agent).__name__ if is_built_in(player) else "", player.temperature

        listed = list(range(1, len(self.players)))
        return sorted(listed, key=kind) if self.seating == "balanced" else listed

    def _lineups(self) -> Array:
        """The orders of the players from the agent's seat on. The deals take them in turn."""
        opponents = np.resize(self._opponents(), self.options.num_players - 1).tolist()
        orders = itertools.permutations(opponents) if self.seating == "balanced" else [opponents]
        distinct: dict[tuple[str, ...], list[int]] = {}
        for order in orders:
            distinct.setdefault(tuple(self.players[index].name for index in order), [0, *order])
        return np.random.default_rng(self._stream(_ORDER_OF_SEATS)).permutation(
            [*distinct.values()]
        )

    def _play_out(self, chunk: Chunk, dispatcher: AgentDispatcher, tally: Tally, bar: Any) -> Array:
        """Returns each game's last record. A table whose game is over takes one that waits."""
        tables = dispatcher.tables
        records = tables.records
        rng = np.random.default_rng(self._stream(_LUCK, chunk.number))
        waiting = np.arange(len(chunk.games))
        finished = np.empty((len(waiting), records.itemsize), np.uint8)
        playing = np.zeros(len(tables), np.int64)
        moves: list[list[int]] = [[] for _ in range(len(tables))]
        rows = np.arange(0)
        free = np.arange(len(tables))
        while len(rows) or len(waiting):
            if len(free := free[: len(waiting)]):
                playing[free] = waiting[: len(free)]
                waiting = waiting[len(free) :]
                records["seed"][free] = chunk.seeds[playing[free]]
                records["game"][free] = -1
                dispatcher.start(free, chunk.owners[playing[free]])
                rows = np.union1d(rows, free)
            actions = dispatcher.choose(rows, tables.actors(rows))
            before = self._copy(tables, rows) if self.judge else None
            _, scored = tables.move(rows, actions)
            if before is not None:
                after = self._copy(tables, rows)
                self._judge(before, actions, after, chunk, playing[rows], tally, rng)
            free = rows[scored][records["over"][rows[scored]]]
            if self.folder is not None:
                for row, action in zip(rows.tolist(), actions.tolist(), strict=True):
                    moves[row].append(action)
                for row in free.tolist():
                    deal, seat = divmod(chunk.games[playing[row]], self.options.num_players)
                    replay = self._replay(tables, row, chunk.owners[playing[row]], moves[row])
                    replay.save(self.folder / f"deal{deal:05}-seat{seat}.json")
                    moves[row] = []
            if len(free):
                finished[playing[free]] = records.view(np.uint8).reshape(len(tables), -1)[free]
                dispatcher.finish(free)
                rows = np.setdiff1d(rows, free, assume_unique=True)
            if bar is not None:
                bar.update(len(free))
        return finished.view(records.dtype)[:, 0]

    def _copy(self, tables: Tables, rows: Array) -> Tables:
        return Tables(self.game, self.options, tables.copies(rows))

    def _judge(
        self,
        before: Tables,
        actions: Array,
        after: Tables,
        chunk: Chunk,
        games: Array,
        tally: Tally,
        rng: np.random.Generator,
    ) -> None:
        """Count the luck and the errors of one move in each of `games`, as the chunk counts them.

        The first deal needs no count: it is played from every seat, so its luck cancels.
        """
        assert self.judge is not None
        owners = chunk.owners[games]
        tally.luck[games] += luck_of(self.judge, before, actions, after, rng)[owners == 0]
        if self.grades_moves and len(rows := np.flatnonzero(has_choice(before.records))):
            _, losses = self.judge.grade(before, rows, actions[rows])
            actors = owners[rows, before.actors(rows)]
            tally.sums["errors"] += np.bincount(actors, losses, len(self.players))

    def _substitute(
        self, tables: Tables, tally: Tally, player: Player, rows: Array, actions: Array
    ) -> Array:
        actions, replaced = with_substitutes(self.game, tables.records, rows, actions)
        index = self.players.index(player)
        tally.sums["illegal_answers"][index] += replaced.sum()
        tally.sums["answers"][index] += len(rows)
        return actions

    def _replay(self, tables: Tables, row: int, owners: Array, actions: list[int]) -> GameRecord:
        return GameRecord(
            game=self.game.name,
            rules=self.options.as_dict(),
            seed=int(tables.records["seed"][row]),
            game_number=0,
            setup={},
            actions=actions,
            result=result_of(tables.view(row, 0, "tracked")),
            players=[self.players[index].name for index in owners],
        )
