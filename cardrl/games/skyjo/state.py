"""Skyjo's cards, actions, options and table."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from cardrl.checks import setting
from cardrl.engine import piles
from cardrl.engine.jit import Record
from cardrl.engine.records import MAX_POINTS, MAX_ROUNDS, MAX_TURN_LIMIT, table_dtype
from cardrl.games.options import TARGET, Options, warn_of_an_unused_target

MAX_PLAYERS = 8
COLUMNS, ROWS = 4, 3
SLOTS = COLUMNS * ROWS
OPENING_FLIPS = 2

LOWEST, HIGHEST = -2, 12
VALUES = tuple(range(LOWEST, HIGHEST + 1))
COPIES = np.array([5, 10, 15] + [10] * 12, np.int8)

# What a slot shows, other than a card.
HIDDEN, CLEARED = len(VALUES), len(VALUES) + 1

# Actions: `PLACE + slot`, `FLIP + slot`, and two more.
PLACE, FLIP, DRAW, TAKE = 0, SLOTS, 2 * SLOTS, 2 * SLOTS + 1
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


@dataclass(frozen=True)
class SkyjoOptions(Options):
    num_players: int = setting(2, "Seats at the table", between=(2, MAX_PLAYERS))
    rounds: int | None = setting(
        None,
        "`None` plays to the target; a number plays exactly that many, and ties share the win",
        between=(1, MAX_ROUNDS),
        optional=True,
    )
    turn_limit: int = setting(
        60, "Turns per seat before a round is scored as it lies", between=(1, MAX_TURN_LIMIT)
    )
    target: int = setting(
        TARGET, "The total that ends the game, if `rounds` is `None`", between=(1, MAX_POINTS)
    )
    tie_doubles: bool = setting(True, "`False` spares an ender who is tied for lowest")
    opening_flips: str = setting(
        "every_round",
        "`first_round` starts later rounds with all cards face down",
        choices=("every_round", "first_round"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        warn_of_an_unused_target(self.rounds, self.target)

    def configure(self, table: Record) -> None:
        super().configure(table)
        table["target"] = self.target
        table["tie_doubles"] = self.tie_doubles
        table["flips_every_round"] = self.opening_flips == "every_round"
