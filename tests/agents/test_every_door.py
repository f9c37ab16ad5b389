"""Each kind of agent plays the same through every door as in a plain env loop.

The plain loops call the networks and the models directly, with none of cardrl's agent code.
"""

import copy
import dataclasses
import itertools
import runpy
from collections import defaultdict
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import cardrl
from cardrl.core.tables import Tables
from cardrl.evaluation.match import Match
from cardrl_baselines import load_config, train
from cardrl_baselines.sb3 import SeatVecEnv
from tests.helpers import KABOO_PASS, ROOT, decisions, is_over, started

pytestmark = pytest.mark.slow
RULES = {"rounds": 4, "turn_limit": 3}
MLP, GRU = f"{ROOT}/examples/own_network.py:Mlp", f"{ROOT}/examples/recurrent_network.py:Gru"
REMEMBERER = f"{ROOT}/examples/memory_agent.py:Rememberer"
HELD = {}
"""Objects that a config can name as `tests.agents.test_every_door:held`."""


def held():
    return HELD["agent"]


def made_by(address, *arguments):
    file, _, name = address.rpartition(":")
    return runpy.run_path(file)[name](*arguments)


def config(name="kaboo", algorithm="ppo", **changes):
    small = {f"{algorithm}.tables": 4, f"{algorithm}.minibatch": 64, "steps": 1, "evaluations": 0}
    rules = {f"rules.{key}": value for key, value in RULES.items()}
    return load_config(name, small | rules | {"trust_code": True} | changes)


def known_snaps_only(env, seen):
    mask = seen["action_mask"].copy()
    if env.view(env.agent_selection)["phase"] == "snap":
        mask[KABOO_PASS + 1 :] &= (
            env.layout.read(seen["observation"], "slots.matches_top").ravel() > 0
        )
    return mask


class Kind:
    """An agent, and `odds(env, kept)`: its probabilities in a plain loop, with a dict a seat."""

    def __init__(self, spec, odds, memory="tracked", sampled=False, config=None):
        self.spec, self.odds, self.memory = spec, odds, memory
        self.sampled, self.config = sampled, config

    def decisions(self, games):
        """`games` has replays, each with the seat that the agent held."""
        odds, played = [], []
        for replay, seat in games:
            kept = {}
            for env, action in zip(replay.steps(memory=self.memory), replay.actions, strict=False):
                if env.agent_selection == f"player_{seat}":
                    odds.append(self.odds(env, kept))
                    played.append(odds[-1][action])
        return np.array(odds), np.array(played)

    def plays(self, replay, seat):
        odds, played = self.decisions([(replay, seat)])
        return played == pytest.approx(odds.max(axis=1), abs=1e-5)

    def check(self, games):
        odds, played = self.decisions(games)
        assert len(played) > 40 and played.min() > 0
        if self.sampled:
            mean, square = (odds**2).sum(1), (odds**3).sum(1)
            assert abs((played - mean).sum()) < 4 * (square - mean**2).sum() ** 0.5
            assert (played < odds.max(axis=1) - 1e-5).mean() > 0.1
        else:
            assert played == pytest.approx(odds.max(axis=1), abs=1e-5)


def trained(folder, settings, memory="tracked", **kind):
    policy, env = train(settings, folder), cardrl.env("kaboo", memory=memory)
    network = made_by(settings.network.factory, env.layout, 20)
    network.load_state_dict(load_file(policy))

    @torch.no_grad()
    def odds(env, kept):
        seen, number = env.last()[0], env.view(env.agent_selection)["round"]
        mask = seen["action_mask"] if memory == "none" else known_snaps_only(env, seen)
        arguments = [torch.tensor(seen["observation"][None]), torch.tensor(mask[None])]
        if memory == "none":
            state = kept.get(number, network.initial_state(1))
            logits, _, kept[number] = network(*arguments, state)
        else:
            logits, _ = network(*arguments)
        return logits[0].masked_fill(arguments[1][0] == 0, -torch.inf).softmax(0).numpy()

    return Kind(str(folder), odds, memory, config=settings, **kind)


def remembering():
    agent = made_by(REMEMBERER)

    def odds(env, kept):
        agent.notice(view := env.view(env.agent_selection), kept)
        return np.eye(20)[agent.move(view, kept)]

    return Kind(REMEMBERER, odds, "none")


def sb3_model(normalising, **options):
    tables = SeatVecEnv("kaboo", 4, **RULES | options)
    tables = VecNormalize(tables) if normalising else tables
    return MaskablePPO("MlpPolicy", tables, n_steps=16, n_epochs=1, seed=0).learn(64), tables


