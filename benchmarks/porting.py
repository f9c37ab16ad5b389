"""What `examples/self_play_ppo.py` learns, and what each habit of a straight port costs it."""

import runpy
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import cardrl
from benchmarks.learning import over_seeds
from benchmarks.strength import SEED, wins
from benchmarks.timing import table
from cardrl_baselines.networks.forward import using_threads

EXAMPLE = Path(__file__).parents[1] / "examples/self_play_ppo.py"
GAMES_A_MATCH = 2000
SEEDS = (4, 5, 6)
"""Training seeds that had no part in tuning the example."""
VARIANTS: dict[str, dict[str, Any]] = {
    "The example": {},
    "The example at four seats": {"players": 4},
    "A flat MLP": {"flat": True},
    "The sparse reward": {"sparse": True},
    "Every snap prompt": {"all_prompts": True},
    "All of these": {"flat": True, "sparse": True, "all_prompts": True},
}


class Mlp(nn.Module):
    def __init__(self, size: int, num_actions: int, width: int = 128) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(size, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.logits = nn.Linear(width, num_actions)
        self.value = nn.Linear(width, 1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(observations)
        return self.logits(features), self.value(features)[:, 0]


class WholeGames(cardrl.SelfPlay):
    """Makes each game one episode of the example's loop, which ends them at `round_over`."""

    def step(self, actions: Any) -> Any:
        step = super().step(actions)
        return step._replace(round_over=step.terminated)


def win_rate(
    game: str,
    seed: int,
    players: int = 2,
    flat: bool = False,
    sparse: bool = False,
    all_prompts: bool = False,
) -> float:
    """Train as the example's command does, but for the changes, and play `greedy`."""
    example = runpy.run_path(str(EXAMPLE))
    rules = example["RULES"][game] | {"num_players": players}
    if all_prompts:
        rules.pop("snap_prompts", None)
    if sparse:
        del rules["reward"]
        example["train"].__globals__["REWARD_SCALE"] = 1.0
    started = time.process_time()
    torch.manual_seed(seed)
    play = (WholeGames if sparse else cardrl.SelfPlay)(game, example["TABLES"], seed=seed, **rules)
    if flat:
        network = Mlp(play.layout.size, play.num_actions)
    else:
        network = example["Network"](game, play.layout)
    steps = max(example["train"](network, play, example["STEPS"]))
    seconds = time.process_time() - started
    agent = example["Agent"](network, play)
    result = cardrl.evaluate(game, agent, "greedy", GAMES_A_MATCH, seed=SEED, num_players=players)
    print(f"{game}, seed {seed}: {wins(result)}, {steps} steps, {seconds:.0f} s", file=sys.stderr)
    return result.win_rate


def porting(*names: str) -> str:
    rows = []
    for name in names or VARIANTS:
        print(name, file=sys.stderr)
        rows.append([name])
        for game in ("skyjo", "kaboo"):
            if game == "skyjo" and VARIANTS[name] == {"all_prompts": True}:
                rows[-1].append("")  # Skyjo has no snaps.
                continue
            with using_threads(1):
                rates = [win_rate(game, seed, **VARIANTS[name]) for seed in SEEDS]
            rows[-1].append(over_seeds(rates))
    return table(["Against `greedy`", "Skyjo", "Kaboo"], rows)
