"""The network, credit assignment and PPO, on tasks with known answers."""

import copy

import numpy as np
import pytest
import torch

import cardrl
from cardrl_baselines import SlotNetwork, load_config
from cardrl_baselines.config import NetworkSettings, PpoSettings
from cardrl_baselines.learner import Learner
from cardrl_baselines.policy import as_agent
from cardrl_baselines.ppo import Ppo
from cardrl_baselines.ranks import Ranks
from cardrl_baselines.rollout import Collector, advantages
from cardrl_baselines.self_play import WIN_SCALE, SelfPlay
from tests.helpers import EVERY_TABLE, decisions


@pytest.mark.parametrize(("game", "n"), EVERY_TABLE)
def test_one_network_plays_every_table_size(game, n):
    rows, masks = map(torch.from_numpy, decisions(game, steps=20, tables=4, num_players=n))
    logits, values = SlotNetwork(game)(rows, masks)
    assert torch.equal(logits.softmax(-1) > 0, masks > 0) and values.shape == (len(rows),)


@pytest.mark.parametrize(("game", "seat", "firsts"), [("skyjo", 0, [0, 12]), ("kaboo", 2, [20])])
def test_a_slots_score_moves_with_the_slot(game, seat, firsts):
    rows = torch.from_numpy(decisions(game, tables=2, num_players=3)[0])
    swapped, network = rows.clone(), SlotNetwork(game)
    slots = cardrl.env(game, num_players=3).layout.split(swapped)["slots"]
    slots[:, seat, [0, 5]] = slots[:, seat, [5, 0]]
    expected = network(rows).logits.detach()
    for first in firsts:
        expected[:, [first, first + 5]] = expected[:, [first + 5, first]]
    torch.testing.assert_close(network(swapped).logits, expected)


def test_each_seat_is_credited_along_its_own_decisions():
    seats = np.array([[0], [1], [2], [0], [1], [0], [0]])
    values = np.array([[1], [2], [3], [4], [5], [6], [8]], np.float32)
    rewards, ended = np.zeros((7, 1, 3)), np.zeros((7, 1), bool)
    rewards[1], rewards[3], ended[3] = [10, 0, 0], [100, 200, 300], True
    gains, usable = advantages(seats, values, rewards, ended, gae_lambda=0.5)
    assert gains[:, 0].tolist() == [10 + 4 - 1 + 0.5 * 96, 198, 297, 96, 0, 2, 0]
    assert usable[:, 0].tolist() == [True] * 4 + [False, True, False]


class Relay:
    """Three seats choose in turn, and all are paid after the last. Action `seat` earns a seat 1,
    and action 3 would earn the next seat 5: wrong credit would make a seat choose that."""

    num_players = 3

    def __init__(self):
        self.rows = decisions("kaboo", steps=30, tables=1)[0][[0, 9, 30]]
        self.seat, self.owed = 0, np.zeros((32, 3))

    def observe(self):
        masks = np.tile(np.arange(20) < 4, (32, 1)).astype(np.int8)
        return np.full(32, self.seat), np.tile(self.rows[self.seat], (32, 1)), masks

    def step(self, actions):
        self.owed[:, self.seat] += actions == self.seat
        self.seat = (self.seat + 1) % 3
        self.owed[:, self.seat] += 5 * (actions == 3)
        paid = self.owed * (self.seat == 0)
        self.owed -= paid
        return paid, np.full(32, self.seat == 0)


def test_ppo_finds_each_seats_own_best_action():
    torch.manual_seed(0)
    network, generator, relay = SlotNetwork("kaboo"), torch.Generator().manual_seed(0), Relay()
    ppo = Ppo(network, PpoSettings(minibatch=96, learning_rate=3e-3), generator)
    collector = Collector(relay, network, generator)
    for update in range(40):
        ppo.update([collector.collect(12, 0.9)], update / 40)
    assert network(torch.from_numpy(relay.rows)).logits[:, :4].argmax(1).tolist() == [0, 1, 2]


def test_winning_rewards_add_up_to_the_games_result():
    config = load_config("kaboo", {"ppo.tables": 1, "reward.winning": 1.0, "rules.num_players": 3})
    arena, bot = SelfPlay(config, config.tables()[0], 0), cardrl.load_agent("expert", "kaboo")
    returns = np.zeros(3)
    while not arena.counts:
        returns += arena.step(bot.act(*arena.observe()[1:]))[0][0]
    assert sorted(returns / WIN_SCALE + 1 / 3) == pytest.approx([0, 0, 1])


