"""No resume, signal or second process loses a run's work."""

import errno
import json
import os
import shlex
import shutil
import signal
from pathlib import Path

import pytest
import torch

import cardrl
from cardrl.agents.policy_files import SavedPolicy
from cardrl_baselines import load_config, train
from cardrl_baselines.runs.folder import RunFolder, new_run_path
from cardrl_baselines.runs.learner import Learner
from tests.baselines.learners import (
    SMALL_FLAGS,
    UPDATE,
    metrics,
    newest_checkpoint,
    same_weights,
    small,
)
from tests.helpers import STORED

CONFIG = f'game = "kaboo"\nsteps = {2 * UPDATE}\n[ppo]\nclip = 0.2\n'


def contents():
    return {path: path.read_bytes() for path in Path("run").rglob("[!.]*.*")}


@pytest.fixture
def resume(cli):
    """Train from a file with some flags, and give a way to resume without them."""
    Path("mine.toml").write_text(CONFIG)
    cli("train", "mine.toml", *SMALL_FLAGS, "--out", "run")
    return lambda *more, **given: cli(
        "train", "mine.toml", "--out", "run", "--resume", *more, **given
    )


def test_a_run_without_checkpoints_is_not_restarted(resume):
    shutil.rmtree("run/checkpoints")
    before = contents()
    assert "start_from" in resume("--set", "steps=9999", status=2).err and contents() == before


def test_a_spent_budget_trains_and_saves_nothing(resume):
    before, said = contents(), resume()
    assert "spent its budget" in said.err and said.out == "" and contents() == before


def test_a_larger_budget_in_the_file_is_applied_and_the_finished_policy_kept(resume):
    finished = Path("run/policy.safetensors").read_bytes()
    Path("mine.toml").write_text(CONFIG.replace(str(2 * UPDATE), str(4 * UPDATE)))
    assert "Saved" in resume().out
    assert [row["learning_rate"] for row in metrics()] == [2e-3, 1e-3, 1e-3, 5e-4]
    assert Path(f"run/snapshots/{2 * UPDATE:015}.safetensors").read_bytes() == finished


@pytest.mark.parametrize("file", ["mine.toml", "run/config.toml"])
def test_an_edit_that_may_not_be_applied_is_named(resume, file):
    Path(file).write_text(Path(file).read_text().replace("clip = 0.2", "clip = 0.3"))
    before = contents()
    assert "'ppo.clip' (0.3, not 0.2)" in resume("--set", "steps=9999", status=2).err
    assert contents() == before


def test_a_folder_takes_one_process_at_a_time(resume):
    with RunFolder("run").locked():
        assert "in use" in resume("--set", "steps=600", status=2).err
    assert "Saved" in resume("--set", "steps=600").out


