"""Trainings in threads and in processes reach the weights that they reach alone."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from torch import nn

import cardrl
from cardrl.agents.policy_files import SavedPolicy
from cardrl_baselines import load_config, side_by_side, train
from cardrl_baselines.algorithms.ppo import Ppo
from cardrl_baselines.runs.learner import Learner
from tests.baselines.learners import SMALL_FLAGS, UPDATE, metrics, newest_checkpoint, small


def weights(run):
    return {name: each.tobytes() for name, each in SavedPolicy.read(Path(run)).weights.items()}


def with_dropout(share):
    class Net(nn.Module):
        def __init__(self, layout, num_actions):
            super().__init__()
            time.sleep(0.002)  # It lets another thread run.
            self.out = nn.Sequential(nn.Dropout(share), nn.Linear(layout.size, num_actions + 1))

        def forward(self, observations, _masks):
            out = self.out(observations)
            return out[:, 1:], out[:, 0]

    return Net


@pytest.mark.parametrize("own", [False, True])
def test_trainings_in_threads_reach_their_own_weights(own):
    together = threading.Barrier(3, timeout=120)

    def run(seed, folder, callback=None):
        network = with_dropout(seed / 10) if own else None
        config = small(2, seed=seed, checkpoint_seconds=999)
        return weights(train(config, f"{folder}{seed}", network=network, callback=callback))

    def in_step(_row):
        cardrl.load_agent("champion", "kaboo")  # Making a network draws random numbers.
        together.wait()

    with ThreadPoolExecutor(3) as threads:
        found = list(threads.map(lambda seed: run(seed, "beside", in_step), (1, 2, 3)))
    assert found == [run(seed, "alone") for seed in (1, 2, 3)]


def test_a_job_of_the_run_may_load_a_policy():
    class Delegating(Ppo):
        def learn(self):
            return bool(self.run.start(cardrl.load_agent, "champion", "kaboo")()) * UPDATE

    train(small(1, threads=2), "run", algorithm=Delegating)
    assert metrics()[-1]["steps"] == UPDATE


def test_jobs_need_seeds(cli):
    assert "--seeds" in cli("train", "kaboo", "--jobs", 2, status=2).err
    assert "jobs" in cli("train", "kaboo", "--seeds", 1, 2, "--jobs", 0, status=2).err


@pytest.fixture
def jobs_in_this_process(monkeypatch):
    monkeypatch.setattr(side_by_side, "run_jobs", lambda tasks, _jobs: [task() for task in tasks])
    monkeypatch.setattr(signal, "signal", lambda *_: None)


@pytest.mark.usefixtures("jobs_in_this_process")
def test_jobs_train_every_seed_once(cli):
    words = ("train", "kaboo", *SMALL_FLAGS, "--set", "steps=1", "--out", "a", "--jobs", 2)
    assert "cardrl compare a" in cli(*words, "--seeds", 1, 2, 3).out
    again = cli(*words, "--seeds", 1, 2, 3, "--resume")
    assert not again.out and again.err.count("spent its budget") == 3


@pytest.mark.usefixtures("jobs_in_this_process")
def test_an_error_in_one_seed_is_named_and_no_further_seed_starts(cli, monkeypatch):
    def diverge(_learner):
        raise FloatingPointError("the gradient is not a number")

    monkeypatch.setattr(Learner, "learn", diverge)
    words = ("train", "kaboo", *SMALL_FLAGS, "--out", "a", "--seeds", 1, 2, "--jobs", 2)
    assert "seed-1: training stopped" in cli(*words, status=2).err
    assert not Path("a/seed-2").exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it signals a process group")
def test_ctrl_c_saves_every_seed_with_its_own_weights_and_a_resume_carries_them_all_on(cli):
    words = ["train", "kaboo", "--out", "a", "--seeds", "1", "2", "3"]
    flags = [*SMALL_FLAGS, "--set", "checkpoint_seconds=999", "--set", f"steps={500 * 8 * UPDATE}"]
    logs = [Path(f"a/seed-{seed}/metrics.jsonl") for seed in (1, 2)]
    with subprocess.Popen(
        [sys.executable, "-m", "cardrl", *words, *flags, "--jobs", "2"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        start_new_session=True,
        stderr=subprocess.PIPE,
        text=True,
    ) as parent:
        while parent.poll() is None and not all(log.exists() and log.read_text() for log in logs):
            time.sleep(0.02)
        children = psutil.Process(parent.pid).children()
        os.killpg(parent.pid, signal.SIGINT)  # As a terminal does.
        said = parent.communicate()[1]
    assert parent.returncode == 130 and "--jobs 2" in said and "Traceback" not in said
    _, alive = psutil.wait_procs(children, timeout=5)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    reached = [int(newest_checkpoint(log.parent).stem) for log in logs]
    assert min(reached) > 0 and not Path("a/seed-3").exists()
    steps, seed = min(zip(reached, (1, 2), strict=True))
    alone = load_config(f"a/seed-{seed}/config.toml")
    train(
        alone.changed({"checkpoint_seconds": 0}),
        "alone",
        callback=lambda row: row["steps"] == steps,
    )
    assert weights("alone") == weights(f"a/seed-{seed}")
    cli(*words, "--resume", "--set", f"steps={max(reached) + UPDATE}")
    assert {metrics(run)[-1]["steps"] for run in Path("a").iterdir()} == {max(reached) + UPDATE}
