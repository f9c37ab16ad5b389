"""Reading a view that a user gave, and arranging the parts of a table that all games have."""

import copy
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from cardrl.common.checks import brief, check_int, check_keys, one_of, sequence
from cardrl.core.game import Game, RawEvent, View, card_kind
from cardrl.core.layout import FAR
from cardrl.core.options import Options
from cardrl.engine.jit import Record
from cardrl.engine.state import (
    LOG_SIZE,
    MAX_ROUNDS,
    NO_CARD,
    NOBODY,
    UNTOLD,
)
from cardrl.errors import CardrlError

MOST_POINTS = FAR // 2
_MAY_BE_NONE = ("held", "caller", "target", "ender")
"""For any other key, `None` means the same as leaving it out."""
_SPELLINGS = {"?": "hidden", "jkr": "JOKER"}
_NUMBER = re.compile(r"\s*([-\u2212\u2013]?)(\d{1,9})(?:\.0*)?\s*")
_DEPTH = 5
"""Of the deepest value in a view."""


def tidied(value: Any, depth: int = _DEPTH) -> Any:
    """A copy with whole numbers as `int`, from such as `12.0` or text with a Unicode minus."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict) and depth:
        return {key: tidied(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple) and depth:
        return [tidied(item, depth - 1) for item in value]
    if isinstance(value, str) and (number := _NUMBER.fullmatch(value)):
        return -int(number[2]) if number[1] else int(number[2])
    return int(value) if isinstance(value, float) and value.is_integer() else value


def seat_number(seat: Any) -> Any:
    """The number in a name such as `"player_1"`. Anything else is left as it is."""
    named = isinstance(seat, str) and re.fullmatch(r"player[_ ]?(\d)", seat.strip().lower())
    return int(named[1]) if named else seat


def require(condition: object, fault: str) -> None:
    if not condition:
        raise CardrlError(f"this view is impossible: {fault}")


class ViewParser:
    """A view, checked key by key. `assuming` fills in what it leaves out."""

    def __init__(self, game: Game, options: Options, view: View) -> None:
        self.game = game
        self.options = options
        self._view = view
        self._spellings = {word: card for card, word in game.guide.SPELT.items()} | _SPELLINGS
        self.num_players = options.num_players
        self.round_scores = [
            self._points("each of round_scores", scores)
            for scores in sequence("round_scores", self.get("round_scores", []))
        ]
        self.totals = [sum(s[seat] for s in self.round_scores) for seat in range(self.num_players)]
        self.totals = list(self._points("totals", self.get("totals", self.totals)))
        listed = sequence("discards", self.get("discards", []))
        self.discards = [self.card("discards", card) for card in listed]
        self.latest = self._events("events")
        self.history = self._events("history") or self.latest
        if options.memory_mode == "none":  # Both reach back to the seat's last decision.
            self.latest = self.latest or self.history[-LOG_SIZE:]
        require(
            len(self.latest) <= LOG_SIZE
            and self.history[len(self.history) - len(self.latest) :] == self.latest,
            "events are not the latest of history. Mend them, or leave both out",
        )
        self.now = 1 + len(self.history)
        """The number of the next event. Number 0 stands for all that the history leaves out."""
        self.events = game.text.decode(self.history)

    def assuming(self, guesses: View) -> Self:
        """The position with these values for keys that the view leaves out."""
        filled = copy.copy(self)
        filled._view = self._view | guesses
        filled._settle()
        return filled

    def _settle(self) -> None:
        self.seat, self.over = self.seat_at("seat", 0), self.phase("turn") == "over"
        rounds = len(self.round_scores) + (not self.over)
        most = self.options.rounds
        later = any(self.get(key, None) is not None for key in ("last_round", "last_ender"))
        later |= any(self.totals) and most != 1
        usual = rounds if self.round_scores else (most or 1) if self.over else 1 + later
        self.round = check_int("round", self.get("round", usual), 1, most or MAX_ROUNDS)
        require(
            not self.round_scores or self.round == rounds,
            f"round_scores has {len(self.round_scores)} rounds, so it is not round {self.round}",
        )

    def choices(self, key: str, guesses: Iterable[Any]) -> list[Any]:
        """The view's own value for `key`, or else the `guesses`."""
        is_given = key in self._view and (self._view[key] is not None or key in _MAY_BE_NONE)
        return [self._view[key]] if is_given else list(guesses)

    def seats_from(self, first: object) -> list[int]:
        """Every seat, clockwise from `first`."""
        start = self.as_seat("seat", first)
        return [(start + steps) % self.num_players for steps in range(self.num_players)]

    def held_cards(self, *others: str) -> list[Any]:
        """Guesses for `held`. A visible card is one only if the events or `unseen` can tell it."""
        cards = list(self.game.cards) if self.get("unseen", None) is not None else []
        if self.events and self.events[-1]["event"] in ("draw", "take"):
            told = self.events[-1]["card"]
            return [*([*cards, *others] if told is None else [told]), None]
        return [None, *others, *cards]

    def get(self, key: str, default: Any) -> Any:
        return default if self._view.get(key) is None else self._view[key]

    def phase(self, default: str) -> str:
        return one_of("phase", self.get("phase", default), self.game.phases)

    def seat_at(self, key: str, default: int) -> int:
        return default if self.get(key, None) is None else self.as_seat(key, self._view[key])

    def as_seat(self, name: str, seat: object) -> int:
        return check_int(name, seat_number(seat), 0, self.num_players - 1)

    def card(self, name: str, card: object, **others: int) -> int:
        """The kind of a card, or what `others` gives for a word such as `"hidden"`."""
        if isinstance(card, str):
            card = self._spellings.get(" ".join(card.lower().split()), card)
        return card_kind(name, card, self.game.cards, **others)

    def by_seat(self, name: str, value: object) -> list[Any]:
        entries = sequence(name, value)
        if len(entries) != self.num_players:
            raise CardrlError(
                f"{name} needs one entry for each of {self.num_players} seats, not {len(entries)}"
            )
        return entries

    def arrange(self, table: Record) -> None:
        """Write the standing and the log's marks."""
        n = self.num_players
        totals = self.totals
        table["round"] = self.round
        table["rounds_scored"] = self.round - (not self.over)
        table["totals"][:n] = totals
        table["last_round"] = UNTOLD
        table["scores"][:n] = self.round_scores[-1] if self.round_scores else 0
        table["num_events"] = self.now
        table["move_start"] = self.now - len(self.latest)
        table["round_start"] = bool(self.events) and self.events[0]["event"] == "deal"
        table["over"] = self.over
        if self.over:
            table["shares"][:n] = [(t == min(totals)) / totals.count(min(totals)) for t in totals]

    def arrange_piles(self, table: Record, phase: str, visible: Iterable[int]) -> None:
        """Write the discards, if the deck has them beside the other `visible` kinds of card."""
        require(self.discards or phase == "taken", "discards must list at least the top card")
        counts = Counter([*self.discards, *visible])
        for kind, copies in enumerate(self.options.copies.tolist()):
            require(
                counts[kind] <= copies,
                f"it shows the card {self.game.cards[kind]!r} {counts[kind]} times, "
                f"but the deck has only {copies}",
            )
        table["num_discards"] = len(self.discards)
        table["discards"][: len(self.discards)] = self.discards
        table["piled"] = [self.discards.count(kind) for kind in range(len(self.game.cards))]

    def require_enough_cards(self, on_table: int) -> None:
        total = on_table + len(self.discards)
        size = int(self.options.copies.sum())
        require(total <= size, f"it has {total} cards, but the deck has only {size}")

    def arrange_clock(self, table: Record, closing: int | None, in_turn: bool, guess: int) -> None:
        """`closing` is the turns left, if a seat has ended or called; `guess`, the turns played."""
        limit = self.options.turn_limit * self.num_players
        most = limit - in_turn if closing is None else limit + self.num_players - 1 - closing
        if closing is None and (left := self.get("turns_left", None)) is not None:
            guess = limit - check_int("turns_left", left, int(in_turn), limit)
        turns = check_int("turns_played", self.get("turns_played", min(guess, most)), 0, most)
        table["turns"] = turns
        table["last_turn"] = limit if closing is None else turns + closing

    def has_reached(self, target: int) -> bool:
        """Whether the game is played to `target`, and a total stood at it after any round."""
        if self.options.rounds or (self.round == 1 and not self.over):
            return False
        totals = self.totals
        highest = max(self.totals)
        for scores in reversed(self.round_scores[1:]):
            totals = [total - score for total, score in zip(totals, scores, strict=True)]
            highest = max(highest, *totals)
        require(
            highest < target or self.over or self.totals.count(min(self.totals)) > 1,
            f"a total has reached the target of {target} and one seat is lowest, "
            "so the game is over",
        )
        return highest >= target

    def _points(self, name: str, value: object) -> tuple[int, ...]:
        entries = self.by_seat(name, value)
        return tuple(
            check_int(f"each of {name}", each, -MOST_POINTS, MOST_POINTS) for each in entries
        )

    def _events(self, key: str) -> list[RawEvent]:
        return [self._event(key, event) for event in sequence(key, self.get(key, []))]

    def _event(self, key: str, given: object) -> RawEvent:
        positions = self.game.positions
        event = check_keys(f"key in {key}", given, ("event", "seat", "card", *positions.PLACE_KEYS))
        kind = one_of(f"event in {key}:", event.get("event"), positions.EVENTS)
        seat = event.get("seat")
        card = event.get("card")
        seat = NOBODY if seat is None else self.as_seat(f"each seat in {key}", seat)
        card = NO_CARD if card is None else self.card(key, card)
        raw = (positions.EVENTS.index(kind), seat, *positions.places(self, event), card)
        try:
            self.game.text.tell(self.game.text.decode([raw])[0], None)
        except KeyError as error:
            raise CardrlError(f"the event {brief(given)} in {key} needs {error}") from None
        return raw
