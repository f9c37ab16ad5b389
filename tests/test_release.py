"""The files that a release wrote still play and resume."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import cardrl
from cardrl.agents.policy_files import SavedPolicy
from tests.helpers import STORED

MARGINS = json.loads((STORED / "releases/score_margins.json").read_text())

pytestmark = pytest.mark.slow
RUNS = [name for name in MARGINS if name.startswith("run-")]


class FirstOfTheBest:
    """Plays an agent's likeliest action. Slots that are alike tie, and which of them a network
    rates highest depends on how the machine rounds, so this takes the first."""

    def __init__(self, game, spec):
        self.player = cardrl.load_agent(spec, game, temperature=0, trust_code=True)

    def __getattr__(self, name):
        return getattr(self.player, name)

    def decide(self, seats):
        odds = self.player.action_probabilities(seats)
        return (odds >= odds.max(axis=1, keepdims=True) * (1 - 1e-5)).argmax(axis=1)


def margin(game, spec):
    return cardrl.evaluate(game, FirstOfTheBest(game, spec), "greedy", 8, rounds=1).score_margin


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
    assert margin("kaboo", STORED / "slot-policy-v1.zip") == MARGINS["slot-policy-v1.zip"]


def test_a_run_with_a_config_of_version_2_gives_its_stored_outputs_and_resumes(cli):
    run = Path(shutil.copytree(STORED / "run-config-v2", "run"))
    assert SavedPolicy.read(run).facts["outputs"] and cardrl.load_agent(run, "kaboo")
    cli("train", run / "config.toml", "--out", run, "--resume", "--set", "steps=513")
    assert load_file(max((run / "checkpoints").iterdir()))["optimiser.0.step"] == 6
