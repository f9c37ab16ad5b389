"""Replays as arrays, for imitation and offline reinforcement learning."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cardrl.agents.loading import AgentSpec
from cardrl.common.checks import one_of, text
from cardrl.common.files import PathLike, replacing
from cardrl.common.memory import require_memory
from cardrl.core.game import player_name
from cardrl.core.registry import get_game
from cardrl.core.replay_file import GameRecord
from cardrl.core.setup import Setup
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.engine.kernels import kernels_for
from cardrl.envs.replay import Replay, load_replay
from cardrl.errors import CardrlError
from cardrl.evaluation.judge import Judge
from cardrl.evaluation.reviewing import replay_files

TABLES_AT_ONCE = 1024


@dataclass(frozen=True, repr=False)
class Dataset:
    """A row for each decision, game by game in the order played.

    A row is joined to its seat's next decision, or to the end of the game, as `SelfPlay` joins
    transitions. So a seat's last decision in an unfinished game has no row.
    """

    observation: Array
    action_mask: Array
    action: Array
    reward: Array
    """All that the seat was paid before its next decision, under the replay's rule `reward`."""
    next_action_mask: Array
    """All ones where `terminated`, so that a masked maximum stays finite."""
    terminated: Array
    game: Array
    """The number of the replay, from 0."""
    seat: Array
    action_values: Array | None
    """With a judge, the chance to win after each action, and `-inf` where it is illegal."""
    about: dict[str, Any]
    """The format's version, the game, the table size, the observation's kind and the files."""
    _next: tuple[Array, Array]

    @cached_property
    def next_observation(self) -> Array:
        """It is made on first use, so that imitation needs only half of the memory."""
        observations, places = self._next
        return observations.take(places, axis=0)

    def save(self, path: PathLike) -> None:
        """Write a `.npz` file that `numpy.load` opens without pickles. `about` is JSON text."""
        fields = vars(self) | {"next_observation": self.next_observation, "_next": None}
        arrays: dict[str, Any] = {name: each for name, each in fields.items() if each is not None}
        arrays["about"] = json.dumps(self.about)
        with replacing(path) as file:
            np.savez_compressed(file, **arrays)

    def __len__(self) -> int:
        return len(self.action)

    def __repr__(self) -> str:
        return f"Dataset({self.about['game']!r}, rows={len(self)})"


def dataset(
    replays: PathLike | GameRecord | Sequence[PathLike | GameRecord],
    player: str | None = None,
    judge: AgentSpec | None = None,
    encoding: str = "features",
    memory: str = "tracked",
    *,
    trust_code: bool = False,
) -> Dataset:
    """Turn replays into arrays, with any kind of observation, whatever they were played with.

    Args:
        replays: A replay, its file, a folder of such files, or a list of those.
        player: Keeps only the rows of the seats with this name.
        judge: An agent, such as `"master"`, whose values become `action_values`.
        encoding: `"features"` or `"cards"`.
        memory: `"tracked"`, or in Kaboo `"none"`.
        trust_code: Lets the judge's file run the code that it names.

    Raises:
        CardrlError: A replay is damaged, two have different games or table sizes, or the arrays
            would not fit in memory.
    """
    games = _Games(replays)
    game = games.game
    n = games.num_players
    memory = one_of(f"{game.name} memory", memory, game.observers)
    encoding = one_of("encoding", encoding, game.observers[memory])
    layout = game.layout(n, memory, encoding)
    num_actions = game.num_actions(n)
    judges = {
        rules: Judge(judge, game, options, trust_code)
        for rules, options in games.options.items()
        if judge is not None
    }
    seats, rewards, following, complete = games.joined()
    numbers = np.arange(len(games.records)).repeat(np.diff(games.starts))
    kept = np.flatnonzero(complete & games.seats_of(player)[numbers, seats])
    row_bytes = 2 * (layout.size * layout.dtype.itemsize + num_actions) + 4 * num_actions
    require_memory(len(kept) * row_bytes, f"a dataset of {len(kept):,} rows")

    # The rows' own moments come first, then those that only follow one, and then a spare place.
    place = np.full(len(seats) + games.ends, -1)
    place[kept] = np.arange(len(kept))
    others = following[kept][place[following[kept]] < 0]
    place[others] = len(kept) + np.arange(len(others))
    seen = np.empty((len(kept) + len(others) + 1, layout.size), layout.dtype)
    masks = np.empty((len(seen), num_actions), np.int8)
    values = np.empty((len(kept), num_actions), np.float32) if judges else None
    for rules, tables, rows, sitting, moments in games.moments():
        at = place[moments]
        seen[at], masks[at] = tables.observe(rows, sitting, memory, encoding)
        if values is not None and (wanted := (at >= 0) & (at < len(kept))).any():
            values[at[wanted]] = judges[rules].action_values(tables, rows[wanted])
    finished = np.array([record.result["finished"] for record in games.records], bool)
    terminated = (following[kept] >= len(seats)) & finished[numbers[kept]]
    masks[place[following[kept[terminated]]]] = 1
    about = {"format": "cardrl-dataset", "version": 1, "game": game.id, "num_players": n}
    about |= {"encoding": encoding, "memory": memory, "player": player, "replays": games.names}
    return Dataset(
        observation=seen[: len(kept)],
        action_mask=masks[: len(kept)],
        action=games.actions[kept],
        reward=rewards[kept],
        next_action_mask=masks[place[following[kept]]],
        terminated=terminated,
        game=numbers[kept],
        seat=seats[kept],
        action_values=values,
        about=about,
        _next=(seen, place[following[kept]]),
    )


