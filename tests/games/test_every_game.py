"""What must hold for any game."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, render_test, seed_test
from pettingzoo.test import state_test as pettingzoo_state_test
from pettingzoo.utils.conversions import turn_based_aec_to_parallel

import cardrl
from tests.games.lockstep import deck_of
from tests.helpers import (
    CARDS_VARIANTS,
    EVERY_TABLE,
    VARIANTS,
    is_over,
    legal,
    played,
    positions,
    started,
)

variants = pytest.mark.parametrize(("game", "rules"), VARIANTS)
both_encodings = pytest.mark.parametrize(("game", "rules"), VARIANTS + CARDS_VARIANTS)
games = pytest.mark.parametrize("game", cardrl.GAMES)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("game", "n"), EVERY_TABLE)
def test_pettingzoo_accepts_every_table_size(game, n):
    def make():
        if not hasattr(pettingzoo, "make"):
            return cardrl.env(game, num_players=n)
        return pettingzoo.make("aec", f"cardrl/{game}-v0", num_players=n)

    api_test(make(), num_cycles=200)
    seed_test(make)


@pytest.mark.filterwarnings("ignore::UserWarning")
@games
def test_pettingzoo_accepts_rendering_and_state(game):
    render_test(lambda render_mode: cardrl.env(game, render_mode=render_mode))
    parallel = turn_based_aec_to_parallel(cardrl.env(game))
    pettingzoo_state_test(cardrl.env(game, illegal="substitute"), parallel, num_cycles=100)


@variants
def test_cards_are_conserved(game, rules):
    for env in positions(started(game, **rules)):
        view, table = env.table.view(None), env.table.records[0]
        laid = [card for hand in view.get("grids") or view["hands"] for card in hand]
        deck = [env.table.game.cards[kind] for kind in table["deck"][: table["deck_size"]]]
        cards = Counter([*laid, *deck, *view["discards"], view["held"]])
        del cards[None], cards["cleared"]
        assert cards == Counter(deck_of(game, env.rules))


@both_encodings
def test_only_the_mover_can_act_and_all_lies_in_its_space(game, rules):
    def check(env):
        for agent in env.agents:
            observation = env.observe(agent)
            assert env.observation_space(agent).contains(observation)
            moves = agent == env.agent_selection and not is_over(env)
            assert observation["action_mask"].any() == moves
            assert env.infos[agent].keys() == {"illegal", "round", "total"}
        assert env.state_space.contains(env.state())
        assert json.loads(json.dumps(view := env.view(env.agent_selection))) == view

    for env in positions(started(game, **rules)):
        check(env)
    check(env)


@variants
def test_rewards_and_last_give_the_same_zero_sum_returns(game, rules):
    env, rng = started(game, **rules), np.random.default_rng(0)
    by_last, by_rewards = Counter(), Counter()
    for agent in env.agent_iter():
        _, reward, over, truncated, _ = env.last()
        assert not truncated and len(set(env.terminations.values())) == 1
        by_last[agent] += reward
        totals = np.array(env.view(agent)["totals"])
        env.step(None if over else rng.choice(legal(env)))
        by_rewards.update(env.rewards)
    n, shares = len(totals), (totals == totals.min()) / (totals == totals.min()).sum()
    expected = totals.sum() - n * totals if rules.get("reward") == "score" else n * shares - 1
    for returns in (by_last, by_rewards):
        assert [returns[agent] for agent in env.possible_agents] == pytest.approx(
            expected / (n - 1)
        )
        assert sum(returns.values()) == pytest.approx(0)


@both_encodings
def test_a_batch_plays_as_the_aec_env_across_games(game, rules):
    seeds = [5, 2**64 - 1]
    batch, envs = (
        cardrl.batch(game, seed=seeds, **rules),
        [started(game, s, **rules) for s in seeds],
    )
    step, finished = batch.reset(), 0
    while finished < 4:
        actions = batch.sample_actions()
        for i, env in enumerate(envs):
            assert env.agent_selection == f"player_{step.seat[i]}"
            for key, value in env.last()[0].items():
                np.testing.assert_array_equal(value, getattr(step, key)[i], strict=True)
        step = batch.step(actions)
        for i, env in enumerate(envs):
            env.step(actions[i])
            assert step.rewards[i].tolist() == pytest.approx(list(env.rewards.values()))
            assert step.terminated[i] == is_over(env)
            if is_over(env):
                finished += 1
                env.reset()


DIGEST = """
import hashlib, cardrl
batch, digest = cardrl.batch(game, 37, seed=1, num_threads=threads, copy=False), hashlib.sha256()
batch.reset()
for _ in range(400):
    for array in batch.step(batch.sample_actions()):
        digest.update(array)
