"""Kaboo's master: what it may know and what it promises."""

import dataclasses

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

import cardrl
from cardrl import CardrlError
from cardrl.agents.policy_files import SavedPolicy
from cardrl.core.tables import Tables, blank_tables
from cardrl.games.kaboo import GAME, MASTER
from cardrl.games.kaboo.master import afterstates, networks, shipped
from cardrl.games.kaboo.state import CALL, DRAW, PASS, POINT, TAKE, Phase
from tests.helpers import started

RULES = [
    {},
    {"num_players": 3, "scoring": "tens", "snap_match": "points", "rounds": 1},
    {"num_players": 4, "snapping": False, "turn_limit": 3},
    {"num_players": 5, "snap_prompts": "known", "rounds": 1000},
    {"num_players": 6, "snap_penalty": 1, "rounds": 2},
    {"points": {"JOKER": -5, "2": 30}, "snap_match": "points", "call_bonus": 9, "rounds": None},
    {"num_players": 3, "take_discard": False, "call_penalty": 20},
    {"hand_size": 6, "peeks": 1, "target": 40, "turn_limit": 5},
]
each_table = pytest.mark.parametrize("rules", RULES, ids=str)
each_depth = pytest.mark.parametrize("deep", [False, True])
WEIGHTS = MASTER.weights(2)


def random_play(rules, count=16, steps=150, every=1):
    """Tables in every phase, with their observations and masks."""
    tables = Tables.seeded(GAME, GAME.options.parse(rules), np.arange(count, dtype=np.uint64))
    rows, rng, seen = np.arange(count), np.random.default_rng(0), []
    tables.start(rows)
    for step in range(steps):
        observations, masks = tables.observe(rows, tables.actors(rows), "tracked")
        if step % every == 0:
            seen.append((tables.copies(rows).view(np.uint8), observations, masks))
        urges = masks * rng.random(masks.shape)
        urges[:, CALL] *= 0.4
        urges[:, PASS] *= np.where(tables.records["phase"] == Phase.SNAP, 10, 2)
        tables.move(rows, urges.argmax(axis=1))
        tables.start(np.flatnonzero(tables.records["over"]))
    records, observations, masks = map(np.concatenate, zip(*seen, strict=True))
    return records.view(GAME.dtype), observations, masks


@each_table
def test_the_player_learns_from_nothing_but_what_its_observation_shows(rules):
    tables, observations, masks = random_play(rules)
    everywhere = np.ones(len(tables), bool)
    real = afterstates.as_known(tables, everywhere)
    shown = afterstates.as_known(
        afterstates.rebuilt(observations, masks, blank_tables(GAME, GAME.options.parse(rules), 1)),
        everywhere,
    )
    for name in ("table", "seats", "logits"):
        np.testing.assert_allclose(getattr(real[0], name), getattr(shown[0], name), atol=1e-5)
    for one, other in zip([*real[1], *real[2]], [*shown[1], *shown[2]], strict=True):
        np.testing.assert_allclose(one, other, atol=1e-5)
    assert len(set(tables["phase"])) >= 8


@pytest.mark.parametrize("num_players", [2, 4])
def test_hidden_cards_change_no_value(num_players):
    agent, env = shipped(False), started("kaboo", num_players=num_players)
    for step in range(40):
        twin = env.resample(env.agent_selection, step)
        seen = [each.observe(env.agent_selection) for each in (env, twin)]
        values = [agent.action_values([s["observation"]], [s["action_mask"]]) for s in seen]
        assert np.array_equal(*values) and not np.array_equal(env.state(), twin.state())
        env.step(cardrl.choose(agent, env))


@each_table
def test_it_plays_its_best_value_and_every_legal_action_has_a_chance(rules):
    _, observations, masks = random_play(rules, every=3)
    agent = shipped(False).under(GAME.options.parse(rules))
    values, odds = (
        agent.action_values(observations, masks),
        agent.probabilities(observations, masks),
    )
    legal, played = masks != 0, (np.arange(len(masks)), agent.act(observations, masks))
    assert ((values[legal] >= 0) & (values[legal] <= 1)).all() and np.isneginf(values[~legal]).all()
    assert not odds[~legal].any()
    np.testing.assert_allclose(odds.sum(axis=1), 1)
    np.testing.assert_allclose(values[played], values.max(axis=1), atol=1e-5)
    np.testing.assert_allclose(odds[played], odds.max(axis=1), atol=1e-3)


