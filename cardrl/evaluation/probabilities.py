"""How likely an agent would be to make each move of a saved game."""

from cardrl.agents.dispatcher import AgentDispatcher
from cardrl.agents.player import Player
from cardrl.engine.jit import Array
from cardrl.envs.aec import env_at
from cardrl.envs.replay import Replay
from cardrl.errors import CardrlError


def probabilities_in(replay: Replay, player: Player) -> dict[int, Array]:
    """By the index of each action that `player` would have been asked for, in any seat."""
    if not player.has_probabilities:
        raise CardrlError(
            f"{player.name} has no probabilities: give a trained policy, such as champion"
        )
    sampled = Player(player, player.name, player.game, player.options, 0, player.temperature or 1)
    found = {}
    dispatcher = None
    for index, env in zip(range(len(replay.actions)), replay.steps(), strict=False):
        dispatcher = dispatcher or AgentDispatcher(env.table.as_tables(), [sampled], env_at)
        (probabilities,) = dispatcher.probabilities(*dispatcher.move_to(env.table))
        if probabilities.any():
            found[index] = probabilities
    return found
