"""Skyjo, explained to a person at the table."""

from cardrl.core.game import View
from cardrl.core.guide import DISCARD_PILE, DRAW_PILE, IN_HAND, Aim, Place, place_of
from cardrl.core.scene import Card
from cardrl.games.skyjo.options import SkyjoOptions
from cardrl.games.skyjo.scene import face
from cardrl.games.skyjo.state import COPIES, DRAW, FLIP, PLACE, ROWS, TAKE, VALUES

SEATS_KNOW_THE_SAME = True

_PROMPTS = {
    "opening": "Flip one of your cards. Everyone opens with two.",
    "turn": "Draw a card, or take the discard.",
    "drawn": "Place the {held} on one of your cards, or discard it and flip one.",
    "taken": "Place the {held} on one of your cards.",
}


def rules(options: SkyjoOptions) -> list[str]:
    lowest = "strictly the lowest" if options.tie_doubles else "the lowest"
    end = f"round {options.rounds}" if options.rounds else f"a total reaches {options.target}"
    return [
        f"Keep the sum of your twelve cards low. After {end}, the lowest total wins.",
        "On your turn, take the discard or draw, and place that card on one of yours, which is "
        "discarded. Or discard a drawn card, and flip a face-down one.",
        "Three equal face-up cards in a column are cleared, and count nothing.",
        "When a player has no face-down card, everyone else has one more turn. That player's "
        f"score is doubled if it is positive and not {lowest}.",
    ]


def cards(_options: SkyjoOptions) -> list[tuple[Card, str]]:
    return [(face(v), f"{copies} in the deck") for v, copies in zip(VALUES, COPIES, strict=True)]


def prompt(view: View) -> str:
    last = "" if view["ender"] is None else "Your last turn. "
    return last + _PROMPTS[view["phase"]].format(held=view["held"])


def aim(view: View, action: int) -> Aim:
    if action in (DRAW, TAKE):
        return Aim("Draw", DRAW_PILE) if action == DRAW else Aim("Take the discard", DISCARD_PILE)
    if action < FLIP:
        return Aim("Place it", place_of(view["seat"], action - PLACE))
    return Aim("Discard it and flip", place_of(view["seat"], action - FLIP))


def flights(events: list[View]) -> list[tuple[Place, Place]]:
    paths, leaving = [], IN_HAND
    for event in events:
        kind, seat, slot = event["event"], event["seat"], event["slot"]
        if kind in ("draw", "take"):
            paths.append((DRAW_PILE if kind == "draw" else DISCARD_PILE, IN_HAND))
        elif kind == "place":
            paths.append((IN_HAND, leaving := place_of(seat, slot)))
        elif kind == "discard":
            paths.append((leaving, DISCARD_PILE))
        elif kind == "clear":
            paths += [(place_of(seat, slot + row), DISCARD_PILE) for row in range(ROWS)]
    return paths


def settlement(_reveal: View, _options: SkyjoOptions) -> list[str]:
    return []
