"""Training against pools and past selves, and what else a run offers an algorithm."""

import json

import numpy as np
import pytest
import torch

import cardrl
from cardrl import CardrlError
from cardrl_baselines import Algorithm, load_config, train
from cardrl_baselines.algorithms.ppo import Ppo
from tests.baselines.learners import SMALL_FLAGS, learn, metrics, small, small_learner

MINI = {"rules.preset": "mini"}


class Counting:
    def __init__(self):
        self.rows = []

    def act(self, _observations, masks):
        self.rows.append(len(masks))
        return masks.argmax(axis=1)


def test_past_selves_call_as_often_as_the_policy_that_they_were():
    def calls(**changes):
        still = {"ppo": {"tables": 128, "learning_rate": 0}, "steps": 10**6}
        learner = small_learner(**MINI | still | changes)
        learn(learner)
        return learner.run.take_habits()["calls_per_round"]

    assert calls(opponents={"past": 1, "share": 1}) == pytest.approx(calls(), abs=0.06)


def test_a_value_learners_past_selves_keep_their_best_move():
    changes = {"opponents": {"past": 1, "share": 1}, "q.tables": 8, "policy_temperature": 2}
    learner = small_learner("kaboo-q", **changes, ppo=None)
    learn(learner)
    assert [agent.temperature for agent in learner.past] == [0]


@pytest.mark.parametrize("past", [{}, {"opponents": {"past": 2, "share": 0.9}}])
@pytest.mark.parametrize("seats", [None, 1, 2])
def test_an_algorithm_changes_its_opponents_and_past_selves_leave_them(past, seats):
    learner = small_learner(**past, rules={"rounds": 1, "turn_limit": 2, "num_players": 3})
    old, new = Counting(), Counting()
    for agent in (old, new):
        given = {None: agent, 1: cardrl.Pool([agent]), 2: ["greedy", agent]}[seats]
        learner.run.set_opponents(given)
        for _ in range(3):
            learn(learner)
    asked = len(old.rows), len(new.rows)
    learn(learner), learn(learner)
    assert len(old.rows) == asked[0] > 0 and len(new.rows) > asked[1]


class Tableless(Algorithm):
    def __init__(self, run):
        self.network = run.network()
        run.set_opponents("greedy")

    def learn(self):
        return 1


def test_opponents_without_tables_are_refused():
    with pytest.raises(CardrlError, match="no tables at which they could play"):
        train(load_config("kaboo", {"steps": 1, "evaluations": 0}), "run", algorithm=Tableless)


def test_a_configs_opponents_have_weights_and_temperatures():
    opponents = {"agents": ["random", "expert@2"], "weights": [0, 1], "share": 1}
    (env,) = (learner := small_learner(opponents=opponents)).run._envs
    learn(learner)
    dispatcher = env._learner.dispatcher
    assert {dispatcher.players[i].temperature for i in dispatcher.owners.max(axis=1)} == {2}
    with pytest.raises(CardrlError, match="one weight for each agent"):
        small_learner(opponents=opponents | {"weights": [1]})


def test_tables_that_wait_give_the_learner_its_own_decisions_with_their_returns():
    """In `mini` at lambda 1, a return is the round's margin, whose mean the solver knows."""
    changes = {"opponents": {"agents": ["greedy", "expert"], "share": 1}, "steps": 10**6}
    learner = small_learner(**MINI | changes, ppo={"tables": 256})
    rollouts, layout, returns = learner.algorithm.rollouts, learner.run.layout, []
    for _ in range(3):
        assert rollouts.collect(lambda choice: choice.masks / choice.masks.sum(1, True), 1) >= 8192
        for batch in rollouts.minibatches():
            first = layout.read(batch.observations, "table.phase")[:, 0] == 1
            first &= layout.read(batch.observations, "table.turns_played") < 1  # once a game
            returns += (14 * batch.returns[first]).tolist()
    exact = cardrl.exact_value("kaboo", "random", cardrl.Pool(["greedy", "expert"]), preset="mini")
    assert np.mean(returns) == pytest.approx(exact, abs=4 * np.std(returns) / len(returns) ** 0.5)


