"""Small learners, and tiny games with known answers to play in place of the card games."""

import json
from pathlib import Path

import numpy as np
import torch
from torch import nn

from cardrl.common.user_code import address_of
from cardrl.envs.self_play import SelfPlayStep
from cardrl_baselines import Config, Run, load_config
from cardrl_baselines.runs.learner import Learner
from cardrl_baselines.runs.ranks import Ranks
from tests.helpers import decisions

SIZE, ACTIONS = (array.shape[1] for array in decisions("kaboo", steps=0, tables=1))
SMALL = {"ppo.tables": 8, "ppo.minibatch": 128, "evaluations": 0, "checkpoint_seconds": 0}
SMALL_FLAGS = [word for key, value in SMALL.items() for word in ("--set", f"{key}={value}")]
UPDATE = 8 * 32


def small(updates, game="kaboo", **changes):
    return load_config(game, SMALL | {"steps": updates * UPDATE} | changes)


def metrics(folder="run"):
    return [json.loads(line) for line in Path(folder, "metrics.jsonl").read_text().splitlines()]


def newest_checkpoint(folder="run"):
    return max(Path(folder, "checkpoints").glob("[0-9]*.safetensors"))


def small_learner(game="kaboo", checkpoint=None, **changes):
    small = {"steps": 20 * 8 * 32, "ppo": {"tables": 8, "minibatch": 64, "learning_rate": 2e-3}}
    return Learner(load_config(game, small | changes), Ranks("cpu"), checkpoint)


def learn(learner):
    steps, measures = learner.learn()
    learner.run.steps += steps
    return measures


def same_weights(one, other):
    return all(map(torch.equal, one.parameters(), other.parameters()))


class ReplayBuffer:
    """As a user would import one from another file than the algorithm's."""

    def __init__(self, device):
        self.device = device
        self.rewards = np.zeros(8)
        self.size = 0
        self.rng = np.random.default_rng(0)

    def add(self, reward):
        self.rewards[self.size] = reward
        self.size += 1


class Lookup(nn.Module):
    """A table of logits and values, by the number in the observation's first place."""

    def __init__(self, _layout, num_actions):
        super().__init__()
        self.rows = nn.Parameter(torch.zeros(16, num_actions + 1))

    def forward(self, observations, _masks):
        rows = self.rows[observations[:, 0].long().clamp(0, 15)]
        return rows[:, 1:], rows[:, 0]


def sights(numbers, choices):
    observations = np.zeros((len(numbers), SIZE), np.float32)
    observations[:, 0] = numbers
    return observations, np.tile(np.arange(ACTIONS) < choices, (len(numbers), 1)).astype(np.int8)


class TinyGame:
    """The `seats` decide in turn, each seeing only how far the game is. Then all are paid."""

    def __init__(self, seats, choices, payoffs, num_envs=64):
        self.seats, self.choices, self.payoffs = seats, choices, payoffs
        self.num_envs, self.num_players, self.moves = num_envs, max(max(seats) + 1, 2), []

    def reset(self):
        return self.now(np.zeros((self.num_envs, self.num_players), np.float32), False)

    def step(self, actions):
        self.moves.append(actions)
        if len(self.moves) < len(self.seats):
            return self.reset()
        moves, self.moves = self.moves, []
        return self.now(np.stack(self.payoffs(*moves), 1).astype(np.float32), True)

    def step_some(self, rows, actions):
        return self.step(actions), rows

    def now(self, rewards, over):
        time, ended = np.full(self.num_envs, len(self.moves)), np.full(self.num_envs, over)
        seats = np.array(self.seats)[time]
        return SelfPlayStep(*sights(time, self.choices), seats, rewards, ended, ended, None)


def solved(*arguments, **settings):
    """The agent that is learned in a tiny game."""
    return solved_learner(*arguments, **settings).policy().agent(trust_code=True)


def solved_learner(monkeypatch, game, algorithm, updates, reward=None, network=None, **settings):
    monkeypatch.setattr(Run, "_new_env", lambda *_: game)
    own = {"tables": game.num_envs, "horizon": 8, "minibatch": 128} | settings
    config = Config(
        game="kaboo",
        steps=updates * own["horizon"] * game.num_envs,
        algorithm=algorithm,
        network=network or {"factory": address_of(Lookup)},
        reward=reward or {},
        **{algorithm: own},
    )
    game.reward = config.reward
    learner = Learner(config, Ranks("cpu"))
    while learner.run.progress < 1:
        learn(learner)
    return learner
