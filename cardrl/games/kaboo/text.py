"""Kaboo in Python values and in words."""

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
from cardrl.games.kaboo.state import HELD, NAMES, PASS, POINT, POWERS, SLOTS, Event, Phase

PHASES = tuple(phase.name.lower() for phase in Phase)
EVENTS = tuple(event.name.lower() for event in Event)
_NAMES = {**dict(enumerate(NAMES)), NO_CARD: None}

_VERBS = {
    "drawn": "swap with",
    "taken": "swap with",
    "peek_own": "peek at",
    "peek_other": "peek at",
    "swap_target": "choose",
    "king_look": "look at",
    "swap_own": "swap with",
    "snap": "snap",
    "give": "give",
}
_SENTENCES = {
    "reshuffle": "The discards are shuffled into a new draw pile.",
    "deal": "{who} deals, and turns up {card}.{seen}",
    "draw": "{who} draws a card{seen}.",
    "take": "{who} takes the {card}.",
    "replace": "{who} puts it in {place}, and discards the {card}.",
    "discard": "{who} discards the {card}.",
    "look": "{who} looks at {place}{seen}.",
    "target": "{who} chooses {place}.",
    "swap": "{who} swaps {place} with {other}.",
    "snap": "{who} snaps the {card} in {place}.",
    "wrong_snap": "{who} wrongly snaps the {card} in {place}, and draws a penalty.",
    "give": "{who} gives the card in {place} to {other}.",
    "call": "{who} calls: everyone else has one more turn.",
    "skip": "{who} has no cards, and is skipped.",
    "turn_limit": "The turn limit is reached.",
    "reveal": "The cards are turned up.",
}


def view(table: Record, seat: int | None, memory: str) -> View:
    n = int(table["num_players"])
    caller = int(table["caller"])
    forgetful = memory == "none" and seat is not None
    since = int(table["decided_at"][seat]) if forgetful else 0
    cards = table["cards"]
    size = n * SLOTS
    kinds = cards["kind"].tolist()
    seen_at = cards["seen_at"]
    seen_by = [
        [] if kind == NO_CARD else [other for other in range(n) if times[other] >= since]
        for kind, times in zip(kinds, seen_at[:size].tolist(), strict=False)
    ]
    hands = [
        _NAMES[kind] if kind == NO_CARD or seat is None or seat in seers else "hidden"
        for kind, seers in zip(kinds, seen_by, strict=False)
    ]
    sees_held = kinds[HELD] == NO_CARD or seat is None or seen_at[HELD, seat] >= since
    revealed = table["last_round"][:size].tolist() if has_last_round(table) else []
    return shared_view(table, seat, PHASES, NAMES) | {
        "hands": _by_seat(hands),
        "seen_by": _by_seat(seen_by),
        "held": _NAMES[kinds[HELD]] if sees_held else "hidden",
        "caller": None if caller == NOBODY else caller,
        "dealer": int(table["dealer"]),
        "power": _power(table),
        "target": _place(int(table["target"])),
        "last_round": _by_seat([_NAMES[kind] for kind in revealed]) or None,
        "events": events(table, since if forgetful else int(table["move_start"])),
    }


def counts(table: Record, view: View) -> View:
    """Each card's points, and its copies that the view does not show."""
    visible = chain(view["discards"], [view["held"]], *view["hands"])
    points = dict(zip(NAMES, table["points"].tolist(), strict=True))
    return {"card_points": points, "unseen": unseen(NAMES, table["copies"], visible)}


def _power(table: Record) -> str | None:
    """The power in use, by its first phase. Its card is still the top discard."""
    if not Phase.PEEK_OWN <= int(table["phase"]) <= Phase.SWAP_OWN:
        return None
    return PHASES[int(POWERS[table["discards"][table["num_discards"] - 1]])]


def _by_seat(places: list[object] | list[str | None] | list[list[int]]) -> list[object]:
    return [places[first : first + SLOTS] for first in range(0, len(places), SLOTS)]


def _place(place: int) -> list[int] | None:
    return None if place == NOWHERE else [place // SLOTS, place % SLOTS]


def events(table: Record, start: int) -> list[View]:
    return decode(logged(table, start))


def decode(events: Iterable[RawEvent]) -> list[View]:
    return [
        {
            "event": EVENTS[kind],
            "seat": None if seat == NOBODY else seat,
            "place": _place(place),
            "other": _place(other),
            "card": _NAMES[card],
        }
        for kind, seat, place, other, card in events
    ]


def tell(event: View, witness: Witness | None) -> str:
    """One event in words, with the cards that only the `witness` saw."""
    seat = event["seat"]
    seen = _seen(event, witness) if witness else ""
    places = {key: _where(seat, *event[key]) for key in ("place", "other") if event[key]}
    sentence = _SENTENCES[event["event"]]
    return sentence.format(who=player_name(seat), card=event["card"], seen=seen, **places)


def _seen(event: View, witness: Witness) -> str:
    if event["event"] == "deal":
        seats = range(len(witness.after["hands"])) if witness.seat is None else [witness.seat]
        return "".join(_peeks(witness.after, seat) for seat in seats)
    if witness.seat not in (None, event["seat"]):
        return ""
    if event["event"] == "look":
        owner, slot = event["place"]
        return f": {witness.before['hands'][owner][slot]}"
    return f": {witness.after['held']}"


def _peeks(truth: View, seat: int) -> str:
    """What a seat sees of its hand at the deal."""
    slots = enumerate(zip(truth["hands"][seat], truth["seen_by"][seat], strict=True))
    seen = [f"{card} in slot {slot}" for slot, (card, seers) in slots if seat in seers]
    listed = " and ".join(filter(None, [", ".join(seen[:-1]), *seen[-1:]]))
    return f" {player_name(seat)} sees {listed}." if seen else ""


def _where(speaker: int, owner: int, slot: int) -> str:
    return f"slot {slot}" if owner == speaker else f"{player_name(owner)}'s slot {slot}"


def action_name(phase: str, actor: int, num_players: int, action: int) -> str:
    if action == PASS and phase == "drawn":
        return "discard"
    if action < POINT:
        return ("draw", "take the discard", "call", "pass")[action]
    k, slot = divmod(action - POINT, SLOTS)
    return f"{_VERBS.get(phase, 'point at')} {_where(actor, (actor + k) % num_players, slot)}"


def secrets(tables: Array) -> Array:
    """For each table: the card in each slot, the held card, and each seat's sealed claim."""
    n = int(tables["num_players"][0])
    kinds = tables["cards"]["kind"]
    return np.column_stack([kinds[:, : n * SLOTS], kinds[:, HELD], tables["claims"][:, :n]])
