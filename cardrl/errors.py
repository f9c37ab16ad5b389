"""The errors cardrl raises for bad input. The command line turns each into exit status 2."""

import importlib
import inspect
import itertools
import re
import traceback
import warnings
from types import ModuleType

# Control characters but tab and newline, and those that turn the direction of writing.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(message: object) -> str:
    """The message with its control characters spelt out, so that a terminal does not obey them."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(message))


class CardrlError(ValueError):
    """Bad input or misuse. Whatever raised it is left as it was."""

    def __str__(self) -> str:
        return printable(super().__str__())  # It may quote a file that came from anywhere.


class IllegalActionError(CardrlError):
    """An action that the rules do not allow now, or that is no action at all."""


class AgentError(CardrlError):
    """An agent crashed, or answered with something other than a legal action."""


class UnknownArgumentError(CardrlError, TypeError):
    """A keyword that a Gymnasium env does not take. TorchRL tries some, and expects this."""


class MissingExtraError(CardrlError, ImportError):
    """A feature needs an optional dependency that is not installed."""


def import_extra(module: str, extra: str, feature: str) -> ModuleType:
    """Import `module`, or say which extra provides what it lacks."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{feature} needs the package {error.name!r}. "
            f'Install it from a clone of cardrl with: pip install ".[{extra}]"'
        ) from error


def warn(message: str) -> None:
    """Warn, at the line of the user's code that called cardrl."""
    frames = traceback.walk_stack(inspect.currentframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    ours = itertools.takewhile(lambda module: module.startswith("cardrl"), modules)
    warnings.warn(printable(message), stacklevel=1 + len(list(ours)))
