"""What every seat knows at a Skyjo table, and how a move changes that before chance has its say.

A position is read from an observation, so it cannot hold a hidden card. An *afterstate* is a
position just after a move: a card that the move turns up is still `pending`.
"""

import itertools

import numpy as np

from cardrl.core.layout import (
    CARD_UNIT,
    COUNT_UNIT,
    DECK_UNIT,
    ROUND_UNIT,
    TOTAL_UNIT,
    TURN_UNIT,
)
from cardrl.engine.intrinsics import signed, small
from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.state import KINDS, NOBODY, seat_after
from cardrl.games.skyjo.encodings.features import player_part, seats_in, slot_part, table_part
from cardrl.games.skyjo.state import (
    CLEARED,
    COPIES,
    FLIP,
    HIDDEN,
    LOWEST,
    MAX_PLAYERS,
    ROWS,
    SLOTS,
    Phase,
)

FLIPPING = CLEARED + 1
"""What a slot shows while its card is being turned up."""
SYMBOLS = FLIPPING + 1
UNKNOWN = HIDDEN
"""The top discard, when it is a face-down card that has just been replaced."""

# What is pending, other than the card in a slot.
NOTHING = -1
REPLACED = SLOTS

_DECK = int(COPIES.sum())
_TINY = 1e-4
_DOWN_ODDS = 0.5 * np.exp(0.6 * np.maximum(4 - LOWEST - np.arange(KINDS), 0))
"""After a reshuffle: an unseen card's odds of lying face down, over those that the counts give.

The deck is then made of discards, and low cards are rarely left there. Fitted to self-play.
"""

POSITION = np.dtype(
    [
        ("totals", np.int32, (MAX_PLAYERS,)),  # seats are counted from the observer
        ("target", np.int32),
        ("rounds_left", np.int32),  # after this one, if they are fixed
        ("turns_left", np.int32),
        ("turn_limit", np.int32),  # as at the table: `read` leaves this and `undealt`
        ("deck_size", np.int32),
        ("unseen_count", np.int32),
        ("down_weight", np.float32),  # the sum of `unseen * down_share`
        ("down_points", np.float32),  # and of that times each kind's points
        ("down_share", np.float32, (SYMBOLS,)),  # weighs face down against in the deck, by kind
        ("unseen", np.uint8, (SYMBOLS,)),  # by kind, and zero for the other symbols
        ("grids", np.uint8, (MAX_PLAYERS, SLOTS)),
        ("face_down", np.uint8, (MAX_PLAYERS,)),
        ("num_players", np.int64),
        ("mover", np.int64),  # the seat that is to move or, in an afterstate, has just moved
        ("learner", np.int8),  # the one seat that is not a fixed opponent, if there are any
        ("ender", np.int8),
        ("last_ender", np.int8),
        ("phase", np.int8),
        ("held", np.uint8),
        ("top", np.uint8),
        ("pending", np.int64),
        ("undealt", np.int8),
        ("reshuffled", np.bool_),
        ("plays_to_target", np.bool_),
        ("target_reached", np.bool_),
        ("tie_doubles", np.bool_),
        ("flips_every_round", np.bool_),
    ],
    align=True,
)

COLUMN_KINDS = np.array(
    [
        column
        for column in itertools.combinations_with_replacement(range(SYMBOLS), ROWS)
        if column.count(CLEARED) in (0, ROWS) and column.count(FLIPPING) <= 1
    ]
)
"""Every column that can occur, as its sorted symbols: the order within a column never matters."""


def _column_numbers() -> Array:
    numbers = np.zeros((SYMBOLS,) * ROWS, np.uint16)
    for order in itertools.permutations(range(ROWS)):
        numbers[tuple(COLUMN_KINDS.T[list(order)])] = np.arange(len(COLUMN_KINDS))
    return numbers


_COLUMN_NUMBERS = _column_numbers()


