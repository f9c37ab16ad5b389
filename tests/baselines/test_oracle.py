"""The algorithm `oracle`, and the PyTorch twins of the networks of Kaboo's master."""

import dataclasses

import numpy as np
import pytest
import torch

import cardrl
from cardrl import CardrlError
from cardrl.agents.policy_files import SavedPolicy
from cardrl.core.tables import Tables
from cardrl.games.kaboo import GAME, MASTER
from cardrl.games.kaboo.house_rules import draw_rules
from cardrl.games.kaboo.master import afterstates, networks
from cardrl_baselines import load_config, train
from cardrl_baselines.algorithms.kaboo_oracle.algorithm import Step, retrace
from cardrl_baselines.algorithms.kaboo_oracle.network import OracleNetworks

WEIGHTS = MASTER.weights(2)
RULES = {"call_penalty": 20, "points": {"KB": 25}, "target": 50}
TINY = {"steps": 200, "table_sizes": [2, 3], "oracle.tables": 8, "oracle.horizon": 2}


def tables_in_play(num_players, **rules):
    play = cardrl.SelfPlay("kaboo", 200, seed=0, num_players=num_players, **rules)
    step, bot = play.reset(), cardrl.load_agent("expert", "kaboo", temperature=3.0)
    for _ in range(60):
        step = play.step(bot.act(step.observation, step.action_mask))
    return play.tables.records


@pytest.mark.parametrize("told", [False, True])
@pytest.mark.parametrize("num_players", [2, 5])
def test_numpy_plays_the_networks_that_pytorch_trained(num_players, told):
    twins = OracleNetworks(128, 128, 2, told)
    twins.start_from(SavedPolicy.read(MASTER.weights(num_players)))
    weights = {name: weight.numpy() for name, weight in twins.state_dict().items()}
    tables = tables_in_play(num_players, **RULES)
    known, truth = afterstates.as_known(tables), afterstates.as_dealt(tables)
    with torch.no_grad():
        trained = [twins.player(*known)[0], twins.critic(truth)]
    played = [
        networks.Player(weights, "player")(*known[:2]),
        networks.Critic(weights, "critic")(truth),
    ]
    for one, other in zip(trained, played, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-3)
    assert sum(file.stat().st_size for file in WEIGHTS.parent.glob("*.safetensors")) < 5e6


def test_networks_that_are_newly_told_the_rules_start_as_they_were():
    known, outputs = afterstates.as_known(tables_in_play(3, **RULES)), []
    policy = SavedPolicy.read(WEIGHTS)
    for told in (False, True):
        (twins := OracleNetworks(128, 128, 2, told)).start_from(policy)
        outputs.append(twins.player(*known)[0].detach())
        weights = {name: weight.numpy() for name, weight in twins.state_dict().items()}
        policy = dataclasses.replace(policy, weights=weights)
    assert torch.allclose(*outputs, atol=1e-4)


def test_networks_that_are_not_told_the_rules_start_as_the_master_plays_under_the_usual_ones():
    config = load_config("kaboo-master", TINY | {"start_from": "master", "oracle.learning_rate": 0})
    tables = Tables(GAME, GAME.options.parse({}), tables_in_play(2))
    seen = tables.observe(rows := np.arange(len(tables)), tables.actors(rows), "tracked")
    one, other = (cardrl.load_agent(each, "kaboo") for each in (train(config, "run"), "master"))
    played = other.action_values(*seen)[rows, one.act(*seen)]
    assert (other.action_values(*seen).max(axis=1) - played).mean() < 1e-4


def test_the_rules_that_the_master_admits_are_among_those_that_its_training_draws():
    rng = np.random.default_rng(0)
    drawn = [GAME.options.parse(draw_rules(rng, True, {})) for _ in range(1000)]
    for name, values in MASTER.house_rules.items():
        seen = [getattr(options, name) for options in drawn]
        seen = map(len, seen) if name == "points" else seen
        assert max(filter(None, seen)) >= max(filter(None, values))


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
    config = load_config("kaboo-master-5", TINY | {"start_from": str(WEIGHTS)})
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
