"""Bad input gets an error that names the cause, and changes nothing."""

import numpy as np
import pytest

import cardrl
from cardrl import CardrlError, IllegalActionError
from tests.helpers import decisions, legal, played, snapshot, started


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (24, r"24 \(draw\) is illegal for player_0 in phase 'opening'. Legal: 12 \(flip slot 0\)"),
        (26, "out of range.*'opening'"),
        (-1, "out of range"),
        (2**200, "out of range"),
        (np.uint64(2**63), "out of range"),
        (12.0, "single integer"),
        (float("nan"), "single integer"),
        (True, "single integer"),
        (np.True_, "single integer"),
        ("12", "single integer"),
        (None, "single integer"),
        ([12], "single integer"),
        (np.array([12]), "single integer"),
    ],
)
def test_a_bad_action_changes_nothing(action, message):
    env = started("skyjo")
    before = snapshot(env)
    with pytest.raises(IllegalActionError, match=message):
        env.step(action)
    assert snapshot(env) == before


@pytest.mark.parametrize("action", [np.int8(12), np.uint64(12), np.array(12)])
def test_any_integer_is_an_action(action):
    env = started("skyjo")
    env.step(action)
    assert 12 not in legal(env)


def test_substitution_plays_a_legal_action_and_warns_once():
    env = started("skyjo", illegal="substitute")
    with pytest.warns(UserWarning, match="replaced") as caught:
        for _ in range(3):
            env.step(24)
    assert len(caught) == 1 and env.infos["player_1"]["illegal"]
    env.step(legal(env)[0])
    assert not env.infos["player_1"]["illegal"] and env.view("player_0")["phase"] == "turn"


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([12, 12, 24], "at table 2"),
        ([12, 12, 99], "out of range"),
        ([12, 12, -1], "out of range"),
        (np.array([12, 12, 2**64 - 1], np.uint64), "out of range"),
        ([12, 12], "each of 3 tables"),
        ([[12, 12, 12]], "shape"),
        ([12.0, 12.0, np.nan], "integers"),
        ([True] * 3, "integers"),
        ([12, [12], 12], "array of integers"),
    ],
)
def test_a_bad_batch_action_moves_no_table(actions, message):
    batch, untouched = (cardrl.batch("skyjo", 3, seed=0, copy=False) for _ in range(2))
    batch.reset().action_mask[:] = 1
    untouched.reset()
    with pytest.raises(IllegalActionError, match=message):
        batch.step(actions)
    strided = np.full(6, 13)[::2]
    assert np.array_equal(batch.step(strided).observation, untouched.step([13] * 3).observation)


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("skijo", {}, "Did you mean 'skyjo'"),
        (None, {}, "unknown game"),
        ("skyjo", {"num_player": 3}, "Did you mean 'num_players'"),
        ("skyjo", {"num_players": 9}, "from 2 to 8"),
        ("kaboo", {"num_players": 7}, "from 2 to 6"),
        ("skyjo", {"num_players": 2.0}, "whole number"),
        ("skyjo", {"rounds": True}, "whole number"),
        ("skyjo", {"rounds": 10**9}, "1 to 1,000"),
        ("skyjo", {"target": float("nan")}, "target"),
        ("skyjo", {"tie_doubles": "no"}, "true or false"),
        ("skyjo", {"snapping": False}, "unknown option 'snapping'"),
        ("kaboo", {"rounds": 0}, "whole number"),
        ("kaboo", {"turn_limit": 0}, "turn_limit"),
        ("kaboo", {"scoring": "ten"}, "Did you mean 'tens'"),
        ("kaboo", {"memory": "none", "snap_prompts": "known"}, "cannot be used"),
    ],
)
@pytest.mark.parametrize("make", [cardrl.env, cardrl.batch])
def test_a_bad_option_is_named(make, game, options, message):
    with pytest.raises(CardrlError, match=message):
        make(game, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cardrl.env("skyjo", render_mode="rgb"), "render_mode"),
        (lambda: cardrl.env("skyjo", render_seat=2), "render_seat"),
        (lambda: cardrl.env("skyjo", illegal="ignore"), "illegal mode"),
        (lambda: cardrl.batch("skyjo", 10**12), "num_envs"),
        (lambda: cardrl.batch("skyjo", 2, num_threads=0), "num_threads"),
        (lambda: cardrl.batch("skyjo", 2, seed=[1]), "each of 2 tables"),
        (lambda: cardrl.batch("skyjo", 2, seed=-1), "seed"),
        (lambda: cardrl.batch("skyjo", 2).step([12, 12]), "reset"),
        (lambda: cardrl.batch("skyjo", 2).sample_actions(), "reset"),
        (lambda: cardrl.env("skyjo").step(12), "reset"),
        (lambda: cardrl.env("skyjo").last(), "reset"),
        (lambda: cardrl.env("skyjo").agent_iter(), "reset"),
        (lambda: cardrl.env("skyjo").observe("player_0"), "reset"),
        (lambda: cardrl.env("skyjo").view("player_0"), "reset"),
        (lambda: cardrl.env("skyjo").state(), "reset"),
        (lambda: started("skyjo").observe("player_2"), "unknown agent"),
        (lambda: started("skyjo").action_name(26), "out of range"),
        (lambda: played(started("kaboo")).step(0), "game is over"),
        (lambda: started("kaboo", snap_prompts="known").resample("player_0", 0), "snap_prompts"),
        (lambda: cardrl.load_agent("gredy", "skyjo"), "Did you mean 'greedy'"),
        (lambda: cardrl.load_agent(object(), "skyjo"), "not an agent"),
        (lambda: cardrl.load_agent("no_such_module:bot", "skyjo"), "No module named"),
        (lambda: cardrl.load_agent("search:1", "skyjo"), "budget"),
        (lambda: cardrl.load_agent("search", "kaboo", snap_prompts="known"), "search cannot"),
        (lambda: cardrl.load_agent(cardrl.load_agent("greedy", "skyjo"), "kaboo"), "plays skyjo"),
        (lambda: cardrl.evaluate("skyjo", "greedy", "greedy", 0), "games"),
        (lambda: cardrl.tournament("skyjo", ["greedy"]), "2 to 64 agents"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(CardrlError, match=message):
        call()


@pytest.mark.parametrize(
    ("game", "seed", "options", "message"),
    [
        ("skyjo", 1, {"decks": [[-2] * 6]}, "-2 6 times"),
        ("skyjo", 1, {"decks": [[13]]}, "card in decks"),
        ("skyjo", 1, {"decks": [[True]]}, "card in decks"),
        ("skyjo", 1, {"decks": [[1.5]]}, "card in decks"),
        ("skyjo", 1, {"decks": [1, 2]}, "must be a list"),
        ("skyjo", 1, {"decks": [[1] * 151]}, "only 150"),
        ("skyjo", 1, {"totals": [1]}, "each of 2 seats"),
        ("skyjo", 1, {"totals": [0, 10**9]}, "totals"),
        ("kaboo", 1, {"decks": [[], ["K"]]}, r"decks\[1\]"),
        ("kaboo", 1, {"dealer": 2}, "dealer"),
        ("kaboo", 1, [], "set-up"),
        ("kaboo", -1, None, "seed"),
        ("kaboo", 1.5, None, "seed"),
    ],
)
def test_a_bad_reset_keeps_the_game_in_progress(game, seed, options, message):
    env = played(started(game), limit=9)
    before = snapshot(env)
    with pytest.raises(CardrlError, match=message):
        env.reset(seed=seed, options=options)
    assert snapshot(env) == before


def test_names_work_in_any_letter_case():
    assert cardrl.env("Kaboo", SCORING="Tens").rules["scoring"] == "tens"
    assert cardrl.load_agent("GREEDY", "SKYJO").name == "greedy"


@pytest.mark.parametrize("name", ["greedy", "expert"])
@pytest.mark.parametrize("game", cardrl.GAMES)
def test_bots_check_what_they_are_given(game, name):
    bot, (rows, masks) = cardrl.load_agent(name, game), decisions(game, steps=1)
    for given, message in [
        ((rows[0], masks[0]), "2-D"),
        ((rows[:, :-1], masks), "no table of"),
        ((rows, masks[:, :-1]), "actions"),
        ((rows[:-1], masks), "action masks"),
        ((rows * np.nan, masks), "NaN"),
        ((rows, 0 * masks), "no legal action"),
    ]:
        with pytest.raises(CardrlError, match=message):
            bot.act(*given)
    assert np.array_equal(bot.act(rows.tolist(), masks > 0), bot.act(rows, masks))
    noise = np.random.default_rng(0).normal(0, 1e6, rows.shape)
    assert bot.act(noise, masks).shape == (len(rows),)
