"""The native Gymnasium vector environment: all tables and all opponents move in batches."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from cardrl.agents.opponents import Opponents
from cardrl.common.checks import MAX_SEED, brief, check_int, one_of, sequence
from cardrl.core.actions import as_actions
from cardrl.core.safety import OwnsArrays, one_caller
from cardrl.engine.jit import Array
from cardrl.engine.rng import spread
from cardrl.envs.one_seat import OneSeatTables
from cardrl.envs.seeding import Seeding
from cardrl.errors import CardrlError
from cardrl.render import RENDER_FPS

_MODES = {mode.value: mode for mode in AutoresetMode}
_OBSERVATIONS_HELD = 4
"""Two steps' observations, and the bounds of the batched space."""


class SingleSeatVectorEnv(Seeding, OwnsArrays, VectorEnv):  # type: ignore[type-arg, unused-ignore]
    """`num_envs` of `SingleSeatEnv`, with its options.

    With Gymnasium's default `autoreset_mode`, `NEXT_STEP`, a finished table shows its last
    observation, and the next step ignores its action and deals. `SAME_STEP` deals at once, and
    puts the last observation in `info["final_obs"]`. `DISABLED` waits for a `reset_mask`.
    """

    def __init__(
        self,
        game: str,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        *,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        self.autoreset_mode = _MODES[
            one_of("autoreset_mode", getattr(autoreset_mode, "value", autoreset_mode), _MODES)
        ]
        self._step_limit = None
        if max_episode_steps not in (None, -1):  # To `gymnasium.make`, -1 is no limit too.
            self._step_limit = check_int("max_episode_steps", max_episode_steps, 1, 2**62)
        self.core = core = OneSeatTables(game, num_envs, _OBSERVATIONS_HELD, **options)
        """The tables, for cardrl's own modules. It is not part of the public API."""
        if core.renderer.mode == "human":
            raise CardrlError('a vector env renders as "ansi" or "rgb_array", not "human"')
        self.num_envs = len(core.rows)
        self.layout = core.layout
        self.render_mode = core.renderer.mode
        self.metadata = {
            "autoreset_mode": self.autoreset_mode,
            "render_modes": ["ansi", "rgb_array"],
            "render_fps": RENDER_FPS,
        }
        self.single_observation_space = core.observation_space
        self.single_action_space = core.action_space
        self.observation_space = batch_space(core.observation_space, self.num_envs)
        self.action_space = batch_space(core.action_space, self.num_envs)
        self._ended = np.zeros(self.num_envs, bool)
        self._steps = np.zeros(self.num_envs, np.int64)

    @one_caller
    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start the first game of each table's seed, or where it has none, its next game.

        `options` sets up a position at each table, and its `reset_mask` says at which.
        """
        chosen = np.ones(self.num_envs, bool)
        if isinstance(options, Mapping) and "reset_mask" in options:
            options = dict(options)
            chosen = self._checked_mask(options.pop("reset_mask"))
        rows = np.flatnonzero(chosen)
        setup = self.core.setup(options or None)
        self._seed(seed, rows)
        self._ended[rows] = False
        self._steps[rows] = 0
        self.core.restart(rows, setup)
        observations, info = self._observe(np.zeros(self.num_envs, bool))
        return observations, _present(info, chosen)

    @one_caller
    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        core = self.core
        waiting = self._ended
        mode = self.autoreset_mode
        if mode is AutoresetMode.DISABLED and waiting.any():
            raise CardrlError(
                f"the game at table {waiting.argmax()} is over, and autoreset is disabled: "
                'call reset(options={"reset_mask": terminated | truncated})'
            )
        playing = ~waiting
        rows = playing.nonzero()[0]
        rewards, over, illegal = core.step(as_actions(actions, self.num_envs)[rows], rows)
        terminated = over & playing
        truncated = np.zeros(self.num_envs, bool)
        final = {}
        if self._step_limit is not None:
            self._steps[rows] += 1
            truncated = playing & (self._steps >= self._step_limit)
        ended = terminated | truncated
        same_step = mode is AutoresetMode.SAME_STEP
        if len(restarting := (ended if same_step else waiting).nonzero()[0]):
            if same_step:
                final = self._final_infos(ended, terminated, illegal)
                illegal[restarting] = False
            self._steps[restarting] = 0
            core.restart(restarting)
        if not same_step:
            self._ended = ended
        observations, info = self._observe(illegal)
        info = _present(info, np.ones(self.num_envs, bool)) | final
        return observations, rewards, terminated, truncated, info

    def action_masks(self) -> Array:
        """Which actions are legal now, as booleans. A finished game allows all."""
        return self.core.masks()

    def set_opponents(self, opponents: Opponents) -> None:
        """Play others from each table's next game on."""
        self.core.set_opponents(opponents)

    def render(self) -> tuple[Any, ...]:
        return tuple(self.core.render(row) for row in range(self.num_envs))

    def _checked_mask(self, mask: object) -> Array:
        if not isinstance(mask, np.ndarray) or (mask.dtype, mask.shape) != (bool, (self.num_envs,)):
            raise CardrlError(
                f"reset_mask must be an array of {self.num_envs} booleans, not {brief(mask)}"
            )
        if not mask.any():
            raise CardrlError("reset_mask must choose at least one table")
        if not mask.all():
            self.core.learner.require_ready()
        return mask

    def _seed(self, seed: Any, rows: Array) -> None:
        """One seed is spread over the tables. In a list, each is as `SingleSeatEnv` takes it."""
        learner = self.core.learner
        everywhere = len(rows) == self.num_envs
        apart = []
        if isinstance(seed, list | tuple | range | np.ndarray):
            apart = self._checked_seeds(seed)
            seed = None
        elif seed is not None and not everywhere:
            apart = spread(check_int("seed", seed, 0, MAX_SEED), self.num_envs).tolist()
        if everywhere and apart and None not in apart:
            self.np_random = np.random.default_rng(apart)
        if everywhere and (seed := self._seed_for_reset(seed)) is not None:
            learner.seed(spread(seed, self.num_envs))
        for row in rows.tolist() if apart else ():
            if apart[row] is not None:
                learner.seed_apart(row, apart[row])

    def _checked_seeds(self, seed: object) -> list[Any]:
        if len(seeds := sequence("seed", seed)) != self.num_envs:
            raise CardrlError(
                f"a list of seeds needs one for each of {self.num_envs} tables, not {len(seeds)}"
            )
        return [
            None if each is None else check_int("each seed", each, 0, MAX_SEED) for each in seeds
        ]

    def _observe(self, illegal: Array) -> tuple[Array, dict[str, Any]]:
        observations, masks = self.core.observe(self.core.rows)
        if len(ended := self._ended.nonzero()[0]):
            masks[ended[self.core.tables.records["over"][ended]]] = 1
        return observations, {
            "action_mask": masks,
            "seat": self.core.seats.copy(),
            "illegal": illegal,
        }

    def _final_infos(self, ended: Array, terminated: Array, illegal: Array) -> dict[str, Any]:
        rows = ended.nonzero()[0]
        final = np.full(self.num_envs, None, object)
        masks = np.zeros((self.num_envs, self.core.tables.num_actions), np.int8)
        observations, masks[rows] = self.core.observe(rows)
        masks[terminated] = 1
        for row, observation in zip(rows, observations, strict=True):
            final[row] = observation
        info = {"action_mask": masks, "seat": self.core.seats * ended, "illegal": illegal & ended}
        return _present({"final_obs": final, "final_info": _present(info, ended)}, ended)


def _present(info: dict[str, Any], where: Array) -> dict[str, Any]:
    """Gymnasium's vector infos say under `_key` which tables have `key`."""
    return info | {f"_{key}": where.copy() for key in info}
