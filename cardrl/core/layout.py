"""The named fields of an observation vector.

Every observation is three blocks in a row: `table`, then `players` with one entry a seat, then
`slots` with one entry a card slot. Seats are counted from the observer.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from cardrl.common.checks import one_of
from cardrl.engine.intrinsics import one_if, record_at, scaled
from cardrl.engine.jit import Array, Record, inlined
from cardrl.engine.state import MAX_ROUNDS, MAX_TURN_LIMIT, seat_after
from cardrl.errors import CardrlError

Tensor = TypeVar("Tensor", bound=Any)

# Quantities are divided by powers of two, so that bots read them back exactly.
CARD_UNIT = 8
HAND_UNIT = 32
GAP_UNIT = 64
TOTAL_UNIT = 128
DECK_UNIT = 64
TURN_UNIT = 32
ROUND_UNIT = 4
COUNT_UNIT = 8
FAR = 2**20
"""More points than any game reaches."""
BASE = 100


@dataclass(frozen=True)
class Field:
    """`size` numbers, each a quantity from `low` to `high`, divided by `unit`."""

    name: str
    doc: str
    low: float = 0
    high: float = 1
    unit: int = 1
    size: int = 1
    digits: bool = False
    """The numbers are the digits of one quantity in base 100, lowest first, each with its sign."""
    is_card: bool = False

    def ends(self, *wider: float) -> tuple[Any, Any]:
        """The lowest and the highest of its numbers, with room for `wider` quantities."""
        low = min(self.low, self.high, *wider)
        high = max(self.low, self.high, *wider)
        if not self.digits:
            return low / self.unit, high / self.unit
        ends = np.trunc(np.outer([low, high], np.ones(self.size)) / BASE ** np.arange(self.size))
        ends[:, :-1] = ends[:, :-1].clip(1 - BASE, BASE - 1)
        return ends[0], ends[1]


@dataclass(frozen=True)
class Block:
    """The stretch of the vector from `start` to `stop`, which reshapes to `shape`."""

    fields: tuple[Field, ...]
    start: int
    entries: tuple[int, ...]

    @cached_property
    def width(self) -> int:
        return sum(field.size for field in self.fields)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.entries, self.width)

    @cached_property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Where each field lies along the block's last axis."""
        stops = np.cumsum([field.size for field in self.fields]).tolist()
        return {f.name: slice(s - f.size, s) for f, s in zip(self.fields, stops, strict=True)}


class Layout:
    """Where each named field lies in one game's observation. Every env has one, as `layout`.

    Attributes:
        size: How many numbers an observation has.
        dtype: The type of those numbers.
        blocks: The parts `"table"`, `"players"` and `"slots"`, each with its `fields`, its
            `start`, `stop` and `shape`, and the `columns` that each field takes.
    """

    def __init__(self, schema: "Schema", num_players: int) -> None:
        table = Block(schema.table, 0, ())
        players = Block(schema.player, table.stop, (num_players,))
        slots = Block(schema.slot, players.stop, (num_players, schema.slots_per_seat))
        self.blocks = {"table": table, "players": players, "slots": slots}
        self.size = slots.stop
        self.dtype = np.dtype(schema.dtype)
        self._fields = {f"{b}.{f.name}": (b, f) for b in self.blocks for f in self.blocks[b].fields}

    def split(self, observations: Tensor) -> dict[str, Tensor]:
        """Cut observations into their blocks, without copying.

        Args:
            observations: An array or a tensor, with any leading axes.

        Returns:
            Each block by name, with the leading axes and then the block's shape.

        Raises:
            CardrlError: The last axis does not have `size` numbers.
        """
        *batch, size = observations.shape
        if size != self.size:
            raise CardrlError(f"an observation has {self.size} numbers here, not {size}")
        return {
            name: observations[..., block.start : block.stop].reshape(*batch, *block.shape)
            for name, block in self.blocks.items()
        }

    def read(self, observations: Tensor, name: str) -> Tensor:
        """Read one field in its natural unit: points, cards or turns.

        Args:
            observations: An array or a tensor, with any leading axes.
            name: A block and a field, such as `"players.total"`.

        Returns:
            The values, with the leading axes and then any for seats, slots and the field's own.

        Raises:
            CardrlError: There is no such field, or the observations have another size.
        """
        block, field = self._fields[one_of("field", name, self._fields)]
        values = self.split(observations)[block][..., self.blocks[block].columns[field.name]]
        if field.digits:
            return sum(values[..., place] * float(BASE**place) for place in range(field.size))  # type: ignore[return-value]
        return (values[..., 0] if field.size == 1 else values) * field.unit

    def bounds(
        self, ranges: Mapping[str, tuple[float, float]] | None = None
    ) -> tuple[Array, Array]:
        """The limits of the observation space.

        Args:
            ranges: Fields by name, with lowest and highest quantities that must also fit.

        Returns:
            The lowest and the highest value of each number of an observation.
        """
        low, high = np.zeros((2, self.size), self.dtype)
        for name, block in self.blocks.items():
            for field in block.fields:
                ends = field.ends(*(ranges or {}).get(f"{name}.{field.name}", ()))
                for bound, end in zip((low, high), ends, strict=True):
                    self.split(bound)[name][..., block.columns[field.name]] = end
        return low, high


