"""The algorithm `oracle`, and the PyTorch twins of the networks of Kaboo's master."""

import numpy as np
import pytest
import torch

import cardrl
from cardrl import CardrlError
from cardrl.agents.policy_files import SavedPolicy
from cardrl.games.kaboo import MASTER
from cardrl.games.kaboo.master import afterstates, networks
from cardrl_baselines import load_config, load_weights, train
from cardrl_baselines.algorithms.kaboo_oracle.algorithm import Step, retrace
from cardrl_baselines.algorithms.kaboo_oracle.network import OracleNetworks

WEIGHTS = MASTER.weights(2)
TINY = {"steps": 200, "table_sizes": [2, 3], "oracle.tables": 8, "oracle.horizon": 2}


def tables_in_play(num_players):
    play = cardrl.SelfPlay("kaboo", 200, seed=0, num_players=num_players)
    step, bot = play.reset(), cardrl.load_agent("expert", "kaboo", temperature=3.0)
    for _ in range(60):
        step = play.step(bot.act(step.observation, step.action_mask))
    return play.tables.records


@pytest.mark.parametrize("num_players", [2, 5])
def test_numpy_plays_the_networks_that_pytorch_trained(num_players):
    settings = load_config("kaboo-master" if num_players == 2 else "kaboo-crowd").oracle
    weights = (saved := SavedPolicy.read(MASTER.weights(num_players))).weights
    twins = OracleNetworks(settings.player_width, settings.critic_width, settings.blocks)
    load_weights(twins, saved, "oracle")
    tables = tables_in_play(num_players)
    known, truth = (
        afterstates.as_known(tables, np.ones(len(tables), bool)),
        afterstates.as_dealt(tables),
    )
    with torch.no_grad():
        trained = [*twins.player(*known), twins.critic(truth)]
    played = [
        *networks.Player(weights, "player")(*known),
        networks.Critic(weights, "critic")(truth),
    ]
    for one, other in zip(trained, played, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-3)
    assert sum(MASTER.weights(n).stat().st_size for n in (2, 3)) < 5e6


def test_retrace_by_hand():
    steps = [
        Step(None, None, expected, reached, trace, None, None)
        for expected, reached, trace in [(0.5, 0.4, 0.5), (0.6, 0.7, 0.8), (0.2, 0.0, 1.0)]
    ]
    later = 0.6 + 0.8 * (0.2 - 0.7)
    assert retrace(steps) == pytest.approx((0.5 + 0.5 * (later - 0.4), later))


def test_the_correction_changes_what_the_player_learns_and_not_the_critic():
    once = {"steps": 24, "table_sizes": [2], "oracle.max_grad_norm": 1e3}
    config = load_config("kaboo-master", TINY | once)
    off, on = (
        SavedPolicy.read(train(config.changed({"oracle.correction": c}), f"run{c}")).weights
        for c in (0, 1)
    )
    changed = {name.split(".")[0] for name in on if not np.array_equal(on[name], off[name])}
    assert changed == {"player"}


@pytest.mark.slow
def test_oracle_learns_to_beat_greedy():
    small = {"oracle.player_width": 32, "oracle.critic_width": 32, "oracle.blocks": 0}
    budget = {"steps": 120_000, "table_sizes": [2], "oracle.tables": 256}
    config = load_config("kaboo-master", small | budget | {"oracle.learning_rate": 0.02})
    assert cardrl.evaluate("kaboo", train(config, "run"), "greedy", 400).win_rate > 0.6


def test_an_oracle_run_repeats_resumes_and_starts_from_the_master():
    config = load_config("kaboo-master", TINY | {"start_from": str(WEIGHTS)})
    first, second = (SavedPolicy.read(train(config, name)).weights for name in "ab")
    assert all(np.array_equal(first[name], second[name]) for name in first)
    later = SavedPolicy.read(train(config.changed({"steps": 400}), "a", resume=True)).weights
    name, master = "critic.table.weight", SavedPolicy.read(WEIGHTS).weights
    assert not np.array_equal(later[name], first[name])
    assert np.abs(first[name] - master[name]).max() < 0.05


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"game": "skyjo"}, "is for Kaboo"),
        ({"rules.memory": "none"}, "tracked"),
        ({"start_from": "champion"}, "needs one of the kind 'oracle'"),
        ({"network.width": 8}, "does not read"),
        ({"opponents.agents": ["greedy"], "opponents.share": 1.0}, "does not read"),
    ],
)
def test_oracle_refuses_what_it_cannot_do(changes, message):
    with pytest.raises(CardrlError, match=message):
        train(load_config("kaboo-master", TINY | changes), "run")
