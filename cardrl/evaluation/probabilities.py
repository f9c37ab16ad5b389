"""How likely an agent would be to make each move of a saved game."""

from typing import Any

import numpy as np

from cardrl.agents.protocol import Seats
from cardrl.engine.jit import Array
from cardrl.envs.choose import choose
from cardrl.envs.replay import Replay
from cardrl.errors import CardrlError


class _Listener:
    """Sits in for an agent, to be shown just what the agent would be, and notes its odds."""

    def __init__(self, agent: Any, name: str) -> None:
        self._agent, self.name, self.heard = agent, name, list[Array]()
        for wish in ("memory", "snap_prompts", "encoding"):
            if hasattr(agent, wish):
                setattr(self, wish, getattr(agent, wish))

    def decide(self, seats: Seats) -> Array:
        if hasattr(self._agent, "probabilities_at"):  # A policy with a memory.
            odds = self._agent.probabilities_at(seats)
        else:
            odds = self._agent.probabilities(seats.observations, seats.action_masks)
        odds = np.asarray(odds, float).reshape(seats.action_masks.shape)
        if not np.isfinite(odds).all():
            raise CardrlError("its probabilities hold NaN or infinity")
        self.heard.append(odds[0])
        return np.argmax(seats.action_masks, axis=1)


def probabilities_in(replay: Replay, agent: Any, name: str) -> dict[int, Array]:
    """By the index of each action that `agent` would have been asked for, in any seat."""
    if not hasattr(agent, "probabilities"):
        raise CardrlError(f"{name} has no probabilities: give a trained policy, such as champion")
    listener, found = _Listener(agent, name), {}
    for index, env in zip(range(len(replay.actions)), replay.steps(), strict=False):
        choose(listener, env)
        if listener.heard:
            found[index] = listener.heard.pop()
    return found
