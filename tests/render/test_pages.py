"""A replay as an HTML file: what it holds, and what it must not."""

import dataclasses
import re
import shutil
from pathlib import Path

import pytest

from cardrl.evaluation.reviewing import review, review_page
from cardrl.render.page import replay_page
from tests.helpers import EVERY_TABLE, KABOO_PASS, STORED, data_of, played, started


def frames_of(view):
    frame = {"cells": {}}
    for change in view["frames"]:
        yield (frame := frame | change | {"cells": frame["cells"] | change["cells"]})


@pytest.mark.parametrize(("game", "n"), EVERY_TABLE)
def test_a_page_ends_as_its_game_did(game, n):
    env = played(started(game, num_players=n, rounds=1, turn_limit=3))
    final, views = env.view("player_0"), data_of(replay_page(env.table.record()))["views"]
    assert len(views) == (2 if game == "skyjo" else n + 1)
    for *_, last in map(frames_of, views):
        assert last["totals"] == final["totals"] and last["reveals"]
        for seat, cards in enumerate(final["last_round"]):
            shown = [(last["cells"][f"{seat}.{slot}"] or [None])[0] for slot in range(len(cards))]
            spelt = {"JOKER": "JKR", "cleared": None, None: None}
            assert shown == [spelt.get(card, str(card)) for card in cards]


def test_the_same_input_gives_the_same_bytes_and_asks_for_nothing(cli):
    played(started("kaboo", rounds=2)).save_replay("game.json")
    for name in ("a.html", "out/b.html"):
        assert name in cli("replay", "game.json", "--html", name).out
    page = Path("a.html").read_text(encoding="utf-8")
    assert Path("out/b.html").read_text(encoding="utf-8") == page
    assert set(re.findall(r"\w+://[^\"]+", page)) == {"http://www.w3.org/2000/svg"}


def test_a_page_can_hold_one_round(cli):
    played(started("kaboo", rounds=3)).save_replay("game.json")
    cli("replay", "game.json", "--html", "a.html", "--round", 2)
    frames = list(frames_of(data_of(Path("a.html").read_text(encoding="utf-8"))["views"][0]))
    assert {frame["round"] for frame in frames} == {2}
    assert frames[0]["deals"] and frames[-1]["reveals"]


@pytest.mark.parametrize("memory", ["tracked", "none"])
def test_a_seats_page_is_the_same_whatever_it_could_not_know(memory):
    records = []
    for seed, (a, b), claim in ((1, "34", KABOO_PASS), (2, "89", 5)):
        deck = ["Q", "2", a, b, b, "5", a, "7", "J", b]
        env = started("kaboo", seed, {"decks": [deck], "dealer": 0}, memory=memory)
        # Both pass. player_1 draws, swaps the card for the 5, and seals a claim or a pass.
        for action in (KABOO_PASS, KABOO_PASS, 0, 5, claim):
            env.step(action)
        records.append(env.table.record())
    assert len({replay_page(record, 0) for record in records}) == 1
    assert len({review_page(review(record, seat=0)) for record in records}) == 1
    assert len({replay_page(record, 1) for record in records}) == 2


def test_a_skyjo_seats_page_has_no_face_down_card():
    pages = []
    for seed, hidden in ((1, [3, 4]), (2, [8, 9])):
        hand = [1, 2, *hidden * 5]
        env = started("skyjo", seed, {"decks": [[5, 6, *hidden * 5, *hand, 0, 12]]})
        for action in (12, 13, 12, 13, 24, 0):
            env.step(action)
        pages.append([replay_page(env.table.record(), seat) for seat in (0, None)])
    assert pages[0][0] == pages[1][0] and pages[0][1] != pages[1][1]


def test_a_name_cannot_end_the_pages_data():
    names = ["</script><!--", "$script ${data}"]
    record = dataclasses.replace(started("skyjo").table.record(), players=names)
    assert data_of(replay_page(record))["players"] == names


def test_an_agents_probabilities_lie_on_its_legal_moves(cli):
    Path("even.py").write_text(
        "class Bot:\n"
        "    def probabilities(self, rows, masks): return masks / masks.sum()\n"
        "    def act(self, rows, masks): return masks.argmax(1)"
    )
    played(started("skyjo"), limit=5).save_replay("game.json")
    cli("replay", "game.json", "--html", "a.html", "--agent", "even.py:Bot", "--seat", 1)
    data = data_of(Path("a.html").read_text(encoding="utf-8"))
    first = data["decisions"][0]
    assert {decision["seat"] for decision in data["decisions"]} == {1}
    shown = {data["moves"][move]["place"]: value for move, value in first["values"]}
    assert shown == {f"1.{slot}": "8.3" for slot in range(12)}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--agent champion", "needs --html"),
        ("--html a.html --agent greedy", "has no probabilities"),
        ("--html a --gif a", "different files"),
        ("--html a.html --gif game.json/a.gif", "cannot make the folder"),
    ],
)
def test_a_refused_page_leaves_nothing(cli, flags, message):
    started("skyjo").save_replay("game.json")
    assert message in cli("replay", "game.json", *flags.split(), status=2).err
    assert list(Path().iterdir()) == [Path("game.json")]


@pytest.mark.parametrize("command", ["replay", "review"])
def test_a_page_replaces_only_a_page_that_cardrl_wrote(cli, command):
    played(started("skyjo"), limit=2).save_replay("game.json")
    notes = "<!doctype html><title>cardrl</title><p>My notes"
    Path("notes.html").write_text(notes)
    assert "did not write" in cli(command, "game.json", "--html", "notes.html", status=2).err
    assert Path("notes.html").read_text() == notes
    for old in ("page-head-game.html", "page-head-tournament.html"):
        shutil.copy(STORED / old, "page.html")
        for _ in range(2):
            cli(command, "game.json", "--html", "page.html")
        assert data_of(Path("page.html").read_text(encoding="utf-8"))["game"] == "Skyjo"