def sb3(normalising):
    model, tables = sb3_model(normalising, snap_prompts="known")

    def odds(env, _kept):
        seen = env.last()[0]
        row = tables.normalize_obs(seen["observation"]) if normalising else seen["observation"]
        action, _ = model.predict(row, action_masks=known_snaps_only(env, seen), deterministic=True)
        return np.eye(20)[action]

    return Kind(model, odds)


def tempered(kind):
    def odds(env, kept):
        powers = kind.odds(env, kept) ** 2
        return powers / powers.sum()

    return Kind(f"{kind.spec}@0.5", odds, sampled=True)


class Pooled(Kind):
    """Each seat of each game is played throughout as one of the members would play it."""

    def __init__(self, *members):
        super().__init__(cardrl.Pool([member.spec for member in members]), None)
        self.members = members

    def check(self, games):
        drawn = []
        for replay, seat in games:
            (index,) = [i for i, member in enumerate(self.members) if member.plays(replay, seat)]
            drawn.append(index)
        assert set(drawn) == set(range(len(self.members)))


def pooled(folder):
    return Pooled(trained(folder, config(**{"network.factory": MLP})), remembering())


KINDS = {
    "stateless": lambda at: trained(at, config(**{"network.factory": MLP})),
    "recurrent": lambda at: trained(
        at, config("kaboo-recurrent", **{"network.factory": GRU, "network.memory_width": 0}), "none"
    ),
    "sampled": lambda at: trained(
        at, config("kaboo-nfsp", "nfsp", **{"network.factory": MLP}), sampled=True
    ),
    "stored temperature": lambda at: trained(
        at, config(**{"network.factory": MLP, "policy_temperature": 1}), sampled=True
    ),
    "named temperature": lambda at: tempered(trained(at, config(**{"network.factory": MLP}))),
    "pool": pooled,
    "remembering": lambda _: remembering(),
    "sb3": lambda _: sb3(normalising=False),
    "sb3 normalising": lambda _: sb3(normalising=True),
}


@pytest.fixture(scope="module", params=KINDS)
def kind(request, tmp_path_factory):
    return KINDS[request.param](tmp_path_factory.mktemp("kind") / "run")


@pytest.fixture
def last_match(monkeypatch):
    """Gives the games of the latest match, with the seats of its first player or of its second."""
    play, folders = Match.play, []

    def saving(self, chunk, bar):
        if chunk.number == 0:
            folders.append(Path(f"match-{len(folders)}"))
        return play(dataclasses.replace(self, folder=folders[-1]), chunk, bar)

    monkeypatch.setattr(Match, "play", saving)
    return lambda player=0: [
        (cardrl.load_replay(path), int(path.stem[-1]) ^ player) for path in folders[-1].iterdir()
    ]


def test_in_a_match(kind, last_match, monkeypatch):
    monkeypatch.setattr("cardrl.evaluation.match.TABLES_AT_ONCE", 3)
    cardrl.evaluate("kaboo", kind.spec, "greedy", 8, trust_code=True, **RULES)
    kind.check(last_match())


def test_in_a_tournament(kind, last_match):
    cardrl.tournament("kaboo", ["random", "greedy", kind.spec], 8, trust_code=True, **RULES)
    kind.check(last_match(1))


def test_on_a_learning_curve(kind, last_match):
    """A policy is the one that is measured, and any other agent is its opponent."""
    HELD["agent"], changes = kind.spec, {"evaluations": 1, "evaluation_games": 8}
    if kind.config is None:
        opponent = kind.spec if isinstance(kind.spec, str) else f"{__name__}:held"
        changes |= {"evaluation_opponents": [opponent], "rules.snap_prompts": "all"}
        train(config(**changes), "run")
    else:
        train(kind.config.changed(changes), "run")
    kind.check(last_match(kind.config is None))


@pytest.mark.parametrize("loaded", [False, True])
def test_asked_in_turn_at_four_envs(kind, loaded):
    agent = cardrl.load_agent(kind.spec, "kaboo", trust_code=True) if loaded else kind.spec
    envs = [started("kaboo", seed, **RULES) for seed in range(4)]
    while playing := [env for env in envs if not is_over(env)]:
        for env in playing:
            env.step(cardrl.choose(agent, env, trust_code=True))
    kind.check(itertools.product([cardrl.Replay(**vars(e.table.record())) for e in envs], (0, 1)))


