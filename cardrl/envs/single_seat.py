"""The Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from cardrl.agents.opponents import Opponents
from cardrl.core import actions, words
from cardrl.core.actions import as_action
from cardrl.core.game import View
from cardrl.core.safety import one_caller
from cardrl.core.table import Table
from cardrl.engine.jit import Array
from cardrl.envs.one_seat import OneSeatTables
from cardrl.envs.seeding import Seeding
from cardrl.errors import CardrlError
from cardrl.render import RENDER_FPS, RENDER_MODES
from cardrl.render.notebook import short_repr


class SingleSeatEnv(Seeding, gymnasium.Env[Array, Any]):
    """One seat of a game. A step lasts until the learner must decide again, or the game ends.

    It takes the game's rules, `opponents`, `seat`, `illegal`, `trust_code`, `render_mode` and
    `render_seat`.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, game: str, **options: Any) -> None:
        self._core = core = OneSeatTables(game, 1, 1, **options)
        core.tables.keeps_history = True
        self.observation_space = core.observation_space
        self.action_space = core.action_space
        self.layout = core.layout
        self.render_mode = core.renderer.mode
        self._ended = False

    @one_caller
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start the first game of `seed`, or else the next game. `options` sets up a position."""
        setup = self._core.setup(options)
        if (seed := self._seed_for_reset(seed)) is not None:
            self._core.learner.seed(np.array([seed], np.uint64))
        self._ended = False
        self._core.restart(self._core.rows, setup)
        return self._observe(illegal=False)

    @one_caller
    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self._ended:
            raise CardrlError("the game is over: call reset()")
        actions = np.array([as_action(action, self._core.tables.num_actions)], np.int64)
        rewards, over, illegal = self._core.step(actions, self._core.rows)
        self._ended = bool(over[0])
        observation, info = self._observe(bool(illegal[0]))
        return observation, float(rewards[0]), self._ended, False, info

    def action_masks(self) -> Array:
        """Which actions are legal now, as booleans. Once the game is over it allows all."""
        return np.asarray(self._core.masks()[0])

    def view(self) -> View:
        """What the learner's seat knows, as a JSON-ready dict."""
        return self._core.view(0)

    def describe(self) -> str:
        """The rules, what the learner's seat knows and its legal moves, in words."""
        return words.describe(self._core.game, self.view(), self._legal_moves())

    def parse_move(self, text: str) -> int:
        """The action that `text` means, or `IllegalActionError` if it is no legal move."""
        return words.parse_move(text, self._legal_moves())

    def set_opponents(self, opponents: Opponents) -> None:
        """Play others from the next reset on."""
        self._core.set_opponents(opponents)

    def render(self) -> Any:
        return self._core.render(0)

    def close(self) -> None:
        self._core.renderer.close()

    def _legal_moves(self) -> dict[int, str]:
        legal = actions.legal_actions(self._core.tables.records[0])
        return words.move_names(self._core.game, self.view(), legal)

    def _observe(self, illegal: bool) -> tuple[Array, dict[str, Any]]:
        observations, masks = self._core.observe(self._core.rows)
        if self._ended:
            masks[:] = 1
        if self.render_mode == "human":
            self.render()
        seat = int(self._core.seats[0])
        return observations[0], {"action_mask": masks[0], "seat": seat, "illegal": illegal}

    def __repr__(self) -> str:
        return short_repr(self, self._core.game, self._core.tables.options)

    def _repr_html_(self) -> str | None:
        core = self._core
        tables = self._core.tables
        try:
            core.learner.require_reset()
        except CardrlError:
            return None
        table = Table.taken_up(core.game, tables.options, tables.records, tables.scores_at(0))
        return core.renderer.as_html(table, int(core.seats[0]))
