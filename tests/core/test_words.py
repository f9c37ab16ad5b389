"""A seat's position in words, and moves read from words."""

import numpy as np
import pytest

import cardrl
from cardrl.core import words
from cardrl.core.answers import find_move
from tests.helpers import KABOO_PASS, VARIANTS, legal, played, positions, started, tampered

NAMES = {3: "pass", 4: "snap slot 0", 7: "snap slot 3", 15: "snap player_1's slot 3"}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Pass", [3]),
        ("p", [3]),
        ("snap 3", [7]),
        ("snap my slot 3", [7]),
        ("3", [7]),
        ("s 1 3", [15]),
        ("p1 3", [15]),
        ("snap player_1's slot 3", [15]),
        ("snap", []),
        ("snap the 3", []),
        ("snap my 3", []),
        ("snap slot 1 player 3", []),
        ("snap my 1 in slot 3", []),
        ("snap player 3", []),
        ("snpa 3", []),
        ("snap -3", []),
        ("pass nothing", []),
        ("!", []),
    ],
)
def test_moves_are_understood_in_words(typed, meant):
    assert words.understood(typed, NAMES) == meant


@pytest.mark.parametrize("name", ["peek at player_1's slot 3", "look at player_1's slot 3"])
@pytest.mark.parametrize("typed", ["look 1 3", "l 1 3", "peek 1 3", "look at player_1's slot 3"])
def test_a_look_is_a_peek(name, typed):
    assert words.understood(typed, {3: "pass", 15: name}) == [15]


@pytest.mark.parametrize(("game", "n", "seed"), [("skyjo", 2, 0), ("kaboo", 3, 1)])
def test_every_legal_move_comes_back_from_its_printed_words_in_every_phase(game, n, seed):
    phases = set()
    for env in positions(started(game, seed, num_players=n, rounds=3)):
        if (phase := env.view("player_0")["phase"]) in phases:
            continue
        phases.add(phase)
        printed = env.describe(env.agent_selection).partition("Your legal moves:\n")[2].splitlines()
        assert [env.parse_move(line) for line in printed] == legal(env)
        names = dict(zip(legal(env), printed, strict=True))
        for answer in ("{}", "Hm.\nMove: I will {}.", "**Move:** `{}`\nIt is safe."):
            assert [find_move(answer.format(line), names) for line in printed] == legal(env)
    assert phases == set(env.table.game.phases) - {"over"}


@pytest.mark.parametrize("typed", ["draw", "flip", "flip 12", "", "12 3", None, 12])
def test_what_is_no_legal_move_is_refused_with_the_choices(typed):
    with pytest.raises(cardrl.IllegalActionError, match="Choose from:\n  flip slot 0/1/2"):
        started("skyjo").parse_move(typed)


def test_a_finished_game_is_described_and_has_no_move():
    env = played(started("kaboo", rounds=1))
    assert "The game is over" in env.describe("player_1") and "unknown" not in env.describe(
        "player_1"
    )
    with pytest.raises(cardrl.IllegalActionError, match="game is over"):
        env.parse_move("pass")


def test_a_description_has_the_rules_what_the_seat_knows_and_its_moves():
    deal = {"decks": [["A", "KB", "3", "4", "5", "6", "7", "8", "Q", "JOKER"]], "dealer": 1}
    env = started("kaboo", 0, deal, snapping=False, call_bonus=9)
    env.step(env.parse_move("draw"))
    own, other = map(env.describe, env.agents)
    for phrase in (
        "You take 9 off",
        "slot 0: ace (seen by player_0); slot 1: black king (seen by player_0); slot 2: unknown",
        "The discard pile, from the top: queen.",
        "The card in hand: joker.",
        "Your legal moves:\ndiscard\nswap with slot 0\n",
    ):
        assert phrase in own
    assert "The card in hand: unknown." in other and other.endswith("It is not your move.")


@pytest.mark.parametrize(
    ("game", "rules", "told", "untold"),
    [
        ("kaboo", {"preset": "mini"}, "dealt 2 cards and see 1 of", "queen"),
        ("kaboo", {"deck": {"A": 1}}, "ace, worth 1 (1 in the deck)", "slot 4"),
        ("skyjo", {"columns": 2}, "your 6 cards", "slot 6"),
    ],
)
def test_a_description_follows_the_sizes(game, rules, told, untold):
    text = started(game, **rules).describe("player_0")
    assert told in text and untold not in text


def test_a_seat_without_memory_is_told_of_a_look_once():
    env = started("kaboo", 0, {"decks": [["A", "KB"]], "dealer": 1}, memory="none")
    assert "slot 0: ace" in env.describe("player_0")
    env.step(KABOO_PASS)
    assert "slot 0: ace" not in env.describe("player_0")


@pytest.mark.parametrize(("game", "rules"), VARIANTS)
def test_unseen_cards_and_sealed_claims_change_no_word(game, rules):
    rng = np.random.default_rng(0)
    for env in positions(started(game, **rules), limit=80):
        seat = int(rng.integers(len(env.agents)))
        agent = f"player_{seat}"
        assert tampered(env, seat, rng).describe(agent) == env.describe(agent)
