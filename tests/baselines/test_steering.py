"""Early stopping, the best policy, and the learning rate's end."""

import json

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
    rates = iter([0, 0.2, 0.6, 0, 0.5, 0.4])  # Each start tries the opponent once.
    monkeypatch.setattr(
        cardrl, "evaluate", lambda *_, **__: type("", (), {"win_rate": next(rates)})
    )
    config = small(2, evaluations=4, evaluation_opponents=[], keep_best="random_win_rate")
    train(config, "run")
    best = SavedPolicy.read(RunFolder("run").policy).weights
    train(config.changed({"steps": 4 * UPDATE}), "run", resume=True)
    assert [row["random_win_rate"] for row in metrics()] == [0.2, 0.6, 0.5, 0.4]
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
