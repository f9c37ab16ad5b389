"""Kaboo's `cards` encoding. Like `features`, it shows what has been seen since some time."""

from dataclasses import replace

import numpy as np

from cardrl.core.cards_encoding import (
    CLOCK_FIELDS,
    HIDDEN,
    NONE,
    STANDING_FIELDS,
    card_field,
    code,
    show_clock,
    show_standing,
)
from cardrl.core.layout import Field, Schema
from cardrl.engine import piles
from cardrl.engine.intrinsics import copy_to, either
from cardrl.engine.jit import Array, Record, inlined
from cardrl.engine.state import KINDS, NO_CARD, NOWHERE, seat_after
from cardrl.games.kaboo.hands import origin_of, replaced_since, seers, was_held
from cardrl.games.kaboo.state import (
    HELD,
    HIGHEST_POINTS,
    LOWEST_POINTS,
    MAX_PLAYERS,
    MAX_STAKE,
    SLOTS,
    Phase,
)

SCHEMA = Schema(
    table=(
        Field("phase", "The phase, from 0, in the rules' order and then `over`", 0, len(Phase) - 1),
        card_field("held", "The card that has been drawn or taken"),
        card_field("top", "The top discard"),
        Field("discards", "Cards of each kind in the discard pile", 0, 4, size=KINDS),
        *CLOCK_FIELDS,
        Field("points", "What each kind is worth", LOWEST_POINTS, HIGHEST_POINTS, size=KINDS),
        Field("call_bonus", "The option `call_bonus`", 0, MAX_STAKE),
        Field("call_penalty", "The option `call_penalty`", 0, MAX_STAKE),
        Field("take_discard", "The option `take_discard`"),
        Field("snapping", "The option `snapping`"),
        Field("snap_penalty", "The option `snap_penalty`", 0, 2),
        Field("matches_points", "`snap_match` is `points`"),
        Field("tens", "`scoring` is `tens`"),
    ),
    player=(
        *STANDING_FIELDS,
        Field("caller", "The seat has called"),
        Field("dealer", "The seat dealt this round"),
        Field("giver", "The seat must give a card for a snap"),
        card_field("rejected", "The last drawn card that the seat threw away this round"),
    ),
    slot=(
        card_field("card", "The card, as far as the observer knows"),
        card_field("replaced", "The card given up for this one, if any"),
        Field("seen_by", "Bit `k`: the `k`-th seat has seen the card", 0, 2**MAX_PLAYERS - 1),
        Field("target", "The slot is chosen for a swap, or awaits a gift"),
    ),
    slots_per_seat=SLOTS,
    dtype=np.int8,
)

FORGETFUL_SCHEMA = replace(
    SCHEMA,
    table=(*SCHEMA.table, Field("new_round", "Cards were dealt since the last decision")),
    slot=(
        *SCHEMA.slot,
        Field("origin", "Where the card lay, numbered as in the features", 0, HELD),
        Field("was_held", "The observer held this card at its last decision"),
    ),
)

table_part, player_part, slot_part, _ = SCHEMA.parts()
forgetful_table_part, forgetful_player_part, forgetful_slot_part, _ = FORGETFUL_SCHEMA.parts()


@inlined
def observe(table: Record, seat: int, row: Array) -> None:
    show(table, seat, 0, row, table_part, player_part, slot_part)


@inlined
def observe_forgetfully(table: Record, seat: int, row: Array) -> None:
    n = table.num_players
    since = table.decided_at[seat]
    show(table, seat, since, row, forgetful_table_part, forgetful_player_part, forgetful_slot_part)
    forgetful_table_part(row).new_round = since == table.round_start
    for k in range(n):
        for slot in range(SLOTS):
            place = seat_after(table, seat, k) * SLOTS + slot
            part = forgetful_slot_part(row, n, k, slot)
            part.origin = origin_of(table, seat, place)
            part.was_held = was_held(table, seat, place)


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
    shared.phase = table.phase
    shared.top = code(piles.top_discard(table))
    shared.held = face(table.cards[HELD], table.cards[HELD].seen_at[seat] >= since)
    copy_to(shared.discards, table.piled, KINDS)
    show_clock(table, table.target_total, shared)
    show_options(table, shared)
    for k in range(n):
        owner = seat_after(table, seat, k)
        show_player(table, owner, since, player_at(row, k))
        for slot in range(SLOTS):
            card = table.cards[owner * SLOTS + slot]
            part = slot_at(row, n, k, slot)
            seen_by = seers(table, card, seat, since)
            part.card = face(card, seen_by & 1 == 1)
            part.seen_by = seen_by
            part.target = False
            part.replaced = code(replaced_since(card, since))
    if table.target != NOWHERE:
        owner, slot = divmod(table.target, SLOTS)
        slot_at(row, n, (owner - seat) % n, slot).target = True


@inlined
def face(card: Record, known: bool) -> int:
    return either(known, card.kind, HIDDEN + (card.kind == NO_CARD))


@inlined
def show_options(table: Record, part: Record) -> None:
    copy_to(part.points, table.points, KINDS)
    part.call_bonus = table.call_bonus
    part.call_penalty = table.call_penalty
    part.take_discard = table.take_discard
    part.snapping = table.snapping
    part.snap_penalty = table.snap_penalty
    part.matches_points = table.matches_points
    part.tens = table.tens


@inlined
def show_player(table: Record, seat: int, since: int, part: Record) -> None:
    show_standing(table, seat, part)
    part.caller = seat == table.caller
    part.dealer = seat == table.dealer
    part.giver = (table.phase == Phase.GIVE) & (seat == table.actor)
    part.rejected = either(table.rejected_at[seat] >= since, table.rejected[seat], NONE)
