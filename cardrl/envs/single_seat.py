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
from cardrl.envs.fixed_settings import FixedSettings
from cardrl.envs.one_seat import OneSeatTables
from cardrl.envs.seeding import Seeding
from cardrl.envs.specs import JsonSpec
from cardrl.errors import CardrlError
from cardrl.render import RENDER_FPS, RENDER_MODES
from cardrl.render.notebook import short_repr


class SingleSeatEnv(FixedSettings, JsonSpec, Seeding, gymnasium.Env[Array, Any]):
    """One seat of a game, as a Gymnasium env. `gymnasium.make("cardrl/Skyjo-v0")` makes one.

    A step lasts until the learner must decide again, or the game ends.

    Args:
        game: `"skyjo"` or `"kaboo"`. `gymnasium.make` takes it from the id.
        **options: The game's rules, and the keywords below.

    Keyword Args:
        opponents: One agent for all other seats, a list with one for each, or a `Pool`. The
            default is `"greedy"`.
        seat: The learner's seat. By default it is drawn for each game.
        illegal: `"substitute"`, the default, plays a random legal action for a masked one and sets
            `info["illegal"]`. `"raise"` raises `IllegalActionError`.
        trust_code: Lets an opponent's file run the code that it names.
        render_mode: `"ansi"`, `"rgb_array"` or `"human"`.
        render_seat: Whose view is drawn. It is a seat, `"all"`, or by default the learner's.

    Example:
        >>> import gymnasium
        >>> env = gymnasium.make("cardrl/Skyjo-v0", opponents="expert", seat=0)
        >>> observation, info = env.reset(seed=0)
        >>> observation, reward, terminated, truncated, info = env.step(env.action_masks().argmax())
        >>> observation.shape, terminated
        ((358,), False)
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, game: str, **options: Any) -> None:
        self._core = core = OneSeatTables(game, 1, 1, **options)
        core.tables.keeps_history = True
        self.observation_space = core.observation_space
        self.action_space = core.action_space
        self.layout = core.layout
        self._ended = False

    @property
    def _settings(self) -> dict[str, Any]:
        return self._core.settings

    @one_caller
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start a game, and return the learner's first observation and its info.

        Args:
            seed: Starts the first game of this seed. Without one, the next game starts.
            options: Sets the game up, with any of the keys `decks`, `totals` and `dealer`.
        """
        setup = self._core.setup(options)
        if (seed := self._seed_for_reset(seed)) is not None:
            self._core.learner.seed(np.array([seed], np.uint64))
        self._ended = False
        self._core.restart(self._core.rows, setup)
        return self._observe(illegal=False)

    @one_caller
    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Play `action`, and then the opponents' moves. The info holds the next `action_mask`."""
        if self._ended:
            raise CardrlError("the game is over: call reset()")
        actions = np.array([as_action(action, self._core.tables.num_actions)], np.int64)
        rewards, over, illegal = self._core.step(actions, self._core.rows)
        self._ended = bool(over[0])
        observation, info = self._observe(bool(illegal[0]))
        return observation, float(rewards[0]), self._ended, False, info

    def action_masks(self) -> Array:
        """Which actions are legal now, as booleans. Once the game is over it allows all."""
        return self._core.masks(0)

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
        """Play against `opponents` from the next reset on."""
        self._core.set_opponents(opponents)

    def render(self) -> Any:
        """The table as text or as an RGB array, as `render_mode` says."""
        return self._core.render(0)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._core.renderer.close()

    def _legal_moves(self) -> dict[int, str]:
        legal = actions.legal_actions(self._core.tables.records[0])
        return words.move_names(self._core.game, self.view(), legal)

    def _observe(self, illegal: bool) -> tuple[Array, dict[str, Any]]:
        observations, masks = self._core.observe(self._core.rows)
        if self._ended:
            masks[:] = 1
        if self._core.renderer.mode == "human":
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
