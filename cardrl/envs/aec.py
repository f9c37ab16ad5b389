"""The PettingZoo AEC environment."""

from __future__ import annotations  # Gymnasium 1.1's `Discrete` takes no subscript.

import itertools
import os
import sys
from collections.abc import Iterator
from functools import cached_property
from operator import index
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from cardrl.common.checks import brief, one_of, seed_of
from cardrl.core import actions, global_state, words
from cardrl.core.game import Game, View, player_name
from cardrl.core.options import Options
from cardrl.core.registry import get_game
from cardrl.core.setup import setup_for_reset
from cardrl.core.table import Table
from cardrl.engine.jit import Array
from cardrl.engine.kernels import REFUSED, SCORED
from cardrl.envs.fixed_settings import FixedSettings, settings_of
from cardrl.errors import CardrlError
from cardrl.render import RENDER_FPS, RENDER_MODES, Renderer
from cardrl.render.notebook import short_repr

_INT64 = np.int64
_NOTHING_ILLEGAL = {"illegal": False}
_PER_AGENT = ("rewards", "_cumulative_rewards", "terminations", "truncations")


def observation_box(game: Game, options: Options, dtype: Any = None) -> spaces.Box:
    """The space carries the game and its options, since trainers save it with their models."""
    layout = game.layout_under(options)
    box = spaces.Box(*layout.bounds(options.ranges()), dtype=dtype or layout.dtype.type)
    vars(box).update(cardrl_game=game.id, cardrl_options=options.as_arguments())
    return box


