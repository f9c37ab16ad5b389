"""What a Skyjo seat observes. It is built from `table.shown`, and never from `table.cards`."""

import functools
from typing import Any

import numpy as np

from cardrl.core.layout import (
    CARD_UNIT,
    CLOCK_FIELDS,
    COUNT_UNIT,
    FAR,
    HAND_UNIT,
    STANDING_FIELDS,
    TOTAL_UNIT,
    Field,
    Schema,
    show_clock,
    show_gaps,
    show_standing,
)
from cardrl.engine import piles
from cardrl.engine.intrinsics import clear, either, one_if, scaled, small
from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.simd import add, add_scaled, dot, floats, loader, store_from
from cardrl.engine.state import KINDS, NO_CARD, NOBODY, seat_after
from cardrl.games.skyjo.state import CLEARED, COLUMNS, COPIES, HIDDEN, LOWEST, ROWS, SLOTS, Phase

SCHEMA = Schema(
    table=(
        Field("phase", "One-hot: opening, turn, drawn, taken, over", size=len(Phase)),
        Field(
            "offer",
            "The *offer*, one-hot from -2: the held card, or else the top discard",
            size=KINDS,
        ),
        Field("offer_value", "The offer's value", -2, 12, CARD_UNIT),
        Field("top_value", "The top discard's value, or 0 if there is none", -2, 12, CARD_UNIT),
        Field("unseen", "Unseen cards of each value, -2 to 12", 0, 15, COUNT_UNIT, KINDS),
        Field("unseen_mean", "The unseen cards' mean value", -2, 12, CARD_UNIT),
        *CLOCK_FIELDS,
        Field("closing", "Somebody has ended: these are the last turns"),
        Field("plays_to_target", "The game is played to a target"),
        Field("target_reached", "A total has reached the target: this round breaks a tie"),
        Field("tie_doubles", "The option `tie_doubles`"),
        Field("flips_every_round", "`opening_flips` is `every_round`"),
    ),
    player=(
        *STANDING_FIELDS,
        Field("to_target", "The target minus the total, if there is one", -FAR, FAR, TOTAL_UNIT),
        Field("showing", "The sum of the face-up cards", -24, 144, HAND_UNIT),
        Field(
            "expected", "`showing`, plus `unseen_mean` for each face-down card", -24, 144, HAND_UNIT
        ),
        Field("expected_gap", "`expected` minus the lowest other seat's", -168, 168, HAND_UNIT),
        Field("face_down", "Face-down cards", 0, SLOTS, COUNT_UNIT),
        Field("one_left", "Exactly one card is face down"),
        Field("ender", "This seat ended the round"),
        Field("last_ender", "This seat ended the previous round"),
    ),
    slot=(
        Field("hidden", "The card is face down"),
        Field("face_up", "The card is face up. A cleared slot is all zeros"),
        Field("value", "The card's value, if face up", -2, 12, CARD_UNIT),
        Field(
            "above_offer",
            "`value`, or `unseen_mean` if face down, minus the offer's",
            -14,
            14,
            CARD_UNIT,
        ),
        Field("equals_offer", "The card equals the offer"),
        Field("copies_unseen", "Unseen cards that equal this one", 0, 15, COUNT_UNIT),
        Field("feeds_next", "The card equals a pair in the next seat's columns"),
        Field("paired", "The card equals another in its column"),
        Field("mates_paired", "The column's other two cards are equal"),
        Field("mates_offer", "The column's other cards that equal the offer", 0, 2, 2),
        Field("mates_hidden", "The column's other cards that are face down", 0, 2, 2),
        Field("mates_value", "The sum of the column's other face-up cards", -4, 24, 2 * CARD_UNIT),
    ),
    slots_per_seat=SLOTS,
)
table_part, player_part, slot_part, seats_in = SCHEMA.parts()

# Facts about whatever a slot shows. Looking them up avoids branches, which cannot be predicted.
_SHOWN = np.arange(CLEARED + 1)
_IS_UP = _SHOWN < HIDDEN
_IS_DOWN = _SHOWN == HIDDEN
_KIND = np.where(_IS_UP, _SHOWN, 0).astype(np.uint8)
_VALUE = (_IS_UP * (_SHOWN + LOWEST) / CARD_UNIT).astype(np.float32)
_EQUAL = np.diag(_IS_UP).astype(np.uint8)
_PAIR_BIT = np.diag(np.where(_IS_UP, 1 << _SHOWN, 0)).astype(np.uint16)
_ONES = np.ones(KINDS + 1, np.float32)
_NOT_HELD = ((np.append(COPIES, 0) - _EQUAL[:, : KINDS + 1]) / COUNT_UNIT).astype(np.float32)

