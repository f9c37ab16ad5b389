"""Who the learner plays against."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from cardrl.agents.loading import AgentSpec
from cardrl.agents.seating import Player
from cardrl.checks import number, sequence
from cardrl.errors import CardrlError
from cardrl.games.game import Game
from cardrl.games.jit import Array
from cardrl.games.table import Rules


class Pool:
    """Agents from which each other seat's is drawn at every reset, evenly or by `weights`."""

    def __init__(self, agents: Sequence[AgentSpec], weights: Sequence[float] | None = None) -> None:
        self.agents = sequence("a pool's agents", agents)
        given = [1.0] * len(self.agents) if weights is None else sequence("weights", weights)
        self.weights = [number("each weight", weight, 0, 1e100) for weight in given]
        if len(self.weights) != len(self.agents) or not any(self.weights):
            raise CardrlError("a pool needs one weight for each agent, and a weight above zero")


Opponents: TypeAlias = AgentSpec | Sequence[AgentSpec] | Pool
"""One agent for all other seats, one for each in order after the learner, or a pool."""


class Lineup:
    """Loaded opponents, and the way that they are seated."""

    def __init__(self, opponents: Opponents, game: Game, rules: Rules) -> None:
        self._others, self._chances = rules.num_players - 1, None
        specs: list[AgentSpec]
        if isinstance(opponents, Pool):
            specs, self._chances = (
                opponents.agents,
                np.divide(opponents.weights, sum(opponents.weights)),
            )
        elif isinstance(opponents, Sequence) and not isinstance(opponents, str):
            specs = list(opponents)
            if len(specs) != self._others:
                raise CardrlError(
                    f"a list of opponents needs one for each of the {self._others} other seats, "
                    f"not {len(specs)}. To draw from them at random, pass cardrl.Pool([...])"
                )
        else:
            specs = [opponents]
        self.players = [Player(spec, game, rules, seed) for seed, spec in enumerate(specs)]

    def draw(self, tables: int, chance: np.random.Generator) -> Array:
        """Indices into `players`, `(tables, other seats)`."""
        if self._chances is not None:
            return chance.choice(len(self.players), (tables, self._others), p=self._chances)
        return np.broadcast_to(np.arange(len(self.players)), (tables, self._others))
