"""Kaboo's cards, actions and table."""

from enum import IntEnum

import numpy as np

from cardrl.engine import piles
from cardrl.engine.state import table_dtype

MAX_PLAYERS = 6
SLOTS = 8
CALL_STAKE = 5
"""The usual bonus and penalty."""
MAX_STAKE = 50
LOWEST_POINTS, HIGHEST_POINTS = -5, 30
USUAL_HIGH_SCORE = 5
"""About what the highest total gains in a round between experts."""

NAMES = ("A", *map(str, range(2, 11)), "J", "Q", "KR", "KB", "JOKER")
COPIES = np.array([4] * 12 + [2, 2, 2], np.int8)
POINTS = {"uk": (*range(1, 13), 0, 13, -1), "tens": (*range(1, 11), 10, 10, -1, 10, -1)}
USUAL_POINTS = np.array([POINTS["uk"], POINTS["tens"]], np.int8)
"""The same for compiled code, by a table's `tens`."""
RANKS = (*range(12), 12, 12, 13)

# A card on the table lies in a place: `seat * SLOTS + slot`, or one of these two.
HELD = MAX_PLAYERS * SLOTS
SPARE = HELD + 1

# Actions: these four, then `POINT + SLOTS * k + slot` for a card of the k-th seat from the actor.
DRAW, TAKE, CALL, PASS, POINT = range(5)

NEVER = -1


class Phase(IntEnum):
    TURN = 0
    DRAWN = 1
    TAKEN = 2
    PEEK_OWN = 3
    PEEK_OTHER = 4
    SWAP_TARGET = 5
    KING_LOOK = 6
    SWAP_OWN = 7
    SNAP = 8
    GIVE = 9
    OVER = 10


BETWEEN_TURNS = -1
"""A phase that passes within a step, and so is never observed."""

NO_POWER = -1
_POWERS = {
    **dict.fromkeys(("7", "8"), Phase.PEEK_OWN),
    **dict.fromkeys(("9", "10"), Phase.PEEK_OTHER),
    **dict.fromkeys(("J", "Q"), Phase.SWAP_TARGET),
    "KB": Phase.KING_LOOK,
}
POWERS = np.array([_POWERS.get(name, NO_POWER) for name in NAMES], np.int8)


class Event(IntEnum):
    RESHUFFLE = piles.RESHUFFLE
    DEAL = 1
    DRAW = 2
    TAKE = 3
    REPLACE = 4
    DISCARD = 5
    LOOK = 6
    TARGET = 7
    SWAP = 8
    SNAP = 9
    WRONG_SNAP = 10
    GIVE = 11
    CALL = 12
    SKIP = 13
    TURN_LIMIT = 14
    REVEAL = 15


HABITS = ("calls", "first_turn_calls", "snaps", "wrong_snaps")

CARD = np.dtype(
    [
        ("kind", np.int8),  # NO_CARD in a hole
        ("replaced", np.int8),  # the card that was given up for it, if it was chosen
        ("arrived_at", np.int32),
        ("seen_at", np.int32, (MAX_PLAYERS,)),  # when each seat last saw it, or NEVER
    ],
    align=True,
)
"""A card with its history, which moves with it. Times are numbers of events in the log."""

TABLE = table_dtype(
    MAX_PLAYERS,
    int(COPIES.sum()),
    HABITS,
    [
        ("copies", np.int8, (len(NAMES),)),  # of each kind in the whole deck
        ("dealt", np.int8),
        ("peeks", np.int8),
        ("points", np.int8, (len(NAMES),)),
        ("shown_points", np.float32, (len(NAMES) + 1,)),  # as observed, then 0 for NO_CARD
        ("match", np.int8, (len(NAMES),)),  # cards snap on each other if these are equal
        ("twin_shift", np.uint8, (len(NAMES),)),  # the bits of a tally that count those cards
        ("twin_mask", np.uint8, (len(NAMES),)),
        ("tens", np.bool_),
        ("matches_points", np.bool_),
        ("snapping", np.bool_),
        ("asks_all", np.bool_),
        ("snap_penalty", np.int8),
        ("take_discard", np.bool_),
        ("call_bonus", np.int8),
        ("call_penalty", np.int8),
        ("target_total", np.int16),
        ("target_reached", np.bool_),
        ("first_dealer", np.int8),
        ("dealer", np.int8),
        ("caller", np.int8),
        ("target", np.int8),  # the place chosen for a swap, or waiting for a gift
        ("polled", np.int8),  # how many seats the poll has passed
        ("claims", np.int8, (MAX_PLAYERS,)),
        ("claim_order", np.int8, (MAX_PLAYERS,)),  # scratch
        ("filled", np.int64, (MAX_PLAYERS,)),  # one bit for each slot that holds a card
        ("rejected", np.int8, (MAX_PLAYERS,)),  # the last card each seat drew and threw away
        ("rejected_at", np.int32, (MAX_PLAYERS,)),
        ("decided_at", np.int32, (MAX_PLAYERS,)),
        ("cards", CARD, (SPARE + 1,)),
        ("last_round", np.int8, (HELD,)),
    ],
)