@pytest.mark.filterwarnings("ignore:flock not supported")
@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_folder_takes_one_process_where_flock_is_not_supported(monkeypatch, code):
    def unsupported(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", unsupported)
    for _ in range(2):
        with RunFolder("run").locked(), pytest.raises(cardrl.CardrlError, match="in use"):
            RunFolder("run").locked().__enter__()


@pytest.mark.parametrize("flags", [(), ("--resume",)])
def test_a_folder_with_other_things_and_no_run_is_refused_and_left_alone(cli, flags):
    Path("run/data").mkdir(parents=True)
    for name in ("config.toml", "metrics.jsonl", "data/.big.partial"):
        Path("run", name).write_text(f"# mine\n{CONFIG}")
    before = set(Path("run").rglob("*")), contents()
    refusal = cli("train", "run/config.toml", "--out", "run", *flags, status=2).err
    assert "holds no run" in refusal and "--resume" not in refusal
    assert (set(Path("run").rglob("*")), contents()) == before


def test_a_resume_touches_only_the_files_that_the_run_wrote(resume):
    mine = [Path("run", name) for name in ("checkpoints/best.safetensors", ".my.partial")]
    for path in mine:
        shutil.copy(newest_checkpoint(), path)
    for updates in (3, 4):
        resume("--set", f"steps={updates * UPDATE}")
    assert all(path.exists() for path in mine)
    assert [int(path.stem) / UPDATE for path in sorted(Path("run/snapshots").iterdir())] == [2, 3]


@pytest.mark.parametrize("updates", [2, 3])
def test_a_policy_that_is_cut_short_is_restored_from_the_checkpoint(resume, updates):
    finished, file = cardrl.load_agent("run", "kaboo").network, Path("run/policy.safetensors")
    file.write_bytes(file.read_bytes()[:99])
    resume("--set", f"steps={updates * UPDATE}")
    restored = file if updates == 2 else max(Path("run/snapshots").iterdir())
    assert same_weights(finished, cardrl.load_agent(restored, "kaboo").network)


def test_a_config_that_the_run_has_not_seen_is_applied_or_refused(resume, cli):
    Path("run/source.toml").unlink()
    assert "'ppo.tables' (512, not 8)" in resume(status=2).err
    assert "'algorithm'" in cli("train", "kaboo-q", "--out", "run", "--resume", status=2).err


def test_a_folder_whose_name_is_not_utf8_is_refused(cli):
    for words in (("train", "kaboo"), ("exploit", "kaboo", "greedy")):
        assert "UTF-8" in cli(*words, "--out", "caf\udce9", status=2).err


@pytest.mark.parametrize("width", [96, 64])
def test_start_from_refuses_other_sizes_even_at_their_defaults(width):
    with pytest.raises(cardrl.CardrlError, match=f"network.width is {width}, .* brings 192"):
        train(small(1, **{"network.width": width}).changed({"start_from": "champion"}), "run")


def test_the_suggested_command_has_the_runs_rules_but_not_its_shortcuts(cli):
    rules = ("rules.num_players=3", "rules.points.KB=-5", "rules.target=20", "steps=1")
    said = cli("train", "kaboo", *SMALL_FLAGS, *(w for rule in rules for w in ("--set", rule))).out
    words = shlex.split(said.partition("measure it: cardrl ")[2])
    played = json.loads(cli(*words, "--games", 3, "--json").out)["rules"]
    assert played == cardrl.env("kaboo", num_players=3, points={"KB": -5}, target=20).rules


def test_runs_started_together_get_folders_of_their_own(monkeypatch):
    monkeypatch.setattr("cardrl_baselines.runs.folder._numbers", lambda _name: [])
    with new_run_path("a") as first, new_run_path("a") as second:
        assert (first.name, second.name) == ("a-1", "a-2")
    assert not Path("runs").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_waits_for_a_checkpoint(monkeypatch, number):
    usual = Learner.learn

    def signalled(learner):
        if learner.run.steps == 2 * UPDATE:
            signal.raise_signal(number)
        return usual(learner)

    monkeypatch.setattr(Learner, "learn", signalled)
    before = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            train(small(9, checkpoint_seconds=999), "run")
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, before)
    assert int(newest_checkpoint().stem) == metrics()[-1]["steps"] == 3 * UPDATE


@pytest.mark.parametrize("damage", [b'"steps":"513"', b'"steps":"5x2"', b'"stops":"512"'])
def test_a_damaged_header_gives_way_to_the_checkpoint_before(resume, damage):
    path = newest_checkpoint()
    path.write_bytes(path.read_bytes().replace(b'"steps":"512"', damage))
    assert "the one before" in resume("--set", "steps=600").err
    assert [row["steps"] for row in metrics()] == [UPDATE, 2 * UPDATE, 3 * UPDATE]


@pytest.mark.parametrize("damage", [b'"steps":"1025"', b'"steps":"10x4"', b'"stops":"1024"'])
def test_a_damaged_header_is_noticed_in_a_released_checkpoint_too(cli, damage):
    shutil.copytree(STORED / "run-v1-critic", "run")
    path = newest_checkpoint()
    path.write_bytes(path.read_bytes().replace(b'"steps":"1024"', damage))
    assert "damaged" in cli("train", "run/config.toml", "--out", "run", "--resume", status=2).err


def test_odd_lines_in_the_metrics_are_passed_over(resume):
    with Path("run/metrics.jsonl").open("a") as file:
        file.write('{"entropy": 1}\n[3]\n{"steps": "many"}\n7\n{"ste')
    resume("--set", "steps=600")
    assert [row["steps"] for row in metrics()] == [UPDATE, 2 * UPDATE, 3 * UPDATE]


def test_a_run_whose_checkpoints_could_not_be_read_back_is_refused(monkeypatch):
    monkeypatch.setattr("cardrl.common.tensor_files.MAX_BYTES", 2 << 20)
    with pytest.raises(cardrl.CardrlError, match="could take 5 MiB"):
        train(small(1, **{"network.width": 512, "network.blocks": 1}), "run")


