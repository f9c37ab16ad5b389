"""Who the learner plays against."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from cardrl.agents.loading import AgentSpec, load_player
from cardrl.agents.player import Player
from cardrl.common.checks import number, sequence
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError


class Pool:
    """Opponents from which each other seat's agent is drawn for each game.

    Args:
        agents: A list of anything that `load_agent` takes.
        weights: How often each is drawn. By default they are drawn evenly.
    """

    def __init__(self, agents: Sequence[AgentSpec], weights: Sequence[float] | None = None) -> None:
        self.agents = sequence("a pool's agents", agents)
        given = [1.0] * len(self.agents) if weights is None else sequence("weights", weights)
        self.weights = [number("each weight", weight, 0, 1e100) for weight in given]
        if len(self.weights) != len(self.agents) or not any(self.weights):
            raise CardrlError("a pool needs one weight for each agent, and a weight above zero")


Opponents: TypeAlias = AgentSpec | Sequence[AgentSpec] | Pool
"""One agent for all other seats, one for each in order after the learner, or a pool."""


def load_opponents(
    opponents: Opponents, game: Game, options: Options, trust_code: bool = False
) -> tuple[list[Player], Array | None]:
    """The players, and each one's probability if they are drawn from a pool."""
    if isinstance(opponents, Pool):
        specs = opponents.agents
        probabilities = np.divide(opponents.weights, sum(opponents.weights))
    else:
        specs = as_list(opponents, options)
        probabilities = None
    return [load_player(spec, game, options, 0, trust_code) for spec in specs], probabilities


def as_list(opponents: AgentSpec | Sequence[AgentSpec], options: Options) -> list[AgentSpec]:
    """One agent for all other seats, or one for each."""
    if isinstance(opponents, str) or not isinstance(opponents, Sequence):
        return [opponents]
    if len(opponents) != (others := options.num_players - 1):
        raise CardrlError(
            f"a list of opponents needs one for each of the {others} other seats, "
            f"not {len(opponents)}. An env draws from them at random if given cardrl.Pool([...])"
        )
    return list(opponents)
