"""A network's outputs on a few fixed positions. Files keep them, to prove what was trained."""

import functools

import numpy as np
import torch
from torch import nn

import cardrl
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl_baselines.networks.forward import (
    Rows,
    call,
    device_of,
    each,
    is_recurrent,
    using_threads,
)

TABLES, MOVES, EVERY = 4, 205, 51
TOLERANCE = 1e-3
"""Room for another machine's rounding, as a share of the largest output."""
GPU_TOLERANCE = 2e-2
"""A GPU may multiply float32 as TensorFloat-32, which has only ten bits of precision."""


@functools.lru_cache
def positions(game: Game, options: Options) -> list[Rows]:
    """Some moments of a few games. Stored files depend on them, so they must never change."""
    play = cardrl.SelfPlay(game.id, TABLES, seed=0, **options.as_arguments())
    steps = [play.reset()]
    for move in range(MOVES - 1):
        legal = steps[-1].action_mask.cumsum(axis=1)
        picks = (move + np.arange(TABLES)) % legal[:, -1]
        steps.append(play.step((legal > picks[:, None]).argmax(axis=1)))
    with torch.inference_mode(False):
        return [
            {"observations": torch.tensor(s.observation), "masks": torch.tensor(s.action_mask)}
            for s in steps[::EVERY]
        ]


@torch.no_grad()
@using_threads(1)
def probe(network: nn.Module, game: Game, options: Options, tables: int = TABLES) -> list[float]:
    """Table by table, the values and the legal actions' logits, in evaluation mode."""
    network = getattr(network, "_orig_mod", network)  # Spare `torch.compile` these shapes.
    device = device_of(network)
    modes = {module: module.training for module in network.modules()}
    outputs = []
    with torch.autocast(device.type, enabled=False):
        state = network.eval().initial_state(tables) if is_recurrent(network) else ()  # type: ignore[operator]
        inputs = state, tuple(positions(game, options))
        state, moments = each(lambda part: part[:tables].to(device, copy=True), inputs)
        for rows in moments:
            (logits, values), state = call(network.eval(), rows, state)
            outputs.append(torch.cat([logits * rows["masks"], values[:, None]], 1))
    for module, was_training in modes.items():
        module.training = was_training
    return [float(f"{output:.6g}") for output in torch.stack(outputs, 1).flatten().tolist()]


def agree(outputs: list[float], expected: list[float], tolerance: float = TOLERANCE) -> bool:
    sizes = np.abs(expected)
    room = tolerance * sizes.max(initial=1, where=sizes < 1e4)  # Not a logit that it masks itself.
    return len(outputs) == len(expected) and np.allclose(outputs, expected, tolerance, room)
