import json
from pathlib import Path

import numpy as np
import pytest
import torch

import cardrl
from cardrl.agents.policy_files import SavedPolicy
from cardrl.games.skyjo import GAME
from cardrl.games.skyjo.master.backups import BACKUP
from cardrl_baselines import Run, load_config, train
from cardrl_baselines.algorithms.skyjo_td.algorithm import lambda_returns
from cardrl_baselines.algorithms.skyjo_td.network import AfterstateNetwork
from cardrl_baselines.algorithms.skyjo_td.tables import AfterstateTables
from cardrl_baselines.networks.settings import NetworkSettings
from cardrl_baselines.runs.ranks import Ranks

SMALL = {"td.tables": 4, "td.horizon": 32, "td.minibatch": 64, "evaluations": 0, "steps": 256}
SMALL_FLAGS = [word for key, value in SMALL.items() for word in ("--set", f"{key}={value}")]


def masters_network():
    saved = SavedPolicy.read(GAME.master.weights(2))
    return AfterstateNetwork(NetworkSettings.parse(saved.facts["network"]), saved)


def play(network, tables, steps, changes):
    config = load_config("skyjo-td", changes | {"td.tables": tables})
    (group,) = AfterstateTables.of(Run(config, Ranks("cpu")))
    return group, *group.play(network.compiled(), np.zeros((steps, tables, 26), np.float32))


def test_lambda_returns_by_hand():
    backups = np.zeros((5, 1), BACKUP)
    backups["value"][..., 0] = 0.5
    backups["has_one"][:, 0] = [True, False, True, True, True]
    backups["td_error"][:, 0, 0] = [0.1, 0, 0.04, 0.2, 0.3]
    backups["regret"][1, 0, 0], backups["ends_game"][3] = 0.01, True
    returns, kept = lambda_returns(backups, 2, 0.5)
    assert kept[:, 0].tolist() == [True, False, True, True, False]
    assert returns[kept][:, 0] == pytest.approx([0.61 + 0.5 * (0.04 + 0.5 * 0.2), 0.64, 0.7])


def test_a_seats_return_bootstraps_only_where_its_grid_is_in_view():
    backups = np.zeros((8, 1), BACKUP)
    backups["has_one"], backups["mover"][:, 0] = True, [0, 1, 2, 3, 0, 1, 2, 3]
    backups["td_error"][:, 0, 0] = [1, 2, 4, 8, 16, 32, 64, 128]
    returns, kept = lambda_returns(backups, 4, 0.5)
    assert kept[:, 0].tolist() == [True] * 5 + [False] * 3
    assert returns[kept][:, 0].tolist() == [
        1 + 2 + 4 + 32,
        2 + 4 + 32,
        4 + 64 / 2,
        8 + 112 / 2,
        112,
    ]


@pytest.mark.parametrize(("num_players", "width", "blocks"), [(2, 64, 0), (3, 100, 2), (8, 512, 4)])
def test_the_compiled_network_is_the_pytorch_one(num_players, width, blocks):
    torch.manual_seed(0)
    network = AfterstateNetwork(NetworkSettings(width=width, blocks=blocks))
    for weight in network.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    group, backups, _ = play(network, 3, 100, {"rules.num_players": num_players})
    kept = backups[backups["has_one"]]
    chances = network(kept["inputs"])[0].softmax(-1).detach().numpy()
    assert chances == pytest.approx(group.seen_from(kept["mover"], kept["value"]), abs=1e-4)


