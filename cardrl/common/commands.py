"""Commands that we print for the user to run."""

import os
import re
import shlex
import sys
from collections.abc import Iterable

from cardrl.common.files import PathLike


def command_line(words: Iterable[PathLike]) -> str:
    """The words as one line for this system's shell: a POSIX one, or `cmd` on Windows.

    Pass a file's name as a `Path`. If it begins with `-`, it then gets a `./` before it, so that
    it is not read as an option.
    """
    quote = _quoted_for_cmd if sys.platform == "win32" else shlex.quote
    return " ".join(quote(word if isinstance(word, str) else path_word(word)) for word in words)


def path_word(path: PathLike) -> str:
    """A path as an argument that cannot be taken for an option."""
    name = os.fspath(path)
    return f"./{name}" if name.startswith("-") else name


def _quoted_for_cmd(word: str) -> str:
    """`subprocess.list2cmdline` quotes for the program alone, and leaves `&` and `%` to `cmd`."""
    if re.fullmatch(r"[\w+=:./\\@-]+", word):
        return word
    # A quote is doubled, as are the backslashes before one. A % can be escaped only outside quotes.
    parts = (re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", part) for part in word.split("%"))
    return "^%".join(f'"{part}"' for part in parts)
