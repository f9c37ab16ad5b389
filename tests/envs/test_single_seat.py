import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import cardrl
from tests.helpers import Counting, is_over, started

ids = pytest.mark.parametrize("env_id", ["cardrl/Skyjo-v0", "cardrl/Kaboo-v0"])


def finish(env, seed=None):
    _, info = env.reset(seed=seed)
    over = False
    while not over:
        *_, over, _, info = env.step(info["action_mask"].argmax())


@pytest.mark.filterwarnings("ignore:an illegal action")
@pytest.mark.parametrize("opponents", ["random", cardrl.Pool(["greedy", "expert", "random"])])
@ids
def test_gymnasium_accepts_the_env(env_id, opponents):
    check_env(gymnasium.make(env_id, num_players=3, opponents=opponents).unwrapped)


@pytest.mark.parametrize("reward", ["win", "score"])
@pytest.mark.parametrize("game", cardrl.GAMES)
def test_the_learner_gets_its_seat_of_the_aec_game_with_every_reward(game, reward):
    rules = {"num_players": 3, "rounds": 3, "reward": reward}
    env = gymnasium.make(
        f"cardrl/{game.capitalize()}-v0", seat=1, opponents=["expert", "greedy"], **rules
    )
    table, bots = started(game, 8, **rules), {"player_2": "expert", "player_0": "greedy"}
    observation, info = env.reset(seed=8)
    rng, paid, over = np.random.default_rng(0), 0, False
    while True:
        while not is_over(table) and table.agent_selection != "player_1":
            table.step(cardrl.choose(bots[table.agent_selection], table))
        assert np.array_equal(observation, table.observe("player_1")["observation"])
        assert np.array_equal(info["action_mask"], env.action_masks())
        assert env.view() == table.view("player_1")
        assert paid == pytest.approx(table._cumulative_rewards["player_1"]) and over == is_over(
            table
        )
        if over:
            break
        table.step(action := rng.choice(np.flatnonzero(info["action_mask"])))
        observation, paid, over, _, info = env.step(action)
    with pytest.raises(cardrl.CardrlError, match="reset"):
        env.step(0)


def test_seats_and_pool_members_are_drawn():
    rare, common = Counting(), Counting()
    pool = cardrl.Pool([rare, common], weights=[1, 4])
    envs = gymnasium.make_vec("cardrl/Skyjo-v0", 2000, num_players=4, opponents=pool)
    seats = envs.reset(seed=0)[1]["seat"]
    assert np.bincount(seats) / 2000 == pytest.approx([0.25] * 4, abs=0.04)
    assert rare.decisions / (rare.decisions + common.decisions) == pytest.approx(0.2, abs=0.03)


def test_new_opponents_wait_for_the_next_game():
    env = gymnasium.make("cardrl/Kaboo-v0", rounds=1, turn_limit=3)
    _, info = env.reset(seed=0)
    env.set_opponents(newcomer := Counting())
    for _ in range(4):
        *_, info = env.step(info["action_mask"].argmax())
    assert newcomer.decisions == 0
    finish(env)
    assert newcomer.decisions > 0


def test_illegal_actions_are_substituted_or_refused():
    env, strict = (gymnasium.make("cardrl/Skyjo-v0", illegal=m) for m in ("substitute", "raise"))
    env.reset(seed=0), strict.reset(seed=0)
    with pytest.warns(UserWarning, match="replaced"):
        assert env.step(24)[4]["illegal"]
    for each, action in ((strict, 24), (env, 26), (env, 1.5)):
        with pytest.raises(cardrl.IllegalActionError):
            each.step(action)


def test_a_list_of_opponents_must_fill_the_table():
    with pytest.raises(cardrl.CardrlError, match="Pool"):
        gymnasium.make("cardrl/Skyjo-v0", opponents=["greedy", "expert"])
