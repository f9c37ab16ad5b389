"""Kaboo's options: the house rules, and what a seat is shown and asked."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from cardrl.common.checks import brief, check_int, one_of
from cardrl.common.settings import setting
from cardrl.core.game import card_kind
from cardrl.core.layout import CARD_UNIT, Layout
from cardrl.core.options import TARGET, Options
from cardrl.engine.jit import Array, Record
from cardrl.engine.state import KINDS, MAX_POINTS, MAX_ROUNDS, MAX_TURN_LIMIT
from cardrl.errors import CardrlError
from cardrl.games.kaboo.state import (
    CALL_STAKE,
    COPIES,
    HIGHEST_POINTS,
    LOWEST_POINTS,
    MAX_PLAYERS,
    MAX_STAKE,
    NAMES,
    NEVER,
    POINT,
    POINTS,
    RANKS,
    SLOTS,
    Phase,
)

BLIND_SNAPS, ENOUGH_SNAPS = 0.5, 4
"""An agent that makes so many wrong snaps a round, and so many in all, must be guessing."""


def _preset(turn_limit: int, cards: str) -> dict[str, Any]:
    sizes = {"hand_size": 2, "peeks": 1, "deck": {n: cards.split().count(n) for n in NAMES}}
    return sizes | {"rounds": 1, "turn_limit": turn_limit, "snapping": False, "reward": "score"}


class ByCard(tuple[tuple[str, int], ...]):
    """The items of `points` or `deck`, in the deck's order. Unlike a dict, they can be hashed."""

    __slots__ = ()


def _by_card(name: str, value: object, lowest: int, highest: Sequence[int]) -> ByCard:
    if isinstance(value, ByCard):
        return value
    if not isinstance(value, Mapping):
        raise CardrlError(
            f'{name} must be a table such as {{"JOKER": 0}}, or {name}.JOKER=0 in a command or '
            f"a config, not {brief(value)}"
        )
    by_kind: dict[int, int] = {}
    for card, number in value.items():
        if (kind := card_kind(name, card, NAMES)) in by_kind:
            raise CardrlError(f"{name}.{NAMES[kind]} is given twice")
        by_kind[kind] = check_int(f"{name}.{NAMES[kind]}", number, lowest, highest[kind])
    return ByCard((NAMES[kind], by_kind[kind]) for kind in sorted(by_kind))


