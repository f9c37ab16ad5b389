"""The kernels that run a game on arrays of tables. Each is compiled when first used.

None of them checks an index. Their callers in `cardrl.core` do.
"""

import functools
from functools import cached_property
from typing import Any, Protocol

import numba
import numpy as np

from cardrl.engine.intrinsics import prefetch, record_at
from cardrl.engine.jit import Array, Record, Sources, inlined, is_cached, kernel, unchecked
from cardrl.engine.rng import Purpose, derive, game_key, pick_bit
from cardrl.engine.state import LOG_SIZE, MAX_ACTIONS

INT = numba.int64
KEY = numba.uint64
INTS = numba.int64[::1]
KEYS = numba.uint64[::1]
FLAGS = numba.boolean[::1]
ROW = numba.float32[::1]
ROWS = numba.float32[:, ::1]
MASK = numba.int8[::1]
MASKS = numba.int8[:, ::1]

_EIGHT = np.dtype([("actions", np.uint64)])
_MASKS = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view(np.uint64)

REFUSED, SCORED, LOG_FILLING = -1, -2, -3
"""What `move_one` returns instead of the next actor: for an illegal action, at a round's end, and
each time that a round has filled another half of the log."""


@inlined
def write_mask(table: Record, seat: int, mask: Array) -> None:
    """Write a seat's action mask, eight actions at a time. The last eight may overlap."""
    legal = table.legal if seat == table.actor else 0
    last = len(mask) - 8
    for first in range(0, last, 8):
        record_at(mask, first, _EIGHT).actions = _MASKS[legal >> first & 255]
    record_at(mask, last, _EIGHT).actions = _MASKS[legal >> last & 255]


@inlined
def is_legal(legal: int, action: int) -> bool:
    return 0 <= action < MAX_ACTIONS and (legal >> action) & 1 == 1


@inlined
def write_rewards(table: Record, scored: bool, rewards: Array) -> None:
    for seat in range(len(rewards)):
        rewards[seat] = table.rewards[seat] if scored else 0


@inlined
def reseed(table: Record, seed: np.uint64) -> None:
    """Give a table new chance from `seed`, for all its later shuffles and deals."""
    table.seed = derive(seed, Purpose.RESAMPLE.value)
    table.game = 0
    table.key = game_key(table.seed, table.game)


class Compilable(Protocol):
    """What kernels are made from. `cardrl.core.game.Game` describes each part."""

    @property
    def sources(self) -> Sources: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def rules(self) -> Any: ...
    @property
    def observers(self) -> Any: ...
    @property
    def bots(self) -> Any: ...


class KernelSet:
    """A game's kernels. Each is a cached property, so that it compiles on first use."""

    def __init__(self, game: Compilable, suffix: str = "") -> None:
        self.game = game
        self._suffix = suffix
        self.tables_type = numba.from_dtype(game.dtype)[::1]

    def compile(self, function: Any, *arguments: Any, nogil: bool = True) -> Any:
        name = function.__name__ + self._suffix
        return kernel(self.game.sources, name, function, *arguments, nogil=nogil)

    def names(self) -> list[str]:
        members = vars(type(self))
        return [name for name in members if isinstance(members[name], cached_property)]

    def is_cached(self, name: str) -> bool:
        return is_cached(self.game.sources, name + self._suffix)


