"""The errors cardrl raises for bad input. The command line turns each into exit status 2."""

import importlib
from types import ModuleType


class CardrlError(ValueError):
    """Bad input or misuse. Whatever raised it is left as it was."""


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
