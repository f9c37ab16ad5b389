"""What the single and the vector Gymnasium env share: tables with one learner's seat each."""

from typing import Any

import numpy as np
from gymnasium import spaces

from cardrl.agents.opponents import Opponents
from cardrl.core.game import Game, View
from cardrl.core.registry import get_game
from cardrl.core.safety import OwnsArrays
from cardrl.core.setup import NO_SETUP, Setup, setup_for_reset
from cardrl.engine.jit import Array
from cardrl.envs.aec import observation_box
from cardrl.envs.fixed_settings import UNREADABLE, settings_of
from cardrl.envs.specs import with_pools
from cardrl.envs.tables_with_opponents import TablesWithOpponents
from cardrl.errors import CardrlError, UnknownArgumentError
from cardrl.render import Renderer


class OneSeatTables(OwnsArrays):
    def __init__(
        self,
        game: str,
        count: int,
        observations: int,
        /,
        *,
        opponents: Opponents = "greedy",
        seat: int | None = None,
        illegal: str = "substitute",
        trust_code: bool = False,
        render_mode: str | None = None,
        render_seat: int | str | None = None,
        **rules: Any,
    ) -> None:
        self.game = get_game(game)
        options = self.game.options.parse(_known(self.game, rules))
        n = options.num_players
        self._memory = options.memory_mode
        self.layout = self.game.layout_under(options)
        self.observation_space = observation_box(self.game, options)
        self.action_space: spaces.Discrete[Any] = spaces.Discrete(self.game.num_actions(n))
        self.renderer = Renderer(render_mode, render_seat, n)
        self.learner = TablesWithOpponents(
            self.game,
            options,
            count,
            self._pay,
            None,
            seat=seat,
            illegal=illegal,
            trust_code=trust_code,
            observations=observations,
        )
        self.rows = self.learner.rows
        self.tables = self.learner.tables
        self._owed = np.zeros(count, np.float32)
        self.settings = settings_of(
            options,
            game=game,
            seat=seat,
            illegal=illegal,
            trust_code=trust_code,
            render_mode=self.renderer.mode,
            render_seat=render_seat,
            max_episode_steps=UNREADABLE,
        )
        self.set_opponents(opponents)

    @property
    def seats(self) -> Array:
        return self.learner.seats

    def set_opponents(self, opponents: Opponents) -> None:
        if opponents is None:
            raise CardrlError("a single-seat env needs opponents: for none, use cardrl.SelfPlay")
        opponents = with_pools(opponents)
        self.learner.set_opponents(opponents)
        self.settings["opponents"] = opponents

    def setup(self, options: object) -> Setup:
        return setup_for_reset(self.game, self.tables.options, options)

    def restart(self, rows: Array, setup: Setup = NO_SETUP) -> None:
        self._owed[rows] = 0
        self.learner.restart(rows, setup)

    def step(self, actions: Array, rows: Array) -> tuple[Array, Array, Array]:
        """Play `actions` at `rows`. Returns, for every table: reward, game over, and illegal."""
        illegal = np.zeros(len(self.rows), bool)
        rewards = np.zeros(len(self.rows), np.float32)
        illegal[rows] = self.learner.step(rows, actions)
        rewards[rows] = self._owed[rows]
        self._owed[rows] = 0
        return rewards, self.tables.records["over"].copy(), illegal

    def observe(self, rows: Array) -> tuple[Array, Array]:
        """A finished game's mask is all zero: callers fill it, so that masked sampling works."""
        return self.tables.observe_under(self.tables.options, rows, self.seats[rows])

    def masks(self, rows: int | slice = slice(None)) -> Array:
        """As booleans, and all true where the game is over."""
        self.learner.require_ready()
        legal = self.tables.records["legal"][rows, None]
        legal = np.where(legal, legal, -1)
        return np.asarray((legal >> np.arange(self.tables.num_actions) & 1).astype(bool))

    def view(self, row: int) -> View:
        self.learner.require_reset()
        return self.tables.public_view(row, int(self.seats[row]), self.tables.options)

    def render(self, row: int) -> str | Array | None:
        self.learner.require_reset()
        return self.renderer.render(
            self.game, lambda seat: self.tables.view(row, seat, self._memory), int(self.seats[row])
        )

    def _pay(self, rows: Array, rewards: Array) -> None:
        self._owed[rows] += rewards[np.arange(len(rows)), self.seats[rows]]


def _known(game: Game, rules: dict[str, Any]) -> dict[str, Any]:
    for name in rules:
        try:
            game.options.check_names({name: None})
        except CardrlError as error:
            raise UnknownArgumentError(f"unexpected keyword argument {name!r}: {error}") from None
    return rules
