"""Asking any agent for a move in an AEC env."""

from typing import Any

import numpy as np

from cardrl.agents.loading import load_player
from cardrl.agents.seating import Seating
from cardrl.envs.aec import CardEnv, env_at
from cardrl.errors import CardrlError


def choose(agent: Any, env: Any) -> int:
    """The action that `agent`, of either kind, takes for the seat that is to act in an AEC env."""
    bare = getattr(env, "unwrapped", None)
    if not isinstance(bare, CardEnv):
        raise CardrlError(f"choose needs an env from cardrl.env, not {type(env).__name__}")
    _, _, terminated, truncated, _ = bare.last(observe=False)
    if terminated or truncated:
        raise CardrlError("the game is over, so there is nothing to choose: step with None")
    table = bare.table
    moment = np.random.SeedSequence([table.seed, table.game_number, len(table.actions)])
    player = load_player(agent, table.game, table.options, int(moment.generate_state(1)[0]))
    seating = Seating(table.as_tables(), [player], env_at)
    seating.met = np.frombuffer(table.met, np.int16)[None]
    return seating.choose_at(table)
