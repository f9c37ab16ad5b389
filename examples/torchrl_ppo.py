"""Self-play PPO in TorchRL, through its PettingZoo wrapper.

The wrapper makes only some hundred steps a second, too few to learn from one reward a round. So
each step also pays the change in a seat's expected lead, with the new lead discounted. That is
potential-based shaping, which leaves the best policy as it is.
"""

import argparse
from typing import Any

import torch
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value.functional import generalized_advantage_estimate

import cardrl
from cardrl_baselines import SlotNetwork

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--game", default="skyjo", choices=cardrl.GAMES)
parser.add_argument("--steps", type=int, default=8000)
parser.add_argument("--games", type=int, default=1000)
given = parser.parse_args()
torch.set_num_threads(1)  # The network is too small to gain from more.
torch.manual_seed(0)
DISCOUNT = 0.9
GAE_LAMBDA = 0.5
# In Kaboo, offer only the snaps that the seat knows to be right.
rules: dict[str, Any] = {"snap_prompts": "known"} if given.game == "kaboo" else {}

table = cardrl.env(given.game, reward="score", **rules)
# use_mask=True is required: it marks the one seat that acts at each step.
env = PettingZooWrapper(table, group_map={"seats": table.possible_agents}, use_mask=True, seed=0)
OBSERVATION = ("seats", "observation", "observation")


class Shared(torch.nn.Module):
    """One network for all seats, over any leading dimensions."""

    snap_prompts = rules.get("snap_prompts")  # It is offered the same snaps in a match.

    def __init__(self) -> None:
        super().__init__()
        self.network = SlotNetwork(given.game)

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits, values = self.network(observations.flatten(0, -2))
        return logits.view(*observations.shape[:-1], -1), values.view(*observations.shape[:-1], 1)

    @torch.no_grad()
    def act(self, observations: Any, action_masks: Any) -> Any:
        logits, _ = self.network(torch.as_tensor(observations), torch.as_tensor(action_masks))
        return logits.argmax(1).numpy()


shared = Shared()
body = TensorDictModule(shared, [OBSERVATION], [("seats", "logits"), ("seats", "value")])
actor = ProbabilisticActor(
    body,
    in_keys={"logits": ("seats", "logits"), "mask": ("seats", "action_mask")},
    out_keys=[env.action_key],
    distribution_class=MaskedCategorical,
    return_log_prob=True,
    log_prob_key=("seats", "log_prob"),
)
ppo = ClipPPOLoss(actor, body, entropy_coeff=0.01, normalize_advantage=True, functional=False)
ppo.set_keys(
    action=env.action_key,
    sample_log_prob=("seats", "log_prob"),
    value=("seats", "value"),
    advantage=("seats", "advantage"),
    value_target=("seats", "target"),
)
optimiser = torch.optim.Adam(shared.parameters(), lr=3e-3)


def lead(step: Any) -> torch.Tensor:
    return -table.layout.read(step[OBSERVATION], "players.expected_gap")[..., :1]


collector = Collector(
    env,
    actor,
    frames_per_batch=500,
    total_frames=given.steps,
    auto_register_policy_transforms=False,
)
for batch in collector:
    with torch.no_grad():
        after = body(batch["next"])
        over = after["seats", "terminated"]
        rewards = (after["seats", "reward"] + DISCOUNT * lead(after) * ~over - lead(batch)) / 10
        batch["seats", "advantage"], batch["seats", "target"] = generalized_advantage_estimate(
            DISCOUNT,
            GAE_LAMBDA,
            batch["seats", "value"],
            after["seats", "value"],
            rewards,
            over,
            time_dim=0,
        )
    decisions = batch["seats"][batch["seats", "mask"]]  # of the acting seats only
    for _ in range(4):
        for chosen in torch.randperm(len(decisions)).split(125):
            losses = ppo(batch[chosen].empty().set("seats", decisions[chosen]))
            optimiser.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimiser.step()
collector.shutdown()

for opponent in ("random", "greedy"):  # Training never saw the deals of this seed.
    result = cardrl.evaluate(given.game, shared, opponent, given.games, seed=2026)
    print(f"against {opponent}: {result.win_rate:.1%}")
