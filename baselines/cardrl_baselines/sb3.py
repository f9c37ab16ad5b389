"""cardrl for sb3-contrib's `MaskablePPO`: a native `VecEnv`, and the slot network as a policy."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from torch import Tensor, nn

from cardrl.agents.opponents import Opponents
from cardrl.agents.sb3_models import trained_under
from cardrl.core.registry import get_game
from cardrl.core.safety import OwnsArrays
from cardrl.engine.jit import Array
from cardrl.envs.aec import observation_box
from cardrl.envs.fixed_settings import FixedSettings
from cardrl.envs.vector import SingleSeatVectorEnv, SubEnv, info_at
from cardrl.errors import import_extra
from cardrl_baselines.networks.settings import NetworkSettings
from cardrl_baselines.networks.slot import SlotNetwork

import_extra("sb3_contrib", "sb3", "The Stable-Baselines3 adapter")

from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy  # noqa: E402
from stable_baselines3.common.vec_env import VecEnv  # noqa: E402

__all__ = ["SeatVecEnv", "SlotPolicy"]

Indices = int | Iterable[int] | None
Info = dict[str, Any]


def _floats(observations: Array) -> Array:
    return observations.astype(np.float32, copy=False)


class SeatVecEnv(OwnsArrays, VecEnv, FixedSettings):
    """Single-seat tables that step in one call, as a Stable-Baselines3 `VecEnv`.

    It reports each finished game in `info["episode"]`, as a `Monitor` would, and adds the rules
    under `cardrl_options`. A saved model keeps those, and so shows where it learned last. The
    observations are floats in either encoding, since a buffer of bytes would cut normalised ones.

    Args:
        game: `"skyjo"` or `"kaboo"`.
        num_envs: The number of tables.
        **options: The Gymnasium env's arguments, such as `opponents`, and the game's rules.

    Example:
        >>> from cardrl_baselines.sb3 import SeatVecEnv
        >>> SeatVecEnv("skyjo", 16, opponents="greedy", reward="score").reset().shape
        (16, 358)
    """

    def __init__(self, game: str, num_envs: int, **options: Any) -> None:
        self._envs = envs = SingleSeatVectorEnv(game, num_envs, AutoresetMode.SAME_STEP, **options)
        envs.core.tables.keeps_history = True
        space = observation_box(envs.core.game, envs.core.tables.options, np.float32)
        self._tables = [SubEnv(envs, row, space) for row in range(num_envs)]
        self._rules = envs.core.tables.options.as_arguments()
        self._returns = np.zeros(num_envs)
        self._lengths = np.zeros(num_envs, np.int64)
        self._started = time.time()
        super().__init__(num_envs, space, envs.single_action_space)

    @property
    def _settings(self) -> dict[str, Any]:
        return self._envs.core.settings

    def set_opponents(self, opponents: Opponents) -> None:
        """Play against `opponents` from each table's next game on."""
        self._envs.set_opponents(opponents)

    def reset(self) -> Array:
        # Stable-Baselines3 gives table i the seed + i, so nearby seeds would share their games.
        seed = self._seeds[0]
        usual = self._options[0]
        observations, info = self._envs.reset(seed=seed, options=usual)
        for row, options in enumerate(self._options):
            if options != usual:
                chosen = {"reset_mask": np.arange(self.num_envs) == row}
                observations, info = self._envs.reset(seed=seed, options=options | chosen)
        self.reset_infos = [info_at(info, row) for row in range(self.num_envs)]
        self._returns[:] = 0
        self._lengths[:] = 0
        self._reset_seeds()
        self._reset_options()
        return _floats(observations)

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[Info]]:
        observations, rewards, terminated, truncated, info = self._envs.step(self._actions)
        columns = info["action_mask"], info["seat"].tolist(), info["illegal"].tolist()
        infos = [
            {"action_mask": mask, "seat": seat, "illegal": illegal, "TimeLimit.truncated": False}
            for mask, seat, illegal in zip(*columns, strict=True)
        ]
        done = terminated | truncated
        self._returns += rewards
        self._lengths += 1
        for row in done.nonzero()[0].tolist():
            self.reset_infos[row] = info_at(info, row)
            infos[row] = info_at(info["final_info"], row) | {
                "TimeLimit.truncated": not terminated[row],
                "terminal_observation": _floats(info["final_obs"][row]),
                "episode": self._end_episode(row),
            }
        return _floats(observations), rewards, done, infos

    def env_method(
        self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any
    ) -> Any:
        """Call a method of the tables at `indices`, or of all, with `args` and `kwargs`.

        `method_name` is `action_masks`, `view`, `render` or `reset`. It can also be
        `set_opponents`, which acts on all tables.
        """
        rows = list(self._get_indices(indices))
        if method_name == "action_masks":
            return self._envs.action_masks()[rows]
        if method_name == "set_opponents" and len(set(rows)) == self.num_envs:
            self.set_opponents(*args, **kwargs)
            return [None] * len(rows)
        if method_name == "reset":
            self._returns[rows] = 0
            self._lengths[rows] = 0
        return [method(*args, **kwargs) for method in self.get_attr(method_name, rows)]

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        return [getattr(self._tables[row], attr_name) for row in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        rows = list(self._get_indices(indices))
        if attr_name == "opponents" and len(set(rows)) == self.num_envs:
            return self.set_opponents(value)
        for row in rows:
            setattr(self._tables[row], attr_name, value)

    def env_is_wrapped(self, wrapper_class: Any, indices: Indices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> list[Any]:
        return list(self._envs.render())

    def close(self) -> None:
        self._envs.close()

    def _end_episode(self, row: int) -> Info:
        earned = float(self._returns[row])
        length = int(self._lengths[row])
        self._returns[row] = 0
        self._lengths[row] = 0
        seconds = round(time.time() - self._started, 6)
        return {"r": earned, "l": length, "t": seconds, "cardrl_options": self._rules}


class _Heads(nn.Module):
    """The slot network, in the shape of the policy's `mlp_extractor`."""

    def __init__(self, network: SlotNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.network(observations)
        return logits, values[:, None]

    def forward_actor(self, observations: Tensor) -> Tensor:
        return self.forward(observations)[0]

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self.forward(observations)[1]


class SlotPolicy(MaskableActorCriticPolicy):
    """The slot network as a policy for `MaskablePPO`. Give its arguments in `policy_kwargs`.

    Args:
        *args: The spaces and the learning rate's schedule, which `MaskablePPO` gives.
        game: `"skyjo"` or `"kaboo"`.
        memory: The env's option of that name.
        network: Sizes such as `{"width": 128}`, as in a config's `[network]`.
        **kwargs: Other arguments of `MaskableActorCriticPolicy`, such as `optimizer_class`.
    """

    def __init__(
        self,
        *args: Any,
        game: str,
        memory: str = "tracked",
        network: dict[str, int] | None = None,
        **kwargs: Any,
    ) -> None:
        self._shape: dict[str, Any] = {"game": game, "memory": memory, "network": network or {}}
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        game, memory, sizes = self._shape.values()
        encoding = trained_under(self.observation_space, get_game(game)).encoding
        heads = _Heads(SlotNetwork(game, memory, NetworkSettings.parse(sizes), encoding))
        self.add_module("mlp_extractor", heads)
        self.add_module("action_net", nn.Identity())
        self.add_module("value_net", nn.Identity())
        options: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self._shape
