"""The public names with their signatures, and the commands with their flags.

To pin a new release: python -m tests.surface > tests/stored/releases/N.json
"""

import argparse
import dataclasses
import importlib
import inspect
import json

MODULES = ("cardrl", "cardrl_baselines", "cardrl_baselines.sb3")


def parameters(function):
    """Each as its name, kind and default."""

    def default(value):
        if value is inspect.Parameter.empty:
            return "required"
        return repr(value) if isinstance(value, str | int | float | None) else "..."

    listed = inspect.signature(function).parameters.values()
    return [f"{p.name} {p.kind.name} {default(p.default)}" for p in listed if p.name != "self"]


def members(kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("cardrl")]
    names = {name for base in own for name in vars(base) if not name.startswith("_")}
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    for name in sorted(names):
        member = getattr(kind, name, None)
        yield name, parameters(member) if callable(member) else None


def names():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            is_error = isinstance(value, type) and issubclass(value, Exception)
            yield path, parameters(value) if callable(value) and not is_error else None
            if isinstance(value, type):
                yield from ((f"{path}.{member}", listed) for member, listed in members(value))


def flags():
    from cardrl.cli import parser

    (commands,) = (a for a in parser()._actions if isinstance(a, argparse._SubParsersAction))
    for name, command in commands.choices.items():
        for action in command._actions:
            for flag in action.option_strings or [action.dest]:
                yield f"{name} {flag}", f"{action.nargs} {action.default!r}"


def surface():
    return {"names": dict(names()), "flags": dict(flags())}


if __name__ == "__main__":
    print(json.dumps(surface(), indent=1))
