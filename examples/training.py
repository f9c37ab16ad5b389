"""Train by self-play from Python, as `cardrl train` does, and measure the policy."""

import argparse

import cardrl
from cardrl_baselines import load_config, train

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--game", default="skyjo", choices=cardrl.GAMES)
parser.add_argument("--steps", type=int, default=2_000_000)
parser.add_argument("--games", type=int, default=1000)
parser.add_argument("--out", default="runs/example")
given = parser.parse_args()

config = load_config(given.game, {"steps": given.steps, "seed": 1, "evaluations": 0})
policy = train(config, given.out, progress=True)
for opponent in ("random", "greedy"):
    result = cardrl.evaluate(given.game, policy, opponent, given.games)
    print(f"against {opponent}: {result.win_rate:.1%}")
