"""`greedy` and `expert`: unchanged under the default rules, and sound under others."""

import zlib

import numpy as np
import pytest

import cardrl
from benchmarks.experts import Crippled
from tests.helpers import KABOO_CALL, KABOO_PASS


def checksum_of_moves(game, bot, num_players):
    """At tables that the bot plays, and at those that a ditherer drags on to the turn limit."""
    batch = cardrl.batch(game, 64, seed=0, num_players=num_players)
    agent = cardrl.load_agent(bot, game, num_players=num_players)
    rng = np.random.default_rng(0)
    step = batch.reset()
    checksum = 0
    for _ in range(150 * num_players**2 if game == "kaboo" else 600):
        actions = agent.act(step.observation, step.action_mask)
        checksum = zlib.crc32(actions.astype(np.int8).tobytes(), checksum)
        urges = step.action_mask * (1 + rng.random(step.action_mask.shape))
        if game == "kaboo":
            urges[:, KABOO_CALL] = 0
            urges[:, KABOO_PASS] *= 2
        step = batch.step(np.where(np.arange(64) < 48, actions, urges.argmax(axis=1)))
    return checksum


@pytest.mark.parametrize(
    ("game", "bot", "num_players", "released"),
    [
        ("skyjo", "greedy", 2, 4258733024),
        ("skyjo", "greedy", 4, 2700266097),
        ("skyjo", "expert", 2, 1213743718),
        ("skyjo", "expert", 4, 2750155741),
        ("kaboo", "greedy", 2, 1128312265),
        ("kaboo", "greedy", 4, 2085845275),
        ("kaboo", "expert", 2, 2456028747),
        ("kaboo", "expert", 4, 270452205),
    ],
)
def test_under_the_default_rules_the_moves_never_change(game, bot, num_players, released):
    """The checksums were made by commit 8ee2ed2. Published figures rest on these moves."""
    assert checksum_of_moves(game, bot, num_players) == released


@pytest.mark.parametrize("turn_limit", [1, 2, 3])
def test_kaboos_expert_beats_greedy_in_short_rounds(turn_limit):
    result = cardrl.evaluate("kaboo", "expert", "greedy", 1000, turn_limit=turn_limit)
    assert result.win_rate_ci[0] > 0.5


@pytest.mark.parametrize(
    ("never", "rules"),
    [
        ("calls", {"call_penalty": 50}),
        ("calls", {"snapping": False, "hand_size": 6, "call_penalty": 30}),
        ("snaps", {"hand_size": 2, "call_penalty": 50}),
    ],
)
def test_kaboos_expert_beats_a_crippled_copy_at_high_stakes(never, rules):
    copy = Crippled("kaboo", "expert", never, **rules)
    assert cardrl.evaluate("kaboo", copy, "expert", 400, **rules).win_rate < 0.5


@pytest.mark.parametrize(("hand", "calls"), [(["A", "KR"], True), (["9", "Q"], False)])
def test_on_its_last_turn_kaboos_expert_calls_only_when_that_pays(hand, calls):
    view = {"hands": [hand, ["8", "10"]], "discards": ["9"], "turns_left": 1}
    env = cardrl.env_from_view("kaboo", view, turn_limit=5)
    assert (cardrl.choose("expert", env) == KABOO_CALL) == calls


@pytest.mark.slow
def test_on_mini_expert_is_less_exploitable_than_greedy():
    expert, greedy = (
        cardrl.exploitability("kaboo", bot, preset="mini") for bot in ("expert", "greedy")
    )
    assert expert < greedy
