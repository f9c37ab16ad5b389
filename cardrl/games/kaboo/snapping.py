"""Snapping, as a sealed poll."""

from cardrl.engine import piles
from cardrl.engine.intrinsics import lowest_bit, signed
from cardrl.engine.jit import Record, compiled, inlined
from cardrl.engine.rng import Purpose, key_for, shuffle_in
from cardrl.engine.state import NOWHERE, seat_after
from cardrl.games.kaboo.hands import (
    hand_size,
    knows,
    lowest_hole,
    own_cards,
    put,
    record,
    remove,
    rival_cards,
    show_to_all,
)
from cardrl.games.kaboo.state import BETWEEN_TURNS, POINT, SLOTS, Event, Phase


@inlined
def open_window(table: Record) -> None:
    table.phase = Phase.SNAP.value if table.snapping else BETWEEN_TURNS
    table.polled = 0


@inlined
def matches_top(table: Record, place: int) -> bool:
    return table.match[table.cards[place].kind] == table.match[piles.top_discard(table)]


@compiled
def known_matches(table: Record, seat: int) -> int:
    """The claims that `seat` knows to be right, as action bits."""
    matches = 0
    for k in range(table.num_players):
        owner = seat_after(table, seat, k)
        for slot in range(SLOTS):
            place = owner * SLOTS + slot
            if owner != table.caller and knows(table, seat, place) and matches_top(table, place):
                matches |= 1 << (POINT + SLOTS * k + slot)
    return matches


@inlined
def offered_claims(table: Record, seat: int) -> int:
    if table.asks_all:
        return own_cards(table, seat) | rival_cards(table, seat)
    return known_matches(table, seat)


@inlined
def is_asked(table: Record, seat: int) -> bool:
    has_room = 0 < hand_size(table, seat) <= SLOTS - table.snap_penalty
    return seat != table.caller and has_room and (table.asks_all or known_matches(table, seat) != 0)


@inlined
def ask_next(table: Record) -> bool:
    """Make the next seat in the poll the actor, if there is one."""
    while table.polled < table.num_players:
        seat = seat_after(table, table.turn, table.polled)
        if is_asked(table, seat):
            table.actor = seat
            return True
        table.polled += 1
    return False


@inlined
def resolve_claims(table: Record) -> None:
    """Take the claims in random order, until one is right. The rest lapse."""
    n = table.num_players
    key = key_for(table, Purpose.POLL, table.turns)
    for seat in range(n):
        shuffle_in(table.claim_order, seat, seat, key)
    table.phase = BETWEEN_TURNS
    for index in range(n):
        seat = signed(table.claim_order[index])
        place = signed(table.claims[seat])
        if place != NOWHERE:
            if matches_top(table, place):
                snap(table, seat, place)
                break
            punish(table, seat, place)
    table.claims[:] = NOWHERE
    table.claim_order[:] = 0


@inlined
def snap(table: Record, seat: int, place: int) -> None:
    card = remove(table, place)
    piles.discard(table, card)
    table.habits[seat].snaps += 1
    record(table, Event.SNAP, seat, place, NOWHERE, card)
    if place // SLOTS != seat:
        table.phase = Phase.GIVE
        table.actor = seat
        table.target = place


@compiled
def punish(table: Record, seat: int, place: int) -> None:
    show_to_all(table, place)
    for _ in range(table.snap_penalty):
        put(table, lowest_hole(table, seat), piles.draw(table))
    table.habits[seat].wrong_snaps += 1
    record(table, Event.WRONG_SNAP, seat, place, NOWHERE, table.cards[place].kind)


@compiled
def reseal_claims(table: Record, observer: int) -> None:
    """Replace the others' sealed claims: each claims the first match it knows of, or passes."""
    for steps in range(table.polled):
        seat = seat_after(table, table.turn, steps)
        if seat != observer:
            table.claims[seat] = NOWHERE
            matches = known_matches(table, seat) >> POINT
            if matches and is_asked(table, seat):
                k, slot = divmod(lowest_bit(matches), SLOTS)
                table.claims[seat] = seat_after(table, seat, k) * SLOTS + slot
