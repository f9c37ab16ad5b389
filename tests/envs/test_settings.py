"""No setting that is assigned on an env is ignored, and a Gymnasium env's spec keeps them all."""

import inspect
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

import cardrl
from cardrl.core.registry import get_game
from cardrl.envs.one_seat import OneSeatTables
from cardrl.envs.vector import SingleSeatVectorEnv
from tests.helpers import Counting

ID = "cardrl/Kaboo-v0"
SHORT = {"rounds": 1, "turn_limit": 3}


def sb3_adapter():
    pytest.importorskip("sb3_contrib")
    from cardrl_baselines.sb3 import SeatVecEnv

    return SeatVecEnv("kaboo", 2, **SHORT)


ENVS = {
    "aec": (lambda: cardrl.env("kaboo", **SHORT), [cardrl.env]),
    "batch": (lambda: cardrl.batch("kaboo", 2, **SHORT), [cardrl.batch]),
    "self-play": (lambda: cardrl.SelfPlay("kaboo", 2, **SHORT), [cardrl.SelfPlay]),
    "single": (lambda: gymnasium.make(ID, **SHORT), [OneSeatTables]),
    "vector": (lambda: gymnasium.make_vec(ID, 2, **SHORT), [OneSeatTables, SingleSeatVectorEnv]),
    "sb3": (sb3_adapter, [OneSeatTables, SingleSeatVectorEnv]),
}


@pytest.mark.parametrize("kind", ENVS)
def test_every_argument_and_rule_but_the_opponents_is_refused_by_name(kind):
    make, constructors = ENVS[kind]
    names = {name for each in constructors for name in inspect.signature(each).parameters}
    names |= vars(get_game("kaboo").options.parse({})).keys()
    names -= {"opponents", "rules", "options", "count", "observations"}
    for env in (make(), pickle.loads(pickle.dumps(make()))):
        for name in names:
            with pytest.raises(cardrl.CardrlError, match=f"^{name} cannot be changed"):
                setattr(env, name, 77)
            if hasattr(env, "set_attr"):
                with pytest.raises(cardrl.CardrlError, match=f"^{name} cannot be changed"):
                    env.set_attr(name, 77)
        env.turn_limit = 3
        env.level = 5
        assert (env.turn_limit, env.snap_prompts, env.level) == (3, "all", 5)


def test_another_librarys_name_for_a_setting_is_answered_with_ours():
    with pytest.raises(TypeError, match="turn_limit"):
        gymnasium.make(ID, max_cycles=9)


def test_a_setting_is_refused_through_gymnasiums_wrappers():
    env = gymnasium.make(ID, max_episode_steps=9)
    with pytest.raises(cardrl.CardrlError, match="snap_prompts cannot be changed"):
        env.set_wrapper_attr("snap_prompts", "known")


@pytest.mark.parametrize("way", ["attribute", "set_attr", "call"])
@pytest.mark.parametrize("mode", ["sync", "vector_entry_point", "sb3"])
def test_assigned_opponents_play_the_next_game(mode, way):
    envs = sb3_adapter() if mode == "sb3" else gymnasium.make_vec(ID, 2, mode, **SHORT)
    newcomer = Counting()
    if way == "set_attr":
        envs.set_attr("opponents", newcomer)
    elif way == "call":
        (envs.env_method if mode == "sb3" else envs.call)("set_opponents", newcomer)
    else:
        for env in getattr(envs, "envs", [envs]):
            env.opponents = newcomer
    assert list(envs.get_attr("opponents")) == [newcomer] * 2
    envs.reset()
    for _ in range(4):
        masks = (envs.env_method if mode == "sb3" else envs.call)("action_masks")
        envs.step(np.argmax(masks, axis=1))
    assert newcomer.decisions > 0


def test_self_play_takes_assigned_opponents_and_a_subclass_keeps_its_own_attributes():
    play = type("Mine", (cardrl.SelfPlay,), {})("skyjo", 8, seed=0)
    play.target = "a network"
    play.opponents = newcomer = Counting()
    play.reset()
    assert newcomer.decisions > 0 and play.opponents is newcomer and play.target == "a network"


def test_opponents_for_some_tables_only_are_refused():
    with pytest.raises(cardrl.CardrlError, match="all tables"):
        sb3_adapter().set_attr("opponents", "expert", indices=0)
    with pytest.raises(cardrl.CardrlError, match="all tables"):
        gymnasium.make_vec(ID, 2).set_attr("opponents", ["expert", "greedy"])


def test_call_and_get_attr_answer_as_in_gymnasiums_own_vector_env():
    ours, theirs = (gymnasium.make_vec(ID, 2, mode, render_mode="ansi") for mode in (None, "sync"))
    for envs in (ours, theirs):
        envs.reset(seed=[1, 2])
        envs.set_attr("level", [3, 4])
    for name in ("action_masks", "render", "render_mode", "action_space", "opponents", "level"):
        np.testing.assert_equal(ours.get_attr(name), theirs.get_attr(name))
    np.testing.assert_equal(ours.call("reset", seed=5), theirs.call("reset", seed=5))
    with pytest.raises(AttributeError, match="other"):
        ours.get_attr("other")
    with pytest.raises(cardrl.CardrlError, match="sync"):
        ours.call("view")
    with pytest.raises(cardrl.CardrlError, match="each of 2 tables"):
        ours.set_attr("level", [1])


@pytest.mark.parametrize(
    ("make", "arguments"),
    [
        (gymnasium.make, {"max_episode_steps": 50}),
        (gymnasium.make_vec, {"num_envs": 2, "autoreset_mode": AutoresetMode.SAME_STEP}),
    ],
)
def test_a_spec_with_a_pool_makes_the_same_env_through_json(make, arguments):
    pool = cardrl.Pool(["greedy", "random"], weights=[1, 3])
    env = make(ID, opponents=pool, num_players=4, **arguments)
    again = make(EnvSpec.from_json(env.spec.to_json()))
    assert again.unwrapped.opponents.weights == pool.weights
    for seed in range(4):
        np.testing.assert_equal(env.reset(seed=seed), again.reset(seed=seed))
