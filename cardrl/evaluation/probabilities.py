"""How likely an agent would be to make each move of a saved game."""

import numpy as np

from cardrl.agents.dispatcher import AgentDispatcher
from cardrl.agents.player import Player
from cardrl.agents.protocol import Seats
from cardrl.engine.jit import Array
from cardrl.envs.aec import env_at
from cardrl.envs.replay import Replay
from cardrl.errors import CardrlError


class _Listener(Player):
    """Is shown each decision as its agent would be, and notes the agent's probabilities."""

    heard: Array | None = None

    def decide(self, seats: Seats) -> Array:
        (self.heard,) = odds = self.odds(seats).reshape(seats.action_masks.shape)
        if not np.isfinite(odds).all():
            raise CardrlError("its probabilities hold NaN or infinity")
        return np.argmax(seats.action_masks, axis=1)


def probabilities_in(replay: Replay, player: Player) -> dict[int, Array]:
    """By the index of each action that `player` would have been asked for, in any seat."""
    if not player.has_probabilities:
        raise CardrlError(
            f"{player.name} has no probabilities: give a trained policy, such as champion"
        )
    listener = _Listener(player, player.name, player.game, player.options, 0)
    listener.reads_seats = True
    found = {}
    dispatcher = None
    for index, env in zip(range(len(replay.actions)), replay.steps(), strict=False):
        dispatcher = dispatcher or AgentDispatcher(env.table.as_tables(), [listener], env_at)
        dispatcher.choose_at(env.table)
        if listener.heard is not None:
            found[index] = listener.heard
            listener.heard = None
    return found
