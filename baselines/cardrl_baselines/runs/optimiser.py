"""Muon for the hidden layers, and Adam for the rest, as one optimiser.

Muon steps along the orthogonalised momentum of a weight matrix, so rare but useful directions
move as fast as common ones. `torch.optim.Muon` insists on bfloat16, which many CPUs lack.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4
_LIKE_ADAM = 0.3
"""Scales a step to about Adam's size, so that one learning rate serves both."""


class Optimiser(torch.optim.Adam):
    """Muon for the `hidden` matrices of `network`, and Adam for its other weights."""

    def __init__(
        self,
        network: nn.Module,
        hidden: list[Tensor],
        learning_rates: tuple[float, float],
        weight_decay: float,
        max_grad_norm: float,
        average: Callable[[list[Tensor]], None],
        autocast: Callable[[], torch.autocast],
    ) -> None:
        # Checkpoints keep the state by each weight's place in these two lists.
        self._weights: list[Tensor] = [each for each in network.parameters() if each.requires_grad]
        others = [each for each in self._weights if not any(each is matrix for matrix in hidden)]
        groups: list[Any] = [{"params": others}, {"params": hidden, "weight_decay": weight_decay}]
        super().__init__(groups, learning_rates[0], betas=(0.9, 0.99), eps=1e-6, fused=True)
        self.network, self._learning_rates = network, learning_rates
        for group in self.param_groups:
            group["scheduled_lr"] = group["lr"]
        self._max_grad_norm, self._average, self._autocast = max_grad_norm, average, autocast

    def schedule(self, progress: float) -> None:
        """Move the rate along its line, unless a scheduler or the algorithm has taken it over."""
        first, last = self._learning_rates
        for group in self.param_groups:
            # Most of PyTorch's schedulers leave `initial_lr` in the groups that they steer.
            if group["lr"] == group.get("scheduled_lr") and "initial_lr" not in group:
                group["lr"] = group["scheduled_lr"] = first + progress * (last - first)
            else:
                group["scheduled_lr"] = None

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        hidden = self.param_groups[1]
        for weight in hidden["params"]:
            if weight.grad is None:
                continue
            if not (state := self.state[weight]):
                state["step"], state["momentum"] = torch.zeros(()), torch.zeros_like(weight)
            state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
            direction = _orthogonalised(weight.grad.lerp(state["momentum"], MOMENTUM))
            weight.mul_(1 - hidden["lr"] * hidden["weight_decay"])
            weight.sub_(direction, alpha=hidden["lr"] * _LIKE_ADAM * max(weight.shape) ** 0.5)
            weight.grad = None  # Adam skips weights without one.
        super().step()

    def minimise(self, loss: Tensor) -> Tensor:
        """One step down the gradient of `loss`, averaged over ranks. Returns its unclipped norm."""
        self.zero_grad()
        loss.backward()
        self._average(self._weights)
        norm = nn.utils.clip_grad_norm_(self._weights, self._max_grad_norm, foreach=True)
        if not norm.isfinite():
            raise FloatingPointError("the gradient is not a number")
        with self._autocast():
            self.step()
        return norm


def hidden_matrices(network: nn.Module, num_actions: int) -> list[Tensor]:
    """Those that the network names, or else of each linear layer that is not an output's size."""
    if callable(named := getattr(network, "hidden_matrices", None)):
        return list(named())
    layers = (each for each in network.modules() if isinstance(each, nn.Linear))
    outputs = (1, num_actions, num_actions + 1)
    matrices = (each.weight for each in layers if each.out_features not in outputs)
    # A parametrised weight, as under `weight_norm`, is computed. Adam takes what it is made from.
    return [m for m in dict.fromkeys(matrices) if isinstance(m, nn.Parameter) and m.requires_grad]


def _orthogonalised(matrix: Tensor) -> Tensor:
    tall, (a, b, c) = matrix.shape[0] > matrix.shape[1], _NEWTON_SCHULZ
    wide = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=b, alpha=c), wide, beta=a)
    return wide.T if tall else wide
