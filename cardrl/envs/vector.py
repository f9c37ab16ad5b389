"""The native Gymnasium vector environment: all tables and all opponents move in batches."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from cardrl.agents.opponents import Opponents
from cardrl.common.checks import MAX_SEED, brief, check_int, one_of, sequence
from cardrl.core.actions import as_actions
from cardrl.core.game import View
from cardrl.core.safety import OwnsArrays, one_caller
from cardrl.engine.jit import Array
from cardrl.engine.rng import spread
from cardrl.envs.fixed_settings import FixedSettings
from cardrl.envs.one_seat import OneSeatTables
from cardrl.envs.seeding import Seeding
from cardrl.envs.specs import JsonSpec
from cardrl.errors import CardrlError
from cardrl.render import RENDER_FPS

_MODES = {mode.value: mode for mode in AutoresetMode}
_OBSERVATIONS_HELD = 4
"""Two steps' observations, and the bounds of the batched space."""


class SingleSeatVectorEnv(FixedSettings, JsonSpec, Seeding, OwnsArrays, VectorEnv):  # type: ignore[type-arg, unused-ignore]
    """Many tables of `SingleSeatEnv` that step in one call. `gymnasium.make_vec` makes one.

    Args:
        game: `"skyjo"` or `"kaboo"`. `gymnasium.make_vec` takes it from the id.
        num_envs: The number of tables.
        autoreset_mode: With `"NextStep"`, a finished table shows its last observation, and the next
            step ignores its action and deals. `"SameStep"` deals at once, and puts the last
            observation in `info["final_obs"]`. `"Disabled"` waits for a `reset_mask`.
        max_episode_steps: Truncates a game after so many of the learner's steps.
        **options: The arguments of `SingleSeatEnv`, such as `opponents`, and the game's rules.

    Example:
        >>> import gymnasium
        >>> envs = gymnasium.make_vec("cardrl/Kaboo-v0", num_envs=8, opponents="expert")
        >>> observations, infos = envs.reset(seed=0)
        >>> observations, rewards, *_ = envs.step(infos["action_mask"].argmax(axis=1))
        >>> observations.shape
        (8, 369)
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
        mode = _MODES[
            one_of("autoreset_mode", getattr(autoreset_mode, "value", autoreset_mode), _MODES)
        ]
        self._step_limit = None
        if max_episode_steps not in (None, -1):  # To `gymnasium.make`, -1 is no limit too.
            self._step_limit = check_int("max_episode_steps", max_episode_steps, 1, 2**62)
        self.core = core = OneSeatTables(game, num_envs, _OBSERVATIONS_HELD, **options)
        """The tables, for cardrl's own modules. It is not part of the public API."""
        if core.renderer.mode == "human":
            raise CardrlError('a vector env renders as "ansi" or "rgb_array", not "human"')
        core.settings["num_envs"] = len(core.rows)
        core.settings["autoreset_mode"] = mode
        core.settings["max_episode_steps"] = self._step_limit
        self.layout = core.layout
        self.metadata = {
            "autoreset_mode": mode,
            "render_modes": ["ansi", "rgb_array"],
            "render_fps": RENDER_FPS,
        }
        self.single_observation_space = core.observation_space
        self.single_action_space = core.action_space
        self.observation_space = batch_space(core.observation_space, self.num_envs)
        self.action_space = batch_space(core.action_space, self.num_envs)
        self._ended = np.zeros(self.num_envs, bool)
        self._steps = np.zeros(self.num_envs, np.int64)

    @property
    def _settings(self) -> dict[str, Any]:
        return self.core.settings

    @cached_property
    def _sub_envs(self) -> list["SubEnv"]:
        return [SubEnv(self, row, self.single_observation_space) for row in range(self.num_envs)]

    @one_caller
    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start a game at each table, and return the observations and the infos.

        Args:
            seed: One seed, which is spread over the tables, or a list with one for each. A table
                without a seed starts its next game.
            options: Sets each game up, as in `SingleSeatEnv`. Its key `reset_mask`, an array of
                booleans, resets those tables only.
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
        """Play `actions`, one for each table, and then the opponents' moves."""
        core = self.core
        count = len(core.rows)
        waiting = self._ended
        mode = core.settings["autoreset_mode"]
        if mode is AutoresetMode.DISABLED and waiting.any():
            raise CardrlError(
                f"the game at table {waiting.argmax()} is over, and autoreset is disabled: "
                'call reset(options={"reset_mask": terminated | truncated})'
            )
        playing = ~waiting
        rows = playing.nonzero()[0]
        rewards, over, illegal = core.step(as_actions(actions, count)[rows], rows)
        terminated = over & playing
        truncated = np.zeros(count, bool)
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
        info = _present(info, np.ones(count, bool)) | final
        return observations, rewards, terminated, truncated, info

    def action_masks(self) -> Array:
        """Which actions are legal now, as booleans. A finished game allows all."""
        return self.core.masks()

    def set_opponents(self, opponents: Opponents) -> None:
        """Play against `opponents` from each table's next game on."""
        self.core.set_opponents(opponents)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call the method `name` of each table with `args` and `kwargs`, or read that attribute.

        A table has the settings, the spaces, `layout`, `action_masks`, `render` and `reset`.
        `set_opponents` acts on all tables.
        """
        if name == "set_opponents":
            self.set_opponents(*args, **kwargs)
            return (None,) * self.num_envs
        found = (getattr(env, name) for env in self._sub_envs)
        return tuple(each(*args, **kwargs) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """The attribute `name` of each table."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set the attribute `name` of each table to `values`, or to its entry in that list.

        Of the settings, only `opponents` can be changed, and only for all tables alike.
        """
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise CardrlError(
                f"a list of values needs one for each of {self.num_envs} tables, not {len(values)}"
            )
        if name == "opponents" and all(value == values[0] for value in values):
            return self.set_opponents(values[0])
        for env, value in zip(self._sub_envs, values, strict=True):
            setattr(env, name, value)

    def render(self) -> tuple[Any, ...]:
        """Each table as text or as an RGB array, as `render_mode` says."""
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


class SubEnv(FixedSettings):
    """One table of a vector env, as `call`, `get_attr` and `set_attr` reach it."""

    spec = None

    def __init__(self, envs: SingleSeatVectorEnv, row: int, observation_space: Any) -> None:
        self._envs = envs
        self._row = row
        self.observation_space = observation_space
        self.action_space = envs.single_action_space
        self.layout = envs.layout
        self.metadata = envs.metadata

    @property
    def _settings(self) -> dict[str, Any]:
        return self._envs.core.settings

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, Any]:
        chosen = np.arange(self._envs.num_envs) == self._row
        observations, info = self._envs.reset(
            seed=[seed] * len(chosen), options=(options or {}) | {"reset_mask": chosen}
        )
        observation = observations[self._row].astype(self.observation_space.dtype)
        return observation, info_at(info, self._row)

    def action_masks(self) -> Array:
        return self._envs.core.masks(self._row)

    def view(self) -> View:
        if not self._envs.core.tables.keeps_history:
            raise CardrlError(
                "a view holds its round's history, which this vector env does not keep: "
                'give make_vec vectorization_mode="sync"'
            )
        return self._envs.core.view(self._row)

    def render(self) -> str | Array | None:
        return self._envs.core.render(self._row)

    def set_opponents(self, _opponents: Opponents) -> None:
        raise CardrlError("opponents can only be set for all tables alike")


def info_at(info: dict[str, Any], row: int) -> dict[str, Any]:
    """One table's info, as `SingleSeatEnv` gives it."""
    seat = int(info["seat"][row])
    illegal = bool(info["illegal"][row])
    return {"action_mask": info["action_mask"][row], "seat": seat, "illegal": illegal}


def _present(info: dict[str, Any], where: Array) -> dict[str, Any]:
    """Gymnasium's vector infos say under `_key` which tables have `key`."""
    return info | {f"_{key}": where.copy() for key in info}
