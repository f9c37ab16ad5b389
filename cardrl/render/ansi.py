"""A table as text: `[ 7 ]` is face up, `[###]` face down, and `( 7 )` face down but known."""

import itertools

from cardrl.core.scene import PAPER, Card, Colour, Spot
from cardrl.render.frame import Frame

HANDS_ACROSS = 2
HAND_WIDTH = 38
CELL_WIDTH = 9
_BACK: Colour = (68, 84, 128)


def draw(frame: Frame, colour: bool = False, last_move: bool = True) -> str:
    scene = frame.scene
    piles = f"draw pile {frame.deck_size}    discard {_card(scene.discard, colour)}"
    held = f"    held {_card(scene.held, colour)}" if scene.held else ""
    lines = [f"{frame.title}. {frame.status}", "", piles + held]
    hands = [_hand(frame, seat, colour) for seat in range(len(scene.hands))]
    for first in range(0, len(hands), HANDS_ACROSS):
        beside = itertools.zip_longest(*hands[first : first + HANDS_ACROSS], fillvalue="")
        lines += ["", *("  ".join(parts).rstrip() for parts in beside)]
    if last_move and frame.last_move:
        lines += ["", *frame.last_move]
    return "\n".join(lines)


def _hand(frame: Frame, seat: int, colour: bool) -> list[str]:
    name = f"{'>' if seat in frame.starred else ' '} {frame.names[seat]}"
    hand = frame.scene.hands[seat]
    rows = [
        "".join(_spot(spot, colour) for spot in row) + " " * (HAND_WIDTH - CELL_WIDTH * len(row))
        for row in hand.listed or hand.rows
    ]
    return [name.ljust(HAND_WIDTH), f"  {frame.notes[seat]}".ljust(HAND_WIDTH), *rows]


def _spot(spot: Spot, colour: bool) -> str:
    number = f"\x1b[2m{spot.slot:3}\x1b[0m" if colour else f"{spot.slot:3}"
    return f"{number}{_card(spot.card, colour)}{'*' if spot.marked else ' '}"


def _card(card: Card | None, colour: bool) -> str:
    if card is None:
        return "  .  "
    if not card.label:
        return _painted("[###]", PAPER, _BACK) if colour else "[###]"
    text = f"[{card.label:^3}]" if card.face_up else f"({card.label:^3})"
    return _painted(text, card.ink, card.colour) if colour else text


def _painted(text: str, ink: Colour, paper: Colour) -> str:
    return f"\x1b[1;38;5;{_nearest(ink)};48;5;{_nearest(paper)}m{text}\x1b[0m"


def _nearest(colour: Colour) -> int:
    """In the 256-colour cube, which more terminals have than true colour."""
    red, green, blue = (max(round((level - 55) / 40), 0) for level in colour)
    return 16 + 36 * red + 6 * green + blue
