"""What Stable-Baselines3 and TorchRL expect of an env."""

import gymnasium
import numpy as np
import pytest

import cardrl

pytest.importorskip("sb3_contrib")

from sb3_contrib import MaskablePPO
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from cardrl_baselines.sb3 import SeatVecEnv, SlotPolicy

pytestmark = pytest.mark.filterwarnings("ignore:an illegal action")
SHORT = {"rounds": 1, "turn_limit": 3, "reward": "score"}


@pytest.mark.parametrize("limit", [None, 5])
def test_the_sb3_adapter_plays_and_reports_as_sb3s_own(limit):
    options = SHORT | {"seat": 1, "max_episode_steps": limit, "render_mode": "ansi"}
    ours = SeatVecEnv("kaboo", 3, **options)
    theirs = DummyVecEnv([lambda: Monitor(gymnasium.make("cardrl/Kaboo-v0", **options))] * 3)
    ours.seed(0)
    theirs._seeds = cardrl.batch("kaboo", 3, seed=0)._seeds.tolist()
    for envs in (ours, theirs):
        envs.set_options([{"totals": [9, 0]}, {}, {"dealer": 1}])
    assert np.array_equal(ours.reset(), theirs.reset())
    rng, episodes = np.random.default_rng(0), 0
    for _ in range(40):
        np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
        for name in ("action_masks", "view", "render"):
            np.testing.assert_equal(*(e.env_method(name, indices=[2, 0]) for e in (ours, theirs)))
        actions = rng.integers(20, size=3)
        results = ours.step(actions), theirs.step(actions)
        for info in (*results[0][3], *results[1][3]):
            episodes += info.get("episode", {}).pop("t", None) is not None
            info.get("episode", {}).pop("cardrl_options", None)
        np.testing.assert_equal(*results)
    assert episodes >= 6
    np.testing.assert_equal(*(e.env_method("reset", seed=3, indices=1) for e in (ours, theirs)))
    for name in ("observation_space", "action_space", "render_mode"):
        assert ours.get_attr(name) == theirs.get_attr(name)
    assert ours.get_attr("action_masks", 1)[0]().shape == (20,)


def test_the_sb3_adapter_keeps_an_attribute_for_each_table_and_opponents_for_all():
    tables = SeatVecEnv("skyjo", 2)
    tables.set_attr("level", 1)
    tables.set_attr("level", 2, indices=1)
    assert tables.get_attr("level") == [1, 2] and not tables.has_attr("other")
    assert tables.env_method("set_opponents", "expert") == [None, None]
    with pytest.raises(cardrl.CardrlError, match="all tables"):
        tables.env_method("set_opponents", "expert", indices=0)


def test_sb3_logs_episode_rewards():
    tables = SeatVecEnv("skyjo", 4, **SHORT)
    model = MaskablePPO(SlotPolicy, tables, policy_kwargs={"game": "skyjo"}, n_steps=16, n_epochs=1)
    assert [episode["l"] for episode in model.learn(64).ep_info_buffer] == [8] * 8


@pytest.mark.parametrize("mode", [None, "SameStep", "Disabled"])
def test_torchrl_takes_the_gymnasium_envs(mode):
    torchrl = pytest.importorskip("torchrl.envs")
    if mode is None:
        env = torchrl.GymEnv("cardrl/Skyjo-v0", categorical_action_encoding=True, **SHORT)
    else:
        envs = gymnasium.make_vec("cardrl/Skyjo-v0", 3, autoreset_mode=mode, **SHORT)
        env = torchrl.GymWrapper(envs, categorical_action_encoding=True)
    env.set_seed(0)
    rollout = env.rollout(20, break_when_any_done=False)
    done = rollout["next", "done"].reshape(-1, 20)
    assert done.nonzero()[:, 1].tolist() == [7, 15] * len(done)
    layout = cardrl.env("skyjo").layout
    phases = layout.read(rollout["next", "observation"], "table.phase").reshape(-1, 20, 5)
    assert phases[:, [7, 15], -1].all()  # A game's last observation is of its end.
