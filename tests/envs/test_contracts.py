"""What PettingZoo and Gymnasium promise of an env, beyond what their own checkers test."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from pettingzoo.utils import BaseWrapper, TerminateIllegalWrapper

import cardrl
from cardrl import AgentError, CardrlError
from tests.helpers import legal, played, snapshot, started

SKYJO, KABOO = "cardrl/Skyjo-v0", "cardrl/Kaboo-v0"
ids = pytest.mark.parametrize("env_id", [SKYJO, KABOO])
MAKERS = {
    "single": gymnasium.make,
    "vector": lambda env_id, **o: gymnasium.make_vec(env_id, 3, **o),
}
makers = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


class Limited(BaseWrapper):
    """Sets `flags` for some agents after five moves."""

    def __init__(self, env, flags, everyone):
        super().__init__(env)
        self.flags, self.everyone, self.moves = flags, everyone, 0

    def step(self, action):
        super().step(action)
        self.moves += 1
        if self.moves == 5:
            for agent in self.agents if self.everyone else [self.agent_selection]:
                getattr(self.unwrapped, self.flags)[agent] = True


@pytest.mark.parametrize("everyone", [True, False])
@pytest.mark.parametrize("flags", ["terminations", "truncations"])
def test_a_wrapper_can_end_an_aec_game(flags, everyone):
    bare, endings = started("kaboo", num_players=3), []
    env = Limited(bare, flags, everyone)
    for _ in env.agent_iter(20):
        _, _, terminated, truncated, _ = bare.last()
        if terminated or truncated:
            endings.append("terminations" if terminated else "truncations")
            with pytest.raises(CardrlError, match="over"):
                bare.step(3)
        env.step(None if terminated or truncated else legal(bare)[0])
    assert endings == [flags] + [flags if everyone else "truncations"] * 2
    env.reset(seed=0)
    assert snapshot(bare) == snapshot(started("kaboo", num_players=3))


def test_pettingzoos_own_wrapper_ends_a_game_at_an_illegal_move():
    env, rewards = TerminateIllegalWrapper(cardrl.env("skyjo"), -1), {}
    env.reset(seed=0)
    for agent in env.agent_iter(10):
        _, rewards[agent], over, _, _ = env.last()
        env.step(None if over else 24)
    assert (rewards, env.agents) == ({"player_0": -1, "player_1": 0}, [])


def assert_same_infos(ours, theirs):
    """Gymnasium says under `_key` for which envs `key` holds."""
    assert ours.keys() == theirs.keys()
    for key in (key for key in theirs if not key.startswith("_")):
        assert np.array_equal(ours[f"_{key}"], where := theirs[f"_{key}"])
        if key == "final_info":
            assert_same_infos(ours[key], theirs[key])
        else:
            assert np.array_equal(np.stack(ours[key][where]), np.stack(theirs[key][where])), key


@pytest.mark.filterwarnings("ignore:an illegal action")
@pytest.mark.parametrize("limit", [None, 11])
@pytest.mark.parametrize("mode", AutoresetMode)
@ids
def test_the_native_vector_env_plays_as_gymnasiums_own_step_for_step(env_id, mode, limit):
    options = {"num_players": 3, "rounds": 2, "turn_limit": 4, "reward": "score"}
    options |= {"opponents": cardrl.Pool(["expert", "greedy"], [1, 2]), "max_episode_steps": limit}
    native = gymnasium.make_vec(env_id, 3, autoreset_mode=mode, **options)
    plain = gymnasium.make_vec(env_id, 3, "sync", {"autoreset_mode": mode}, **options)
    assert native.autoreset_mode is native.metadata["autoreset_mode"] is mode

    def both(call):
        (*ours, info), (*theirs, their_info) = call(native), call(plain)
        assert all(np.array_equal(a, b) for a, b in zip(ours, theirs, strict=True))
        assert_same_infos(info, their_info)
        masks = native.action_masks()
        assert np.array_equal(masks, info["action_mask"]) and masks.any(axis=1).all()
        assert np.array_equal(masks, plain.call("action_masks"))
        return ours

    def reset(seed=None, **options):
        both(lambda envs: envs.reset(seed=seed, options=dict(options)))

    reset([1, 2, 3])
    rng, finished = np.random.default_rng(0), 0
    for step in range(110):
        masks = native.action_masks() | (rng.random((3, 1)) < 0.3)  # Some actions are illegal.
        actions = (masks * rng.random(masks.shape)).argmax(axis=1)
        _, _, terminated, truncated = both(lambda envs: envs.step(actions))  # noqa: B023
        finished += (terminated if limit is None else truncated).sum()
        if mode is AutoresetMode.DISABLED and (terminated | truncated).any():
            with pytest.raises(CardrlError, match="reset_mask"):
                native.step(actions)
            reset(reset_mask=terminated | truncated)
        elif step in (20, 21, 22):
            reset([7, None, 9], totals=[40, 7, 0], reset_mask=np.arange(3) != step - 20)
        elif step in (30, 31):
            reset([None, 5, None])
    assert finished >= 3


@pytest.mark.parametrize(
    ("env_id", "setup"),
    [
        (SKYJO, {"totals": [40, 7], "decks": [[1, 2] * 3, [], [12, -2, 0] * 3]}),
        (KABOO, {"totals": [40, 7], "decks": [["A", "2"], ["KB", "JOKER"]], "dealer": 1}),
    ],
)
def test_reset_options_set_up_one_game_as_in_the_aec_env(env_id, setup):
    env, game = gymnasium.make(env_id, seat=0, rounds=3), env_id[7:12].lower()
    table = started(game, 4, setup, rounds=3)
    env.reset(seed=4, options=setup)
    for _ in range(2):
        over = False
        while not over:
            *_, over, _, _ = env.step(
                cardrl.choose("greedy", cardrl.env_from_view(game, env.view()))
            )
        while not all(table.terminations.values()):
            table.step(cardrl.choose("greedy", table))
        assert env.view() == table.view("player_0")
        env.reset()
        table.reset()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": [1, 2]}, "each of 3 tables"),
        ({"seed": [1, -2, 3]}, "each seed"),
        ({"seed": 1, "options": {"totals": [1]}}, "each of 2 seats"),
        ({"seed": 1, "options": {"reset_mask": [True] * 3}}, "array of 3 booleans"),
        ({"seed": 1, "options": {"reset_mask": np.zeros(3, bool)}}, "at least one"),
    ],
)
def test_a_bad_vector_reset_changes_nothing(arguments, message):
    envs, untouched = (gymnasium.make_vec(SKYJO, 3) for _ in range(2))
    envs.reset(seed=0), untouched.reset(seed=0)
    with pytest.raises(CardrlError, match=message):
        envs.reset(**arguments)
    assert np.array_equal(envs.reset()[0], untouched.reset()[0])


def first_sights(env, **arguments):
    return np.stack([env.reset(**arguments)[0], env.reset()[0], env.reset()[0]])


@makers
def test_np_random_and_its_seed_drive_the_games(make):
    one, other = make(KABOO), make(KABOO)
    unseeded = first_sights(one)
    assert np.array_equal(unseeded, first_sights(other, seed=one.np_random_seed))
    fresh = make(KABOO)
    assert np.array_equal(first_sights(other, seed=fresh.np_random_seed), first_sights(fresh))
    one.reset(seed=5)
    assert one.np_random_seed == 5

    def from_generator(env, seed):
        env.np_random = np.random.default_rng(seed)
        return first_sights(env)

    assert np.array_equal(from_generator(one, 1), from_generator(other, 1))
    assert not np.array_equal(from_generator(one, 1), from_generator(other, 2))
    assert one.np_random_seed == -1


class Flaky:
    error = None

    def act(self, observations, masks):
        error, self.error = self.error, None
        if error:
            raise error
        return masks.argmax(axis=1)


@pytest.mark.parametrize(("error", "raised"), [(OSError, AgentError), (KeyboardInterrupt,) * 2])
@makers
def test_after_an_opponent_raises_the_learner_must_reset(make, error, raised):
    env, untouched = make(SKYJO, opponents=(flaky := Flaky()), seat=0), make(SKYJO, seat=0)
    flips = np.full(env.action_space.shape, 12)
    env.reset(seed=0)
    env.step(flips)
    flaky.error = error
    with pytest.raises(raised):
        env.step(flips + 1)
    for call in (lambda: env.step(flips + 2), env.action_masks):
        with pytest.raises(CardrlError, match=r"opponent failed.*reset"):
            call()
    assert np.array_equal(env.reset(seed=1)[0], untouched.reset(seed=1)[0])
    assert np.array_equal(env.step(flips)[0], untouched.step(flips)[0])


@makers
def test_an_unknown_argument_is_a_type_error_too(make):
    with pytest.raises(
        TypeError, match=r"keyword argument 'round'.*Did you mean 'rounds'"
    ) as caught:
        make(SKYJO, round=1)
    assert isinstance(caught.value, CardrlError)


@pytest.mark.slow
def test_an_id_with_the_module_needs_no_import():
    script = "import gymnasium; print(gymnasium.make('cardrl:cardrl/Kaboo-v0').action_space.n)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "20\n"


def test_a_replays_steps_are_one_env_unless_copies_are_asked_for():
    played(started("kaboo"), limit=9).save_replay("game.json")
    replay = cardrl.load_replay("game.json")
    assert len({id(env) for env in list(replay.steps())}) == 1
    copies = list(replay.steps(copy=True))
    assert [snapshot(env) for env in copies] == [snapshot(env) for env in replay.steps()]
