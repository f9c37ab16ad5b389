"""Q(lambda) (Peng and Williams, 1996) in self-play. At lambda 1 it is Deep Monte Carlo.

The network is read as a dueling one: its value is that of the best action, and its logits are
advantages.
"""

from typing import Any

from torch import Tensor

from cardrl_baselines import Algorithm, Choice, Run


def action_values(advantages: Tensor, values: Tensor) -> Tensor:
    return values[:, None] + advantages - advantages.amax(-1, keepdim=True)


class QLambda(Algorithm):
    def __init__(self, run: Run) -> None:
        self.run, self.settings = run, (settings := run.config.q)
        self.network = run.network()
        self.optimiser = run.optimiser(self.network, **settings.for_optimiser())
        self.rollouts = run.rollouts(
            self.network, settings.tables, settings.horizon, settings.minibatch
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
            loss = (played - batch.returns).square().mean()
            self.run.log(value_loss=loss, grad_norm=self.optimiser.minimise(loss))
        return steps

    def policy_facts(self) -> dict[str, Any]:
        return {"boltzmann": self.settings.final_temperature}
