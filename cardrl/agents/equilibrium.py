"""Agents that look their moves up in a solved game: an equilibrium, or a best response."""

import functools
from typing import Any, Self

import numpy as np

from cardrl.agents.bots import GameAgent
from cardrl.agents.protocol import Seats
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl.solver.tree import Tree, as_solved, hash_of, keys_of, legal_actions, tree_of

Policies = list[list[Array]]
"""Policies in sequence form: for each seat's number, as the starter and as the other."""


class Equilibrium(GameAgent):
    """What the name `"equilibrium"` loads. It becomes a `Solution` once it is told the rules."""

    temperature = 1.0

    def under(self, options: Options) -> Any:
        return solution_of(self.game, as_solved(options))

    def act(self, _observations: Any, _action_masks: Any) -> Array:
        raise CardrlError("equilibrium must be told the rules: use cardrl.choose(agent, env)")


class TabularAgent(GameAgent):
    """Plays some `policies` of one small game, by the round's history and its observation."""

    encoding = "cards"

    def __init__(self, tree: Tree, name: str, policies: Policies) -> None:
        super().__init__(tree.game, name)
        self._options = tree.options
        self._policies = policies
        keys, legal = (
            np.concatenate([found[field] for found in tree.information_sets])
            for field in ("key", "legal")
        )
        order = np.argsort(keys)
        shape = len(policies), len(keys), tree.game.num_actions(2)
        probabilities = np.zeros(shape, np.float32)
        for seat, pair in enumerate(policies):
            probabilities[seat][legal_actions(legal)] = np.concatenate([p[1:] for p in pair])
        self._keys = keys[order]
        self._probabilities = probabilities[:, order]

    def check_table(self, game: Game, options: Options) -> None:
        super().check_table(game, options)
        own = vars(self._options)
        given = vars(as_solved(options))
        if differing := [name for name in own if own[name] != given[name]]:
            raise CardrlError(f"this {self.name} was solved with another {', '.join(differing)}")

    def under(self, _options: Options) -> Self:
        return self

    def act(self, _observations: Any, _action_masks: Any) -> Array:
        raise CardrlError(
            f"{self.name} needs more than an observation: use cardrl.choose(agent, env)"
        )

    def decide(self, seats: Seats) -> Array:
        """Its likeliest moves. A match samples an equilibrium from `probabilities_at` instead."""
        return np.asarray(self.probabilities_at(seats).argmax(axis=1))

    def probabilities_at(self, seats: Seats) -> Array:
        """Each action's probability at each seat. Raises `CardrlError` outside its game."""
        observations, _, _ = self.checked(seats.observations, seats.action_masks)
        views = [seat.view() for seat in seats]
        public = [hash_of(self.game.solving.relabelled(view["history"])) for view in views]
        keys = keys_of(np.array(public, np.uint64), observations)
        rows = np.searchsorted(self._keys, keys) % len(self._keys)
        if (self._keys[rows] != keys).any():
            raise CardrlError(
                "this position is not in the solved game, which starts from totals of zero and "
                "needs the round's whole history"
            )
        return np.asarray(self._probabilities[[view["seat"] for view in views], rows])


class Solution(TabularAgent):
    """An equilibrium of one game, as `solve` returns it: an agent that samples its moves.

    Attributes:
        value: The starter's expected margin, in points.
        exploitability: What a best response still wins from it, in points a round.
        information_sets: How many the two seats have in all.
    """

    temperature = 1.0

    def __init__(self, game: Game, options: Options) -> None:
        tree = tree_of(game, options)
        pair = [tree.by_key(seat, policy) for seat, policy in enumerate(tree.form.solve())]
        super().__init__(tree, "equilibrium", [pair, pair])
        self.value = tree.form.value(pair)
        self.exploitability = tree.form.exploitability(pair)
        self.information_sets = len(self._keys)


@functools.lru_cache(2)
def solution_of(game: Game, options: Options) -> Solution:
    """The solution, kept for the next call. `options` come from `as_solved`."""
    return Solution(game, options)
