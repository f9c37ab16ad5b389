"""Kaboo's house rules, beyond their agreement with the reference in `test_rules.py`."""

import dataclasses
import io
import json
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import cardrl
from cardrl.core.registry import get_game
from cardrl.games.kaboo import guide
from cardrl.render.story import Narrator
from cardrl_baselines.runs.config_files import load_config
from tests.helpers import (
    HOUSE_RULES,
    ByExpert,
    decisions,
    is_over,
    legal,
    played,
    positions,
    started,
)
from tests.play.web.hosting import call, hosted, settled

KABOO = get_game("kaboo")
DRAW, TAKE, CALL, PASS = range(4)
LOW, HIGH = ["A", "A", "2", "2"], ["3", "3", "4", "4"]
EACH_RULE = [
    {"points": dict.fromkeys(KABOO.cards, 30), "snap_match": "points", "num_players": 6},
    {"points": dict.fromkeys(KABOO.cards, -5), "memory": "none"},
    {"points": dict.fromkeys(KABOO.cards, 0), "call_bonus": 50, "call_penalty": 0},
    {"points": {"A": -2, "2": -5, "Q": 30}, "scoring": "tens", "take_discard": False},
    HOUSE_RULES,
]


def dealt(*decks, totals=(0, 0), **rules):
    """Two seats with no snapping, and player_0 to start."""
    options = {"decks": list(decks), "dealer": 1, "totals": list(totals)}
    return started("kaboo", options=options, snapping=False, **rules)


def call_at_once(env):
    """The deck must give the other seat a card with no power."""
    for action in (CALL, DRAW, PASS):
        env.step(action)
    return env.view("player_0")


def deck(first, second):
    return [*first, *second, "5", "6"]


@pytest.mark.parametrize(
    ("rules", "totals", "words"),
    [
        ({"call_bonus": 0}, [6, 14], "called with 6, the lowest hand, and takes 0 off"),
        ({"call_bonus": 9, "points": {"A": -5}}, [-15, 14], "with -6, the lowest hand"),
        ({"call_penalty": 0, "points": {"A": 5}}, [14, 14], "lowest hand, and adds 0"),
        ({"call_penalty": 50, "points": {3: 0, 4: 0}}, [56, 0], "lowest hand, and adds 50"),
    ],
)
def test_a_call_is_settled_and_told_by_the_house_rules(rules, totals, words):
    env = dealt(deck(LOW, HIGH), **rules)
    narrator = Narrator(env.table, 0)
    for action in (CALL, DRAW, PASS):
        narrator.news()
        env.step(action)
    assert words in " ".join(narrator.news())
    assert env.view("player_0")["totals"] == totals


def test_a_tie_is_played_off_even_when_the_totals_fall_below_the_target():
    points = {"3": -5, "4": -5, "A": -1, "2": -1}
    env = dealt(*[deck(LOW, HIGH)] * 2, totals=(19, 40), rounds=None, target=20, points=points)
    assert (call_at_once(env)["totals"], is_over(env)) == ([20, 20], False)
    assert cardrl.env_from_view("kaboo", env.view("player_0")).table.records["target_reached"]
    assert (call_at_once(env)["totals"], is_over(env)) == ([16, -5], True)


def test_a_game_that_never_reaches_its_target_ends_after_round_1000():
    nothing = dict.fromkeys(KABOO.cards, 0)
    result = cardrl.evaluate(
        "kaboo", "greedy", "greedy", 2, rounds=None, points=nothing, call_penalty=0, turn_limit=1
    )
    assert (result.rounds_per_game, result.win_rate) == (1000, 0.5)


@pytest.mark.parametrize(("highest", "left"), [(0, 19), (94, 1), (95, 0), (-10_000, 999)])
def test_the_rounds_left_to_a_target_are_guessed(highest, left):
    env = dealt([], totals=(-10_000, highest), rounds=None)
    assert env.layout.read(env.observe("player_0")["observation"], "table.rounds_left") == left


def test_the_guess_at_who_wins_firms_up_near_the_target():
    tables = [dealt([], totals=(low, low + 10), rounds=None).table.records for low in (0, 85)]
    early, late = (KABOO.win_probabilities(table)[0, 0] for table in tables)
    assert 0.5 < early < late < 1


