"""A GRU of your own, trained by the built-in PPO on Kaboo without memory."""

import argparse

import torch
from torch import Tensor, nn

import cardrl
from cardrl_baselines import load_config, train


class Gru(nn.Module):
    def __init__(self, layout: cardrl.Layout, num_actions: int, width: int = 96) -> None:
        super().__init__()
        self.read = nn.Linear(layout.size, width)
        self.cell = nn.GRUCell(width, width)
        self.mix = nn.Linear(2 * width, width)
        self.logits = nn.Linear(width, num_actions)
        self.value = nn.Linear(width, 1)

    def initial_state(self, batch_size: int) -> Tensor:
        """This method makes a network recurrent. cardrl keeps a state for each seat."""
        return torch.zeros(batch_size, self.cell.hidden_size)

    def forward(
        self, observations: Tensor, _action_masks: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        seen = self.read(observations.clamp(-4, 4)).relu()
        state = self.cell(seen, state)
        features = self.mix(torch.cat([seen, state], 1)).relu()
        return self.logits(features), self.value(features)[:, 0], state

    def hidden_matrices(self) -> list[Tensor]:
        """Optional: the weights for Muon, which otherwise takes only those of linear layers."""
        return [self.read.weight, self.cell.weight_ih, self.cell.weight_hh, self.mix.weight]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3_000_000)
    parser.add_argument("--games", type=int, default=1000)
    parser.add_argument("--out", default="runs/gru")
    given = parser.parse_args()

    changes = {"steps": given.steps, "network.memory_width": 0, "evaluations": 0}
    policy = train(load_config("kaboo-recurrent", changes), given.out, network=Gru, progress=True)
    for opponent in ("random", "greedy"):
        result = cardrl.evaluate("kaboo", policy, opponent, given.games, trust_code=True)
        print(f"against {opponent}: {result.win_rate:.1%}")
