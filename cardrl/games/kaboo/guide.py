"""Kaboo, explained to a person at the table."""

from cardrl.core.game import View, Witness, player_name
from cardrl.core.guide import (
    DISCARD_PILE,
    DRAW_PILE,
    IN_HAND,
    ActionButton,
    Place,
    place_of,
    with_article,
)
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

SPELT = {
    "A": "ace",
    "J": "jack",
    "Q": "queen",
    "KR": "red king",
    "KB": "black king",
    "JOKER": "joker",
}
TASKS = {
    "turn": "",
    "drawn": "to keep or discard the card",
    "taken": "to swap the card in",
    "peek_own": "to look at a card",
    "peek_other": "to look at a rival's card",
    "swap_target": "to pick a card to swap",
    "king_look": "to look at a rival's card",
    "swap_own": "to swap or not",
    "snap": "to snap or pass",
    "give": "to give a card",
}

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
    "peek_own": "Look at one of your cards, or skip it.",
    "peek_other": "Look at a rival's card, or skip it.",
    "swap_target": "Choose a rival's card to swap, unseen, or skip it.",
    "king_look": "Look at a rival's card, which you may then swap, or skip it.",
    "swap_own": "Choose your card to swap with the marked one, or skip it.",
    "snap": "Snap a card that you know to match the {top}, or pass.",
    "give": "A good snap. Give one of your cards in its place.",
}
_SENTENCES = {
    "reshuffle": "The discards were shuffled into a new draw pile.",
    "deal": "{who} dealt, and turned up {a_card}.",
    "draw": "{who} drew {seen}.",
    "take": "{who} took the {card}.",
    "replace": "{who} put it in {place}, and discarded {a_card}.",
    "discard": "{who} discarded the {card}.",
    "look": "{who} looked at {seen} in {place}.",
    "target": "{who} chose {place}.",
    "swap": "{who} swapped {place} with {other}.",
    "snap": "{who} snapped the {card} in {place}.",
    "wrong_snap": "{who} wrongly snapped the {card} in {place}, and drew {penalty}.",
    "give": "{who} moved the card in {place} to {other}.",
    "call": "{who} called: everyone else has one more turn.",
    "skip": "{who} had no cards, and missed the turn.",
    "turn_limit": "The turn limit was reached.",
    "reveal": "The cards were turned up.",
}
_BEFORE_POINTING = {
    DRAW: ActionButton("Draw", DRAW_PILE, "d"),
    TAKE: ActionButton("Take the discard", DISCARD_PILE, "t"),
    CALL: ActionButton("Call", key="c"),
}
_PASSING = {
    "drawn": ActionButton("Discard it", DISCARD_PILE, "x"),
    "snap": ActionButton("Pass", key=" "),
}


def rules(options: KabooOptions) -> list[str]:
    snapping = (
        f"After a discard, anyone may snap a card of the same {options.snap_match} off the table. "
        f"For a rival's card, give one of yours. A wrong snap costs you {_penalty(options)}, "
        f"so you cannot snap with more than {SLOTS - options.snap_penalty} cards. "
        "Only the quickest right snap counts, and who is quickest is drawn by lot."
    )
    end = f"round {options.rounds}" if options.rounds else f"a total reaches {options.target}"
    tie = "" if options.rounds else " A tie for lowest is played off."
    get = "take the discard or draw" if options.take_discard else "draw"
    return [
        f"Keep your face-down hand low. You are dealt {options.hand_size} cards and see "
        f"{options.peeks or 'none'} of them, and must remember all that you see. "
        f"After {end}, the lowest total wins.{tie}",
        f"On your turn, {get}, and swap that card with one of yours. "
        "Or discard a drawn card, and use its power.",
        *([snapping] if options.snapping else []),
        "Or call: everyone else has one more turn, and nobody can touch your cards. You take "
        f"{options.call_bonus} off if your hand is strictly the lowest, "
        f"and otherwise add {options.call_penalty}. If nobody calls, the round ends after "
        f"turn {options.turn_limit} of each player.",
    ]


def _penalty(options: KabooOptions) -> str:
    return (
        "1 penalty card" if options.snap_penalty == 1 else f"{options.snap_penalty} penalty cards"
    )


