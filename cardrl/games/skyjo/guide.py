"""Skyjo, explained to a person at the table."""

from cardrl.core.game import View, Witness, player_name
from cardrl.core.guide import (
    DISCARD_PILE,
    DRAW_PILE,
    IN_HAND,
    ActionButton,
    Place,
    game_end,
    place_of,
    with_article,
)
from cardrl.core.scene import Card
from cardrl.games.skyjo.options import SkyjoOptions
from cardrl.games.skyjo.scene import face
from cardrl.games.skyjo.state import COPIES, DRAW, FLIP, PLACE, ROWS, TAKE, VALUES
from cardrl.games.skyjo.text import action_name

SEATS_KNOW_THE_SAME = True
NEWS = {"end"}
SPELT: dict[str, str] = {}
TASKS = {
    "opening": "to flip a card",
    "turn": "",
    "drawn": "to place or discard the card",
    "taken": "to place the card",
}

_PROMPTS = {
    "opening": "Flip one of your cards. Everyone opens with two.",
    "turn": "Draw a card, or take the discard.",
    "drawn": "Place the {held} on one of your cards, or discard it and flip one.",
    "taken": "Place the {held} on one of your cards.",
}
_SENTENCES = {
    "reshuffle": "The discards were shuffled into a new draw pile.",
    "deal": "The cards were dealt, and {a_card} was turned up.",
    "flip": "{who} flipped {a_card} in slot {slot}.",
    "draw": "{who} drew {a_card}.",
    "take": "{who} took the {card}.",
    "place": "{who} placed it in slot {slot}.",
    "discard": "{who} discarded the {card}.",
    "clear": "{who} cleared a column of {card}s.",
    "end": "{who} had no face-down card left: everyone else has one more turn.",
    "double": "{who} ended the round, but a rival scored as low or lower, so it counts double.",
    "turn_limit": "The turn limit was reached.",
}


def rules(options: SkyjoOptions) -> list[str]:
    lower = "as low or lower" if options.tie_doubles else "lower"
    opening = "Each round" if options.opening_flips == "every_round" else "Only the first round"
    return [
        f"Keep the sum of your {ROWS * options.columns} cards low. {game_end(options)}",
        f"{opening} opens with everyone flipping two cards. The highest sum starts the game, "
        "and whoever ends a round starts the next.",
        "On your turn, take the discard or draw, and place that card on one of yours, which is "
        "discarded. Or discard a drawn card, and flip a face-down one.",
        "Three equal face-up cards in a column, such as slots 0 to 2, are cleared, and "
        "count nothing.",
        "When a player has no face-down card, everyone else has one more turn. That player's "
        f"score is doubled if it is positive and a rival scores {lower}. If nobody gets there, "
        f"the round ends after turn {options.turn_limit} of each player.",
    ]


def cards(_options: SkyjoOptions) -> list[tuple[Card, str]]:
    return [(face(v), f"{copies} in the deck") for v, copies in zip(VALUES, COPIES, strict=True)]


def chooser(view: View) -> int:
    return int(view["turn"])


def prompt(view: View) -> str:
    last = "" if view["ender"] is None else "Your last turn. "
    return last + _PROMPTS[view["phase"]].format(held=view["held"])


def aim(view: View, action: int) -> ActionButton:
    name = action_name(view["phase"], view["seat"], len(view["totals"]), action)
    if action == DRAW:
        return ActionButton(name, "Draw", DRAW_PILE, "d")
    if action == TAKE:
        return ActionButton(name, "Take the discard", DISCARD_PILE, "t")
    if action < FLIP:
        return ActionButton(name, "Place", place_of(view["seat"], action - PLACE), "p")
    place = place_of(view["seat"], action - FLIP)
    if view["phase"] == "opening":
        return ActionButton(name, "Flip", place)
    return ActionButton(f"discard and {name}", "Discard and flip", place, "f")


def card_moves(events: list[View]) -> list[tuple[Place, Place]]:
    paths = []
    leaving = IN_HAND
    for event in events:
        kind = event["event"]
        seat = event["seat"]
        slot = event["slot"]
        if kind in ("draw", "take"):
            paths.append((DRAW_PILE if kind == "draw" else DISCARD_PILE, IN_HAND))
        elif kind == "place":
            paths.append((IN_HAND, leaving := place_of(seat, slot)))
        elif kind == "discard":
            paths.append((leaving, DISCARD_PILE))
        elif kind == "clear":
            paths += [(place_of(seat, slot + row), DISCARD_PILE) for row in range(ROWS)]
    return paths


def tell(event: View, _witness: Witness, _options: SkyjoOptions) -> str:
    who = player_name(event["seat"])
    a_card = with_article(event["card"])
    return _SENTENCES[event["event"]].format(who=who, a_card=a_card, **event)


def notices(*_: object) -> list[str]:
    return []


def settlement(_reveal: View, _options: SkyjoOptions) -> list[str]:
    return []
