"""Agents: the two protocols, the built-in bots, and loading by name."""

from cardrl.agents.loading import AgentSpec, load_agent
from cardrl.agents.protocol import Agent, Seat, SeatAgent, Seats

__all__ = ["Agent", "AgentSpec", "Seat", "SeatAgent", "Seats", "load_agent"]
