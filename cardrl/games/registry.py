"""Games by name and version.

A changed rule or observation is a new version, registered beside the old one. A bare name such
as `"skyjo"` means version 0 for good, so that no program's game changes under it.
"""

import pkgutil
import re
from typing import Any

from cardrl.checks import one_of
from cardrl.errors import CardrlError

_GAMES: dict[str, dict[int, str]] = {}


def register(name: str, version: int, entry_point: str) -> None:
    """`entry_point` is the `"module:attribute"` of a `Game`, which is imported on first use."""
    if _GAMES.setdefault(name, {}).setdefault(version, entry_point) != entry_point:
        raise CardrlError(f"{name}-v{version} is already registered")


def registered() -> list[tuple[str, int]]:
    return [(name, version) for name, versions in _GAMES.items() for version in versions]


def find(spelt: object) -> Any:
    """The game that `"NAME"` or `"NAME-vN"` means."""
    versioned = re.fullmatch(r"(.+)-[vV](\d{1,20})\s*", spelt) if isinstance(spelt, str) else None
    name = one_of("game", versioned[1] if versioned else spelt, _GAMES)
    version = int(versioned[2]) if versioned else 0
    if version not in _GAMES[name]:
        raise CardrlError(f"{name}-v{version} needs a newer cardrl")
    return pkgutil.resolve_name(_GAMES[name][version])
