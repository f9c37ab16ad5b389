"""Kaboo without memory: four networks after the same steps, on three training seeds."""

import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import cardrl
from benchmarks.learning import SEEDS, over_seeds, trained
from benchmarks.strength import SEED, wins
from benchmarks.timing import table

STEPS, GAMES = 3_000_000, 2000
GRU = f"{Path(__file__).parents[1] / 'examples/recurrent_network.py'}:Gru"
NETWORKS: dict[str, dict[str, Any]] = {
    "Feed-forward": {"memory_width": 0},
    "GRU": {"memory_width": 0, "factory": GRU},
    "LSTM": {"memory_width": 0, "factory": "benchmarks.memory:Lstm"},
    "Our cell": {},
}


class Lstm(nn.Module):
    """The GRU example with the other cell, whose state is a pair."""

    def __init__(self, layout: cardrl.Layout, num_actions: int, width: int = 96) -> None:
        super().__init__()
        self.read, self.cell = nn.Linear(layout.size, width), nn.LSTMCell(width, width)
        self.mix = nn.Linear(2 * width, width)
        self.logits, self.value = nn.Linear(width, num_actions), nn.Linear(width, 1)

    def initial_state(self, batch_size: int) -> tuple[Tensor, ...]:
        return torch.zeros(2, batch_size, self.cell.hidden_size).unbind()

    def forward(self, observations: Tensor, _masks: Tensor, state: Any) -> tuple[Any, ...]:
        seen = self.read(observations.clamp(-4, 4)).relu()
        state = self.cell(seen, state)
        features = self.mix(torch.cat([seen, state[0]], 1)).relu()
        return self.logits(features), self.value(features)[:, 0], state

    def hidden_matrices(self) -> list[Tensor]:
        return [self.read.weight, self.cell.weight_ih, self.cell.weight_hh, self.mix.weight]


def memory() -> str:
    """Each seed's network meets the feed-forward one of the same seed."""
    rows: dict[tuple[str, str], list[float]] = {}
    for seed in SEEDS:
        opponents: dict[str, Any] = {"`random`": "random", "`greedy`": "greedy"}
        for name, network in NETWORKS.items():
            _, agent = trained(
                "kaboo-recurrent", {"steps": STEPS, "seed": seed, "network": network}
            )
            for label, opponent in opponents.items():
                result = cardrl.evaluate("kaboo", agent, opponent, GAMES, seed=SEED, memory="none")
                rows.setdefault((name, label), []).append(result.win_rate)
                print(seed, name, label, wins(result), file=sys.stderr)
            opponents.setdefault("Feed-forward", agent)
    labels = "`random`", "`greedy`", "Feed-forward"
    cells = {key: over_seeds(rates) for key, rates in rows.items()}
    lines = [[name, *(cells.get((name, label), "") for label in labels)] for name in NETWORKS]
    return table(["Network", *(f"Against {label}" for label in labels)], lines)
