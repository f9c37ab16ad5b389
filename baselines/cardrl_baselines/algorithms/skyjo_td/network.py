"""The network that `td` fits. `cardrl.games.skyjo.master.network` is its compiled twin."""

import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cardrl import CardrlError
from cardrl.games.skyjo.master.agent import KIND
from cardrl.games.skyjo.master.inputs import CONTEXT_SIZE, INPUTS, MOVE_SIZE, TOLD
from cardrl.games.skyjo.master.network import (
    COLUMN_FEATURES,
    CORRECTION_UNIT,
    LANES,
    MAX_DEPTH,
    MAX_SHARPNESS,
    MAX_WIDTH,
    OUTPUTS,
    pack,
)
from cardrl_baselines import load_weights

ABSENT = -1e4


class AfterstateNetwork(nn.Module):
    """Each seat's logit of winning the game, as a correction to what the points suggest.

    Of `settings` it reads `slot_width` for a column's embedding, `width` and `blocks`. If `told`,
    it also reads the turn limit and the grid's size.
    """

    kind = KIND
    column_features: Tensor

    def __init__(self, settings: Any, start_from: Any = None, told: bool = False) -> None:
        super().__init__()
        column_width = settings.slot_width
        width = settings.width
        depth = settings.blocks
        if width > MAX_WIDTH or depth > MAX_DEPTH:
            raise CardrlError(
                f"for td, network.width is at most {MAX_WIDTH} and network.blocks {MAX_DEPTH}"
            )
        self._compiled: np.ndarray | None = None
        self.register_buffer("column_features", torch.tensor(COLUMN_FEATURES), persistent=False)
        self.column = nn.Sequential(
            nn.Linear(COLUMN_FEATURES.shape[1], column_width),
            nn.ReLU(),
            nn.Linear(column_width, column_width),
            nn.ReLU(),
        )
        self._context_size = context_size = CONTEXT_SIZE - (0 if told else TOLD)
        self.hidden = nn.Linear(MOVE_SIZE + context_size + 2 * column_width, width)
        self.features = nn.Linear(width, LANES)
        self.residual = nn.ModuleList(nn.Linear(LANES, LANES) for _ in range(depth))
        self.outputs = nn.Linear(LANES, OUTPUTS)
        with torch.no_grad():
            # An input that stays zero in training, such as an option's, then has no effect later.
            self.hidden.weight[:, MOVE_SIZE : MOVE_SIZE + context_size] = 0
            self.outputs.weight.zero_()
            self.outputs.bias.zero_()
        if start_from is not None:
            weights = dict(start_from.weights)
            if (
                start_from.kind == KIND
                and weights["hidden.weight"].shape[1] == self.hidden.in_features - TOLD
            ):
                unread = [MOVE_SIZE + CONTEXT_SIZE - TOLD] * TOLD
                weights["hidden.weight"] = np.insert(weights["hidden.weight"], unread, 0, axis=1)
            load_weights(self, dataclasses.replace(start_from, weights=weights), KIND)

    def hidden_matrices(self) -> list[Tensor]:
        layers = (each for each in self.modules() if each is not self.outputs)
        return [each.weight for each in layers if isinstance(each, nn.Linear)]

    def forward(self, inputs: np.ndarray) -> tuple[Tensor, Tensor]:
        """Logits `(batch, 8)` for `INPUTS` records, with seats counted from the mover.

        Also the mean activation. The compiled network skips zeros, so less of it is quicker.
        """
        as_bytes = np.ascontiguousarray(inputs)[:, None].view(np.uint8)
        rows = torch.from_numpy(as_bytes).to(self.column_features.device)  # In one transfer.

        def field(name: str, kind: torch.dtype = torch.float32) -> Tensor:
            start = INPUTS.fields[name][1]  # type: ignore[index]
            return rows[:, start : start + INPUTS[name].itemsize].view(kind)

        kinds = field("columns", torch.int16).long().view(2 * len(inputs), -1)
        columns = self.column(self.column_features).index_select(0, kinds.flatten())
        grids = columns.view(*kinds.shape, -1).sum(1).view(len(inputs), -1)
        numbers = field("move")[:, :MOVE_SIZE], field("context")[:, : self._context_size]
        hidden = self.hidden(torch.cat([*numbers, grids], 1)).relu_()
        features = self.features(hidden).relu_()
        for layer in self.residual:
            features = features + layer(features).relu_()
        corrections, sharpness = self.outputs(features).split(OUTPUTS - 1, 1)
        scale = field("stakes") * sharpness.clamp(-MAX_SHARPNESS, MAX_SHARPNESS).exp()
        logits = (CORRECTION_UNIT * corrections - field("standings")) * scale
        seats = torch.arange(OUTPUTS - 1, device=logits.device)
        absent = seats >= field("num_players", torch.int32)
        activity = (hidden.sum(1) + features.sum(1)).mean() / (hidden.shape[1] + LANES)
        return logits.masked_fill(absent, ABSENT), activity

    def compiled(self) -> np.ndarray:
        """The weights as they are now, for compiled code. Each call overwrites the last result."""
        weights = {name: weight.cpu().numpy() for name, weight in self.state_dict().items()}
        self._compiled = pack(weights, self._compiled)
        return self._compiled
