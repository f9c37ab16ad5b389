"""What a Kaboo seat observes.

Both kinds of memory use one function, which shows what has been seen since some time: the start
of the game with `memory="tracked"`, and the seat's last decision with `memory="none"`. The latter
adds where each card has come from since then.
"""

from dataclasses import replace

import numpy as np

from cardrl.engine import piles
from cardrl.engine.intrinsics import count_bits, lowest_bit, one_if, scaled, small
from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.records import KINDS, NO_CARD, NOBODY, NOWHERE, seat_after
from cardrl.games.kaboo.hands import origin_of, rounds_left, was_held
from cardrl.games.kaboo.state import COPIES, HELD, MAX_PLAYERS, SLOTS, Phase
from cardrl.games.layout import (
    CARD_UNIT,
    CLOCK_FIELDS,
    COUNT_UNIT,
    HAND_UNIT,
    ROUND_UNIT,
    STANDING_FIELDS,
    Field,
    Schema,
    show_clock,
    show_gaps,
    show_standing,
)

COPY_UNIT = 4
KIND_UNIT = 16
PLACE_UNIT = 64
_COPIES_SHOWN = np.arange(COPIES.max() + 1, dtype=np.float32) / COPY_UNIT
_KINDS_SHOWN = np.arange(1, KINDS + 1, dtype=np.float32) / KIND_UNIT
_CARDS_A_HAND = HAND_UNIT // CARD_UNIT

SCHEMA = Schema(
    table=(
        Field("phase", "One-hot: the phases in the order above, then over", size=len(Phase)),
        Field("offer", "One-hot: the held card if seen, or else the top discard", size=KINDS),
        Field("offer_points", "The offer's points", -1, 13, CARD_UNIT),
        Field("top", "The top discard's kind, from 1; 0 if there is none", 0, KINDS, KIND_UNIT),
        Field("top_points", "Its points", -1, 13, CARD_UNIT),
        Field("unseen", "Unseen cards of each kind", 0, 4, COPY_UNIT, KINDS),
        Field("unseen_mean", "Their mean points", -1, 13, CARD_UNIT),
        *CLOCK_FIELDS[:-1],
        replace(CLOCK_FIELDS[-1], doc="Rounds after this one; to a target, a guess"),
        Field("closing", "Somebody has called: these are the last turns"),
        Field("tens", "`scoring` is `tens`"),
        Field("no_snapping", "`snapping` is off"),
        Field("mild_penalty", "`snap_penalty` is 1"),
        Field("matches_points", "`snap_match` is `points`"),
    ),
    player=(
        *STANDING_FIELDS,
        Field("cards", "Cards in the hand", 0, SLOTS, COUNT_UNIT),
        Field("unknown", "Those that the observer does not know", 0, SLOTS, COUNT_UNIT),
        Field("unknown_to_owner", "Those that their owner does not know", 0, SLOTS, COUNT_UNIT),
        Field("expected", "Its points, with unknown cards at the unseen mean", -8, 104, HAND_UNIT),
        Field("expected_gap", "That, minus the lowest other seat's", -112, 112, HAND_UNIT),
        Field("caller", "This seat has called"),
        Field("dealer", "It dealt this round"),
        Field("giver", "It has snapped a rival's card and must give one"),
        Field("has_rejected", "It has drawn a card and thrown it away in this round"),
        Field("rejected_points", "The points of the last such card", -1, 13, CARD_UNIT),
    ),
    slot=(
        Field("filled", "The slot holds a card"),
        Field("target", "It is chosen for a swap, or waits for a gift"),
        Field("known", "The observer knows the card"),
        Field("kind", "Its kind, from 1, if known", 0, KINDS, KIND_UNIT),
        Field("points", "Its points if known, or else the unseen mean", -1, 13, CARD_UNIT),
        Field("above_offer", "That, minus the offer's points", -14, 14, CARD_UNIT),
        Field("matches_top", "It is known to match the top discard"),
        Field("matches_offer", "It is known to match the offer"),
        Field("twins", "Other known cards on the table that match it", 0, 13, 2),
        Field("copies_unseen", "Unseen cards of its kind, if known", 0, 4, COPY_UNIT),
        Field("chosen", "Somebody swapped it in from their hand"),
        Field("replaced_points", "The points of the card they gave up for it", -1, 13, CARD_UNIT),
        Field("seen_by_owner", "Its owner has seen it"),
        Field("seen_by", "Each seat after the observer has seen it", size=MAX_PLAYERS - 1),
    ),
    slots_per_seat=SLOTS,
)