@dataclass(frozen=True)
class KabooOptions(Options):
    SHORTCUTS = ("reward", "snap_prompts", "memory")
    SIZES = MappingProxyType({"hand_size": 4, "peeks": 2, "deck": (), "preset": None})
    PRESETS = MappingProxyType(
        {"mini": _preset(1, "A A 7 7 9 J KB"), "small": _preset(2, "A A 7 7 J J")}
    )

    num_players: int = setting(2, "Seats at the table", between=(2, MAX_PLAYERS))
    rounds: int | None = setting(
        4, "Rounds in a game; `None` plays to the target", between=(1, MAX_ROUNDS), optional=True
    )
    turn_limit: int = setting(
        30, "Turns per seat before a round is scored as it lies", between=(1, MAX_TURN_LIMIT)
    )
    scoring: str = setting(
        "uk", "Card points. In `tens`, J, Q and KB are 10, and KR is -1", choices=tuple(POINTS)
    )
    snapping: bool = setting(True, "Whether cards can be snapped")
    snap_penalty: int = setting(2, "Cards drawn for a wrong snap", between=(1, 2))
    snap_match: str = setting(
        "rank", "What a snapped card must share with the top discard", choices=("rank", "points")
    )
    snap_prompts: str = setting(
        "all",
        "`known` asks only seats that know of a match, and offers only those cards",
        choices=("all", "known"),
    )
    memory: str = setting(
        "tracked",
        "`tracked` remembers cards for a seat; `none` shows each look once",
        choices=("tracked", "none"),
    )
    target: int = setting(
        TARGET,
        "The total that ends the game. Given alone, it sets `rounds` to `None`",
        between=(1, MAX_POINTS),
    )
    points: ByCard = setting(
        {},
        f"Cards with the points, {LOWEST_POINTS} to {HIGHEST_POINTS}, that replace `scoring`'s, "
        'such as `{"JOKER": 0}`',
        check=partial(_by_card, lowest=LOWEST_POINTS, highest=[HIGHEST_POINTS] * KINDS),
    )
    call_bonus: int = setting(
        CALL_STAKE, "What a caller who is strictly lowest takes off", between=(0, MAX_STAKE)
    )
    call_penalty: int = setting(
        CALL_STAKE, "What a caller who is not strictly lowest adds", between=(0, MAX_STAKE)
    )
    take_discard: bool = setting(True, "Whether the top discard can be taken")
    hand_size: int = setting(4, "Cards dealt to each seat, into its lowest slots", between=(2, 6))
    peeks: int = setting(2, "Dealt cards that their owner sees, from slot 0", between=(0, 6))
    deck: ByCard = setting(
        {},
        'Cards with fewer copies than usual, such as `{"JOKER": 0}`',
        check=partial(_by_card, lowest=0, highest=COPIES.tolist()),
    )
    preset: str | None = setting(
        None,
        "The options of a game that is small enough to solve",
        choices=tuple(PRESETS),
        optional=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory == "none" and self.snap_prompts == "known":
            raise CardrlError(
                'snap_prompts="known" cannot be used with memory="none": '
                "the mask would remember the cards for the agent"
            )
        if self.peeks > self.hand_size:
            raise CardrlError(f"peeks={self.peeks} is more than hand_size={self.hand_size}")
        if self.deck:
            self._check_deck()

    def _check_deck(self) -> None:
        """There must be a card to draw even when every hand is as large as it can get."""
        size = int(self.copies.sum())
        penalties = self.snapping and self.snap_prompts == "all"
        needed = (SLOTS if penalties else self.hand_size) * self.num_players + 2
        if size < needed:
            cause = f"hand_size={self.hand_size}"
            cure = "lower hand_size"
            if penalties:
                cause = "wrong snaps"
                cure = 'set snapping=False or snap_prompts="known"'
            raise CardrlError(
                f"the deck has {size} cards, but {self.num_players} players with {cause} "
                f"need {needed}: add cards to deck, or {cure}"
            )

    @property
    def copies(self) -> Array:
        changed = dict(self.deck)
        return np.array([changed.get(*usual) for usual in zip(NAMES, COPIES, strict=True)], np.int8)

    @property
    def memory_mode(self) -> str:
        return self.memory

    def shown_as(self, memory: str | None = None, encoding: str | None = None) -> Self:
        return replace(self, memory=memory or self.memory, encoding=encoding or self.encoding)

    @property
    def card_points(self) -> tuple[int, ...]:
        """What each kind of card is worth."""
        return self.points_under(self.scoring)

    def points_under(self, scoring: str) -> tuple[int, ...]:
        usual = dict(zip(NAMES, POINTS[scoring], strict=True))
        return tuple((usual | dict(self.points)).values())

    @property
    def _match(self) -> tuple[int, ...]:
        return RANKS if self.snap_match == "rank" else self.card_points

    def _matching_cards(self) -> Counter[int]:
        """How many cards of the full deck have each value of `_match`."""
        return Counter(np.repeat(self._match, COPIES).tolist())

    def as_dict(self) -> dict[str, Any]:
        rules = super().as_dict() | {"points": dict(self.points)}
        return rules | {"deck": dict(self.deck)} if self.deck else rules

    def ranges(self) -> dict[str, tuple[float, float]]:
        low = min(self.card_points)
        high = max(self.card_points)
        span = max(high, 0) - min(low, 0)
        cards = "table.offer_points", "table.top_points", "table.unseen_mean", "slots.points"
        discarded = "players.rejected_points", "slots.replaced_points"
        return dict.fromkeys((*cards, *discarded), (low, high)) | {
            "players.expected": (SLOTS * low, SLOTS * high),
            "players.expected_gap": (-SLOTS * span, SLOTS * span),
            "slots.above_offer": (-span, span),
            "slots.twins": (0, max(self._matching_cards().values()) - 1),
        }

    def check_resample(self) -> None:
        if self.snap_prompts == "known":
            raise CardrlError(
                'resample needs snap_prompts="all": with "known", '
                "who is asked depends on the hidden cards"
            )

    @contextmanager
    def forgetting(self, table: Record, seat: int) -> Iterator[None]:
        seen_at = table["cards"]["seen_at"][:, seat]
        times = seen_at.copy()
        if self.memory == "none":
            seen_at[times < table["decided_at"][seat]] = NEVER
        yield
        seen_at[:] = times

    def offered_to(self, agent: object) -> Options | None:
        declared = getattr(agent, "snap_prompts", None) or "all"
        prompts = one_of("agent's snap_prompts", declared, ("all", "known"))
        narrower = prompts == "known" and self.snap_prompts == "all"
        return replace(self, snap_prompts="known") if narrower else None

    def mismatch_warning(
        self, agent: object, habits: Mapping[str, float], rounds: int
    ) -> str | None:
        blind = habits["wrong_snaps"] >= max(BLIND_SNAPS * rounds, ENOUGH_SNAPS)
        if not blind or self.memory == "none" or getattr(agent, "snap_prompts", None):
            return None
        return (
            'keeps snapping wrongly. If it was trained with snap_prompts="known", give it the '
            'attribute snap_prompts = "known", and it will be offered only the snaps that it '
            'knows to be right. The attribute snap_prompts = "all" silences this warning'
        )

    def narrow(self, layout: Layout, observations: Any, masks: Any, xp: Any = np) -> Any:
        if self.snapping and self.snap_prompts == "all":
            return masks
        if self.encoding == "features":
            polled = layout.read(observations, "table.phase")[:, int(Phase.SNAP)] > 0
            matches = layout.read(observations, "slots.matches_top") > 0
        else:
            polled = layout.read(observations, "table.phase") == int(Phase.SNAP)
            matches = _matches_top(layout, observations, xp)
        offered = ~polled[:, None]
        if self.snapping:
            offered = offered | matches.reshape(-1, masks.shape[1] - POINT)
        return xp.concat([masks[:, :POINT], masks[:, POINT:] * offered], 1)

    def configure(self, table: Record) -> None:
        super().configure(table)
        table["copies"] = self.copies
        table["dealt"] = self.hand_size
        table["peeks"] = self.peeks
        table["points"] = self.card_points
        table["shown_points"] = np.array([*self.card_points, 0]) / CARD_UNIT
        self._configure_matching(table)
        table["tens"] = self.scoring == "tens"
        table["matches_points"] = self.snap_match == "points"
        table["snapping"] = self.snapping
        table["asks_all"] = self.snap_prompts == "all"
        table["snap_penalty"] = self.snap_penalty
        table["take_discard"] = self.take_discard
        table["call_bonus"] = self.call_bonus
        table["call_penalty"] = self.call_penalty
        table["target_total"] = self.target

    def _configure_matching(self, table: Record) -> None:
        """Each class of matching cards gets enough bits of one integer to count them all."""
        table["match"] = self._match
        shift = 0
        for match, count in self._matching_cards().items():
            alike = table["match"] == match
            bits = count.bit_length()
            table["twin_shift"][alike] = shift
            table["twin_mask"][alike] = (1 << bits) - 1
            shift += bits


def _matches_top(layout: Layout, rows: Any, xp: Any) -> Any:
    """Which slots of some `cards` observations are known to match the top discard."""
    cards = layout.read(rows, "slots.card")
    top = layout.read(rows, "table.top")
    kinds = xp.arange(KINDS)
    by_points = layout.read(rows, "table.matches_points")[:, None] > 0
    match = xp.where(by_points, layout.read(rows, "table.points"), xp.asarray(RANKS))
    matching = match == (match * (top[:, None] == kinds)).sum(1)[:, None]
    return ((cards[..., None] == kinds) & matching[:, None, None]).any(-1)
