"""Reading takes what a file needs, and what cannot be written or held is refused first."""

import json
import os
import stat
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import json5
import pytest

from cardrl import CardrlError
from cardrl.common.files import (
    check_output,
    read_bytes,
    read_json,
    read_text,
    writable_folder,
    write_whole,
)
from cardrl.common.memory import require_memory
from tests.helpers import played, started


def peak_memory(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_reading_reserves_the_files_size_and_not_the_limit():
    Path("small").write_bytes(b"cards")
    assert peak_memory(lambda: read_bytes("small", "policy", 1 << 30)) < 4 << 20
    assert read_bytes("small", "policy", 5) == b"cards"


def test_a_file_over_the_limit_is_refused_unread():
    with Path("large").open("wb") as file:
        file.truncate((64 << 20) + 1)

    def refused():
        with pytest.raises(CardrlError, match="the limit is 64 MiB"):
            read_bytes("large", "policy", 64 << 20)

    assert peak_memory(refused) < 1 << 20


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/zero")
def test_an_endless_stream_is_refused():
    with pytest.raises(CardrlError, match="too large"):
        read_bytes("/dev/zero", "config", 1 << 20)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_text_reads_alike_however_it_was_saved(encoding):
    Path("text").write_bytes("# één\r\nb\rc\n".encode(encoding))
    assert read_text("text", "config", 100) == "# één\nb\nc\n"


def test_a_place_that_cannot_be_written_is_named_and_nothing_is_touched():
    Path("file").write_text("kept")
    assert check_output("file", force=True).read_text() == "kept"
    assert list(writable_folder("new/folder").iterdir()) == []
    for check, path, message in [
        (writable_folder, "file", "cannot make the folder"),
        (check_output, "file/below", "cannot make the folder"),
        (check_output, "new", "it is a folder"),
        (check_output, "x" * 300, "too long"),
    ]:
        with pytest.raises(CardrlError, match=message):
            check(path)


def test_what_cannot_fit_is_refused_with_its_size():
    require_memory(1, "a byte")
    with pytest.raises(CardrlError, match=r"everything would need 1,048,576\.0 GiB"):
        require_memory(2**50, "everything")


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")
def test_writing_keeps_a_link_a_mode_and_a_pipe():
    Path("private").touch(0o600)
    Path("link").symlink_to("private")
    write_whole("link", "new")
    assert Path("link").is_symlink() and Path("private").read_text() == "new"
    assert stat.S_IMODE(Path("private").stat().st_mode) == 0o600
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_whole(check_output("pipe"), "through")
    assert os.read(reader, 100) == b"through" and Path("pipe").is_fifo()
    os.close(reader)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("replay --html a.json b.json", "no .html file"),
        ("replay a.json --gif b.json", "no .gif file"),
        ("replay a.json --html link.html", "no .html file"),
        ("replay game.html --html game.html", "also an input"),
        ("replay a.json --html x --gif x", "different files"),
        ("review a.json --html b.json", "no .html file"),
        ("review game.html --html ./game.html", "also an input"),
        ("tournament kaboo greedy random --out old", "--force"),
        ("replay a.json --fps 1.5", "needs --gif"),
        ("replay a.json --tables --html x.html", "terminal"),
        ("replay a.json --trust-code", "needs --agent"),
        ("tournament kaboo greedy random --force", "needs --out"),
    ],
)
def test_no_command_loses_a_file_or_ignores_a_flag(cli, words, message):
    env = played(started("skyjo"), limit=2)
    for name in ("a.json", "b.json", "game.html", "old/tournament.csv"):
        env.save_replay(name)
    Path("link.html").symlink_to("b.json")

    def files():
        return {path: path.read_bytes() for path in Path().rglob("*.*")}

    before = files()
    assert message in cli(*words.split(), status=2).err and files() == before


def test_a_page_replaces_a_page_and_force_a_report(cli):
    started("skyjo").save_replay("game.json")
    old = '<meta name="generator" content="cardrl">'
    Path("page.HTML").write_text(old)
    cli("replay", "game.json", "--html", "page.HTML")
    assert Path("page.HTML").read_text() != old
    for game in ("skyjo", "kaboo"):
        cli("tournament", game, "greedy", "random", "--games", 4, "--out", "report", "--force")
    assert '"game": "kaboo"' in Path("report/tournament.json").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_folder_name_need_not_be_utf8(cli):
    name = os.fsdecode(b"caf\xe9")
    cli("tournament", "kaboo", "greedy", "random", "--games", 4, "--out", name)
    cli("eval", "kaboo", "greedy", "random", "--games", 2, "--replays", f"{name}/games")
    cli("replay", f"{name}/games/deal00000-seat0.json", "--html", f"{name}/game.html")
    assert len(list(Path(name).rglob("*.*"))) == 6


def test_writing_waits_for_a_reader_that_holds_the_file_as_on_windows(monkeypatch):
    replace, refusals = Path.replace, [PermissionError(13, "in use")] * 2

    def held(self, target):
        if refusals:
            raise refusals.pop()
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr("time.sleep", lambda _: None)
    write_whole("file", "new")
    refusals += [PermissionError(13, "in use")] * 99
    with pytest.raises(CardrlError, match="in use"):
        write_whole("file", "newer")
    assert [path.read_text() for path in Path().iterdir()] == ["new"]


def test_a_denied_folder_is_tried_once_as_on_windows(monkeypatch):
    """There `os.access` calls every folder writable, and so `tempfile` tries name after name."""
    tries = []

    def denied(path, *_, **__):
        tries.append(path)
        assert len(tries) == 1
        raise PermissionError(13, "Access is denied")

    with monkeypatch.context() as windows:
        windows.setattr("os.open", denied)
        windows.setattr("tempfile._os", SimpleNamespace(**vars(os) | {"name": "nt"}))
        with pytest.raises(CardrlError, match=r"cannot write in the folder .*Access is denied"):
            writable_folder("denied")


def test_an_input_is_known_in_another_letter_case_as_on_macos():
    Path("game.json").write_text("kept")
    if not Path("GAME.json").exists():
        Path("GAME.json").hardlink_to("game.json")  # Two spellings, and one file.
    with pytest.raises(CardrlError, match="also an input"):
        check_output("GAME.json", "game.json", force=True)


def rewording_loads(text, **options):
    """As json5 0.18 does."""
    try:
        return json.loads(text, **options)
    except ValueError as error:
        raise ValueError(str(error)) from None


@pytest.mark.parametrize("parser", [json, json5, SimpleNamespace(loads=rewording_loads)])
def test_a_repeated_key_is_named_by_any_parser(parser):
    Path("view").write_text('{"a": {"seat": 0, "Seat": 1}}')
    with pytest.raises(CardrlError, match=r"^view: the key 'Seat' is given twice$"):
        read_json("view", "view", 100, parser)
