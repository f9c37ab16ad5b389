"""Models of Stable-Baselines3 as agents, fed what they were fed in training."""

import inspect
import itertools
from typing import Any

import numpy as np

from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError


class Sb3Agent:
    """A model of sb3-contrib's, such as `MaskablePPO`, playing its most likely action."""

    def __init__(self, model: Any, game: Game) -> None:
        self.model = model
        self.name = type(model).__name__
        if "action_masks" not in inspect.signature(model.predict).parameters:
            raise CardrlError(f"{self.name} takes no action masks: train a MaskablePPO instead")
        space = model.observation_space
        self._trained = trained = trained_under(space, game)
        self._layout = game.layout_under(trained)
        self.memory = trained.memory_mode
        self.encoding = trained.encoding
        # What a model declares of its training wins over what its space carries.
        for name in set(trained.SHORTCUTS) - {"memory"}:
            setattr(self, name, getattr(model, name, _stamp(space).get(name)))
        self._statistics = _statistics(model)

    def act(self, observations: Array, action_masks: Array) -> Any:
        rows, masks = self._as_in_training(observations, action_masks)
        return self.model.predict(rows, action_masks=masks, deterministic=True)[0]

    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        rows, masks = self._as_in_training(observations, action_masks)
        policy = getattr(self.model, "policy", self.model)
        policy.set_training_mode(False)
        found = policy.get_distribution(policy.obs_to_tensor(rows)[0], masks)
        return np.asarray(found.distribution.probs.detach().cpu().numpy() * (masks > 0))

    def _as_in_training(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        rows = np.asarray(observations)
        masks = np.asarray(masks)
        if rows.shape[1:] != (self._layout.size,):
            raise CardrlError(
                f"it was trained for {self._trained.num_players} players, on observations of "
                f"{self._layout.size} numbers, and got an array of shape {rows.shape}"
            )
        offered = self._trained.narrow(self._layout, rows, masks)
        rows = rows.astype(self.model.observation_space.dtype)
        rows = rows if self._statistics is None else self._statistics.normalize_obs(rows)
        return rows, np.where(offered.any(axis=1, keepdims=True), offered, masks)


def trained_under(space: Any, game: Game) -> Options:
    """The options that an observation space carries. A bare space tells only by its size."""
    if (named := getattr(space, "cardrl_game", None)) is None:
        for memory, encodings in game.observers.items():
            for encoding, n in itertools.product(encodings, game.table_sizes):
                layout = game.layout(n, memory, encoding)
                if (space.shape, space.dtype) == ((layout.size,), layout.dtype):
                    return game.options.parse({"num_players": n}).shown_as(memory, encoding)
    elif named == game.id:
        return game.options.stored(_stamp(space))
    raise CardrlError(f"this model was not trained on observations of {game.name}")


def _stamp(space: Any) -> dict[str, Any]:
    return getattr(space, "cardrl_options", {})


def _statistics(model: Any) -> Any:
    """The `VecNormalize` that scales the model's observations, if it was trained with one."""
    wrapper = model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None
    space = model.observation_space
    if wrapper is not None and wrapper.norm_obs:
        if space.dtype.kind != "f":
            raise CardrlError(
                f"this model's normalised observations were cut to {space.dtype} in training, so "
                "it cannot play as it learnt: train it on cardrl_baselines.sb3.SeatVecEnv"
            )
        return wrapper
    # A saved model has no documented record of the wrapper, but it keeps its last observations.
    seen = getattr(model, "_last_obs", None)
    if seen is not None and ((seen < space.low) | (seen > space.high)).any():
        raise CardrlError(
            "this model was trained on normalised observations, and lacks their statistics. Give "
            "the model itself, loaded with them: "
            "MaskablePPO.load(path, env=VecNormalize.load(statistics_path, tables))"
        )
    return None