def test_a_judge_follows_a_game_to_a_target():
    rules, judge = HOUSE_RULES | {"target": 20}, ByExpert("kaboo")
    result = cardrl.evaluate("kaboo", "expert", "random", 8, judge=judge, **rules)
    assert np.isfinite(result.adjusted_win_rate) and result.error_rate < result.opponent_error_rate
    moves = cardrl.review(played(started("kaboo", **rules)).table.record(), judge).moves
    assert moves and TAKE not in {move.best_action for move in moves}


def test_taking_can_be_illegal():
    env = dealt([], take_discard=False)
    assert legal(env) == [DRAW, CALL]
    with pytest.raises(cardrl.CardrlError):
        env.step(TAKE)
    env = dealt([])
    env.step(TAKE)
    with pytest.raises(cardrl.CardrlError, match="take_discard is off"):
        cardrl.env_from_view("kaboo", env.view("player_0"), take_discard=False)


@pytest.mark.parametrize("rules", EACH_RULE)
def test_observations_and_states_lie_in_their_spaces(rules):
    env = started("kaboo", **rules)
    space = env.observation_space("player_0")["observation"]
    rows, _ = decisions("kaboo", **rules)
    assert ((space.low <= rows) & (rows <= space.high)).all()
    assert env.state() in env.state_space
    assert gymnasium.make("cardrl/Kaboo-v0", **rules).observation_space == space


@pytest.mark.parametrize("scoring", ["uk", "tens"])
@pytest.mark.parametrize("snap_match", ["rank", "points"])
def test_other_options_leave_the_bounds_as_they_are(scoring, snap_match):
    env = cardrl.env("kaboo", scoring=scoring, snap_match=snap_match)
    space = env.observation_space("player_0")["observation"]
    assert np.array_equal((space.low, space.high), env.layout.bounds())


def test_a_view_gives_the_same_position_back():
    for env in positions(started("kaboo", 3, **HOUSE_RULES), limit=150):
        view = json.loads(json.dumps(env.view(agent := env.agent_selection)))
        again = cardrl.env_from_view("kaboo", view)
        assert again.view(agent) == view
        assert np.array_equal(*(each.observe(agent)["observation"] for each in (env, again)))


@pytest.mark.parametrize("rules", EACH_RULE)
@pytest.mark.parametrize("agent", ["expert", "search:16", "champion"])
def test_agents_play_legally(agent, rules):
    result = cardrl.evaluate("kaboo", agent, "greedy", 6, **rules | {"turn_limit": 4})
    assert result.games == 6


@pytest.mark.parametrize("temperature", [None, 1e-3])
def test_expert_counts_the_points_of_cards_that_it_has_not_seen(temperature):
    """The two tables look the same to it, but at one a draw may bring a card worth -5."""
    sixes = dict.fromkeys(KABOO.cards, 6)
    spread = sixes | dict.fromkeys(("3", "4", "7"), -5) | dict.fromkeys(("8", "9", "10"), 17)
    sixes["5"] = spread["5"] = 5
    envs = [dealt(deck(LOW, HIGH), points=points) for points in (sixes, spread)]
    seen = [env.observe("player_0") for env in envs]
    assert np.array_equal(seen[0]["observation"], seen[1]["observation"])
    expert = cardrl.load_agent("expert", "kaboo", temperature=temperature)
    assert [cardrl.choose(expert, env) for env in (*envs, envs[0])] == [TAKE, DRAW, TAKE]


def test_expert_calls_less_readily_when_a_miss_costs_more():
    rows, masks = decisions("kaboo", snapping=False)
    calls = [
        np.count_nonzero(cardrl.load_agent("expert", "kaboo", **rules).act(rows, masks) == CALL)
        for rules in ({"call_bonus": 50}, {}, {"call_penalty": 50})
    ]
    assert calls[0] > calls[1] > calls[2]