class CardEnv(FixedSettings, AECEnv):
    """One table of a game, as a PettingZoo AEC env. `cardrl.env` makes one.

    Args:
        game: `"skyjo"` or `"kaboo"`.
        render_mode: `"ansi"`, `"rgb_array"` or `"human"`. The last two need the `render` extra.
        render_seat: Whose view is drawn: a seat, `"all"` for every card, or by default the actor's.
        illegal: `"substitute"` plays a random legal action for a masked one, sets `info["illegal"]`
            and warns once. By default a masked action raises.
        **rules: The game's options.

    Attributes:
        layout: The `Layout` of its observations.

    Raises:
        CardrlError: An argument is unknown, or outside its limits.

    Example:
        >>> env = cardrl.env("skyjo", num_players=3, rounds=1)
        >>> env.reset(seed=0)
        >>> for agent in env.agent_iter():
        ...     observation, reward, terminated, truncated, info = env.last()
        ...     env.step(None if terminated else observation["action_mask"].argmax())
        >>> env.view("player_0")["phase"]
        'over'
    """

    # `reset` sets these.
    agent_selection: str
    terminations: dict[str, bool]
    truncations: dict[str, bool]
    _cumulative_rewards: dict[str, float]
    _paid: bool

    def __init__(
        self,
        game: str,
        *,
        render_mode: str | None = None,
        render_seat: int | str | None = None,
        illegal: str = "raise",
        **rules: Any,
    ) -> None:
        chosen = get_game(game)
        self.table = Table(chosen, chosen.options.parse(rules))  # For cardrl's own modules only.
        n = self.table.options.num_players
        self._illegal = actions.IllegalActions(illegal)
        self._renderer = Renderer(render_mode, render_seat, n)
        self.metadata = {
            "name": chosen.id.replace("-", "_"),
            "render_modes": list(RENDER_MODES),
            "render_fps": RENDER_FPS,
            "is_parallelizable": False,
        }
        self.layout = chosen.layout_under(self.table.options)
        self.possible_agents = [player_name(seat) for seat in range(n)]
        self.agents: list[str] = []
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self._num_actions = self.table.num_actions
        self._dealt = False
        self._settings = settings_of(
            self.table.options,
            game=game,
            render_mode=self._renderer.mode,
            render_seat=render_seat,
            illegal=illegal,
        )

    @property
    def rules(self) -> dict[str, Any]:
        """Every option, with the defaults filled in."""
        return self.table.options.as_dict()

    # Spaces

    @cached_property
    def observation_spaces(self) -> dict[str, spaces.Dict]:
        return {
            agent: spaces.Dict(
                observation=observation_box(self.table.game, self.table.options),
                action_mask=spaces.Box(0, 1, (self._num_actions,), np.int8),
            )
            for agent in self.possible_agents
        }

    @cached_property
    def action_spaces(self) -> dict[str, spaces.Discrete[Any]]:
        return {agent: spaces.Discrete(self._num_actions) for agent in self.possible_agents}

    @cached_property
    def state_space(self) -> spaces.Box:
        """The space of `state`."""
        return spaces.Box(*global_state.bounds(self.table.game, self.table.options))

    def observation_space(self, agent: str) -> spaces.Dict:
        """The `Dict` space of what `agent` observes, with `observation` and `action_mask`."""
        return self.observation_spaces[self.possible_agents[self._seat(agent)]]

    def action_space(self, agent: str) -> spaces.Discrete[Any]:
        """The `Discrete` space of the actions of `agent`."""
        return self.action_spaces[self.possible_agents[self._seat(agent)]]

    # Playing

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a game.

        Args:
            seed: Starts the first game of this seed. Without one, the next game starts.
            options: Sets the game up, with any of the keys `decks`, `totals` and `dealer`.
        """
        table = self.table
        setup = setup_for_reset(table.game, table.options, options)
        if seed is None and self._dealt:
            table.start(table.seed, table.game_number + 1, setup)
        else:
            table.start(seed_of(seed), 0, setup)
        self._begin_game()

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        """Yield the agent that is to act, until all have left the game or `max_iter` times."""
        self._require_reset()
        return self._turns(max_iter)

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The observation, reward, termination, truncation and info of the agent that is to act.

        Args:
            observe: With `False`, the observation is not made, and is `None`.
        """
        if not self.agents:
            self._require_reset()
            raise CardrlError("the game is over and every agent has left: call reset()")
        agent = self.agent_selection
        observation = self.observe(agent) if observe else None
        return (
            observation,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def observe(self, agent: str) -> dict[str, Array]:
        """The `observation` and `action_mask` of `agent`, which is a name such as `"player_0"`."""
        try:
            seat = self._seats[agent]
        except (KeyError, TypeError):
            seat = self._seat(agent)
        if not self._dealt:
            self._require_reset()
        return self.table.observe(seat)

    def step(self, action: Any) -> None:
        """Play for the agent that is to act.

        Args:
            action: An action's number, or `None` once the game is over.

        Raises:
            IllegalActionError: The action is not legal. The game is left as it was.
        """
        try:  # A wrapper may have ended the game by setting either.
            agent = self.agent_selection
            done = self.terminations[agent] or self.truncations[agent]
        except (AttributeError, KeyError):  # No game is dealt, or every agent has left.
            done = True
        if done:
            return self._retire(action)
        if type(action) is _INT64:
            action = index(action)
        if type(action) is not int or not 0 <= action < self._num_actions:
            action = self._checked(action)
        outcome = self.table.move(action)
        illegal = False
        if outcome == REFUSED:
            outcome = self.table.move(self._substitute(action))
            illegal = True
        if illegal or self.infos[agent]["illegal"]:
            self.infos[agent] = self.infos[agent] | {"illegal": illegal}
        self._cumulative_rewards[agent] = 0.0
        if self._paid:
            self.rewards = dict.fromkeys(self.agents, 0.0)
            self._paid = False
        if outcome == SCORED:
            self._pay()
        else:
            self.agent_selection = self.possible_agents[outcome]
        if self._renderer.mode == "human":
            self.render()

    # Looking

    def view(self, agent: str) -> View:
        """What `agent`, such as `"player_0"`, knows of the game, as a JSON-ready dict."""
        self._require_reset()
        return self.table.public_view(self._seat(agent))

    def action_name(self, action: int) -> str:
        """What `action` means in the current phase, in words."""
        self._require_reset()
        number = actions.as_action(action, self._num_actions)
        return actions.action_name(self.table.game, self.table.records[0], number)

    def describe(self, agent: str) -> str:
        """The rules and what `agent` knows, in words, with its legal moves if it is to act."""
        return words.describe(self.table.game, self.view(agent), self._legal_moves(agent))

    def parse_move(self, text: str) -> int:
        """The action that `text`, such as `"flip 3"`, means for the seat that is to act.

        It is read as `cardrl play` reads it. `IllegalActionError` says that it is no legal move.
        """
        self._require_reset()
        return words.parse_move(text, self._legal_moves(player_name(self.table.actor)))

    def state(self) -> Array:
        """The whole truth, for centralised critics.

        It is seat 0's tracked observation, and then numbers stored as `(number + 1) / 16`, with 0
        for none: the acting seat; each slot's hidden card; in Kaboo, the held card and each seat's
        sealed claim; and both piles, top first, each padded to the deck's size.
        """
        self._require_reset()
        return np.asarray(global_state.global_state(self.table.as_tables())[0])

    def render(self) -> str | Array | None:
        """The table as text or as an RGB array, as `render_mode` says."""
        self._require_reset()
        return self._renderer.render(self.table.game, self.table.view, self.table.actor)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._renderer.close()

    # Copying

    def clone(self) -> Self:
        """An independent copy of the game. Its spaces are new, and so unseeded."""
        twin = object.__new__(type(self))
        state = twin.__dict__ = self.__dict__.copy()
        for name in ("observation_spaces", "action_spaces", "state_space"):
            state.pop(name, None)
        twin.table = self.table.clone()
        twin._renderer = self._renderer.twin()
        twin.agents = self.agents[:]
        twin.possible_agents = self.possible_agents[:]
        if self._dealt:
            for name in _PER_AGENT:
                state[name] = state[name].copy()
            twin.infos = {agent: info.copy() for agent, info in self.infos.items()}
        return twin

    def resample(self, agent: str, seed: int | None = None) -> Self:
        """A copy in which all that one seat does not know is dealt afresh, later rounds too.

        The unknown cards are dealt uniformly, so the copy ignores what the rivals' play reveals
        about them. In a Kaboo poll, each other seat that has already answered now claims the first
        match that it knows of.

        Args:
            agent: The seat whose knowledge is kept, such as `"player_0"`.
            seed: The seed of the new deal. By default it is random.
        """
        self._require_reset()
        twin = self.clone()
        twin.table.resample(self._seat(agent), seed_of(seed))
        for other in twin.infos.keys() - {agent}:
            twin.infos[other]["illegal"] = False
        return twin

    def save_replay(self, path: str | os.PathLike[str], players: list[str] | None = None) -> None:
        """Save the game so far, for `cardrl.load_replay`.

        Args:
            path: The JSON file to write.
            players: The name of whoever played each seat.
        """
        self._require_reset()
        self.table.record().played_by(players).save(path)

    # Internals

    def _seat(self, agent: str) -> int:
        try:
            return self._seats[agent]
        except (KeyError, TypeError):
            return self._seats[one_of("agent", agent, self.possible_agents)]

    def _legal_moves(self, agent: str) -> dict[int, str]:
        legal = self.observe(agent)["action_mask"].nonzero()[0].tolist()
        return {action: self.action_name(action) for action in legal}

    def _require_reset(self) -> None:
        if not self._dealt:
            raise CardrlError("call reset() first: no game has been dealt yet")

    def _turns(self, limit: int) -> Iterator[str]:
        for _ in itertools.repeat(None, int(min(limit, sys.maxsize))):
            if not self.agents:
                return
            yield self.agent_selection

    def _begin_game(self) -> None:
        """Start the PettingZoo bookkeeping for the game at the table."""
        self._dealt = True
        self._paid = False
        self.agents = self.possible_agents[:]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = self.rewards.copy()
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = self.terminations.copy()
        self.infos: dict[str, dict[str, Any]] = dict.fromkeys(self.agents, _NOTHING_ILLEGAL)
        self._begin_round()
        if self._renderer.mode == "human":
            self.render()

    def _begin_round(self) -> None:
        actor, number, *totals = self.table.read("actor", "round", "totals")
        self.agent_selection = self.possible_agents[actor]
        infos = self.infos
        for seat, agent in enumerate(self.agents):
            infos[agent] = infos[agent] | {"round": number, "total": totals[seat]}

    def _pay(self) -> None:
        over, *rewards = self.table.read("over", "rewards")
        if any(rewards):
            self.rewards = dict(zip(self.agents, rewards, strict=True))
            self._paid = True
            self._accumulate_rewards()
        if over:
            self.terminations = dict.fromkeys(self.agents, True)
        self._begin_round()

    def _checked(self, action: Any) -> int:
        if type(action) is int:
            raise actions.refusal(self.table.game, self.table.records[0], action)
        return actions.as_action(action, self._num_actions)

    def _substitute(self, action: int) -> int:
        game = self.table.game
        records = self.table.records
        if not self._illegal.substitutes:
            raise actions.refusal(game, records[0], action)
        played, _ = self._illegal.made_legal(game, records, np.array([0]), np.array([action]))
        return int(played[0])

    def _retire(self, action: Any) -> None:
        """Let the selected agent leave a finished game, and select the next."""
        self.last(observe=False)
        if action is not None:
            raise CardrlError(f"the game is over, so the only action is None, not {brief(action)}")
        agent = self.agent_selection
        self.agents.remove(agent)
        del self._cumulative_rewards[agent], self.infos[agent]
        del self.terminations[agent], self.truncations[agent]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        for other in self.agents:  # No game goes on with an empty seat.
            self.truncations[other] = self.truncations[other] or not self.terminations[other]
        self.agent_selection = self.agents[0] if self.agents else agent

    def __repr__(self) -> str:
        return short_repr(self, self.table.game, self.table.options)

    def _repr_html_(self) -> str | None:
        return self._renderer.as_html(self.table, self.table.actor) if self._dealt else None


def env_at(table: Table, **render: Any) -> CardEnv:
    """An env that carries on the game at `table`."""
    env = CardEnv(table.game.id, **render, **table.options.as_arguments())
    env.table = table
    env._begin_game()
    env.terminations = dict.fromkeys(env.agents, *table.read("over"))
    return env
