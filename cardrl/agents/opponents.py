"""Who the learner plays against."""

from collections.abc import Sequence
from typing import TypeAlias

from cardrl.agents.loading import AgentSpec, load_player
from cardrl.agents.player import Player
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError

Opponents: TypeAlias = AgentSpec | Sequence[AgentSpec]
"""One agent or pool for all other seats, or one for each in order after the learner."""


def load_opponents(
    opponents: Opponents, game: Game, options: Options, trust_code: bool = False
) -> tuple[list[Player], Array | None]:
    """The players, and each one's probability if they are drawn from a pool."""
    specs = as_list(opponents, options)
    players = [load_player(spec, game, options, 0, trust_code) for spec in specs]
    if len(players) == 1 and players[0].members:
        return players[0].members, players[0].agent.weights
    return players, None


def as_list(opponents: AgentSpec | Sequence[AgentSpec], options: Options) -> list[AgentSpec]:
    """One agent for all other seats, or one for each."""
    if isinstance(opponents, str) or not isinstance(opponents, Sequence):
        return [opponents]
    if len(opponents) != (others := options.num_players - 1):
        raise CardrlError(
            f"a list of opponents needs one for each of the {others} other seats, "
            f"not {len(opponents)}. To draw from them at random, give cardrl.Pool([...])"
        )
    return list(opponents)
