"""The returns and each algorithm, on tasks with known answers."""

import ast
from pathlib import Path

import numpy as np
import pytest

import cardrl
import cardrl_baselines
from cardrl.agents.policy_files import SavedPolicy
from cardrl.envs.returns import LambdaReturns
from cardrl_baselines import load_config, train
from cardrl_baselines.algorithms import ALGORITHMS
from cardrl_baselines.runs.learner import Learner
from cardrl_baselines.runs.ranks import Ranks
from tests.baselines.learners import TinyGame, learn, sights, small_learner, solved


def credited(seats, paid, ended_at):
    credit = LambdaReturns(1, 3)
    for time, seat in enumerate(seats):
        rewards = np.array([paid.get(time, [0, 0, 0])], np.float32)
        credit.add(np.array([seat]), rewards, np.array([time == ended_at]))
    return credit


def test_each_seat_is_credited_along_its_own_decisions_and_none_is_dropped():
    credit = credited([0, 1, 2, 0, 1, 0, 0], {1: [10, 0, 0], 3: [100, 200, 300], 6: [0, 7, 0]}, 3)
    returns, finished = credit.compute_returns(np.array([1, 2, 3, 4, 5, 6, 8], np.float32), 0.5, 1)
    assert finished.tolist() == [True] * 4 + [False, True, False]
    assert returns[finished].tolist() == [10 + 4 + 0.5 * 96, 200, 300, 100, 8]

    credit.forget(finished)
    credit.add(np.array([0]), np.array([[1, 2, 0]], np.float32), np.array([True]))
    returns, finished = credit.compute_returns(np.array([5, 8, 9], np.float32), 0.5, 0.5)
    assert finished.all() and returns.tolist() == [7 + 2, 0.5 * (9 + 0.5 * (1 - 9)), 1]


def test_at_lambda_one_returns_wait_for_the_end_and_ignore_all_values():
    credit = credited([0, 1, 0, 0], {1: [3, 0, 0]}, None)
    assert not credit.compute_returns(np.full(4, 99, np.float32), 1, 1)[1].any()
    credit.add(np.array([1]), np.array([[5, -5, 0]], np.float32), np.array([True]))
    returns, finished = credit.compute_returns(np.full(5, 99, np.float32), 1, 1)
    assert finished.all() and returns.tolist() == [8, -5, 5, 5, -5]


def test_every_decision_of_a_rollout_is_learned_from_or_still_waits():
    algorithm, made, learned = small_learner(**{"rules.num_players": 4}).algorithm, 0, 0
    (collector,) = algorithm.rollouts._collectors
    for _ in range(4):
        made += algorithm.rollouts.collect(algorithm.behaviour, 0.9)
        learned += len(collector._finished)
        waiting = len(collector._waiting)
        assert made == learned + waiting and 0 < waiting <= 8 * 4


def relay(*moves):
    """Action `seat` earns a seat 1, and action 3 would earn the next seat 5."""
    return [(moves[seat] == seat) + 5 * (moves[seat - 1] == 3) for seat in range(3)]


@pytest.mark.parametrize("algorithm", ["ppo", "q"])
def test_each_seat_finds_its_own_best_action(monkeypatch, algorithm):
    agent = solved(monkeypatch, TinyGame([0, 1, 2], 4, relay), algorithm, 60, learning_rate=0.05)
    assert agent.act(*sights([0, 1, 2], 4)).tolist() == [0, 1, 2]


@pytest.mark.parametrize(("trace_lambda", "after"), [(0.0, 2), (0.5, 1.5), (1.0, 1)])
def test_q_learns_the_true_action_values(monkeypatch, trace_lambda, after):
    """The second move pays 0 or 2. Q-learning counts on the best, and Monte Carlo on the mean."""
    game = TinyGame([0, 0], 2, lambda _first, second: [2 * second, 0 * second])
    settings = {"trace_lambda": trace_lambda, "epsilon": 1.0, "learning_rate": 0.05}
    agent = solved(monkeypatch, game, "q", 80, {"discount": 0.9}, **settings)
    values = agent.action_values(*sights([0, 1], 2))
    assert values[:, :2] == pytest.approx(np.array([[0.9 * after] * 2, [0, 2]]), abs=0.06)
    assert (values[:, 2:] == -np.inf).all()