@dataclass(frozen=True)
class Schema:
    """The fields of a game's observation, for any table size."""

    table: tuple[Field, ...]
    player: tuple[Field, ...]
    slot: tuple[Field, ...]
    slots_per_seat: int
    dtype: type[np.number[Any]] = np.float32

    def parts(self) -> tuple[Callable[..., Any], ...]:
        """Compiled functions that name the numbers of an observation `row`.

        They are `table_part(row)`, `player_part(row, k)`, `slot_part(row, n, k, slot)` and
        `seats_in(row)`, for the `k`-th of `n` seats. A `slot` past a seat's last counts on
        through the next seats'.
        """
        blocks = self.table, self.player, self.slot
        table, player, slot = (_as_dtype(fields, self.dtype) for fields in blocks)
        table_width, player_width, slot_width = (sum(f.size for f in fields) for fields in blocks)
        slots = self.slots_per_seat

        @inlined
        def table_part(row: Array) -> Record:
            return record_at(row, 0, table)

        @inlined
        def player_part(row: Array, k: int) -> Record:
            return record_at(row, table_width + k * player_width, player)

        @inlined
        def slot_part(row: Array, n: int, k: int, index: int) -> Record:
            start = table_width + n * player_width
            return record_at(row, start + (k * slots + index) * slot_width, slot)

        @inlined
        def seats_in(row: Array) -> int:
            return (len(row) - table_width) // (player_width + slots * slot_width)

        return table_part, player_part, slot_part, seats_in

    def slot_terms(self, first: str, count: int, **fields: Any) -> Array:
        """A look-up table of `count` floats of a slot, from the field `first` on.

        They are zero but for `fields`, whose values broadcast to the table's other axes.
        """
        block = Block(self.slot, 0, ())
        shape = np.broadcast_shapes(*map(np.shape, fields.values()))
        terms = np.zeros((*shape, block.width), np.float32)
        for name, values in fields.items():
            terms[..., block.columns[name].start] += values
        start = block.columns[first].start
        return terms[..., start : start + count].copy()


def _as_dtype(fields: tuple[Field, ...], number: type) -> np.dtype[Any]:
    return np.dtype([(f.name, number, (f.size,) if f.size > 1 else ()) for f in fields], True)


CLOCK_FIELDS = (
    Field("num_players", "Seats at the table", 0, 8, COUNT_UNIT),
    Field("deck_size", "Cards in the draw pile", 0, 150, DECK_UNIT),
    Field("turns_played", "Turns so far in this round, per seat", 0, MAX_TURN_LIMIT + 1, TURN_UNIT),
    Field("turns_left", "Turns the round can still last, per seat", 0, MAX_TURN_LIMIT, TURN_UNIT),
    Field(
        "rounds_left", "Rounds after this one, if their number is fixed", 0, MAX_ROUNDS, ROUND_UNIT
    ),
)

STANDING_FIELDS = (
    Field("total", "The seat's total from finished rounds", -FAR, FAR, TOTAL_UNIT),
    Field("behind", "The seat's total minus the lowest other total", -FAR, FAR, GAP_UNIT),
    Field("turn", "Whether the turn is this seat's"),
)


@inlined
def show_clock(table: Record, part: Record) -> None:
    part.num_players = scaled(table.num_players, COUNT_UNIT)
    part.deck_size = scaled(table.deck_size, DECK_UNIT)
    part.turns_played = scaled(table.turns, TURN_UNIT * table.num_players)
    part.turns_left = scaled(table.last_turn - table.turns, TURN_UNIT * table.num_players)
    part.rounds_left = scaled(max(table.rounds - table.round, 0), ROUND_UNIT)


@inlined
def show_standing(table: Record, seat: int, part: Record) -> None:
    best_rival = FAR
    for steps in range(1, table.num_players):
        best_rival = min(best_rival, table.totals[seat_after(table, seat, steps)])
    part.total = scaled(table.totals[seat], TOTAL_UNIT)
    part.behind = scaled(table.totals[seat] - best_rival, GAP_UNIT)
    part.turn = one_if(seat == table.turn)


@inlined
def show_gaps(table: Record, row: Array, player_part: Any) -> None:
    """Set each seat's `expected_gap`: its `expected` points minus the lowest other seat's."""
    lowest = second = np.float32(np.inf)
    for k in range(table.num_players):
        expected = player_part(row, k).expected
        lowest, second = min(lowest, expected), min(second, max(lowest, expected))
    for k in range(table.num_players):
        part = player_part(row, k)
        part.expected_gap = (
            part.expected - lowest - one_if(part.expected == lowest) * (second - lowest)
        )
