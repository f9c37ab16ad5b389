"""No rule and no set-up key is ignored."""

from functools import partial

import pytest

import cardrl
from cardrl.cli.options import rule_flags
from tests.helpers import HOUSE_RULES, played, started

games = pytest.mark.parametrize("game", cardrl.GAMES)


@games
@pytest.mark.parametrize("target", [30, 100])
def test_a_target_alone_plays_to_that_target(game, target):
    env = played(started(game, target=target))
    assert env.rules["rounds"] is None and max(env.view("player_0")["totals"]) >= target
    assert cardrl.env(game, **env.rules).rules == env.rules


@games
def test_rounds_and_a_target_are_refused_together(game):
    with pytest.raises(cardrl.CardrlError, match="rounds=2 and target=50"):
        cardrl.env(game, rounds=2, target=50)
    view = started(game, rounds=2).view("player_0")
    to_target = cardrl.env_from_view(game, view, target=50)
    assert (to_target.rules["rounds"], to_target.rules["target"]) == (None, 50)
    assert cardrl.env_from_view(game, to_target.view("player_0"), rounds=2).rules == view["rules"]


def test_a_printed_result_names_every_changed_rule(cli):
    rules = ("--rule", "target=100", "--rule", "points.KB=-5", "--games", 4)
    for command in ("eval", "tournament"):
        title = cli(command, "kaboo", "expert", "greedy", *rules).out.splitlines()[0]
        assert "rounds=None" in title and "'KB': -5" in title and "snapping" not in title


def test_the_flags_for_some_rules_give_those_rules_but_for_the_shortcuts(cli):
    rules = HOUSE_RULES | {"num_players": 3}
    flags = rule_flags(cardrl.env("kaboo", snap_prompts="known", **rules).table.options)
    printed = cli("eval", "kaboo", "greedy", "greedy", "--games", 3, *flags).out
    assert printed.strip() == str(cardrl.evaluate("kaboo", "greedy", "greedy", 3, **rules))


@games
def test_reset_refuses_every_unknown_key_but_that_of_pettingzoos_checker(game):
    assert started(game, options={"options": 1, "totals": [9, 0]}).infos["player_0"]["total"] == 9
    for options in ({"total": [90, 0]}, {"options": {"totals": [90, 0]}}):
        with pytest.raises(cardrl.CardrlError, match="unknown set-up key"):
            started(game, options=options)


def test_a_resample_without_memory_deals_afresh_all_that_the_view_hides():
    def worlds(first_cards):
        env = started("kaboo", options={"decks": [first_cards], "dealer": 1}, memory="none")
        env.step(3), env.step(3)
        assert env.view("player_0")["hands"][0][:2] == ["hidden", "hidden"]

        class Peeker:
            def decide(self, seats):
                self.state = seats[0].resample(0).state().tolist()
                return [0]

        cardrl.choose(peeker := Peeker(), env)
        return peeker.state, env.resample("player_0", 0).state().tolist()

    others = ["3", "4", "5", "6", "7", "8", "9"]
    assert worlds(["A", "2", *others]) == worlds(["KB", "JOKER", *others])


@pytest.mark.parametrize("make", [cardrl.env, partial(cardrl.batch, num_envs=1)])
def test_max_cycles_is_pointed_to_turn_limit(make):
    with pytest.raises(cardrl.CardrlError, match=r"Use turn_limit: .* scored as it lies"):
        make("kaboo", max_cycles=100)