class Kernels(KernelSet):
    """The kernels that deal, move and sample. None of them writes an observation."""

    def __reduce__(self) -> tuple[Any, ...]:
        return kernels_for, (self.game,)

    @cached_property
    def start(self) -> Any:
        begin = self.game.rules.begin

        def start(tables: Array, rows: Array) -> None:
            for row in rows:
                begin(tables[row])

        return self.compile(start, self.tables_type, INTS)

    @cached_property
    def stack(self) -> Any:
        deal = self.game.rules.deal

        def stack(tables: Array, top: Array) -> None:
            """Deal the round that has just begun again, with the cards `top` on top."""
            table = tables[0]
            table.num_events = table.round_start
            deal(table, top)

        return self.compile(stack, self.tables_type, MASK)

    @cached_property
    def resample(self) -> Any:
        deal_afresh = self.game.rules.resample
        legal = self.game.rules.legal

        def resample(tables: Array, seat: int, seed: np.uint64) -> None:
            reseed(tables[0], seed)
            deal_afresh(tables[0], seat)
            tables[0].legal = legal(tables[0])

        return self.compile(resample, self.tables_type, INT, KEY)

    @cached_property
    def move_one(self) -> Any:
        move = self.game.rules.move

        def move_one(tables: Array, action: int) -> int:
            table = tables[0]
            if not is_legal(table.legal, action):
                return REFUSED
            halves = (table.num_events - table.round_start) // (LOG_SIZE // 2)
            if move(table, action):
                return SCORED
            filling = (table.num_events - table.round_start) // (LOG_SIZE // 2) > halves
            return LOG_FILLING if filling else table.actor

        return unchecked(self.compile(move_one, self.tables_type, INT, nogil=False))

    @cached_property
    def move_rows(self) -> Any:
        move = self.game.rules.move

        def move_rows(
            tables: Array, rows: Array, actions: Array, rewards: Array, scored: Array
        ) -> int:
            """Move at each of `rows`, or at none: then return the index of an illegal action."""
            for i, row in enumerate(rows):
                if not is_legal(tables[row].legal, actions[i]):
                    return i
            for i, row in enumerate(rows):
                scored[i] = move(tables[row], actions[i])
                write_rewards(tables[row], scored[i], rewards[i])
            return -1

        return self.compile(move_rows, self.tables_type, INTS, INTS, ROWS, FLAGS)

    @cached_property
    def first_illegal(self) -> Any:
        def first_illegal(legal: Array, actions: Array) -> int:
            for row in range(len(legal)):
                if not is_legal(legal[row], actions[row]):
                    return row
            return -1

        return self.compile(first_illegal, INTS, INTS)

    @cached_property
    def sample(self) -> Any:
        def sample(legal: Array, seeds: Array, index: int, actions: Array) -> None:
            for row in range(len(legal)):
                actions[row] = pick_bit(legal[row], derive(seeds[row], Purpose.SAMPLE.value), index)

        return self.compile(sample, INTS, KEYS, INT, INTS)


class ObservingKernels(KernelSet):
    """The kernels that write one kind of observation."""

    def __init__(self, game: Compilable, memory: str, encoding: str) -> None:
        super().__init__(game, f"_{encoding}_{memory}")
        self._key = (memory, encoding)
        observer = game.observers[memory][encoding]
        self.observe = observer.observe
        number = numba.from_dtype(np.dtype(observer.schema.dtype))
        self.row = number[::1]
        self.rows = number[:, ::1]

    def __reduce__(self) -> tuple[Any, ...]:
        return observing_kernels_for, (self.game, *self._key)

    @cached_property
    def observe_one(self) -> Any:
        observe = self.observe

        def observe_one(tables: Array, seat: int, row: Array, mask: Array) -> None:
            observe(tables[0], seat, row)
            write_mask(tables[0], seat, mask)

        return unchecked(
            self.compile(observe_one, self.tables_type, INT, self.row, MASK, nogil=False)
        )

    @cached_property
    def observe_rows(self) -> Any:
        observe = self.observe

        def observe_rows(
            tables: Array, rows: Array, seats: Array, observations: Array, masks: Array
        ) -> None:
            for i, row in enumerate(rows):
                prefetch(observations, i)
                observe(tables[row], seats[i], observations[i])
                write_mask(tables[row], seats[i], masks[i])

        return self.compile(observe_rows, self.tables_type, INTS, INTS, self.rows, MASKS)

    @cached_property
    def step_range(self) -> Any:
        begin = self.game.rules.begin
        move = self.game.rules.move
        observe = self.observe

        def step_range(
            start: int,
            stop: int,
            tables: Array,
            actions: Array,
            legal: Array,
            observations: Array,
            masks: Array,
            seats: Array,
            rewards: Array,
            terminated: Array,
        ) -> None:
            """Move, restart and observe each table while it is in the processor's cache."""
            for row in range(start, stop):
                prefetch(observations, row)
                table = tables[row]
                write_rewards(table, move(table, actions[row]), rewards[row])
                terminated[row] = table.over
                if table.over:
                    table.game += 1
                    begin(table)
                seats[row] = table.actor
                legal[row] = table.legal
                prefetch(tables, row + 1)
                observe(table, table.actor, observations[row])
                write_mask(table, table.actor, masks[row])

        inputs = (INT, INT, self.tables_type, INTS, INTS)
        return self.compile(step_range, *inputs, self.rows, MASKS, INTS, ROWS, FLAGS)


@functools.cache
def kernels_for(game: Compilable) -> Kernels:
    return Kernels(game)


@functools.cache
def observing_kernels_for(game: Compilable, memory: str, encoding: str) -> ObservingKernels:
    return ObservingKernels(game, memory, encoding)
