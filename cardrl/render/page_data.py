"""A table as JSON for a page. The page knows no rule: all that it shows is decided here."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from cardrl.core.actions import legal_actions
from cardrl.core.guide import DISCARD_PILE, DRAW_PILE, IN_HAND, place_of
from cardrl.core.scene import Card, Colour
from cardrl.core.table import Table
from cardrl.core.words import card_name
from cardrl.render.frame import Frame
from cardrl.render.story import Beat, frame_of

Json: TypeAlias = dict[str, Any]


def setting(table: Table, players: Sequence[str] | None, seat: int | None) -> Json:
    """What stays the same through a game. `seat` sits nearest to the reader."""
    guide = table.game.guide
    options = table.options
    (fresh := Table(table.game, options)).start(0, 0)
    rows = table.game.scene(fresh.view(0), None).hands[0].rows
    return {
        "game": table.game.name.capitalize(),
        "players": list(players or [""] * options.num_players),
        "seat": seat,
        "slots": [[spot.slot for spot in row] for row in rows],
        "dealt": [spot.slot for row in rows for spot in row if spot.card],
        "secrets": not guide.SEATS_KNOW_THE_SAME,
        "rules": guide.rules(options),
        "cards": {
            card.label: {
                "colour": _css(card.colour),
                "ink": _css(card.ink),
                "name": card_name(table.game, card),
                "rank": card.rank or card.label,
                "suit": card.suit,
                "meaning": meaning,
            }
            for card, meaning in guide.cards(options)
        },
        "order": [card.label for card, _ in guide.cards(options)],
    }


def still(table: Table, seat: int | None, memory: str | None = None) -> Json:
    """The table as it lies, with the seat that is asked if `seat` may know which that is."""
    asked = table.actor if seat in (None, table.actor) else None
    return _drawn(frame_of(table, seat, memory, asked), table)


def moving(beat: Beat, memory: str | None = None) -> Json:
    """The table after a move, and how its cards got there. `notices` outlast the other lines."""
    guide = beat.table.game.guide
    options = beat.table.options
    lines = [guide.tell(event, beat.witness, options) for event in beat.events]
    told = zip(lines, beat.events, strict=True)
    news = [line for line, event in told if event["event"] in guide.NEWS]
    return _drawn(beat.frame(memory), beat.table) | {
        "lines": lines + beat.notices,
        "notices": news + beat.notices,
        "card_moves": guide.card_moves(beat.events),
        "deals": beat.deals,
        "reveals": bool(beat.scores),
    }


def percent(chance: float) -> str:
    """Rounded once, and as the commands round it."""
    return f"{chance:.1%}".removesuffix("%")


def changes(frames: Iterable[Json]) -> list[Json]:
    """Each frame, less what it shares with the one before. `expand` in table.js undoes this."""
    before: Json = {"cells": {}}
    shortened = []
    for frame in frames:
        cells = _differing(before["cells"], frame["cells"])
        shortened.append(_differing(before, frame) | {"cells": cells})
        before = frame
    return shortened


def offers(table: Table) -> dict[int, Json]:
    """The legal actions: each with its name, its button's label, and the card it points at."""
    view = table.view(table.actor)
    return {
        action: {"action": action, **vars(table.game.guide.aim(view, action))}
        for action in legal_actions(table.records[0])
    }


def _drawn(frame: Frame, table: Table) -> Json:
    scene = frame.scene
    spots = {
        place_of(seat, spot.slot): spot
        for seat, hand in enumerate(scene.hands)
        for row in hand.rows
        for spot in row
    }
    piles = {
        DRAW_PILE: Card() if frame.deck_size else None,
        DISCARD_PILE: scene.discard,
        IN_HAND: scene.held,
    }
    cards = piles | {place: spot.card for place, spot in spots.items()}
    return {
        "round": table.read("round")[0],
        "status": frame.status,
        "alert": scene.alert,
        "starred": frame.starred,
        "notes": frame.notes,
        "deck": frame.deck_size,
        "scores": table.round_scores,
        "totals": table.read("totals"),
        "cells": {place: _cell(card) for place, card in cards.items()},
        "marked": [place for place, spot in spots.items() if spot.marked],
    }


def _cell(card: Card | None) -> tuple[str, int, str] | None:
    return None if card is None else (card.label, int(card.face_up), card.note)


def _differing(before: Json, after: Json) -> Json:
    return {key: value for key, value in after.items() if key not in before or before[key] != value}


def _css(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"
