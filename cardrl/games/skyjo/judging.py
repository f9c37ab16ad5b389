"""What a judge needs to know of Skyjo: where chance comes in, and what to call a mistake."""

import numpy as np

from cardrl.core.game import Chance
from cardrl.engine.jit import Array, Record
from cardrl.engine.state import NOBODY, NOWHERE
from cardrl.games.skyjo.state import (
    DRAW,
    FLIP,
    HIDDEN,
    LOWEST,
    ROWS,
    SLOTS,
    TABLE,
    TAKE,
    Phase,
)

SAMPLES = 64
_DECK = TABLE["deck"].shape[0]


def chance(before: Array, actions: Array, after: Array) -> Chance:
    """Nobody has seen the deck or the face-down cards."""
    n = before["num_players"][0]
    deck_size = before["deck_size"]
    face_down = before["shown"][:, :n].reshape(len(before), -1) == HIDDEN
    place = before["actor"] * SLOTS + actions % SLOTS
    draws = actions == DRAW
    turns_up = (actions < DRAW) & face_down[np.arange(len(before)), place]
    # A reshuffled deck is made of discards that everyone saw, so it is a pool of its own.
    mixed = before["reshuffles"] == 0
    in_deck = (np.arange(_DECK) < deck_size[:, None]) & (mixed | draws)[:, None]
    scored = after["rounds_scored"] > before["rounds_scored"]
    return Chance(
        fields=("deck", "cards"),
        pool=np.hstack([in_deck, face_down & (mixed | ~draws)[:, None]]),
        turned_up=np.select([draws, turns_up], [deck_size - 1, _DECK + place], NOWHERE),
        samples=SAMPLES * (scored | draws & (deck_size == 0)),
    )


def describe(table: Record, action: int) -> str:
    if action == DRAW:
        return "draw"
    if action == TAKE:
        return f"take the {table['discards'][table['num_discards'] - 1] + LOWEST}"
    slot = action % SLOTS
    held = table["held"] + LOWEST
    if table["phase"] == Phase.OPENING:
        return f"flip slot {slot}"
    if action >= FLIP:
        return f"discard the {held} and flip slot {slot}"
    old = int(table["shown"][table["actor"], slot])
    replaced = "face-down card" if old == HIDDEN else old + LOWEST
    return f"place the {held} on the {replaced} in slot {slot}"


def mistake(table: Record, action: int, best: int) -> str:
    if table["phase"] == Phase.TURN:
        return "drew instead of taking" if action == DRAW else "took instead of drawing"
    if _ends(table, action) != _ends(table, best):
        return "ended the round too early" if _ends(table, action) else "did not end the round"
    if _clears(table, best) and not _clears(table, action):
        return "missed a column"
    if action >= FLIP:
        return "flipped the wrong card" if best >= FLIP else "threw away a card worth keeping"
    return "kept a card not worth keeping" if best >= FLIP else "placed in the wrong slot"


def _ends(table: Record, action: int) -> bool:
    seat = table["actor"]
    is_last = table["face_down"][seat] == 1 and table["shown"][seat, action % SLOTS] == HIDDEN
    return bool(is_last and table["ender"] == NOBODY)


def _clears(table: Record, action: int) -> bool:
    if action >= FLIP:
        return False
    column = table["shown"][table["actor"]].reshape(-1, ROWS)[action // ROWS].tolist()
    column[action % ROWS] = table["held"]
    return len(set(column)) == 1


def is_idle(_table: Record, _action: int) -> bool:
    return False
