"""A distribution over agents."""

from collections.abc import Sequence
from typing import Any

from cardrl.common.checks import number, sequence
from cardrl.errors import CardrlError


class Pool:
    """An agent that is a population: one member is drawn for each seat and game.

    The member keeps that seat to the game's end. Members may differ in encoding and memory.

    Args:
        agents: The members: a list of anything that `load_agent` takes, other pools too.
        weights: How often each is drawn. By default they are drawn evenly.

    Example:
        >>> pool = cardrl.Pool(["greedy", "expert@0.5"], weights=[1, 3])
        >>> cardrl.evaluate("skyjo", pool, "random", games=20).win_rate
        1.0
    """

    def __init__(self, agents: Sequence[Any], weights: Sequence[float] | None = None) -> None:
        self.agents = sequence("a pool's agents", agents)
        given = [1.0] * len(self.agents) if weights is None else sequence("weights", weights)
        self.weights = [number("each weight", weight, 0, 1e100) for weight in given]
        if len(self.weights) != len(self.agents) or not any(self.weights):
            raise CardrlError("a pool needs one weight for each agent, and a weight above zero")
