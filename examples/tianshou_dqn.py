"""Tianshou's DQN against `greedy`, on the single-seat env.

Tianshou's multi-agent wrapper pays the final reward to the last mover only, so it is not used.
Of its algorithms, only the DQN family reads action masks. Each step also pays the change in the
learner's expected lead. That change is not discounted, so it is a short-sighted goal of its own
and not potential-based shaping: a round's score is too far off for this short run's discount.
"""

import argparse
from typing import Any

import gymnasium
import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams

import cardrl
from cardrl_baselines import SlotNetwork

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--game", default="skyjo", choices=cardrl.GAMES)
parser.add_argument("--steps", type=int, default=20_000)
parser.add_argument("--games", type=int, default=1000)
given = parser.parse_args()
torch.set_num_threads(1)  # The network is too small to gain from more.
torch.manual_seed(0)
np.random.seed(0)
TABLES = 16
DISCOUNT = 0.8
# In Kaboo, offer only the snaps that the seat knows to be right.
rules: dict[str, Any] = {"snap_prompts": "known"} if given.game == "kaboo" else {}


class ForTianshou(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Puts the mask where Tianshou looks for it, and shapes the reward."""

    def __init__(self) -> None:
        env_id = f"cardrl/{given.game.capitalize()}-v0"
        super().__init__(gymnasium.make(env_id, reward="score", **rules))
        self.layout = self.get_wrapper_attr("layout")
        self.lead = 0.0

    def reset(self, **options: Any) -> Any:
        observation, info = self.env.reset(**options)
        return self.observe(observation, info), {}

    def step(self, action: Any) -> Any:
        observation, reward, over, truncated, info = self.env.step(action)
        before = self.lead
        seen = self.observe(observation, info)
        shaping = self.lead * (not over) - before
        return seen, (float(reward) + shaping) / 10, over, truncated, {}

    def observe(self, observation: Any, info: dict[str, Any]) -> dict[str, Any]:
        self.lead = -float(self.layout.read(observation, "players.expected_gap")[0])
        return {"obs": observation, "mask": info["action_mask"] > 0}


class QNetwork(torch.nn.Module):
    snap_prompts = rules.get("snap_prompts")  # It is offered the same snaps in a match.

    def __init__(self) -> None:
        super().__init__()
        self.network = SlotNetwork(given.game)

    def forward(self, observations: Any, **_: Any) -> tuple[torch.Tensor, None]:
        advantages, values = self.network(torch.as_tensor(observations))
        return values[:, None] + advantages, None

    @torch.no_grad()
    def act(self, observations: Any, action_masks: Any) -> Any:
        return np.where(action_masks, self(observations)[0].numpy(), -np.inf).argmax(1)


envs = DummyVectorEnv([ForTianshou] * TABLES)
model = QNetwork()
envs.seed(0)
policy = DiscreteQLearningPolicy(model=model, action_space=envs.action_space[0], eps_training=0.15)
dqn = DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-3), gamma=DISCOUNT, target_update_freq=50)
dqn.run_training(
    OffPolicyTrainerParams(
        training_collector=Collector(
            dqn, envs, VectorReplayBuffer(50_000, TABLES), exploration_noise=True
        ),
        max_epochs=1,
        epoch_num_steps=given.steps,
        collection_step_num_env_steps=10 * TABLES,
        update_step_num_gradient_steps_per_sample=0.05,
        batch_size=128,
        verbose=False,
        show_progress=False,
    )
)

for opponent in ("random", "greedy"):  # Training never saw the deals of this seed.
    result = cardrl.evaluate(given.game, model, opponent, given.games, seed=2026)
    print(f"against {opponent}: {result.win_rate:.1%}")
