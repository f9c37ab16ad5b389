"""The slot network with its memory and critic, the rewards, and the trainer's options."""

import copy

import numpy as np
import pytest
import torch

import cardrl
from cardrl_baselines import Run, SlotNetwork, load_config
from cardrl_baselines.rollouts.envs import WIN_SCALE
from cardrl_baselines.runs.ranks import Ranks
from tests.baselines.learners import learn, same_weights, small_learner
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


def expert_steps(game, **changes):
    config = load_config(game, {"rules.num_players": 3} | changes)
    env = Run(config, Ranks("cpu")).self_play(8)
    step, bot = env.reset(), cardrl.load_agent("expert", game)
    while True:
        yield env, (step := env.step(bot.act(step.observation, step.action_mask)))


def test_winning_rewards_add_up_to_each_games_result():
    returns, games = np.zeros(3), 0
    for _, step in expert_steps("kaboo", **{"reward.winning": 1.0}):
        returns += step.rewards[0]
        if step.terminated[0]:
            assert sorted(returns / WIN_SCALE + 1 / 3) == pytest.approx([0, 0, 1], abs=1e-6)
            returns[:], games = 0, games + 1
        if games == 2:
            break


@pytest.mark.filterwarnings("ignore:.*snap_prompts")
def test_a_policy_trained_on_known_prompts_never_guesses_a_snap():
    def habits(prompts):
        learner = small_learner(rules={"snap_prompts": prompts})
        learner.algorithm.network.table_scores.bias.data -= 10  # It would rather point than pass.
        return cardrl.evaluate("kaboo", learner.policy().agent(), "greedy", 20).habits

    assert habits("all")["wrong_snaps"] > 0
    assert habits("known")["wrong_snaps"] == 0 < habits("known")["snaps"]


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_the_points_for_a_critic_are_the_true_ones(game):
    steps = expert_steps(game)
    env, step = [next(steps) for _ in range(40)][-1]
    points = {"JOKER": -1, "KR": 0, "A": 1, "J": 11, "Q": 12, "KB": 13, None: 0, "cleared": 0}
    for row, (seat, seen) in enumerate(zip(step.seat, env.true_points(), strict=True)):
        hands = env.tables.view(row, None, "tracked")["grids" if game == "skyjo" else "hands"]
        hands = [[int(points.get(card, card)) for card in hand] for hand in hands]
        assert seen.tolist() == hands[seat:] + hands[:seat]


def test_hidden_points_reach_the_value_and_never_the_logits():
    learner = small_learner(network={"critic_width": 4})
    learn(learner)
    rows, points = torch.from_numpy(decisions("kaboo", 0, 4)[0]), torch.zeros(4, 2, 8)
    true, false = (learner.algorithm.network(rows, points=given) for given in (points, points + 5))
    assert torch.equal(true.logits, false.logits) and not torch.equal(true.values, false.values)


def test_past_opponents_are_earlier_copies_of_the_learner():
    learner, history = small_learner(opponents={"past": 2, "share": 1.0}), []
    for _ in range(4):
        history.append(copy.deepcopy(learner.algorithm.network))
        learn(learner)
    playing = [player.agent.network for player in next(iter(learner.run._envs))._learner._players]
    assert len(playing) == 2 and all(map(same_weights, playing, history[2:]))
    assert not same_weights(*history[2:])


def test_a_magnet_holds_the_policy_near_it_and_is_resumed():
    def distance(learner):
        rows, masks = map(torch.from_numpy, decisions("kaboo"))
        before = learner.algorithm.network(rows, masks).logits.softmax(-1)
        for _ in range(8):
            learn(learner)
        return (learner.algorithm.network(rows, masks).logits.softmax(-1) - before).abs().mean()

    held = {"ppo.magnet": 20.0, "ppo.magnet_rate": 0.01}
    learner = small_learner(**held)
    assert distance(learner) < distance(small_learner()) / 3
    resumed = small_learner(checkpoint=learner.checkpoint(), **held).algorithm
    assert same_weights(resumed.magnet, learner.algorithm.magnet)
    assert not same_weights(resumed.magnet, resumed.network)


def test_bfloat16_rounds_the_arithmetic_and_keeps_the_weights_whole():
    short, full = (small_learner(precision=name) for name in ("bfloat16", "float32"))
    assert learn(short)["entropy"] == pytest.approx(learn(full)["entropy"], rel=0.2)
    assert not same_weights(short.algorithm.network, full.algorithm.network)
    assert {weight.dtype for weight in short.algorithm.network.parameters()} == {torch.float32}


class TorchOpponent:
    def act(self, _observations, masks):
        scores = torch.tensor(masks).float() @ torch.eye(masks.shape[1])
        return scores.numpy().argmax(axis=1)  # NumPy has no bfloat16.


def test_opponents_play_outside_the_learners_bfloat16():
    opponents = {"agents": [f"{__name__}:TorchOpponent"], "share": 1.0}
    assert learn(small_learner(precision="bfloat16", opponents=opponents))["entropy"] > 0


def test_skipping_empty_slots_changes_no_output_or_gradient():
    rows = torch.from_numpy(decisions("kaboo", 30, 4, snapping=False, num_players=3)[0])
    network, results = SlotNetwork("kaboo"), []
    network.slot.bias.data.normal_()
    assert (
        network._slots_used(
            network.reader(rows, cardrl.env("kaboo", num_players=3).layout)["slots"]
        )
        == 5
    )
    for network._has_empty_slots in (True, False):
        logits, values = network(rows)
        loss = logits.square().mean() + values.mean()
        results.append((logits, values, torch.autograd.grad(loss, list(network.parameters()))))
    torch.testing.assert_close(*results)
