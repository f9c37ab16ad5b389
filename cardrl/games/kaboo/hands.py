"""Kaboo's hands: how cards come, go and move, and who has seen them."""

import numpy as np

from cardrl.engine.intrinsics import bits_at_least, count_bits, either, lowest_bit, small
from cardrl.engine.jit import Record, compiled, inlined
from cardrl.engine.state import LOG_SIZE, MAX_ROUNDS, NO_CARD, log, seat_after
from cardrl.games.kaboo.state import (
    HELD,
    MAX_PLAYERS,
    NEVER,
    POINT,
    SLOTS,
    SPARE,
    USUAL_HIGH_SCORE,
    Event,
)

_N, _SEAT, _BITS = np.ogrid[: MAX_PLAYERS + 1, :MAX_PLAYERS, : 2**MAX_PLAYERS]
_FROM_SEAT = ((_BITS | _BITS << _N) >> _SEAT & (1 << _N) - 1).astype(np.uint8)
"""A bit for each of `n` seats, turned round so that those of `seat` come first."""


@inlined
def record(table: Record, event: Event, seat: int, place: int, other: int, card: int) -> None:
    log(table, event.value, seat, place, other, card)


@inlined
def rounds_left(table: Record) -> int:
    """The rounds after this one: in a game to a target, a guess from the highest total."""
    if table.rounds:
        return table.rounds - table.round
    if table.target_reached:
        return 0
    highest = table.totals[0]
    for seat in range(1, table.num_players):
        highest = max(highest, table.totals[seat])
    guess = max(table.target_total - highest - 1, 0) // USUAL_HIGH_SCORE
    return min(guess, MAX_ROUNDS - table.round)


@inlined
def hand_size(table: Record, seat: int) -> int:
    return count_bits(table.filled[seat])


@inlined
def knows(table: Record, seat: int, place: int) -> bool:
    return table.cards[place].seen_at[seat] != NEVER


@inlined
def seers(table: Record, card: Record, seat: int, since: int) -> int:
    """A bit for each seat that has seen `card` since that time, counted from `seat`."""
    return _FROM_SEAT[small(table.num_players), small(seat), bits_at_least(card.seen_at, since)]


@inlined
def replaced_since(card: Record, since: int) -> int:
    """The card that was given up for it, if that was since then."""
    return either((since == 0) | (card.arrived_at >= since), card.replaced, NO_CARD)


@compiled
def origin_of(table: Record, seat: int, place: int) -> int:
    """Where a card lay when `seat` last decided, from 1 for its own first slot; 0 if it is new."""
    since = table.decided_at[seat]
    card = table.cards[place]
    if card.kind == NO_CARD or card.arrived_at >= since:
        return 0
    for time in range(table.num_events - 1, max(since, table.num_events - LOG_SIZE) - 1, -1):
        event = table.events[time & (LOG_SIZE - 1)]
        if (event.kind == Event.SWAP or event.kind == Event.GIVE) and place == event.other:
            place = event.place
        elif event.kind == Event.SWAP and place == event.place:
            place = event.other
    return 1 + (place - seat * SLOTS) % (table.num_players * SLOTS)


@inlined
def was_held(table: Record, seat: int, place: int) -> bool:
    """Whether `seat` held this card when it last decided: its swap is then the next event."""
    since = table.decided_at[seat]
    event = table.events[since & (LOG_SIZE - 1)]
    swapped = event.kind == Event.REPLACE and event.seat == seat
    return swapped and table.cards[place].arrived_at == since


@inlined
def show_to(table: Record, seat: int, place: int) -> None:
    table.cards[place].seen_at[seat] = table.num_events


@inlined
def show_to_all(table: Record, place: int) -> None:
    n = table.num_players
    now = table.num_events
    card = table.cards[place]
    for seat in range(MAX_PLAYERS):
        card.seen_at[seat] = now if seat < n else NEVER


@inlined
def wipe(card: Record, kind: int, now: int) -> None:
    """Make `card` one that nobody has seen."""
    card.kind = kind
    card.replaced = NO_CARD
    card.arrived_at = now
    for seat in range(MAX_PLAYERS):
        card.seen_at[seat] = NEVER


@inlined
def seat_and_slot(place: int) -> tuple[int, int]:
    """Dividing a number that cannot be negative is much quicker."""
    return small(place) // SLOTS, small(place) % SLOTS


@inlined
def put(table: Record, place: int, kind: int) -> None:
    wipe(table.cards[place], kind, table.num_events)
    if place != HELD:
        seat, slot = seat_and_slot(place)
        table.filled[seat] |= 1 << slot


@inlined
def remove(table: Record, place: int) -> int:
    kind = table.cards[place].kind
    wipe(table.cards[place], NO_CARD, NEVER)
    if place < HELD:
        seat, slot = seat_and_slot(place)
        table.filled[seat] &= ~(1 << slot)
    return kind


@inlined
def shift(table: Record, source: int, hole: int) -> None:
    """Move a card into a hole. Whoever knew it still does."""
    table.cards[hole] = table.cards[source]
    if hole < HELD:
        seat, slot = seat_and_slot(hole)
        table.filled[seat] |= 1 << slot
    remove(table, source)


@inlined
def exchange(table: Record, one: int, other: int) -> None:
    shift(table, one, SPARE)
    shift(table, other, one)
    shift(table, SPARE, other)


@inlined
def lowest_hole(table: Record, seat: int) -> int:
    return seat * SLOTS + lowest_bit(~table.filled[seat])


@inlined
def pointed_at(table: Record, action: int) -> int:
    """The place that the actor's `action` points at."""
    k, slot = seat_and_slot(action - POINT)
    return seat_after(table, table.actor, k) * SLOTS + slot


@inlined
def own_cards(table: Record, seat: int) -> int:
    """The actions by which `seat` points at its own cards, as bits."""
    return table.filled[seat] << POINT


@inlined
def rival_cards(table: Record, seat: int) -> int:
    """The actions by which `seat` points at cards of the others who have not called, as bits."""
    actions = 0
    for k in range(1, table.num_players):
        rival = seat_after(table, seat, k)
        if rival != table.caller:
            actions |= table.filled[rival] << (POINT + SLOTS * k)
    return actions
