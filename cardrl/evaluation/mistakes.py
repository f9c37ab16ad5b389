"""Graded moves, and what they add up to."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from cardrl.engine.jit import Array

COSTLIEST = 5


@dataclass(frozen=True, slots=True)
class Move:
    """A decision that had a choice, as the judge sees it from what the seat knew."""

    game: int
    """Which of the review's replays it is from."""
    index: int
    """Which of that replay's actions it is, from 0."""
    round: int
    seat: int
    player: str
    phase: str
    action: int
    best_action: int
    """The action played, if no other is better."""
    loss: float
    """The chance to win that the judge thinks the move gave away."""
    kind: str | None
    """What sort of mistake it was, if it was one."""
    played: str
    best: str
    action_values: Array = field(repr=False, compare=False)
    """The seat's chance to win after each action; `-inf` where illegal."""
    idle: bool = False
    """It rightly passes a poll in which the seat knows of no match."""

    def as_dict(self) -> dict[str, Any]:
        legal = np.flatnonzero(self.action_values > -np.inf).tolist()
        values = {str(action): float(self.action_values[action]) for action in legal}
        entries = {each.name: getattr(self, each.name) for each in fields(self)}
        return entries | {"action_values": values}

    def __str__(self) -> str:
        played, best = self.action_values[[self.action, self.best_action]]
        words = f"round {self.round}, action {self.index}: {self.played} ({played:.1%} to win)"
        return f"{words}; better: {self.best} ({best:.1%})" if self.loss else words


@dataclass(frozen=True)
class Errors:
    """One player's losses. They are summed over a game, and averaged over the seats it held."""

    games: int
    """One for each seat that it held in each game."""
    decisions: int
    """Idle passes are left out, so that the count does not depend on `snap_prompts`."""
    error_rate: float
    loss_per_decision: float
    """The fairer figure where one player's games are much longer than another's."""
    by_phase: dict[str, float]
    by_kind: dict[str, float]
    costliest: list[Move]

    @classmethod
    def of(cls, moves: Sequence[Move], games: int) -> Self:
        mistakes = [move for move in moves if move.loss]

        def summed_by(name: str) -> dict[str, float]:
            sums: dict[str, float] = defaultdict(float)
            for move in mistakes:
                sums[getattr(move, name)] += move.loss / games
            return dict(sorted(sums.items(), key=lambda item: -item[1]))

        total = sum(move.loss for move in mistakes)
        decisions = sum(not move.idle for move in moves)
        return cls(
            games=games,
            decisions=decisions,
            error_rate=total / games,
            loss_per_decision=total / max(decisions, 1),
            by_phase=summed_by("phase"),
            by_kind=summed_by("kind"),
            costliest=heapq.nlargest(COSTLIEST, mistakes, key=lambda move: move.loss),
        )

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"costliest": [move.as_dict() for move in self.costliest]}
