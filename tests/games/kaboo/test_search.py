"""`master:deep` and the best response by search: what they infer, and from what."""

import json

import numpy as np
import pytest

import cardrl
from cardrl import CardrlError
from cardrl.core.from_view import table_from_view
from cardrl.games.kaboo import GAME
from cardrl.games.kaboo.master import inference, search
from cardrl.games.kaboo.state import CALL, DRAW, NAMES, PASS, POINT, SLOTS, Phase
from tests.helpers import is_over, started


@pytest.fixture
def briefly(monkeypatch):
    for name, value in {"DEALS": 64, "BATCH": 16, "BATCHES": 2}.items():
        monkeypatch.setattr(search, name, value)


def seen_at(table, seat):
    return table.observe(seat)["observation"]


@pytest.mark.parametrize(
    "rules",
    [{}, {"num_players": 4, "snap_penalty": 1}, {"hand_size": 2, "peeks": 1, "snapping": False}],
    ids=str,
)
def test_the_replay_shows_each_rival_what_it_really_saw(rules):
    """With the true cards as the deal. Careless play makes every kind of event, reshuffles too."""
    rng, phases, reshuffled = np.random.default_rng(0), set(), False
    for seed in range(6):
        env, past = started("kaboo", seed, rounds=2, **rules), []
        while not is_over(env):
            table, record = env.table, env.table.records[0]
            past = [each for each in past if each[0] == record["round"]]
            moves = inference.rivals_moves(table) if rng.random() < 0.1 else []
            truth, cards = iter(past), inference._cards(table.records)
            for before, sources, action in moves:
                inference._lay(before, cards[:, sources])
                (then := table.clone()).records = before
                assert then.actor != table.actor
                shown = then.actor, action, seen_at(then, then.actor).tobytes()
                assert any(each[1:] == shown for each in truth)
                phases.add(int(before["phase"][0]))
                reshuffled |= record["reshuffles"] > 0
            urges = env.last()[0]["action_mask"] * rng.random(table.num_actions)
            urges[[CALL, PASS]] *= 0.15, 6 if record["phase"] == Phase.SNAP else 1.5
            action = int(urges.argmax())
            past.append(
                (record["round"], table.actor, action, seen_at(table, table.actor).tobytes())
            )
            env.step(action)
    assert len(phases) >= 8 and (reshuffled or not rules.get("num_players"))


@pytest.mark.parametrize("rules", [{"num_players": 3}, {"snap_prompts": "known"}], ids=str)
def test_a_view_gives_every_turn_that_the_rivals_have_played(rules):
    env, turns = started("kaboo", 3, rounds=1, **rules), []
    while not is_over(env):
        table = table_from_view(GAME, env.view(env.agent_selection), {}, 0)
        moves = inference.rivals_moves(table)
        found = [action for before, _, action in moves if before["phase"] == Phase.TURN]
        assert found == [action for seat, action in turns if seat != table.actor]
        action = cardrl.choose("expert", env)
        turns += [(table.actor, action)] * int(table.records["phase"][0] == Phase.TURN)
        env.step(action)
    assert len(turns) > 8


def test_deals_follow_bayes_rule_for_a_rival_that_keeps_only_low_cards():
    """Seat 1 drew a card, and put it over an unknown one. `greedy` does so with less than 6."""
    options = {"decks": [["A", "2", "3", "4", "A", "2", "9", "9", "Q", "3"]], "dealer": 0}
    env = started("kaboo", options=options, snapping=False)
    env.step(DRAW), env.step(POINT + 2)

    def odds(tables):
        kind = tables.records["cards"]["kind"][:, -2]
        keeps = (tables.records["points"][0, kind] < 6) | (tables.records["phase"] == Phase.TURN)
        return np.broadcast_to(keeps[:, None], (len(tables), tables.num_actions))

    deals = inference.deal(env.table, 4000, np.random.default_rng(0))
    weights = inference.weigh(env.table, deals, odds)
    is_low = deals.records["points"][0, deals.records["cards"]["kind"][:, SLOTS + 2]] < 6
    prior, slip = 22 / 50, inference.MISTAKES / 5
    kept = prior * (1 - inference.MISTAKES + slip)
    assert is_low.mean() == pytest.approx(prior, abs=0.03)
    assert weights @ is_low == pytest.approx(kept / (kept + (1 - prior) * slip), abs=0.003)

    worlds, before = deals.records, deals.records.copy()
    inference.shuffle_unseen(worlds, np.random.default_rng(0))
    moved = (worlds["cards"]["kind"] != before["cards"]["kind"]).any(axis=0)
    assert np.flatnonzero(moved).tolist() == [2, 3, SLOTS + 3]
    for world in worlds[:20]:
        kinds = [*world["cards"]["kind"][: 2 * SLOTS], *world["deck"][: world["deck_size"]]]
        counts = np.bincount([kind for kind in kinds if kind >= 0], minlength=len(NAMES))
        assert np.array_equal(counts + world["piled"], world["copies"])


