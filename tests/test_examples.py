"""Every example runs briefly, and what it prints is checked.

An untrained network beats `random` at Kaboo, so learning is measured against `greedy`.
"""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from sb3_contrib import MaskablePPO

import cardrl
from cardrl_baselines.sb3 import SeatVecEnv, SlotPolicy

EXAMPLES = Path(__file__).parents[1] / "examples"
RECIPES = {  # Steps enough to learn something.
    "training": {"skyjo": 150_000, "kaboo": 50_000},
    "self_play_dqn": {"skyjo": 30_000, "kaboo": 15_000},
    "self_play_ppo": {"skyjo": 120_000, "kaboo": 50_000},
    "sb3_maskable_ppo": {"skyjo": 100_000, "kaboo": 50_000},
    "tianshou_dqn": {"skyjo": 3000, "kaboo": 1300},
    "torchrl_ppo": {"skyjo": 1500, "kaboo": 1500},
}
SHORT = {"aec_loop", "evaluation", "view_agent", "memory_agent", "real_table"}


@pytest.fixture
def example(capsys, monkeypatch):
    def run(name, *words):
        monkeypatch.setattr(sys, "argv", [name, *map(str, words)])
        run.variables = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def percent_won(output, opponent):
    return float(re.search(rf"against {opponent}: ([\d.]+)%", output)[1])


def test_no_example_is_left_out():
    assert {path.stem for path in EXAMPLES.glob("*.py")} == RECIPES.keys() | SHORT | {
        "own_network",
        "clone_master",
        "language_model",
        "psro",
        "recurrent_network",
    }


def test_the_aec_loop_plays_to_the_end(example):
    rewards = re.findall(r"with reward ([-+.\d]+)", example("aec_loop"))
    assert len(rewards) == 3 and sum(map(float, rewards)) == pytest.approx(0, abs=0.11)


def test_the_evaluation_example_ranks_the_bots(example):
    output = example("evaluation")
    assert percent_won(output, "greedy") > 80
    assert re.findall(r"^(\w+): ", output, re.MULTILINE) == ["expert", "greedy", "random"]


def test_the_agent_that_reads_views_beats_random(example):
    assert percent_won(example("view_agent"), "random") > 90


def test_the_agent_with_a_memory_beats_itself_without_one(example):
    assert percent_won(example("memory_agent"), "random") > 90
    rememberer = example.variables["Rememberer"]

    class Forgetter(rememberer):
        def notice(self, view, known):
            known.clear()
            super().notice(view, known)

    assert cardrl.evaluate("kaboo", rememberer(), Forgetter(), 20, rounds=2).win_rate > 0.8


@pytest.mark.parametrize("game", ["skyjo", "kaboo"])
@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.slow
def test_a_recipe_learns(example, name, game):
    output = example(name, "--game", game, "--steps", RECIPES[name][game], "--games", 60)
    assert percent_won(output, "random") >= 90
    assert example.variables["result"].score_margin > -30  # Against `greedy`.
    assert game == "kaboo" or percent_won(output, "greedy") >= 25
    if name == "sb3_maskable_ppo":
        assert example.variables["model"].policy.optimizer.param_groups[0]["lr"] >= 0


@pytest.mark.slow
def test_an_own_network_learns(example):
    assert percent_won(example("own_network", "--steps", 100_000, "--games", 60), "greedy") >= 15


@pytest.mark.slow
def test_the_recurrent_network_learns(example):
    output = example("recurrent_network", "--steps", 25_000, "--games", 10)
    assert percent_won(output, "random") >= 90 and example.variables["result"].score_margin > -100
    assert Path("runs/gru/code/recurrent_network.py").is_file()


@pytest.mark.slow
def test_a_clone_of_master_learns(example):
    output = example("clone_master", "--lessons", 12, "--steps", 100, "--games", 40)
    assert percent_won(output, "greedy") >= 40


def test_the_sb3_adapter_ends_episodes_and_its_policy_can_be_saved():
    envs = SeatVecEnv("kaboo", 4, rounds=1, illegal="raise")
    envs.seed(0)
    observations, finished = envs.reset(), 0
    for _ in range(40):
        observations, _, over, infos = envs.step(envs.env_method("action_masks").argmax(axis=1))
        assert over.tolist() == ["terminal_observation" in info for info in infos]
        finished += over.sum()
    assert finished > 0
    model = MaskablePPO(SlotPolicy, envs, policy_kwargs={"game": "kaboo"})
    model.save("model")
    first, second = (
        m.predict(observations, deterministic=True)[0] for m in (model, MaskablePPO.load("model"))
    )
    assert np.array_equal(first, second)
