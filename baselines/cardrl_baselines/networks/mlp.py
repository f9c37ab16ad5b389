"""A plain multilayer perceptron on standardised inputs, with or without a memory."""

import functools

import numpy as np
import torch
from torch import Tensor, nn

import cardrl
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl_baselines.networks.forward import ILLEGAL, Output
from cardrl_baselines.networks.settings import NetworkSettings

TABLES = 128
STEPS = 256
"""The random play from which the inputs are chosen. Stored policies depend on both numbers."""
INPUT_LIMIT = 8.0
"""Skilled play can go far beyond random play, so inputs are clamped to so many deviations."""


@functools.lru_cache
def input_statistics(game: Game, options: Options) -> tuple[Array, Array, Array]:
    """The features that vary in random play, with their means and standard deviations."""
    batch = cardrl.batch(game.id, TABLES, seed=0, **options.as_arguments())
    batch.reset()
    seen = np.concatenate([batch.step(batch.sample_actions()).observation for _ in range(STEPS)])
    columns = np.flatnonzero(seen.min(axis=0) < seen.max(axis=0))
    varying = seen[:, columns].astype(float)
    return columns, varying.mean(axis=0), varying.std(axis=0)


class Mlp(nn.Module):
    """Two hidden layers of `width`, and `blocks` residual ones, for one table size.

    In a small game most features are constant, and some vary very little. So it reads only
    those that vary in random play under its rules, each scaled to a standard deviation of 1.
    """

    columns: Tensor
    means: Tensor
    deviations: Tensor

    def __init__(self, game: Game, options: Options, settings: NetworkSettings) -> None:
        super().__init__()
        columns, means, deviations = input_statistics(game, options)
        self.register_buffer("columns", torch.tensor(columns))
        self.register_buffer("means", torch.tensor(means).float())
        self.register_buffer("deviations", torch.tensor(deviations).float())
        width = settings.width
        self.first = nn.Linear(len(columns), width)
        self.second = nn.Linear(width, width)
        self.blocks = nn.ModuleList(nn.Linear(width, width) for _ in range(settings.blocks))
        self.head = nn.Linear(width, game.num_actions(options.num_players) + 1)
        nn.init.zeros_(self.head.weight)  # The first policy is uniform.
        nn.init.zeros_(self.head.bias)

    def forward(self, observations: Tensor, masks: Tensor) -> Output:
        return self._outputs(self.first(self._inputs(observations)).relu_(), masks)

    def _inputs(self, observations: Tensor) -> Tensor:
        chosen = observations.gather(1, self.columns.expand(observations.shape[0], -1))
        return (chosen - self.means).div_(self.deviations).clamp_(-INPUT_LIMIT, INPUT_LIMIT)

    def _outputs(self, hidden: Tensor, masks: Tensor) -> Output:
        hidden = self.second(hidden).relu_()
        for block in self.blocks:
            hidden = hidden + block(hidden).relu_()
        outputs = self.head(hidden).float()
        return Output(outputs[:, 1:].masked_fill(masks == 0, ILLEGAL), outputs[:, 0])


class RecurrentMlp(Mlp):
    """The same, with a first layer that also reads a summary of itself at the seat's last decision.

    That is an Elman network. It has no gates, so it suits episodes of a few decisions.
    """

    def __init__(self, game: Game, options: Options, settings: NetworkSettings) -> None:
        super().__init__(game, options, settings)
        self.write = nn.Linear(settings.width, settings.memory_width)
        self.read = nn.Linear(settings.memory_width, settings.width, bias=False)

    def initial_state(self, batch_size: int) -> Tensor:
        return self.means.new_zeros(batch_size, self.read.in_features)

    def forward(  # type: ignore[override]
        self, observations: Tensor, masks: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        hidden, state = self._step(self.first(self._inputs(observations)), state)
        return *self._outputs(hidden, masks), state

    def forward_packed(
        self, observations: Tensor, masks: Tensor, state: Tensor, sizes: list[int]
    ) -> Output:
        """`forward` along packed sequences. Only the memory has to go step by step."""
        layers = []
        for seen in self.first(self._inputs(observations)).split(sizes):
            hidden, state = self._step(seen, state[: len(seen)])
            layers.append(hidden)
        return self._outputs(torch.cat(layers), masks)

    def _step(self, seen: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        hidden = torch.addmm(seen, state, self.read.weight.T).relu_()
        return hidden, self.write(hidden).tanh()
