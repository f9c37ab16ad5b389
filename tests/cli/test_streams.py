"""Commands whose standard streams are full, closed, or in a narrow encoding."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

import cardrl
from cardrl.cli import main
from tests.helpers import played, started

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")

COMMANDS = [
    "--help",
    "eval skyjo greedy random --games 2",
    "tournament skyjo greedy random --games 4 --json",
    "replay game.json",
    "replay game.json --gif game.gif",
    "play skyjo --save mine.json",
]


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return os.fdopen(writer, "w")


@pytest.mark.parametrize("words", COMMANDS)
@pytest.mark.parametrize(
    ("stream", "status", "reason"),
    [
        (lambda: Path("/dev/full").open("w"), 2, "No space left on device"),  # noqa: SIM115
        (lambda: None, 2, "Bad file descriptor"),
        (closed_pipe, 141, None),
    ],
    ids=["full", "closed", "pipe"],
)
def test_lost_output_is_one_line_and_files_are_written(
    capsys, monkeypatch, words, stream, status, reason
):
    played(started("skyjo"), limit=1).save_replay("game.json")
    monkeypatch.setattr("sys.stdin", io.StringIO())
    monkeypatch.setattr("sys.stdout", stream())
    assert main(words.split()) == status
    message = f"cardrl: error: cannot write to standard output: {reason}\n" if reason else ""
    assert capsys.readouterr().err == message
    assert all(Path(word).exists() for word in words.split() if "." in word)


@pytest.mark.parametrize(("streams", "status"), [(">/dev/full", 2), ("<&- 2>&-", 0)])
@pytest.mark.slow
def test_python_adds_no_complaint_as_it_exits(streams, status):
    command = f'"$0" -m cardrl play skyjo --save mine.json {streams}'
    run = subprocess.run(["sh", "-c", command, sys.executable], capture_output=True, text=True)
    assert run.returncode == status and len(run.stderr.splitlines()) == bool(status)
    assert cardrl.load_replay("mine.json").actions == []


def test_a_full_standard_error_does_not_stop_the_work(capsys, monkeypatch):
    Path("noisy.py").write_text(
        "class Bot:\n    def act(self, rows, masks):\n"
        "        print('hm', flush=True)\n        return masks.argmax(1)"
    )
    with Path("/dev/full").open("w") as full:
        monkeypatch.setattr("sys.stderr", full)
        assert main(["eval", "skyjo", "noisy.py:Bot", "greedy", "--games", "2"]) == 0
    assert "games won" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["eval", "tournament"])
def test_a_name_that_the_console_cannot_spell_is_escaped(monkeypatch, command):
    Path("猫é.py").write_text("class Bot:\n    act = lambda self, rows, masks: masks.argmax(1)")
    monkeypatch.setattr("sys.stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main([command, "skyjo", "猫é.py:Bot", "greedy", "--games", "4"]) == 0
    assert "\\u732bé.py:Bot" in console.buffer.getvalue().decode("cp1252")


def test_bytes_that_are_not_text_are_not_a_move(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"\xff\nflip 3\n"), "utf-8"))
    assert "is not a move" in cli("play", "skyjo", "--save", "mine.json").out
    assert cardrl.load_replay("mine.json").actions == [15]
