"""How a Skyjo table looks."""

from cardrl.core.game import View, player_name
from cardrl.core.scene import INK, PAPER, Card, Colour, Hand, Scene, Spot
from cardrl.games.skyjo.state import ROWS, SLOTS

# The highest value of each colour, as on the boxed cards.
_COLOURS: dict[int, Colour] = {
    -1: (72, 70, 178),
    0: (112, 200, 236),
    4: (124, 198, 92),
    8: (248, 220, 72),
    12: (220, 62, 52),
}


def scene(view: View, truth: View | None) -> Scene:
    moved = {(event["seat"], event["slot"]) for event in view["events"]}
    hands = []
    for seat, (shown, known) in enumerate(
        zip(view["grids"], (truth or view)["grids"], strict=True)
    ):
        spots = [
            Spot(slot, _card(known[slot], shown[slot] != "hidden"), (seat, slot) in moved)
            for slot in range(SLOTS)
        ]
        showing = sum(card for card in shown if isinstance(card, int))
        badge = f"{'ended, ' if seat == view['ender'] else ''}shows {showing}"
        hands.append(Hand([spots[row::ROWS] for row in range(ROWS)], badge))
    ender = None if view["phase"] == "over" else view["ender"]
    alert = "" if ender is None else f"{player_name(ender)} ended"
    return Scene(hands, _card((view["discards"] or [None])[-1]), _card(view["held"]), alert)


def _card(value: int | str | None, face_up: bool = True) -> Card | None:
    if not isinstance(value, int):
        return Card() if value == "hidden" else None
    return face(value, face_up)


def face(value: int, face_up: bool = True) -> Card:
    colour = next(colour for highest, colour in _COLOURS.items() if value <= highest)
    return Card(str(value), face_up, colour, INK if 0 <= value <= 8 else PAPER)
