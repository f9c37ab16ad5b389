"""Kaboo, explained to a person at the table."""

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
from cardrl.games.kaboo.text import action_name

SEATS_KNOW_THE_SAME = False
NEWS = {"call", "snap", "wrong_snap", "give", "swap"}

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
    "drawn": "to swap or discard the card",
    "taken": "to swap the card in",
    "peek_own": "to peek at a card",
    "peek_other": "to peek at a rival's card",
    "swap_target": "to choose a card to swap",
    "king_look": "to look at a rival's card",
    "swap_own": "to swap or not",
    "snap": "to snap or pass",
    "give": "to give a card",
}

_POWERS: dict[int, str] = {
    Phase.PEEK_OWN: "peek at one of your cards",
    Phase.PEEK_OTHER: "peek at a rival's card",
    Phase.SWAP_TARGET: "swap a card with a rival, unseen",
    Phase.KING_LOOK: "look at a rival's card, and swap if you like",
}
_PROMPTS = {
    "turn": "Draw a card,{take} or call if you think that your hand is lowest.",
    "last_turn": "Your last turn. Draw a card{or_take}.",
    "drawn": "Swap the {held} with one of your cards, or discard it{power}.",
    "taken": "Swap the {held} with one of your cards.",
    "peek_own": "Peek at one of your cards, or pass.",
    "peek_other": "Peek at a rival's card, or pass.",
    "swap_target": "Choose a rival's card to swap, unseen, or pass.",
    "king_look": "Look at a rival's card, which you may then swap, or pass.",
    "swap_own": "Choose your card to swap with the marked one, or pass.",
    "snap": "Snap a card that you know to match the {top}, or pass.",
    "give": "A good snap. Give one of your cards in its place.",
}
_SENTENCES = {
    "reshuffle": "The discards were shuffled into a new draw pile.",
    "deal": "{who} dealt, and turned up {a_card}.",
    "draw": "{who} drew {seen}.",
    "take": "{who} took the {card}.",
    "replace": "{who} swapped it with {place}, and discarded {a_card}.",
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
_PILES_AND_KEYS: dict[int, tuple[Place | None, str]] = {
    DRAW: (DRAW_PILE, "d"),
    TAKE: (DISCARD_PILE, "t"),
    CALL: (None, "c"),
    PASS: (None, "s"),
}
_PASSING = {"drawn": (DISCARD_PILE, "x"), "snap": (None, " ")}


def rules(options: KabooOptions) -> list[str]:
    snapping = (
        f"After a discard, anyone may snap a card of the same {options.snap_match} off the table. "
        f"For a rival's card, give one of yours. A wrong snap costs you {_penalty(options)}, "
        f"so you cannot snap with more than {SLOTS - options.snap_penalty} cards. "
        "Only the quickest right snap counts, and who is quickest is drawn by lot."
    )
    get = "take the discard or draw" if options.take_discard else "draw"
    return [
        f"Keep your face-down hand low. You are dealt {options.hand_size} cards and see "
        f"{options.peeks or 'none'} of them, and must remember all that you see. "
        f"{game_end(options)}",
        f"On your turn, {get}, and swap that card with one of yours. "
        "Or discard a drawn card, and use its power.",
        *([snapping] if options.snapping else []),
        "Or call: everyone else has one more turn, and nobody can touch your cards. You take "
        f"{options.call_bonus} off if your hand is strictly the lowest, "
        f"and otherwise, even on a tie, add {options.call_penalty}. If nobody calls, the round "
        f"ends after turn {options.turn_limit} of each player.",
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
    power = _usable_power(view) if held in NAMES else None
    may_take = view["rules"]["take_discard"]
    return _PROMPTS["last_turn" if is_last else view["phase"]].format(
        held=SPELT.get(held, held),
        top=SPELT.get(top, top),
        power=f" to {power}" if power else "",
        take=" take the discard," if may_take else "",
        or_take=", or take the discard" if may_take else "",
    )


def _usable_power(view: View) -> str | None:
    """The drawn card's power, unless it needs a rival's card and none may be touched."""
    power = POWERS[NAMES.index(view["held"])]
    untouchable = view["seat"], view["caller"]
    has_target = any(any(hand) for s, hand in enumerate(view["hands"]) if s not in untouchable)
    return _POWERS.get(power) if has_target or power == Phase.PEEK_OWN else None


def aim(view: View, action: int) -> ActionButton:
    n = len(view["totals"])
    name = action_name(view["phase"], view["seat"], n, action)
    if action == PASS and view["phase"] in _PASSING:
        return ActionButton(name, name.capitalize(), *_PASSING[view["phase"]])
    if action < POINT:
        return ActionButton(name, name.capitalize(), *_PILES_AND_KEYS[action])
    k, slot = divmod(action - POINT, SLOTS)
    return ActionButton(name, name.split()[0].capitalize(), place_of((view["seat"] + k) % n, slot))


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
    own = {event["event"] for event in events if event["seat"] == witness.seat}
    unanswered = own.isdisjoint({"snap", "wrong_snap"})
    if sealed is not None and sealed >= POINT and "snap" in last_by and unanswered:
        lines.append(
            f"{player_name(last_by['snap'])} got there first, so {you}'s snap was too late."
        )
    count = sum(card is not None for card in table["hands"][witness.seat])
    if "wrong_snap" in own and count > SLOTS - options.snap_penalty:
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