print(digest.hexdigest())
"""


@games
@pytest.mark.slow
def test_a_seed_gives_the_same_games_in_any_process_and_threads(game, capsys):
    script = f"game, threads = {game!r}, 1{DIGEST}"
    other = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    for threads in (1, 2, 5):
        exec(DIGEST, {"game": game, "threads": threads})
        assert capsys.readouterr().out == other.stdout


@games
def test_deals_do_not_depend_on_earlier_play(game):
    def deals(play_seed):
        env, first_sights = started(game, 3, rounds=3), {}
        for number in range(2):
            for _ in positions(env, play_seed):
                view = env.table.view(None)
                first_sights.setdefault((number, view["round"]), view.get("grids") or view["hands"])
            env.reset()
        return first_sights

    assert deals(0) == deals(1)
    assert len({str(deal) for deal in deals(0).values()}) == 6


@games
def test_nearby_batch_seeds_share_no_game(game):
    seeds = [cardrl.batch(game, 500, seed=seed)._seeds.tolist() for seed in range(3)]
    assert len({seed for each in seeds for seed in each}) == 1500


@variants
def test_rules_survive_reset_and_a_set_up_does_not(game, rules):
    n = rules.get("num_players", 2)
    env = played(started(game, options={"totals": [7] * n}, **rules))
    env.reset()
    assert env.view("player_0")["totals"] == [0] * n
    env.reset(seed=4)
    assert env.rules.items() >= rules.items()
    assert played(env).view("player_0") == played(started(game, 4, **rules)).view("player_0")


@games
def test_what_was_returned_is_never_altered(game):
    kept = []
    for env in positions(started(game), limit=150):
        observation, *_, info = env.last()
        kept += [(value, value.copy()) for value in (*observation.values(), env.state(), info)]
    batch = cardrl.batch(game, 3, seed=0)
    step = batch.reset()
    for _ in range(50):
        kept += [(array, array.copy()) for array in step]
        step = batch.step(batch.sample_actions())
    assert all(np.array_equal(now, then) for now, then in kept)


def test_copy_false_reuses_the_arrays():
    batch = cardrl.batch("skyjo", 3, seed=0, copy=False)
    assert batch.reset().observation is batch.step(batch.sample_actions()).observation


def test_sampled_actions_are_uniform():
    batch = cardrl.batch("skyjo", 60_000, seed=0)
    batch.reset()
    counts = np.bincount(batch.sample_actions(), minlength=26)
    assert counts[:12].sum() == counts[24:].sum() == 0
    assert np.abs(counts[12:24] - 5000).max() < 4 * 5000**0.5


@variants
def test_the_layout_reads_the_observation_without_copying(game, rules):
    env = played(started(game, **rules), limit=90)
    observation, view = env.observe("player_1")["observation"], env.view("player_1")
    assert all(
        np.shares_memory(part, observation) for part in env.layout.split(observation).values()
    )
    assert (
        env.layout.read(observation, "players.total").tolist()
        == np.roll(view["totals"], -1).tolist()
    )
    assert env.layout.read(observation, "table.deck_size") == view["deck_size"]
    laps = env.layout.read(observation, "table.turns_left")
    assert laps * len(env.agents) == pytest.approx(view["turns_left"])


@pytest.mark.parametrize(("game", "n"), [("skyjo", 2), ("skyjo", 5), ("kaboo", 2), ("kaboo", 5)])
def test_no_seat_is_favoured(game, n):
    rules = {"rounds": 1, "num_players": n}
    batch, bot = cardrl.batch(game, 4000, seed=0, **rules), cardrl.load_agent("greedy", game)
    step, returns, playing = batch.reset(), np.zeros(n), np.ones(4000, bool)
    while playing.any():
        step = batch.step(bot.act(step.observation, step.action_mask))
        returns += step.rewards[playing].sum(axis=0)
        playing &= ~step.terminated
    shares = (returns * (n - 1) / 4000 + 1) / n
    assert np.abs(shares - 1 / n).max() < 3.5 * np.sqrt((1 - 1 / n) / n / 4000)
