"""What a release offered still works: its names, its flags, and the files that it wrote."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from sb3_contrib import MaskablePPO

import cardrl
from tests.surface import surface

STORED = Path(__file__).with_name("stored")
RELEASE = json.loads((STORED / "releases/1.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore:rules.reward")
RUNS = [name for name in RELEASE["score_margins"] if name.startswith("run-")]


def accepts_the_same_calls(old, new):
    """Old parameters keep their order, kinds and defaults, and new ones are optional."""
    positional = [each for each in old if "POSITIONAL" in each]
    added = [each for each in new if each not in old]
    return (
        new[: len(positional)] == positional
        and set(old) <= set(new)
        and not any(each.endswith(" required") and "VAR_" not in each for each in added)
    )


def test_released_names_keep_their_signatures():
    now = surface()["names"]
    assert RELEASE["names"].keys() - now.keys() == set()
    changed = {
        name: (old, now[name])
        for name, old in RELEASE["names"].items()
        if old is not None and not accepts_the_same_calls(old, now[name])
    }
    assert changed == {}


def test_released_flags_keep_their_defaults():
    now = surface()["flags"]
    assert {flag: now.get(flag) for flag in RELEASE["flags"]} == RELEASE["flags"]


def margin(game, agent):
    return cardrl.evaluate(game, agent, "greedy", 8, rounds=1).score_margin


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_a_champion_plays_as_it_did(game):
    assert margin(game, "champion") == RELEASE["score_margins"][f"champion {game}"]


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_plays_as_it_did_and_resumes_with_its_optimiser(cli, name):
    run = Path(shutil.copytree(STORED / name, "run"))
    game = "kaboo" if "kaboo" in (run / "config.toml").read_text() else "skyjo"
    assert margin(game, run) == RELEASE["score_margins"][name]

    (last,) = (run / "checkpoints").iterdir()
    before = load_file(last)
    cli("train", run / "config.toml", "--out", run, "--resume", "--set", "steps=1025")
    after = load_file(max((run / "checkpoints").glob("*.safetensors")))
    assert {key: after[key].shape for key in before} == {k: t.shape for k, t in before.items()}
    assert after["optimiser.0.step"] > before["optimiser.0.step"]
    # So little of the schedule is left that the weights must stay near the stored ones.
    weights = [key for key in before if key.startswith("network.")]
    assert all(torch.allclose(after[key], before[key], atol=1e-3) for key in weights)
    assert not all(torch.equal(after[key], before[key]) for key in weights)


def test_a_released_slot_policy_model_plays_as_it_did():
    model = MaskablePPO.load(STORED / "slot-policy-v1.zip")

    class Agent:
        def act(self, observations, masks):
            return model.predict(observations, action_masks=masks, deterministic=True)[0]

    assert margin("kaboo", Agent()) == RELEASE["score_margins"]["slot-policy-v1.zip"]
