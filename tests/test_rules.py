"""The rules: scripted cases, and agreement with the plain-Python reference."""

import json
from pathlib import Path

import pytest

from tests import lockstep
from tests.helpers import legal, started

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
def test_the_core_agrees_with_the_reference_in_every_rare_state(game):
    reached = lockstep.play(game, steps=50_000)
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