@pytest.mark.parametrize(
    "changes",
    [
        {"ppo.tables": 65536, "ppo.horizon": 64, "rules.num_players": 8},
        {"algorithm": "nfsp", "ppo": None, "nfsp.reservoir": 2**26},
    ],
)
def test_what_cannot_fit_in_memory_is_refused_with_its_size(monkeypatch, changes):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 2**33}))
    with pytest.raises(cardrl.CardrlError, match=r"[\d,.]+ [GM]iB"):
        train(load_config("skyjo", changes), "run")


def test_start_from_adopts_the_sources_network_and_needs_it_only_once():
    source = train(small(1, **{"network.width": 8}), "source")
    train(config := small(1, start_from="source", **{"ppo.learning_rate": 0.0}), "run")
    assert same_weights(*(cardrl.load_agent(each, "kaboo").network for each in (source, "run")))
    shutil.rmtree("source")
    train(config.changed({"steps": 2 * UPDATE}), "run", resume=True)
    assert load_config("run/config.toml").network.width == 8


def test_training_leaves_the_callers_generators_alone(monkeypatch):
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda _seed: pytest.fail("CUDA reseeded"))
    before = torch.get_rng_state()
    train(small(1), "run")
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("name", ["expert", "lr:high", "search:32", "two words"])
def test_the_suggested_command_measures_the_run(cli, name):
    said = cli("train", "kaboo", *SMALL_FLAGS, "--set", "steps=1", "--out", name).out
    words = shlex.split(said.partition("measure it: cardrl ")[2])
    result = json.loads(cli(*words, "--games", 4, "--json").out)
    assert result["score_margin"] == cardrl.evaluate("kaboo", Path(name), "greedy", 4).score_margin
    assert result["win_rate"] < 0.5


@pytest.mark.parametrize("snapshots", [0, 2])
@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_bytes(b"torn")])
@pytest.mark.filterwarnings("ignore:.*the one before")
def test_a_policy_is_kept_when_the_run_falls_back_to_step_0(lose, snapshots):
    config = small(2, checkpoint_seconds=999)
    finished = train(config, "run").read_bytes()
    lose(newest_checkpoint())
    longer = config.changed({"steps": 4 * UPDATE, "snapshots": snapshots})
    with pytest.warns(UserWarning, match="kept as .*snapshots"):
        train(longer, "run", resume=True)
    assert Path(f"run/snapshots/{2 * UPDATE:015}.safetensors").read_bytes() == finished
    assert len(list(Path("run/snapshots").iterdir())) == 1 + snapshots


def test_a_failed_save_does_not_put_an_earlier_policy_back(monkeypatch):
    usual = RunFolder.save_checkpoint

    def save(folder, checkpoint):
        if checkpoint.steps == 3 * UPDATE:
            raise cardrl.CardrlError("no space")
        usual(folder, checkpoint)

    monkeypatch.setattr(RunFolder, "save_checkpoint", save)
    monkeypatch.setattr("cardrl_baselines.runs.reporter.COPYING_SECONDS", 1e-9)
    monkeypatch.setattr("cardrl_baselines.runs.reporter.COPYING_SHARE", 0)
    with pytest.raises(cardrl.CardrlError, match="no space"):
        train(small(3, checkpoint_seconds=999), "run")
    assert SavedPolicy.read(Path("run")).facts["steps"] == 3 * UPDATE


def test_the_command_after_ctrl_c_in_the_start_up_trains_the_same_run(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("-mine.toml").write_text(CONFIG)
    flags = ("--seed", 7, "--seconds", 0.001, "--players", 3, "--rule", "rounds=1", *SMALL_FLAGS)
    with monkeypatch.context() as patch:
        patch.setattr(Learner, "__init__", interrupt)
        said = cli("train", "./-mine.toml", *flags, "--out", "./-run", status=130).err
    said = cli(*shlex.split(said.partition("carry on: cardrl ")[2].splitlines()[0])).out
    config = load_config("-run/config.toml")
    assert (config.seed, config.seconds, config.ppo.tables) == (7, 0.001, 8)
    assert (config.rules["num_players"], config.rules["rounds"]) == (3, 1)
    assert cli(*shlex.split(said.partition("measure it: cardrl ")[2]), "--games", 3).out