# A slot's first eight floats, and its last four, are each a sum of terms that are looked up.
_front = functools.partial(SCHEMA.slot_terms, "hidden", 8)
_back = functools.partial(SCHEMA.slot_terms, "mates_paired", 4)
_load_front = loader(8)
_load_back = loader(4)
_load_kinds = loader(KINDS + 1)
_CARD = _front(  # by the offer, then the card
    hidden=_IS_DOWN,
    face_up=_IS_UP,
    value=_VALUE,
    above_offer=(_VALUE - _VALUE[:, None]) * (_SHOWN != CLEARED),
    equals_offer=_EQUAL,
)
_MATE = _back(mates_offer=_EQUAL / 2, mates_hidden=_IS_DOWN / 2, mates_value=_VALUE / 2)  # likewise
_PER_MEAN = _front(above_offer=_IS_DOWN)
_PER_COPY = _front(copies_unseen=_IS_UP)
_FEEDS = _front(feeds_next=[0, 1])
_PAIRS = np.arange(8)[:, None] >> np.arange(ROWS) & 1  # by `pairs`, then the row
_PAIRED = _front(paired=_PAIRS.sum(1)[:, None] - _PAIRS)
_MATES_PAIRED = _back(mates_paired=_PAIRS)


@compiled
def observe(table: Record, seat: int, row: Array) -> None:
    n = table.num_players
    top = piles.top_discard(table)
    offer = either(table.held != NO_CARD, table.held, top)
    show_table(table, small(offer), top, table_part(row))
    for k in range(n):
        owner = seat_after(table, seat, k)
        showing = show_grid(table, owner, small(offer), row, k)
        show_player(table, owner, showing, table_part(row).unseen_mean, player_part(row, k))
    show_gaps(table, row, player_part)


@inlined
def show_table(table: Record, offer: int, top: int, part: Record) -> None:
    clear(part)
    part.phase[table.phase] = part.offer[offer] = 1
    part.offer_value, part.top_value = _VALUE[offer], _VALUE[top & KINDS]  # NO_CARD is all ones.
    seen = add(floats(table.piled), floats(table.face_up))
    unseen = add_scaled(_load_kinds(_NOT_HELD[table.held & KINDS]), seen, -1 / COUNT_UNIT)
    store_from(part, "unseen", unseen)
    count = max(dot(unseen, _load_kinds(_ONES)), np.float32(1 / COUNT_UNIT))
    part.unseen_mean = dot(unseen, _load_kinds(_VALUE)) / count
    show_clock(table, part)
    part.closing = one_if(table.ender != NOBODY)
    part.plays_to_target = one_if(table.rounds == 0)
    part.target_reached = one_if(table.target_reached)
    part.tie_doubles = one_if(table.tie_doubles)
    part.flips_every_round = one_if(table.flips_every_round)


@inlined
def show_player(table: Record, seat: int, showing: float, unseen_mean: float, part: Record) -> None:
    show_standing(table, seat, part)
    part.to_target = scaled(0 if table.rounds else table.target - table.totals[seat], TOTAL_UNIT)
    face_down = table.face_down[seat]
    part.showing = showing * (CARD_UNIT / HAND_UNIT)
    part.expected = (showing + face_down * unseen_mean) * (CARD_UNIT / HAND_UNIT)
    part.face_down = scaled(face_down, COUNT_UNIT)
    part.one_left = one_if(face_down == 1)
    part.ender = one_if(seat == table.ender)
    part.last_ender = one_if(seat == table.last_ender)


@inlined
def column_of(table: Record, seat: int, column: int) -> tuple[int, int, int]:
    first = ROWS * column
    return table.shown[seat, first], table.shown[seat, first + 1], table.shown[seat, first + 2]


@inlined
def show_grid(table: Record, seat: int, offer: int, row: Array, k: int) -> Any:
    """Show a seat's slots, and return the sum of their `value` fields."""
    n = table.num_players
    shared = table_part(row)
    wanted = 0
    showing = np.float32(0)
    for column in range(COLUMNS):
        a, b, c = column_of(table, seat_after(table, seat, 1), column)
        wanted |= _PAIR_BIT[a, b] | _PAIR_BIT[a, c] | _PAIR_BIT[b, c]
    for column in range(COLUMNS):
        a, b, c = column_of(table, seat, column)
        showing += _VALUE[a] + _VALUE[b] + _VALUE[c]
        pairs = _EQUAL[b, c] | _EQUAL[a, c] << 1 | _EQUAL[a, b] << 2  # the mates of each row
        first = ROWS * column
        show_slot(a, b, c, pairs, 0, offer, wanted, shared, slot_part(row, n, k, first))
        show_slot(b, c, a, pairs, 1, offer, wanted, shared, slot_part(row, n, k, first + 1))
        show_slot(c, a, b, pairs, 2, offer, wanted, shared, slot_part(row, n, k, first + 2))
    return showing


@inlined
def show_slot(
    card: int,
    mate: int,
    other: int,
    pairs: int,
    height: int,
    offer: int,
    wanted: int,
    shared: Record,
    part: Record,
) -> None:
    front = add(_load_front(_CARD[offer, card]), _load_front(_PAIRED[pairs, height]))
    front = add(front, _load_front(_FEEDS[wanted >> card & 1]))
    front = add_scaled(front, _load_front(_PER_MEAN[card]), shared.unseen_mean)
    front = add_scaled(front, _load_front(_PER_COPY[card]), shared.unseen[_KIND[card]])
    store_from(part, "hidden", front)
    mates = add(_load_back(_MATE[offer, mate]), _load_back(_MATE[offer, other]))
    store_from(part, "mates_paired", add(mates, _load_back(_MATES_PAIRED[pairs, height])))