def test_options_are_values():
    options = KABOO.options.parse(HOUSE_RULES)
    respelt = KABOO.options.parse(HOUSE_RULES | {"points": {"joker": 0, "kb": 30, "KR": -5}})
    copies = {
        respelt,
        pickle.loads(pickle.dumps(options)),
        dataclasses.replace(options),
        KABOO.options.parse(json.loads(json.dumps(options.as_dict()))),
    }
    assert copies == {options}
    env = started("kaboo", **HOUSE_RULES)
    env.rules["points"]["A"] = env.view("player_0")["rules"]["points"]["A"] = 9
    assert env.rules["points"] == HOUSE_RULES["points"]


def test_a_config_holds_house_rules():
    Path("house.toml").write_text(
        'game = "kaboo"\nsteps = 1\n[rules]\nrounds = "none"\npoints.JOKER = 0\npoints.10 = 9\n'
    )
    config = load_config("house.toml", {"rules.points.joker": 1, "rules.points.kr": -1})
    assert config.rules["points"] == {"10": 9, "KR": -1, "JOKER": 1}
    Path("again.toml").write_text(config.as_toml())
    assert load_config("again.toml") == config


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"points": 0}, "points must be a table"),
        ({"points": [("A", 1)]}, "points must be a table"),
        ({"points": {"JOKR": 0}}, "Did you mean 'JOKER'"),
        ({"points": {"A": 1, "a": 2}}, "points.A is given twice"),
        ({"points": {"A": 31}}, "points.A must be a whole number from -5 to 30"),
        ({"points": {"A": 0.5}}, "points.A must be a whole number"),
        ({"call_bonus": -5}, "call_bonus must be a whole number from 0 to 50"),
        ({"call_penalty": 51}, "call_penalty must be a whole number from 0 to 50"),
        ({"take_discard": "no"}, "take_discard must be true or false"),
        ({"rounds": None, "target": 0}, "target must be a whole number from 1"),
    ],
)
def test_bad_house_rules_are_refused(rules, message):
    with pytest.raises(cardrl.CardrlError, match=message):
        cardrl.env("kaboo", **rules)


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_a_target_with_fixed_rounds_is_refused(game):
    with pytest.raises(cardrl.CardrlError, match="rounds=4 and target=50"):
        cardrl.env(game, rounds=4, target=50)


def test_the_command_line_takes_points(cli):
    words = ("eval", "kaboo", "greedy", "random", "--games", 2, "--json")
    rules = ("--rule", "points.JOKER=0", "--rule", "points.10=-1", "--rule", "rounds=none")
    found = json.loads(cli(*words, *rules).out)["rules"]
    assert (found["points"], found["rounds"]) == ({"10": -1, "JOKER": 0}, None)
    assert "must be a table" in cli(*words, *rules, "--rule", "points=1", status=2).err


def test_a_person_plays_to_a_target_in_the_terminal(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("call\ndraw\ndiscard\npass\n" * 40))
    rules = ("--rule", "rounds=none", "--rule", "target=40", "--rule", "take_discard=false")
    shown = cli("play", "kaboo", "--opponent", "greedy", "--seed", 0, *rules).out
    assert "The game is over" in shown and "take the discard" not in shown
    assert max(cardrl.load_replay(next(Path().rglob("*.json"))).result["totals"]) >= 40


def test_the_browser_offers_no_taking():
    with hosted("kaboo", deck=deck(LOW, HIGH), snapping=False, **HOUSE_RULES) as address:
        asked, page = settled(address)["ask"], call(address, "/")[1]
    assert [move["action"] for move in asked["moves"]] == [DRAW, CALL]
    assert "take" not in asked["prompt"] and "joker, worth 0" in page


def test_the_guide_tells_the_house_rules():
    options = KABOO.options.parse(HOUSE_RULES)
    told = " ".join(guide.rules(options))
    for words in ("a total reaches 60", "turn, draw, and", "take 0 off", "add 20"):
        assert words in told
    assert guide.cards(options)[-1][1] == "joker, worth 0"


def test_a_replay_keeps_the_house_rules():
    env = played(started("kaboo", **HOUSE_RULES), limit=9)
    env.save_replay("game.json")
    assert cardrl.load_replay("game.json").rules == env.rules
