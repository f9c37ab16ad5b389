"""The options that resize a game. `test_rules.py` also plays them against the reference engines."""

import json

import numpy as np
import pytest

import cardrl
from cardrl import CardrlError
from cardrl.render.story import Narrator
from tests.games.lockstep import SIZED
from tests.helpers import is_over, known_to, played, positions, started, tampered

sized = pytest.mark.parametrize(("game", "rules"), SIZED)
H, C = "hidden", "cleared"


def test_only_so_many_cards_are_dealt_and_seen():
    deck = {"decks": [["A", "2", "3", "4", "5", "6", "7"]], "dealer": 1}
    env = started("kaboo", options=deck, hand_size=3, peeks=3)
    view = env.view("player_1")
    assert [hand[:4] for hand in view["hands"]] == [[H, H, H, None], ["4", "5", "6", None]]
    assert (view["discards"], view["deck_size"]) == (["7"], 47)
    told = "player_1 sees 4 in slot 0, 5 in slot 1 and 6 in slot 2."
    assert Narrator(env.table, 1).news()[-1].endswith(f"turns up 7. {told}")
    assert "sees" not in " ".join(Narrator(started("kaboo", peeks=0).table, None).news())

    env = started("skyjo", options={"decks": [[1, 2, 3, 4, 5, 6, 7]]}, columns=1)
    truth = env.table.view(None)
    assert (truth["grids"], truth["discards"]) == ([[1, 2, 3, *[C] * 9], [4, 5, 6, *[C] * 9]], [7])


def test_a_preset_gives_defaults_that_other_options_replace_whole():
    mini = started("kaboo", preset="MINI")
    assert {card: n for card, n in mini.rules["deck"].items() if n} == {
        "A": 2, "7": 2, "9": 1, "J": 1, "KB": 1
    }  # fmt: skip
    assert mini.rules.items() >= {"rounds": 1, "hand_size": 2, "reward": "score"}.items()
    assert started("kaboo", **mini.rules).rules == mini.rules
    briefest = started("kaboo", **mini.rules | {"call_bonus": 1}).table.options.briefest_rules()
    assert briefest == {"preset": "mini", "call_bonus": 1}
    changed = started("kaboo", preset="mini", deck={"JOKER": 0}, target=50).rules
    assert (changed["deck"], changed["rounds"], changed["peeks"]) == ({"JOKER": 0}, None, 1)


@pytest.mark.parametrize(
    ("game", "rules", "message"),
    [
        ("skyjo", {"columns": 5}, "columns must be a whole number from 1 to 4"),
        ("skyjo", {"preset": "mini"}, "unknown option 'preset'"),
        ("kaboo", {"hand_size": 2, "peeks": 3}, "peeks=3 is more than hand_size=2"),
        ("kaboo", {"deck": {"KR": 3}}, "deck.KR must be a whole number from 0 to 2"),
        ("kaboo", {"preset": "mimi"}, "Did you mean 'mini'"),
        ("kaboo", {"preset": "mini", "num_players": 3}, "7 cards, but 3 players .* need 8"),
        ("kaboo", {"preset": "mini", "snapping": True}, "wrong snaps need 18"),
    ],
)
def test_impossible_sizes_are_refused(game, rules, message):
    with pytest.raises(CardrlError, match=message):
        cardrl.env(game, **rules)


def test_stacked_decks_and_views_must_fit_the_sizes():
    with pytest.raises(CardrlError, match="'9' 2 times, but the deck has only 1"):
        started("kaboo", options={"decks": [[], ["9", "9"]]}, preset="mini")
    view = {"hands": [["2", H], [H, H]], "discards": ["A"]}
    with pytest.raises(CardrlError, match="'2' 1 times, but the deck has only 0"):
        cardrl.env_from_view("kaboo", view, preset="mini")
    with pytest.raises(CardrlError, match="columns=2, the slots from 6 on are cleared"):
        cardrl.env_from_view("skyjo", started("skyjo").view("player_0"), columns=2)


@sized
@pytest.mark.parametrize("encoding", ["features", "cards"])
def test_spaces_views_secrets_and_replays_hold_at_every_size(game, rules, encoding):
    env, rng = started(game, encoding=encoding, **rules), np.random.default_rng(0)
    usual = cardrl.env(game, encoding=encoding, num_players=len(env.agents))
    assert env.observation_space("player_0") == usual.observation_space("player_0")
    for _ in positions(env, limit=40):
        view, seen = env.view(agent := env.agent_selection), env.observe(agent)
        assert env.observation_space(agent).contains(seen)
        assert known_to(tampered(env, view["seat"], rng), agent) == known_to(env, agent)
        rebuilt = cardrl.env_from_view(game, json.loads(json.dumps(view)), encoding=encoding)
        for twin in (rebuilt, env.resample(agent)):
            assert twin.view(agent) == view
            assert np.array_equal(twin.observe(agent)["observation"], seen["observation"])
    played(env).save_replay("game.json")
    again = cardrl.load_replay("game.json").play()
    assert is_over(again) and again.view("player_0") == env.view("player_0")


@sized
def test_every_bot_outscores_random_at_every_size(game, rules):
    for bot, games in {"greedy": 200, "expert": 200, "master": 100, "search:16": 40}.items():
        assert cardrl.evaluate(game, bot, "random", games, **rules).score_margin > 0
