"""Several seeds, learning curves, snapshots, and comparing runs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import cardrl
from cardrl_baselines import load_config, train
from cardrl_baselines.runs.metrics import Metrics
from tests.baselines.learners import SMALL_FLAGS, UPDATE, metrics, small


def test_the_curve_has_its_opponents_and_snapshots_are_policies():
    changes = {"evaluation_opponents": ["random", "expert"], "evaluation_games": 4}
    train(small(4, evaluations=2, snapshots=2, **changes), "run")
    curves = [[key for key in row if key.endswith("win_rate")] for row in metrics()]
    both = ["random_win_rate", "expert_win_rate"]
    assert curves == [both, [], both, [], both]
    first, last = sorted(Path("run/snapshots").iterdir())
    assert int(first.stem) == 2 * UPDATE and cardrl.evaluate("kaboo", first, last, 2).games == 2


def test_the_curve_starts_at_step_0_and_has_intervals_par_and_mixed_tables():
    table = {"rules.num_players": 3, "rules.rounds": 1, "evaluation_games": 12, "evaluations": 1}
    config = small(1, evaluation_opponents=[["greedy", "random"]], **table)
    shown = []
    train(config, "run", callback=shown.append)
    assert load_config("run/config.toml") == config and shown == metrics()[1:]
    train(config.changed({"steps": 2 * UPDATE}), "run", resume=True)
    assert [row["steps"] for row in metrics()] == [0, UPDATE, 2 * UPDATE]
    rates = [
        [row[f"greedy+random_win_rate{end}"] for end in ("_low", "", "_high")] for row in metrics()
    ]
    assert all(low <= rate <= high and low < high for low, rate, high in rates)

    (curve := Metrics(Path("run"), 2 * UPDATE, par=1 / 3)).close()
    axes = curve.figure().axes[0]
    line, par = axes.lines
    assert line.get_xdata()[0] == 0 and par.get_ydata()[0] == 1 / 3
    assert axes.collections[0].get_paths()[0].vertices[:, 1].max() == np.max(rates)
    with pytest.raises(cardrl.CardrlError, match="each of the 2 other seats"):
        config.changed({"evaluation_opponents": [["greedy"]]})


@pytest.mark.slow
def test_seeds_are_trained_resumed_and_compared(cli):
    words = ("train", "kaboo", *SMALL_FLAGS, "--set", "steps=1")
    assert "cardrl compare a" in cli(*words, "--seeds", 1, 2, "--out", "a").out
    assert "never overwritten" in cli(*words, "--seeds", 4, 2, "--out", "a", status=2).err
    cli("train", "kaboo", "--seeds", 1, 2, 3, "--out", "a", "--resume")
    configs = [load_config(path / "config.toml") for path in sorted(Path("a").iterdir())]
    assert [(config.seed, config.ppo.tables) for config in configs] == [(1, 8), (2, 8), (3, 8)]
    shutil.copytree("a/seed-1", "_$b$")

    compare = ("compare", "a", "_$b$", "--opponent", "random", "--games", 40)
    report = json.loads(cli(*compare, "--json", "--judge", "master", "--out", "report").out)
    many, one = report["groups"]
    rates = [cardrl.evaluate("kaboo", f"a/seed-{s}", "random", 40).win_rate for s in (1, 2, 3)]
    assert (many["runs"], many["win_rates"], one["win_rate"]) == (3, rates, rates[0])
    assert many["adjusted_win_rate_ci"][0] <= many["adjusted_win_rate_ci"][1]
    (difference,) = report["differences"]
    assert difference["difference"] == pytest.approx(np.mean(rates) - rates[0])
    assert difference["difference_ci"] == [-1, 1] and "too few seeds" in cli(*compare).out
    assert json.loads(Path("report/comparison.json").read_text()) == report
    assert Path("report/curves.png").read_bytes().startswith(b"\x89PNG")
