"""Printed commands, in a POSIX shell and in an imitation of Windows."""

import subprocess
from pathlib import Path

import pytest

from cardrl.common.commands import command_line


def test_a_posix_shell_gets_the_words_back():
    words = ["my game.json", "it's", 'points={"A": 0}', "$HOME;*", "", "--web"]
    line = command_line(["printf", r"%s\n", *words, Path("./-run"), Path("a/-b")])
    said = subprocess.run(line, shell=True, capture_output=True, text=True).stdout
    assert said.splitlines() == [*words, "./-run", "a/-b"]


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\runs\a", r"C:\runs\a"),
        ("--rule=rounds=1", "--rule=rounds=1"),
        ("Bob's game.json", '"Bob\'s game.json"'),
        ("R&D", '"R&D"'),
        ("my runs\\", r'"my runs\\"'),
        ('points={"A": 0}', '"points={""A"": 0}"'),
        ("a%PATH%b", '"a"^%"PATH"^%"b"'),
        ("", '""'),
        (Path("-run"), "./-run"),
    ],
)
def test_windows_gets_what_cmd_can_run(word, quoted, monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    assert command_line(["cardrl", word]) == f"cardrl {quoted}"
