"""A model of Stable-Baselines3 plays as it learned, or is refused."""

import copy

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import cardrl
from cardrl_baselines.sb3 import SeatVecEnv
from tests.helpers import decisions

SHORT = {"rounds": 1, "turn_limit": 2}


def single(**rules):
    return gymnasium.make("cardrl/Kaboo-v0", **SHORT | rules)


def adapter(**rules):
    return SeatVecEnv("kaboo", 1, **SHORT | rules)


def learned(env):
    small = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "policy_kwargs": {"net_arch": [4]}}
    return MaskablePPO("MlpPolicy", env, seed=0, **small).learn(1)


def from_file(model):
    model.save("model")
    return cardrl.load_agent("model.zip", "kaboo", trust_code=True)


def transformed(change):
    return lambda env: wrappers.TransformObservation(env, change, None)


class Halving(gymnasium.Wrapper):
    def step(self, action):
        observation, *rest = self.env.step(action)
        return observation / 2, *rest


@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.NormalizeObservation,
        lambda env: wrappers.RescaleObservation(env, np.float32(-1), np.float32(1)),
        lambda env: wrappers.NormalizeObservation(wrappers.FlattenObservation(env)),
        transformed(np.tanh),
        transformed(np.sign),
        Halving,
    ],
)
def test_a_model_that_learned_behind_a_wrapper_is_refused_and_so_is_its_file(wrap):
    model = learned(wrap(single()))
    with pytest.raises(cardrl.CardrlError, match="wrapper that changes observations"):
        cardrl.load_agent(model, "kaboo")
    with pytest.raises(cardrl.CardrlError, match="wrapper that changes observations"):
        from_file(model)


def test_a_wrapper_is_found_where_the_last_observations_do_not_show_it():
    learned(wrappers.NormalizeObservation(single())).save("model")
    reloaded = MaskablePPO.load("model")
    reloaded._last_obs = None
    clipped = learned(transformed(lambda observation: observation.clip(-4, 4))(single()))
    twice = learned(VecNormalize(DummyVecEnv([lambda: transformed(np.tanh)(single())])))
    for model in (reloaded, clipped, twice):
        with pytest.raises(cardrl.CardrlError, match="wrapper that changes observations"):
            cardrl.load_agent(model, "kaboo")


@pytest.mark.parametrize("wrap", [wrappers.FlattenObservation, wrappers.NormalizeReward])
@pytest.mark.parametrize("rules", [{}, {"encoding": "cards"}, {"memory": "none"}], ids=str)
def test_wrappers_that_leave_observations_alone_are_accepted(wrap, rules):
    model = learned(wrap(single(**rules)))
    rows, masks = decisions("kaboo", 9, 4, **rules)
    expected = model.predict(rows, action_masks=masks, deterministic=True)[0]
    for agent in (cardrl.load_agent(model, "kaboo"), from_file(model)):
        assert np.array_equal(agent.act(rows, masks), expected)


@pytest.mark.parametrize("make", [adapter, single])
@pytest.mark.parametrize(("first", "last"), [("all", "known"), ("known", "all")])
def test_a_model_declares_the_env_in_which_it_learned_last(make, first, last):
    model = learned(make(snap_prompts=first))
    model.set_env(make(snap_prompts=last))
    assert (cardrl.load_agent(model, "kaboo").snap_prompts or "all") == first
    model.learn(1, reset_num_timesteps=False)
    assert cardrl.load_agent(model, "kaboo").snap_prompts == last
    if make is adapter:
        assert from_file(model).snap_prompts == last
        only_evaluated = MaskablePPO.load("model", env=make(snap_prompts=first))
        assert cardrl.load_agent(only_evaluated, "kaboo").snap_prompts == last


def test_a_model_that_moved_on_to_every_prompt_is_offered_them_all():
    model = learned(adapter(snap_prompts="known"))
    model.set_env(adapter(snap_penalty=1))
    agent = from_file(model.learn(1))
    assert agent.trained_rules["snap_penalty"] == 1
    rows, masks = decisions("kaboo", 30, 4)
    assert np.array_equal(agent.probabilities(rows, masks) > 0, masks > 0)
    with pytest.raises(cardrl.CardrlError, match='declare encoding = "features"'):
        agent.act(*decisions("kaboo", 1, 1, encoding="cards"))


def test_a_file_that_cannot_tell_its_last_env_is_watched_and_may_declare_it():
    model = learned(single())
    model.policy.action_net.bias.data[4:] += 10  # It snaps whenever it is asked.
    with pytest.warns(UserWarning, match="keeps snapping wrongly"):
        cardrl.evaluate("kaboo", from_file(model), "greedy", 40, rounds=1)
    model.snap_prompts = "known"
    assert from_file(model).snap_prompts == "known"


def test_an_env_can_be_copied_after_a_sampled_opponent_has_moved():
    model = MaskablePPO("MlpPolicy", adapter(), policy_kwargs={"net_arch": [4]})
    env = single(opponents=cardrl.load_agent(model, "kaboo", temperature=1.0), seat=1)
    _, info = env.reset(seed=0)
    *_, info = env.step(info["action_mask"].argmax())
    assert model.policy.action_dist.distribution is not None
    twin = copy.deepcopy(env)
    np.testing.assert_equal(*(each.step(info["action_mask"].argmax()) for each in (env, twin)))


@pytest.mark.parametrize("temperature", [None, 1.0])
def test_a_model_that_gives_nan_is_refused(monkeypatch, temperature):
    monkeypatch.setattr(torch.distributions.Distribution, "_validate_args", False)  # As TorchRL.
    model = MaskablePPO("MlpPolicy", adapter(), policy_kwargs={"net_arch": [4]})
    model.policy.action_net.bias.data[:] = torch.nan
    agent = cardrl.load_agent(model, "kaboo", temperature=temperature)
    with pytest.raises(cardrl.AgentError, match="NaN"):
        cardrl.evaluate("kaboo", agent, "greedy", 2)
