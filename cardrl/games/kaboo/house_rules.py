"""The rules that `oracle` varies in training, and those under which Kaboo's master judges."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from cardrl.games.kaboo.state import HIGHEST_POINTS, LOWEST_POINTS, NAMES

SHOWN: dict[str, tuple[Any, ...]] = {
    "scoring": ("uk", "uk", "tens"),
    "rounds": (1, 2, 4, 4, 4, 8),
    "snapping": (True, True, True, True, False),
    "snap_penalty": (2, 2, 2, 1),
    "snap_match": ("rank", "rank", "rank", "points"),
}
"""What each option is drawn from, for those that an observation shows."""
TOLD: dict[str, tuple[Any, ...]] = SHOWN | {
    "rounds": (1, 1, 2, 3, 4, 4, 4, 4, 4, 4, 4, 5, 6, 8, 10, 20, *[None] * 5),
    "target": (20, 30, 50, 50, 75, 100, 100, 100, 200),
    "turn_limit": (*[30] * 24, 1, 2, 3, 4, 5, 6, 8, 10, 15, 1000),
    "call_bonus": (*[5] * 9, 0, 0, 0, 0, 2, 8, 10, 10, 10, 15, 20, 30, 50),
    "call_penalty": (*[5] * 6, 0, 2, 10, 10, 10, 15, 20, 20, 25, 30, 30, 40, 50),
    "take_discard": (True, True, True, True, False),
    "hand_size": (*[4] * 8, 2, 3, 3, 5, 5, 6, 6, 6),
    "peeks": (*[2] * 12, 0, 0, 1, 1, 3, 3, 4, 5, 6),
}
"""The same for networks that are told the rules. Their tables also change some cards' points."""
REPRICED = (0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 6)
"""What the number of cards with other points is drawn from."""
_COMMON = {
    "A": (0, 11),
    "J": (0, 10, -1),
    "Q": (10,),
    "KR": (-1, -2, -3, 13),
    "KB": (0, -1, 15, 20, 25, 30),
    "JOKER": (0, 0, -2, -3, -5),
}
"""The cards whose points house rules change most often, and what to."""
RANGES: dict[str, Container[Any]] = TOLD | {
    "rounds": (None, *range(21)),
    "target": range(20, 101),
    "turn_limit": range(1001),
    "call_bonus": range(31),
    "call_penalty": range(36),
    "points": range(4),
}
"""The part of what those draws span in which the master was measured to be calibrated."""
MOST_BONUS_TO_A_TARGET = 10
"""A larger bonus drives the totals down, so that the game may never reach its target."""
MOST_NEGATIVE_POINTS = 2
"""Of the cards in `points`."""


def misjudged_mix(options: Any) -> str | None:
    """Rules within the `RANGES` under which the master is not calibrated all the same."""
    if not options.rounds and options.call_bonus > MOST_BONUS_TO_A_TARGET:
        return f"both call_bonus={options.call_bonus} and a target"
    negative = [f"points.{card}={points}" for card, points in options.points if points < 0]
    return ", ".join(negative) if len(negative) > MOST_NEGATIVE_POINTS else None


def draw_rules(
    rng: np.random.Generator, told: bool, length_of: Mapping[str, Any]
) -> dict[str, Any]:
    """Random house rules. Those in `length_of`, which are `rounds` and `target`, are kept."""

    def pick(values: Sequence[Any]) -> Any:
        return values[int(rng.integers(len(values)))]

    rules = {name: pick(values) for name, values in (TOLD if told else SHOWN).items()}
    if told:
        rules["peeks"] = min(rules["peeks"], rules["hand_size"])
        rules["points"] = {}
        for _ in range(pick(REPRICED)):
            card = pick(list(_COMMON) if rng.random() < 0.8 else NAMES)
            is_common = card in _COMMON and rng.random() < 0.7
            points = _COMMON[card] if is_common else range(LOWEST_POINTS, HIGHEST_POINTS + 1)
            rules["points"][card] = pick(points)
    rules |= length_of
    return {name: value for name, value in rules.items() if name != "target" or not rules["rounds"]}