def test_the_look_ahead_of_a_whole_deck_is_the_mean_over_real_draws():
    tables, agent = random_play({}, every=11)[0], shipped(False)
    for row in np.flatnonzero(tables["phase"] == Phase.TURN)[:8]:
        outcomes = afterstates.look_ahead(tables[row : row + 1], 54)
        expected = outcomes.expected(agent._appraise(outcomes.positions))[DRAW]
        size = tables["deck_size"][row]
        copies = Tables(GAME, GAME.options.parse({}), tables[np.full(size, row)])
        for shift, deck in enumerate(copies.records["deck"]):
            deck[:size] = np.roll(deck[:size], shift)
        copies.move(np.arange(size), np.full(size, DRAW))
        np.testing.assert_allclose(agent.win_probabilities(copies.records).mean(0), expected, 1e-4)


@each_table
def test_the_critic_knows_neither_the_decks_order_nor_the_future(rules):
    tables, agent = random_play(rules, every=3)[0], shipped(False)
    before, chances = tables.tobytes(), agent.win_probabilities(tables)
    assert tables.tobytes() == before
    for table in tables:
        table["deck"][: table["deck_size"]].sort()
    tables["key"] += 1
    assert np.array_equal(agent.win_probabilities(tables), chances)
    np.testing.assert_allclose(chances.sum(axis=1), 1, 1e-5)


def test_the_critic_gives_a_finished_game_its_result():
    env = started("kaboo", num_players=3, rounds=1)
    while not env.terminations["player_0"]:
        env.step(cardrl.choose("greedy", env))
    records = env.table.records
    assert np.array_equal(shipped(False).win_probabilities(records), records["shares"][:, :3])


def stacked(*cards, **rules):
    """Seat 0 holds the first four cards and starts, seat 1 the next four, and then the top."""
    return started("kaboo", options={"decks": [list(cards)], "dealer": 1}, **rules)


@each_depth
@pytest.mark.parametrize("scoring", ["uk", "tens"])
def test_it_snaps_a_known_queen_and_does_not_guess(deep, scoring):
    env, agent = (
        stacked("2", "Q", "3", "4", "5", "6", "Q", "7", "Q", scoring=scoring),
        shipped(deep),
    )
    seen = env.observe("player_0")
    values = agent.action_values([seen["observation"]], [seen["action_mask"]])[0]
    assert values[POINT + 1] > values[PASS] + 0.03 > values[POINT] + 0.06
    assert cardrl.choose(agent, env) == POINT + 1
    env.step(PASS)
    assert cardrl.choose(agent, env) == PASS


@pytest.mark.parametrize(("scoring", "slot"), [("uk", 1), ("tens", 0)])
def test_on_its_last_turn_it_gives_up_the_card_that_the_scoring_makes_highest(scoring, slot):
    # A queen is 12 or 10, so a 10 that house rules make 11 lies between the two.
    rules = {"scoring": scoring, "points": {"10": 11}}
    cards = ["10", "Q", "3", "4", "5", "6", "8", "7", "JOKER"]
    env = started("kaboo", options={"decks": [cards], "dealer": 0}, **rules)
    for action in (PASS, PASS, CALL):
        env.step(action)
    assert cardrl.choose("master", env) == TAKE
    env.step(TAKE)
    assert cardrl.choose("master", env) == POINT + slot


@pytest.mark.parametrize("scoring", ["uk", "tens"])
def test_on_its_first_turn_it_trades_its_highest_card_for_a_joker(scoring):
    env = stacked("A", "KB", "3", "4", "5", "6", "8", "7", "JOKER", scoring=scoring)
    for _ in range(2):
        env.step(PASS)
    env.step(cardrl.choose(shipped(False), env))
    assert env.view("player_0")["phase"] == "taken"
    assert cardrl.choose(shipped(False), env) == POINT + 1


