"""What is evaluated is what was trained, whatever PyTorch a user writes."""

import copy
import dataclasses
import shutil
import sys
from collections import deque
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim import lr_scheduler

import cardrl
from cardrl import CardrlError
from cardrl.agents.policy_files import SavedPolicy
from cardrl.common.settings import merged
from cardrl.common.user_code import address_of
from cardrl_baselines import Algorithm, train
from cardrl_baselines.algorithms.ppo import Ppo
from tests.baselines.learners import UPDATE, learn, metrics, small, small_learner
from tests.helpers import decisions


class Net(nn.Module):
    def __init__(self, layout, num_actions, habit=None):
        super().__init__()
        self.body, self.out = nn.Linear(layout.size, 8), nn.Linear(8, num_actions + 1)
        self.habit, self.mean, self.calls = habit, torch.zeros(8), 0
        self.noise, self.offset = nn.Dropout(), torch.randn(8) * (habit == "loose tensor")
        if habit == "weight_norm":
            nn.utils.parametrizations.weight_norm(self.body)
        self.register_buffer("causal", torch.full((2, 2), -torch.inf).triu(1))
        nn.init.zeros_(self.out.weight)

    def forward(self, observations, _masks):
        hidden = self.noise(self.body(observations) + self.offset + self.mean)
        if self.habit == "random":
            hidden = nn.functional.dropout(hidden)
        if self.habit == "mixes rows":
            hidden = hidden - hidden.mean(0)
        if self.habit == "running mean" and self.training:
            self.mean = self.mean + 1
        out = self.out(hidden)
        return out[:, 1:], out[:, 0]


def with_habit(habit):
    return train(small(2, **{"network.arguments.habit": habit}), "run", network=Net)


def odds(policy):
    agent = cardrl.load_agent(policy, "kaboo", trust_code=True)
    return agent.probabilities(*decisions("kaboo", 5, 4))


@pytest.mark.parametrize(
    ("habit", "message"),
    [
        ("loose tensor", "outside its state_dict"),
        ("random", "function"),
        ("mixes rows", "function"),
    ],
)
def test_a_network_that_cannot_be_rebuilt_is_refused_before_any_update(habit, message):
    with pytest.raises(CardrlError, match=message):
        with_habit(habit)
    assert not Path("run").exists()


def test_a_tensor_that_moves_outside_the_state_dict_stops_the_run_after_one_update():
    with pytest.raises(CardrlError, match="outside its state_dict"):
        with_habit("running mean")


def test_weight_norm_and_an_infinite_buffer_train_and_play():
    assert np.isfinite(odds(with_habit("weight_norm"))).all()


def test_a_class_that_is_defined_again_does_not_play_an_earlier_policy():
    def made(scale):
        class Scaled(Net):
            def forward(self, observations, masks):
                return super().forward(scale * observations, masks)

        return Scaled

    first, second = (train(small(1), f"run{scale}", network=made(scale)) for scale in (1, 3))
    assert odds(second).any()
    with pytest.raises(CardrlError, match="would not play as it was trained"):
        odds(first)


CODE = """
import torch
from neighbour_of_my import WIDTH

class Net(torch.nn.Linear):
    def __init__(self, layout, num_actions):
        super().__init__(layout.size, num_actions * WIDTH)

    def forward(self, observations, masks):
        out = super().forward(observations * 1)
        return out, out[:, 0]
"""


def test_a_policy_plays_from_its_runs_copy_of_the_code_wherever_the_run_is():
    Path("my.py").write_text(CODE), Path("neighbour_of_my.py").write_text("WIDTH = 1")
    config = small(1, snapshots=1, **{"network.factory": "my.py:Net"})
    before = odds(train(config, "run"))
    Path("my.py").write_text(CODE.replace("* 1", "* 9"))
    with pytest.raises(CardrlError, match="no longer computes what was trained"):
        train(config.changed({"steps": 2 * UPDATE}), "run", resume=True)
    shutil.move("run", "moved")
    for policy in ("moved", *Path("moved/snapshots").iterdir()):
        assert np.array_equal(odds(policy), before)
    shutil.rmtree("moved/code")
    with pytest.raises(CardrlError, match="would not play as it was trained"):
        odds("moved")