@inlined
def column_kind(grid: Array, column: int) -> int:
    """An index into `COLUMN_KINDS`."""
    first = ROWS * column
    return _COLUMN_NUMBERS[grid[small(first)], grid[small(first + 1)], grid[small(first + 2)]]


@inlined
def _whole(number: float, low: int, high: int) -> int:
    """Clamped, so that no array is overrun whatever numbers are passed off as an observation."""
    return signed(np.rint(min(max(number, low), high)))


@compiled
def read(row: Array, position: Record) -> None:
    """The position of the seat that is to act, from its observation."""
    table = table_part(row)
    n = seats_in(row)
    position.num_players = n
    position.mover = 0
    position.pending = NOTHING
    position.learner = position.ender = position.last_ender = NOBODY
    position.phase = Phase.TURN.value
    position.held = 0
    for phase in range(Phase.OVER.value):
        if table.phase[phase]:
            position.phase = phase
    for card in range(KINDS):
        if table.offer[card]:
            position.held = card
        position.unseen[card] = _whole(table.unseen[card] * COUNT_UNIT, 0, COPIES[card])
    position.top = position.held  # The offer is one or the other, and only that one matters.
    position.deck_size = _whole(table.deck_size * DECK_UNIT, 0, 2**8)
    position.turns_left = _whole(table.turns_left * TURN_UNIT * n, 1, 2**20)
    position.rounds_left = _whole(table.rounds_left * ROUND_UNIT, 0, 2**20)
    position.plays_to_target = table.plays_to_target != 0
    position.target_reached = table.target_reached != 0
    position.tie_doubles = table.tie_doubles != 0
    position.flips_every_round = table.flips_every_round != 0
    own = player_part(row, 0)
    position.target = _whole((own.total + own.to_target) * TOTAL_UNIT, 0, 2**20)
    for seat in range(n):
        _read_seat(row, seat, position)
    # An observation does not say that the deck has run out, but so many turns make it all but sure.
    turns = _whole(table.turns_played * TURN_UNIT * n, 0, 2**20)
    first_deck = _DECK - n * (SLOTS - position.undealt) - 1
    position.reshuffled = turns + position.deck_size >= 2 * first_deck
    face_down = 0
    for seat in range(n):
        face_down += position.face_down[seat]
    for card in range(KINDS):
        odds = _DOWN_ODDS[card] * face_down / max(position.deck_size, 1)
        position.down_share[card] = odds / (1 + odds) if position.reshuffled else 0.5
    add_up_unseen(position)


@inlined
def _read_seat(row: Array, seat: int, position: Record) -> None:
    player = player_part(row, seat)
    position.totals[seat] = _whole(player.total * TOTAL_UNIT, -(2**20), 2**20)
    if player.ender:
        position.ender = seat
    if player.last_ender:
        position.last_ender = seat
    position.face_down[seat] = 0
    for slot in range(SLOTS):
        part = slot_part(row, position.num_players, seat, slot)
        card = _whole(part.value * CARD_UNIT - LOWEST, 0, KINDS - 1)
        position.grids[seat, slot] = HIDDEN if part.hidden else card if part.face_up else CLEARED
        position.face_down[seat] += part.hidden != 0


@inlined
def _count_unseen(position: Record, card: int, more: int) -> None:
    position.unseen_count += more
    position.down_weight += more * position.down_share[card]
    position.down_points += more * position.down_share[card] * (card + LOWEST)


@compiled
def add_up_unseen(position: Record) -> None:
    position.unseen_count = position.down_weight = position.down_points = 0
    for card in range(KINDS):
        _count_unseen(position, card, signed(position.unseen[card]))


@inlined
def _see(position: Record, card: int) -> None:
    position.unseen[card] -= 1
    _count_unseen(position, card, -1)


@inlined
def down_mean(position: Record) -> float:
    """The points that a face-down card is expected to have."""
    return position.down_points / max(position.down_weight, _TINY)


@inlined
def down_odds(position: Record, card: int) -> float:
    """The chance that a face-down card is of this kind."""
    return position.unseen[card] * position.down_share[card] / max(position.down_weight, _TINY)


