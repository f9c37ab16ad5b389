"""The keys that views have for bot authors, and envs made from views."""

import json
import random
import runpy

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cardrl
from cardrl import CardrlError
from tests.games.lockstep import stall
from tests.helpers import (
    KABOO_PASS,
    ROOT,
    VARIANTS,
    is_over,
    legal,
    played,
    positions,
    started,
)

variants = pytest.mark.parametrize(("game", "rules"), VARIANTS)
H, C = "hidden", "cleared"
SKYJO = {"grids": [[3, 3, H, 12, *[H] * 8], [0, 5, *[H] * 10]], "discards": [3]}
KABOO = {"hands": [["A", 9, H, H], [H] * 4], "discards": ["7"]}


class Staller:
    """Plays long rounds, and checks each history against the events of every turn."""

    def __init__(self, game):
        self.game, self.rng, self.views, self.longest = game, random.Random(0), {}, 0

    def move(self, key, view, actions, new_round):
        history, last = view["history"], self.views.get(key)
        assert [event["event"] for event in history].count("deal") == 1
        assert history[0]["event"] == "deal"
        assert history[len(history) - len(view["events"]) :] == view["events"]
        if not new_round:
            assert history[: len(last["history"])] == last["history"]
        started = sum(event["event"] in ("draw", "take", "call", "skip") for event in history)
        assert started - view["turns_played"] in (0, 1)
        self.views[key], self.longest = view, max(self.longest, len(history))
        return stall(self.game, view, actions, self.rng)

    def decide(self, seats):
        for seat in seats:
            last = None if seat.new_game else self.views[seat.key]["round"]
            assert seat.new_round == (seat.view()["round"] != last)
        assert seats[0].resample(0).view(f"player_{seats[0].view()['seat']}") == seats[0].view()
        return [self.move(s.key, s.view(), s.legal_actions, s.new_round) for s in seats]


@pytest.mark.parametrize("game", cardrl.GAMES)
@pytest.mark.slow
def test_the_history_is_whole_in_rounds_far_longer_than_the_log(game):
    rules = {"num_players": 3, "rounds": 2, "turn_limit": 40}
    env, chosen, matched, learner = started(game, **rules), *(Staller(game) for _ in range(3))
    while not is_over(env):
        env.step(cardrl.choose(chosen, env))
    cardrl.evaluate(game, matched, matched, 3, **rules)
    single = gymnasium.make(f"cardrl/{game.capitalize()}-v0", opponents=Staller(game), **rules)
    _, info = single.reset(seed=0)
    over, number = False, 0
    while not over:
        view, actions = single.view(), info["action_mask"].nonzero()[0].tolist()
        *_, over, _, info = single.step(learner.move(0, view, actions, view["round"] != number))
        number = view["round"]
    assert min(chosen.longest, matched.longest, learner.longest) > 200


@variants
def test_the_counts_agree_with_the_observation(game, rules):
    for env in positions(started(game, **rules), limit=150):
        view, row = env.view("player_1"), env.observe("player_1")["observation"]
        unseen, points = view["unseen"], view["card_points"]
        assert list(unseen.values()) == env.layout.read(row, "table.unseen").tolist()
        mean = sum(unseen[card] * points[card] for card in unseen) / sum(unseen.values())
        assert mean == pytest.approx(env.layout.read(row, "table.unseen_mean"), abs=1e-4)
        laps = env.layout.read(row, "table.turns_played")
        assert view["turns_played"] == pytest.approx(laps * len(env.agents))
        assert view["rules"] == env.rules


@pytest.mark.parametrize(("card", "power"), [("Q", "swap_target"), ("KB", "king_look")])
def test_a_view_says_which_power_led_to_the_swap(card, power):
    env = cardrl.env_from_view("kaboo", KABOO | {"held": card})
    powers = []
    for action in (KABOO_PASS, 12, 4):
        env.step(action)
        powers.append([env.view("player_1")[key] for key in ("phase", "power")])
    assert powers == [[power, power], ["swap_own", power], ["snap", None]]


