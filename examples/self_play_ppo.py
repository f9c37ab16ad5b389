"""Self-play PPO in one file, for either game and any table size. Copy it and change it."""

import argparse
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

import cardrl

STEPS = 600_000
TABLES = 256
HORIZON = 16  # Decisions at each table between two updates.
MINIBATCH = 512
LEARNING_RATE = 7e-3  # This and the entropy bonus fall to 0 along a line.
ENTROPY_BONUS = 0.15  # With much less, Kaboo's players can settle on never calling.
CLIP = 0.2
GAE_LAMBDA = 0.4
REWARD_SCALE = 0.05  # Brings a round's score margin to about 1.

# Pay after each round, and offer only the Kaboo snaps that the seat knows to be right.
RULES: dict[str, Any] = {
    "skyjo": {"reward": "score"},
    "kaboo": {"reward": "score", "snap_prompts": "known"},
}


class Network(nn.Module):
    """Embeds every card slot with the same weights, and scores each in the table's context."""

    def __init__(self, game: str, layout: cardrl.Layout, slot: int = 32, width: int = 96) -> None:
        super().__init__()
        self.game = game
        self.layout = layout
        seats, _, slot_features = layout.blocks["slots"].shape
        self.target_seats = 1 if game == "skyjo" else seats  # Whose slots the actions point at.
        pooled = layout.blocks["table"].width + seats * (layout.blocks["players"].width + slot)
        self.embed = nn.Sequential(nn.Linear(slot_features, slot), nn.ReLU())
        self.context = nn.Sequential(nn.Linear(pooled, width), nn.ReLU())
        self.slot_in = nn.Linear(slot, slot)
        self.context_in = nn.Linear(width, self.target_seats * slot)
        self.slot_out = nn.Linear(slot, 2)
        self.table_out = nn.Linear(width, 4)
        self.value = nn.Linear(width, 1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the actions, and the values."""
        parts = self.layout.split(observations)
        slots = self.embed(parts["slots"].contiguous())  # (batch, seats, slots, features)
        pooled = [parts["table"], parts["players"].flatten(1), slots.sum(2).flatten(1) / 4]
        context = self.context(torch.cat(pooled, 1))
        targets = self.slot_in(slots[:, : self.target_seats])
        by_seat = self.context_in(context).unflatten(1, (self.target_seats, 1, -1))
        scores = self.slot_out((targets + by_seat).relu()).flatten(1, 2)
        if self.game == "skyjo":  # Place in each own slot, flip each, draw, take.
            logits = [scores[..., 0], scores[..., 1], self.table_out(context)[:, :2]]
        else:  # Draw, take, call, pass, point at each slot of each seat.
            logits = [self.table_out(context), scores[..., 0]]
        return torch.cat(logits, 1), self.value(context)[:, 0]


def masked_log_softmax(logits: Tensor, masks: Any) -> Tensor:
    return logits.masked_fill(torch.as_tensor(masks) == 0, -1e9).log_softmax(1)


class Agent:
    """Plays the network's likeliest move, under the `snap_prompts` that it was trained with."""

    def __init__(self, network: nn.Module, play: cardrl.SelfPlay) -> None:
        self.network = network
        self.snap_prompts = play.rules.get("snap_prompts")

    @torch.no_grad()
    def act(self, observations: Any, action_masks: Any) -> Any:
        logits, _ = self.network(torch.as_tensor(observations))
        return masked_log_softmax(logits, action_masks).argmax(1).numpy()


def train(network: nn.Module, play: cardrl.SelfPlay, steps: int) -> Iterator[int]:
    """Train for that many decisions, and yield the number played after each update."""
    optimiser = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=True)
    step = play.reset()
    updates = max(steps // (TABLES * HORIZON), 1)
    for update in range(updates):
        # Play. The network decides for whichever seat is to act at each table.
        rollout = []
        for _ in range(HORIZON):
            with torch.no_grad():
                logits, value = network(torch.as_tensor(step.observation))
            log_probs = masked_log_softmax(logits, step.action_mask)
            action = log_probs.exp().multinomial(1)
            decision = (step.observation, step.action_mask, action, log_probs.gather(1, action))
            seat = step.seat
            step = play.step(action[:, 0].numpy())
            row = (*decision, seat, value, step.rewards * REWARD_SCALE, step.round_over)
            rollout.append([torch.as_tensor(each) for each in row])
        *decisions, seats, values, rewards, ended = map(torch.stack, zip(*rollout, strict=True))

        # Estimate advantages along each seat's own decisions. Each round is an episode.
        estimates = cardrl.advantages(seats, values, rewards, ended, gae_lambda=GAE_LAMBDA)
        advantages, valid = map(torch.as_tensor, estimates)
        samples = [each[valid] for each in (*decisions, advantages, advantages + values)]

        # Learn.
        remaining = 1 - update / updates
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * remaining
        for rows in torch.randperm(len(samples[0])).chunk(TABLES * HORIZON // MINIBATCH):
            observation, mask, action, old_log_prob, advantage, target = (s[rows] for s in samples)
            logits, value = network(observation)
            log_probs = masked_log_softmax(logits, mask)
            ratio = (log_probs.gather(1, action) - old_log_prob).exp()[:, 0]
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
            gain = torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
            entropy = -(log_probs.exp() * log_probs).sum(1)
            loss = (value - target).square() - gain - ENTROPY_BONUS * remaining * entropy
            optimiser.zero_grad()
            loss.mean().backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
        yield (update + 1) * TABLES * HORIZON


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="skyjo", choices=cardrl.GAMES)
    parser.add_argument("--players", type=int, default=2)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--games", type=int, default=1000, help="games against each opponent")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # The network is too small to gain from more.
    size: dict[str, Any] = {"num_players": args.players}
    play = cardrl.SelfPlay(args.game, TABLES, seed=args.seed, **size, **RULES[args.game])
    network = Network(args.game, play.layout)
    for done in train(network, play, args.steps):
        print(f"{done:,} steps", end="\r", flush=True)
    for opponent in ("random", "greedy"):  # Training never saw the deals of this seed.
        agent = Agent(network, play)
        result = cardrl.evaluate(args.game, agent, opponent, args.games, seed=2026, **size)
        print(f"against {opponent}: {result.win_rate:.1%}")