def test_it_is_told_the_house_rules_and_judges_under_them():
    rules = {"points": {"JOKER": 30}, "rounds": None, "target": 30}
    env = stacked("A", "5", "3", "4", "5", "6", "8", "7", "JOKER", **rules)
    for _ in range(2):
        env.step(PASS)
    seen = env.observe("player_0")
    untold = shipped(False).act([seen["observation"]], [seen["action_mask"]])
    assert untold == TAKE != cardrl.choose("master", env)
    result = cardrl.evaluate("kaboo", "expert", "greedy", 4, judge="master", **rules)
    assert np.isfinite(result.adjusted_win_rate)


@pytest.mark.parametrize("num_players", [2, 4])
def test_the_worth_of_a_doubtful_call_follows_the_stakes(num_players):
    hands = [["3", "4", "hidden", "hidden"], *[["hidden"] * 4] * (num_players - 1)]
    costs = []
    for rules in ({"call_bonus": 30}, {}, {"call_penalty": 30}):
        seen = cardrl.env_from_view("kaboo", {"hands": hands, "discards": ["9"]}, **rules).last()[0]
        master = cardrl.load_agent("master", "kaboo", **rules)
        values = master.action_values([seen["observation"]], [seen["action_mask"]])[0]
        costs.append(values[DRAW] - values[CALL])
    assert costs[0] + 0.01 < costs[1] < costs[2] - 0.01


@pytest.mark.parametrize(
    "rules", [{}, {"call_penalty": 30}, {"num_players": 5, "scoring": "tens", "rounds": 2}], ids=str
)
def test_it_beats_expert(rules):
    result = cardrl.evaluate("kaboo", shipped(False), "expert", 300, seed=1, **rules)
    assert result.win_rate_ci[0] > 1 / rules.get("num_players", 2)


def test_nonsense_is_refused_or_answered_legally():
    _, observations, masks = random_play({"num_players": 3}, count=2, steps=150)
    agent, rng, refused = shipped(False), np.random.default_rng(0), 0
    for row, mask in zip(observations, masks, strict=True):
        row[rng.integers(len(row), size=8)] = rng.choice([0, 1, -1, 0.5, 1e30], 8)
        try:
            assert mask[agent.act(row[None], mask[None])[0]]
        except CardrlError:
            refused += 1
    assert 0 < refused < len(masks)
    assert agent.action_values(observations[:0], masks[:0]).shape == (0, masks.shape[1])


@pytest.mark.parametrize("num_players", [2, 3, 6])
def test_each_table_size_is_played_and_judged_by_the_networks_trained_for_it(num_players):
    tables, *seen = random_play({"num_players": num_players}, every=30)
    agents = [shipped(False), *(SavedPolicy.read(MASTER.weights(n)).agent() for n in (2, 3))]
    for own, *each in (
        [agent.action_values(*seen) for agent in agents],
        [agent.win_probabilities(tables) for agent in agents],
    ):
        assert [np.array_equal(own, one) for one in each] == [num_players == 2, num_players > 2]


def test_its_products_take_one_thread_and_leave_the_users_setting(monkeypatch):
    blas, seen, relu = ThreadpoolController().select(user_api="blas"), set(), networks.relu

    def watched(values):
        seen.add(min(library["num_threads"] for library in blas.info()))
        return relu(values)

    monkeypatch.setattr(networks, "relu", watched)
    tables, *decisions = random_play({}, steps=1)
    with blas.limit(limits=2):
        shipped(False).action_values(*decisions), shipped(False).win_probabilities(tables)
        assert seen == {1} and {library["num_threads"] for library in blas.info()} == {2}


def test_a_file_with_a_layer_missing_is_refused(tmp_path):
    master = SavedPolicy.read(WEIGHTS)
    weights = {name: w for name, w in master.weights.items() if name != "critic.rest.weight"}
    (tmp_path / "cut.safetensors").write_bytes(
        dataclasses.replace(master, weights=weights).encode()
    )
    with pytest.raises(CardrlError, match="do not fit"):
        cardrl.load_agent("cut.safetensors", "kaboo")
