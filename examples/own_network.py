"""A plain MLP of your own, trained by the built-in PPO."""

import argparse

import torch
from torch import Tensor, nn

import cardrl
from cardrl_baselines import load_config, train


class Mlp(nn.Module):
    def __init__(self, layout: cardrl.Layout, num_actions: int, width: int = 128) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(layout.size, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.logits = nn.Linear(width, num_actions)
        self.value = nn.Linear(width, 1)

    def forward(self, observations: Tensor, _action_masks: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(torch.clamp(observations, -4, 4))  # Totals and clocks can be large.
        return self.logits(features), self.value(features)[:, 0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="kaboo", choices=cardrl.GAMES)
    parser.add_argument("--steps", type=int, default=1_500_000)
    parser.add_argument("--games", type=int, default=1000)
    parser.add_argument("--out", default="runs/own-network")
    given = parser.parse_args()

    config = load_config(given.game, {"steps": given.steps, "evaluations": 0})
    policy = train(config, given.out, network=Mlp, progress=True)
    for opponent in ("random", "greedy"):
        result = cardrl.evaluate(given.game, policy, opponent, given.games, trust_code=True)
        print(f"against {opponent}: {result.win_rate:.1%}")
