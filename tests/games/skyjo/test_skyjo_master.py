"""Skyjo's `master`. How strong it is, is measured in benchmarks/master.py."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest

import cardrl
from cardrl.agents.policy_files import SavedPolicy
from cardrl.core.tables import Tables
from cardrl.engine.rng import spread
from cardrl.games.skyjo import GAME, MASTER
from cardrl.games.skyjo.state import DRAW, TAKE, Phase

both_depths = pytest.mark.parametrize("name", ["master", "master:deep"])


@pytest.fixture(scope="module")
def master():
    return cardrl.load_agent("master", "skyjo")


def seen(tables):
    rows = np.arange(len(tables))
    return tables.observe(rows, tables.actors(rows), "tracked")


def midgame(count, **rules):
    """Tables at all stages of a game between experts."""
    tables = Tables.seeded(GAME, GAME.options.parse(rules), spread(3, count))
    rows, expert = np.arange(count), cardrl.load_agent("expert", "skyjo")
    tables.start(rows)
    for moves in range(200):
        rows = np.flatnonzero(np.arange(count) * 200 > moves * count)
        if len(rows := rows[~tables.records["over"][rows]]):
            tables.move(rows, expert.act(*tables.observe(rows, tables.actors(rows), "tracked")))
    return selected(tables, ~tables.records["over"])


def selected(tables, which):
    return Tables(GAME, tables.options, tables.copies(np.flatnonzero(which)))


@both_depths
@pytest.mark.parametrize("num_players", [2, 3, 8])
def test_it_plays_its_best_value_whatever_else_is_in_the_batch(name, num_players):
    agent = cardrl.load_agent(name, "skyjo")
    observations, masks = seen(midgame(60, num_players=num_players))
    values, probabilities = (
        method(observations, masks) for method in (agent.action_values, agent.probabilities)
    )
    assert agent.value_unit == "win"
    assert (np.isneginf(values) == (masks == 0)).all()
    assert ((values >= 0) & (values <= 1))[masks == 1].all()
    assert (probabilities[masks == 0] == 0).all()
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (agent.act(observations, masks) == values.argmax(axis=1)).all()
    assert (probabilities.argmax(axis=1) == values.argmax(axis=1)).all()
    assert (agent.action_values(observations[::-1], masks[::-1])[::-1] == values).all()


@both_depths
@pytest.mark.parametrize("num_players", [2, 5])
def test_hidden_cards_change_nothing(name, num_players):
    agent, tables = cardrl.load_agent(name, "skyjo"), midgame(40, num_players=num_players)
    before = agent.action_values(*seen(tables)), agent.win_probabilities(tables.records)
    for secret in ("cards", "deck"):
        tables.records[secret] = (tables.records[secret] + 7) % 15
    tables.records["key"] += 1
    after = agent.action_values(*seen(tables)), agent.win_probabilities(tables.records)
    assert all((first == second).all() for first, second in zip(before, after, strict=True))


@pytest.mark.parametrize("num_players", [2, 4])
def test_a_turn_is_worth_what_the_real_rules_lead_to(master, num_players):
    tables = midgame(300, num_players=num_players)
    tables = selected(
        tables, (tables.records["phase"] == Phase.TURN) & (tables.records["deck_size"] > 0)
    )
    observations, masks = seen(tables)
    unseen = GAME.layout(num_players).read(observations, "table.unseen")

    def best_after(action, card):
        rows = np.arange(len(tables))
        trial = Tables(GAME, tables.options, tables.copies(rows))
        trial.records["deck"][rows, trial.records["deck_size"] - 1] = card
        trial.move(rows, np.full(len(rows), action))
        return master.action_values(*seen(trial)).max(axis=1)

    values = master.action_values(observations, masks)
    drawn = np.column_stack([best_after(DRAW, card) for card in range(15)])
    assert values[:, TAKE] == pytest.approx(best_after(TAKE, 0), abs=1e-6)
    # Rating a draw skips hopeless placings, and describes the rivals as they were before it.
    errors = values[:, DRAW] - np.average(drawn, axis=1, weights=unseen)
    assert np.abs(errors).mean() < 3e-4 and np.abs(errors).max() < 5e-3


def test_win_probabilities_are_by_absolute_seat_and_exact_at_the_end(master):
    tables = midgame(100, num_players=3)
    records, rows = tables.records, np.arange(len(tables))
    chances = master.win_probabilities(records)
    assert chances.sum(axis=1) == pytest.approx(1)
    best = master.action_values(*seen(tables)).max(axis=1)
    assert chances[rows, records["actor"]] == pytest.approx(best, abs=0.05)
    records["over"], records["shares"][:, :3] = True, [0, 0.5, 0.5]
    assert (master.win_probabilities(records) == [0, 0.5, 0.5]).all()


@pytest.mark.parametrize("num_players", [2, 3, 8])
def test_each_table_size_is_played_by_the_network_trained_for_it(master, num_players):
    decisions = seen(midgame(10, num_players=num_players))
    values = [SavedPolicy.read(MASTER.weights(n)).agent().action_values(*decisions) for n in (2, 3)]
    played = master.action_values(*decisions)
    assert [np.array_equal(played, each) for each in values] == [num_players == 2, num_players > 2]


@pytest.mark.parametrize("num_players", [2, 5])
def test_deep_play_changes_only_close_decisions(master, num_players):
    decisions = seen(midgame(400, num_players=num_players))
    values = master.action_values(*decisions)
    deep = cardrl.load_agent("master:deep", "skyjo").act(*decisions)
    given_up = values.max(axis=1) - values[np.arange(len(deep)), deep]
    assert 0 < given_up.max() < 0.02


@pytest.mark.parametrize(
    "rules",
    [
        {},
        {"rounds": 1, "num_players": 4},
        {"rounds": 2, "turn_limit": 20, "tie_doubles": False},
        {"target": 30, "opening_flips": "first_round", "num_players": 7},
        {"target": 400, "reward": "score"},
    ],
)
def test_it_outscores_greedy_under_any_options(master, rules):
    games = 20 if "target" in rules else 100
    assert cardrl.evaluate("skyjo", master, "greedy", games, **rules).score_margin > 0


@both_depths
def test_numbers_that_are_no_observation_still_give_an_offered_action(name):
    rng, agent = np.random.default_rng(0), cardrl.load_agent(name, "skyjo")
    shape = (60, GAME.layout(3).size)
    observations = rng.normal(size=shape) * rng.choice([0, 0, 1, 1e30], shape)
    observations[0] = 0
    masks = np.eye(26, dtype=np.int8)[rng.integers(26, size=(60, 5))].max(axis=1)
    assert masks[np.arange(60), agent.act(observations, masks)].all()


@pytest.mark.slow
def test_it_is_small_pickles_and_needs_no_torch(master):
    assert sum(MASTER.weights(n).stat().st_size for n in (2, 3)) < 5e6
    decisions, copy = seen(midgame(10)), pickle.loads(pickle.dumps(master))
    assert (copy.action_values(*decisions) == master.action_values(*decisions)).all()
    play = "import cardrl; cardrl.evaluate('skyjo', 'master', 'master:deep', 2, rounds=1)"
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.modules['torch'] = None; {play}"], check=True
    )


@pytest.mark.parametrize("lost", ["hidden.weight", "outputs.bias", "residual.0.weight"])
def test_weights_that_do_not_fit_are_refused(lost):
    saved = SavedPolicy.read(MASTER.weights(2))
    cut = dataclasses.replace(saved, weights=saved.weights | {lost: saved.weights[lost][:3]})
    with pytest.raises(cardrl.CardrlError, match="do not fit"):
        cut.agent()


def test_it_beats_greedy_in_short_rounds():
    assert cardrl.evaluate("skyjo", "master", "greedy", 600, turn_limit=6).win_rate_ci[0] > 0.5
