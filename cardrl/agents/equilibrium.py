"""The agent that plays an equilibrium of a small game."""

import functools
from typing import Any, Self

import numpy as np

from cardrl.agents.bots import GameAgent
from cardrl.agents.protocol import Seats
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl.solver.tree import as_solved, hash_of, keys_of, legal_actions, tree_of


class Equilibrium(GameAgent):
    """What the name `"equilibrium"` loads. It becomes a `Solution` once it is told the rules."""

    encoding = "cards"
    temperature = 1.0

    def under(self, options: Options) -> Any:
        return solution_of(self.game, as_solved(options))

    def act(self, _observations: Any, _action_masks: Any) -> Array:
        raise CardrlError(
            "equilibrium needs more than an observation: use cardrl.choose(agent, env)"
        )


class Solution(Equilibrium):
    """An equilibrium of one game, as `solve` returns it: an agent that samples its moves.

    Attributes:
        value: The starter's expected margin, in points.
        exploitability: What a best response still wins from it, in points a round.
        information_sets: How many the two seats have in all.
    """

    def __init__(self, game: Game, options: Options) -> None:
        super().__init__(game, "equilibrium")
        self._options = options
        tree = tree_of(game, options)
        self.policies: list[Array] = []
        """The starter's and the other seat's, in sequence form."""
        for seat, found, policy in zip(
            tree.form.seats, tree.information_sets, tree.form.solve(), strict=True
        ):
            # A view does not show whether the seat's own lapsed claim was made, so information sets
            # that differ only in that are played as one. Weighted so, they are played as often.
            rows, actions = legal_actions(found["legal"])
            weights = seat.plan(policy)[1:] * found["weight"][rows]
            _, alike = np.unique(
                found["key"][rows] + actions.astype(np.uint64), return_inverse=True
            )
            self.policies.append(seat.normalised(np.append(1, np.bincount(alike, weights)[alike])))
        self.value = tree.form.value(self.policies)
        self.exploitability = tree.form.exploitability(self.policies)
        keys, legal = (
            np.concatenate([found[name] for found in tree.information_sets])
            for name in ("key", "legal")
        )
        self.information_sets = len(keys)
        order = np.argsort(keys)
        odds = np.zeros((len(keys), game.num_actions(2)), np.float32)
        odds[legal_actions(legal)] = np.concatenate([policy[1:] for policy in self.policies])
        self._keys = keys[order]
        self._odds = odds[order]

    def check_table(self, game: Game, options: Options) -> None:
        super().check_table(game, options)
        own = vars(self._options)
        given = vars(as_solved(options))
        if differing := [name for name in own if own[name] != given[name]]:
            raise CardrlError(f"this equilibrium was solved with another {', '.join(differing)}")

    def under(self, _options: Options) -> Self:
        return self

    def decide(self, seats: Seats) -> Array:
        """Its likeliest moves. A match samples from `probabilities_at` instead."""
        return np.asarray(self.probabilities_at(seats).argmax(axis=1))

    def probabilities_at(self, seats: Seats) -> Array:
        """Each action's probability at each seat. Raises `CardrlError` outside its game."""
        public = [hash_of(self.game.solving.relabelled(s.view()["history"])) for s in seats]
        keys = keys_of(np.array(public, np.uint64), seats.observations)
        rows = np.searchsorted(self._keys, keys) % len(self._keys)
        if (self._keys[rows] != keys).any():
            raise CardrlError(
                "this position is not in the solved game, which starts from totals of zero and "
                "needs the round's whole history"
            )
        return np.asarray(self._odds[rows])


@functools.lru_cache(2)
def solution_of(game: Game, options: Options) -> Solution:
    """The solution, kept for the next call. `options` come from `as_solved`."""
    return Solution(game, options)