def test_without_memory_the_new_keys_remember_nothing():
    """Two games that differ only in what a seat once saw give it the same view later."""
    decks = [["A", "2", *"345678", "9", "KR"], ["JOKER", "Q", *"345678", "9", "KR"]]
    views = []
    for deck in decks:
        env = started("kaboo", options={"decks": [deck], "dealer": 1}, memory="none")
        for action in (KABOO_PASS, KABOO_PASS, 0, KABOO_PASS):
            env.step(action)
        views.append(env.view("player_0"))
    assert views[0] == views[1]
    assert [event["event"] for event in views[0]["history"]] == ["discard"]


@pytest.mark.parametrize(("game", "rules"), [*VARIANTS, ("kaboo", {"snap_prompts": "known"})])
def test_every_view_of_a_game_comes_back_from_its_env(game, rules):
    rng, env = random.Random(0), started(game, **rules)

    def check(agent):
        view = env.view(agent)
        rebuilt = cardrl.env_from_view(game, json.loads(json.dumps(view)), rng.randrange(99))
        assert rebuilt.view(agent) == view
        assert is_over(rebuilt) == is_over(env)
        ours, theirs = rebuilt.observe(agent), env.observe(agent)
        if view["phase"] != "snap" or agent == env.agent_selection:
            assert np.array_equal(ours["action_mask"], theirs["action_mask"])
        if rules.get("memory") != "none":
            assert np.array_equal(ours["observation"], theirs["observation"])
        return rebuilt

    for move, _ in enumerate(positions(env)):
        if move < 100 or move % 7 == 0:
            rebuilt = check(rng.choice([env.agent_selection, *env.agents]))
        if move == 50:
            assert is_over(played(rebuilt))
    check("player_1")


@variants
def test_a_rebuilt_env_plays_on_as_the_real_one_with_the_same_hidden_cards(game, rules):
    for move, env in enumerate(positions(started(game, 1, **rules), limit=400)):
        agent = env.agent_selection
        if move % 57 == 3 and "memory" not in rules:
            rebuilt = cardrl.env_from_view(game, env.view(agent), seed=5)
            ends = [played(each, limit=150) for each in (rebuilt, env.resample(agent, 5))]
            assert ends[0].view(agent) == ends[1].view(agent)
        elif move == 3:
            one, other = (cardrl.env_from_view(game, env.view(agent), seed) for seed in (0, 1))
            assert not np.array_equal(one.state(), other.state())


def test_a_hand_written_view_needs_only_the_visible_cards():
    env = cardrl.env_from_view("skyjo", SKYJO | {"totals": [40, 7], "round": 3}, target=60)
    view = env.view("player_0")
    assert (view["phase"], view["deck_size"], view["last_round"]) == ("turn", 125, None)
    assert (view["unseen"]["3"], view["rules"]["target"]) == (7, 60)
    assert env.action_name(cardrl.choose("expert", env)) == "take the discard"
    env.step(25)
    env.step(2)
    assert env.view("player_1")["grids"][0][:3] == [C] * 3

    env = cardrl.env_from_view("kaboo", KABOO | {"phase": "snap", "discards": ["2", "9"]})
    assert env.action_name(cardrl.choose("search:16", env)) == "snap slot 1"
    with pytest.raises(CardrlError, match="no replay"):
        env.save_replay("game.json")


@pytest.mark.parametrize(("caller", "actor"), [(1, "player_0"), (0, "player_1")])
def test_a_call_on_the_first_turn_leaves_the_rival_one_turn(caller, actor):
    env = cardrl.env_from_view("kaboo", KABOO | {"caller": caller})
    view = env.view("player_0")
    assert (env.agent_selection, view["turns_played"], view["turns_left"]) == (actor, 1, 1)
    assert view["dealer"] == 1 - caller


@pytest.mark.slow
@variants
def test_whatever_a_real_view_leaves_out_is_filled_in_to_fit_the_rest(game, rules):
    """Only the visible cards and the house rules cannot be made up."""
    rng, env = random.Random(0), started(game, **rules)

    def check():
        view = env.view(rng.choice(env.agents))
        needed = {"grids", "hands", "discards", "rules"}
        if view["held"] not in (None, H):
            needed.add(rng.choice(["held", "unseen"]))
        share = rng.random()
        given = {key: view[key] for key in view if key in needed or rng.random() < share}
        rebuilt = cardrl.env_from_view(game, given)
        views = [rebuilt.view(agent) for agent in rebuilt.agents]
        assert any(given.items() <= each.items() for each in views), given

    for _ in positions(env, limit=200):
        if rng.random() < 0.12:
            check()
    played(env)
    for _ in range(4):
        check()


