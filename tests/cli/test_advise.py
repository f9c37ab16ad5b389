"""Advice at a position that a person has typed in."""

import json
from pathlib import Path

import pytest

import cardrl

H = "hidden"
DRAWN = {"hands": [["A", "KB", H, H], [H] * 4], "discards": ["9"], "held": "2"}


def advice(cli, view, *words, status=0):
    Path("view.json").write_text(view if isinstance(view, str) else json.dumps(view))
    return cli("advise", "kaboo", "view.json", *words, status=status)


def test_the_advice_is_the_agents_move_and_values(cli):
    env, master = cardrl.env_from_view("kaboo", DRAWN), cardrl.load_agent("master", "kaboo")
    (values,) = master.action_values(*(array[None] for array in env.last()[0].values()))
    report = json.loads(advice(cli, DRAWN, "--json").out)
    best = env.action_name(cardrl.choose(master, env))
    assert report["unit"] == "win" and report["moves"][0]["move"] == best
    assert [move["value"] for move in report["moves"]] == sorted(values[values > 0], reverse=True)
    assert f"{values.max():.1%} to win  {best}" in advice(cli, DRAWN).out
    assert advice(cli, DRAWN, "--agent", "greedy").out == "greedy would swap with slot 1.\n"
    housed = advice(cli, DRAWN, "--agent", "expert", "--rule", "points.KB=-5").out
    assert "points  swap" in housed and "would swap with slot 1" not in housed


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_view_reads_as_a_person_types_and_saves_it(cli, encoding):
    clean = advice(cli, DRAWN, "--agent", "expert").out
    typed = '// Mine\r\n{Hands: [["a", "kb", "Hidden", "hidden "],\r\n\t%s],'
    typed += '"discards": [9], "held": 2,}\r\n'
    Path("typed.txt").write_bytes((typed % json.dumps([H] * 4)).encode(encoding))
    assert cli("advise", "kaboo", "typed.txt", "--agent", "expert").out == clean


@pytest.mark.parametrize(
    ("view", "message"),
    [
        ('{"hands": [["A" "2"]]}', "at column 17"),
        ("[1]", "expected a table"),
        (DRAWN | {"held": "hidden", "turn": 1}, "is not to move"),
        (DRAWN | {"discard": ["9"]}, "Did you mean 'discards'"),
    ],
)
def test_a_view_that_gives_no_advice_is_refused(cli, view, message):
    assert message in advice(cli, view, status=2).err


def test_totals_need_their_round_where_the_odds_depend_on_it(cli):
    view = DRAWN | {"totals": [40, 10]}
    assert 'give its "round"' in advice(cli, view, status=2).err
    assert advice(cli, view | {"round": 2}).out != advice(cli, view | {"round": 4}).out
    to_target = [advice(cli, view | told, "--rule", "target=50").out for told in ({}, {"round": 5})]
    assert to_target[0] == to_target[1]


def test_a_rule_for_one_card_keeps_the_views_other_points(cli):
    both = advice(cli, DRAWN | {"rules": {"points": {"A": 20, "JOKER": 0}}}).out
    own = DRAWN | {"rules": {"points": {"A": 20, "JOKER": -5}}}
    assert advice(cli, own, "--rule", "points.JOKER=0").out == both
    assert advice(cli, DRAWN, "--rule", "points.JOKER=0").out != both


def test_a_file_may_have_a_unicode_minus_and_a_seats_name(cli):
    view = DRAWN | {"totals": [-3, 2], "round": 2}
    typed = json.dumps(view | {"seat": "player_0"}).replace("-", "\u2212")
    Path("typed.txt").write_text(typed, encoding="utf-8")
    assert cli("advise", "kaboo", "typed.txt").out == advice(cli, view).out
