"""Masked PPO: one update from a set of rollouts."""

import copy
import functools
import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from cardrl_baselines.config import PpoSettings
from cardrl_baselines.muon import MuonAndAdam
from cardrl_baselines.network import SlotNetwork
from cardrl_baselines.precision import arithmetic
from cardrl_baselines.rollout import Rollout

MEASURES = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction", "grad_norm")
GRAIN = 32
"""Minibatches are padded to a multiple of it, because PyTorch builds kernels for each new shape."""


class Ppo:
    def __init__(
        self,
        network: SlotNetwork,
        settings: PpoSettings,
        generator: torch.Generator,
        precision: str = "float32",
        average_gradients: Callable[[list[Tensor]], None] = lambda _gradients: None,
    ) -> None:
        self.network, self.settings, self.generator = network, settings, generator
        self.weights: list[Tensor] = list(network.parameters())
        hidden = network.hidden_matrices() if settings.optimiser == "muon" else []
        others = [weight for weight in self.weights if not any(weight is each for each in hidden)]
        self.optimiser = MuonAndAdam(hidden, others, settings.weight_decay)
        self.arithmetic = arithmetic(precision, generator.device)
        self.average_gradients = average_gradients
        self.magnet = copy.deepcopy(network).requires_grad_(False) if settings.magnet else None

    def update(self, rollouts: list[Rollout], progress: float) -> dict[str, float]:
        """Learn from `rollouts` with the schedules at `progress`, from 0 to 1."""
        settings = self.settings
        rate = settings.learning_rate * (1 - progress)
        for group in self.optimiser.param_groups:
            group["lr"] = rate
        bonus = settings.entropy + progress * (settings.final_entropy - settings.entropy)
        measures = []
        for _ in range(settings.epochs):
            for batches in zip(*map(self._minibatches, rollouts), strict=True):
                for rollout, (chosen, recalled) in zip(rollouts, batches, strict=True):
                    measures.append(self._step(rollout, chosen, recalled, bonus))
        if self.magnet is not None:
            for average, weight in zip(self.magnet.parameters(), self.weights, strict=True):
                average.lerp_(weight.detach(), settings.magnet_rate)
        means = torch.stack(measures).mean(0).tolist()
        return dict(zip(MEASURES, means, strict=True)) | {
            "learning_rate": rate,
            "entropy_bonus": bonus,
        }

    def _minibatches(
        self, rollout: Rollout
    ) -> Iterator[tuple[Tensor, Callable[[], Tensor | None]]]:
        """Flat indices of decisions, and a way to get what was recalled at each.

        Their number depends on the settings alone, so all ranks take the same number of steps.
        """
        horizon, tables = rollout.seats.shape
        count, device = max(horizon * tables // self.settings.minibatch, 1), rollout.seats.device
        if rollout.memory is None:
            order = torch.randperm(horizon * tables, generator=self.generator, device=device)
            usable = rollout.usable.flatten()[order]
            size = math.ceil(int(usable.sum()) / count / GRAIN) * GRAIN
            padded = torch.cat([order[usable], order[~usable]])[: size * count]
            for first in range(count):
                yield padded[first::count], lambda: None
            return
        order = torch.randperm(tables, generator=self.generator, device=device)
        for some in order.tensor_split(min(count, tables)):
            chosen = (torch.arange(horizon, device=device)[:, None] * tables + some).flatten()
            yield chosen, functools.partial(self._recall, rollout, some)

    def _recall(self, rollout: Rollout, tables: Tensor) -> Tensor:
        assert self.network.recall is not None and rollout.memory is not None
        memory = rollout.memory[tables]
        keys = (
            torch.arange(len(tables), device=tables.device) * memory.shape[1]
            + rollout.seats[:, tables]
        )
        recalled, _ = self.network.recall(
            rollout.observations[:, tables], memory.flatten(0, 1), keys
        )
        return recalled.flatten(0, 1)

    def _step(
        self, rollout: Rollout, chosen: Tensor, recall: Callable[[], Tensor | None], bonus: float
    ) -> Tensor:
        def pick(tensor: Tensor) -> Tensor:
            return tensor.flatten(0, 1).index_select(0, chosen)

        usable = pick(rollout.usable).float()
        shares = usable / usable.sum().clamp(min=1)  # `x @ shares` is the mean over usable steps
        advantages = pick(rollout.advantages)
        returns = advantages + pick(rollout.values)
        advantages = advantages - advantages @ shares
        advantages = advantages / ((advantages.square() @ shares).sqrt() + 1e-8)

        with self.arithmetic:
            seen = pick(rollout.observations), pick(rollout.masks), recall()
            points = None if rollout.points is None else pick(rollout.points)
            logits, values = self.network(*seen, points)
        log_probs = logits.log_softmax(-1)
        log_ratio = log_probs.gather(1, pick(rollout.actions))[:, 0] - pick(rollout.log_probs)
        ratio, clip = log_ratio.exp(), self.settings.clip
        gains = torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)
        policy_loss = -gains @ shares
        value_loss = (values - returns).square() @ shares
        entropy = -(log_probs.exp() * log_probs).sum(-1) @ shares
        loss = policy_loss + self.settings.value_weight * value_loss - bonus * entropy
        if self.magnet is not None:
            with self.arithmetic, torch.no_grad():
                averaged = self.magnet(*seen).logits.log_softmax(-1)
            distance = (log_probs.exp() * (log_probs - averaged)).sum(-1) @ shares
            loss = loss + self.settings.magnet * distance

        self.optimiser.zero_grad()
        loss.backward()
        self.average_gradients([weight.grad for weight in self.weights if weight.grad is not None])
        norm = torch.nn.utils.clip_grad_norm_(
            self.weights, self.settings.max_grad_norm, foreach=True
        )
        if not norm.isfinite():
            raise FloatingPointError("the gradient is not a number")
        with self.arithmetic:
            self.optimiser.step()
        with torch.no_grad():
            kl, clipped = (
                (ratio - 1 - log_ratio) @ shares,
                ((ratio - 1).abs() > clip).float() @ shares,
            )
            return torch.stack([policy_loss, value_loss, entropy, kl, clipped, norm])
