"""Replays as arrays, for imitation and offline reinforcement learning."""

import io
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cardrl.agents.loading import AgentSpec
from cardrl.common.checks import one_of, text
from cardrl.common.files import PathLike, write_whole
from cardrl.common.memory import require_memory
from cardrl.core.game import player_name
from cardrl.core.registry import get_game
from cardrl.core.replay_file import GameRecord
from cardrl.core.setup import Setup
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.envs.replay import Replay, load_replay
from cardrl.errors import CardrlError, warn
from cardrl.evaluation.judge import Judge
from cardrl.evaluation.replay_folders import replay_files, require_finished

FORMAT_VERSION = 2
"""Version 1 had its rows in the order played, and neither `truncated` nor `move`."""
TABLES_AT_ONCE = 1024
INDEX_BYTES = 128
"""About what a row takes beside its observations, masks and values."""


@dataclass(frozen=True, repr=False)
class Dataset:
    """A row for each decision, by game, then by seat, and then in the order played.

    So the rows of one seat in one game are an episode, whose last row is `terminated` or
    `truncated`. A row is joined to its seat's next decision, or to the end of the game, as
    `SelfPlay` joins transitions. In an unfinished game, a decision with neither has no row.
    """

    observation: Array
    """What the seat saw when it decided."""
    action_mask: Array
    """1 for each action that was legal."""
    action: Array
    """The action that the seat played."""
    reward: Array
    """All that the seat was paid before its next decision, under the replays' rule `reward`."""
    next_action_mask: Array
    """The mask at that next decision. Where `terminated` it is all ones, for a finite maximum."""
    terminated: Array
    """True on a seat's last row in a finished game."""
    truncated: Array
    """True on a seat's last row in an unfinished game."""
    game: Array
    """The game's place in `about["replays"]`, from 0."""
    seat: Array
    """The seat that decided."""
    move: Array
    """The decision's place in its replay's `actions`, from 0."""
    action_values: Array | None
    """With a judge, the chance to win after each action, and `-inf` where it is illegal."""
    about: dict[str, Any]
    """The `format` and its `version`, the `game`, `num_players`, `encoding`, `memory`, `player`
    and `reward`, the names of the `replays` that were kept, and how many `duplicates` were not."""
    _next: tuple[Array, Array]

    @cached_property
    def next_observation(self) -> Array:
        """What the seat saw next. It is made on first use, so imitation needs half the memory."""
        observations, places = self._next
        return observations.take(places, axis=0)

    def save(self, path: PathLike) -> None:
        """Write a `.npz` file that `numpy.load` opens without pickles. `about` is JSON text.

        Args:
            path: The file, which is replaced if it exists.
        """
        write_whole(path, as_npz(self))

    def __len__(self) -> int:
        return len(self.action)

    def __repr__(self) -> str:
        return f"Dataset({self.about['game']!r}, rows={len(self)})"


