"""What the games share of the `cards` encoding: small integers, and no derived hints."""

import numpy as np

from cardrl.core.layout import BASE, FAR, Field
from cardrl.engine.intrinsics import either, quotient
from cardrl.engine.jit import Array, Record, inlined
from cardrl.engine.state import KINDS, MAX_POINTS, MAX_ROUNDS, MAX_TURN_LIMIT

HIDDEN, NONE = KINDS, KINDS + 1
"""What stands for a card that the observer does not know, and where there is no card."""
MAX_TURNS = 8 * (MAX_TURN_LIMIT + 1)
_DIGITS = np.stack(np.divmod(np.arange(MAX_POINTS + 1), BASE)[::-1], 1).astype(np.int8)


def card_field(name: str, doc: str) -> Field:
    return Field(name, doc, 0, NONE, is_card=True)


CLOCK_FIELDS = (
    Field("num_players", "Seats at the table", 0, 8),
    Field("deck_size", "Cards in the draw pile", 0, 150, size=2, digits=True),
    Field("turns_played", "Turns so far in this round", 0, MAX_TURNS, size=2, digits=True),
    Field("turns_left", "Turns that the round can still last", 0, MAX_TURNS, size=2, digits=True),
    Field("round", "This round's number, from 1", 0, MAX_ROUNDS, size=2, digits=True),
    Field(
        "rounds_left",
        "Rounds after this one, if their number is fixed",
        0,
        MAX_ROUNDS,
        size=2,
        digits=True,
    ),
    Field("target", "The total that ends the game, or 0", 0, MAX_POINTS, size=2, digits=True),
    Field("target_reached", "A total has reached the target: this round breaks a tie"),
)

STANDING_FIELDS = (
    Field("total", "The seat's total from finished rounds", -FAR, FAR, size=3, digits=True),
    Field("turn", "Whether the turn is this seat's"),
)


@inlined
def code(kind: int) -> int:
    """A card's kind as it is, and `NONE` for `NO_CARD`."""
    return either(kind >= 0, kind, NONE)


@inlined
def spell(count: int, digits: Array) -> None:
    """Write a quantity from 0 to `MAX_POINTS` as two digits."""
    index = min(np.uint32(count), np.uint32(MAX_POINTS))
    digits[0] = _DIGITS[index, 0]
    digits[1] = _DIGITS[index, 1]


@inlined
def show_clock(table: Record, target: int, part: Record) -> None:
    part.num_players = table.num_players
    part.target_reached = table.target_reached
    spell(table.deck_size, part.deck_size)
    spell(table.turns, part.turns_played)
    spell(table.last_turn - table.turns, part.turns_left)
    spell(table.round, part.round)
    spell(table.rounds - table.round if table.rounds else 0, part.rounds_left)
    spell(0 if table.rounds else target, part.target)


@inlined
def show_standing(table: Record, seat: int, part: Record) -> None:
    total = table.totals[seat]
    hundreds = quotient(total, BASE)
    myriads = quotient(total, BASE * BASE)
    part.total[0] = total - BASE * hundreds
    part.total[1] = hundreds - BASE * myriads
    part.total[2] = myriads
    part.turn = seat == table.turn
