"""Moves as a person types them."""

import itertools
import re

_FILLERS = {"the", "in", "at", "with", "slot", "s", "my", "own", "card", "player", "p"}
_LOOKING = ("look", "peek")
"""The story says "looks at" of every look, while most such moves are named "peek"."""


def understood(typed: str, names: dict[int, str]) -> list[int]:
    """The actions, of those in `names`, that `typed` could mean.

    The verb may be shortened, or left out where the numbers are enough: "p 1 3" and "1 3" both
    mean "peek at player_1's slot 3".
    """
    first, *rest = re.findall(r"[a-z]+|-?\d+", typed.lower()) or [""]
    numbers = re.findall(r"-?\d+", typed)
    verb = (
        first if first.isalpha() and not re.match(r"\s*p(layer)?_?\d+\D+\d", typed.lower()) else ""
    )
    extra = {word for word in rest if word.isalpha()} - _FILLERS
    return [
        action
        for action, name in names.items()
        if (verb or numbers)
        and any(
            word.startswith(verb) for word in (_LOOKING if name.startswith(_LOOKING) else [name])
        )
        and re.findall(r"\d+", name) == numbers
        and extra <= set(name.split())
    ]


def menu(names: dict[int, str]) -> str:
    """The legal moves, with those that differ only in their slot on one entry."""
    entries = []
    for stem, group in itertools.groupby(names.values(), lambda name: name.rstrip("0123456789")):
        entries.append(stem + "/".join(name.removeprefix(stem) for name in group))
    return "\n".join(f"  {entry}" for entry in entries)
