"""Neural fictitious self-play (Heinrich and Silver, 2016).

One network learns a best response by Q-learning. Another learns the average of all the best
responses so far, from a reservoir of their decisions. That average is the policy: it is mixed, and
in two-player games it is the one that approaches an equilibrium. Unlike the paper's, the
Q-learning uses fresh rollouts rather than a replay buffer.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import cardrl
from cardrl_baselines import Algorithm, Choice, LearningSettings, Run, setting


@dataclass(frozen=True)
class NfspSettings(LearningSettings):
    anticipation: float = setting(
        0.25, "The share of episodes in which a seat plays its best response", between=(0.001, 1.0)
    )
    epsilon: float = setting(
        0.06,
        "The best response's share of random moves, which falls linearly to zero",
        between=(0.0, 1.0),
    )
    reservoir: int = setting(
        100_000, "Best-response decisions kept for the average policy", between=(1, 2**26)
    )


class Reservoir(nn.Module):
    """A uniform sample of all the decisions that were ever added (Vitter's algorithm R)."""

    observations: Tensor
    masks: Tensor
    actions: Tensor
    seen: Tensor

    def __init__(self, size: int, observation_size: int, num_actions: int, run: Run) -> None:
        super().__init__()
        self.generator = run.generator
        rows = {
            "observations": torch.zeros(size, observation_size, dtype=torch.float16),
            "masks": torch.zeros(size, num_actions, dtype=torch.int8),
            "actions": torch.zeros(size, dtype=torch.int64),
        }
        for name, tensor in (rows | {"seen": torch.tensor(0)}).items():
            self.register_buffer(name, tensor.to(run.device))

    def add(self, observations: Tensor, masks: Tensor, actions: Tensor) -> None:
        numbers = self.seen + torch.arange(len(actions), device=actions.device)
        places = torch.where(numbers < len(self.actions), numbers, self.below(numbers + 1))
        # Where several drew one place, the last takes it: on a GPU, repeated writes would race.
        places, order = places.sort(stable=True)
        last = (places.diff(append=places[-1:] + 1) > 0) & (places < len(self.actions))
        places = places[last]
        kept = order[last]
        self.observations[places] = observations[kept].half()
        self.masks[places] = masks[kept]
        self.actions[places] = actions[kept]
        self.seen += len(actions)

    def sample(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        rows = self.below(self.seen.clamp(1, len(self.actions)).expand(count))
        return self.observations[rows].float(), self.masks[rows], self.actions[rows]

    def below(self, bounds: Tensor) -> Tensor:
        draws = torch.randint(2**62, bounds.shape, generator=self.generator, device=bounds.device)
        return draws % bounds


class Nfsp(Algorithm):
    settings_class = NfspSettings
    transient = ("responding",)
    unread = ("table_sizes",)

    def __init__(self, run: Run) -> None:
        self.run = run
        self.settings = settings = run.config.nfsp
        self.network = run.network()
        self.response = run.network()
        self.optimiser = run.optimiser(self.network, **settings.for_optimiser())
        self.response_optimiser = run.optimiser(self.response, **settings.for_optimiser())
        self.rollouts = run.rollouts(
            self.response, settings.tables, settings.horizon, settings.minibatch, skip_waiting=True
        )
        game = cardrl.SelfPlay(run.config.game, 1, **run.config.rules)
        run.require_memory(settings.reservoir * 2 * game.layout.size, "nfsp.reservoir")
        self.reservoir = Reservoir(settings.reservoir, game.layout.size, game.num_actions, run)
        self.responding = np.zeros((settings.tables, game.num_players), bool)

    def average_logits(self, observations: Tensor, masks: Tensor) -> Tensor:
        with self.run.autocast:
            logits: Tensor = self.network(observations.float(), masks)[0]
        return logits.float().masked_fill(masks == 0, -1e9)

    def behaviour(self, choice: Choice) -> Tensor:
        """For a whole episode, each seat plays either its best response or the average policy."""
        settings = self.settings
        tables = choice.tables.cpu().numpy()
        new = tables[choice.new_episode.cpu().numpy()]
        self.responding[new] = (
            self.run.rng.random(self.responding[new].shape) < settings.anticipation
        )
        acting = self.responding[tables, choice.seats.cpu().numpy()]
        responds = torch.as_tensor(acting, device=self.run.device)

        best = choice.logits.argmax(-1)
        self.reservoir.add(choice.observations[responds], choice.masks[responds], best[responds])
        greedy = functional.one_hot(best, choice.masks.shape[1]).float()
        uniform = choice.masks / choice.masks.sum(-1, keepdim=True)
        response = greedy.lerp(uniform, self.run.between(settings.epsilon, 0))
        average = self.average_logits(choice.observations, choice.masks).softmax(-1)
        return torch.where(responds[:, None], response, average)

    def learn(self) -> int:
        # Most moves are the average policy's, so the returns must be off-policy: one step long.
        self.network.eval()
        steps = self.rollouts.collect(self.behaviour, trace_lambda=0)
        self.network.train()

        for batch in self.rollouts.minibatches(self.settings.epochs):
            # The best response: dueling Q-learning.
            advantages, values = batch.through(self.response)
            played = values + batch.chosen(advantages) - advantages.amax(-1)
            value_loss = (played - batch.returns).square().mean()
            self.response_optimiser.minimise(value_loss)

            # The average policy: supervised learning of the reservoir's actions.
            observations, masks, actions = self.reservoir.sample(len(batch.actions))
            policy_loss = functional.cross_entropy(
                self.average_logits(observations, masks), actions
            )
            grad_norm = self.optimiser.minimise(policy_loss)
            self.run.log(value_loss=value_loss, policy_loss=policy_loss, grad_norm=grad_norm)
        return steps

    def policy_facts(self) -> dict[str, Any]:
        return {"mixed": True}