def test_the_example_finds_the_column(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["real_table.py"])
    runpy.run_path(str(ROOT / "examples/real_table.py"))
    lines = capsys.readouterr().out.splitlines()
    assert lines[-6] == "expert would place in slot 2"
    assert lines[-5].endswith("points  place in slot 2")


def grids(first, second=SKYJO["grids"][1]):
    return {"grids": [[*first, *[H] * (12 - len(first))], second]}


@pytest.mark.parametrize(
    ("game", "change", "message"),
    [
        ("skyjo", {"grids": None}, "needs 'grids'"),
        ("skyjo", {"grid": []}, "Did you mean 'grids'"),
        ("skyjo", {"grids": [[H] * 12]}, "num_players must be"),
        ("skyjo", {"grids": [[H] * 12, [H] * 11]}, r"grids\[1\] needs 12 slots"),
        ("skyjo", grids([13, 1]), r"card in grids\[0\]"),
        ("skyjo", grids([4, 4, 4]), "column 0 .* three equal cards"),
        ("skyjo", grids([1, 2, H, C]), "column 1 .* partly cleared"),
        ("skyjo", grids([1]) | {"phase": "turn"}, "seat 0 has two or more"),
        ("skyjo", grids([1]), "seat 0 flips two cards, then seat 1"),
        ("skyjo", grids([1, 2] * 6) | {"turn": 0}, "seat 0 has no face-down card"),
        ("skyjo", {"discards": [-2] * 6}, "-2 6 times, but the deck has only 5"),
        (
            "skyjo",
            {"discards": [*range(-1, 13)] * 7 + [*range(6, 12)] * 3 + [0] * 7 + [-2] * 5},
            "152 cards",
        ),
        ("skyjo", {"discards": []}, "top card"),
        ("skyjo", {"phase": "drawn"}, "a card is held"),
        ("skyjo", {"phase": "turn", "held": 1}, "no card is held"),
        ("skyjo", {"phase": "over"}, "no card is face down"),
        ("skyjo", {"ender": 1}, "ender is 1, but the rest of it gives None"),
        ("skyjo", {"deck_size": 100}, "deck_size is 100, but the rest of it gives 125"),
        ("skyjo", {"totals": [1]}, "each of 2 seats"),
        ("skyjo", {"totals": [100, 5], "round": 4}, "so the game is over"),
        ("skyjo", {"round_scores": [[1, 2]], "round": 4}, "not round 4"),
        ("skyjo", {"turns_played": 120}, "0 to 119"),
        ("skyjo", {"seat": 2}, "seat must be"),
        ("skyjo", {"rules": {"num_players": 3}}, "each of 3 seats"),
        ("kaboo", {"hands": [["JOKER"] * 3, [H]]}, "'JOKER' 3 times"),
        ("kaboo", {"hands": [[H] * 9, [H]]}, "9 slots"),
        ("kaboo", {"hands": [[], [H]], "turn": 0, "phase": "turn"}, "seat 0 has no cards"),
        ("kaboo", {"seen_by": [[[0], [1]], []]}, r"seen_by\[0\]\[1\] must list seat 0"),
        ("kaboo", {"held": H, "turn": 0, "seat": 0}, "seat 0 sees the card"),
        ("kaboo", {"held": "2", "turn": 1, "seat": 0, "phase": "drawn"}, "seat 0 cannot see"),
        ("kaboo", {"caller": 0, "turn": 0}, "caller has no more turns"),
        ("kaboo", {"phase": "king_look"}, "top discard gives no"),
        ("kaboo", {"phase": "swap_own", "discards": ["J"], "target": None}, "rival's card"),
        ("kaboo", {"phase": "give", "target": [1, 0]}, "rival's empty slot"),
        ("kaboo", {"target": [1, 0]}, "has no target"),
        ("kaboo", {"phase": "snap", "rules": {"snapping": False}}, "snapping is off"),
        ("kaboo", {"events": [{"event": "swap", "seat": 0}]}, "needs 'place'"),
    ],
)
def test_what_is_impossible_in_a_view_is_named(game, change, message):
    with pytest.raises(CardrlError, match=message):
        cardrl.env_from_view(game, {"skyjo": SKYJO, "kaboo": KABOO}[game] | change)


