"""Models of Stable-Baselines3 as agents, fed what they were fed in training."""

import inspect
import itertools
from typing import Any

import numpy as np

from cardrl.agents.trained import masks_in_training, require_numbers
from cardrl.core.game import Game
from cardrl.core.layout import Layout
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError, import_extra


class Sb3Agent:
    """A model of sb3-contrib's, such as `MaskablePPO`, playing its most likely action."""

    def __init__(self, model: Any, game: Game) -> None:
        self.model = model
        self.name = type(model).__name__
        if "action_masks" not in inspect.signature(model.predict).parameters:
            raise CardrlError(f"{self.name} takes no action masks: train a MaskablePPO instead")
        self._trained = trained = trained_under(model.observation_space, game)
        self._layout = game.layout_under(trained)
        self.memory = trained.memory_mode
        self.encoding = trained.encoding
        self._statistics = _statistics(model)
        _require_unchanged_observations(model, self._layout, self._statistics is not None)
        latest = _latest_stamp(model)
        stamp = _stamp(model.observation_space) if latest is None else latest
        self._latest = game.options.stored(stamp) if stamp else trained
        if stamp:
            left_out = (*trained.SHORTCUTS, "encoding")
            self.trained_rules = {k: v for k, v in vars(self._latest).items() if k not in left_out}
        if latest is None:
            # The first env may not be the last. A model that declares nothing is watched for moves
            # which show that it learned under other rules, so leave the defaults undeclared.
            stamp = self._latest.changed_rules()
        # What a model declares of its training wins over what its envs left in it.
        for name in set(trained.SHORTCUTS) - {"memory"}:
            setattr(self, name, getattr(model, name, stamp.get(name)))

    def act(self, observations: Array, action_masks: Array) -> Any:
        if hasattr(getattr(self.model, "policy", self.model), "get_distribution"):
            return self.probabilities(observations, action_masks).argmax(axis=1)
        rows, masks = self._as_in_training(observations, action_masks)
        return self.model.predict(rows, action_masks=masks, deterministic=True)[0]

    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        rows, masks = self._as_in_training(observations, action_masks)
        policy = getattr(self.model, "policy", self.model)
        policy.set_training_mode(False)
        # The policy keeps its last distribution, which could not be deep-copied with a gradient.
        with import_extra("torch", "sb3", "Playing a Stable-Baselines3 model").no_grad():
            distribution = policy.get_distribution(policy.obs_to_tensor(rows)[0], masks)
            probabilities = distribution.distribution.probs.cpu().numpy()
        return np.asarray(require_numbers(self.name, probabilities) * (masks > 0))

    def _as_in_training(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        rows = np.asarray(observations)
        masks = np.asarray(masks)
        if rows.shape[1:] != (self._layout.size,):
            raise CardrlError(
                f"it was trained for {self._trained.num_players} players, on observations of "
                f"{self._layout.size} numbers, and got an array of shape {rows.shape}. "
                f'An agent that wraps it must declare encoding = "{self.encoding}" and '
                f'memory = "{self.memory}"'
            )
        masks = masks_in_training(self._latest, self._layout, rows, masks)
        rows = rows.astype(self.model.observation_space.dtype)
        rows = rows if self._statistics is None else self._statistics.normalize_obs(rows)
        return rows, masks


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


def _latest_stamp(model: Any) -> dict[str, Any] | None:
    """The options of the env in which the model learned last, if it has any record of that.

    After `set_env`, a model's own observation space is still that of its first env.
    """
    env = getattr(model, "env", None)
    if env is not None and _last_observations(model) is not None:  # `set_env` clears those.
        return _stamp(env.observation_space)
    episodes = getattr(model, "ep_info_buffer", None) or [{}]
    return episodes[-1].get("cardrl_options")


def _last_observations(model: Any, normalised: bool = False) -> Array | None:
    """Some observations from training, as they were before any `VecNormalize` that is known of.

    A saved model has no documented record of its env, but it keeps these.
    """
    return getattr(model, "_last_original_obs" if normalised else "_last_obs", None)


def _statistics(model: Any) -> Any:
    """The `VecNormalize` that scales the model's observations, if it was trained with one."""
    wrapper = model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None
    if wrapper is None or not wrapper.norm_obs:
        return None
    if (dtype := model.observation_space.dtype).kind != "f":
        raise CardrlError(
            f"this model's normalised observations were cut to {dtype} in training, so "
            "it cannot play as it learnt: train it on cardrl_baselines.sb3.SeatVecEnv"
        )
    return wrapper


def _require_unchanged_observations(model: Any, layout: Layout, normalised: bool) -> None:
    """Refuse a model that learned behind a wrapper which cannot be applied here."""
    space = model.observation_space
    seen = _last_observations(model, normalised)
    # With no observations to go by, a space without bounds is the mark of a normalising wrapper.
    unchanged = space.is_bounded() if seen is None else _could_be_dealt(seen, layout, space)
    if not (unchanged or normalised) and _last_observations(model, normalised=True) is not None:
        raise CardrlError(
            "this model was trained on normalised observations, and lacks their statistics. Give "
            "the model itself, loaded with them: "
            "MaskablePPO.load(path, env=VecNormalize.load(statistics_path, tables))"
        )
    if not _stamp(space):
        low, high = layout.bounds()
        unchanged &= bool(((space.low <= low) & (high <= space.high)).all())
    if not unchanged or _has_observation_wrapper(getattr(model, "env", None)):
        raise CardrlError(
            "this model was trained behind a wrapper that changes observations, such as "
            "NormalizeObservation, so it cannot play on the game's own. Give an agent whose act() "
            "makes the same change and then calls model.predict, or normalise with VecNormalize"
        )


def _could_be_dealt(observations: Array, layout: Layout, space: Any) -> bool:
    """Whether they lie in their space, with the right table size and with whole flags."""
    sizes = layout.read(observations, "table.num_players")
    flags = [
        layout.read(observations, f"{name}.{field.name}")
        for name, block in layout.blocks.items()
        for field in block.fields
        if field.unit == 1
    ]
    return bool(
        ((space.low <= observations) & (observations <= space.high)).all()
        and (sizes == layout.blocks["players"].shape[0]).all()
        and not any((each % 1).any() for each in flags)
    )


def _has_observation_wrapper(env: Any) -> bool:
    if env is None or getattr(env.unwrapped, "closed", False):  # Its processes have gone.
        return False
    gymnasium = import_extra("gymnasium", "sb3", "Playing a Stable-Baselines3 model")
    only_flattened = all(env.env_is_wrapped(gymnasium.wrappers.FlattenObservation))
    return any(env.env_is_wrapped(gymnasium.ObservationWrapper)) and not only_flattened
