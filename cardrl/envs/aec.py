"""The PettingZoo AEC environment."""

import os
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from cardrl.checks import brief, one_of, seed_of
from cardrl.envs import actions, truth
from cardrl.envs.setup import Setup, without_unknown_keys
from cardrl.envs.tables import blank_tables, copy_of, field_reader, view_of
from cardrl.errors import CardrlError
from cardrl.games import get_game
from cardrl.games.game import View, player_name
from cardrl.games.jit import Array
from cardrl.games.loops import REFUSED, SCORED, kernels_for
from cardrl.render import RENDER_FPS, RENDER_MODES, Screen

if TYPE_CHECKING:
    from cardrl.envs.replay import Replay

_ONLY_ROW = np.zeros(1, np.int64)
_FLOAT32, _INT8 = np.dtype(np.float32), np.dtype(np.int8)
_NO_SETUP, _NOTHING_ILLEGAL = Setup(), {"illegal": False}
_PER_AGENT = ("rewards", "_cumulative_rewards", "terminations", "truncations")


class CardEnv(AECEnv):
    """One table of a game. The order checks are built in, since wrappers cost most of the speed.

    `render_seat` is whose view `render` draws: a seat, `"all"` for every card, or `None` for
    whoever is to act. `illegal="substitute"` plays a random legal action instead of raising.
    """

    # `reset` sets these.
    agent_selection: str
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
        self._game = get_game(game)
        self._rules = self._game.rules.parse(rules)
        n, self._memory = self._rules.num_players, self._rules.memory_mode
        self._substitutes = one_of("illegal mode", illegal, actions.ILLEGAL_MODES) == "substitute"
        self._screen = Screen(render_mode, render_seat, n)
        self.render_mode = self._screen.mode
        self.metadata = {
            "name": f"{self._game.name}_v{self._game.version}",
            "render_modes": list(RENDER_MODES),
            "render_fps": RENDER_FPS,
            "is_parallelizable": False,
        }
        self.layout = self._game.layout(n, self._memory)
        self.possible_agents = [player_name(seat) for seat in range(n)]
        self.agents: list[str] = []
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self._num_actions = self._game.num_actions(n)
        self._kernels = kernels_for(self._game, self._memory)
        self._tables = blank_tables(self._game, self._rules, 1)
        self._dealt = self._live = self._warned = False

    @property
    def rules(self) -> dict[str, Any]:
        """Every option, with the defaults filled in."""
        return self._rules.as_dict()

    # Spaces

    @cached_property
    def observation_spaces(self) -> dict[str, spaces.Dict]:
        return {
            agent: spaces.Dict(
                observation=spaces.Box(*self.layout.bounds()),
                action_mask=spaces.Box(0, 1, (self._num_actions,), np.int8),
            )
            for agent in self.possible_agents
        }

    @cached_property
    def action_spaces(self) -> dict[str, spaces.Discrete[Any]]:
        return {agent: spaces.Discrete(self._num_actions) for agent in self.possible_agents}

    @cached_property
    def state_space(self) -> spaces.Box:
        return truth.state_space(self._game, self._rules)

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[self.possible_agents[self._seat(agent)]]

    def action_space(self, agent: str) -> spaces.Discrete[Any]:
        return self.action_spaces[self.possible_agents[self._seat(agent)]]

    # Playing

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start the first game of `seed`, or else the next game. `options` sets up a position."""
        setup = _NO_SETUP
        if options is not None:
            known = without_unknown_keys(self._game, options)
            setup = Setup.parse(self._game, self._rules.num_players, known)
        if seed is None and self._dealt:
            self._start(self._seed, self._game_number + 1, setup)
        else:
            self._start(seed_of(seed), 0, setup)

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        self._require_reset()
        return self._turns(max_iter)

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.agents:
            self._require_reset()
            raise CardrlError("the game is over and every agent has left: call reset()")
        agent = self.agent_selection
        observation = self.observe(agent) if observe else None
        reward, over = self._cumulative_rewards[agent], not self._live
        return observation, reward, over, False, self.infos[agent]

    def observe(self, agent: str) -> dict[str, Array]:
        seat = self._seats.get(agent) if type(agent) is str else None
        if seat is None or not self._dealt:
            seat = self._seat(agent)
            self._require_reset()
        row, mask = np.empty(self.layout.size, _FLOAT32), np.empty(self._num_actions, _INT8)
        self._kernels.observe_one(self._tables, seat, row, mask)
        return {"observation": row, "action_mask": mask}

    def step(self, action: Any) -> None:
        if not self._live:
            return self._retire(action)
        if type(action) is np.int64:
            action = int(action)
        if type(action) is not int or not 0 <= action < self._num_actions:
            action = self._checked(action)
        agent, outcome = self.agent_selection, self._kernels.move_one(self._tables, action)
        illegal = outcome == REFUSED
        if illegal:
            action = self._substitute(action)
            outcome = self._kernels.move_one(self._tables, action)
        if illegal or self.infos[agent]["illegal"]:
            self.infos[agent] = self.infos[agent] | {"illegal": illegal}
        self._actions.append(action)
        self._cumulative_rewards[agent] = 0.0
        if self._paid:
            self.rewards, self._paid = dict.fromkeys(self.agents, 0.0), False
        if outcome == SCORED:
            self._pay()
        else:
            self.agent_selection = self.possible_agents[outcome]
        if self.render_mode == "human":
            self.render()

    # Looking

    def view(self, agent: str) -> View:
        """What that seat knows, as a JSON-ready dict."""
        return self._view(self._seat(agent))

    def action_name(self, action: int) -> str:
        """What `action` means in the current phase, in words."""
        self._require_reset()
        number = actions.as_action(action, self._num_actions)
        return actions.action_name(self._game, self._tables[0], number)

    def state(self) -> Array:
        """The whole truth, for centralised critics."""
        self._require_reset()
        return truth.state(self._game, self._tables)

    def render(self) -> str | Array | None:
        self._require_reset()
        return self._screen.render(self._game, self._view, int(self._tables["actor"][0]))

    def close(self) -> None:
        self._screen.close()

    # Copying

    def clone(self) -> Self:
        """An independent copy of the game. Its spaces are new, and so unseeded."""
        twin = object.__new__(type(self))
        state = twin.__dict__ = self.__dict__.copy()
        for name in ("observation_spaces", "action_spaces", "state_space"):
            state.pop(name, None)
        twin._tables, twin._screen = copy_of(self._tables), self._screen.twin()
        twin.agents, twin.possible_agents = self.agents[:], self.possible_agents[:]
        if self._dealt:
            for name in _PER_AGENT:
                state[name] = state[name].copy()
            twin.infos = {agent: info.copy() for agent, info in self.infos.items()}
            twin._actions, twin._met = self._actions[:], self._met[:]
        return twin

    def resample(self, agent: str, seed: int | None = None) -> Self:
        """A copy in which all that the seat does not know is dealt afresh, later rounds too."""
        self._require_reset()
        self._rules.check_resample()
        seat, seed, twin = self._seat(agent), seed_of(seed), self.clone()
        self._kernels.resample(twin._tables, seat, np.uint64(seed))
        twin._seed, twin._game_number = int(twin._tables["seed"][0]), 0
        twin._setup, twin._actions, twin._replayable = _NO_SETUP, bytearray(), False
        for other in twin.infos.keys() - {agent}:
            twin.infos[other]["illegal"] = False
        return twin

    def save_replay(self, path: str | os.PathLike[str]) -> None:
        """Save the game so far as a JSON file that `cardrl.load_replay` plays back."""
        self._replay().save(path)

    # The works

    def _seat(self, agent: str) -> int:
        try:
            return self._seats[agent]
        except (KeyError, TypeError):
            return self._seats[one_of("agent", agent, self.possible_agents)]

    def _require_reset(self) -> None:
        if not self._dealt:
            raise CardrlError("call reset() first: no game has been dealt yet")

    def _turns(self, limit: int) -> Iterator[str]:
        while self.agents and limit > 0:
            limit -= 1
            yield self.agent_selection

    def _view(self, seat: int | None, memory: str | None = None) -> View:
        self._require_reset()
        return view_of(
            self._game, self._tables[0], seat, memory or self._memory, self._round_scores
        )

    def _start(self, seed: int, game_number: int, setup: Setup) -> None:
        self._seed, self._game_number, tables = seed, game_number, self._tables
        tables["seed"], tables["game"] = seed, game_number
        self._kernels.start(tables, _ONLY_ROW)
        if setup.totals is not None:
            tables["totals"][0, : len(setup.totals)] = setup.totals
        if setup.dealer is not None:
            tables["first_dealer"] = setup.dealer
        if setup.decks or setup.dealer is not None:
            self._stack(setup.decks[0] if setup.decks else ())
        self._take_over(self._tables, ())
        self._setup, self._replayable = setup, True
        if self.render_mode == "human":
            self.render()

    def _take_over(self, tables: Array, round_scores: Iterable[tuple[int, ...]]) -> None:
        """Start the PettingZoo bookkeeping for a game in progress."""
        self._tables, self._round_scores = tables, tuple(round_scores)
        self._setup, self._actions = _NO_SETUP, bytearray()
        self._met = bytearray(len(self.possible_agents))  # seats that `cardrl.choose` has asked
        self._dealt = self._live = True
        self._paid = self._replayable = False
        self.agents = self.possible_agents[:]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = self.rewards.copy()
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = self.terminations.copy()
        self.infos: dict[str, dict[str, Any]] = dict.fromkeys(self.agents, _NOTHING_ILLEGAL)
        self._begin_round()

    def _stack(self, top: tuple[int, ...]) -> None:
        self._kernels.stack(self._tables, np.array(top, np.int8))

    def _begin_round(self) -> None:
        read = field_reader(self._game, len(self.agents), "actor", "round", "totals")
        actor, number, *totals = read(self._tables.tobytes())
        self.agent_selection, infos = self.possible_agents[actor], self.infos
        for seat, agent in enumerate(self.agents):
            infos[agent] = infos[agent] | {"round": number, "total": totals[seat]}

    def _pay(self) -> None:
        n = len(self.agents)
        outcome = field_reader(self._game, n, "over", "scores", "rewards")(self._tables.tobytes())
        over, scores, rewards = outcome[0], outcome[1 : 1 + n], outcome[1 + n :]
        self._round_scores += (scores,)
        if any(rewards):
            self.rewards, self._paid = dict(zip(self.agents, rewards, strict=True)), True
            self._accumulate_rewards()
        if over:
            self._live, self.terminations = False, dict.fromkeys(self.agents, True)
        elif len(self._round_scores) < len(self._setup.decks):
            self._stack(self._setup.decks[len(self._round_scores)])
        self._begin_round()

    def _checked(self, action: Any) -> int:
        if type(action) is int:
            raise actions.refusal(self._game, self._tables[0], action)
        return actions.as_action(action, self._num_actions)

    def _substitute(self, action: int) -> int:
        table = self._tables[0]
        if not self._substitutes:
            raise actions.refusal(self._game, table, action)
        if not self._warned:
            warnings.warn(actions.SUBSTITUTE_WARNING, stacklevel=3)
            self._warned = True
        chance = np.random.default_rng([int(table["key"]), len(self._actions)])
        return int(chance.choice(actions.legal_actions(table)))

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
        self.agent_selection = self.agents[0] if self.agents else agent

    def _replay(self) -> "Replay":
        from cardrl.envs.replay import Replay, result_of

        self._require_reset()
        if not self._replayable:
            raise CardrlError("a resampled game has no seed that deals it, so it has no replay")
        return Replay(
            game=self._game.name,
            rules=self.rules,
            seed=self._seed,
            game_number=self._game_number,
            setup=self._setup.as_options(self._game),
            actions=list(self._actions),
            result=result_of(self._view(0)),
        )