def as_npz(data: Dataset) -> bytes:
    """Compressing is slow. It is done in memory, so that a kill meanwhile leaves no file."""
    fields = vars(data) | {"next_observation": data.next_observation, "_next": None}
    arrays: dict[str, Any] = {name: each for name, each in fields.items() if each is not None}
    arrays["about"] = json.dumps(data.about)
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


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

    A game that is given more than once is kept once, with a warning.

    Args:
        replays: A replay, its file, a folder of such files, or a list of those.
        player: Keeps only the rows of the seats with this name.
        judge: An agent, such as `"master"`, whose values become `action_values`.
        encoding: `"features"` or `"cards"`.
        memory: `"tracked"`, or in Kaboo `"none"`.
        trust_code: Lets the judge's file run the code that it names.

    Raises:
        CardrlError: A replay is damaged, its match has not finished, two replays differ in their
            game, table size or `reward`, or the arrays would not fit in memory.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result = cardrl.evaluate("skyjo", "expert", "greedy", 4, replays=folder)
        ...     data = cardrl.dataset(folder, player="expert")
        >>> int(data.terminated.sum()), data.action_mask.shape[1]
        (4, 26)
    """
    games = _Games(_sources(replays), player, memory, encoding)
    game = games.game
    n = games.num_players
    layout = games.layout
    num_actions = game.num_actions(n)
    judges = {
        rules: Judge(judge, game, options, trust_code)
        for rules, options in games.options.items()
        if judge is not None
    }
    seats, rewards, following, complete = games.joined()
    numbers = np.arange(len(games.records)).repeat(np.diff(games.starts))
    kept = np.flatnonzero(complete & games.held[numbers, seats])
    episodes = numbers[kept] * n + seats[kept]
    kept = kept[np.argsort(episodes, kind="stable")]
    is_last = np.diff(np.sort(episodes), append=-1) != 0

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
        seen[at], masks[at] = tables.observe(rows, sitting, games.memory, games.encoding)
        if values is not None and (wanted := (at >= 0) & (at < len(kept))).any():
            values[at[wanted]] = judges[rules].action_values(tables, rows[wanted])
    finished = np.array([record.result["finished"] for record in games.records], bool)
    terminated = (following[kept] >= len(seats)) & finished[numbers[kept]]
    masks[place[following[kept[terminated]]]] = 1
    about = {"format": "cardrl-dataset", "version": FORMAT_VERSION, "game": game.id}
    about |= {"num_players": n, "encoding": games.encoding, "memory": games.memory}
    about |= {"player": player, "reward": games.records[0].rules["reward"]}
    about |= {"replays": games.names, "duplicates": games.duplicates}
    if games.duplicates:
        warn(
            f"dropped {games.duplicates:,} of {games.duplicates + len(games.names):,} replays as "
            "duplicates. Matches with one seed have the same deals, and a deterministic agent "
            "against itself plays the same game from every seat"
        )
    return Dataset(
        observation=seen[: len(kept)],
        action_mask=masks[: len(kept)],
        action=games.actions[kept],
        reward=rewards[kept],
        next_action_mask=masks[place[following[kept]]],
        terminated=terminated,
        truncated=is_last & ~terminated,
        game=numbers[kept],
        seat=seats[kept],
        move=kept - games.starts[numbers[kept]],
        action_values=values,
        about=about,
        _next=(seen, place[following[kept]]),
    )


def _sources(given: Any) -> list[Path | GameRecord]:
    sources: list[Path | GameRecord] = []
    for each in given if isinstance(given, list | tuple) else [given]:
        sources += [each] if isinstance(each, GameRecord) else replay_files(each)
    if not sources:
        raise CardrlError("a dataset needs at least one replay")
    if len(sources) > 1:  # As from `games/*.json`.
        require_finished({source.parent for source in sources if isinstance(source, Path)})
    return sources


def _record(source: Path | GameRecord) -> GameRecord:
    return source if isinstance(source, GameRecord) else load_replay(source)


def _kind(record: GameRecord) -> str:
    """What all the replays of a dataset must share."""
    rules = record.rules
    return f"{record.game} for {rules['num_players']} players with reward={rules['reward']!r}"


class _Games:
    """Replays of one layout, played many at a time.

    A moment is a seat's sight of a table. The decisions of all games are numbered end to end, and
    after them comes each game's last position, once for each seat.
    """

    def __init__(
        self, sources: list[Path | GameRecord], player: str | None, memory: str, encoding: str
    ) -> None:
        first = _record(sources[0])
        self.game = get_game(first.game)
        self.num_players = first.rules["num_players"]
        self.memory = one_of(f"{first.game} memory", memory, self.game.observers)
        self.encoding = one_of("encoding", encoding, self.game.observers[self.memory])
        self.layout = self.game.layout(self.num_players, self.memory, self.encoding)
        self.names: list[str] = []
        self.records: list[GameRecord] = []
        self.held = self._read(sources, first, player)
        """Whether `player` holds each seat of each game."""
        self.duplicates = len(sources) - len(self.records)
        self._alike: dict[str, list[int]] = {}
        for number, record in enumerate(self.records):
            self._alike.setdefault(repr(record.rules), []).append(number)
        parse = self.game.options.parse
        self.options = {key: parse(self.records[at[0]].rules) for key, at in self._alike.items()}
        self.starts = np.cumsum([0, *(len(record.actions) for record in self.records)])
        played = itertools.chain.from_iterable(record.actions for record in self.records)
        self.actions = np.fromiter(played, np.int64, self.starts[-1])
        self.ends = len(self.records) * self.num_players

    def _read(
        self, sources: list[Path | GameRecord], first: GameRecord, player: str | None
    ) -> Array:
        """Keep each distinct game. It stops as soon as those read show that the rest cannot fit."""
        n = self.num_players
        num_actions = self.game.num_actions(n)
        row_bytes = 2 * (self.layout.size * self.layout.dtype.itemsize + num_actions)
        row_bytes += 4 * num_actions + INDEX_BYTES
        held: dict[tuple[bytes, str], Array] = {}
        known: dict[str, None] = {}
        rows = 0
        for count, source in enumerate(sources, 1):
            name = str(source) if isinstance(source, Path) else f"replay {count - 1}"
            record = _record(source) if count > 1 else first
            if count > 1 and _kind(record) != _kind(first):
                raise CardrlError(
                    f"{name} is {_kind(record)}, but {self.names[0]} is {_kind(first)}: "
                    "their rows do not belong in one dataset"
                )
            rest = record.rules, record.seed, record.game_number, record.setup, record.result
            if (key := (bytes(record.actions), repr(rest))) not in held:
                held[key] = np.zeros(n, bool)
                self.names.append(name)
                self.records.append(record)
            names = record.players or list(map(player_name, range(n)))
            known |= dict.fromkeys(names)
            new = ~held[key] & [player in (None, each) for each in names]
            held[key] |= new
            rows += len(record.actions) * int(new.sum()) // n
            if count % 100 == 0 or count == len(sources):
                expected = rows * len(sources) // count
                require_memory(expected * row_bytes, f"a dataset of about {expected:,} rows")
        if player not in (None, *known):
            raise CardrlError(
                f"no seat is called {text('player', player)!r}, only: {', '.join(known)}"
            )
        return np.array([*held.values()])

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
        for row, record in enumerate(records):
            if record.setup:
                tables.set_up(row, Setup.parse(game, tables.options, record.setup))
        starts = self.starts[numbers]
        lengths = np.diff(self.starts)[numbers]
        for move in range(lengths.max()):
            rows = np.flatnonzero(lengths > move)
            yield rules, tables, rows, tables.actors(rows), starts[rows] + move
            tables.move(rows, self.actions[starts[rows] + move])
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
