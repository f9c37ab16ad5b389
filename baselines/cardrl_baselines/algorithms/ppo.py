"""Proximal policy optimisation (Schulman et al., 2017) in self-play, with action masks."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from cardrl_baselines import Algorithm, Choice, LearningSettings, Run, setting


@dataclass(frozen=True)
class PpoSettings(LearningSettings):
    entropy: float = setting(0.02, "The entropy bonus at the start", between=(0.0, 10.0))
    final_entropy: float = setting(0.002, "The entropy bonus at the end", between=(0.0, 10.0))
    gae_lambda: float = setting(
        0.8, "The lambda of generalised advantage estimation", between=(0.0, 1.0)
    )
    clip: float = setting(0.2, "PPO's limit on the probability ratio", between=(0.0, 10.0))
    value_weight: float = setting(1.0, "Weight of the value loss", between=(0.0, 100.0))
    magnet: float = setting(
        0.0,
        "Weight of a KL penalty towards the magnet, a moving average of the network",
        between=(0.0, 100.0),
    )
    magnet_rate: float = setting(
        0.1, "How far the magnet moves towards the network after each update", between=(0.0, 1.0)
    )


class Ppo(Algorithm):
    settings_class = PpoSettings

    def __init__(self, run: Run) -> None:
        self.run = run
        self.settings = settings = run.config.ppo
        self.network = run.network()
        self.optimiser = run.optimiser(self.network, **settings.for_optimiser())
        self.rollouts = run.rollouts(
            self.network, settings.tables, settings.horizon, settings.minibatch, skip_waiting=True
        )
        # A slowly moving average of the weights, as in magnetic mirror descent.
        self.magnet = None
        if settings.magnet:
            self.magnet = run.network().requires_grad_(False).eval()
            self.magnet.load_state_dict(self.network.state_dict())

    def behaviour(self, choice: Choice) -> Tensor:
        return choice.logits.softmax(-1)

    def learn(self) -> int:
        run = self.run
        settings = self.settings
        entropy_bonus = run.between(settings.entropy, settings.final_entropy)

        # Play. A lambda-return minus the old value is the generalised advantage estimate.
        steps = self.rollouts.collect(self.behaviour, settings.gae_lambda)

        for batch in self.rollouts.minibatches(settings.epochs):
            advantages = batch.returns - batch.values
            explained_variance = 1 - advantages.var(correction=0) / (
                batch.returns.var(correction=0) + 1e-8
            )
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)

            # The clipped surrogate objective, the value's error, and the entropy.
            logits, values = batch.through(self.network)
            probs = logits.softmax(-1)
            log_probs = logits.log_softmax(-1)
            log_ratio = batch.chosen(log_probs) - batch.log_probs
            ratio = log_ratio.exp()
            clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
            policy_loss = -torch.minimum(ratio * advantages, clipped * advantages).mean()
            value_loss = functional.mse_loss(values, batch.returns)
            entropy = -(probs * log_probs).sum() / len(probs)
            loss = policy_loss + settings.value_weight * value_loss - entropy_bonus * entropy

            if self.magnet is not None:
                towards = batch.through(self.magnet).logits.log_softmax(-1)
                divergence = (probs * (log_probs - towards)).sum(-1).mean()
                loss = loss + settings.magnet * divergence

            run.log(
                grad_norm=self.optimiser.minimise(loss),
                policy_loss=policy_loss,
                value_loss=value_loss,
                explained_variance=explained_variance,
                entropy=entropy,
                entropy_bonus=entropy_bonus,
                approx_kl=(ratio - 1 - log_ratio).mean(),
                clip_fraction=(ratio != clipped).float().mean(),
            )

        if self.magnet is not None:
            pairs = zip(self.magnet.parameters(), self.network.parameters(), strict=True)
            for average, weight in pairs:
                average.lerp_(weight.detach(), settings.magnet_rate)
            for kept, buffer in zip(self.magnet.buffers(), self.network.buffers(), strict=True):
                kept.copy_(buffer)
        return steps
