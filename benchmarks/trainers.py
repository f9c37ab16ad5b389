"""The speed of PPO, beside sb3-contrib's `MaskablePPO` and across ranks."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env
from torch import nn

from benchmarks.timing import Race, Work, table
from cardrl import GAMES, Layout
from cardrl.core.registry import get_game
from cardrl_baselines import Config, SlotNetwork, load_config
from cardrl_baselines.networks.forward import using_threads
from cardrl_baselines.runs.learner import Learner
from cardrl_baselines.runs.optimiser import Optimiser
from cardrl_baselines.runs.ranks import Ranks
from cardrl_baselines.sb3 import SeatVecEnv, SlotPolicy

RATIOS = {
    "Times `MaskablePPO` as it comes: its MLP on `make_vec_env`": ("ours", "plain"),
    "Times `MaskablePPO` on our adapter, both with its MLP": ("our MLP", "MLP"),
    "Times `MaskablePPO` on our adapter, both with our network": ("ours", "slots"),
    "Times `MaskablePPO` on our adapter, it with its MLP and we with our network": ("ours", "MLP"),
}


class Mlp(nn.Module):
    """`MaskablePPO`'s own network, to compare the trainers alone."""

    def __init__(self, layout: Layout, num_actions: int, width: int) -> None:
        super().__init__()
        self.actor, self.critic = (
            nn.Sequential(
                *(nn.Linear(layout.size, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh()),
                nn.Linear(width, outputs),
            )
            for outputs in (num_actions, 1)
        )

    def forward(self, observations: Any, _masks: Any) -> tuple[Any, Any]:
        return self.actor(observations), self.critic(observations)[:, 0]


def _with_mlp(config: Config, width: int) -> Learner:
    network = {"factory": f"{__name__}:Mlp", "arguments": {"width": width}}
    return Learner(config.changed({"ppo.optimiser": "adam", "network": network}), Ranks("cpu"))


def _ours(learner: Learner) -> Work:
    return lambda: learner.learn()[0]


def _theirs(config: Config, policy: Any, envs: Any, **policy_options: Any) -> Work:
    ppo = config.ppo
    model = MaskablePPO(
        policy,
        envs,
        n_steps=ppo.horizon,
        batch_size=ppo.minibatch,
        n_epochs=ppo.epochs,
        policy_kwargs=policy_options,
        seed=0,
    )
    print(f"MaskablePPO has {_weights(model.policy):,} weights", file=sys.stderr)

    def learn() -> int:
        model.learn(ppo.tables * ppo.horizon, reset_num_timesteps=False)
        return ppo.tables * ppo.horizon

    return learn


def _weights(network: torch.nn.Module) -> int:
    return sum(weight.numel() for weight in network.parameters())


def _network_share(learner: Learner) -> float:
    """The share of the time that goes to forward passes, backward passes and the optimiser."""
    inside = 0.0

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            nonlocal inside
            started = time.perf_counter()
            result = function(*arguments)
            inside += time.perf_counter() - started
            return result

        return call

    with (
        mock.patch.object(SlotNetwork, "forward", timed(SlotNetwork.forward)),
        mock.patch.object(torch.Tensor, "backward", timed(torch.Tensor.backward)),
        mock.patch.object(Optimiser, "step", timed(Optimiser.step)),
    ):
        started = time.perf_counter()
        for _ in range(8):
            learner.learn()
        return inside / (time.perf_counter() - started)


def _race(game: str) -> tuple[Race, float]:
    config = load_config(game, {"rules": None, "precision": "float32"})
    learner, tables = Learner(config, Ranks("cpu")), config.ppo.tables
    print(f"cardrl has {_weights(learner.algorithm.network):,} weights", file=sys.stderr)
    width = round(_weights(learner.algorithm.network) / (2 * (get_game(game).layout(2).size + 40)))
    plain = make_vec_env(f"cardrl/{game.capitalize()}-v0", tables)
    entrants = {
        "ours": _ours(learner),
        "our MLP": _ours(_with_mlp(config, width)),
        "plain": _theirs(config, "MlpPolicy", plain, net_arch=[width] * 2),
        "MLP": _theirs(config, "MlpPolicy", SeatVecEnv(game, tables), net_arch=[width] * 2),
        "slots": _theirs(config, SlotPolicy, SeatVecEnv(game, tables), game=game),
    }
    return Race(entrants, rounds=7), _network_share(learner)


def ppo() -> str:
    with using_threads(1):
        races, shares = zip(*map(_race, GAMES), strict=True)
    rows = [
        ["Steps a second", *(f"{race.rate('ours'):,.0f}" for race in races)],
        ["Time in the network", *(f"{share:.0%}" for share in shares)],
        *([name, *(f"{race.ratio(*pair):.2f}" for race in races)] for name, pair in RATIOS.items()),
    ]
    return table(["", *GAMES], rows)


def _steps_a_second(ranks: int, minibatch: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        launch = f"-m torch.distributed.run --standalone --nproc-per-node {ranks}"
        launch += " --local-addr 127.0.0.1"
        train = "-m cardrl train skyjo --seconds 8 --set evaluations=0"
        sizes = f"--set ppo.minibatch={minibatch} --set ppo.tables={minibatch // 4}"
        command = [sys.executable, *f"{launch} {train} {sizes}".split(), "--out", folder]
        variables = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
        subprocess.run(command, check=True, capture_output=True, env=variables)
        last = json.loads((Path(folder) / "metrics.jsonl").read_text().splitlines()[-1])
    return float(last["steps"] / last["seconds"])


def _scaling(minibatch: int) -> list[str]:
    one, two = np.array([[_steps_a_second(n, minibatch) for n in (1, 2)] for _ in range(3)]).T
    rates = [f"{np.median(each):,.0f}" for each in (one, two)]
    return [f"{minibatch // 4:,} and {minibatch:,}", *rates, f"{np.median(two / one):.2f}"]


def ranks() -> str:
    header = ["Skyjo: tables and minibatch", "One rank", "Two ranks", "Ratio"]
    return table(header, [_scaling(1024), _scaling(4096)])