def test_an_opponent_is_called_about_once_a_step():
    learner = small_learner(ppo={"tables": 64}, opponents={"agents": ["greedy"], "share": 0.5})
    learner.run.set_opponents(cardrl.Pool(agents := [Counting() for _ in range(4)]))
    steps, behaviour = [], learner.algorithm.behaviour
    learner.algorithm.behaviour = lambda choice: steps.append(choice) or behaviour(choice)
    learn(learner)
    assert 0 < sum(len(agent.rows) for agent in agents) <= 1.5 * len(steps)


def test_an_opponent_that_stays_on_is_still_one_player_with_its_own_seats():
    first, stays, last = Counting(), Counting(), Counting()
    play = cardrl.SelfPlay("skyjo", 32, seed=0, opponents=cardrl.Pool([stays, first]))
    play.reset()
    dispatcher = play._learner.dispatcher
    before = [dispatcher.players[index].agent for index in dispatcher.owners.max(axis=1)]
    play.set_opponents(cardrl.Pool([last, stays]))
    assert [player.agent for player in dispatcher.players] == [first, last, stays]
    assert [dispatcher.players[index].agent for index in dispatcher.owners.max(axis=1)] == before


def test_minibatches_have_the_true_cards_only_when_asked():
    learner = small_learner(**{"rules.encoding": "cards"})
    run, algorithm = learner.run, learner.algorithm
    asked = run.rollouts(algorithm.network, 8, 8, 32, true_cards=True)
    for rollouts in (asked, algorithm.rollouts):
        rollouts.collect(algorithm.behaviour, 0.5)
    assert next(algorithm.rollouts.minibatches()).true_cards is None
    for batch in asked.minibatches():
        seen = run.layout.read(batch.observations, "slots.card")
        assert (seen == 15).any() and not (batch.true_cards == 15).any()
        assert torch.equal(seen[seen != 15], batch.true_cards[seen != 15])
    with pytest.raises(CardrlError, match="a layout for each"):
        _ = small_learner(table_sizes=[2, 3]).run.layout


def test_exploit_responds_to_a_mixed_table_with_temperatures(cli):
    words = ("exploit", "kaboo", "greedy", "expert@1", "--games", 3, "--json")
    result = json.loads(cli(*words, *SMALL_FLAGS, "--set", "steps=1").out)
    assert [each["name"] for each in result["by_opponent"]] == ["greedy", "expert@1"]
    assert load_config("runs/exploit-1/config.toml").opponents.agents == ("greedy", "expert@1")
    assert "responds to one agent" in cli(*words, "--exact", status=2).err


def test_a_policy_file_keeps_its_temperature_and_its_rules():
    changes = {"policy_temperature": 0.5, "evaluations": 1, "evaluation_opponents": ["expert@1"]}
    policy = train(small(1, **MINI | changes), "run", algorithm=Ppo)
    assert {"expert@1_win_rate", "explained_variance"} <= metrics()[-1].keys()
    own = cardrl.load_agent(policy, "kaboo", preset="mini")
    assert (own.temperature, own.training_rules) == (0.5, {})
    other = cardrl.load_agent("run@0", "kaboo", preset="mini", call_bonus=9, memory="none")
    assert (other.temperature, other.training_rules) == (0, {"call_bonus": 5})


def test_the_episode_return_is_the_learners_own():
    def logged(**changes):
        still = {"ppo": {"tables": 256, "learning_rate": 0}, "steps": 10**6}
        learn(learner := small_learner(**MINI | still | changes))
        return learner.run.take_habits()["episode_return"], learner

    found, learner = logged(opponents={"agents": ["expert"], "share": 1})
    agent = learner.policy().agent()
    agent.temperature = 1.0
    exact = cardrl.exact_value("kaboo", agent, "expert", preset="mini", snap_prompts="known")
    assert 14 * found == pytest.approx(exact, abs=0.7) and exact < -3
    assert logged()[0] == pytest.approx(0, abs=1e-6)  # In self-play, the seats' margins cancel.
    assert logged(reward={"step_cost": 0.1})[0] < -0.1