@pytest.mark.slow
def test_errors_and_regrets_add_up_to_the_win_rate_against_a_fixed_opponent():
    """The luck that the backups leave out has mean zero, and is most of a result's variance."""
    games, opponents = 120, {"opponents.agents": "greedy", "opponents.share": 1}
    group, backups, decisions = play(masters_network(), games, 130, {"rules.rounds": 1} | opponents)
    assert decisions == pytest.approx(backups.size / 2, rel=0.05)
    regrets = backups["regret"][..., :2]
    first_game = np.cumsum(backups["ends_game"], axis=0) - backups["ends_game"] == 0
    assert group.tables.habits.take()["rounds"] >= games and not first_game[-1].all()
    learners = (regrets * first_game[..., None]).sum(axis=0).argmax(axis=1)
    returns = lambda_returns(backups, 2, 1.0)[0][0, np.arange(games), learners]
    played = cardrl.evaluate("skyjo", "master", "greedy", 800, rounds=1)
    assert returns.mean() == pytest.approx(played.win_rate, abs=0.05)
    assert returns.std() < 0.25 and played.win_rate > 0.65


@pytest.mark.slow
def test_a_short_run_beats_the_untrained_network():
    config = load_config("skyjo-td", {"steps": 40_000, "td.tables": 64, "evaluations": 0})
    policy = train(config, "run")
    blank = train(config.changed({"steps": 1, "td.learning_rate": 0}), "blank")
    assert cardrl.evaluate("skyjo", policy, blank, 200).win_rate > 0.6


def test_it_trains_on_mixed_tables_and_resumes():
    variants = [{"rounds": 1, "turn_limit": 1}, {"opening_flips": "first_round", "num_players": 5}]
    mixed = {"table_sizes": [2, 8], "td.variants": variants, "opponents.past": 1}
    config = load_config("skyjo-td", SMALL | mixed | {"opponents.share": 0.5})
    first = SavedPolicy.read(train(config, "run")).weights
    second = SavedPolicy.read(train(config.changed({"steps": 2000}), "run", resume=True)).weights
    assert not np.array_equal(first["hidden.weight"], second["hidden.weight"])
    assert cardrl.evaluate("skyjo", "run", "random", 6, num_players=6, rounds=1).games == 6


def test_threads_do_not_change_the_moves():
    config = load_config("skyjo-td", SMALL | {"table_sizes": [2, 3, 4], "steps": 1})
    errors = []
    for threads in (1, 3):
        train(config.changed({"threads": threads}), f"run{threads}")
        errors.append(json.loads(Path(f"run{threads}/metrics.jsonl").read_text())["td_error"])
    assert errors[0] == errors[1] > 0


def test_its_config_takes_the_win_as_its_reward_and_refuses_the_score():
    assert load_config("skyjo-td", {"rules.reward": "win"}) == load_config("skyjo-td")
    with pytest.raises(cardrl.CardrlError, match="always learns to win"):
        load_config("skyjo-td", {"rules.reward": "score"})


@pytest.mark.parametrize("n", [2, 4])
def test_a_best_response_can_start_from_master(cli, n):
    words = ("exploit", "skyjo", "expert", "--algorithm", "td", "--start-from", "master")
    words += ("--players", n, "--set", "td.mover_weight=1")
    cli(*words, *SMALL_FLAGS, "--set", "td.learning_rate=0", "--games", 2, "--out", "run")
    start, end = (
        SavedPolicy.read(GAME.master.weights(n)).weights,
        SavedPolicy.read(Path("run")).weights,
    )
    assert all(np.array_equal(start[name], end[name]) for name in start)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"game": "kaboo", "rules": {}}, "td cannot learn kaboo"),
        ({"start_from": "champion"}, "needs one of the kind 'afterstates'"),
        ({"network.width": 513}, "network.width"),
        ({"table_sizes": [2, 8], "td.horizon": 31}, "td.horizon must be at least 32"),
        ({"network.blocks": 5}, "network.blocks"),
        ({"network.critic_width": 8}, "does not read it"),
        ({"reward.winning": 0.5}, "does not read it"),
        ({"td.variants": [{"round": 1}]}, "Did you mean 'rounds'"),
    ],
)
def test_what_it_cannot_do_is_refused(changes, message):
    with pytest.raises(cardrl.CardrlError, match=message):
        train(load_config("skyjo-td", SMALL | changes), "run")
