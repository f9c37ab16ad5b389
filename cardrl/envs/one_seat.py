"""What the single and the vector Gymnasium env share: tables with one learner's seat each."""

import warnings
from typing import Any

import numpy as np
from gymnasium import spaces

from cardrl.agents.opponents import Opponents
from cardrl.engine.jit import Array
from cardrl.envs.learner_tables import LearnerTables
from cardrl.errors import CardrlError
from cardrl.games import get_game
from cardrl.games.game import View
from cardrl.render import Renderer


class OneSeatTables:
    def __init__(
        self,
        game: str,
        count: int,
        *,
        opponents: Opponents = "greedy",
        seat: int | None = None,
        illegal: str = "substitute",
        render_mode: str | None = None,
        render_seat: int | str | None = None,
        **rules: Any,
    ) -> None:
        self.game = get_game(game)
        options = self.game.options.parse(rules)
        n, self._memory = options.num_players, options.memory_mode
        self.layout = self.game.layout(n, self._memory)
        self.observation_space = spaces.Box(*self.layout.bounds())
        self.action_space: spaces.Discrete[Any] = spaces.Discrete(self.game.num_actions(n))
        self.renderer = Renderer(render_mode, render_seat, n)
        self._learner = learner = LearnerTables(
            self.game, options, count, self._pay, None, seat=seat, illegal=illegal
        )
        self.rows, self.seats, self.tables = learner.rows, learner.seats, learner.tables
        self._owed = np.zeros(count, np.float32)
        self.set_opponents(opponents)

    def set_opponents(self, opponents: Opponents) -> None:
        if opponents is None:
            raise CardrlError("a single-seat env needs opponents: for none, use cardrl.SelfPlay")
        self._learner.set_opponents(opponents)

    def reset(self, seeds: Array | None, options: object) -> None:
        """Start the first game of each seed, or else every table's next game."""
        if options:
            warnings.warn("a single-seat env ignores reset options", stacklevel=3)
        if seeds is None and self._learner.rng is None:
            seeds = np.random.SeedSequence().generate_state(len(self.rows), np.uint64)
        if seeds is not None:
            self._learner.seed(seeds)
        self.restart(self.rows)

    def restart(self, rows: Array) -> None:
        self._owed[rows] = 0
        self._learner.restart(rows)

    def step(self, actions: Array, rows: Array) -> tuple[Array, Array, Array]:
        """Play `actions` at `rows`. Returns, for every table: reward, game over, and illegal."""
        illegal, rewards = np.zeros(len(self.rows), bool), np.zeros_like(self._owed)
        illegal[rows] = self._learner.step(rows, actions)
        rewards[rows], self._owed[rows] = self._owed[rows], 0
        return rewards, self.tables.records["over"].copy(), illegal

    def observe(self, rows: Array) -> tuple[Array, Array]:
        self._learner.require_reset()
        return self.tables.observe(rows, self.seats[rows], self._memory)

    def masks(self) -> Array:
        self._learner.require_reset()
        legal = self.tables.records["legal"][:, None]
        return np.asarray((legal >> np.arange(self.tables.num_actions) & 1).astype(bool))

    def view(self, row: int) -> View:
        self._learner.require_reset()
        return self.tables.view(row, int(self.seats[row]), self._memory)

    def render(self, row: int) -> str | Array | None:
        self._learner.require_reset()
        return self.renderer.render(
            self.game, lambda seat: self.tables.view(row, seat, self._memory), int(self.seats[row])
        )

    def _pay(self, rows: Array, rewards: Array) -> None:
        self._owed[rows] += rewards[np.arange(len(rows)), self.seats[rows]]