FORGETFUL_SCHEMA = replace(
    SCHEMA,
    table=(*SCHEMA.table, Field("new_round", "Cards were dealt since the last decision")),
    slot=(
        *SCHEMA.slot,
        Field(
            "origin",
            "`1 + 8 * k + slot` of where the card lay at the last decision; 0 if it is new",
            0,
            HELD,
            PLACE_UNIT,
        ),
        Field("moved", "It lay in another slot then"),
        Field("was_held", "It is the card that the observer held then"),
    ),
)

table_part, player_part, slot_part, seats_in = SCHEMA.parts()
forgetful_table_part, forgetful_player_part, forgetful_slot_part, _ = FORGETFUL_SCHEMA.parts()


@compiled
def observe(table: Record, seat: int, row: Array) -> None:
    show(table, seat, 0, row, table_part, player_part, slot_part)


@compiled
def observe_forgetfully(table: Record, seat: int, row: Array) -> None:
    n, since = table.num_players, table.decided_at[seat]
    show(table, seat, since, row, forgetful_table_part, forgetful_player_part, forgetful_slot_part)
    forgetful_table_part(row).new_round = since == table.round_start
    for k in range(n):
        for slot in range(SLOTS):
            place = seat_after(table, seat, k) * SLOTS + slot
            part, origin = forgetful_slot_part(row, n, k, slot), origin_of(table, seat, place)
            part.origin = scaled(origin, PLACE_UNIT)
            part.moved = one_if(origin != 0 and origin != 1 + k * SLOTS + slot)
            part.was_held = one_if(was_held(table, seat, place))


@inlined
def show(
    table: Record,
    seat: int,
    since: int,
    row: Array,
    table_at: Record,
    player_at: Record,
    slot_at: Record,
) -> None:
    n, shared = table.num_players, table_at(row)
    row[:] = 0
    held = table.cards[HELD]
    offer = held.kind if held.seen_at[seat] >= since else piles.top_discard(table)
    show_table(table, offer, shared)
    known = known_places(table, seat, since)
    twins = count_unseen(table, known | (held.seen_at[seat] >= since) << HELD, shared)
    filled = seen = 0  # one bit a slot, counted from the observer's
    for k in range(n):
        owner, player = seat_after(table, seat, k), player_at(row, k)
        own, own_seen = table.filled[owner], known >> owner * SLOTS & table.filled[owner]
        filled, seen = filled | own << k * SLOTS, seen | own_seen << k * SLOTS
        show_player(table, owner, since, player)
        player.cards = player.unknown_to_owner = scaled(count_bits(own), COUNT_UNIT)
        player.unknown = scaled(count_bits(own ^ own_seen), COUNT_UNIT)
        player.expected = scaled(count_bits(own ^ own_seen), _CARDS_A_HAND) * shared.unseen_mean
    # Looping over set bits mispredicts far fewer branches than testing each slot.
    while filled:
        (k, slot), filled = divmod(lowest_bit(filled), SLOTS), filled & (filled - 1)
        owner, part = seat_after(table, seat, k), slot_at(row, n, k, slot)
        show_back(table, table.cards[owner * SLOTS + slot], seat, owner, since, shared, part)
        player_at(row, k).unknown_to_owner -= part.seen_by_owner / np.float32(COUNT_UNIT)
    while seen:
        (k, slot), seen = divmod(lowest_bit(seen), SLOTS), seen & (seen - 1)
        owner, part = seat_after(table, seat, k), slot_at(row, n, k, slot)
        show_face(table, small(table.cards[owner * SLOTS + slot].kind), offer, twins, shared, part)
        player_at(row, k).expected += part.points / np.float32(_CARDS_A_HAND)
    if table.target != NOWHERE:
        owner, slot = divmod(table.target, SLOTS)
        slot_at(row, n, (owner - seat) % n, slot).target = 1
    show_gaps(table, row, player_at)


