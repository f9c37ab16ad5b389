"""A table as things to draw, with no thought of pixels or terminals."""

from dataclasses import dataclass
from typing import TypeAlias

Colour: TypeAlias = tuple[int, int, int]

PAPER: Colour = (247, 244, 236)
INK: Colour = (28, 28, 36)


@dataclass(frozen=True)
class Card:
    label: str = ""
    """What the viewer knows it to be, even if it lies face down; empty if nothing."""
    face_up: bool = False
    colour: Colour = PAPER
    ink: Colour = INK
    note: str = ""
    """A few letters on who else has seen it."""
    rank: str = ""
    """What a playing card has printed in its corner, such as the "K" of a black king."""
    suit: str = ""


@dataclass(frozen=True)
class Spot:
    slot: int
    card: Card | None
    marked: bool = False


@dataclass(frozen=True)
class Hand:
    rows: list[list[Spot]]
    """As the cards lie on the table."""
    badge: str = ""
    listed: list[list[Spot]] | None = None
    """Other rows, for drawing in text."""


@dataclass(frozen=True)
class Scene:
    hands: list[Hand]
    discard: Card | None
    held: Card | None
    alert: str = ""
    """Who has begun the round's last turns, if anyone has."""
