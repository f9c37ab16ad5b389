"""Q(lambda) (Peng and Williams, 1996) in self-play. At lambda 1 it is Deep Monte Carlo.

The network is read as a dueling one: its value is that of the best action, and its logits are
advantages.
"""

from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.nn import functional

from cardrl_baselines import Algorithm, Choice, LearningSettings, Run, setting


@dataclass(frozen=True)
class QSettings(LearningSettings):
    trace_lambda: float = setting(
        0.7,
        "The returns' lambda: 0 is one-step Q-learning, 1 is Deep Monte Carlo",
        between=(0.0, 1.0),
    )
    temperature: float = setting(
        0.05, "The exploration temperature at the start, in units of reward", between=(1e-6, 100.0)
    )
    final_temperature: float = setting(
        0.015, "The exploration temperature at the end", between=(1e-6, 100.0)
    )
    epsilon: float = setting(0.03, "The share of uniformly random moves", between=(0.0, 1.0))


def action_values(advantages: Tensor, values: Tensor) -> Tensor:
    return values[:, None] + advantages - advantages.amax(-1, keepdim=True)


class QLambda(Algorithm):
    settings_class = QSettings

    def __init__(self, run: Run) -> None:
        self.run = run
        self.settings = settings = run.config.q
        self.network = run.network()
        self.optimiser = run.optimiser(self.network, **settings.for_optimiser())
        self.rollouts = run.rollouts(
            self.network, settings.tables, settings.horizon, settings.minibatch, skip_waiting=True
        )

    def behaviour(self, choice: Choice) -> Tensor:
        """Boltzmann exploration, with a few uniformly random moves."""
        settings = self.settings
        temperature = self.run.between(settings.temperature, settings.final_temperature)
        boltzmann = (choice.logits / temperature).softmax(-1)
        return boltzmann.lerp(choice.masks / choice.masks.sum(-1, keepdim=True), settings.epsilon)

    def learn(self) -> int:
        # Play. Each return is r + (1 - lambda) * max Q(next) + lambda * the next return.
        steps = self.rollouts.collect(self.behaviour, self.settings.trace_lambda)

        # Regress the value of each action that was played on its return.
        for batch in self.rollouts.minibatches(self.settings.epochs):
            played = batch.chosen(action_values(*batch.through(self.network)))
            loss = functional.mse_loss(played, batch.returns)
            self.run.log(value_loss=loss, grad_norm=self.optimiser.minimise(loss))
        return steps

    def policy_facts(self) -> dict[str, Any]:
        return {"boltzmann": self.settings.final_temperature}
