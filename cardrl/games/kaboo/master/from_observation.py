"""A table made from an observation, which holds only what that seat knows."""

import numpy as np

from cardrl.core.layout import CARD_UNIT, FAR, ROUND_UNIT, TOTAL_UNIT, TURN_UNIT
from cardrl.engine import piles
from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.state import KINDS, MAX_ROUNDS, NO_CARD, NOBODY, NOWHERE
from cardrl.games.kaboo import rules, snapping
from cardrl.games.kaboo.encodings.features import (
    COPY_UNIT,
    KIND_UNIT,
    player_part,
    slot_part,
    table_part,
)
from cardrl.games.kaboo.hands import knows, put, remove, show_to, show_to_all
from cardrl.games.kaboo.state import HELD, NEVER, RANKS, SLOTS, USUAL_POINTS, Phase

_RANKS = np.array(RANKS, np.int8)


@inlined
def whole(value: float, unit: int, low: int, high: int) -> int:
    return round(min(max(value * unit, low), high))


@compiled
def kind_worth(table: Record, shown: float) -> int:
    for kind in range(KINDS):
        if table.points[kind] == shown * CARD_UNIT:
            return kind
    return 0


@compiled
def rebuild(row: Array, mask: Array, table: Record) -> bool:
    """Make a blank table the one that `row` shows, with the observer in seat 0 and to act.

    Cards that it does not know are aces. Tells whether the rules allow such a position.
    """
    rebuild_round(row, table)
    for seat in range(table.num_players):
        rebuild_seat(row, seat, table)
    possible = rebuild_piles(row, table)
    if table.phase == Phase.SNAP:
        table.polled = -table.turn % table.num_players
        possible &= snapping.is_asked(table, 0)
    elif table.phase == Phase.SWAP_OWN or table.phase == Phase.GIVE:
        has_card = table.cards[table.target].kind != NO_CARD
        possible &= table.target >= SLOTS and has_card == (table.phase == Phase.SWAP_OWN)
    for action in range(len(mask)):
        table.legal |= (mask[action] != 0) << action
    return possible and table.legal & ~rules.legal(table) == 0


@compiled
def rebuild_round(row: Array, table: Record) -> None:
    n = table.num_players
    shown = table_part(row)
    untold = table.tens != (shown.tens > 0)
    table.tens = shown.tens > 0
    table.matches_points = shown.matches_points > 0
    table.snapping = shown.no_snapping == 0
    table.snap_penalty = 1 if shown.mild_penalty else 2
    for kind in range(KINDS):
        if untold:
            table.points[kind] = USUAL_POINTS[int(table.tens), kind]
        table.match[kind] = table.points[kind] if table.matches_points else _RANKS[kind]
    table.phase = Phase.OVER
    for phase in range(Phase.OVER.value):
        if shown.phase[phase]:
            table.phase = phase
    table.round = 1
    table.target_reached = shown.rounds_left == 0
    if table.rounds:
        table.rounds = 1 + whole(shown.rounds_left, ROUND_UNIT, 0, MAX_ROUNDS)
    table.turns = whole(shown.turns_played, TURN_UNIT * n, 0, FAR)
    table.last_turn = table.turns + whole(shown.turns_left, TURN_UNIT * n, 0, FAR)
    table.caller = NOBODY
    table.target = NOWHERE
    table.claims[:] = NOWHERE


@compiled
def rebuild_seat(row: Array, seat: int, table: Record) -> None:
    n = table.num_players
    player = player_part(row, seat)
    table.totals[seat] = whole(player.total, TOTAL_UNIT, -FAR, FAR)
    if player.turn:
        table.turn = seat
    if player.caller:
        table.caller = seat
    if player.dealer:
        table.dealer = table.first_dealer = seat
    table.rejected[seat] = kind_worth(table, player.rejected_points)
    table.rejected_at[seat] = 0 if player.has_rejected else NEVER
    for slot in range(SLOTS):
        place = seat * SLOTS + slot
        card = slot_part(row, n, seat, slot)
        if card.target:
            table.target = place
        if not card.filled:
            remove(table, place)
            continue
        put(table, place, whole(card.kind, KIND_UNIT, 1, KINDS) - 1)
        if card.chosen:
            table.cards[place].replaced = kind_worth(table, card.replaced_points)
        for k in range(n):
            if card.seen_by[k - 1] if k else card.known:
                show_to(table, k, place)


@compiled
def rebuild_piles(row: Array, table: Record) -> bool:
    """The held card, the size of the deck, and as discards all the cards that are left."""
    shown = table_part(row)
    remove(table, HELD)
    table.deck_size = 0
    for kind in range(KINDS):
        unseen = whole(shown.unseen[kind], COPY_UNIT, 0, table.copies[kind])
        table.tally[kind] = table.copies[kind] - unseen
        table.deck_size = table.deck_size + unseen
        if shown.offer[kind] and (table.phase == Phase.DRAWN or table.phase == Phase.TAKEN):
            put(table, HELD, kind)
            show_to(table, 0, HELD)
    if table.phase == Phase.TAKEN:
        show_to_all(table, HELD)
    for index in range(table.num_players * SLOTS + 1):
        place = rules.in_play(table, index)
        if table.cards[place].kind != NO_CARD and knows(table, 0, place):
            table.tally[table.cards[place].kind] -= 1
        elif table.cards[place].kind != NO_CARD:
            table.deck_size -= 1
    top = whole(shown.top, KIND_UNIT, 0, KINDS) - 1
    for steps in range(1, KINDS + 1):
        kind = (top + steps) % KINDS
        if table.tally[kind] < 0:
            return False
        for _ in range(table.tally[kind]):
            piles.discard(table, kind)
    holds = table.phase == Phase.DRAWN or table.phase == Phase.TAKEN
    has_offer = table.cards[HELD].kind != NO_CARD if holds else top != NO_CARD
    return table.deck_size >= 0 and has_offer and piles.top_discard(table) == top
