"""Many tables of one game, moved and observed in any selection. Internal: rows are not checked."""

import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from cardrl.common.memory import require_memory
from cardrl.core.actions import refusal
from cardrl.core.game import Game, View
from cardrl.core.history import NO_HISTORY, History
from cardrl.core.options import Options
from cardrl.core.safety import OwnsArrays
from cardrl.core.setup import Setup
from cardrl.engine.jit import Array, Record
from cardrl.engine.kernels import kernels_for, observing_kernels_for
from cardrl.engine.state import LOG_SIZE

MAX_TABLES = 2**21
_SAVE_EVERY = LOG_SIZE // 4
"""Moves between saves of the histories. So few log under 96 events, even with a last reveal."""
_STRUCT_CODES = {"bool": "?", "int8": "b", "int32": "i", "float64": "d"}


def require_room(game: Game, options: Options, count: int, observations: int) -> None:
    """Refuse `count` tables that cannot fit, with that many observations of each at a time."""
    n = options.num_players
    layout = game.layout_under(options)
    observation = layout.size * layout.dtype.itemsize + game.num_actions(n) + 8 * n
    each = game.dtype.itemsize + observations * observation
    require_memory(count * each, f"{count:,} tables of {game.name} for {n} players")


def blank_tables(game: Game, options: Options, count: int) -> Array:
    table = np.zeros(1, game.dtype)
    options.configure(table[0])
    return repeated(table, count)


def repeated(tables: Array, times: int) -> Array:
    """Copies of all the tables, and then again."""
    return np.tile(tables.view(np.uint8), times).view(tables.dtype)


def copy_of(tables: Array) -> Array:
    """Copying as bytes is far quicker than NumPy's copy of each field."""
    return np.frombuffer(bytearray(tables.tobytes()), tables.dtype)


@functools.cache
def field_reader(game: Game, num_players: int, *names: str) -> Callable[[bytes], tuple[Any, ...]]:
    """Unpacks fields from a table's bytes in one call, far faster than NumPy reads them.

    `names` must be in the table's order. A field that has an entry for each seat gives those.
    """
    layout = "="
    position = 0
    for name in names:
        kind, offset = game.dtype.fields[name][:2]  # type: ignore[index]
        count = num_players if kind.shape else 1
        layout += f"{offset - position}x{count}{_STRUCT_CODES[kind.base.name]}"
        position = offset + count * kind.base.itemsize
    return struct.Struct(layout).unpack_from


def view_of(
    game: Game, table: Record, seat: int | None, memory: str, round_scores: Sequence[Sequence[int]]
) -> View:
    view = game.text.view(table, seat, memory)
    view["round_scores"] = [list(scores) for scores in round_scores]
    return view


def for_users(view: View, game: Game, options: Options, table: Record, history: History) -> View:
    """Add the keys that cardrl itself never reads, and that take time to make."""
    if options.memory_mode == "none":  # What came before the seat's last decision is its to keep.
        events = game.text.events(table, int(table["num_events"]) - len(view["events"]))
    else:
        events = history.updated(table).decoded(game)
    view |= game.text.counts(table, view)
    view["rules"] = options.as_dict()
    view["history"] = events
    return view


class Tables(OwnsArrays):
    def __init__(self, game: Game, options: Options, records: Array) -> None:
        self.game = game
        self.options = options
        self.records = records
        self.num_actions = game.num_actions(options.num_players)
        self.round_scores: dict[int, list[tuple[int, ...]]] = {}
        self.keeps_scores = True
        """Only views need `round_scores`, and keeping them is slow."""
        self.histories: dict[int, History] = {}
        self.keeps_history = False
        """Only `public_view` needs `histories`."""
        self._setups: dict[int, Setup] = {}
        self._moves = 0
        self._kernels = kernels_for(game)

    @classmethod
    def seeded(cls, game: Game, options: Options, seeds: Array) -> Self:
        """A table for each seed, waiting for `start`."""
        records = blank_tables(game, options, len(seeds))
        records["seed"] = seeds
        records["game"] = -1
        return cls(game, options, records)

    def __len__(self) -> int:
        return len(self.records)

    def start(self, rows: Array) -> None:
        """Begin the next game of each row's seed."""
        self.records["game"][rows] += 1
        self._kernels.start(self.records, rows)
        for kept in (self.round_scores, self.histories, self._setups):
            for row in rows.tolist() if kept else ():
                kept.pop(row, None)

    def set_up(self, row: int, setup: Setup) -> None:
        """Change the game that has just begun at `row`. `move` stacks its later rounds' decks."""
        setup.arrange(self._kernels, self.records[row : row + 1])
        if len(setup.decks) > 1:
            self._setups[row] = setup

    def copies(self, rows: Array) -> Array:
        as_bytes = self.records.view(np.uint8).reshape(len(self), -1)
        return np.asarray(as_bytes[rows].view(self.game.dtype)[:, 0])

    def actors(self, rows: Array) -> Array:
        return self.records["actor"][rows].astype(np.int64)

    def observe(
        self, rows: Array, seats: Array, memory: str, encoding: str = "features"
    ) -> tuple[Array, Array]:
        layout = self.game.layout(self.options.num_players, memory, encoding)
        observations = np.empty((len(rows), layout.size), layout.dtype)
        masks = np.empty((len(rows), self.num_actions), np.int8)
        observe = observing_kernels_for(self.game, memory, encoding).observe_rows
        observe(self.records, rows, seats, observations, masks)
        return observations, masks

    def observe_under(self, options: Options, rows: Array, seats: Array) -> tuple[Array, Array]:
        """With the memory and the encoding of `options`."""
        return self.observe(rows, seats, options.memory_mode, options.encoding)

    def move(self, rows: Array, actions: Array) -> tuple[Array, Array]:
        """Move at all `rows` or none. Returns the rewards, and where a round was scored."""
        rewards = np.empty((len(rows), self.options.num_players), np.float32)
        scored = np.empty(len(rows), bool)
        illegal = self._kernels.move_rows(self.records, rows, actions, rewards, scored)
        if illegal >= 0:
            row = rows[illegal]
            raise refusal(self.game, self.records[row], int(actions[illegal]), f" at table {row}")
        if self.keeps_scores and np.count_nonzero(scored):
            scores = self.records["scores"][rows[scored], : self.options.num_players].tolist()
            for row, entry in zip(rows[scored].tolist(), scores, strict=True):
                self.round_scores.setdefault(row, []).append(tuple(entry))
        if self._setups:
            for row in self._setups.keys() & rows[scored].tolist():
                self._setups[row].stack_next_round(self._kernels, self.records[row : row + 1])
        if self.keeps_history:
            self._save_histories()
        return rewards, scored

    def scores_at(self, row: int) -> list[tuple[int, ...]]:
        return self.round_scores.get(row, [])

    def view(self, row: int, seat: int | None, memory: str) -> View:
        return view_of(self.game, self.records[row], seat, memory, self.scores_at(row))

    def history_at(self, row: int) -> History:
        return self.histories.get(row, NO_HISTORY)

    def public_view(self, row: int, seat: int, options: Options) -> View:
        """The view that users get. `options` are the tables' own, but for what is shown."""
        view = self.view(row, seat, options.memory_mode)
        return for_users(view, self.game, options, self.records[row], self.history_at(row))

    def _save_histories(self) -> None:
        self._moves += 1
        if self._moves % _SAVE_EVERY == 0:
            lengths = self.records["num_events"] - self.records["round_start"]
            for row in np.flatnonzero(lengths >= _SAVE_EVERY).tolist():
                self.histories[row] = self.history_at(row).updated(self.records[row])
