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
RELEASES = {file.stem: json.loads(file.read_text()) for file in sorted(STORED.glob("releases/*"))}
MARGINS = {name: each for one in RELEASES.values() for name, each in one["score_margins"].items()}
pytestmark = pytest.mark.filterwarnings("ignore:rules.reward")
RUNS = [name for name in MARGINS if name.startswith("run-")]
each_release = pytest.mark.parametrize("release", RELEASES.values(), ids=list(RELEASES))


def accepts_the_same_calls(old, new):
    """Old parameters keep their order, kinds and defaults, and new ones are optional."""
    positional = [each for each in old if "POSITIONAL" in each]
    added = [each for each in new if each not in old]
    return (
        new[: len(positional)] == positional
        and set(old) <= set(new)
        and not any(each.endswith(" required") and "VAR_" not in each for each in added)
    )


@each_release
def test_released_names_keep_their_signatures(release):
    now = surface()["names"]
    assert release["names"].keys() - now.keys() == set()
    changed = {
        name: (old, now[name])
        for name, old in release["names"].items()
        if old is not None and not accepts_the_same_calls(old, now[name])
    }
    assert changed == {}


@each_release
def test_released_flags_keep_their_defaults(release):
    now = surface()["flags"]
    assert {flag: now.get(flag) for flag in release["flags"]} == release["flags"]


def margin(game, agent):
    return cardrl.evaluate(game, agent, "greedy", 8, rounds=1).score_margin


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_a_champion_plays_as_it_did(game):
    assert margin(game, "champion") == MARGINS[f"champion {game}"]


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_plays_as_it_did_and_resumes_with_its_optimiser(cli, name):
    run = Path(shutil.copytree(STORED / name, "run"))
    game = "kaboo" if "kaboo" in (run / "config.toml").read_text() else "skyjo"
    assert margin(game, run) == MARGINS[name]

    (last,) = (run / "checkpoints").iterdir()
    before = load_file(last)
    steps = 1072 if "oracle" in name else 1025  # That one learns from a step after its horizon.
    cli("train", run / "config.toml", "--out", run, "--resume", "--set", f"steps={steps}")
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

    assert margin("kaboo", Agent()) == MARGINS["slot-policy-v1.zip"]
