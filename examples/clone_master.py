"""Behaviour cloning: let `master` play, turn its games into a dataset, and imitate its moves."""

import argparse
import tempfile
from typing import Any

import torch
from torch.nn import functional

import cardrl
from cardrl_baselines import SlotNetwork

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--game", default="skyjo", choices=cardrl.GAMES)
parser.add_argument("--lessons", type=int, default=600, help="games for master to play")
parser.add_argument("--steps", type=int, default=3000, help="gradient steps")
parser.add_argument("--games", type=int, default=1000, help="games to measure the clone in")
given = parser.parse_args()
torch.set_num_threads(1)  # The network is too small to gain from more.
torch.manual_seed(0)

with tempfile.TemporaryDirectory() as folder:
    cardrl.evaluate(given.game, "master", "expert", given.lessons, replays=folder)
    data = cardrl.dataset(folder, player="master")
observations, masks, actions = map(torch.tensor, (data.observation, data.action_mask, data.action))

network = SlotNetwork(given.game)
optimiser = torch.optim.Adam(network.parameters(), lr=3e-3)
schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, given.steps)
for rows in torch.randint(len(data), (given.steps, 256)):
    logits, _ = network(observations[rows], masks[rows])
    optimiser.zero_grad()
    torch.autograd.backward(functional.cross_entropy(logits, actions[rows]))
    optimiser.step()
    schedule.step()


class Clone:
    @torch.no_grad()
    def act(self, observations: Any, action_masks: Any) -> Any:
        return network(torch.tensor(observations), torch.tensor(action_masks))[0].argmax(1)


print(f"learnt from {len(data):,} decisions")
for opponent in ("random", "greedy", "expert"):  # The lessons never had the deals of this seed.
    result = cardrl.evaluate(given.game, Clone(), opponent, given.games, seed=2026)
    low, high = result.win_rate_ci
    print(f"against {opponent}: {result.win_rate:.1%} ({low:.1%} to {high:.1%})")