@inlined
def deck_odds(position: Record, card: int) -> float:
    """The chance that a card in the deck is of this kind."""
    in_deck = max(position.unseen_count - position.down_weight, _TINY)
    return position.unseen[card] * (1 - position.down_share[card]) / in_deck


@compiled
def pile_odds(position: Record, odds: Array) -> int:
    """Write each kind's share of the cards under the top discard, and return how many those are."""
    for card in range(KINDS):
        odds[card] = COPIES[card] - signed(position.unseen[card]) - (card == position.top)
    for seat in range(position.num_players):
        for slot in range(SLOTS):
            if position.grids[seat, slot] < KINDS:
                odds[position.grids[seat, slot]] -= 1
    piled = 0
    for card in range(KINDS):
        piled += signed(max(odds[card], 0))
    for card in range(KINDS):
        odds[card] = max(odds[card], 0) / max(piled, 1)
    return piled


@compiled
def open_deck(position: Record, odds: Array) -> None:
    """Write the chance to draw each kind of card, after reshuffling if the deck is empty."""
    if position.deck_size:
        for card in range(KINDS):
            odds[card] = deck_odds(position, card)
        return
    position.deck_size = pile_odds(position, odds)
    for card in range(KINDS):
        face_down = position.unseen[card]
        position.unseen[card] += _whole(odds[card] * position.deck_size, 0, COPIES[card])
        position.down_share[card] = face_down / max(position.unseen[card], 1)
    add_up_unseen(position)


@inlined
def draw(position: Record, card: int) -> None:
    position.held = card
    position.phase = Phase.DRAWN.value
    position.deck_size -= 1
    _see(position, card)


@inlined
def take(position: Record) -> None:
    position.held = position.top
    position.phase = Phase.TAKEN.value


@inlined
def slot_of(action: int) -> int:
    return action - FLIP if action >= FLIP else action


@inlined
def is_legal(position: Record, action: int) -> bool:
    """Of a place or a flip."""
    shown = position.grids[position.mover, slot_of(action)]
    if action < FLIP:
        return shown != CLEARED and position.phase != Phase.OPENING
    return shown == HIDDEN and position.phase != Phase.TAKEN


@compiled
def play(position: Record, action: int) -> None:
    """Place or flip, which makes the position an afterstate."""
    seat = position.mover
    slot = slot_of(action)
    grid = position.grids[seat]
    position.face_down[seat] -= grid[slot] == HIDDEN
    if action < FLIP:
        position.pending = REPLACED if grid[slot] == HIDDEN else NOTHING
        position.top = grid[slot]
        grid[slot] = position.held
        _clear_column(position, slot)
    else:
        position.pending = slot
        position.top = position.held
        grid[slot] = FLIPPING
    if position.phase != Phase.OPENING:
        if position.ender == NOBODY and position.face_down[seat] == 0:
            position.ender = seat
            position.turns_left = position.num_players
        position.turns_left -= 1
        position.phase = Phase.TURN.value


@compiled
def reveal(position: Record, card: int) -> None:
    """Let an afterstate's pending card be `card`."""
    _see(position, card)
    if position.pending != REPLACED:
        position.grids[position.mover, position.pending] = card
        _clear_column(position, position.pending)
    elif position.top == UNKNOWN:
        position.top = card
    position.pending = NOTHING


@inlined
def _clear_column(position: Record, slot: int) -> None:
    grid = position.grids[position.mover]
    first = small(slot - slot % ROWS)
    card = grid[first]
    if grid[first + 1] == card and grid[first + 2] == card:
        grid[first] = grid[first + 1] = grid[first + 2] = CLEARED
        position.top = card


@inlined
def pass_turn(position: Record, steps: int) -> None:
    """An afterstate with nothing pending is the next seat's position, and the other way round."""
    position.mover = seat_after(position, position.mover, steps)
    position.held = position.top
