"""Set-up positions: stacked decks, starting totals and the dealer."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cardrl.common.checks import brief, check_int, check_keys, sequence
from cardrl.core.game import Game, card_kind
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.engine.kernels import Kernels
from cardrl.engine.state import MAX_POINTS, MAX_ROUNDS
from cardrl.errors import CardrlError


@dataclass(frozen=True)
class Setup:
    decks: tuple[tuple[int, ...], ...] = ()
    """For each of the first rounds, the kinds of card on top of the deck."""
    totals: tuple[int, ...] | None = None
    dealer: int | None = None

    @classmethod
    def parse(cls, game: Game, options: Options, setup: object) -> Self:
        num_players = options.num_players
        given = check_keys("set-up key", setup, game.setup_keys)
        given = {key: value for key, value in given.items() if value is not None}
        decks = sequence("decks", given.get("decks", []))
        if len(decks) > MAX_ROUNDS:
            raise CardrlError(f"decks may list at most {MAX_ROUNDS:,} rounds, not {len(decks):,}")
        return cls(
            tuple(_deck(game, options, f"decks[{i}]", cards) for i, cards in enumerate(decks)),
            _totals(num_players, given["totals"]) if "totals" in given else None,
            check_int("dealer", given["dealer"], 0, num_players - 1) if "dealer" in given else None,
        )

    def arrange(self, kernels: Kernels, records: Array) -> None:
        """Change the game that has just begun in `records`, an array of one table."""
        if self.totals is not None:
            records["totals"][0, : len(self.totals)] = self.totals
        if self.dealer is not None:
            records["first_dealer"] = self.dealer
        if self.decks or self.dealer is not None:
            kernels.stack(records, np.array(self.decks[0] if self.decks else (), np.int8))

    def stack_next_round(self, kernels: Kernels, records: Array) -> None:
        """Call it when a round has just been scored."""
        if self.decks and not records["over"][0] and records["round"][0] <= len(self.decks):
            kernels.stack(records, np.array(self.decks[records["round"][0] - 1], np.int8))

    def as_options(self, game: Game) -> dict[str, Any]:
        options = {
            "decks": [[game.cards[kind] for kind in deck] for deck in self.decks] or None,
            "totals": list(self.totals) if self.totals else None,
            "dealer": self.dealer,
        }
        return {key: value for key, value in options.items() if value is not None}


NO_SETUP = Setup()


def setup_for_reset(game: Game, options: Options, setup: object) -> Setup:
    if setup is None:
        return NO_SETUP
    if isinstance(setup, Mapping):  # PettingZoo's `api_test` passes `{"options": 1}`.
        setup = {key: value for key, value in setup.items() if key != "options" or value != 1}
    return Setup.parse(game, options, setup)


def _deck(game: Game, options: Options, name: str, cards: object) -> tuple[int, ...]:
    copies = options.copies
    listed = sequence(name, cards)
    size = int(copies.sum())
    if len(listed) > size:
        raise CardrlError(f"{name} lists {len(listed):,} cards, but the deck has only {size}")
    deck = tuple(card_kind(name, card, game.cards) for card in listed)
    for kind, count in Counter(deck).items():
        if count > copies[kind]:
            raise CardrlError(
                f"{name} lists the card {game.cards[kind]!r} {count} times, "
                f"but the deck has only {copies[kind]}"
            )
    return deck


def _totals(num_players: int, totals: object) -> tuple[int, ...]:
    listed = sequence("totals", totals)
    if len(listed) != num_players:
        raise CardrlError(
            f"totals needs one entry for each of {num_players} seats: {brief(listed)}"
        )
    return tuple(check_int("each of totals", total, -MAX_POINTS, MAX_POINTS) for total in listed)
