"""An env's settings read back as attributes, and assigning one either works or is refused."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cardrl.core.options import Options
from cardrl.errors import CardrlError

UNREADABLE = ...
"""The value of a setting that an env refuses to change, but does not keep."""


class FixedSettings:
    """A base of each env, which puts its arguments and rules in `_settings` once it is made.

    A setting with a method such as `set_opponents` is assigned by that method. A subclass of an env
    is free to use these names for attributes of its own.
    """


class _Setting:
    """A descriptor, because `__setattr__` would slow down every step."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, env: Any, _owner: type | None = None) -> Any:
        if env is None:
            return self
        if self.name in vars(env):
            return vars(env)[self.name]
        if (value := getattr(env, "_settings", {}).get(self.name, UNREADABLE)) is UNREADABLE:
            raise AttributeError(f"{type(env).__name__!r} object has no attribute {self.name!r}")
        return value

    def __set__(self, env: Any, value: Any) -> None:
        settings = getattr(env, "_settings", {})
        if self.name in settings and hasattr(env, f"set_{self.name}"):
            getattr(env, f"set_{self.name}")(value)
        elif self.name not in settings or FixedSettings not in type(env).__bases__:
            vars(env)[self.name] = value
        elif not np.array_equal(value, settings[self.name]):
            raise CardrlError(
                f"{self.name} cannot be changed once an env is made: give it to a new env"
            )


def settings_of(options: Options, **arguments: Any) -> dict[str, Any]:
    return vars(options) | options.as_dict() | arguments


def add_settings(names: Iterable[str]) -> None:
    for name in names:
        setattr(FixedSettings, name, _Setting(name))


add_settings(["game", "seed", "num_envs", "num_threads", "copy", "transitions", "illegal", "seat"])
add_settings(["opponents", "opponent_share", "trust_code", "render_mode", "render_seat"])
add_settings(["autoreset_mode", "max_episode_steps"])
