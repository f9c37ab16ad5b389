"""What a person at a table needs to be told, beyond what a view shows."""

from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from cardrl.core.scene import Card

Place: TypeAlias = str
"""Where a card lies: one of the three below, or `place_of` a slot."""

DRAW_PILE, DISCARD_PILE, IN_HAND = "deck", "discard", "held"


def place_of(seat: int, slot: int) -> Place:
    return f"{seat}.{slot}"


@dataclass(frozen=True)
class Aim:
    """How an action is offered. Those that differ only in their place share a label."""

    label: str
    place: Place | None = None


class Guide(Protocol):
    """A game's `guide.py`. `view` is the acting seat's, and `options` are the game's own."""

    SEATS_KNOW_THE_SAME: bool

    def rules(self, options: Any, /) -> list[str]:
        """The rules in a few short paragraphs."""

    def cards(self, options: Any, /) -> list[tuple[Card, str]]:
        """Each kind of card, with its worth and its power."""

    def prompt(self, view: dict[str, Any], /) -> str:
        """What is wanted now."""

    def aim(self, view: dict[str, Any], action: int, /) -> Aim: ...

    def flights(self, events: list[dict[str, Any]], /) -> list[tuple[Place, Place]]:
        """From where to where cards go. A card that is only looked at goes to its own place."""

    def settlement(self, reveal: dict[str, Any], options: Any, /) -> list[str]:
        """Why a score differs from its cards, where no event says so."""
