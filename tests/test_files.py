"""Reading takes what a file needs, and what cannot be written or held is refused first."""

import os
import tracemalloc
from pathlib import Path

import pytest

from cardrl import CardrlError
from cardrl.checks import require_memory
from cardrl.files import read_bytes, read_text, writable_file, writable_folder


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
    assert writable_file("file").read_text() == "kept"
    assert list(writable_folder("new/folder").iterdir()) == []
    for check, path, message in [
        (writable_folder, "file", "cannot make the folder"),
        (writable_file, "file/below", "cannot make the folder"),
        (writable_file, "new", "it is a folder"),
        (writable_file, "x" * 300, "too long"),
    ]:
        with pytest.raises(CardrlError, match=message):
            check(path)


def test_what_cannot_fit_is_refused_with_its_size():
    require_memory(1, "a byte")
    with pytest.raises(CardrlError, match=r"everything would need 1,048,576\.0 GiB"):
        require_memory(2**50, "everything")
