"""Skyjo's `cards` encoding. It is built from `table.shown`, and never from `table.cards`."""

import numpy as np

from cardrl.core.cards_encoding import (
    CLOCK_FIELDS,
    STANDING_FIELDS,
    card_field,
    code,
    show_clock,
    show_standing,
)
from cardrl.core.layout import Field, Schema
from cardrl.engine import piles
from cardrl.engine.intrinsics import copy_to
from cardrl.engine.jit import Array, Record, inlined
from cardrl.engine.state import KINDS, seat_after
from cardrl.games.skyjo.state import SLOTS, Phase

SCHEMA = Schema(
    table=(
        Field("phase", "From 0: opening, turn, drawn, taken, over", 0, len(Phase) - 1),
        card_field("held", "The card in the acting seat's hand"),
        card_field("top", "The top discard"),
        Field("discards", "Cards of each value in the discard pile, -2 to 12", 0, 15, size=KINDS),
        *CLOCK_FIELDS,
        Field("tie_doubles", "The option `tie_doubles`"),
        Field("flips_every_round", "`opening_flips` is `every_round`"),
    ),
    player=(
        *STANDING_FIELDS,
        Field("ender", "This seat ended the round"),
        Field("last_ender", "This seat ended the previous round"),
    ),
    slot=(card_field("card", "The card in the slot"),),
    slots_per_seat=SLOTS,
    dtype=np.int8,
)
table_part, player_part, _, _ = SCHEMA.parts()


@inlined
def observe(table: Record, seat: int, row: Array) -> None:
    n = table.num_players
    shared = table_part(row)
    shared.phase = table.phase
    shared.held = code(table.held)
    shared.top = code(piles.top_discard(table))
    copy_to(shared.discards, table.piled, KINDS)
    show_clock(table, table.target, shared)
    shared.tie_doubles = table.tie_doubles
    shared.flips_every_round = table.flips_every_round
    grids = row[len(row) - n * SLOTS :]  # The slots come last, and each is one number.
    for k in range(n):
        owner = seat_after(table, seat, k)
        player = player_part(row, k)
        show_standing(table, owner, player)
        player.ender = owner == table.ender
        player.last_ender = owner == table.last_ender
        copy_to(grids[k * SLOTS :], table.shown[owner], SLOTS)
