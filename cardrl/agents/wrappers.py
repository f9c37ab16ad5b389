"""Agents made from other things: a sampling version of an agent, and an SB3 model."""

import copy
import inspect
from typing import Any, Self

import numpy as np

from cardrl.agents.protocol import Seats, Stochastic
from cardrl.core.game import Game
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError

_DECLARATIONS = ("name", "memory", "encoding", "snap_prompts", "value_unit", "action_values")


class Sampling(Stochastic):
    """Plays an agent's probabilities, or the softmax of its action values, at a temperature."""

    def __init__(self, agent: Any, temperature: float, seed: int) -> None:
        if not (hasattr(agent, "probabilities") or hasattr(agent, "action_values")):
            raise CardrlError(
                f"{getattr(agent, 'name', type(agent).__name__)} has neither probabilities "
                "nor action_values, so it cannot sample at a temperature"
            )
        super().__init__(seed)
        self.temperature = temperature
        self._wrap(agent)

    def around(self, agent: Any) -> Self:
        """The same sampling, on the same random numbers, of another agent."""
        if agent is self.agent:
            return self
        other = copy.copy(self)
        other._wrap(agent)
        return other

    def _wrap(self, agent: Any) -> None:
        self.agent = agent
        vars(self).update(
            {key: getattr(agent, key) for key in _DECLARATIONS if hasattr(agent, key)}
        )

    def probabilities(self, observations: Any, action_masks: Any) -> Array:
        if hasattr(self.agent, "probabilities"):
            return self._tempered(_log(self.agent.probabilities(observations, action_masks)))
        return self._tempered(np.asarray(self.agent.action_values(observations, action_masks)))

    def act(self, observations: Any, action_masks: Any) -> Array:
        return self._sample(self.probabilities(observations, action_masks))

    def _tempered(self, logits: Array) -> Array:
        return softmax(logits.astype(np.float64) / self.temperature)

    def _sample(self, probabilities: Array) -> Array:
        """By the Gumbel-max trick."""
        return np.argmax(_log(probabilities) + self.rng.gumbel(size=probabilities.shape), axis=1)


class SamplingWithMemory(Sampling):
    """For a recurrent policy, whose probabilities depend on what each seat has seen before."""

    def decide(self, seats: Seats) -> Array:
        return self._sample(self._tempered(_log(self.agent.probabilities_at(seats))))


def softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _log(probabilities: Any) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(probabilities))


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
