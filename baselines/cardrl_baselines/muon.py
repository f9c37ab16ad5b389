"""Muon for the hidden layers, and Adam for the rest, as one optimiser.

Muon steps along the orthogonalised momentum of a weight matrix, so rare but useful directions
move as fast as common ones. `torch.optim.Muon` insists on bfloat16, which many CPUs lack.
"""

from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4
_LIKE_ADAM = 0.3
"""Scales a step to about Adam's size, so that one learning rate serves both."""


class MuonAndAdam(torch.optim.Adam):
    def __init__(self, hidden: list[Tensor], others: list[Tensor], weight_decay: float) -> None:
        groups: list[dict[str, Any]] = [
            {"params": others},
            {"params": hidden, "weight_decay": weight_decay},
        ]
        super().__init__(groups, betas=(0.9, 0.99), eps=1e-6, fused=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        hidden = self.param_groups[1]
        for weight in hidden["params"]:
            if not (state := self.state[weight]):
                state["step"], state["momentum"] = torch.zeros(()), torch.zeros_like(weight)
            state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
            direction = _orthogonalised(weight.grad.lerp(state["momentum"], MOMENTUM))
            weight.mul_(1 - hidden["lr"] * hidden["weight_decay"])
            weight.sub_(direction, alpha=hidden["lr"] * _LIKE_ADAM * max(weight.shape) ** 0.5)
            weight.grad = None  # Adam skips weights without one.
        super().step()


def _orthogonalised(matrix: Tensor) -> Tensor:
    tall, (a, b, c) = matrix.shape[0] > matrix.shape[1], _NEWTON_SCHULZ
    wide = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=b, alpha=c), wide, beta=a)
    return wide.T if tall else wide
