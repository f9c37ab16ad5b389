"""A critic that sees every card. It serves training alone, and never touches the logits."""

import torch
from torch import Tensor, nn

POINT_UNIT = 10.0


class AllCardsCritic(nn.Module):
    """Corrects the value that a seat can know by what the slots really hold."""

    def __init__(self, slot_features: int, summary_features: int, width: int) -> None:
        super().__init__()
        self.slot = nn.Linear(slot_features + 1, width)
        self.table = nn.Linear(2 * width + summary_features, 4 * width)
        self.correction = nn.Linear(4 * width, 1)
        nn.init.zeros_(self.correction.weight)

    def forward(self, slots: Tensor, points: Tensor, summary: Tensor) -> Tensor:
        """`points` is `(batch, players, slots)`, with the seats in the observation's order."""
        by_seat = self.slot(torch.cat([slots, points[..., None] / POINT_UNIT], -1)).relu().sum(2)
        seen = torch.cat([by_seat[:, 0], by_seat[:, 1:].amax(1), summary], -1)
        correction: Tensor = self.correction(self.table(seen).relu())
        return correction
