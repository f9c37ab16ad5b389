"""Muon for the hidden layers, and Adam for the rest, as one optimiser.

Muon steps along the orthogonalised momentum of a weight matrix, so rare but useful directions
move as fast as common ones. `torch.optim.Muon` insists on bfloat16, which many CPUs lack.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4
_LIKE_ADAM = 0.3
"""Scales a step to about Adam's size, so that one learning rate serves both."""


class Optimiser(torch.optim.Adam):
    """Muon for the `hidden` matrices of `network`, and Adam for its other weights.

    `weight_decay` applies to the `hidden` matrices, or to every weight if there are none.
    """

    def __init__(
        self,
        network: nn.Module,
        hidden: list[Tensor],
        learning_rates: tuple[float, float],
        weight_decay: float,
        max_grad_norm: float,
        average: Callable[[list[Tensor]], None],
        autocast: Callable[[], AbstractContextManager[Any]],
    ) -> None:
        # Checkpoints keep the state by each weight's place in these two lists.
        self._weights: list[Tensor] = [each for each in network.parameters() if each.requires_grad]
        others = [each for each in self._weights if not any(each is matrix for matrix in hidden)]
        groups: list[Any] = [{"params": others}, {"params": hidden, "weight_decay": weight_decay}]
        super().__init__(groups, learning_rates[0], betas=(0.9, 0.99), eps=1e-6, fused=True)
        self._decayed = hidden or others
        # The fused kernel pairs numbers by their place in memory. Gradients that were averaged over
        # ranks, and moments from a checkpoint, are contiguous, so it needs weights that are too.
        self._can_fuse = all(weight.is_contiguous() for weight in others)
        self.network = network
        self._learning_rates = learning_rates
        self._norms: list[Tensor] = []
        for group in self.param_groups:
            group["scheduled_lr"] = group["lr"]
        self._max_grad_norm = max_grad_norm
        self._average = average
        self._autocast = autocast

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
        others, hidden = self.param_groups[:2]
        others["fused"] = self._can_fuse  # Here, because loading a checkpoint sets it.
        if hidden["weight_decay"] and (used := [w for w in self._decayed if w.grad is not None]):
            torch._foreach_mul_(used, 1 - hidden["lr"] * hidden["weight_decay"])
        if weights := [weight for weight in hidden["params"] if weight.grad is not None]:
            for weight in weights:
                if not (state := self.state[weight]):
                    state["step"] = torch.zeros(())
                    state["momentum"] = torch.zeros_like(weight)
            momenta = [self.state[w]["momentum"] for w in weights]
            gradients = [w.grad for w in weights]
            torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
            torch._foreach_lerp_(gradients, momenta, MOMENTUM)  # Nesterov's
            for shape in dict.fromkeys(weight.shape for weight in weights):
                alike = [weight for weight in weights if weight.shape == shape]
                directions = _orthogonalised(torch.stack([weight.grad for weight in alike]))
                rate = hidden["lr"] * _LIKE_ADAM * max(shape) ** 0.5
                torch._foreach_sub_(alike, directions.to(alike[0].dtype).unbind(), alpha=rate)
            for weight in weights:
                weight.grad = None  # Adam skips weights without one.
        super().step()

    def minimise(self, loss: Tensor) -> Tensor:
        """One step down the gradient of `loss`, averaged over ranks. Returns its unclipped norm."""
        for weight in self._weights:
            weight.grad = None
        loss.backward()
        self._average(self._weights)
        gradients = [weight.grad for weight in self._weights if weight.grad is not None]
        norm: Tensor = torch.stack(torch._foreach_norm(gradients)).norm()
        torch._foreach_mul_(gradients, (self._max_grad_norm / (norm + 1e-6)).clamp(max=1))
        self._norms.append(norm)
        with self._autocast():
            self.step()
        return norm

    def check_steps(self) -> None:
        """Raise `FloatingPointError` if a gradient since the last check was not a number."""
        norms = self._norms
        self._norms = []
        if norms and not torch.stack(norms).isfinite().all():
            raise FloatingPointError("the gradient is not a number")


def hidden_matrices(network: nn.Module, num_actions: int) -> list[Tensor]:
    """Those that the network names, or else of each linear layer that is not an output's size."""
    if callable(named := getattr(network, "hidden_matrices", None)):
        return list(named())
    layers = (each for each in network.modules() if isinstance(each, nn.Linear))
    outputs = (1, num_actions, num_actions + 1)
    matrices = (each.weight for each in layers if each.out_features not in outputs)
    # A parametrised weight, as under `weight_norm`, is computed. Adam takes what it is made from.
    return [m for m in dict.fromkeys(matrices) if isinstance(m, nn.Parameter) and m.requires_grad]


def _orthogonalised(matrices: Tensor) -> Tensor:
    """A stack of matrices, each with its singular values brought near 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    a, b, c = _NEWTON_SCHULZ
    norms = torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True)
    wide = (matrices.mT if tall else matrices) / (norms + 1e-12)
    for _ in range(_ITERATIONS):
        gram = wide.bmm(wide.mT)
        wide = wide.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), wide, beta=a)
    return wide.mT if tall else wide
