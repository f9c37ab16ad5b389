"""Networks with `initial_state`: users' own, and the slot network's cell."""

import numpy as np
import pytest
import torch
from torch import nn

import cardrl
from cardrl.common.user_code import address_of
from cardrl_baselines import Algorithm, train
from tests.baselines.learners import (
    UPDATE,
    TinyGame,
    learn,
    sights,
    small,
    small_learner,
    solved_learner,
)
from tests.helpers import ROOT, started

GRU = f"{ROOT / 'examples/recurrent_network.py'}:Gru"
RULES = {"memory": "none", "snap_prompts": "all", "rounds": 2, "turn_limit": 3}


class Lstm(nn.Module):
    """Its state is a tuple, of which one part is learned and one counts the decisions."""

    def __init__(self, layout, num_actions):
        super().__init__()
        self.cell, self.out = nn.LSTMCell(layout.size, 8), nn.Linear(8, num_actions + 1)
        self.first = nn.Parameter(torch.randn(8))

    def initial_state(self, batch_size):
        counts = torch.zeros(batch_size, dtype=torch.int64)
        return self.first.expand(batch_size, -1), torch.zeros(batch_size, 8), counts

    def forward(self, observations, _masks, state):
        hidden, cell = self.cell(observations, state[:2])
        out = 5 * self.out(hidden) + torch.cos(state[2][:, None] * torch.arange(21))
        return out[:, 1:], out[:, 0], (hidden, cell, state[2] + 1)


class Small(nn.Module):
    def __init__(self, _layout, num_actions, remembers):
        super().__init__()
        self.sight, self.cell = nn.Embedding(16, 8), nn.GRUCell(8, 8)
        self.out, self.remembers = nn.Linear(8, num_actions + 1), remembers

    def initial_state(self, batch_size):
        return torch.zeros(batch_size, 8)

    def forward(self, observations, _masks, state):
        state = self.cell(
            self.sight(observations[:, 0].long().clamp(0, 15)), state * self.remembers
        )
        out = self.out(state)
        return out[:, 1:], out[:, 0], state


class Recall(TinyGame):
    """Each of two seats is shown a bit at its first decision, and is paid for it at its third."""

    def __init__(self):
        super().__init__(
            [0, 1] * 3, 2, lambda *moves: [moves[4 + s] == self.bits[s] for s in (0, 1)]
        )
        self.rng = np.random.default_rng(0)

    def now(self, rewards, over):
        step, time = super().now(rewards, over), len(self.moves)
        if time == 0:
            self.bits = self.rng.integers(2, size=(2, self.num_envs))
        if time < 2:
            step.observation[:, 0] = 8 + self.bits[time]
            step.action_mask[:, 1] = 0  # A forced decision, which must move the state on too.
        return step


@pytest.mark.parametrize("algorithm", ["ppo", "q"])
@pytest.mark.parametrize(("remembers", "right"), [(True, 2), (False, 1)])
def test_only_a_network_with_memory_recalls_a_bit(monkeypatch, algorithm, remembers, right):
    network = {"factory": address_of(Small), "arguments": {"remembers": remembers}}
    learner = solved_learner(
        monkeypatch, Recall(), algorithm, 25, network=network, learning_rate=0.05, horizon=7
    )
    network = learner.algorithm.network
    state = network.initial_state(2)
    for numbers in ([8, 9], [2, 2], [4, 4]):
        logits, _, state = network(*map(torch.from_numpy, sights(numbers, 2)), state)
    assert (logits[:, :2].argmax(1) == torch.tensor([0, 1])).sum() == right


@pytest.mark.parametrize(
    "network",
    [{"factory": GRU}, {"factory": address_of(Lstm)}, {"memory_width": 4}],
    ids=["gru", "lstm", "cell"],
)
def test_an_update_sees_what_the_rollout_saw_and_reaches_every_weight(network):
    learner = small_learner(rules=RULES, network=network, **{"ppo.learning_rate": 0.0})
    algorithm = learner.algorithm
    for _ in range(3):
        algorithm.rollouts.collect(algorithm.behaviour, 0.9)
        for batch in algorithm.rollouts.minibatches():
            logits, values = batch.through(algorithm.network)
            torch.testing.assert_close(batch.chosen(logits.log_softmax(-1)), batch.log_probs)
            torch.testing.assert_close(values, batch.values)
            (values.sum() + batch.chosen(logits).sum()).backward()
    assert all(weight.grad.any() for weight in algorithm.network.parameters())


@pytest.mark.parametrize("episode", ["round", "game"])
def test_a_saved_policy_keeps_a_state_for_each_seat_and_episode_as_a_plain_loop_does(episode):
    changes = {"rules": RULES, "reward.episode": episode, "evaluations": 1, "evaluation_games": 2}
    changes |= {"opponents": {"past": 1, "share": 0.5}}
    train(small(1, **changes), "run", network=Lstm)
    policy = train(small(2, **changes), "run", network=Lstm, resume=True)
    agent, env = cardrl.load_agent(policy, "kaboo", trust_code=True), started("kaboo", **RULES)
    network, states = agent.network, {}
    while not any(env.terminations.values()):
        seat = env.agent_selection
        key = seat, env.view(seat)["round"] * (episode == "round")
        seen = [torch.tensor(array)[None] for array in env.observe(seat).values()]
        logits, _, states[key] = network(*seen, states.get(key, network.initial_state(1)))
        best = logits.masked_fill(seen[1] == 0, -1e9).argmax()
        assert cardrl.choose(agent, env) == best
        env.step(int(best))
    assert len(states) == (4 if episode == "round" else 2)


def test_our_cell_plays_any_table_size():
    agent = small_learner(rules=RULES, network={"memory_width": 4}).policy().agent()
    for player in (agent, cardrl.load_agent(agent, "kaboo", temperature=1.0)):
        rules = {"num_players": 6, "rounds": 2, "turn_limit": 2}
        first, again = (cardrl.evaluate("kaboo", player, "expert", 6, **rules) for _ in "12")
        assert first == again


def test_past_opponents_keep_their_memories_apart_between_table_sizes():
    changes = {"rules": RULES, "network": {"memory_width": 2}, "table_sizes": [2, 2]}
    learn(learner := small_learner(opponents={"past": 1, "share": 1.0}, **changes))
    players = [env._learner._players[0] for env in learner.run._envs]
    one, other = ({*range(player._keys.first, player._keys.stop)} for player in players)
    assert one and other and not one & other
    assert players[0].agent._states._count > max(min(one), min(other))


class OnTransitions(Algorithm):
    def __init__(self, run):
        self.network, self.play = run.network(), run.self_play(4, transitions=True)

    def learn(self):
        return UPDATE


@pytest.mark.parametrize("algorithm", ["nfsp", address_of(OnTransitions)], ids=["nfsp", "own"])
def test_an_algorithm_that_passes_no_states_refuses(algorithm):
    config = small(1, **{"network.factory": GRU}).changed({"algorithm": algorithm, "ppo": None})
    with pytest.raises(cardrl.CardrlError, match="cannot train a recurrent network"):
        train(config, "run")
