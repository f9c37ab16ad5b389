"""Skyjo in Python values and in words."""

import functools
from collections.abc import Iterable
from itertools import chain

import numpy as np

from cardrl.core.game import (
    RawEvent,
    View,
    Witness,
    has_last_round,
    logged,
    player_name,
    shared_view,
    unseen,
)
from cardrl.engine.jit import Array, Record
from cardrl.engine.state import NO_CARD, NOBODY, NOWHERE
from cardrl.games.skyjo.state import (
    CLEARED,
    COPIES,
    DRAW,
    FLIP,
    HIDDEN,
    PLACE,
    SLOTS,
    TAKE,
    VALUES,
    Event,
    Phase,
)

PHASES = tuple(phase.name.lower() for phase in Phase)
EVENTS = tuple(event.name.lower() for event in Event)
_POINTS = {str(value): value for value in VALUES}
_SHOWN = {**dict(enumerate(VALUES)), HIDDEN: "hidden", CLEARED: "cleared", NO_CARD: None}

_SENTENCES = {
    "reshuffle": "The discards are shuffled into a new draw pile.",
    "deal": "The cards are dealt, and {card} is turned up.",
    "flip": "{who} flips slot {slot}: {card}.",
    "draw": "{who} draws {card}.",
    "take": "{who} takes the {card}.",
    "place": "{who} places it in slot {slot}.",
    "discard": "{who} discards the {card}.",
    "clear": "{who} clears a column of {card}s.",
    "end": "{who} has no face-down card: everyone else has one more turn.",
    "double": "{who} ended, but a rival scores as low or lower, so it counts double.",
    "turn_limit": "The turn limit is reached.",
}


def view(table: Record, seat: int | None, _memory: str) -> View:
    n = table["num_players"]
    ender = int(table["ender"])
    last_ender = int(table["last_ender"])
    shown = table["shown"][:n]
    if seat is None:
        shown = np.where(shown == HIDDEN, table["cards"][:n], shown)
    return shared_view(table, seat, PHASES, VALUES) | {
        "grids": _grids(shown.tolist()),
        "held": _SHOWN[int(table["held"])],
        "ender": None if ender == NOBODY else ender,
        "last_ender": None if last_ender == NOBODY else last_ender,
        "last_round": _grids(table["last_round"][:n].tolist()) if has_last_round(table) else None,
        "events": events(table, int(table["move_start"])),
    }


def counts(_table: Record, view: View) -> View:
    """Each card's points, and its copies that the view does not show."""
    visible = chain(view["discards"], [view["held"]], *view["grids"])
    return {"card_points": _POINTS.copy(), "unseen": unseen(VALUES, COPIES, visible)}


def _grids(rows: list[list[int]]) -> list[list[object]]:
    return [[_SHOWN[card] for card in row] for row in rows]


def events(table: Record, start: int) -> list[View]:
    return decode(logged(table, start))


def decode(events: Iterable[RawEvent]) -> list[View]:
    return [_decoded(*event).copy() for event in events]


@functools.cache
def _decoded(kind: int, seat: int, place: int, _other: int, card: int) -> View:
    """A view lists a whole round's events, and copying one is far quicker than making it."""
    return {
        "event": EVENTS[kind],
        "seat": None if seat == NOBODY else seat,
        "slot": None if place == NOWHERE else place % SLOTS,
        "card": _SHOWN[card],
    }


def tell(event: View, witness: Witness | None) -> str:
    if event["event"] == "double" and witness and witness.after["round_scores"]:
        scores = witness.after["round_scores"][-1]
        if 2 * min(scores) < scores[event["seat"]]:  # It was no tie.
            return f"{player_name(event['seat'])} ended without the lowest score, and is doubled."
    return _SENTENCES[event["event"]].format(who=player_name(event["seat"]), **event)


def action_name(_phase: str, _actor: int, _num_players: int, action: int) -> str:
    if action in (DRAW, TAKE):
        return "draw" if action == DRAW else "take the discard"
    return f"flip slot {action - FLIP}" if action >= FLIP else f"place in slot {action - PLACE}"


def secrets(tables: Array) -> Array:
    """For each table, the card under each face-down slot."""
    n = tables["num_players"][0]
    under = np.where(tables["shown"][:, :n] == HIDDEN, tables["cards"][:, :n], NO_CARD)
    return under.reshape(len(tables), -1)
