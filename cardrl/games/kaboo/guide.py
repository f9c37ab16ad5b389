"""Kaboo, explained to a person at the table."""

from cardrl.games.game import View, player_name
from cardrl.games.guide import DISCARD_PILE, DRAW_PILE, IN_HAND, Aim, Place, place_of
from cardrl.games.kaboo.scene import face
from cardrl.games.kaboo.state import (
    CALL,
    CALL_STAKE,
    DRAW,
    NAMES,
    PASS,
    POINT,
    POINTS,
    POWERS,
    SLOTS,
    TAKE,
    KabooOptions,
    Phase,
)
from cardrl.games.scene import Card

SEATS_KNOW_THE_SAME = False

_SPELT = {"KR": "red king", "KB": "black king", "JOKER": "joker"}
_POWERS: dict[int, str] = {
    Phase.PEEK_OWN: "look at one of your cards",
    Phase.PEEK_OTHER: "look at a rival's card",
    Phase.SWAP_TARGET: "swap a card with a rival, unseen",
    Phase.KING_LOOK: "look at a rival's card, and swap if you like",
}
_PROMPTS = {
    "turn": "Draw a card, take the discard, or call if you think that your hand is lowest.",
    "drawn": "Swap the {held} with one of your cards, or discard it{power}.",
    "taken": "Swap the {held} with one of your cards.",
    "peek_own": "Look at one of your cards, or pass.",
    "peek_other": "Look at a rival's card, or pass.",
    "swap_target": "Choose a rival's card to swap, unseen, or pass.",
    "king_look": "Look at a rival's card, which you may then swap, or pass.",
    "swap_own": "Choose your card to swap with the marked one, or pass.",
    "snap": "Snap a card that you know to match the {top}, or pass.",
    "give": "A good snap. Give one of your cards in its place.",
}
_LAST_TURN = "Your last turn. Draw a card, or take the discard."
_BEFORE_POINTING = {
    DRAW: Aim("Draw", DRAW_PILE),
    TAKE: Aim("Take the discard", DISCARD_PILE),
    CALL: Aim("Call"),
    PASS: Aim("Pass"),
}


def rules(options: KabooOptions) -> list[str]:
    penalty = "a card" if options.snap_penalty == 1 else f"{options.snap_penalty} cards"
    snapping = (
        f"After a discard, anyone may snap a card of the same {options.snap_match} off the table. "
        f"For a rival's card, give one of yours. A wrong snap costs you {penalty}."
    )
    return [
        "Keep your face-down hand low. You see two of your cards at the deal, and must remember "
        f"them. After round {options.rounds}, the lowest total wins.",
        "On your turn, take the discard or draw, and swap that card with one of yours. "
        "Or discard a drawn card, and use its power.",
        *([snapping] if options.snapping else []),
        "Or call: everyone else has one more turn, and nobody can touch your cards. You take "
        f"{CALL_STAKE} off if your hand is strictly the lowest, and otherwise add {CALL_STAKE}.",
    ]


def cards(options: KabooOptions) -> list[tuple[Card, str]]:
    described = []
    for name, points, power in zip(NAMES, POINTS[options.scoring], POWERS.tolist(), strict=True):
        parts = _SPELT.get(name), f"worth {points}", _POWERS.get(power)
        described.append((face(name), ", ".join(filter(None, parts))))
    return described


def prompt(view: View) -> str:
    if view["phase"] == "turn" and view["caller"] is not None:
        return _LAST_TURN
    held, top = view["held"], (view["discards"] or [""])[-1]
    power = _POWERS.get(POWERS[NAMES.index(held)]) if held in NAMES else None
    return _PROMPTS[view["phase"]].format(
        held=_SPELT.get(held, held), top=_SPELT.get(top, top), power=f" to {power}" if power else ""
    )


def aim(view: View, action: int) -> Aim:
    if action == PASS and view["phase"] == "drawn":
        return Aim("Discard it", DISCARD_PILE)
    if action < POINT:
        return _BEFORE_POINTING[action]
    k, slot = divmod(action - POINT, SLOTS)
    return Aim("This card", place_of((view["seat"] + k) % len(view["totals"]), slot))


def flights(events: list[View]) -> list[tuple[Place, Place]]:
    paths = []
    for event in events:
        place, other = (place_of(*event[key]) if event[key] else "" for key in ("place", "other"))
        paths += {
            "draw": [(DRAW_PILE, IN_HAND)],
            "take": [(DISCARD_PILE, IN_HAND)],
            "replace": [(IN_HAND, place), (place, DISCARD_PILE)],
            "discard": [(IN_HAND, DISCARD_PILE)],
            "look": [(place, place)],
            "swap": [(place, other), (other, place)],
            "snap": [(place, DISCARD_PILE)],
            "wrong_snap": [(place, place)],
            "give": [(place, other)],
        }.get(event["event"], [])
    return paths


def settlement(reveal: View, options: KabooOptions) -> list[str]:
    if (caller := reveal["caller"]) is None:
        return []
    points = dict(zip(NAMES, POINTS[options.scoring], strict=True))
    hand = sum(points[card] for card in reveal["hands"][caller] if card)
    stake = reveal["round_scores"][-1][caller] - hand
    called = f"{player_name(caller)} called with {hand}"
    if stake < 0:
        return [f"{called}, the lowest hand, and takes {-stake} off."]
    return [f"{called}, which is not strictly the lowest hand, and adds {stake}."]
