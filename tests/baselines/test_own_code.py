"""A user's own network and algorithm, and the code that a policy file may not run unasked."""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import ClassVar

import gymnasium
import pytest
import torch

import cardrl
from cardrl_baselines import Algorithm, load_config, train
from tests.baselines.learners import SMALL, SMALL_FLAGS, UPDATE, metrics, small

CODE = """
from pathlib import Path
import torch
from cardrl_baselines import Algorithm

Path("ran").touch()

class Net(torch.nn.Module):
    def __init__(self, layout, num_actions, width=4):
        super().__init__()
        self.body, self.unused = torch.nn.Linear(layout.size, width), torch.nn.Linear(3, 3)
        self.noise, self.out = torch.nn.Dropout(), torch.nn.Linear(width, num_actions + 1)

    def forward(self, observations, action_masks):
        out = self.out(self.noise(self.body(observations)))
        return out[:, 1:], out[:, 0]

class First:
    def act(self, observations, masks):
        return masks.argmax(1)

class Counter(Algorithm):
    def __init__(self, run, by):
        self.run, self.by, self.network, self.count = run, by, run.network(), torch.zeros(())

    def learn(self):
        self.count += self.by
        self.run.log(count=self.count.item())
        return 10
"""
CONFIG = """
game = "kaboo"
steps = 512
[network]
factory = "my.py:Net"
arguments = { width = 6 }
"""


@pytest.fixture
def project():
    Path("project").mkdir()
    Path("project/my.py").write_text(CODE)
    Path("project/mine.toml").write_text(CONFIG)
    return Path("project/mine.toml")


def test_a_policy_runs_its_code_only_when_trusted(cli, project):
    assert "--trust-code" in cli("train", project, *SMALL_FLAGS, "--out", "run").out
    Path("ran").unlink()
    start = ("--set", "start_from=run", "--set", "steps=1", *SMALL_FLAGS)
    rival = ("--set", "opponents.agents=run", "--set", "opponents.share=1.0", *start[2:])
    commands = [
        ("eval", "kaboo", "run", "greedy", "--games", 2),
        ("tournament", "kaboo", "run", "greedy", "--games", 2),
        ("compare", "run", "--games", 2),
        ("exploit", "kaboo", "run", "--games", 2, *start[2:]),
        ("exploit", "kaboo", "greedy", "--games", 2, *start),
        ("train", "kaboo", *start),
        ("train", "kaboo", *rival),
    ]
    for words in commands:
        refusal = cli(*words, status=2).err
        assert "my.py:Net" in refusal and "--trust-code" in refusal and not Path("ran").exists()
    for words in commands:
        assert cli(*words, "--trust-code").out and Path("ran").exists()


def test_an_own_network_resumes_and_travels_with_its_file(cli, project):
    cli("train", project, *SMALL_FLAGS, "--out", "run")
    cli("train", project, "--out", "run", "--resume", "--set", f"steps={3 * UPDATE}")
    assert [row["steps"] for row in metrics()] == [UPDATE, 2 * UPDATE, 3 * UPDATE]
    shutil.move("project/my.py", "run")
    agent = cardrl.load_agent("run", "kaboo", trust_code=True)
    assert agent.network.body.out_features == 6 and not agent.network.training
    with pytest.raises(cardrl.CardrlError, match="made for 2 players, not 3"):
        cardrl.evaluate("kaboo", agent, "greedy", 3, num_players=3)


@pytest.mark.parametrize(
    "flags",
    [
        ("--set", "network.factory=project/my.py:Net"),
        ("--set", "algorithm=project/my.py:Counter", "--set", "arguments.by=1"),
        ("--set", "evaluation_opponents=project/my.py:First", "--set", "evaluations=1"),
        ("--set", "start_from=first"),
    ],
    ids=lambda flags: flags[1],
)
def test_a_folder_cannot_vouch_for_its_own_code_on_a_resume(cli, project, flags):
    if "start_from=first" in flags:
        cli("train", project, *SMALL_FLAGS, "--out", "first")
    words = ("train", "kaboo", "--out", "run", "--resume", "--set", "evaluation_games=2")
    cli(*words, *SMALL_FLAGS, *flags, "--set", "steps=1", "--trust-code")
    Path("ran").unlink()
    longer = (*words, "--set", f"steps={UPDATE + 1}")
    assert "--trust-code" in cli(*longer, status=2).err and not Path("ran").exists()
    assert "Saved" in cli(*longer, "--trust-code").out and Path("ran").exists()


