"""How a Kaboo table looks. Cards stay face down, marked with what the viewer remembers."""

from cardrl.core.game import View, player_name
from cardrl.core.scene import INK, Card, Colour, Hand, Scene, Spot
from cardrl.games.kaboo.state import SLOTS

_INKS: dict[str, Colour] = {"KR": (200, 36, 40), "JOKER": (126, 58, 190)}
# The game has no suits but the kings' colours, so every other card is drawn as a club.
_PRINTED = {"KR": ("K", "♥"), "KB": ("K", "♠"), "JOKER": ("Joker", "★")}
_ROWS = (0, 1, 4, 6), (2, 3, 5, 7)
"""A hand of four lies as a square, and further cards lie to its right."""


def scene(view: View, truth: View | None) -> Scene:
    known = truth or view
    over = view["phase"] == "over"
    moved = [event[key] for event in view["events"] for key in ("place", "other")]
    hands = []
    for seat, (cards, seen_by) in enumerate(zip(known["hands"], known["seen_by"], strict=True)):
        spots = [
            Spot(
                slot,
                _card(cards[slot], over, [] if over else seen_by[slot]),
                [seat, slot] in (*moved, view["target"]),
            )
            for slot in range(SLOTS)
        ]
        badge = "called" if seat == view["caller"] else "dealer" if seat == view["dealer"] else ""
        rows = [[spots[slot] for slot in row] for row in _ROWS]
        hands.append(Hand(rows, badge, listed=[spots[: SLOTS // 2], spots[SLOTS // 2 :]]))
    top = (view["discards"] or [None])[-1]
    caller = view["caller"]
    alert = "" if over or caller is None else f"{player_name(caller)} called"
    return Scene(hands, _card(top, True, []), _card(known["held"], True, []), alert)


def _card(name: str | None, face_up: bool, seen_by: list[int]) -> Card | None:
    if name is None:
        return None
    note = "".join(map(str, seen_by))
    return Card(note=note) if name == "hidden" else face(name, face_up, note)


def face(name: str, face_up: bool = True, note: str = "") -> Card:
    label = "JKR" if name == "JOKER" else name
    rank, suit = _PRINTED.get(name, (name, "♣"))
    return Card(label, face_up, ink=_INKS.get(name, INK), note=note, rank=rank, suit=suit)