@pytest.mark.usefixtures("briefly")
@pytest.mark.parametrize("num_players", [2, 3])
def test_hidden_cards_change_no_move_and_the_search_changes_some(num_players, monkeypatch):
    monkeypatch.setattr(search, "ERROR", 100)
    env, changed = started("kaboo", 1, num_players=num_players), 0
    for step in range(50):
        twin = env.resample(env.agent_selection, step)
        action = cardrl.choose("master:deep", env)
        assert action == cardrl.choose("master:deep", twin)
        changed += action != cardrl.choose("master", env)
        env.step(action)
    assert changed


@pytest.mark.usefixtures("briefly")
def test_it_searches_a_typed_view_and_one_whose_history_does_not_fit():
    view = {"hands": [["5", "6", "hidden", "hidden"], ["hidden"] * 4], "discards": ["4"]}
    history = [{"event": "deal", "seat": 1, "card": "9"}, {"event": "take", "seat": 1, "card": "9"}]
    for each in (view, view | {"history": history}):
        env = cardrl.env_from_view("kaboo", each)
        assert not inference.rivals_moves(env.table)
        assert env.last()[0]["action_mask"][cardrl.choose("master:deep", env)]


@pytest.mark.slow
@pytest.mark.usefixtures("briefly")
def test_the_best_response_finds_most_of_the_exact_exploitability(cli):
    words = ["exploit", "kaboo", "greedy", "--rule", "preset=mini", "--json"]
    exact = json.loads(cli(*words, "--exact").out)["exploitability"]
    found = json.loads(cli(*words, "--algorithm", "search", "--games", 300).out)
    assert exact / 2 < found["score_margin"] < exact + 1.5


@pytest.mark.usefixtures("briefly")
@pytest.mark.parametrize("agent", ["random", "equilibrium", "master:deep"])
def test_it_responds_to_agents_that_sample_or_read_views(cli, agent):
    words = ["exploit", "kaboo", agent, "--algorithm", "search", "--rule", "preset=mini"]
    assert json.loads(cli(*words, "--games", 4, "--json").out)["opponent"] == agent


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("skyjo greedy", "no best response by search"),
        ("kaboo greedy --seconds 5", "trains nothing"),
    ],
)
def test_what_the_search_cannot_do_is_refused(cli, words, message):
    assert message in cli("exploit", *words.split(), "--algorithm", "search", status=2).err


@pytest.mark.parametrize(
    ("game", "rules", "named"),
    [
        ("kaboo", {"deck": {"JOKER": 0}}, "deck.JOKER=0"),
        ("kaboo", {"rounds": 21}, "rounds=21"),
        ("kaboo", {"points": dict.fromkeys(NAMES[:4], 0)}, "points.A=0"),
        ("kaboo", {"call_bonus": 11, "target": 50}, "both call_bonus=11 and a target"),
        ("kaboo", {"points": dict.fromkeys("789", -5)}, "points.7=-5"),
        ("skyjo", {"target": 201}, "target=201"),
        ("skyjo", {"rounds": 10, "columns": 1}, "rounds=10"),
        ("skyjo", {"rounds": 2, "columns": 2}, "both columns=2 and rounds=2"),
    ],
)
def test_under_rules_that_it_was_not_trained_for_a_master_plays_but_does_not_judge(
    game, rules, named, cli, tmp_path
):
    env = started(game, **rules)
    env.step(cardrl.choose("master", env))
    env.save_replay("game.json")
    with pytest.raises(CardrlError, match=f"not trained with {named}"):
        cardrl.evaluate(game, "greedy", "greedy", 2, judge="master", **rules)
    assert named in cli("review", "game.json", status=2).err
    (tmp_path / "view.json").write_text(json.dumps(env.view(env.agent_selection)))
    assert named in cli("advise", game, tmp_path / "view.json", status=2).err
