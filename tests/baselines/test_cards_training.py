"""Learning from the `cards` encoding."""

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

import cardrl
from cardrl import CardrlError
from cardrl_baselines import load_config, train
from cardrl_baselines.sb3 import SeatVecEnv, SlotPolicy
from tests.helpers import ROOT, decisions

MLP = f"{ROOT / 'examples/own_network.py'}:Mlp"
TINY = {"steps": 512, "evaluations": 0, "ppo.tables": 16, "ppo.horizon": 16, "ppo.minibatch": 128}
PAST, EXPERT = {"past": 1, "share": 0.5}, {"agents": ["expert"], "share": 0.5}
RECURRENT = {"rules.snap_prompts": "all", "rules.memory": "none", "network.memory_width": 4}


@pytest.mark.slow
def test_the_slot_network_learns_and_plays_any_table():
    policy = train(load_config("kaboo-cards", {"steps": 32_000, "evaluations": 0}), "run")
    agent = cardrl.load_agent(policy, "kaboo")
    assert agent.encoding == cardrl.load_agent(policy, "kaboo", temperature=1).encoding == "cards"
    assert cardrl.evaluate("kaboo", agent, "greedy", 100).score_margin > -27  # Untrained: -38.
    habits = cardrl.evaluate("kaboo", agent, "greedy", 5, num_players=5, rounds=1).habits
    assert habits["wrong_snaps"] == 0

    rows, masks = decisions("kaboo", 3, 4, encoding="cards")
    assert np.array_equal(agent.act(rows, masks), agent.act(rows.tolist(), masks))
    with pytest.raises(CardrlError, match="whole numbers"):
        agent.act(rows + 100.0, masks)
    with pytest.raises(CardrlError, match=r"start_from needs.*'features'.*'cards'"):
        train(load_config("kaboo", TINY | {"start_from": str(policy)}), "other")


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("skyjo-cards", {"table_sizes": [2, 3], "network.critic_width": 4, "opponents": PAST}),
        ("skyjo-cards", {"network.factory": MLP, "opponents": EXPERT}),
        ("kaboo-cards", RECURRENT | {"precision": "bfloat16"}),
    ],
)
def test_other_networks_train_resume_and_play(name, changes):
    config = load_config(name, TINY | changes)
    train(config, "run")
    policy = train(config.changed({"steps": 1024}), "run", resume=True)
    agent = cardrl.load_agent(policy, config.game, trust_code=True)
    assert agent.encoding == "cards"
    assert cardrl.evaluate(config.game, agent, "greedy", 2, rounds=1, turn_limit=3).games == 2
    with pytest.raises(CardrlError, match=r"rules\.encoding"):
        train(config.changed({"rules.encoding": "features"}), "run", resume=True)


def test_an_algorithm_that_reads_no_observation_refuses_it():
    with pytest.raises(CardrlError, match=r"rules\.encoding is set"):
        train(load_config("skyjo-td", {"rules.encoding": "cards"}), "run")


@pytest.mark.parametrize(
    ("policy", "arguments"), [("MlpPolicy", {}), (SlotPolicy, {"game": "skyjo"})]
)
def test_stable_baselines_learns_from_it_and_its_model_plays_anywhere(policy, arguments):
    envs = SeatVecEnv("skyjo", 4, encoding="cards")
    model = MaskablePPO(policy, envs, n_steps=16, n_epochs=1, policy_kwargs=arguments, seed=0)
    before = torch.nn.utils.parameters_to_vector(model.policy.parameters()).clone()
    model.learn(64)
    assert not before.equal(torch.nn.utils.parameters_to_vector(model.policy.parameters()))
    assert (
        envs.reset().dtype == np.float32 and cardrl.load_agent(model, "skyjo").encoding == "cards"
    )
    assert cardrl.evaluate("skyjo", model, "greedy", 2, rounds=1, turn_limit=3).games == 2
