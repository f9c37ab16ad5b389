"""The native Gymnasium vector environment: all tables and all opponents move in batches."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from cardrl.agents.opponents import Opponents
from cardrl.checks import one_of
from cardrl.core.actions import as_actions
from cardrl.engine.jit import Array
from cardrl.envs.batch import table_seeds
from cardrl.envs.one_seat import OneSeatTables
from cardrl.errors import CardrlError
from cardrl.render import RENDER_FPS

_MODES = {mode.value: mode for mode in (AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP)}


class SingleSeatVectorEnv(VectorEnv):  # type: ignore[type-arg, unused-ignore]
    """`num_envs` of `SingleSeatEnv`, with its options.

    With Gymnasium's default `autoreset_mode`, `NEXT_STEP`, a finished table shows its last
    observation, and the next step ignores its action and deals. `SAME_STEP` deals at once, and
    puts the last observation in `info["final_obs"]`.
    """

    def __init__(
        self,
        game: str,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        mode = _MODES[
            one_of("autoreset_mode", getattr(autoreset_mode, "value", autoreset_mode), _MODES)
        ]
        self._core = core = OneSeatTables(game, num_envs, **options)
        if core.renderer.mode == "human":
            raise CardrlError('a vector env renders as "ansi" or "rgb_array", not "human"')
        self.num_envs, self.layout, self.render_mode = (
            len(core.rows),
            core.layout,
            core.renderer.mode,
        )
        self.metadata = {
            "autoreset_mode": mode,
            "render_modes": ["ansi", "rgb_array"],
            "render_fps": RENDER_FPS,
        }
        self.single_observation_space = core.observation_space
        self.single_action_space = core.action_space
        self.observation_space = batch_space(core.observation_space, self.num_envs)
        self.action_space = batch_space(core.action_space, self.num_envs)
        self._same_step = mode is AutoresetMode.SAME_STEP
        self._ended = np.zeros(self.num_envs, bool)

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        seeds = None if seed is None else table_seeds(seed, self.num_envs)
        super().reset(seed=None if seeds is None else int(seeds[0]))
        self._core.reset(seeds, options)
        self._ended = np.zeros(self.num_envs, bool)
        return self._observe(np.zeros(self.num_envs, bool))

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        core, waiting = self._core, self._ended
        rows = np.flatnonzero(~waiting)
        rewards, over, illegal = core.step(as_actions(actions, self.num_envs)[rows], rows)
        terminated, final = over & ~waiting, {}
        restarting = np.flatnonzero(terminated if self._same_step else waiting)
        if len(restarting):
            final = self._final_infos(restarting, illegal) if self._same_step else {}
            core.restart(restarting)
        if not self._same_step:
            self._ended = terminated.copy()
        observations, info = self._observe(illegal)
        return observations, rewards, terminated, np.zeros(self.num_envs, bool), info | final

    def action_masks(self) -> Array:
        """Which actions are legal now, as booleans. A finished table ignores any, so allows all."""
        return self._core.masks() | self._ended[:, None]

    def set_opponents(self, opponents: Opponents) -> None:
        """Play others from each table's next game on."""
        self._core.set_opponents(opponents)

    def render(self) -> tuple[Any, ...]:
        return tuple(self._core.render(row) for row in range(self.num_envs))

    def _observe(self, illegal: Array) -> tuple[Array, dict[str, Any]]:
        observations, masks = self._core.observe(self._core.rows)
        masks[self._ended] = 1
        info = {"action_mask": masks, "seat": self._core.seats.copy(), "illegal": illegal}
        return observations, _present(info, np.ones(self.num_envs, bool))

    def _final_infos(self, rows: Array, illegal: Array) -> dict[str, Any]:
        final, where = np.full(self.num_envs, None, object), np.isin(self._core.rows, rows)
        for row, observation in zip(rows, self._core.observe(rows)[0], strict=True):
            final[row] = observation
        info = _present({"seat": self._core.seats.copy(), "illegal": illegal.copy()}, where)
        return _present({"final_obs": final, "final_info": info}, where)


def _present(info: dict[str, Any], where: Array) -> dict[str, Any]:
    """Gymnasium's vector infos say under `_key` which tables have `key`."""
    return info | {f"_{key}": where.copy() for key in info}
