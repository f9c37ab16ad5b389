"""The rules: scripted cases, and agreement with the plain-Python reference."""

import json
from pathlib import Path

import pytest

from tests.games import lockstep
from tests.helpers import is_over, legal, started
from tests.reference.chance import Chance
from tests.reference.skyjo import Skyjo

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())["cases"]
RARE_STATES = {
    "skyjo": [
        "reshuffle",
        "turn limit",
        "tie-break round",
        "column",
        "column at reveal",
        "doubled",
        "tied ender",
        "starter by lot",
        "shared win",
    ],
    "kaboo": [
        "reshuffle",
        "penalty reshuffle",
        "turn limit",
        "full hand",
        "empty hand",
        "automatic call",
        "skipped turn",
        "contested snap",
        "wrong snap",
        "give",
        "skipped power",
        "tie-break round",
        "shared win",
    ],
}


def play_case(case, **changes):
    env = started(case["game"], options=case["options"], **case["rules"] | changes)
    for action in case["actions"]:
        env.step(action)
    actor = env.possible_agents.index(env.agent_selection)
    return env.view("player_0") | {"actor": actor, "legal": legal(env)}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_scripted_case(case):
    found = play_case(case)
    assert {key: found[key] for key in case["expect"]} == case["expect"]


def test_tie_doubles_off_spares_a_tied_ender():
    assert play_case(CASES[0], tie_doubles=False)["totals"] == [10, 10]


def test_a_tie_for_lowest_is_played_off_even_below_the_target():
    case = CASES[1] | {"options": CASES[1]["options"] | {"totals": [102, 105]}}
    view = play_case(case, rounds=None)
    assert (view["totals"], view["round"], view["phase"]) == ([100, 100], 2, "opening")


@pytest.mark.parametrize("game", RARE_STATES)
@pytest.mark.slow
def test_the_core_agrees_with_the_reference_in_every_rare_state(game):
    reached = lockstep.play(game, steps=50_000)
    reached += lockstep.play_game(game, 1081, 1)  # In Skyjo, the seed of a shared win.
    assert [state for state in RARE_STATES[game] if not reached[state]] == []


def test_each_round_can_be_stacked():
    env = started(
        "kaboo", options={"decks": [["A", "2"], ["kb", "Joker"]], "dealer": 1}, snapping=False
    )
    assert env.view("player_0")["hands"][0][:2] == ["A", "2"]
    for action in (2, 0, 4):  # call; draw; swap
        env.step(action)
    view = env.view("player_0")
    assert (view["round"], view["hands"][0][:2], env.agent_selection) == (
        2,
        ["KB", "JOKER"],
        "player_1",
    )


def test_a_game_that_never_reaches_its_target_ends_after_round_1000():
    """Starting far below zero stands for patient players who drive every total down."""
    rules, totals = {"target": 10_000, "turn_limit": 1}, [-10_000, -10_000]
    low = [-2, -1, 0] * 5 + [-1, 0, 0] * 5  # Each round scores below zero, and clears no column.
    env = started("skyjo", options={"totals": totals, "decks": [low] * 1000}, **rules)
    chance = Chance(0, lockstep.DECKS["skyjo"], 2)
    chance.deck = lambda _round: low + [12] * 10
    reference = Skyjo(chance, totals=totals, **rules)
    while reference.actor is not None:
        env.step(action := reference.legal()[0])
        rewards = reference.step(action)
    view = env.view("player_0")
    assert is_over(env) and (view["round"], len(view["round_scores"])) == (1000, 1000)
    assert view["totals"] == reference.totals and max(view["totals"]) < -10_000
    assert list(env.rewards.values()) == rewards
