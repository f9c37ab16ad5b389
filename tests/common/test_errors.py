"""A file's control characters never reach the terminal in a message."""

import json
from pathlib import Path

import pytest

import cardrl
from cardrl.errors import warn

RAW = "\x1b]0;title\x07\r\x9b2J\u202e"
SPELT = r"\x1b]0;title\x07\r\x9b2J\u202e"


def test_errors_and_warnings_spell_them_out_and_keep_other_text():
    assert str(cardrl.CardrlError(f"猫é\n\t{RAW}")) == f"猫é\n\t{SPELT}"
    with pytest.warns(UserWarning) as caught:
        warn(RAW)
    assert str(caught[0].message) == SPELT


def test_a_command_spells_out_what_a_library_quotes_from_a_file(cli):
    header = json.dumps({RAW: {"dtype": "F32", "shape": [1], "data_offsets": [4, 8]}}).encode()
    Path("bad.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes(8))
    said = cli("eval", "kaboo", "bad.safetensors", "greedy", status=2).err
    assert "]0;title" in said and said.rstrip("\n").isprintable()