class _Games:
    """Replays of one layout, played many at a time.

    A moment is a seat's sight of a table. The decisions of all games are numbered end to end, and
    after them comes each game's last position, once for each seat.
    """

    def __init__(self, given: Any) -> None:
        self.names: list[str] = []
        self.records: list[GameRecord] = []
        for each in given if isinstance(given, list | tuple) else [given]:
            for source in [each] if isinstance(each, GameRecord) else replay_files(each):
                is_read = isinstance(source, GameRecord)
                self.names.append(f"replay {len(self.names)}" if is_read else str(source))
                self.records.append(source if is_read else load_replay(source))  # type: ignore[arg-type]
        if not self.records:
            raise CardrlError("a dataset needs at least one replay")
        first = self.records[0]
        self.game = get_game(first.game)
        self.num_players = first.rules["num_players"]
        self._alike: dict[str, list[int]] = {}
        for number, (name, record) in enumerate(zip(self.names, self.records, strict=True)):
            if (record.game, record.rules["num_players"]) != (first.game, self.num_players):
                raise CardrlError(
                    f"{name} is {record.game} for {record.rules['num_players']} players, but "
                    f"{self.names[0]} is {first.game} for {self.num_players}: their layouts differ"
                )
            self._alike.setdefault(repr(record.rules), []).append(number)
        parse = self.game.options.parse
        self.options = {key: parse(self.records[at[0]].rules) for key, at in self._alike.items()}
        self.starts = np.cumsum([0, *(len(record.actions) for record in self.records)])
        played = itertools.chain.from_iterable(record.actions for record in self.records)
        self.actions = np.fromiter(played, np.int64, self.starts[-1])
        self.ends = len(self.records) * self.num_players

    def seats_of(self, player: str | None) -> Array:
        """Whether `player` holds each seat of each game."""
        unnamed = list(map(player_name, range(self.num_players)))
        names = [record.players or unnamed for record in self.records]
        held = np.array([[player in (None, name) for name in each] for each in names])
        if not held.any():
            known = ", ".join(dict.fromkeys(itertools.chain.from_iterable(names)))
            raise CardrlError(f"no seat is called {text('player', player)!r}, only: {known}")
        return held

    def joined(self) -> tuple[Array, Array, Array, Array]:
        """Each decision's seat, reward and following moment, and whether that completes it."""
        count = len(self.actions)
        seats, following = np.zeros((2, count + self.ends + 1), np.int64)
        rewards = np.zeros(count + self.ends + 1, np.float32)
        complete = np.zeros(len(seats), bool)
        latest = np.empty(0, np.int64)
        scored = np.empty(0, np.int64)
        previous = None
        for _, tables, rows, sitting, moments in self.moments():
            records = tables.records
            if tables is not previous:
                latest = np.full((len(tables), self.num_players), -1)
                scored = np.zeros(len(tables), np.int64)
                previous = tables
            if len(paid := np.flatnonzero(records["rounds_scored"] > scored)):
                rewards[latest[paid]] += records["rewards"][paid, : self.num_players]
                scored[paid] += 1
            before = latest[rows, sitting]
            seats[moments] = sitting
            following[before] = moments
            latest[rows, sitting] = moments
            complete[before] = records["over"][rows] | (records["actor"][rows] == sitting)
        return seats[:count], rewards[:count], following[:count], complete[:count]

    def moments(self) -> Iterator[tuple[str, Tables, Array, Array, Array]]:
        """The key of some games' rules, their tables, and some moments' rows, seats and numbers."""
        for rules, alike in self._alike.items():
            for first in range(0, len(alike), TABLES_AT_ONCE):
                numbers = np.array(alike[first : first + TABLES_AT_ONCE])
                try:
                    yield from self._play(rules, numbers)
                except CardrlError:
                    for number in numbers:  # One by one, to name the damaged one.
                        try:
                            Replay(**vars(self.records[number])).play()
                        except CardrlError as error:
                            raise CardrlError(f"{self.names[number]}: {error}") from None
                    raise

    def _play(
        self, rules: str, numbers: Array
    ) -> Iterator[tuple[str, Tables, Array, Array, Array]]:
        game = self.game
        n = self.num_players
        records = [self.records[i] for i in numbers]
        seeds = np.array([record.seed for record in records], np.uint64)
        tables = Tables.seeded(game, self.options[rules], seeds)
        rows = np.arange(len(records))
        tables.records["game"] = [record.game_number - 1 for record in records]
        tables.start(rows)
        setups = {
            row: Setup.parse(game, tables.options, r.setup)
            for row, r in enumerate(records)
            if r.setup
        }
        for row, setup in setups.items():
            setup.arrange(kernels_for(game), tables.records[row : row + 1])
        starts = self.starts[numbers]
        lengths = np.diff(self.starts)[numbers]
        for move in range(lengths.max()):
            rows = np.flatnonzero(lengths > move)
            yield rules, tables, rows, tables.actors(rows), starts[rows] + move
            _, scored = tables.move(rows, self.actions[starts[rows] + move])
            for row in setups.keys() & rows[scored].tolist() if setups else ():
                setups[row].stack_next_round(kernels_for(game), tables.records[row : row + 1])
        overs = tables.records["over"].tolist()
        totals = tables.records["totals"][:, :n].tolist()
        for row, record in enumerate(records):
            scores = [list(each) for each in tables.scores_at(row)]
            if record.result != {
                "finished": overs[row],
                "totals": totals[row],
                "round_scores": scores,
            }:
                raise CardrlError("a replay's moves do not give its result")
        rows, seats = np.divmod(np.arange(len(records) * n), n)
        yield rules, tables, rows, seats, len(self.actions) + numbers[rows] * n + seats
