"""Early stopping, the best policy, and the learning rate's end."""

import json
from types import SimpleNamespace

import pytest

import cardrl
from cardrl.agents.policy_files import SavedPolicy
from cardrl_baselines import train
from cardrl_baselines.comparison import Group
from cardrl_baselines.runs.folder import RunFolder
from tests.baselines.learners import UPDATE, metrics, newest_checkpoint, small


def test_a_callback_gets_each_row_and_ends_the_run_by_returning_true():
    rows = []

    def callback(row):
        rows.append(row)
        return len(rows) == 3 or len(rows)  # A number is not True.

    train(small(9, checkpoint_seconds=999), "run", callback=callback)
    assert rows == metrics() and int(newest_checkpoint().stem) == 3 * UPDATE
    assert Group.find("run").runs  # It counts as finished.


def test_the_best_policy_is_kept_through_a_resume(monkeypatch):
    rates = iter([0, 0.1, 0.2, 0.6, 0, 0.5, 0.4])  # Each start tries the opponent once.

    def evaluate(*_, **__):
        return SimpleNamespace(win_rate=next(rates), win_rate_ci=(0, 1), score_margin=0)

    monkeypatch.setattr(cardrl, "evaluate", evaluate)
    config = small(2, evaluations=4, evaluation_opponents=[], keep_best="random_win_rate")
    train(config, "run")
    best = SavedPolicy.read(RunFolder("run").policy).weights
    train(config.changed({"steps": 4 * UPDATE}), "run", resume=True)
    assert [row["random_win_rate"] for row in metrics()] == [0.1, 0.2, 0.6, 0.5, 0.4]
    kept = SavedPolicy.read(RunFolder("run").best).weights
    assert all((kept[name] == best[name]).all() for name in best)


@pytest.mark.parametrize("changes", [{"keep_best": "entropy", "evaluations": 1}, {}])
def test_keep_best_needs_a_figure_of_the_curve(changes):
    with pytest.raises(cardrl.CardrlError, match="keep_best"):
        small(1, **{"keep_best": "expert_win_rate"} | changes)


@pytest.mark.parametrize(("final", "rates"), [(8e-3, [8e-3, 8e-3]), (4e-3, [8e-3, 6e-3])])
def test_the_rate_moves_to_its_final_value(final, rates):
    train(small(2, **{"ppo.final_learning_rate": final}), "run")
    assert [row["learning_rate"] for row in metrics()] == pytest.approx(rates)


@pytest.mark.slow
def test_the_curve_can_have_exact_exploitability_and_keep_the_least_exploitable(cli):
    exact = {"exact_exploitability": True, "keep_best": "sampled_exploitability"}
    train(
        small(2, evaluations=2, evaluation_opponents=[], **exact).changed({"rules.preset": "mini"}),
        "run",
    )
    words = ("exploit", "kaboo", "run/best.safetensors", "--rule", "preset=mini", "--exact")
    found = json.loads(cli(*words, "--temperature", 1, "--json").out)["exploitability"]
    assert found == pytest.approx(min(row["sampled_exploitability"] for row in metrics()))
    assert "8.2988 points" in cli(*words[:2], "random", *words[3:]).out
    assert "leave out --games" in cli(*words, "--games", 5, status=2).err


@pytest.mark.parametrize("optimiser", ["muon", "adam"])
def test_weight_decay_shrinks_the_weights(optimiser):
    def size(decay):
        settings = {"ppo.optimiser": optimiser, "ppo.weight_decay": decay}
        weights = SavedPolicy.read(train(small(1, **settings), f"run{decay}")).weights
        return sum(float((weight**2).sum()) for weight in weights.values())

    assert size(50) < 0.7 * size(0)


def test_fixed_and_past_opponents_play_at_every_table_size():
    opponents = {"agents": ["champion@1", "expert"], "weights": [1, 3], "past": 1, "share": 1}
    config = small(3, table_sizes=[2, 3], opponents=opponents)
    train(config, "run")
    train(config.changed({"steps": 8 * UPDATE}), "run", resume=True)
    assert metrics()[-1]["steps"] >= 8 * UPDATE


def test_start_from_brings_the_kind_of_network():
    train(small(1, **{"network.kind": "mlp", "network.width": 8}), "source")
    policy = train(small(1, start_from="source"), "run")
    assert SavedPolicy.read(policy).facts["network"]["kind"] == "mlp"
