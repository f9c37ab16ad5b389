"""Skyjo's cards, actions and table."""

from enum import IntEnum

import numpy as np

from cardrl.engine import piles
from cardrl.engine.state import table_dtype

MAX_PLAYERS = 8
COLUMNS, ROWS = 4, 3
SLOTS = COLUMNS * ROWS
OPENING_FLIPS = 2

LOWEST, HIGHEST = -2, 12
VALUES = tuple(range(LOWEST, HIGHEST + 1))
COPIES = np.array([5, 10, 15] + [10] * 12, np.int8)

# What a slot shows, other than a card.
HIDDEN = len(VALUES)
CLEARED = len(VALUES) + 1

# Actions: `PLACE + slot`, `FLIP + slot`, and two more.
PLACE = 0
FLIP = SLOTS
DRAW = 2 * SLOTS
TAKE = 2 * SLOTS + 1
NUM_ACTIONS = TAKE + 1


class Phase(IntEnum):
    OPENING = 0
    TURN = 1
    DRAWN = 2
    TAKEN = 3
    OVER = 4


class Event(IntEnum):
    RESHUFFLE = piles.RESHUFFLE
    DEAL = 1
    FLIP = 2
    DRAW = 3
    TAKE = 4
    PLACE = 5
    DISCARD = 6
    CLEAR = 7
    END = 8
    DOUBLE = 9
    TURN_LIMIT = 10


HABITS = ("ends", "doublings", "columns")

TABLE = table_dtype(
    MAX_PLAYERS,
    int(COPIES.sum()),
    HABITS,
    [
        ("target", np.int32),
        ("undealt", np.int8),  # how many of each grid's last slots start cleared
        ("tie_doubles", np.bool_),
        ("flips_every_round", np.bool_),
        ("target_reached", np.bool_),
        ("held", np.int8),
        ("ender", np.int8),
        ("last_ender", np.int8),
        ("face_down", np.int8, (MAX_PLAYERS,)),  # how many
        ("face_up", np.int8, (len(VALUES),)),  # on all grids, counted by kind
        ("shown", np.uint8, (MAX_PLAYERS, SLOTS)),  # a card, HIDDEN or CLEARED: all that is public
        ("cards", np.int8, (MAX_PLAYERS, SLOTS)),  # what lies under each HIDDEN
        ("last_round", np.int8, (MAX_PLAYERS, SLOTS)),
    ],
)
