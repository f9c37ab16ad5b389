"""cardrl for sb3-contrib's `MaskablePPO`: a native `VecEnv`, and the slot network as a policy."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from torch import Tensor, nn

from cardrl.engine.jit import Array
from cardrl.envs.vector import SingleSeatVectorEnv
from cardrl.errors import CardrlError, import_extra
from cardrl_baselines.networks.settings import NetworkSettings
from cardrl_baselines.networks.slot import SlotNetwork

import_extra("sb3_contrib", "sb3", "The Stable-Baselines3 adapter")

from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy  # noqa: E402
from stable_baselines3.common.vec_env import VecEnv  # noqa: E402

__all__ = ["SeatVecEnv", "SlotPolicy"]

Indices = int | Iterable[int] | None


class SeatVecEnv(VecEnv):
    """`num_envs` single-seat tables that step in one call. It takes the Gymnasium env's options."""

    def __init__(self, game: str, num_envs: int, **options: Any) -> None:
        self._envs = envs = SingleSeatVectorEnv(game, num_envs, AutoresetMode.SAME_STEP, **options)
        super().__init__(num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Array:
        # Stable-Baselines3 gives table i the seed + i, so nearby seeds would share their games.
        observations, _ = self._envs.reset(seed=self._seeds[0])
        self._reset_seeds()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        observations, rewards, over, _, info = self._envs.step(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(over):
            infos[row]["terminal_observation"] = info["final_obs"][row]
        for row in np.flatnonzero(info["illegal"]):
            infos[row]["illegal"] = True
        return observations, rewards, over, infos

    def env_method(
        self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any
    ) -> Any:
        """`action_masks`, or a method that acts on all tables, such as `set_opponents`."""
        rows = list(self._get_indices(indices))
        if method_name == "action_masks":
            return self._envs.action_masks()[rows]
        if len(rows) < self.num_envs:
            raise CardrlError(f"{method_name} acts on all tables at once, so it takes no indices")
        return [getattr(self._envs, method_name)(*args, **kwargs)] * len(rows)

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        return [getattr(self._envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        self.env_method("__setattr__", attr_name, value, indices=indices)

    def env_is_wrapped(self, wrapper_class: Any, indices: Indices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> list[Any]:
        return list(self._envs.render())

    def close(self) -> None:
        self._envs.close()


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
    """Its `policy_kwargs` are `game`, and optionally `memory` and a dict of `network` sizes."""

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
        heads = _Heads(SlotNetwork(game, memory, NetworkSettings.parse(sizes)))
        self.add_module("mlp_extractor", heads)
        self.add_module("action_net", nn.Identity())
        self.add_module("value_net", nn.Identity())
        options: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self._shape
