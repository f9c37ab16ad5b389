"""Skyjo and Kaboo for reinforcement learning. Importing this registers the environments."""

import gymnasium
import pettingzoo

from cardrl.agents import Agent, Seat, SeatAgent, Seats, load_agent
from cardrl.agents.seating import choose
from cardrl.envs.aec import CardEnv
from cardrl.envs.batch import Batch, BatchStep
from cardrl.envs.replay import Replay, load_replay
from cardrl.errors import AgentError, CardrlError, IllegalActionError
from cardrl.evaluation import Result, Standings, evaluate, tournament
from cardrl.games import NAMES as GAMES
from cardrl.games.layout import Layout
from cardrl.single_seat import Pool
from cardrl.version import __version__

env = CardEnv
batch = Batch

__all__ = [
    "GAMES",
    "Agent",
    "AgentError",
    "Batch",
    "BatchStep",
    "CardEnv",
    "CardrlError",
    "IllegalActionError",
    "Layout",
    "Pool",
    "Replay",
    "Result",
    "Seat",
    "SeatAgent",
    "Seats",
    "Standings",
    "__version__",
    "batch",
    "choose",
    "env",
    "evaluate",
    "load_agent",
    "load_replay",
    "tournament",
]

for _game in GAMES:
    pettingzoo.register("aec", f"cardrl/{_game}-v0", "cardrl:env", kwargs={"game": _game})
    gymnasium.register(
        f"cardrl/{_game.capitalize()}-v0",
        entry_point="cardrl.single_seat.env:SingleSeatEnv",
        vector_entry_point="cardrl.single_seat.vector:SingleSeatVectorEnv",
        kwargs={"game": _game},
        # The env has its own order checks, and a wrapper would hide `action_masks` from trainers.
        order_enforce=False,
        disable_env_checker=True,
    )
