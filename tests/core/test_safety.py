"""Pickles, forks, threads and sizes that could crash or corrupt compiled code."""

import multiprocessing
import pickle
import sys
import threading
import tracemalloc
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import cardrl
from cardrl import CardrlError
from tests.helpers import decisions, started

RULES = {"rounds": 1, "num_players": 3}


def aec_move(env):
    observation, _, over, _, _ = env.last()
    if over:
        return env.reset()
    env.step(cardrl.choose("expert", env))
    return observation["observation"]


def batch_move(batch):
    return batch.step(batch.sample_actions()).observation.copy()


def self_play_move(play):
    step = play.step(play.masks.argmax(axis=1))
    play.masks = step.action_mask
    return step.transitions.observation


def gym_move(env):
    observation, _, over, _, _ = env.step(env.action_masks().argmax(axis=-1))
    return env.reset()[0] if over is True else observation


def self_play(game, opponents="expert"):
    play = cardrl.SelfPlay(game, 4, seed=0, opponents=opponents, transitions=True, **RULES)
    play.masks = play.reset().action_mask
    return play


def ready(env):
    env.reset(seed=0)
    return env


def gym_id(game):
    return f"cardrl/{game.capitalize()}-v0"


KINDS = {
    "aec": (lambda game: started(game, **RULES), aec_move),
    "batch": (lambda game: ready(cardrl.batch(game, 4, copy=False, num_threads=2)), batch_move),
    "self-play": (self_play, self_play_move),
    "single": (
        lambda game: ready(gymnasium.make(gym_id(game), opponents="expert", **RULES)),
        gym_move,
    ),
    "vector": (lambda game: ready(gymnasium.make_vec(gym_id(game), 4, **RULES)), gym_move),
}


def alike(one, other):
    return all(np.array_equal(a, b) for a, b in zip(one, other, strict=True))


@pytest.mark.parametrize("buffer", [bytes, bytearray], ids=["read-only", "writable"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("game", cardrl.GAMES)
def test_envs_unpickled_from_the_same_buffers_play_alike_and_apart(game, kind, buffer):
    make, move = KINDS[kind]
    env, apart = make(game), []
    for _ in range(3):
        move(env)
    data = pickle.dumps(env, protocol=5, buffer_callback=apart.append)
    buffers = [buffer(each.raw()) for each in apart]
    before = [bytes(each) for each in buffers]
    twins = [pickle.loads(data, buffers=buffers) for _ in range(2)]
    first, *others = ([move(each) for _ in range(80)] for each in (env, *twins))
    assert all(alike(first, other) for other in others)
    assert buffers and buffers == before


def play_in_child(batch, pipe):
    pipe.send(batch_move(batch))
    batch.close()


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_threaded_batch_plays_on_in_a_forked_child():
    batch, context = KINDS["batch"][0]("skyjo"), multiprocessing.get_context("fork")
    batch_move(batch)
    ours, theirs = context.Pipe()
    child = context.Process(target=play_in_child, args=(batch, theirs), daemon=True)
    child.start()
    try:
        assert ours.poll(60) and np.array_equal(ours.recv(), batch_move(batch))
        child.join(60)
        assert child.exitcode == 0
    finally:
        child.kill()


class Slow:
    """Actions that keep a call waiting until they are let go."""

    def __init__(self, actions):
        self.actions, self.entered, self.let_go = actions, threading.Event(), threading.Event()

    def __array__(self, dtype=None, copy=None):
        self.entered.set()
        self.let_go.wait(60)
        return np.asarray(self.actions)

    def __index__(self):
        return int(self.__array__())


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"aec"}))
def test_a_second_thread_is_refused_and_changes_nothing(kind):
    make, move = KINDS[kind]
    env, untouched = make("skyjo"), make("skyjo")
    slow = Slow(12 if kind == "single" else [12] * 4)
    first = threading.Thread(target=env.step, args=(slow,))
    first.start()
    assert slow.entered.wait(60)
    for call in (env.reset, lambda: env.step(slow.actions)):
        with pytest.raises(CardrlError, match="another thread"):
            call()
    slow.let_go.set()
    first.join()
    untouched.step(slow.actions)
    if kind == "self-play":
        env.masks[:, 12] = untouched.masks[:, 12] = 0
    assert np.array_equal(move(env), move(untouched))


MANY = {
    "batch": lambda count: cardrl.batch("skyjo", count, num_players=8),
    "self-play": lambda count: cardrl.SelfPlay("skyjo", count, transitions=True, num_players=8),
    "vector": lambda count: gymnasium.make_vec(gym_id("skyjo"), count, num_players=8),
}


@pytest.mark.parametrize("kind", MANY)
def test_tables_that_cannot_fit_are_refused_with_their_size(kind, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=16 << 30))
    with pytest.raises(CardrlError, match=r"2,000,000 tables .* 8 players .* GiB .* 16.0 GiB"):
        MANY[kind](2_000_000)


@pytest.mark.parametrize("kind", MANY)
def test_the_stated_size_is_near_what_playing_takes(kind, monkeypatch):
    def play(count):
        env = MANY[kind](count)
        step = env.reset()
        for _ in range(3):
            step = env.step((step[-1]["action_mask"] if kind == "vector" else step[1]).argmax(1))

    stated = []
    monkeypatch.setattr("cardrl.core.tables.require_memory", lambda size, _: stated.append(size))
    play(1)
    tracemalloc.start()
    try:
        play(1000)
        assert 0.7 < tracemalloc.get_traced_memory()[1] / stated[-1] < 1.1
    finally:
        tracemalloc.stop()


def narrowed(masks, rng):
    """Each row without some of its actions, but never without all."""
    luck = rng.random(masks.shape) * masks
    return ((luck > 0.6) | (luck == luck.max(axis=1, keepdims=True))).astype(np.int8)


@pytest.mark.parametrize("name", ["random", "greedy", "expert"])
@pytest.mark.parametrize("game", cardrl.GAMES)
def test_bots_keep_to_a_narrowed_mask(game, name):
    rows, masks = decisions(game)
    masks = narrowed(masks, np.random.default_rng(0))
    assert masks[np.arange(len(masks)), cardrl.load_agent(name, game).act(rows, masks)].all()


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_search_keeps_to_a_narrowed_mask(game):
    search, rng, kept = cardrl.load_agent("search:16", game), np.random.default_rng(0), []

    class Narrowing:
        def decide(self, seats):
            seats.action_masks[:] = narrowed(seats.action_masks, rng)
            actions = search.decide(seats)
            kept.extend(seats.action_masks[np.arange(len(seats)), actions])
            return actions

    cardrl.evaluate(game, Narrowing(), "greedy", 12, rounds=1)
    assert len(kept) > 50 and all(kept)


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_the_expert_values_every_allowed_action_and_plays_the_best(game):
    expert, (rows, masks) = cardrl.load_agent("expert", game), decisions(game)
    for given in (masks, narrowed(masks, np.random.default_rng(0))):
        values = expert.action_values(rows, given)
        assert np.isfinite(values[given == 1]).all() and (values[given == 0] == -np.inf).all()
        assert np.array_equal(values.argmax(axis=1), expert.act(rows, given))
    assert expert.value_unit == "points"