def cards(options: KabooOptions) -> list[tuple[Card, str]]:
    described = []
    kinds = zip(NAMES, options.card_points, POWERS.tolist(), options.copies, strict=True)
    for name, points, power, copies in kinds:
        parts = SPELT.get(name), f"worth {points}", _POWERS.get(power)
        count = f" ({copies} in the deck)" if options.deck else ""
        described += [(face(name), ", ".join(filter(None, parts)) + count)] if copies else []
    return described


def chooser(view: View) -> int | None:
    if view["phase"] == "snap":
        return None
    return int(view["events"][-1]["seat"] if view["phase"] == "give" else view["turn"])


def prompt(view: View) -> str:
    is_last = view["phase"] == "turn" and view["caller"] is not None
    held = view["held"]
    top = (view["discards"] or [""])[-1]
    power = _POWERS.get(POWERS[NAMES.index(held)]) if held in NAMES else None
    may_take = view["rules"]["take_discard"]
    return _PROMPTS["last_turn" if is_last else view["phase"]].format(
        held=SPELT.get(held, held),
        top=SPELT.get(top, top),
        power=f" to {power}" if power else "",
        take=" take the discard," if may_take else "",
        or_take=", or take the discard" if may_take else "",
    )


def aim(view: View, action: int) -> ActionButton:
    if action == PASS:
        return _PASSING.get(view["phase"], ActionButton("Skip it", key="s"))
    if action < POINT:
        return _BEFORE_POINTING[action]
    k, slot = divmod(action - POINT, SLOTS)
    return ActionButton("This card", place_of((view["seat"] + k) % len(view["totals"]), slot))


def card_moves(events: list[View]) -> list[tuple[Place, Place]]:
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


def tell(event: View, witness: Witness, options: KabooOptions) -> str:
    kind = event["event"]
    seat = event["seat"]
    card = SPELT.get(event["card"], event["card"])
    seen = "card"
    if kind == "draw" and witness.seat in (None, seat):
        seen = witness.after["held"]
    elif kind == "look" and witness.seat in (None, seat):
        seen = witness.before["hands"][event["place"][0]][event["place"][1]]
    sentence = _SENTENCES[kind].format(
        who=player_name(seat),
        card=card,
        a_card=with_article(card),
        seen=with_article(SPELT.get(seen, seen)),
        penalty=_penalty(options),
        **{key: _where(seat, *event[key]) for key in ("place", "other") if event[key]},
    )
    if kind == "reveal" and witness.after["phase"] == "over":
        return " ".join([sentence, *settlement(witness.after, options, "took", "added")])
    return sentence


def _where(speaker: int, owner: int, slot: int) -> str:
    return f"slot {slot}" if owner == speaker else f"{player_name(owner)}'s slot {slot}"


def notices(
    events: list[View], witness: Witness, options: KabooOptions, sealed: int | None
) -> list[str]:
    assert witness.seat is not None
    lines = []
    you = player_name(witness.seat)
    table = witness.after
    last_by = {event["event"]: event["seat"] for event in events}
    unanswered = all(e["seat"] != witness.seat for e in events if "snap" in e["event"])
    if sealed is not None and sealed >= POINT and "snap" in last_by and unanswered:
        lines.append(
            f"{player_name(last_by['snap'])} got there first, so {you}'s snap was too late."
        )
    count = sum(card is not None for card in table["hands"][witness.seat])
    is_full = count > SLOTS - options.snap_penalty and table["caller"] != witness.seat
    if is_full and last_by.keys() & {"replace", "discard", "wrong_snap"} and options.snapping:
        lines.append(f"With {count} cards, {you} cannot snap: there is no room for a penalty.")
    return lines


def settlement(
    reveal: View, options: KabooOptions, takes: str = "takes", adds: str = "adds"
) -> list[str]:
    if (caller := reveal["caller"]) is None:
        return []
    points = dict(zip(NAMES, options.card_points, strict=True))
    hands = [sum(points[card] for card in hand if card) for hand in reveal["hands"]]
    hand = hands.pop(caller)
    called = f"{player_name(caller)} called with {hand}"
    if hand < min(hands):
        return [f"{called}, the lowest hand, and {takes} {options.call_bonus} off."]
    return [f"{called}, which is not strictly the lowest hand, and {adds} {options.call_penalty}."]
