"""The network that `td` fits. `cardrl.games.skyjo.master.network` is its compiled twin."""

import numpy as np
import torch
from torch import Tensor, nn

from cardrl.agents.policy_files import SavedPolicy
from cardrl.checks import whole
from cardrl.engine.jit import Array
from cardrl.engine.lanes import LANES
from cardrl.errors import CardrlError
from cardrl.games.skyjo.master.agent import KIND
from cardrl.games.skyjo.master.inputs import CONTEXT_SIZE, INPUTS, MOVE_SIZE
from cardrl.games.skyjo.master.network import (
    COLUMN_FEATURES,
    CORRECTION_UNIT,
    MAX_DEPTH,
    MAX_SHARPNESS,
    MAX_WIDTH,
    OUTPUTS,
    pack,
)
from cardrl_baselines.networks.making import as_arrays, load_weights
from cardrl_baselines.networks.settings import NetworkSettings

ABSENT = -1e4
SIZES = ("slot_width", "width", "blocks")
"""The settings that it reads: a column's embedding, the hidden layer, and residual layers."""


class AfterstateNetwork(nn.Module):
    """Each seat's logit of winning the game, as a correction to what the points suggest."""

    kind = KIND
    column_features: Tensor

    def __init__(self, settings: NetworkSettings, start_from: SavedPolicy | None = None) -> None:
        super().__init__()
        if start_from is not None and start_from.kind != KIND:
            raise CardrlError(
                f"td can start from its own policies or master, not {start_from.name}"
            )
        read = NetworkSettings.parse({name: getattr(settings, name) for name in SIZES}).as_dict()
        if unread := [name for name, value in settings.as_dict().items() if value != read[name]]:
            raise CardrlError(f"network.{unread[0]} is set, but algorithm 'td' does not read it")
        width = whole("for td, network.width", settings.width, 1, MAX_WIDTH)
        depth = whole("for td, network.blocks", settings.blocks, 0, MAX_DEPTH)
        column_width = settings.slot_width
        self._compiled: Array | None = None
        self.register_buffer("column_features", torch.tensor(COLUMN_FEATURES), persistent=False)
        self.column = nn.Sequential(
            nn.Linear(COLUMN_FEATURES.shape[1], column_width),
            nn.ReLU(),
            nn.Linear(column_width, column_width),
            nn.ReLU(),
        )
        self.hidden = nn.Linear(MOVE_SIZE + CONTEXT_SIZE + 2 * column_width, width)
        self.features = nn.Linear(width, LANES)
        self.residual = nn.ModuleList(nn.Linear(LANES, LANES) for _ in range(depth))
        self.outputs = nn.Linear(LANES, OUTPUTS)
        with torch.no_grad():
            # An input that stays zero in training, such as an option's, then has no effect later.
            self.hidden.weight[:, MOVE_SIZE : MOVE_SIZE + CONTEXT_SIZE] = 0
            self.outputs.weight.zero_()
            self.outputs.bias.zero_()
        if start_from is not None:
            load_weights(self, start_from.weights, start_from.name)

    def hidden_matrices(self) -> list[Tensor]:
        layers = (each for each in self.modules() if each is not self.outputs)
        return [each.weight for each in layers if isinstance(each, nn.Linear)]

    def forward(self, inputs: Array) -> tuple[Tensor, Tensor]:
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
        numbers = field("move")[:, :MOVE_SIZE], field("context")[:, :CONTEXT_SIZE]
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

    def compiled(self) -> Array:
        """The weights as they are now, for compiled code. Each call overwrites the last result."""
        self._compiled = pack(as_arrays(self.state_dict()), self._compiled)
        return self._compiled
