"""Run folders, policy files, resuming and ranks."""

import errno
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import safetensors.torch
import torch

import cardrl
from cardrl.common import tensor_files
from cardrl_baselines import load_config, train
from cardrl_baselines.runs.checkpoints import Checkpoint
from cardrl_baselines.runs.learner import Learner
from tests.baselines.learners import (
    SMALL_FLAGS,
    UPDATE,
    learn,
    metrics,
    newest_checkpoint,
    small,
    small_learner,
)
from tests.helpers import ROOT, STORED


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return train(small(3, evaluations=1, evaluation_games=4), tmp_path_factory.mktemp("run"))


def test_a_run_folder_is_complete(policy):
    names = {"checkpoints", "config.toml", "learning_curve.png", "metrics.jsonl", "tensorboard"}
    assert {path.name for path in policy.parent.glob("[!.]*")} == names | {"policy.safetensors"}
    assert [row["steps"] for row in metrics(policy.parent)] == [0, UPDATE, 2 * UPDATE, 3 * UPDATE]
    with safetensors.safe_open(policy, "pt") as file:
        facts = file.metadata()
    assert (facts["game"], facts["env_version"], facts["format_version"]) == ("kaboo", "0", "2")
    assert json.loads(facts["rules"])["snap_prompts"] == "known"


def test_every_metric_is_explained(policy):
    page = (ROOT / "docs/reference/training.md").read_text()
    assert [key for row in metrics(policy.parent) for key in row if f"`{key}`" not in page] == []


def test_a_policy_plays_under_the_matchs_rules(policy):
    result = cardrl.evaluate("kaboo", policy.parent, "greedy", 4, num_players=4, memory="none")
    assert result.rules["snap_prompts"] == "all" and result.habits["wrong_snaps"] == 0


def test_the_same_seed_and_steps_give_the_same_weights(policy):
    same, other = (train(small(3, seed=seed), f"run{seed}") for seed in (0, 1))
    weights = [safetensors.torch.load_file(path)["slot.weight"] for path in (policy, same, other)]
    assert torch.equal(weights[0], weights[1]) and not torch.equal(weights[0], weights[2])


def with_facts(data, **changes):
    Path("good").write_bytes(data)
    tensors, facts = tensor_files.read("policy", Path("good"))
    return tensor_files.encode("policy", tensors, facts | changes)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-9], "cut off"),
        (lambda data: b"", "cut off"),
        (lambda data: data[:-1] + b"\x01", "damaged"),
        (lambda data: pickle.dumps(print), "not a safetensors"),
        (lambda data: safetensors.torch.save({"a": torch.zeros(1)}), "not a cardrl policy"),
        (lambda data: data.replace(b'"format_version":"2"', b'"format_version":"3"'), "newer"),
        (lambda data: data.replace(b'"format_version":"2"', b'"format_version":"1"'), "damaged"),
        (lambda data: with_facts(data, env_version="9"), "newer"),
        (lambda data: data.replace(b'width\\": 32', b'width\\": 33'), "damaged"),
        (lambda data: with_facts(data, network={"width": 5}), "do not fit"),
        (lambda data: with_facts(data, network=3), "not a policy that"),
        (lambda data: with_facts(data, kind="future"), "newer"),
    ],
)
def test_a_spoilt_policy_is_refused(policy, cli, spoil, message):
    Path("bad.safetensors").write_bytes(spoil(policy.read_bytes()))
    assert message in cli("eval", "kaboo", "bad.safetensors", "greedy", status=2).err


def test_a_policy_for_another_game_is_refused(policy, cli):
    assert "plays kaboo, not skyjo" in cli("eval", "skyjo", policy, "greedy", status=2).err


def test_a_run_is_never_overwritten(cli):
    words = ["train", "skyjo", *SMALL_FLAGS, "--set", "steps=1"]
    assert "runs/skyjo-1" in cli(*words).out and "runs/skyjo-2" in cli(*words).out
    before = Path("runs/skyjo-1/policy.safetensors").read_bytes()
    assert "never overwritten" in cli(*words, "--out", "runs/skyjo-1", status=2).err
    assert "different 'seed'" in cli(*words, "--resume", "--seed", 5, status=2).err
    assert Path("runs/skyjo-1/policy.safetensors").read_bytes() == before