WORDS = st.sampled_from([H, C, "A", "KB", "J", "turn", "snap", "give", "swap_own", "taken", "over"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 13) | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=1),
    max_leaves=4,
)


@pytest.mark.parametrize("game", cardrl.GAMES)
@settings(max_examples=200)
@given(data=st.data())
@pytest.mark.slow
def test_a_damaged_view_is_refused_or_playable(game, data):
    env = played(started(game), limit=data.draw(st.sampled_from([3, 14, 41])))
    view = env.view("player_0")
    for key in data.draw(st.sets(st.sampled_from(["unseen", "deck_size", "turns_left"]))):
        del view[key]
    holder, key = view, data.draw(st.sampled_from(sorted(view)))
    while isinstance(inner := holder[key], list | dict) and inner and data.draw(st.booleans()):
        keys = sorted(inner) if isinstance(inner, dict) else range(len(inner))
        holder, key = inner, data.draw(st.sampled_from(keys))
    holder[key] = data.draw(VALUES)
    try:
        rebuilt = cardrl.env_from_view(game, view, render_mode="ansi")
    except CardrlError:
        return
    assert rebuilt.render()
    for each in positions(rebuilt, limit=20):
        assert legal(each)


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_changing_a_views_history_changes_no_later_view(game):
    env = next(e for e in positions(started(game, num_players=5)) if len(history(e)) > 40)
    before = json.dumps(events := history(env))
    for event in events:
        (event.get("place") or []).clear(), event.clear()
    assert json.dumps(history(env)) == before


def history(env):
    return env.view("player_0")["history"]


ROWS = [[3, 12, H, H], [3, H, H, H], [H] * 4]
NINE = [grid[:9] for grid in SKYJO["grids"]]


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        (
            KABOO | {"hands": [["JOKER", "J", "KR", H], [H] * 4], "caller": 1},
            {"hands": [["JKR", "Jack", "red  King", "?"], ["?"] * 4], "caller": "player_1"},
        ),
        (
            SKYJO | {"discards": [12, -2, -1], "totals": [40, -3], "turn": 1},
            {"discards": [12.0, "\u22122", "-1.0"], "totals": np.array([40.0, -3]), "turn": "1"},
        ),
        (SKYJO, {"grids": [ROWS, SKYJO["grids"][1]]}),
        (
            SKYJO | {"grids": [[*grid, C, C, C] for grid in NINE], "rules": {"columns": 3}},
            {"grids": [[row[:3] for row in ROWS], NINE[1]]},
        ),
    ],
)
def test_a_view_is_read_as_people_type_it(clean, typed):
    game = "skyjo" if "grids" in clean else "kaboo"
    one, other = (cardrl.env_from_view(game, view) for view in (clean, clean | typed))
    assert one.view("player_0") == other.view("player_0")


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"grids": NINE}, "needs 12 slots"),
        ({"grids": [[[H] * 3] * 4] * 2}, "needs 3 rows"),
        ({"discards": [2.5]}, "2.5"),
        ({"discards": ["?"]}, "unknown card"),
        ({"turn": "player_2"}, "from 0 to 1"),
    ],
)
def test_what_could_be_misread_is_refused(typed, message):
    with pytest.raises(CardrlError, match=message):
        cardrl.env_from_view("skyjo", SKYJO | typed)


@pytest.mark.parametrize(("game", "view"), [("skyjo", SKYJO), ("kaboo", KABOO)])
def test_totals_show_that_a_round_has_been_played(game, view):
    assert cardrl.env_from_view(game, view | {"totals": [40, 10]}).view("player_0")["round"] == 2
