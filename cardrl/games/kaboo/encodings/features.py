"""What a Kaboo seat observes.

Both kinds of memory use one function, which shows what has been seen since some time: the start
of the game with `memory="tracked"`, and the seat's last decision with `memory="none"`. The latter
adds where each card has come from since then.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from cardrl.core.layout import (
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
from cardrl.engine import piles
from cardrl.engine.intrinsics import clear, count_bits, either, lowest_bit, one_if, scaled, small
from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.simd import add, add_scaled, dot, floats, loader, store_from
from cardrl.engine.state import KINDS, NO_CARD, NOBODY, NOWHERE, seat_after
from cardrl.games.kaboo.hands import (
    origin_of,
    replaced_since,
    rounds_left,
    seat_and_slot,
    seers,
    was_held,
)
from cardrl.games.kaboo.state import HELD, MAX_PLAYERS, SLOTS, Phase

COPY_UNIT = 4
KIND_UNIT = 16
PLACE_UNIT = 64
_KINDS_SHOWN = np.arange(1, KINDS + 1, dtype=np.float32) / KIND_UNIT
_CARDS_A_HAND = HAND_UNIT // CARD_UNIT

SCHEMA = Schema(
    table=(
        Field("phase", "The phase, one-hot, in the rules' order and then `over`", size=len(Phase)),
        Field(
            "offer",
            "The *offer*, one-hot: the held card if seen, or else the top discard",
            size=KINDS,
        ),
        Field("offer_points", "The offer's points", -1, 13, CARD_UNIT),
        Field("top", "The top discard's kind, from 1; 0 if there is none", 0, KINDS, KIND_UNIT),
        Field("top_points", "The top discard's points", -1, 13, CARD_UNIT),
        Field("unseen", "Unseen cards of each kind", 0, 4, COPY_UNIT, KINDS),
        Field("unseen_mean", "The unseen cards' mean points", -1, 13, CARD_UNIT),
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
        Field("cards", "Cards in the seat's hand", 0, SLOTS, COUNT_UNIT),
        Field("unknown", "The seat's cards that the observer does not know", 0, SLOTS, COUNT_UNIT),
        Field(
            "unknown_to_owner",
            "The seat's cards that it does not know itself",
            0,
            SLOTS,
            COUNT_UNIT,
        ),
        Field(
            "expected", "The hand's points, with unknown cards at `unseen_mean`", -8, 104, HAND_UNIT
        ),
        Field("expected_gap", "`expected` minus the lowest other seat's", -112, 112, HAND_UNIT),
        Field("caller", "The seat has called"),
        Field("dealer", "The seat dealt this round"),
        Field("giver", "The seat must give a card for a snap"),
        Field("has_rejected", "The seat has thrown away a drawn card this round"),
        Field(
            "rejected_points", "The points of the last drawn card thrown away", -1, 13, CARD_UNIT
        ),
    ),
    slot=(
        Field("filled", "The slot holds a card"),
        Field("target", "The slot is chosen for a swap, or awaits a gift"),
        Field("known", "The observer knows the card"),
        Field("kind", "The card's kind, from 1, if known", 0, KINDS, KIND_UNIT),
        Field("points", "The card's points if known, or else `unseen_mean`", -1, 13, CARD_UNIT),
        Field("above_offer", "`points` minus the offer's points", -14, 14, CARD_UNIT),
        Field("matches_top", "The card is known to match the top discard"),
        Field("matches_offer", "The card is known to match the offer"),
        Field("twins", "Other known table cards that match this one", 0, 13, 2),
        Field("copies_unseen", "Unseen cards of this kind, if known", 0, 4, COPY_UNIT),
        Field("chosen", "A player chose to keep the card"),
        Field("replaced_points", "The points of the card given up for this one", -1, 13, CARD_UNIT),
        Field("seen_by_owner", "The owner has seen the card"),
        Field("seen_by", "Which seats after the observer have seen the card", size=MAX_PLAYERS - 1),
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
        Field("moved", "The card has moved since the last decision"),
        Field("was_held", "The observer held this card at its last decision"),
    ),
)

table_part, player_part, slot_part, seats_in = SCHEMA.parts()
forgetful_table_part, forgetful_player_part, forgetful_slot_part, _ = FORGETFUL_SCHEMA.parts()

# Looking numbers up, several at a time, avoids branches that cards would mispredict.
_load_eight = loader(8)
_load_kinds = loader(KINDS + 1)
_ONE_SEEN = np.diag(np.full(KINDS + 1, -1 / COPY_UNIT, np.float32))
_ZEROS = np.zeros(KINDS + 1, np.float32)
_ONES = np.ones(KINDS + 1, np.float32)
_FILLED, _PER_MEAN, _PER_OFFER = (
    SCHEMA.slot_terms("filled", 8, **terms)
    for terms in ({"filled": [0, 1]}, {"points": 1, "above_offer": 1}, {"above_offer": -1})
)
_BITS = np.arange(2**MAX_PLAYERS) >> np.arange(MAX_PLAYERS)[:, None] & 1
_SEERS = SCHEMA.slot_terms("chosen", 8, seen_by_owner=_BITS)  # by the owner, then by `seers`
_SEERS[..., 1 - MAX_PLAYERS :] = _BITS[1:].T


@compiled
def observe(table: Record, seat: int, row: Array) -> None:
    show(table, seat, 0, row, table_part, player_part, slot_part)


@compiled
def observe_forgetfully(table: Record, seat: int, row: Array) -> None:
    n = table.num_players
    since = table.decided_at[seat]
    show(table, seat, since, row, forgetful_table_part, forgetful_player_part, forgetful_slot_part)
    forgetful_table_part(row).new_round = since == table.round_start
    for k in range(n):
        for slot in range(SLOTS):
            place = seat_after(table, seat, k) * SLOTS + slot
            part = forgetful_slot_part(row, n, k, slot)
            origin = origin_of(table, seat, place)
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
    n = table.num_players
    shared = table_at(row)
    top = piles.top_discard(table)
    sees_held = table.cards[HELD].seen_at[seat] >= since
    offer = either(sees_held, table.cards[HELD].kind, top)
    show_table(table, offer, top, shared)
    known = known_places(table, seat, since)
    twins = count_unseen(table, known | sees_held << HELD, shared)
    back = add_scaled(_load_eight(_FILLED[1]), _load_eight(_PER_MEAN), shared.unseen_mean)
    back = add_scaled(back, _load_eight(_PER_OFFER), shared.offer_points)
    seen = 0  # one bit a slot, counted from the observer's
    for k in range(n):
        owner = seat_after(table, seat, k)
        player = player_at(row, k)
        owner_knows = 0
        own = table.filled[owner]
        own_seen = known >> owner * SLOTS & table.filled[owner]
        seen |= own_seen << k * SLOTS
        for slot in range(SLOTS):
            card = table.cards[owner * SLOTS + slot]
            part = slot_at(row, n, k, slot)
            seen_by = seers(table, card, seat, since)
            owner_knows += seen_by >> k & 1
            show_back(table, card, since, back, _load_eight(_SEERS[k, seen_by]), part)
        show_player(table, owner, since, player)
        player.cards = scaled(count_bits(own), COUNT_UNIT)
        player.unknown = scaled(count_bits(own ^ own_seen), COUNT_UNIT)
        player.unknown_to_owner = scaled(count_bits(own) - owner_knows, COUNT_UNIT)
        player.expected = scaled(count_bits(own ^ own_seen), _CARDS_A_HAND) * shared.unseen_mean
    while seen:  # Looping over set bits mispredicts far fewer branches than testing each slot.
        index = lowest_bit(seen)
        seen = seen & (seen - 1)
        k, slot = seat_and_slot(index)
        kind = table.cards[seat_after(table, seat, k) * SLOTS + slot].kind
        part = slot_at(row, n, k, slot)
        show_face(table, small(kind), offer, top, twins, shared, part)
        player_at(row, k).expected += part.points / np.float32(_CARDS_A_HAND)
    if table.target != NOWHERE:
        owner, slot = divmod(table.target, SLOTS)
        slot_at(row, n, (owner - seat) % n, slot).target = 1
    show_gaps(table, row, player_at)


@inlined
def show_table(table: Record, offer: int, top: int, part: Record) -> None:
    clear(part)
    part.phase[table.phase] = 1
    part.offer[max(offer, 0)] = one_if(offer != NO_CARD)
    part.offer_points = points_of(table, offer)
    part.top_points = points_of(table, top)
    part.top = scaled(top + 1, KIND_UNIT)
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
    for owner in range(table.num_players):
        hand = 0
        for slot in range(SLOTS):
            hand |= (table.cards[owner * SLOTS + slot].seen_at[small(seat)] >= since) << slot
        known |= hand << owner * SLOTS
    return known


@inlined
def count_unseen(table: Record, known: int, part: Record) -> int:
    """Show the unseen cards, and return the tally of the `known` ones in the slots.

    The tally is one integer, with a few bits for each class of matching cards.
    """
    unseen = add_scaled(_load_kinds(_ZEROS), floats(table.copies), 1 / COPY_UNIT)
    unseen = add_scaled(unseen, floats(table.piled), -1 / COPY_UNIT)
    twins = 0
    while known:
        place = lowest_bit(known)
        known = known & (known - 1)
        kind = small(table.cards[place].kind)
        unseen = add(unseen, _load_kinds(_ONE_SEEN[kind]))
        twins += (place != HELD) << table.twin_shift[kind]
    store_from(part, "unseen", unseen)
    count = max(dot(unseen, _load_kinds(_ONES)), np.float32(1 / COPY_UNIT))
    part.unseen_mean = dot(unseen, _load_kinds(table.shown_points)) / count
    return twins


@inlined
def points_of(table: Record, kind: int) -> float:
    return table.shown_points[kind & KINDS]  # NO_CARD is all ones.


@inlined
def show_player(table: Record, seat: int, since: int, part: Record) -> None:
    show_standing(table, seat, part)
    part.caller = one_if(seat == table.caller)
    part.dealer = one_if(seat == table.dealer)
    part.giver = one_if((table.phase == Phase.GIVE) & (seat == table.actor))
    rejected = table.rejected_at[seat] >= since
    part.has_rejected = one_if(rejected)
    part.rejected_points = points_of(table, either(rejected, table.rejected[seat], NO_CARD))


@inlined
def show_back(
    table: Record, card: Record, since: int, back: Any, seen_by: Any, part: Record
) -> None:
    """What everybody at the table could tell of a slot. `back` is how any unknown card begins."""
    nothing = _load_eight(_FILLED[0])
    store_from(part, "filled", add_scaled(nothing, back, one_if(card.kind != NO_CARD)))
    part.twins = part.copies_unseen = 0
    store_from(part, "chosen", seen_by)
    replaced = replaced_since(card, since)
    part.chosen = one_if(replaced != NO_CARD)
    part.replaced_points = points_of(table, replaced)


@inlined
def show_face(
    table: Record, kind: int, offer: int, top: int, twins: int, shared: Record, part: Record
) -> None:
    match = table.match[kind]
    part.known = 1
    part.kind = _KINDS_SHOWN[kind]
    part.points = table.shown_points[kind]
    part.above_offer = part.points - shared.offer_points
    part.matches_top = one_if((top != NO_CARD) & (match == table.match[top]))
    part.matches_offer = one_if((offer != NO_CARD) & (match == table.match[offer]))
    part.twins = scaled((twins >> table.twin_shift[kind] & table.twin_mask[kind]) - 1, 2)
    part.copies_unseen = shared.unseen[kind]