def test_a_checkpoint_restores_the_optimiser_and_the_schedule():
    learn(learner := small_learner())
    Path("saved").write_bytes(learner.checkpoint().encode())
    restored = small_learner(checkpoint=Checkpoint.read(Path("saved")))
    both = learner.algorithm, restored.algorithm
    torch.testing.assert_close(*(each.optimiser.state_dict()["state"] for each in both))
    torch.testing.assert_close(*(each.network.state_dict() for each in both))
    assert restored.run.progress == 0.05


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
@pytest.mark.slow
def test_a_stopped_run_resumes(cli, stop, status):
    words = ["train", "kaboo", "--out", "run"]
    command = [
        sys.executable,
        "-m",
        "cardrl",
        *words,
        *SMALL_FLAGS,
        "--set",
        f"steps={10**5 * UPDATE}",
    ]
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as run:
        log = Path("run/metrics.jsonl")
        while run.poll() is None and not (log.exists() and log.read_text().count("\n") > 3):
            time.sleep(0.02)
        run.send_signal(stop)
    assert run.returncode == status
    reached = int(newest_checkpoint().stem)
    cli(*words, "--resume", "--set", f"steps={reached + 2 * UPDATE}")
    assert reached > 0
    assert [row["steps"] for row in metrics()] == list(range(UPDATE, reached + 3 * UPDATE, UPDATE))
    tensors = safetensors.torch.load_file(newest_checkpoint())
    assert tensors["optimiser.0.step"] == 2 * (reached // UPDATE + 2)


def test_a_full_disk_keeps_the_last_good_checkpoint(monkeypatch):
    def no_space(_descriptor):
        if len(list(Path("run/checkpoints").glob("*.safetensors"))) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(cardrl.CardrlError, match="No space"):
        patch.setattr("os.fsync", no_space)
        train(small(4), "run")
    assert int(newest_checkpoint().stem) == UPDATE and not list(Path("run").rglob("*.partial"))
    train(small(4), "run", resume=True)
    assert metrics()[-1]["steps"] == 4 * UPDATE


def test_a_damaged_checkpoint_gives_way_to_the_one_before():
    train(small(2), "run")
    newest_checkpoint().write_bytes(b"torn")
    with pytest.warns(UserWarning, match="the one before|is kept as"):
        train(small(3), "run", resume=True)
    assert [row["steps"] for row in metrics()] == [UPDATE, 2 * UPDATE, 3 * UPDATE]


def test_an_error_in_learn_is_raised_once_the_last_finished_update_is_saved(monkeypatch):
    expected, usual = (
        train(small(5), "whole", callback=lambda m: m["steps"] > UPDATE),
        Learner.learn,
    )

    def failing(learner):
        if learner.run.steps == 2 * UPDATE:
            learner.algorithm.network.value.weight.data += 100
            raise KeyError("mine")
        return usual(learner)

    monkeypatch.setattr(Learner, "learn", failing)
    with pytest.raises(KeyError, match="mine"):
        train(small(5, checkpoint_seconds=999), "run")
    saved = map(safetensors.torch.load_file, (expected, "run/policy.safetensors"))
    torch.testing.assert_close(*saved, rtol=0, atol=0)
    assert int(newest_checkpoint().stem) == 2 * UPDATE


def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint(monkeypatch):
    usual = Learner.learn

    def poisoned(learner):
        if learner.run.steps == 2 * UPDATE:
            learner.algorithm.network.value.weight.data[0, 0] = torch.nan
        return usual(learner)

    monkeypatch.setattr(Learner, "learn", poisoned)
    with pytest.raises(cardrl.CardrlError, match="not a number"):
        train(small(5, checkpoint_seconds=999), "run")
    assert int(newest_checkpoint().stem) == 2 * UPDATE
    assert cardrl.evaluate("kaboo", "run", "greedy", 2).games == 2


def test_exploit_trains_on_the_matchs_game(cli):
    words = ("exploit", "kaboo", "greedy", *SMALL_FLAGS, "--set", "steps=1", "--games", 2)
    cli(*words, "--rule", "preset=small", "--out", "run")
    trained = load_config("run/config.toml").rules | {"snap_prompts": "all"}
    assert trained == cardrl.env("kaboo", preset="small").rules


def test_exploit_trains_against_the_agent_and_reports(cli, policy):
    words = ("exploit", "kaboo", "greedy", *SMALL_FLAGS, "--set", "steps=1", "--games", 6, "--json")
    result = json.loads(cli(*words, "--players", 3, "--start-from", policy).out)
    config = load_config("runs/exploit-1/config.toml")
    assert (config.opponents.agents, config.opponents.share) == (("greedy",), 1)
    refusal = cli(*words, "--out", "runs/exploit-1", status=2).err
    assert "never overwritten" in refusal and "--resume" not in refusal
    assert (result["opponent"], result["rules"]["num_players"]) == ("greedy", 3)


def test_a_stored_run_still_opens_plays_and_resumes(cli):
    shutil.copytree(STORED / "run-v1", "run")
    assert cardrl.evaluate("kaboo", "run", "random", 100).win_rate > 0.9
    reached = int(newest_checkpoint().stem)
    cli("train", "kaboo", "--out", "run", "--resume", "--set", f"steps={reached + 1}")
    assert int(newest_checkpoint().stem) > reached


@pytest.mark.parametrize("name", [".DS_Store", "Desktop.ini"])
def test_a_folder_that_a_file_manager_has_shown_is_still_empty(name):
    Path("run").mkdir()
    Path("run", name).write_text("theirs")
    assert train(small(1), "run").exists() and Path("run", name).read_text() == "theirs"


def test_train_takes_players_and_rules(cli):
    words = ("train", "kaboo", *SMALL_FLAGS, "--set", "steps=1", "--players", 3)
    Path("sizes.toml").write_text('game = "kaboo"\ntable_sizes = [2, 4]')
    cli("train", "sizes.toml", *words[2:], "--rule", "points.KB=-5", "--rule", "memory=none")
    (rules,) = load_config("runs/sizes-1/config.toml").tables()
    assert (rules.num_players, rules.memory) == (3, "none")
    assert rules.as_arguments()["points"] == {"KB": -5}
    for flag, text in [("--rule", "num_players=4"), ("--set", "rules.num_players=4")]:
        assert "disagree" in cli(*words, flag, text, status=2).err
