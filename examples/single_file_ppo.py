"""Masked PPO against `greedy` in one file, network included. Copy it and change it."""

import argparse
from typing import Any

import gymnasium
import torch
from torch import Tensor, nn

import cardrl

TABLES, HORIZON, MINIBATCH = 256, 32, 512
LEARNING_RATE = 4e-3
ENTROPY = 0.01
CLIP = 0.2
DISCOUNT = 0.99
GAE_LAMBDA = 0.75
REWARD_SCALE = 0.05


class Network(nn.Module):
    """Embeds every slot with the same weights, and scores each in the context of the table."""

    def __init__(self, game: str, layout: cardrl.Layout, slot: int = 32, width: int = 96) -> None:
        super().__init__()
        self.game = game
        self.layout = layout
        seats, _, slot_features = layout.blocks["slots"].shape
        others = layout.blocks["table"].width + seats * (layout.blocks["players"].width + slot)
        self.embed = nn.Sequential(nn.Linear(slot_features, slot), nn.ReLU())
        self.context = nn.Sequential(nn.Linear(others, width), nn.ReLU())
        self.slot_in = nn.Linear(slot, slot)
        self.context_in = nn.Linear(width, slot)
        self.slot_out = nn.Linear(slot, 2)
        self.table_out = nn.Linear(width, 4)
        self.value = nn.Linear(width, 1)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Log-probabilities and values."""
        parts = self.layout.split(observations)
        slots = self.embed(parts["slots"].contiguous())
        pooled = [parts["table"], parts["players"].flatten(1), slots.sum(2).flatten(1) / 4]
        context = self.context(torch.cat(pooled, 1))
        pointed = slots[:, 0] if self.game == "skyjo" else slots.flatten(1, 2)
        scores = self.slot_out((self.slot_in(pointed) + self.context_in(context)[:, None]).relu())
        if self.game == "skyjo":  # place in each own slot, flip each, draw, take
            logits = torch.cat([scores[..., 0], scores[..., 1], self.table_out(context)[:, :2]], 1)
        else:  # draw, take, call, pass, point at each slot of each seat
            logits = torch.cat([self.table_out(context), scores[..., 0]], 1)
        return logits.masked_fill(masks == 0, -1e9).log_softmax(1), self.value(context)[:, 0]

    @torch.no_grad()
    def act(self, observations: Any, action_masks: Any) -> Any:
        """This makes the network an agent."""
        return (
            self(torch.as_tensor(observations), torch.as_tensor(action_masks))[0].argmax(1).numpy()
        )


def train(game: str, steps: int) -> Network:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # The network is too small to gain from more.
    envs: Any = gymnasium.make_vec(
        f"cardrl/{game.capitalize()}-v0",
        TABLES,
        opponents="greedy",
        reward="score",
        autoreset_mode="SameStep",
    )
    network = Network(game, envs.layout)
    optimiser = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=True)
    observation, info = envs.reset(seed=0)
    updates = max(steps // (TABLES * HORIZON), 1)
    for update in range(updates):
        # Play.
        rollout = []
        with torch.no_grad():
            for _ in range(HORIZON):
                seen = torch.as_tensor(observation), torch.as_tensor(info["action_mask"])
                log_probs, value = network(*seen)
                action = log_probs.exp().multinomial(1)
                observation, reward, over, _, info = envs.step(action[:, 0].numpy())
                outcome = torch.as_tensor(reward) * REWARD_SCALE, torch.as_tensor(~over)
                rollout.append((*seen, action, log_probs.gather(1, action), value, *outcome))
            _, next_value = network(
                torch.as_tensor(observation), torch.as_tensor(info["action_mask"])
            )
        *decisions, values, rewards, goes_on = map(torch.stack, zip(*rollout, strict=True))

        # Estimate advantages.
        advantages = torch.zeros_like(values)
        to_come = next_value
        for time in reversed(range(HORIZON)):
            advantages[time] = rewards[time] + DISCOUNT * goes_on[time] * to_come - values[time]
            to_come = values[time] + GAE_LAMBDA * advantages[time]

        # Learn.
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / updates)
        samples = [each.flatten(0, 1) for each in (*decisions, advantages, advantages + values)]
        for chosen in torch.randperm(TABLES * HORIZON).split(MINIBATCH):
            rows, masks, action, old_log_prob, advantage, target = (
                each[chosen] for each in samples
            )
            log_probs, value = network(rows, masks)
            ratio = (log_probs.gather(1, action) - old_log_prob).exp()[:, 0]
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
            gain = torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
            entropy = -(log_probs.exp() * log_probs).sum(1)
            optimiser.zero_grad()
            ((value - target).square() - gain - ENTROPY * entropy).mean().backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
    return network


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="skyjo", choices=cardrl.GAMES)
    parser.add_argument("--steps", type=int, default=1_500_000)
    parser.add_argument("--games", type=int, default=1000)
    given = parser.parse_args()
    trained = train(given.game, given.steps)
    for opponent in ("random", "greedy"):  # Training never saw the deals of this seed.
        result = cardrl.evaluate(given.game, trained, opponent, given.games, seed=2026)
        print(f"against {opponent}: {result.win_rate:.1%}")
