"""`cardrl compare` counts only finished runs of one method, each with its own seed."""

import shutil
from pathlib import Path

import pytest

pytest.importorskip("torch")

from cardrl_baselines import load_config, train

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