def test_a_resume_takes_the_code_from_elsewhere_and_keeps_the_old_copy_for_its_snapshots():
    Path("my.py").write_text(CODE), Path("neighbour_of_my.py").write_text("WIDTH = 1")
    train(small(1, **{"network.factory": "my.py:Net"}), "run")
    Path("new").mkdir(), Path("my.py").unlink(), Path("new/my.py").write_text(f"{CODE}# mine")
    train(small(2, **{"network.factory": "new/my.py:Net"}), "run", resume=True)
    assert {path.read_text() for path in Path("run/code").iterdir()} == {CODE, f"{CODE}# mine"}
    with pytest.raises(CardrlError, match=r"would run .*code.my_\w{8}\.py:Net"):
        cardrl.load_agent(next(Path("run/snapshots").iterdir()), "kaboo")


@pytest.fixture
def in_a_project(monkeypatch):
    """Trains in `project`, and gives a way to play a policy as a new process elsewhere would."""
    path = list(sys.path)
    top = Path.cwd()

    def forget():
        monkeypatch.setattr(sys, "path", list(path))
        sys.modules.pop("beside_my", None)

    def play(policy):
        forget()
        return odds(policy)

    Path("project/nets").mkdir(parents=True)
    Path("project/nets/my.py").write_text(CODE.replace("neighbour_of_my", "beside_my"))
    Path("project/nets/beside_my.py").write_text("WIDTH = 1")
    forget()
    monkeypatch.chdir("project")
    train(small(1, **{"network.factory": "nets/my.py:Net"}), "runs/a")
    monkeypatch.chdir(top)
    return play


def test_a_policy_names_no_folder_and_still_finds_its_networks_neighbours(in_a_project):
    policy = Path("project/runs/a/policy.safetensors")
    facts = SavedPolicy.read(policy).facts
    assert (facts["code"]["file"], facts["network"]["factory"]) == ("nets/my.py", "nets/my.py:Net")
    assert Path.cwd().name.encode() not in policy.read_bytes()
    before = in_a_project(policy)
    shutil.copytree("project/runs/a", "run-alone")
    assert np.array_equal(in_a_project("run-alone"), before)
    shutil.move("project", "moved")
    assert np.array_equal(in_a_project("moved/runs/a"), before)
    shutil.copy("moved/runs/a/policy.safetensors", "shared.safetensors")
    with pytest.raises(CardrlError, match=r"needs the file my\.py"):
        in_a_project("shared.safetensors")


@pytest.mark.parametrize("file", ["C:\\Users\\me\\my.py", "/gone/my.py", None])
def test_a_stored_policy_with_an_absolute_path_opens(in_a_project, file):
    saved = SavedPolicy.read(Path("project/runs/a"))
    before = in_a_project("project/runs/a")
    Path("shared").mkdir()
    if file:
        shutil.copytree("project/nets", "shared/code")
    file = file or str(Path("project/nets/my.py").absolute())
    old = {"code.file": file, "network.factory": f"{file}:Net"}
    stored = dataclasses.replace(saved, facts=merged(saved.facts, old))
    Path("shared/policy.safetensors").write_bytes(stored.encode())
    assert np.array_equal(in_a_project("shared"), before)


class Compiled(Algorithm):
    def __init__(self, run):
        self.run, self.network = run, torch.compile(run.network(), backend="eager")
        self.optimiser = run.optimiser(self.network, 0.01)

    def learn(self):
        self.optimiser.minimise(sum(weight.sum() for weight in self.network.parameters()))
        return np.int32(UPDATE)


def test_a_compiled_network_resumes_and_opens_and_learn_may_return_a_numpy_integer():
    train(small(1), "run", algorithm=Compiled)
    assert odds(train(small(2), "run", algorithm=Compiled, resume=True)).any()
    assert metrics()[-1]["steps"] == 2 * UPDATE


class InAutocast(Ppo):
    def learn(self):
        with self.run.autocast:
            return super().learn()


def test_autocast_may_be_nested_and_ends_with_the_run():
    train(small(1, precision="bfloat16"), "run", network=Net, algorithm=InAutocast)
    assert not torch.is_autocast_enabled("cpu")


def test_nfsp_plays_without_dropout_and_its_policy_is_sampled():
    nfsp = {"algorithm": "nfsp", "ppo": None, "nfsp": {"tables": 4, "reservoir": 99}}
    learner, modes = small_learner(**nfsp, network={"factory": address_of(Net)}), set()
    learner.algorithm.network.register_forward_hook(
        lambda network, *_: modes.add((torch.is_grad_enabled(), network.training))
    )
    learn(learner)
    assert modes == {(False, False), (True, True)}
    agent = learner.policy().agent(trust_code=True)
    seen = [np.tile(array[-1], (50, 1)) for array in decisions("kaboo", 0, 1, snapping=False)]
    for temperature, mixed in ((None, True), (0, False)):
        moves = cardrl.load_agent(agent, "kaboo", temperature=temperature).act(*seen)
        assert (len(set(moves)) > 1) == mixed


