"""A Skyjo table from a view of it."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from cardrl.common.checks import check_int, sequence
from cardrl.core.game import View
from cardrl.core.view_parser import ViewParser, require
from cardrl.engine.jit import Record
from cardrl.engine.state import KINDS, NO_CARD, NOBODY, NOWHERE
from cardrl.errors import CardrlError
from cardrl.games.skyjo import text
from cardrl.games.skyjo.state import CLEARED, HIDDEN, OPENING_FLIPS, ROWS, SLOTS

CARDS = "grids"
PLACE_KEYS = ("slot",)
EVENTS = text.EVENTS


def guesses(position: ViewParser) -> Iterator[View]:
    seats = position.seats_from(position.get("seat", 0))
    rounds = position.choices("round", [None, 2])
    turns = position.choices("turn", [None, *seats])
    helds = position.choices("held", position.held_cards())
    for held, round_number, turn in product(helds, rounds, turns):
        for phase in position.choices("phase", [None, "over" if held is None else "taken"]):
            guessed = {"held": held, "round": round_number, "turn": turn, "phase": phase}
            for ender in position.choices("ender", [None, *seats] if phase == "over" else [None]):
                yield guessed | {"ender": ender}


def places(position: ViewParser, event: View) -> tuple[int, int]:
    if event.get("slot") is None:
        return NOWHERE, NOWHERE
    seat = position.as_seat("the seat of an event with a slot", event.get("seat"))
    return seat * SLOTS + check_int("an event's slot", event["slot"], 0, SLOTS - 1), NOWHERE


def arrange(table: Record, position: ViewParser) -> None:
    n = position.num_players
    grids = _grids(position, "grids")
    dealt = SLOTS - int(table["undealt"])
    require(
        all(card == CLEARED for grid in grids for card in grid[dealt:]),
        f"with columns={dealt // ROWS}, the slots from {dealt} on are cleared",
    )
    turned_up = [dealt - grid.count(HIDDEN) for grid in grids]
    held = position.get("held", None)
    held = NO_CARD if held is None else position.card("held", held)
    flips = OPENING_FLIPS if position.round == 1 or table["flips_every_round"] else 0
    flipping = [seat for seat in range(n) if turned_up[seat] < flips]
    phase = position.phase("drawn" if held != NO_CARD else "opening" if flipping else "turn")
    turn = position.seat_at("turn", flipping[0] if flipping else position.seat)

    holding = phase in ("drawn", "taken")
    require(
        holding == (held != NO_CARD), f"in phase {phase!r} {'a' if holding else 'no'} card is held"
    )
    if phase == "opening":
        _check_opening(turned_up, flipping, turn)
    elif flipping:
        require(False, f"after the opening, seat {flipping[0]} has two or more cards face up")
    ender = _ender(position, [dealt - count for count in turned_up], turn)

    face_up = [card for grid in grids for card in grid if card < HIDDEN]
    position.arrange_piles(table, phase, [*face_up, held])
    position.require_enough_cards(sum(SLOTS - grid.count(CLEARED) for grid in grids) + holding)
    closing = None if ender == NOBODY else 0 if position.over else (ender - turn) % n
    turns = sum(max(count - flips, 0) for count in turned_up)
    position.arrange_clock(table, closing, not position.over, turns)

    table["phase"] = text.PHASES.index(phase)
    table["actor"] = turn
    table["turn"] = turn
    table["shown"][:n] = grids
    table["held"] = held
    table["ender"] = ender
    table["face_down"][:n] = [dealt - count for count in turned_up]
    table["face_up"] = [face_up.count(kind) for kind in range(KINDS)]
    table["last_ender"] = position.seat_at("last_ender", NOBODY)
    table["target_reached"] = position.has_reached(int(table["target"]))
    if position.get("last_round", None) is not None:
        table["last_round"][:n] = _grids(position, "last_round")


def _grids(position: ViewParser, key: str) -> list[list[int]]:
    grids = []
    for seat, listed in enumerate(position.by_seat(key, position.get(key, None))):
        name = f"{key}[{seat}]"
        cards = _slots(name, sequence(name, listed), vars(position.options)["columns"])
        grid = [position.card(name, card, hidden=HIDDEN, cleared=CLEARED) for card in cards]
        for first in range(0, SLOTS, ROWS):
            column = set(grid[first : first + ROWS])
            where = f"column {first // ROWS} of {name}"
            require(CLEARED not in column or len(column) == 1, f"{where} is only partly cleared")
            require(
                len(column) > 1 or column <= {HIDDEN, CLEARED},
                f"{where} shows three equal cards, which would have been cleared",
            )
        grids.append(grid)
    return grids


def _slots(name: str, cards: list[Any], columns: int) -> list[Any]:
    """A grid's slots, from a list of them or from three rows. Undealt columns may be left out."""
    if cards and all(isinstance(row, list) for row in cards):
        if len(cards) != ROWS or len({len(row) for row in cards}) > 1:
            raise CardrlError(f"{name} needs {ROWS} rows of one length, or a list of its slots")
        cards = [card for column in zip(*cards, strict=True) for card in column]
    if len(cards) not in (SLOTS, ROWS * columns):
        raise CardrlError(
            f"{name} needs {ROWS * columns} slots, column by column, not {len(cards)}, "
            f"since columns={columns}"
        )
    return cards + ["cleared"] * (SLOTS - len(cards))


def _check_opening(turned_up: list[int], flipping: list[int], turn: int) -> None:
    require(flipping, "the opening is over, since no seat has a card still to flip")
    require(
        turn == flipping[0]
        and all(count == OPENING_FLIPS for count in turned_up[:turn])
        and not any(turned_up[turn + 1 :]),
        "in the opening, seat 0 flips two cards, then seat 1, and so on",
    )


def _ender(position: ViewParser, face_down: list[int], turn: int) -> int:
    """The last turns run up to the ender, so it is the next seat that has no face-down card."""
    n = position.num_players
    if position.over:
        require(not any(face_down), "the game is over, so no card is face down")
        return position.seat_at("ender", NOBODY)
    require(face_down[turn], f"seat {turn} has no face-down card, so it has no more turns")
    later = ((turn + steps) % n for steps in range(1, n))
    return next((seat for seat in later if not face_down[seat]), NOBODY)
