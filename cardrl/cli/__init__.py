"""The `cardrl` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import sys
import warnings
from collections.abc import Sequence

from cardrl.cli import (
    advise,
    compare,
    dataset,
    evaluate,
    exploit,
    export,
    play,
    replay,
    review,
    streams,
    tournament,
    train,
)
from cardrl.cli import compile as compile_ahead
from cardrl.errors import CardrlError, printable
from cardrl.version import __version__

COMMANDS = {
    "train": train,
    "eval": evaluate,
    "tournament": tournament,
    "compare": compare,
    "exploit": exploit,
    "play": play,
    "replay": replay,
    "review": review,
    "advise": advise,
    "dataset": dataset,
    "export": export,
    "compile": compile_ahead,
}
MISTAKE, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        "cardrl", description="Skyjo and Kaboo for reinforcement learning."
    )
    top.add_argument("--version", action="version", version=f"cardrl {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    with streams.guarded():
        try:
            _run(list(sys.argv[1:] if arguments is None else arguments))
        except CardrlError as error:
            print(f"cardrl: error: {error}", file=sys.stderr)
            return MISTAKE
        except KeyboardInterrupt:
            print("\ncardrl: interrupted", file=sys.stderr)
            return INTERRUPTED
        except BrokenPipeError:
            return PIPE_CLOSED
    return 0


def _run(words: list[str]) -> None:
    try:
        given = parser().parse_args([word.lower() for word in words[:1]] + words[1:])
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            if given.command in ("eval", "tournament"):
                compile_ahead.before_matches(given)
            COMMANDS[given.command].run(given)
    finally:
        sys.stdout.flush()


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"cardrl: {printable(message)}", file=sys.stderr)
