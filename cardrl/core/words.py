"""A seat's position in words, and moves as a person types them."""

import itertools
import re
from collections.abc import Iterable

from cardrl.common.checks import brief
from cardrl.core.game import Game, View, Witness, player_name
from cardrl.core.scene import Card, Hand
from cardrl.errors import IllegalActionError

RECENT_EVENTS = 20
"""How many of the round's events a description tells, unless the view's last move has more."""

_FILLERS = {"the", "in", "at", "with", "slot", "s", "my", "own", "card", "player", "p"}
_LOOKING = ("look", "peek")
"""The story says "looks at" of every look, while most such moves are named "peek"."""
_MISLEADING = re.compile(
    r"\b(?:the|my|own|card)\W+\d"  # "the 2" is a card, and not a slot
    r"|(?:slot|\bmy|\bown)\D*\d+\D+\d"  # the first of two numbers is a player
    r"|(?:player|\sp)[ _]?\d+\D*$"  # and the last is a slot
)


def move_names(game: Game, view: View, actions: Iterable[int]) -> dict[int, str]:
    """What `actions` are called, for the seat whose view it is."""
    phase = view["phase"]
    seat = view["seat"]
    n = len(view["totals"])
    return {action: game.text.action_name(phase, seat, n, action) for action in actions}


def public_lines(game: Game, view: View, events: Iterable[View]) -> list[str]:
    """Events in plain words, without the cards that only some seat saw."""
    nobody = Witness(len(view["totals"]), view, view)
    options = game.options.parse(view["rules"])
    return [game.guide.tell(event, nobody, options) for event in events]


def describe(game: Game, view: View, names: dict[int, str]) -> str:
    """The rules, all that a public `view` shows, and the legal moves in `names`, if any."""
    guide = game.guide
    options = game.options.parse(view["rules"])
    scene = game.scene(view, None)
    n = len(view["totals"])
    cards = "; ".join(f"{card.label}: {meaning}" for card, meaning in guide.cards(options))
    discards = ", ".join(guide.SPELT.get(card, str(card)) for card in view["discards"][::-1])
    table = [
        *(_hand(game, view, seat, hand) for seat, hand in enumerate(scene.hands)),
        f"The discard pile, from the top: {discards or 'empty'}.",
        f"Cards in the draw pile: {view['deck_size']}.",
        *([f"The card in hand: {_card(game, scene.held)}."] if scene.held else []),
    ]
    events = view["history"][-max(RECENT_EVENTS, len(view["events"])) :]
    if view["phase"] == "over":
        stage = "The game is over."
        question = []
    else:
        stage = f"It is round {view['round']}. Turns left in it, at most: {view['turns_left']}."
        question = ["It is not your move."]
    if names:
        question = [guide.prompt(view), "Your legal moves:", *names.values()]
    paragraphs = [
        [f"You are {player_name(view['seat'])}, one of {n} players of {game.name.capitalize()}."],
        [*guide.rules(options), f"The cards are {cards}."],
        ["What happened last:", *public_lines(game, view, events)] if events else [],
        [stage, *table],
        question,
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _hand(game: Game, view: View, seat: int, hand: Hand) -> str:
    name = player_name(seat) + (" (you)" if seat == view["seat"] else "")
    heading = ", ".join(filter(None, (name, f"total {view['totals'][seat]}", hand.badge)))
    spots = sorted(itertools.chain(*hand.rows), key=lambda spot: spot.slot)
    cards = [f"slot {spot.slot}: {_card(game, spot.card)}" for spot in spots if spot.card]
    return f"{heading}. {'; '.join(cards) or 'No cards'}."


def _card(game: Game, card: Card) -> str:
    seen = f" (seen by {', '.join(player_name(int(seat)) for seat in card.note)})"
    return (card_name(game, card) or "unknown") + (seen if card.note else "")


def card_name(game: Game, card: Card) -> str:
    """As a person would say it, or empty for a card that is not known."""
    return game.guide.SPELT.get(card.label, card.rank or card.label).lower()


def spelt(game: Game, text: str) -> str:
    """With each card's short name, such as "KB", spelt out."""
    return re.sub("[A-Z]+", lambda name: game.guide.SPELT.get(name[0], name[0]), text)


def parse_move(typed: object, names: dict[int, str]) -> int:
    """The one action in `names` that `typed` means, or else an `IllegalActionError`."""
    meant = understood(typed, names) if isinstance(typed, str) else []
    if len(meant) == 1:
        return meant[0]
    trouble = "could mean more than one move" if meant else "is not a move you can make"
    choices = menu({action: names[action] for action in meant} or names)
    advice = f"Choose from:\n{choices}" if names else "The game is over."
    raise IllegalActionError(f"{brief(typed)} {trouble}. {advice}")


def understood(typed: str, names: dict[int, str]) -> list[int]:
    """The actions, of those in `names`, that `typed` could mean.

    The verb may be shortened, or left out where the numbers are enough: "p 1 3" and "1 3" both
    mean "peek at player_1's slot 3".
    """
    if _MISLEADING.search(typed.lower().strip()):
        return []
    first, *rest = re.findall(r"[a-z]+|-?\d+", typed.lower()) or [""]
    numbers = re.findall(r"-?\d+", typed)
    verb = (
        first if first.isalpha() and not re.match(r"\s*p(layer)?_?\d+\D+\d", typed.lower()) else ""
    )
    extra = {word for word in rest if word.isalpha()} - _FILLERS
    return [
        action
        for action, name in names.items()
        if (verb or numbers)
        and any(
            word.startswith(verb) for word in (_LOOKING if name.startswith(_LOOKING) else [name])
        )
        and re.findall(r"\d+", name) == numbers
        and extra <= set(name.split())
    ]


def menu(names: dict[int, str]) -> str:
    """The legal moves, with those that differ only in their slot on one entry."""
    entries = []
    for stem, group in itertools.groupby(names.values(), lambda name: name.rstrip("0123456789")):
        entries.append(stem + "/".join(name.removeprefix(stem) for name in group))
    return "\n".join(f"  {entry}" for entry in entries)
