"""`cardrl play` loses no game: it replaces no file, and a saved game can be continued."""

import io
import os
import re
import socket
import sys
from pathlib import Path

import pytest

import cardrl
from tests.helpers import played, positions, started

REMEMBERING = """
from pathlib import Path
Path("ran").touch()

class Bot:
    count = 0

    def decide(self, seats):
        self.count += 1
        return [seat.legal_actions[self.count % len(seat.legal_actions)] for seat in seats]
"""
SKYJO_MOVES = ["flip 0", "flip 1", "draw", "place 2", "take", "place 3", "draw", "flip 4"]


@pytest.fixture
def play(cli, monkeypatch):
    def run(words, *typed, status=0):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in typed)))
        return cli("play", *words.split(), status=status)

    return run


@pytest.mark.parametrize("file", ["mine.json", "notes.txt"])
def test_a_file_is_never_replaced(play, file):
    Path(file).write_text("precious")
    assert "--resume" in play(f"skyjo --save {file}", status=2).err
    assert Path(file).read_text() == "precious"


@pytest.mark.parametrize(
    "resume", ["--resume", "--resume b.json", "{table} --save b.json --resume"]
)
def test_a_resumed_game_goes_on_as_if_it_had_not_stopped(play, resume):
    Path("bot.py").write_text(REMEMBERING)
    table = "--opponent random --opponent bot.py:Bot --seat 1 --seed 5 --rule rounds=2"
    play(f"skyjo {table} --save a.json", *SKYJO_MOVES)
    os.utime("a.json", (0, 0))
    play(f"skyjo {table} --save b.json", *SKYJO_MOVES[:5])
    play(f"skyjo {resume.format(table=table)} --trust-code", *SKYJO_MOVES[5:])
    assert Path("b.json").read_text() == Path("a.json").read_text()


def test_the_command_that_it_prints_continues_the_game(play):
    Path("bot.py").write_text(REMEMBERING)
    out = play("skyjo --opponent bot.py:Bot", "flip 0").out
    play(out.partition("To continue it: cardrl play ")[2], "flip 7")
    assert cardrl.load_replay("runs/skyjo-play-1.json").actions[:2] == [12, 19]


def test_a_resume_shows_only_the_screen_that_was_left(play):
    def last_screen(out):
        return out.rpartition("Your move:")[0].rpartition("> \n")[2].partition("for help.\n\n")

    before = play("kaboo --seed 3 --opponent greedy", "pass").out
    after = play("kaboo --resume").out
    assert "player_0 sees" in before and "sees" not in after
    assert last_screen(after)[2].strip() == last_screen(before)[0].strip()


def test_a_resume_can_be_saved_elsewhere_but_over_nothing(play):
    play("skyjo --save a.json", "flip 0")
    first = Path("a.json").read_text()
    play("skyjo --resume a.json --save b.json", "flip 1")
    play("skyjo --resume b.json --save a.json", status=2)
    assert Path("a.json").read_text() == first
    assert cardrl.load_replay("b.json").actions[:2] == [12, 13]


def test_a_file_cannot_vouch_for_the_code_that_it_names(play):
    Path("bot.py").write_text(REMEMBERING)
    started("skyjo").save_replay("theirs.json", ["human", "bot.py:Bot@1"])
    assert "--trust-code" in play("skyjo --resume", status=2).err
    started("skyjo").save_replay("theirs.json", ["human", "bot.py:Bot"])
    assert "--trust-code" in play("skyjo --resume", status=2).err
    assert "cannot change --opponent" in play("skyjo --resume --opponent greedy", status=2).err
    assert not Path("ran").exists()
    play("skyjo --resume --opponent bot.py:Bot")
    assert Path("ran").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("kaboo --resume", "no unfinished game of kaboo"),
        ("kaboo --resume mine.json", "it is a game of skyjo"),
        ("skyjo --resume over.json", "the game is over"),
        ("skyjo --resume bots.json", "not saved by cardrl play"),
        ("skyjo --resume missing.json", "cannot read"),
        ("skyjo --resume --seed 1", "cannot change --seed"),
        ("skyjo --resume --seat 1", "cannot change --seat"),
        ("skyjo --resume --players 3", "cannot change num_players"),
        ("skyjo --resume --rule rounds=2", "cannot change rounds"),
        ("skyjo --resume --rule columns=2", "cannot change columns"),
    ],
)
def test_what_cannot_be_resumed_is_refused(play, words, message):
    started("skyjo").save_replay("mine.json", ["human", "greedy"])
    started("skyjo").save_replay("bots.json", ["greedy", "greedy"])
    played(started("skyjo", rounds=1, turn_limit=1)).save_replay("over.json", ["human", "greedy"])
    Path("other.json").write_text("[]")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    assert message in play(words, status=2).err
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_a_failed_save_does_not_end_the_game_and_is_never_called_saved(cli, monkeypatch):
    typed = ["flip 1", "flip 0"]

    def person(_prompt):
        if len(typed) == 2:
            Path("mine.json").unlink()
            Path("mine.json").mkdir()
        return typed.pop() if typed else "quit"

    monkeypatch.setattr("builtins.input", person)
    out, err = cli("play", "skyjo", "--save", "mine.json", status=2)
    assert "flips slot 1" in out and "cardrl replay" not in out
    assert err.count("not saved") == 2


