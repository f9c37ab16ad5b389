"""What a person at a table needs to be told, beyond what a view shows."""

from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from cardrl.core.scene import Card

Place: TypeAlias = str
"""Where a card lies: one of the three below, or `place_of` a slot."""

DRAW_PILE = "deck"
DISCARD_PILE = "discard"
IN_HAND = "held"


def place_of(seat: int, slot: int) -> Place:
    return f"{seat}.{slot}"


@dataclass(frozen=True)
class ActionButton:
    """How an action is offered to a person."""

    name: str
    """The one phrase for the move, in menus, hints and reviews."""
    label: str
    """The start of that phrase. Actions that differ only in their place share it."""
    place: Place | None = None
    """The card to click."""
    key: str = ""
    """The key that presses its button. Two questions in a row must not share a key."""


def with_article(card: object) -> str:
    """Such as "a 7" or "an ace"."""
    return f"{'an' if str(card) in ('8', '11', 'ace') else 'a'} {card}"


def game_end(options: Any) -> str:
    """When the game ends, and who has won then."""
    if options.rounds:
        return f"After round {options.rounds}, the lowest total wins, and a tie shares the win."
    return (
        f"After a total reaches {options.target}, the lowest total wins. "
        "While there is a tie for lowest, everyone plays another round."
    )


class Guide(Protocol):
    """A game's `guide.py`. `view` is the acting seat's, and `options` are the game's own."""

    SEATS_KNOW_THE_SAME: bool
    NEWS: set[str]
    """The kinds of event whose sentences stay on show until the person's next move."""
    SPELT: dict[str, str]
    """What a person calls the cards that have short names, such as "black king" for "KB"."""
    TASKS: dict[str, str]
    """For each phase, the end of a sentence that begins "It is your turn"."""

    def rules(self, options: Any, /) -> list[str]:
        """The rules in a few short paragraphs."""

    def cards(self, options: Any, /) -> list[tuple[Card, str]]:
        """Each kind of card, with its worth and its power."""

    def chooser(self, view: dict[str, Any], /) -> int | None:
        """The seat that is to choose, or `None` while all answer in secret. Any seat's view."""

    def prompt(self, view: dict[str, Any], /) -> str:
        """What is wanted now."""

    def aim(self, view: dict[str, Any], action: int, /) -> ActionButton:
        """How a legal action is offered."""

    def card_moves(self, events: list[dict[str, Any]], /) -> list[tuple[Place, Place]]:
        """From where to where cards go. A card that is only looked at goes to its own place."""

    def tell(self, event: dict[str, Any], witness: Any, options: Any, /) -> str:
        """An event in plain words, with the cards that the `Witness` saw.

        It is in the past tense, so that a page can put "you" or a name in place of `player_0`.
        """

    def notices(
        self, events: list[dict[str, Any]], witness: Any, options: Any, sealed: int | None, /
    ) -> list[str]:
        """What the witness's seat should be told beside the events.

        `sealed` is that seat's last action, if no event had come between it and these.
        """

    def settlement(self, reveal: dict[str, Any], options: Any, /) -> list[str]:
        """Why a score differs from its cards, where no event says so."""