def test_in_an_opponents_seat(kind, monkeypatch):
    move, moves, over = Tables.move, defaultdict(list), np.zeros(8, bool)

    def noting(self, rows, actions):
        for row, action in zip(rows[~over[rows]].tolist(), actions[~over[rows]], strict=True):
            moves[row].append(action)
        return move(self, rows, actions)

    monkeypatch.setattr(Tables, "move", noting)
    options = {"opponents": kind.spec, "seat": 0, "trust_code": True, **RULES}
    envs, games = gymnasium.make_vec("cardrl/Kaboo-v0", 8, **options), []
    rows, info = envs.reset(seed=list(range(8)))
    while not over.all():
        actions = cardrl.load_agent("greedy", "kaboo").act(rows, info["action_mask"])
        rows, _, ended, _, info = envs.step(actions)
        over |= ended
    for seed, actions in moves.items():
        env = started("kaboo", seed, **RULES)
        list(map(env.step, actions))
        games.append((cardrl.Replay(**vars(env.table.record())), 1))
    kind.check(games)


@pytest.mark.parametrize("kind", ["recurrent"], indirect=True)
def test_a_recurrent_policy_is_shown_the_decisions_that_it_missed(kind):
    """It is asked only now and then, twice, and at copies of the env. The loop needs its state."""
    agent, forgetful = cardrl.load_agent(kind.spec, "kaboo", trust_code=True), 0
    for seed in range(4):
        env, kept = started("kaboo", seed, memory="none", **RULES), defaultdict(dict)
        for move in itertools.takewhile(lambda _, env=env: not is_over(env), itertools.count()):
            odds = kind.odds(env, kept[env.agent_selection])
            forgetful += odds.argmax() != kind.odds(env, {}).argmax()
            for each in (env, env, env.clone()) if move % 3 == 0 else ():
                assert odds[cardrl.choose(agent, each)] == pytest.approx(odds.max(), abs=1e-5)
            env.step(cardrl.choose("greedy", env))
    assert forgetful > 5


def test_a_sampled_agent_keeps_its_own_memory():
    class Counter:
        decisions = 0

        def decide(self, seats):
            self.decisions += 1

        def probabilities(self, _rows, masks):
            return np.eye(26)[[self.decisions + 11]] * masks

    env = started("skyjo")
    agent = cardrl.load_agent(Counter(), "skyjo", temperature=1.0)
    assert [env.step(action := cardrl.choose(agent, env)) or action for _ in range(3)] == [
        12,
        13,
        14,
    ]


def test_an_sb3_file_is_refused_if_it_needs_statistics_and_lacks_them():
    model, tables = sb3_model(normalising=True, encoding="cards")
    assert (model.rollout_buffer.observations % 1).any()
    model.save("model")
    with pytest.raises(cardrl.CardrlError, match=r"VecNormalize\.load"):
        cardrl.load_agent("model.zip", "kaboo", trust_code=True)
    seen = decisions("kaboo", tables=2, encoding="cards")
    with_them = cardrl.load_agent(MaskablePPO.load("model", env=tables), "kaboo")
    assert np.array_equal(with_them.act(*seen), cardrl.load_agent(model, "kaboo").act(*seen))

    rewards_only = VecNormalize(SeatVecEnv("kaboo", 2, snap_prompts="known"), norm_obs=False)
    MaskablePPO("MlpPolicy", rewards_only, n_steps=32, n_epochs=1).learn(1).save("rewards")
    assert cardrl.load_agent("rewards.zip", "kaboo", trust_code=True).snap_prompts == "known"

    cut = VecNormalize(DummyVecEnv([lambda: gymnasium.make("cardrl/Kaboo-v0", encoding="cards")]))
    with pytest.raises(cardrl.CardrlError, match="cut to int8"):
        cardrl.load_agent(MaskablePPO("MlpPolicy", cut), "kaboo")


def test_sampling_leaves_an_sb3_models_batch_norm_alone():
    settings = {"net_arch": [8], "activation_fn": lambda: torch.nn.BatchNorm1d(8)}
    model = MaskablePPO("MlpPolicy", SeatVecEnv("skyjo", 2), policy_kwargs=settings)
    before = copy.deepcopy(model.policy.train().state_dict())
    cardrl.load_agent(model, "skyjo", temperature=1.0).act(*decisions("skyjo", 3, 4))
    assert all(torch.equal(before[key], now) for key, now in model.policy.state_dict().items())
