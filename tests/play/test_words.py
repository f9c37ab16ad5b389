"""What a person is told is true, and calls each move by one phrase."""

import pytest

from cardrl.render.page_data import offers
from cardrl.render.story import retell
from tests.helpers import KABOO_CALL, legal, positions, started


def prompt(env):
    return env.table.game.guide.prompt(env.view(env.agent_selection))


@pytest.mark.parametrize("game", ["skyjo", "kaboo"])
def test_buttons_hints_prompts_and_reviews_use_the_same_words(game):
    for env in positions(started(game, num_players=3), limit=300):
        table = env.table
        for action, offer in offers(table).items():
            verb = offer["name"].split()[0]
            assert offer["name"].startswith(offer["label"].lower())
            assert offer["name"].endswith(env.action_name(action))
            assert table.game.judging.describe(table.records[0], action).startswith(verb)
            assert verb in prompt(env).lower()


@pytest.mark.parametrize(
    ("n", "card", "promised"), [(2, "9", False), (2, "KB", False), (2, "7", True), (3, "J", True)]
)
def test_a_power_is_promised_only_if_it_can_be_used(n, card, promised):
    deck = [*"234523452345"[: 4 * n], "6", card]
    env = started("kaboo", 0, {"decks": [deck], "dealer": n - 1}, num_players=n, snapping=False)
    env.step(KABOO_CALL)
    env.step(0)
    assert ("discard it to" in prompt(env)) == promised
    env.step(3)
    assert (env.view("player_1")["power"] is not None) == promised


def test_an_ender_who_ties_is_not_said_to_lack_the_lowest_score():
    env = started("skyjo", 0, {"decks": [[1, 2, 3, 1, 2, 3, 9, 9, 9]]}, columns=1, rounds=1)
    while not env.terminations["player_0"]:
        env.step(24 if 24 in legal(env) else legal(env)[-1])
    assert sorted(env.view("player_0")["totals"]) == [6, 12]
    *_, last = retell(env.table.record(), 0)
    on_a_page = [env.table.game.guide.tell(e, last.witness, env.table.options) for e in last.events]
    for lines in (last.lines, on_a_page):
        assert "as low or lower" in lines[-1] and "without" not in lines[-1]


@pytest.mark.parametrize(
    ("game", "rules", "phrases"),
    [
        ("skyjo", {}, ["Each round opens with everyone flipping two", "plays another round"]),
        ("skyjo", {"opening_flips": "first_round", "rounds": 2}, ["Only the first", "shares"]),
        ("skyjo", {"tie_doubles": False}, ["a rival scores lower"]),
        ("kaboo", {}, ["a tie shares the win", "even on a tie, add 5"]),
    ],
)
def test_the_rules_tell_of_the_opening_and_of_ties(game, rules, phrases):
    table = started(game, **rules).table
    told = " ".join(table.game.guide.rules(table.options))
    assert [phrase for phrase in phrases if phrase not in told] == []
