"""Kaboo, explained to a person at the table."""

from cardrl.core.game import View, player_name
from cardrl.core.guide import DISCARD_PILE, DRAW_PILE, IN_HAND, Aim, Place, place_of
from cardrl.core.scene import Card
from cardrl.games.kaboo.options import KabooOptions
from cardrl.games.kaboo.scene import face
from cardrl.games.kaboo.state import (
    CALL,
    DRAW,
    NAMES,
    PASS,
    POINT,
    POWERS,
    SLOTS,
    TAKE,
    Phase,
)

SEATS_KNOW_THE_SAME = False

_SPELT = {"KR": "red king", "KB": "black king", "JOKER": "joker"}
_POWERS: dict[int, str] = {
    Phase.PEEK_OWN: "look at one of your cards",
    Phase.PEEK_OTHER: "look at a rival's card",
    Phase.SWAP_TARGET: "swap a card with a rival, unseen",
    Phase.KING_LOOK: "look at a rival's card, and swap if you like",
}
_PROMPTS = {
    "turn": "Draw a card,{take} or call if you think that your hand is lowest.",
    "last_turn": "Your last turn. Draw a card{or_take}.",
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
    end = f"round {options.rounds}" if options.rounds else f"a total reaches {options.target}"
    tie = "" if options.rounds else " A tie for lowest is played off."
    get = "take the discard or draw" if options.take_discard else "draw"
    return [
        "Keep your face-down hand low. You see two of your cards at the deal, and must remember "
        f"them. After {end}, the lowest total wins.{tie}",
        f"On your turn, {get}, and swap that card with one of yours. "
        "Or discard a drawn card, and use its power.",
        *([snapping] if options.snapping else []),
        "Or call: everyone else has one more turn, and nobody can touch your cards. You take "
        f"{options.call_bonus} off if your hand is strictly the lowest, "
        f"and otherwise add {options.call_penalty}.",
    ]


def cards(options: KabooOptions) -> list[tuple[Card, str]]:
    described = []
    for name, points, power in zip(NAMES, options.card_points, POWERS.tolist(), strict=True):
        parts = _SPELT.get(name), f"worth {points}", _POWERS.get(power)
        described.append((face(name), ", ".join(filter(None, parts))))
    return described


def prompt(view: View) -> str:
    is_last = view["phase"] == "turn" and view["caller"] is not None
    held, top = view["held"], (view["discards"] or [""])[-1]
    power = _POWERS.get(POWERS[NAMES.index(held)]) if held in NAMES else None
    may_take = view["rules"]["take_discard"]
    return _PROMPTS["last_turn" if is_last else view["phase"]].format(
        held=_SPELT.get(held, held),
        top=_SPELT.get(top, top),
        power=f" to {power}" if power else "",
        take=" take the discard," if may_take else "",
        or_take=", or take the discard" if may_take else "",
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
    points = dict(zip(NAMES, options.card_points, strict=True))
    hands = [sum(points[card] for card in hand if card) for hand in reveal["hands"]]
    hand = hands.pop(caller)
    called = f"{player_name(caller)} called with {hand}"
    if hand < min(hands):
        return [f"{called}, the lowest hand, and takes {options.call_bonus} off."]
    return [f"{called}, which is not strictly the lowest hand, and adds {options.call_penalty}."]