def test_own_arguments_arrive_as_they_were_meant_and_come_back_so(cli):
    given = {"Rate": ".1", "rate": "1e3", "clip": "none", "mode": '"none"', "day": "2024-01-02"}
    given |= {"sizes": "[64, .5, None, relu]", "more.on": "True"}
    flags = [word for key, text in given.items() for word in ("--set", f"arguments.{key}={text}")]
    flags += ["--set", f"algorithm={__name__}:Recording", "--set", "evaluations=0"]
    cli("train", "skyjo", *flags, "--set", "steps=1e0", "--out", "run")
    cli("train", "run/config.toml", "--set", "steps=2", "--out", "run", "--resume")
    meant = {"Rate": 0.1, "rate": 1000.0, "clip": None, "mode": "none", "day": "2024-01-02"}
    meant |= {"sizes": [64, 0.5, None, "relu"], "more": {"on": True}}
    assert Recording.seen == [meant] * 2 and all(type(s["rate"]) is float for s in Recording.seen)


class Recording(Algorithm):
    seen: ClassVar = []

    def __init__(self, run, **arguments):
        self.network = run.network()
        self.seen.append(arguments)

    def learn(self):
        return 1


@pytest.mark.slow
def test_an_opponent_with_its_own_network_needs_trust_and_reaches_a_spawned_worker(project):
    policy = str(train(load_config(project, SMALL), "run"))
    for make in (partial(cardrl.SelfPlay, "kaboo", 2), partial(gymnasium.make, "cardrl/Kaboo-v0")):
        with pytest.raises(cardrl.CardrlError, match="trust_code"):
            make(opponents=policy)
        assert make(opponents=policy, trust_code=True).reset(seed=0)
    spawned = {"vectorization_mode": "async", "vector_kwargs": {"context": "spawn"}}
    envs = gymnasium.make_vec("cardrl/Kaboo-v0", **spawned, opponents=policy, trust_code=True)
    assert envs.reset(seed=0)[0].any()
    envs.close()


def test_classes_from_python_need_no_file():
    class Local(torch.nn.Module):
        def __init__(self, layout, num_actions):
            super().__init__()
            self.out = torch.nn.Linear(layout.size, num_actions)

        def forward(self, observations, _masks):
            return self.out(observations), self.out(observations)[:, 0]

    class Idle(Algorithm):
        def __init__(self, run):
            self.network = run.network()

        def learn(self):
            return UPDATE

    train(small(1), "run", network=Local, algorithm=Idle)
    policy = train(small(2), "run", network=Local, algorithm=Idle, resume=True)
    assert isinstance(cardrl.load_agent(policy, "kaboo", trust_code=True).network, Local)
    assert metrics()[-1]["steps"] == 2 * UPDATE


@pytest.mark.slow
def test_a_script_without_a_main_guard_is_not_trained_again(cli):
    start = "\nimport cardrl_baselines as b\n"
    start += "b.train(b.Config(game='kaboo', steps=1, evaluations=0), 'run', network=Net)"
    Path("script.py").write_text(CODE + start)
    subprocess.run([sys.executable, "script.py"], check=True)
    assert "__main__" in cli("eval", "kaboo", "run", "greedy", "--trust-code", status=2).err


def test_an_own_algorithm_gets_its_arguments_and_is_checkpointed(cli, project):
    project.write_text(
        'game = "skyjo"\nsteps = 20\nalgorithm = "my.py:Counter"\n[arguments]\nby = 3'
    )
    cli("train", project, "--out", "run", "--set", "evaluation_games=2")
    cli("train", project, "--out", "run", "--resume", "--set", "steps=30")
    assert [row["count"] for row in metrics()[1:]] == [3, 6, 9]
    Path("ran").unlink()
    assert json.loads(cli("eval", "skyjo", "run", "random", "--games", 2, "--json").out)["games"]
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network.factory": "project/my.py:Missing"}, "cannot load"),
        ({"network.arguments": {"depth": 2}}, "depth"),
        ({"network.factory": "torch.nn:Bilinear", "network.arguments": None}, "failed"),
        ({"network.factory": f"{__name__}:Misshapen", "network.arguments": None}, "must return"),
        ({"network.factory": "none"}, "the slot network does not read"),
        ({"algorithm": "project/my.py:Net"}, "not a subclass"),
        ({"algorithm": "project/my.py:Counter"}, "'by'"),
        ({"arguments": {"by": 1}}, "does not take"),
        ({"algorithm": "nfsp", "table_sizes": [2, 2]}, "does not read"),
    ],
)
def test_bad_own_code_is_refused_before_the_run_is_made(project, changes, message):
    with pytest.raises(cardrl.CardrlError, match=message):
        train(load_config(project, changes), "run")
    assert not Path("run").exists()


class Misshapen(torch.nn.Module):
    def __init__(self, _layout, _num_actions):
        super().__init__()

    def forward(self, observations, masks):
        return masks, observations[:, :1]