def test_a_bare_resume_prefers_a_game_in_which_the_person_has_moved(play):
    play("skyjo --save begun.json", "flip 0")
    os.utime("begun.json", (0, 0))
    play("skyjo --save untouched.json --seat 1")
    assert cardrl.load_replay("untouched.json").actions
    assert "Continuing begun.json" in play("skyjo --resume").err
    Path("begun.json").unlink()
    assert "Continuing untouched.json" in play("skyjo --resume").err


def test_a_long_game_is_resumed_without_its_old_events(play):
    env = started("skyjo", rounds=9)
    for _ in positions(env):
        if len(env.table.actions) > 200 and env.agent_selection == "player_0":
            break
    env.save_replay("long.json", ["human", "greedy"])
    assert len(re.findall(r"(?m)^player_\d \w+s ", play("skyjo --resume").out)) < 8


@pytest.mark.parametrize("first", ["--resume mine.json", "--save new.json"])
@pytest.mark.parametrize("flags", [[], ["--web"]])
def test_a_game_in_use_is_not_opened_again(cli, monkeypatch, first, flags):
    started("skyjo").save_replay("mine.json", ["human", "greedy"])
    file = first.split()[1]
    Path("link.json").symlink_to(file)
    refusals = []

    def person(_prompt):
        if refusals:
            return "quit"
        refusals.append("")
        refusals[0] = cli("play", "skyjo", "--resume", "link.json", *flags, status=2).err
        return "flip 3"

    monkeypatch.setattr("builtins.input", person)
    monkeypatch.setattr("cardrl.cli.play._host", lambda session: None)
    cli("play", "skyjo", *first.split())
    assert "another cardrl play is using link.json" in refusals[0]
    assert cardrl.load_replay(file).actions == [15]
    cli("play", "skyjo", "--resume", "link.json", *flags)
    assert {path.name for path in Path().iterdir()} == {"mine.json", "link.json", file}


def test_a_game_that_moved_on_while_the_command_started_is_not_undone(play):
    Path("bot.py").write_text(
        REMEMBERING.replace('Path("ran").touch()', 'Path("newer.json").replace("mine.json")')
    )
    started("skyjo").save_replay("mine.json", ["human", "bot.py:Bot"])
    played(started("skyjo"), limit=5).save_replay("newer.json", ["human", "bot.py:Bot"])
    assert "changed by another" in play("skyjo --resume mine.json --trust-code", status=2).err
    assert len(cardrl.load_replay("mine.json").actions) == 5


def test_the_suggested_replay_of_an_unfinished_game_shows_no_rivals_card(play, cli):
    out = play("kaboo --seat 1 --seed 3").out
    told = cli(*out.partition("To see it again: cardrl ")[2].splitlines()[0].split()).out
    assert "player_1 sees" in told and "player_0 sees" not in told


def test_the_printed_commands_keep_the_port_and_run_in_cmd(cli, monkeypatch):
    def leave(_session):
        patch.setattr(sys, "platform", "win32")
        raise KeyboardInterrupt

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setattr("cardrl.cli.play._host", leave)
    with monkeypatch.context() as patch:
        out = cli("play", "skyjo", "--save", "./-my game.json", "--web", "--port", port).out
    assert 'cardrl replay "./-my game.json" --seat 0\n' in out
    assert out.endswith(f'cardrl play skyjo --resume "./-my game.json" --web --port {port}\n')


@pytest.mark.parametrize(("begun", "again"), [("expert", "Expert"), ("expert@0.5", "Expert@0.5")])
def test_an_opponent_is_the_same_in_any_letter_case_and_keeps_its_temperature(play, begun, again):
    play(f"skyjo --opponent {begun} --seed 5 --save a.json", *SKYJO_MOVES)
    play(f"skyjo --opponent {begun} --seed 5 --save b.json", *SKYJO_MOVES[:4])
    play(f"skyjo --opponent {again} --resume b.json", *SKYJO_MOVES[4:6])
    play("skyjo --resume b.json", *SKYJO_MOVES[6:])
    assert Path("b.json").read_text() == Path("a.json").read_text()
    assert cardrl.load_replay("b.json").players == ["human", begun]
    assert "cannot change" in play("skyjo --opponent expert@2 --resume b.json", status=2).err


def test_a_refusal_writes_a_rule_as_it_is_typed(play):
    play("kaboo --rule points.JOKER=0")
    assert "has JOKER=0\n" in play("kaboo --resume --rule points.JOKER=1", status=2).err
    assert "deck.JOKER=0" in play("kaboo --rule deck.JOKER=0", "hint").out.partition("no hint")[2]


def test_a_flip_that_discards_says_so_and_can_be_typed_either_way(play):
    for file, typed in [("a.json", "flip 4"), ("b.json", "discard and flip slot 4")]:
        out = play(f"skyjo --seed 5 --save {file}", *SKYJO_MOVES[:3], typed).out
        assert "  discard and flip slot 2/3/4" in out and "flips slot 4" in out
