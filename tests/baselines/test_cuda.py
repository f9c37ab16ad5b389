"""Training on a GPU. These run only where PyTorch finds one."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import torch

import cardrl
from cardrl.agents.policy_files import SavedPolicy
from cardrl_baselines import load_config, train
from tests.helpers import ROOT

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
pytestmark = [needs_a_gpu, pytest.mark.slow]
OWN_NETWORK = f"{ROOT / 'examples' / 'own_network.py'}:Mlp"
OPPONENTS = {"opponents.agents": ["greedy"], "opponents.past": 1, "opponents.share": 0.5}
RUNS = [
    ("skyjo", {}),
    ("skyjo", {"precision": "float32", "ppo.optimiser": "adam", "ppo.magnet": 0.1} | OPPONENTS),
    ("kaboo", {"network.critic_width": 16, "table_sizes": [2, 5]}),
    ("kaboo", {"start_from": "champion"}),
    ("kaboo", {"network.factory": OWN_NETWORK}),
    ("kaboo-recurrent", {}),
    ("kaboo-cards", {}),
    ("kaboo-q", {}),
    ("kaboo-nfsp", {}),
    ("skyjo-td", {"table_sizes": [2, 3], "threads": 2} | OPPONENTS),
    ("kaboo-master", {"table_sizes": [2, 3], "oracle.tables": 256}),
]


@pytest.mark.parametrize(("name", "changes"), RUNS, ids=lambda each: str(each)[:40])
def test_a_run_trains_on_the_gpu_resumes_on_either_device_and_plays(name, changes):
    config, weights = load_config(name, changes | {"evaluations": 1, "evaluation_games": 4}), []
    for device in ("cuda", "cuda", "cpu", "cuda"):
        log = Path("run/metrics.jsonl")
        done = json.loads(log.read_text().splitlines()[-1])["steps"] if weights else 0
        stretch = config.changed({"device": device, "steps": 2 * done + 4000})
        torch.cuda.reset_peak_memory_stats()
        held = torch.cuda.memory_allocated()
        weights.append(SavedPolicy.read(train(stretch, "run", resume=bool(weights))).weights)
        assert (torch.cuda.max_memory_allocated() > held) == (device == "cuda")
    for before, after in itertools.pairwise(weights):
        assert any(not np.array_equal(before[key], after[key]) for key in before)
    rules = {"rounds": 1, "memory": config.rules["memory"]} if "memory" in config.rules else {}
    assert cardrl.evaluate(config.game, "run", "random", 4, trust_code=True, **rules).games == 4


@pytest.mark.parametrize(
    ("name", "steps"), [("kaboo", 500_000), ("kaboo-q", 500_000), ("skyjo-td", 100_000)]
)
def test_it_learns_to_beat_greedy(name, steps):
    config = load_config(name, {"device": "cuda", "steps": steps, "evaluations": 0})
    assert cardrl.evaluate(config.game, train(config, "run"), "greedy", 400).win_rate > 0.6
