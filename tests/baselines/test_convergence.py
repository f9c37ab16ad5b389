"""The plain network, and the methods that approach an equilibrium of a small game."""

import re
import runpy
import sys

import numpy as np
import pytest
import torch

import cardrl
from cardrl.core.registry import get_game
from cardrl_baselines import load_config, train
from cardrl_baselines.networks.mlp import input_statistics
from tests.baselines.learners import learn, small_learner
from tests.helpers import ROOT

KABOO = get_game("kaboo")


def test_the_plain_network_reads_each_varying_feature_at_one_scale():
    """Stored policies depend on which features those are."""
    columns, _, deviations = input_statistics(KABOO, KABOO.options.parse({"preset": "small"}))
    assert len(columns) == 85 and deviations.min() < 0.01
    batch = cardrl.batch("kaboo", 256, seed=1, preset="small")
    batch.reset()
    seen = np.concatenate([batch.step(batch.sample_actions()).observation for _ in range(40)])
    inputs = small_learner("kaboo-small").algorithm.network._inputs(torch.tensor(seen))
    spreads = inputs.std(0).numpy()  # Clamping narrows those of rare flags.
    assert np.median(spreads) == pytest.approx(1, abs=0.05)
    assert 0.25 < spreads.min() < spreads.max() < 1.25
    assert not np.delete(seen, columns, axis=1).std(axis=0).round(4).any()


def test_the_plain_networks_memory_trains_as_it_plays():
    learner = small_learner("kaboo-small")
    learn(learner)
    algorithm = learner.algorithm
    for _ in range(2):  # The second rollout has no decision that older weights made.
        algorithm.rollouts.collect(algorithm.behaviour, 0.5)
    for batch in algorithm.rollouts.minibatches():
        assert torch.allclose(batch.through(algorithm.network).values, batch.values, atol=1e-4)
        blank = algorithm.network.initial_state(len(batch.actions))
        _, forgetful, _ = algorithm.network(batch.observations, batch.masks, blank)
        assert not torch.allclose(forgetful, batch.values, atol=1e-4)


@pytest.mark.slow
def test_kaboo_mini_soon_is_less_exploitable_than_greedy_and_needs_no_trust():
    changes = {"steps": 300_000, "evaluations": 0, "ppo.tables": 256, "ppo.minibatch": 1024}
    policy = train(load_config("kaboo-mini", changes), "run")
    assert cardrl.exploitability("kaboo", policy, preset="mini") < 1.5  # `greedy` has 3.56.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "most"), [("--iterations 12", 0.1), ("--iterations 1 --steps 200000", 0.5)]
)
def test_psro_makes_its_pool_less_exploitable(words, most, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["psro.py", *words.split()])
    runpy.run_path(str(ROOT / "examples/psro.py"), run_name="__main__")
    first, *_, last = map(float, re.findall(r"by ([\d.]+)", capsys.readouterr().out))
    assert first == 8.299 and last < most * first