class Tally:
    def __init__(self):
        self.layer, self.count = nn.Linear(1, 1), 0


class Stateful(Algorithm):
    transient = ("scratch",)

    def __init__(self, run):
        self.run, self.network, self.budget = run, run.network(), run.config.steps
        self.optimiser = run.optimiser(self.network, 0.08)
        self.parts = {"schedulers": [lr_scheduler.MultiStepLR(self.optimiser, [1, 2, 3], 0.5)]}
        self.best, self.best_weights, self.scratch, self.tally = None, None, 0, Tally()
        self.recent, self.visits = deque(maxlen=2), np.zeros(2)

    def learn(self):
        self.optimiser.minimise(self.network.value.bias.sum())
        self.parts["schedulers"][0].step()
        self.best, self.scratch = (self.best or 0) + 0.5, self.scratch + 1
        self.best_weights = self.best_weights or {"bias": self.network.value.bias.detach().clone()}
        self.recent.append(self.best)
        self.visits += 1
        self.tally.count += 1
        self.tally.layer.bias.data += 1
        self.run.log(best=self.best, scratch=self.scratch, recent=sum(self.recent))
        self.run.log(visits=self.visits[0], count=self.tally.count, layer=self.tally.layer.bias)
        self.run.log(bias=self.best_weights["bias"], budget=self.budget)
        return UPDATE


def test_a_resume_restores_all_of_an_algorithm_and_its_scheduler_sets_the_rate():
    train(small(4), "whole", algorithm=Stateful)
    train(small(2), "run", algorithm=Stateful)
    train(small(4), "run", algorithm=Stateful, resume=True)
    for name in ("best", "recent", "visits", "count", "layer", "bias", "learning_rate"):
        assert [row[name] for row in metrics()] == [row[name] for row in metrics("whole")]
    assert [row["learning_rate"] for row in metrics()] == [0.08, 0.04, 0.02, 0.01]
    assert [(row["scratch"], row["budget"] / UPDATE) for row in metrics()[1:3]] == [(2, 2), (1, 4)]


@pytest.mark.parametrize("made", [copy.deepcopy, lambda _: [0] * 60_000, lambda _: object()])
def test_a_resume_refuses_what_it_cannot_restore(made):
    class Late(Ppo):
        def learn(self):
            self.best = made(self.network)
            return UPDATE

    with pytest.warns(UserWarning, match="will be refused, because the algorithm's 'best'"):
        train(small(1), "run", algorithm=Late)
    with pytest.raises(CardrlError, match=r"'best' cannot be restored.*transient"):
        train(small(2), "run", algorithm=Late, resume=True)


def test_a_resume_refuses_a_renamed_optimiser():
    class Renamed(Ppo):
        def __init__(self, run):
            super().__init__(run)
            if run.steps:
                self.stepper = vars(self).pop("optimiser")

    train(small(1), "run", algorithm=Renamed)
    with pytest.raises(CardrlError, match="'optimiser' cannot be restored"):
        train(small(2), "run", algorithm=Renamed, resume=True)


def test_a_plateau_scheduler_alone_sets_the_rate():
    class Patient(Ppo):
        def __init__(self, run):
            super().__init__(run)
            self.scheduler = lr_scheduler.ReduceLROnPlateau(self.optimiser)

    train(small(2), "run", algorithm=Patient)
    assert [row["learning_rate"] for row in metrics()] == [8e-3, 8e-3]


def test_nothing_that_an_algorithm_logs_corrupts_the_runs_records():
    class Chatty(Ppo):
        def learn(self):
            self.run.log(steps=7, seconds=-1, learning_rate=9, odd=np.nan, flag=torch.tensor(True))
            with pytest.raises(CardrlError, match="one number"):
                self.run.log(many=torch.zeros(2))
            return super().learn()

    train(small(1), "run", algorithm=Chatty)
    (row,) = metrics()
    assert (row["steps"], row["learning_rate"], row["algorithm_steps"]) == (UPDATE, 8e-3, 7)
    assert row["seconds"] > 0 and row["flag"] == 1 and "odd" not in row
