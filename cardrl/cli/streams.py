"""Standard streams that may be closed or full, or unable to spell a name."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO

from cardrl.errors import CardrlError


class _Output:
    """Once its stream fails, it drops what it is given. If `vital`, it also raises.

    It does so at every later use, since `input` and argparse swallow the first failure.
    """

    def __init__(self, stream: TextIO | None, vital: bool) -> None:
        # Writing to this stand-in fails just as writing to a closed descriptor does.
        self._stream = stream or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
        self._vital = vital
        self._failure: OSError | None = None
        if isinstance(self._stream, io.TextIOWrapper):
            self._stream.reconfigure(errors="backslashreplace")

    def write(self, text: str) -> int:
        with self._watched():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._watched():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Python flushes again as it exits, and would report the failure a second time.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            self._failure = error
        if self._vital and isinstance(self._failure, BrokenPipeError):
            raise self._failure
        if self._vital and self._failure:
            raise CardrlError(f"cannot write to standard output: {self._failure.strerror}")


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    """Lost output is an error. Lost messages and progress bars are not, and the work goes on."""
    output: Any = _Output(sys.stdout, vital=True)
    messages: Any = _Output(sys.stderr, vital=False)
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(messages):
        yield


def mend_input() -> None:
    """A closed input has ended, and bytes that are not text are a slip of the keyboard."""
    sys.stdin = sys.stdin or io.StringIO()
    if isinstance(sys.stdin, io.TextIOWrapper):
        with contextlib.suppress(io.UnsupportedOperation):  # It has been read from already.
            sys.stdin.reconfigure(errors="replace")
