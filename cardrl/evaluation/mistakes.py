"""Graded moves, and what they add up to."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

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
    """The round in which it was made, from 1."""
    seat: int
    """The seat that made it."""
    player: str
    """The name of that seat's player."""
    phase: str
    """The phase of the game, such as `"drawn"`."""
    action: int
    """The action that was played."""
    best_action: int
    """The judge's choice. It is the action that was played, if no other is better."""
    loss: float
    """What the judge thinks the move gave away, in its `value_unit`."""
    kind: str | None
    """What sort of mistake it was, if it was one."""
    played: str
    """The action that was played, in words."""
    best: str
    """The judge's choice, in words."""
    action_values: Array = field(repr=False, compare=False)
    """The judge's value of each action, and `-inf` for one that is illegal or that it left out."""
    idle: bool = False
    """Whether it rightly passes a snap poll in which the seat knows of no match."""
    value_unit: str | None = "win"
    """The judge's unit. `"win"` means the chance to win the game."""

    def as_dict(self) -> dict[str, Any]:
        """The move as the JSON of `cardrl review` has it."""
        legal = np.flatnonzero(self.action_values > -np.inf).tolist()
        values = {str(action): float(self.action_values[action]) for action in legal}
        entries = {each.name: getattr(self, each.name) for each in fields(self)}
        del entries["value_unit"]
        return entries | {"action_values": values}

    def __str__(self) -> str:
        played = amount(self.action_values[self.action], self.value_unit)
        best = amount(self.action_values[self.best_action], self.value_unit)
        to_win = " to win" * (self.value_unit == "win")
        words = f"round {self.round}, action {self.index}: {self.played} ({played}{to_win})"
        return f"{words}; better: {self.best} ({best})" if self.kind else words


def amount(value: float, unit: str | None, digits: int = 1) -> str:
    """A chance to win as a percentage, and any other value as a plain number."""
    return f"{value:.{digits}%}" if unit == "win" else f"{value:.{digits + 1}f}"


@dataclass(frozen=True)
class Errors:
    """One player's losses in a review, in the judge's `value_unit`."""

    games: int
    """One for each seat that it held in each game."""
    decisions: int
    """How many choices it had. Idle passes are left out, so `snap_prompts` does not matter."""
    error_rate: float
    """Its losses in a game, summed."""
    loss_per_decision: float
    """Its mean loss, which is the fairer figure where games differ much in length."""
    by_phase: dict[str, float]
    """`error_rate`, split by the phase of the game, with the largest part first."""
    by_kind: dict[str, float]
    """`error_rate`, split by the kind of mistake, with the largest part first."""
    costliest: list[Move]
    """Its five largest losses."""
    agreement: float
    """The share of its decisions in which the judge rates no other move higher."""
    agreement_by_move: dict[str, float]
    """`agreement` for each phase and kind of move that the judge chose, as in `"turn: call"`."""

    def as_dict(self) -> dict[str, Any]:
        """The figures as the JSON of `cardrl review` has them."""
        return vars(self) | {"costliest": [move.as_dict() for move in self.costliest]}


def errors_of(moves: Sequence[Move], games: int) -> Errors:
    mistakes = [move for move in moves if move.kind]

    def summed_by(name: str) -> dict[str, float]:
        sums: dict[str, float] = defaultdict(float)
        for move in mistakes:
            sums[getattr(move, name)] += move.loss / games
        return dict(sorted(sums.items(), key=lambda item: -item[1]))

    agreed = defaultdict(list)
    for move in moves:
        if not move.idle:
            verb = move.best.split()[0]
            agreed[f"{move.phase}: {verb}"].append(move.kind is None)
    total = sum(move.loss for move in mistakes)
    decisions = sum(map(len, agreed.values()))
    return Errors(
        games=games,
        decisions=decisions,
        error_rate=total / games,
        loss_per_decision=total / max(decisions, 1),
        by_phase=summed_by("phase"),
        by_kind=summed_by("kind"),
        costliest=heapq.nlargest(COSTLIEST, mistakes, key=lambda move: move.loss),
        agreement=1 - len(mistakes) / max(decisions, 1),
        agreement_by_move={kind: sum(each) / len(each) for kind, each in sorted(agreed.items())},
    )