@pytest.mark.slow
def test_nfsp_finds_a_mixed_equilibrium(monkeypatch):
    """Matching pennies in which two heads pay 3: both must show heads a third of the time."""

    def pennies(first, second):
        won = np.array([[3, -1], [-1, 1]])[first, second]
        return [won, -won]

    settings = {"learning_rate": 0.05, "reservoir": 20_000}
    agent = solved(monkeypatch, TinyGame([0, 1], 2, pennies), "nfsp", 250, **settings)
    assert agent.probabilities(*sights([0, 1], 2))[:, 0] == pytest.approx([1 / 3] * 2, abs=0.06)


def test_the_reservoir_is_a_uniform_sample_of_all_that_was_added():
    from torch import arange, zeros

    from cardrl_baselines.algorithms.nfsp import Reservoir

    reservoir = Reservoir(1000, 1, 1, small_learner().run)
    for numbers in arange(10_000).split(100):
        reservoir.add(zeros(100, 1), zeros(100, 1).char(), numbers)
    assert len(reservoir.actions.unique()) == 1000
    assert np.bincount(reservoir.actions // 2500) == pytest.approx([250] * 4, abs=45)


def test_a_game_long_episode_pays_the_true_result_with_a_discount():
    reward = {"episode": "game", "discount": 0.9}
    learner = small_learner(reward=reward, **{"ppo.gae_lambda": 1.0, "rules.rounds": 2})
    learn(learner)
    returns = np.concatenate([batch.returns for batch in learner.algorithm.rollouts.minibatches()])
    powers = np.log(np.abs(returns[np.abs(returns) > 1e-3])) / np.log(0.9)
    assert powers == pytest.approx(powers.round(), abs=0.02)
    assert powers.min() == pytest.approx(0, abs=1e-3) and powers.max() > 4


@pytest.mark.parametrize("name", ALGORITHMS)
def test_an_algorithm_uses_only_public_names_and_its_own_folder_and_game(name):
    place = ALGORITHMS[name].partition(":")[0].partition(".")[0]
    path = Path(cardrl_baselines.__file__).with_name("algorithms") / place
    sources = path.glob("*.py") if path.is_dir() else [path.with_suffix(".py")]
    used = set()
    for node in (node for source in sources for node in ast.walk(ast.parse(source.read_text()))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("cardrl"):
            used |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            assert not any(alias.name.startswith(("cardrl.", "cardrl_")) for alias in node.names)
        elif isinstance(node, ast.Attribute):
            owner = getattr(node.value, "id", "")
            assert owner == "self" or not node.attr.startswith("_") or node.attr == "__init__"
            if owner == "cardrl":
                used.add(f"cardrl.{node.attr}")
    public = {f"{m.__name__}.{name}" for m in (cardrl, cardrl_baselines) for name in m.__all__}
    own = f"cardrl_baselines.algorithms.{place}.", f"cardrl.games.{place.partition('_')[0]}."
    assert used and {each for each in used - public if not each.startswith(own)} == set()


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        *(
            (name, {"preset": "mini"})
            for name in ("kaboo", "kaboo-q", "kaboo-nfsp", "kaboo-master")
        ),
        *((name, {"hand_size": 6}) for name in ("kaboo", "kaboo-master")),
        *((name, {"columns": 2}) for name in ("skyjo", "skyjo-td")),
    ],
    ids=str,
)
def test_each_algorithm_trains_on_a_resized_game(name, rules):
    config = load_config(name, {"steps": 500, "evaluations": 0, "rules": rules})
    config = config.changed({f"{config.algorithm}.tables": 8})
    untrained = Learner(config, Ranks("cpu")).policy().weights
    policy = SavedPolicy.read(train(config, "run"))
    assert any(not np.array_equal(policy.weights[key], untrained[key]) for key in untrained)
    asked = policy.game.options.parse(rules)
    assert all(getattr(policy.options, size) == getattr(asked, size) for size in asked.SIZES)
    assert cardrl.evaluate(config.game, "run", "random", 2, **rules | {"rounds": 1}).games == 2