@inlined
def show_table(table: Record, offer: int, part: Record) -> None:
    part.phase[table.phase] = 1
    if offer != NO_CARD:
        part.offer[offer] = 1
        part.offer_points = table.shown_points[offer]
    if table.num_discards:
        top = piles.top_discard(table)
        part.top = scaled(top + 1, KIND_UNIT)
        part.top_points = table.shown_points[top]
    show_clock(table, part)
    if not table.rounds:
        part.rounds_left = scaled(rounds_left(table), ROUND_UNIT)
    part.closing = one_if(table.caller != NOBODY)
    part.tens = one_if(table.tens)
    part.no_snapping = one_if(not table.snapping)
    part.mild_penalty = one_if(table.snap_penalty == 1)
    part.matches_points = one_if(table.matches_points)


@inlined
def known_places(table: Record, seat: int, since: int) -> int:
    known = 0
    for place in range(table.num_players * SLOTS):
        known |= (table.cards[place].seen_at[seat] >= since) << place
    return known


@inlined
def count_unseen(table: Record, known: int, part: Record) -> int:
    """Show the unseen cards, and return the tally of the `known` ones in the slots.

    The tally is one integer, with a few bits for each class of matching cards.
    """
    count = points = twins = 0
    for kind in range(KINDS):
        unseen = COPIES[kind] - table.piled[kind]
        part.unseen[kind] = _COPIES_SHOWN[small(unseen)]
        count += unseen
        points += unseen * table.points[kind]
    while known:
        place, known = lowest_bit(known), known & (known - 1)
        kind = small(table.cards[place].kind)
        part.unseen[kind] -= np.float32(1 / COPY_UNIT)
        count -= 1
        points -= table.points[kind]
        twins += (place != HELD) << table.twin_shift[kind]
    part.unseen_mean = scaled(points, max(count, 1) * CARD_UNIT)
    return twins


@inlined
def points_if(table: Record, condition: bool, kind: int) -> float:
    return table.shown_points[(kind | (condition - 1)) & KINDS]  # NO_CARD is all ones.


@inlined
def show_player(table: Record, seat: int, since: int, part: Record) -> None:
    show_standing(table, seat, part)
    part.caller = one_if(seat == table.caller)
    part.dealer = one_if(seat == table.dealer)
    part.giver = one_if((table.phase == Phase.GIVE) & (seat == table.actor))
    rejected = table.rejected_at[seat] >= since
    part.has_rejected = one_if(rejected)
    part.rejected_points = points_if(table, rejected, table.rejected[seat])


@inlined
def show_back(
    table: Record, card: Record, seat: int, owner: int, since: int, shared: Record, part: Record
) -> None:
    """What everybody at the table could tell of a card."""
    part.filled = 1
    part.points = shared.unseen_mean
    part.above_offer = shared.unseen_mean - shared.offer_points
    recent = since == 0 or card.arrived_at >= since
    part.chosen = one_if((card.replaced != NO_CARD) & recent)
    part.replaced_points = points_if(table, recent, card.replaced)
    part.seen_by_owner = one_if(card.seen_at[owner] >= since)
    part.seen_by[0] = one_if(card.seen_at[seat_after(table, seat, 1)] >= since)
    for k in range(2, table.num_players):  # Apart, so that two seats need no loop.
        part.seen_by[k - 1] = one_if(card.seen_at[seat_after(table, seat, k)] >= since)


@inlined
def show_face(
    table: Record, kind: int, offer: int, twins: int, shared: Record, part: Record
) -> None:
    match, top = table.match[kind], piles.top_discard(table)
    part.known = 1
    part.kind = _KINDS_SHOWN[kind]
    part.points = table.shown_points[kind]
    part.above_offer = part.points - shared.offer_points
    part.matches_top = one_if((top != NO_CARD) & (match == table.match[top]))
    part.matches_offer = one_if((offer != NO_CARD) & (match == table.match[offer]))
    part.twins = scaled((twins >> table.twin_shift[kind] & table.twin_mask[kind]) - 1, 2)
    part.copies_unseen = shared.unseen[kind]