def test_a_recurrent_update_sees_what_the_rollout_saw():
    changes = {"rules": {"memory": "none"}, "network.memory_width": 4, "ppo.learning_rate": 0.0}
    learner = Learner(
        load_config("kaboo", changes | {"ppo.tables": 8, "ppo.minibatch": 64}), Ranks("cpu")
    )
    with torch.no_grad():
        learner.network.slot_scores.weight *= 30
    for _ in range(3):
        assert learner.learn()["approx_kl"] == pytest.approx(0, abs=1e-6)
    assert learner.network.recall.write_slot.weight.grad.any()


def test_a_recurrent_agent_plays_any_game_with_its_own_memory():
    network = SlotNetwork("kaboo", "none", NetworkSettings(memory_width=4))
    agent = as_agent(network, {"memory": "none"})
    first, again = (cardrl.evaluate("kaboo", agent, "expert", 6, num_players=3) for _ in range(2))
    assert first == again


def test_a_policy_trained_on_known_prompts_never_guesses_a_snap():
    torch.manual_seed(0)
    network = SlotNetwork("kaboo")
    network.table_scores.bias.data -= 10  # It would rather point at a card than pass.
    known, unrestricted = (as_agent(network, {"snap_prompts": p}) for p in ("known", "all"))
    assert cardrl.evaluate("kaboo", unrestricted, "greedy", 20).habits["wrong_snaps"] > 0
    habits = cardrl.evaluate("kaboo", known, "greedy", 20).habits
    assert habits["wrong_snaps"] == 0 < habits["snaps"]


def small_learner(game="kaboo", checkpoint=b"", **changes):
    small = {"steps": 20 * 8 * 32, "ppo": {"tables": 8, "minibatch": 64}}
    return Learner(load_config(game, small | changes), Ranks("cpu"), checkpoint)


def same_weights(one, other):
    return all(map(torch.equal, one.parameters(), other.parameters()))


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_the_points_for_a_critic_are_the_true_ones(game):
    config = load_config(game, {"ppo.tables": 8, "rules.num_players": 3})
    arena, bot = SelfPlay(config, config.tables()[0], 0), cardrl.load_agent("expert", game)
    for _ in range(40):
        arena.step(bot.act(*arena.observe()[1:]))
    points = {"JOKER": -1, "KR": 0, "A": 1, "J": 11, "Q": 12, "KB": 13, None: 0}
    for row, (seat, seen) in enumerate(zip(arena.observe()[0], arena.points(), strict=True)):
        hands = arena.tables.view(row, None, "tracked")["grids" if game == "skyjo" else "hands"]
        hands = [[int(points.get(card, card)) for card in hand] for hand in hands]
        assert seen.tolist() == hands[seat:] + hands[:seat]


def test_hidden_points_reach_the_value_and_never_the_logits():
    learner = small_learner(network={"critic_width": 4})
    learner.learn()
    rows = torch.from_numpy(learner.arenas[0].observe()[1])
    points = torch.from_numpy(learner.arenas[0].points()).float()
    true, false = (learner.network(rows, points=given) for given in (points, points + 5))
    assert torch.equal(true.logits, false.logits) and not torch.equal(true.values, false.values)


def test_past_opponents_are_earlier_copies_of_the_learner():
    learner = small_learner(opponents={"past": 2, "share": 1.0})
    history = []
    for _ in range(4):
        history.append(copy.deepcopy(learner.network))
        learner.learn()
    assert all(map(same_weights, (agent.network for agent in learner.past), history[2:]))
    assert not same_weights(*history[2:])


def test_a_magnet_holds_the_policy_near_it_and_is_resumed():
    def distance(learner):
        rows, masks = map(torch.from_numpy, decisions("kaboo"))
        before = learner.network(rows, masks).logits.softmax(-1)
        for _ in range(8):
            learner.learn()
        return (learner.network(rows, masks).logits.softmax(-1) - before).abs().mean()

    held = {"ppo.magnet": 20.0, "ppo.magnet_rate": 0.01}
    learner = small_learner(**held)
    assert distance(learner) < distance(small_learner()) / 3
    resumed = small_learner(checkpoint=learner.checkpoint(), **held)
    assert same_weights(resumed.ppo.magnet, learner.ppo.magnet)
    assert not same_weights(resumed.ppo.magnet, resumed.network)


def test_bfloat16_rounds_the_arithmetic_and_keeps_the_weights_whole():
    short, full = (small_learner(precision=name) for name in ("bfloat16", "float32"))
    assert short.learn()["entropy"] == pytest.approx(full.learn()["entropy"], rel=0.2)
    assert not same_weights(short.network, full.network)
    assert {weight.dtype for weight in short.network.parameters()} == {torch.float32}
