"""`cardrl.SelfPlay`, against the batch and the AEC env."""

import numpy as np
import pytest

import cardrl
from tests.helpers import VARIANTS, Counting, is_over, started


def random_steps(play, count):
    """Each step, with the actions that led to it."""
    bot, step = cardrl.load_agent("random", "skyjo"), play.reset()
    yield None, step
    for _ in range(count):
        actions = bot.act(None, step.action_mask)
        yield actions, (step := play.step(actions))


@pytest.mark.parametrize(("game", "rules"), VARIANTS)
def test_without_opponents_it_plays_as_the_batch_does(game, rules):
    batch, games = cardrl.batch(game, 4, seed=3, **rules), 0
    for actions, step in random_steps(cardrl.SelfPlay(game, 4, seed=3, **rules), 800):
        expected = batch.reset() if actions is None else batch.step(actions)
        assert all(np.array_equal(getattr(step, k), v) for k, v in expected._asdict().items())
        assert step.transitions is None and (step.round_over >= step.terminated).all()
        games += step.terminated.sum()
    assert games > 0


def aec_transitions(env, seats, actions):
    """The first game as PettingZoo gives it, with `expert` in all seats but `seats`."""
    rows, waiting, actions = [], {}, iter(actions)
    for agent in env.agent_iter():
        seen, reward, over, _, _ = env.last()
        seat = int(agent[-1])
        if seat in waiting:
            mask = [1] * len(seen["action_mask"]) if over else seen["action_mask"].tolist()
            after = round(reward, 3), seen["observation"].tolist(), mask, over
            rows.append((seat, *waiting.pop(seat), *after))
        if over:
            env.step(None)
        elif seat in seats:
            env.step(action := next(actions))
            waiting[seat] = seen["observation"].tolist(), seen["action_mask"].tolist(), action
        else:
            env.step(cardrl.choose("expert", env))
    return sorted(rows)


@pytest.mark.parametrize("opponents", [None, "expert"])
@pytest.mark.parametrize("game", cardrl.GAMES)
def test_transitions_join_each_seats_decisions_as_the_aec_env_does(game, opponents):
    rules = {"num_players": 3, "rounds": 3, "reward": "score"}
    play = cardrl.SelfPlay(game, seed=[4, 5], opponents=opponents, transitions=True, **rules)
    rows, played, seats, rounds, paid = [], [], set(), 0, np.zeros(3)
    for actions, step in random_steps(play, 2000):
        played += [] if actions is None else [int(actions[1])]
        for _, seat, *rest in (row for row in zip(*step.transitions, strict=True) if row[0] == 1):
            seen, mask, action, reward, *after = (each.tolist() for each in rest)
            rows.append((seat, seen, mask, action, round(reward, 3), *after))
        rounds, paid = rounds + step.round_over[1], paid + step.rewards[1]
        if step.terminated[1]:
            break
        seats.add(step.seat[1])
    env = started(game, 5, **rules)
    assert sorted(rows) == aec_transitions(env, seats, played) and is_over(env)
    assert (rounds, len(seats)) == (3, 1 if opponents else 3)
    totals = np.array(env.view("player_0")["totals"])
    assert paid == pytest.approx((totals.sum() - 3 * totals) / 2)


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_the_state_is_the_aec_envs(game):
    play, env = cardrl.SelfPlay(game, seed=[1, 2]), started(game, 2)
    for actions, _ in random_steps(play, 15):
        if actions is not None:
            env.step(actions[1])
        assert np.array_equal(play.state()[1], env.state())


def test_opponents_hold_their_share_of_the_games_until_they_are_changed():
    play = cardrl.SelfPlay("skyjo", 2000, seed=0, opponents=Counting(), opponent_share=0.3)
    seats = np.array([step.seat for _, step in random_steps(play, 3)])
    assert (seats == seats[0]).all(axis=0).mean() == pytest.approx(0.3, abs=0.04)
    play.set_opponents(None)
    assert [set(step.seat) for _, step in random_steps(play, 2)] == [{0}, {0}, {1}]


def test_an_illegal_action_loses_nothing():
    one, other = (cardrl.SelfPlay("kaboo", 3, seed=0, transitions=True) for _ in range(2))
    step, _ = one.reset(), other.reset()
    for _ in range(12):
        with pytest.raises(cardrl.IllegalActionError, match="table 2"):
            one.step([*step.action_mask.argmax(axis=1)[:2], step.action_mask[2].argmin()])
        step, same = (each.step(step.action_mask.argmax(axis=1)) for each in (one, other))
        assert all(map(np.array_equal, step.transitions, same.transitions))


def test_returned_arrays_are_the_callers_to_change():
    play = cardrl.SelfPlay("skyjo", 1, seed=0, transitions=True)
    step = play.reset()
    seen, step.observation[:], step.seat[:] = step.observation.copy(), 7, 1
    assert np.array_equal(play.step([12]).transitions.observation, seen)


def test_it_must_be_reset_first_and_after_an_opponents_crash():
    class Crashing:
        def act(self, _observations, _masks):
            raise RuntimeError

    play = cardrl.SelfPlay("skyjo", 8, seed=0, opponents=Crashing())
    with pytest.raises(cardrl.CardrlError, match="reset"):
        play.step([12] * 8)
    with pytest.raises(cardrl.AgentError):
        play.reset()
    with pytest.raises(cardrl.CardrlError, match="reset"):
        play.step([12] * 8)
