"""Skyjo and Kaboo for reinforcement learning. Importing this registers the environments."""

from cardrl import games as games
from cardrl.agents import Agent, Seat, SeatAgent, Seats, load_agent
from cardrl.agents.equilibrium import Solution
from cardrl.agents.pool import Pool
from cardrl.agents.text import TextAgent
from cardrl.core import registry
from cardrl.core.layout import Layout
from cardrl.envs.aec import CardEnv
from cardrl.envs.batch import Batch, BatchStep
from cardrl.envs.choose import choose
from cardrl.envs.from_view import env_from_view
from cardrl.envs.registration import register_envs
from cardrl.envs.replay import Replay, load_replay
from cardrl.envs.returns import advantages
from cardrl.envs.self_play import SelfPlay
from cardrl.errors import AgentError, CardrlError, IllegalActionError
from cardrl.evaluation import (
    Comparison,
    Result,
    Review,
    Standings,
    compare,
    evaluate,
    review,
    tournament,
)
from cardrl.evaluation.dataset import Dataset, dataset
from cardrl.evaluation.exact import best_response, exact_value, exploitability, solve
from cardrl.version import __version__

GAMES = tuple(registry.GAMES)
"""The names of the games."""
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
    "Comparison",
    "Dataset",
    "IllegalActionError",
    "Layout",
    "Pool",
    "Replay",
    "Result",
    "Review",
    "Seat",
    "SeatAgent",
    "Seats",
    "SelfPlay",
    "Solution",
    "Standings",
    "TextAgent",
    "__version__",
    "advantages",
    "batch",
    "best_response",
    "choose",
    "compare",
    "dataset",
    "env",
    "env_from_view",
    "evaluate",
    "exact_value",
    "exploitability",
    "load_agent",
    "load_replay",
    "review",
    "solve",
    "tournament",
]

for _game in registry.GAMES.values():
    register_envs(_game)
