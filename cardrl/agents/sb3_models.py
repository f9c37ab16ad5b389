"""Models of Stable-Baselines3 as agents."""

import inspect
from typing import Any

import numpy as np

from cardrl.core.game import Game
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError


class MaskedModel:
    """A model of sb3-contrib's, such as `MaskablePPO`, playing its most likely action."""

    def __init__(self, model: Any, game: Game) -> None:
        self.model, self.name = model, type(model).__name__
        if "action_masks" not in inspect.signature(model.predict).parameters:
            raise CardrlError(f"{self.name} takes no action masks: train a MaskablePPO instead")
        self.snap_prompts = getattr(model, "snap_prompts", None)
        kinds = {
            ((layout := game.layout(n, memory, encoding)).size, layout.dtype): (memory, encoding)
            for memory, encodings in reversed(list(game.observers.items()))
            for encoding in encodings
            for n in game.table_sizes
        }
        space = model.observation_space
        if (seen := (*(space.shape or ()), np.dtype(space.dtype))) not in kinds:
            raise CardrlError(f"this {self.name} was not trained on observations of {game.name}")
        self.memory, self.encoding = kinds[seen]

    def act(self, observations: Array, action_masks: Array) -> Any:
        return self.model.predict(observations, action_masks=action_masks, deterministic=True)[0]

    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        policy = getattr(self.model, "policy", self.model)
        found = policy.get_distribution(policy.obs_to_tensor(observations)[0], action_masks)
        return np.asarray(found.distribution.probs.detach().cpu().numpy() * (action_masks > 0))
