"""Several trainings in one script under `torchrun`. Each rank writes down what it saw."""

import atexit
import json
import os
from pathlib import Path

import torch
from torch import nn

import cardrl
from cardrl.agents.policy_files import SavedPolicy
from cardrl.cli import main
from cardrl_baselines import Algorithm, load_config, train
from cardrl_baselines.runs.metrics import Metrics
from tests.baselines.learners import SMALL_FLAGS, UPDATE, small
from tests.helpers import ROOT

RANK, seen = int(os.environ["RANK"]), {}


class Heads(nn.Module):
    def __init__(self, layout, num_actions):
        super().__init__()
        self.norm, self.out = nn.BatchNorm1d(layout.size), nn.Linear(layout.size, num_actions)
        self.heads = nn.ParameterList(torch.zeros(2) for _ in range(3))

    def forward(self, observations, _masks):
        logits = self.out(self.norm(observations))
        return logits, logits[:, 0]


class Lopsided(Algorithm):
    """Each rank uses a head of its own, and none uses the third."""

    def __init__(self, run):
        self.run, self.network = run, run.network()
        self.optimiser = run.optimiser(self.network, 0.1, max_grad_norm=99)

    def learn(self):
        seen["mean"] = self.network.norm.running_mean.sum().item()
        self.network.norm(torch.randn(4, self.network.norm.num_features))
        self.optimiser.minimise(self.network.heads[RANK].sum() * (RANK + 1))
        seen["gradients"] = [
            h.grad if h.grad is None else h.grad.tolist() for h in self.network.heads
        ]
        return UPDATE


def cli(*words):
    assert main([*map(str, words), "--set", "device=cpu"]) == 0


def note_threads():
    names = [file.read_text() for file in Path("/proc/self/task").glob("*/comm")]
    Path(f"threads-{RANK}").write_text("".join(names))


if __name__ == "__main__":
    Metrics.draw = lambda _self: None
    atexit.register(note_threads)  # It runs last.
    for steps in (4, 6):  # The same command starts a run and carries it on.
        cli("train", "kaboo", *SMALL_FLAGS, "--set", f"steps={steps * UPDATE}", "--resume")
    cli("train", "kaboo", *SMALL_FLAGS, "--set", "steps=1", "--seeds", 1, 2, "--out", "seeds")
    cli("exploit", "kaboo", "random", *SMALL_FLAGS, "--set", "steps=1", "--games", 2)

    gru = {"network.factory": f"{ROOT / 'examples/recurrent_network.py'}:Gru", "device": "cpu"}
    config = small(9 if RANK == 0 else 1, **gru)  # The leader's settings count.
    policy = train(config, "gru", callback=lambda row: row["steps"] == 4 * UPDATE)
    seen["weights"] = float(SavedPolicy.read(policy).weights["read.bias"].sum())

    train(small(4, device="cpu"), "heads", network=Heads, algorithm=Lopsided)
    td = {"td.tables": 4, "td.minibatch": 64, "evaluations": 0, "steps": 512, "device": "cpu"}
    train(load_config("skyjo-td", td), "td")
    try:
        train(config, "gru")
    except cardrl.CardrlError as error:
        seen["refusal"] = str(error)
    Path(f"rank-{RANK}.json").write_text(json.dumps(seen))
