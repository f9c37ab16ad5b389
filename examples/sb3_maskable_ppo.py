"""sb3-contrib's MaskablePPO against `greedy`, with the slot-sharing network as its policy."""

import argparse
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

import cardrl
from cardrl_baselines.sb3 import SeatVecEnv, SlotPolicy

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--game", default="skyjo", choices=cardrl.GAMES)
parser.add_argument("--steps", type=int, default=1_000_000)
parser.add_argument("--games", type=int, default=1000)
given = parser.parse_args()
torch.set_num_threads(1)  # The network is too small to gain from more.

# In Kaboo, offer only the snaps that the seat knows to be right.
rules: dict[str, Any] = {"snap_prompts": "known"} if given.game == "kaboo" else {}
tables = SeatVecEnv(given.game, 256, opponents="greedy", reward="score", **rules)
model: Any = MaskablePPO(
    SlotPolicy,
    VecNormalize(tables, norm_obs=False),
    policy_kwargs={"game": given.game},
    n_steps=32,
    batch_size=512,
    n_epochs=1,
    learning_rate=lambda remaining: 4e-3 * max(remaining, 0),  # The last rollout overshoots.
    gae_lambda=0.75,
    ent_coef=0.01,
    seed=0,
)
model.learn(given.steps)

for opponent in ("random", "greedy"):  # Training never saw the deals of this seed.
    result = cardrl.evaluate(given.game, model, opponent, given.games, seed=2026)
    print(f"against {opponent}: {result.win_rate:.1%}")
