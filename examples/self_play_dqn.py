"""An algorithm of your own: self-play double DQN, with a replay buffer of transitions."""

import argparse
import copy
from typing import Any

import torch
from torch import Tensor, nn

import cardrl
from cardrl_baselines import Algorithm, Config, Run, train

TABLES = 128
STEPS_A_LEARN = 16
MINIBATCH = 256
CAPACITY = 50_000
FIELDS = (
    "observation",
    "action_mask",
    "action",
    "reward",
    "next_observation",
    "next_action_mask",
    "terminated",
)


def action_values(network: nn.Module, observations: Tensor, masks: Tensor) -> Tensor:
    """The network as a dueling one: its logits are advantages, and its value the best action's."""
    advantages, values = network(observations, masks)
    advantages = advantages.masked_fill(masks == 0, -torch.inf)
    return values[:, None] + advantages - advantages.amax(1, keepdim=True)


class Dqn(Algorithm):
    transient = ("buffer", "stored")  # Checkpoints leave these out, so they fill again on a resume.

    def __init__(self, run: Run, learning_rate: float = 3e-3, discount: float = 0.9) -> None:
        self.run = run
        self.discount = discount
        self.network = run.network()
        self.target = copy.deepcopy(self.network).requires_grad_(False).eval()
        self.optimiser = run.optimiser(self.network, learning_rate)
        self.play = run.self_play(TABLES, transitions=True)
        self.step = self.play.reset()
        self.buffer: dict[str, Tensor] = {}
        self.stored = 0

    def learn(self) -> int:
        self.network.eval()
        for _ in range(STEPS_A_LEARN):
            self.step = self.play.step(self.epsilon_greedy())
            self.store(self.step.transitions)
        self.network.train()
        for _ in range(STEPS_A_LEARN):
            self.update()
        self.target.load_state_dict(self.network.state_dict())
        return TABLES * STEPS_A_LEARN

    @torch.no_grad()
    def epsilon_greedy(self) -> Any:
        observations, masks = map(self.tensor, (self.step.observation, self.step.action_mask))
        best = action_values(self.network, observations, masks).argmax(1)
        random = masks.float().multinomial(1, generator=self.run.generator)[:, 0]
        explores = self.tensor(self.run.rng.random(TABLES) < self.run.between(0.2, 0.02))
        return torch.where(explores, random, best).cpu().numpy()

    def store(self, transitions: Any) -> None:
        """Each row runs from a seat's decision to that seat's next."""
        rows = (self.stored + torch.arange(len(transitions.action))) % CAPACITY
        for name in FIELDS:
            column = self.tensor(getattr(transitions, name))
            if name not in self.buffer:
                self.buffer[name] = column.new_zeros(CAPACITY, *column.shape[1:])
            self.buffer[name][rows] = column
        self.stored += len(rows)

    def update(self) -> None:
        rows = self.tensor(self.run.rng.integers(min(self.stored, CAPACITY), size=MINIBATCH))
        seen, mask, action, reward, *after, terminated = (
            self.buffer[name][rows] for name in FIELDS
        )
        with torch.no_grad():
            best = action_values(self.network, *after).argmax(1, keepdim=True)
            to_come = action_values(self.target, *after).gather(1, best)[:, 0]
            target = reward + self.discount * ~terminated * to_come
        played = action_values(self.network, seen, mask).gather(1, action[:, None])[:, 0]
        loss = (played - target).square().mean()
        self.run.log(value_loss=loss, grad_norm=self.optimiser.minimise(loss))

    def tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self.run.device)

    def policy_facts(self) -> dict[str, Any]:
        return {"boltzmann": 0.02}  # The saved policy then has action_values.


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="kaboo", choices=cardrl.GAMES)
    parser.add_argument("--steps", type=int, default=400_000)
    parser.add_argument("--games", type=int, default=1000)
    parser.add_argument("--out", default="runs/dqn")
    given = parser.parse_args()

    rules = {"snap_prompts": "known"} if given.game == "kaboo" else {}
    config = Config(game=given.game, steps=given.steps, rules=rules, evaluations=0)
    policy = train(config, given.out, algorithm=Dqn, progress=True)
    for opponent in ("random", "greedy"):
        result = cardrl.evaluate(given.game, policy, opponent, given.games)
        print(f"against {opponent}: {result.win_rate:.1%}")
