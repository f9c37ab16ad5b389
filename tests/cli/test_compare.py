"""`cardrl compare` counts only finished runs of one method, each with its own seed."""

import json
import shutil
from pathlib import Path

import pytest

pytest.importorskip("torch")

from cardrl.agents.policy_files import SavedPolicy
from cardrl_baselines import load_config, train
from cardrl_baselines.comparison import Group
from tests.helpers import ROOT, STORED

pytestmark = pytest.mark.slow
TINY = {"steps": 1, "evaluations": 0, "ppo.tables": 8, "ppo.horizon": 4, "ppo.minibatch": 32}


def trained(folder, **changes):
    train(load_config("kaboo", TINY | changes), folder)


def test_only_real_seeds_are_pooled(cli):
    def refusal(*folders):
        return cli("compare", *folders, status=2).err

    trained("a/one", seed=1)
    shutil.copytree("a/one", "copies/one"), shutil.copytree("a/one", "copies/two")
    assert "the same seed, 1" in refusal("copies")
    assert "each folder once" in refusal("a", "./a") and "neither a run" in refusal("a", "nowhere")

    trained("a/two", seed=2, **{"ppo.learning_rate": 0.5})
    assert "ppo.learning_rate=0.5" in refusal("a")
    words = ("compare", "a/one", "a/two", "--games", 2, "--out", "report")
    assert "too few seeds" in cli(*words).out
    assert "--force" in cli(*words, status=2).err and cli(*words, "--force").out

    config = Path("a/two/config.toml")
    config.write_text(config.read_text().replace("steps = 1\n", "steps = 1000\n"))
    assert "has not spent its budget" in refusal("a/two")

    trained("b", **{"rules.rounds": 2})
    assert "other rules" in refusal("a/one", "b")


def test_a_run_counts_as_finished_only_if_its_policy_is(cli):
    trained("run", **{"rules.num_players": 3})
    early = Path("run/policy.safetensors").read_bytes()
    train(load_config("run/config.toml", {"steps": 100}), "run", resume=True)
    out = cli("compare", "run", "--games", 3, "--opponent", "greedy", "random", "--json").out
    assert json.loads(out)["opponent"] == "greedy, random"
    Path("run/policy.safetensors").write_bytes(early)
    assert "last policy was not saved" in cli("compare", "run", status=2).err


def test_a_released_run_is_judged_by_its_checkpoint(cli):
    run = Path(shutil.copytree(STORED / "run-config-v2", "run"))
    assert "steps" not in SavedPolicy.read(run).facts and Group.find(run).runs
    config = run / "config.toml"
    config.write_text(config.read_text().replace("steps = 512\n", "steps = 1024\n"))
    with (run / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"steps": 1024, "seconds": 9}\n')
    assert "last policy was not saved" in cli("compare", run, status=2).err


def test_networks_count_as_one_by_their_code_and_not_by_their_files_name(cli):
    code = (ROOT / "examples/own_network.py").read_text()
    for seed, source in enumerate([code, code, code.replace("ReLU", "Tanh")]):
        Path(f"code{seed}").mkdir()
        Path(f"code{seed}/net.py").write_text(source)
        trained(
            f"runs/{seed}", seed=seed, network=None, **{"network.factory": f"code{seed}/net.py:Mlp"}
        )
        if seed == 1:
            assert len(Group.find("runs").runs) == 2
    assert "differ in their network's code" in cli("compare", "runs", status=2).err
