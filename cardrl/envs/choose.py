"""Asking any agent for a move in an AEC env."""

import os
import weakref
from typing import Any

import numpy as np

from cardrl.agents.dispatcher import AgentDispatcher
from cardrl.agents.loading import AgentSpec, load_player
from cardrl.agents.protocol import Seedable
from cardrl.core.table import Table
from cardrl.envs.aec import CardEnv, env_at
from cardrl.errors import CardrlError


def choose(agent: AgentSpec, env: Any, *, trust_code: bool = False) -> int:
    """Ask an agent of any kind for the move of the seat that is to act in an AEC env.

    The agent has a memory of its own for each env and seat. One that is given by name or path is
    loaded once a game. A recurrent policy is first shown those of the seat's decisions that
    it has missed. An agent that samples, and has no seed from `load_agent`, follows the env's seed,
    and plays differently in each copy of the env.

    Args:
        agent: Anything that `load_agent` takes.
        env: An env from `cardrl.env` or `cardrl.env_from_view`, wrapped or not.
        trust_code: Lets a policy file run the code that it names.

    Returns:
        A legal action.

    Raises:
        CardrlError: The game is over, or the agent cannot play it.
        AgentError: The agent crashed, or chose an illegal action.

    Example:
        >>> env = cardrl.env("skyjo")
        >>> env.reset(seed=0)
        >>> env.action_name(cardrl.choose("greedy", env))
        'flip slot 0'
    """
    bare = getattr(env, "unwrapped", None)
    if not isinstance(bare, CardEnv):
        raise CardrlError(f"choose needs an env from cardrl.env, not {type(env).__name__}")
    _, _, terminated, truncated, _ = bare.last(observe=False)
    if terminated or truncated:
        raise CardrlError("the game is over, so there is nothing to choose: step with None")
    table = bare.table
    if table not in _SITTINGS or _SITTINGS[table][0] is not table.actions:  # A new game.
        _SITTINGS[table] = table.actions, {}
    sittings = _SITTINGS[table][1]
    key = agent if isinstance(agent, str | os.PathLike) else id(agent)
    if key not in sittings:
        sittings[key] = _Sitting(agent, table, trust_code)
    return sittings[key].choose(table)


class _Sitting:
    """One agent at one game."""

    def __init__(self, spec: AgentSpec, table: Table, trust_code: bool) -> None:
        self._spec = spec  # It keeps the object alive whose id is this sitting's key.
        self._player = load_player(spec, table.game, table.options, 0, trust_code)
        self._dispatcher = AgentDispatcher(table.as_tables(), [self._player], env_at)
        self._last: dict[int, tuple[Table, int]] = {}
        """By seat: the table at the last decision that a recurrent policy saw, and its answer."""

    def choose(self, table: Table) -> int:
        if not isinstance(self._spec, Seedable):  # Otherwise it has random numbers of its own.
            game = [table.seed, table.game_number, len(table.actions)]
            moment = np.random.SeedSequence(game, spawn_key=[table.branch] if table.branch else [])
            self._player.reseed(int(moment.generate_state(1)[0]))
        if not self._player.is_recurrent:
            return self._dispatcher.choose_at(table)
        seat = table.actor
        if seat in self._last:
            past, action = self._last[seat]
        else:  # A game that was resampled, or made from a view, has no earlier moves.
            past = table.clone() if table.setup is None else Table.dealt_as(table.record())
            action = self._dispatcher.choose_at(past) if past.actor == seat else -1
        for played in table.actions[len(past.actions) :]:
            past.move(played)
            if past.actor == seat:
                action = self._dispatcher.choose_at(past)
        self._last[seat] = past, action
        return action


_SITTINGS: weakref.WeakKeyDictionary[Table, tuple[bytearray, dict[object, _Sitting]]]
_SITTINGS = weakref.WeakKeyDictionary()
"""By table: the list of its game's actions, and the agents that have been asked in that game."""
